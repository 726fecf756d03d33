//! What a person did in the window.

use retap_store::{Modifier, Point, Tree};
use serde::{Deserialize, Serialize};

/// One thing that a person did, and the tab that it happened in.
#[derive(Debug)]
pub struct TabGesture {
    pub tab: String,
    pub gesture: Gesture,
}

/// A `key` tells one element from every other, for as long as its page lives.
///
/// The variants that are skipped come from the browser, and the others from `page/record/gestures.js`.
#[derive(Debug, Deserialize)]
#[serde(
    tag = "what",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Gesture {
    /// The pointer went down, or Space was pressed on a checkbox.
    Tap {
        key: String,
        spot: Spot,
        point: Option<Point>,
        #[serde(default)]
        modifiers: Vec<Modifier>,
        #[serde(default)]
        is_secondary: bool,
    },
    /// The last two taps were a double click.
    Doubled,
    /// The pointer moved this far before the last tap ended.
    Dragged {
        by: Point,
    },
    /// A field is about to be edited.
    Field {
        key: String,
        spot: Spot,
        is_multiline: bool,
    },
    /// The whole new value of such a field. It may be a password.
    Edited {
        key: String,
        value: String,
    },
    Key {
        name: String,
    },
    /// The person chose what the next click points at, or that it goes to the app again.
    Pointing {
        pointing: Option<Pointing>,
    },
    Pointed {
        pointing: Pointing,
        spot: Spot,
    },
    ChoseFile,
    /// An input went to something that the page's scripts cannot read.
    Unreadable,
    /// The page itself is about to go back or forward.
    PageTraverses,
    Undo,
    Finish,
    #[serde(skip)]
    Answered(Answer),
    /// An address was typed, or reached with Forward.
    #[serde(skip)]
    Opened {
        url: String,
    },
    #[serde(skip)]
    WentBack,
    #[serde(skip)]
    Reloaded,
    /// `url` is present if the person opened the tab, and absent if a page did.
    #[serde(skip)]
    TabOpened {
        url: Option<String>,
    },
    #[serde(skip)]
    TabClosed {
        may_be_by_script: bool,
    },
}

/// What a click is for while the person points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Pointing {
    Visible,
    Text,
    Value,
    Hover,
}

/// How a `confirm`, a `prompt` or "leave this page?" was answered.
#[derive(Debug)]
pub struct Answer {
    pub question: String,
    pub is_accepted: bool,
    /// What was entered in a `prompt`.
    pub text: Option<String>,
}

/// A screen just before an input, and the element that the input is for.
#[derive(Debug, Default, Deserialize)]
pub struct Spot {
    pub tree: Tree,
    /// `None` if nothing is listed there.
    pub element: Option<usize>,
    /// The position of each frame on the way from the tab's own document to the input's.
    pub path: Vec<i32>,
    pub frames: Vec<FrameOwner>,
}

/// A frame element, and the position of its frame among those of its document.
#[derive(Debug, Deserialize)]
pub struct FrameOwner {
    pub element: usize,
    pub position: i32,
}

impl Gesture {
    pub(super) fn spot_mut(&mut self) -> Option<&mut Spot> {
        match self {
            Self::Tap { spot, .. } | Self::Field { spot, .. } | Self::Pointed { spot, .. } => {
                Some(spot)
            }
            _ => None,
        }
    }
}
