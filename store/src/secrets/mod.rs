//! Keeps secrets out of a run by replacing them with named placeholders before anything is hashed.
//!
//! A placeholder is `__RETAP_<name>__`. It holds only letters, digits and underscores, so it passes
//! unchanged through URLs, JSON, HTML and cookies, and an app can be replayed on it.

mod cookies;
mod discover;
mod spellings;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, Match, MatchKind};
use regex::Regex;
use rmpv::Value;

use crate::text::compiled;

/// The name of the password that `--password` gives.
pub const PASSWORD: &str = "PASSWORD";

/// A value shorter than this is replaced where it stands and not searched for.
const MIN_SEARCHED: usize = 4;
/// A value shorter than this is found only as a whole word, so `test` leaves `latest` alone.
const MIN_SEARCHED_INSIDE_WORDS: usize = 8;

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
    spellings: Vec<(String, String)>,
    searcher: OnceLock<Option<AhoCorasick>>,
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
        if !self.names.contains_key(value) {
            self.search_for(value, &placeholder(&name));
            self.names.insert(value.to_owned(), name.clone());
        }
        placeholder(&name)
    }

    /// The placeholder for a secret in a step: the one it already has, or a new one named after `name`.
    pub fn protect(&mut self, name: &str, value: &str) -> String {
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

    pub fn conceal_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.conceal_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    pub fn conceal_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(searcher) = self.searcher() else {
            return Cow::Borrowed(bytes);
        };
        let (mut concealed, mut copied) = (Vec::new(), 0);
        for found in searcher
            .find_iter(bytes)
            .filter(|found| stands_alone(bytes, found))
        {
            concealed.extend_from_slice(&bytes[copied..found.start()]);
            concealed.extend_from_slice(self.spellings[found.pattern()].1.as_bytes());
            copied = found.end();
        }
        if copied == 0 {
            return Cow::Borrowed(bytes);
        }
        concealed.extend_from_slice(&bytes[copied..]);
        Cow::Owned(concealed)
    }

    pub(crate) fn occur_in(&self, bytes: &[u8]) -> bool {
        self.searcher()
            .is_some_and(|searcher| searcher.is_match(bytes))
    }

    /// Conceals inside the strings of a MessagePack value, leaving its keys and its hashes alone.
    pub(crate) fn conceal_encoded(&self, bytes: Vec<u8>) -> Vec<u8> {
        if !self.occur_in(&bytes) {
            return bytes;
        }
        let mut value = rmpv::decode::read_value(&mut bytes.as_slice())
            .expect("retap has just encoded these bytes");
        self.conceal_value(&mut value);
        let mut concealed = Vec::with_capacity(bytes.len());
        rmpv::encode::write_value(&mut concealed, &value).expect("writing to memory cannot fail");
        concealed
    }

    fn conceal_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Some(Cow::Owned(concealed)) =
                    text.as_str().map(|text| self.conceal_text(text))
                {
                    *value = concealed.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.conceal_value(item)),
            Value::Map(fields) => fields
                .iter_mut()
                .filter(|(key, value)| {
                    !(value.is_str()
                        && key
                            .as_str()
                            .is_some_and(|key| VOCABULARY_KEYS.contains(&key)))
                })
                .for_each(|(_, value)| self.conceal_value(value)),
            _ => {}
        }
    }

    fn searcher(&self) -> Option<&AhoCorasick> {
        let build = || {
            let spellings = self.spellings.iter().map(|(spelling, _)| spelling);
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(spellings)
                .ok()
        };
        self.searcher
            .get_or_init(|| {
                if self.spellings.is_empty() {
                    None
                } else {
                    build()
                }
            })
            .as_ref()
    }
}

fn stands_alone(bytes: &[u8], found: &Match) -> bool {
    let (before, after) = (&bytes[..found.start()], &bytes[found.end()..]);
    let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let follows_escape = matches!(before, [.., b'%', _, _] | [.., b'\\', _]);
    // A password such as `PASSWORD` must not be found in its own placeholder.
    !before.ends_with(b"__RETAP_")
        && (found.len() >= MIN_SEARCHED_INSIDE_WORDS
            || ((follows_escape || !is_word(before.last())) && !is_word(after.first())))
}
