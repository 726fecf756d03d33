//! Logs console lines, uncaught exceptions and dialogs as signals.

use retap_store::{DialogAnswer, Signal};

use super::protocol::{ConsoleCalled, ExceptionDetails, RemoteObject, StackTrace, parse};
use super::quota::Quota;
use super::source_maps::SourceMaps;
use crate::driver::Feed;

/// How many characters of one text are kept.
const MAX_TEXT_CHARACTERS: usize = 8000;
/// What an event takes up beside its text.
const EVENT_BYTES: usize = 200;

/// The quotas of a context's console lines, exceptions and dialogs. Their reserves are in bytes.
pub(super) struct Console {
    lines: Quota,
    exceptions: Quota,
    dialogs: Quota,
    pub source_maps: SourceMaps,
}

impl Default for Console {
    fn default() -> Self {
        let quota = |what| Quota::new(what, 1000, 8 << 20, 8 << 10);
        Self {
            lines: quota("console lines"),
            exceptions: quota("exceptions"),
            dialogs: quota("dialogs"),
            source_maps: SourceMaps::default(),
        }
    }
}

impl Console {
    pub fn renew_quotas(&mut self) {
        self.lines.renew();
        self.exceptions.renew();
        self.dialogs.renew();
    }

    pub fn log_dialog(&mut self, feed: &Feed, message: &str, dialog: DialogAnswer) {
        let message = redact_and_shorten(feed, message);
        if self.dialogs.try_take(feed, EVENT_BYTES + message.len()) {
            feed.signal(Signal::Dialog { message, dialog });
        }
    }

    pub fn log_call(&mut self, feed: &Feed, call: ConsoleCalled) {
        let level = match call.kind.as_str() {
            "debug" | "info" | "warning" | "error" => call.kind.as_str(),
            "assert" => "error",
            _ => "log",
        };
        let arguments: Vec<String> = call.args.iter().map(text_of).collect();
        let text = redact_and_shorten(feed, &arguments.join(" "));
        if self.lines.try_take(feed, EVENT_BYTES + text.len()) {
            feed.signal(Signal::Console {
                level: level.to_owned(),
                text,
                url: script_url(&call.stack_trace),
            });
        }
    }

    /// Returns the stack as it was logged, if the exception was.
    pub fn log_exception(&mut self, feed: &Feed, details: ExceptionDetails) -> Option<String> {
        let (message, stack) = message_and_stack(&details);
        let url = if details.url.starts_with("http") {
            details.url
        } else {
            script_url(&details.stack_trace)
        };
        let message = redact_and_shorten(feed, &message);
        let stack = redact_and_shorten(feed, &stack);
        let cost = EVENT_BYTES + message.len() + stack.len();
        if !self.exceptions.try_take(feed, cost) {
            return None;
        }
        feed.signal(Signal::Exception {
            message,
            stack: stack.clone(),
            url,
        });
        Some(stack)
    }
}

/// Splits an exception into its message and its stack. The runtime's own frames are left out.
fn message_and_stack(details: &ExceptionDetails) -> (String, String) {
    let mut description = text_of(&details.exception);
    if description.is_empty() {
        description = details.text.clone();
    }
    let (message, stack) = match description.split_once("\n    at ") {
        Some((message, frames)) => (message, format!("    at {frames}")),
        None => (description.as_str(), format_stack(&details.stack_trace)),
    };
    let app_frames: Vec<&str> = stack
        .lines()
        .filter(|frame| !frame.contains("retap-runtime"))
        .collect();
    (message.to_owned(), app_frames.join("\n"))
}

/// Secrets are redacted first, since one that is cut in two would no longer be found.
fn redact_and_shorten(feed: &Feed, text: &str) -> String {
    let secrets = feed.recorder.secrets();
    let redacted = secrets.redact_text(text);
    let scrubbed = secrets.scrub_typed_prefixes(&redacted);
    scrubbed.chars().take(MAX_TEXT_CHARACTERS).collect()
}

/// Formats a value much as a browser's console does.
fn text_of(object: &RemoteObject) -> String {
    if let Some(value) = &object.value {
        return parse::<String>(value).unwrap_or_else(|_| value.get().to_owned());
    }
    match (object.subtype.as_str(), &object.preview) {
        ("array", Some(preview)) => {
            let items = preview.properties.iter();
            let values: Vec<&str> = items.map(|item| item.value.as_str()).collect();
            format!("[{}]", values.join(", "))
        }
        ("", Some(preview)) => {
            let properties = preview.properties.iter();
            let pairs: Vec<String> = properties
                .map(|property| format!("{}: {}", property.name, property.value))
                .collect();
            format!("{{{}}}", pairs.join(", "))
        }
        ("null", _) => "null".into(),
        _ => object.description.as_ref().unwrap_or(&object.kind).clone(),
    }
}

/// The URL of the innermost script of the stack that came from a server.
fn script_url(trace: &StackTrace) -> String {
    let mut urls = trace.call_frames.iter().map(|frame| &frame.url);
    let url = urls.find(|url| url.starts_with("http"));
    url.cloned().unwrap_or_default()
}

fn format_stack(trace: &StackTrace) -> String {
    let mut stack = String::new();
    for frame in &trace.call_frames {
        let function = &frame.function_name;
        let line = frame.line_number + 1;
        let column = frame.column_number + 1;
        stack.push_str(&format!(
            "    at {function} ({}:{line}:{column})\n",
            frame.url
        ));
    }
    stack
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_shown_by_its_properties() {
        let json = r#"{"type":"object","preview":{"properties":[{"name":"id","value":"3"}]}}"#;
        assert_eq!(text_of(&serde_json::from_str(json).unwrap()), "{id: 3}");
    }

    #[test]
    fn a_stack_leaves_out_the_frames_of_the_runtime() {
        let mut details = ExceptionDetails::default();
        details.exception.description =
            Some("Error: no\n    at save (app.js:1:2)\n    at run (retap-runtime:3:4)".into());
        let (message, stack) = message_and_stack(&details);
        assert_eq!(message, "Error: no");
        assert_eq!(stack, "    at save (app.js:1:2)");
    }
}
