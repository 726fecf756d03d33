//! Finds tabs, menus and sections that say that they have opened, and show nothing.

use std::collections::HashSet;

use retap_store::{Element, Result, Severity, Tree};

use super::Sighting;
use super::log::{Log, route_of};
use super::screens::{FAILED_SCREENS, has_likely_cause, has_other_cause};
use super::taps::{self, Tap};
use crate::screen::page::Page;
use crate::screen::symptoms;
use crate::screen::volatile::stable_form;

/// The room that a header may give up to a tool that appears in it.
const MAX_TOOL_WIDTH: u32 = 56;

/// Adds a sighting for each such control, unless its step already has one of a failed screen.
pub(super) fn check<'a>(log: &'a Log<'a>, sightings: &mut Vec<Sighting<'a>>) -> Result<()> {
    let explained_steps: HashSet<Option<usize>> = sightings
        .iter()
        .filter(|other| FAILED_SCREENS.contains(&other.kind) || other.kind == "unanswered_request")
        .map(|other| other.step)
        .collect();
    let mut empty = Vec::new();
    // The causes of the controls that are not at fault.
    let mut sound = HashSet::new();
    let mut routes_seen = HashSet::new();
    for interaction in log.interactions() {
        let Some(tapped) = log.target_of(&interaction)? else {
            continue;
        };
        let may_open = may_open_something(&tapped) || tapped.href.contains('#');
        if !may_open || log.has_loaded_page(&interaction) {
            continue;
        }
        let Some(mut tap) = Tap::of(log, &interaction)? else {
            continue;
        };
        // A header may hold a link to its own section.
        let mut outwards = [tap.index]
            .into_iter()
            .chain(tap.before.ancestors(tap.index));
        let opener = outwards.find(|&index| may_open_something(&tap.before.elements[index]));
        drop(outwards);
        let Some(opener) = opener else {
            continue;
        };
        tap.index = opener;
        let Some(opened) = opened_control(&tap) else {
            continue;
        };
        let route = route_of(&tap.before.location);
        if routes_seen.insert(route.clone()) {
            // A page may open on a tab that adds nothing to it.
            let elements = tap.before.elements.iter();
            let first_tabs = elements.filter(|element| element.role == "tab" && element.selected);
            sound.extend(first_tabs.map(|tab| cause(&route, tab)));
        }
        let sighting = describe(&tap, opened);
        let is_explained = explained_steps.contains(&sighting.step)
            || has_other_cause(log, &interaction)
            || has_likely_cause(log, &interaction, &sighting);
        if has_shown_something(&tap, opened) {
            sound.insert(sighting.cause);
        } else if !is_explained {
            empty.push(sighting);
        }
    }
    empty.retain(|sighting| !sound.contains(&sighting.cause));
    sightings.extend(empty);
    Ok(())
}

/// A folder in a tree may be empty, and a combobox may have nothing to suggest yet.
fn may_open_something(control: &Element) -> bool {
    let is_closed =
        control.expanded == Some(false) && ["button", "link"].contains(&control.role.as_str());
    let is_other_tab = control.role == "tab" && !control.selected;
    !control.name().is_empty() && (is_closed || is_other_tab) && !symptoms::may_be_empty(control)
}

/// Returns the tapped control's index on the screen after the tap, if it is open there.
fn opened_control(tap: &Tap<'_>) -> Option<usize> {
    let tapped = tap.element();
    if !Page::of(&tap.before.location).has_path_of(&Page::of(&tap.after.location)) {
        return None;
    }
    let is_open = |element: &Element| {
        element.role == tapped.role
            && element.name() == tapped.name()
            && (element.expanded == Some(true) || element.selected)
    };
    // One that was open before is a namesake.
    if tap.before.elements.iter().any(is_open) {
        return None;
    }
    tap.after.elements.iter().position(is_open)
}

