//! The MCP server. Each tool maps its parameters to the request that the command of the same name makes.

mod answer;
mod arguments;
mod parameters;
mod prompt;
mod schema;
mod shorten;
mod streams;
mod tool;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use retap_engine::support::{Context, Progress};
use retap_store::{Error, IoContext, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    Implementation, ListPromptsResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use self::tool::{Call, RegisteredTool, SharedSession};
use crate::terminal::output::progress_message;

const INSTRUCTIONS: &str = include_str!("instructions.md");
/// How long cancelled calls get to seal their runs once the client has gone.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Server {
    context: Context,
    tools: Arc<[RegisteredTool]>,
    session: SharedSession,
    calls: TaskTracker,
}

/// Serves one client on stdin and stdout until it leaves, then closes whatever it left open.
pub async fn serve(context: &Context) -> Result<()> {
    let transport = streams::take().while_trying("take over", "stdin and stdout".as_ref())?;
    let cancel = context.cancel.child_token();
    let context = Context {
        cancel: cancel.clone(),
        on_progress: Arc::new(|_| {}),
        ..context.clone()
    };
    let server = Server {
        context,
        tools: tools::all().into(),
        session: SharedSession::default(),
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
    let shutdown = async {
        server.calls.wait().await;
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
        let known: Vec<String> = self
            .tools
            .iter()
            .map(|tool| format!("retap_{}", tool.name))
            .collect();
        let known = known.join(", ");
        let message = format!("there is no tool named {full_name:?}; there are {known}");
        Err(ErrorData::invalid_params(message, None))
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
        Ok(ListToolsResult::with_all_items(
            self.tools.iter().map(|tool| (tool.describe)()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        client: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let run = self.find_tool(&request.name)?.run;
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let cancel = self.context.cancel.child_token();
        let _cancel_if_dropped = cancel.clone().drop_guard();
        let on_progress = Arc::new(move |progress: Progress| {
            sender.send(progress).ok();
        });
        let call = Call {
            context: Context {
                cancel: cancel.clone(),
                on_progress,
                ..self.context.clone()
            },
            session: self.session.clone(),
            has_tapp_name: request.name.starts_with("tapp_"),
            has_project_dir: false,
        };
        let arguments = request.arguments.unwrap_or_default();
        // The call has its own thread, so it may block, and may seal its run after it is cancelled.
        let mut running = self.calls.spawn_blocking(move || run(call, arguments));
        // The protocol needs a number that only grows, but a command's own count may start again.
        let mut notification_count = 0.0;
        loop {
            tokio::select! {
                biased;
                () = client.ct.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                Some(progress) = receiver.recv() => {
                    notification_count += 1.0;
                    notify_progress(&client, notification_count, progress).await;
                }
                finished = &mut running => {
                    let result = finished
                        .unwrap_or_else(|_| answer::of_error(&Error::internal("retap panicked")));
                    return Ok(result.into());
                }
            }
        }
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

/// Sends progress to the client, if its request asked for that.
async fn notify_progress(client: &RequestContext<RoleServer>, number: f64, progress: Progress) {
    let Some(token) = client.meta.get_progress_token() else {
        return;
    };
    let notification =
        ProgressNotificationParam::new(token, number).with_message(progress_message(progress));
    client.peer.notify_progress(notification).await.ok();
}
