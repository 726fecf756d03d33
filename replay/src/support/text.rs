//! Text from an app, on its way to a person.

/// A control character, or one that reorders the text around it, so that a report could read as what it does not say.
pub fn acts_on_display(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
