//! Results, errors and progress, as JSON or for a terminal.

use std::io::{self, Write};

use retap_engine::support::Progress;
use retap_replay::support::text::is_unsafe_to_display;
use retap_store::{Error, FailureCode, Result};
use serde::Serialize;

use super::text::supports_escape_codes;
pub use super::text::{Terminal, Tone};

const CLEAR_LINE: &str = "\r\x1b[2K";
const WRAPPING_OFF: &str = "\x1b[?7l";
const WRAPPING_ON: &str = "\x1b[?7h";

/// A command's typed result.
pub trait Present: Serialize {
    /// Writes the result as text. `Terminal` escapes whatever comes from the app.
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
        let mut stdout = io::stdout();
        let written = stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush());
        // A broken pipe is not a failure: a reader such as `head` has all that it wants.
        if let Err(cause) = written
            && cause.kind() != io::ErrorKind::BrokenPipe
        {
            let message = format!("cannot write to stdout: {cause}");
            let error = Error::environment(FailureCode::OutputFailed, message)
                .hint("free some space, or send the output elsewhere");
            print_error_text(&error);
            return Ok(error.exit_code());
        }
        Ok(result.exit_code())
    }

    /// Prints the error and returns the exit code.
    pub fn error(self, error: &Error) -> u8 {
        clear_progress();
        if self.json {
            let line = json_line(&ErrorReport::of(error)).unwrap_or_default();
            io::stdout().write_all(line.as_bytes()).ok();
        } else {
            print_error_text(error);
        }
        error.exit_code()
    }
}

fn print_error_text(error: &Error) {
    let mut out = Terminal::for_stream(&io::stderr());
    out.styled(Tone::Bad, "error: ").lines(&error.message);
    if let Some(hint) = &error.hint {
        out.styled(Tone::Strong, "hint: ").lines(hint);
    }
    if let Some(run_id) = &error.run_id {
        let note = format!("what was recorded is in run {run_id}");
        out.styled(Tone::Faint, note).end();
    }
    io::stderr().write_all(out.text.as_bytes()).ok();
}

fn json_line(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value)
        .map_err(|error| Error::internal(format!("cannot write JSON: {error}")))?;
    // JSON allows some control characters in a string, but they would act on a terminal.
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if is_unsafe_to_display(character) {
            line.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            line.push(character);
        }
    }
    line.push('\n');
    Ok(line)
}

/// The JSON form of an error.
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

/// Looks for `--json` in the raw arguments, for callers that have no parsed ones.
pub fn is_json_requested() -> bool {
    std::env::args_os().any(|argument| argument == "--json")
}

/// Prints help, the version or a usage error, and returns the exit code.
pub fn usage(error: &clap::Error) -> u8 {
    let is_usage_error = error.use_stderr();
    if is_usage_error && is_json_requested() {
        let rendered = error.to_string();
        let first_paragraph = rendered.split("\n\n").next().unwrap_or_default();
        let message = first_paragraph.trim_start_matches("error: ");
        let error = Error::input(FailureCode::ConfigInvalid, message).hint("see `retap --help`");
        return Output { json: true }.error(&error);
    }
    error.print().ok();
    if is_usage_error { 2 } else { 0 }
}

/// Prints progress on stderr. On a terminal, each message replaces the previous one.
pub fn progress(progress: Progress) {
    let message = progress_message(progress);
    let mut out = Terminal::for_stream(&io::stderr());
    if supports_escape_codes(&io::stderr()) {
        out.text.push_str(CLEAR_LINE);
        // A line that wrapped could not be cleared.
        out.text.push_str(WRAPPING_OFF);
        out.styled(Tone::Faint, message);
        out.text.push_str(WRAPPING_ON);
    } else {
        out.line(message);
    }
    io::stderr().write_all(out.text.as_bytes()).ok();
}

pub fn progress_message(progress: Progress) -> String {
    match progress.count {
        Some((done, total)) => format!("[{done}/{total}] {}", progress.message),
        None => progress.message,
    }
}

pub fn clear_progress() {
    if supports_escape_codes(&io::stderr()) {
        io::stderr().write_all(CLEAR_LINE.as_bytes()).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_escapes_control_characters_and_keeps_its_value() {
        let text = "a\u{9b}2J";
        let line = json_line(&text).unwrap();
        assert_eq!(line, "\"a\\u009b2J\"\n");
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
    }
}
