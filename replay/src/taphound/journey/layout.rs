//! An observation as TapHound's nested layout, and locators for its elements.

use retap_engine::screen::locate::layout::{self, candidates, children};
use retap_store::{Evidence, LayoutLocator, Point, Tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edges {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

pub fn layout_of(tree: &Tree) -> Vec<LayoutElement> {
    (0..tree.elements.len())
        .filter(|&index| tree.elements[index].depth == 0)
        .map(|root| nested(tree, root))
        .collect()
}

fn nested(tree: &Tree, index: usize) -> LayoutElement {
    let element = &tree.elements[index];
    let area = Some(element.bounds).filter(|bounds| !bounds.is_empty());
    let middle = |start: i32, length: i32| start.saturating_add(length / 2 + length % 2);
    LayoutElement {
        id: format!("ui-{index}"),
        window_id: None,
        resource_id: present(layout::resource_id(element)),
        text: present(layout::text(element)),
        content_description: present(&element.description),
        clickable: Some(element.clickable),
        long_clickable: Some(element.long_clickable),
        scrollable: Some(element.scrollable),
        focusable: Some(element.focusable),
        focused: Some(element.focused),
        enabled: element.enabled,
        center: area.map(|it| Point {
            x: middle(it.x, it.width),
            y: middle(it.y, it.height),
        }),
        bounds: area.map(|it| Edges {
            left: it.x,
            top: it.y,
            right: it.x.saturating_add(it.width),
            bottom: it.y.saturating_add(it.height),
        }),
        children: children(tree, index)
            .map(|child| nested(tree, child))
            .collect(),
    }
}

fn present(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// The plainest locator that means the element alone, with an index and evidence only as a last resort.
/// `None` if it has no id, text or description that a locator can spell.
pub fn locator_for(tree: &Tree, index: usize) -> Option<LayoutLocator> {
    let element = &tree.elements[index];
    let spelt = |text: &str| present(text).filter(|text| text.trim() == text);
    let none = LayoutLocator::default;
    let resource_id = spelt(layout::resource_id(element));
    // What a field holds is no name for it.
    let (text, content_description) = (spelt(&element.text), spelt(&element.description));
    let options = [
        resource_id.clone().map(|id| LayoutLocator {
            resource_id: Some(id),
            ..none()
        }),
        content_description.map(|it| LayoutLocator {
            content_description: Some(it),
            ..none()
        }),
        text.clone().map(|text| LayoutLocator {
            text: Some(text),
            ..none()
        }),
        resource_id.zip(text).map(|(id, text)| LayoutLocator {
            resource_id: Some(id),
            text: Some(text),
            ..none()
        }),
    ];
    let matched = |locator: LayoutLocator| {
        (
            candidates(&locator, tree, 0..tree.elements.len()).0,
            locator,
        )
    };
    let (found, locator) = options
        .into_iter()
        .flatten()
        .map(matched)
        .min_by_key(|(found, _)| found.len())?;
    if found == [index] {
        return Some(locator);
    }
    let evidence = Evidence {
        version: 1,
        semantic_sha256: layout::evidence_of(tree, index),
    };
    Some(LayoutLocator {
        index: Some(found.iter().position(|&it| it == index)?),
        evidence: Some(evidence),
        ..locator
    })
}
