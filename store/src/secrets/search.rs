//! Finds known secrets in any of their encodings, and replaces them.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use rmpv::Value;

use super::{Secrets, VOCABULARY_KEYS};

/// A value shorter than this is found only as a whole word, so `test` leaves `latest` alone.
const MIN_BYTES_INSIDE_WORDS: usize = 8;
const MAX_PLACEHOLDER_BYTES: usize = 100;

impl Secrets {
    pub fn redact_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.redact_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    pub fn redact_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(searcher) = self.searcher() else {
            return Cow::Borrowed(bytes);
        };
        let mut redacted = Vec::new();
        let mut copied = 0;
        for found in searcher.find_iter(bytes) {
            if found.start() < copied || !should_replace(bytes, found.range()) {
                continue;
            }
            let (form, placeholder) = &self.encodings[found.pattern()];
            let group_start = form
                .base64_lead
                .and_then(|lead| found.start().checked_sub(lead));
            let recoded = match group_start {
                Some(start) if start >= copied => self.redact_in_base64(bytes, start),
                _ => None,
            };
            let (range, replacement) = recoded.unwrap_or((found.range(), placeholder.clone()));
            redacted.extend_from_slice(&bytes[copied..range.start]);
            redacted.extend_from_slice(replacement.as_bytes());
            copied = range.end;
        }
        if copied == 0 {
            return Cow::Borrowed(bytes);
        }
        redacted.extend_from_slice(&bytes[copied..]);
        Cow::Owned(redacted)
    }

    /// Encodes the rest of a Base64 text again without its secrets, so that the app can still decode it.
    fn redact_in_base64(&self, bytes: &[u8], start: usize) -> Option<(Range<usize>, String)> {
        let rest = &bytes[start..];
        let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        let digits = rest.iter().take_while(is_digit).count();
        let padding = rest[digits..]
            .iter()
            .take(2)
            .take_while(|&&byte| byte == b'=')
            .count();
        let encoded = &rest[..digits];
        let is_url_safe = encoded.iter().any(|byte| b"-_".contains(byte));
        // A text that needed no padding may need some now. In a token or a URL it is left out.
        let is_padded = padding > 0
            || (digits.is_multiple_of(4) && !is_url_safe && rest.get(digits) != Some(&b'.'));
        let config = GeneralPurposeConfig::new()
            .with_encode_padding(is_padded)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent)
            .with_decode_allow_trailing_bits(true);
        let alphabet = if is_url_safe { &URL_SAFE } else { &STANDARD };
        let engine = GeneralPurpose::new(alphabet, config);
        let decoded = engine.decode(encoded).ok()?;
        let Cow::Owned(redacted) = self.redact_bytes(&decoded) else {
            return None;
        };
        Some((start..start + digits + padding, engine.encode(redacted)))
    }

    /// Whether the bytes hold any known secret.
    pub(crate) fn occur_in(&self, bytes: &[u8]) -> bool {
        self.searcher()
            .is_some_and(|searcher| searcher.is_match(bytes))
    }

    /// Redacts the strings of a MessagePack value. Its keys and its hashes are left alone.
    pub(crate) fn redact_encoded(&self, bytes: Vec<u8>) -> Vec<u8> {
        if !self.occur_in(&bytes) {
            return bytes;
        }
        let mut value = rmpv::decode::read_value(&mut bytes.as_slice())
            .expect("retap has just encoded these bytes");
        self.redact_value(&mut value);
        let mut redacted = Vec::with_capacity(bytes.len());
        rmpv::encode::write_value(&mut redacted, &value).expect("writing to memory cannot fail");
        redacted
    }

    fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Some(Cow::Owned(redacted)) = text.as_str().map(|text| self.redact_text(text))
                {
                    *value = redacted.into();
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.redact_value(item);
                }
            }
            Value::Map(fields) => {
                for (key, field) in fields {
                    let is_vocabulary_key = key
                        .as_str()
                        .is_some_and(|key| VOCABULARY_KEYS.contains(&key));
                    if is_vocabulary_key && field.is_str() {
                        continue;
                    }
                    self.redact_value(field);
                }
            }
            _ => {}
        }
    }

    fn searcher(&self) -> Option<&AhoCorasick> {
        if self.encodings.is_empty() {
            return None;
        }
        let build = || {
            let texts = self.encodings.iter().map(|(form, _)| &form.text);
            let mut builder = AhoCorasick::builder();
            builder
                .match_kind(MatchKind::LeftmostLongest)
                .build(texts)
                .ok()
        };
        self.searcher.get_or_init(build).as_ref()
    }
}

/// Whether a match counts: it is outside any placeholder, and it is long or a whole word.
fn should_replace(bytes: &[u8], found: Range<usize>) -> bool {
    let before = &bytes[..found.start];
    let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let follows_escape = matches!(before, [.., b'%', _, _] | [.., b'\\', _]);
    let is_whole_word =
        (follows_escape || !is_word(before.last())) && !is_word(bytes.get(found.end));
    !ends_inside_placeholder(before) && (found.len() >= MIN_BYTES_INSIDE_WORDS || is_whole_word)
}

/// Whether the text ends in the middle of a placeholder. A secret such as `token` must not be found
/// in `__RETAP_access_token_1__`.
fn ends_inside_placeholder(text: &[u8]) -> bool {
    let tail = text.iter().rev().take(MAX_PLACEHOLDER_BYTES);
    let length = tail
        .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        .count();
    let word = String::from_utf8_lossy(&text[text.len() - length..]);
    word.rsplit_once("__RETAP_")
        .is_some_and(|(_, name)| !name.contains("__"))
}
