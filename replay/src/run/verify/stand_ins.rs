//! Makes up values for the secrets of a recording, which an offline replay does not have.

use retap_store::secrets::{self, Secrets};
use retap_store::{EventKind, Hash, Input, Result, Run, Signal, Tree};

/// Returns a made-up value for each secret whose shape or length the recording shows.
///
/// A value typed into a secure field is as long as the real one, so the field shows as many dots.
pub(super) fn stand_in_secrets(recording: &Run) -> Result<Secrets> {
    let mut stand_ins = Secrets::default();
    let mut just_typed = None;
    for event in recording.events() {
        match &event.kind {
            EventKind::Intent {
                input: Input::Fill { text, .. } | Input::Text { text },
                ..
            } => {
                just_typed = placeholder_name(text).filter(|name| !stand_ins.knows(name));
            }
            EventKind::Signal(Signal::SecretShape { name, shape }) if !stand_ins.knows(name) => {
                stand_ins.add(name, &value_with_shape(shape));
                just_typed = None;
            }
            EventKind::Observation { tree } => {
                if let Some(name) = just_typed.take()
                    && let Some(length) = secure_field_length(&recording.tree(*tree)?)
                {
                    stand_ins.add(name, &value_with_length(name, length));
                }
            }
            _ => {}
        }
    }
    Ok(stand_ins)
}

/// Returns the secret's name if the text is exactly one placeholder.
fn placeholder_name(text: &str) -> Option<&str> {
    let name = secrets::names_in(text).next();
    name.filter(|name| text == secrets::placeholder(name))
}

/// Returns how many dots the focused secure field shows.
fn secure_field_length(tree: &Tree) -> Option<usize> {
    let field = tree
        .elements
        .iter()
        .find(|element| element.secure && element.focused)?;
    Some(field.value.as_ref()?.chars().count())
}

/// Fills in a shape, in which `9` stands for a digit and `a` for a letter.
fn value_with_shape(shape: &str) -> String {
    let mut digits = "7391852046".chars().cycle();
    let mut letters = "qzxkvjwb".chars().cycle();
    let characters = shape.chars().filter_map(|class| match class {
        '9' => digits.next(),
        'a' => letters.next(),
        _ => Some('-'),
    });
    characters.collect()
}

/// Returns a value that is strong enough for a page's password rules, and different for each name.
fn value_with_length(name: &str, length: usize) -> String {
    let pattern = format!("Zq7!{}", Hash::of(name.as_bytes()));
    pattern.chars().cycle().take(length).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_has_the_recorded_shape() {
        assert_eq!(value_with_shape("99 aa9"), "73-qz9");
    }

    #[test]
    fn a_stand_in_has_the_recorded_length_and_depends_on_the_name() {
        assert_eq!(value_with_length("A", 200).len(), 200);
        assert_ne!(value_with_length("A", 20), value_with_length("B", 20));
    }
}
