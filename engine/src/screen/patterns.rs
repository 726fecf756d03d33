//! Compares texts, URLs and JSON with what a step expects of them.

use regex::Regex;
use retap_store::{TextCheck, TextPattern};
use serde_json::Value;
use url::{Position, Url};

use super::locate::{contains_whole, fold};
use super::page::decoded;

/// Whether a value passes a check. A value that is absent passes only `Exists(false)`.
pub fn passes(check: &TextCheck, value: Option<&str>) -> bool {
    let Some(value) = value else {
        return *check == TextCheck::Exists(false);
    };
    match check {
        TextCheck::Equals(pattern) => equals(pattern, value),
        TextCheck::Contains(pattern) => contains(pattern, value),
        TextCheck::NotEquals(pattern) => !equals(pattern, value),
        TextCheck::NotContains(pattern) => !contains(pattern, value),
        TextCheck::Exists(should_exist) => *should_exist,
    }
}

/// Whether the pattern is the whole text.
pub fn equals(pattern: &TextPattern, text: &str) -> bool {
    match pattern {
        TextPattern::Text(wanted) => wanted == text,
        TextPattern::Regex { regex } => is_match(&format!("^(?:{regex})$"), text),
    }
}

/// Whether the text has these whole words in any case, or a match of this regular expression.
pub fn contains(pattern: &TextPattern, text: &str) -> bool {
    match pattern {
        TextPattern::Text(wanted) => contains_whole(&fold(text), &fold(wanted)),
        TextPattern::Regex { regex } => is_match(regex, text),
    }
}

/// A script's regular expressions are checked when it is compiled.
pub fn is_match(regex: &str, text: &str) -> bool {
    Regex::new(regex).is_ok_and(|regex| regex.is_match(text))
}

/// Whether a URL is one that a `stub`, an `assert_request` or a `switch_tab` step names.
///
/// A path matches on any origin. `*` stands for a part of one segment, and `**` for any number of segments. The URL
/// must have each query parameter that the pattern gives, and may have others.
pub fn matches_url(pattern: &TextPattern, url: &str) -> bool {
    let pattern = match pattern {
        TextPattern::Text(pattern) => pattern,
        TextPattern::Regex { regex } => return is_match(regex, url),
    };
    let Ok(url) = Url::parse(url) else {
        return false;
    };
    let (wanted_path, wanted_query) = pattern.split_once('?').unwrap_or((pattern, ""));
    let path = if wanted_path.starts_with('/') {
        url.path()
    } else {
        &url[..Position::AfterPath]
    };
    let has_path = matches_glob(
        decoded(wanted_path).trim_end_matches('/'),
        decoded(path).trim_end_matches('/'),
    );
    let mut wanted_parameters = url::form_urlencoded::parse(wanted_query.as_bytes());
    has_path
        && wanted_parameters.all(|(wanted_name, wanted_value)| {
            let mut parameters = url.query_pairs();
            parameters
                .any(|(name, value)| name == wanted_name && matches_glob(&wanted_value, &value))
        })
}

fn matches_glob(glob: &str, text: &str) -> bool {
    if !glob.contains('*') {
        return glob == text;
    }
    let regex = regex::escape(glob)
        .replace(r"\*\*", ".*")
        .replace(r"\*", "[^/]*");
    is_match(&format!("^{regex}$"), text)
}

/// Whether `actual` has everything that `expected` has. An object may have more members, but a list no more items.
///
/// A variable always gives text, so an expected text also matches the number or the boolean that it spells.
pub fn contains_json(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected.iter().all(|(key, wanted)| {
            actual
                .get(key)
                .is_some_and(|member| contains_json(member, wanted))
        }),
        (Value::Array(actual), Value::Array(expected)) => {
            let mut pairs = actual.iter().zip(expected);
            actual.len() == expected.len()
                && pairs.all(|(item, wanted)| contains_json(item, wanted))
        }
        (Value::Number(actual), Value::Number(expected))
            if actual.is_f64() || expected.is_f64() =>
        {
            actual.as_f64() == expected.as_f64()
        }
        (Value::Number(_) | Value::Bool(_), Value::String(expected)) => {
            json_as_text(actual) == *expected
        }
        _ => actual == expected,
    }
}

/// Returns a string without its quotes, and any other value as JSON.
pub fn json_as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn regex(regex: &str) -> TextPattern {
        TextPattern::Regex {
            regex: regex.into(),
        }
    }

    #[test]
    fn equals_takes_the_whole_text_and_contains_whole_words() {
        assert!(equals(&regex(r"\d+|none"), "12"));
        assert!(!equals(&regex(r"\d+|none"), "12 left"));
        assert!(!equals(&"milk".into(), "Milk"));
        assert!(contains(&regex(r"\d+"), "12 left"));
        assert!(contains(&"milk".into(), "Oat Milk"));
        assert!(!contains(&"12".into(), "120"));
    }

    #[test]
    fn a_missing_value_passes_no_negated_check() {
        assert!(!passes(&TextCheck::NotEquals("a".into()), None));
        assert!(!passes(&TextCheck::NotContains("a".into()), None));
        assert!(passes(&TextCheck::Exists(false), None));
        assert!(!passes(&TextCheck::Exists(false), Some("")));
    }

    #[test]
    fn a_url_matches_by_its_whole_path_and_the_parameters_given() {
        let url = "http://shop.test/api/orders/7/?page=2&q=green+tea";
        for pattern in [
            "/api/orders/7",
            "/api/orders/*",
            "/api/**",
            "**/orders/7",
            "/api/orders/7?q=green tea",
            "/api/*/7?page=*",
            "http://shop.test/api/orders/7",
        ] {
            assert!(matches_url(&pattern.into(), url), "{pattern}");
        }
        for pattern in [
            "/api/orders",
            "/orders/7",
            "/api/*",
            "/api/orders/7?page=3",
            "http://other.test/api/orders/7",
        ] {
            assert!(!matches_url(&pattern.into(), url), "{pattern}");
        }
        assert!(matches_url(&regex(r"orders/\d"), url));
    }

    #[test]
    fn json_may_have_more_members_but_no_more_items() {
        let order = json!({"count": 2, "tags": ["a", "b"], "user": {"id": 7, "name": "Ada"}});
        assert!(contains_json(
            &order,
            &json!({"count": 2.0, "user": {"id": "7"}})
        ));
        assert!(!contains_json(&order, &json!({"count": 3})));
        assert!(!contains_json(&order, &json!({"tags": ["a"]})));
        assert!(!contains_json(&order, &json!({"note": null})));
        assert!(!contains_json(&json!({"count": "2"}), &json!({"count": 2})));
    }
}
