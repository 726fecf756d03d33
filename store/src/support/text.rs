//! Text formatting that every crate needs.

use regex::Regex;

/// Formats a count with its noun, as in `1 step` and `2 steps`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats milliseconds as a number of seconds, without a unit.
pub fn seconds(ms: u64, decimals: usize) -> String {
    format!("{:.decimals$}", ms as f64 / 1000.0)
}

/// Returns the first `width` characters, and an ellipsis if there were more.
pub fn clip(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Compiles a regular expression from retap's own source. It panics on an invalid one, so never
/// pass it a pattern from a user or an app.
pub fn static_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_clipped_between_characters_and_only_when_it_is_longer() {
        assert_eq!([clip("größer", 3), clip("größer", 6)], ["grö…", "größer"]);
    }
}
