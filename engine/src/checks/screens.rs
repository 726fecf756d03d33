//! Finds blank screens and error screens.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Exchange, Result, Severity, Tree, header};

use super::Sighting;
use super::log::{Interaction, Log};
use super::network::path_of;
use super::signals::has_crash_signal;
use crate::screen::error_page::{ERROR_MESSAGE, is_short_page, prose_lines};
use crate::screen::page::address;
use crate::screen::state::Routes;
use crate::screen::volatile::stable_form;

/// An error message is short.
const MAX_MESSAGE_BYTES: usize = 160;
const MAX_LINES_WHILE_LOADING: usize = 2;

static LOADING: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)^(?:loading|connecting|starting|please wait)\b.{0,30}$"));

/// Whether a person could operate the element. An app's empty root often has listeners, which do not make it a control.
pub(crate) fn is_operable(element: &Element) -> bool {
    element.is_control() && !["generic", "text"].contains(&element.role.as_str())
}

fn shows_something(element: &Element) -> bool {
    let is_picture = ["image", "img", "progressbar"].contains(&element.role.as_str())
        || ["canvas", "svg", "video", "iframe", "embed", "object"]
            .contains(&element.class.as_str());
    let is_landmark = ["region", "main", "navigation", "list"].contains(&element.role.as_str());
    is_picture
        || is_operable(element)
        || !element.text.trim().is_empty()
        || !(element.label.is_empty() || is_landmark)
}

/// Whether nothing at all is shown.
pub fn is_blank(tree: &Tree) -> bool {
    !tree.elements.iter().any(shows_something)
}

/// Whether the screen looks as if its content is yet to come.
pub fn is_unfinished(tree: &Tree) -> bool {
    // A file field is in the tree even when it is hidden.
    let has_size = |element: &&Element| element.bounds.width > 1 || element.bounds.height > 1;
    if !tree.elements.iter().filter(has_size).any(shows_something) {
        return true;
    }
    let lines: Vec<&str> = tree
        .elements
        .iter()
        .filter(|element| !element.text.is_empty() && !is_operable(element))
        .map(|element| element.text.as_str())
        .collect();
    // A manual may have a heading such as `Loading data`, so on a full page the text needs an ellipsis too.
    let is_bare = lines.len() <= MAX_LINES_WHILE_LOADING;
    lines.iter().any(|line| {
        LOADING.is_match(line) && (is_bare || line.ends_with("...") || line.ends_with('…'))
    })
}

pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut sightings = Vec::new();
    let mut before: Option<Tree> = None;
    let mut is_explained = false;
    for interaction in log.interactions() {
        let Some(screen) = interaction.screen else {
            continue;
        };
        let tree = log.run.tree(screen.tree)?;
        let same_page_before = before
            .as_ref()
            .filter(|before| before.location == tree.location);
        is_explained =
            has_other_cause(log, &interaction) || (is_explained && same_page_before.is_some());
        // A blank screen counts only once a later step has given it time to render.
        let had_time_to_render = interaction.steps.len() > 1 && screen.stable;
        let sighting = if is_explained {
            None
        } else if !is_blank(&tree) {
            error_message(&tree, same_page_before)
        } else if had_time_to_render && tree.location != "about:blank" {
            Some(blank_screen(&tree))
        } else {
            None
        };
        if let Some(sighting) = sighting {
            sightings.push(sighting.at(Some(interaction.acting_step().index), Some(screen)));
        }
        before = Some(tree);
    }
    Ok(sightings)
}

/// Whether a failed request or a crash explains the screen, which is then only a symptom, or the screen shows a file.
fn has_other_cause(log: &Log<'_>, interaction: &Interaction<'_>) -> bool {
    for span in interaction.steps {
        for exchange in log.timeline.exchanges_of(span.index) {
            let is_own = address(&exchange.request.url).is_some_and(|url| log.is_own(&url));
            let is_stubbed_error = exchange.is_stubbed()
                && exchange
                    .response
                    .is_none_or(|response| response.status >= 400);
            if is_stubbed_error || (is_own && is_failure_or_file(exchange)) {
                return true;
            }
        }
    }
    interaction.steps.iter().any(has_crash_signal)
}

fn is_failure_or_file(exchange: &Exchange<'_>) -> bool {
    match exchange.response {
        Some(response) if exchange.request.top_level && !(300..400).contains(&response.status) => {
            let content_type = header(&response.headers, "content-type");
            response.status >= 400
                || content_type.is_some_and(|content_type| !content_type.contains("html"))
        }
        Some(response) => response.status >= 500,
        None => exchange.failure.is_some_and(|(_, cancelled)| !cancelled),
    }
}

fn blank_screen<'a>(tree: &Tree) -> Sighting<'a> {
    let place = match address(&tree.location) {
        Some(url) => path_of(&url),
        None => tree.location.clone(),
    };
    let route = Routes::default().template(&tree.location).path;
    let title = format!("Blank screen at {place}");
    Sighting::new("blank_screen", Severity::High, &place, title)
        .with_cause(format!("blank_screen|{route}"))
        .with_detail("It shows no text, picture or control, and stayed so.")
}

/// Finds an error message on a screen. `before` is the previous screen, if that was on the same page.
///
/// Prose may quote an error, so text counts only if it is an alert, is all that the page says, or has just appeared.
fn error_message<'a>(tree: &Tree, before: Option<&Tree>) -> Option<Sighting<'a>> {
    for (index, element) in tree.elements.iter().enumerate() {
        if !reads_like_error(element) || is_within(tree, index, is_quotation) {
            continue;
        }
        if is_within(tree, index, is_alert) || is_headline_of_short_page(tree, element) {
            return Some(error_sighting(tree, element));
        }
        let has_just_appeared =
            before.is_some_and(|before| before.elements.iter().all(|old| old.text != element.text));
        if has_just_appeared {
            let doubt = "the text is not marked as an alert, and may be ordinary content";
            return Some(error_sighting(tree, element).with_doubt(doubt));
        }
    }
    None
}

fn reads_like_error(element: &Element) -> bool {
    let text = element.text.trim();
    text.len() <= MAX_MESSAGE_BYTES
        && !element.is_control()
        && !text.ends_with('?')
        && ERROR_MESSAGE.is_match(text)
}

/// Whether the element or one of its ancestors passes the test.
fn is_within(tree: &Tree, index: usize, test: fn(&Element) -> bool) -> bool {
    test(&tree.elements[index])
        || tree
            .ancestors(index)
            .any(|ancestor| test(&tree.elements[ancestor]))
}

fn is_quotation(element: &Element) -> bool {
    ["pre", "code", "blockquote", "td", "q"].contains(&element.class.as_str())
}

fn is_alert(element: &Element) -> bool {
    ["alert", "alertdialog"].contains(&element.role.as_str())
}

fn is_headline_of_short_page(tree: &Tree, element: &Element) -> bool {
    let lines = prose_lines(tree);
    let is_headline = element.class == "h1" || lines.len() == 1;
    is_headline && is_short_page(&lines)
}

fn error_sighting<'a>(tree: &Tree, element: &Element) -> Sighting<'a> {
    let text = element.text.trim();
    let route = Routes::default().template(&tree.location).path;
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
