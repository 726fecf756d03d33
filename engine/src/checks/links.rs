//! Finds broken links among those that retap itself requested.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Action, EventKind, LinkCheck, Result, Severity, Signal};
use url::Url;

use super::Sighting;
use super::log::{Log, inspections};
use super::network::{broken_link, is_missing, path_of, server_error, unanswered_cause};
use super::taps::{Effect, Tap};
use crate::screen::page::address;
use crate::screen::volatile::mask;

const MIN_LINKS_FOR_BROKEN_FOLDER: usize = 6;
const SCRIPTED: &str = "a script handles the link, and may send it elsewhere";

/// The path of a command. A script most likely adds to it what the command is for, so only a tap can judge it.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)[/_-](?:bulk|batch|move|copy|merge|compare|export|archive|delete|remove|(?:un)?publish|toggle|approve)(?:$|[/_.-])",
    )
});

/// Adds the sightings of broken links to those of the network, and merges the broken links of one folder.
pub(super) fn check<'a>(log: &'a Log<'a>, sightings: &mut Vec<Sighting<'a>>) -> Result<()> {
    let inspections = log.timeline.steps.iter().flat_map(inspections);
    let scripted: HashSet<&str> = inspections
        .flat_map(|inspection| &inspection.scripted_links)
        .map(String::as_str)
        .collect();
    doubt_opened_addresses(log, &scripted, sightings);
    sightings.extend(check_links(log, &scripted)?);
    sightings.extend(failed_downloads(log));
    merge_broken_folders(sightings);
    Ok(())
}

/// Finds the downloads that failed. The log has no status for them, since the browser fetches them by itself.
fn failed_downloads<'a>(log: &Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    for span in &log.timeline.steps {
        let mut source = None;
        for (_, signal) in span.signals() {
            match signal {
                Signal::Download { url, .. } => source = address(url),
                Signal::DownloadEnded(file) if file.failed => {
                    let Some(url) = source.take() else {
                        continue;
                    };
                    let mut exchanges = log.timeline.exchanges_of(span.index).iter();
                    let is_judged_as_request =
                        exchanges.any(|exchange| exchange.request.url == url.as_str());
                    if !log.is_own(&url) || is_judged_as_request {
                        continue;
                    }
                    // It has the cause of a missing page, so a check of the same link gives no second finding.
                    let mut sighting = broken_link(&url, 404)
                        .with_detail(format!("The browser could not download {url}"))
                        .with_doubt("the download may have been stopped for another reason");
                    sighting.title =
                        format!("Broken link: the download of {} failed", path_of(&url));
                    sightings.push(sighting.at(Some(span.index), log.timeline.screen_after(span)));
                }
                _ => {}
            }
        }
    }
    sightings
}

/// An address that a script would have completed proves nothing when it is opened bare.
fn doubt_opened_addresses(log: &Log<'_>, scripted: &HashSet<&str>, sightings: &mut [Sighting<'_>]) {
    for sighting in sightings {
        let span = sighting.step.and_then(|step| log.timeline.steps.get(step));
        let was_opened = span.is_some_and(|span| matches!(span.step.action, Action::Open { .. }));
        let is_scripted = sighting
            .screen
            .is_some_and(|screen| scripted.contains(screen.location.as_str()));
        if sighting.kind == "broken_link" && was_opened && is_scripted {
            sighting.doubt = Some(SCRIPTED.into());
        }
    }
}

/// What a tap on a link showed about its address.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TapOutcome {
    /// The tap requested the address, or led to it.
    UsesAddress,
    /// A script did something else.
    WorksOtherwise,
}

/// Returns the index of each step that was aimed at a link, with the link's address.
fn tapped_links(log: &Log<'_>) -> Result<HashSet<(usize, String)>> {
    let mut links = HashSet::new();
    for interaction in log.interactions() {
        if let Some(target) = log.target_of(&interaction)? {
            let url = without_fragment(&target.href).to_owned();
            links.insert((interaction.acting_step().index, url));
        }
    }
    Ok(links)
}

fn outcome_of_taps(
    log: &Log<'_>,
    tapped_links: &HashSet<(usize, String)>,
    url: &str,
) -> Result<Option<TapOutcome>> {
    let mut outcome = None;
    for interaction in log.interactions() {
        if !tapped_links.contains(&(interaction.acting_step().index, url.to_owned())) {
            continue;
        }
        let Some(tap) = Tap::of(log, &interaction)? else {
            continue;
        };
        let mut exchanges = log.exchanges_of(&interaction);
        let has_requested = exchanges.any(|exchange| {
            exchange.request.method == "GET" && without_fragment(&exchange.request.url) == url
        });
        // The browser fetches a download by itself, so the page shows no request for it.
        let has_downloaded = interaction.signals().any(|signal| {
            matches!(signal, Signal::Download { url: source, .. } if without_fragment(source) == url)
        });
        if has_requested || has_downloaded || without_fragment(&tap.after.location) == url {
            return Ok(Some(TapOutcome::UsesAddress));
        }
        if [Effect::Visible, Effect::Invisible].contains(&tap.effect) {
            outcome = Some(TapOutcome::WorksOtherwise);
        }
    }
    Ok(outcome)
}

fn without_fragment(url: &str) -> &str {
    url.split('#').next().unwrap_or(url)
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

fn check_links<'a>(log: &Log<'a>, scripted: &HashSet<&str>) -> Result<Vec<Sighting<'a>>> {
    let working_pages = working_pages(log);
    let mut tapped = None;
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
            // Most runs have no broken link, and need not read their trees for this.
            let tapped = match &tapped {
                Some(tapped) => tapped,
                None => tapped.insert(tapped_links(log)?),
            };
            let is_scripted = scripted.contains(link.url.as_str());
            let path = sighting.target.clone().unwrap_or_default();
            match outcome_of_taps(log, tapped, &link.url)? {
                Some(TapOutcome::WorksOtherwise) => continue,
                None if is_scripted && COMMAND.is_match(&path) => continue,
                None if is_scripted => {
                    sighting = sighting.with_doubt(SCRIPTED);
                }
                _ => {}
            }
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
pub(super) fn causes(url: &Url) -> Vec<String> {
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
        let tree = log.tree(screen.tree)?;
        let Some(element) = tree
            .elements
            .iter()
            .find(|element| without_fragment(&element.href) == link.url)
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
