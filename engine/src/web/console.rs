//! Console lines and uncaught exceptions, as signals.

use retap_store::Signal;

use super::connection::parse;
use super::protocol::{ConsoleCalled, ExceptionDetails, RemoteObject, StackTrace};
use crate::Feed;

/// How many of each are kept between two inputs, and how many characters of one.
const MAX_SIGNALS: usize = 1000;
const MAX_TEXT: usize = 8000;

#[derive(Default)]
pub(super) struct Console {
    lines: usize,
    exceptions: usize,
}

impl Console {
    pub fn called(&mut self, feed: &Feed, call: ConsoleCalled) {
        let level = match call.kind.as_str() {
            "debug" | "info" | "warning" | "error" => call.kind.as_str(),
            "assert" => "error",
            _ => "log",
        };
        if admits(feed, &mut self.lines, "console lines") {
            let text = shortened(feed, &call.args.iter().map(text_of).collect::<Vec<_>>().join(" "));
            feed.signal(Signal::Console { level: level.to_owned(), text, url: source_of(&call.stack_trace) });
        }
    }

    pub fn thrown(&mut self, feed: &Feed, details: ExceptionDetails) {
        if !admits(feed, &mut self.exceptions, "exceptions") {
            return;
        }
        let described = Some(text_of(&details.exception)).filter(|text| !text.is_empty()).unwrap_or(details.text);
        let (message, stack) = match described.split_once("\n    at ") {
            Some((message, frames)) => (message, format!("    at {frames}")),
            None => (described.as_str(), stack_of(&details.stack_trace)),
        };
        let stack: Vec<_> = stack.lines().filter(|frame| !frame.contains("retap-runtime")).collect();
        let url =
            Some(details.url).filter(|url| url.starts_with("http")).unwrap_or_else(|| source_of(&details.stack_trace));
        feed.signal(Signal::Exception {
            message: shortened(feed, message),
            stack: shortened(feed, &stack.join("\n")),
            url,
        });
    }
}

fn admits(feed: &Feed, count: &mut usize, what: &str) -> bool {
    *count += 1;
    if *count == MAX_SIGNALS + 1 {
        feed.signal(Signal::Dropped { what: format!("{what} beyond {MAX_SIGNALS} in one step") });
    }
    *count <= MAX_SIGNALS
}

/// Secrets go first, since one that is cut in two would no longer be found.
fn shortened(feed: &Feed, text: &str) -> String {
    feed.recorder.secrets().conceal_text(text).chars().take(MAX_TEXT).collect()
}

fn text_of(object: &RemoteObject) -> String {
    match (&object.value, &object.preview) {
        (Some(value), _) => parse::<String>(value).unwrap_or_else(|_| value.get().to_owned()),
        (None, Some(preview)) if object.subtype == "array" => {
            format!("[{}]", preview.properties.iter().map(|it| it.value.as_str()).collect::<Vec<_>>().join(", "))
        }
        (None, Some(preview)) if object.subtype.is_empty() => {
            format!(
                "{{{}}}",
                preview.properties.iter().map(|it| format!("{}: {}", it.name, it.value)).collect::<Vec<_>>().join(", ")
            )
        }
        _ if object.subtype == "null" => "null".into(),
        _ => object.description.clone().unwrap_or_else(|| object.kind.clone()),
    }
}

fn source_of(trace: &StackTrace) -> String {
    trace.call_frames.iter().map(|frame| &frame.url).find(|url| url.starts_with("http")).cloned().unwrap_or_default()
}

fn stack_of(trace: &StackTrace) -> String {
    let frames = trace.call_frames.iter();
    frames
        .map(|it| format!("    at {} ({}:{}:{})\n", it.function_name, it.url, it.line_number + 1, it.column_number + 1))
        .collect()
}
