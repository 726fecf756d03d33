//! How a step names an element.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LayoutTarget, is_default};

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
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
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
    /// Which of the matches, from 0, in document order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// `label` and `text` must match whole; otherwise case is ignored, then a part will do, if nothing matches better.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exact: bool,
}

impl Locator {
    /// Formats the locator as it is written in a Flow or a session, for messages.
    pub fn to_yaml(&self) -> String {
        let quoted = |text: &String| Value::from(text.as_str()).to_string();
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
            ("label", query.label.as_ref().map(quoted)),
            ("text", query.text.as_ref().map(quoted)),
            ("id", query.id.as_ref().map(quoted)),
            ("css", query.css.as_ref().map(quoted)),
            ("exact", exact),
            ("after", query.after.as_ref().map(quoted)),
            ("index", query.index.map(|index| index.to_string())),
            ("within", query.within.as_ref().map(Self::to_yaml)),
        ];
        let mut given = Vec::new();
        for (key, value) in parts {
            if let Some(value) = value {
                given.push(format!("{key}: {value}"));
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
        if let Some(within) = &query.within {
            selectors.extend(within.css_selectors());
        }
        selectors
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
        let parts = [
            query.role.clone(),
            query.label.as_ref().map(|label| format!("{label:?}")),
            query.text.as_ref().map(|text| format!("showing {text:?}")),
            query.id.as_ref().map(|id| format!("#{id}")),
            query.css.as_ref().map(|css| format!("`{css}`")),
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
