//! Short names such as `@12` for the controls on screen.
//!
//! A control keeps its number for as long as it can be distinguished from every other. A number is
//! never reused, so a ref either names its original control or is stale.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use retap_store::{Element, Locator, Tree};

use super::hierarchy::{Hierarchy, is_item};

/// How many of the texts around a control are used to distinguish it from identical controls.
const CONTEXT_TEXTS: usize = 4;

/// Returns the number in a locator such as `@12`.
pub(super) fn number_in(locator: &Locator) -> Option<u32> {
    let Locator::Phrase(phrase) = locator else {
        return None;
    };
    let digits = phrase.strip_prefix('@')?;
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}

#[derive(Default)]
pub(super) struct Refs {
    issued: u32,
    by_identity: HashMap<u64, u32>,
    by_element: HashMap<usize, u32>,
}

impl Refs {
    /// Carries the numbers over to a new observation.
    pub fn follow(&mut self, tree: &Tree) {
        let before = std::mem::take(&mut self.by_identity);
        self.by_element.clear();
        for (index, identity) in identities(tree) {
            let number = match before.get(&identity) {
                Some(&number) => number,
                None => {
                    self.issued += 1;
                    self.issued
                }
            };
            self.by_identity.insert(identity, number);
            self.by_element.insert(index, number);
        }
    }

    /// Makes every ref stale, as leaving a page does.
    pub fn forget(&mut self) {
        self.by_identity.clear();
        self.by_element.clear();
    }

    pub fn number_of(&self, element: usize) -> Option<u32> {
        self.by_element.get(&element).copied()
    }

    pub fn element_of(&self, number: u32) -> Option<usize> {
        let (&element, _) = self
            .by_element
            .iter()
            .find(|(_, known)| **known == number)?;
        Some(element)
    }

    pub fn was_issued(&self, number: u32) -> bool {
        (1..=self.issued).contains(&number)
    }
}

/// Returns the index of each control with a hash that identifies it, in document order.
fn identities(tree: &Tree) -> Vec<(usize, u64)> {
    let hierarchy = Hierarchy::of(tree);
    let mut by_fingerprint: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, element) in tree.elements.iter().enumerate() {
        if element.is_control() || element.scrollable {
            let fingerprint = fingerprint(tree, &hierarchy, index);
            by_fingerprint.entry(fingerprint).or_default().push(index);
        }
    }
    let all_names: Vec<&str> = stable_names(&tree.elements).collect();
    let whole_screen = digest(all_names);

    let mut identities = Vec::new();
    for (fingerprint, duplicates) in by_fingerprint {
        if let [only] = duplicates[..] {
            identities.push((only, fingerprint));
            continue;
        }
        let mut contexts = Vec::new();
        let mut context_counts: HashMap<u64, usize> = HashMap::new();
        for position in 0..duplicates.len() {
            let container = exclusive_container(&hierarchy, &duplicates, position);
            let context = first_texts(tree, &hierarchy, container);
            contexts.push(context);
            *context_counts.entry(context).or_default() += 1;
        }
        for (position, context) in contexts.iter().enumerate() {
            let identity = if context_counts[context] == 1 {
                digest((fingerprint, context))
            } else {
                // Only the position is left, and that is reliable only while the screen stays the
                // same.
                digest((fingerprint, whole_screen, position))
            };
            identities.push((duplicates[position], identity));
        }
    }
    identities.sort_unstable();
    identities
}

/// Hashes a control's own properties and the first texts of the list item that it is in.
fn fingerprint(tree: &Tree, hierarchy: &Hierarchy, index: usize) -> u64 {
    let element = &tree.elements[index];
    // The text of an editor is its content, which is not part of its identity.
    let name = if element.editable || element.ticking {
        &element.label
    } else {
        element.name()
    };
    let field = element
        .field
        .as_ref()
        .map(|field| (&field.name, &field.placeholder));
    let properties = (
        &element.role,
        name,
        &element.id,
        &element.test_id,
        &element.href,
        field,
    );
    let item = hierarchy
        .ancestors(index)
        .find(|&ancestor| is_item(&tree.elements[ancestor].role));
    let item_texts = item.map(|item| first_texts(tree, hierarchy, item));
    digest((properties, item_texts))
}

