//! The parameters of the steps that give a variable its value.

use std::collections::BTreeMap;

use retap_store::{Action, PageScript, UNIQUE, ValueSource};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::Error as _;

use crate::script::document::Problem;
use crate::script::pattern::regex;
use crate::script::selector::{Selector, locator, non_empty};
use crate::script::variables::{DOLLAR, is_name_character};

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Read {
    target: Option<Selector>,
    /// What to read in place of an element.
    from: Option<PagePart>,
    /// Read this attribute, not the text.
    attribute: Option<String>,
    /// Read this computed CSS property, not the text.
    style: Option<String>,
    /// Read how many elements match.
    #[serde(default)]
    count: bool,
    /// A regular expression. Only its first group is kept, or else its match.
    extract: Option<String>,
    /// The variable's name.
    into: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum PagePart {
    Url,
    Title,
    Clipboard,
}

impl Read {
    pub fn into_action(self) -> Result<Action, Problem> {
        let target = self.target.map(locator).transpose()?;
        let from = match (target, self.from, self.attribute, self.style, self.count) {
            (Some(target), None, None, None, false) => ValueSource::Text { target },
            (Some(target), None, None, None, true) => ValueSource::Count { target },
            (Some(target), None, Some(name), None, false) => {
                ValueSource::Attribute { target, name }
            }
            (Some(target), None, None, Some(name), false) => ValueSource::Style { target, name },
            (None, Some(PagePart::Url), None, None, false) => ValueSource::Url,
            (None, Some(PagePart::Title), None, None, false) => ValueSource::Title,
            (None, Some(PagePart::Clipboard), None, None, false) => ValueSource::Clipboard,
            _ => {
                let problem = Problem::custom("`read` needs exactly one thing to read");
                return Err(problem.hint("give `of`, with at most one of `attribute`, `style` and `count`; or give `from`"));
            }
        };
        Ok(Action::Read {
            from,
            extract: self.extract.map(regex).transpose()?,
            into: variable_name(self.into)?,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Evaluate {
    /// A JavaScript expression, or statements with a `return`.
    script: String,
    /// More values for the script's `$NAME`.
    #[serde(default)]
    with: BTreeMap<String, String>,
    /// The variable that gets the result.
    into: Option<String>,
}

impl Evaluate {
    pub fn into_action(self) -> Result<Action, Problem> {
        Ok(Action::Evaluate {
            script: PageScript {
                source: non_empty("script", self.script)?,
                variables: self.with.into_iter().collect(),
            },
            into: self.into.map(variable_name).transpose()?,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Shell {
    #[serde(alias = "run")]
    command: String,
    /// More environment variables.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The variable that gets what the command prints.
    into: Option<String>,
}

impl Shell {
    pub fn into_action(self) -> Result<Action, Problem> {
        Ok(Action::Shell {
            command: non_empty("command", self.command)?,
            env: self.env.into_iter().collect(),
            into: self.into.map(variable_name).transpose()?,
        })
    }
}

/// Validates the name of a variable that a step sets.
pub fn variable_name(written: String) -> Result<String, Problem> {
    let name = written.trim_start_matches('$');
    if name.is_empty()
        || name.starts_with(|first: char| first.is_ascii_digit())
        || !name.chars().all(is_name_character)
    {
        let problem = Problem::custom(format!("{written:?} is not a name for a variable"));
        return Err(problem.hint("write it like ORDER_ID"));
    }
    if name == UNIQUE || name == DOLLAR {
        return Err(Problem::custom(format!(
            "${name} is built in, and cannot be set"
        )));
    }
    Ok(name.to_owned())
}
