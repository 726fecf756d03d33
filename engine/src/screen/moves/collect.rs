//! Finds the moves of one screen and gives each a weight.

use std::collections::{HashMap, HashSet};

use retap_store::{Element, Exploring, Hazard, Tree};

use super::{Intent, Move, MoveKind, ScreenMoves, WEB_SCROLL_GROUP, consent, cover, shape_of};
use crate::screen::affordance::Affordance;
use crate::screen::page::address;
use crate::screen::state::{self, Control, Routes};
use crate::screen::volatile::stable_form;
use crate::screen::{forms, hazards, name};

/// How many controls with the same name on one screen get a move each.
const MAX_WITH_SAME_NAME: usize = 4;
const MAX_OPTIONS: usize = 30;
/// A narrow group with this many moves is a list of records, whatever its URLs look like.
const MIN_CATALOGUE_SIZE: usize = 30;
pub(super) const MAX_FRUITLESS_RECORDS: usize = 3;

/// Finds what can be done on a screen, and what must be left alone.
pub(crate) fn find(
    tree: &Tree,
    affordances: &[Affordance],
    routes: &Routes,
    settings: &Exploring,
) -> ScreenMoves {
    let screen_name = name::of(tree);
    let template = routes.template(&tree.location);
    let page = if template.is_variable {
        template.path
    } else {
        format!("{} {}", template.path, stable_form(&screen_name))
    };
    let mut controls = state::controls(tree, &screen_name);
    let is_covered = !settings.read_only && cover::keep_reachable(tree, &mut controls);
    let mut collector = Collector {
        tree,
        affordances,
        routes,
        settings,
        name_counts: HashMap::new(),
        avoided_elements: Vec::new(),
        found: ScreenMoves {
            page,
            is_covered,
            ..ScreenMoves::default()
        },
    };
    collector.take_consent_prompt(&mut controls);
    // Whether a message's Close button is still there depends on the machine's speed.
    controls.retain(|control| !control.within.is_transient || control.destination.is_some());
    collector.add_forms_and_controls(&controls);
    collector.add_gestures(&controls);
    collector.add_scroll();
    collector.separate_navigation_entries();
    collector.limit_catalogues();
    collector.found
}

pub(super) struct Collector<'a> {
    pub tree: &'a Tree,
    pub affordances: &'a [Affordance],
    pub routes: &'a Routes,
    settings: &'a Exploring,
    /// How many controls have been seen with each place and name.
    name_counts: HashMap<String, usize>,
    pub avoided_elements: Vec<usize>,
    pub found: ScreenMoves,
}

