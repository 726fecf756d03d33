//! `verify RUN --audit`: checks that a log is intact, and that what the run concluded follows from
//! what it observed.
//!
//! This file checks the screens, the findings and the outcome of the run. `steps` checks each
//! step's locators and assertion, and `inputs` checks the inputs that the step sent.

mod inputs;
mod steps;

use retap_engine::checks;
use retap_engine::screen::name;
use retap_engine::support::Context;
use retap_store::{
    Ending, Error, FORMAT_VERSION, Failure, FailureCode, Finding, Hash, Provenance, Purpose,
    Result, Run, StepSpan, StepStatus,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::verdict::{PrimaryFailure, Status, StepVerdict, Verdict};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// Whether the log holds up. A run that failed can pass its audit.
    pub status: Status,
    pub run_id: String,
    pub provenance: Provenance,
    pub head: Hash,
    /// The steps with the results that the run recorded.
    pub steps: Vec<StepVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary_failure: Option<PrimaryFailure>,
    pub mismatches: Vec<Mismatch>,
    /// For a run that an earlier retap judged by other rules: the conclusions that today's rules do not give.
    pub not_derived: Vec<Mismatch>,
    pub checked: Checked,
    /// What could not be checked, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Checked {
    pub events: usize,
    pub screens: usize,
    pub locators: usize,
    /// Inputs that followed an aim, and steps that failed because none could.
    pub aims: usize,
    /// Typed texts that were read back from their fields.
    pub texts: usize,
    pub assertions: usize,
    pub findings: usize,
}

/// A conclusion that does not follow from the observations.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Mismatch {
    /// The index in the log of the step that it belongs to.
    pub step: Option<usize>,
    /// That step's number as people see it.
    #[serde(rename = "stepNumber")]
    pub step_number: Option<usize>,
    pub subject: String,
    pub recorded: String,
    pub derived: String,
}

/// What an audit has checked and found so far.
#[derive(Default)]
struct AuditState {
    checked: Checked,
    mismatches: Vec<Mismatch>,
    /// Whether the run was judged by rules that have since changed.
    has_earlier_rules: bool,
    not_derived: Vec<Mismatch>,
    notes: Vec<String>,
    secrets_typed: usize,
    /// The findings that the current rules derive from the run, computed on first use.
    findings: Option<Vec<Finding>>,
}

/// Audits a run. Damage to the hash chain, a blob or a video is returned as an error that names it.
pub fn check(context: &Context, run: &str) -> Result<Audit> {
    let run = context.catalogue.open(run)?;
    if run.path().is_none() && run.ended().is_none() {
        return Err(Error::input(
            FailureCode::RunNotSealed,
            format!("run {} has not ended", run.id()),
        )
        .hint("wait for it to end"));
    }
    run.verify()?;
    let timeline = run.timeline();
    let mut state = AuditState::default();
    state.checked.events = run.events().len();
    state.has_earlier_rules = match run.recorded_findings() {
        Some((rules, _)) => rules != checks::RULES_VERSION,
        None => run.manifest().format < FORMAT_VERSION,
    };
    for span in &timeline.steps {
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        steps::check(&run, span, &mut state)?;
    }
    check_screens(&run, &mut state)?;
    check_findings(&run, &mut state)?;
    check_outcome(&run, &timeline.steps, &mut state);
    state.add_closing_notes(&run);
    state.into_audit(&run)
}

impl Mismatch {
    fn new(step: Option<usize>, subject: &str, recorded: String, derived: String) -> Self {
        Self {
            step,
            step_number: None,
            subject: subject.into(),
            recorded,
            derived,
        }
    }

    fn to_failure(&self, steps: &[StepVerdict]) -> PrimaryFailure {
        let Self {
            subject,
            recorded,
            derived,
            ..
        } = self;
        let message =
            format!("{subject}: the run recorded {recorded}, but its observations give {derived}");
        let step = steps.iter().find(|step| Some(step.log_index) == self.step);
        PrimaryFailure {
            failure: Failure::new(FailureCode::AuditMismatch, message).comparing(recorded, derived),
            step_index: step.map(|step| step.index),
            screen_index: step.and_then(|step| step.screen_index),
        }
    }
}

impl AuditState {
    /// Records a contradiction within the log, which fails the audit whatever the rules are.
    fn mismatch(
        &mut self,
        step: Option<usize>,
        subject: &str,
        recorded: impl Into<String>,
        derived: impl Into<String>,
    ) {
        self.mismatches.push(Mismatch::new(
            step,
            subject,
            recorded.into(),
            derived.into(),
        ));
    }

    /// Records a conclusion that the current rules for matching, judging or naming do not give.
    /// Those rules change between releases, so this fails the audit only if the run used the
    /// current ones.
    fn disagreement(
        &mut self,
        step: Option<usize>,
        subject: &str,
        recorded: impl Into<String>,
        derived: impl Into<String>,
    ) {
        let mismatch = Mismatch::new(step, subject, recorded.into(), derived.into());
        if self.has_earlier_rules {
            self.not_derived.push(mismatch);
        } else {
            self.mismatches.push(mismatch);
        }
    }

