//! Summarises what the app did between two replies, beyond what its screen shows.

use std::collections::HashMap;

use retap_store::text::clip;
use retap_store::{DialogAnswer, EventKind, LoggedEvent, Signal};

const MAX_LISTED: usize = 4;
const MAX_QUOTE_LENGTH: usize = 140;

/// Reads a session's log piece by piece, and remembers the requests that are still open.
#[derive(Default)]
pub(super) struct ActivityReader {
    /// The `seq` of the first event that has not been read.
    pub next_seq: u64,
    /// The method and URL of each request that is still unanswered.
    pending: HashMap<u64, (String, String)>,
}

/// The lines for `AppText::problems` and `AppText::events`.
#[derive(Default)]
pub(super) struct Activity {
    pub problems: Vec<String>,
    pub events: Vec<String>,
}

impl ActivityReader {
    pub fn read(&mut self, events: &[LoggedEvent]) -> Activity {
        let mut activity = Activity::default();
        for event in events {
            self.next_seq = event.seq + 1;
            match &event.kind {
                EventKind::Signal(signal) => {
                    if let Some(problem) = self.problem(signal) {
                        activity.problems.push(problem);
                    }
                    if let Some(line) = describe_event(signal) {
                        activity.events.push(line);
                    }
                }
                EventKind::Intent {
                    target: Some(aimed),
                    ..
                } => {
                    if let Some(note) = &aimed.partial_match {
                        activity.events.push(note.clone());
                    }
                }
                EventKind::ModelAnswer(answer) if answer.holds => {
                    activity.events.push(format!(
                        "model-observed, so no proof: {}",
                        quoted(&answer.reason)
                    ));
                }
                _ => {}
            }
        }
        Activity {
            problems: condensed(activity.problems),
            events: condensed(activity.events),
        }
    }

    fn problem(&mut self, signal: &Signal) -> Option<String> {
        match signal {
            Signal::Request(request) => {
                // The browser asks for an icon whether or not the page has one.
                if !request.url.ends_with("/favicon.ico") {
                    self.pending.insert(
                        request.request,
                        (request.method.clone(), request.url.clone()),
                    );
                }
                None
            }
            Signal::Response(response) => {
                let (method, url) = self.pending.remove(&response.request)?;
                if response.status < 400 {
                    return None;
                }
                Some(format!(
                    "{method} {} answered {}",
                    quoted(&url),
                    response.status
                ))
            }
            Signal::RequestFailed {
                request,
                error,
                cancelled,
                ..
            } => {
                let (method, url) = self.pending.remove(request)?;
                if *cancelled {
                    return None;
                }
                Some(format!(
                    "{method} {} failed: {}",
                    quoted(&url),
                    quoted(error)
                ))
            }
            Signal::Exception { message, .. } => Some(format!("exception {}", quoted(message))),
            Signal::Crash { message, .. } => Some(format!("crash {}", quoted(message))),
            _ => None,
        }
    }
}

fn describe_event(signal: &Signal) -> Option<String> {
    let line = match signal {
        Signal::Dialog {
            message,
            dialog: DialogAnswer::Accept,
        } => format!("accepted the dialog {}", quoted(message)),
        Signal::Dialog { message, .. } => format!("dismissed the dialog {}", quoted(message)),
        Signal::Transient { text } => format!("briefly showed {}", quoted(text)),
        Signal::Download { name, .. } => format!("downloaded {}", quoted(name)),
        Signal::TabOpened { url } => format!("opened a tab at {}", quoted(url)),
        Signal::TabClosed => "closed the tab".into(),
        Signal::FileChooser => "asked for a file, which `upload` gives".into(),
        // The browser repeats each failed request on the console.
        Signal::Console { level, text, .. }
            if level == "error" && !text.starts_with("Failed to load resource") =>
        {
            format!("console error {}", quoted(text))
        }
        _ => return None,
    };
    Some(line)
}

fn quoted(text: &str) -> String {
    format!("{:?}", clip(text, MAX_QUOTE_LENGTH))
}

/// Merges repeated lines, and keeps only the first few distinct ones.
fn condensed(lines: Vec<String>) -> Vec<String> {
    let mut counts: Vec<(String, usize)> = Vec::new();
    let mut omitted = 0;
    for line in lines {
        if let Some((_, count)) = counts.iter_mut().find(|(known, _)| *known == line) {
            *count += 1;
        } else if counts.len() < MAX_LISTED {
            counts.push((line, 1));
        } else {
            omitted += 1;
        }
    }
    let mut summary = Vec::new();
    for (line, count) in counts {
        if count > 1 {
            summary.push(format!("{line} ({count} times)"));
        } else {
            summary.push(line);
        }
    }
    if omitted > 0 {
        summary.push(format!("… {omitted} more in the log"));
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_counted_and_lines_past_the_limit_are_summed_up() {
        let lines = ["a", "b", "c", "d", "e", "a", "e"].map(String::from);
        assert_eq!(
            condensed(lines.into()),
            ["a (2 times)", "b", "c", "d", "… 2 more in the log"]
        );
    }
}