impl Collector<'_> {
    fn avoid(&mut self, element: usize, hazard: Hazard) {
        let summary = self.tree.elements[element].summary();
        self.found.avoided.push((summary, hazard));
        self.avoided_elements.push(element);
    }

    /// Returns the factor on the weight of a move with this hazard, or records the element as avoided and
    /// returns `None`.
    ///
    /// The factors put last the moves that may end the session.
    pub fn allow_or_avoid(&mut self, element: usize, hazard: Option<Hazard>) -> Option<f64> {
        let Some(hazard) = hazard else {
            return Some(1.0);
        };
        if self.settings.allow_destructive {
            match hazard {
                Hazard::SignsOut => return Some(0.01),
                Hazard::ChangesPassword if self.settings.has_credentials => return Some(0.1),
                Hazard::Deletes | Hazard::Pays | Hazard::Messages => return Some(0.5),
                _ => {}
            }
        }
        self.avoid(element, hazard);
        None
    }

    /// Records the answers to a consent prompt and removes them from `controls`.
    fn take_consent_prompt(&mut self, controls: &mut Vec<Control>) {
        let prompt = consent::prompt(self.tree, controls);
        self.found.consent_answer = prompt.answer;
        for &element in &prompt.others {
            self.avoid(element, Hazard::GrantsConsent);
        }
        controls.retain(|control| {
            !prompt.others.contains(&control.index) && prompt.answer != Some(control.index)
        });
    }

    fn add_forms_and_controls(&mut self, controls: &[Control]) {
        let mut handled = HashSet::new();
        let mut form_fields = HashSet::new();
        let mut unsafe_fields = HashSet::new();
        for form in forms::find(self.tree, controls) {
            // A field may be part of two forms, and no way to send it is safe if one is not.
            let has_unsafe_field = form
                .fields
                .iter()
                .any(|field| unsafe_fields.contains(&field.index));
            let is_safe = !has_unsafe_field && self.add_form(&form, controls);
            if !is_safe {
                unsafe_fields.extend(form.fields.iter().map(|field| field.index));
            }
            let has_button = !form.submits.is_empty();
            handled.extend(form.submits.iter().map(|submit| submit.index));
            for field in &form.fields {
                form_fields.insert(field.index);
                let is_sent_with_form =
                    has_button && forms::is_file(&self.tree.elements[field.index]);
                if !is_safe || is_sent_with_form {
                    handled.insert(field.index);
                }
            }
        }
        for control in controls {
            if !handled.contains(&control.index) {
                self.add_control(control, form_fields.contains(&control.index));
            }
        }
    }

    fn add_control(&mut self, control: &Control, is_form_field: bool) {
        let element = &self.tree.elements[control.index];
        if forms::is_file(element) {
            self.add_upload(control, forms::sample_for(self.tree, element));
            return;
        }
        if element.role == "slider" && element.enabled && address(&self.tree.location).is_some() {
            self.add_move(control, MoveKind::Slide, Intent::Other, 7.0);
            return;
        }
        if !can_be_tapped(element) {
            return;
        }
        if self.leaves_app(control) {
            self.avoid(control.index, Hazard::LeavesApp);
            return;
        }
        if element.selected || element.expanded == Some(true) {
            self.found
                .open_panels
                .push(format!("{} {}", element.role, control.name));
        }
        if self.is_skipped(control, is_form_field) {
            return;
        }
        if let Some(url) = &control.destination {
            self.add_link(control, url);
        } else if forms::is_select(element) {
            let is_in_form = is_form_field && control.within.form.is_some();
            let weight = if is_in_form { 2.5 } else { 8.0 };
            for option in forms::other_options(element).take(MAX_OPTIONS) {
                self.add_move(
                    control,
                    MoveKind::Choose(option.into()),
                    Intent::Other,
                    weight,
                );
            }
        } else {
            let hazard = hazards::of_control(self.tree, control);
            if let Some(factor) = self.allow_or_avoid(control.index, hazard) {
                let weight = tap_weight(element, control, is_form_field);
                let intent = tap_intent(self.tree, control);
                self.add_move(control, MoveKind::Tap, intent, weight * factor);
            }
        }
    }

    fn leaves_app(&self, control: &Control) -> bool {
        let Some(destination) = &control.destination else {
            return false;
        };
        address(&self.tree.location).is_none_or(|current| current.origin() != destination.origin())
    }

    /// Whether the control gets no move and is not reported as avoided either.
    fn is_skipped(&self, control: &Control, is_form_field: bool) -> bool {
        let element = &self.tree.elements[control.index];
        // Unticking a box in a form could, once the form is saved, lock out the account that is signed in.
        let is_in_form = is_form_field || control.within.form.is_some();
        let is_ticked_in_form = is_in_form && element.checked == Some(true);
        // The options of a native list are chosen through the list.
        let is_native_option = element.class == "option";
        let is_app_root = element.role == "generic"
            && element.bounds.width >= self.tree.viewport.width as i32
            && !self.tree.overlaid
            && element.name().is_empty();
        element.selected || is_ticked_in_form || is_native_option || is_app_root
    }

    /// Adds a move that is identified by its control's place and name.
    pub fn add_move(&mut self, control: &Control, kind: MoveKind, intent: Intent, mut weight: f64) {
        let element = &self.tree.elements[control.index];
        let place = self.place_of(control);
        let own_name = format!("{} {}", element.role, control.name);
        let is_secondary = kind == MoveKind::Tap && is_secondary(self.tree, control);
        let (name, family) = match &kind {
            MoveKind::Choose(option) => (
                format!("option {option} of {}", control.name),
                format!("of {}", control.name),
            ),
            _ if intent == Intent::EditOwnRecord => {
                (format!("own {own_name}"), format!("own {}", control.family))
            }
            // The options of one list do the same, as those of a native list do.
            MoveKind::Tap if element.role == "option" => {
                (own_name, format!("option in {}", self.section_of(control)))
            }
            MoveKind::Tap if is_secondary => (own_name, format!("secondary {}", shape_of(element))),
            MoveKind::Tap | MoveKind::Submit(_) => (own_name, control.family.clone()),
            gesture => (
                format!("{} {own_name}", gesture.name()),
                format!("{} {} {}", gesture.name(), element.role, element.class),
            ),
        };
        let name_count = self.count_name(format!("{place}|{name}"));
        // Like controls in the rows of a list are told apart by their order, and others by the section that they are in.
        let section = if control.within.row.is_some() || control.within.is_shared {
            String::new()
        } else {
            self.section_of(control)
        };
        let position = self.count_name(format!("{place}|{name}|{section}"));
        if position >= MAX_WITH_SAME_NAME {
            return;
        }
        let max_fruitless_tries = match &kind {
            MoveKind::Choose(_) if control.within.form.is_some() => 1,
            MoveKind::Choose(_) => 3,
            _ if is_secondary => 1,
            MoveKind::Tap | MoveKind::Submit(_) if name_count > 0 || element.role == "option" => 2,
            MoveKind::Tap | MoveKind::Submit(_) => 12,
            _ if intent == Intent::Navigate => 12,
            _ => 2,
        };
        if is_secondary {
            weight /= 2.0;
        }
        if cover::is_visually_hidden(self.tree, control.index) && !forms::is_file(element) {
            weight /= 10.0;
        }
        self.found.moves.push(Move {
            key: format!("{place}|{name}|{section}|{position}"),
            narrow_group: format!("{place}|{family}"),
            wide_group: name,
            shape: format!("{place}|{} {}", kind.name(), shape_of(element)),
            page: self.found.page.clone(),
            name: element.name().to_owned(),
            kind,
            intent,
            element: control.index,
            is_shared: control.within.is_shared,
            is_scripted: false,
            field_names: String::new(),
            weight,
            max_fruitless_tries,
        });
    }

    /// Counts one more control with this name, and returns how many there were before.
    fn count_name(&mut self, name: String) -> usize {
        let count = self.name_counts.entry(name).or_default();
        *count += 1;
        *count - 1
    }

    fn section_of(&self, control: &Control) -> String {
        match control.within.section {
            Some(section) => stable_form(state::section_name(&self.tree.elements[section])),
            None => String::new(),
        }
    }

    /// Names the page and the dialog that hold a control. The navigation, header and footer are one place on all pages.
    fn place_of(&self, control: &Control) -> String {
        if control.within.is_shared {
            return "shared".to_owned();
        }
        let dialog_name = match control.within.dialog {
            Some(dialog) => stable_form(self.tree.elements[dialog].name()),
            None => String::new(),
        };
        format!("{} {dialog_name}", self.found.page)
    }

    /// Adds a move that scrolls.
    ///
    /// The tree of a web page includes what is out of view, so the page is scrolled to its end, for content that loads
    /// late. The tree of a native app holds only what is visible, so its largest pane is swiped.
    fn add_scroll(&mut self) {
        if self.found.is_covered {
            return;
        }
        let is_web = address(&self.tree.location).is_some();
        let target = if is_web {
            lowest_below_viewport(self.tree)
        } else {
            largest_scrollable(self.tree)
        };
        let Some(element) = target else {
            return;
        };
        let key = format!("{}|scroll", self.found.page);
        self.found.moves.push(Move {
            narrow_group: key.clone(),
            wide_group: if is_web {
                WEB_SCROLL_GROUP.into()
            } else {
                key.clone()
            },
            shape: key.clone(),
            key,
            page: self.found.page.clone(),
            kind: MoveKind::Scroll,
            element,
            weight: if is_web { 12.0 } else { 5.0 },
            max_fruitless_tries: 12,
            ..Move::default()
        });
    }

    /// Makes the explorer give up early on a narrow group that is large enough to be a list of records.
    fn limit_catalogues(&mut self) {
        let mut group_sizes: HashMap<String, usize> = HashMap::new();
        for candidate in &self.found.moves {
            *group_sizes
                .entry(candidate.narrow_group.clone())
                .or_default() += 1;
        }
        for candidate in &mut self.found.moves {
            if group_sizes[&candidate.narrow_group] >= MIN_CATALOGUE_SIZE {
                candidate.max_fruitless_tries =
                    candidate.max_fruitless_tries.min(MAX_FRUITLESS_RECORDS);
            }
        }
    }
}

