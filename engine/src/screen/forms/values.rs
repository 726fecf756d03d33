//! Makes up a value that a field will accept. Addresses and numbers are from ranges reserved for examples.

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};
use retap_store::{Element, Field};

use crate::screen::hazards::{describe_field, words};

const PLAIN: &str = "Retap test";
/// No field is given more than this, whatever it asks for.
const MAX_LENGTH: usize = 2000;

/// The words of a label, and what such a field takes. The first row that fits wins.
const BY_LABEL: &[(&[&str], &str)] = &[
    (&["email", "mail"], "retap@example.com"),
    (
        &["url", "website", "homepage", "link"],
        "https://example.com/",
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
    (&["search", "query", "filter", "find", "q"], "a"),
    (
        &["username", "slug", "handle", "nickname", "sku", "code"],
        "retap1",
    ),
    (&["first", "given"], "Robin"),
    (&["last", "surname", "family"], "Example"),
    (&["city", "town"], "Springfield"),
    (&["address", "street"], "1 Example Street"),
    (&["json"], "{}"),
];

/// `None` for a field that takes no made-up text, such as one for a file.
pub(crate) fn for_field(element: &Element) -> Option<String> {
    let field = element.field.as_deref().cloned().unwrap_or_default();
    let hints = words(&describe_field(element));
    let labelled = BY_LABEL
        .iter()
        .find(|(keys, _)| hints.split(' ').any(|word| keys.contains(&word)))
        .map(|it| it.1);
    let moment = |usual: &str| Some(within(usual, &field));
    let usual = match field.kind.as_str() {
        "file" | "hidden" => return None,
        "number" | "range" => {
            return Some(number(
                &field,
                labelled.and_then(|it| it.parse().ok()).unwrap_or(1.0),
            ));
        }
        "date" => {
            return moment(
                labelled
                    .filter(|it| it.starts_with("19"))
                    .unwrap_or("2030-01-15"),
            );
        }
        "datetime-local" => return moment("2030-01-15T10:30"),
        "time" => return moment("10:30"),
        "month" => return moment("2030-01"),
        "week" => return moment("2030-W03"),
        "color" => return Some("#336699".into()),
        "email" => "retap@example.com",
        "url" => "https://example.com/",
        "tel" => "2025550123",
        "search" => "a",
        _ => labelled.unwrap_or(PLAIN),
    };
    Some(text(usual, &field))
}

/// Dates and times in HTML's formats sort as text.
fn within(usual: &str, field: &Field) -> String {
    match (field.min.as_str(), field.max.as_str()) {
        (min, _) if !min.is_empty() && (usual < min || !field.step.is_empty()) => min,
        (_, max) if !max.is_empty() && usual > max => max,
        _ => usual,
    }
    .to_owned()
}

fn number(field: &Field, usual: f64) -> String {
    let parse = |text: &str| {
        text.trim()
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
    };
    let (min, max) = (parse(&field.min), parse(&field.max));
    let step = parse(&field.step).filter(|step| *step > 0.0).unwrap_or(1.0);
    let (base, wanted) = (
        min.unwrap_or(0.0),
        usual
            .min(max.unwrap_or(f64::MAX))
            .max(min.unwrap_or(f64::MIN)),
    );
    let above = base + ((wanted - base) / step).ceil() * step;
    let value = if max.is_some_and(|max| above > max + 1e-9) {
        above - step
    } else {
        above
    };
    ((value * 1e9).round() / 1e9).to_string()
}

fn text(usual: &str, field: &Field) -> String {
    let least = (field.min_length.unwrap_or(0) as usize).min(MAX_LENGTH);
    let most = field.max_length.map_or(MAX_LENGTH, |most| most as usize);
    let missing = least.saturating_sub(usual.len());
    let filler = if usual.bytes().all(|byte| byte.is_ascii_digit()) {
        "0"
    } else {
        "x"
    }
    .repeat(missing);
    let padded = if usual.contains('@') {
        format!("{filler}{usual}")
    } else {
        format!("{usual}{filler}")
    };
    let fitted: String = if usual.contains('@') && padded.len() > most {
        "a@b.test".into()
    } else {
        padded
    };
    let fitted = fitted
        .chars()
        .take(most)
        .collect::<String>()
        .trim_end()
        .to_owned();
    if field.pattern.is_empty() {
        return fitted;
    }
    let example = field
        .placeholder
        .trim_start_matches("e.g.")
        .trim()
        .to_owned();
    // This engine has no look-ahead, which mostly demands one character of each sort.
    let Ok(whole) = Regex::new(&format!("^(?:{})$", field.pattern)) else {
        return format!("Retap-test-1{filler}");
    };
    let syntax = regex_syntax::parse(&field.pattern).ok();
    let generated = [1, 0, least as u32, 3]
        .into_iter()
        .filter_map(|repeats| Some(sample(syntax.as_ref()?, repeats)));
    let fits = |value: &String| {
        whole.is_match(value) && (least.max(1)..=most).contains(&value.chars().count())
    };
    [fitted.clone(), example]
        .into_iter()
        .chain(generated)
        .find(fits)
        .unwrap_or(fitted)
}

/// A text that matches, in which each repetition runs `repeats` times or as near to that as it may.
fn sample(syntax: &Hir, repeats: u32) -> String {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |wanted: &char| {
                class
                    .ranges()
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(wanted))
            };
            let chosen = "aA1- "
                .chars()
                .find(holds)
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
        for_field(&Element {
            label: label.into(),
            field: Some(Box::new(field)),
            ..Element::default()
        })
        .unwrap()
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
            "retap@example.com"
        );
        assert_eq!(
            value(
                "Note",
                Field {
                    min_length: Some(12),
                    ..Field::default()
                }
            )
            .len(),
            12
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
