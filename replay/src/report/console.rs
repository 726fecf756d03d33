//! A step's console: what the app logged, and what else it did that has no request.

use retap_store::text::clip;
use retap_store::{Signal, StepSpan};
use serde::Serialize;

use super::steps::MAX_TEXT;

#[derive(Serialize)]
pub(super) struct ConsoleLine {
    level: String,
    pub text: String,
}

impl ConsoleLine {
    pub fn all_in(span: &StepSpan<'_>) -> impl Iterator<Item = Self> {
        span.signals().filter_map(|(_, signal)| Self::of(signal))
    }

    pub fn is_error(&self) -> bool {
        self.level == "error"
    }

    fn of(signal: &Signal) -> Option<Self> {
        let (level, text) = match signal {
            Signal::Console { level, text, .. } => (level.as_str(), text.clone()),
            Signal::Exception { message, stack, .. } if stack.contains(message) => {
                ("error", stack.clone())
            }
            Signal::Exception { message, stack, .. } => ("error", format!("{message}\n{stack}")),
            Signal::Crash { message, detail } => ("error", format!("{message}\n{detail}")),
            Signal::Log(line) => {
                let is_error = ["E", "F"].contains(&line.level.as_str());
                let level = if is_error {
                    "error"
                } else {
                    line.level.as_str()
                };
                (level, format!("{}: {}", line.tag, line.text))
            }
            Signal::Dialog { message, .. } => ("dialog", message.clone()),
            Signal::Transient { text } => ("message", text.clone()),
            Signal::Download { name, .. } => ("download", name.clone()),
            Signal::TabOpened { url } => ("new tab", url.clone()),
            Signal::NavigationBlocked { url } => ("held back", url.clone()),
            Signal::Dropped { what } => ("warning", format!("not all were kept: {what}")),
            _ => return None,
        };
        Some(Self {
            level: level.to_owned(),
            text: clip(text.trim_end(), MAX_TEXT),
        })
    }
}
