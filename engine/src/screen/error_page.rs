//! Recognises a screen that reports a failure instead of showing the page that was requested.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Tree};

/// An error page says little besides its message.
const MAX_WORDS_ON_ERROR_PAGE: usize = 60;
/// A form that is sent back with its mistakes marked comes with one of these.
const INVALID_FORM_STATUSES: [u16; 3] = [400, 409, 422];
/// A sign-in form may come with one of these.
const SIGN_IN_STATUSES: [u16; 2] = [401, 403];

pub(crate) static ERROR_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r"^[^\p{L}]*(?:(?:oops|whoops|sorry|uh.oh|error)[^\p{L}]+)*";
    let whole = r"(?:something (?:has )?(?:went|gone) wrong|(?:internal )?server error|(?:an? )?(?:unexpected |unknown |internal )?error (?:has )?occurred|(?:unexpected )?application error|unhandled (?:runtime )?(?:exception|error))";
    let ending = r"\s*(?:$|[.!:,(—–-]|while\b|on our\b)";
    static_regex(&format!(
        r"(?i){opening}(?:{whole}{ending}|failed to (?:load|fetch)\b)"
    ))
});
static ERROR_NAME: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:[45]\d\d|error|not found|forbidden|denied|unauthori[sz]ed|not allowed|unavailable|went wrong|bad (?:request|gateway)|too many requests)\b",
    )
});

/// Returns why the screen is an error page, as in `the server answered 500`, or `None` if it is not one.
pub fn cause(tree: &Tree) -> Option<String> {
    if tree.location.starts_with("chrome-error:") {
        return Some("the page did not load".into());
    }
    if let Some(status) = tree.error_status {
        let has_field = tree.elements.iter().any(|element| element.editable);
        let has_password = tree.elements.iter().any(|element| element.secure);
        let is_form = (INVALID_FORM_STATUSES.contains(&status) && has_field)
            || (SIGN_IN_STATUSES.contains(&status) && has_password);
        if !is_form {
            return Some(format!("the server answered {status}"));
        }
    }
    sole_error_message(tree).map(|message| format!("it only says {message:?}"))
}

/// Whether someone who asks for a screen of this name means an error page, as with `Page not found`.
pub fn is_error_name(name: &str) -> bool {
    // A path is the same whether or not its page loaded, and `/orders/404` is an order.
    let is_from_path = name.starts_with('/') || !name.contains(char::is_alphabetic);
    !is_from_path && ERROR_NAME.is_match(name)
}

/// Returns the error message that the screen shows instead of its content, if there is one.
pub fn sole_error_message(tree: &Tree) -> Option<&str> {
    let lines = prose_lines(tree);
    // A message below one of the page's own headings is about one part of the page only.
    let heading = lines.iter().find(|line| line.role == "heading");
    let first_line = *heading.or(lines.first())?;
    if is_short_page(&lines) && ERROR_MESSAGE.is_match(&first_line.text) {
        return Some(&first_line.text);
    }
    None
}

/// Returns the elements that are lines of text, leaving out controls and the parts of a line.
pub(crate) fn prose_lines(tree: &Tree) -> Vec<&Element> {
    tree.elements
        .iter()
        .filter(|element| !element.inline && !element.is_control() && !element.text.is_empty())
        .collect()
}

/// Whether these lines have few enough words to be an error page.
pub(crate) fn is_short_page(lines: &[&Element]) -> bool {
    let words = lines.iter().flat_map(|line| line.text.split_whitespace());
    words.count() <= MAX_WORDS_ON_ERROR_PAGE
}
