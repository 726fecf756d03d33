//! The result of `chaos`: its findings, and a table of requests by faults.

use std::path::PathBuf;
use std::sync::Arc;

use retap_store::text::counted;
use retap_store::{Fault, FaultKind, Finding};
use schemars::JsonSchema;
use serde::Serialize;

use super::faults::FAULT_KINDS;
use super::plan::Trial;
use super::recording::Recording;
use super::search::{Cause, Searched, Verdict};
use crate::inspect::verdict::Status;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Chaos {
    /// `failed` if there is a finding that the baseline lacks, or if there were faults to try and none was tried.
    pub status: Status,
    pub headline: String,
    /// The ids of the recordings.
    pub runs: Vec<String>,
    /// How many forks ran, including those without a fault and those that confirmed a finding.
    pub forks: usize,
    pub duration_ms: u64,
    /// The time ran out before every fault was tried.
    pub timed_out: bool,
    pub counts: OutcomeCounts,
    pub findings: Vec<ChaosFinding>,
    pub requests: Vec<RequestRow>,
    /// The path of the page that shows all this.
    pub report: PathBuf,
}

/// How many cells of the table have each outcome.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutcomeCounts {
    pub handled: usize,
    pub broken: usize,
    pub not_tried: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChaosFinding {
    /// Its `step` and `screenIndex` refer to `bundle`.
    #[serde(flatten)]
    pub finding: Finding,
    /// The fault of the fork in `bundle`.
    pub fault: Fault,
    /// Each fault that showed it, in words.
    pub shown_by: Vec<String>,
    /// Its type, and the types of its consequences.
    pub symptoms: Vec<&'static str>,
    /// The baseline has it.
    pub known: bool,
    /// The fork that confirmed it.
    pub run_id: String,
    pub bundle: PathBuf,
    pub screenshot: Option<PathBuf>,
    /// A Flow that fails until it is fixed; absent if no `stub` can bring on the fault.
    pub flow: Option<PathBuf>,
}

/// A group of alike requests.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RequestRow {
    /// As in `GET /api/notes/*`.
    pub request: String,
    /// The origin of the app that sent them.
    pub app: String,
    /// One for each fault that can happen to them.
    pub faults: Vec<Cell>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Cell {
    pub fault: FaultKind,
    pub outcome: Outcome,
    /// The ids of the findings that the fault showed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// Why it was not tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// If a fault was tried in several ways, the last of these that one of them had counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Handled,
    NotTried,
    Broken,
}

impl OutcomeCounts {
    fn has_checked_nothing(self) -> bool {
        self.not_tried > 0 && self.handled + self.broken == 0
    }
}

