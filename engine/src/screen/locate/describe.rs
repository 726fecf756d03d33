//! Writes a locator that finds an element again in a later run.

use retap_store::{Locator, Query, Tree};

use super::wanted::prose;
use super::{Need, matches};
use crate::screen::volatile::{is_generated_id, mask};

/// How many ancestors are tried as a scope, and the longest name that is used.
const MAX_SCOPES: usize = 6;
const MAX_NAME: usize = 120;
/// How many of a row's first texts may stand for it. Later ones are states and amounts, which change.
const MAX_ROW_NAMES: usize = 2;

/// Picks the element alone out of this tree, by what is least likely to change: a test id, its role and
/// name, its id, the same inside a named container, and only then its position.
pub fn describe(tree: &Tree, index: usize) -> Locator {
    let own = descriptions(tree, index);
    let is_only = |query: &Query, index: usize| {
        matches(&query.clone().into(), tree, Need::Anything) == [index]
    };
    if let Some(query) = own.iter().find(|query| is_only(query, index)) {
        return query.clone().into();
    }
    let by_role = Query {
        role: Some(tree.elements[index].role.clone()),
        ..Query::default()
    };
    let base = own.into_iter().next().unwrap_or_else(|| by_role.clone());
    let scopes = tree
        .ancestors(index)
        .take(MAX_SCOPES)
        .filter_map(|ancestor| {
            let role = &tree.elements[ancestor].role;
            let mut candidates = descriptions(tree, ancestor);
            if ["row", "listitem", "article"].contains(&role.as_str()) || is_record(tree, ancestor)
            {
                candidates.extend(record_scope(tree, ancestor, index));
            }
            if role != "generic" {
                candidates.push(Query {
                    role: Some(role.clone()),
                    ..Query::default()
                });
            }
            candidates
                .into_iter()
                .find(|query| is_only(query, ancestor))
        });
    let nearest = scopes
        .map(|scope| Query {
            within: Some(scope.into()),
            ..base.clone()
        })
        .next();
    let numbered = |query: Query| {
        let found = matches(&query.clone().into(), tree, Need::Anything);
        let position = found.iter().position(|&found| found == index)?;
        Some(Query {
            index: (found.len() > 1).then_some(position),
            ..query
        })
    };
    nearest
        .into_iter()
        .chain([base, by_role.clone()])
        .find_map(numbered)
        .unwrap_or(by_role)
        .into()
}

/// Whether the element is one entry of a table or a list.
pub(super) fn is_record(tree: &Tree, index: usize) -> bool {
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

/// Names a row by a cell that only it has. `None` if `control` is itself what the row is known by.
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
    let names = words.into_iter().take_while(|text| is_steady(text));
    let number = numbers.into_iter().take(1).filter(|text| is_steady(text));
    names
        .chain(number)
        .map(|text| Query {
            role: Some(tree.elements[record].role.clone()),
            text: Some(text),
            exact: true,
            ..Query::default()
        })
        .find(|query| matches(&query.clone().into(), tree, Need::Anything) == [record])
}

pub(super) fn descriptions(tree: &Tree, index: usize) -> Vec<Query> {
    let element = &tree.elements[index];
    let steady = |text: &str| is_steady(text).then(|| text.to_owned());
    let named = Query {
        role: Some(element.role.clone()),
        exact: true,
        ..Query::default()
    };
    let by_id = |id| Query {
        id: Some(id),
        ..Query::default()
    };
    let label = if element.label.is_empty() {
        element.placeholder()
    } else {
        &element.label
    };
    [
        steady(&element.test_id).map(by_id),
        steady(label).map(|label| Query {
            label: Some(label),
            ..named.clone()
        }),
        steady(&element.id)
            .filter(|id| !is_generated_id(id))
            .map(by_id),
        steady(&element.text)
            .filter(|_| !element.editable)
            .map(|text| Query {
                text: Some(text),
                exact: true,
                ..Query::default()
            }),
    ]
    .into_iter()
    .flatten()
    .filter(|query| !element.ticking || query.id.is_some())
    .collect()
}

pub(super) fn is_steady(text: &str) -> bool {
    !text.is_empty() && text.chars().count() <= MAX_NAME && mask(text) == text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use retap_store::Element;

    use super::*;
    use crate::screen::locate::resolve;

    /// Few names and roles, so that twins abound.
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
                for need in [Need::Anything, Need::Tap].into_iter().chain(element.editable.then_some(Need::Type)) {
                    prop_assert_eq!(resolve(&locator, &tree, need), Some(index), "{}", &locator);
                }
            }
        }
    }
}
