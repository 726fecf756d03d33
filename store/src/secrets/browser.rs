//! Replaces the secrets in a browser's settings, and in the cookies and storage that it starts with.
//!
//! An offline replay gives the page what is left, so a value keeps as much of its form as is safe.

use std::mem;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::discover::{MIN_DISCOVERED_BYTES, is_prose};
use super::{PLACEHOLDER, Secrets, clean_name, cookies, placeholder, tokens};
use crate::event::{BrowserOptions, StorageState};
use crate::support::text::static_regex;

/// A time as an app stores it: in ISO 8601, or in seconds or milliseconds since 1970.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?-u)^(?:\d{4}-\d\d-\d\d[T ][\d:.+\-Z]+|[12]\d{9}(?:\d{3})?)$")
});

/// Storage libraries wrap an item under such a key, which says nothing about what it is.
const WRAPPER_KEYS: [&str; 5] = ["value", "_value", "val", "v", "data"];

impl Secrets {
    /// Replaces the values of the headers and the HTTP credentials, under names by which they can be given again.
    pub fn scrub_browser_options(&mut self, options: &mut BrowserOptions) {
        for (header, value) in &mut options.headers {
            let name = format!("HEADER_{}", header.to_ascii_uppercase());
            *value = match value.split_once(' ') {
                Some((scheme, token)) if is_scheme(header, scheme) => {
                    format!("{scheme} {}", self.protect_setting(&name, token))
                }
                _ => self.protect_setting(&name, value),
            };
        }
        if let Some(credentials) = &mut options.http_credentials {
            credentials.username = self.protect_setting("HTTP_USERNAME", &credentials.username);
            credentials.password = self.protect("HTTP_PASSWORD", &credentials.password);
        }
    }

    /// A value such as `true` or `application/json` is in the app's own code too, where replacing it would break the
    /// code and give the value away. So only one that could be a key is searched for.
    fn protect_setting(&mut self, name: &str, value: &str) -> String {
        if value.is_empty() || self.names.contains_key(value) || could_be_key(name, value) {
            return self.protect(name, value);
        }
        let stem = clean_name(name);
        let mut name = stem.clone();
        let mut count = 0;
        while self.values.get(&name).is_some_and(|known| known != value) {
            count += 1;
            name = format!("{stem}_{count}");
        }
        self.values.insert(name.clone(), value.to_owned());
        placeholder(&name)
    }

    /// Replaces each cookie and each stored text, unless it is a preference such as `theme=dark`.
    pub fn scrub_storage_state(&mut self, state: &mut StorageState) {
        for cookie in &mut state.cookies {
            if cookie.http_only || !cookies::is_preference(&cookie.name, &cookie.value) {
                cookie.value = self.scrub_cookie_value(&cookie.name, &cookie.value);
            }
        }
        for origin in &mut state.origins {
            for item in &mut origin.local_storage {
                item.value = self.scrub_stored_text(&item.name, &item.value);
            }
        }
    }

    fn scrub_stored_text(&mut self, name: &str, text: &str) -> String {
        // The app will parse this, so only the texts inside it are replaced.
        if text.starts_with(['{', '[', '"'])
            && let Ok(mut json) = serde_json::from_str::<Value>(text)
        {
            self.scrub_stored_json(name, &mut json);
            return json.to_string();
        }
        if text.starts_with("http://") || text.starts_with("https://") {
            self.learn_from_request(text, false);
            return self.scrub_url(text);
        }
        if is_harmless(name, text) || PLACEHOLDER.is_match(text) {
            return text.to_owned();
        }
        let name = format!("storage_{name}");
        match text.strip_prefix("Bearer ") {
            Some(token) => format!("Bearer {}", self.add_discovered(&name, token)),
            // A page may show such a text, and must then read in a replay as it does in the log.
            None if text.contains(' ') => self.add_numbered(&name, text),
            None => self.add_discovered(&name, text),
        }
    }

