//! Results, errors and progress, as JSON or for a terminal.

use std::fmt::{self, Write as _};
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};
use retap_engine::Progress;
use retap_store::{Error, Result};
use serde::Serialize;

/// A command's typed result.
pub trait Present: Serialize {
    /// Writes it for people. Text from an app needs no escaping here.
    fn present(&self, out: &mut Terminal);

    fn exit_code(&self) -> u8 {
        0
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints the result and returns the exit code.
    pub fn show(self, result: &impl Present) -> Result<u8> {
        let text = if self.json {
            json_line(result)?
        } else {
            let mut terminal = Terminal::for_stream(&io::stdout());
            result.present(&mut terminal);
            terminal.text
        };
        clear_progress();
        // A reader that has gone, as with `| head`, wants no more.
        io::stdout().write_all(text.as_bytes()).ok();
        Ok(result.exit_code())
    }

    pub fn error(self, error: &Error) -> u8 {
        clear_progress();
        if self.json {
            io::stdout().write_all(json_line(&ErrorReport::of(error)).unwrap_or_default().as_bytes()).ok();
        } else {
            let mut out = Terminal::for_stream(&io::stderr());
            out.styled(Tone::Bad, "error: ").lines(&error.message);
            if let Some(hint) = &error.hint {
                out.styled(Tone::Strong, "hint: ").lines(hint);
            }
            if let Some(run_id) = &error.run_id {
                out.styled(Tone::Faint, format_args!("what was recorded is in run {run_id}")).end();
            }
            io::stderr().write_all(out.text.as_bytes()).ok();
        }
        error.exit_code()
    }
}

fn json_line(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value).map_err(|error| Error::internal(format!("cannot write JSON: {error}")))?;
    Ok(json + "\n")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ErrorReport<'a> {
    status: &'static str,
    exit_code: u8,
    failure: FailureReport<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<&'a str>,
    #[serde(flatten)]
    details: &'a serde_json::Map<String, serde_json::Value>,
}

#[derive(Serialize)]
struct FailureReport<'a> {
    code: &'a str,
    message: &'a str,
    hint: Option<&'a str>,
}

impl<'a> ErrorReport<'a> {
    pub fn of(error: &'a Error) -> Self {
        let failure = FailureReport { code: error.code, message: &error.message, hint: error.hint.as_deref() };
        Self {
            status: "error",
            exit_code: error.exit_code(),
            failure,
            run_id: error.run_id.as_deref(),
            details: &error.details,
        }
    }
}

/// Prints help, the version or a complaint about the arguments, and returns the exit code.
pub fn usage(error: &clap::Error) -> u8 {
    if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
        let rendered = error.to_string();
        let complaint = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        return Output { json: true }.error(&Error::input("CONFIG_INVALID", complaint).hint("see `retap --help`"));
    }
    error.print().ok();
    if error.use_stderr() { 2 } else { 0 }
}

/// One line that is rewritten on a terminal, and a line for each message elsewhere.
pub fn progress(progress: Progress) {
    const WIDTH: usize = 78;
    let count = progress.count.map(|(done, total)| format!("[{done}/{total}] ")).unwrap_or_default();
    let mut out = Terminal::for_stream(&io::stderr());
    if io::stderr().is_terminal() {
        out.text.push_str(CLEAR_LINE);
        out.styled(Tone::Faint, format!("{count}{}", progress.message).chars().take(WIDTH).collect::<String>());
    } else {
        out.line(format_args!("{count}{}", progress.message));
    }
    io::stderr().write_all(out.text.as_bytes()).ok();
}

const CLEAR_LINE: &str = "\r\x1b[2K";

pub fn clear_progress() {
    if io::stderr().is_terminal() {
        io::stderr().write_all(CLEAR_LINE.as_bytes()).ok();
    }
}

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Strong,
    Faint,
}

/// Text for a terminal. Whatever is written stays text: control characters are spelt out.
#[derive(Default)]
pub struct Terminal {
    pub text: String,
    colour: bool,
}

impl Terminal {
    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { text: String::new(), colour: stream.is_terminal() && !is_refused }
    }

    pub fn plain(&mut self, text: impl fmt::Display) -> &mut Self {
        for character in text.to_string().chars() {
            let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match character.is_control() || reorders_text {
                true => self.text.extend(character.escape_default()),
                false => self.text.push(character),
            }
        }
        self
    }

    pub fn styled(&mut self, tone: Tone, text: impl fmt::Display) -> &mut Self {
        let style = match tone {
            _ if !self.colour => Style::new(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
        };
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

    /// Text that may span lines; those after the first are indented.
    pub fn lines(&mut self, text: &str) -> &mut Self {
        for (position, line) in text.split('\n').enumerate() {
            self.plain(if position > 0 { "  " } else { "" }).line(line);
        }
        self
    }
}
