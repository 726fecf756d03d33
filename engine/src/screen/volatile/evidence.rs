//! Tells whether two texts differ only in values that each run is known to have generated anew.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::clock::{self, Period};
use super::shapes::{self, ID_WORDS, looks_generated};

/// A word this long that looks generated has too many possible values to be anything but random.
const RANDOM_LENGTH: usize = 12;
/// A number with this many digits is taken to be random for the same reason.
const RANDOM_DIGITS: usize = 15;
/// Dates and ages are often written with these.
const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
/// How much of the text before a value says what it is.
const LABEL_LENGTH: usize = 40;

/// What is known of two runs at the moments that are compared.
pub struct Evidence<'a> {
    pub periods: [Period; 2],
    /// Whether both runs have sent a write or drawn random numbers, so that their apps may have issued ids.
    pub may_have_issued_ids: bool,
    /// Whether the runs used these two values as the ids of records that they created.
    pub are_new_records: &'a dyn Fn(&str, &str) -> bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A local origin, a placeholder for a secret, or a UUID. Any two of these are interchangeable.
    Arbitrary,
    Time,
    Age,
    Duration,
    Decimal,
}

const KINDS: [Kind; 5] = [
    Kind::Arbitrary,
    Kind::Time,
    Kind::Age,
    Kind::Duration,
    Kind::Decimal,
];

/// The values that span several words. It has one group for each of [`KINDS`].
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    use shapes::{AGE, DURATION, ISO_DATE, NUMERIC_DATE, SECRET_PLACEHOLDER, TIME_OF_DAY, UUID};
    let local_origin = r"\b(?:(?:https?|wss?)://)?(?:localhost|\d{1,3}(?:\.\d{1,3}){3}):\d+";
    let time = format!(r"{TIME_OF_DAY}|\b\d{{1,2}} ?[ap]\.?m\b\.?");
    let date = format!("{ISO_DATE}|{NUMERIC_DATE}|{}", shapes::written_date());
    shapes::regex(&format!(
        r"({local_origin}|{SECRET_PLACEHOLDER}|{UUID})|((?:{date})(?:,? (?:at |- )?(?:{time}))?|{time})|({AGE})|({DURATION})|(\b\d+\.\d+(?:e-\d+)?\b)"
    ))
});

/// A token may hold the punctuation of Base64 and of JSON Web Tokens.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| shapes::regex(r"[a-z0-9_+/.\-]+"));
static WORD: LazyLock<Regex> = LazyLock::new(|| shapes::regex("[a-z0-9]+"));

static ID_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let words = format!(r"{ID_WORDS}|no\.|nr\.|number|rev|revision|version");
    shapes::regex(&format!(
        r"(?:(?:\b|_)(?:{words})|(?-i:[a-z]I[dD]))[ :#=\x22]{{1,5}}[a-z]{{0,5}}-?$|#$"
    ))
});
/// Matches the label of a value that a server generates for each request or each start.
static REQUEST_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let words = "request|session|trace|span|correlation|nonce|token|csrf|etag|pid|seed";
    shapes::regex(&format!(r"(?:{words})[ _\-]?(?:id)?[ :#=\x22\\]{{1,6}}$"))
});
static TIMING_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"took|elapsed|latency|uptime|ping|(?:query|response|render|load|execution|processing)[ _]?time";
    shapes::regex(&format!(r"(?:{words})(?:_?ms)?[ :=\x22]{{1,5}}$"))
});
/// Matches a label that suggests a timing only if the value has a unit, or if the label is a key that names one.
static WEAK_TIMING_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    shapes::regex(r"(?:\bin|\btime|duration(?:_?ms)?|_ms|(?-i:[a-z]Ms))[ :=\x22]{1,5}$")
});
static TIMING_KEY: LazyLock<Regex> =
    LazyLock::new(|| shapes::regex(r"(?:duration_?ms|time_?ms) = $"));

