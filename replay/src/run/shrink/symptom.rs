//! The failure that is to be kept, and whether a replay shows the same one.

use retap_engine::checks;
use retap_engine::screen::page::Page;
use retap_engine::screen::state::Routes;
use retap_engine::screen::volatile::{mask, steady};
use retap_store::{
    Action, Error, Failure, FailureCode, Finding, Result, Run, Step, StepSpan, StepStatus,
    SurfaceId,
};

pub(super) struct Symptom {
    pub title: String,
    pub finding: Option<Finding>,
    pub surface: SurfaceId,
    /// How many of the run's steps lead up to it.
    pub end: usize,
    /// The step that fails while the bug is there, and the path of the page on which it does.
    pub proof: Step,
    pub page: Option<String>,
    /// How a step failed, if that is the symptom.
    failure: Option<Likeness>,
}

/// An assertion fails on almost any other screen too, so the screen is part of how it failed.
#[derive(PartialEq)]
struct Likeness {
    code: FailureCode,
    actual: Option<String>,
    screen: Option<(String, String)>,
}

impl Likeness {
    fn of(run: &Run, span: &StepSpan<'_>) -> Option<Self> {
        let failure: &Failure = span.result?.failure.as_ref()?;
        let screen = run.timeline().screen_after(span);
        Some(Self {
            code: failure.code.clone(),
            actual: failure
                .actual
                .as_deref()
                .map(|actual| mask(actual).into_owned()),
            screen: screen.map(|screen| {
                (
                    Routes::default().template(&screen.location).path,
                    steady(&screen.name),
                )
            }),
        })
    }
}

impl Symptom {
    /// `wanted` is a finding's id, a prefix of one, or a type. Without it: a script's failed step, else the most severe finding.
    pub fn of(run: &Run, wanted: Option<&str>) -> Result<Self> {
        let (timeline, findings) = (run.timeline(), checks::findings(run)?);
        let has_failed = |span: &&StepSpan<'_>| {
            span.result
                .is_some_and(|result| result.status == StepStatus::Failed)
        };
        let failed = timeline
            .steps
            .iter()
            .find(has_failed)
            .filter(|_| wanted.is_none());
        let finding = match (wanted, failed.map(|span| &span.step.action)) {
            (Some(wanted), _) => Some(pick(&findings, wanted)?),
            (
                None,
                Some(Action::AssertNoFinding {
                    finding: Some(wanted),
                }),
            ) => Some(pick(&findings, wanted)?),
            (None, Some(Action::AssertNoFinding { finding: None }) | None) => findings.first(),
            (None, Some(_)) => None,
        };
        let span = finding
            .map_or(failed, |finding| timeline.steps.get(finding.step?))
            .ok_or_else(|| {
                Error::input(
                    FailureCode::NothingToShrink,
                    format!("run {} has no finding and no failed step", run.id()),
                )
                .hint("give a run that shows a failure; `retap runs list` shows the project's runs")
            })?;
        let is_about_step = finding
            .is_none_or(|it| ["flow_assertion_failed", "auth_failed"].contains(&it.kind.as_str()));
        let page = |position: usize| {
            let screen = timeline.screen_after(timeline.steps.get(position)?)?;
            Page::of(&screen.location).path_to_open()
        };
        let (surface, finding) = (span.surface, finding.cloned());
        Ok(match finding.clone().filter(|_| !is_about_step) {
            Some(Finding { id, title, .. }) => {
                let proof = Action::AssertNoFinding { finding: Some(id) }.into();
                Self {
                    title,
                    finding,
                    surface,
                    end: span.index + 1,
                    proof,
                    page: page(span.index),
                    failure: None,
                }
            }
            None => Self {
                title: span
                    .result
                    .and_then(|it| it.failure.as_ref())
                    .map_or(String::new(), |it| it.message.clone()),
                finding,
                surface,
                end: span.index,
                proof: Step {
                    source: None,
                    actor: None,
                    ..span.step.clone()
                },
                page: span.index.checked_sub(1).and_then(page),
                failure: Likeness::of(run, span),
            },
        })
    }

    /// A missing element or text may be missing merely because the steps that bring it were taken out.
    pub fn is_an_absence(&self) -> bool {
        self.failure.is_some() && !matches!(self.proof.action, Action::AssertAbsent { .. })
    }

    /// The index of the replay's step by which it showed.
    pub fn shows_in(&self, replay: &Run) -> Result<Option<usize>> {
        let Some(expected) = &self.failure else {
            let is_same = |found: &Finding| {
                self.finding
                    .as_ref()
                    .is_some_and(|finding| finding.id == found.id)
            };
            return Ok(checks::findings(replay)?
                .into_iter()
                .find(is_same)
                .and_then(|found| found.step));
        };
        let timeline = replay.timeline();
        let last = timeline
            .steps
            .last()
            .filter(|span| span.step.action == self.proof.action);
        Ok(last
            .filter(|span| Likeness::of(replay, span).as_ref() == Some(expected))
            .map(|span| span.index))
    }
}

fn pick<'a>(findings: &'a [Finding], wanted: &str) -> Result<&'a Finding> {
    let meant: Vec<_> = findings
        .iter()
        .filter(|it| it.id.starts_with(wanted) || it.kind == wanted)
        .collect();
    let list = |findings: Vec<&Finding>| {
        let named: Vec<_> = findings
            .iter()
            .take(12)
            .map(|it| format!("{} ({})", it.id, it.kind))
            .collect();
        if named.is_empty() {
            "the run has no findings".into()
        } else {
            format!("choose one of {}", named.join(", "))
        }
    };
    match meant[..] {
        [only] => Ok(only),
        [] => Err(Error::input(
            FailureCode::FindingNotFound,
            format!("the run has no finding {wanted:?}"),
        )
        .hint(list(findings.iter().collect()))),
        _ => Err(Error::input(
            FailureCode::FindingAmbiguous,
            format!("{} findings match {wanted:?}", meant.len()),
        )
        .hint(list(meant))),
    }
}
