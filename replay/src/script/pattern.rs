//! Reads a text that may be a regular expression, and the checks that a text can be put to.

use regex::Regex;
use retap_store::{Bounds, TextPattern};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::Error as _;

use super::document::{Problem, TextOr};
use super::selector::non_empty;

/// A text, or `{regex: ...}`.
pub type Pattern = TextOr<RegexMap>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegexMap {
    /// A regular expression. Begin it with `(?i)` to ignore case.
    regex: String,
}

pub fn pattern(written: Pattern) -> Result<TextPattern, Problem> {
    match written {
        TextOr::Text(text) => Ok(TextPattern::Text(text)),
        TextOr::Other(map) => Ok(TextPattern::Regex {
            regex: regex(map.regex)?,
        }),
    }
}

pub fn non_empty_pattern(key: &str, written: Pattern) -> Result<TextPattern, Problem> {
    match pattern(written)? {
        TextPattern::Text(text) => Ok(TextPattern::Text(non_empty(key, text)?)),
        regex => Ok(regex),
    }
}

/// Refuses a regular expression that is empty or invalid.
pub fn regex(source: String) -> Result<String, Problem> {
    let source = non_empty("regex", source)?;
    let Err(error) = Regex::new(&source) else {
        return Ok(source);
    };
    let explanation = error.to_string();
    let cause = explanation
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    let problem = Problem::custom(format!(
        "/{source}/ is not a valid regular expression: {cause}"
    ));
    Err(problem.hint("write it in single quotes, without slashes, look-around or back-references"))
}

/// Reads the `equals`, `min` and `max` of a count. Returns `None` if all are absent.
pub fn bounds(
    equals: Option<usize>,
    min: Option<usize>,
    max: Option<usize>,
) -> Result<Option<Bounds>, Problem> {
    let bounds = match (equals, min, max) {
        (None, None, None) => return Ok(None),
        (Some(count), None, None) => Bounds {
            min: count,
            max: Some(count),
        },
        (Some(_), _, _) => {
            return Err(Problem::custom(
                "an exact count cannot be combined with `min` or `max`",
            ));
        }
        (None, min, max) => Bounds {
            min: min.unwrap_or(0),
            max,
        },
    };
    if bounds.max.is_some_and(|max| max < bounds.min) {
        return Err(Problem::custom(
            "`max` is less than `min`, so no count could pass",
        ));
    }
    if bounds.min == 0 && bounds.max.is_none() {
        return Err(Problem::custom(
            "every count is at least 0, so the step could not fail",
        ));
    }
    Ok(Some(bounds))
}

/// Declares a step's parameters: the given ones, and the four that check a text.
///
/// `#[serde(flatten)]` would lose line numbers, and read `12.00` as a number.
macro_rules! with_text_check {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[schemars(inline)]
        pub struct $name {
            $($(#[$attribute])* $field: $type,)*
            /// The whole text, in the same case.
            equals: Option<Pattern>,
            /// Whole words in any case, or a match of a regular expression anywhere.
            contains: Option<Pattern>,
            not_equals: Option<Pattern>,
            not_contains: Option<Pattern>,
        }

        impl $name {
            fn take_check(&mut self) -> Result<Option<TextCheck>, Problem> {
                let mut checks = Vec::new();
                if let Some(written) = self.equals.take() {
                    checks.push(TextCheck::Equals(pattern(written)?));
                }
                if let Some(written) = self.not_equals.take() {
                    checks.push(TextCheck::NotEquals(pattern(written)?));
                }
                if let Some(written) = self.contains.take() {
                    checks.push(TextCheck::Contains(non_empty_pattern("contains", written)?));
                }
                if let Some(written) = self.not_contains.take() {
                    checks.push(TextCheck::NotContains(non_empty_pattern("notContains", written)?));
                }
                if checks.len() > 1 {
                    return Err(Problem::custom("the step has more than one check").hint("give each its own step"));
                }
                Ok(checks.pop())
            }
        }
    };
}
pub(super) use with_text_check;
