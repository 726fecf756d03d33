//! Turns a screen into short lines: one for each control or text, and one for each row of a table.

use std::collections::HashMap;
use std::iter;

use retap_engine::screen::locate::{fold, nearby_text};
use retap_engine::screen::outline;
use retap_store::text::clip;
use retap_store::{Element, Tree};

use super::hierarchy::{Hierarchy, is_item};
use super::refs::{Refs, digest};

/// A row with more parts than this is a layout rather than a record.
const MAX_ROW_PARTS: usize = 12;
const MAX_OPTIONS: usize = 8;
/// A list with more items than this may be folded.
const LONG_LIST: usize = 20;
const LANDMARKS: &[&str] = &["banner", "navigation", "complementary", "contentinfo"];
/// The roles that are not worth naming in a line of text.
const PLAIN_ROLES: &[&str] = &[
    "text",
    "generic",
    "paragraph",
    "cell",
    "columnheader",
    "rowheader",
    "listitem",
];

/// One line of a screen.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub element: usize,
    pub text: String,
    /// The number of its ref, if it has one.
    pub number: Option<u32>,
    /// The number of the nearest control that contains it.
    pub container: Option<u32>,
    pub kind: Kind,
    pub visibility: Visibility,
    pub ticking: bool,
    /// The item of a long list that contains it.
    pub item: Option<ListItem>,
    /// The header, footer or navigation that it is in.
    pub landmark: Option<Landmark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Landmark {
    pub element: usize,
    /// A hash of its text, which is equal for the same landmark on different screens.
    pub digest: u64,
}

/// An item and its list, as indexes of elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ListItem {
    pub list: usize,
    pub element: usize,
}

/// What a line holds, from the most to the least important.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Notice,
    Control,
    Heading,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Visibility {
    InView,
    OutOfView,
    /// Behind a dialog.
    Covered,
}

/// Returns the lines of a screen, with each text cut to `width` characters.
pub(super) fn entries(tree: &Tree, refs: &Refs, width: usize) -> Vec<Entry> {
    let layout = Layout::of(tree);
    let per_element: Vec<Entry> = (0..tree.elements.len())
        .filter_map(|index| layout.entry(index, refs, width))
        .collect();
    let in_same_row = |one: &Entry, next: &Entry| {
        let row = layout.row_of(one.element);
        row.is_some() && row == layout.row_of(next.element)
    };
    let mut entries = Vec::new();
    for parts in per_element.chunk_by(in_same_row) {
        if (2..=MAX_ROW_PARTS).contains(&parts.len()) {
            entries.push(join_row(parts));
        } else {
            entries.extend_from_slice(parts);
        }
    }
    entries
}

/// A tree with its lists and landmarks.
struct Layout<'a> {
    tree: &'a Tree,
    hierarchy: Hierarchy,
    /// How many items each parent has. `None` stands for the top level.
    item_counts: HashMap<Option<usize>, usize>,
    landmarks: HashMap<usize, Landmark>,
}

impl<'a> Layout<'a> {
    fn of(tree: &'a Tree) -> Self {
        let hierarchy = Hierarchy::of(tree);
        let mut item_counts = HashMap::new();
        let mut landmarks = HashMap::new();
        for (index, element) in tree.elements.iter().enumerate() {
            if is_item(&element.role) {
                *item_counts.entry(hierarchy.parent(index)).or_default() += 1;
            }
            if LANDMARKS.contains(&element.role.as_str()) {
                let contents = &tree.elements[hierarchy.subtree(index)];
                let lines: Vec<String> = contents
                    .iter()
                    .filter(|inner| !inner.ticking)
                    .filter_map(outline::line)
                    .collect();
                landmarks.insert(
                    index,
                    Landmark {
                        element: index,
                        digest: digest(lines),
                    },
                );
            }
        }
        Self {
            tree,
            hierarchy,
            item_counts,
            landmarks,
        }
    }

    /// Returns the element's line, or `None` if it does not need one.
    fn entry(&self, index: usize, refs: &Refs, width: usize) -> Option<Entry> {
        let element = &self.tree.elements[index];
        let number = refs.number_of(index);
        if (number.is_none() && self.is_redundant(index)) || self.is_wrapper(index) {
            return None;
        }
        let text = match number {
            Some(number) => control_line(self.tree, index, number, width),
            None => text_line(element, width)?,
        };
        let kind = self.kind(index);
        let landmark = if kind == Kind::Notice {
            None
        } else {
            self.landmark_of(index)
        };
        let container = self
            .hierarchy
            .ancestors(index)
            .find_map(|ancestor| refs.number_of(ancestor));
        Some(Entry {
            element: index,
            text,
            number,
            container,
            kind,
            visibility: self.visibility(index),
            ticking: element.ticking,
            item: self.long_list_item(index),
            landmark,
        })
    }

    fn role(&self, index: usize) -> &str {
        &self.tree.elements[index].role
    }