/// Hashes the first few texts inside a container.
fn first_texts(tree: &Tree, hierarchy: &Hierarchy, container: usize) -> u64 {
    let names = stable_names(&tree.elements[hierarchy.subtree(container)]);
    let texts: Vec<&str> = names
        .filter(|name| !name.is_empty())
        .take(CONTEXT_TEXTS)
        .collect();
    digest(texts)
}

/// Returns the names of the elements that do not change by themselves.
fn stable_names(elements: &[Element]) -> impl Iterator<Item = &str> {
    elements
        .iter()
        .filter(|element| !element.ticking)
        .map(Element::name)
}

/// Returns the largest container that holds the duplicate at `position` and none of the others.
fn exclusive_container(hierarchy: &Hierarchy, duplicates: &[usize], position: usize) -> usize {
    let previous = duplicates[..position].last();
    let next = duplicates.get(position + 1);
    let mut container = duplicates[position];
    for ancestor in hierarchy.ancestors(container) {
        let subtree = hierarchy.subtree(ancestor);
        let is_inside = |neighbour: &usize| subtree.contains(neighbour);
        if previous.is_some_and(is_inside) || next.is_some_and(is_inside) {
            break;
        }
        container = ancestor;
    }
    container
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::hierarchy::sketch;
    use super::*;

    /// Where the control at `element` of the first screen is on the second, going by its ref.
    fn followed(before: &str, element: usize, after: &str) -> Option<usize> {
        let mut refs = Refs::default();
        refs.follow(&sketch(before));
        let number = refs.number_of(element).unwrap();
        refs.follow(&sketch(after));
        refs.element_of(number)
    }

    #[test]
    fn a_ref_follows_its_control_when_others_come_and_go() {
        assert_eq!(
            followed(
                "button Save\nlink Help",
                0,
                "alert Saved\ntextbox Name\nbutton Save"
            ),
            Some(2)
        );
    }

    #[test]
    fn the_only_button_of_another_row_is_another_button() {
        assert_eq!(
            followed(
                "row\n  text Ada\n  button Delete",
                2,
                "row\n  text Bo\n  button Delete"
            ),
            None
        );
    }

    #[test]
    fn twins_with_nothing_to_tell_them_apart_last_only_while_the_screen_stays_the_same() {
        let both = "button Delete\ntext Ada\nbutton Delete\ntext Bo";
        assert_eq!(followed(both, 2, both), Some(2));
        assert_eq!(
            followed(both, 0, "button Delete\ntext Bo\nbutton Delete\ntext Cy"),
            None
        );
        assert_eq!(followed(both, 0, "button Delete\ntext Bo"), None);
    }

    #[test]
    fn only_an_at_sign_and_digits_make_a_ref() {
        assert_eq!(number_in(&"@12".into()), Some(12));
        for phrase in ["12", "@", "@ada", "@+1", "@1 x"] {
            assert_eq!(number_in(&phrase.into()), None, "{phrase}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..ProptestConfig::with_cases(128) })]

        #[test]
        fn a_ref_never_moves_to_the_button_of_another_record(
            container in prop::sample::select(vec!["row", "generic"]),
            before in prop::sample::subsequence((0..8).collect::<Vec<u8>>(), 2..8).prop_shuffle(),
            after in prop::sample::subsequence((0..8).collect::<Vec<u8>>(), 1..8).prop_shuffle(),
        ) {
            let list = |records: &[u8]| -> String {
                records.iter().map(|record| format!("{container}\n  button Delete\n  text record {record}\n")).collect()
            };
            for (position, record) in before.iter().enumerate() {
                match followed(&list(&before), position * 3 + 1, &list(&after)) {
                    Some(element) => prop_assert_eq!(after[element / 3], *record),
                    None => prop_assert!(after.len() == 1 || !after.contains(record)),
                }
            }
        }
    }
}
