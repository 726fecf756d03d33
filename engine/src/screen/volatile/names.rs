//! Removes the volatile parts of text, for the names of findings, states and locators, which must be the same
//! in every run.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::shapes::{self, ANY, ID_WORDS, LABELLED_ID, LONG_WORD, looks_generated};
use crate::screen::locate::fold;

const MASK: &str = "…";
const MAX_STEADY_LENGTH: usize = 80;

/// Matches `#` and hex digits. The groups are the word before, the digits, and a hyphen that continues them.
static HEX: LazyLock<Regex> = LazyLock::new(|| {
    shapes::regex(r"(?:\b([a-z]+)[ :=\x22]{0,4})?#([0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3})\b(-)?")
});

/// Replaces whatever looks volatile with an ellipsis.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut masked = ANY.replace_all(text, MASK);
    if LABELLED_ID.is_match(&masked) {
        let replaced = LABELLED_ID.replace_all(&masked, format!("${{1}}{MASK}"));
        masked = Cow::Owned(replaced.into_owned());
    }
    let has_generated_word = LONG_WORD
        .find_iter(&masked)
        .any(|word| looks_generated(word.as_str()));
    if !has_generated_word {
        return masked;
    }
    let replace = |word: &Captures<'_>| {
        if looks_generated(&word[0]) {
            MASK.to_owned()
        } else {
            word[0].to_owned()
        }
    };
    Cow::Owned(LONG_WORD.replace_all(&masked, replace).into_owned())
}

/// Like [`mask`], but it keeps colours, which are content when a screen shows them.
pub fn mask_but_colours(text: &str) -> Cow<'_, str> {
    if !text.contains('#') {
        return mask(text);
    }
    let mut masked = String::new();
    let mut done = 0;
    for colour in HEX.captures_iter(text).filter_map(colour_in) {
        masked.push_str(&mask(&text[done..colour.start]));
        done = colour.end;
        masked.push_str(&text[colour]);
    }
    Cow::Owned(masked + &mask(&text[done..]))
}

/// Returns the range of a match that is a colour. `#3366cc` and `color: #123456` are; `#123456` and `order
/// #3366cc` are ids.
fn colour_in(found: Captures<'_>) -> Option<Range<usize>> {
    if found.get(3).is_some() {
        return None;
    }
    let word = found.get(1).map_or("", |word| word.as_str()).to_lowercase();
    let digits = found.get(2)?;
    let bytes = digits.as_str().as_bytes();
    let is_colour = match word.as_str() {
        "color" | "colour" | "background" | "foreground" | "fill" | "stroke" | "solid" | "hex" => {
            true
        }
        "commit" | "build" | "run" | "job" | "trace" => false,
        word if ID_WORDS.split('|').any(|id_word| id_word == word) => false,
        _ if bytes.len() != 6 => false,
        _ => {
            bytes.iter().any(u8::is_ascii_alphabetic)
                || bytes.chunks(2).all(|pair| pair[0] == pair[1])
        }
    };
    if !is_colour {
        return None;
    }
    // The range includes the `#`.
    Some(digits.start() - 1..digits.end())
}

/// Returns a short, masked, lower-case form of a name, with `#` for each number that is left.
pub fn stable_form(text: &str) -> String {
    let mut steady = String::new();
    for character in fold(&mask(text)).chars().take(MAX_STEADY_LENGTH) {
        if !character.is_ascii_digit() {
            steady.push(character);
        } else if !steady.ends_with('#') {
            steady.push('#');
        }
    }
    steady
}

/// Replaces the numbers that stand alone, so that `no order 17` equals `no order 18` but `E17` differs from `E18`.
pub fn without_numbers(message: &str) -> String {
    let word = |word: &str| {
        if word.contains(char::is_alphabetic) {
            word.to_owned()
        } else {
            stable_form(word)
        }
    };
    message.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// Whether a part of an address names a record. `42`, `item-42.html` and `7f3a9c` do; `v2` and `oauth2` do not.
pub fn names_a_record(segment: &str) -> bool {
    let is_numbered = |word: &str| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        digits > 1 || (digits == 1 && word.len() == 1)
    };
    let mut words = segment.split(|character: char| !character.is_alphanumeric());
    words.any(is_numbered) || mask(segment) != segment
}

/// Whether an element's id may have been made up by a framework, and so be another one in the next run.
pub fn is_generated_id(id: &str) -> bool {
    let is_android_resource = id.contains(":id/");
    let is_generated = |character: char| character.is_ascii_digit() || ":«=+".contains(character);
    // A short random suffix now and then has no digit, as in `modebar-aaffaf`.
    let is_hex =
        |suffix: &str| suffix.len() >= 6 && suffix.bytes().all(|byte| byte.is_ascii_hexdigit());
    let has_hex_suffix = id
        .rsplit_once(['-', '_'])
        .is_some_and(|(_, suffix)| is_hex(suffix));
    !is_android_resource && (id.contains(is_generated) || id.contains("_r_") || has_hex_suffix)
}

#[cfg(test)]
mod tests {
    use super::{is_generated_id, mask, mask_but_colours};

    #[test]
    fn a_hex_suffix_is_generated_even_without_a_digit() {
        assert!(is_generated_id("toolbar-aaffaf"));
        assert!(!is_generated_id("toolbar-add"));
        assert!(!is_generated_id("facade"));
    }

    #[test]
    fn clocks_ids_and_origins_are_masked() {
        let pairs = [
            (
                "25th December 2026 at 5:43pm",
                "1st January 2027 at 11:02am",
            ),
            (
                "date: Fri, 25 Dec 2026 18:49:56 GMT",
                "date: Sat, 26 Dec 2026 08:00:01 GMT",
            ),
            ("Queries took 12.5ms", "Queries took 131.25ms"),
            (
                "order 3f2b8c1e-0d4a-4b6f-9c1d-2e5f7a8b9c0d",
                "order 00000000-aaaa-4b6f-9c1d-2e5f7a8b9c0d",
            ),
            (
                "request 7f3a9c12 at 1798224596000",
                "request k2m9x0qz at 1798224599123",
            ),
            (
                "curl http://127.0.0.1:8000/books",
                "curl https://staging.example.test/books",
            ),
            ("saved just now", "saved 2 minutes ago"),
            ("Order 1042, see #977", "Order 1043, see #1001"),
        ];
        for (one, other) in pairs {
            assert_eq!(mask(one), mask(other));
        }
    }

    #[test]
    fn a_colour_is_not_an_id() {
        for text in [
            "#3366cc",
            r##"textbox "Accent" = "#336699""##,
            "color: #123456",
            "fill:#333",
            "1px solid #0a0b0c80",
        ] {
            assert_eq!(mask_but_colours(text), text);
        }
        assert_eq!(
            mask_but_colours("#ff0000 at 10:30, order #7f3a9c, #123456, #333"),
            "#ff0000 at …, order #…, …, …"
        );
        assert_eq!(mask("bad color #000000"), "bad color …");
    }

    #[test]
    fn names_prices_and_counts_are_not_masked() {
        for text in [
            "user042",
            "Total: $12.50",
            "3 results",
            "Market 5",
            "Version 2",
            "facade",
            "5 seconds",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
