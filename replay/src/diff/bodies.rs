//! A response's body as lines to compare, without what is generated afresh each time.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::volatile::mask;
use retap_store::Hash;
use retap_store::text::compiled;
use serde_json::Value;

const MAX_SHOWN: usize = 100;
const LEAD_IN: usize = 30;

pub(super) type Lines = Vec<String>;

/// JSON keys whose values are ids, clocks or timings, as in `id`, `userId`, `created_at` and `query_ms`.
static FLEETING_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let words = "u?u?id|at|ms|ts|timestamp|duration|elapsed|took|latency|uptime|nonce|etag|rev|revision|token|pid";
    compiled(&format!(
        "(?:^|[_-])(?i:{words})$|[a-z](?:Id|ID|At|Ms|Token|Timestamp)$"
    ))
});
static COLOUR: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?-u)#[0-9a-fA-F]{6}\b"));
static MEASUREMENT: LazyLock<Regex> = LazyLock::new(|| compiled(r"[0-9]+\.[0-9]{9,}"));

/// JSON gives one line for each value, whatever the order of its keys.
pub(super) fn lines(body: &[u8], numbers_tick: bool) -> Lines {
    let mut lines = Vec::new();
    match (serde_json::from_slice(body), std::str::from_utf8(body)) {
        (Ok(json), _) => flatten(&json, &mut String::from("$"), &mut lines),
        (_, Ok(text)) => lines.extend(text.lines().map(|line| line.trim().to_owned())),
        _ => {
            return vec![format!(
                "{} bytes with the hash {}",
                body.len(),
                Hash::of(body).short()
            )];
        }
    }
    for line in &mut lines {
        *line = masked(&MEASUREMENT.replace_all(line, "…"));
        line.retain(|character| !(numbers_tick && character.is_ascii_digit()));
    }
    lines
}

/// Spares colours such as `#1a73e8`, which look like generated ids.
fn masked(line: &str) -> String {
    let colours = COLOUR
        .find_iter(line)
        .map(|colour| colour.as_str())
        .chain([""]);
    COLOUR
        .split(line)
        .zip(colours)
        .flat_map(|(text, colour)| [mask(text), colour.into()])
        .collect()
}

fn flatten(json: &Value, path: &mut String, lines: &mut Lines) {
    let mut children: Vec<(String, &Value)> = match json {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| (format!("[{at}]"), item))
            .collect(),
        Value::Object(fields) => {
            let is_fleeting = |key: &str, value: &Value| {
                (value.is_number() || value.is_string()) && FLEETING_KEY.is_match(key)
            };
            fields
                .iter()
                .filter(|(key, value)| !is_fleeting(key, value))
                .map(|(key, it)| (format!(".{key}"), it))
                .collect()
        }
        leaf => return lines.push(format!("{path} = {leaf}")),
    };
    if json.is_object() {
        children.sort_by(|one, other| one.0.cmp(&other.0));
    }
    let length = path.len();
    for (step, child) in children {
        path.push_str(&step);
        flatten(child, path, lines);
        path.truncate(length);
    }
}

pub(super) fn first_change(before: &[String], after: &[String]) -> String {
    let common = before
        .iter()
        .zip(after)
        .take_while(|(one, other)| one == other)
        .count();
    let tails = before[common..]
        .iter()
        .rev()
        .zip(after[common..].iter().rev());
    let tail = tails.take_while(|(one, other)| one == other).count();
    match (
        before[..before.len() - tail].get(common),
        after[..after.len() - tail].get(common),
    ) {
        (Some(was), Some(is)) => {
            let same = common_start(was, is);
            format!(
                "`{}` became `{}`",
                shortened(was, same),
                shortened(is, same)
            )
        }
        (Some(gone), None) => format!("`{}` is gone", shortened(gone, 0)),
        (None, Some(new)) => format!("`{}` is new", shortened(new, 0)),
        (None, None) => "its answers came in another order".into(),
    }
}

/// A long text is cut down to the part around the character at `focus`.
pub(super) fn shortened(text: &str, focus: usize) -> String {
    let length = text.chars().count();
    let start = if length > MAX_SHOWN {
        focus.saturating_sub(LEAD_IN)
    } else {
        0
    };
    let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
    let part: String = text.chars().skip(start).take(MAX_SHOWN).collect();
    format!(
        "{}{part}{}",
        ellipsis(start > 0),
        ellipsis(start + MAX_SHOWN < length)
    )
}

/// How many characters two texts begin alike with.
pub(super) fn common_start(one: &str, other: &str) -> usize {
    one.chars()
        .zip(other.chars())
        .take_while(|(one, other)| one == other)
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: &str, after: &str) -> Option<String> {
        let (before, after) = (
            lines(before.as_bytes(), false),
            lines(after.as_bytes(), false),
        );
        (before != after).then(|| first_change(&before, &after))
    }

    #[test]
    fn ids_clocks_timings_and_the_order_of_keys_are_no_change() {
        let before = r#"{"id": 7, "name": "Dune", "createdAt": "x", "query_ms": 1.5, "score": 3.141592653589}"#;
        let after = r#"{"name": "Dune", "id": 8, "createdAt": "y", "query_ms": 20, "score": 12.718281828459}"#;
        assert_eq!(change(before, after), None);
    }

    #[test]
    fn a_changed_value_is_named_by_its_path() {
        let named = change(
            r#"{"rows": [{"paid": 1, "format": 5}]}"#,
            r#"{"rows": [{"paid": 1, "format": 6}]}"#,
        );
        assert_eq!(
            named.unwrap(),
            "`$.rows[0].format = 5` became `$.rows[0].format = 6`"
        );
        assert_eq!(
            change(r#"{"a": 1, "c": 3}"#, r#"{"a": 1, "b": 2, "c": 3}"#).unwrap(),
            "`$.b = 2` is new"
        );
        assert_eq!(change("one\ntwo", "one").unwrap(), "`two` is gone");
    }

    #[test]
    fn a_change_deep_in_a_long_line_is_shown_with_its_surroundings() {
        let line =
            |colour: &str| format!("{}color:{colour};{}", "é ".repeat(500), "z ".repeat(500));
        let named = change(&line("red"), &line("blue")).unwrap();
        assert!(
            named.contains("color:red")
                && named.contains("color:blue")
                && named.chars().count() < 250,
            "{named}"
        );
    }
}
