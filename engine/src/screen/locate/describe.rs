//! Writes a locator that finds an element again in a later run.

use retap_store::{Locator, Query, Tree};

use super::closeness::prose;
use super::{IntendedUse, matches, matches_only};
use crate::screen::icons;
use crate::screen::volatile::{is_generated_id, mask};

/// How many ancestors are tried as a scope.
const MAX_SCOPES: usize = 6;
const MAX_NAME_CHARS: usize = 120;
/// How many of a row's first texts may stand for it. Later ones are states and amounts, which change.
const MAX_ROW_NAMES: usize = 2;

/// Returns a locator that matches only this element, by whatever is least likely to change.
///
/// It prefers a test id, then the role and name, then the id, then any of these inside a named container. A position
/// is the last resort.
pub fn describe(tree: &Tree, index: usize) -> Locator {
    let own = descriptions(tree, index);
    if let Some(query) = own.iter().find(|query| is_unique(query, tree, index)) {
        return query.clone().into();
    }
    let role_only = by_role(tree, index);
    let best_own = own.into_iter().next().unwrap_or_else(|| role_only.clone());
    let mut candidates = Vec::new();
    let mut ancestors = tree.ancestors(index).take(MAX_SCOPES);
    if let Some(scope) = ancestors.find_map(|ancestor| describe_scope(tree, ancestor, index)) {
        candidates.push(Query {
            within: Some(scope.into()),
            ..best_own.clone()
        });
    }
    candidates.push(best_own);
    candidates.push(role_only.clone());
    let numbered = candidates
        .into_iter()
        .find_map(|query| with_position(query, tree, index));
    numbered.unwrap_or(role_only).into()
}

fn is_unique(query: &Query, tree: &Tree, index: usize) -> bool {
    matches_only(&query.clone().into(), tree, index)
}

pub(super) fn by_role(tree: &Tree, index: usize) -> Query {
    Query {
        role: Some(tree.elements[index].role.clone()),
        ..Query::default()
    }
}

/// Returns a query that matches only `container`, as a scope for the element inside it.
fn describe_scope(tree: &Tree, container: usize, element: usize) -> Option<Query> {
    let role = tree.elements[container].role.as_str();
    let mut candidates = descriptions(tree, container);
    if (role == "article" || is_record(tree, container))
        && let Some(scope) = record_scope(tree, container, element)
    {
        candidates.push(scope);
    }
    if role != "generic" {
        candidates.push(by_role(tree, container));
    }
    candidates
        .into_iter()
        .find(|query| is_unique(query, tree, container))
}

/// Adds the element's position to a query that has several matches. Returns `None` if the element is not among them.
pub(super) fn with_position(mut query: Query, tree: &Tree, element: usize) -> Option<Query> {
    let found = matches(&query.clone().into(), tree, IntendedUse::Anything);
    let position = found.iter().position(|&other| other == element)?;
    if found.len() > 1 {
        query.index = Some(position.cast_signed());
    }
    Some(query)
}

/// Whether the element is one entry of a table or a list.
pub fn is_record(tree: &Tree, index: usize) -> bool {
    match tree.elements[index].role.as_str() {
        "row" | "listitem" => true,
        // A lone article is the page itself.
        "article" => {
            let articles = tree.elements.iter().filter(|other| other.role == "article");
            articles.count() > 1
        }
        // The rows of an Android list have no role of their own.
        _ => tree
            .ancestors(index)
            .next()
            .is_some_and(|parent| tree.elements[parent].role == "list"),
    }
}

/// Names a row by a cell that no other row has. Returns `None` if `control` is itself what the row is known by.
pub(super) fn record_scope(tree: &Tree, record: usize, control: usize) -> Option<Query> {
    let own_extent = control..tree.descendants(control).end;
    let mut words = Vec::new();
    let mut numbers = Vec::new();
    for index in record..tree.descendants(record).end {
        let element = &tree.elements[index];
        let text = prose(tree, index);
        let is_action = element.is_control() && element.role != "link";
        if text.is_empty() || is_action || element.ticking {
            continue;
        }
        if own_extent.contains(&index) {
            if words.is_empty() && tree.elements[control].role == "link" {
                return None;
            }
        } else if text.contains(char::is_alphabetic) {
            words.push(text);
        } else {
            numbers.push(text);
        }
        if words.len() == MAX_ROW_NAMES {
            break;
        }
    }
    let names = words.into_iter().take_while(|text| is_stable(text));
    let number = numbers.into_iter().take(1).filter(|text| is_stable(text));
    names
        .chain(number)
        .map(|text| Query {
            text: Some(text.into()),
            exact: true,
            ..by_role(tree, record)
        })
        .find(|query| is_unique(query, tree, record))
}

/// Returns the ways to name an element by its own properties, best first. Each may match other elements too.
pub(super) fn descriptions(tree: &Tree, index: usize) -> Vec<Query> {
    let element = &tree.elements[index];
    let by_id = |id: &str| Query {
        id: Some(id.to_owned()),
        ..Query::default()
    };
    let label = if element.label.is_empty() {
        element.placeholder()
    } else {
        &element.label
    };
    let mut queries = Vec::new();
    if is_stable(&element.test_id) {
        queries.push(by_id(&element.test_id));
    }
    if is_stable(label) && !element.ticking {
        queries.push(Query {
            label: Some(label.into()),
            exact: true,
            ..by_role(tree, index)
        });
    }
    if is_stable(&element.id) && !is_generated_id(&element.id) {
        queries.push(by_id(&element.id));
    }
    if is_stable(&element.text) && !element.ticking && !element.editable {
        queries.push(Query {
            text: Some(element.text.as_str().into()),
            exact: true,
            ..Query::default()
        });
    }
    queries
}

/// Whether a text is short enough for a locator, has no icon, and has no part that may differ in another run.
pub(super) fn is_stable(text: &str) -> bool {
    !text.is_empty()
        && text.chars().count() <= MAX_NAME_CHARS
        && !icons::are_in_text(text)
        && mask(text) == text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use retap_store::Element;

    use super::*;
    use crate::screen::locate::resolve;

    /// Generates trees with few names and roles, so that many elements look alike.
    fn trees() -> impl Strategy<Value = Tree> {
        let element = (0..3_u32, 0..4_usize, 0..4_usize, any::<bool>());
        prop::collection::vec(element, 1..25).prop_map(|drawn| {
            let mut deepest = 0;
            let elements = drawn.into_iter().map(|(depth, role, name, editable)| {
                let depth = depth.min(deepest);
                deepest = depth + 1;
                let role = ["button", "textbox", "row", "generic"][role].to_owned();
                let label = ["", "Save", "Save all", "12:30"][name].to_owned();
                Element {
                    depth,
                    editable: editable && role == "textbox",
                    role,
                    label,
                    enabled: true,
                    ..Element::default()
                }
            });
            Tree {
                elements: elements.collect(),
                ..Tree::default()
            }
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_description_finds_its_own_element_for_any_step(tree in trees()) {
            for (index, element) in tree.elements.iter().enumerate() {
                let locator = describe(&tree, index);
                let mut needs = vec![IntendedUse::Anything, IntendedUse::Tap];
                if element.editable {
                    needs.push(IntendedUse::Type);
                }
                for need in needs {
                    prop_assert_eq!(resolve(&locator, &tree, need), Some(index), "{}", &locator);
                }
            }
        }
    }
}
