//! What is wrong with a file, and where.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use retap_store::Error;
use retap_store::FailureCode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    file: Arc<str>,
    pub line: usize,
}

impl Place {
    /// Paths below the current directory are shown from there, so that terminals and editors can follow them.
    pub fn start_of(path: &Path) -> Self {
        let current = std::env::current_dir().unwrap_or_default();
        Self {
            file: path
                .strip_prefix(current)
                .unwrap_or(path)
                .to_string_lossy()
                .into(),
            line: 1,
        }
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

#[derive(Clone, Debug)]
pub struct Problem {
    /// Absent only on the way out of serde, until the node being read fills it in.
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

    #[must_use]
    pub fn or_at(self, place: &Place) -> Self {
        Self {
            place: self.place.or_else(|| Some(place.clone())),
            ..self
        }
    }

    /// As in "unknown key `feild`; did you mean `field`?".
    pub fn unknown(what: &str, word: &str, known: &[&str]) -> Self {
        let suggestion = closest(word, known)
            .map(|meant| format!("; did you mean `{meant}`?"))
            .unwrap_or_default();
        let hint = (!known.is_empty()).then(|| format!("use one of: {}", known.join(", ")));
        Self {
            place: None,
            message: format!("unknown {what} `{word}`{suggestion}"),
            hint,
        }
    }
}

/// The known word of which `word` looks like a misspelling.
pub fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    const LONGEST: usize = 64;
    let plain = |word: &str| {
        word.chars()
            .take(LONGEST)
            .collect::<String>()
            .to_lowercase()
            .replace(['_', '-', ' '], "")
    };
    let word = plain(word);
    let allowed = if word.len() > 5 { 2 } else { 1 };
    let distances = known
        .iter()
        .map(|&known| (strsim::damerau_levenshtein(&word, &plain(known)), known));
    distances
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(formatter, "{place}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for Problem {}

impl serde::de::Error for Problem {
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
