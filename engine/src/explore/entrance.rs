//! Tells a form for signing in from one for signing up or changing a password.

use retap_store::Tree;

use crate::screen::forms;
use crate::screen::sign_in::Form;
use crate::screen::{hazards, state};

/// A login wall offers little besides its form.
const MAX_CONTROLS_ON_A_WALL: usize = 16;

pub(super) fn asks_to_sign_in(tree: &Tree) -> bool {
    let parts = Form::find(tree);
    let Some(field) = parts.password.or(parts.user) else {
        return false;
    };
    let controls = state::controls(tree, "");
    let forms = forms::find(tree, &controls);
    let Some(form) = forms
        .iter()
        .find(|form| form.fields.iter().any(|it| it.index == field))
    else {
        return false;
    };
    let typed: Vec<_> = form
        .fields
        .iter()
        .map(|it| &tree.elements[it.index])
        .filter(|it| it.editable)
        .collect();
    let button = hazards::words(
        form.submits
            .first()
            .map_or("", |submit| tree.elements[submit.index].name()),
    );
    let heading = tree.elements[..field]
        .iter()
        .rfind(|element| element.role == "heading");
    let heading = hazards::words(heading.map_or("", |heading| heading.name()));
    let says_sign_in = |text: &str| {
        ["sign in", "log in", "login", "signin"]
            .iter()
            .any(|it| text.contains(it))
    };
    let is_other = [
        "sign up", "regist", "create", "join", "save", "change", "update", "delete",
    ]
    .iter()
    .any(|it| button.contains(it))
        || typed
            .iter()
            .any(|field| hazards::words(&hazards::describe_field(field)).contains("new password"));
    match typed.iter().filter(|field| field.secure).count() {
        _ if is_other => false,
        0 => typed.len() == 1 && (says_sign_in(&button) || says_sign_in(&heading)),
        1 => {
            says_sign_in(&button)
                || says_sign_in(&heading)
                || (typed.len() == 2 && parts.user.is_some())
        }
        _ => false,
    }
}

pub(super) fn is_wall(tree: &Tree) -> bool {
    tree.elements
        .iter()
        .filter(|element| element.is_control())
        .count()
        <= MAX_CONTROLS_ON_A_WALL
        && asks_to_sign_in(tree)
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
