//! The MCP server. Each tool maps its parameters to the request that the command of the same name makes.

mod answer;
mod arguments;
mod calls;
mod parameters;
mod prompt;
mod schema;
mod shorten;
mod streams;
mod tapp;
mod tool;
mod tools;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use retap_engine::support::Context;
use retap_store::{Error, IoContext, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, GetPromptRequestParams,
    GetPromptResponse, Implementation, ListPromptsResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::calls::{Calls, StartedCall};
use self::tool::{Call, RegisteredTool, SharedSession};

const INSTRUCTIONS: &str = include_str!("instructions.md");
/// How long cancelled calls get to seal their runs once the client has gone.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether results have structured content, and tools an output schema, unasked.
    pub is_structured: bool,
    /// How long a request waits for its call before it answers with the progress so far.
    pub answer_within: Option<Duration>,
}

#[derive(Clone)]
struct Server {
    options: Options,
    context: Context,
    tools: Arc<[RegisteredTool]>,
    session: SharedSession,
    calls: Calls,
}

/// Serves one client on stdin and stdout until it leaves, then closes whatever it left open.
pub async fn serve(context: &Context, options: Options) -> Result<()> {
    let transport = streams::take().while_trying("take over", "stdin and stdout".as_ref())?;
    let cancel = context.cancel.child_token();
    let context = Context {
        cancel: cancel.clone(),
        on_progress: Arc::new(|_| {}),
        ..context.clone()
    };
    let server = Server {
        options,
        context,
        tools: tools::all().into(),
        session: SharedSession::default(),
        calls: Calls::default(),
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
    let shutdown = async {
        server.calls.finish().await;
        server.session.lock().await.host.close(Ok(())).await;
    };
    tokio::time::timeout(SHUTDOWN_TIMEOUT, shutdown)
        .await
        .map_err(|_| Error::interrupted())
}

impl Server {
    /// Finds a tool by its full name, which has retap's prefix or Tapp's.
    fn find_tool(&self, full_name: &str) -> Result<&RegisteredTool, ErrorData> {
        let name = full_name
            .strip_prefix("retap_")
            .or(full_name.strip_prefix("tapp_"));
        if let Some(name) = name
            && let Some(tool) = self.tools.iter().find(|tool| tool.name == name)
        {
            return Ok(tool);
        }
        if let Some(successor) = name.and_then(tapp::successor_of) {
            let message =
                format!("there is no tool named {full_name:?}; call retap_{successor} instead");
            return Err(ErrorData::invalid_params(message, None));
        }
        let known: Vec<String> = self
            .tools
            .iter()
            .map(|tool| format!("retap_{}", tool.name))
            .chain([waiting::TOOL_NAME.to_owned()])
            .collect();
        let known = known.join(", ");
        let message = format!("there is no tool named {full_name:?}; there are {known}");
        Err(ErrorData::invalid_params(message, None))
    }

    fn describe(&self, tool: &RegisteredTool) -> rmcp::model::Tool {
        let mut description = (tool.describe)();
        // An output schema obliges every result to have structured content.
        if self.options.is_structured {
            description.output_schema = Some(Arc::new((tool.output_schema)()));
        }
        description
    }

    /// Answers with the call's result, or with its progress if the result does not come in time.
    async fn answer(
        &self,
        call: StartedCall,
        client: &RequestContext<RoleServer>,
    ) -> CallToolResult {
        let cancel_if_dropped = call.cancel.clone().drop_guard();
        let timeout = self.options.answer_within.unwrap_or(Duration::MAX);
        let answer = match tokio::time::timeout(timeout, waiting::result_of(&call, client)).await {
            Ok(result) => result,
            Err(_) => {
                let number = self.calls.number_of(&call);
                waiting::progress_of(&call, number, &self.context.catalogue).await
            }
        };
        // A client that has cancelled its request never learns the call's number.
        if !client.ct.is_cancelled() {
            cancel_if_dropped.disarm();
        }
        answer
    }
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
        let mut tools: Vec<_> = self.tools.iter().map(|tool| self.describe(tool)).collect();
        tools.push(waiting::describe_tool());
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        client: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut arguments = request.arguments.unwrap_or_default();
        let has_tapp_name = request.name.starts_with("tapp_");
        // No list has Tapp's names, so the caller is a program, and Tapp gave it structured content.
        let is_always_structured = self.options.is_structured || has_tapp_name;
        let is_structured = match arguments::take_structured(&mut arguments) {
            Ok(asked) => is_always_structured || asked == Some(true),
            Err(error) => return Ok(answer::of_error(&error, is_always_structured).into()),
        };
        if request.name == waiting::TOOL_NAME {
            let answer = match waiting::resume(&self.calls, arguments) {
                Ok(call) => self.answer(call, &client).await,
                Err(error) => answer::of_error(&error, is_structured),
            };
            return Ok(answer.into());
        }

        let run = self.find_tool(&request.name)?.run;
        let session = self.session.clone();
        let work = move |context| {
            let call = Call {
                context,
                session,
                has_tapp_name,
                has_project_dir: false,
                is_structured,
            };
            run(call, arguments)
        };
        let call = self
            .calls
            .start(&request.name, is_structured, &self.context, work);
        Ok(self.answer(call, &client).await.into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(vec![prompt::describe()]))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(prompt::render(&request)?.into())
    }
}
