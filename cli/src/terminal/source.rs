//! A place in the app's source, for the terminal.

use retap_store::SourceLocation;

use crate::terminal::output::{Terminal, Tone};

/// Writes the file and the position, and then the lines around it.
pub fn present(out: &mut Terminal, indent: &str, source: &SourceLocation) {
    out.line(format_args!("{indent}at {source}"));
    for (line, text) in source.lines.iter().zip(source.excerpt()) {
        let tone = if line.number == source.line {
            Tone::Strong
        } else {
            Tone::Faint
        };
        out.plain(indent).styled(tone, text).end();
    }
}
