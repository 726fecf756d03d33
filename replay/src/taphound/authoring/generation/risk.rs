//! Decides which steps need a person's confirmation, and which apps a bridge may enter.

use std::collections::BTreeSet;

use retap_store::{LayoutLocator, Tree};

use crate::taphound::authoring::context::{ActionName, Policy};
use crate::taphound::authoring::words::words;
use crate::taphound::journey::{BridgeScenario, JourneyAction};

/// The words that make a click risky. The first one that a target has is given as the reason.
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
/// The words that make "submit" harmless.
const HARMLESS_TO_SUBMIT: [&str; 3] = ["search", "filter", "query"];

const CAMERAS: &[&str] = &[
    "com.android.camera",
    "com.android.camera2",
    "com.google.android.GoogleCamera",
    "com.sec.android.app.camera",
    "com.huawei.camera",
    "com.miui.camera",
    "com.oppo.camera",
    "com.vivo.camera",
    "com.oneplus.camera",
];
const GALLERIES: &[&str] = &[
    "com.android.gallery",
    "com.android.gallery3d",
    "com.google.android.apps.photos",
    "com.google.android.apps.photos.go",
    "com.sec.android.gallery3d",
    "com.miui.gallery",
    "com.oppo.gallery",
    "com.vivo.gallery",
    "com.android.documentsui",
    "com.google.android.documentsui",
    "com.android.providers.media.module",
    "com.google.android.providers.media.module",
    "com.android.photopicker",
    "com.google.android.photopicker",
];
const FILE_PICKERS: &[&str] = &[
    "com.android.documentsui",
    "com.google.android.documentsui",
    "com.android.fileexplorer",
    "com.mi.android.globalFileexplorer",
    "com.sec.android.app.myfiles",
    "com.coloros.filemanager",
    "com.vivo.filemanager",
];

#[derive(Debug, PartialEq)]
pub(super) enum Risk {
    Safe,
    /// The text is the reason, which completes "it needs confirmation because ...".
    NeedsConfirmation(String),
    Forbidden,
}

/// Assesses an action by the policy first, and then by the words on the elements that it touches.
pub(super) fn assess(
    policy: &Policy,
    action: &JourneyAction,
    tree: &Tree,
    touched: &[usize],
) -> Risk {
    // A policy cannot name a bridge.
    if action.is_bridge() {
        return Risk::Safe;
    }
    let is_listed = |names: &[ActionName]| names.iter().any(|name| name.0 == action.name());
    if is_listed(&policy.forbidden_actions) {
        return Risk::Forbidden;
    }
    if is_listed(&policy.confirmation_required_actions) {
        return Risk::NeedsConfirmation("the context's policy asks for it".into());
    }
    if !is_listed(&policy.allowed_actions) {
        return Risk::NeedsConfirmation("the context's policy does not allow it outright".into());
    }
    if let JourneyAction::Click { locator, .. } | JourneyAction::LongClick { locator, .. } = action
        && let Some(word) = risky_word(target_names(locator, tree, touched))
    {
        return Risk::NeedsConfirmation(format!("its target says {word:?}"));
    }
    Risk::Safe
}

/// Returns the ids, texts and descriptions of a locator, of the touched elements, and of their caption.
fn target_names<'a>(
    locator: &'a LayoutLocator,
    tree: &'a Tree,
    touched: &[usize],
) -> impl Iterator<Item = &'a str> {
    let mut indexes = touched.to_vec();
    if let Some(&control) = touched.last()
        && let Some(caption) = caption(tree, control)
    {
        indexes.push(caption);
    }
    let locator_fields = [
        &locator.resource_id,
        &locator.text,
        &locator.content_description,
    ];
    let mut names: Vec<&String> = locator_fields.into_iter().flatten().collect();
    for index in indexes {
        let element = &tree.elements[index];
        names.extend([&element.id, &element.text, &element.description]);
    }
    // The package in an id such as `com.buy.app:id/next` says nothing about the element.
    names
        .into_iter()
        .map(|name| name.rsplit(":id/").next().unwrap_or(name))
}

/// Returns the only text inside a control, which is how Compose labels a button.
fn caption(tree: &Tree, control: usize) -> Option<usize> {
    let texts: Vec<_> = tree
        .descendants(control)
        .filter(|&index| !tree.elements[index].name().is_empty())
        .collect();
    match texts[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn risky_word<'a>(names: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    let mut found = BTreeSet::new();
    for name in names {
        let words = words(name);
        // Adjacent words are also joined, so that "Sign out" is read as "signout".
        found.extend(words.windows(2).map(|pair| pair.concat()));
        found.extend(words);
    }
    if HARMLESS_TO_SUBMIT.iter().any(|word| found.contains(*word)) {
        found.remove("submit");
    }
    RISKY_WORDS.into_iter().find(|word| found.contains(*word))
}

/// Returns whether the package is a known app of the kind that the scenario names.
pub(super) fn fits_scenario(scenario: BridgeScenario, package: &str) -> bool {
    match scenario {
        BridgeScenario::PhotoCapture => CAMERAS.contains(&package),
        BridgeScenario::PickImage => GALLERIES.contains(&package),
        BridgeScenario::PickFile => FILE_PICKERS.contains(&package),
        BridgeScenario::Custom => true,
    }
}

#[cfg(test)]
mod tests {
    use retap_store::Element;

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
        let risk = |action: &JourneyAction, caption: &str| {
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
                action,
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
