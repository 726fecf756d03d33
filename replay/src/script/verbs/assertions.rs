//! The parameters of the assertions that compare a value.

use std::collections::BTreeMap;

use retap_store::{Action, PageScript, States, TextCheck, TextPattern};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::Error as _;

use crate::script::document::{Problem, TextOr};
use crate::script::pattern::{Pattern, bounds, non_empty_pattern, pattern, with_text_check};
use crate::script::selector::{Selector, locator, non_empty, optional_locator};

fn required(check: Option<TextCheck>) -> Result<TextCheck, Problem> {
    check.ok_or_else(|| {
        Problem::custom("`contains` is missing")
            .hint("give `equals`, `contains`, `notEquals` or `notContains`")
    })
}

with_text_check!(OfText {
    target: Selector,
    /// Another name for `contains`.
    #[schemars(skip)]
    value: Option<String>,
});

impl OfText {
    pub fn into_action(mut self) -> Result<Action, Problem> {
        if self.contains.is_none() && self.equals.is_none() {
            self.contains = self.value.take().map(TextOr::Text);
        }
        Ok(Action::AssertText {
            check: required(self.take_check()?)?,
            target: locator(self.target)?,
        })
    }
}

with_text_check!(OfValue { target: Selector });

impl OfValue {
    pub fn into_action(mut self) -> Result<Action, Problem> {
        Ok(Action::AssertValue {
            check: required(self.take_check()?)?,
            target: locator(self.target)?,
        })
    }
}

with_text_check!(OfProperty {
    target: Selector,
    name: String,
    /// Whether the element has it at all.
    exists: Option<bool>,
});

impl OfProperty {
    fn check(&mut self) -> Result<TextCheck, Problem> {
        match (self.take_check()?, self.exists) {
            (None, Some(exists)) => Ok(TextCheck::Exists(exists)),
            (check, None) => required(check),
            (Some(_), Some(_)) => Err(Problem::custom(
                "`exists` cannot be combined with another check",
            )),
        }
    }

    pub fn into_attribute_action(mut self) -> Result<Action, Problem> {
        Ok(Action::AssertAttribute {
            check: self.check()?,
            target: locator(self.target)?,
            name: non_empty("name", self.name)?,
        })
    }

    pub fn into_style_action(mut self) -> Result<Action, Problem> {
        Ok(Action::AssertStyle {
            check: self.check()?,
            target: locator(self.target)?,
            name: non_empty("name", self.name)?,
        })
    }
}

with_text_check!(OnlyCheck {});

impl OnlyCheck {
    pub fn into_check(mut self) -> Result<TextCheck, Problem> {
        required(self.take_check()?)
    }
}

with_text_check!(OfVariables { value: String });

impl OfVariables {
    pub fn into_action(mut self) -> Result<Action, Problem> {
        Ok(Action::AssertThat {
            check: required(self.take_check()?)?,
            value: self.value,
        })
    }
}

with_text_check!(OfScript {
    script: String,
    /// More values for the script's `$NAME`.
    #[serde(default)]
    with: BTreeMap<String, String>,
});

impl OfScript {
    pub fn into_action(mut self) -> Result<Action, Problem> {
        Ok(Action::AssertScript {
            check: self
                .take_check()?
                .unwrap_or(TextCheck::Equals("true".into())),
            script: PageScript {
                source: non_empty("script", self.script)?,
                variables: self.with.into_iter().collect(),
            },
        })
    }
}

with_text_check!(OfDownload { name: Option<Pattern>, });

impl OfDownload {
    pub fn into_action(mut self) -> Result<Action, Problem> {
        Ok(Action::AssertDownload {
            content: self.take_check()?,
            name: self
                .name
                .map(|name| non_empty_pattern("name", name))
                .transpose()?,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct OfCount {
    target: Selector,
    equals: Option<usize>,
    min: Option<usize>,
    max: Option<usize>,
}

impl OfCount {
    pub fn into_action(self) -> Result<Action, Problem> {
        let Some(count) = bounds(self.equals, self.min, self.max)? else {
            return Err(
                Problem::custom("`equals` is missing").hint("give `equals`, or `min` and `max`")
            );
        };
        Ok(Action::AssertCount {
            target: locator(self.target)?,
            count,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct OfList {
    target: Selector,
    /// The whole text of each match, in order.
    equals: Vec<Pattern>,
}

impl OfList {
    pub fn into_action(self) -> Result<Action, Problem> {
        let items: Result<Vec<TextPattern>, Problem> =
            self.equals.into_iter().map(pattern).collect();
        Ok(Action::AssertList {
            target: locator(self.target)?,
            items: items?,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct OfState {
    target: Selector,
    checked: Option<bool>,
    enabled: Option<bool>,
    focused: Option<bool>,
    selected: Option<bool>,
    expanded: Option<bool>,
    editable: Option<bool>,
    /// In the viewport, and not covered.
    hittable: Option<bool>,
}

impl OfState {
    pub fn into_action(self) -> Result<Action, Problem> {
        let states = States {
            checked: self.checked,
            enabled: self.enabled,
            focused: self.focused,
            selected: self.selected,
            expanded: self.expanded,
            editable: self.editable,
            hittable: self.hittable,
        };
        if states == States::default() {
            let problem = Problem::custom("the step names no state");
            return Err(
                problem.hint("write it like `assert_state: {of: Remember me, checked: true}`")
            );
        }
        Ok(Action::AssertState {
            target: locator(self.target)?,
            states,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct OfScreenshot {
    name: String,
    /// The element to compare; absent, the whole viewport.
    target: Option<Selector>,
    /// Elements to paint over, such as a clock.
    #[serde(default)]
    mask: Vec<Selector>,
    /// How many pixels may differ.
    #[serde(default)]
    tolerance: u32,
}

impl OfScreenshot {
    /// The compiler adds the baseline's path.
    pub fn into_action(self) -> Result<Action, Problem> {
        Ok(Action::AssertScreenshot {
            name: non_empty("name", self.name)?,
            baseline: String::new(),
            target: optional_locator(self.target)?,
            masks: self
                .mask
                .into_iter()
                .map(locator)
                .collect::<Result<_, _>>()?,
            tolerance: self.tolerance,
        })
    }
}
