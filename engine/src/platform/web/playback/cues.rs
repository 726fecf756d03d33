//! Performs what a fork does between the recorded steps: release a response, drop a channel, or let time pass.

use std::collections::HashSet;

use retap_store::Signal;
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};

use super::Playback;
use super::faults::Cue;
use crate::platform::web::browser_context::{BrowserContext, Realm, State};

/// How long a document may take to answer a call from here.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a request that has been answered may take to end. One that the page does not read may never end.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(1);
/// The most timers that are fired in each document, and the most real time that firing them may take.
const MAX_ROUNDS: usize = 300;
const MAX_REAL_TIME: Duration = Duration::from_secs(20);

impl Playback {
    /// Performs the fork's cue, if it has been given one.
    pub(super) async fn perform_cue(&self, context: &BrowserContext) {
        let cue = match &mut self.progress().fork {
            Some(fork) => fork.cue.take(),
            None => None,
        };
        match cue {
            None => {}
            Some(Cue::DropChannel) => self.progress().drop_channel(context),
            Some(Cue::Release) => {
                self.release_withheld(context);
                self.wait_for_responses(context, &mut HashSet::new()).await;
            }
            Some(Cue::PassTime(limit_ms)) => self.pass_time(context, limit_ms).await,
        }
    }

    /// Fires the pages' timers one by one, each when the responses to the one before have been handled.
    async fn pass_time(&self, context: &BrowserContext, limit_ms: u64) {
        self.set_skipped_ms(0);
        let deadline = Instant::now() + MAX_REAL_TIME;
        let mut endless = HashSet::new();
        let mut is_complete = false;
        for _ in 0..MAX_ROUNDS {
            self.wait_for_responses(context, &mut endless).await;
            if !self.fire_timers(context, limit_ms).await {
                // What the last timer started may set another once it has been drawn.
                let is_quiet = is_quiet(context).await;
                let has_waited = self.wait_for_responses(context, &mut endless).await;
                is_complete = !self.fire_timers(context, limit_ms).await;
                if is_complete && is_quiet && !has_waited {
                    break;
                }
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        let mut progress_indicators = 0;
        for realm in realms(context) {
            let count = context.call::<usize>(&realm, "countProgressIndicators", json!([]));
            if let Ok(Ok(count)) = timeout(CALL_TIMEOUT, count).await {
                progress_indicators += count;
            }
        }
        context.feed.signal(Signal::TimePassed {
            is_complete,
            progress_indicators,
        });
    }

    /// Fires the next timer of each document, and says whether any had one.
    async fn fire_timers(&self, context: &BrowserContext, limit_ms: u64) -> bool {
        let mut has_fired = false;
        for realm in realms(context) {
            let fire = context.call::<Option<u64>>(&realm, "passTime", json!([limit_ms]));
            if let Ok(Ok(Some(skipped_ms))) = timeout(CALL_TIMEOUT, fire).await {
                self.set_skipped_ms(skipped_ms);
                has_fired = true;
            }
        }
        has_fired
    }

    fn set_skipped_ms(&self, skipped_ms: u64) {
        if let Some(fork) = &mut self.progress().fork {
            fork.skipped_ms = fork.skipped_ms.max(Some(skipped_ms));
        }
    }

    /// Waits until the requests that retap does not hold back have ended, and says whether there were any.
    ///
    /// `endless` collects those that did not end in time, which are not waited for again.
    async fn wait_for_responses(
        &self,
        context: &BrowserContext,
        endless: &mut HashSet<String>,
    ) -> bool {
        let awaited = |state: &State, endless: &HashSet<String>| -> Vec<String> {
            let progress = self.progress();
            let mut ids = state.network.open_requests();
            ids.retain(|id| !endless.contains(id) && !progress.holds_back(id));
            ids
        };
        if awaited(&context.state(), endless).is_empty() {
            return false;
        }
        let deadline = Instant::now() + RESPONSE_TIMEOUT;
        let have_ended = |state: &State| awaited(state, endless).is_empty();
        context.wait_until(deadline, have_ended).await;
        let still_open = awaited(&context.state(), endless);
        endless.extend(still_open);
        true
    }
}

fn realms(context: &BrowserContext) -> Vec<Realm> {
    context.state().realms()
}

/// Lets the tab draw a frame, and says whether nothing happened in it.
async fn is_quiet(context: &BrowserContext) -> bool {
    let Ok(main) = context.main_realm().await else {
        return true;
    };
    let call = context.call::<bool>(&main, "isQuiet", json!([false]));
    !matches!(timeout(CALL_TIMEOUT, call).await, Ok(Ok(false)))
}
