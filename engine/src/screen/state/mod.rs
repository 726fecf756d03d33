//! State identity: decides which screens count as the same for exploring.
//!
//! Two screens are one state if they have the same route, the same kinds of control and the same name.
//! Rows, links to other pages, values and text do not count, and neither does the name of a record.
//! `route` reduces a URL to its route, `controls` lists the kinds of control, and [`StateIndex`] combines the two.

mod controls;
mod route;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use retap_store::{Action, Element, Hash, Result, Run, Screen, StepSpan, Tree};
use url::Url;

use self::controls::LIVE_ROLES;
pub(crate) use self::controls::{Control, Surroundings, controls, section_name};
pub use self::route::{Routes, Template};
use crate::screen::name;
use crate::screen::page::{address, is_file};
use crate::screen::volatile::stable_form;

/// A list with this many rows holds records rather than a menu.
const MIN_RECORD_ROWS: usize = 4;
/// A page with this many kinds of control is long enough to track its sections in the fragment.
const MIN_KINDS_ON_LONG_PAGE: usize = 12;
const MIN_SIMILARITY: f64 = 0.6;
/// Two pages that share less than this of their fields, buttons and columns do not show records of one kind.
const MIN_RECORD_SIMILARITY: f64 = 0.4;
/// A page with fewer says too little about how it is built.
const MIN_LAYOUT_PARTS: usize = 2;
/// A navigation with fewer links may only lead to the previous and the next record.
const MIN_NAVIGATION_LINKS: usize = 3;

/// The number of a state. States are numbered from 0, in the order they were first seen.
pub type StateId = usize;

pub struct State {
    /// The name of the state's first screen.
    pub name: String,
    /// The location of the state's first screen.
    pub location: String,
    /// The state's dialogs, selected tabs and kinds of control.
    pub signature: BTreeSet<String>,
    /// The name of the dialog or tab that sets the state apart from its page.
    pub variant: Option<String>,
    /// The screen's name and then those of its dialogs, without the parts that vary.
    names: Vec<String>,
    /// The family of rows through which the state was first reached.
    source_list_key: Option<String>,
}

/// The states of one app. It learns from each screen, so the same screens in the same order give the same states.
#[derive(Default)]
pub struct StateIndex {
    pub routes: Routes,
    pub states: Vec<State>,
    /// The location and the state of the screen placed last.
    latest: Option<(String, StateId)>,
    /// Maps a name that turned out to be a record's to the first name that was seen in its place.
    aliases: HashMap<String, String>,
    /// For each prefix that records are presumed to follow, how the page of each was built when it was first seen.
    record_layouts: HashMap<String, HashMap<String, BTreeSet<String>>>,
}

impl StateIndex {
    /// Returns the state of a screen, and adds the state if it is new.
    ///
    /// `source_list_key` is what [`source_list_key`] returned for the control that led to the screen.
    pub fn place(&mut self, tree: &Tree, source_list_key: Option<&str>) -> StateId {
        let name = name::of(tree);
        let controls = controls(tree, &name);
        self.learn_routes(tree, &controls);
        self.detect_sections(tree, &controls);
        let screen = State {
            names: self.stable_names(&name, tree),
            name,
            location: tree.location.clone(),
            signature: signature(tree, &controls),
            variant: variant(tree),
            source_list_key: source_list_key.map(str::to_owned),
        };
        self.detect_section_fragment(&screen);
        let template = self.routes.template(&tree.location);
        let same_page: Vec<StateId> = (0..self.states.len())
            .filter(|&id| self.is_same_page(&self.states[id], &screen, &template))
            .collect();
        let id = match self.most_similar(&same_page, &screen.signature) {
            Some(id) => {
                if !template.is_variable {
                    self.learn_aliases(screen.names, id);
                }
                id
            }
            None => {
                self.states.push(screen);
                self.states.len() - 1
            }
        };
        self.latest = Some((tree.location.clone(), id));
        id
    }

