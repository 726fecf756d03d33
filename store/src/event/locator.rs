//! How a step names an element.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LayoutTarget, States, TextPattern, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Locator {
    /// An id, a label or some text; the first of those rules that matches wins.
    Phrase(String),
    Query(Box<Query>),
    /// Only Journeys make these.
    #[schemars(skip)]
    Layout(Box<LayoutTarget>),
}

/// Every part that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The accessible name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<TextPattern>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<TextPattern>,
    /// A regular expression for its name or its text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regex: Option<String>,
    /// An id or a test id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub css: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Locator>,
    /// The whole title of the card that it belongs to, where no element holds the two together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// Something that the element holds. A phrase is some of its text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has: Option<Locator>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_not: Option<Locator>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub focused: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selected: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expanded: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub editable: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hittable: Option<bool>,
    /// Which of the matches, from 0, in document order. A negative one counts from the last, which is -1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<isize>,
    /// `label` and `text` must match whole; otherwise case is ignored, then a part will do, if nothing matches better.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exact: bool,
}

impl Locator {
    /// Formats the locator as it is written in a Flow or a session, for messages.
    pub fn to_yaml(&self) -> String {
        let quoted = |text: &String| Value::from(text.as_str()).to_string();
        let pattern = |pattern: &TextPattern| match pattern {
            TextPattern::Text(text) => quoted(text),
            TextPattern::Regex { regex } => format!("{{regex: {}}}", quoted(regex)),
        };
        let query = match self {
            Self::Phrase(phrase) => return quoted(phrase),
            Self::Layout(_) => return self.to_string(),
            Self::Query(query) => query,
        };
        let exact = if query.exact {
            Some("true".to_owned())
        } else {
            None
        };
        let parts = [
            ("role", query.role.clone()),
            ("label", query.label.as_ref().map(pattern)),
            ("text", query.text.as_ref().map(pattern)),
            ("regex", query.regex.as_ref().map(quoted)),
            ("id", query.id.as_ref().map(quoted)),
            ("css", query.css.as_ref().map(quoted)),
            ("exact", exact),
            ("after", query.after.as_ref().map(quoted)),
            ("index", query.index.map(|index| index.to_string())),
            ("has", query.has.as_ref().map(Self::to_yaml)),
            ("hasNot", query.has_not.as_ref().map(Self::to_yaml)),
            ("within", query.within.as_ref().map(Self::to_yaml)),
        ];
        let mut given = Vec::new();
        for (key, value) in parts {
            if let Some(value) = value {
                given.push(format!("{key}: {value}"));
            }
        }
        for (key, state) in query.states().named() {
            if let Some(state) = state {
                given.push(format!("{key}: {state}"));
            }
        }
        format!("{{{}}}", given.join(", "))
    }

    /// The CSS selectors that an observation must answer before this can be resolved.
    pub fn css_selectors(&self) -> Vec<&str> {
        let Self::Query(query) = self else {
            return Vec::new();
        };
        let mut selectors = Vec::new();
        if let Some(css) = &query.css {
            selectors.push(css.as_str());
        }
        for inner in query.inner_locators() {
            selectors.extend(inner.css_selectors());
        }
        selectors
    }
}

impl Query {
    pub fn states(&self) -> States {
        States {
            checked: self.checked,
            enabled: self.enabled,
            focused: self.focused,
            selected: self.selected,
            expanded: self.expanded,
            editable: self.editable,
            hittable: self.hittable,
        }
    }

    /// Whether a match depends on what an element says or holds, and not only on its kind.
    pub fn depends_on_text(&self) -> bool {
        let has_name = self.label.is_some() || self.text.is_some() || self.regex.is_some();
        has_name || self.has.is_some() || self.has_not.is_some()
    }

    /// Its `label` and its `text`, except for regular expressions.
    pub fn plain_names(&self) -> impl Iterator<Item = &str> {
        let names = [&self.label, &self.text].into_iter().flatten();
        names.filter_map(TextPattern::as_text)
    }

    /// The locators that it is made of.
    pub fn inner_locators(&self) -> impl Iterator<Item = &Locator> {
        [&self.within, &self.has, &self.has_not]
            .into_iter()
            .flatten()
    }
}

impl From<Query> for Locator {
    fn from(query: Query) -> Self {
        Self::Query(Box::new(query))
    }
}

impl From<&str> for Locator {
    fn from(phrase: &str) -> Self {
        Self::Phrase(phrase.to_owned())
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = match self {
            Self::Phrase(phrase) => return write!(formatter, "{phrase:?}"),
            Self::Layout(target) => return target.layout.fmt(formatter),
            Self::Query(query) => query,
        };
        let states = if is_default(&query.states()) {
            None
        } else {
            Some(format!("({})", query.states()))
        };
        let parts = [
            query.role.clone(),
            query.label.as_ref().map(TextPattern::to_string),
            query.text.as_ref().map(|text| format!("showing {text}")),
            query.regex.as_ref().map(|regex| format!("/{regex}/")),
            query.id.as_ref().map(|id| format!("#{id}")),
            query.css.as_ref().map(|css| format!("`{css}`")),
            states,
            query.has.as_ref().map(|inner| format!("with {inner}")),
            query
                .has_not
                .as_ref()
                .map(|inner| format!("without {inner}")),
            query.index.map(|index| format!("[{index}]")),
            query.after.as_ref().map(|title| format!("after {title:?}")),
            query.within.as_ref().map(|within| format!("in {within}")),
        ];
        formatter.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_query_is_written_as_a_flow_takes_it() {
        let form = Query {
            css: Some("form".into()),
            ..Query::default()
        };
        let locator = Locator::from(Query {
            label: Some("Save".into()),
            exact: true,
            within: Some(form.into()),
            ..Query::default()
        });
        assert_eq!(
            locator.to_yaml(),
            r#"{label: "Save", exact: true, within: {css: "form"}}"#
        );
        assert_eq!(locator.css_selectors(), ["form"]);
    }
}
