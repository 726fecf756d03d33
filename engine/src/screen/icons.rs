//! Icon fonts draw their symbols as characters of Unicode's private use areas, which mean nothing to a reader.
//!
//! A web element's names leave those characters out, and `with_icons` keeps the names as they were. A step that has
//! such a character is matched against the kept names, and so is a run from before they were left out.

use retap_store::Tree;
use serde::Serialize;

/// Whether the text has a character of an icon font.
pub fn are_in_text(text: &str) -> bool {
    text.contains(|character| matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{f0000}'..))
}

/// Whether any text of a locator or an action has such a character.
pub fn are_in(value: &impl Serialize) -> bool {
    serde_json::to_string(value).is_ok_and(|json| are_in_text(&json))
}

/// Returns the tree with the icons back in its names, or `None` if none were left out.
pub fn restored(tree: &Tree) -> Option<Tree> {
    let mut elements = tree.elements.iter();
    if !elements.any(|element| element.with_icons.is_some()) {
        return None;
    }
    Some(restore(tree.clone()))
}

/// Puts the icons back in a tree's names.
pub fn restore(mut tree: Tree) -> Tree {
    for element in &mut tree.elements {
        let Some(names) = element.with_icons.take() else {
            continue;
        };
        element.label = names.label;
        element.text = names.text;
        if let Some(field) = &mut element.field {
            field.placeholder = names.placeholder;
        }
    }
    tree
}

/// Returns the tree to match a locator or an action against, if it names an icon that this tree leaves out.
pub(super) fn restored_for(value: &impl Serialize, tree: &Tree) -> Option<Tree> {
    if are_in(value) { restored(tree) } else { None }
}

#[cfg(test)]
mod tests {
    use retap_store::{Action, Locator, NamesWithIcons, Query, TextCheck};

    use super::*;
    use crate::fake::sketch;
    use crate::screen::assertions;
    use crate::screen::locate::{IntendedUse, choose, make_durable};

    /// Two buttons named "Save", of which the first has an icon, and one that has nothing but an icon.
    fn buttons() -> Tree {
        let mut tree = sketch("/", "button Save\nbutton Save\nbutton");
        for (index, name) in [(0, "\u{f0c7} Save"), (2, "\u{f1f8}")] {
            tree.elements[index].with_icons = Some(Box::new(NamesWithIcons {
                label: name.into(),
                text: name.into(),
                ..NamesWithIcons::default()
            }));
        }
        tree
    }

    fn exactly(label: &str) -> Locator {
        Locator::from(Query {
            label: Some(label.into()),
            exact: true,
            ..Query::default()
        })
    }

    #[test]
    fn a_selector_chooses_what_it_chose_while_names_had_icons() {
        for tree in [buttons(), restore(buttons())] {
            let chosen = |locator: Locator| {
                choose(&locator, &tree, IntendedUse::Tap).map(|choice| choice.element)
            };
            assert_eq!(chosen(exactly("\u{f0c7} Save")), Ok(0));
            assert_eq!(chosen(exactly("Save")), Ok(1));
            assert_eq!(chosen("\u{f1f8}".into()), Ok(2));
            assert!(chosen("\u{f000}".into()).is_err());
        }
    }

    #[test]
    fn an_expected_text_may_have_an_icon() {
        let assertion = Action::AssertText {
            target: exactly("\u{f0c7} Save"),
            check: TextCheck::Equals("\u{f0c7} Save".into()),
        };
        assert_eq!(assertions::judge(&assertion, &buttons()), Ok(()));
    }

    #[test]
    fn no_saved_selector_has_an_icon_even_if_the_run_or_its_step_had_one() {
        for tree in [buttons(), restore(buttons())] {
            let saved = make_durable(&exactly("\u{f1f8}"), &tree, 2, IntendedUse::Tap);
            assert!(!are_in(&saved), "{saved}");
        }
    }
}