fn can_be_tapped(element: &Element) -> bool {
    let field_kind = element.field.as_ref().map_or("", |field| &field.kind);
    element.enabled
        && element.clickable
        && !element.editable
        && !["color", "reset"].contains(&field_kind)
}

/// Returns the lowest element that has a name, if it is below the viewport.
fn lowest_below_viewport(tree: &Tree) -> Option<usize> {
    let top = |&index: &usize| tree.elements[index].bounds.y;
    let named = (0..tree.elements.len()).filter(|&index| !tree.elements[index].name().is_empty());
    named
        .max_by_key(top)
        .filter(|lowest| top(lowest) > tree.viewport.height as i32)
}

fn largest_scrollable(tree: &Tree) -> Option<usize> {
    let area = |&index: &usize| {
        let bounds = tree.elements[index].bounds;
        i64::from(bounds.width) * i64::from(bounds.height)
    };
    (0..tree.elements.len())
        .filter(|&index| tree.elements[index].scrollable)
        .max_by_key(area)
}

/// Whether a tap only folds something away, or is likely to do what a control inside or around it does.
fn is_secondary(tree: &Tree, control: &Control) -> bool {
    let element = &tree.elements[control.index];
    let is_wrapper = ["heading", "generic", "text"].contains(&element.role.as_str())
        && tree.elements[tree.descendants(control.index)]
            .iter()
            .any(Element::is_control);
    let is_part =
        control.within.control.is_some() && element.name().is_empty() && element.role == "generic";
    element.expanded == Some(true) || is_wrapper || is_part
}

