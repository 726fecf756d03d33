//! Server errors, failed requests, missing assets and broken links.

use std::collections::{HashMap, HashSet};

use retap_store::{
    Action, EventKind, Exchange, LinkCheck, Result, Screen, Severity, StepSpan, header,
};
use url::{Position, Url};

use super::Sighting;
use super::visit::Log;
use crate::screen::page::{address, decoded};
use crate::screen::state::Routes;
use crate::screen::volatile::mask;

const MANY_BROKEN: usize = 6;
const ASSETS: [&str; 7] = [
    "script",
    "stylesheet",
    "image",
    "font",
    "media",
    "manifest",
    "texttrack",
];
/// Errors that say nothing about the app: the browser or retap held the request back, or the machine's network changed.
const NOT_THE_APPS: [&str; 5] = [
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
        let asked = redirected.remove(&url).unwrap_or(url.clone());
        let redirect = exchange
            .response
            .filter(|it| (300..400).contains(&it.status) && exchange.request.method == "GET");
        if let Some(next) = redirect.and_then(|it| url.join(header(&it.headers, "location")?).ok())
        {
            redirected.insert(next, asked);
            continue;
        }
        let span = exchange.step.map(|position| &log.timeline.steps[position]);
        if let Some(sighting) = judge(exchange, &asked, span) {
            let screen = span.and_then(|span| log.timeline.screen_after(span));
            sightings.push(sighting.at(span.map(|span| span.index), screen));
        }
    }
    sightings.extend(links(log)?);
    unite_siblings(&mut sightings);
    Ok(sightings)
}

/// When many links into one folder are broken, it is the folder's route that is.
fn unite_siblings(sightings: &mut [Sighting<'_>]) {
    let folder =
        |it: &Sighting<'_>| folder_of(it.cause.strip_prefix("broken_link|")?).map(str::to_owned);
    let mut siblings: HashMap<String, HashSet<String>> = HashMap::new();
    for (folder, cause) in sightings
        .iter()
        .filter_map(|it| Some((folder(it)?, it.cause.clone())))
    {
        siblings.entry(folder).or_default().insert(cause);
    }
    for sighting in sightings {
        if let Some(folder) =
            folder(sighting).filter(|folder| siblings[folder].len() >= MANY_BROKEN)
        {
            sighting.title = format!(
                "{}, as do {} more under {folder}/",
                sighting.title,
                siblings[&folder].len() - 1
            );
            sighting.cause = folder_cause(&folder);
        }
    }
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

pub(super) fn is_missing(status: u16) -> bool {
    [404, 410].contains(&status)
}

/// The path by which findings name a URL.
pub(super) fn path_of(url: &Url) -> String {
    decoded(url.path())
}

/// Whatever noticed that an asset is missing, it is one cause.
pub(super) fn asset_cause(url: &Url) -> String {
    format!("asset|{}", mask(&path_of(url)))
}

fn judge<'a>(
    exchange: &Exchange<'_>,
    url: &Url,
    span: Option<&StepSpan<'_>>,
) -> Option<Sighting<'a>> {
    let (request, path) = (exchange.request, path_of(url));
    let is_asset = ASSETS.contains(&request.resource.as_str());
    let what = format!("{} {path}", request.method);
    // Browsers ask for this whether or not a page links it.
    if path == "/favicon.ico" && request.resource != "image" {
        return None;
    }
    let sighting = match (
        exchange.response.map(|response| response.status),
        exchange.failure,
    ) {
        (Some(status @ 500..), _) if is_asset => Sighting {
            cause: asset_cause(url),
            ..Sighting::new(
                "network_error",
                Severity::High,
                &path,
                format!("{what} answered {status}"),
            )
        },
        (Some(status @ 500..), _) => server_error("network_error", &request.method, url, status),
        (Some(status), _) if is_missing(status) && request.top_level && request.method == "GET" => {
            let is_led_there = span.is_some_and(|span| {
                matches!(
                    span.step.action,
                    Action::Open { .. } | Action::Launch { .. }
                ) || span.aimed().is_some_and(|aimed| aimed.role == "link")
            });
            let is_answer_to_form = !is_led_there && url.query().is_some();
            let doubt =
                is_answer_to_form.then(|| "it may be the answer to a value that was typed".into());
            Sighting {
                doubt,
                ..broken_link(url, status)
            }
        }
        // Apps probe with these for what a server supports.
        (Some(_), _) if ["HEAD", "OPTIONS"].contains(&request.method.as_str()) => return None,
        (Some(status), _) if is_missing(status) => {
            let is_file = path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.contains('.'));
            if is_asset
                || request.resource == "document" && !request.top_level
                || is_file && request.method == "GET"
            {
                let title = format!("Missing {}: {path} answered {status}", request.resource);
                Sighting {
                    cause: asset_cause(url),
                    ..Sighting::new("missing_asset", Severity::Medium, &path, title)
                }
            } else {
                let doubt = (!request.top_level)
                    .then(|| "an API may answer so for a record that does not exist".into());
                let severity = if doubt.is_some() {
                    Severity::Low
                } else {
                    Severity::Medium
                };
                let sighting = Sighting::new(
                    "network_error",
                    severity,
                    &path,
                    format!("{what} answered {status}"),
                );
                Sighting {
                    cause: format!("absent|{}|{}", request.method, endpoint(url)),
                    doubt,
                    ..sighting
                }
            }
        }
        (None, Some((error, false)))
            if !NOT_THE_APPS.iter().any(|harmless| error.contains(harmless)) =>
        {
            let severity = if request.top_level {
                Severity::High
            } else {
                Severity::Medium
            };
            let cause = if is_asset {
                asset_cause(url)
            } else {
                format!("unanswered|{}", endpoint(url))
            };
            Sighting {
                cause,
                ..Sighting::new(
                    "network_error",
                    severity,
                    &path,
                    format!("{what} failed: {error}"),
                )
            }
        }
        _ => return None,
    };
    let during = span
        .map(|span| {
            format!(
                "\nDuring {}: {}",
                retap_store::step_name(span.number),
                span.step.action
            )
        })
        .unwrap_or_default();
    Some(Sighting {
        detail: format!(
            "{} {} ({}){during}",
            request.method, request.url, request.resource
        ),
        ..sighting
    })
}

