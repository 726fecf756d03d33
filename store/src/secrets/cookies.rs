//! Tells a cookie that holds a preference, which a page must read as it was, from one that may be a credential.

use std::sync::LazyLock;

use cookie::Cookie;
use jiff::civil::Date;
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::Secrets;
use crate::support::text::static_regex;

const MAX_WORD_LETTERS: usize = 14;
const MAX_NUMBER_DIGITS: usize = 4;

static CREDENTIAL_NAME: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(concat!(
        "(?i)sess|auth|token|secret|pass|login|remember|csrf|xsrf|nonce|ticket|access|key|jwt|saml|^__host-|^__secure-",
        "|(?:sid|uid|sig)(?:$|[^a-z])|(?:^|[^a-z])(?:id|pin|otp|code|user)$",
    ))
});

/// Letters or digits, with a new word at each capital that follows a small letter.
static WORD: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?-u)[A-Z]?[a-z]+|[A-Z]+|[0-9]+"));

/// Whether a `Set-Cookie` header sets a preference. An HttpOnly cookie never counts as one: scripts
/// cannot read it, so replacing it breaks nothing.
pub(super) fn sets_preference(header: &str) -> bool {
    Cookie::parse(header).is_ok_and(|cookie| {
        cookie.http_only() != Some(true) && is_preference(cookie.name(), cookie.value_trimmed())
    })
}

/// Whether a cookie is a preference: its name does not suggest a credential, and its value is plain
/// words and small numbers.
pub(super) fn is_preference(name: &str, value: &str) -> bool {
    if name.is_empty() || CREDENTIAL_NAME.is_match(name) || Secrets::is_secret_name(name) {
        return false;
    }
    let value = percent_decode_str(value).decode_utf8_lossy();
    let segments: Vec<&str> = value
        .split(|character: char| !character.is_ascii_alphanumeric())
        .collect();
    // A key can be written in short groups, as in `4821-9930-1175` or `XKQ-PLM-ZTR`.
    let non_words = segments
        .iter()
        .filter(|segment| segment.len() > 2 && !is_word(segment))
        .count();
    let is_date = Date::strptime("%Y-%m-%d", value.as_ref()).is_ok();
    let are_all_plain = segments.iter().all(|segment| is_plain(segment));
    is_date || (are_all_plain && non_words <= 2)
}

/// Whether the text is plain, as `dark`, `US`, `25`, `v2`, `1280x900` and `sidebarOpen` are.
fn is_plain(segment: &str) -> bool {
    let words: Vec<&str> = WORD.find_iter(segment).map(|word| word.as_str()).collect();
    let is_small = |word: &&str| {
        let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
        let max_length = if is_number { MAX_NUMBER_DIGITS } else { 3 };
        word.len() <= max_length
    };
    let is_size = matches!(words[..], [_, "x", _]);
    let is_short = words.len() <= 2 || is_size;
    let is_phrase = words.len() <= 4 && words.iter().all(|word| is_word(word));
    is_phrase || (is_short && words.iter().all(|word| is_small(word) || is_word(word)))
}

/// Whether the letters form a pronounceable word.
pub(super) fn is_word(letters: &str) -> bool {
    let is_vowel = |letter: char| "aeiouy".contains(letter.to_ascii_lowercase());
    (3..=MAX_WORD_LETTERS).contains(&letters.len())
        && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        && letters.contains(is_vowel)
        && letters
            .split(is_vowel)
            .all(|consonants| consonants.len() <= 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_values_under_plain_names_are_preferences() {
        for header in [
            "theme=dark; Path=/",
            "sidebar_state=collapsed",
            "NEXT_LOCALE=en-US; SameSite=Lax",
            "tz=America%2FNew_York",
            "per_page=25",
            "currency=\"EUR\"",
            "screen=1280x900",
            "consent=%7B%22analytics%22%3Afalse%2C%22version%22%3A2%7D",
            "layout=twoColumns",
            "flash=Profile%20saved",
            "seen_on=2031-04-09",
        ] {
            assert!(sets_preference(header), "{header}");
        }
    }

    #[test]
    fn anything_that_could_be_a_credential_is_not() {
        for header in [
            "theme=dark; HttpOnly",
            "session=alice",
            "PHPSESSID=abc",
            "connect.sid=short",
            "user_id=17",
            "x=9f8a7b6c5d4e3f21",
            "x=qzkwrtplmvxs",
            "x=Zm9vYmFyYmF6",
            "x=48213307",
            "x=4821-9930-1175",
            "x=0b1e7c52-77aa-4c0e-9d57-1f0c2a6b8e11",
            "=dark",
        ] {
            assert!(!sets_preference(header), "{header}");
        }
    }
}
