//! Finds server errors, failed requests, and missing assets and pages.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Action, Exchange, Request, Severity, StepSpan, header, step_name};
use url::{Position, Url};

use super::Sighting;
use super::aliases::names_path;
use super::log::{Log, route_of};
use crate::screen::page::{address, decoded};
use crate::screen::volatile::mask;

const ASSET_TYPES: [&str; 7] = [
    "script",
    "stylesheet",
    "image",
    "font",
    "media",
    "manifest",
    "texttrack",
];
const CODE_EXTENSIONS: [&str; 3] = [".js", ".mjs", ".css"];
/// Errors that say nothing about the app: the browser or retap held the request back, or the machine's network changed.
const IGNORED_ERRORS: [&str; 5] = [
    "ERR_ABORTED",
    "BLOCKED_BY_CLIENT",
    "ERR_CACHE_",
    "NETWORK_CHANGED",
    "mixed-content",
];

static SIGN_IN_PATH: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)log.?in|sign.?in|auth|session|token"));

pub(super) fn check<'a>(log: &Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    // A link that redirects to a missing page is one fault, named after the link.
    let mut redirected: HashMap<Url, Url> = HashMap::new();
    for exchange in &log.timeline.exchanges {
        let Some(url) = address(&exchange.request.url).filter(|url| log.is_own(url)) else {
            continue;
        };
        let original_url = redirected.remove(&url).unwrap_or(url.clone());
        if let Some(next) = redirect_target(exchange, &url) {
            redirected.insert(next, original_url);
            continue;
        }
        if exchange.is_stubbed() {
            continue;
        }
        let span = exchange.step.map(|position| &log.timeline.steps[position]);
        if let Some(sighting) = judge_exchange(exchange, &original_url, span) {
            let screen = span.and_then(|span| log.timeline.screen_after(span));
            sightings.push(sighting.at(span.map(|span| span.index), screen));
        }
    }
    sightings
}

/// Finds the answers that keep a page from its data or its code, but that a sound app gives now and then too.
pub(super) fn check_refusals<'a>(log: &'a Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    // A server may rightly refuse what was typed, until the page is loaded anew.
    let mut has_typed = false;
    for interaction in log.interactions() {
        let span = interaction.acting_step();
        has_typed |= matches!(
            span.step.action,
            Action::Type { .. } | Action::Upload { .. }
        );
        for exchange in log.exchanges_of(&interaction) {
            let Some(url) = address(&exchange.request.url) else {
                continue;
            };
            if !log.is_own(&url) || exchange.is_stubbed() {
                continue;
            }
            if let Some(sighting) = judge_refusal(exchange, &url, has_typed) {
                let sighting = sighting.with_detail(describe_exchange(exchange, Some(span)));
                sightings.push(sighting.at(Some(span.index), interaction.screen));
            }
        }
        has_typed &= !log.has_loaded_page(&interaction);
    }
    sightings
}

fn judge_refusal<'a>(exchange: &Exchange<'_>, url: &Url, has_typed: bool) -> Option<Sighting<'a>> {
    let request = exchange.request;
    let response = exchange.response?;
    let status = response.status;
    let path = path_of(url);
    let is_code = ["script", "stylesheet"].contains(&request.resource.as_str());
    if is_code {
        let content_type = header(&response.headers, "content-type").unwrap_or("");
        let is_page = status == 200 && content_type.starts_with("text/html");
        let answer = match status {
            400..=403 => status.to_string(),
            _ if is_page && CODE_EXTENSIONS.iter().any(|end| path.ends_with(end)) => {
                "with a page".into()
            }
            _ => return None,
        };
        let title = format!("Missing {}: {path} answered {answer}", request.resource);
        let sighting = Sighting::new("missing_asset", Severity::Medium, &path, title);
        return Some(
            sighting
                .with_cause(asset_cause(url))
                .with_doubt("the page may work without it"),
        );
    }
    let is_data = ["fetch", "xhr"].contains(&request.resource.as_str());
    let is_form = request.top_level && request.method == "POST";
    let is_refused = match (request.method.as_str(), status) {
        ("HEAD" | "OPTIONS", _) => false,
        (_, 405 | 415) => is_data || is_form,
        ("GET", 400 | 403 | 422) => is_data && !has_typed,
        (_, 403 | 419) => (is_data || is_form) && !SIGN_IN_PATH.is_match(&path),
        _ => false,
    };
    if !is_refused {
        return None;
    }
    let title = format!("{} {path} answered {status}", request.method);
    let sighting = Sighting::new("network_error", Severity::Medium, &path, title)
        .with_cause(format!("refused|{}|{}", request.method, endpoint(url)))
        .with_doubt("this user may not be meant to do that");
    Some(sighting)
}

/// Removes the sighting of a missing script if an exception says that it could not be loaded, since that is one fault.
pub(super) fn drop_named_by_exceptions(sightings: &mut Vec<Sighting<'_>>) {
    let exceptions: Vec<String> = sightings
        .iter()
        .filter(|sighting| sighting.kind == "js_exception" && sighting.doubt.is_none())
        .map(|sighting| sighting.detail.clone())
        .collect();
    sightings.retain(|sighting| {
        let path = sighting.target.as_deref().unwrap_or_default();
        sighting.kind != "missing_asset" || !exceptions.iter().any(|text| names_path(text, path))
    });
}

/// Returns the URL to which a GET request for `url` was redirected.
fn redirect_target(exchange: &Exchange<'_>, url: &Url) -> Option<Url> {
    let response = exchange.response?;
    if exchange.request.method != "GET" || !(300..400).contains(&response.status) {
        return None;
    }
    url.join(header(&response.headers, "location")?).ok()
}

