//! Finds server errors, failed requests, missing assets and broken links.

use std::collections::{HashMap, HashSet};

use retap_store::{
    Action, EventKind, Exchange, LinkCheck, Request, Result, Severity, StepSpan, header, step_name,
};
use url::{Position, Url};

use super::Sighting;
use super::log::Log;
use crate::screen::page::{address, decoded};
use crate::screen::state::Routes;
use crate::screen::volatile::mask;

const MIN_LINKS_FOR_BROKEN_FOLDER: usize = 6;
const ASSET_TYPES: [&str; 7] = [
    "script",
    "stylesheet",
    "image",
    "font",
    "media",
    "manifest",
    "texttrack",
];
/// Errors that say nothing about the app: the browser or retap held the request back, or the machine's network changed.
const IGNORED_ERRORS: [&str; 5] = [
    "ERR_ABORTED",
    "BLOCKED_BY_CLIENT",
    "ERR_CACHE_",
    "NETWORK_CHANGED",
    "mixed-content",
];

pub(super) fn check<'a>(log: &Log<'a>) -> Result<Vec<Sighting<'a>>> {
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
    sightings.extend(check_links(log)?);
    merge_broken_folders(&mut sightings);
    Ok(sightings)
}

/// Returns the URL to which a GET request for `url` was redirected.
fn redirect_target(exchange: &Exchange<'_>, url: &Url) -> Option<Url> {
    let response = exchange.response?;
    if exchange.request.method != "GET" || !(300..400).contains(&response.status) {
        return None;
    }
    url.join(header(&response.headers, "location")?).ok()
}

/// Gives one cause to many broken links into the same folder, since the fault is then in the folder's route.
fn merge_broken_folders(sightings: &mut [Sighting<'_>]) {
    let mut causes_by_folder: HashMap<String, HashSet<String>> = HashMap::new();
    for sighting in sightings.iter() {
        if let Some(folder) = broken_link_folder(sighting) {
            causes_by_folder
                .entry(folder)
                .or_default()
                .insert(sighting.cause.clone());
        }
    }
    for sighting in sightings {
        let Some(folder) = broken_link_folder(sighting) else {
            continue;
        };
        let count = causes_by_folder[&folder].len();
        if count >= MIN_LINKS_FOR_BROKEN_FOLDER {
            sighting.title += &format!(", as do {} more under {folder}/", count - 1);
            sighting.cause = folder_cause(&folder);
        }
    }
}

fn broken_link_folder(sighting: &Sighting<'_>) -> Option<String> {
    let path = sighting.cause.strip_prefix("broken_link|")?;
    folder_of(path).map(str::to_owned)
}

fn folder_of(path: &str) -> Option<&str> {
    path.trim_end_matches('/')
        .rsplit_once('/')
        .map(|(folder, _)| folder)
        .filter(|folder| !folder.is_empty())
}

fn folder_cause(folder: &str) -> String {
    format!("broken_link|{folder}/*")
}

fn is_missing(status: u16) -> bool {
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
    let mut detail = format!("{} {} ({})", request.method, request.url, request.resource);
    if let Some(span) = span {
        detail += &format!("\nDuring {}: {}", step_name(span.number), span.step.action);
    }
    Some(sighting.with_detail(detail))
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

fn unanswered_cause(url: &Url) -> String {
    format!("unanswered|{}", endpoint(url))
}

/// Returns the route of a URL, since one handler serves both `/orders/1` and `/orders/2`.
fn endpoint(url: &Url) -> String {
    Routes::default().template(&url[..Position::AfterPath]).path
}

fn server_error<'a>(kind: &'static str, method: &str, url: &Url, status: u16) -> Sighting<'a> {
    let path = path_of(url);
    let title = format!("{method} {path} answered {status}");
    let cause = format!("server|{method}|{}", endpoint(url));
    Sighting::new(kind, Severity::High, &path, title).with_cause(cause)
}

fn broken_link<'a>(url: &Url, status: u16) -> Sighting<'a> {
    let path = path_of(url);
    let title = format!("Broken link: {path} answered {status}");
    let cause = format!("broken_link|{}", mask(&path));
    Sighting::new("broken_link", Severity::Medium, &path, title).with_cause(cause)
}

