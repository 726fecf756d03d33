//! State identity: which screens are alike for exploring.
//!
//! Two screens are one state if they have the same route, the same kinds of control and the same name.
//! Rows, links to other pages, values and text do not count, nor does a name that is a record's.

mod controls;
mod route;

use std::collections::{BTreeSet, HashMap};

use retap_store::{Action, Hash, Result, Run, Screen, StepSpan, Tree};

pub use self::controls::{Control, controls, is_dialog};
pub use self::route::{Routes, Template};
use crate::screen::name;
use crate::screen::page::address;
use crate::screen::volatile::steady;

/// A list with this many rows holds records rather than a menu.
const MANY_ROWS: usize = 4;
const MANY_KINDS: usize = 12;
const ALIKE: f64 = 0.6;

/// Numbers states from 0, in the order they were first seen.
pub type StateId = usize;

pub struct State {
    /// The name and the location of its first screen.
    pub name: String,
    pub location: String,
    /// Its dialogs, its selected tabs and its kinds of control.
    pub signature: BTreeSet<String>,
    /// The name of the dialog or tab that sets it apart from its page.
    pub variant: Option<String>,
    /// Its name and those of its dialogs, without what varies.
    names: Vec<String>,
    /// The family of rows through which it was first reached.
    entrance: Option<String>,
}

/// The states of one app. It learns from each screen, so the same screens in the same order give the same states.
#[derive(Default)]
pub struct Atlas {
    pub routes: Routes,
    pub states: Vec<State>,
    /// The location and the state of the screen placed last.
    latest: Option<(String, StateId)>,
    /// Names that turned out to be those of records, and the first name seen in their place.
    aliases: HashMap<String, String>,
}

impl Atlas {
    /// `entrance` is what [`entrance`] said of the control that led here.
    pub fn place(&mut self, tree: &Tree, entrance: Option<&str>) -> StateId {
        let name = name::of(tree);
        let controls = controls(tree, &name);
        let content_links = controls.iter().filter(|control| !control.within.is_shared);
        content_links
            .filter_map(|control| control.destination.as_ref())
            .for_each(|url| self.routes.learn(url));
        let dialogs = || {
            tree.elements
                .iter()
                .filter(|element| is_dialog(element))
                .map(|dialog| dialog.name())
        };
        let names = [name.as_str()]
            .into_iter()
            .chain(dialogs().collect::<Vec<_>>())
            .map(steady);
        let names: Vec<String> = names
            .map(|name| self.aliases.get(&name).cloned().unwrap_or(name))
            .collect();
        let signature = signature(tree, &controls);
        self.notice_bookmark(&tree.location, &names, &signature);
        let template = self.routes.template(&tree.location);
        let is_same_page = |known: &State| {
            let known_template = self.routes.template(&known.location);
            let is_record = template.is_variable || known_template.is_variable;
            let is_named_alike =
                known.names == names || (is_record && known.names[1..] == names[1..]);
            let is_sibling = entrance.is_some()
                && known.entrance.as_deref() == entrance
                && known.signature == signature;
            known_template.path == template.path && (is_named_alike || is_sibling)
        };
        let of_page: Vec<StateId> = (0..self.states.len())
            .filter(|&id| is_same_page(&self.states[id]))
            .collect();
        if let Some(id) = self.closest(&of_page, &signature) {
            self.latest = Some((tree.location.clone(), id));
            let renamed = names.into_iter().zip(self.states[id].names.clone());
            self.aliases
                .extend(renamed.filter(|(name, first)| name != first && !template.is_variable));
            return id;
        }
        let tab = tree
            .elements
            .iter()
            .rfind(|element| element.role == "tab" && element.selected);
        let variant = dialogs()
            .next_back()
            .or(tab.map(|tab| tab.name()))
            .filter(|name| !name.is_empty());
        self.latest = Some((tree.location.clone(), self.states.len()));
        self.states.push(State {
            name,
            location: tree.location.clone(),
            signature,
            variant: variant.map(str::to_owned),
            names,
            entrance: entrance.map(str::to_owned),
        });
        self.states.len() - 1
    }