/// Whether a field of JSON or of a query holds an id, as `id`, `user_id` and `orderId` do.
pub fn is_id_key(key: &str) -> bool {
    let lower = key.to_ascii_lowercase();
    ["id", "pk", "uid", "uuid"].contains(&lower.as_str())
        || lower.ends_with("_id")
        || key.ends_with("Id")
        || key.ends_with("ID")
}

impl Evidence<'_> {
    /// Whether every difference between the two texts is accounted for.
    pub fn explains(&self, before: &str, after: &str) -> bool {
        if before == after {
            return true;
        }
        // Lines of an outline and of JSON have their line breaks escaped, which would join words.
        let spaced = |text: &str| text.replace(r"\n", " ").replace(NO_BREAK_SPACES, " ");
        let before = spaced(before);
        let after = spaced(after);
        let mut values_before = VALUE.captures_iter(&before).map(Value::of);
        let mut values_after = VALUE.captures_iter(&after).map(Value::of);
        // The texts have been compared up to these offsets.
        let mut offset_before = 0;
        let mut offset_after = 0;
        loop {
            let (old, new) = match (
                values_before.next().flatten(),
                values_after.next().flatten(),
            ) {
                (Some(old), Some(new)) => (old, new),
                (None, None) => {
                    return self
                        .explains_tokens([&before[offset_before..], &after[offset_after..]]);
                }
                _ => return false,
            };
            let text_between = [
                &before[offset_before..old.start],
                &after[offset_after..new.start],
            ];
            let label = label_of(&before, old.start);
            if !self.explains_tokens(text_between) || !self.explains_values(&old, &new, label) {
                return false;
            }
            offset_before = old.start + old.text.len();
            offset_after = new.start + new.text.len();
        }
    }

    fn explains_values(&self, before: &Value<'_>, after: &Value<'_>, label: &str) -> bool {
        let texts = [before.text, after.text];
        if texts[0] == texts[1] {
            return true;
        }
        if before.kind != after.kind {
            return false;
        }
        match before.kind {
            Kind::Arbitrary => true,
            Kind::Time => clock::are_times_of_their_runs(texts, &self.periods),
            Kind::Age => clock::are_ages_of_one_event(texts, &self.periods),
            Kind::Duration => {
                // Nobody configures a fraction of a millisecond.
                let is_measured = |text: &str| text.contains('.') && text.contains('m');
                texts.into_iter().any(is_measured)
                    || TIMING_LABEL.is_match(label)
                    || WEAK_TIMING_LABEL.is_match(label)
            }
            Kind::Decimal => {
                let is_random = |text: &str| text.starts_with("0.") && text.len() > RANDOM_DIGITS;
                texts.into_iter().all(is_random)
                    || TIMING_LABEL.is_match(label)
                    || (label.ends_with(" = ") && WEAK_TIMING_LABEL.is_match(label))
                    || clock::are_timestamps_of_their_runs(texts, &self.periods)
            }
        }
    }

    fn explains_tokens(&self, texts: [&str; 2]) -> bool {
        explains_parts(&TOKEN, texts, |tokens, start| {
            let explains_words = |words: [&str; 2], word_start: usize| {
                self.explains_words(words, label_of(texts[0], start + word_start))
            };
            explains_parts(&WORD, tokens, explains_words) || are_random_tokens(tokens)
        })
    }

    fn explains_words(&self, words: [&str; 2], label: &str) -> bool {
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        let is_labelled_id = self.may_have_issued_ids && ID_LABEL.is_match(label);
        if words.into_iter().all(is_number) {
            return is_labelled_id
                || words.iter().all(|word| word.len() >= RANDOM_DIGITS)
                || REQUEST_LABEL.is_match(label)
                || TIMING_LABEL.is_match(label)
                || TIMING_KEY.is_match(label)
                || clock::are_timestamps_of_their_runs(words, &self.periods)
                || (self.are_new_records)(words[0], words[1]);
        }
        // A random id now and then comes out looking like a word, so it is enough if one of the two looks generated.
        let length = words[0].len().min(words[1].len());
        let are_alike = words[0].len().abs_diff(words[1].len()) <= length / 8;
        if !are_alike || length < 6 || !words.into_iter().any(looks_generated) {
            return (is_labelled_id && words.into_iter().all(has_digit))
                || (self.are_new_records)(words[0], words[1]);
        }
        let is_lower_hex = |word: &str| {
            word.bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_colour =
            label.ends_with('#') && words.iter().all(|word| [6, 8].contains(&word.len()));
        if is_colour && !ID_LABEL.is_match(label.trim_end_matches('#')) {
            return false;
        }
        let is_hash = length >= 8 && words.into_iter().all(is_lower_hex);
        let may_be_fresh = length >= RANDOM_LENGTH
            || is_hash
            || self.may_have_issued_ids
            || REQUEST_LABEL.is_match(label);
        may_be_fresh && are_unrelated(words)
    }
}

