//! Finds a camera's shutter and confirm buttons on a screen.

use retap_engine::screen::locate::layout;
use retap_store::{Element, Error, FailureCode, LayoutLocator, Result, Tree};

use crate::taphound::authoring::words::words;
use crate::taphound::journey::layout::locator_for;

/// How to recognize one of a camera's buttons.
pub(super) struct Button {
    name: &'static str,
    /// Words that its content description may have.
    description_words: &'static [&'static str],
    /// Words that its resource id may have, in order of preference.
    id_words: &'static [&'static str],
    not_found_code: FailureCode,
    ambiguous_code: FailureCode,
    no_id_code: FailureCode,
}

pub(super) const SHUTTER: Button = Button {
    name: "shutter",
    description_words: &["shutter", "capture", "快门", "拍照"],
    id_words: &["shutter"],
    not_found_code: FailureCode::AlignShutterNotFound,
    ambiguous_code: FailureCode::AlignShutterAmbiguous,
    no_id_code: FailureCode::AlignShutterNoResourceId,
};

pub(super) const CONFIRM: Button = Button {
    name: "confirm",
    description_words: &[
        "done",
        "confirm",
        "accept",
        "ok",
        "save",
        "checkmark",
        "完成",
        "确认",
        "接受",
        "确定",
        "保存",
    ],
    id_words: &["done", "confirm", "accept", "save", "ok"],
    not_found_code: FailureCode::AlignConfirmNotFound,
    ambiguous_code: FailureCode::AlignConfirmAmbiguous,
    no_id_code: FailureCode::AlignConfirmNoResourceId,
};

impl Button {
    /// Returns a locator with the button's resource id, if exactly one element is the button.
    pub fn locate(&self, tree: &Tree) -> Result<LayoutLocator> {
        match self.candidates(tree)[..] {
            [] => Err(self.error(&self.not_found_code, "shows no")),
            [only] => locator_for(tree, only)
                .filter(|locator| locator.resource_id.is_some())
                .ok_or_else(|| self.error(&self.no_id_code, "gives no id of its own to its")),
            _ => Err(self.error(&self.ambiguous_code, "shows more than one")),
        }
    }

    /// Returns whether `code` is one that [`Self::locate`] fails with.
    pub fn is_locate_failure(&self, code: &FailureCode) -> bool {
        [&self.not_found_code, &self.ambiguous_code, &self.no_id_code].contains(&code)
    }

    /// Finds the elements that may be the button: by description, and by id if that leaves none or several.
    fn candidates(&self, tree: &Tree) -> Vec<usize> {
        let all: Vec<_> = (0..tree.elements.len()).collect();
        let clickable = matching(tree, &all, |element| element.enabled && element.clickable);
        let described = matching(tree, &clickable, |element| {
            self.description_words
                .iter()
                .any(|word| has_word(&element.description, word))
        });
        let pool = if described.is_empty() {
            &clickable
        } else {
            &described
        };
        for word in self.id_words {
            let found = matching(tree, pool, |element| {
                has_word(layout::resource_id(element), word)
            });
            if !found.is_empty() {
                return found;
            }
        }
        described
    }

    fn error(&self, code: &FailureCode, problem: &str) -> Error {
        let message = format!("the camera {problem} {} button", self.name);
        let hint = "write the External Flow by hand from `retap observe`, \
                    as docs/reference/journey-authoring.md shows";
        Error::input(code.clone(), message).hint(hint)
    }
}

fn matching(tree: &Tree, indexes: &[usize], predicate: impl Fn(&Element) -> bool) -> Vec<usize> {
    indexes
        .iter()
        .copied()
        .filter(|&index| predicate(&tree.elements[index]))
        .collect()
}

/// Returns whether `text` has `word`. An ASCII word must be whole, or "ok" would be found in "Bokeh".
fn has_word(text: &str, word: &str) -> bool {
    if word.is_ascii() {
        words(text).iter().any(|found| found == word)
    } else {
        text.contains(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_button_is_found_by_description_and_ties_are_broken_by_id() {
        let find = |button: &Button, shown: &[(&str, &str)]| {
            let element = |&(id, description): &(&str, &str)| Element {
                id: id.into(),
                description: description.into(),
                enabled: true,
                clickable: true,
                ..Element::default()
            };
            let tree = Tree {
                elements: shown.iter().map(element).collect(),
                ..Tree::default()
            };
            button.locate(&tree).map_or_else(
                |error| error.code.to_string(),
                |locator| locator.resource_id.unwrap(),
            )
        };
        assert_eq!(
            find(
                &SHUTTER,
                &[("mode", "Video capture"), ("a:id/shutterButton", "Capture")]
            ),
            "shutterButton"
        );
        assert_eq!(
            find(&SHUTTER, &[("b1", "按下快门"), ("shutter_speed", "")]),
            "b1"
        );
        assert_eq!(
            find(&SHUTTER, &[("a", "Capture"), ("b", "Shutter")]),
            FailureCode::AlignShutterAmbiguous.as_str()
        );
        assert_eq!(
            find(&SHUTTER, &[("", "Shutter")]),
            FailureCode::AlignShutterNoResourceId.as_str()
        );
        assert_eq!(
            find(&CONFIRM, &[("btn_save", ""), ("done_button", "")]),
            "done_button"
        );
        assert_eq!(
            find(&CONFIRM, &[("effect", "Bokeh")]),
            FailureCode::AlignConfirmNotFound.as_str()
        );
    }
}
