//! Finds the moves of one screen and gives each a weight.

use std::collections::{HashMap, HashSet};

use retap_store::{Element, Exploring, Hazard, Tree};
use url::Url;

use super::{
    Move, MoveKind, SCRIPTED_LINKS, ScreenMoves, WEB_SCROLL_GROUP, consent, cover, shape_of,
};
use crate::screen::forms::{self, Form};
use crate::screen::page::{address, has_hash_route, local_part};
use crate::screen::state::{self, Control, Routes};
use crate::screen::volatile::{names_a_record, stable_form};
use crate::screen::{hazards, name};

/// How many controls with the same name on one screen get a move each.
const MAX_WITH_SAME_NAME: usize = 4;
const MAX_OPTIONS: usize = 30;
/// A narrow group with this many moves is a list of records, whatever its URLs look like.
const MIN_CATALOGUE_SIZE: usize = 30;
const MAX_FRUITLESS_RECORDS: usize = 4;
/// A link with one of these extensions leads to a file, not to a screen, so it is checked but not opened.
const FILE_EXTENSIONS: [&str; 22] = [
    "pdf", "zip", "gz", "tar", "csv", "tsv", "json", "xml", "txt", "md", "rss", "atom", "png",
    "jpg", "jpeg", "gif", "svg", "mp4", "mp3", "db", "xlsx", "docx",
];

/// Finds what can be done on a screen, and what must be left alone.
pub(crate) fn find(tree: &Tree, routes: &Routes, settings: &Exploring) -> ScreenMoves {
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
        routes,
        settings,
        name_counts: HashMap::new(),
        found: ScreenMoves {
            page,
            is_covered,
            ..ScreenMoves::default()
        },
    };
    collector.take_consent_prompt(&mut controls);
    collector.add_forms_and_controls(&controls);
    collector.add_scroll();
    collector.limit_catalogues();
    collector.found
}

struct Collector<'a> {
    tree: &'a Tree,
    routes: &'a Routes,
    settings: &'a Exploring,
    /// How many controls have been seen with each place and name.
    name_counts: HashMap<String, usize>,
    found: ScreenMoves,
}

