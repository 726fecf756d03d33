//! The values that a run reads from its app, and the variables that hold them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::action_text::MAX_CODE_SHOWN;
use super::{Locator, is_default};
use crate::support::Hash;
use crate::support::text::clip;

/// The variable that has another value in every run.
pub const UNIQUE: &str = "UNIQUE";

/// The first character of a [`variable_marker`].
pub const MARKER_START: char = '⟦';

/// Returns the text that stands for a variable in a step until the run knows its value.
pub fn variable_marker(name: &str) -> String {
    format!("{MARKER_START}${name}⟧")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ValueSource {
    /// An element's text, or a field's value.
    Text {
        target: Locator,
    },
    Count {
        target: Locator,
    },
    Attribute {
        target: Locator,
        name: String,
    },
    Style {
        target: Locator,
        name: String,
    },
    Url,
    Title,
    Clipboard,
    Script {
        script: PageScript,
    },
}

impl fmt::Display for ValueSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { target } => target.fmt(out),
            Self::Count { target } => write!(out, "the count of {target}"),
            Self::Attribute { target, name } => write!(out, "the attribute {name} of {target}"),
            Self::Style { target, name } => write!(out, "the style {name} of {target}"),
            Self::Url => write!(out, "the URL"),
            Self::Title => write!(out, "the title"),
            Self::Clipboard => write!(out, "the clipboard"),
            Self::Script { script } => write!(out, "the result of {script}"),
        }
    }
}

/// JavaScript for the page to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PageScript {
    pub source: String,
    /// The name and the value of each `$NAME` in the source. They are kept apart from it, because they must be
    /// escaped on the way in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: Vec<(String, String)>,
}

impl fmt::Display for PageScript {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<&str> = self.source.split_whitespace().collect();
        write!(out, "`{}`", clip(&words.join(" "), MAX_CODE_SHOWN))
    }
}

/// The two pictures that an `assert_screenshot` step compared, as PNG blobs with their masks painted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComparedPictures {
    /// Absent if no picture had been accepted yet.
    pub baseline: Option<Hash>,
    pub actual: Hash,
}
