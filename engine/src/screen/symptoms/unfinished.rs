//! Recognises a screen whose content is missing: it is blank, is still loading, or has an empty pane.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Tree};

use super::{is_closing_control, is_page_frame};

const MAX_LINES_WHILE_LOADING: usize = 2;
const MAX_BYTES_IN_FRAME: usize = 120;

static LOADING: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)^(?:loading|connecting|starting|please wait)\b.{0,30}$"));
/// What a control or a line says while the work that a tap started goes on.
static WORKING: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)^(?:loading|saving|sending|submitting|searching|fetching|processing|uploading|updating)\b.{0,30}(?:\.\.\.|…)$",
    )
});
/// The ids that pages without a `main` element give to their main area.
static MAIN_AREA_ID: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?i)^(?:(?:main|page|app)[-_]?)?(?:main|content|view|outlet)$")
});

/// The names of lists that are often empty, and those that count nothing.
static OFTEN_EMPTY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:drafts|trash|archived?|deleted|spam|starred|favou?rites|bookmarks|unread|recent|pending|failed|missing|orphan(?:s|ed)|backlinks|errors|warnings|notifications)\b|[ (]0\)?$",
    )
});

/// Whether a person could operate the element. An app's empty root often has listeners, which do not make it a control.
pub fn is_operable(element: &Element) -> bool {
    element.is_control() && !["generic", "text"].contains(&element.role.as_str())
}

/// Whether the element itself is a text, a picture or a control, or has a name that stands for one.
pub fn shows_something(element: &Element) -> bool {
    let is_picture = ["image", "img", "progressbar"].contains(&element.role.as_str())
        || ["canvas", "svg", "video", "iframe", "embed", "object"]
            .contains(&element.class.as_str());
    let is_landmark = ["region", "main", "navigation", "list"].contains(&element.role.as_str());
    is_picture
        || is_operable(element)
        || !element.text.trim().is_empty()
        || !(element.label.is_empty() || is_landmark)
}

/// A file field is in the tree even when it is hidden.
fn has_size(element: &Element) -> bool {
    element.bounds.width > 1 || element.bounds.height > 1
}

/// Whether nothing at all is shown.
pub fn is_blank(tree: &Tree) -> bool {
    !tree.elements.iter().any(shows_something)
}

/// Whether the screen shows nothing yet, or says that it is loading.
pub fn is_unfinished(tree: &Tree) -> bool {
    let mut sized = tree.elements.iter().filter(|element| has_size(element));
    !sized.any(shows_something) || loading_text(tree).is_some()
}

/// Whether the screen or a part of it looks as if its content is yet to come.
pub fn is_pending(tree: &Tree) -> bool {
    is_unfinished(tree) || loading_indicator(tree).is_some() || empty_pane(tree).is_some()
}

/// Returns the element that says that the app is at work: a text such as `Loading…`, or a spinner.
pub fn loading_indicator(tree: &Tree) -> Option<usize> {
    let is_indicator = |element: &Element| {
        // A bar with a value may show a quota or a score.
        let is_spinner = element.role == "progressbar"
            && element.value.as_deref().is_none_or(str::is_empty)
            && element.text.is_empty();
        let is_in_view = element.bounds.visible_in(tree.viewport).is_some();
        has_size(element) && is_in_view && (is_spinner || WORKING.is_match(&element.text))
    };
    loading_text(tree).or_else(|| tree.elements.iter().position(is_indicator))
}

fn loading_text(tree: &Tree) -> Option<usize> {
    let is_line = |element: &Element| !element.text.is_empty() && !is_operable(element);
    let lines = tree.elements.iter().filter(|element| is_line(element));
    // A manual may have a heading such as `Loading data`, so on a full page the text needs an ellipsis too.
    let is_bare = lines.count() <= MAX_LINES_WHILE_LOADING;
    tree.elements.iter().position(|element| {
        let text = &element.text;
        is_line(element)
            && LOADING.is_match(text)
            && (is_bare || text.ends_with("...") || text.ends_with('…'))
    })
}

/// Returns the main area, tab panel or dialog that shows nothing, on a screen that is not blank.
///
/// If no element marks the main area, it returns the footer that follows the empty space.
pub fn empty_pane(tree: &Tree) -> Option<usize> {
    if tree.is_partial() || is_blank(tree) {
        return None;
    }
    (0..tree.elements.len()).find(|&index| {
        let element = &tree.elements[index];
        match element.role.as_str() {
            "main" => are_all_empty(tree, "main"),
            "tabpanel" => is_current_panel_empty(tree, index),
            "dialog" => is_empty_dialog(tree, index),
            "generic" if MAIN_AREA_ID.is_match(&element.id) => is_unmarked_area_empty(tree, index),
            "contentinfo" => has_only_frame(tree),
            _ => false,
        }
    })
}

/// Whether a page with a header and a footer has nothing between them.
fn has_only_frame(tree: &Tree) -> bool {
    // A small page may have all its content in its header.
    let is_prose =
        |element: &Element| element.role == "heading" || element.text.len() > MAX_BYTES_IN_FRAME;
    let is_header = |element: &Element| ["banner", "navigation"].contains(&element.role.as_str());
    tree.elements.iter().any(is_header)
        && !tree.elements.iter().any(is_prose)
        && !has_content_outside_frame(tree, 0)
}

/// Whether anything from the index `start` on is shown outside the parts that every page has.
fn has_content_outside_frame(tree: &Tree, start: usize) -> bool {
    let mut next = start;
    while let Some(element) = tree.elements.get(next) {
        if is_page_frame(element) {
            next = tree.descendants(next).end;
        } else if shows_something(element) {
            return true;
        } else {
            next += 1;
        }
    }
    false
}