    /// A page with ten panels has a thousand combinations of them. One that shows nothing which the page's
    /// states have not shown already is the state that it is most like.
    fn closest(&self, of_page: &[StateId], signature: &BTreeSet<String>) -> Option<StateId> {
        let known = |id: &StateId| &self.states[*id].signature;
        let is_familiar = signature
            .iter()
            .all(|kind| of_page.iter().any(|id| known(id).contains(kind)));
        let best = of_page.iter().rev().max_by(|a, b| {
            likeness(known(a), signature).total_cmp(&likeness(known(b), signature))
        })?;
        (is_familiar && likeness(known(best), signature) >= ALIKE).then_some(*best)
    }

    /// A long page may note the section in view as `#/orders/list`, which leaves it the same page.
    fn notice_bookmark(&mut self, location: &str, names: &[String], signature: &BTreeSet<String>) {
        let Some((before, state)) = self
            .latest
            .as_ref()
            .map(|(before, id)| (address(before), &self.states[*id]))
        else {
            return;
        };
        let Some((before, now)) = before.zip(address(location)) else {
            return;
        };
        let is_same_document = before.path() == now.path() && before.fragment() != now.fragment();
        let is_alike = state.names == names
            && signature.len() >= MANY_KINDS
            && likeness(&state.signature, signature) >= ALIKE;
        if is_same_document && is_alike {
            self.routes.bookmarked.insert(now.path().to_owned());
        }
    }
}

/// The share of all their kinds of control that two screens have in common.
fn likeness(one: &BTreeSet<String>, other: &BTreeSet<String>) -> f64 {
    match one.union(other).count() {
        0 => 1.0,
        all => one.intersection(other).count() as f64 / all as f64,
    }
}

/// Names the list of records that an element is a row of, if it is one.
pub fn entrance(tree: &Tree, element: usize) -> Option<String> {
    let name = name::of(tree);
    let controls = controls(tree, &name);
    let family = &controls
        .iter()
        .find(|control| control.index == element)?
        .family;
    let rows = controls
        .iter()
        .filter(|control| control.family == *family)
        .count();
    (rows >= MANY_ROWS).then(|| format!("{}: {family}", steady(&name)))
}

fn signature(tree: &Tree, controls: &[Control]) -> BTreeSet<String> {
    let kinds = controls.iter().filter_map(|control| {
        let element = &tree.elements[control.index];
        let is_open = element.expanded == Some(true) || (element.role == "tab" && element.selected);
        let is_content = control.destination.is_some()
            || element.role == "link"
            || (control.within.is_shared && element.enabled)
            || (control.within.row.is_some() && !element.editable && element.role != "tab");
        let condition = match (element.enabled, is_open) {
            (false, _) => " (disabled)",
            (true, true) => " (open)",
            (true, false) => "",
        };
        (is_open || !is_content).then(|| format!("{}{condition}", control.family))
    });
    let dialogs = tree
        .elements
        .iter()
        .filter(|element| is_dialog(element))
        .count();
    kinds
        .chain((dialogs > 0).then(|| format!("{dialogs} dialogs")))
        .collect()
}

/// A step, and the state in which it ended.
pub struct Arrival<'a> {
    pub span: &'a StepSpan<'a>,
    pub screen: &'a Screen,
    pub tree: &'a Tree,
    pub state: StateId,
    /// The screen on which the step began, and its state.
    pub from: Option<(&'a Tree, StateId)>,
}

