//! What the app did between two results, beyond what its screen shows.

use std::collections::HashMap;

use retap_store::text::clip;
use retap_store::{DialogAnswer, EventKind, Logged, Signal};

const MAX_LISTED: usize = 4;
const WIDTH: usize = 140;

#[derive(Default)]
pub(super) struct Notices {
    /// The `seq` of the first event that has not been read.
    pub next: u64,
    /// The method and URL of each request that is still unanswered.
    pending: HashMap<u64, (String, String)>,
}

#[derive(Default)]
pub(super) struct News {
    pub problems: Vec<String>,
    pub events: Vec<String>,
}

impl Notices {
    pub fn read(&mut self, events: &[Logged]) -> News {
        let mut news = News::default();
        for event in events {
            self.next = event.seq + 1;
            match &event.kind {
                EventKind::Signal(signal) => {
                    news.problems.extend(self.problem(signal));
                    news.events.extend(happening(signal));
                }
                EventKind::Intent {
                    target: Some(aimed),
                    ..
                } => news.events.extend(aimed.partial_match.clone()),
                EventKind::ModelAnswer(answer) if answer.holds => {
                    news.events.push(format!(
                        "model-observed, so no proof: {}",
                        quoted(&answer.reason)
                    ));
                }
                _ => {}
            }
        }
        News {
            problems: condensed(news.problems),
            events: condensed(news.events),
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
                (response.status >= 400)
                    .then(|| format!("{method} {} answered {}", quoted(&url), response.status))
            }
            Signal::RequestFailed {
                request,
                error,
                cancelled,
            } => {
                let (method, url) = self.pending.remove(request)?;
                (!cancelled).then(|| format!("{method} {} failed: {}", quoted(&url), quoted(error)))
            }
            Signal::Exception { message, .. } => Some(format!("exception {}", quoted(message))),
            Signal::Crash { message, .. } => Some(format!("crash {}", quoted(message))),
            _ => None,
        }
    }
}

fn happening(signal: &Signal) -> Option<String> {
    Some(match signal {
        Signal::Dialog {
            message,
            dialog: DialogAnswer::Accept,
        } => format!("accepted the dialog {}", quoted(message)),
        Signal::Dialog { message, .. } => format!("dismissed the dialog {}", quoted(message)),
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
    })
}

fn quoted(text: &str) -> String {
    format!("{:?}", clip(text, WIDTH))
}

fn condensed(lines: Vec<String>) -> Vec<String> {
    let (mut listed, mut others): (Vec<(String, usize)>, usize) = (Vec::new(), 0);
    for line in lines {
        match listed.iter().position(|(known, _)| *known == line) {
            Some(position) => listed[position].1 += 1,
            None if listed.len() < MAX_LISTED => listed.push((line, 1)),
            None => others += 1,
        }
    }
    let counted = |(line, count)| {
        if count > 1 {
            format!("{line} ({count} times)")
        } else {
            line
        }
    };
    listed
        .into_iter()
        .map(counted)
        .chain((others > 0).then(|| format!("… {others} more in the log")))
        .collect()
}