/// A pane's own name is not shown, so only its text counts.
fn is_empty(tree: &Tree, pane: usize) -> bool {
    let inside = &tree.elements[tree.descendants(pane)];
    tree.elements[pane].text.is_empty() && !inside.iter().any(shows_something)
}

/// Apps keep the main areas of other pages beside the current one, and leave them empty.
fn are_all_empty(tree: &Tree, role: &str) -> bool {
    (0..tree.elements.len())
        .filter(|&index| tree.elements[index].role == role)
        .all(|index| is_empty(tree, index))
}

/// Whether a tab's name says that it may well have nothing to show.
pub fn may_be_empty(tab: &Element) -> bool {
    tab.role == "tab" && OFTEN_EMPTY.is_match(tab.name())
}

fn is_current_panel_empty(tree: &Tree, panel: usize) -> bool {
    let is_current = |element: &Element| element.role == "tab" && element.selected;
    let Some(tab) = tree.elements[..panel].iter().rposition(is_current) else {
        return false;
    };
    let is_tabs_own = panels_of(tree, tab).contains(&panel);
    is_tabs_own && has_empty_panel(tree, tab) == Some(true) && !may_be_empty(&tree.elements[tab])
}

/// Whether the panels that follow a tab's row all show nothing. Returns `None` if no element is marked as one.
pub fn has_empty_panel(tree: &Tree, tab: usize) -> Option<bool> {
    let panels = panels_of(tree, tab);
    if panels.is_empty() || tree.is_partial() {
        return None;
    }
    Some(panels.iter().all(|&panel| is_empty(tree, panel)))
}

/// Returns the panels up to the next row of tabs. Apps keep those of other tabs beside the current one, and empty.
fn panels_of(tree: &Tree, tab: usize) -> Vec<usize> {
    let mut ancestors = tree.ancestors(tab);
    let end = match ancestors.find(|&outer| tree.elements[outer].role == "tabpanel") {
        Some(outer) => tree.descendants(outer).end,
        None => tree.elements.len(),
    };
    let mut panels = Vec::new();
    let mut next = tab + 1;
    while next < end && tree.elements[next].role != "tablist" {
        if tree.elements[next].role == "tabpanel" {
            panels.push(next);
            next = tree.descendants(next).end;
        } else {
            next += 1;
        }
    }
    panels
}

fn is_empty_dialog(tree: &Tree, index: usize) -> bool {
    let dialog = &tree.elements[index];
    let inside = &tree.elements[tree.descendants(index)];
    let is_content = |element: &Element| shows_something(element) && !is_closing_control(element);
    tree.overlaid
        && dialog.bounds.visible_in(tree.viewport).is_some()
        && dialog.text.is_empty()
        && !inside.iter().any(is_content)
}

/// An empty `#content` may be only the target of a skip link, so the rest of the page must have no content either.
fn is_unmarked_area_empty(tree: &Tree, index: usize) -> bool {
    if !is_empty(tree, index) || has_content_outside_frame(tree, index + 1) {
        return false;
    }
    // A page that has a heading or a form before the area may fill it only when it is asked to.
    let is_content = |&earlier: &usize| {
        let element = &tree.elements[earlier];
        (element.role == "heading" || element.editable || element.role == "button")
            && !super::is_within(tree, earlier, is_page_frame)
    };
    !(0..index).any(|earlier| is_content(&earlier))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn a_main_area_or_the_current_panel_with_nothing_in_it_is_empty() {
        for (lines, pane) in [
            ("navigation\n link Home\nmain\n list", 2),
            ("tab Orders !selected\ntabpanel", 1),
            (
                "tab More !selected\ntabpanel\n tab Tags !selected\n tabpanel",
                3,
            ),
            (
                "tab Tags !selected\ntabpanel\ntablist\n tab Help !selected\ntabpanel Ask",
                1,
            ),
            ("banner\n link Home\ncontentinfo\n link Terms", 2),
        ] {
            assert_eq!(empty_pane(&sketch("/", lines)), Some(pane), "{lines}");
        }
    }

    #[test]
    fn a_pane_with_a_picture_and_the_panel_of_another_tab_are_not() {
        for lines in [
            "link Home\nmain\n canvas",
            "tab Orders !selected\ntab Returns\ntabpanel\n text None yet\ntabpanel",
            "tab Drafts !selected\ntabpanel",
            "tab Returns (0) !selected\ntabpanel",
            "main",
        ] {
            assert_eq!(empty_pane(&sketch("/", lines)), None, "{lines}");
        }
    }

    #[test]
    fn an_empty_target_of_a_skip_link_is_no_pane() {
        let with_id = |lines: &str| {
            let mut tree = sketch("/", lines);
            tree.elements[2].id = "content".into();
            empty_pane(&tree)
        };
        assert_eq!(with_id("navigation\n link Home\ngeneric\nh1 Orders"), None);
        assert_eq!(
            with_id("navigation\n link Home\ngeneric\ncontentinfo\n link Terms"),
            Some(2)
        );
    }

    #[test]
    fn a_spinner_is_loading_and_a_bar_with_a_value_is_not() {
        let mut tree = sketch("/", "h1 Storage\nprogressbar");
        assert_eq!(loading_indicator(&tree), Some(1));
        tree.elements[1].value = Some("40".into());
        assert_eq!(loading_indicator(&tree), None);
    }
}
