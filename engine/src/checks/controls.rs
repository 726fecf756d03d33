//! Finds controls that were tapped and did nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Result, Severity, Tree, WorkingControl};

use super::flaws::{UNWIRED, dead_control_cause};
use super::log::{Log, route_of};
use super::signals::target_bounds_after;
use super::taps::{Effect, Tap};
use super::{Sighting, dialogs, working};
use crate::screen::page::{Page, address};
use crate::screen::symptoms;
use crate::screen::volatile::stable_form;

pub(super) const UNRESPONSIVE: &str = "unresponsive_element";

/// Controls that often have nothing to do, and that few apps disable meanwhile.
static OFTEN_IDLE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?i)^(?:undo|redo|paste|stop|today|(?:go |scroll |back )?(?:to )?(?:the )?top)$")
});
/// The name of an icon that is a button only so that a keyboard can reach its tooltip.
static EXPLAINS: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\w.*\b(?:help|info|information|hint|tooltip)$|^(?:info|tooltip|about |what is )",
    )
});
/// A name such as `Update 0 plugins` says that there is nothing to do.
static COUNTS_NONE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"^\w+ (?:0 \w+|\(0\))$"));
static CLEARS: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)^(?:clear|reset|deselect|unselect)\b"));

/// The controls that were seen to work, by their names in a stable form.
#[derive(Default)]
struct Working {
    /// With any effect, on any page.
    anywhere: HashSet<String>,
    /// With any effect, together with the route.
    on_route: HashSet<(String, String)>,
    /// With a change on screen, together with the location.
    visibly: HashSet<(String, String)>,
}

/// A tap that did nothing.
struct IdleTap<'a> {
    sighting: Sighting<'a>,
    name: String,
    route: String,
    /// The control is on every page, so it is the same one wherever it worked.
    is_in_page_frame: bool,
}

/// Adds a sighting for each tap that did nothing, and removes the sightings of controls that were seen to work.
///
/// `baseline` lists the controls that worked in an earlier run.
pub(super) fn check<'a>(
    log: &'a Log<'a>,
    baseline: &[WorkingControl],
    sightings: &mut Vec<Sighting<'a>>,
) -> Result<()> {
    let mut worked = Working::default();
    let mut idle_taps = Vec::new();
    let interactions: Vec<_> = log.interactions().collect();
    for (position, interaction) in interactions.iter().enumerate() {
        let Some(tap) = Tap::of(log, interaction)? else {
            continue;
        };
        let mut name = stable_form(tap.element().name());
        if tap.should_close_dialog() {
            // Each dialog has a Close of its own.
            name += &format!(" in {}", stable_form(&dialogs::dialog_name(&tap.before)));
        }
        let route = route_of(&tap.before.location);
        if tap.effect != Effect::Nothing {
            worked.add(&tap, name, route);
            continue;
        }
        let mut sighting = if working::has_stopped(&tap, &interactions[..position], baseline) {
            stopped_sighting(tap.element())
        } else if should_have_effect(&tap) {
            unresponsive_sighting(&tap)
        } else {
            continue;
        };
        if dialogs::is_trap(log, &tap, &interactions)? {
            sighting = dialogs::as_trap(sighting, &tap);
        }
        sighting.bounds = target_bounds_after(log, tap.span)
            .and_then(|bounds| log.visible_bounds(tap.span, bounds));
        idle_taps.push(IdleTap {
            sighting: sighting.at(Some(tap.span.index), Some(tap.screen)),
            name,
            route,
            is_in_page_frame: symptoms::is_within(&tap.before, tap.index, symptoms::is_page_frame),
        });
    }
    sightings.retain(|sighting| !worked.disproves(sighting));
    for idle in idle_taps {
        if !worked.excuses(&idle) && !is_reported_as_dead_link(&idle, sightings) {
            sightings.push(idle.sighting);
        }
    }
    Ok(())
}

impl Working {
    fn add(&mut self, tap: &Tap<'_>, name: String, route: String) {
        let is_jump_within_page = Page::of(&tap.before.location) == Page::of(&tap.after.location)
            && tap.before.elements.len() == tap.after.elements.len()
            && tap.before.location != tap.after.location;
        if tap.effect == Effect::Visible && !is_jump_within_page {
            let own_name = stable_form(tap.element().name());
            self.visibly.insert((own_name, tap.before.location.clone()));
        }
        if tap.effect != Effect::Unknown {
            self.anywhere.insert(name.clone());
            self.on_route.insert((name, route));
        }
    }

    /// A request may be the page's own polling, so only a change on screen disproves a missing handler.
    fn disproves(&self, sighting: &Sighting<'_>) -> bool {
        let (Some(name), Some(screen)) = (&sighting.control, sighting.screen) else {
            return false;
        };
        let is_about_wiring = [UNWIRED, "placeholder_link"].contains(&sighting.kind)
            || (sighting.kind == "anchor_missing" && sighting.doubt.is_some());
        let key = (stable_form(name), screen.location.clone());
        is_about_wiring && self.visibly.contains(&key)
    }

