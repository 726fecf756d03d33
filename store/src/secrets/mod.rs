//! Keeps secrets out of a run by replacing them with named placeholders before anything is hashed.
//!
//! A placeholder is `__RETAP_<name>__`. It holds only letters, digits and underscores, so it passes
//! unchanged through URLs, JSON, HTML and cookies, and an app can be replayed on it.

mod cookies;
mod discover;
mod formats;
pub mod masks;
mod search;
mod spellings;
mod tokens;
mod words;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::Regex;

use self::spellings::Spelling;
pub use self::words::PART;
use crate::support::text::compiled;

/// The name of the password that `--password` gives.
pub const PASSWORD: &str = "PASSWORD";

/// A value shorter than this is replaced where it stands and not searched for.
const MIN_SEARCHED: usize = 4;

/// Keys whose values are retap's own words, which a password such as `password` must not damage.
const VOCABULARY_KEYS: &[&str] = &[
    "action",
    "approvalMode",
    "authority",
    "chosenBy",
    "class",
    "code",
    "createdAt",
    "dialog",
    "direction",
    "kind",
    "level",
    "match",
    "method",
    "outcome",
    "platform",
    "purpose",
    "replayMode",
    "resource",
    "role",
    "runId",
    "scenario",
    "servedBy",
    "severity",
    "status",
    "type",
];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| compiled("__RETAP_([A-Za-z0-9_]+?)__"));

pub fn placeholder(name: &str) -> String {
    format!("__RETAP_{}__", clean_name(name))
}

/// The names of the placeholders in a text.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

fn clean_name(name: &str) -> String {
    let words: Vec<_> = name
        .split(|it: char| !it.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "secret".into()
    } else {
        words.join("_")
    }
}

#[derive(Clone, Default)]
pub struct Secrets {
    values: BTreeMap<String, String>,
    names: HashMap<String, String>,
    /// How many values have been named after each stem.
    stems: HashMap<String, usize>,
    /// Each spelling to search for, and its placeholder.
    spellings: Vec<(Spelling, String)>,
    searcher: OnceLock<Option<AhoCorasick>>,
    words: words::Words,
    /// The placeholders of the secrets that were first noticed as the app sent them.
    first_sent: Vec<String>,
}

impl Secrets {
    /// The values that the user gave, each with its name.
    pub fn given(named: &[(String, String)]) -> Self {
        let mut secrets = Self::default();
        named
            .iter()
            .for_each(|(name, value)| drop(secrets.add(name, value)));
        secrets
    }

    /// Registers a value under a name by which the user can give it again, and returns its placeholder.
    pub fn add(&mut self, name: &str, value: &str) -> String {
        let name = clean_name(name);
        if value.is_empty() || self.values.get(&name).is_some_and(|known| known != value) {
            return self.add_numbered(&name, value);
        }
        self.values.insert(name.clone(), value.to_owned());
        if words::is_ordinary_password(&name, value) {
            self.words.add(value, placeholder(&name));
        } else if !self.names.contains_key(value) {
            self.search_for(value, &placeholder(&name));
            self.names.insert(value.to_owned(), name.clone());
        }
        placeholder(&name)
    }

    /// The placeholder for a secret in a step: the one it already has, or a new one named after `name`.
    pub fn protect(&mut self, name: &str, value: &str) -> String {
        if let Some(known) = self.words.placeholder_of(value) {
            return known.to_owned();
        }
        match self.names.get(value) {
            Some(known) => placeholder(known),
            None if value.is_empty() || PLACEHOLDER.is_match(value) => value.to_owned(),
            None => self.add(name, value),
        }
    }

    /// Values are numbered in order of appearance, so two runs of one app get the same placeholders.
    fn add_numbered(&mut self, stem: &str, value: &str) -> String {
        if let Some(known) = self.names.get(value) {
            return placeholder(known);
        }
        if value.is_empty() {
            return String::new();
        }
        let stem = clean_name(stem);
        let count = self.stems.entry(stem.clone()).or_default();
        *count += 1;
        let name = format!("{stem}_{count}");
        self.add(&name, value)
    }

    fn search_for(&mut self, value: &str, placeholder: &str) {
        if value.len() >= MIN_SEARCHED {
            self.spellings.extend(
                spellings::of(value)
                    .into_iter()
                    .map(|spelling| (spelling, placeholder.to_owned())),
            );
            self.searcher = OnceLock::new();
        }
    }

    /// Grows whenever there is more to search for.
    pub(crate) fn searched_count(&self) -> usize {
        self.spellings.len()
    }

    pub(crate) fn first_sent(&self) -> &[String] {
        &self.first_sent
    }

    /// Whether the text holds a secret, or stands for one.
    pub fn is_in(&self, text: &str) -> bool {
        self.words.placeholder_of(text).is_some() || PLACEHOLDER.is_match(&self.redact_text(text))
    }

    pub fn knows(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Fills known placeholders in again, on the way to the app.
    pub fn reveal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        PLACEHOLDER.replace_all(text, |found: &regex::Captures<'_>| {
            self.values
                .get(&found[1])
                .cloned()
                .unwrap_or_else(|| found[0].to_owned())
        })
    }
}
