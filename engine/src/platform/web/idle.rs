//! Decides whether a tab is at rest: first by what the browser reports, then by what the page says.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};
use tracing::{Level, debug, enabled};

use super::browser_context::{BrowserContext, Realm, State};
use super::connection::CallError;
use super::observe::FRAME_TIMEOUT;
use super::realm::unless_gone;
use super::traffic::REQUEST_PREFIX;

/// The longest that one probe waits for rest.
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a page may stay blank while a request or a socket could still fill it. This timeout and the next two count
/// from the latest input, or from when the code that it loaded had arrived.
const BLANK_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a page may stay blank while only a timer could still fill it.
const BLANK_TIMEOUT_FOR_TIMERS: Duration = Duration::from_secs(5);
/// How long a page may show a progress indicator while it expects a response.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(8);

const NAVIGATION: &str = "a navigation";
const FRAME_SUFFIX: &str = " in a frame";

/// The kinds of activity that the log may name: those of this file, then those of `page/idle.js`.
const KNOWN_KINDS: &[&str] = &[
    NAVIGATION,
    "a worker's storage",
    "the recorded responses and timers",
    "a response",
    "a blank page",
    "a progress indicator",
    "the document",
    "a timer",
    "IndexedDB",
    "an animation frame",
    "an animation",
];

/// What `page/idle.js` says of one document.
#[derive(Deserialize, Default)]
#[serde(default)]
struct PageActivity {
    busy: Vec<String>,
    /// The document shows nothing.
    blank: bool,
    /// The document shows a progress indicator.
    progress: bool,
    /// The document has timers that have yet to fire.
    timers: bool,
}

/// What the browser reports as under way.
#[derive(Default)]
struct BrowserActivity {
    busy: Vec<String>,
    /// When the first of those things stops being waited for.
    next_expiry: Option<Instant>,
}

/// Waits briefly for the tab to come to rest, and returns what is still under way.
///
/// `documents` are those of the latest observation, and `acted_at` is the time of the latest input.
pub(super) async fn probe(
    context: &BrowserContext,
    documents: &[Realm],
    acted_at: Instant,
) -> Result<Vec<String>, CallError> {
    let began = Instant::now();
    let busy = wait_for_rest(context, documents, acted_at, began + PROBE_TIMEOUT).await?;
    let waited_ms = began.elapsed().as_millis();
    let since_input_ms = acted_at.elapsed().as_millis();
    if busy.is_empty() {
        debug!(waited_ms, since_input_ms, "the page is idle");
    } else {
        debug!(
            waiting_for = summary(context, &busy),
            waited_ms, since_input_ms, "the page is not idle yet"
        );
    }
    Ok(busy)
}

async fn wait_for_rest(
    context: &BrowserContext,
    documents: &[Realm],
    acted_at: Instant,
    deadline: Instant,
) -> Result<Vec<String>, CallError> {
    loop {
        if let Some(playback) = &context.setup.playback {
            playback.release_due(
                context,
                &mut context.state(),
                acted_at.elapsed() > PROBE_TIMEOUT,
            );
        }
        let busy = wait_for_browser(context, deadline).await;
        // A tab that has crashed reports no activity, and must not pass for idle.
        context.tab()?;
        if !busy.is_empty() {
            return Ok(busy);
        }

        let main = context.main_realm().await?;
        let page = wait_for_page(context, &main, documents, deadline).await?;
        let mut busy = page.busy.clone();
        let placeholder = {
            let state = context.state();
            busy.extend(browser_activity(context, &state).busy);
            awaited_placeholder(context, &state, &page, acted_at)
        };
        if busy.is_empty()
            && let Some(placeholder) = placeholder
        {
            let wait_ms = PROBE_TIMEOUT.as_millis() as u64 / 4;
            let wait = context.call::<()>(&main, "waitForActivity", json!([wait_ms]));
            unless_gone(wait.await)?;
            busy.push(placeholder.into());
        }
        if busy.is_empty() || Instant::now() >= deadline {
            return Ok(busy);
        }
    }
}

/// Has each document wait until it is idle. Returns the main document's answer, with what its frames are busy with added.
async fn wait_for_page(
    context: &BrowserContext,
    main: &Realm,
    documents: &[Realm],
    deadline: Instant,
) -> Result<PageActivity, CallError> {
    let wait_ms = deadline
        .saturating_duration_since(Instant::now())
        .as_millis() as u64;
    let inert = context.state().inert_timers.skip();
    let wait = |realm| context.call::<PageActivity>(realm, "waitForIdle", json!([wait_ms, inert]));
    let frames = documents.iter().skip(1);
    let frame_calls = frames.map(|realm| timeout(FRAME_TIMEOUT, wait(realm)));
    let (main_answer, frame_answers) = tokio::join!(wait(main), join_all(frame_calls));

    let mut activity = unless_gone(main_answer)?.unwrap_or_else(|| PageActivity {
        busy: vec![NAVIGATION.into()],
        ..PageActivity::default()
    });
    for answer in frame_answers {
        let Ok(Ok(frame)) = answer else { continue };
        for what in frame.busy {
            activity.busy.push(format!("{what}{FRAME_SUFFIX}"));
        }
    }
    Ok(activity)
}

