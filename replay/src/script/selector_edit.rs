//! Replaces one selector in the text of a script, and leaves every other byte as it was.

use std::ops::Range;

use retap_store::Locator;
use serde_json::{Value, json};

use super::document::spans::{self, Content, Map, Pair, Spanned};
use super::selector::{SELECTOR_KEYS, STATE_KEYS};
use super::verbs;
use super::writer::{write_inline, write_json};

/// The parameters of a step whose value may be a selector.
const TARGET_KEYS: [&str; 6] = ["target", "field", "of", "from", "to", "within"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextEdit {
    pub bytes: Range<usize>,
    pub replacement: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Yaml,
    Json,
}

/// A selector to replace, in the step that is written at `line`.
pub struct SelectorChange<'a> {
    pub text: &'a str,
    pub syntax: Syntax,
    pub line: usize,
    pub old: &'a Locator,
    pub new: &'a Locator,
}

impl SelectorChange<'_> {
    /// Returns `None` unless the step spells out, in exactly one place, the parts that change.
    /// A variable, a Task's input or an alias may have other uses, so it is left to the author.
    pub fn edit(&self) -> Option<TextEdit> {
        let root = spans::parse(self.text)?;
        let mut edits = Vec::new();
        self.search_steps(&root, &mut edits);
        edits.dedup();
        if edits.len() == 1 { edits.pop() } else { None }
    }

    fn search_steps(&self, node: &Spanned, edits: &mut Vec<TextEdit>) {
        match &node.content {
            Content::List(items) => {
                for item in items {
                    if let Content::Map(step) = &item.content
                        && step.pairs.iter().any(|pair| pair.key.line == self.line)
                    {
                        self.search_parameters(step, edits);
                    }
                    self.search_steps(item, edits);
                }
            }
            Content::Map(map) => {
                for pair in &map.pairs {
                    self.search_steps(&pair.value, edits);
                }
            }
            Content::Text(_) | Content::Opaque => {}
        }
    }

    fn search_parameters(&self, map: &Map, edits: &mut Vec<TextEdit>) {
        edits.extend(self.edit_of_pairs(map));
        for pair in &map.pairs {
            let name = pair.name().to_lowercase();
            let is_target = TARGET_KEYS.contains(&name.as_str());
            let is_verb = verbs::names().contains(&name.as_str());
            let takes_phrase = is_target || verbs::short_form_key(&name) == Some("target");
            match (&pair.value.content, self.old) {
                (Content::Map(inner), _) if is_target || is_verb => {
                    self.search_parameters(inner, edits);
                }
                (Content::Text(text), Locator::Phrase(old)) if takes_phrase && text == old => {
                    edits.push(TextEdit {
                        bytes: pair.value.bytes.clone(),
                        replacement: self.write(&json!(self.new)),
                    });
                }
                _ => {}
            }
        }
    }

    /// Rewrites the conditions that differ, if this map holds the old selector.
    fn edit_of_pairs(&self, map: &Map) -> Option<TextEdit> {
        let (Value::Object(old), Value::Object(new)) = (json!(self.old), json!(self.new)) else {
            return None;
        };
        let has_key = |key: &String| map.pairs.iter().any(|pair| pair.name() == key);
        if !old.keys().all(has_key) {
            return None;
        }
        let is_stale = |pair: &Pair| {
            let name = pair.name();
            let is_condition = SELECTOR_KEYS.contains(&name) || STATE_KEYS.contains(&name);
            is_condition && old.get(name) != new.get(name)
        };
        let first = map.pairs.iter().position(is_stale)?;
        let last = map.pairs.iter().rposition(is_stale)?;
        let replaced = &map.pairs[first..=last];
        let bytes = replaced[0].bytes().start..map.pairs[last].bytes().end;

        let mut parts = Vec::new();
        for (key, value) in &new {
            if old.get(key) != Some(value) {
                parts.push(format!(
                    "{}: {}",
                    self.write(&json!(key)),
                    self.write(value)
                ));
            }
        }
        for pair in replaced {
            if is_stale(pair) {
                if !spells(&pair.value, old.get(pair.name())?) {
                    return None;
                }
            } else if pair.value.as_text().is_some() {
                parts.push(self.text[pair.bytes()].to_owned());
            } else {
                return None;
            }
        }
        if parts.is_empty() || self.has_comment_between(replaced) {
            return None;
        }
        Some(TextEdit {
            replacement: parts.join(&self.separator(map, bytes.start)),
            bytes,
        })
    }

    fn has_comment_between(&self, pairs: &[Pair]) -> bool {
        pairs.windows(2).any(|two| {
            let gap = self.text.get(two[0].bytes().end..two[1].bytes().start);
            gap.is_none_or(|gap| gap.contains('#'))
        })
    }

    /// Returns what stands between two pairs of the map, given where one of them starts.
    fn separator(&self, map: &Map, offset: usize) -> String {
        if map.is_inline {
            return ", ".to_owned();
        }
        let line_start = self.text[..offset].rfind('\n').map_or(0, |end| end + 1);
        let line_break = if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        format!("{line_break}{}", " ".repeat(offset - line_start))
    }

    fn write(&self, value: &Value) -> String {
        match self.syntax {
            Syntax::Yaml => write_inline(value),
            Syntax::Json => write_json(value),
        }
    }
}

