//! Finds requests that the user waits for and that the server never answers.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{EventKind, Exchange, Inspection, Result, Severity, header, step_name};
use url::{Position, Url};

use super::Sighting;
use super::log::{Interaction, Log};
use super::network::{endpoint, path_of, unanswered_cause};
use crate::screen::page::address;
use crate::screen::symptoms;

/// How long a request must have been open. An exploration waits at least this long for one that an action or a load sent.
pub const MIN_UNANSWERED_MS: u64 = 5000;
/// An idle wait names these when the page shows them in place of its content.
const PLACEHOLDERS: [&str; 2] = ["a progress indicator", "a blank page"];
/// A route that has been answered this quickly is no long poll.
const MAX_PROMPT_MS: u64 = 2000;
/// A placeholder that is there this long after the request was not just passing.
const MIN_PLACEHOLDER_MS: u64 = 3000;

static LONG_POLL: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)(?:^|[/?&=._-])(?:(?:long)?poll(?:ing)?|subscribe|stream|sse|watch|listen|wait|socket\.io|sockjs|signalr|cometd?|hmr|livereload)(?:$|[/?&=._-])|[?&](?:timeout|since)=",
    )
});
/// The names that a long poll often has, and that an ordinary request may have too.
static NEWS: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)/_?(?:changes|updates|events|notifications|sync)/?$"));

/// Returns the routes of the requests that are worth waiting for, among those that an inspection found open.
pub fn awaited_requests(inspection: &Inspection) -> Vec<String> {
    let urls = inspection.unanswered.iter().filter_map(|url| address(url));
    urls.filter(|url| !is_long_poll(url))
        .map(|url| endpoint(&url))
        .collect()
}

/// Whether the URL says that the server holds its answer back until it has news.
fn is_long_poll(url: &Url) -> bool {
    LONG_POLL.is_match(&url[Position::BeforePath..])
}

pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut sightings = Vec::new();
    // The causes of the requests that were open from the start of a page that did not wait for them.
    let mut long_polls = HashSet::new();
    let prompt_kinds = promptly_answered_kinds(log);
    let mut previous: Option<Interaction<'_>> = None;
    for interaction in log.interactions() {
        let mut open: Vec<(&Exchange<'_>, Url)> = Vec::new();
        for exchange in log.exchanges_of(&interaction) {
            if let Some(url) = hanging_url(log, exchange, &interaction) {
                open.push((exchange, url));
            }
        }
        if open.iter().any(|(_, url)| !NEWS.is_match(url.path())) {
            open.retain(|(_, url)| !NEWS.is_match(url.path()));
        }
        for (exchange, url) in open {
            let has_waited = open_ms(exchange, &interaction) >= MIN_UNANSWERED_MS;
            let mut why = why_awaited(log, exchange, &interaction, previous.as_ref())?;
            if why.is_none() && prompt_kinds.contains(&kind_of(exchange, &url)) {
                why = Some("The server answered other requests of this route at once.");
            }
            match why {
                Some(why) if has_waited => {
                    sightings.push(describe(exchange, &url, &interaction, why))
                }
                None if log.has_loaded_page(&interaction) && has_waited => {
                    long_polls.insert(unanswered_cause(&url));
                }
                _ => {}
            }
        }
        previous = Some(interaction);
    }
    sightings.retain(|sighting| !long_polls.contains(&sighting.cause));
    Ok(sightings)
}

/// Names a request by its method, its route and the keys of its query.
fn kind_of(exchange: &Exchange<'_>, url: &Url) -> String {
    let keys: Vec<_> = url.query_pairs().map(|(key, _)| key).collect();
    format!("{} {} {keys:?}", exchange.request.method, endpoint(url))
}

/// Returns the kinds of which some action had every request answered at once. A long poll always leaves one open.
fn promptly_answered_kinds(log: &Log<'_>) -> HashSet<String> {
    let mut kinds = HashSet::new();
    for interaction in log.interactions() {
        let mut prompt = HashSet::new();
        let mut slow = HashSet::new();
        for exchange in log.exchanges_of(&interaction) {
            let Some(url) = address(&exchange.request.url).filter(|_| is_data(exchange)) else {
                continue;
            };
            let is_success = exchange.response.is_some_and(|answer| answer.status < 400);
            let ended_ms = exchange.finished.map_or(u64::MAX, |event| event.at_ms);
            let due_ms = exchange.sent.at_ms.saturating_add(MAX_PROMPT_MS);
            if is_success && ended_ms <= due_ms.min(interaction.last_event_ms()) {
                prompt.insert(kind_of(exchange, &url));
            } else {
                slow.insert(kind_of(exchange, &url));
            }
        }
        kinds.extend(prompt.difference(&slow).cloned());
    }
    kinds
}

