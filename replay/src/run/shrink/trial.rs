//! Replays a candidate history in a fresh browser context or app launch, to see if the failure
//! shows.

use retap_engine::runner::variables;
use std::fs;
use std::sync::Arc;
use std::time::Instant;

use retap_engine::checks::screens;
use retap_engine::runner::sequence::{AfterStep, BeforeStep, Supervisor, perform_sequence};
use retap_engine::runner::{Plan, Runner};
use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::screen::page::Page;
use retap_engine::screen::state::Routes;
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::secrets::Secrets;
use retap_store::text::counted;
use retap_store::{Action, Error, FailureCode, Purpose, Result, Run, Step, StepResult};
use tracing::{debug, trace};

use super::history::Interaction;
use super::reduce::Oracle;
use super::symptom::Symptom;
use crate::script::ScriptBrowser;

/// The failing step waits out its whole timeout in every trial, so that timeout is short.
const FAILING_STEP_TIMEOUT_MS: u64 = 500;
const STEP_TIMEOUT_MS: u64 = 500;
/// The timeout of a sign-in, a request, or a step whose target may appear late.
const SLOW_STEP_TIMEOUT_MS: u64 = 6000;

/// What all the trials of one `shrink` share.
pub(super) struct Trials<'a> {
    pub context: &'a Context,
    /// A context whose catalogue is a scratch folder, so that trials leave no runs behind.
    pub scratch: Context,
    pub launcher: Launcher,
    pub target: Target,
    pub browser: ScriptBrowser,
    pub secrets: Secrets,
    /// The run that is being shrunk.
    pub recording: Arc<Run>,
    pub name: String,
    /// The set-up requests and the launch.
    pub opening: Vec<Step>,
    /// The interactions that every candidate ends with.
    pub pinned: Vec<Interaction>,
    pub symptom: &'a Symptom,
    /// The position of the run's last interaction.
    pub last_position: Option<usize>,
    pub deadline: Instant,
    pub count: usize,
    /// The candidates that did not show the failure.
    pub ruled_out: Vec<Vec<Step>>,
}

/// An interaction that a trial performed.
struct Performed {
    /// The index of its step in the trial's run.
    step_index: usize,
    interaction: Interaction,
}

impl Trials<'_> {
    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Performs exactly the steps of a Flow, and records them in the project.
    pub async fn record(&self, steps: &[Step]) -> Result<Run> {
        let mut runner = self.start(self.context).await?;
        let outcome = perform_sequence(&mut runner, steps).await;
        let (_, run) = runner.finish(outcome).await?;
        Ok(run)
    }

    async fn start(&self, context: &Context) -> Result<Runner> {
        self.launcher.restart_managed().await?;
        let mut plan = Plan::new(Purpose::Shrink, self.target.clone());
        plan.name = Some(self.name.clone());
        plan.secrets = self.secrets.clone();
        // The restart or an earlier trial may have ended the last sign-in.
        let signing_in = self
            .browser
            .signed_in_anew(&self.scratch, &self.launcher, &self.target);
        // That run is not kept, so an error must not refer to it.
        let choice = signing_in.await.map_err(|error| Error {
            run_id: None,
            ..error
        })?;
        let driver = self.launcher.driver(&self.target, &choice).await?;
        let mut runner = Runner::start_on(context, plan, driver).await?;
        runner.reuse_baselines(Arc::clone(&self.recording));
        Ok(runner)
    }

    /// Replays a candidate, and returns the interactions that could be performed.
    async fn replay(
        &self,
        runner: &mut Runner,
        candidate: &[Interaction],
    ) -> Result<Vec<Performed>> {
        let interactions: Vec<&Interaction> = candidate.iter().chain(&self.pinned).collect();
        let mut steps = self.opening.clone();
        for interaction in &interactions {
            steps.push(interaction.step.clone());
        }
        steps.push(Step {
            timeout_ms: Some(FAILING_STEP_TIMEOUT_MS),
            ..self.symptom.failing_step.clone()
        });
        let mut trial = Trial {
            runner,
            opening_length: self.opening.len(),
            interactions,
            failing_page: self.symptom.page.as_deref(),
            last_position: self.last_position,
            performed: Vec::new(),
        };
        perform_sequence(&mut trial, &steps).await?;
        Ok(trial.performed)
    }
}

