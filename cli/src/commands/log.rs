//! `log`: its arguments, and how its result is shown.

use std::io::{self, IsTerminal, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_engine::support::Context;
use retap_replay::inspect::body;
use retap_store::text::counted;
use retap_store::{
    Error, EventKind, FailureCode, Hash, LoggedEvent, Result, Run, Signal, StepNumbers,
};
use serde::Serialize;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Print a run's events, or one recorded body
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  retap log latest --json | jq '.events[] | select(.kind == \"exception\")'\n  retap log latest --body 57 > orders.json"
)]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file
    #[arg(default_value = "latest")]
    run: String,
    /// Print the body of event N: a request, a response, a socket's message or a file
    #[arg(long, value_name = "N")]
    body: Option<u64>,
}

/// A body as text or, if it is binary, in Base64.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    run_id: &'a str,
    seq: u64,
    bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Log<'a> {
    run_id: &'a str,
    head: Hash,
    events: &'a [LoggedEvent],
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let run = context.catalogue.open(&self.run)?;
        if let Some(seq) = self.body {
            return print_body(&run, seq, output);
        }
        output.show(&Log {
            run_id: run.id(),
            head: run.manifest().head,
            events: run.events(),
        })
    }
}

/// A pipe or a file gets the bytes as they are. A terminal gets them escaped, since they came from the app.
fn print_body(run: &Run, seq: u64, output: Output) -> Result<u8> {
    let bytes = body::read(run, seq)?;
    if !output.json && !io::stdout().is_terminal() {
        write_unchanged(&bytes)?;
        return Ok(0);
    }
    let text = body::as_text(&bytes);
    output.show(&Body {
        run_id: run.id(),
        seq,
        bytes: bytes.len(),
        text,
        base64: text.is_none().then(|| STANDARD.encode(&bytes)),
    })
}

fn write_unchanged(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // After a broken pipe, a reader such as `head` has all that it wants.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            let message = format!("cannot write to stdout: {cause}");
            Err(Error::environment(FailureCode::OutputFailed, message)
                .hint("free some space, or send the output elsewhere"))
        }
        _ => Ok(()),
    }
}

impl Present for Body<'_> {
    fn present(&self, out: &mut Terminal) {
        let Some(text) = self.text else {
            let size = counted(self.bytes, "byte");
            let note = format!("{size} of binary data; redirect the output to a file to get it");
            out.styled(Tone::Faint, note).end();
            return;
        };
        for line in text.lines() {
            out.line(line.replace('\t', "    "));
        }
    }
}

impl Present for Log<'_> {
    fn present(&self, out: &mut Terminal) {
        let mut numbers = StepNumbers::default();
        for event in self.events {
            let prefix = format!(
                "{:>5} {} {:>8.3}s ",
                event.seq,
                event.id.short(),
                event.at_ms as f64 / 1000.0
            );
            out.styled(Tone::Faint, prefix)
                .plain(summary(&event.kind, &mut numbers));
            if event.kind.network_body().is_some() {
                out.styled(Tone::Faint, format_args!("  (--body {})", event.seq));
            }
            out.end();
        }
    }
}

/// Describes the common kinds of event in words, and any other as JSON.
fn summary(kind: &EventKind, numbers: &mut StepNumbers) -> String {
    match kind {
        EventKind::Started(started) => {
            let provenance = &started.provenance;
            format!(
                "started {} {} on {}",
                provenance.purpose, provenance.target, provenance.build
            )
        }
        EventKind::Step { step, .. } => match numbers.assign(step) {
            Some(number) => format!("step {number}: {}", step.action),
            None => step.action.to_string(),
        },
        EventKind::Result(result) => {
            let status = format!("{:?}", result.status).to_lowercase();
            match &result.failure {
                Some(failure) => format!("{status}: {}: {}", failure.code, failure.message),
                None => status,
            }
        }
        EventKind::Observation { tree } => format!("observation {}", tree.short()),
        EventKind::Idle(sample) if sample.busy.is_empty() => "idle".into(),
        EventKind::Idle(sample) => format!("busy: {}", sample.busy.join(", ")),
        EventKind::Screen(screen) => format!("screen {}: {}", screen.index, screen.name),
        EventKind::Findings { findings, .. } => format!("findings: {}", findings.len()),
        EventKind::Signal(Signal::Request(sent)) => {
            format!("request {}: {} {}", sent.request, sent.method, sent.url)
        }
        EventKind::Signal(Signal::Response(response)) => {
            format!("response {}: {}", response.request, response.status)
        }
        EventKind::Signal(Signal::Console { level, text, .. }) => {
            format!("console {level}: {text}")
        }
        other => serde_json::to_string(other).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_cannot_act_on_a_terminal() {
        let body = Body {
            run_id: "",
            seq: 0,
            bytes: 0,
            text: Some("a\x1b[2J\r\n\tb\rc"),
            base64: None,
        };
        let mut out = Terminal::default();
        body.present(&mut out);
        assert_eq!(out.text, "a\\u{1b}[2J\n    b\\rc\n");
    }
}