    fn excuses(&self, idle: &IdleTap<'_>) -> bool {
        let key = (idle.name.clone(), idle.route.clone());
        self.on_route.contains(&key)
            || (idle.is_in_page_frame && self.anywhere.contains(&idle.name))
    }
}

/// Whether an inspection has already said why this link leads nowhere.
fn is_reported_as_dead_link(idle: &IdleTap<'_>, sightings: &[Sighting<'_>]) -> bool {
    sightings.iter().any(|other| {
        let is_as_sure = other.doubt.is_none() || idle.sighting.doubt.is_some();
        ["placeholder_link", "anchor_missing"].contains(&other.kind)
            && is_as_sure
            && other.control.as_deref().map(stable_form).as_ref() == Some(&idle.name)
    })
}

fn dead_control<'a>(element: &Element, severity: Severity, title: String) -> Sighting<'a> {
    Sighting::new(UNRESPONSIVE, severity, element.name(), title)
        .with_cause(dead_control_cause(element.name()))
}

fn unresponsive_sighting<'a>(tap: &Tap<'_>) -> Sighting<'a> {
    let element = tap.element();
    let mut title = format!("Tapping {} does nothing", element.summary());
    let mut detail = "The screen stayed the same, and the app sent no request.";
    if tap.should_close_dialog() {
        title += &format!(
            ": the dialog {:?} stays open",
            dialogs::dialog_name(&tap.after)
        );
        detail = "It should close that dialog.";
    }
    dead_control(element, Severity::Medium, title)
        .with_detail(detail)
        .with_doubt("there may have been nothing for it to do")
}

fn stopped_sighting<'a>(element: &Element) -> Sighting<'a> {
    let title = format!("Tapping {} no longer does anything", element.summary());
    dead_control(element, Severity::High, title).with_detail(
        "It had an effect in the baseline. Now the screen stayed the same, and the app sent no request.",
    )
}

/// Whether a tap must do something. A control that is already chosen, or a container with a listener, may do nothing.
fn should_have_effect(tap: &Tap<'_>) -> bool {
    let element = tap.element();
    let name = element.name();
    if tap.should_close_dialog() {
        return true;
    }
    if name.is_empty() || element.selected || OFTEN_IDLE.is_match(name) {
        return false;
    }
    if COUNTS_NONE.is_match(name) && element.role == "button" {
        return false;
    }
    if element.text.is_empty() && EXPLAINS.is_match(name) {
        return false;
    }
    if CLEARS.is_match(name) && !tap.before.elements.iter().any(is_filled) {
        return false;
    }
    let kind = element.field.as_ref().map_or("", |field| &field.kind);
    match element.role.as_str() {
        "button" if kind == "submit" => has_something_to_submit(&tap.before, tap.index),
        "button" => element.checked != Some(true) && !["reset", "file", "color"].contains(&kind),
        "link" => should_lead_somewhere(element, &tap.before),
        // The pointer has opened a submenu before the tap.
        "menuitem" => element.expanded != Some(true),
        "tab" => is_other_tab_selected(&tap.before),
        "radio" | "menuitemradio" => element.checked == Some(false),
        "checkbox" | "switch" | "menuitemcheckbox" => element.checked.is_some(),
        _ => false,
    }
}

/// Whether the user has entered or chosen something in the element.
pub(super) fn is_filled(element: &Element) -> bool {
    let has_text = element.value.as_ref().is_some_and(|text| !text.is_empty());
    (element.editable && has_text) || element.checked == Some(true)
}

/// Many forms ignore a submit while all their fields are empty.
fn has_something_to_submit(tree: &Tree, button: usize) -> bool {
    let mut ancestors = tree.ancestors(button);
    let Some(form) = ancestors.find(|&ancestor| tree.elements[ancestor].role == "form") else {
        return true;
    };
    let inside = &tree.elements[tree.descendants(form)];
    inside.iter().any(is_filled) || !inside.iter().any(|element| element.editable)
}

/// A link to the page itself, or to another program, may leave the screen as it is.
fn should_lead_somewhere(link: &Element, tree: &Tree) -> bool {
    let is_placeholder = link.href.ends_with('#') || link.href.starts_with("javascript:");
    if is_placeholder {
        return !link.name().to_lowercase().contains("top");
    }
    address(&link.href).is_some() && Page::of(&link.href) != Page::of(&tree.location)
}

/// If no tab says that it is selected, the tapped one may be.
fn is_other_tab_selected(tree: &Tree) -> bool {
    let mut elements = tree.elements.iter();
    elements.any(|element| element.role == "tab" && element.selected)
}
