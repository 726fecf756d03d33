//! The element model that all platforms share.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// A position in the surface's input units: CSS pixels, Android pixels or iOS points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

impl Point {
    /// Reads `120,48`.
    pub fn parse(text: &str) -> Option<Self> {
        let (x, y) = text.split_once(',')?;
        Some(Self {
            x: x.trim().parse().ok()?,
            y: y.trim().parse().ok()?,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

/// A rectangle relative to the viewport, so what is scrolled out of view lies outside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn is_empty(&self) -> bool {
        self.width <= 0 || self.height <= 0
    }

    pub fn center(&self) -> Point {
        Point {
            x: self.x.saturating_add(self.width / 2),
            y: self.y.saturating_add(self.height / 2),
        }
    }

    pub fn contains(&self, point: Point) -> bool {
        (self.x..self.x.saturating_add(self.width)).contains(&point.x)
            && (self.y..self.y.saturating_add(self.height)).contains(&point.y)
    }

    /// The part inside a viewport, if any.
    pub fn visible_in(&self, viewport: Size) -> Option<Rect> {
        let x = self.x.max(0);
        let y = self.y.max(0);
        let right = self.x.saturating_add(self.width).min(viewport.width as i32);
        let bottom = self
            .y
            .saturating_add(self.height)
            .min(viewport.height as i32);
        let part = Rect {
            x,
            y,
            width: right.saturating_sub(x),
            height: bottom.saturating_sub(y),
        };
        if part.is_empty() { None } else { Some(part) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Element {
    /// Elements are listed parent first, so depth alone gives the shape of the tree.
    pub depth: u32,
    /// An ARIA role on every platform; `text` for plain text and `generic` for a mere container.
    pub role: String,
    /// The DOM id, resource id or accessibility identifier.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub test_id: String,
    /// The accessible name.
    #[serde(skip_serializing_if = "is_default")]
    pub label: String,
    /// Android's content description, which is also the label.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// The text it shows, without that of descendants which are listed themselves, unless they are part of its line.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// The view has no text of its own, and `text` is taken from its description, as in a Flutter app.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub text_is_description: bool,
    /// A field's content; bullets if it is secure.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<String>,
    pub bounds: Rect,
    pub enabled: bool,
    /// In the viewport, and not known to be covered.
    pub hittable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub focused: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub scrollable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub secure: bool,
    /// Reacts to a tap, by its role or by other signs.
    #[serde(skip_serializing_if = "is_default")]
    pub clickable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub long_clickable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub focusable: bool,
    /// Takes typed text.
    #[serde(skip_serializing_if = "is_default")]
    pub editable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub checked: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub expanded: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub selected: bool,
    /// Seen to change by itself, like a clock.
    #[serde(skip_serializing_if = "is_default")]
    pub ticking: bool,
    /// Its text is part of an ancestor's `text` too, as a link's is of its sentence.
    #[serde(skip_serializing_if = "is_default")]
    pub inline: bool,
    /// The HTML tag or the native widget class.
    #[serde(skip_serializing_if = "is_default")]
    pub class: String,
    /// Where a link leads or a form is sent.
    #[serde(skip_serializing_if = "is_default")]
    pub href: String,
    #[serde(skip_serializing_if = "is_default")]
    pub field: Option<Box<Field>>,
    /// Those of the run's CSS selectors that it matches.
    #[serde(skip_serializing_if = "is_default")]
    pub css: Vec<String>,
    /// Some of its text, or of the elements inside it, was not read.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// Present if characters of an icon font were left out of its names.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub with_icons: Option<Box<NamesWithIcons>>,
}

/// An element's names as the app has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NamesWithIcons {
    pub label: String,
    pub text: String,
    pub placeholder: String,
}

/// What a form control declares about the values it takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Field {
    /// An HTML input type such as `email` or `submit`, or `select` or `textarea`.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub placeholder: String,
    /// On a device that reports no hints: what the field showed before retap typed, which is its hint if it was empty.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub possible_hint: String,
    #[serde(skip_serializing_if = "is_default")]
    pub autocomplete: String,
    #[serde(skip_serializing_if = "is_default")]
    pub required: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub pattern: String,
    #[serde(skip_serializing_if = "is_default")]
    pub min: String,
    #[serde(skip_serializing_if = "is_default")]
    pub max: String,
    #[serde(skip_serializing_if = "is_default")]
    pub step: String,
    #[serde(skip_serializing_if = "is_default")]
    pub min_length: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_length: Option<u32>,
    /// The types of file that a file input takes.
    #[serde(skip_serializing_if = "is_default")]
    pub accept: String,
    /// The labels of a select's enabled options.
    #[serde(skip_serializing_if = "is_default")]
    pub options: Vec<String>,
}

impl Element {
    /// The element's name: its label, else its text, else its placeholder.
    pub fn name(&self) -> &str {
        [&self.label, &self.text, self.placeholder()]
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or("")
    }

    pub fn placeholder(&self) -> &str {
        self.field.as_ref().map_or("", |field| &field.placeholder)
    }

    pub fn is_dialog(&self) -> bool {
        ["dialog", "alertdialog"].contains(&self.role.as_str())
    }

    pub fn is_control(&self) -> bool {
        self.clickable || self.editable || self.long_clickable
    }

    /// Whether the element is a form field. Read-only fields and selects count.
    pub fn holds_value(&self) -> bool {
        self.editable || (self.field.is_some() && self.value.is_some())
    }

    /// Describes the element for messages, as in `button "Save"`.
    pub fn summary(&self) -> String {
        let kind = if self.role == "generic" && !self.class.is_empty() {
            &self.class
        } else {
            &self.role
        };
        match (self.name(), self.id.as_str()) {
            ("", "") => kind.clone(),
            ("", id) => format!("{kind} #{id}"),
            (name, _) => format!("{kind} {:?}", name.chars().take(80).collect::<String>()),
        }
    }
}

/// One observation of a surface. An element is addressed by its index in `elements`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Tree {
    /// The URL, or `package/activity`, or the bundle id.
    pub location: String,
    pub title: String,
    pub viewport: Size,
    pub elements: Vec<Element>,
    /// A layer such as a dialog's backdrop covers the rest of the screen.
    #[serde(skip_serializing_if = "is_default")]
    pub overlaid: bool,
    /// The surface held more elements than retap reads.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// What the unread part was searched for. Every element that bears one of these is listed.
    #[serde(skip_serializing_if = "is_default")]
    pub searched: Vec<SearchTerm>,
    /// The HTTP status of the page, if it is 400 or more.
    #[serde(skip_serializing_if = "is_default")]
    pub error_status: Option<u16>,
}

/// Something to search a screen for when it is too large to read whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SearchTerm {
    /// Some words of a text or a name, or an id.
    Text(String),
    Css(String),
    Role(String),
}

impl Tree {
    /// Whether the surface holds elements or text that were not read.
    pub fn is_partial(&self) -> bool {
        self.truncated || self.elements.iter().any(|element| element.truncated)
    }