    fn learn_routes(&mut self, tree: &Tree, controls: &[Control]) {
        let Some(page_url) = address(&tree.location) else {
            return;
        };
        let mut links_by_navigation: BTreeMap<usize, Vec<&Url>> = BTreeMap::new();
        for control in controls {
            let Some(url) = &control.destination else {
                continue;
            };
            // A navigation inside the content that only changes the query filters or pages a list.
            let is_filter = control.within.in_main && url.query().is_some();
            if let Some(navigation) = control.within.navigation
                && !is_filter
            {
                links_by_navigation.entry(navigation).or_default().push(url);
            } else if !control.within.is_shared && !is_file(url) {
                self.routes.learn(url);
            }
        }
        for links in links_by_navigation.into_values() {
            if links.len() < MIN_NAVIGATION_LINKS {
                continue;
            }
            for link in links {
                self.routes.learn_section(link, &page_url);
            }
        }
    }

    /// Detects that pages which were taken for records, because there are many, are built differently.
    fn detect_sections(&mut self, tree: &Tree, controls: &[Control]) {
        let url = address(&tree.location);
        let Some((prefix, value)) = url.and_then(|url| self.routes.presumed_record(&url)) else {
            return;
        };
        let known = self.record_layouts.entry(prefix.clone()).or_default();
        if known.contains_key(&value) {
            return;
        }
        // All lists of an admin site have the same buttons, so their columns say more.
        let columns = tree
            .elements
            .iter()
            .filter(|element| element.role == "columnheader");
        let mut layout: BTreeSet<String> =
            columns.map(|column| stable_form(column.name())).collect();
        if layout.is_empty() {
            layout = signature(tree, controls);
        }
        let is_unlike = |other: &BTreeSet<String>| {
            other.len() >= MIN_LAYOUT_PARTS && similarity(other, &layout) < MIN_RECORD_SIMILARITY
        };
        if layout.len() >= MIN_LAYOUT_PARTS && known.values().any(is_unlike) {
            self.routes.learn_sections_after(prefix);
        }
        known.insert(value, layout);
    }

    fn stable_names(&self, screen_name: &str, tree: &Tree) -> Vec<String> {
        let canonical = |name: &str| {
            let name = stable_form(name);
            self.aliases.get(&name).cloned().unwrap_or(name)
        };
        let mut names = vec![canonical(screen_name)];
        names.extend(dialogs(tree).map(|dialog| canonical(dialog.name())));
        names
    }

    fn learn_aliases(&mut self, names: Vec<String>, state: StateId) {
        for (name, first_name) in names.into_iter().zip(&self.states[state].names) {
            if name != *first_name {
                self.aliases.insert(name, first_name.clone());
            }
        }
    }

    /// Whether a known state is on the same page as a screen, whose route is `template`.
    fn is_same_page(&self, known: &State, screen: &State, template: &Template) -> bool {
        let known_template = self.routes.template(&known.location);
        // The page of a record is named after the record, so only the names of its dialogs count.
        let is_record = template.is_variable || known_template.is_variable;
        let has_same_names =
            known.names == screen.names || (is_record && known.names[1..] == screen.names[1..]);
        let is_sibling = screen.source_list_key.is_some()
            && known.source_list_key == screen.source_list_key
            && known.signature == screen.signature;
        known_template.path == template.path && (has_same_names || is_sibling)
    }

    /// Returns the candidate that is most like a screen, unless the screen has a kind of control that none of them has.
    ///
    /// Without this, a page with ten panels would have a state for each of their thousand combinations.
    fn most_similar(
        &self,
        candidates: &[StateId],
        signature: &BTreeSet<String>,
    ) -> Option<StateId> {
        let is_known = |kind: &String| {
            candidates
                .iter()
                .any(|&id| self.states[id].signature.contains(kind))
        };
        if !signature.iter().all(is_known) {
            return None;
        }
        let similarity_to = |id: StateId| similarity(&self.states[id].signature, signature);
        // The order is reversed so that the oldest state wins a tie.
        let newest_first = candidates.iter().copied().rev();
        let best =
            newest_first.max_by(|&one, &other| similarity_to(one).total_cmp(&similarity_to(other)));
        best.filter(|&best| similarity_to(best) >= MIN_SIMILARITY)
    }

