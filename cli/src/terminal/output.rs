//! Results, errors and progress, as JSON or for a terminal.

use std::fmt::{self, Write as _};
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};
use retap_engine::support::Progress;
use retap_replay::support::text::is_unsafe_to_display;
use retap_store::{Error, FailureCode, Result};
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
        match io::stdout()
            .write_all(text.as_bytes())
            .and_then(|()| io::stdout().flush())
        {
            // A reader that has gone, as with `| head`, wants no more.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                let error = Error::environment(
                    FailureCode::OutputFailed,
                    format!("cannot write to stdout: {error}"),
                );
                Ok(Self { json: false }
                    .error(&error.hint("free some space, or send the output elsewhere")))
            }
            _ => Ok(result.exit_code()),
        }
    }

    pub fn error(self, error: &Error) -> u8 {
        clear_progress();
        if self.json {
            io::stdout()
                .write_all(
                    json_line(&ErrorReport::of(error))
                        .unwrap_or_default()
                        .as_bytes(),
                )
                .ok();
        } else {
            let mut out = Terminal::for_stream(&io::stderr());
            out.styled(Tone::Bad, "error: ").lines(&error.message);
            if let Some(hint) = &error.hint {
                out.styled(Tone::Strong, "hint: ").lines(hint);
            }
            if let Some(run_id) = &error.run_id {
                out.styled(
                    Tone::Faint,
                    format_args!("what was recorded is in run {run_id}"),
                )
                .end();
            }
            io::stderr().write_all(out.text.as_bytes()).ok();
        }
        error.exit_code()
    }
}

fn json_line(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value)
        .map_err(|error| Error::internal(format!("cannot write JSON: {error}")))?;
    // JSON lets these stand in a string as they are, but it is often read on a terminal.
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        match is_unsafe_to_display(character) {
            true => line.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => line.push(character),
        }
    }
    Ok(line + "\n")
}

fn takes_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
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
    code: FailureCode,
    message: &'a str,
    hint: Option<&'a str>,
}

impl<'a> ErrorReport<'a> {
    pub fn of(error: &'a Error) -> Self {
        let failure = FailureReport {
            code: error.code.clone(),
            message: &error.message,
            hint: error.hint.as_deref(),
        };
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
        let complaint = rendered
            .split("\n\n")
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        return Output { json: true }.error(
            &Error::input(FailureCode::ConfigInvalid, complaint).hint("see `retap --help`"),
        );
    }
    error.print().ok();
    if error.use_stderr() { 2 } else { 0 }
}

/// One line that is rewritten on a terminal, and a line for each message elsewhere.
pub fn progress(progress: Progress) {
    let count = progress
        .count
        .map(|(done, total)| format!("[{done}/{total}] "))
        .unwrap_or_default();
    let mut out = Terminal::for_stream(&io::stderr());
    if takes_escapes(&io::stderr()) {
        // A line that wrapped could not be cleared.
        out.text.extend([CLEAR_LINE, WRAPPING_OFF]);
        out.styled(Tone::Faint, format_args!("{count}{}", progress.message))
            .text
            .push_str(WRAPPING_ON);
    } else {
        out.line(format_args!("{count}{}", progress.message));
    }
    io::stderr().write_all(out.text.as_bytes()).ok();
}

const CLEAR_LINE: &str = "\r\x1b[2K";
const WRAPPING_OFF: &str = "\x1b[?7l";
const WRAPPING_ON: &str = "\x1b[?7h";

pub fn clear_progress() {
    if takes_escapes(&io::stderr()) {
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
        Self {
            text: String::new(),
            colour: takes_escapes(stream) && !is_refused,
        }
    }

    pub fn plain(&mut self, text: impl fmt::Display) -> &mut Self {
        for character in text.to_string().chars() {
            match is_unsafe_to_display(character) {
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