/// Places every screen of a run in the atlas, in order.
pub fn survey(
    run: &Run,
    atlas: &mut Atlas,
    mut visit: impl FnMut(&Atlas, Arrival<'_>),
) -> Result<()> {
    let timeline = run.timeline();
    let mut latest: HashMap<u32, (Hash, Tree, StateId)> = HashMap::new();
    for span in &timeline.steps {
        let Some(screen) = timeline.screen_after(span) else {
            continue;
        };
        let before = latest.remove(&span.surface);
        let (tree, state) = match &before {
            Some((hash, tree, state)) if *hash == screen.tree => (tree.clone(), *state),
            _ => {
                let tapped = span
                    .aimed()
                    .filter(|_| matches!(span.step.action, Action::Tap { .. }));
                let row = tapped.and_then(|aimed| {
                    entrance(&run.observed(aimed.observation).ok()?, aimed.element)
                });
                let tree = run.tree(screen.tree)?;
                let state = atlas.place(&tree, row.as_deref());
                (tree, state)
            }
        };
        let from = before.as_ref().map(|(_, tree, state)| (tree, *state));
        visit(
            atlas,
            Arrival {
                span,
                screen,
                tree: &tree,
                state,
                from,
            },
        );
        latest.insert(span.surface, (screen.tree, tree, state));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn count(screens: &[(&str, &str)]) -> usize {
        let mut atlas = Atlas::default();
        screens
            .iter()
            .for_each(|(location, lines)| _ = atlas.place(&sketch(location, lines), None));
        atlas.states.len()
    }

    #[test]
    fn pages_of_one_template_are_one_state() {
        let names = ["hat", "shoe", "sock", "coat", "belt"];
        let list: String = names
            .iter()
            .map(|name| format!("link {name} -> /products/{name}\n"))
            .collect();
        let pages = names.map(|name| {
            (
                format!("/products/{name}"),
                format!("h1 {name}\nbutton Add {name} to cart"),
            )
        });
        let mut screens = vec![("/", list.as_str())];
        screens.extend(
            pages
                .iter()
                .map(|(path, lines)| (path.as_str(), lines.as_str())),
        );
        assert_eq!(count(&screens), 2);
        assert_eq!(
            count(&[
                ("/item?id=1", "h1 Hat\nbutton Like"),
                ("/item?id=2", "h1 Shoe\nbutton Like")
            ]),
            1
        );
    }

    #[test]
    fn a_clock_a_count_or_another_row_makes_no_new_state() {
        let screens = [
            ("/", "h1 Inbox (1)\ntext 10:00:01\nbutton 1 unread\nlist"),
            (
                "/",
                "h1 Inbox (2)\ntext 10:00:02\nbutton 12 unread\nlist\n listitem\n  button Open Milk",
            ),
        ];
        assert_eq!(count(&screens), 1);
    }

    #[test]
    fn an_id_that_is_drawn_anew_makes_no_new_state() {
        let mut atlas = Atlas::default();
        for id in ["WQGrlTw=", "Fwiiwpg=", ":rb:"] {
            let mut tree = sketch("/", "tab One");
            (tree.elements[0].ticking, tree.elements[0].id) = (true, id.into());
            assert_eq!(atlas.place(&tree, None), 0);
        }
    }

    #[test]
    fn a_dialog_a_tab_or_a_newly_enabled_control_makes_a_new_state() {
        assert_eq!(
            count(&[("/", "button Help"), ("/", "button Help\ndialog Help")]),
            2
        );
        assert_eq!(
            count(&[
                ("/", "tab One !selected\ntab Two"),
                ("/", "tab One\ntab Two !selected")
            ]),
            2
        );
        assert_eq!(
            count(&[("/", "button Save !disabled"), ("/", "button Save")]),
            2
        );
    }

    #[test]
    fn a_combination_of_panels_seen_apart_makes_no_new_state() {
        let page = |panels: &str| format!("button A\nbutton B\nbutton C\n{panels}");
        let screens = [
            "",
            "button Left",
            "button Right",
            "button Left\nbutton Right",
        ]
        .map(page);
        assert_eq!(
            count(&screens.each_ref().map(|lines| ("/", lines.as_str()))),
            3
        );
    }

    #[test]
    fn names_in_any_script_stay_distinct() {
        assert_eq!(
            count(&[
                ("/", "h1 设置\nbutton 返回"),
                ("/", "h1 订单\nbutton 返回"),
                ("/", "h1 Заказы\nbutton 返回")
            ]),
            3
        );
    }

    #[test]
    fn screens_without_addresses_that_rows_of_one_list_open_are_one_state() {
        let mut atlas = Atlas::default();
        let rows = ["Hat", "Shoe", "Sock", "Coat"]
            .map(|name| format!(" listitem\n  button {name}\n"))
            .concat();
        let list = sketch("shop/.Main", &format!("h1 Shop\nlist\n{rows}"));
        let mut open = |row, name: &str| {
            atlas.place(
                &sketch("shop/.Main", &format!("h1 {name}\nbutton Like")),
                entrance(&list, row).as_deref(),
            )
        };
        assert_eq!(open(3, "Hat"), open(5, "Shoe"));
    }
}