    /// Detects a long page that records the section in view as `#/orders/list`. Such a fragment is not a route.
    fn detect_section_fragment(&mut self, screen: &State) {
        let Some((previous_location, previous_id)) = &self.latest else {
            return;
        };
        let Some(previous_url) = address(previous_location) else {
            return;
        };
        let Some(url) = address(&screen.location) else {
            return;
        };
        let previous = &self.states[*previous_id];
        let is_same_document =
            previous_url.path() == url.path() && previous_url.fragment() != url.fragment();
        let looks_the_same = previous.names == screen.names
            && screen.signature.len() >= MIN_KINDS_ON_LONG_PAGE
            && similarity(&previous.signature, &screen.signature) >= MIN_SIMILARITY;
        if is_same_document && looks_the_same {
            self.routes
                .paths_with_section_fragments
                .insert(url.path().to_owned());
        }
    }
}

/// Whether an element is in a message or a tooltip. Whether one of those is still there depends on the machine's speed.
pub(crate) fn is_passing(tree: &Tree, index: usize) -> bool {
    let mut around = tree.ancestors(index).chain([index]);
    around.any(|index| is_passing_role(&tree.elements[index].role))
}

fn is_passing_role(role: &str) -> bool {
    LIVE_ROLES.contains(&role) || role == "tooltip"
}

/// Counts the elements outside messages and tooltips.
pub(crate) fn lasting_size(tree: &Tree) -> usize {
    let mut size = 0;
    let mut passing_depth = None;
    for element in &tree.elements {
        if passing_depth.is_some_and(|depth| element.depth > depth) {
            continue;
        }
        if is_passing_role(&element.role) {
            passing_depth = Some(element.depth);
        } else {
            passing_depth = None;
            size += 1;
        }
    }
    size
}

fn dialogs(tree: &Tree) -> impl Iterator<Item = &Element> {
    tree.elements.iter().filter(|element| element.is_dialog())
}

/// Returns the name of the last dialog or, if there is no dialog, of the last selected tab.
fn variant(tree: &Tree) -> Option<String> {
    let selected_tab = tree
        .elements
        .iter()
        .rfind(|element| element.role == "tab" && element.selected);
    let name = dialogs(tree).last().or(selected_tab)?.name();
    if name.is_empty() {
        None
    } else {
        Some(name.to_owned())
    }
}

/// Returns the share of all their kinds of control that two screens have in common.
fn similarity(one: &BTreeSet<String>, other: &BTreeSet<String>) -> f64 {
    match one.union(other).count() {
        0 => 1.0,
        all => one.intersection(other).count() as f64 / all as f64,
    }
}

/// Names the list of records that an element is a row of, if there is such a list.
pub(crate) fn source_list_key(tree: &Tree, element: usize) -> Option<String> {
    let name = name::of(tree);
    let controls = controls(tree, &name);
    let control = controls.iter().find(|control| control.index == element)?;
    let rows = controls
        .iter()
        .filter(|other| other.family == control.family);
    if rows.count() < MIN_RECORD_ROWS {
        return None;
    }
    Some(format!("{}: {}", stable_form(&name), control.family))
}

/// Returns a value that is the same for screens with the same route and kinds of control, whatever was seen before.
pub(crate) fn fingerprint(tree: &Tree) -> Hash {
    let route = Routes::default().template(&tree.location).path;
    let kinds = signature(tree, &controls(tree, &name::of(tree)));
    Hash::of(format!("{route} {kinds:?}").as_bytes())
}

