//! A recorded run, prepared to be forked many times.

use std::ops::Range;
use std::sync::Arc;

use retap_engine::support::Context;
use retap_store::secrets;
use retap_store::{
    Action, Error, FailureCode, Hash, Result, Run, Scratch, Signal, Step, StepSpan, StepStatus,
    SurfaceId,
};

use super::bundle::MAX_RECORDING_BYTES;
use crate::run::verify::{self, trust};

pub(super) struct Recording {
    pub run: Arc<Run>,
    /// A step's position here is its index in the run's log.
    pub steps: Vec<ForkStep>,
    pub interactions: Vec<Interaction>,
    /// The run is from elsewhere and has `shell` steps, which must not get into a Flow.
    pub has_foreign_commands: bool,
    /// Holds the files that the steps upload.
    _uploads: Scratch,
}

pub(super) struct ForkStep {
    pub step: Step,
    /// The step only looked at the screen, and the app did nothing meanwhile.
    pub is_idle: bool,
    pub has_passed: bool,
}

/// A step that acts, and the steps after it that only wait or look.
pub(super) struct Interaction {
    pub steps: Range<usize>,
    pub surface: SurfaceId,
    /// A tab loaded a new document.
    pub loads_page: bool,
}

impl Recording {
    /// `name` is what the user called the run.
    pub fn of(context: &Context, run: Run, name: &str) -> Result<Self> {
        require_forkable(&run)?;
        let uploads = context.catalogue.scratch()?;
        let offline_steps = verify::offline_steps(&run, uploads.path())?;
        let timeline = run.timeline();
        let mut steps = Vec::new();
        let mut interactions: Vec<Interaction> = Vec::new();
        for (position, (step, span)) in offline_steps.into_iter().zip(&timeline.steps).enumerate() {
            let acts = acts(&step.action);
            let mut exchanges = timeline.exchanges_of(position).iter();
            let loads_page = exchanges.any(|exchange| exchange.request.top_level);
            match interactions.last_mut() {
                Some(last) if !acts && last.surface == span.surface => {
                    last.steps.end = position + 1;
                    last.loads_page |= loads_page;
                }
                _ => interactions.push(Interaction {
                    steps: position..position + 1,
                    surface: span.surface,
                    loads_page,
                }),
            }
            steps.push(ForkStep::of(step, span));
        }
        drop(timeline);
        Ok(Self {
            has_foreign_commands: trust::require_no_foreign_commands(context, &run, name).is_err(),
            run: Arc::new(run),
            steps,
            interactions,
            _uploads: uploads,
        })
    }

    /// The position of the interaction that the step at this position belongs to.
    pub fn interaction_of(&self, step: usize) -> Option<usize> {
        let mut interactions = self.interactions.iter();
        interactions.position(|interaction| interaction.steps.contains(&step))
    }

    /// The step that opens an interaction.
    pub fn acting_step(&self, interaction: usize) -> &Step {
        &self.steps[self.interactions[interaction].steps.start].step
    }

    /// The interaction after this one, if the user takes it in the same page.
    pub fn next_in_page(&self, interaction: usize) -> Option<usize> {
        let next = interaction + 1;
        let is_on_same_surface =
            self.interactions.get(next)?.surface == self.interactions[interaction].surface;
        let leaves_page = matches!(
            self.acting_step(next).action,
            Action::Launch { .. }
                | Action::Open { .. }
                | Action::Reload
                | Action::NewTab { .. }
                | Action::SwitchTab { .. }
                | Action::CloseTab
        );
        if is_on_same_surface && !leaves_page {
            Some(next)
        } else {
            None
        }
    }

    /// What was typed into the page up to and including an interaction, without secrets.
    pub fn typed_texts(&self, interaction: usize) -> Vec<String> {
        let mut texts = Vec::new();
        for position in (0..=interaction).rev() {
            if position < interaction && self.interactions[position].loads_page {
                break;
            }
            if let Action::Type { text, .. } = &self.acting_step(position).action
                && text.contains(char::is_alphanumeric)
                && secrets::names_in(text).next().is_none()
            {
                texts.push(text.clone());
            }
        }
        texts
    }
}

impl ForkStep {
    /// A fork judges screens by comparison, so an assertion only waits for what the app did during it.
    fn of(mut step: Step, span: &StepSpan<'_>) -> Self {
        let mut is_idle = false;
        if !acts(&step.action) {
            step.action = Action::Settle;
            step.template = None;
            is_idle = span
                .signals()
                .all(|(_, signal)| signal.is_bookkeeping() && !matches!(signal, Signal::Timer(_)));
        }
        step.optional = true;
        step.must_settle = false;
        step.expected_findings.clear();
        let status = span.result.map(|result| result.status);
        Self {
            step,
            is_idle,
            has_passed: status == Some(StepStatus::Passed),
        }
    }
}

/// Whether the action does something to the page. Offline, a stub does not.
pub(super) fn acts(action: &Action) -> bool {
    !action.is_passive() && !action.is_preparation() && !matches!(action, Action::Unstub { .. })
}

/// Reads a body as text. An empty body has no hash.
pub(super) fn text_of(run: &Run, body: Option<Hash>) -> Result<String> {
    match body {
        Some(hash) => Ok(String::from_utf8_lossy(&run.blob(hash)?).into_owned()),
        None => Ok(String::new()),
    }
}

fn require_forkable(run: &Run) -> Result<()> {
    let unsupported = |message: &str, hint: String| {
        Err(Error::input(FailureCode::OfflineUnsupported, message).hint(hint))
    };
    if run.fork().is_some() {
        let hint = format!("replay it with `retap verify {} --offline`", run.id());
        return unsupported("this run is itself a fork, and has its fault", hint);
    }
    let Some(path) = run.path() else {
        let hint = "end its session or wait for its command, and try again".to_owned();
        return unsupported("the run is still being recorded", hint);
    };
    if path
        .metadata()
        .is_ok_and(|file| file.len() > MAX_RECORDING_BYTES)
    {
        let message = format!(
            "the run is over {} MiB, so a finding's bundle could not hold it",
            MAX_RECORDING_BYTES >> 20
        );
        return unsupported(&message, "record a shorter journey".to_owned());
    }
    Ok(())
}
