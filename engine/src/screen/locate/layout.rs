//! Resolves a Journey's locator by TapHound's rules: it matches exactly one element or fails.

use std::ops::Range;

use retap_store::{
    Capability, Element, Failure, FailureCode, LayoutLocator, LayoutTarget, TextMatch, Tree,
};
use serde::Serialize;
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matched {
    pub element: usize,
    /// The last of the locator's fields that narrowed the choice.
    pub by: &'static str,
}

/// Finds the target's element. If that lacks the required capability, its nearest ancestor that has it is returned.
pub fn resolve(target: &LayoutTarget, tree: &Tree) -> Result<Matched, Failure> {
    let locator = &target.layout;
    let (matched, scope) = pick(locator, tree)?;
    let element = &tree.elements[matched.element];
    if let Some(evidence) = &locator.evidence
        && evidence.semantic_sha256 != evidence_of(tree, matched.element)
    {
        let message = format!(
            "{locator} is now {}, not what its evidence records",
            element.summary()
        );
        return Err(Failure::new(FailureCode::EvidenceDiffers, message));
    }
    let Some(capability) = target.capability else {
        return Ok(matched);
    };
    if has_capability(element, capability) {
        return Ok(matched);
    }
    // The search goes up to and including the `within` container, which is just before the scope.
    let ancestors = tree.ancestors(matched.element);
    for index in ancestors.take_while(|ancestor| ancestor + 1 >= scope.start) {
        let ancestor = &tree.elements[index];
        if ancestor.enabled && has_capability(ancestor, capability) {
            return Ok(Matched {
                element: index,
                ..matched
            });
        }
    }
    let message = format!("neither {locator} nor anything around it is {capability:?}");
    Err(Failure::new(
        FailureCode::ActionFailed,
        message.to_lowercase(),
    ))
}

/// Returns the match, and the range of elements that was searched.
fn pick(locator: &LayoutLocator, tree: &Tree) -> Result<(Matched, Range<usize>), Failure> {
    let scope = match &locator.within {
        Some(within) => {
            let (container, _) = pick(within, tree)?;
            tree.descendants(container.element)
        }
        None => 0..tree.elements.len(),
    };
    let (found, by) = candidates(locator, tree, scope.clone());
    let element = match (locator.index, found.as_slice()) {
        (_, []) => {
            return Err(Failure::new(
                FailureCode::NotFound,
                format!("nothing matches {locator}"),
            ));
        }
        (None, [only]) => *only,
        (None, several) => {
            let message = format!(
                "{} elements match {locator}; add `index` or `within`",
                several.len()
            );
            return Err(Failure::new(FailureCode::Ambiguous, message));
        }
        (Some(index), all) => *all.get(index).ok_or_else(|| {
            let message = format!(
                "{locator} asks for match {index}, counted from 0, but there are {}",
                all.len()
            );
            Failure::new(FailureCode::NotFound, message)
        })?,
    };
    Ok((Matched { element, by }, scope))
}

/// Returns the elements in `scope` that match, and the name of the last field that was compared.
///
/// The first field that matches anything gives the candidates. Later fields only choose among several.
pub fn candidates(
    locator: &LayoutLocator,
    tree: &Tree,
    scope: Range<usize>,
) -> (Vec<usize>, &'static str) {
    type Read = fn(&Element) -> &str;
    let fields: [(&str, &Option<String>, Read); 3] = [
        ("resourceId", &locator.resource_id, resource_id),
        ("text", &locator.text, text),
        (
            "contentDescription",
            &locator.content_description,
            |element| &element.description,
        ),
    ];
    let mut found: Vec<usize> = Vec::new();
    let mut by = "";
    for (name, wanted, read) in fields {
        let Some(wanted) = wanted.as_deref() else {
            continue;
        };
        let wanted = if name == "resourceId" {
            short_id(wanted)
        } else {
            wanted
        };
        let fits = |&index: &usize| match (read(&tree.elements[index]), locator.matching) {
            ("", _) => false,
            (actual, None | Some(TextMatch::Exact)) => actual == wanted,
            (actual, Some(TextMatch::Contains)) => actual.contains(wanted),
            (actual, Some(TextMatch::StartsWith)) => actual.starts_with(wanted),
        };
        by = name;
        let was_narrowing = !found.is_empty();
        found = if was_narrowing {
            found.into_iter().filter(fits).collect()
        } else {
            scope.clone().filter(fits).collect()
        };
        if found.len() == 1 || (found.is_empty() && was_narrowing) {
            break;
        }
    }
    (found, by)
}

fn has_capability(element: &Element, capability: Capability) -> bool {
    match capability {
        Capability::Clickable => element.clickable,
        Capability::LongClickable => element.long_clickable,
        Capability::Scrollable => element.scrollable,
    }
}

fn short_id(id: &str) -> &str {
    id.rsplit_once(":id/").map_or(id, |(_, short)| short)
}

/// Returns an element's `resourceId` in a layout, which is what follows `:id/`.
pub fn resource_id(element: &Element) -> &str {
    short_id(&element.id)
}

/// Returns an element's `text` in a layout, where a field's content counts as text.
pub fn text(element: &Element) -> &str {
    if element.text_is_description {
        return "";
    }
    element
        .value
        .as_deref()
        .filter(|value| !value.is_empty())
        .unwrap_or(&element.text)
}

