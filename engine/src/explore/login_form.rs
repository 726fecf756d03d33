//! Tells a form for signing in from one for signing up or changing a password.

use retap_store::{Element, Tree};

use crate::screen::hazards::{describe_field, words};
use crate::screen::{forms, sign_in, state};

/// A login wall offers little besides its form.
const MAX_CONTROLS_ON_LOGIN_WALL: usize = 16;
const SIGN_IN_WORDS: [&str; 4] = ["sign in", "log in", "login", "signin"];
/// A button with one of these words submits some other form.
const OTHER_FORM_WORDS: [&str; 8] = [
    "sign up", "regist", "create", "join", "save", "change", "update", "delete",
];

/// Whether the screen has a form that should be given the credentials.
pub(super) fn asks_to_sign_in(tree: &Tree) -> bool {
    let parts = sign_in::Form::find(tree);
    let Some(main_field) = parts.password.or(parts.user) else {
        return false;
    };
    let controls = state::controls(tree, "");
    let forms = forms::find(tree, &controls);
    let form = forms
        .iter()
        .find(|form| form.fields.iter().any(|field| field.index == main_field));
    let Some(form) = form else {
        return false;
    };
    let text_fields: Vec<&Element> = form
        .fields
        .iter()
        .map(|field| &tree.elements[field.index])
        .filter(|field| field.editable)
        .collect();
    let button = form
        .submits
        .first()
        .map(|submit| &tree.elements[submit.index]);
    let heading = tree.elements[..main_field]
        .iter()
        .rfind(|element| element.role == "heading");

    let asks_for_new_password = text_fields
        .iter()
        .any(|field| words(&describe_field(field)).contains("new password"));
    if asks_for_new_password || has_any_word(button, &OTHER_FORM_WORDS) {
        return false;
    }
    let says_sign_in =
        has_any_word(button, &SIGN_IN_WORDS) || has_any_word(heading, &SIGN_IN_WORDS);
    match text_fields.iter().filter(|field| field.secure).count() {
        0 => says_sign_in && text_fields.len() == 1,
        1 => says_sign_in || (text_fields.len() == 2 && parts.user.is_some()),
        _ => false,
    }
}

fn has_any_word(element: Option<&Element>, wanted: &[&str]) -> bool {
    let name = words(element.map_or("", Element::name));
    wanted.iter().any(|word| name.contains(word))
}

/// Whether the screen offers little but a form for signing in.
pub(super) fn is_login_wall(tree: &Tree) -> bool {
    let controls = tree.elements.iter().filter(|element| element.is_control());
    controls.count() <= MAX_CONTROLS_ON_LOGIN_WALL && asks_to_sign_in(tree)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn only_a_form_for_signing_in_is_given_the_credentials() {
        let asks = |lines| asks_to_sign_in(&sketch("/", lines));
        assert!(asks("textbox Benutzer\npassword Kennwort\nbutton Anmelden"));
        assert!(asks("h1 Sign in\ntextbox Email\nbutton Next"));
        assert!(!asks(
            "textbox Email\npassword Password\nbutton Create account"
        ));
        assert!(!asks(
            "password Old password\npassword New password\nbutton OK"
        ));
        assert!(!asks("h1 Newsletter\ntextbox Email\nbutton OK"));
    }
}