/// Returns the URL of a request for the app's own data or code, if no answer to it ever began.
fn hanging_url(
    log: &Log<'_>,
    exchange: &Exchange<'_>,
    interaction: &Interaction<'_>,
) -> Option<Url> {
    let request = exchange.request;
    let has_failed = exchange.failure.is_some_and(|(_, cancelled)| !cancelled);
    let is_needed =
        ["fetch", "xhr", "document", "script", "stylesheet"].contains(&request.resource.as_str());
    if exchange.response.is_some() || has_failed || !is_needed || exchange.is_stubbed() {
        return None;
    }
    let wants_stream =
        header(&request.headers, "accept").is_some_and(|types| types.contains("event-stream"));
    let url = address(&request.url)?;
    let is_data = is_data(exchange);
    if !log.is_own(&url) || (is_data && (wants_stream || is_long_poll(&url))) {
        return None;
    }
    // The browser does not always report the end of a request whose page was left.
    let is_left_behind = log
        .exchanges_of(interaction)
        .any(|later| later.request.top_level && later.sent.seq > exchange.sent.seq);
    if is_left_behind { None } else { Some(url) }
}

fn is_data(exchange: &Exchange<'_>) -> bool {
    ["fetch", "xhr"].contains(&exchange.request.resource.as_str())
}

/// How long the request was open before the next action.
fn open_ms(exchange: &Exchange<'_>, interaction: &Interaction<'_>) -> u64 {
    let given_up_ms = exchange.finished.map_or(u64::MAX, |event| event.at_ms);
    let end_ms = given_up_ms.min(interaction.last_event_ms());
    end_ms.saturating_sub(exchange.sent.at_ms)
}

/// Says what shows that the user was waiting for the request. Returns `None` if it may be a long poll.
fn why_awaited(
    log: &Log<'_>,
    exchange: &Exchange<'_>,
    interaction: &Interaction<'_>,
    previous: Option<&Interaction<'_>>,
) -> Result<Option<&'static str>> {
    if !is_data(exchange) {
        return Ok(Some("The page cannot finish loading without it."));
    }
    let Some(screen) = interaction.screen else {
        return Ok(None);
    };
    let tree = log.tree(screen.tree)?;
    if symptoms::is_pending(&tree) || shows_placeholder(interaction, exchange.sent.at_ms) {
        return Ok(Some("The screen was still waiting for its content."));
    }
    if log.has_loaded_page(interaction) {
        return Ok(None);
    }
    if exchange.request.method != "GET" {
        return Ok(Some("The action that sent it never finished."));
    }
    // An action that opens a view may also start that view's long poll.
    let Some(screen_before) = previous.and_then(|previous| previous.screen) else {
        return Ok(None);
    };
    let has_opened_view = screen_before.location != screen.location
        || tree.elements.len() > log.tree(screen_before.tree)?.elements.len() + 3;
    let is_news = address(&exchange.request.url).is_some_and(|url| NEWS.is_match(url.path()));
    if has_opened_view && is_news {
        return Ok(None);
    }
    Ok(Some("The action that sent it never got its data."))
}

fn shows_placeholder(interaction: &Interaction<'_>, sent_ms: u64) -> bool {
    let mut events = interaction.steps.iter().flat_map(|span| span.events);
    events.any(|event| {
        let EventKind::Idle(sample) = &event.kind else {
            return false;
        };
        let mut busy = sample.busy.iter();
        event.at_ms >= sent_ms.saturating_add(MIN_PLACEHOLDER_MS)
            && busy.any(|what| PLACEHOLDERS.contains(&what.as_str()))
    })
}

fn describe<'a>(
    exchange: &Exchange<'_>,
    url: &Url,
    interaction: &Interaction<'a>,
    why: &str,
) -> Sighting<'a> {
    let request = exchange.request;
    let span = interaction.acting_step();
    let path = path_of(url);
    let title = format!("{} {path} was never answered", request.method);
    let detail = format!(
        "{} {} ({}) was still open after {} s. {why}\nDuring {}: {}",
        request.method,
        request.url,
        request.resource,
        open_ms(exchange, interaction) / 1000,
        step_name(span.number),
        span.step.action
    );
    Sighting::new("unanswered_request", Severity::Medium, &path, title)
        .with_cause(unanswered_cause(url))
        .with_detail(detail)
        .with_doubt("the server may only be slow")
        .at(Some(span.index), interaction.screen)
}
