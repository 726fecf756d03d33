//! Recognises a credential by how the app uses it, whatever its name is.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use super::{PLACEHOLDER, Secrets, clean_name};
use crate::support::text::static_regex;

/// The shortest value that counts as a key under a name that suggests a credential.
const MIN_NAMED_KEY_BYTES: usize = 12;
const MAX_TOKEN_BYTES: usize = 4096;
/// The shortest path segment that counts as a token. Shorter ones are usually the ids of records.
const MIN_PATH_TOKEN_BYTES: usize = 32;
/// A name with more values than this gets a new one for each request, so none of them lasts.
const MAX_VALUES_OF_NAME: usize = 200;

static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?-u)[\w\-+/.~|]{16,}={0,2}"));
/// Names that do not prove a secret by themselves, but do beside a value that looks random.
static CREDENTIAL_NAME: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(concat!(
        "(?i)auth(?:$|[^o]|ori[sz])|token|ticket|bearer|signature|session|verifier|assertion|hmac|csrf|xsrf",
        "|(?:^|[^a-z])(?:key|code|sig|sid|access|refresh|grant|pass)$|subscription|license",
    ))
});
/// Names of values that a client sends back but that grant no access.
static IDENTIFIER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(concat!(
        "(?i)(?:ids?|slug|name|path|file|url|uri|ref|rev|sha|tag|hash|digest|checksum|md5|type|after|before|since)$",
        "|^(?:v|_|q|t?s|cb|if-.*|sec-(?:ch|fetch)-.*|sec-websocket-(?:key|accept)|content-.*|accept.*|origin|host|range|user-agent)$",
        "|cursor|page|next|prev|version|commit|build|query|search|filter|callback|jsonp|action|trace|span|baggage",
        "|correlation|idempotency|boundary|sha256|state-tree|newrelic",
    ))
});
/// Names that end in `key` but hold a value that is drawn for one request and proves nothing.
static NONCE_NAME: LazyLock<Regex> =
    LazyLock::new(|| static_regex("(?i-u)idempotency|^sec-websocket-key$"));
static PATH_WORD: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        "(?i-u)token|reset|verif|confirm|invit|magic|auth|activat|unsubscribe|share|secret|webhook|^keys?$|sign",
    )
});
static SIGN_IN_WORD: LazyLock<Regex> = LazyLock::new(|| {
    static_regex("(?i-u)auth|log_?in|sign_?in|hello|identify|connect|join|handshake|resume")
});
static NOT_A_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?-u)^[0-9]{4}-[0-9]{2}-[0-9]{2}|^\.?/|^www\.|\.[a-z][a-z0-9]{1,4}$")
});

