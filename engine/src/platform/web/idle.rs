//! Whether a tab is at rest: first by its network and its navigations, then by the page's own account.

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};

use super::connection::CallError;
use super::observe::FRAME_PATIENCE;
use super::realm::unless_gone;
use super::tabs::{BrowserContext, Realm, State};

/// The longest that one probe waits for rest.
const SLICE: Duration = Duration::from_millis(500);
/// After an input and the code that it loaded, how long a page may stay blank, or show a spinner, while something could still fill it.
const BLANK_PATIENCE: Duration = Duration::from_secs(15);
const BLANK_PATIENCE_FOR_TIMERS: Duration = Duration::from_secs(5);
const PROGRESS_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Deserialize, Default)]
#[serde(default)]
struct Account {
    busy: Vec<String>,
    blank: bool,
    progress: bool,
    timers: bool,
}

/// What is under way. `documents` are those of the latest observation, and `since` is the latest input.
pub(super) async fn probe(
    tabs: &BrowserContext,
    documents: &[Realm],
    since: Instant,
) -> Result<Vec<String>, CallError> {
    let deadline = Instant::now() + SLICE;
    loop {
        if let Some(playback) = &tabs.setup.playback {
            playback.release_due(tabs, &mut tabs.state(), since.elapsed() > SLICE);
        }
        let busy = outside_rest(tabs, deadline).await;
        tabs.tab()?;
        if !busy.is_empty() {
            return Ok(busy);
        }
        let main = tabs.main_realm().await?;
        let patience = json!([deadline
            .saturating_duration_since(Instant::now())
            .as_millis() as u64]);
        let frames = documents.iter().skip(1).map(|realm| {
            timeout(
                FRAME_PATIENCE,
                tabs.ask::<Account>(realm, "rest", patience.clone()),
            )
        });
        let (own, frames) = tokio::join!(
            tabs.ask::<Account>(&main, "rest", patience.clone()),
            join_all(frames)
        );
        let own = unless_gone(own)?.unwrap_or_else(|| Account {
            busy: vec!["a navigation".into()],
            ..Account::default()
        });
        let mut busy = own.busy;
        busy.extend(
            frames
                .into_iter()
                .flatten()
                .flatten()
                .flat_map(|frame| frame.busy)
                .map(|what| format!("{what} in a frame")),
        );
        let awaited = {
            let state = tabs.state();
            busy.extend(outside_activity(tabs, &state).0);
            let traffic = &state.network.traffic;
            let blank_patience = if traffic.is_listening() {
                BLANK_PATIENCE
            } else {
                BLANK_PATIENCE_FOR_TIMERS
            };
            match traffic
                .loaded_at
                .map_or(since, |loaded_at| loaded_at.max(since))
                .elapsed()
            {
                // A replay waits for the recorded screen instead.
                _ if tabs.setup.playback.is_some() => None,
                waited
                    if own.blank
                        && (traffic.is_listening() || own.timers)
                        && waited < blank_patience =>
                {
                    Some("a blank page")
                }
                waited
                    if own.progress
                        && traffic.is_expecting(since)
                        && waited < PROGRESS_PATIENCE =>
                {
                    Some("a progress indicator")
                }
                _ => None,
            }
        };
        if let Some(what) = awaited.filter(|_| busy.is_empty()) {
            unless_gone(
                tabs.ask::<()>(&main, "stirred", json!([SLICE.as_millis() as u64 / 4]))
                    .await,
            )?;
            busy.push(what.into());
        }
        if busy.is_empty() || Instant::now() >= deadline {
            return Ok(busy);
        }
    }
}

/// Waits for the network and the navigations to end, and returns what is left at the deadline.
async fn outside_rest(tabs: &BrowserContext, deadline: Instant) -> Vec<String> {
    loop {
        let (busy, lapses_at) = outside_activity(tabs, &tabs.state());
        if busy.is_empty() || Instant::now() >= deadline {
            return busy;
        }
        let is_over = |state: &mut State| {
            let (busy, soonest) = outside_activity(tabs, state);
            (busy.is_empty() || soonest < lapses_at).then_some(())
        };
        tabs.wait_for(
            lapses_at.map_or(deadline, |lapse| lapse.min(deadline)),
            is_over,
        )
        .await;
    }
}

/// What the browser reports as under way, and when the first of it stops counting.
fn outside_activity(tabs: &BrowserContext, state: &State) -> (Vec<String>, Option<Instant>) {
    let Some(tab) = state
        .tabs
        .last()
        .filter(|tab| !tab.has_crashed && !state.is_closed)
    else {
        return (Vec::new(), None);
    };
    let (mut busy, lapses_at) = state.network.traffic.awaited();
    let announcements = state
        .frames
        .values()
        .map(|frame| frame.announced_until)
        .chain([state.tab_announced_until]);
    let announced = announcements
        .flatten()
        .filter(|until| *until > Instant::now())
        .min();
    let is_loading = state
        .frames
        .get(&tab.target)
        .is_some_and(|frame| frame.is_loading)
        && !state.network.traffic.has_stalled_asset();
    if announced.is_some() || is_loading {
        busy.push("a navigation".into());
    }
    if state.sessions.values().any(|session| session.uses_storage) {
        busy.push("a worker's storage".into());
    }
    let playback = tabs.setup.playback.as_ref();
    if playback.is_some_and(|playback| playback.has_due_turns()) {
        busy.push("the recorded responses and timers".into());
    }
    // A secret in a body must be known before the screen that shows it is stored.
    if state.bodies_under_way > 0 {
        busy.push("a response".into());
    }
    (busy, lapses_at.into_iter().chain(announced).min())
}
