//! Console lines, uncaught exceptions and dialogs, as signals.

use retap_store::{DialogAnswer, Signal};

use super::allowance::Allowance;
use super::connection::parse;
use super::protocol::{ConsoleCalled, ExceptionDetails, RemoteObject, StackTrace};
use crate::driver::Feed;

/// How many characters of one text are kept.
const MAX_TEXT: usize = 8000;
/// What an event takes up beside its text.
const EVENT_BYTES: usize = 200;

pub(super) struct Console {
    lines: Allowance,
    exceptions: Allowance,
    dialogs: Allowance,
}

impl Default for Console {
    fn default() -> Self {
        let allowance = |what| Allowance::new(what, 1000, 8 << 20, 8 << 10);
        Self {
            lines: allowance("console lines"),
            exceptions: allowance("exceptions"),
            dialogs: allowance("dialogs"),
        }
    }
}

impl Console {
    pub fn renew(&mut self) {
        [&mut self.lines, &mut self.exceptions, &mut self.dialogs]
            .into_iter()
            .for_each(Allowance::renew);
    }

    pub fn answered(&mut self, feed: &Feed, message: &str, dialog: DialogAnswer) {
        let message = shortened(feed, message);
        if self.dialogs.admits(feed, EVENT_BYTES + message.len()) {
            feed.signal(Signal::Dialog { message, dialog });
        }
    }

    pub fn called(&mut self, feed: &Feed, call: ConsoleCalled) {
        let level = match call.kind.as_str() {
            "debug" | "info" | "warning" | "error" => call.kind.as_str(),
            "assert" => "error",
            _ => "log",
        };
        let text = shortened(
            feed,
            &call.args.iter().map(text_of).collect::<Vec<_>>().join(" "),
        );
        if self.lines.admits(feed, EVENT_BYTES + text.len()) {
            feed.signal(Signal::Console {
                level: level.to_owned(),
                text,
                url: source_of(&call.stack_trace),
            });
        }
    }

    pub fn thrown(&mut self, feed: &Feed, details: ExceptionDetails) {
        let described = Some(text_of(&details.exception))
            .filter(|text| !text.is_empty())
            .unwrap_or(details.text);
        let (message, stack) = match described.split_once("\n    at ") {
            Some((message, frames)) => (message, format!("    at {frames}")),
            None => (described.as_str(), stack_of(&details.stack_trace)),
        };
        let stack: Vec<_> = stack
            .lines()
            .filter(|frame| !frame.contains("retap-runtime"))
            .collect();
        let url = Some(details.url)
            .filter(|url| url.starts_with("http"))
            .unwrap_or_else(|| source_of(&details.stack_trace));
        let (message, stack) = (shortened(feed, message), shortened(feed, &stack.join("\n")));
        if self
            .exceptions
            .admits(feed, EVENT_BYTES + message.len() + stack.len())
        {
            feed.signal(Signal::Exception {
                message,
                stack,
                url,
            });
        }
    }
}

/// Secrets go first, since one that is cut in two would no longer be found.
fn shortened(feed: &Feed, text: &str) -> String {
    let secrets = feed.recorder.secrets();
    let concealed = secrets.redact_text(text);
    secrets
        .scrub_beginnings(&concealed)
        .chars()
        .take(MAX_TEXT)
        .collect()
}

fn text_of(object: &RemoteObject) -> String {
    match (&object.value, &object.preview) {
        (Some(value), _) => parse::<String>(value).unwrap_or_else(|_| value.get().to_owned()),
        (None, Some(preview)) if object.subtype == "array" => {
            format!(
                "[{}]",
                preview
                    .properties
                    .iter()
                    .map(|it| it.value.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        (None, Some(preview)) if object.subtype.is_empty() => {
            format!(
                "{{{}}}",
                preview
                    .properties
                    .iter()
                    .map(|it| format!("{}: {}", it.name, it.value))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        _ if object.subtype == "null" => "null".into(),
        _ => object
            .description
            .clone()
            .unwrap_or_else(|| object.kind.clone()),
    }
}

fn source_of(trace: &StackTrace) -> String {
    trace
        .call_frames
        .iter()
        .map(|frame| &frame.url)
        .find(|url| url.starts_with("http"))
        .cloned()
        .unwrap_or_default()
}

fn stack_of(trace: &StackTrace) -> String {
    let frames = trace.call_frames.iter();
    frames
        .map(|it| {
            format!(
                "    at {} ({}:{}:{})\n",
                it.function_name,
                it.url,
                it.line_number + 1,
                it.column_number + 1
            )
        })
        .collect()
}
