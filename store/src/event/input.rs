//! The inputs that are sent to a surface, and the surface's reports of its readiness.

use serde::{Deserialize, Serialize};

use super::{Direction, Locator, Point, Rect, is_default};
use crate::support::Hash;

/// One thing for a driver to do. `element` is an index into the latest observation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Input {
    Launch {
        reset: bool,
    },
    Open {
        url: String,
    },
    Reload,
    Back,
    HideKeyboard,
    Tap {
        point: Point,
    },
    LongPress {
        point: Point,
        duration_ms: u64,
    },
    Hover {
        point: Point,
    },
    /// Focuses the element at `point` and replaces its content.
    Fill {
        element: usize,
        point: Point,
        text: String,
    },
    /// Types at the current focus.
    Text {
        text: String,
    },
    Select {
        element: usize,
        option: String,
    },
    Upload {
        element: usize,
        point: Point,
        files: Vec<String>,
    },
    /// Presses a key, after focusing `element` if there is one.
    Key {
        key: String,
        element: Option<usize>,
    },
    /// Scrolls `element`, which occupies `area`, or else the whole surface.
    Scroll {
        direction: Direction,
        element: Option<usize>,
        area: Rect,
    },
    /// Scrolls virtualised lists until one shows all these texts, or until a time limit.
    SeekInLists {
        texts: Vec<String>,
    },
    Drag {
        from: Point,
        to: Point,
        duration_ms: u64,
    },
}

/// The element that an input was aimed at, with enough to find it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InputTarget {
    /// The `seq` of the observation in which it was found.
    pub observation: u64,
    pub element: usize,
    /// A locator that matches only this element in that observation. It may differ from the step's
    /// own.
    pub locator: Locator,
    pub role: String,
    pub label: String,
    pub bounds: Rect,
    /// What the step's locator matched, if it gave only a part of a name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial_match: Option<String>,
}

/// Whether an element can take input now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Aim {
    Ready {
        point: Point,
    },
    /// `reason` completes a sentence about the element, as in `is covered by dialog "Cookies"`.
    Blocked {
        reason: String,
    },
    /// The on-screen keyboard covers it.
    UnderKeyboard,
    /// The observation is out of date.
    Stale,
}

/// One sample of whether a surface is idle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct IdleSample {
    /// What is under way, as in `request GET /api/rows`.
    #[serde(skip_serializing_if = "is_default")]
    pub busy: Vec<String>,
    /// A hash of the screen, for a surface that cannot report what is under way. It is equal in two
    /// samples if nothing changed between them.
    #[serde(skip_serializing_if = "is_default")]
    pub fingerprint: Option<Hash>,
}
