//! The ways in which browsers and servers write one value.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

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

/// The value itself, and its URL-encoded, JSON-escaped, HTML-escaped and Base64 forms.
pub(super) fn of(value: &str) -> BTreeSet<String> {
    let json = json_escaped(value);
    let mut spellings = BTreeSet::from([
        value.to_owned(),
        json.replace('/', "\\/"),
        json_escaped(&json),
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
    spellings.insert(STANDARD_NO_PAD.encode(value));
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
