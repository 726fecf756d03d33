//! Replaces values that a page generates in each run and that the server repeats, such as a JSONP callback or an RPC id.
//!
//! They are found by comparing a recorded request with the new one, word by word. The recorded response then gets the
//! new value wherever it has the old.

use std::collections::HashMap;
use std::mem;
use std::sync::LazyLock;

use percent_encoding::percent_decode;
use regex::bytes::{Captures, Regex};
use retap_store::{Header, header};

use crate::platform::web::intercept::Reply;
use crate::screen::page::with_sorted_query;

/// A shorter value could occur in a response by chance.
const MIN_GENERATED_LENGTH: usize = 6;
/// A shorter number could occur in some later response by chance. A timestamp in milliseconds has 13 digits.
const MIN_DISTINCTIVE_DIGITS: usize = 12;
/// The same limit for a value with letters. That timestamp has 8 characters in base 36.
const MIN_DISTINCTIVE_MIXED: usize = 8;

static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?-u)[A-Za-z0-9_]+").expect("the pattern is valid"));

type Word = Vec<u8>;

/// The words in which the replay's requests differ from the recorded ones.
#[derive(Default)]
pub(super) struct Substitutions {
    /// The new word for each recorded one, wherever it stands.
    words: HashMap<Word, Word>,
    /// The recorded word for each new one.
    recorded: HashMap<Word, Word>,
    /// The new word for each key and recorded short id. Such an id is replaced only after the same key.
    ids: HashMap<(Word, Word), Word>,
}

impl Substitutions {
    pub fn learn_from_url(&mut self, recorded: &str, new: &str) {
        let recorded = with_sorted_query(recorded);
        let new = with_sorted_query(new);
        self.learn(recorded.as_bytes(), new.as_bytes(), false);
    }

    pub fn learn_from_headers(&mut self, recorded: &[Header], new: &[Header]) {
        for Header(name, value) in recorded {
            let name = name.to_ascii_lowercase();
            let may_be_repeated =
                name.starts_with("x-") || name.ends_with("-id") || name.ends_with("-key");
            if may_be_repeated && let Some(new) = header(new, &name) {
                self.learn(value.as_bytes(), new.as_bytes(), false);
            }
        }
    }

    pub fn learn_from_body(&mut self, recorded: &[u8], new: &[u8]) {
        self.learn(recorded, new, true);
    }

    /// Compares two texts word by word. It learns nothing if they differ in more than their words.
    ///
    /// `takes_short_ids` is off for a URL, where a short id names a resource and is not generated.
    fn learn(&mut self, recorded: &[u8], new: &[u8], takes_short_ids: bool) {
        if recorded == new {
            return;
        }
        let recorded: Vec<u8> = percent_decode(recorded).collect();
        let new: Vec<u8> = percent_decode(new).collect();
        if !WORD.split(&recorded).eq(WORD.split(&new)) {
            return;
        }
        let mut key: &[u8] = &[];
        for (old, new) in WORD.find_iter(&recorded).zip(WORD.find_iter(&new)) {
            let old = old.as_bytes();
            let new = new.as_bytes();
            let name = String::from_utf8_lossy(key).to_ascii_lowercase();
            let is_callback = name.contains("callback") || ["cb", "jsonp"].contains(&name.as_str());
            let is_secret = old.starts_with(b"__RETAP_") || new.starts_with(b"__RETAP_");
            if old != new && !is_secret {
                if is_callback || is_generated(old, new) {
                    self.insert(old, new);
                } else if takes_short_ids && name.ends_with("id") {
                    self.ids.insert((key.to_vec(), old.to_vec()), new.to_vec());
                }
            }
            key = old;
        }
    }

    fn insert(&mut self, old: &[u8], new: &[u8]) {
        self.words.insert(old.to_vec(), new.to_vec());
        self.recorded.insert(new.to_vec(), old.to_vec());
    }

    /// Copies the substitutions that are long enough to apply safely to later responses too, such as a new item's id.
    pub fn merge_distinctive(&mut self, other: &Self) {
        for (old, new) in &other.words {
            let is_number = old.iter().all(u8::is_ascii_digit);
            let min_length = if is_number {
                MIN_DISTINCTIVE_DIGITS
            } else {
                MIN_DISTINCTIVE_MIXED
            };
            if old.len() >= min_length && is_generated(old, new) {
                self.insert(old, new);
            }
        }
    }

