//! Reads the validation messages that an app shows after a submit, and works out values that would satisfy them.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Rect, Tree};

use crate::screen::hazards::{pattern, words};

/// A message further than this from every field, in pixels, is about the form as a whole.
const MAX_DISTANCE: i32 = 60;
const MAX_MESSAGE_CHARS: usize = 300;
const MAX_PADDED_LENGTH: usize = 2000;
/// How many characters are added to a text that is too short, if the message gives no length.
const LONGER_BY: usize = 12;

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:required|must|invalid|valid|please (?:enter|choose|select|fill|provide|correct|use)|enter an?|ensure|at (?:least|most)|too (?:short|long|small|large|low|high)|already|taken|cannot|can t|may (?:not|only)|should|blank|missing|not allowed|needs?|has to)\b|erforderlich|pflicht|ungültig|obligatoire|invalide|obligatorio|обязательн|必填|必須",
    )
});
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\berrors? (?:below|above)\b|\bcorrect the\b|\bdue to errors\b"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| static_regex(r"-?[0-9]+"));
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r#"(?i)(?:e\.g\.|such as|like|for example)[ ,:]*["'“‘]?([^\s"'”’)]+)"#)
});
static PREFIX: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"(?i)(?:start|begin)s? with (?:an? )?["'“‘]?([^\s"'”’]+)"#));

/// A message that was not there before the form was filled in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Complaint {
    /// The index of the field that it is about, if that can be told.
    pub field: Option<usize>,
    pub message: String,
}

/// Returns the complaints on the screen `after` a submit, about the fields at these indexes.
pub(crate) fn complaints(before: &Tree, after: &Tree, fields: &[usize]) -> Vec<Complaint> {
    let old_texts: HashSet<&str> = before
        .elements
        .iter()
        .map(|element| element.text.as_str())
        .collect();
    let mut found = Vec::new();
    for element in &after.elements {
        let is_new_message = !element.is_control()
            && !element.inline
            && element.text.len() <= MAX_MESSAGE_CHARS
            && !old_texts.contains(element.text.as_str());
        if is_new_message && COMPLAINT.is_match(&words(&element.text)) {
            found.push(Complaint {
                field: field_concerned(element, after, fields),
                message: element.text.clone(),
            });
        }
    }
    found
}

/// Returns the field that a message names, or else the one that it stands next to.
fn field_concerned(message: &Element, tree: &Tree, fields: &[usize]) -> Option<usize> {
    let said = words(&message.text);
    if SUMMARY.is_match(&said) {
        return None;
    }
    let label_of = |field: usize| words(tree.elements[field].name());
    let is_named = |&field: &usize| {
        let label = label_of(field);
        !label.is_empty() && format!(" {said} ").contains(&format!(" {label} "))
    };
    let named = fields.iter().copied().filter(is_named);
    if let Some(field) = named.max_by_key(|&field| label_of(field).len()) {
        return Some(field);
    }
    let distance_to = |&field: &usize| gap(message.bounds, tree.elements[field].bounds);
    let nearest = fields.iter().copied().min_by_key(distance_to)?;
    if distance_to(&nearest) > MAX_DISTANCE {
        return None;
    }
    Some(nearest)
}

/// Measures the space between two boxes. Sideways it counts less, since a label may stand between them.
fn gap(one: Rect, other: Rect) -> i32 {
    let between = |start: i32, length: i32, other_start: i32, other_length: i32| {
        let end = start.saturating_add(length);
        let other_end = other_start.saturating_add(other_length);
        start
            .max(other_start)
            .saturating_sub(end.min(other_end))
            .max(0)
    };
    let across = between(one.x, one.width, other.x, other.width);
    let down = between(one.y, one.height, other.y, other.height);
    down.saturating_add(across / 8)
}

