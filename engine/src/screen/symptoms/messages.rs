//! Finds what an app says about how an action went: that it worked, that it was refused, or that it failed.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Tree};

use super::{is_code, is_within};
use crate::screen::error_page::ERROR_MESSAGE;

/// A message is short.
const MAX_MESSAGE_BYTES: usize = 160;

/// Ways to report a failure that an error page's headline does not use, and errors that reached the screen raw.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r"^[^\p{L}]*(?:(?:oops|sorry|error)[^\p{L}]+)*(?:we )?";
    let work = r"(?:load|fetch|save|retrieve|render|display|connect)";
    let failed = format!(
        r"(?:could ?n[o'’]t|can ?n?[o'’]t|unable to|failed to) {work}\b|error (?:while )?(?:loading|fetching|saving|rendering)\b|.{{0,40}}\b(?:could ?n[o'’]t be (?:loaded|fetched|displayed)|failed to load)\b|request failed\b|network error\b"
    );
    let raw = r"\b(?:Type|Reference|Range|ChunkLoad)Error: |Cannot read propert(?:y|ies) |^Traceback \(most recent call last\)|Minified React error";
    static_regex(&format!(r"(?i:{opening}(?:{failed}))|{raw}"))
});
static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    let done = r"(?:saved|updated|created|added|changed|applied|published|stored|submitted|sent)";
    static_regex(&format!(
        r"(?i)\bsuccess(?:ful(?:ly)?)?\b|\b(?:was|were|has been|have been) {done}\b|^(?:[^\s]+ ){{0,6}}{done}[.!]*$|^\W*{done}\b[.!]"
    ))
});
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?i)\b(?:not|no|never|nothing|last|recently|date|fail\w*|error)\b|n['’]t\b")
});
static REJECTION: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:is required|are required|invalid|not valid|enter a valid|must (?:be|have|contain|not|match)|too (?:short|long)|already (?:exists|taken|in use)|is taken|(?:can ?not|can['’]t|may not|could not) be|(?:do|does|did) ?n[o'’]t match|please (?:correct|fix|enter|fill|choose|select|provide)|errors?|failed)\b",
    )
});
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)^(?:[×✕✖✗╳x]\s*)?(?:[×✕✖✗╳x]|cancel|dismiss|close(?: (?:this |the )?(?:dialog|modal|window|popup|panel))?|got it|not now|no,? thanks)$",
    )
});

/// Returns the elements whose text says that the app failed. Quotations and questions are left out.
pub fn error_messages(tree: &Tree) -> Vec<usize> {
    let is_quotation = |element: &Element| {
        is_code(element) || ["blockquote", "td", "q"].contains(&element.class.as_str())
    };
    let mut found = messages(tree, |text| {
        ERROR_MESSAGE.is_match(text) || FAILURE.is_match(text)
    });
    found.retain(|&index| !is_within(tree, index, is_quotation));
    found
}

/// Returns the elements whose text says that something worked, as in `Your profile was saved.`
///
/// A page may always have such a text, so callers compare with the screen before the action.
pub fn success_messages(tree: &Tree) -> Vec<usize> {
    let mut found = messages(tree, |text| {
        SUCCESS.is_match(text) && !NEGATION.is_match(text)
    });
    found.retain(|&index| !["columnheader", "term"].contains(&tree.elements[index].role.as_str()));
    found
}

/// Returns the elements whose text says that an input was refused, as in `This field is required.`
///
/// The hints of a form read the same, so callers compare with the screen before the action.
pub fn rejection_messages(tree: &Tree) -> Vec<usize> {
    messages(tree, |text| REJECTION.is_match(text))
}

/// Whether the element is an alert, or part of one.
pub fn is_announced(tree: &Tree, index: usize) -> bool {
    is_within(tree, index, |element| {
        ["alert", "alertdialog"].contains(&element.role.as_str())
    })
}

/// Whether the control's name says that it closes the dialog that it is in.
pub fn is_closing_control(element: &Element) -> bool {
    element.clickable && CLOSING.is_match(element.name().trim())
}

fn messages(tree: &Tree, says: impl Fn(&str) -> bool) -> Vec<usize> {
    let is_message = |&index: &usize| {
        let element = &tree.elements[index];
        let text = element.text.trim();
        !text.is_empty()
            && text.len() <= MAX_MESSAGE_BYTES
            && !element.is_control()
            && !text.ends_with('?')
            && says(text)
    };
    (0..tree.elements.len()).filter(is_message).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn says(find: fn(&Tree) -> Vec<usize>, text: &str) -> bool {
        !find(&sketch("/", &format!("text {text}"))).is_empty()
    }

    #[test]
    fn a_success_is_told_from_its_denial() {
        for text in [
            "Saved.",
            "Settings updated",
            "The group “Cooks” was added successfully.",
        ] {
            assert!(says(success_messages, text), "{text}");
        }
        for text in [
            "Your changes were not saved",
            "Last updated",
            "Saved searches",
        ] {
            assert!(!says(success_messages, text), "{text}");
        }
    }

    #[test]
    fn a_failure_is_told_from_advice_about_one() {
        for text in [
            "We couldn't load your orders.",
            "Error loading the chart",
            "TypeError: rows.map is not a function",
        ] {
            assert!(says(error_messages, text), "{text}");
        }
        for text in [
            "If you cannot load the page, write to us.",
            "Unable to connect?",
        ] {
            assert!(!says(error_messages, text), "{text}");
        }
    }
}