fn signature(tree: &Tree, controls: &[Control]) -> BTreeSet<String> {
    let mut signature = BTreeSet::new();
    for control in controls {
        let element = &tree.elements[control.index];
        let is_open = element.expanded == Some(true) || (element.role == "tab" && element.selected);
        let is_content = control.destination.is_some()
            || element.role == "link"
            || (control.within.is_shared && element.enabled)
            || (control.within.row.is_some() && !element.editable && element.role != "tab");
        if control.within.is_transient || (is_content && !is_open) {
            continue;
        }
        let condition = if !element.enabled {
            " (disabled)"
        } else if is_open {
            " (open)"
        } else {
            ""
        };
        signature.insert(format!("{}{condition}", control.family));
    }
    let dialog_count = dialogs(tree).count();
    if dialog_count > 0 {
        signature.insert(format!("{dialog_count} dialogs"));
    }
    signature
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

/// Places every screen of a run in the atlas, in order, and calls `visit` for each.
pub fn for_each_arrival(
    run: &Run,
    state_index: &mut StateIndex,
    mut visit: impl FnMut(&StateIndex, Arrival<'_>),
) -> Result<()> {
    let timeline = run.timeline();
    let mut latest_by_surface: HashMap<u32, (Hash, Tree, StateId)> = HashMap::new();
    for span in &timeline.steps {
        let Some(screen) = timeline.screen_after(span) else {
            continue;
        };
        let before = latest_by_surface.remove(&span.surface);
        let (tree, state) = match &before {
            Some((hash, tree, state)) if *hash == screen.tree => (tree.clone(), *state),
            _ => {
                let source_list_key = tapped_row_family(run, span);
                let tree = run.tree(screen.tree)?;
                let state = state_index.place(&tree, source_list_key.as_deref());
                (tree, state)
            }
        };
        let arrival = Arrival {
            span,
            screen,
            tree: &tree,
            state,
            from: before.as_ref().map(|(_, tree, state)| (tree, *state)),
        };
        visit(state_index, arrival);
        latest_by_surface.insert(span.surface, (screen.tree, tree, state));
    }
    Ok(())
}

/// Returns the [`source_list_key`] of the element that a step tapped.
fn tapped_row_family(run: &Run, span: &StepSpan<'_>) -> Option<String> {
    if !matches!(span.step.action, Action::Tap { .. }) {
        return None;
    }
    let aimed = span.aimed()?;
    let tree = run.observed(aimed.observation).ok()?;
    source_list_key(&tree, aimed.element)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn count(screens: &[(&str, &str)]) -> usize {
        let mut state_index = StateIndex::default();
        for (location, lines) in screens {
            state_index.place(&sketch(location, lines), None);
        }
        state_index.states.len()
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

    fn links(indent: &str, prefix: &str) -> String {
        let names = ["sites", "images", "users", "groups", "forms", "tags"];
        names
            .map(|name| format!("{indent}link {name} -> {prefix}/{name}\n"))
            .concat()
    }

    #[test]
    fn the_entries_of_the_navigation_are_sections_however_many_there_are() {
        let home = format!(
            "navigation\n{}{}",
            links(" ", "/admin"),
            links("", "/admin")
        );
        let screens = [
            ("/", home.as_str()),
            ("/admin/sites", "h1 Sites"),
            ("/admin/tags", "h1 Tags"),
        ];
        assert_eq!(count(&screens), 3);
    }

    #[test]
    fn a_record_stays_one_when_its_own_navigation_links_to_its_tabs() {
        let mut state_index = StateIndex::default();
        state_index.place(&sketch("/", &links("", "/shops")), None);
        let tabs = format!("navigation\n{}", links(" ", "/shops/users"));
        state_index.place(&sketch("/shops/users", &tabs), None);
        let template = state_index
            .routes
            .template("http://app.test/shops/users/tags");
        assert_eq!(template.path, "/shops/*/tags");
    }

    #[test]
    fn pages_that_are_built_differently_are_sections_even_without_a_navigation() {
        let mut state_index = StateIndex::default();
        state_index.place(&sketch("/", &links("", "/admin")), None);
        state_index.place(
            &sketch("/admin/sites", "columnheader Host\ncolumnheader Port"),
            None,
        );
        state_index.place(
            &sketch("/admin/users", "columnheader Email\ncolumnheader Role"),
            None,
        );
        assert!(
            !state_index
                .routes
                .template("http://app.test/admin/tags")
                .is_variable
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
        let mut state_index = StateIndex::default();
        for id in ["WQGrlTw=", "Fwiiwpg=", ":rb:"] {
            let mut tree = sketch("/", "tab One");
            tree.elements[0].ticking = true;
            tree.elements[0].id = id.into();
            assert_eq!(state_index.place(&tree, None), 0);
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
        let mut state_index = StateIndex::default();
        let rows = ["Hat", "Shoe", "Sock", "Coat"]
            .map(|name| format!(" listitem\n  button {name}\n"))
            .concat();
        let list = sketch("shop/.Main", &format!("h1 Shop\nlist\n{rows}"));
        let mut open = |row, name: &str| {
            state_index.place(
                &sketch("shop/.Main", &format!("h1 {name}\nbutton Like")),
                source_list_key(&list, row).as_deref(),
            )
        };
        assert_eq!(open(3, "Hat"), open(5, "Shoe"));
    }
}
