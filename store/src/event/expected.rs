//! What a step can expect of a text, a number or an element's state.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Element, is_default};

/// A text, or a regular expression for one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum TextPattern {
    Text(String),
    Regex { regex: String },
}

impl TextPattern {
    /// Returns the text, unless this is a regular expression.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Regex { .. } => None,
        }
    }
}

impl From<String> for TextPattern {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for TextPattern {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl fmt::Display for TextPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(out, "{text:?}"),
            Self::Regex { regex } => write!(out, "/{regex}/"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TextCheck {
    /// The whole text, in the same case.
    Equals(TextPattern),
    /// Whole words in any case, or a match anywhere.
    Contains(TextPattern),
    NotEquals(TextPattern),
    NotContains(TextPattern),
    /// There is a value, or there is none.
    Exists(bool),
}

impl fmt::Display for TextCheck {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equals(pattern) => write!(out, "is {pattern}"),
            Self::Contains(pattern) => write!(out, "contains {pattern}"),
            Self::NotEquals(pattern) => write!(out, "is not {pattern}"),
            Self::NotContains(pattern) => write!(out, "does not contain {pattern}"),
            Self::Exists(true) => write!(out, "exists"),
            Self::Exists(false) => write!(out, "does not exist"),
        }
    }
}

/// The least and the most that a count may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bounds {
    pub min: usize,
    pub max: Option<usize>,
}

impl Bounds {
    pub fn allow(self, count: usize) -> bool {
        count >= self.min && self.max.is_none_or(|max| count <= max)
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let min = self.min;
        match self.max {
            None => write!(out, "at least {min}"),
            Some(max) if max == min => write!(out, "{max}"),
            Some(max) if min == 0 => write!(out, "at most {max}"),
            Some(max) => write!(out, "from {min} to {max}"),
        }
    }
}

/// Each state that is given must be as given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct States {
    #[serde(skip_serializing_if = "is_default")]
    pub checked: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub focused: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub selected: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub expanded: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub editable: Option<bool>,
    /// In the viewport, and not covered.
    #[serde(skip_serializing_if = "is_default")]
    pub hittable: Option<bool>,
}

impl States {
    /// Returns an element's states. One that cannot be checked or expanded is neither checked nor unchecked.
    pub fn of(element: &Element) -> Self {
        Self {
            checked: element.checked,
            enabled: Some(element.enabled),
            focused: Some(element.focused),
            selected: Some(element.selected),
            expanded: element.expanded,
            editable: Some(element.editable && element.enabled),
            hittable: Some(element.hittable),
        }
    }

    /// Returns each state with its key in a Flow.
    pub fn named(self) -> [(&'static str, Option<bool>); 7] {
        [
            ("checked", self.checked),
            ("enabled", self.enabled),
            ("focused", self.focused),
            ("selected", self.selected),
            ("expanded", self.expanded),
            ("editable", self.editable),
            ("hittable", self.hittable),
        ]
    }

    pub fn hold_for(self, element: &Element) -> bool {
        let mut pairs = self.named().into_iter().zip(Self::of(element).named());
        pairs.all(|((_, wanted), (_, actual))| wanted.is_none() || wanted == actual)
    }
}

impl fmt::Display for States {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::new();
        for (name, state) in self.named() {
            match state {
                Some(true) => words.push(name.to_owned()),
                Some(false) => words.push(format!("not {name}")),
                None => {}
            }
        }
        out.write_str(&words.join(" and "))
    }
}