impl Chaos {
    /// The findings are in the order of the causes, and have no files yet but their bundles.
    pub(super) fn of(
        recordings: &[Arc<Recording>],
        searched: &Searched,
        causes: &[Cause<'_>],
        report: PathBuf,
    ) -> Self {
        let findings: Vec<ChaosFinding> = causes
            .iter()
            .map(|cause| ChaosFinding::of(cause, searched))
            .collect();
        let requests = table(searched, causes);
        let mut counts = OutcomeCounts::default();
        for cell in requests.iter().flat_map(|row| &row.faults) {
            match cell.outcome {
                Outcome::Handled => counts.handled += 1,
                Outcome::Broken => counts.broken += 1,
                Outcome::NotTried => counts.not_tried += 1,
            }
        }
        let has_new_finding = findings.iter().any(|finding| !finding.known);
        let runs = recordings.iter().map(|recording| recording.run.id());
        Self {
            status: if has_new_finding || counts.has_checked_nothing() {
                Status::Failed
            } else {
                Status::Passed
            },
            headline: headline(&findings, counts, requests.len()),
            runs: runs.map(str::to_owned).collect(),
            forks: searched.forks,
            duration_ms: 0,
            timed_out: searched.has_timed_out,
            counts,
            findings,
            requests,
            report,
        }
    }

    /// The kinds of fault that the table has a cell for, in the order of its columns.
    pub fn columns(&self) -> Vec<FaultKind> {
        let mut kinds = FAULT_KINDS.to_vec();
        kinds.retain(|&kind| self.requests.iter().any(|row| row.cell(kind).is_some()));
        kinds
    }
}

fn headline(findings: &[ChaosFinding], counts: OutcomeCounts, requests: usize) -> String {
    if requests == 0 {
        return "Nothing to try: the app made no data request, loaded no script lazily and opened no socket".into();
    }
    if findings.is_empty() && counts.has_checked_nothing() {
        let faults = counted(counts.not_tried, "fault");
        return format!("Nothing was checked: {faults} could not be tried");
    }
    let mut found = match findings.len() {
        0 => "No finding".to_owned(),
        count => counted(count, "finding"),
    };
    let known = findings.iter().filter(|finding| finding.known).count();
    if known > 0 {
        found += &format!(" ({known} known)");
    }
    let tried = counted(counts.handled + counts.broken, "fault");
    let mut headline = format!("{found} from {tried} on {}", counted(requests, "request"));
    if counts.not_tried > 0 {
        headline += &format!("; {} not tried", counts.not_tried);
    }
    headline
}

impl ChaosFinding {
    fn of(cause: &Cause<'_>, searched: &Searched) -> Self {
        let mut shown_by = Vec::new();
        for (trial, verdict) in &searched.verdicts {
            if let Verdict::Broken(ids) = verdict
                && ids.iter().any(|id| cause.ids.contains(&id.as_str()))
                && !shown_by.contains(&trial.description())
            {
                shown_by.push(trial.description());
            }
        }
        let first = cause.first;
        Self {
            finding: Finding {
                occurrences: shown_by.len().max(1),
                ..first.sighting.finding.clone()
            },
            fault: first.trial.fault.clone(),
            shown_by,
            symptoms: first
                .sighting
                .kinds
                .iter()
                .map(|kind| kind.name())
                .collect(),
            known: cause.is_known,
            run_id: first.run.id().to_owned(),
            bundle: first.run.path().map(PathBuf::from).unwrap_or_default(),
            screenshot: None,
            flow: None,
        }
    }
}

impl RequestRow {
    pub fn cell(&self, kind: FaultKind) -> Option<&Cell> {
        self.faults.iter().find(|cell| cell.fault == kind)
    }

    fn add(&mut self, mut cell: Cell) {
        let Some(other) = self
            .faults
            .iter_mut()
            .find(|other| other.fault == cell.fault)
        else {
            self.faults.push(cell);
            return;
        };
        cell.findings.append(&mut other.findings);
        cell.findings.sort();
        cell.findings.dedup();
        if cell.outcome > other.outcome {
            *other = cell;
        } else {
            other.findings = cell.findings;
        }
    }
}

/// The rows are in the order in which the app first sent their requests.
fn table(searched: &Searched, causes: &[Cause<'_>]) -> Vec<RequestRow> {
    let mut verdicts: Vec<_> = searched.verdicts.iter().collect();
    verdicts.sort_by_key(|(trial, _)| (trial.recording.run.id(), trial.fault.request));
    let mut rows: Vec<RequestRow> = Vec::new();
    for (trial, verdict) in verdicts {
        let (app, request) = trial.row();
        let cell = cell_of(trial, verdict, causes);
        let mut earlier = rows.iter_mut();
        match earlier.find(|row| row.app == app && row.request == request) {
            Some(row) => row.add(cell),
            None => rows.push(RequestRow {
                request,
                app,
                faults: vec![cell],
            }),
        }
    }
    for row in &mut rows {
        let column_of = |cell: &Cell| FAULT_KINDS.iter().position(|&kind| kind == cell.fault);
        row.faults.sort_by_key(column_of);
    }
    rows
}

fn cell_of(trial: &Trial, verdict: &Verdict, causes: &[Cause<'_>]) -> Cell {
    let mut cell = Cell {
        fault: trial.fault.kind,
        outcome: Outcome::Handled,
        findings: Vec::new(),
        reason: None,
    };
    match verdict {
        Verdict::Handled => {}
        Verdict::NotTried(reason) => {
            cell.outcome = Outcome::NotTried;
            cell.reason = Some(reason.clone());
        }
        Verdict::Broken(ids) => {
            cell.outcome = Outcome::Broken;
            for cause in causes {
                if ids.iter().any(|id| cause.ids.contains(&id.as_str())) {
                    cell.findings.push(cause.first.sighting.finding.id.clone());
                }
            }
        }
    }
    cell
}
