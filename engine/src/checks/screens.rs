//! Finds blank screens, empty panes, screens that never finish loading, and error messages.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Exchange, Result, Severity, Signal, Tree};

use super::log::{Interaction, Log, route_of};
use super::network::{is_missing, path_of};
use super::signals::has_crash_signal;
use super::{Sighting, panels};
use crate::screen::error_page::{ERROR_MESSAGE, is_short_page, prose_lines};
use crate::screen::page::address;
use crate::screen::symptoms;
pub use crate::screen::symptoms::{is_blank, is_unfinished};
use crate::screen::volatile::stable_form;

/// The types of finding that say that a screen has not got its content.
pub(super) const FAILED_SCREENS: [&str; 4] = [
    "blank_screen",
    "empty_pane",
    "endless_loading",
    "error_surface",
];
/// How long a part of a screen must have been waited for.
const MIN_WAIT_MS: u64 = 3000;

static EMPTIES: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)^(?:close|clear|hide|dismiss) (?:all|everything)\b"));

/// Adds the sightings of screens that have failed, unless one of the other `sightings` is the reason.
pub(super) fn check<'a>(log: &'a Log<'a>, sightings: &mut Vec<Sighting<'a>>) -> Result<()> {
    let unanswered = sightings
        .iter()
        .filter(|sighting| sighting.kind == "unanswered_request");
    let waiting_steps: HashSet<Option<usize>> = unanswered.map(|sighting| sighting.step).collect();
    let mut before: Option<Rc<Tree>> = None;
    // The causes of the symptoms that are on screen, and that another fault brought there.
    let mut explained: HashSet<String> = HashSet::new();
    for interaction in log.interactions() {
        let Some(screen) = interaction.screen else {
            continue;
        };
        let step = interaction.acting_step().index;
        let tree = log.tree(interaction.last_tree().unwrap_or(screen.tree))?;
        let same_page_before = before
            .as_deref()
            .filter(|before| before.location == tree.location);
        let missing = missing_content(&tree);
        let error = error_message(&tree, same_page_before);
        let shown: Vec<&Sighting<'_>> = missing.iter().chain(&error).collect();
        explained.retain(|cause| shown.iter().any(|sighting| sighting.cause == *cause));
        let is_explained = log.shows_file(screen)
            || waiting_steps.contains(&Some(step))
            || has_other_cause(log, &interaction);
        let tapped = log.target_of(&interaction)?;
        let has_asked_for_less = tapped.is_some_and(|control| EMPTIES.is_match(control.name()));
        for sighting in shown {
            let is_unsure = sighting.doubt.is_some();
            let is_intended = has_asked_for_less && sighting.kind == "empty_pane";
            if is_explained
                || is_intended
                || (is_unsure && has_likely_cause(log, &interaction, sighting))
            {
                explained.insert(sighting.cause.clone());
            }
        }
        // Content counts as missing only once a later step has given it time to render.
        let was_waited_for = interaction.steps.len() > 1 && screen.stable;
        let sighting = match missing {
            _ if error.is_some() => error,
            Some(sighting) if sighting.doubt.is_some() && waited_ms(&interaction) < MIN_WAIT_MS => {
                None
            }
            missing if was_waited_for => missing,
            _ => None,
        };
        if let Some(sighting) = sighting
            && !explained.contains(&sighting.cause)
        {
            sightings.push(sighting.at(Some(step), Some(screen)));
        }
        before = Some(tree);
    }
    Ok(())
}

/// How long the steps after the action took.
fn waited_ms(interaction: &Interaction<'_>) -> u64 {
    let acted_ms = interaction.acting_step().ended_ms;
    interaction.last_event_ms().saturating_sub(acted_ms)
}

/// Whether a failed request or a crash explains the screen, which is then only a symptom.
pub(super) fn has_other_cause(log: &Log<'_>, interaction: &Interaction<'_>) -> bool {
    let is_cause = |exchange: &Exchange<'_>| {
        let is_own = address(&exchange.request.url).is_some_and(|url| log.is_own(&url));
        let is_stubbed_error = exchange.is_stubbed()
            && exchange
                .response
                .is_none_or(|response| response.status >= 400);
        is_stubbed_error || (is_own && is_failure(exchange))
    };
    log.exchanges_of(interaction).any(is_cause) || interaction.steps.iter().any(has_crash_signal)
}

fn is_failure(exchange: &Exchange<'_>) -> bool {
    match exchange.response {
        Some(response) if exchange.request.top_level => response.status >= 400,
        Some(response) => response.status >= 500,
        None => exchange.failure.is_some_and(|(_, cancelled)| !cancelled),
    }
}

/// Whether something that is reported by itself, or that was typed, probably caused an advisory sighting.
pub(super) fn has_likely_cause(
    log: &Log<'_>,
    interaction: &Interaction<'_>,
    sighting: &Sighting<'_>,
) -> bool {
    let mut signals = interaction.signals();
    if signals.any(|signal| matches!(signal, Signal::Exception { .. })) {
        return true;
    }
    log.exchanges_of(interaction).any(|exchange| {
        let request = exchange.request;
        let status = exchange.response.map_or(0, |response| response.status);
        let is_needed = ["script", "fetch", "xhr"].contains(&request.resource.as_str());
        let is_refused_input = request.method != "GET" && [400, 409, 422].contains(&status);
        (is_needed && is_missing(status)) || (is_refused_input && sighting.kind == "error_surface")
    })
}