    fn outcomes_differ(
        &mut self,
        span: &StepSpan<'_>,
        recorded: Option<&Failure>,
        derived: Option<&Failure>,
    ) {
        self.disagreement(
            Some(span.index),
            &span.step.action.to_string(),
            describe_outcome(recorded),
            describe_outcome(derived),
        );
    }

    fn findings(&mut self, run: &Run) -> Result<&[Finding]> {
        let findings = match self.findings.take() {
            Some(findings) => findings,
            None => checks::findings(run)?,
        };
        Ok(self.findings.insert(findings))
    }

    /// Notes what could not be checked.
    fn add_closing_notes(&mut self, run: &Run) {
        if self.secrets_typed > 0 {
            self.notes.push(format!(
                "typed secrets were not read back, as the log lacks them: {}",
                self.secrets_typed
            ));
        }
        let withheld = run.manifest().withheld.len();
        if withheld > 0 {
            self.notes
                .push(format!("network bodies withheld: {withheld}"));
        }
        if self.has_earlier_rules {
            self.notes.push(format!(
                "the run was judged by another release's rules; conclusions that differ under today's: {}",
                self.not_derived.len()
            ));
        }
    }

    fn into_audit(mut self, run: &Run) -> Result<Audit> {
        let timeline = run.timeline();
        for mismatch in self.mismatches.iter_mut().chain(&mut self.not_derived) {
            mismatch.step_number = mismatch.step.and_then(|index| timeline.number_of(index));
        }
        let steps = Verdict::of(run)?.steps;
        let primary_failure = self
            .mismatches
            .first()
            .map(|mismatch| mismatch.to_failure(&steps));
        let status = if self.mismatches.is_empty() {
            Status::Passed
        } else {
            Status::Failed
        };
        Ok(Audit {
            status,
            run_id: run.id().to_owned(),
            provenance: run.provenance().clone(),
            head: run.manifest().head,
            steps,
            primary_failure,
            mismatches: self.mismatches,
            not_derived: self.not_derived,
            checked: self.checked,
            notes: self.notes,
        })
    }
}

fn describe_outcome(failure: Option<&Failure>) -> String {
    match failure {
        Some(failure) => format!("a failure ({})", failure.message),
        None => "a pass".to_owned(),
    }
}

/// Checks that a script's run did not end as completed although one of its steps failed.
fn check_outcome(run: &Run, steps: &[StepSpan<'_>], state: &mut AuditState) {
    if run.provenance().purpose != Purpose::Script
        || run.manifest().outcome != Some(Ending::Completed)
    {
        return;
    }
    let has_failed = |span: &&StepSpan<'_>| {
        span.result
            .is_some_and(|result| result.status == StepStatus::Failed)
    };
    if let Some(span) = steps.iter().find(has_failed) {
        state.mismatch(Some(span.index), "the run's outcome", "completed", "failed");
    }
}

/// Checks each screen's location and name against its tree.
fn check_screens(run: &Run, state: &mut AuditState) -> Result<()> {
    for (_, screen) in run.screens() {
        let tree = run.tree(screen.tree)?;
        state.checked.screens += 1;
        let name = name::of(&tree);
        let subject = format!("screen {}", screen.index);
        if tree.location != screen.location {
            state.mismatch(None, &subject, &screen.location, tree.location);
        } else if name != screen.name {
            state.disagreement(
                None,
                &subject,
                format!("the name {:?}", screen.name),
                format!("{name:?}"),
            );
        }
    }
    Ok(())
}

/// Checks that the recorded findings are exactly those that the log gives.
fn check_findings(run: &Run, state: &mut AuditState) -> Result<()> {
    let reached_end = matches!(
        run.manifest().outcome,
        Some(Ending::Completed | Ending::Failed)
    );
    let recorded = match run.recorded_findings() {
        Some((_, findings)) => findings,
        None if reached_end => &[],
        None => {
            let note = "findings were not compared: the run stopped before it concluded any";
            state.notes.push(note.to_owned());
            return Ok(());
        }
    };
    let derived = state.findings(run)?.to_vec();
    state.checked.findings = derived.len();
    for finding in &derived {
        let description = describe_finding(finding);
        let as_recorded = recorded.iter().find(|other| other.id == finding.id);
        let is_same = as_recorded.is_some_and(|other| {
            describe_finding(other) == description && other.authority == finding.authority
        });
        if !is_same {
            let subject = format!("finding {}", finding.id);
            let as_recorded = as_recorded.map_or("nothing".into(), describe_finding);
            state.disagreement(finding.step, &subject, as_recorded, description);
        }
    }
    for finding in recorded {
        if !derived.iter().any(|other| other.id == finding.id) {
            let subject = format!("finding {}", finding.id);
            state.disagreement(finding.step, &subject, describe_finding(finding), "nothing");
        }
    }
    Ok(())
}

fn describe_finding(finding: &Finding) -> String {
    format!("{} {} {:?}", finding.severity, finding.kind, finding.title)
}
