//! The MCP server. Each tool maps its parameters to the request that the command of the same name makes.

mod answer;
mod arguments;
mod parameters;
mod schema;
mod streams;
mod tool;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use retap_engine::support::{Context, Progress};
use retap_store::{Error, IoContext, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, ListPromptsResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, Prompt, PromptArgument, PromptMessage, Role, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use self::tool::{Call, Listed, Sessions};

const INSTRUCTIONS: &str = include_str!("instructions.md");
const PROMPT: &str = "test-app";
/// How long cancelled calls get to seal their runs once the client has gone.
const PARTING_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Server {
    context: Context,
    tools: Arc<[Listed]>,
    sessions: Sessions,
    calls: TaskTracker,
}

/// Serves one client on stdin and stdout until it leaves, then closes whatever it left open.
pub async fn serve(context: &Context) -> Result<()> {
    let transport = streams::take().while_trying("take over", "stdin and stdout".as_ref())?;
    let cancel = context.cancel.child_token();
    let context = Context {
        cancel: cancel.clone(),
        on_progress: Arc::new(drop),
        ..context.clone()
    };
    let server = Server {
        context,
        tools: tools::all().into(),
        sessions: Sessions::default(),
        calls: TaskTracker::new(),
    };
    // A client that leaves before the handshake has started nothing.
    if let Ok(service) = server
        .clone()
        .serve_with_ct(transport, cancel.child_token())
        .await
    {
        service.waiting().await.ok();
    }
    cancel.cancel();
    server.calls.close();
    let parting = async {
        server.calls.wait().await;
        server.sessions.lock().await.host.close(Ok(())).await;
    };
    tokio::time::timeout(PARTING_PATIENCE, parting)
        .await
        .map_err(|_| Error::interrupted())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_prompts()
                .build(),
        )
        .with_server_info(Implementation::new("retap", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.tools.iter().map(|tool| (tool.describe)()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        client: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = request
            .name
            .strip_prefix("retap_")
            .or(request.name.strip_prefix("tapp_"));
        let tool = self
            .tools
            .iter()
            .find(|tool| Some(tool.name) == name)
            .ok_or_else(|| {
                let known =
                    Vec::from_iter(self.tools.iter().map(|tool| format!("retap_{}", tool.name)))
                        .join(", ");
                ErrorData::invalid_params(
                    format!(
                        "there is no tool named {:?}; there are {known}",
                        request.name
                    ),
                    None,
                )
            })?;
        let (sender, mut progress) = mpsc::unbounded_channel();
        let cancel = self.context.cancel.child_token();
        let _cancel_if_dropped = cancel.clone().drop_guard();
        let on_progress = Arc::new(move |progress: Progress| drop(sender.send(progress)));
        let call = Call {
            context: Context {
                cancel: cancel.clone(),
                on_progress,
                ..self.context.clone()
            },
            sessions: self.sessions.clone(),
            is_for_tapp: request.name.starts_with("tapp_"),
            names_project: false,
        };
        // On a thread of its own, a call can block and can outlive its cancellation long enough to seal its run.
        let (run, arguments) = (tool.run, request.arguments.unwrap_or_default());
        let mut running = self.calls.spawn_blocking(move || run(call, arguments));
        let mut reported = 0.0;
        loop {
            tokio::select! {
                biased;
                () = client.ct.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                Some(Progress { message, count }) = progress.recv() => {
                    let Some(token) = client.meta.get_progress_token() else { continue };
                    // The protocol wants a number that only grows, and a command may count several things in turn.
                    reported += 1.0;
                    let count = count.map(|(done, total)| format!("[{done}/{total}] ")).unwrap_or_default();
                    let notice = ProgressNotificationParam::new(token, reported).with_message(count + &message);
                    client.peer.notify_progress(notice).await.ok();
                }
                result = &mut running => {
                    return Ok(result.unwrap_or_else(|_| answer::of_error(&Error::internal("retap panicked"))).into());
                }
            }
        }
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let arguments = vec![
            PromptArgument::new("goal").with_description("What to check"),
            PromptArgument::new("target")
                .with_description("A URL, a project directory, an APK, an .app or an app id"),
        ];
        let prompt = Prompt::new(
            PROMPT,
            Some("Test an app with retap, and leave a Flow behind"),
            Some(arguments),
        );
        Ok(ListPromptsResult::with_all_items(vec![prompt]))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        if request.name != PROMPT {
            return Err(ErrorData::invalid_params(
                format!("the only prompt is {PROMPT}"),
                None,
            ));
        }
        let given = |name: &str| {
            request
                .arguments
                .as_ref()?
                .get(name)?
                .as_str()
                .filter(|value| !value.is_empty())
        };
        let target = given("target").unwrap_or("this project's app");
        let goal = given("goal").unwrap_or("find out whether its main paths work");
        let text = format!("Test {target} with retap. The goal: {goal}\n\n{INSTRUCTIONS}");
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).into())
    }
}
