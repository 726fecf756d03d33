//! The calls that a client has started. A call runs on its own thread, and can outlive the request
//! that started it.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use retap_engine::support::{Context, Progress};
use retap_store::{Error, FailureCode, Result, lock};
use rmcp::model::CallToolResult;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::answer;
use crate::terminal::output::progress_message;

const MAX_PROGRESS_LINES: usize = 8;
/// How many results of finished calls can be asked for again.
const MAX_KEPT_RESULTS: usize = 20;

#[derive(Clone, Default)]
pub struct Calls {
    threads: TaskTracker,
    /// The calls that outlived a request, oldest first, each with the number that the client got.
    numbered: Arc<Mutex<Vec<(usize, StartedCall)>>>,
}

#[derive(Clone)]
pub struct StartedCall {
    /// The name that the client called the tool by.
    pub tool: String,
    pub is_structured: bool,
    pub started: Instant,
    pub cancel: CancellationToken,
    pub state: watch::Receiver<CallState>,
}

#[derive(Clone, Default)]
pub struct CallState {
    /// How many lines of progress there have been in all.
    pub progress_count: u32,
    /// The newest of them, oldest first.
    pub progress: VecDeque<String>,
    /// The runs in which the call looks for faults.
    pub run_ids: Vec<String>,
    pub result: Option<CallToolResult>,
}

impl CallState {
    fn add(&mut self, progress: Progress) {
        if let Some(run_id) = &progress.run_id
            && !self.run_ids.contains(run_id)
        {
            self.run_ids.push(run_id.clone());
        }
        if self.progress.len() == MAX_PROGRESS_LINES {
            self.progress.pop_front();
        }
        self.progress.push_back(progress_message(progress));
        self.progress_count += 1;
    }
}

impl StartedCall {
    fn is_finished(&self) -> bool {
        self.state.borrow().result.is_some()
    }
}

impl Calls {
    /// Starts the work with a context of its own, which is cancelled with the server's.
    pub fn start(
        &self,
        tool: &str,
        is_structured: bool,
        server_context: &Context,
        work: impl FnOnce(Context) -> CallToolResult + Send + 'static,
    ) -> StartedCall {
        let (sender, state) = watch::channel(CallState::default());
        let progress_sender = sender.clone();
        let cancel = server_context.cancel.child_token();
        let context = Context {
            cancel: cancel.clone(),
            on_progress: Arc::new(move |progress| {
                progress_sender.send_modify(|state| state.add(progress));
            }),
            ..server_context.clone()
        };
        // On a thread of its own, a call may block, and may seal its run after it is cancelled.
        self.threads.spawn_blocking(move || {
            // Nothing that the call started in the background may outlive it.
            let _cancel_at_end = context.cancel.clone().drop_guard();
            let result =
                panic::catch_unwind(AssertUnwindSafe(|| work(context))).unwrap_or_else(|_| {
                    answer::of_error(&Error::internal("retap panicked"), is_structured)
                });
            sender.send_modify(|state| state.result = Some(result));
        });
        StartedCall {
            tool: tool.to_owned(),
            is_structured,
            started: Instant::now(),
            cancel,
            state,
        }
    }

    /// Returns the number by which the client can ask about the call, and keeps the call for that.
    pub fn number_of(&self, call: &StartedCall) -> usize {
        let mut numbered = lock(&self.numbered);
        for (number, known) in numbered.iter() {
            if known.state.same_channel(&call.state) {
                return *number;
            }
        }
        let number = numbered.last().map_or(1, |(newest, _)| newest + 1);
        let finished = numbered.iter().filter(|(_, known)| known.is_finished());
        if finished.count() >= MAX_KEPT_RESULTS
            && let Some(oldest) = numbered.iter().position(|(_, known)| known.is_finished())
        {
            numbered.remove(oldest);
        }
        numbered.push((number, call.clone()));
        number
    }

    /// Finds a call by its number. The default is the newest.
    pub fn find(&self, wanted: Option<usize>) -> Result<StartedCall> {
        let numbered = lock(&self.numbered);
        let found = numbered
            .iter()
            .rfind(|(number, _)| wanted.is_none_or(|wanted| wanted == *number));
        if let Some((_, call)) = found {
            return Ok(call.clone());
        }
        let message = match wanted {
            Some(number) => format!("there is no call {number}"),
            None => "there is no call to wait for".to_owned(),
        };
        let hint = "give the number from an answer that said `running`; for text on screen, use \
            retap_session's wait; for the runs of an earlier server, use retap_report";
        Err(Error::input(FailureCode::ConfigInvalid, message).hint(hint))
    }

    /// Waits until every call has returned. The caller cancels them first.
    pub async fn finish(&self) {
        self.threads.close();
        self.threads.wait().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call_of(tool: &str, is_finished: bool) -> StartedCall {
        let state = CallState {
            result: is_finished.then(|| CallToolResult::success(Vec::new())),
            ..CallState::default()
        };
        StartedCall {
            tool: tool.into(),
            is_structured: false,
            started: Instant::now(),
            cancel: CancellationToken::new(),
            state: watch::channel(state).1,
        }
    }

    #[test]
    fn a_call_keeps_its_number_and_the_newest_is_the_default() {
        let calls = Calls::default();
        assert!(calls.find(None).is_err());
        let first = call_of("first", false);
        assert_eq!(calls.number_of(&first), 1);
        assert_eq!(calls.number_of(&call_of("second", false)), 2);
        assert_eq!(calls.number_of(&first), 1);
        assert_eq!(calls.find(None).unwrap().tool, "second");
        assert_eq!(calls.find(Some(1)).unwrap().tool, "first");
    }

    #[test]
    fn the_oldest_results_go_but_never_a_running_call() {
        let calls = Calls::default();
        calls.number_of(&call_of("running", false));
        for _ in 0..=MAX_KEPT_RESULTS {
            calls.number_of(&call_of("finished", true));
        }
        assert!(calls.find(Some(1)).is_ok());
        assert!(calls.find(Some(2)).is_err());
        assert!(calls.find(Some(3)).is_ok());
    }
}