/// Returns the indexes of an element's children.
pub fn children(tree: &Tree, index: usize) -> impl Iterator<Item = usize> {
    tree.descendants(index)
        .filter(move |&inner| tree.elements[inner].depth == tree.elements[index].depth + 1)
}

/// Returns the `semanticSha256` of an element: a hash of its and its descendants' properties, without their bounds.
pub fn evidence_of(tree: &Tree, index: usize) -> String {
    let json = serde_json::to_vec(&Semantics::of(tree, index)).unwrap_or_default();
    format!("{:x}", Sha256::digest(json))
}

/// The input of [`evidence_of`]. The order of the fields is part of the hash.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Semantics<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    resource_id: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    text: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    content_description: &'a str,
    #[serde(skip_serializing_if = "retap_store::is_default")]
    clickable: bool,
    #[serde(skip_serializing_if = "retap_store::is_default")]
    long_clickable: bool,
    #[serde(skip_serializing_if = "retap_store::is_default")]
    scrollable: bool,
    #[serde(skip_serializing_if = "retap_store::is_default")]
    focusable: bool,
    enabled: bool,
    children: Vec<Semantics<'a>>,
}

impl<'a> Semantics<'a> {
    fn of(tree: &'a Tree, index: usize) -> Self {
        let element = &tree.elements[index];
        Self {
            resource_id: resource_id(element),
            text: text(element),
            content_description: &element.description,
            clickable: element.clickable,
            long_clickable: element.long_clickable,
            scrollable: element.scrollable,
            focusable: element.focusable,
            enabled: element.enabled,
            children: children(tree, index)
                .map(|child| Self::of(tree, child))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn tree() -> Tree {
        let element = |depth, id: &str, text: &str| Element {
            depth,
            id: id.into(),
            text: text.into(),
            enabled: true,
            clickable: id.ends_with("row"),
            ..Element::default()
        };
        let elements = vec![
            element(0, "app:id/inbox", ""),
            element(1, "app:id/row", ""),
            element(2, "app:id/name", "Alice"),
            element(1, "app:id/row", ""),
            element(2, "app:id/name", "Alan"),
            element(0, "footer", "Alice"),
        ];
        Tree {
            elements,
            ..Tree::default()
        }
    }

    fn outcome(
        layout: Value,
        capability: Option<Capability>,
    ) -> Result<(usize, &'static str), FailureCode> {
        let target = LayoutTarget {
            layout: serde_json::from_value(layout).unwrap(),
            capability,
            fallback: None,
        };
        resolve(&target, &tree())
            .map(|matched| (matched.element, matched.by))
            .map_err(|failure| failure.code)
    }

    #[test]
    fn fields_narrow_the_choice_only_while_there_is_one() {
        let cases = [
            (json!({"resourceId": "inbox"}), Ok((0, "resourceId"))),
            (
                json!({"resourceId": "app:id/inbox", "text": "never compared"}),
                Ok((0, "resourceId")),
            ),
            (
                json!({"resourceId": "name", "text": " Alan "}),
                Ok((4, "text")),
            ),
            (
                json!({"resourceId": "gone", "text": "Alan"}),
                Ok((4, "text")),
            ),
            (
                json!({"text": "Al", "match": "startsWith", "index": 2}),
                Ok((5, "text")),
            ),
            (
                json!({"text": "lic", "match": "contains", "within": {"resourceId": "inbox"}}),
                Ok((2, "text")),
            ),
            (
                json!({"resourceId": "name", "text": "Bob", "contentDescription": "x"}),
                Err(FailureCode::NotFound),
            ),
            (json!({"text": "alan"}), Err(FailureCode::NotFound)),
            (
                json!({"text": "Alice", "index": 2}),
                Err(FailureCode::NotFound),
            ),
            (json!({"text": "Alice"}), Err(FailureCode::Ambiguous)),
            (
                json!({"text": "Alan", "within": {"resourceId": "row"}}),
                Err(FailureCode::Ambiguous),
            ),
        ];
        for (layout, expected) in cases {
            assert_eq!(outcome(layout.clone(), None), expected, "{layout}");
        }
    }

    #[test]
    fn a_match_gives_way_to_the_ancestor_that_can_be_clicked() {
        assert_eq!(
            outcome(json!({"text": "Alan"}), Some(Capability::Clickable)),
            Ok((3, "text"))
        );
        assert_eq!(
            outcome(json!({"text": "Alan"}), Some(Capability::Scrollable)),
            Err(FailureCode::ActionFailed)
        );
    }

    #[test]
    fn evidence_pins_an_indexed_match_to_its_content() {
        let meaning = r#"{"resourceId":"row","clickable":true,"enabled":true,"children":[{"resourceId":"name","text":"Alan","enabled":true,"children":[]}]}"#;
        let evidence =
            json!({"version": 1, "semanticSha256": format!("{:x}", Sha256::digest(meaning))});
        let at = |index| {
            outcome(
                json!({"resourceId": "row", "index": index, "evidence": evidence}),
                None,
            )
        };
        assert_eq!(at(1), Ok((3, "resourceId")));
        assert_eq!(at(0), Err(FailureCode::EvidenceDiffers));
    }
}