/// Returns a value that a message asks for in place of `value`, or `None` if the message gives no hint.
///
/// `serial` makes the value differ from those given before.
pub(super) fn corrected(message: &str, value: &str, serial: usize) -> Option<String> {
    let said = format!(" {} ", words(message));
    let says = |phrases: &[&str]| {
        let mut phrases = phrases.iter();
        phrases.any(|phrase| said.contains(&format!(" {phrase} ")))
    };
    let slug = format!("retap{serial}");
    if says(&["already", "taken", "unique"]) {
        return Some(made_distinct(value, serial));
    }
    if let Some(example) = EXAMPLE.captures(message) {
        return Some(example[1].trim_end_matches(['.', ',']).to_owned());
    }
    if let Some(prefix) = PREFIX.captures(message) {
        return Some(match prefix[1].trim_end_matches(['.', ',']) {
            "slash" => format!("/{slug}"),
            "letter" => slug,
            literal => format!("{literal}{slug}"),
        });
    }
    let is_upper_limit = says(&[
        "most", "maximum", "no more", "less", "fewer", "exceed", "too long",
    ]);
    if let Some(limit) = NUMBER.find(message)
        && let Ok(limit) = limit.as_str().parse::<i64>()
    {
        let length = usize::try_from(limit).unwrap_or(0).min(MAX_PADDED_LENGTH);
        if says(&["digits"]) {
            return Some("1".repeat(length));
        }
        if says(&["characters", "chars", "letters"]) {
            return Some(with_length(value, &slug, length, is_upper_limit));
        }
        let is_strict = says(&["than"]) && !says(&["equal", "no more"]);
        let margin = i64::from(is_strict);
        if is_upper_limit {
            return Some(limit.saturating_sub(margin).to_string());
        }
        if is_strict || says(&["least", "minimum", "between", "equal"]) {
            return Some(limit.saturating_add(margin).to_string());
        }
    }
    if says(&["too short"]) {
        return Some(with_length(value, &slug, value.len() + LONGER_BY, false));
    }
    let by_kind: [(&[&str], String); 13] = [
        (&["email", "e mail"], format!("{slug}@example.com")),
        (
            &["url", "web address"],
            format!("https://example.com/{slug}"),
        ),
        (&["domain", "hostname"], format!("{slug}.example.com")),
        (
            &["slug", "spaces", "alphanumeric", "letters", "lowercase"],
            slug,
        ),
        (&["dd mm yyyy"], "15/01/2030".into()),
        (&["mm dd yyyy"], "01/15/2030".into()),
        (&["past", "cannot be in the future"], "2020-01-15".into()),
        (&["date time"], "2030-01-15 10:30".into()),
        (&["date", "yyyy mm dd"], "2030-01-15".into()),
        (&["time"], "10:30".into()),
        (&["phone"], "+12025550123".into()),
        (&["number", "integer", "numeric"], "1".into()),
        (&["json"], "{}".into()),
    ];
    let (_, replacement) = by_kind.into_iter().find(|(phrases, _)| says(phrases))?;
    Some(replacement)
}

/// An earlier exploration of the same data may have used every plain serial, so this adds a second one.
fn made_distinct(value: &str, serial: usize) -> String {
    if value.contains("retap") {
        return value.replacen("retap", &format!("retap{serial}x"), 1);
    }
    format!("{value}{serial}")
}

fn with_length(value: &str, slug: &str, length: usize, is_upper_limit: bool) -> String {
    if is_upper_limit {
        return slug.chars().take(length).collect();
    }
    let start = if value.is_empty() { slug } else { value };
    let missing = length.saturating_sub(start.chars().count());
    format!("{start}{}", "x".repeat(missing))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn a_new_message_belongs_to_the_field_that_it_names_or_stands_next_to() {
        let before = sketch("/", "textbox Name\ntext Must be short\ntextbox Code");
        let after = sketch(
            "/",
            "text Please correct the errors below\ntext Code is required\ntextbox Name\ntext Must be short\n\
             text .\ntext .\ntextbox Code\ntext Enter a valid slug",
        );
        let fields: Vec<_> = complaints(&before, &after, &[2, 6])
            .into_iter()
            .map(|complaint| complaint.field)
            .collect();
        assert_eq!(fields, [None, Some(6), Some(6)]);
    }

    #[test]
    fn the_value_is_what_the_message_asks_for() {
        let cases = [
            ("Must be at least 14 characters", "Retap test 1xx"),
            ("Ensure this has at most 5 characters (it has 12).", "retap"),
            ("The PIN must be 4 digits", "1111"),
            ("Must be greater than 17", "18"),
            ("Must be between 5 and 9", "5"),
            ("Must be less than or equal to 0", "0"),
            ("Must start with “SKU-”.", "SKU-retap2"),
            ("Enter a code, e.g. AB-12.", "AB-12"),
            ("Enter a valid email address.", "retap2@example.com"),
            ("A group with this name already exists.", "Retap test 12"),
        ];
        for (message, value) in cases {
            assert_eq!(corrected(message, "Retap test 1", 2).unwrap(), value);
        }
        assert_eq!(corrected("This field is required.", "", 2), None);
    }
}
