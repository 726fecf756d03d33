//! Finds secrets that nobody declared: cookies, authorization headers and token-like fields.

use std::borrow::Cow;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use url::Url;

use super::{PLACEHOLDER, Secrets, cookies, envelopes, placeholder};
use crate::event::Header;
use crate::support::text::static_regex;

/// A discovered value is searched for elsewhere only from this length: `lang=en` is no credential.
pub(super) const MIN_DISCOVERED_BYTES: usize = 8;

const SECRET_NAME: &str = r"(?i-u:[\w.\-]{0,40}(?:token|secret|passw(?:or)?d\d?|passphrase|passcode|api[_\-]?key|access[_\-]?key|private[_\-]?key|session[_\-]?(?:id|key)|authorization|credential|jwt)|pwd|pin|otp)";

fn pattern(source: &str) -> Regex {
    static_regex(&source.replace("NAME", SECRET_NAME))
}

static IS_SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| pattern("^NAME$"));
static IN_QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"((?:^|[?&#])(NAME)=)([^&#\s]+)"));
static IN_JSON: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"("(NAME)"[ \t\r\n]*:[ \t\r\n]*")((?:[^"\\]|\\.)+)"#));
static IN_MULTIPART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(; name="(NAME)"\r\n\r\n)([^\r\n]+)"#));
static IN_MARKUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"( name="(NAME)"[^<>]*? (?:value|content)=")([^"<>]+)"#));

/// How a text holds its named values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Query,
    Json,
    Multipart,
    Markup,
}

impl Syntax {
    /// The syntaxes in which a body of this type may hold secrets.
    fn of_body(content_type: &str, text: &str) -> &'static [Self] {
        let kind = content_type.to_ascii_lowercase();
        if kind.contains("html") {
            &[Self::Markup, Self::Json]
        } else if kind.contains("multipart") {
            &[Self::Multipart, Self::Json]
        } else if kind.contains("script") || kind.contains("css") || kind.starts_with("image/") {
            &[]
        } else if kind.contains("urlencoded") && !text.starts_with(['{', '[']) {
            &[Self::Query]
        } else {
            &[Self::Json]
        }
    }

    /// Decodes a field's value from the way that it is written in this syntax.
    fn unescape(self, written: &str) -> String {
        if self == Self::Query {
            let with_spaces = written.replace('+', " ");
            return percent_decode_str(&with_spaces)
                .decode_utf8_lossy()
                .into_owned();
        }
        serde_json::from_str(&format!("\"{written}\"")).unwrap_or_else(|_| written.to_owned())
    }

    /// Matches a secret field. It captures the text before the value, the name and the value.
    fn field(self) -> &'static Regex {
        match self {
            Self::Query => &IN_QUERY,
            Self::Json => &IN_JSON,
            Self::Multipart => &IN_MULTIPART,
            Self::Markup => &IN_MARKUP,
        }
    }
}

impl Secrets {
    /// Whether a field, header or variable of that name holds a secret.
    pub fn is_secret_name(name: &str) -> bool {
        IS_SECRET_NAME.is_match(name)
    }

    /// As [`Self::scrub_headers`], for those of a request. Any of them may carry a credential.
    pub fn scrub_sent_headers(&mut self, headers: &mut [Header]) {
        self.track_first_sent(|secrets| secrets.scrub_headers(headers));
        for Header(name, value) in headers {
            if !["cookie", "referer"].contains(&name.to_ascii_lowercase().as_str()) {
                self.learn_from_header(name, value);
            }
        }
    }

    /// Replaces cookie, authorization and token values, and remembers the long ones.
    pub fn scrub_headers(&mut self, headers: &mut [Header]) {
        for Header(name, value) in headers {
            *value = match name.to_ascii_lowercase().as_str() {
                "cookie" => self.scrub_cookie_header(value),
                "set-cookie" if cookies::sets_preference(value) => continue,
                "set-cookie" => self.scrub_set_cookie_header(value),
                "authorization" | "proxy-authorization" => self.scrub_authorization(name, value),
                "location" | "referer" => self.scrub_url(value),
                _ if Self::is_secret_name(name) => self.add_discovered(name, value),
                _ => continue,
            };
        }
    }

    // The cookie headers are split by hand because a parser would normalise them, and everything
    // but the values must stay as it was written.
    fn scrub_cookie_header(&mut self, header: &str) -> String {
        let pairs: Vec<String> = header
            .split("; ")
            .map(|pair| self.scrub_cookie(pair))
            .collect();
        pairs.join("; ")
    }

    fn scrub_set_cookie_header(&mut self, header: &str) -> String {
        match header.split_once(';') {
            Some((pair, attributes)) => format!("{};{attributes}", self.scrub_cookie(pair)),
            None => self.scrub_cookie(header),
        }
    }

    fn scrub_authorization(&mut self, name: &str, value: &str) -> String {
        match value.split_once(' ') {
            Some((scheme, credentials)) => {
                format!("{scheme} {}", self.add_discovered(name, credentials))
            }
            None => self.add_discovered(name, value),
        }
    }

    /// Replaces token-like parameters and a password before the host.
    pub fn scrub_url(&mut self, url: &str) -> String {
        if url.contains('@')
            && let Ok(parsed) = Url::parse(url)
            && let Some(password) = parsed.password()
        {
            let password = percent_decode_str(password).decode_utf8_lossy();
            self.protect("URL_PASSWORD", &password);
        }
        if !url.contains('=') {
            return url.to_owned();
        }
        let scrubbed = self.scrub_fields(Syntax::Query, url, true);
        let scrubbed = self.scrub_weak_passwords(scrubbed, false);
        self.scrub_typed_prefixes(&scrubbed).into_owned()
    }

    /// Replaces token-like fields in a form, JSON or HTML body. `sent` bodies lose short values too.
    pub fn scrub_body<'a>(
        &mut self,
        content_type: &str,
        body: &'a [u8],
        sent: bool,
    ) -> Cow<'a, [u8]> {
        let Ok(text) = std::str::from_utf8(body) else {
            return Cow::Borrowed(body);
        };
        let syntaxes = Syntax::of_body(content_type, text);
        let mut text = Cow::Borrowed(text);
        for &syntax in syntaxes {
            if let Cow::Owned(scrubbed) = self.scrub_fields(syntax, &text, sent) {
                text = Cow::Owned(scrubbed);
            }
        }
        if sent {
            text = self.scrub_weak_passwords(text, true);
        }
        // A JSON response may echo the keys typed so far, as search suggestions do.
        let may_hold_typed_text = sent || syntaxes == [Syntax::Json];
        if may_hold_typed_text && let Cow::Owned(scrubbed) = self.scrub_typed_prefixes(&text) {
            text = Cow::Owned(scrubbed);
        }
        match text {
            Cow::Borrowed(_) => Cow::Borrowed(body),
            Cow::Owned(text) => Cow::Owned(text.into_bytes()),
        }
    }

    fn scrub_fields<'a>(&mut self, syntax: Syntax, text: &'a str, sent: bool) -> Cow<'a, str> {
        let is_query = syntax == Syntax::Query;
        syntax.field().replace_all(text, |field: &Captures<'_>| {
            let prefix = &field[1];
            let name = &field[2];
            let value = syntax.unescape(&field[3]);
            // A server may send the password back, but in `"password": "password"` the value is the app's own
            // label.
            if let Some(known) = self.short_values.placeholder_of(&value)
                && (sent || !name.eq_ignore_ascii_case(&value))
            {
                return format!("{prefix}{known}");
            }
            // What a server sends under such a name is often a translation, as in `"password": "Your password"`.
            if !sent && !is_query && is_prose(&value) {
                return field[0].to_owned();
            }
            let replacement = self.add_discovered(name, &value);
            if !sent
                && !is_query
                && let Some(hollow) = envelopes::hollowed(&value, &replacement)
            {
                return format!("{prefix}{hollow}");
            }
            format!("{prefix}{replacement}")
        })
    }

    fn scrub_cookie(&mut self, pair: &str) -> String {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        format!("{name}={}", self.scrub_cookie_value(name, value))
    }

    pub(super) fn scrub_cookie_value(&mut self, name: &str, value: &str) -> String {
        let value = value.trim_matches('"');
        let secret_name = format!("cookie_{name}");
        let looks_harmless = is_prose(value) || cookies::is_preference(name, value);
        let is_new =
            !value.is_empty() && !self.names.contains_key(value) && !PLACEHOLDER.is_match(value);
        // The pair does not say whether the cookie is HttpOnly. So even a value that looks harmless
        // is replaced, but it is not searched for elsewhere.
        if looks_harmless && is_new {
            placeholder(&secret_name)
        } else {
            self.add_discovered(&secret_name, value)
        }
    }

    /// Registers a secret that was found in the app's traffic, and returns the text that replaces it.
    pub(super) fn add_discovered(&mut self, name: &str, value: &str) -> String {
        if value.is_empty() || PLACEHOLDER.is_match(value) {
            return value.to_owned();
        }
        // Apps read the claims of a JSON Web Token; without its signature it grants nothing.
        if let [header, claims, signature] = value.split('.').collect::<Vec<_>>()[..]
            && header.starts_with("eyJ")
            && !signature.is_empty()
        {
            return format!(
                "{header}.{claims}.{}",
                self.add_numbered("signature", signature)
            );
        }
        if self.names.contains_key(value) || !is_prose(value) {
            self.add_numbered(name, value)
        } else {
            placeholder(name)
        }
    }
}

/// Whether a value is too short or too wordy to be searched for in everything else.
pub(super) fn is_prose(value: &str) -> bool {
    let is_word = value.chars().count() < 16
        && value
            .chars()
            .skip(1)
            .all(|letter| letter.is_alphabetic() && !letter.is_uppercase());
    value.len() < MIN_DISCOVERED_BYTES || is_word || value.contains(' ')
}
