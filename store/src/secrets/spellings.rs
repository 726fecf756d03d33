//! The ways in which browsers and servers write one value.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};

use crate::support::text::compiled;

static PERCENT_ESCAPE: LazyLock<Regex> = LazyLock::new(|| compiled("%(?:25)?[0-9A-F]{2}"));

const RFC_3986: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const URI_COMPONENT: &AsciiSet = &RFC_3986
    .remove(b'!')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// The Base64 of a shorter value would be found in other Base64 by chance.
const MIN_INSIDE_BASE64: usize = 8;

#[derive(Clone)]
pub(super) struct Spelling {
    pub text: String,
    /// If it is a stretch of Base64: how many digits of its first group of four come before it.
    pub base64_lead: Option<usize>,
}

/// The value itself, and its URL-encoded, JSON-escaped, HTML-escaped and Base64 forms.
pub(super) fn of(value: &str) -> Vec<Spelling> {
    let mut texts = escaped(value);
    let mut spellings = Vec::new();
    if value.len() < MIN_INSIDE_BASE64 {
        texts.insert(STANDARD_NO_PAD.encode(value));
    } else {
        for (lead, stretch) in base64_stretches(value) {
            let percent_encoded = utf8_percent_encode(&stretch, RFC_3986).to_string();
            let others = [
                lower_percent(&percent_encoded),
                percent_encoded,
                stretch.replace('/', "\\/"),
            ];
            texts.extend(others.into_iter().filter(|text| *text != stretch));
            let url_safe = stretch.replace('+', "-").replace('/', "_");
            let base64_lead = Some(lead);
            let forms = BTreeSet::from([stretch, url_safe]);
            spellings.extend(forms.into_iter().map(|text| Spelling { text, base64_lead }));
        }
    }
    spellings.extend(texts.into_iter().map(|text| Spelling {
        text,
        base64_lead: None,
    }));
    spellings
}

/// The digits that depend on the value alone, for each of the three places that it can have in a group of bytes.
fn base64_stretches(value: &str) -> BTreeSet<(usize, String)> {
    let mut stretches = BTreeSet::new();
    for text in [value, &json_escaped(value)] {
        for (offset, lead) in [(0, 0), (1, 2), (2, 3)] {
            let encoded = STANDARD_NO_PAD.encode(format!("{}{text}", " ".repeat(offset)));
            let whole_digits = (offset + text.len()) * 8 / 6;
            stretches.insert((lead, encoded[lead..whole_digits].to_owned()));
        }
    }
    stretches
}

/// `%2F` as `%2f`.
fn lower_percent(text: &str) -> String {
    PERCENT_ESCAPE
        .replace_all(text, |escape: &Captures<'_>| escape[0].to_ascii_lowercase())
        .into_owned()
}

fn escaped(value: &str) -> BTreeSet<String> {
    let json = json_escaped(value);
    let mut spellings = BTreeSet::from([
        value.to_owned(),
        json.replace('/', "\\/"),
        json_escaped(&json),
        json_escaped(&json.replace('/', "\\/")),
        json_escaped(&json_escaped(&json)),
        unicode_escaped(&json, |character| !character.is_ascii()),
        unicode_escaped(&json, |character| "<>&".contains(character)),
        json.clone(),
    ]);
    for text in [value, &json] {
        let strict = utf8_percent_encode(text, RFC_3986).to_string();
        spellings.insert(url::form_urlencoded::byte_serialize(text.as_bytes()).collect());
        spellings.insert(utf8_percent_encode(text, URI_COMPONENT).to_string());
        spellings.insert(strict.replace("%20", "+"));
        spellings.insert(strict.replace('%', "%25"));
        spellings.insert(strict);
    }
    if let Ok(mut url) = url::Url::parse("http://host/") {
        url.set_query(Some(value));
        spellings.extend(url.query().map(str::to_owned));
    }
    let markup = value
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    for (quote, apostrophe) in [
        ("\"", "'"),
        ("&quot;", "&#x27;"),
        ("&quot;", "&#39;"),
        ("&#34;", "&#39;"),
    ] {
        spellings.insert(markup.replace('"', quote).replace('\'', apostrophe));
    }
    let lowered: Vec<String> = spellings.iter().map(|text| lower_percent(text)).collect();
    spellings.extend(lowered);
    spellings
}

fn json_escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn unicode_escaped(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let escape = |character: char| match needs_escape(character) {
        true => character
            .encode_utf16(&mut [0; 2])
            .iter()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect(),
        false => character.to_string(),
    };
    text.chars().map(escape).collect()
}