/// Judges the links that retap itself requested.
fn check_links<'a>(log: &Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let working_pages = working_pages(log);
    let mut sightings = Vec::new();
    for span in &log.timeline.steps {
        for event in span.events {
            let EventKind::Link(link) = &event.kind else {
                continue;
            };
            let Some(sighting) = judge_link(link) else {
                continue;
            };
            let mut sighting = sighting.at(Some(span.index), log.timeline.screen(link.screen));
            sighting.shown_by = log.step_of_screen(link.screen);
            if working_pages.contains(link.url.as_str()) {
                sighting =
                    sighting.with_doubt("the page works when it is reached from inside the app");
            }
            sightings.push(point_at_link(log, link, sighting)?);
        }
    }
    Ok(sightings)
}

/// Returns the locations that the app showed, apart from those that the browser ever failed to load.
fn working_pages<'a>(log: &Log<'a>) -> HashSet<&'a str> {
    let mut pages: HashSet<&str> = log
        .run
        .screens()
        .map(|(_, screen)| screen.location.as_str())
        .collect();
    for exchange in &log.timeline.exchanges {
        let has_failed = exchange
            .response
            .is_none_or(|response| response.status >= 400);
        if exchange.request.top_level && has_failed {
            pages.remove(exchange.request.url.as_str());
        }
    }
    pages
}

/// Returns the cause for each way in which a link can be broken.
pub(super) fn link_causes(url: &Url) -> Vec<String> {
    let mut causes = Vec::new();
    for status in [Some(404), Some(500), None] {
        let link = LinkCheck {
            url: url.to_string(),
            screen: 0,
            status,
            error: None,
        };
        if let Some(sighting) = judge_link(&link) {
            causes.push(sighting.cause);
        }
    }
    if let Some(folder) = folder_of(&mask(&path_of(url))) {
        causes.push(folder_cause(folder));
    }
    causes
}

fn judge_link<'a>(link: &LinkCheck) -> Option<Sighting<'a>> {
    let url = address(&link.url)?;
    match link.status {
        Some(status @ 500..) => Some(server_error("broken_link", "GET", &url, status)),
        Some(status) if is_missing(status) => Some(broken_link(&url, status)),
        Some(_) => None,
        None => {
            let path = path_of(&url);
            let error = link.error.as_deref().unwrap_or("no answer");
            let title = format!("The link to {path} failed: {error}");
            let sighting = Sighting::new("broken_link", Severity::Low, &path, title)
                .with_cause(unanswered_cause(&url))
                .with_doubt("the server may only have been slow or busy");
            Some(sighting)
        }
    }
}

/// Adds the link's name to a sighting, and moves the sighting to the first screen of the page that has the link
/// in view.
fn point_at_link<'a>(
    log: &Log<'a>,
    link: &LinkCheck,
    mut sighting: Sighting<'a>,
) -> Result<Sighting<'a>> {
    let Some(page) = sighting.screen else {
        return Ok(sighting);
    };
    let later = (link.screen..).map_while(|index| log.timeline.screen(index));
    for screen in later {
        if screen.location != page.location {
            break;
        }
        let tree = log.run.tree(screen.tree)?;
        let Some(element) = tree
            .elements
            .iter()
            .find(|element| element.href.split('#').next() == Some(&link.url))
        else {
            break;
        };
        sighting.detail = format!("{} leads to {}", element.summary(), link.url);
        if let Some(bounds) = element.bounds.visible_in(tree.viewport) {
            return Ok(Sighting {
                screen: Some(screen),
                bounds: Some(bounds),
                ..sighting
            });
        }
    }
    Ok(sighting)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn causes_of_broken_links(count: usize) -> HashSet<String> {
        let broken = |name: char| {
            let url = Url::parse(&format!("http://app.test/docs/{name}")).unwrap();
            broken_link(&url, 404)
        };
        let mut sightings: Vec<_> = ('a'..='z').take(count).map(broken).collect();
        merge_broken_folders(&mut sightings);
        sightings
            .into_iter()
            .map(|sighting| sighting.cause)
            .collect()
    }

    #[test]
    fn six_broken_links_into_one_folder_share_a_cause_and_five_do_not() {
        assert_eq!(causes_of_broken_links(5).len(), 5);
        assert_eq!(
            causes_of_broken_links(6),
            HashSet::from(["broken_link|/docs/*".to_owned()])
        );
    }
}
