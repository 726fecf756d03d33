//! Answers a request before the client gives up on it: with the call's result, or else with its
//! progress and the number that `retap_wait` takes.

use std::time::Duration;

use retap_engine::checks;
use retap_store::{Catalogue, Error, Finding, Result};
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, JsonObject, ProgressNotificationParam};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::{self, Answer};
use super::arguments::{self, Common, Names};
use super::calls::{CallState, Calls, StartedCall};
use super::schema;
use crate::terminal::output::{Present, Terminal};

pub const TOOL_NAME: &str = "retap_wait";
/// How long reading the findings so far may delay an answer.
const FINDINGS_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_FINDINGS_SHOWN: usize = 20;

/// Go on waiting for a call that answered "running". Returns its result, or its progress again.
#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// Its number. Default: the newest.
    call: Option<usize>,
    /// Stop it, and keep what it recorded.
    #[serde(default)]
    cancel: bool,
}

pub fn describe_tool() -> rmcp::model::Tool {
    let (description, input) = schema::of_own_parameters::<Wait>();
    rmcp::model::Tool::new(TOOL_NAME, description, input)
}

/// Returns the call that the arguments of `retap_wait` name, cancelled if they say so.
pub fn resume(calls: &Calls, arguments: JsonObject) -> Result<StartedCall> {
    let names = Names {
        tool: "wait",
        aliases: &[],
        ignored: &[],
    };
    let (wait, _) = arguments::read::<Wait>(&names, arguments)?;
    let call = calls.find(wait.call)?;
    if wait.cancel {
        call.cancel.cancel();
    }
    Ok(call)
}

/// Waits for the call's result, and passes on progress and cancellation meanwhile.
pub async fn result_of(call: &StartedCall, client: &RequestContext<RoleServer>) -> CallToolResult {
    let mut state = call.state.clone();
    let mut notified_count = 0;
    loop {
        let now = state.borrow_and_update().clone();
        if now.progress_count > notified_count {
            notified_count = now.progress_count;
            notify_progress(client, &now).await;
        }
        if let Some(result) = now.result {
            return result;
        }
        tokio::select! {
            () = client.ct.cancelled(), if !call.cancel.is_cancelled() => call.cancel.cancel(),
            changed = state.changed() => {
                if changed.is_err() {
                    return answer::of_error(&Error::interrupted(), call.is_structured);
                }
            }
        }
    }
}

/// Sends the newest progress to the client, if its request asked for that.
async fn notify_progress(client: &RequestContext<RoleServer>, state: &CallState) {
    let (Some(token), Some(message)) = (client.meta.get_progress_token(), state.progress.back())
    else {
        return;
    };
    // The protocol needs a number that only grows, but a command's own count may start again.
    let notification = ProgressNotificationParam::new(token, f64::from(state.progress_count))
        .with_message(message);
    client.peer.notify_progress(notification).await.ok();
}

/// What a call has done so far.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    status: &'static str,
    call: usize,
    tool: String,
    elapsed_ms: u128,
    progress: Vec<String>,
    run_ids: Vec<String>,
    findings: Vec<Finding>,
}

/// The answer for a call that is still running.
pub async fn progress_of(call: &StartedCall, number: usize, home: &Catalogue) -> CallToolResult {
    let state = call.state.borrow().clone();
    let running = Running {
        status: "running",
        call: number,
        tool: call.tool.clone(),
        findings: findings_so_far(home.clone(), state.run_ids.clone()).await,
        elapsed_ms: call.started.elapsed().as_millis(),
        progress: state.progress.into(),
        run_ids: state.run_ids,
    };
    Answer::marking_app(running)
        .into_result(&Common::default(), call.is_structured)
        .unwrap_or_else(|error| answer::of_error(&error, call.is_structured))
}

/// The findings only add to the answer, so it goes without them if they cannot be read in time.
async fn findings_so_far(home: Catalogue, run_ids: Vec<String>) -> Vec<Finding> {
    let reading = tokio::task::spawn_blocking(move || read_findings(&home, &run_ids));
    match tokio::time::timeout(FINDINGS_TIMEOUT, reading).await {
        Ok(Ok(Ok(findings))) => findings,
        _ => Vec::new(),
    }
}

fn read_findings(home: &Catalogue, run_ids: &[String]) -> Result<Vec<Finding>> {
    let mut findings: Vec<Finding> = Vec::new();
    for run_id in run_ids {
        // With `projectDir`, a call records in another project than the server's.
        let run = Catalogue::pick(home.list_all_projects(), run_id)?.open()?;
        for finding in checks::findings(&run)? {
            if findings.iter().all(|known| known.id != finding.id) {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

impl Present for Running {
    fn present(&self, out: &mut Terminal) {
        let seconds = self.elapsed_ms / 1000;
        out.line(format_args!(
            "running; {} has worked for {seconds} s and goes on. Do not call it again.",
            self.tool
        ));
        out.line(format_args!(
            "For its result, call {TOOL_NAME} with {{\"call\": {}}}. Add \"cancel\": true to stop it.",
            self.call
        ));
        for run_id in &self.run_ids {
            out.line(format_args!("recording run {run_id}"));
        }
        if self.progress.is_empty() {
            return;
        }
        out.quoting_app(|out| {
            for line in &self.progress {
                out.line(line);
            }
            for finding in self.findings.iter().take(MAX_FINDINGS_SHOWN) {
                out.line(format_args!(
                    "found so far: {} {} ({})",
                    finding.severity, finding.title, finding.id
                ));
            }
            if self.findings.len() > MAX_FINDINGS_SHOWN {
                let more = self.findings.len() - MAX_FINDINGS_SHOWN;
                out.line(format_args!("and {more} more"));
            }
        });
    }
}
