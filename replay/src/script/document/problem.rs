//! The error type for mistakes in a user's file, and the file and line that it points to.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::{env, error, fmt};

use retap_store::{Error, FailureCode};
use serde::de;

/// A line in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    file: Arc<str>,
    pub line: usize,
}

impl Place {
    /// Returns the first line of a file. A path below the current directory is made relative, so
    /// that terminals and editors can follow it.
    pub fn start_of(path: &Path) -> Self {
        let current = env::current_dir().unwrap_or_default();
        let shown = path.strip_prefix(current).unwrap_or(path);
        Self {
            file: shown.to_string_lossy().into(),
            line: 1,
        }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn at(&self, line: usize) -> Self {
        Self {
            file: self.file.clone(),
            line,
        }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem {
            place: Some(self.clone()),
            message: message.into(),
            hint: None,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

/// A mistake in a user's file.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Where the mistake is. Errors that serde creates have no place until the reader adds one.
    pub place: Option<Place>,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// Sets the place, unless the problem already has one.
    #[must_use]
    pub fn or_at(self, place: &Place) -> Self {
        Self {
            place: self.place.or_else(|| Some(place.clone())),
            ..self
        }
    }

    /// Sets the hint, unless the problem already has one.
    #[must_use]
    pub fn or_hint(self, hint: String) -> Self {
        Self {
            hint: self.hint.or(Some(hint)),
            ..self
        }
    }

    /// Reports a word that is not among `known`, as in "unknown key `feild`; did you mean `field`?".
    pub fn unknown(what: &str, word: &str, known: &[&str]) -> Self {
        let message = match closest(word, known) {
            Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
            None => format!("unknown {what} `{word}`"),
        };
        let hint = if known.is_empty() {
            None
        } else {
            Some(format!("use one of: {}", known.join(", ")))
        };
        Self {
            place: None,
            message,
            hint,
        }
    }

    /// Reports a word that is not among the keys of `known`.
    pub fn unknown_among<V>(what: &str, word: &str, known: &BTreeMap<String, V>) -> Self {
        let keys: Vec<&str> = known.keys().map(String::as_str).collect();
        Self::unknown(what, word, &keys)
    }
}

/// Returns the known word that `word` is most likely a misspelling of, if any is close enough.
pub fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = comparable(word);
    let max_distance = if word.len() > 5 { 2 } else { 1 };
    let distance = |candidate: &str| strsim::damerau_levenshtein(&word, &comparable(candidate));
    let nearest = known
        .iter()
        .copied()
        .min_by_key(|candidate| distance(candidate));
    nearest.filter(|candidate| distance(candidate) <= max_distance)
}

/// Removes case and separators from a word, and limits its length so that comparing it is cheap.
fn comparable(word: &str) -> String {
    const MAX_LENGTH: usize = 64;
    let start: String = word.chars().take(MAX_LENGTH).collect();
    start.to_lowercase().replace(['_', '-', ' '], "")
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(formatter, "{place}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl error::Error for Problem {}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self {
            place: None,
            message: message.to_string(),
            hint: None,
        }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", key, known)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", word, known)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("`{key}` is missing")).hint(format!("add `{key}`"))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let error = Self::input(FailureCode::ScriptInvalid, problem.to_string());
        error.hint(
            problem
                .hint
                .unwrap_or_else(|| "`retap validate --example` prints a valid Flow".into()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn a_suggestion_ignores_case_and_separators() {
        assert_eq!(
            closest("timeout_ms", &["timeout", "timeoutMs"]),
            Some("timeoutMs")
        );
    }

    #[test]
    fn a_short_word_may_have_only_one_typo() {
        assert_eq!(closest("tpa", &["tap"]), Some("tap"));
        assert_eq!(closest("tug", &["tap"]), None);
    }
}