    /// Puts the new values into a recorded reply.
    pub fn apply_to(&self, reply: &mut Reply) {
        if self.words.is_empty() && self.ids.is_empty() {
            return;
        }
        for Header(_, value) in &mut reply.headers {
            *value = String::from_utf8_lossy(&self.apply(value.as_bytes())).into_owned();
        }
        // A binary format may hold lengths and offsets, which a replacement would break.
        if str::from_utf8(&reply.body).is_ok() {
            reply.body = self.apply(&reply.body);
        }
    }

    /// A recorded text with the new values.
    pub fn apply(&self, text: &[u8]) -> Vec<u8> {
        if self.words.is_empty() && self.ids.is_empty() {
            return text.to_vec();
        }
        let mut previous_word = Word::new();
        let replace = |found: &Captures<'_>| {
            let word = found[0].to_vec();
            let id = (mem::replace(&mut previous_word, word.clone()), word.clone());
            let new = self.words.get(&word).or_else(|| self.ids.get(&id));
            new.cloned().unwrap_or(word)
        };
        WORD.replace_all(text, replace).into_owned()
    }

    /// A new text with the recorded values.
    pub fn undo(&self, text: &[u8]) -> Vec<u8> {
        if self.recorded.is_empty() {
            return text.to_vec();
        }
        let replace = |found: &Captures<'_>| {
            let old = self.recorded.get(&found[0]);
            old.map_or(&found[0], Vec::as_slice).to_vec()
        };
        WORD.replace_all(text, replace).into_owned()
    }
}

/// Whether two words look like one value made at two moments.
fn is_generated(old: &[u8], new: &[u8]) -> bool {
    let shared = old.iter().zip(new).take_while(|(old, new)| old == new);
    let is_base_36_clock = old.len() >= MIN_DISTINCTIVE_MIXED && shared.count() >= 4;
    let has_digit = old.iter().any(u8::is_ascii_digit);
    old.len() >= MIN_GENERATED_LENGTH && (has_digit || (is_base_36_clock && old.len() == new.len()))
}

/// Removes the digits, so that requests that differ only in ids and times compare equal.
pub(super) fn without_digits(text: &[u8]) -> Vec<u8> {
    let bytes = text.iter().copied();
    bytes.filter(|byte| !byte.is_ascii_digit()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(substitutions: &Substitutions, text: &str) -> String {
        String::from_utf8(substitutions.apply(text.as_bytes())).unwrap()
    }

    #[test]
    fn a_callback_is_called_by_its_new_name() {
        let mut substitutions = Substitutions::default();
        substitutions.learn_from_url("/a?cb=f1&page=2&id=7", "/a?cb=f2&page=3&id=8");
        assert_eq!(
            applied(&substitutions, r#"f1({"f10":2,"id":7})"#),
            r#"f2({"f10":2,"id":7})"#
        );
    }

    #[test]
    fn a_short_id_changes_only_after_its_key() {
        let mut substitutions = Substitutions::default();
        substitutions.learn_from_body(br#"{"id":3,"method":"sum"}"#, br#"{"id":4,"method":"sum"}"#);
        assert_eq!(
            applied(&substitutions, r#"{"result":3,"id":3}"#),
            r#"{"result":3,"id":4}"#
        );
    }

    #[test]
    fn another_query_is_not_substituted() {
        let mut substitutions = Substitutions::default();
        substitutions.learn_from_url("/s?q=orchids", "/s?q=cactuses");
        substitutions.learn_from_url("/s?t=1798224596001", "/s?t=1798224596999&more=1");
        assert_eq!(
            applied(&substitutions, "orchids 1798224596001"),
            "orchids 1798224596001"
        );
    }

    #[test]
    fn an_id_from_the_clock_lasts_and_is_undone_in_later_requests() {
        let mut substitutions = Substitutions::default();
        substitutions.learn_from_body(
            b"n=%221798224596001%22&s=100200",
            b"n=%221798224596044%22&s=100300",
        );
        let mut distinctive = Substitutions::default();
        distinctive.merge_distinctive(&substitutions);
        assert_eq!(
            applied(&distinctive, "1798224596001 100200"),
            "1798224596044 100200"
        );
        assert_eq!(
            distinctive.undo(b"/notes/1798224596044"),
            b"/notes/1798224596001"
        );
    }
}
