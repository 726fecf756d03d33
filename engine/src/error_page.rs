//! Recognises a screen that reports a failure in the place of the page that was asked for.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::Tree;
use retap_store::text::compiled;

use crate::checks::screens;

/// A form that is sent back with its mistakes marked comes with one of these.
const FORM_REJECTIONS: [u16; 3] = [400, 409, 422];
/// A sign-in form may come with one of these.
const SIGN_IN_DEMANDS: [u16; 2] = [401, 403];

static ERROR_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?i)\b(?:[45]\d\d|error|not found|forbidden|denied|unauthori[sz]ed|not allowed|unavailable|went wrong|bad (?:request|gateway)|too many requests)\b",
    )
});

/// Why the screen is an error page, as in `the server answered 500`; `None` if it is not one.
pub fn cause(tree: &Tree) -> Option<String> {
    if tree.location.starts_with("chrome-error:") {
        return Some("the page did not load".into());
    }
    if let Some(status) = tree.error_status {
        let has_field = tree.elements.iter().any(|element| element.editable);
        let has_password = tree.elements.iter().any(|element| element.secure);
        let is_form = (FORM_REJECTIONS.contains(&status) && has_field)
            || (SIGN_IN_DEMANDS.contains(&status) && has_password);
        if !is_form {
            return Some(format!("the server answered {status}"));
        }
    }
    screens::sole_error_message(tree).map(|message| format!("it only says {message:?}"))
}

/// Whether someone who asks for a screen of this name means an error page, as with `Page not found`.
pub fn is_error_name(name: &str) -> bool {
    // A path is the same whether or not its page loaded, and `/orders/404` is an order.
    let is_from_path = name.starts_with('/') || !name.contains(char::is_alphabetic);
    !is_from_path && ERROR_NAME.is_match(name)
}