    fn scrub_stored_json(&mut self, name: &str, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.scrub_stored_text(name, text),
            Value::Array(items) => {
                for item in items {
                    self.scrub_stored_json(name, item);
                }
            }
            Value::Object(members) => {
                for (key, mut member) in mem::take(members) {
                    let is_wrapper = WRAPPER_KEYS.contains(&key.as_str());
                    self.scrub_stored_json(if is_wrapper { name } else { &key }, &mut member);
                    let key = if tokens::looks_random(&key) {
                        self.add_discovered(&format!("storage_{name}"), &key)
                    } else {
                        key
                    };
                    members.insert(key, member);
                }
            }
            Value::Number(number) if Secrets::is_secret_name(name) => {
                *json = self.scrub_stored_text(name, &number.to_string()).into();
            }
            _ => {}
        }
    }
}

/// Whether the first word of a header's value is a scheme such as `Bearer`.
fn is_scheme(header: &str, word: &str) -> bool {
    header.eq_ignore_ascii_case("authorization") && word.chars().all(char::is_alphabetic)
}

fn could_be_key(name: &str, value: &str) -> bool {
    let is_mixed = value.contains(|character: char| character.is_ascii_digit())
        && value.contains(char::is_alphabetic)
        && !value.contains([';', ',']);
    !is_prose(value) && (Secrets::is_secret_name(name) || is_mixed || tokens::looks_random(value))
}

/// Whether a stored text grants nothing: it is a switch, a preference, a time, or a word or a small number.
fn is_harmless(name: &str, text: &str) -> bool {
    if ["", "true", "false", "null"].contains(&text) {
        return true;
    }
    if Secrets::is_secret_name(name) {
        return false;
    }
    let is_one_word = text.len() < MIN_DISCOVERED_BYTES || cookies::is_word(text);
    // The text alone decides here, because a name such as `user` or `authState` would count against it.
    let is_plain_word = is_one_word && cookies::is_preference("text", text);
    is_plain_word || cookies::is_preference(name, text) || TIME.is_match(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_header_is_replaced_and_only_a_key_is_searched_for() {
        let mut options: BrowserOptions = serde_json::from_value(json!({"headers": {
            "Authorization": "Bearer kq7Zp2vX9mW4",
            "X-Requested-With": "XMLHttpRequest",
        }}))
        .unwrap();
        let mut secrets = Secrets::default();
        secrets.scrub_browser_options(&mut options);
        let logged: Vec<&String> = options.headers.values().collect();
        assert_eq!(
            logged,
            [
                "Bearer __RETAP_HEADER_AUTHORIZATION__",
                "__RETAP_HEADER_X_REQUESTED_WITH__"
            ]
        );
        assert_eq!(
            secrets.redact_text("new XMLHttpRequest('kq7Zp2vX9mW4')"),
            "new XMLHttpRequest('__RETAP_HEADER_AUTHORIZATION__')"
        );
    }

    #[test]
    fn a_stored_secret_is_found_as_a_number_a_key_or_a_wrapped_word() {
        for (name, stored, secret) in [
            ("auth", r#"{"password":48213957}"#, "48213957"),
            ("password", r#"{"value":"sunshine"}"#, "sunshine"),
            ("seen", r#"{"kq7Zp2vX9mW4tR8nB3cL":true}"#, "kq7Zp2vX9mW4"),
        ] {
            let logged = Secrets::default().scrub_stored_text(name, stored);
            assert!(!logged.contains(secret), "{logged}");
        }
    }

    #[test]
    fn two_values_of_one_header_get_two_names() {
        let mut secrets = Secrets::default();
        let north = secrets.protect_setting("HEADER_X", "north");
        let south = secrets.protect_setting("HEADER_X", "south");
        assert_eq!(secrets.reveal(&format!("{north} {south}")), "north south");
    }

    #[test]
    fn stored_json_keeps_its_form_and_loses_what_could_be_a_credential() {
        let stored = json!({
            "z": "9f8a7b6c5d4e3f21",
            "token": "abc",
            "user": "ada",
            "name": "Ada Lovelace",
            "expiresAt": "2030-01-02T10:00:00.000Z",
            "nested": r#"{"sid":"x7k2p9"}"#,
            "visits": 3,
        });
        let logged = Secrets::default().scrub_stored_text("auth", &stored.to_string());
        let mut expected = stored;
        expected["z"] = json!("__RETAP_storage_z_1__");
        expected["token"] = json!("__RETAP_storage_token__");
        expected["nested"] = json!(r#"{"sid":"__RETAP_storage_sid__"}"#);
        assert_eq!(logged, expected.to_string());
    }
}
