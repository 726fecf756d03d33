//! The server's one prompt, which asks a model to test an app.

use rmcp::ErrorData;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role,
};

use super::INSTRUCTIONS;

const NAME: &str = "test-app";

pub fn describe() -> Prompt {
    let arguments = vec![
        PromptArgument::new("goal").with_description("What to check"),
        PromptArgument::new("target")
            .with_description("A URL, a project directory, an APK, an .app or an app id"),
    ];
    let description = "Test an app with retap, and leave a Flow behind";
    Prompt::new(NAME, Some(description), Some(arguments))
}

pub fn render(request: &GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
    if request.name != NAME {
        let message = format!("the only prompt is {NAME}");
        return Err(ErrorData::invalid_params(message, None));
    }
    let target = argument(request, "target").unwrap_or("this project's app");
    let goal = argument(request, "goal").unwrap_or("find out whether its main paths work");
    let text = format!("Test {target} with retap. The goal: {goal}\n\n{INSTRUCTIONS}");
    let message = PromptMessage::new_text(Role::User, text);
    Ok(GetPromptResult::new(vec![message]))
}

/// An empty argument counts as absent.
fn argument<'a>(request: &'a GetPromptRequestParams, name: &str) -> Option<&'a str> {
    let value = request.arguments.as_ref()?.get(name)?;
    value.as_str().filter(|text| !text.is_empty())
}
