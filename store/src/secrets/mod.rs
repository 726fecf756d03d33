//! Keeps secrets out of a run by replacing them with named placeholders before anything is hashed.
//!
//! A placeholder is `__RETAP_<name>__`. It holds only letters, digits and underscores, so it passes
//! unchanged through URLs, JSON, HTML and cookies, and an app can be replayed on it.
//!
//! This file keeps the table of known secrets. `discover`, `cookies`, `tokens` and `formats` find
//! secrets that nobody declared. `search` replaces the known ones, in every form that `encodings`
//! lists, and `short_values` handles those that are too short to search for. `masks` covers secrets
//! in screenshots, and `browser` replaces those in a browser's settings. `envelopes` keeps the form of a token that a
//! page decodes.

mod browser;
mod cookies;
mod discover;
mod encodings;
mod envelopes;
mod formats;
pub mod masks;
mod search;
mod short_values;
mod tokens;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};

use self::encodings::EncodedForm;
pub use self::short_values::PART;
use self::short_values::ShortValues;
use crate::support::text::static_regex;

/// The name of the password that `--password` gives.
pub const PASSWORD: &str = "PASSWORD";

/// A value shorter than this is replaced where it was found, and is not searched for elsewhere.
const MIN_SEARCHED_BYTES: usize = 4;

/// Keys whose values are retap's own words, which a password such as `password` must not damage.
const VOCABULARY_KEYS: &[&str] = &[
    "action",
    "approvalMode",
    "authority",
    "chosenBy",
    "class",
    "clock",
    "code",
    "colorScheme",
    "createdAt",
    "dialog",
    "direction",
    "kind",
    "level",
    "match",
    "method",
    "modifiers",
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

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| static_regex("__RETAP_([A-Za-z0-9_]+?)__"));

/// Returns the placeholder for the secret with this name.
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
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "secret".into()
    } else {
        words.join("_")
    }
}

/// The secrets that a run knows, and their placeholders.
#[derive(Clone, Default)]
pub struct Secrets {
    /// The value of each name.
    values: BTreeMap<String, String>,
    /// The name of each value that is searched for.
    names: HashMap<String, String>,
    /// How many values have been named after each stem.
    stems: HashMap<String, usize>,
    /// Each encoded form to search for, and its placeholder.
    encodings: Vec<(EncodedForm, String)>,
    /// Finds `encodings`. It is built on first use, and reset when they change.
    searcher: OnceLock<Option<AhoCorasick>>,
    short_values: ShortValues,
    /// The placeholders of the secrets that were first noticed as the app sent them.
    first_sent: Vec<String>,
}

impl Secrets {
    /// The values that the user gave, each with its name.
    pub fn given(named: &[(String, String)]) -> Self {
        let mut secrets = Self::default();
        for (name, value) in named {
            secrets.add(name, value);
        }
        secrets
    }

    /// Registers a value under a name by which the user can give it again, and returns its placeholder.
    pub fn add(&mut self, name: &str, value: &str) -> String {
        let placeholder = self.register(name, value);
        self.short_values.add_if_code(name, value, &placeholder);
        placeholder
    }

    fn register(&mut self, name: &str, value: &str) -> String {
        let name = clean_name(name);
        if value.is_empty() || self.values.get(&name).is_some_and(|known| known != value) {
            return self.add_numbered(&name, value);
        }
        self.values.insert(name.clone(), value.to_owned());
        if short_values::is_weak_password(&name, value) {
            self.short_values.add(value, placeholder(&name));
        } else if !self.names.contains_key(value) {
            self.search_for(value, &placeholder(&name));
            self.names.insert(value.to_owned(), name.clone());
        }
        placeholder(&name)
    }

    /// The placeholder for a secret in a step: the one it already has, or a new one named after `name`.
    pub fn protect(&mut self, name: &str, value: &str) -> String {
        if let Some(known) = self.short_values.placeholder_of(value) {
            return known.to_owned();
        }
        match self.names.get(value) {
            Some(known) => placeholder(known),
            None if value.is_empty() || PLACEHOLDER.is_match(value) => value.to_owned(),
            None => self.add(name, value),
        }
    }

    /// Registers a value as `stem_1`, `stem_2` and so on. Values are numbered in order of
    /// appearance, so two runs of one app get the same placeholders.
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
        self.register(&name, value)
    }

    fn search_for(&mut self, value: &str, placeholder: &str) {
        if value.len() < MIN_SEARCHED_BYTES {
            return;
        }
        for form in encodings::of(value) {
            self.encodings.push((form, placeholder.to_owned()));
        }
        self.searcher = OnceLock::new();
    }

    /// How many forms are searched for. The count grows with each new secret.
    pub(crate) fn searched_count(&self) -> usize {
        self.encodings.len()
    }

    pub(crate) fn first_sent(&self) -> &[String] {
        &self.first_sent
    }

    /// Whether the text holds a secret, or stands for one.
    pub fn is_in(&self, text: &str) -> bool {
        self.short_values.placeholder_of(text).is_some()
            || PLACEHOLDER.is_match(&self.redact_text(text))
    }

    pub fn knows(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Replaces known placeholders by their values, in text that is about to be sent to the app.
    pub fn reveal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        PLACEHOLDER.replace_all(text, |found: &Captures<'_>| {
            self.values
                .get(&found[1])
                .cloned()
                .unwrap_or_else(|| found[0].to_owned())
        })
    }
}
