//! `verify RUN --audit`: is the log intact, and does what the run concluded follow from what it observed?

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

#[derive(Default)]
struct Ledger {
    checked: Checked,
    mismatches: Vec<Mismatch>,
    /// The run was judged by rules that have since changed.
    has_earlier_rules: bool,
    not_derived: Vec<Mismatch>,
    notes: Vec<String>,
    secrets_typed: usize,
    /// Derived once, when first needed.
    findings: Option<Vec<Finding>>,
}

/// Damage to the chain, a blob or a video is an error that names it.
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
    let (timeline, mut ledger) = (run.timeline(), Ledger::default());
    ledger.checked.events = run.events().len();
    ledger.has_earlier_rules = match run.concluded() {
        Some((rules, _)) => rules != checks::RULES_VERSION,
        None => run.manifest().format < FORMAT_VERSION,
    };
    for span in &timeline.steps {
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        steps::check(&run, span, &mut ledger)?;
    }
    check_screens(&run, &mut ledger)?;
    check_findings(&run, &mut ledger)?;
    let failed = timeline.steps.iter().find(|span| {
        span.result
            .is_some_and(|it| it.status == StepStatus::Failed)
    });
    if run.provenance().purpose == Purpose::Script
        && run.manifest().outcome == Some(Ending::Completed)
        && let Some(span) = failed
    {
        ledger.mismatch(Some(span.index), "the run's outcome", "completed", "failed");
    }
    if ledger.secrets_typed > 0 {
        ledger.notes.push(format!(
            "typed secrets were not read back, as the log lacks them: {}",
            ledger.secrets_typed
        ));
    }
    if !run.manifest().withheld.is_empty() {
        ledger.notes.push(format!(
            "network bodies withheld: {}",
            run.manifest().withheld.len()
        ));
    }
    ledger.conclude(&run)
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
}

impl Ledger {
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

    /// A conclusion that the rules for matching, judging or naming do not give. Those rules change between releases.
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
            outcome(recorded),
            outcome(derived),
        );
    }

    fn findings(&mut self, run: &Run) -> Result<&[Finding]> {
        let findings = self
            .findings
            .take()
            .map_or_else(|| checks::findings(run), Ok)?;
        Ok(self.findings.insert(findings))
    }

    fn conclude(mut self, run: &Run) -> Result<Audit> {
        let timeline = run.timeline();
        for mismatch in self.mismatches.iter_mut().chain(&mut self.not_derived) {
            mismatch.step_number = mismatch.step.and_then(|index| timeline.number_of(index));
        }
        if self.has_earlier_rules {
            self.notes.push(format!(
                "the run was judged by another release's rules; conclusions that today's do not give: {}",
                self.not_derived.len()
            ));
        }
        let steps = Verdict::of(run)?.steps;
        let primary_failure = self.mismatches.first().map(
            |Mismatch {
                 step,
                 subject,
                 recorded,
                 derived,
                 ..
             }| {
                let step = steps.iter().find(|listed| Some(listed.log_index) == *step);
                let message = format!(
                    "{subject}: the run recorded {recorded}, but its observations give {derived}"
                );
                PrimaryFailure {
                    failure: Failure::new(retap_store::FailureCode::AuditMismatch, message)
                        .comparing(recorded, derived),
                    step_index: step.map(|step| step.index),
                    screen_index: step.and_then(|step| step.screen_index),
                }
            },
        );
        Ok(Audit {
            status: if self.mismatches.is_empty() {
                Status::Passed
            } else {
                Status::Failed
            },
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

fn outcome(failure: Option<&Failure>) -> String {
    failure.map_or("a pass".into(), |failure| {
        format!("a failure ({})", failure.message)
    })
}

fn check_screens(run: &Run, ledger: &mut Ledger) -> Result<()> {
    for (_, screen) in run.screens() {
        let tree = run.tree(screen.tree)?;
        ledger.checked.screens += 1;
        let (name, subject) = (name::of(&tree), format!("screen {}", screen.index));
        if tree.location != screen.location {
            ledger.mismatch(None, &subject, &screen.location, tree.location);
        } else if name != screen.name {
            ledger.disagreement(
                None,
                &subject,
                format!("the name {:?}", screen.name),
                format!("{name:?}"),
            );
        }
    }
    Ok(())
}

fn check_findings(run: &Run, ledger: &mut Ledger) -> Result<()> {
    let recorded = match run.concluded() {
        Some((_, findings)) => findings,
        None if matches!(
            run.manifest().outcome,
            Some(Ending::Completed | Ending::Failed)
        ) =>
        {
            &[]
        }
        None => {
            ledger
                .notes
                .push("findings were not compared: the run stopped before it concluded any".into());
            return Ok(());
        }
    };
    let derived = ledger.findings(run)?.to_vec();
    ledger.checked.findings = derived.len();
    let named =
        |finding: &Finding| format!("{} {} {:?}", finding.severity, finding.kind, finding.title);
    for finding in &derived {
        let subject = format!("finding {}", finding.id);
        match recorded.iter().find(|known| known.id == finding.id) {
            Some(known)
                if named(known) == named(finding) && known.authority == finding.authority => {}
            known => ledger.disagreement(
                finding.step,
                &subject,
                known.map_or("nothing".into(), named),
                named(finding),
            ),
        }
    }
    for unfounded in recorded
        .iter()
        .filter(|known| !derived.iter().any(|finding| finding.id == known.id))
    {
        ledger.disagreement(
            unfounded.step,
            &format!("finding {}", unfounded.id),
            named(unfounded),
            "nothing",
        );
    }
    Ok(())
}
