//! Finds secrets by their format, wherever they occur: well-known API keys, and tokens in links.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode;
use regex::bytes::Regex;

use super::{Secrets, placeholder, tokens};

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(concat!(
        r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{16,}",
        r"|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{35}|ya29\.[\w-]{30,}",
        r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|npm_[A-Za-z0-9]{36}|hf_[A-Za-z0-9]{34}",
        r"|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}|shpat_[0-9a-f]{32}",
        r"|xox[abeprs]-[A-Za-z0-9-]{20,}|SG\.[\w-]{20,}\.[\w-]{20,}",
        r"|sk-(?:ant|proj)-[\w-]{20,}|sk-[A-Za-z0-9]{40,}",
    ))
});
static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"PRIVATE KEY-----((?:[A-Za-z0-9+/=\s]|\\[nr/]){64,})-----END"));
static KEY_LINE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?:\\[nr])*([A-Za-z0-9+/=]{16,})"));
static IN_LINK: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(concat!(
        r"(?:[?&#]|&amp;|\\u0026)",
        r"((?i:[\w-]{0,30}(?:token|secret|signature|credential|password|key|jwt)|sig|auth|ticket|hmac))",
        r"=([\w%.~+/=-]{12,})",
    ))
});

fn static_regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

impl Secrets {
    /// Learns from anything that is about to be stored: a body, or an event or a tree in MessagePack.
    pub(crate) fn learn_formats(&mut self, bytes: &[u8]) {
        self.learn_api_keys(bytes);
        self.learn_private_keys(bytes);
        self.learn_link_tokens(bytes);
    }

    fn learn_api_keys(&mut self, bytes: &[u8]) {
        for key in KEY.find_iter(bytes) {
            if is_whole(bytes, key.range()) {
                self.add_discovered("key", &String::from_utf8_lossy(key.as_bytes()));
            }
        }
    }

    fn learn_private_keys(&mut self, bytes: &[u8]) {
        for key in PRIVATE_KEY.captures_iter(bytes) {
            for line in KEY_LINE.captures_iter(&key[1]) {
                self.add_numbered("private_key", &String::from_utf8_lossy(&line[1]));
            }
        }
    }

    fn learn_link_tokens(&mut self, bytes: &[u8]) {
        for parameter in IN_LINK.captures_iter(bytes) {
            let name = String::from_utf8_lossy(&parameter[1]);
            let written = String::from_utf8_lossy(&parameter[2]);
            let value = percent_decode(&parameter[2]).decode_utf8_lossy();
            // In a script, what follows such a name may be code.
            if !tokens::looks_random(&value) && !tokens::is_named_credential("token", &value) {
                continue;
            }
            self.add_discovered(&name, &value);
            // The link may escape the value in a way that is not searched for yet.
            if let Some(known) = self.names.get(value.as_ref()).map(|name| placeholder(name))
                && self.redact_text(&written) == written
            {
                self.search_for(&written, &known);
            }
        }
    }
}

/// Whether the match is a whole value, and not a part of some longer Base64 text.
fn is_whole(bytes: &[u8], found: Range<usize>) -> bool {
    let is_base64 =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'+');
    let before = &bytes[..found.start];
    // In MessagePack a string follows its length, and in a URL or JSON it may follow an escape.
    let follows_marker = matches!(
        before,
        [.., 0xd9, _] | [.., 0xda, _, _] | [.., b'%', _, _] | [.., b'\\', _]
    );
    (follows_marker || !is_base64(before.last())) && !is_base64(bytes.get(found.end))
}
