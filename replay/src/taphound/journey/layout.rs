//! Converts an observation into TapHound's nested layout, and builds locators for its elements.

use retap_engine::screen::locate::layout::{self, candidates, children};
use retap_store::{Element, Evidence, LayoutLocator, Point, Tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An element of TapHound's layout, with the elements inside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LayoutElement {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clickable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_clickable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scrollable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focusable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focused: Option<bool>,
    pub enabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub center: Option<Point>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<Edges>,
    #[serde(default)]
    pub children: Vec<LayoutElement>,
}

/// An element's bounds, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edges {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

/// Returns the tree's roots, each with its descendants nested inside it.
pub fn layout_of(tree: &Tree) -> Vec<LayoutElement> {
    (0..tree.elements.len())
        .filter(|&index| tree.elements[index].depth == 0)
        .map(|root| nested(tree, root))
        .collect()
}

fn nested(tree: &Tree, index: usize) -> LayoutElement {
    let element = &tree.elements[index];
    LayoutElement {
        id: format!("ui-{index}"),
        window_id: None,
        resource_id: non_empty(layout::resource_id(element)),
        text: non_empty(layout::text(element)),
        content_description: non_empty(&element.description),
        clickable: Some(element.clickable),
        long_clickable: Some(element.long_clickable),
        scrollable: Some(element.scrollable),
        focusable: Some(element.focusable),
        focused: Some(element.focused),
        enabled: element.enabled,
        center: center_of(element),
        bounds: edges_of(element),
        children: children(tree, index)
            .map(|child| nested(tree, child))
            .collect(),
    }
}

/// Returns the element's center, rounded up, or `None` if it has no area.
fn center_of(element: &Element) -> Option<Point> {
    let bounds = element.bounds;
    if bounds.is_empty() {
        return None;
    }
    let middle = |start: i32, length: i32| start.saturating_add(length / 2 + length % 2);
    Some(Point {
        x: middle(bounds.x, bounds.width),
        y: middle(bounds.y, bounds.height),
    })
}

fn edges_of(element: &Element) -> Option<Edges> {
    let bounds = element.bounds;
    if bounds.is_empty() {
        return None;
    }
    Some(Edges {
        left: bounds.x,
        top: bounds.y,
        right: bounds.x.saturating_add(bounds.width),
        bottom: bounds.y.saturating_add(bounds.height),
    })
}

fn non_empty(text: &str) -> Option<String> {
    if text.is_empty() {
        None
    } else {
        Some(text.to_owned())
    }
}

/// Returns the simplest locator that matches only this element.
///
/// An index and evidence are added only as a last resort. The result is `None` if the element has no
/// id, text or description that a locator can hold.
pub fn locator_for(tree: &Tree, index: usize) -> Option<LayoutLocator> {
    let with_matches = |locator: LayoutLocator| {
        let matches = candidates(&locator, tree, 0..tree.elements.len()).0;
        (locator, matches)
    };
    let (locator, matches) = possible_locators(&tree.elements[index])
        .into_iter()
        .map(with_matches)
        .min_by_key(|(_, matches)| matches.len())?;
    if matches == [index] {
        return Some(locator);
    }
    let position = matches.iter().position(|&matched| matched == index)?;
    let evidence = Evidence {
        version: 1,
        semantic_sha256: layout::evidence_of(tree, index),
    };
    Some(LayoutLocator {
        index: Some(position),
        evidence: Some(evidence),
        ..locator
    })
}

/// Returns the locators that could name an element, in order of preference.
fn possible_locators(element: &Element) -> Vec<LayoutLocator> {
    let resource_id = locator_value(layout::resource_id(element));
    let content_description = locator_value(&element.description);
    // This is not `layout::text`, because what was typed into a field does not identify the field.
    let text = if element.text_is_description {
        None
    } else {
        locator_value(&element.text)
    };

    let mut locators = Vec::new();
    if resource_id.is_some() {
        locators.push(LayoutLocator {
            resource_id: resource_id.clone(),
            ..LayoutLocator::default()
        });
    }
    if content_description.is_some() {
        locators.push(LayoutLocator {
            content_description,
            ..LayoutLocator::default()
        });
    }
    if text.is_some() {
        locators.push(LayoutLocator {
            text: text.clone(),
            ..LayoutLocator::default()
        });
    }
    if resource_id.is_some() && text.is_some() {
        locators.push(LayoutLocator {
            resource_id,
            text,
            ..LayoutLocator::default()
        });
    }
    locators
}

/// Returns `text` if a locator can hold it. Locators are trimmed when read, so padded text cannot match.
fn locator_value(text: &str) -> Option<String> {
    if text.trim() == text {
        non_empty(text)
    } else {
        None
    }
}
