//! Makes up a value that a field will accept. Addresses and numbers are from ranges reserved for examples.

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};
use retap_store::{Element, Field};

use crate::screen::hazards::{describe_field, words};

/// Each plain text begins with this, so that the explorer knows the records that it made.
pub(super) const OWN_TEXT: &str = "Retap test";
/// Stands for the serial number in a value, since many fields must be unique.
const SERIAL: &str = "{n}";
/// No field is given more characters than this, whatever it asks for.
const MAX_LENGTH: usize = 2000;

/// The words of a label, and what such a field takes. The first row that fits wins.
const BY_LABEL: &[(&[&str], &str)] = &[
    (&["search", "query", "filter", "find", "q"], "a"),
    (&["email", "mail"], "retap{n}@example.com"),
    (&["domain", "hostname", "host"], "retap{n}.example.com"),
    (&["path"], "/retap{n}/"),
    (
        &["url", "website", "homepage", "link"],
        "https://example.com/retap{n}",
    ),
    (&["phone", "tel", "telephone", "mobile"], "2025550123"),
    (&["zip", "postal", "postcode"], "10001"),
    (&["birthday", "birth", "dob", "bday"], "1990-01-15"),
    (&["date", "deadline", "due"], "2030-01-15"),
    (&["time"], "10:30"),
    (&["year"], "2024"),
    (&["age"], "30"),
    (&["price", "amount", "cost", "total"], "10"),
    (
        &[
            "quantity", "qty", "count", "number", "id", "limit", "page", "integer", "stock",
        ],
        "1",
    ),
    (
        &["username", "slug", "handle", "nickname", "sku", "code"],
        "retap{n}",
    ),
    (&["first", "given"], "Robin"),
    (&["last", "surname", "family"], "Example"),
    (&["city", "town"], "Springfield"),
    (&["address", "street"], "1 Example Street"),
    (&["json"], "{}"),
];

/// Returns a value for a field, or `None` if the field takes no text, as a file field does not.
pub(super) fn for_field(element: &Element, serial: usize) -> Option<String> {
    let field = element.field.as_deref().cloned().unwrap_or_default();
    let by_label = value_by_label(element);
    let text = |template: &str| fit_text(&template.replace(SERIAL, &serial.to_string()), &field);
    let value = match field.kind.as_str() {
        "file" | "hidden" => return None,
        "number" | "range" => {
            let preferred = by_label.and_then(|value| value.parse().ok());
            fit_number(preferred.unwrap_or(1.0), &field)
        }
        "date" => {
            let birthday = by_label.filter(|value| value.starts_with("19"));
            fit_date(birthday.unwrap_or("2030-01-15"), &field)
        }
        "datetime-local" => fit_date("2030-01-15T10:30", &field),
        "time" => fit_date("10:30", &field),
        "month" => fit_date("2030-01", &field),
        "week" => fit_date("2030-W03", &field),
        "color" => "#336699".into(),
        "email" => text("retap{n}@example.com"),
        "url" => text("https://example.com/retap{n}"),
        "tel" => text("2025550123"),
        "search" => text("a"),
        // One letter brings up most suggestions.
        _ if element.role == "combobox" => text("a"),
        _ => text(by_label.unwrap_or(&format!("{OWN_TEXT} {SERIAL}"))),
    };
    Some(value)
}

/// What a person reads decides before the markup's names do, since `id_title` does not ask for an id.
fn value_by_label(element: &Element) -> Option<&'static str> {
    let value_for = |hints: &str| {
        let (_, value) = BY_LABEL
            .iter()
            .find(|(keywords, _)| hints.split(' ').any(|word| keywords.contains(&word)))?;
        Some(*value)
    };
    let hints = match &element.field {
        // Only the last word of a name such as `search_title` says what the field takes.
        Some(field) if !element.label.is_empty() => {
            let name = words(&field.name);
            let last_word = name.rsplit(' ').next().unwrap_or("");
            format!("{last_word} {}", field.autocomplete)
        }
        _ => describe_field(element),
    };
    let without_id = format!(" {} ", words(&hints)).replace(" id ", " ");
    value_for(&words(&element.label)).or_else(|| value_for(&without_id))
}

/// Moves a date or a time into the field's range. HTML's formats for them sort as text.
fn fit_date(preferred: &str, field: &Field) -> String {
    // The minimum is always on a step.
    if !field.min.is_empty() && (preferred < field.min.as_str() || !field.step.is_empty()) {
        field.min.clone()
    } else if !field.max.is_empty() && preferred > field.max.as_str() {
        field.max.clone()
    } else {
        preferred.to_owned()
    }
}

/// Moves a number into the field's range and onto its step.
fn fit_number(preferred: f64, field: &Field) -> String {
    let parse = |text: &str| {
        text.trim()
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
    };
    let min = parse(&field.min);
    let max = parse(&field.max);
    let step = parse(&field.step).filter(|step| *step > 0.0).unwrap_or(1.0);
    let in_range = preferred
        .min(max.unwrap_or(f64::MAX))
        .max(min.unwrap_or(f64::MIN));
    let base = min.unwrap_or(0.0);
    let mut value = base + ((in_range - base) / step).ceil() * step;
    if max.is_some_and(|max| value > max + 1e-9) {
        value -= step;
    }
    // Rounding removes the error of floating-point arithmetic.
    ((value * 1e9).round() / 1e9).to_string()
}