fn tap_intent(tree: &Tree, control: &Control) -> Intent {
    let element = &tree.elements[control.index];
    if hazards::is_refusal(element.name()) {
        // A layer over the page is a dialog, whether or not its markup says so.
        let is_in_dialog = control.within.dialog.is_some() || (tree.overlaid && element.hittable);
        return if is_in_dialog {
            Intent::CloseDialog
        } else {
            Intent::Other
        };
    }
    if element.role == "tab" {
        return Intent::SwitchTab;
    }
    if element.role == "option" {
        return Intent::Choose;
    }
    let is_command = ["button", "link", "menuitem"].contains(&element.role.as_str());
    if !is_command || element.expanded == Some(true) {
        return Intent::Other;
    }
    // A header also has tools, such as a switch for the theme.
    let bar = control
        .within
        .navigation
        .map(|bar| tree.elements[bar].role.as_str());
    let navigates = match bar {
        Some("navigation" | "menubar") => !control.within.in_main,
        Some("banner") => element.expanded == Some(false),
        _ => false,
    };
    if navigates {
        Intent::Navigate
    } else {
        Intent::Command
    }
}

fn tap_weight(element: &Element, control: &Control, is_form_field: bool) -> f64 {
    // A control that closes a dialog or a menu is tried after the controls inside.
    if hazards::is_refusal(&control.name) || element.expanded == Some(true) {
        return 4.5;
    }
    match element.role.as_str() {
        "checkbox" | "radio" | "switch" | "option" if is_form_field => 2.0,
        "link" if !element.href.ends_with('#') && element.href.contains('#') => 3.0,
        // A tab or a collapsed control has something to show.
        "tab" => 10.0,
        _ if element.expanded == Some(false) => 10.0,
        "checkbox" | "radio" | "switch" | "option" => 5.5,
        "heading" => 3.0,
        "button" | "menuitem" => 8.0,
        "textbox" | "slider" => 1.0,
        _ if element.name().is_empty() => 5.0,
        _ => 7.5,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn moves_of(lines: &str) -> ScreenMoves {
        find(
            &sketch("/", lines),
            &[],
            &Routes::default(),
            &Exploring::default(),
        )
    }

    #[test]
    fn a_destructive_button_is_avoided_and_gets_no_move() {
        let found = moves_of("button Delete\nbutton Details");
        assert_eq!(found.avoided.len(), 1);
        assert_eq!(found.avoided[0].1, Hazard::Deletes);
        assert_eq!(found.moves.len(), 1);
        assert_eq!(found.moves[0].name, "Details");
    }

    #[test]
    fn a_control_keeps_its_key_when_one_like_it_appears_in_another_section() {
        let alone = moves_of("region Orders\n button Export");
        let second = moves_of("region Stock\n button Export\nregion Orders\n button Export");
        assert_eq!(alone.moves[0].key, second.moves[1].key);
    }

    #[test]
    fn the_close_button_of_a_message_gets_no_move() {
        assert!(moves_of("status Saved\n button Dismiss").moves.is_empty());
    }

    #[test]
    fn a_link_to_a_file_is_checked_but_not_followed() {
        let found = moves_of("link Manual -> /manual.pdf");
        assert_eq!(found.links.len(), 1);
        assert!(found.moves.is_empty());
    }
}
