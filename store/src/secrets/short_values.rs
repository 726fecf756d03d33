//! Redacts values that are too short or common to search for: a password such as `admin`, and the
//! first characters of a secret that is being typed.
//!
//! Replacing them everywhere would break the app's code and give them away. They are replaced where they stand as
//! the whole value of a field.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{MIN_SEARCHED_BYTES, PLACEHOLDER, Secrets, cookies, placeholder, tokens};
use crate::support::text::static_regex;

/// The name of the placeholder that replaces a piece of a secret.
pub const PART: &str = "part";

const MAX_PIN_DIGITS: usize = 6;
/// From this length, a prefix of a secret is searched for like the whole secret.
const MIN_SEARCHED_PREFIX_BYTES: usize = 8;

static PASSWORD_NAME: LazyLock<Regex> =
    LazyLock::new(|| static_regex("(?i-u)pass|pwd|^pw|pw$|secret|phrase|credential|^pin$"));
static ACCOUNT_NAME: LazyLock<Regex> =
    LazyLock::new(|| static_regex("(?i-u)user|name|mail|login|account|role|type|^u$|id$"));

#[derive(Clone, Default)]
pub(super) struct ShortValues {
    /// Each password and its placeholder.
    passwords: BTreeMap<String, String>,
    /// Each declared secret that is just too short to search for, such as a card's security code, and its placeholder.
    codes: BTreeMap<String, String>,
    /// The names of the fields that are known to take a secret.
    fields: Vec<String>,
    /// A password has been typed and has not yet been seen in a request.
    is_unsent: bool,
    /// The secret that the latest input typed key by key.
    typing: Option<String>,
}

/// Whether the value is a password that is a plain word, a PIN or very short.
pub(super) fn is_weak_password(name: &str, value: &str) -> bool {
    let rest = value.get(1..).unwrap_or_default();
    let has_one_case = rest == rest.to_lowercase() || rest == rest.to_uppercase();
    let is_word = has_one_case && cookies::is_word(value);
    let is_pin = value.len() <= MAX_PIN_DIGITS && value.bytes().all(|byte| byte.is_ascii_digit());
    name.to_ascii_uppercase().contains("PASSWORD")
        && (is_word || is_pin || value.len() < MIN_SEARCHED_BYTES)
}

impl ShortValues {
    pub fn add(&mut self, password: &str, placeholder: String) {
        self.passwords
            .entry(password.to_owned())
            .or_insert(placeholder);
    }

    /// Notes a declared secret, if it is a code. A still shorter value would match every page number.
    pub fn add_if_code(&mut self, name: &str, value: &str, placeholder: &str) {
        if value.len() == MIN_SEARCHED_BYTES - 1 && !is_weak_password(name, value) {
            let entry = self.codes.entry(value.to_owned());
            entry.or_insert_with(|| placeholder.to_owned());
            self.add_field(name);
        }
    }

    pub fn placeholder_of(&self, password: &str) -> Option<&str> {
        self.passwords.get(password).map(String::as_str)
    }

    fn add_field(&mut self, name: &str) {
        if !self.fields.iter().any(|known| known == name) {
            self.fields.push(name.to_owned());
        }
    }

    fn is_password_field(&self, name: &str) -> bool {
        let is_typed_in =
            |field: &String| tokens::name_before(field, field.len()).eq_ignore_ascii_case(name);
        !name.is_empty() && (PASSWORD_NAME.is_match(name) || self.fields.iter().any(is_typed_in))
    }
}

impl Secrets {
    /// Records that a password is being typed into a field that a form would send under this name.
    pub fn add_password_field(&mut self, name: &str) {
        self.short_values.is_unsent = true;
        self.short_values.add_field(name);
    }

    /// Records that a form would send a secret under this name.
    pub fn add_secret_field(&mut self, name: &str) {
        self.short_values.add_field(name);
    }

    /// Records the parameters in which a step's URL has a placeholder.
    pub fn add_fields_of(&mut self, url: &str) {
        for found in PLACEHOLDER.find_iter(url) {
            if url[..found.start()].ends_with('=') {
                self.add_secret_field(tokens::name_before(url, found.start()));
            }
        }
    }

    /// Redacts every prefix of this secret until [`Self::end_typing`], because the page may send
    /// the field's content after each key.
    pub fn begin_typing(&mut self, secret: &str) {
        for (end, _) in secret.char_indices() {
            if end >= MIN_SEARCHED_PREFIX_BYTES {
                self.search_for(&secret[..end], &placeholder(PART));
            }
        }
        self.short_values.typing = Some(secret.to_owned());
    }

    pub fn end_typing(&mut self) {
        self.short_values.typing = None;
    }