/// Whether the written value is this very value, with no variable in it.
fn spells(written: &Spanned, value: &Value) -> bool {
    match (&written.content, value) {
        (Content::Map(map), Value::Object(members)) => map.pairs.iter().all(|pair| {
            let member = members.get(pair.name());
            member.is_some_and(|member| spells(&pair.value, member))
        }),
        (Content::Text(text), Value::String(expected)) => text == expected,
        (Content::Text(text), other) => text.parse::<Value>().is_ok_and(|read| read == *other),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, line: usize, old: Value, new: Value) -> Option<String> {
        let change = SelectorChange {
            text,
            syntax: if text.starts_with('{') {
                Syntax::Json
            } else {
                Syntax::Yaml
            },
            line,
            old: &serde_json::from_value(old).unwrap(),
            new: &serde_json::from_value(new).unwrap(),
        };
        let edit = change.edit()?;
        let mut text = text.to_owned();
        text.replace_range(edit.bytes, &edit.replacement);
        Some(text)
    }

    #[test]
    fn a_phrase_is_replaced_however_the_step_is_written() {
        for (before, after) in [
            ("- tap: Save  # é", "- tap: Apply  # é"),
            ("- tap: 'Save'  # it's", "- tap: Apply  # it's"),
            (
                "- {note: 保存, action: tap, target: \"Save\" }",
                "- {note: 保存, action: tap, target: Apply }",
            ),
            (
                "- type: {value: Save, field: Save}",
                "- type: {value: Save, field: Apply}",
            ),
            (
                "- drag:\r\n    from: A\r\n    to: Save\r\n",
                "- drag:\r\n    from: A\r\n    to: Apply\r\n",
            ),
            (
                "steps: [tap: Open, tap: Save]",
                "steps: [tap: Open, tap: Apply]",
            ),
            ("- tap: Save\n- tap: Save", "- tap: Apply\n- tap: Save"),
            (
                r#"{"steps":[{"tap":"Save"}]}"#,
                r#"{"steps":[{"tap":"Apply"}]}"#,
            ),
        ] {
            let found = edited(before, 1, json!("Save"), json!("Apply"));
            assert_eq!(found.as_deref(), Some(after));
        }
    }

    #[test]
    fn only_the_conditions_that_changed_are_rewritten() {
        let row = json!({"role": "row", "has": "Order 7"});
        let old = json!({"label": "Edit", "within": row});
        let new = json!({"label": "Change", "within": row});
        let text = "- tap: {label: Edit, within: {role: row, has: $ORDER}}";
        assert_eq!(
            edited(text, 1, old, new),
            Some(text.replace("Edit", "Change"))
        );
    }

    #[test]
    fn other_conditions_keep_the_layout_of_the_map() {
        let old = || json!({"id": "go", "within": {"css": "form"}});
        let new = || json!({"role": "button", "label": "Buy"});
        let block =
            "- tap:\r\n    id: go\r\n    timeoutMs: 5\r\n    within: {css: form, } # why\r\n";
        assert_eq!(
            edited(block, 1, old(), new()).unwrap(),
            "- tap:\r\n    role: button\r\n    label: Buy\r\n    timeoutMs: 5 # why\r\n"
        );
        let json = r#"{"steps": [{"tap": {"id": "go", "within": {"css": "form"}}}]}"#;
        assert_eq!(
            edited(json, 1, old(), new()).unwrap(),
            r#"{"steps": [{"tap": {"role": "button", "label": "Buy"}}]}"#
        );
    }

    #[test]
    fn an_apps_text_stays_text() {
        let name = "Pay $NOW\", x: #1";
        for text in ["steps: [tap: Save]", r#"{"steps": [{"tap": "Save"}]}"#] {
            let repaired = edited(text, 1, json!("Save"), json!(name)).unwrap();
            let path = if text.starts_with('{') {
                "a.json"
            } else {
                "a.yml"
            };
            let root = crate::script::document::parse(path.as_ref(), &repaired).unwrap();
            let written = root.items("steps")[0]
                .get("tap")
                .unwrap()
                .as_text()
                .unwrap();
            assert_eq!(written, "Pay ${DOLLAR}NOW\", x: #1");
        }
    }

    #[test]
    fn what_the_step_does_not_spell_out_once_is_left_alone() {
        for text in [
            "- tap: $BUTTON",
            "- tap: \"{{button}}\"",
            "- tap: Open\n- tap: Save",
            "steps: [tap: Save, tap: Save]",
            "{a: &name Save, steps: [tap: *name]}",
        ] {
            assert_eq!(
                edited(text, 1, json!("Save"), json!("Apply")),
                None,
                "{text}"
            );
        }
        let commented = "- tap:\n    id: go # why\n    index: 1";
        let old = json!({"id": "go", "index": 1});
        assert_eq!(edited(commented, 1, old, json!({"id": "buy"})), None);
    }
}