pub(super) fn is_missing(status: u16) -> bool {
    [404, 410].contains(&status)
}

/// Returns the path by which findings name a URL.
pub(super) fn path_of(url: &Url) -> String {
    decoded(url.path())
}

/// Returns the cause of a missing asset. It is the same whichever check noticed.
pub(super) fn asset_cause(url: &Url) -> String {
    format!("asset|{}", mask(&path_of(url)))
}

/// Returns the fault that an exchange shows, if any. `url` is what was first requested, before any redirects.
fn judge_exchange<'a>(
    exchange: &Exchange<'_>,
    url: &Url,
    span: Option<&StepSpan<'_>>,
) -> Option<Sighting<'a>> {
    let request = exchange.request;
    // Browsers request the favicon whether or not a page links to it.
    if path_of(url) == "/favicon.ico" && request.resource != "image" {
        return None;
    }
    let sighting = match exchange.response {
        Some(response) => judge_status(request, url, response.status, span)?,
        None => {
            let (error, was_cancelled) = exchange.failure?;
            if was_cancelled || IGNORED_ERRORS.iter().any(|ignored| error.contains(ignored)) {
                return None;
            }
            failed_request(request, url, error)
        }
    };
    Some(sighting.with_detail(describe_exchange(exchange, span)))
}

fn describe_exchange(exchange: &Exchange<'_>, span: Option<&StepSpan<'_>>) -> String {
    let request = exchange.request;
    let mut detail = format!("{} {} ({})", request.method, request.url, request.resource);
    if let Some(span) = span {
        detail += &format!("\nDuring {}: {}", step_name(span.number), span.step.action);
    }
    detail
}

fn judge_status<'a>(
    request: &Request,
    url: &Url,
    status: u16,
    span: Option<&StepSpan<'_>>,
) -> Option<Sighting<'a>> {
    if status >= 500 {
        let sighting = server_error("network_error", &request.method, url, status);
        if is_asset(request) {
            return Some(sighting.with_cause(asset_cause(url)));
        }
        return Some(sighting);
    }
    // Apps send HEAD and OPTIONS to find out what a server supports.
    if !is_missing(status) || ["HEAD", "OPTIONS"].contains(&request.method.as_str()) {
        return None;
    }
    if request.top_level && request.method == "GET" {
        Some(missing_page(url, status, span))
    } else {
        Some(missing_resource(request, url, status))
    }
}

fn is_asset(request: &Request) -> bool {
    ASSET_TYPES.contains(&request.resource.as_str())
}

fn missing_page<'a>(url: &Url, status: u16, span: Option<&StepSpan<'_>>) -> Sighting<'a> {
    let sighting = broken_link(url, status);
    let was_navigated_to = span.is_some_and(|span| {
        let is_opened = matches!(
            span.step.action,
            Action::Open { .. } | Action::Launch { .. }
        );
        is_opened || span.aimed().is_some_and(|aimed| aimed.role == "link")
    });
    if !was_navigated_to && url.query().is_some() {
        return sighting.with_doubt("it may be the answer to a value that was typed");
    }
    sighting
}

/// Describes a 404 or 410 for anything but a page: an asset, a frame, a file, a form or an API call.
fn missing_resource<'a>(request: &Request, url: &Url, status: u16) -> Sighting<'a> {
    let path = path_of(url);
    let has_extension = path
        .rsplit('/')
        .next()
        .is_some_and(|name| name.contains('.'));
    let is_file = has_extension && request.method == "GET";
    let is_frame = request.resource == "document" && !request.top_level;
    if is_asset(request) || is_frame || is_file {
        let title = format!("Missing {}: {path} answered {status}", request.resource);
        return Sighting::new("missing_asset", Severity::Medium, &path, title)
            .with_cause(asset_cause(url));
    }
    let title = format!("{} {path} answered {status}", request.method);
    let cause = format!("absent|{}|{}", request.method, endpoint(url));
    if request.top_level {
        Sighting::new("network_error", Severity::Medium, &path, title).with_cause(cause)
    } else {
        Sighting::new("network_error", Severity::Low, &path, title)
            .with_cause(cause)
            .with_doubt("an API may answer so for a record that does not exist")
    }
}

fn failed_request<'a>(request: &Request, url: &Url, error: &str) -> Sighting<'a> {
    let path = path_of(url);
    let severity = if request.top_level {
        Severity::High
    } else {
        Severity::Medium
    };
    let cause = if is_asset(request) {
        asset_cause(url)
    } else {
        unanswered_cause(url)
    };
    let title = format!("{} {path} failed: {error}", request.method);
    Sighting::new("network_error", severity, &path, title).with_cause(cause)
}

pub(super) fn unanswered_cause(url: &Url) -> String {
    format!("unanswered|{}", endpoint(url))
}

/// Returns the route of a URL, since one handler serves both `/orders/1` and `/orders/2`.
pub(super) fn endpoint(url: &Url) -> String {
    route_of(&url[..Position::AfterPath])
}

pub(super) fn server_error<'a>(
    kind: &'static str,
    method: &str,
    url: &Url,
    status: u16,
) -> Sighting<'a> {
    let path = path_of(url);
    let title = format!("{method} {path} answered {status}");
    let cause = format!("server|{method}|{}", endpoint(url));
    Sighting::new(kind, Severity::High, &path, title).with_cause(cause)
}

pub(super) fn broken_link<'a>(url: &Url, status: u16) -> Sighting<'a> {
    let path = path_of(url);
    let title = format!("Broken link: {path} answered {status}");
    let cause = format!("broken_link|{}", mask(&path));
    Sighting::new("broken_link", Severity::Medium, &path, title).with_cause(cause)
}
