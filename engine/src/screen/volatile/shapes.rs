//! The patterns that volatile text matches.
//!
//! The ids of findings, which baselines store, are made from text without these shapes. Changing one changes ids.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;

pub(super) const ORIGIN: &str =
    r"\b(?:https?|wss?)://[\w.\-]+(?::\d+)?|\b(?:localhost|\d{1,3}(?:\.\d{1,3}){3}):\d+";
pub(super) const SECRET_PLACEHOLDER: &str = r"__RETAP_\w+?__";
pub(super) const UUID: &str = r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b";
pub(super) const ISO_DATE: &str =
    r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+\-]\d\d:?\d\d)?)?";
pub(super) const NUMERIC_DATE: &str = r"\b\d{1,2}[/.]\d{1,2}[/.]\d{4}\b|\b\d{4}/\d{1,2}/\d{1,2}\b";
pub(super) const TIME_OF_DAY: &str = r"\b\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?";
pub(super) const AGE: &str = r"\b(?:\d+|an?|a few|less than an?) ?(?:s|m|h|d|sec|second|min|minute|hour|day)s? ago\b|\bjust now\b";
pub(super) const DURATION: &str =
    r"\b\d+(?:\.\d+)? ?(?:ms|milliseconds)\b|\b\d+\.\d+ ?(?:s|seconds)\b";
const LONG_NUMBER: &str = r"\b0\.\d{5,}|\b\d{6,}\b|\d{9,}|#\d{3,}\b";

/// The words after which a number is an id.
pub(super) const ID_WORDS: &str = "id|order|invoice|ticket|ref|reference|session|request";

/// Returns the pattern for dates such as `Fri, 25 Dec 2026` and `December 25th`.
pub(super) fn written_date() -> String {
    const MONTH: &str = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?";
    const DAY: &str = r"\d{1,2}(?:st|nd|rd|th)?";
    const WEEKDAY: &str = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ";
    format!(r"\b(?:{WEEKDAY})?(?:{DAY} {MONTH}|{MONTH} {DAY}\b)(?:,? \d{{4}})?")
}

/// Compiles a shape. Shapes are ASCII and ignore case.
pub(super) fn regex(shape: &str) -> Regex {
    static_regex(&format!("(?i-u){shape}"))
}

pub(super) static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let written_date = written_date();
    let shapes = [
        ORIGIN,
        SECRET_PLACEHOLDER,
        UUID,
        ISO_DATE,
        NUMERIC_DATE,
        &written_date,
        TIME_OF_DAY,
        AGE,
        DURATION,
        LONG_NUMBER,
    ];
    regex(&shapes.join("|"))
});

/// Matches a short number that is an id because of the word before it. That word is the first group.
pub(super) static LABELLED_ID: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"\b((?:{ID_WORDS})[ :#=]{{1,3}}[a-z\-]{{0,5}})\d{{3,}}\b"
    ))
});

/// A word that is long enough to be judged by [`looks_generated`].
pub(super) static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| static_regex("[A-Za-z0-9]{6,}"));

/// Whether a word looks random. `7f3a9c` and `x8Kq2mZp` do; `user042` and `Reviewers` do not.
pub(super) fn looks_generated(word: &str) -> bool {
    let bytes = word.as_bytes();
    let switches = bytes
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count();
    let is_hex = bytes.iter().all(u8::is_ascii_hexdigit) && switches > 0;
    is_hex
        || switches >= 3
        || (switches >= 2 && bytes.len() >= 8)
        || (bytes.len() >= 20 && switches > 0)
}
