//! Lists the elements of a tree as `look` shows them.

use retap_engine::screen::outline;
use retap_store::{Rect, Tree, is_default};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ElementView {
    /// How many of the listed elements it lies inside.
    pub depth: usize,
    pub role: String,
    /// Its id, or else its test id.
    pub id: String,
    pub label: String,
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub checked: Option<bool>,
    pub bounds: Rect,
    pub enabled: bool,
    pub hittable: bool,
    pub focused: bool,
    pub scrollable: bool,
    pub secure: bool,
    pub clickable: bool,
    pub editable: bool,
    /// As in `checkbox "Remember me" checked`.
    #[serde(skip)]
    pub line: String,
}

/// Returns every element that shows or does something, each parent before its children.
pub(crate) fn of(tree: &Tree) -> Vec<ElementView> {
    let view = |line: outline::Line| {
        let element = tree.elements[line.element].clone();
        ElementView {
            depth: line.depth,
            role: element.role,
            id: if element.id.is_empty() {
                element.test_id
            } else {
                element.id
            },
            label: element.label,
            text: element.text,
            value: element.value,
            checked: element.checked,
            bounds: element.bounds,
            enabled: element.enabled,
            hittable: element.hittable,
            focused: element.focused,
            scrollable: element.scrollable,
            secure: element.secure,
            clickable: element.clickable,
            editable: element.editable,
            line: line.text,
        }
    };
    outline::lines(tree).into_iter().map(view).collect()
}