struct Value<'a> {
    kind: Kind,
    start: usize,
    text: &'a str,
}

impl<'a> Value<'a> {
    fn of(groups: Captures<'a>) -> Option<Self> {
        KINDS.into_iter().zip(1..).find_map(|(kind, group)| {
            let found = groups.get(group)?;
            Some(Self {
                kind,
                start: found.start(),
                text: found.as_str(),
            })
        })
    }
}

/// Whether the texts are the same outside the matches of `part`, and `explains` accepts each pair that differs.
/// It is also given where in the first text that pair starts.
fn explains_parts(
    part: &Regex,
    texts: [&str; 2],
    explains: impl Fn([&str; 2], usize) -> bool,
) -> bool {
    if texts[0] == texts[1] {
        return true;
    }
    let mut pairs = part.find_iter(texts[0]).zip(part.find_iter(texts[1]));
    part.split(texts[0]).eq(part.split(texts[1]))
        && pairs.all(|(one, other)| {
            one.as_str() == other.as_str() || explains([one.as_str(), other.as_str()], one.start())
        })
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Returns the text just before `start`, which says what the value there is.
fn label_of(text: &str, start: usize) -> &str {
    &text[text.floor_char_boundary(start.saturating_sub(LABEL_LENGTH))..start]
}

/// Whether both are long random tokens. Their punctuation may fall in different places, as that of Base64 does.
fn are_random_tokens(tokens: [&str; 2]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_noise = |token: &str| {
        let pairs = token.as_bytes().windows(2);
        let switches = pairs
            .filter(|pair| class(&pair[0]) != class(&pair[1]))
            .count();
        token.len() >= 16 && switches * 3 >= token.len()
    };
    tokens[0].len().abs_diff(tokens[1].len()) <= 2
        && tokens
            .into_iter()
            .any(|token| is_noise(token) && has_digit(token))
        && are_unrelated(tokens)
}

/// Whether the values share as little as two random ones do. A code with one changed character is a real change.
fn are_unrelated(values: [&str; 2]) -> bool {
    let pairs = values[0].bytes().zip(values[1].bytes());
    let differing = pairs.filter(|(one, other)| one != other).count();
    differing >= 4
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The runs last ten seconds each. The first starts on 14 March 2030 at 09:20:30 UTC.
    fn explained(second_start: &str, has_written: bool, before: &str, after: &str) -> bool {
        let period = |start: &str| Period::new(start.parse().unwrap(), 10_000, "UTC");
        let evidence = Evidence {
            periods: [period("2030-03-14T09:20:30Z"), period(second_start)],
            may_have_issued_ids: has_written,
            are_new_records: &|before, after| has_written && (before, after) == ("7", "8"),
        };
        evidence.explains(before, after)
    }

    const SOON: &str = "2030-03-14T09:22:00Z";
    const NEXT_MONTH: &str = "2030-04-02T17:05:00Z";

    #[test]
    fn the_time_of_the_run_is_explained_in_any_format_and_zone() {
        for (before, after) in [
            ("Printed at 09:20:33", "Printed at 17:05:04"),
            ("9:20 AM", "5:05 PM"),
            ("2030-03-14T09:20:31.120Z", "2030-04-02T17:05:02.900Z"),
            (
                "Thu, 14 Mar 2030 09:20:35 GMT",
                "Tue, 02 Apr 2030 17:05:01 GMT",
            ),
            ("March 14, 2030, 3:15 a.m.", "April 2, 2030, 11 a.m."),
            ("14th March 2030 at 9:20am", "2nd April 2030 at 5:05pm"),
            ("14.03.2030", "02.04.2030"),
            ("3/14/2030", "4/2/2030"),
            ("at = 1899710433000", "at = 1901379904000"),
            (
                "modified = 20300314092031123",
                "modified = 20300402170503999",
            ),
            ("Valid until 2030-03-21", "Valid until 2030-04-09"),
            ("Saved just now", "Saved 2 minutes ago"),
            ("Posted 3 days ago", "Posted 22 days ago"),
        ] {
            assert!(explained(NEXT_MONTH, false, before, after), "{before}");
        }
    }

    #[test]
    fn what_only_looks_volatile_is_a_difference() {
        for (before, after) in [
            ("Total: 1234567 yen", "Total: 7654321 yen"),
            ("Total: 1234567890", "Total: 1234567990"),
            ("Due on 2031-03-15", "Due on 2031-03-16"),
            ("Due on 2030-03-14", "Due on 2030-03-15"),
            ("Due 14 March", "Due 15 March"),
            ("Opens at 10:30", "Opens at 10:45"),
            ("Starts 2030-03-14 14:00", "Starts 2030-03-14 15:00"),
            ("Posted 3 days ago", "Posted 4 days ago"),
            ("Timeout: 250 ms", "Timeout: 500 ms"),
            ("Rate 0.123456", "Rate 0.654321"),
            ("Accent #3366cc", "Accent #a1b2c3"),
            (
                "Queries took 1.5ms for 3 rows",
                "Queries took 2.5ms for 4 rows",
            ),
            ("https://pay.example.com/a", "https://pay.example.org/a"),
            ("IBAN DE44500105175407324931", "IBAN DE44500105175407324932"),
        ] {
            assert!(!explained(SOON, false, before, after), "{before}");
            assert!(
                !explained(SOON, true, before, after),
                "{before}, after a write"
            );
        }
    }

    #[test]
    fn a_short_id_is_fresh_only_once_the_app_could_have_issued_it() {
        for (before, after) in [
            ("Order #1042 placed", "Order #1043 placed"),
            ("Invoice INV-20417", "Invoice INV-20418"),
            ("Booking X7K2P9", "Booking 4QZ8M3"),
            ("$.noteId = 31", "$.noteId = 32"),
            ("Note 7", "Note 8"),
        ] {
            assert!(explained(SOON, true, before, after), "{before}");
            assert!(!explained(SOON, false, before, after), "{before}");
        }
    }

    #[test]
    fn random_values_and_measurements_need_no_write() {
        for (before, after) in [
            (
                "3f2b8c1e-0d4a-4b6f-9c1d-2e5f7a8b9c0d",
                "00000000-aaaa-4b6f-9c1d-2e5f7a8b9c0d",
            ),
            ("Visit 7f3a9c12", "Visit 20394817"),
            ("request k2m9x0qz", "request p4w7d1ne"),
            ("k=Zq7-Xw2_pLm9Ke4RtY8uVb", "k=a_H3nPq8Lz-5WcR1sDf6Gj"),
            ("Queries took 12.5ms", "Queries took 131.25ms"),
            ("Rendered in 12 ms", "Rendered in 9 ms"),
            ("$.query_ms = 1.5", "$.query_ms = 20.25"),
            ("http://127.0.0.1:8000/books", "http://localhost:9100/books"),
        ] {
            assert!(explained(SOON, false, before, after), "{before}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_changed_word_is_never_explained_whatever_stands_around_it(
            before in r"(\PC|[0-9:./ -]|ago|pm|Mar ){0,30}",
            after in r"(\PC|[0-9:./ -]|ago|pm|Mar ){0,30}",
        ) {
            let one = format!("{before} paid {after}");
            let other = format!("{before} owed {after}");
            prop_assert!(!explained(NEXT_MONTH, true, &one, &other));
            explained(NEXT_MONTH, true, &before, &after);
        }
    }
}