fn has_shown_something(tap: &Tap<'_>, opened: usize) -> bool {
    let control = &tap.after.elements[opened];
    let before = &without_header(&tap.before, tap.element());
    let after = &without_header(&tap.after, control);
    let texts_before = texts(before);
    let texts_after = texts(after);
    let has_new_text = texts_after.difference(&texts_before).next().is_some();
    if has_new_text || symptoms::loading_indicator(after).is_some() {
        return true;
    }
    if control.role == "tab" {
        if let Some(is_empty) = symptoms::has_empty_panel(&tap.after, opened) {
            return !is_empty;
        }
        // Tabs that filter one list may leave all or some of it.
        let has_lost_text = texts_before.difference(&texts_after).next().is_some();
        return !has_lost_text || has_content_after_tabs(tap, opened);
    }
    // What opens may repeat a text of the page, have been there out of view, or be a picture.
    let count = |tree: &Tree, test: fn(&Element) -> bool| {
        tree.elements.iter().filter(|element| test(element)).count()
    };
    let is_reachable = |element: &Element| element.hittable && element.is_control();
    let has_scrolled = tap.element().bounds.y != control.bounds.y;
    let leeway = if is_header(after, control) {
        MAX_TOOL_WIDTH
    } else {
        0
    };
    let has_moved = tap.element().bounds.x != control.bounds.x
        || tap.element().bounds.width.abs_diff(control.bounds.width) > leeway;
    count(after, symptoms::shows_something) > count(before, symptoms::shows_something)
        || (!has_scrolled && count(after, is_reachable) > count(before, is_reachable))
        || has_moved
}

/// Whether the control is wide enough to be the header of a section.
fn is_header(tree: &Tree, control: &Element) -> bool {
    control.role != "tab" && i64::from(control.bounds.width) > i64::from(tree.viewport.width) / 3
}

/// Leaves out the icons in a header's row. They come with the pointer, and are not what the section holds.
fn without_header(tree: &Tree, control: &Element) -> Tree {
    let mut rest = tree.clone();
    if is_header(tree, control) {
        let row = control.bounds.y..control.bounds.y.saturating_add(control.bounds.height);
        rest.elements.retain(|element| {
            let is_icon = element.bounds.width.unsigned_abs() <= MAX_TOOL_WIDTH;
            !(is_icon && row.contains(&element.bounds.center().y))
        });
    }
    rest
}

/// Whether the element that follows the row of tabs is of the same kind as before, as in a list that lost some rows.
fn has_content_after_tabs(tap: &Tap<'_>, opened: usize) -> bool {
    let is_content = |element: &&Element| {
        !["tab", "tablist", "tabpanel"].contains(&element.role.as_str())
            && !element.inline
            && symptoms::shows_something(element)
    };
    let then = tap.before.elements[tap.index..].iter().find(is_content);
    let now = tap.after.elements[opened..].iter().find(is_content);
    match (then, now) {
        (Some(then), Some(now)) => then.role == now.role && then.depth == now.depth,
        _ => false,
    }
}

/// Returns what the screen's elements say, without their states.
fn texts(tree: &Tree) -> HashSet<(&str, &str)> {
    let shown = taps::lines(tree)
        .into_iter()
        .map(|line| &tree.elements[line.element]);
    shown
        .filter(|element| symptoms::shows_something(element) && !element.ticking)
        .filter(|element| {
            !["tabpanel", "region", "menu", "group"].contains(&element.role.as_str())
                || !element.text.is_empty()
        })
        .map(|element| (element.name(), element.text.as_str()))
        .collect()
}

pub(super) fn cause(route: &str, control: &Element) -> String {
    format!("empty_pane|{route}|{}", stable_form(control.name()))
}

fn describe<'a>(tap: &Tap<'a>, opened: usize) -> Sighting<'a> {
    let control = &tap.after.elements[opened];
    let route = route_of(&tap.after.location);
    let title = format!("Opening {} shows nothing", control.summary());
    let mut sighting = Sighting::new("empty_pane", Severity::Medium, control.name(), title)
        .with_cause(cause(&route, control))
        .with_detail("It says that it is open, and no text, picture or control has appeared.")
        .with_doubt("there may be nothing to show in it")
        .at(Some(tap.span.index), Some(tap.screen));
    sighting.bounds = control.bounds.visible_in(tap.after.viewport);
    sighting
}
