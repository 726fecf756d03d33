//! The inputs that are sent to a surface, and the surface's reports of its readiness.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Direction, Locator, PageScript, Point, Rect, TextPattern, is_default};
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
    /// Any press of a pointer's button other than a plain tap.
    Click {
        point: Point,
        #[serde(rename = "kind")]
        click: Click,
        #[serde(default, skip_serializing_if = "is_default")]
        modifiers: Vec<Modifier>,
    },
    SetClipboard {
        text: String,
    },
    /// Opens a URL or a path in a new tab, which is driven from then on.
    NewTab {
        url: String,
    },
    SwitchTab {
        tab: TabChoice,
    },
    CloseTab,
    /// Runs a script in the page. Its result comes back as text.
    Evaluate {
        script: PageScript,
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
        /// The finger first rests for a long press, which is how a touch screen picks something up.
        #[serde(default, skip_serializing_if = "is_default")]
        picks_up: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Click {
    Single,
    Double,
    /// The right button of a mouse.
    Secondary,
}

/// A key that is held down during a tap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Modifier {
    Shift,
    Control,
    Alt,
    Meta,
    /// Meta on macOS, and Control elsewhere.
    ControlOrMeta,
}

impl Modifier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shift => "Shift",
            Self::Control => "Control",
            Self::Alt => "Alt",
            Self::Meta => "Meta",
            Self::ControlOrMeta => "ControlOrMeta",
        }
    }
}

/// One of the open tabs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TabChoice {
    /// In the order of opening, from 0. A negative one counts from the newest, which is -1.
    Index(i32),
    /// Whole words of its title.
    Title(TextPattern),
    Url(TextPattern),
}

impl fmt::Display for TabChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(out, "tab {index}"),
            Self::Title(title) => write!(out, "the tab titled {title}"),
            Self::Url(url) => write!(out, "the tab at {url}"),
        }
    }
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
    /// A notification banner covers it, and will go away by itself.
    UnderBanner,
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
