//! Lists the encoded forms in which browsers and servers may write one value.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use url::{Url, form_urlencoded};

use crate::support::text::static_regex;

static PERCENT_ESCAPE: LazyLock<Regex> = LazyLock::new(|| static_regex("%(?:25)?[0-9A-F]{2}"));

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const URI_COMPONENT: &AsciiSet = &ALL_BUT_UNRESERVED
    .remove(b'!')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// The Base64 of a shorter value would be found in other Base64 by chance.
const MIN_BASE64_FRAGMENT_BYTES: usize = 8;

#[derive(Clone)]
pub(super) struct EncodedForm {
    pub text: String,
    /// For a fragment of Base64, how many digits of its first group of four come before it.
    pub base64_lead: Option<usize>,
}

/// The value itself, and its URL-encoded, JSON-escaped, HTML-escaped and Base64 forms.
pub(super) fn of(value: &str) -> Vec<EncodedForm> {
    let mut texts = escaped(value);
    let mut encodings = Vec::new();
    if value.len() < MIN_BASE64_FRAGMENT_BYTES {
        texts.insert(STANDARD_NO_PAD.encode(value));
    } else {
        for (lead, fragment) in base64_fragments(value) {
            let percent_encoded = utf8_percent_encode(&fragment, ALL_BUT_UNRESERVED).to_string();
            let others = [
                lower_percent(&percent_encoded),
                percent_encoded,
                fragment.replace('/', "\\/"),
            ];
            texts.extend(others.into_iter().filter(|text| *text != fragment));
            let url_safe = fragment.replace('+', "-").replace('/', "_");
            let base64_lead = Some(lead);
            let forms = BTreeSet::from([fragment, url_safe]);
            encodings.extend(
                forms
                    .into_iter()
                    .map(|text| EncodedForm { text, base64_lead }),
            );
        }
    }
    encodings.extend(texts.into_iter().map(|text| EncodedForm {
        text,
        base64_lead: None,
    }));
    encodings
}

/// The Base64 digits that depend on the value alone, for each of the three offsets that the value
/// can have in a group of three bytes. Each fragment comes with its `base64_lead`.
fn base64_fragments(value: &str) -> BTreeSet<(usize, String)> {
    let mut fragments = BTreeSet::new();
    for text in [value, &json_escaped(value)] {
        for (offset, lead) in [(0, 0), (1, 2), (2, 3)] {
            let encoded = STANDARD_NO_PAD.encode(format!("{}{text}", " ".repeat(offset)));
            let fragment_end = (offset + text.len()) * 8 / 6;
            fragments.insert((lead, encoded[lead..fragment_end].to_owned()));
        }
    }
    fragments
}

/// Writes percent escapes in lower case, as in `%2f`.
fn lower_percent(text: &str) -> String {
    PERCENT_ESCAPE
        .replace_all(text, |escape: &Captures<'_>| escape[0].to_ascii_lowercase())
        .into_owned()
}

fn escaped(value: &str) -> BTreeSet<String> {
    let mut forms = BTreeSet::from([value.to_owned()]);
    forms.extend(json_forms(value));
    forms.extend(url_forms(value));
    forms.extend(html_forms(value));
    let lowered: Vec<String> = forms.iter().map(|text| lower_percent(text)).collect();
    forms.extend(lowered);
    forms
}

/// The value inside a JSON string, which may itself be nested in up to two more.
fn json_forms(value: &str) -> Vec<String> {
    let json = json_escaped(value);
    let with_escaped_slashes = json.replace('/', "\\/");
    vec![
        json_escaped(&json),
        json_escaped(&with_escaped_slashes),
        json_escaped(&json_escaped(&json)),
        unicode_escaped(&json, |character| !character.is_ascii()),
        unicode_escaped(&json, |character| "<>&".contains(character)),
        with_escaped_slashes,
        json,
    ]
}

/// The value and its JSON form, as the common URL encoders write them.
fn url_forms(value: &str) -> Vec<String> {
    let mut forms: Vec<String> = Vec::new();
    for text in [value, &json_escaped(value)] {
        let strict = utf8_percent_encode(text, ALL_BUT_UNRESERVED).to_string();
        forms.push(form_urlencoded::byte_serialize(text.as_bytes()).collect());
        forms.push(utf8_percent_encode(text, URI_COMPONENT).to_string());
        forms.push(strict.replace("%20", "+"));
        forms.push(strict.replace('%', "%25"));
        forms.push(strict);
    }
    if let Ok(mut url) = Url::parse("http://host/") {
        url.set_query(Some(value));
        if let Some(query) = url.query() {
            forms.push(query.to_owned());
        }
    }
    forms
}

/// The value in HTML, with each common way of escaping quotes.
fn html_forms(value: &str) -> [String; 4] {
    let markup = value
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let quote_styles = [
        ("\"", "'"),
        ("&quot;", "&#x27;"),
        ("&quot;", "&#39;"),
        ("&#34;", "&#39;"),
    ];
    quote_styles.map(|(quote, apostrophe)| markup.replace('"', quote).replace('\'', apostrophe))
}

fn json_escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn unicode_escaped(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if !needs_escape(character) {
            escaped.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            escaped.push_str(&format!("\\u{unit:04x}"));
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_searched_for_in_its_url_json_and_html_forms() {
        let forms = escaped("a/b&c");
        for form in [
            "a/b&c",
            "a%2Fb%26c",
            "a%2fb%26c",
            r"a\/b&c",
            r"a/b\u0026c",
            "a/b&amp;c",
        ] {
            assert!(forms.contains(form), "{form}");
        }
    }
}
