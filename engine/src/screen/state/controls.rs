//! Lists the controls of a screen, each with the containers that give it meaning.

use std::collections::HashMap;

use retap_store::{Element, Tree};
use url::{Position, Url};

use crate::screen::locate::fold;
use crate::screen::page::{address, has_hash_route};
use crate::screen::volatile::{is_generated_id, stable_form};

const ROW_ROLES: [&str; 5] = ["row", "listitem", "article", "treeitem", "option"];
const SHARED_ROLES: [&str; 3] = ["navigation", "banner", "contentinfo"];
const NAVIGATION_ROLES: [&str; 4] = ["navigation", "banner", "menubar", "menu"];
pub const LIVE_ROLES: [&str; 3] = ["alert", "status", "log"];
const BAR_ROLES: [&str; 4] = ["menu", "menubar", "tablist", "toolbar"];
/// If this many names start with the same word, as `Edit Milk` and `Edit Tea` do, they are one control repeated.
const MIN_REPEATS: usize = 3;

/// The containers around a control, as indexes of elements.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub dialog: Option<usize>,
    pub form: Option<usize>,
    /// The nearest list row or card.
    pub row: Option<usize>,
    /// The nearest control that contains this one.
    pub control: Option<usize>,
    /// Whether the control is in the navigation, header or footer that pages share.
    pub is_shared: bool,
    /// The nearest navigation, header or menu.
    pub navigation: Option<usize>,
    /// The nearest container with a name or an id that the app chose.
    pub section: Option<usize>,
    pub in_main: bool,
    /// Whether the control is in a message, which may go away at any moment.
    pub is_transient: bool,
    pub in_bar: bool,
}

#[derive(Clone, Debug)]
pub struct Control {
    pub index: usize,
    /// The name without the parts that vary: numbers, ids, and the page's headline.
    pub name: String,
    /// A label shared by controls that do the same to different records.
    pub family: String,
    /// The URL of a link that leads to another page.
    pub destination: Option<Url>,
    pub within: Surroundings,
}

/// Returns every control, enabled or not, in document order.
pub fn controls(tree: &Tree, headline: &str) -> Vec<Control> {
    let page_url = address(&tree.location);
    let headline = fold(headline);
    // For each ancestor of the current element: its depth, and the surroundings of its children.
    let mut ancestors: Vec<(u32, Surroundings)> = Vec::new();
    let mut controls = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        ancestors.truncate(ancestors.partition_point(|(depth, _)| *depth < element.depth));
        let mut within = match ancestors.last() {
            Some((_, inherited)) => inherited.clone(),
            None => Surroundings::default(),
        };
        let role = element.role.as_str();
        if ROW_ROLES.contains(&role) && !within.is_shared && !within.in_bar {
            within.row = Some(index);
        }
        if is_control(element) {
            controls.push(Control {
                index,
                name: stable_name(element, &headline),
                family: String::new(),
                destination: page_url
                    .as_ref()
                    .and_then(|page_url| destination(element, page_url)),
                within: within.clone(),
            });
            within.control = Some(index);
        }
        if element.is_dialog() {
            within = Surroundings {
                dialog: Some(index),
                form: within.form,
                ..Surroundings::default()
            };
        }
        if role == "form" || element.class == "form" {
            within.form = Some(index);
        }
        // A form may have a footer or a menu of its own, for its buttons.
        let is_part_of_form = within.form.is_some() && within.in_main;
        within.is_shared |= SHARED_ROLES.contains(&role) && !is_part_of_form;
        if NAVIGATION_ROLES.contains(&role) && !is_part_of_form {
            within.navigation = Some(index);
        }
        if !is_control(element) && !section_name(element).is_empty() {
            within.section = Some(index);
        }
        within.in_main |= role == "main";
        within.is_transient |= LIVE_ROLES.contains(&role);
        within.in_bar |= BAR_ROLES.contains(&role);
        ancestors.push((element.depth, within));
    }
    assign_families(tree, &mut controls);
    controls
}

/// Returns what tells a container from the others of its page, or an empty text.
pub fn section_name(container: &Element) -> &str {
    if container.id.is_empty() || is_generated_id(&container.id) {
        &container.label
    } else {
        &container.id
    }
}

/// Like [`Element::is_control`], but it includes a disabled button, which may not be marked clickable.
fn is_control(element: &Element) -> bool {
    element.is_control()
        || element.field.is_some()
        || ["button", "tab"].contains(&element.role.as_str())
}

/// Returns where a link leads, unless it only runs a script or jumps within the page.
fn destination(element: &Element, page_url: &Url) -> Option<Url> {
    let mut url = Url::parse(&element.href).ok()?;
    if element.role != "link" || url.scheme() == "javascript" {
        return None;
    }
    if has_hash_route(&url) {
        return Some(url);
    }
    let had_fragment = url.fragment().is_some();
    url.set_fragment(None);
    if had_fragment && url.as_str() == &page_url[..Position::AfterQuery] {
        return None;
    }
    Some(url)
}

/// Returns a name for the control that is the same for every record and in every run.
fn stable_name(element: &Element, headline: &str) -> String {
    // The text of a field or a closed list is its value.
    let shown_name = if element.editable || element.role == "combobox" {
        &element.label
    } else if element.ticking {
        ""
    } else {
        element.name()
    };
    let field_name = element.field.as_ref().map_or("", |field| &field.name);
    let id = if is_generated_id(&element.id) {
        ""
    } else {
        &element.id
    };
    let candidates = [
        shown_name,
        element.placeholder(),
        field_name,
        &element.test_id,
        id,
    ];
    let first = candidates.into_iter().find(|name| !name.is_empty());
    let mut name = fold(first.unwrap_or(""));
    if headline.chars().count() > 2 && name != headline && name.contains(headline) {
        name = name.replace(headline, "…");
    }
    stable_form(&name)
}

fn assign_families(tree: &Tree, controls: &mut [Control]) {
    // The role and the first word of a control whose name has several words.
    let prefix_of = |control: &Control| {
        let (first_word, _) = control.name.split_once(' ')?;
        Some((
            tree.elements[control.index].role.as_str(),
            first_word.to_owned(),
        ))
    };
    let mut prefix_counts: HashMap<(&str, String), usize> = HashMap::new();
    for prefix in controls.iter().filter_map(prefix_of) {
        *prefix_counts.entry(prefix).or_default() += 1;
    }
    let mut next_columns: HashMap<(usize, &str), usize> = HashMap::new();
    for control in controls {
        let element = &tree.elements[control.index];
        let role = element.role.as_str();
        control.family = if element.editable || role == "tab" {
            format!("{role} {}", control.name)
        } else if let Some(field) = &element.field
            && element.checked.is_some()
            && !field.name.is_empty()
        {
            format!("{role} of {}", stable_form(&field.name))
        } else if let Some(row) = control.within.row {
            let next_column = next_columns.entry((row, role)).or_default();
            let column = *next_column;
            *next_column += 1;
            format!("{role} {column} of a row")
        } else if let Some(prefix) = prefix_of(control)
            && prefix_counts[&prefix] >= MIN_REPEATS
        {
            let (_, first_word) = prefix;
            format!("{role} {first_word} …")
        } else {
            format!("{role} {}", control.name)
        };
    }
}
