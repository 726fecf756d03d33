//! Detects characters in an app's text that are unsafe to display.

/// Whether this is a control character, or one that reorders the text around it. An app could use
/// either to make a report appear to say something else.
pub fn is_unsafe_to_display(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
