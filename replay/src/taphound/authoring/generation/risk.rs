//! Which steps need a person's consent, and which apps a bridge may enter.

use retap_store::Tree;

use crate::taphound::authoring::context::{ActionName, Policy};
use crate::taphound::journey::{BridgeScenario, JourneyAction};

/// The first of these that a target bears is the reason given.
const RISKY_WORDS: [&str; 26] = [
    "delete",
    "remove",
    "erase",
    "clear",
    "unsubscribe",
    "unfollow",
    "leave",
    "block",
    "report",
    "login",
    "logout",
    "signin",
    "signout",
    "register",
    "send",
    "pay",
    "purchase",
    "buy",
    "order",
    "transfer",
    "donate",
    "book",
    "reserve",
    "subscribe",
    "submit",
    "confirm",
];
const HARMLESS_TO_SUBMIT: [&str; 3] = ["search", "filter", "query"];

#[derive(Debug, PartialEq)]
pub(super) enum Risk {
    Safe,
    /// Completes "it needs confirmation because ...".
    NeedsConfirmation(String),
    Forbidden,
}

pub(super) fn assess(
    policy: &Policy,
    deed: &JourneyAction,
    tree: &Tree,
    touched: &[usize],
) -> Risk {
    let has = |actions: &[ActionName]| actions.iter().any(|action| action.0 == deed.name());
    match deed {
        JourneyAction::Bridge(_) => Risk::Safe,
        _ if has(&policy.forbidden_actions) => Risk::Forbidden,
        _ if has(&policy.confirmation_required_actions) => {
            Risk::NeedsConfirmation("the context's policy asks for it".into())
        }
        _ if !has(&policy.allowed_actions) => {
            Risk::NeedsConfirmation("the context's policy does not allow it outright".into())
        }
        JourneyAction::Click { locator, .. } | JourneyAction::LongClick { locator, .. } => {
            let asked_for = [
                &locator.resource_id,
                &locator.text,
                &locator.content_description,
            ]
            .into_iter()
            .flatten();
            let elements = touched
                .iter()
                .copied()
                .chain(touched.last().and_then(|&control| caption(tree, control)));
            let shown = elements
                .map(|index| &tree.elements[index])
                .flat_map(|it| [&it.id, &it.text, &it.description]);
            let names = asked_for
                .chain(shown)
                .map(|name| name.rsplit(":id/").next().unwrap_or(name));
            risky_word(names).map_or(Risk::Safe, |word| {
                Risk::NeedsConfirmation(format!("its target says {word:?}"))
            })
        }
        _ => Risk::Safe,
    }
}

/// The only text inside a control, which is how Compose labels a button.
fn caption(tree: &Tree, control: usize) -> Option<usize> {
    let mut texts = tree
        .descendants(control)
        .filter(|&index| !tree.elements[index].name().is_empty());
    texts.next().filter(|_| texts.next().is_none())
}

fn risky_word<'a>(names: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    // Neighbours are also joined, so that "Sign out" is read as "signout".
    let with_pairs = |words: Vec<String>| {
        words
            .windows(2)
            .map(|pair| pair.concat())
            .collect::<Vec<_>>()
            .into_iter()
            .chain(words)
    };
    let words: Vec<_> = names.map(words).flat_map(with_pairs).collect();
    let has = |word: &&str| words.iter().any(|found| found == word);
    RISKY_WORDS
        .into_iter()
        .filter(has)
        .find(|word| *word != "submit" || !HARMLESS_TO_SUBMIT.iter().any(has))
}

/// Split at camelCase and at all that is no letter or digit, in lowercase.
pub(in crate::taphound::authoring) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in name.chars() {
        spaced.extend(
            (character.is_uppercase() && (previous.is_lowercase() || previous.is_numeric()))
                .then_some(' '),
        );
        spaced.push(if character.is_alphanumeric() {
            character
        } else {
            ' '
        });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether the package is an app of the kind that the scenario names.
pub(super) fn suits(scenario: BridgeScenario, package: &str) -> bool {
    const CAMERAS: &str = "android.camera android.camera2 google.android.GoogleCamera sec.android.app.camera \
        huawei.camera miui.camera oppo.camera vivo.camera oneplus.camera";
    const GALLERIES: &str = "android.gallery android.gallery3d google.android.apps.photos google.android.apps.photos.go \
        sec.android.gallery3d miui.gallery oppo.gallery vivo.gallery android.documentsui google.android.documentsui \
        android.providers.media.module google.android.providers.media.module android.photopicker google.android.photopicker";
    const FILE_PICKERS: &str = "android.documentsui google.android.documentsui android.fileexplorer \
        mi.android.globalFileexplorer sec.android.app.myfiles coloros.filemanager vivo.filemanager";
    let known = match scenario {
        BridgeScenario::PhotoCapture => CAMERAS,
        BridgeScenario::PickImage => GALLERIES,
        BridgeScenario::PickFile => FILE_PICKERS,
        BridgeScenario::Custom => return true,
    };
    known
        .split_whitespace()
        .any(|known| package.strip_prefix("com.") == Some(known))
}

#[cfg(test)]
mod tests {
    use retap_store::{Element, LayoutLocator};

    use super::*;

    #[test]
    fn a_risky_word_counts_whole_in_any_spelling_and_submitting_a_search_does_not() {
        let cases = [
            ("btnDeleteAll", Some("delete")),
            ("Sign out", Some("signout")),
            ("PAY NOW", Some("pay")),
            ("submit_form", Some("submit")),
            ("submit_search", None),
            ("clear_search_submit", Some("clear")),
            ("confirm_search_submit", Some("confirm")),
            ("Bookmarks, borders and payload", None),
        ];
        for (name, expected) in cases {
            assert_eq!(risky_word([name].into_iter()), expected, "{name}");
        }
    }

    #[test]
    fn the_policy_outranks_the_words_and_a_buttons_caption_counts_as_its_own() {
        let names = |names: &[&str]| {
            names
                .iter()
                .map(|name| ActionName(name.to_string()))
                .collect()
        };
        let policy = Policy {
            allowed_actions: names(&["click"]),
            forbidden_actions: names(&["back"]),
            ..Policy::default()
        };
        let button = Element {
            id: "com.buy.app:id/primary".into(),
            ..Element::default()
        };
        let locator = LayoutLocator {
            resource_id: Some(button.id.clone()),
            ..LayoutLocator::default()
        };
        let risk = |deed: &JourneyAction, caption: &str| {
            let elements = vec![
                button.clone(),
                Element {
                    depth: 1,
                    text: caption.into(),
                    ..Element::default()
                },
            ];
            assess(
                &policy,
                deed,
                &Tree {
                    elements,
                    ..Tree::default()
                },
                &[0],
            )
        };
        let click = JourneyAction::Click {
            locator,
            fallback: None,
        };
        assert_eq!(risk(&click, "Next"), Risk::Safe);
        assert_eq!(
            risk(&click, "Erase"),
            Risk::NeedsConfirmation("its target says \"erase\"".into())
        );
        assert_eq!(risk(&JourneyAction::Back {}, ""), Risk::Forbidden);
        assert!(matches!(
            risk(&JourneyAction::Wait {}, ""),
            Risk::NeedsConfirmation(_)
        ));
    }
}
