//! Counts the JavaScript functions that an input runs for the first time, to guide the explorer.
//!
//! Coverage is read just before and just after the input is dispatched, and not once the page is idle. What timers and
//! responses run depends on the machine's speed, and the short window keeps nearly all of that out.

use std::collections::HashSet;

use serde::Deserialize;
use tracing::debug;

use super::browser_context::BrowserContext;
use super::commands::{EnableProfiler, StartCoverage, TakeCoverage};
use super::connection::CallError;

/// The `sourceURL` of the page scripts.
const RUNTIME_URL: &str = "retap-runtime";

#[derive(Deserialize)]
pub(super) struct CoverageTaken {
    result: Vec<ScriptCoverage>,
}

#[derive(Deserialize)]
struct ScriptCoverage {
    url: String,
    functions: Vec<FunctionCoverage>,
}

#[derive(Deserialize)]
struct FunctionCoverage {
    /// The first range is the whole function.
    ranges: Vec<CoverageRange>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CoverageRange {
    start_offset: u64,
    end_offset: u64,
    count: u64,
}

/// A function, by its script's URL and its place there. That holds across page loads, unlike the script's id.
type FunctionId = (String, u64, u64);

#[derive(Default)]
pub(super) struct Coverage {
    /// The sessions in which the profiler has been started.
    sessions: HashSet<String>,
    seen: HashSet<FunctionId>,
    /// How many functions inputs have run for the first time since this was last reset.
    pub new_functions: usize,
}

impl Coverage {
    /// Sets aside whatever has run since the latest input.
    pub async fn before_input(&mut self, context: &BrowserContext) {
        self.count_unseen(context).await;
    }

    pub async fn after_input(&mut self, context: &BrowserContext) {
        self.new_functions += self.count_unseen(context).await;
    }

    /// A page that cannot be asked counts as having run nothing. The next observation reports what is wrong with it.
    async fn count_unseen(&mut self, context: &BrowserContext) -> usize {
        let taken = match self.take(context).await {
            Ok(taken) => taken,
            Err(_) => {
                debug!("the page gave no coverage");
                return 0;
            }
        };
        let seen_before = self.seen.len();
        for script in taken.result {
            if script.url == RUNTIME_URL || script.url.is_empty() {
                continue;
            }
            let url = script.url.split(['?', '#']).next().unwrap_or_default();
            let functions = script.functions.iter();
            for range in functions.filter_map(|function| function.ranges.first()) {
                if range.count > 0 {
                    let id = (url.to_owned(), range.start_offset, range.end_offset);
                    self.seen.insert(id);
                }
            }
        }
        self.seen.len() - seen_before
    }

    async fn take(&mut self, context: &BrowserContext) -> Result<CoverageTaken, CallError> {
        let session = context.tab()?.session;
        let connection = &context.connection;
        if self.sessions.insert(session.clone()) {
            connection.post(Some(&session), EnableProfiler {});
            // Without counts, V8 reports each function once and goes on optimising.
            let start = StartCoverage {
                call_count: false,
                detailed: false,
            };
            connection.post(Some(&session), start);
        }
        connection.send(Some(&session), TakeCoverage {}).await
    }
}
