//! Checks that a field holds the text that was typed into it, and nothing else.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use retap_store::secrets::Secrets;
use retap_store::text::static_regex;
use retap_store::{Element, Failure, FailureCode, Locator, Tree};

use crate::screen::locate::{self, IntendedUse, fold};

/// The most lines that an editor is sure to draw. Of a longer text, it may draw only those in view.
const MAX_LINES_IN_VIEW: usize = 4;

static PLAIN_NUMBER: LazyLock<Regex> = LazyLock::new(|| static_regex(r"^-?[0-9]+(?:\.[0-9]+)?$"));
/// An amount with the sign, currency or unit that a field puts around it.
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"^(\W*(?:[A-Z]{1,3}|kr|Rs|Fr)?\W*)([0-9](?:[0-9.,'’\s]*[0-9])?)(?:\W*|\s\S{1,6}|px|em|[kcm]?[gm])$",
    )
});
static DIGITS: LazyLock<Regex> = LazyLock::new(|| static_regex("[0-9]+"));
/// What a mask writes by itself before the text: a country's calling code, or a URL's scheme.
static MASK_PREFIX: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^(?:\+[0-9]{1,3}[\s(\-]|https?://)"));

/// Checks on the screen that the target took the text.
pub fn read_back(
    target: &Locator,
    text: &str,
    tree: &Tree,
    secrets: &Secrets,
) -> Result<(), Failure> {
    // A field that is gone has accepted the text, as that for a one-time code does.
    let Some(index) = locate::resolve(target, tree, IntendedUse::Type) else {
        return Ok(());
    };
    let field = &tree.elements[index];
    let typed = secrets.reveal(text);
    let held = secrets.reveal(field.value.as_deref().unwrap_or_default());
    if holds(field, &typed, &held) || is_spread_over_boxes(tree, index, &typed) {
        return Ok(());
    }
    Err(mistyped(field, text))
}

/// Says whether the field holds a text that was typed at the focus, beside its earlier content.
pub(super) fn holds_addition(
    field: &Element,
    before: &Element,
    text: &str,
    secrets: &Secrets,
) -> bool {
    let typed = secrets.reveal(text);
    let held = secrets.reveal(field.value.as_deref().unwrap_or_default());
    if field.secure {
        // What the field showed before may have been its hint.
        let with_earlier = format!("{}{typed}", before.value.as_deref().unwrap_or_default());
        return has_as_many_bullets(&typed, &held) || has_as_many_bullets(&with_earlier, &held);
    }
    if holds(field, &typed, &held) {
        return true;
    }
    let addition = unformatted(&typed);
    !addition.is_empty() && unformatted(&held).contains(&addition)
}

pub(super) fn mistyped(field: &Element, text: &str) -> Failure {
    let actual = field.value.clone().unwrap_or_default();
    let message = format!(
        "{} holds {actual:?} after {text:?} was typed",
        field.summary()
    );
    Failure::new(FailureCode::ActionFailed, message).comparing(text, actual)
}

/// Returns the folded letters and digits of a text, which formatting does not change.
pub(super) fn unformatted(text: &str) -> String {
    let folded = fold(text);
    folded
        .chars()
        .filter(|character| character.is_alphanumeric())
        .collect()
}

/// Says whether a password field shows one bullet for each character, or for each UTF-16 unit.
fn has_as_many_bullets(typed: &str, held: &str) -> bool {
    let bullets = held.chars().count();
    bullets == typed.chars().count() || bullets == typed.encode_utf16().count()
}

fn holds(field: &Element, typed: &str, held: &str) -> bool {
    if field.secure {
        return has_as_many_bullets(typed, held);
    }
    let is_autocompleted = field.role == "combobox"
        && typed.contains(char::is_alphabetic)
        && fold(held).starts_with(&fold(typed));
    let is_partly_in_view = field.class != "input"
        && typed.lines().count() > MAX_LINES_IN_VIEW
        && held.lines().count() > 1
        && held.lines().count() < typed.lines().count()
        && unformatted(typed).ends_with(&unformatted(held));
    is_formatting_of(typed.trim(), held.trim()) || is_autocompleted || is_partly_in_view
}

fn is_formatting_of(typed: &str, held: &str) -> bool {
    let expected = unformatted(typed);
    if expected.is_empty() {
        return unformatted(held).is_empty() && held.contains(typed);
    }
    if PLAIN_NUMBER.is_match(typed) {
        if is_same_amount(typed, held) {
            return true;
        }
        // A number that has lost its sign or its point is another number. Bare digits go on to the
        // checks below, because they may be a phone number or a date.
        if typed.contains(['-', '.']) {
            return false;
        }
    }
    let without_prefix = MASK_PREFIX.replace(held, "");
    expected == unformatted(held)
        || expected == unformatted(&without_prefix)
        || is_padded(typed, held)
}

fn is_same_amount(typed: &str, held: &str) -> bool {
    let Some(parts) = AMOUNT.captures(held) else {
        return false;
    };
    let Ok(expected) = typed.parse::<f64>() else {
        return false;
    };
    let is_negative = parts[1].contains(['-', '−']);
    let digits = &parts[2];
    ['.', ',']
        .into_iter()
        .any(|decimal_point| parse_amount(digits, decimal_point, is_negative) == Some(expected))
}

/// Reads digits with the given decimal point, and ignores all other separators.
fn parse_amount(digits: &str, decimal_point: char, is_negative: bool) -> Option<f64> {
    let mut number = String::new();
    if is_negative {
        number.push('-');
    }
    for character in digits.chars() {
        if character == decimal_point {
            number.push('.');
        } else if character.is_ascii_digit() {
            number.push(character);
        }
    }
    number.parse().ok()
}

/// Says whether the field only added leading zeros, as when `1/2/2030` becomes `01/02/2030`.
fn is_padded(typed: &str, held: &str) -> bool {
    let is_longer = unformatted(held).len() > unformatted(typed).len();
    is_longer && without_leading_zeros(typed) == without_leading_zeros(held)
}

fn without_leading_zeros(text: &str) -> String {
    // The letter keeps the numbers apart once their separators are gone.
    let marked = DIGITS.replace_all(text, |digits: &Captures<'_>| {
        format!("n{}", digits[0].trim_start_matches('0'))
    });
    unformatted(&marked)
}

/// Returns the indexes of the field and of the fields after it.
///
/// A code ends up in these when each box passes the focus to the next.
pub(super) fn fields_from(tree: &Tree, first: usize) -> impl Iterator<Item = usize> {
    (first..tree.elements.len()).filter(|&index| tree.elements[index].editable)
}

/// Says whether two or more fields in a row hold the text between them.
fn is_spread_over_boxes(tree: &Tree, first: usize, typed: &str) -> bool {
    let expected = unformatted(typed);
    let mut held = String::new();
    let mut bullets = 0;
    for (earlier_boxes, index) in fields_from(tree, first).enumerate() {
        let field = &tree.elements[index];
        let value = field.value.as_deref().unwrap_or_default();
        if value.is_empty() || field.secure != tree.elements[first].secure {
            return false;
        }
        held.push_str(&unformatted(value));
        bullets += value.chars().count();
        let is_whole = if field.secure {
            bullets == expected.chars().count() && bullets == earlier_boxes + 1
        } else {
            held == expected
        };
        if is_whole {
            return earlier_boxes > 0;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn passes(typed: &str, values: &[&str]) -> bool {
        let lines: Vec<String> = (0..values.len())
            .map(|index| format!("textbox Box{index}"))
            .collect();
        let mut tree = sketch("/", &lines.join("\n"));
        for (field, value) in tree.elements.iter_mut().zip(values) {
            field.value = Some((*value).to_owned());
        }
        read_back(&"Box0".into(), typed, &tree, &Secrets::default()).is_ok()
    }

    #[test]
    fn a_field_may_format_what_it_is_given() {
        for (typed, held) in [
            ("2025550143", "(202) 555-0143"),
            ("2025550143", "+1 (202) 555-0143"),
            ("25", "$25.00"),
            ("1200.5", "1.200,50 €"),
            ("-3", "−3 kg"),
            ("1/2/2030", "01/02/2030"),
            ("gb29 nwbk", "GB29NWBK"),
            ("example.test", "https://example.test"),
            ("", "(___) ___-____"),
        ] {
            assert!(passes(typed, &[held]), "{typed} as {held}");
        }
    }

    #[test]
    fn old_text_a_lost_character_or_another_number_fails() {
        for (typed, held) in [
            ("25", "4025"),
            ("25", "2540"),
            ("1.5", "15"),
            ("-3", "3"),
            ("12", "Flat12"),
            ("Hello", "Old draft Hello"),
            ("Hello there", "Hello"),
            ("", "Old"),
        ] {
            assert!(!passes(typed, &[held]), "{typed} as {held}");
        }
    }

    #[test]
    fn a_code_may_run_on_into_the_next_boxes_but_text_may_not_land_in_another_field() {
        assert!(passes("4829", &["4", "8", "2", "9", ""]));
        assert!(!passes("4829", &["4", "8", "9", ""]));
        assert!(!passes("Mill Lane", &["", "Mill Lane"]));
    }
}
