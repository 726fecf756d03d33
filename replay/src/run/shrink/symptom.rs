//! The failure that shrinking must preserve, and the test of whether a replay shows it.

use retap_engine::checks;
use retap_engine::screen::page::Page;
use retap_engine::screen::state::Routes;
use retap_engine::screen::volatile::{mask, stable_form};
use retap_store::{
    Action, Error, FailureCode, Finding, Result, Run, Step, StepSpan, StepStatus, SurfaceId,
};

/// The types of finding that only restate a step's failure.
const STEP_FINDINGS: [&str; 2] = ["flow_assertion_failed", "auth_failed"];
const MAX_FINDINGS_LISTED: usize = 12;

pub(super) struct Symptom {
    pub title: String,
    pub finding: Option<Finding>,
    pub surface: SurfaceId,
    /// How many of the run's steps lead up to the failure.
    pub end: usize,
    /// The step that fails for as long as the bug exists.
    pub failing_step: Step,
    /// The path of the page on which that step fails.
    pub page: Option<String>,
    /// How the step failed, if the symptom is a failed step and not a finding.
    failure: Option<FailureSignature>,
}

/// What two step failures must share to count as the same.
#[derive(PartialEq)]
struct FailureSignature {
    code: FailureCode,
    actual: Option<String>,
    /// The screen's route and name. They count because an assertion fails on most other screens
    /// too.
    screen: Option<(String, String)>,
}

impl FailureSignature {
    fn of(run: &Run, span: &StepSpan<'_>) -> Option<Self> {
        let failure = span.result?.failure.as_ref()?;
        let actual = failure.actual.as_deref();
        let screen = run.timeline().screen_after(span).map(|screen| {
            let route = Routes::default().template(&screen.location).path;
            (route, stable_form(&screen.name))
        });
        Some(Self {
            code: failure.code.clone(),
            actual: actual.map(|actual| mask(actual).into_owned()),
            screen,
        })
    }
}

impl Symptom {
    /// Chooses the failure to preserve. `query` is a finding's id, a prefix of one, or a type.
    ///
    /// Without a query, it is the first failed step, or else the most severe finding.
    pub fn of(run: &Run, query: Option<&str>) -> Result<Self> {
        let timeline = run.timeline();
        let findings = checks::findings(run)?;
        let failed_step = timeline.steps.iter().find(|span| {
            span.result
                .is_some_and(|result| result.status == StepStatus::Failed)
        });
        let finding = match query {
            Some(query) => Some(find_one(&findings, query)?),
            None => default_finding(&findings, failed_step)?,
        };
        let span = match finding {
            Some(finding) => finding.step.and_then(|index| timeline.steps.get(index)),
            None => failed_step,
        };
        let Some(span) = span else {
            let message = format!("run {} has no finding and no failed step", run.id());
            return Err(Error::input(FailureCode::NothingToShrink, message).hint(
                "give a run that shows a failure; `retap runs list` shows the project's runs",
            ));
        };
        match finding {
            Some(finding) if !STEP_FINDINGS.contains(&finding.kind.as_str()) => {
                Ok(Self::of_finding(run, span, finding))
            }
            _ => Ok(Self::of_failed_step(run, span, finding)),
        }
    }

    fn of_finding(run: &Run, span: &StepSpan<'_>, finding: &Finding) -> Self {
        let assertion = Action::AssertNoFinding {
            finding: Some(finding.id.clone()),
        };
        Self {
            title: finding.title.clone(),
            finding: Some(finding.clone()),
            surface: span.surface,
            end: span.index + 1,
            failing_step: assertion.into(),
            page: page_after(run, span.index),
            failure: None,
        }
    }

    fn of_failed_step(run: &Run, span: &StepSpan<'_>, finding: Option<&Finding>) -> Self {
        let failure = span.result.and_then(|result| result.failure.as_ref());
        let previous_step = span.index.checked_sub(1);
        Self {
            title: failure.map_or(String::new(), |failure| failure.message.clone()),
            finding: finding.cloned(),
            surface: span.surface,
            end: span.index,
            failing_step: Step {
                source: None,
                actor: None,
                action: span.step.written_action().clone(),
                template: None,
                ..span.step.clone()
            },
            page: previous_step.and_then(|index| page_after(run, index)),
            failure: FailureSignature::of(run, span),
        }
    }

    /// Whether the failure is a missing element or text, which removing steps can also cause.
    pub fn is_an_absence(&self) -> bool {
        self.failure.is_some() && !matches!(self.failing_step.action, Action::AssertAbsent { .. })
    }

    /// Returns the index of the replay's step at which the failure showed, if it did.
    pub fn shows_in(&self, replay: &Run) -> Result<Option<usize>> {
        let Some(expected) = &self.failure else {
            let wanted = self.finding.as_ref();
            let findings = checks::findings(replay)?;
            let same = findings
                .iter()
                .find(|found| wanted.is_some_and(|wanted| checks::has_same_cause(wanted, found)));
            return Ok(same.and_then(|found| found.step));
        };
        let timeline = replay.timeline();
        if let Some(last) = timeline.steps.last()
            && *last.step.written_action() == self.failing_step.action
            && FailureSignature::of(replay, last).as_ref() == Some(expected)
        {
            return Ok(Some(last.index));
        }
        Ok(None)
    }
}

fn page_after(run: &Run, step_index: usize) -> Option<String> {
    let timeline = run.timeline();
    let screen = timeline.screen_after(timeline.steps.get(step_index)?)?;
    Page::of(&screen.location).path_to_open()
}

/// Chooses a finding if the user named none. Returns `None` if the failed step itself is the
/// symptom.
fn default_finding<'a>(
    findings: &'a [Finding],
    failed_step: Option<&StepSpan<'_>>,
) -> Result<Option<&'a Finding>> {
    let Some(span) = failed_step else {
        return Ok(findings.first());
    };
    match &span.step.action {
        Action::AssertNoFinding {
            finding: Some(query),
        } => find_one(findings, query).map(Some),
        Action::AssertNoFinding { finding: None } => Ok(findings.first()),
        _ => Ok(None),
    }
}

fn find_one<'a>(findings: &'a [Finding], query: &str) -> Result<&'a Finding> {
    let matching: Vec<_> = findings
        .iter()
        .filter(|finding| finding.id.starts_with(query) || finding.kind == query)
        .collect();
    match matching[..] {
        [only] => Ok(only),
        [] => {
            let message = format!("the run has no finding {query:?}");
            Err(Error::input(FailureCode::FindingNotFound, message).hint(choices_hint(findings)))
        }
        _ => {
            let message = format!("{} findings match {query:?}", matching.len());
            Err(Error::input(FailureCode::FindingAmbiguous, message).hint(choices_hint(matching)))
        }
    }
}

fn choices_hint<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let choices: Vec<_> = findings
        .into_iter()
        .take(MAX_FINDINGS_LISTED)
        .map(|finding| format!("{} ({})", finding.id, finding.kind))
        .collect();
    if choices.is_empty() {
        "the run has no findings".into()
    } else {
        format!("choose one of {}", choices.join(", "))
    }
}