/// Whether the value looks randomly generated: it switches between letters, capitals and digits
/// more often than a name or a slug does.
pub(super) fn looks_random(value: &str) -> bool {
    let is_one_word = CANDIDATE
        .find(value)
        .is_some_and(|found| found.len() == value.len());
    if !is_one_word
        || value.len() > MAX_TOKEN_BYTES
        || NOT_A_TOKEN.is_match(value)
        || PLACEHOLDER.is_match(value)
    {
        return false;
    }
    let pairs = || {
        value
            .as_bytes()
            .windows(2)
            .filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    let digit_changes = pairs().filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    let case_changes =
        pairs().filter(|pair| pair[0].is_ascii_uppercase() != pair[1].is_ascii_uppercase());
    digit_changes.count() >= 3 || case_changes.count() * 5 >= value.len() * 2
}

/// Whether the name suggests a credential and the value could be one. The value need not look
/// random.
pub(super) fn is_named_credential(name: &str, value: &str) -> bool {
    let is_mixed = value.contains(|character: char| character.is_ascii_digit())
        && value.contains(char::is_alphabetic);
    let is_plain_key = is_mixed
        && value.len() >= MIN_NAMED_KEY_BYTES
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
    CREDENTIAL_NAME.is_match(name)
        && !NONCE_NAME.is_match(name)
        && (looks_random(value) || is_plain_key)
}

fn is_credential(name: &str, value: &str) -> bool {
    is_named_credential(name, value) || (looks_random(value) && !IDENTIFIER_NAME.is_match(name))
}

/// The last word before a place in a text, which names the value there.
pub(super) fn name_before(text: &str, place: usize) -> &str {
    let is_in_name =
        |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    let mut before = &text[..place];
    loop {
        let trimmed = before.trim_end_matches(|character| !is_in_name(character));
        let escapes = ["%22", "%3A", "%5D", "%2C"];
        before = escapes
            .iter()
            .find_map(|escape| trimmed.strip_suffix(escape))
            .unwrap_or(trimmed);
        if before.len() == trimmed.len() {
            return &before[before.trim_end_matches(is_in_name).len()..];
        }
    }
}

impl Secrets {
    pub(super) fn learn_from_header(&mut self, name: &str, value: &str) {
        // A scheme or a subprotocol may come before the token.
        for word in value.split([' ', ',', ';']) {
            if is_credential(name, word) {
                self.learn_token(name, word);
            }
        }
    }

    /// Learns tokens from a URL that the app requests. The rules are stricter for a static file,
    /// whose URL often holds a hash of its content.
    pub fn learn_from_request(&mut self, url: &str, is_file: bool) {
        let Ok(url) = Url::parse(url) else {
            return;
        };
        let mut previous = "";
        for segment in url.path_segments().into_iter().flatten() {
            let has_both_cases =
                segment.contains(char::is_uppercase) && segment.contains(char::is_lowercase);
            let is_long = segment.len() >= MIN_PATH_TOKEN_BYTES && has_both_cases && !is_file;
            if looks_random(segment) && (is_long || PATH_WORD.is_match(previous)) {
                self.learn_token("path", segment);
            }
            previous = segment;
        }
        for pair in url.query().unwrap_or_default().split('&') {
            let (name, written) = pair.split_once('=').unwrap_or(("", pair));
            let value = percent_decode_str(written).decode_utf8_lossy();
            if is_named_credential(name, &value) || (!is_file && is_credential(name, &value)) {
                self.learn_token(name, &value);
            }
        }
    }

    /// Learns tokens from a body or a WebSocket message that the app sends. In a socket's first
    /// message, and in one that signs in, a random value counts under any name.
    pub fn learn_from_sent(&mut self, text: &[u8], is_message: bool, is_first: bool) {
        let Ok(text) = std::str::from_utf8(text) else {
            return;
        };
        let signs_in = is_message && (is_first || SIGN_IN_WORD.is_match(text));
        for found in CANDIDATE.find_iter(text) {
            let name = name_before(text, found.start());
            let value = found.as_str();
            // The boundary of a multipart form follows the value before it, which is no name.
            if value.starts_with("--") || PLACEHOLDER.is_match(name) {
                continue;
            }
            if is_named_credential(name, value) || (signs_in && is_credential(name, value)) {
                self.learn_token(name, value);
            }
        }
    }

    fn learn_token(&mut self, name: &str, value: &str) {
        let count = self.stems.get(&clean_name(name));
        if count.is_none_or(|&count| count < MAX_VALUES_OF_NAME) {
            self.track_first_sent(|secrets| secrets.add_discovered(name, value));
        }
    }

    /// Runs `scrub`, and records the new secrets that it finds as first seen in what the app sent.
    pub fn track_first_sent<T>(&mut self, scrub: impl FnOnce(&mut Self) -> T) -> T {
        let known_count = self.encodings.len();
        let scrubbed = scrub(self);
        for (_, placeholder) in &self.encodings[known_count..] {
            if self.first_sent.last() != Some(placeholder) {
                self.first_sent.push(placeholder.clone());
            }
        }
        scrubbed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(url: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.learn_from_request(url, false);
        secrets.redact_text(url).into_owned()
    }

    #[test]
    fn a_random_value_in_an_address_is_a_credential_under_any_name() {
        assert_eq!(
            logged("http://a.test/feed?z=9f8a7b6c5d4e3f21"),
            "http://a.test/feed?z=__RETAP_z_1__"
        );
        assert_eq!(
            logged("http://a.test/reset/9f8a7b6c5d4e3f21/"),
            "http://a.test/reset/__RETAP_path_1__/"
        );
    }

    #[test]
    fn the_boundary_after_a_token_in_a_form_is_not() {
        let mut secrets = Secrets::default();
        let body = "name=\"csrf\"\r\n\r\ntoken\r\n------WebKitFormBoundary7Mq4YWx9kTr0Zu1g\r\n";
        secrets.learn_from_sent(body.as_bytes(), false, false);
        assert_eq!(secrets.redact_text(body), body);
    }

    #[test]
    fn ids_slugs_dates_and_hashes_of_files_are_not() {
        for url in [
            "http://a.test/items/0b1e7c52-77aa-4c0e-9d57-1f0c2a6b8e11?id=9f8a7b6c5d4e3f21",
            "http://a.test/?post=ten-ways-to-water-a-fern-in-2031&from=2031-04-09T10.00.00Z",
            "http://a.test/?cursor=Y3Vyc29yOjEyMzQ1Ng8a&v=9f8a7b6c5d4e3f21&image=9f8a7b6c5d4e3f21.png",
            "http://a.test/?op=getUserProfileV2&key=settings",
        ] {
            assert_eq!(logged(url), url);
        }
    }
}
