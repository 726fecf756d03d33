//! Blank screens and error screens.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Element, Result, Severity, Signal, Tree, header};

use super::Sighting;
use super::network::path_of;
use super::visit::{Log, Visit};
use crate::screen::error_page::{ERROR_MESSAGE, MAX_WORDS_ON_ERROR_PAGE};
use crate::screen::page::address;
use crate::screen::state::Routes;
use crate::screen::volatile::steady;

/// An error message is short.
const MAX_MESSAGE: usize = 160;
const MAX_LINES_WHILE_LOADING: usize = 2;

static LOADING: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"(?i)^(?:loading|connecting|starting|please wait)\b.{0,30}$"));

/// An app's empty root often has listeners, which do not make it a control.
pub fn is_operable(element: &Element) -> bool {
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
    let lines = || {
        tree.elements
            .iter()
            .filter(|element| !element.text.is_empty() && !is_operable(element))
    };
    // A manual may have a heading such as `Loading data`.
    let is_bare = lines().count() <= MAX_LINES_WHILE_LOADING;
    // A file field is listed even when it is hidden.
    let has_extent = |element: &&Element| element.bounds.width > 1 || element.bounds.height > 1;
    !tree.elements.iter().filter(has_extent).any(shows_something)
        || lines().any(|line| {
            LOADING.is_match(&line.text)
                && (is_bare || line.text.ends_with("...") || line.text.ends_with('…'))
        })
}

pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut sightings = Vec::new();
    let mut before: Option<Tree> = None;
    let mut is_explained = false;
    for visit in log.visits() {
        let Some(screen) = visit.screen else { continue };
        let tree = log.run.tree(screen.tree)?;
        let stayed = before
            .as_ref()
            .filter(|before| before.location == tree.location);
        is_explained = has_other_cause(log, &visit) || (is_explained && stayed.is_some());
        let sighting = match is_blank(&tree) {
            _ if is_explained => None,
            // A blank screen counts only once a later step has given it time to render.
            true => (visit.steps.len() > 1 && screen.stable && tree.location != "about:blank")
                .then(|| blank(&tree)),
            false => error_message(&tree, stayed),
        };
        sightings
            .extend(sighting.map(|sighting| sighting.at(Some(visit.input().index), Some(screen))));
        before = Some(tree);
    }
    Ok(sightings)
}

/// A failed request or a crash is the finding, and the screen only its symptom. A file is no screen of the app.
fn has_other_cause(log: &Log<'_>, visit: &Visit<'_>) -> bool {
    let exchanges = visit
        .steps
        .iter()
        .flat_map(|span| log.timeline.exchanges_of(span.index));
    let mut own =
        exchanges.filter(|it| address(&it.request.url).is_some_and(|url| log.is_own(&url)));
    let has_failed = own.any(|exchange| match exchange.response {
        Some(response) if exchange.request.top_level && !(300..400).contains(&response.status) => {
            let kind = header(&response.headers, "content-type");
            response.status >= 400 || kind.is_some_and(|kind| !kind.contains("html"))
        }
        Some(response) => response.status >= 500,
        None => exchange.failure.is_some_and(|(_, cancelled)| !cancelled),
    });
    has_failed
        || visit
            .steps
            .iter()
            .flat_map(|span| span.signals())
            .any(|(_, it)| matches!(it, Signal::Crash { .. }))
}

fn blank<'a>(tree: &Tree) -> Sighting<'a> {
    let place = address(&tree.location).map_or(tree.location.clone(), |url| path_of(&url));
    Sighting {
        cause: format!(
            "blank_screen|{}",
            Routes::default().template(&tree.location).path
        ),
        detail: "It shows no text, picture or control, and stayed so.".into(),
        ..Sighting::new(
            "blank_screen",
            Severity::High,
            &place,
            format!("Blank screen at {place}"),
        )
    }
}

/// Prose may quote an error. A message is one that is announced, is all a page says, or answers an action.
fn error_message<'a>(tree: &Tree, before: Option<&Tree>) -> Option<Sighting<'a>> {
    let own_lines = || {
        tree.elements
            .iter()
            .filter(|element| !element.inline && !element.is_control())
    };
    let is_terse = || {
        own_lines()
            .flat_map(|it| it.text.split_whitespace())
            .count()
            <= MAX_WORDS_ON_ERROR_PAGE
    };
    tree.elements
        .iter()
        .enumerate()
        .find_map(|(index, element)| {
            let text = element.text.trim();
            if text.len() > MAX_MESSAGE
                || element.is_control()
                || text.ends_with('?')
                || !ERROR_MESSAGE.is_match(text)
            {
                return None;
            }
            let lineage: Vec<&Element> = [index]
                .into_iter()
                .chain(tree.ancestors(index))
                .map(|it| &tree.elements[it])
                .collect();
            let is_quoted = |it: &&Element| {
                ["pre", "code", "blockquote", "td", "q"].contains(&it.class.as_str())
            };
            let is_announced = lineage
                .iter()
                .any(|it| ["alert", "alertdialog"].contains(&it.role.as_str()));
            let is_headline =
                element.class == "h1" || own_lines().filter(|it| !it.text.is_empty()).count() == 1;
            let is_answer = before
                .is_some_and(|before| before.elements.iter().all(|it| it.text != element.text));
            let doubt = match is_announced || (is_headline && is_terse()) {
                _ if lineage.iter().any(is_quoted) => return None,
                true => None,
                false if is_answer => {
                    Some("the text is not marked as an alert, and may be ordinary content".into())
                }
                false => return None,
            };
            let place = Routes::default().template(&tree.location).path;
            Some(Sighting {
                cause: format!("error_surface|{place}|{}", steady(text)),
                detail: format!("The screen says {text:?}."),
                bounds: element.bounds.visible_in(tree.viewport),
                doubt,
                ..Sighting::new(
                    "error_surface",
                    Severity::High,
                    text,
                    format!("The app shows an error: {text}"),
                )
            })
        })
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
                error_message(&sketch("/", lines), None).is_some_and(|it| it.doubt.is_none()),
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
