//! Turns the body of a request or a response into lines, and describes how two bodies differ.

use retap_store::Hash;
use serde_json::Value;
use url::form_urlencoded;

/// The most characters of a line that a message shows.
const MAX_SHOWN: usize = 100;
/// How many characters before a change are shown when a line is shortened.
const LEAD_IN: usize = 30;

/// Splits a body into lines. JSON and forms give one line for each value, sorted by key.
pub(crate) fn lines(body: &[u8], content_type: &str) -> Vec<String> {
    if let Ok(json) = serde_json::from_slice(body) {
        let mut lines = Vec::new();
        flatten(&json, "$", &mut lines);
        return lines;
    }
    if content_type.starts_with("application/x-www-form-urlencoded") {
        return form_lines(form_urlencoded::parse(body));
    }
    if let Some((_, boundary)) = content_type.split_once("boundary=") {
        let text = String::from_utf8_lossy(body);
        let parts = text.split(boundary.trim_matches('"'));
        return form_lines(parts.filter_map(multipart_field));
    }
    if let Ok(text) = str::from_utf8(body) {
        return text.lines().map(|line| line.trim().to_owned()).collect();
    }
    let hash = spaced_out(&Hash::of(body).short());
    vec![format!("{} bytes with the hash <{hash}>", body.len())]
}

/// Puts spaces between the characters of a hash, so that it is not masked as a volatile id.
fn spaced_out(hash: &str) -> String {
    let characters: Vec<String> = hash.chars().map(String::from).collect();
    characters.join(" ")
}

/// Escapes a text in the way that [`lines`] does, so that it can be searched for in them.
pub(super) fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn form_lines(fields: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Vec<String> {
    let mut fields: Vec<_> = fields.collect();
    fields.sort_by(|one, other| one.0.as_ref().cmp(other.0.as_ref()));
    let mut lines = Vec::new();
    for (name, value) in fields {
        let value = value.as_ref().replace("\r\n", "\n");
        flatten(&Value::from(value), name.as_ref(), &mut lines);
    }
    lines
}

fn multipart_field(part: &str) -> Option<(&str, &str)> {
    let (headers, value) = part.split_once("\r\n\r\n")?;
    let (_, from_name) = headers.split_once("name=\"")?;
    let (name, _) = from_name.split_once('"')?;
    Some((name, value.strip_suffix("\r\n--").unwrap_or(value)))
}

/// Appends a `path = value` line for each value in `json`.
///
/// The recursion is bounded: the parser limits how deeply JSON nests, and JSON inside a string is
/// always shorter than the JSON around it.
fn flatten(json: &Value, path: &str, lines: &mut Vec<String>) {
    match json {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                flatten(item, &format!("{path}[{index}]"), lines);
            }
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            for (key, value) in fields {
                flatten(value, &format!("{path}.{key}"), lines);
            }
        }
        Value::String(text) if text.starts_with(['{', '[']) => match serde_json::from_str(text) {
            Ok(inner) => flatten(&inner, path, lines),
            Err(_) => lines.push(format!("{path} = {json}")),
        },
        // HTML inside JSON is split into its lines.
        Value::String(text) if text.starts_with(['<', '\n']) && text.contains('\n') => {
            let parts = text.lines().map(str::trim).filter(|line| !line.is_empty());
            lines.extend(parts.map(|line| format!("{path} = {}", Value::from(line))));
        }
        leaf => lines.push(format!("{path} = {leaf}")),
    }
}

/// Describes the first line that differs between two bodies.
pub(crate) fn first_change(
    before: &[String],
    after: &[String],
    is_same: impl Fn(&str, &str) -> bool,
) -> String {
    let is_same_pair = |(one, other): &(&String, &String)| is_same(one, other);
    let head = before.iter().zip(after).take_while(is_same_pair).count();
    let tails = before[head..].iter().rev().zip(after[head..].iter().rev());
    let tail = tails.take_while(is_same_pair).count();
    let old = before[..before.len() - tail].get(head);
    let new = after[..after.len() - tail].get(head);
    match (old, new) {
        (Some(old), Some(new)) => {
            let same = common_start(old, new);
            format!(
                "`{}` became `{}`",
                shortened(old, same),
                shortened(new, same)
            )
        }
        (Some(gone), None) => format!("`{}` is gone", shortened(gone, 0)),
        (None, Some(new)) => format!("`{}` is new", shortened(new, 0)),
        (None, None) => "they came in another order".into(),
    }
}

/// Cuts a long text down to the part around the character at `focus`.
pub(crate) fn shortened(text: &str, focus: usize) -> String {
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

/// Returns the length in characters of the common prefix of two texts.
pub(crate) fn common_start(one: &str, other: &str) -> usize {
    one.chars()
        .zip(other.chars())
        .take_while(|(one, other)| one == other)
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: &str, after: &str) -> Option<String> {
        let before = lines(before.as_bytes(), "");
        let after = lines(after.as_bytes(), "");
        (before != after).then(|| first_change(&before, &after, |one, other| one == other))
    }

    #[test]
    fn the_order_of_keys_and_the_encoding_of_a_form_are_no_change() {
        assert_eq!(change(r#"{"a": 1, "b": 2}"#, r#"{"b": 2, "a": 1}"#), None);
        let encoded = lines(
            b"title=Tea+time&count=2",
            "application/x-www-form-urlencoded",
        );
        let multipart = "--X1\r\nContent-Disposition: form-data; name=\"count\"\r\n\r\n2\r\n\
                         --X1\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nTea time\r\n--X1--\r\n";
        assert_eq!(encoded, [r#"count = "2""#, r#"title = "Tea time""#]);
        assert_eq!(
            lines(multipart.as_bytes(), "multipart/form-data; boundary=X1"),
            encoded
        );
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
