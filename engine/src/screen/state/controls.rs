//! The controls of a screen, each with the surroundings that give it meaning.

use std::collections::HashMap;

use retap_store::{Element, Tree};
use url::Url;

use crate::screen::locate::fold;
use crate::screen::page::{address, has_hash_route};
use crate::screen::volatile::{is_generated_id, steady};

const ROWS: [&str; 5] = ["row", "listitem", "article", "treeitem", "option"];
const SHARED: [&str; 3] = ["navigation", "banner", "contentinfo"];
const BARS: [&str; 4] = ["menu", "menubar", "tablist", "toolbar"];
/// This many controls whose names start alike, as in `Edit Milk`, are one control repeated.
const MANY_ALIKE: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub dialog: Option<usize>,
    pub form: Option<usize>,
    /// The nearest list row or card.
    pub row: Option<usize>,
    /// The nearest control that holds it.
    pub control: Option<usize>,
    /// It is part of the navigation, header or footer that pages share.
    pub is_shared: bool,
    in_bar: bool,
}

#[derive(Clone, Debug)]
pub struct Control {
    pub index: usize,
    /// Its name without whatever varies: numbers, ids, and the page's headline.
    pub name: String,
    /// Equal for controls that do the same to different records.
    pub family: String,
    /// The page to which it leads, if it is a link to another.
    pub destination: Option<Url>,
    pub within: Surroundings,
}

/// Every control, enabled or not, in document order.
pub fn controls(tree: &Tree, headline: &str) -> Vec<Control> {
    let (here, headline) = (address(&tree.location), fold(headline));
    let mut open: Vec<(u32, Surroundings)> = Vec::new();
    let mut controls = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        open.truncate(open.partition_point(|(depth, _)| *depth < element.depth));
        let mut within = open
            .last()
            .map(|(_, within)| within.clone())
            .unwrap_or_default();
        let role = element.role.as_str();
        if ROWS.contains(&role) && !within.is_shared && !within.in_bar {
            within.row = Some(index);
        }
        if is_control(element) {
            let name = steady_name(element, &headline);
            let destination = here.as_ref().and_then(|here| destination(element, here));
            controls.push(Control {
                index,
                name,
                family: String::new(),
                destination,
                within: within.clone(),
            });
            within.control = Some(index);
        }
        if is_dialog(element) {
            within = Surroundings {
                dialog: Some(index),
                form: within.form,
                ..Surroundings::default()
            };
        }
        within.form = (role == "form" || element.class == "form")
            .then_some(index)
            .or(within.form);
        within.is_shared |= SHARED.contains(&role);
        within.in_bar |= BARS.contains(&role);
        open.push((element.depth, within));
    }
    assign_families(tree, &mut controls);
    controls
}

pub fn is_dialog(element: &Element) -> bool {
    element.is_dialog()
}

/// A disabled button may not count as clickable, yet it matters that it is there.
fn is_control(element: &Element) -> bool {
    element.is_control()
        || element.field.is_some()
        || ["button", "tab"].contains(&element.role.as_str())
}

fn destination(element: &Element, here: &Url) -> Option<Url> {
    let mut url = Url::parse(&element.href)
        .ok()
        .filter(|url| element.role == "link" && url.scheme() != "javascript")?;
    if has_hash_route(&url) {
        return Some(url);
    }
    let had_fragment = url.fragment().is_some();
    url.set_fragment(None);
    let is_in_page = had_fragment && url.as_str() == &here[..url::Position::AfterQuery];
    (!is_in_page).then_some(url)
}

fn steady_name(element: &Element, headline: &str) -> String {
    let declared = element.field.as_ref().map_or("", |field| &field.name);
    let shown = if element.editable {
        &element.label
    } else {
        element.name()
    };
    let id = if is_generated_id(&element.id) {
        ""
    } else {
        &element.id
    };
    let names = [
        if element.ticking { "" } else { shown },
        element.placeholder(),
        declared,
        &element.test_id,
        id,
    ];
    let name = fold(
        names
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or(""),
    );
    let mentions_headline =
        headline.chars().count() > 2 && name != headline && name.contains(headline);
    steady(&if mentions_headline {
        name.replace(headline, "…")
    } else {
        name
    })
}

fn assign_families(tree: &Tree, controls: &mut [Control]) {
    let stem = |control: &Control| {
        let first_word = control
            .name
            .split_once(' ')
            .map(|(first, _)| first.to_owned());
        first_word.map(|word| (tree.elements[control.index].role.as_str(), word))
    };
    let mut alike: HashMap<(&str, String), usize> = HashMap::new();
    controls
        .iter()
        .filter_map(stem)
        .for_each(|stem| *alike.entry(stem).or_default() += 1);
    let mut columns: HashMap<(usize, &str), usize> = HashMap::new();
    for control in controls {
        let element = &tree.elements[control.index];
        let role = element.role.as_str();
        let group = element
            .field
            .as_ref()
            .filter(|field| element.checked.is_some() && !field.name.is_empty());
        control.family = match (control.within.row, group, stem(control)) {
            _ if element.editable || role == "tab" => format!("{role} {}", control.name),
            (_, Some(field), _) => format!("{role} of {}", steady(&field.name)),
            (Some(row), ..) => {
                let column = columns
                    .entry((row, role))
                    .and_modify(|column| *column += 1)
                    .or_default();
                format!("{role} {column} of a row")
            }
            (_, _, Some(stem)) if alike[&stem] >= MANY_ALIKE => format!("{role} {} …", stem.1),
            _ => format!("{role} {}", control.name),
        };
    }
}