/// Makes a text fit the field's lengths, and replaces it if it does not match the field's pattern.
fn fit_text(preferred: &str, field: &Field) -> String {
    let min_length = (field.min_length.unwrap_or(0) as usize).min(MAX_LENGTH);
    let max_length = field.max_length.map_or(MAX_LENGTH, |max| max as usize);
    let is_numeric = preferred.bytes().all(|byte| byte.is_ascii_digit());
    let pad_with = if is_numeric { "0" } else { "x" };
    let padding = pad_with.repeat(min_length.saturating_sub(preferred.len()));
    let is_email = preferred.contains('@');
    let padded = if !is_email {
        format!("{preferred}{padding}")
    } else if padding.len() + preferred.len() <= max_length {
        format!("{padding}{preferred}")
    } else {
        "a@b.test".to_owned()
    };
    let truncated: String = padded.chars().take(max_length).collect();
    let fitted = truncated.trim_end().to_owned();
    if field.pattern.is_empty() {
        return fitted;
    }

    // The `regex` crate has no look-ahead. Patterns mostly use one to demand a character of each class.
    let Ok(pattern) = Regex::new(&format!("^(?:{})$", field.pattern)) else {
        return format!("Retap-test-1{padding}");
    };
    let example = field.placeholder.trim_start_matches("e.g.").trim();
    let mut candidates = vec![fitted.clone(), example.to_owned()];
    if let Ok(syntax) = regex_syntax::parse(&field.pattern) {
        for repeats in [1, 0, min_length as u32, 3] {
            candidates.push(sample(&syntax, repeats));
        }
    }
    let lengths = min_length.max(1)..=max_length;
    let is_accepted =
        |value: &String| pattern.is_match(value) && lengths.contains(&value.chars().count());
    candidates.into_iter().find(is_accepted).unwrap_or(fitted)
}

/// Generates a text that matches. Each repetition runs `repeats` times, or as near to that as it allows.
fn sample(syntax: &Hir, repeats: u32) -> String {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let is_in_class = |wanted: &char| {
                class
                    .ranges()
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(wanted))
            };
            let chosen = "aA1- "
                .chars()
                .find(is_in_class)
                .or(class.ranges().first().map(|range| range.start()));
            chosen.map(String::from).unwrap_or_default()
        }
        HirKind::Repetition(repetition) => {
            let once = sample(&repetition.sub, repeats);
            let times = repeats
                .min(repetition.max.unwrap_or(u32::MAX))
                .max(repetition.min) as usize;
            once.repeat(times.min(MAX_LENGTH / once.len().max(1)))
        }
        HirKind::Capture(capture) => sample(&capture.sub, repeats),
        HirKind::Concat(parts) => parts.iter().map(|part| sample(part, repeats)).collect(),
        HirKind::Alternation(choices) => choices
            .first()
            .map(|first| sample(first, repeats))
            .unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(label: &str, field: Field) -> String {
        for_field(
            &Element {
                label: label.into(),
                field: Some(Box::new(field)),
                ..Element::default()
            },
            1,
        )
        .unwrap()
    }

    #[test]
    fn an_id_that_react_made_says_nothing_about_the_value() {
        let with_id = |id: &str| {
            for_field(
                &Element {
                    id: id.into(),
                    ..Element::default()
                },
                1,
            )
        };
        assert_eq!(with_id("q").unwrap(), "a");
        assert_eq!(with_id("_r_q_").unwrap(), "Retap test 1");
        assert_eq!(with_id("id_title").unwrap(), "Retap test 1");
    }

    fn ranged(kind: &str, min: &str, max: &str, step: &str) -> String {
        value(
            "",
            Field {
                kind: kind.into(),
                min: min.into(),
                max: max.into(),
                step: step.into(),
                ..Field::default()
            },
        )
    }

    #[test]
    fn numbers_and_dates_keep_to_their_range_and_step() {
        assert_eq!(ranged("number", "18", "99", ""), "18");
        assert_eq!(ranged("number", "", "-3", ""), "-3");
        assert_eq!(ranged("number", "0", "100", "25"), "25");
        assert_eq!(ranged("number", "0.1", "0.35", "0.1"), "0.3");
        assert_eq!(ranged("date", "", "2020-05-01", ""), "2020-05-01");
        assert_eq!(ranged("time", "13:00", "17:00", ""), "13:00");
    }

    #[test]
    fn a_pattern_is_satisfied_within_the_lengths() {
        for pattern in [
            r"[A-Z]{3}-\d{4}",
            r"\d{5}(-\d{4})?",
            r"(red|blue)_[a-f0-9]+",
            r"[^\s]+@corp\.test",
            "[a-z]*",
        ] {
            let made = value(
                "Reference",
                Field {
                    pattern: pattern.into(),
                    min_length: Some(5),
                    ..Field::default()
                },
            );
            assert!(
                Regex::new(&format!("^(?:{pattern})$"))
                    .unwrap()
                    .is_match(&made)
                    && made.len() >= 5,
                "{made}"
            );
        }
    }

    #[test]
    fn a_label_says_what_a_plain_field_takes() {
        assert_eq!(
            value("E-mail address", Field::default()),
            "retap1@example.com"
        );
        assert_eq!(
            value(
                "Note",
                Field {
                    min_length: Some(15),
                    ..Field::default()
                }
            )
            .len(),
            15
        );
        assert_eq!(
            value(
                "Note",
                Field {
                    max_length: Some(3),
                    ..Field::default()
                }
            ),
            "Ret"
        );
    }
}