/// One handler serves `/orders/1` and `/orders/2`.
fn endpoint(url: &Url) -> String {
    Routes::default().template(&url[..Position::AfterPath]).path
}

fn server_error<'a>(kind: &'static str, method: &str, url: &Url, status: u16) -> Sighting<'a> {
    let path = path_of(url);
    let sighting = Sighting::new(
        kind,
        Severity::High,
        &path,
        format!("{method} {path} answered {status}"),
    );
    Sighting {
        cause: format!("server|{method}|{}", endpoint(url)),
        ..sighting
    }
}

fn broken_link<'a>(url: &Url, status: u16) -> Sighting<'a> {
    let path = path_of(url);
    let sighting = Sighting::new(
        "broken_link",
        Severity::Medium,
        &path,
        format!("Broken link: {path} answered {status}"),
    );
    Sighting {
        cause: format!("broken_link|{}", mask(&path)),
        ..sighting
    }
}

fn links<'a>(log: &Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let exchanges = log.timeline.exchanges.iter();
    let refused = exchanges
        .filter(|it| it.request.top_level && it.response.is_none_or(|it| it.status >= 400));
    let refused: HashSet<&str> = refused
        .map(|exchange| exchange.request.url.as_str())
        .collect();
    let shown: HashSet<&str> = log
        .run
        .screens()
        .map(|(_, screen)| screen.location.as_str())
        .collect();
    let mut sightings = Vec::new();
    for span in &log.timeline.steps {
        for event in span.events {
            let EventKind::Link(link) = &event.kind else {
                continue;
            };
            let Some(mut sighting) = judge_link(link) else {
                continue;
            };
            sighting.shown_by = log.step_of_screen(link.screen);
            if shown.contains(link.url.as_str()) && !refused.contains(link.url.as_str()) {
                sighting.doubt =
                    Some("the page works when it is reached from inside the app".into());
            }
            sightings.push(point_at_link(
                log,
                link,
                sighting.at(Some(span.index), log.timeline.screen(link.screen)),
            )?);
        }
    }
    Ok(sightings)
}

/// The cause of each way in which a link can be broken.
pub(super) fn link_causes(url: &Url) -> Vec<String> {
    let answered = |status| {
        judge_link(&LinkCheck {
            url: url.to_string(),
            screen: 0,
            status,
            error: None,
        })
    };
    let own = [Some(404), Some(500), None]
        .into_iter()
        .filter_map(answered)
        .map(|sighting| sighting.cause);
    own.chain(folder_of(&mask(&path_of(url))).map(folder_cause))
        .collect()
}

fn judge_link<'a>(link: &LinkCheck) -> Option<Sighting<'a>> {
    let url = address(&link.url)?;
    match link.status {
        Some(status @ 500..) => Some(server_error("broken_link", "GET", &url, status)),
        Some(status) => is_missing(status).then(|| broken_link(&url, status)),
        None => {
            let (path, error) = (path_of(&url), link.error.as_deref().unwrap_or("no answer"));
            Some(Sighting {
                cause: format!("unanswered|{}", endpoint(&url)),
                doubt: Some("the server may only have been slow or busy".into()),
                ..Sighting::new(
                    "broken_link",
                    Severity::Low,
                    &path,
                    format!("The link to {path} failed: {error}"),
                )
            })
        }
    }
}

/// Names the link, and marks it on the first screen of its page that has it in view.
fn point_at_link<'a>(
    log: &Log<'a>,
    link: &LinkCheck,
    mut sighting: Sighting<'a>,
) -> Result<Sighting<'a>> {
    let Some(page) = sighting.screen else {
        return Ok(sighting);
    };
    let later = (link.screen..).map_while(|index| log.timeline.screen(index));
    for screen in later.take_while(|screen: &&Screen| screen.location == page.location) {
        let tree = log.run.tree(screen.tree)?;
        let Some(element) = tree
            .elements
            .iter()
            .find(|it| it.href.split('#').next() == Some(&link.url))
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