/// Names what a quiet page shows in place of its content, while that content could still come.
fn awaited_placeholder(
    context: &BrowserContext,
    state: &State,
    page: &PageActivity,
    acted_at: Instant,
) -> Option<&'static str> {
    // A replay waits for the recorded screen instead.
    if context.setup.playback.is_some() {
        return None;
    }
    let traffic = &state.network.traffic;
    let waiting_since = match traffic.code_loaded_at {
        Some(loaded_at) => loaded_at.max(acted_at),
        None => acted_at,
    };
    let waited = waiting_since.elapsed();
    let may_be_filled = if traffic.has_open_requests() {
        waited < BLANK_TIMEOUT
    } else {
        page.timers && waited < BLANK_TIMEOUT_FOR_TIMERS
    };
    if page.blank && may_be_filled {
        return Some("a blank page");
    }
    if page.progress && traffic.expects_response(acted_at) && waited < PROGRESS_TIMEOUT {
        return Some("a progress indicator");
    }
    None
}

/// Waits for the network and the navigations to end, and returns what is left at the deadline.
async fn wait_for_browser(context: &BrowserContext, deadline: Instant) -> Vec<String> {
    loop {
        let BrowserActivity { busy, next_expiry } = browser_activity(context, &context.state());
        if busy.is_empty() || Instant::now() >= deadline {
            return busy;
        }
        let began = Instant::now();
        // The requests are counted now, since they will have ended by the time that the wait is logged.
        let mut waited_for = String::new();
        if enabled!(Level::DEBUG) {
            waited_for = summary(context, &busy);
        }

        let wake_at = next_expiry.map_or(deadline, |expiry| expiry.min(deadline));
        let should_look_again = |state: &State| {
            let activity = browser_activity(context, state);
            activity.busy.is_empty() || activity.next_expiry < next_expiry
        };
        context.wait_until(wake_at, should_look_again).await;
        let waited_ms = began.elapsed().as_millis();
        debug!(waited_for, waited_ms, "waited for the browser");
    }
}

fn browser_activity(context: &BrowserContext, state: &State) -> BrowserActivity {
    let Some(tab) = state.live_tab() else {
        return BrowserActivity::default();
    };
    let traffic = &state.network.traffic;
    let (mut busy, request_expiry) = traffic.awaited();

    let frame_announcements = state.frames.values().map(|frame| frame.announced_until);
    let announcement_expiry = frame_announcements
        .chain([state.tab_announced_until])
        .flatten()
        .filter(|until| *until > Instant::now())
        .min();
    let main_frame = state.frames.get(&tab.target);
    let is_loading =
        main_frame.is_some_and(|frame| frame.is_loading) && !traffic.has_stalled_asset();
    if announcement_expiry.is_some() || is_loading {
        busy.push(NAVIGATION.into());
    }
    if state.sessions.values().any(|session| session.uses_storage) {
        busy.push("a worker's storage".into());
    }
    let playback = context.setup.playback.as_ref();
    if playback.is_some_and(|playback| playback.has_due_events()) {
        busy.push("the recorded responses and timers".into());
    }
    // A secret in a body must be known before the screen that shows it is stored.
    if state.pending_bodies > 0 {
        busy.push("a response".into());
    }
    let expiries = [request_expiry, announcement_expiry];
    BrowserActivity {
        busy,
        next_expiry: expiries.into_iter().flatten().min(),
    }
}

/// Describes what is under way for the log, as in `a data request (2), a navigation (1)`. It locks the state.
fn summary(context: &BrowserContext, busy: &[String]) -> String {
    let request_kinds = context.state().network.traffic.awaited_kinds();
    count_kinds(request_kinds, busy)
}

/// Counts what is under way by kind. The entries of `busy` hold paths and text from the page, so none is quoted.
fn count_kinds(request_kinds: Vec<&'static str>, busy: &[String]) -> String {
    let mut kinds = request_kinds;
    for what in busy {
        // `busy` lists only the first few requests, and `request_kinds` has them all.
        if what.starts_with(REQUEST_PREFIX) {
            continue;
        }
        kinds.push(kind_of(what));
    }
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for kind in kinds {
        *counts.entry(kind).or_default() += 1;
    }
    let parts: Vec<String> = counts
        .iter()
        .map(|(kind, count)| format!("{kind} ({count})"))
        .collect();
    parts.join(", ")
}

fn kind_of(what: &str) -> &'static str {
    let what = what.strip_suffix(FRAME_SUFFIX).unwrap_or(what);
    if what.starts_with("the page (") {
        return "a change in the page";
    }
    if what.ends_with(" ms timer") {
        return "a timer";
    }
    let known = KNOWN_KINDS.iter().find(|kind| **kind == what);
    known.copied().unwrap_or("other work in the page")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_gets_kinds_and_counts_and_no_text_from_the_app() {
        let busy = [
            "request GET http://app.test/private",
            "an animation",
            "an animation in a frame",
            "the page (div#private)",
            "a 300 ms timer",
            "some words from the page",
        ];
        assert_eq!(
            count_kinds(vec!["a data request"], &busy.map(String::from)),
            "a change in the page (1), a data request (1), a timer (1), an animation (2), other work in the page (1)"
        );
    }
}
