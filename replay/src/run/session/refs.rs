//! Short names such as `@12` for the controls on screen.
//!
//! A control keeps its number for as long as it can be told from every other. A number is never used again, so a
//! ref either means what it meant or means nothing.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use retap_store::{Element, Locator, Tree};

use super::shape::{Shape, is_item};

/// How many of the texts around a control serve to tell it from its twins.
const TELLING_TEXTS: usize = 4;

/// The number in a locator such as `@12`.
pub(super) fn number_in(locator: &Locator) -> Option<u32> {
    let Locator::Phrase(phrase) = locator else {
        return None;
    };
    phrase
        .strip_prefix('@')
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?
        .parse()
        .ok()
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
            let number = before.get(&identity).copied().unwrap_or_else(|| {
                self.issued += 1;
                self.issued
            });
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
        self.by_element
            .iter()
            .find_map(|(&element, &known)| (known == number).then_some(element))
    }

    pub fn was_issued(&self, number: u32) -> bool {
        (1..=self.issued).contains(&number)
    }
}

/// A different value for each control, in document order.
fn identities(tree: &Tree) -> Vec<(usize, u64)> {
    let shape = Shape::of(tree);
    let texts_in = |scope: usize| {
        let names = tree.elements[shape.extent(scope)]
            .iter()
            .filter(|element| !element.ticking)
            .map(Element::name);
        digest(
            names
                .filter(|name| !name.is_empty())
                .take(TELLING_TEXTS)
                .collect::<Vec<_>>(),
        )
    };
    let mut alike: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, element) in tree
        .elements
        .iter()
        .enumerate()
        .filter(|(_, it)| it.is_control() || it.scrollable)
    {
        let item = shape
            .ancestors(index)
            .find(|&ancestor| is_item(&tree.elements[ancestor].role));
        // What an editor shows is its content, which is no part of who it is.
        let name = if element.editable || element.ticking {
            &element.label
        } else {
            element.name()
        };
        let field = element
            .field
            .as_ref()
            .map(|field| (&field.name, &field.placeholder));
        let own = (
            &element.role,
            name,
            &element.id,
            &element.test_id,
            &element.href,
            field,
        );
        alike
            .entry(digest((own, item.map(texts_in))))
            .or_default()
            .push(index);
    }
    let whole_screen = digest(
        tree.elements
            .iter()
            .filter(|it| !it.ticking)
            .map(Element::name)
            .collect::<Vec<_>>(),
    );
    let mut identities = Vec::new();
    for (own, twins) in alike {
        if let [only] = twins[..] {
            identities.push((only, own));
            continue;
        }
        let surroundings: Vec<u64> = (0..twins.len())
            .map(|it| texts_in(territory(&shape, &twins, it)))
            .collect();
        let mut sharing: HashMap<u64, usize> = HashMap::new();
        surroundings
            .iter()
            .for_each(|texts| *sharing.entry(*texts).or_default() += 1);
        identities.extend(twins.iter().zip(&surroundings).enumerate().map(
            |(position, (&index, texts))| {
                // Position is all that is left, and it holds only while nothing on screen comes or goes.
                (
                    index,
                    if sharing[texts] == 1 {
                        digest((own, texts))
                    } else {
                        digest((own, whole_screen, position))
                    },
                )
            },
        ));
    }
    identities.sort_unstable();
    identities
}

/// The largest container that holds one twin and no other.
fn territory(shape: &Shape, twins: &[usize], position: usize) -> usize {
    let neighbours =
        [position.checked_sub(1), Some(position + 1)].map(|it| it.and_then(|it| twins.get(it)));
    let is_own = |ancestor: &usize| {
        !neighbours
            .iter()
            .flatten()
            .any(|twin| shape.extent(*ancestor).contains(twin))
    };
    shape
        .ancestors(twins[position])
        .take_while(is_own)
        .last()
        .unwrap_or(twins[position])
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::shape::sketch;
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
