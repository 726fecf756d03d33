//! Finds the part in which an expected text and the actual one differ.

use retap_store::Failure;
use serde::Serialize;

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Mismatch<'a> {
    expected: Highlighted<'a>,
    actual: Highlighted<'a>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Highlighted<'a> {
    before: &'a str,
    differing: &'a str,
    after: &'a str,
}

impl<'a> Mismatch<'a> {
    pub fn of(failure: &'a Failure) -> Option<Self> {
        if failure.expected.is_none() && failure.actual.is_none() {
            return None;
        }
        let expected = failure.expected.as_deref().unwrap_or_default();
        let actual = failure.actual.as_deref().unwrap_or_default();
        Some(Self::between(expected, actual))
    }

    /// Highlights what lies between the texts' common start and their common end, unless they are hardly alike.
    fn between(expected: &'a str, actual: &'a str) -> Self {
        let start = common_bytes(expected.chars(), actual.chars());
        let end = common_bytes(
            expected[start..].chars().rev(),
            actual[start..].chars().rev(),
        );
        let are_alike = (start + end) * 3 >= expected.len().max(actual.len());
        let highlight = |text: &'a str| {
            let differing = if are_alike {
                start..text.len() - end
            } else {
                0..0
            };
            Highlighted {
                before: &text[..differing.start],
                after: &text[differing.end..],
                differing: &text[differing],
            }
        };
        Self {
            expected: highlight(expected),
            actual: highlight(actual),
        }
    }
}

fn common_bytes(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other)
        .take_while(|(left, right)| left == right)
        .map(|(character, _)| character.len_utf8())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing<'a>(expected: &'a str, actual: &'a str) -> [&'a str; 2] {
        let mismatch = Mismatch::between(expected, actual);
        [mismatch.expected.differing, mismatch.actual.differing]
    }

    #[test]
    fn only_the_middle_of_similar_texts_is_highlighted() {
        assert_eq!(differing("€21.60 due", "€19.20 due"), ["21.6", "19.2"]);
        assert_eq!(differing("aa", "aaa"), ["", "a"]);
        assert_eq!(differing("Saved", "An error occurred"), ["", ""]);
    }
}
