//! What an element offers besides a tap, as far as the platform can tell.

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Affordance {
    /// An index into the latest observation.
    pub element: usize,
    #[serde(flatten)]
    pub kind: AffordanceKind,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum AffordanceKind {
    /// Hidden controls show while the pointer rests on it.
    HoverMenu,
    /// A script listens for the pointer, perhaps only to show a tooltip.
    Hover,
    DoubleTap,
    RightTap,
    /// It can be dropped on the element at `to`.
    Drag {
        to: usize,
    },
    /// A tap on it opens a file chooser for these types.
    Upload {
        accept: String,
    },
    /// It is a link with a click handler, so a tap may not lead to its address.
    ScriptedLink,
}
