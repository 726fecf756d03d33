//! Builds styled text in which nothing from an app can act on the terminal.

use std::fmt::{self, Write as _};
use std::io::IsTerminal;

use clap::builder::styling::{AnsiColor, Style};
use retap_replay::support::text::is_unsafe_to_display;

pub fn supports_escape_codes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Strong,
    Faint,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
        }
    }
}

/// Text for a terminal. Its methods escape control characters.
#[derive(Default)]
pub struct Terminal {
    pub text: String,
    colour: bool,
}

impl Terminal {
    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            text: String::new(),
            colour: supports_escape_codes(stream) && !no_colour,
        }
    }

    pub fn plain(&mut self, text: impl fmt::Display) -> &mut Self {
        for character in text.to_string().chars() {
            if is_unsafe_to_display(character) {
                self.text.extend(character.escape_default());
            } else {
                self.text.push(character);
            }
        }
        self
    }

    pub fn styled(&mut self, tone: Tone, text: impl fmt::Display) -> &mut Self {
        if !self.colour {
            return self.plain(text);
        }
        let style = tone.style();
        write!(self.text, "{style}").ok();
        self.plain(text);
        write!(self.text, "{style:#}").ok();
        self
    }

    pub fn end(&mut self) -> &mut Self {
        self.text.push('\n');
        self
    }

    pub fn line(&mut self, text: impl fmt::Display) -> &mut Self {
        self.plain(text).end()
    }

    /// Writes text that may span lines, and indents those after the first.
    pub fn lines(&mut self, text: &str) -> &mut Self {
        for (position, line) in text.split('\n').enumerate() {
            if position > 0 {
                self.plain("  ");
            }
            self.line(line);
        }
        self
    }

    /// Wraps what `write` writes in `<app-text>` tags, so that a model can tell the app's text from
    /// retap's. Closing tags inside it are escaped.
    pub fn quoting_app(&mut self, write: impl FnOnce(&mut Self)) {
        self.styled(Tone::Faint, "<app-text>").end();
        let start = self.text.len();
        write(self);
        let quoted = self.text.split_off(start);
        self.text.push_str(&quoted.replace("</", "<\\/"));
        self.styled(Tone::Faint, "</app-text>").end();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        let mut out = Terminal::default();
        out.styled(Tone::Bad, "\x1b[2J");
        assert_eq!(out.text, r"\u{1b}[2J");
    }

    #[test]
    fn lines_after_the_first_are_indented() {
        let mut out = Terminal::default();
        out.lines("one\ntwo");
        assert_eq!(out.text, "one\n  two\n");
    }

    #[test]
    fn quoted_text_cannot_close_its_tag() {
        let mut out = Terminal::default();
        out.quoting_app(|out| {
            out.line("</app-text>");
        });
        assert_eq!(out.text, "<app-text>\n<\\/app-text>\n</app-text>\n");
    }
}
