//! Places in an app's own source files, as source maps give them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// What the source maps say about the stack of an exception.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MappedStack {
    /// The stack as its `exception` events have it.
    pub stack: String,
    /// The same frames, with source files in place of scripts wherever a map covers them.
    pub mapped: String,
    /// The innermost mapped frame outside libraries, or else the innermost mapped frame.
    pub source: SourceLocation,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceLocation {
    pub file: String,
    /// From 1, as is the column.
    pub line: u32,
    pub column: u32,
    /// That line and those around it, if the map holds the file's text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lines: Vec<NumberedLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NumberedLine {
    pub number: u32,
    pub text: String,
}

impl SourceLocation {
    /// The text of the line itself.
    pub fn code(&self) -> Option<&str> {
        let own = self.lines.iter().find(|line| line.number == self.line)?;
        Some(own.text.trim())
    }

    /// The lines with their numbers, and a `>` before the line itself.
    pub fn excerpt(&self) -> Vec<String> {
        let last_number = self.lines.last().map_or(0, |line| line.number);
        let width = last_number.to_string().len();
        let format = |NumberedLine { number, text }: &NumberedLine| {
            let marker = if *number == self.line { '>' } else { ' ' };
            let line = format!("{marker} {number:>width$} | {text}");
            line.trim_end().to_owned()
        };
        self.lines.iter().map(format).collect()
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}