    /// The index of each element's parent.
    pub fn parents(&self) -> Vec<Option<usize>> {
        let mut parents = Vec::with_capacity(self.elements.len());
        let mut ancestors: Vec<usize> = Vec::new();
        for (index, element) in self.elements.iter().enumerate() {
            let ancestor_count =
                ancestors.partition_point(|&outer| self.elements[outer].depth < element.depth);
            ancestors.truncate(ancestor_count);
            parents.push(ancestors.last().copied());
            ancestors.push(index);
        }
        parents
    }

    /// The element's content. For a field that is its value alone, without its hint or its other
    /// options.
    pub fn content_of(&self, index: usize) -> String {
        let element = &self.elements[index];
        if element.holds_value() {
            return element.value.clone().unwrap_or_default();
        }
        self.text_of(index)
    }

    /// On Android, the package in front and the whole class name of its activity.
    pub fn activity(&self) -> Option<(&str, &str)> {
        let is_url = self.location.contains(':');
        if is_url {
            return None;
        }
        self.location.split_once('/')
    }

    /// The indexes of everything inside an element.
    pub fn descendants(&self, index: usize) -> Range<usize> {
        let depth = self.elements[index].depth;
        let count = self.elements[index + 1..]
            .iter()
            .take_while(|element| element.depth > depth)
            .count();
        index + 1..index + 1 + count
    }

    /// The indexes of an element's ancestors, nearest first.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        let mut depth = self.elements[index].depth;
        (0..index).rev().filter(move |&earlier| {
            let is_ancestor = self.elements[earlier].depth < depth;
            depth = depth.min(self.elements[earlier].depth);
            is_ancestor
        })
    }

    /// All that an element and its descendants show, field contents included.
    pub fn text_of(&self, index: usize) -> String {
        let element = &self.elements[index];
        let mut parts = vec![
            element.text.as_str(),
            element.value.as_deref().unwrap_or(""),
        ];
        for descendant in &self.elements[self.descendants(index)] {
            // The text of an inline element is already part of an ancestor's text.
            if !descendant.inline {
                parts.push(&descendant.text);
            }
            parts.push(descendant.value.as_deref().unwrap_or(""));
        }
        parts.retain(|part| !part.is_empty());
        parts.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(rows: &[(u32, &str)]) -> Tree {
        let element = |&(depth, text): &(u32, &str)| Element {
            depth,
            text: text.into(),
            ..Element::default()
        };
        Tree {
            elements: rows.iter().map(element).collect(),
            ..Tree::default()
        }
    }

    #[test]
    fn depths_give_the_shape_of_the_tree() {
        let tree = tree(&[(0, ""), (1, ""), (3, ""), (1, "")]);
        assert_eq!(tree.parents(), [None, Some(0), Some(1), Some(0)]);
        assert_eq!(tree.descendants(1), 2..3);
        assert_eq!(Vec::from_iter(tree.ancestors(2)), [1, 0]);
    }

    #[test]
    fn inline_text_is_not_repeated_in_its_ancestors_text() {
        let mut tree = tree(&[(0, "Read the terms"), (1, "terms"), (1, "Next")]);
        tree.elements[1].inline = true;
        assert_eq!(tree.text_of(0), "Read the terms Next");
        assert_eq!(tree.text_of(1), "terms");
    }
}
