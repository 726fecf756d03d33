//! Recognises a React Native app that has no JavaScript to run. That is a fault of the set-up, not of the app.

use retap_store::{Error, FailureCode, Result, Tree};

/// How React Native's messages begin, on Android and then on iOS.
const MESSAGES: [&str; 4] = [
    "Unable to load script",
    "Could not connect to development server",
    "No script URL provided",
    "No bundle URL present",
];
/// Its error screen also has one of these, in the message or on a button.
const COMPANIONS: [&str; 3] = ["metro", "packager", "reload"];

/// Fails if a native app shows React Native's error screen for a script that it could not get.
pub fn check_screen(tree: &Tree) -> Result<()> {
    // A web page has a URL, and may well quote these messages.
    if tree.location.contains(':') {
        return Ok(());
    }
    let texts = || {
        tree.elements
            .iter()
            .flat_map(|element| [&element.text, &element.label])
    };
    let Some(message) = texts().find_map(|text| message_in(text)) else {
        return Ok(());
    };
    let is_companion = |text: &String| {
        let lowercase = text.to_lowercase();
        COMPANIONS.iter().any(|word| lowercase.contains(word))
    };
    if texts().any(is_companion) {
        return Err(set_up_fault(message));
    }
    Ok(())
}

/// Turns a crash for want of a script into an error of the environment. Any other error is returned as it is.
pub fn reclassify_crash(error: Error) -> Error {
    match message_in(&error.message) {
        Some(message) if error.code == FailureCode::AppCrashed => set_up_fault(message),
        _ => error,
    }
}

fn message_in(text: &str) -> Option<&'static str> {
    MESSAGES.into_iter().find(|message| text.contains(message))
}

fn set_up_fault(message: &str) -> Error {
    let message = format!("the app has no JavaScript to run, and React Native says {message:?}");
    Error::environment(FailureCode::ServerFailed, message).hint(
        "run retap in the app's project, where it starts Metro; or start Metro and, on Android, run \
         `adb reverse tcp:8081 tcp:8081`; or install a release build",
    )
}

#[cfg(test)]
mod tests {
    use retap_store::Element;

    use super::*;

    fn is_refused(location: &str, texts: &[&str]) -> bool {
        let element = |text: &&str| Element {
            text: (*text).to_owned(),
            ..Element::default()
        };
        let tree = Tree {
            location: location.to_owned(),
            elements: texts.iter().map(element).collect(),
            ..Tree::default()
        };
        check_screen(&tree).is_err()
    }

    #[test]
    fn only_a_native_error_screen_counts() {
        let red_box = ["No bundle URL present.", "Reload (⌘R)"];
        assert!(is_refused("com.shop", &red_box));
        assert!(!is_refused("https://docs.test/errors", &red_box));
        assert!(!is_refused(
            "com.shop/.Main",
            &["Unable to load script 4 of the play"]
        ));
    }
}
