//! Reads a selector of Playwright as a locator, if one can say the same.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Locator, Query, TextPattern};

/// One `[name]` or `[name=value]` of a role, with its name and its value.
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r#"\[([\w-]+)(?:=("(?:[^"\\]|\\.)*"[is]?|/(?:[^/\\]|\\.)*/\w*|\w+))?\]"#)
});
/// Playwright's additions to CSS, and the selectors of its other engines.
static NOT_CSS: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r#"^[\w:-]+=|^[/(."']\W|^["'/>+~]|:(?:has-text|text|text-is|text-matches|visible|nth-match|light|near|above|below|left-of|right-of)\b"#,
    )
});

pub(super) fn locator_of(selector: &str) -> Option<Locator> {
    let mut query: Option<Query> = None;
    for part in selector.split(" >> ") {
        query = Some(add_part(query, part.trim())?);
    }
    query.map(Locator::from)
}

/// A part either narrows the matches so far, or looks inside them.
fn add_part(outer: Option<Query>, part: &str) -> Option<Query> {
    let (engine, body) = part.split_once('=').unwrap_or_default();
    let mut query = Query::default();
    match engine {
        "nth" => {
            let index = Some(body.parse().ok()?);
            return Some(Query { index, ..outer? });
        }
        "internal:has-text" => {
            let (TextPattern::Text(text), _) = pattern_of(body)? else {
                return None;
            };
            let has = Some(Locator::Phrase(text));
            return Some(Query { has, ..outer? });
        }
        "internal:describe" => return outer,
        "internal:role" | "role" => query = role_query(body)?,
        "internal:text" | "text" => {
            let (text, is_exact) = pattern_of(body)?;
            query.text = Some(text);
            query.exact = is_exact;
        }
        "internal:label" => {
            let (label, is_exact) = pattern_of(body)?;
            query.label = Some(label);
            query.exact = is_exact;
        }
        _ if part.starts_with("internal:testid=") || part.starts_with("internal:attr=") => {
            let found = ATTRIBUTE.captures(body)?;
            let (pattern, _) = pattern_of(found.get(2)?.as_str())?;
            if engine == "internal:testid" {
                query.id = Some(pattern.as_text()?.to_owned());
            } else {
                query.label = Some(pattern);
            }
        }
        _ => {
            let css = part.strip_prefix("css=").unwrap_or(part);
            if NOT_CSS.is_match(css) {
                return None;
            }
            query.css = Some(css.to_owned());
        }
    }
    query.within = outer.map(Locator::from);
    Some(query)
}

fn role_query(body: &str) -> Option<Query> {
    let role = body.split('[').next()?;
    let mut query = Query {
        role: Some(role.to_owned()),
        ..Query::default()
    };
    for found in ATTRIBUTE.captures_iter(body) {
        let value = found.get(2).map_or("true", |value| value.as_str());
        let is_set = Some(value == "true");
        match &found[1] {
            "name" => {
                let (label, is_exact) = pattern_of(value)?;
                query.label = Some(label);
                query.exact = is_exact;
            }
            "checked" => query.checked = is_set,
            "selected" => query.selected = is_set,
            "expanded" => query.expanded = is_set,
            "disabled" => query.enabled = Some(value != "true"),
            _ => {}
        }
    }
    Some(query)
}

/// Reads `"Save"i`, `"Save"s`, `/sav/` or `Save`, and says whether it must match whole.
fn pattern_of(text: &str) -> Option<(TextPattern, bool)> {
    if let Some(rest) = text.strip_prefix('/') {
        let (regex, _flags) = rest.rsplit_once('/')?;
        let regex = regex.to_owned();
        return Some((TextPattern::Regex { regex }, false));
    }
    if !text.starts_with('"') {
        return Some((text.into(), false));
    }
    let quoted = text.trim_end_matches(['i', 's']);
    let unquoted: String = serde_json::from_str(quoted).ok()?;
    Some((unquoted.into(), !text.ends_with('i')))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(selector: &str) -> Option<String> {
        locator_of(selector).map(|locator| locator.to_yaml())
    }

    #[test]
    fn a_chain_becomes_nested_queries() {
        let selector = r#"#cart >> internal:role=row >> internal:has-text="Milk"i >> internal:role=button[name="Re\"move"s] >> nth=-1"#;
        let expected = r##"{role: button, label: "Re\"move", exact: true, index: -1, within: {role: row, has: "Milk", within: {css: "#cart"}}}"##;
        assert_eq!(read(selector).as_deref(), Some(expected));
    }

    #[test]
    fn css_with_an_attribute_is_css_and_playwrights_own_additions_are_not() {
        let expected = r#"{css: "input[name=q]"}"#;
        assert_eq!(read("input[name=q]").as_deref(), Some(expected));
        for selector in [
            "a:has-text('x')",
            "//a",
            "xpath=..",
            "..",
            "internal:or=\"a\"",
        ] {
            assert_eq!(read(selector), None, "{selector}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(21),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_quoted_name_is_read_back(name in "[^>]*") {
            let selector = format!("internal:label={}i", serde_json::json!(name));
            let label = Some(name.into());
            let expected = Query { label, ..Query::default() };
            prop_assert_eq!(locator_of(&selector), Some(expected.into()));
        }
    }
}