    fn self_and_ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        iter::once(index).chain(self.hierarchy.ancestors(index))
    }

    fn is_within(&self, index: usize, roles: &[&str]) -> bool {
        self.self_and_ancestors(index)
            .any(|ancestor| roles.contains(&self.role(ancestor)))
    }

    fn row_of(&self, index: usize) -> Option<usize> {
        self.hierarchy
            .ancestors(index)
            .find(|&ancestor| self.role(ancestor) == "row")
    }

    fn landmark_of(&self, index: usize) -> Option<Landmark> {
        self.self_and_ancestors(index)
            .find_map(|ancestor| self.landmarks.get(&ancestor).copied())
    }

    fn kind(&self, index: usize) -> Kind {
        let role = self.role(index);
        if matches!(role, "dialog" | "alertdialog") || self.is_within(index, &["alert", "status"]) {
            Kind::Notice
        } else if self.tree.elements[index].is_control() {
            Kind::Control
        } else if role == "heading" {
            Kind::Heading
        } else {
            Kind::Text
        }
    }

    fn visibility(&self, index: usize) -> Visibility {
        if self.tree.elements[index].hittable {
            Visibility::InView
        } else if self.tree.overlaid && !self.is_within(index, &["dialog", "alertdialog"]) {
            Visibility::Covered
        } else {
            Visibility::OutOfView
        }
    }

    /// Returns the outermost item of a long list that is or contains the element.
    fn long_list_item(&self, index: usize) -> Option<ListItem> {
        let is_in_long_list = |&ancestor: &usize| {
            is_item(self.role(ancestor))
                && self.item_counts[&self.hierarchy.parent(ancestor)] > LONG_LIST
        };
        let element = self
            .self_and_ancestors(index)
            .filter(is_in_long_list)
            .last()?;
        let list = self.hierarchy.parent(element).unwrap_or_default();
        Some(ListItem { list, element })
    }

    /// Whether all of the element's text is also that of a control in, around or beside it.
    fn is_redundant(&self, index: usize) -> bool {
        let element = &self.tree.elements[index];
        if element.is_dialog() || element.value.is_some() {
            return false;
        }
        let subtree = self.hierarchy.subtree(index);
        let has_children = subtree.len() > 1;
        let is_structural = ["table", "row", "cell", "listitem"].contains(&element.role.as_str());
        if is_structural && element.text.is_empty() && has_children {
            return true;
        }
        let text = if element.text.is_empty() {
            letters(&element.label)
        } else {
            letters(&element.text)
        };
        if text.is_empty() {
            return element.text.trim().is_empty() || has_children;
        }

        let control_at = |index: usize| {
            self.tree
                .elements
                .get(index)
                .filter(|other| other.is_control())
        };
        let mut around = self.hierarchy.ancestors(index).filter_map(control_at);
        if around.any(|control| letters(control.name()).contains(&text)) {
            return true;
        }
        if element.role == "heading" {
            return false;
        }
        let mut beside = (index.saturating_sub(1)..index + 3).filter_map(control_at);
        if beside.any(|control| control.field.is_some() && letters(&control.label) == text) {
            return true;
        }
        let inside = subtree.skip(1).filter_map(control_at);
        let text_inside: String = inside.map(|control| letters(control.name())).collect();
        text_inside == text
    }

    /// Whether the element is a nameless box that is clickable only because it holds controls.
    fn is_wrapper(&self, index: usize) -> bool {
        let element = &self.tree.elements[index];
        if element.role != "generic" || !element.name().is_empty() || element.scrollable {
            return false;
        }
        let descendants = &self.tree.elements[self.hierarchy.subtree(index)][1..];
        descendants.iter().any(Element::is_control)
    }
}

fn join_row(parts: &[Entry]) -> Entry {
    let mut row = parts[0].clone();
    for part in &parts[1..] {
        row.text.push_str(" | ");
        row.text.push_str(&part.text);
        row.number = row.number.or(part.number);
        row.kind = row.kind.min(part.kind);
        row.visibility = row.visibility.min(part.visibility);
        row.ticking |= part.ticking;
    }
    row
}

fn letters(text: &str) -> String {
    fold(text)
        .chars()
        .filter(|character| character.is_alphanumeric())
        .collect()
}

/// Returns the element's outline line with its texts cut to `width`. Text from the app is quoted.
fn clipped_line(element: &Element, width: usize) -> Option<String> {
    let text = if element.label.contains(&element.text) {
        String::new()
    } else {
        clip(&element.text, width)
    };
    outline::line(&Element {
        label: clip(&element.label, width),
        text,
        value: element.value.as_ref().map(|value| clip(value, width)),
        ..element.clone()
    })
}

/// Formats an element that has no ref, as in `heading "Users"` or `"Saved"`.
fn text_line(element: &Element, width: usize) -> Option<String> {
    let line = clipped_line(element, width)?;
    if PLAIN_ROLES.contains(&element.role.as_str())
        && let Some(without_role) = line.strip_prefix(&format!("{} ", element.role))
    {
        return Some(without_role.to_owned());
    }
    Some(line)
}

/// Formats an element that has a ref, as in `@4 checkbox "Remember me" checked`.
fn control_line(tree: &Tree, index: usize, number: u32, width: usize) -> String {
    let element = &tree.elements[index];
    let description = clipped_line(element, width).unwrap_or_else(|| element.role.clone());
    let mut line = format!("@{number} {description}");
    if element.name().is_empty() {
        let attributes = [
            ("id", &element.test_id),
            ("id", &element.id),
            ("href", &element.href),
        ];
        if let Some((name, value)) = attributes.into_iter().find(|(_, value)| !value.is_empty()) {
            line += &format!(" {name}={:?}", clip(value, width));
        }
        if element.is_control()
            && let Some(text) = nearby_text(tree, index)
        {
            line += &format!(" near={:?}", clip(&text, width / 2));
        }
    }
    // The options of an open list have lines of their own.
    if let Some(field) = &element.field
        && element.role != "listbox"
        && !field.options.is_empty()
    {
        let listed: Vec<String> = field
            .options
            .iter()
            .take(MAX_OPTIONS)
            .map(|option| clip(option, width / 2))
            .collect();
        line += &format!(" options={listed:?}");
        if field.options.len() > MAX_OPTIONS {
            line += &format!(" +{}", field.options.len() - MAX_OPTIONS);
        }
    }
    if element.scrollable && !element.editable {
        line.push_str(" scrollable");
    }
    line
}
