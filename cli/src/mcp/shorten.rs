//! Shortens a result so that it fits in a model's context.

use serde_json::Value;

/// The limit for a result's text, and separately for its JSON.
pub const MAX_BYTES: usize = 7600;
const MAX_STRING_BYTES: usize = 400;

/// Keeps the start and the end, where a command puts its conclusion and its paths.
pub fn shorten_text(text: &mut String, limit: usize) {
    if text.len() <= limit {
        return;
    }
    // Both cuts move to the start of a line where they can.
    let mut start = text.floor_char_boundary(limit * 3 / 4);
    if let Some(newline) = text[..start].rfind('\n') {
        start = newline + 1;
    }
    let mut end = text.ceil_char_boundary(text.len() - limit / 5);
    if let Some(newline) = text[end..].find('\n') {
        end += newline + 1;
    }
    let notice = format!("… {} bytes left out; `full` gives them\n", end - start);
    text.replace_range(start..end, &notice);
}

/// Cuts long strings, and then the largest lists, so that the value keeps its schema. Returns
/// whether the value was over the limit.
pub fn shorten_structure(value: &mut Value, limit: usize) -> bool {
    if json_length(value) <= limit {
        return false;
    }
    cut_strings(value);
    while json_length(value) > limit {
        let Some(list) = largest_list(value) else {
            break;
        };
        list.truncate(list.len() * 2 / 3);
    }
    true
}

fn json_length(value: &Value) -> usize {
    value.to_string().len()
}

fn cut_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_STRING_BYTES => {
            text.truncate(text.floor_char_boundary(MAX_STRING_BYTES));
            text.push('…');
        }
        Value::Array(items) => items.iter_mut().for_each(cut_strings),
        Value::Object(members) => members.values_mut().for_each(cut_strings),
        _ => {}
    }
}

/// Finds the list to shorten next. A list of one item is searched instead of being emptied.
fn largest_list(value: &mut Value) -> Option<&mut Vec<Value>> {
    match value {
        Value::Array(items) => match items.len() {
            0 | 1 => items.first_mut().and_then(largest_list),
            _ => Some(items),
        },
        Value::Object(members) => members
            .values_mut()
            .filter_map(largest_list)
            .max_by_key(|list| list.iter().map(json_length).sum::<usize>()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_result_keeps_its_shape_and_loses_the_tail_of_its_largest_list() {
        let steps = Vec::from_iter(
            (0..2000).map(|index| json!({ "index": index, "detail": "é".repeat(900) })),
        );
        let mut value =
            json!({ "results": [{ "status": "failed", "steps": steps }], "warnings": ["a", "b"] });
        assert!(shorten_structure(&mut value, MAX_BYTES));
        assert!(json_length(&value) <= MAX_BYTES);
        assert_eq!(value["results"][0]["steps"][0]["index"], 0);
        assert_eq!(value["warnings"], json!(["a", "b"]));
    }

    #[test]
    fn a_long_text_keeps_its_first_and_last_lines() {
        let mut text = format!("headline\n{}screenshot: a.png\n", "語語語\n".repeat(5000));
        shorten_text(&mut text, MAX_BYTES);
        assert!(
            text.len() <= MAX_BYTES
                && text.starts_with("headline\n")
                && text.ends_with("\nscreenshot: a.png\n")
        );
    }
}