impl Collector<'_> {
    fn avoid(&mut self, element: usize, hazard: Hazard) {
        let summary = self.tree.elements[element].summary();
        self.found.avoided.push((summary, hazard));
    }

    /// Returns the factor on the weight of a move with this hazard, or records the element as avoided and
    /// returns `None`.
    ///
    /// The factors put last the moves that may end the session.
    fn allow_or_avoid(&mut self, element: usize, hazard: Option<Hazard>) -> Option<f64> {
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
        for form in forms::find(self.tree, controls) {
            let is_safe = self.add_form(&form);
            handled.extend(form.submits.iter().map(|submit| submit.index));
            for field in &form.fields {
                form_fields.insert(field.index);
                if !is_safe {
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

    /// Adds a move for each safe way to submit the form, and returns whether its fields may be touched.
    fn add_form(&mut self, form: &Form<'_>) -> bool {
        let tree = self.tree;
        let has_button = !form.submits.is_empty();
        let mut submitters = form.submits.clone();
        if !has_button {
            // Without a button, Enter in the last text field submits the form.
            let last_text_field = form.fields.iter().rfind(|field| {
                let element = &tree.elements[field.index];
                element.editable && element.enabled
            });
            match last_text_field {
                Some(field) => submitters.push(field),
                None => return true,
            }
        }
        let field_indexes: Vec<usize> = form.fields.iter().map(|field| field.index).collect();
        let mut has_move = false;
        for submitter in submitters {
            let button = if has_button { Some(submitter) } else { None };
            let hazard = hazards::of_form(tree, &form.fields, button);
            if let Some(factor) = self.allow_or_avoid(submitter.index, hazard) {
                // A second way to submit the same fields shows less than the first.
                let weight = if has_move { 3.0 } else { 8.0 };
                self.add_move(
                    submitter,
                    MoveKind::Submit(field_indexes.clone()),
                    weight * factor,
                );
                has_move = true;
            }
        }
        has_move
    }

    fn add_control(&mut self, control: &Control, is_form_field: bool) {
        let element = &self.tree.elements[control.index];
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
        if self.is_skipped(control) {
            return;
        }
        let is_select = forms::is_select(element);
        let hazard = if is_select {
            None
        } else {
            hazards::of_control(self.tree, control)
        };
        let Some(factor) = self.allow_or_avoid(control.index, hazard) else {
            return;
        };
        if let Some(url) = &control.destination {
            if hazard.is_none() && !has_hash_route(url) && !hazards::may_act_when_fetched(url) {
                self.found.links.push(url.clone());
            }
            self.add_link(control, url, factor);
        } else if is_select {
            let weight = if is_form_field && control.within.form.is_some() {
                2.5
            } else {
                8.0
            };
            for option in forms::other_options(element).take(MAX_OPTIONS) {
                self.add_move(control, MoveKind::Choose(option.into()), weight);
            }
        } else {
            let weight = tap_weight(element, control, is_form_field);
            self.add_move(control, MoveKind::Tap, weight * factor);
        }
    }

    fn leaves_app(&self, control: &Control) -> bool {
        let Some(destination) = &control.destination else {
            return false;
        };
        address(&self.tree.location).is_none_or(|current| current.origin() != destination.origin())
    }

    /// Whether the control gets no move and is not reported as avoided either.
    fn is_skipped(&self, control: &Control) -> bool {
        let element = &self.tree.elements[control.index];
        // Unticking a box in a form could, once the form is saved, lock out the account that is signed in.
        let is_ticked_in_form = control.within.form.is_some() && element.checked == Some(true);
        // The options of a native list are chosen through the list.
        let is_native_option = element.class == "option";
        let is_app_root = element.role == "generic"
            && element.bounds.width >= self.tree.viewport.width as i32
            && !self.tree.overlaid
            && element.name().is_empty();
        element.selected || is_ticked_in_form || is_native_option || is_app_root
    }

    /// Adds a move that is identified by its control's place and name.
    fn add_move(&mut self, control: &Control, kind: MoveKind, mut weight: f64) {
        let element = &self.tree.elements[control.index];
        let place = self.place_of(control);
        let (name, family) = match &kind {
            MoveKind::Choose(option) => (
                format!("option {option} of {}", control.name),
                format!("of {}", control.name),
            ),
            _ => (
                format!("{} {}", element.role, control.name),
                control.family.clone(),
            ),
        };
        let count = self
            .name_counts
            .entry(format!("{place}|{name}"))
            .or_default();
        let position = *count;
        *count += 1;
        if position >= MAX_WITH_SAME_NAME {
            return;
        }
        let max_fruitless_tries = match &kind {
            MoveKind::Choose(_) if control.within.form.is_some() => 1,
            MoveKind::Choose(_) => 3,
            _ if position > 0 => 3,
            _ => 12,
        };
        if cover::is_visually_hidden(self.tree, control.index) {
            weight /= 10.0;
        }
        self.found.moves.push(Move {
            key: format!("{place}|{name}|{position}"),
            narrow_group: format!("{place}|{family}"),
            wide_group: name,
            shape: format!("{place}|{}", shape_of(element)),
            page: self.found.page.clone(),
            name: element.name().to_owned(),
            kind,
            element: control.index,
            weight,
            max_fruitless_tries,
        });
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

    fn add_link(&mut self, control: &Control, url: &Url, factor: f64) {
        if is_file(url) {
            return;
        }
        let element = &self.tree.elements[control.index];
        if element
            .css
            .iter()
            .any(|selector| selector == SCRIPTED_LINKS)
        {
            self.add_move(control, MoveKind::Tap, 7.0 * factor);
            return;
        }
        let template = self.routes.template(url.as_str());
        let query_keys: Vec<&str> = template
            .query
            .split('&')
            .filter_map(|pair| pair.split('=').next())
            .collect();
        let has_query = url.query().is_some();
        let mut segments = url.path_segments().into_iter().flatten();
        let is_record = has_query || segments.any(names_a_record);
        let shape = if has_hash_route(url) {
            format!("fragment {}", template.path.matches('/').count())
        } else if has_query {
            "query".into()
        } else if template.is_variable {
            "record".into()
        } else {
            template.path.clone()
        };
        let weight = if has_query { 5.5 } else { 7.0 };
        self.found.moves.push(Move {
            key: local_part(url).to_owned(),
            narrow_group: format!("{}?{}", template.path, query_keys.join("&")),
            wide_group: template.path,
            shape,
            page: self.found.page.clone(),
            name: element.name().to_owned(),
            kind: MoveKind::Follow(url.clone()),
            element: control.index,
            weight: weight * factor,
            max_fruitless_tries: if is_record { MAX_FRUITLESS_RECORDS } else { 20 },
        });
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
            name: String::new(),
            kind: MoveKind::Scroll,
            element,
            weight: if is_web { 12.0 } else { 5.0 },
            max_fruitless_tries: 12,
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
        && !["file", "color", "reset"].contains(&field_kind)
}

fn is_file(url: &Url) -> bool {
    let Some((_, extension)) = url.path().rsplit_once('.') else {
        return false;
    };
    FILE_EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str())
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

fn tap_weight(element: &Element, control: &Control, is_form_field: bool) -> f64 {
    // A control that closes a dialog or a menu is tried after the controls inside.
    if hazards::is_refusal(&control.name) || element.expanded == Some(true) {
        return 4.5;
    }
    match element.role.as_str() {
        "checkbox" | "radio" | "switch" | "option" if is_form_field => 2.0,
        "link" if !element.href.ends_with('#') && element.href.contains('#') => 3.0,
        // A tab or a collapsed control has something to show.
        "tab" => 12.0,
        _ if element.expanded == Some(false) => 11.0,
        "checkbox" | "radio" | "switch" | "option" | "heading" => 5.5,
        "button" | "menuitem" => 8.0,
        "textbox" | "slider" => 1.0,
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
    fn a_link_to_a_file_is_checked_but_not_followed() {
        let found = moves_of("link Manual -> /manual.pdf");
        assert_eq!(found.links.len(), 1);
        assert!(found.moves.is_empty());
    }
}