    /// Replaces the beginnings of a secret that is being typed.
    pub fn scrub_typed_prefixes<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some(secret) = &self.short_values.typing else {
            return Cow::Borrowed(text);
        };
        let mut text = Cow::Borrowed(text);
        for (end, _) in secret
            .char_indices()
            .take(MIN_SEARCHED_PREFIX_BYTES)
            .skip(1)
        {
            let ranges = field_value_ranges(&text, &secret[..end]);
            text = replace_ranges(text, &ranges, &placeholder(PART));
        }
        text
    }

    /// Replaces codes and weak passwords in what the app sends.
    ///
    /// If a typed password has not been sent yet and a body has no password field, the last field
    /// that holds the password is replaced, unless its name suggests an account name.
    pub(super) fn scrub_weak_passwords<'a>(
        &mut self,
        mut text: Cow<'a, str>,
        is_body: bool,
    ) -> Cow<'a, str> {
        let state = &mut self.short_values;
        for (code, placeholder) in &state.codes {
            let mut ranges = field_value_ranges(&text, code);
            ranges.retain(|range| state.is_password_field(tokens::name_before(&text, range.start)));
            text = replace_ranges(text, &ranges, placeholder);
        }
        for (password, placeholder) in &state.passwords {
            let (mut ranges, other_ranges): (Vec<_>, Vec<_>) = field_value_ranges(&text, password)
                .into_iter()
                .partition(|range| {
                    state.is_password_field(tokens::name_before(&text, range.start))
                });
            let is_in_password_field = !ranges.is_empty() || text.contains(placeholder);
            if is_in_password_field {
                state.is_unsent = false;
            } else if is_body && state.is_unsent {
                let likeliest = other_ranges
                    .into_iter()
                    .rfind(|range| !ACCOUNT_NAME.is_match(tokens::name_before(&text, range.start)));
                if let Some(range) = likeliest {
                    ranges.push(range);
                    state.is_unsent = false;
                }
            }
            text = replace_ranges(text, &ranges, placeholder);
        }
        text
    }
}

/// The ranges where the value is the whole of a field, in a query, a form, JSON or XML.
fn field_value_ranges(text: &str, value: &str) -> Vec<Range<usize>> {
    let is_value = |range: &Range<usize>| {
        let before = &text[..range.start];
        let after = &text[range.end..];
        // A bare number in JSON cannot become a placeholder.
        if value.bytes().all(|byte| byte.is_ascii_digit()) && before.trim_end().ends_with("\":") {
            return false;
        }
        let begins = before.is_empty()
            || before.ends_with(['=', '"', '\'', '\n', '>', ':', ' '])
            || before.ends_with("%22");
        let ends = after.is_empty()
            || after.starts_with(['&', '"', '\'', '\\', '\r', '\n', '<', ',', '}', '#'])
            || after.starts_with("%22");
        let is_key = after
            .trim_start_matches(['\\', '"', '\'', ' '])
            .starts_with(':')
            || after.starts_with("%22%3A");
        begins && ends && !is_key
    };
    let ranges = text
        .match_indices(value)
        .map(|(start, _)| start..start + value.len());
    ranges.filter(is_value).collect()
}

fn replace_ranges<'a>(
    mut text: Cow<'a, str>,
    ranges: &[Range<usize>],
    placeholder: &str,
) -> Cow<'a, str> {
    for range in ranges.iter().rev() {
        text.to_mut().replace_range(range.clone(), placeholder);
    }
    text
}

#[cfg(test)]
mod tests {
    use crate::secrets::{PASSWORD, Secrets};

    fn sent(password: &str, content_type: &str, body: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.add(PASSWORD, password);
        secrets.add_password_field("");
        let scrubbed = secrets.scrub_body(content_type, body.as_bytes(), true);
        let logged = secrets.redact_bytes(&scrubbed);
        String::from_utf8_lossy(&logged).replace("__RETAP_PASSWORD__", "*")
    }

    #[test]
    fn a_declared_code_goes_only_from_the_fields_that_take_it() {
        let mut secrets = Secrets::default();
        secrets.add("CVC", "100");
        secrets.add_fields_of("/pay?x=__RETAP_CVC__");
        assert_eq!(
            secrets.scrub_url("http://a.test/100?x=100&cvc=100&limit=100"),
            "http://a.test/100?x=__RETAP_CVC__&cvc=__RETAP_CVC__&limit=100"
        );
    }

    #[test]
    fn an_ordinary_password_goes_only_where_it_travels_as_one() {
        let form = "application/x-www-form-urlencoded";
        assert_eq!(
            sent("admin", form, "user=admin&pw=admin&next=/admin/"),
            "user=admin&pw=*&next=/admin/"
        );
        assert_eq!(
            sent("password", "", r#"{"password":"password"}"#),
            r#"{"password":"*"}"#
        );
        assert_eq!(
            sent("admin", "", r#"{"u":"admin","p":"admin"}"#),
            r#"{"u":"admin","p":"*"}"#
        );
        assert_eq!(
            sent("admin", "", r#"{"params":["admin","admin"]}"#),
            r#"{"params":["admin","*"]}"#
        );
        assert_eq!(
            sent("admin", form, "user=admin&digest=0"),
            "user=admin&digest=0"
        );
    }

    #[test]
    fn the_apps_own_words_are_left_alone() {
        let mut secrets = Secrets::default();
        secrets.add(PASSWORD, "admin");
        let page = r#"<a class="admin" href="/admin/">Open admin area</a>"#;
        assert_eq!(secrets.redact_text(page), page);
        assert_eq!(
            secrets.scrub_url("http://a.test/admin/?role=admin"),
            "http://a.test/admin/?role=admin"
        );
    }

    #[test]
    fn no_beginning_of_a_secret_is_logged_while_it_is_typed() {
        let mut secrets = Secrets::default();
        secrets.add("CODE", "4829130077");
        secrets.begin_typing("4829130077");
        for end in 1..10 {
            let url = secrets.scrub_url(&format!("http://a.test/4?q={}", &"4829130077"[..end]));
            assert_eq!(
                secrets.redact_text(&url),
                "http://a.test/4?q=__RETAP_part__"
            );
        }
        secrets.end_typing();
        assert_eq!(
            secrets.scrub_url("http://a.test/?page=4"),
            "http://a.test/?page=4"
        );
    }
}
