//! Detects text that is valid YAML but ends earlier than its author meant: at a `#`, or at a comma
//! between braces.

use super::{Node, Problem, Value};

/// Keys whose values are only read by people, so that truncating one does no harm.
const DESCRIPTIVE_KEYS: [&str; 6] = [
    "description",
    "title",
    "note",
    "comment",
    "reason",
    "businessValue",
];

/// A position in a file that only moves forward, so that following the parser takes linear time.
pub(super) struct Cursor<'a> {
    rest: &'a str,
    /// The line, counted from 1.
    line: usize,
    /// The column in characters, counted from 0.
    column: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            line: 1,
            column: 0,
        }
    }

    pub fn advance_to(&mut self, line: usize, column: usize) {
        while (self.line, self.column) < (line, column) {
            let Some(character) = self.rest.chars().next() else {
                return;
            };
            self.rest = &self.rest[character.len_utf8()..];
            let ends_line =
                character == '\n' || (character == '\r' && !self.rest.starts_with('\n'));
            if ends_line {
                self.line += 1;
                self.column = 0;
            } else {
                self.column += 1;
            }
        }
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }
}

pub(super) fn is_descriptive(key: &Node, depth: usize) -> bool {
    key.as_text()
        .is_some_and(|key| DESCRIPTIVE_KEYS.contains(&key) || (depth == 0 && key == "name"))
}

/// Returns the rest of the line if it is a `#` directly followed by text. A comment that is meant
/// as one usually has a space there.
fn comment_without_space(after: &str) -> Option<&str> {
    let comment = after.trim_start_matches([' ', '\t']);
    let text = comment.strip_prefix('#')?;
    if !text.starts_with(|first: char| !first.is_whitespace() && first != '#') {
        return None;
    }
    comment.lines().next().map(str::trim_end)
}

/// Refuses an unquoted value that a `#` seems to have cut off. `after` is the rest of the file
/// after the value.
pub(super) fn check_comment(value: &Node, after: &str) -> Result<(), Problem> {
    let Value::Scalar { text, bare: true } = &value.value else {
        return Ok(());
    };
    let Some(comment) = comment_without_space(after) else {
        return Ok(());
    };
    // In `true #why` or `500 #slow`, the comment is surely meant as a comment.
    let is_setting = ["true", "false"].contains(&&**text) || text.parse::<u64>().is_ok();
    if is_setting && comment[1..].starts_with(char::is_alphabetic) {
        return Ok(());
    }
    // The text may be a password, so it is not shown.
    Err(value
        .place
        .problem("YAML ends this text at the `#`, and takes the rest of the line for a comment")
        .hint("put the whole text in quotes, or put a space after the `#` if a comment is meant"))
}

/// Refuses a key that has no value because of a comma or a `#`. `after` is the rest of the file
/// after the key.
pub(super) fn check_empty_value(
    key: &Node,
    after: &str,
    previous_value: Option<&Node>,
) -> Result<(), Problem> {
    let after = after.trim_start();
    if after.starts_with([',', '}'])
        && previous_value.is_some_and(|value| value.as_text().is_some())
    {
        return Err(key
            .place
            .problem(
                "between braces YAML ends a text at its comma, and takes the rest for another key",
            )
            .hint("put the whole text in quotes, like `{value: \"1,50\"}`"));
    }
    if after
        .strip_prefix(':')
        .and_then(comment_without_space)
        .is_some()
    {
        let key_name = key.as_text().unwrap_or_default();
        return Err(key
            .place
            .problem(format!(
                "`{key_name}` is empty, since YAML takes the text from the `#` on for a comment"
            ))
            .hint("put the text in quotes, or put a space after the `#` if a comment is meant"));
    }
    Ok(())
}
