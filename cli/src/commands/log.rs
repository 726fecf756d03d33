//! `log`: its arguments, and how its result is shown.

use retap_engine::support::Context;
use retap_store::{EventKind, Hash, LoggedEvent, Result, Signal, StepNumbers};
use serde::Serialize;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Print a run's events
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap log latest --json | jq '.events[] | select(.kind == \"exception\")'"
)]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file
    #[arg(default_value = "latest")]
    run: String,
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
        output.show(&Log {
            run_id: run.id(),
            head: run.manifest().head,
            events: run.events(),
        })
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
                .line(summary(&event.kind, &mut numbers));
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