impl Oracle<Interaction> for Trials<'_> {
    async fn test(&mut self, candidate: Vec<Interaction>) -> Result<Option<Vec<Interaction>>> {
        if self.is_out_of_time() {
            trace!("a candidate is skipped because the time has run out");
            return Ok(None);
        }
        let steps: Vec<Step> = candidate
            .iter()
            .map(|interaction| interaction.step.clone())
            .collect();
        if self.ruled_out.contains(&steps) {
            trace!("a candidate is skipped because it was already tried");
            return Ok(None);
        }
        self.count += 1;
        let length = counted(candidate.len() + self.pinned.len(), "step");
        self.context
            .progress(format!("trial {}: {length}", self.count));

        let mut runner = self.start(&self.scratch).await?;
        let outcome = self.replay(&mut runner, &candidate).await;
        let finished = runner.finish(outcome).await;
        // A trial's run is not kept, so an error must not refer to it.
        let (performed, run) = finished.map_err(|error| Error {
            run_id: None,
            ..error
        })?;
        let shown_at = self.symptom.shows_in(&run)?;
        if let Some(path) = run.path() {
            fs::remove_file(path).ok();
        }
        let has_all_pinned = self
            .pinned
            .iter()
            .all(|pinned| performed.iter().any(|done| done.interaction == *pinned));
        debug!(
            trial = self.count,
            length,
            performed = performed.len(),
            has_shown = shown_at.is_some(),
            has_all_pinned,
            "a trial ended"
        );

        match shown_at {
            Some(shown_at) if has_all_pinned => {
                let mut needed = Vec::new();
                for done in performed {
                    if done.step_index <= shown_at && !self.pinned.contains(&done.interaction) {
                        needed.push(done.interaction);
                    }
                }
                Ok(Some(needed))
            }
            _ => {
                self.ruled_out.push(steps);
                Ok(None)
            }
        }
    }
}

/// One running candidate. Its steps are the opening, the interactions and the failing step.
struct Trial<'a> {
    runner: &'a mut Runner,
    opening_length: usize,
    interactions: Vec<&'a Interaction>,
    failing_page: Option<&'a str>,
    last_position: Option<usize>,
    performed: Vec<Performed>,
}

impl<'a> Trial<'a> {
    fn interaction_at(&self, position: usize) -> Option<&'a Interaction> {
        let index = position.checked_sub(self.opening_length)?;
        self.interactions.get(index).copied()
    }

    /// Opens the page that a step needs, in place of the removed steps that led there.
    ///
    /// `predecessor` is the position of the interaction that came before the step in the run.
    async fn go_to(&mut self, page: Option<&str>, predecessor: Option<usize>) -> Result<()> {
        let current = self
            .runner
            .observation()
            .and_then(|seen| Page::of(&seen.tree.location).path_to_open());
        let (Some(page), Some(current)) = (page, current) else {
            return Ok(());
        };
        if page == current {
            return Ok(());
        }
        // The original predecessor may rightly lead to another record, such as the next order.
        let last_position = self
            .performed
            .last()
            .and_then(|done| done.interaction.position);
        let follows_predecessor = predecessor.is_some() && last_position == predecessor;
        if follows_predecessor && route_of(page) == route_of(&current) {
            return Ok(());
        }
        trace!("opening the page that the removed steps led to");
        let open = Interaction::added(Action::Open {
            url: page.to_owned(),
        });
        let result = self.runner.perform(&open.step).await?;
        self.performed.push(Performed {
            step_index: result.index,
            interaction: open,
        });
        Ok(())
    }
}

fn route_of(path: &str) -> String {
    let url = format!("http://app{path}");
    Routes::default().template(&url).path
}

impl Supervisor for Trial<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    /// Skips, without waiting, an interaction whose target is missing because steps were removed.
    async fn before(&mut self, position: usize, step: &mut Step) -> Result<BeforeStep> {
        if position < self.opening_length {
            return Ok(BeforeStep::Perform);
        }
        let Some(interaction) = self.interaction_at(position) else {
            self.go_to(self.failing_page, self.last_position).await?;
            return Ok(BeforeStep::Perform);
        };
        self.go_to(interaction.page.as_deref(), interaction.predecessor())
            .await?;

        let observation = self.runner.observation();
        let tree = observation
            .map(|seen| seen.tree.clone())
            .unwrap_or_default();
        let action = &step.action;
        let may_appear = interaction.was_awaited || screens::is_unfinished(&tree);
        // A target with a variable in it is known only when the step is performed.
        let is_absent = !variables::occur_in(action)
            && action.locators().first().is_some_and(|target| {
                locate::resolve(target, &tree, IntendedUse::of(action)).is_none()
            });
        if is_absent && !may_appear {
            trace!(position, "a step is skipped because its target is missing");
            return Ok(BeforeStep::Skip);
        }
        let is_slow = may_appear || matches!(action, Action::Login { .. } | Action::Request(_));
        let timeout_ms = if is_slow {
            SLOW_STEP_TIMEOUT_MS
        } else {
            STEP_TIMEOUT_MS
        };
        if !matches!(action, Action::Shell { .. }) {
            step.timeout_ms = Some(timeout_ms);
        }
        Ok(BeforeStep::Perform)
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<AfterStep> {
        let Some(interaction) = self.interaction_at(position) else {
            return Ok(AfterStep::Continue);
        };
        let code = result.failure.as_ref().map(|failure| &failure.code);
        let was_not_sent = matches!(
            code,
            Some(
                FailureCode::NotFound
                    | FailureCode::NotHittable
                    | FailureCode::Ambiguous
                    | FailureCode::VariableMissing
            )
        );
        if !was_not_sent {
            self.performed.push(Performed {
                step_index: result.index,
                interaction: interaction.clone(),
            });
        }
        Ok(AfterStep::stop_if(code == Some(&FailureCode::Crashed)))
    }
}