fn missing_content<'a>(tree: &Tree) -> Option<Sighting<'a>> {
    if tree.location == "about:blank" {
        return None;
    }
    if is_blank(tree) {
        return Some(blank_screen(tree));
    }
    let place = place_of(tree);
    let route = route_of(&tree.location);
    let (index, mut sighting) = if let Some(index) = symptoms::loading_indicator(tree) {
        let indicator = tree.elements[index].summary();
        let title = format!("{place} never finishes loading");
        let sighting = Sighting::new("endless_loading", Severity::Medium, &place, title)
            .with_cause(format!("endless_loading|{route}"))
            .with_detail(format!(
                "It kept showing {indicator}, and no request was seen to hold it up."
            ))
            .with_doubt("the work may only take long");
        (index, sighting)
    } else {
        let index = symptoms::empty_pane(tree)?;
        let (pane, cause) = name_pane(tree, index, &route);
        let title = format!("The {pane} of {place} is empty");
        let sighting = Sighting::new("empty_pane", Severity::Medium, &place, title)
            .with_cause(cause)
            .with_detail("It shows no text, picture or control, and stayed so.")
            .with_doubt("there may be nothing to show in it");
        (index, sighting)
    };
    sighting.bounds = tree.elements[index].bounds.visible_in(tree.viewport);
    Some(sighting)
}

/// Returns what to call an empty pane, and its cause. A page may have many tab panels, so each is named by its tab.
fn name_pane(tree: &Tree, index: usize, route: &str) -> (String, String) {
    let role = tree.elements[index].role.as_str();
    let mut earlier = tree.elements[..index].iter();
    if role == "tabpanel"
        && let Some(tab) = earlier.rfind(|element| element.role == "tab" && element.selected)
    {
        return (
            format!("tab panel {:?}", tab.name()),
            panels::cause(route, tab),
        );
    }
    let pane = match role {
        "tabpanel" => "tab panel",
        "dialog" => "dialog",
        _ => "main area",
    };
    (pane.to_owned(), format!("empty_pane|{route}|{pane}"))
}

/// Returns the path of a web page, or the location of a native screen.
fn place_of(tree: &Tree) -> String {
    match address(&tree.location) {
        Some(url) => path_of(&url),
        None => tree.location.clone(),
    }
}

fn blank_screen<'a>(tree: &Tree) -> Sighting<'a> {
    let place = place_of(tree);
    let route = route_of(&tree.location);
    let title = format!("Blank screen at {place}");
    Sighting::new("blank_screen", Severity::High, &place, title)
        .with_cause(format!("blank_screen|{route}"))
        .with_detail("It shows no text, picture or control, and stayed so.")
}

/// Finds an error message on a screen. `before` is the previous screen, if that was on the same page.
///
/// Prose may quote an error, so text counts only if it is an alert, is the most that the page says, or has just
/// appeared.
fn error_message<'a>(tree: &Tree, before: Option<&Tree>) -> Option<Sighting<'a>> {
    let mut unsure = None;
    for index in symptoms::error_messages(tree) {
        let element = &tree.elements[index];
        let is_prominent =
            symptoms::is_announced(tree, index) || is_headline_of_short_page(tree, element);
        if is_prominent && ERROR_MESSAGE.is_match(element.text.trim()) {
            return Some(error_sighting(tree, element));
        }
        let has_just_appeared =
            before.is_some_and(|before| before.elements.iter().all(|old| old.text != element.text));
        if is_prominent || has_just_appeared || stands_in_for_content(tree, index) {
            unsure.get_or_insert(element);
        }
    }
    Some(error_sighting(tree, unsure?).with_doubt("the text may be ordinary content"))
}

/// Whether a message is the first text of a page's content, or a plain line of a page that has little else.
fn stands_in_for_content(tree: &Tree, index: usize) -> bool {
    if symptoms::is_within(tree, index, symptoms::is_record) {
        return false;
    }
    let is_earlier_content = |earlier: usize| {
        let element = &tree.elements[earlier];
        !element.text.is_empty()
            && !element.is_control()
            && !tree.descendants(earlier).contains(&index)
            && !symptoms::is_within(tree, earlier, symptoms::is_page_frame)
    };
    let is_plain_line = tree.elements[index].role != "heading";
    !(0..index).any(is_earlier_content) || (is_plain_line && is_short_page(&prose_lines(tree)))
}

fn is_headline_of_short_page(tree: &Tree, element: &Element) -> bool {
    let lines = prose_lines(tree);
    let is_headline = element.class == "h1" || lines.len() == 1;
    is_headline && is_short_page(&lines)
}

fn error_sighting<'a>(tree: &Tree, element: &Element) -> Sighting<'a> {
    let text = element.text.trim();
    let route = route_of(&tree.location);
    let title = format!("The app shows an error: {text}");
    let mut sighting = Sighting::new("error_surface", Severity::High, text, title)
        .with_cause(format!("error_surface|{route}|{}", stable_form(text)))
        .with_detail(format!("The screen says {text:?}."));
    sighting.bounds = element.bounds.visible_in(tree.viewport);
    sighting
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn an_announced_error_or_a_page_that_is_one_is_an_error_screen() {
        for lines in [
            "h1 Orders\nalert Failed to load your orders",
            "h1 Oops! Something went wrong.",
            "h1 500 Internal Server Error",
        ] {
            assert!(
                error_message(&sketch("/", lines), None)
                    .is_some_and(|sighting| sighting.doubt.is_none()),
                "{lines}"
            );
        }
    }

    #[test]
    fn prose_that_mentions_errors_is_not() {
        let pages = [
            "h1 Help\ntext If something went wrong, write to us.",
            "h1 Something went wrong? Read this",
            "h1 Status codes\nheading Internal Server Error\ntext The server failed.",
            "h1 Form\nalert Please enter a name",
        ];
        for lines in pages {
            assert!(
                error_message(&sketch("/", lines), None).is_none(),
                "{lines}"
            );
        }
    }
}
