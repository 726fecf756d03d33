//! Replays a candidate in a fresh browser context or app launch, and says whether the failure showed.

use std::time::Instant;

use retap_engine::checks::screens;
use retap_engine::runner::sequence::{Next, Supervisor, Then, perform_sequence};
use retap_engine::runner::{Plan, Runner};
use retap_engine::screen::locate::{self, Need};
use retap_engine::screen::page::Page;
use retap_engine::screen::state::Routes;
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::secrets::Secrets;
use retap_store::{Action, FailureCode, Purpose, Result, Run, Step, StepResult};

use super::history::Deed;
use super::reduce::Oracle;
use super::symptom::Symptom;

/// A failing assertion waits out its whole timeout, which a trial cannot afford each time.
const PROOF_PATIENCE_MS: u64 = 500;
const STEP_PATIENCE_MS: u64 = 500;
const AWAITED_PATIENCE_MS: u64 = 6000;

pub(super) struct Trials<'a> {
    pub context: &'a Context,
    /// Its catalogue is a scratch folder, so that trials leave no runs behind.
    pub scratch: Context,
    pub launcher: Launcher,
    pub target: Target,
    pub secrets: Secrets,
    pub name: String,
    /// The set-up requests and the launch.
    pub opening: Vec<Step>,
    /// The deeds that every candidate ends with.
    pub pinned: Vec<Deed>,
    pub symptom: &'a Symptom,
    /// The place in the run of its last deed.
    pub last_place: Option<usize>,
    pub deadline: Instant,
    pub count: usize,
    pub refuted: Vec<Vec<Step>>,
}

impl Trials<'_> {
    async fn start(&self, context: &Context) -> Result<Runner> {
        self.launcher.restart_managed().await?;
        let plan = Plan::new(Purpose::Shrink, self.target.clone());
        let plan = Plan {
            name: Some(self.name.clone()),
            secrets: self.secrets.clone(),
            ..plan
        };
        Runner::start_on(context, plan, self.launcher.driver(&self.target).await?).await
    }

    /// Performs exactly the steps of a Flow, and records them in the project.
    pub async fn confirm(&self, steps: &[Step]) -> Result<(bool, Run)> {
        let mut runner = self.start(self.context).await?;
        let outcome = perform_sequence(&mut runner, steps).await;
        let run = runner.finish(outcome).await?.1;
        Ok((self.symptom.shows_in(&run)?.is_some(), run))
    }

    /// Returns the deeds that could be done, each with the index of its step.
    async fn replay(&self, runner: &mut Runner, candidate: &[Deed]) -> Result<Vec<(usize, Deed)>> {
        let deeds: Vec<&Deed> = candidate.iter().chain(&self.pinned).collect();
        let mut steps = self.opening.clone();
        steps.extend(deeds.iter().map(|deed| deed.step.clone()));
        steps.push(Step {
            timeout_ms: Some(PROOF_PATIENCE_MS),
            ..self.symptom.proof.clone()
        });
        let mut trial = Trial {
            runner,
            opening_length: self.opening.len(),
            deeds,
            proof_page: self.symptom.page.as_deref(),
            last_place: self.last_place,
            done: Vec::new(),
        };
        perform_sequence(&mut trial, &steps).await?;
        Ok(trial.done)
    }
}

/// One candidate under way. Its steps are the opening, the deeds and the proof.
struct Trial<'a> {
    runner: &'a mut Runner,
    opening_length: usize,
    deeds: Vec<&'a Deed>,
    proof_page: Option<&'a str>,
    last_place: Option<usize>,
    done: Vec<(usize, Deed)>,
}

impl<'a> Trial<'a> {
    fn deed_at(&self, position: usize) -> Option<&'a Deed> {
        let among_deeds = position.checked_sub(self.opening_length)?;
        self.deeds.get(among_deeds).copied()
    }
}

impl Supervisor for Trial<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    /// A deed whose target went with the steps that were taken out is skipped, not waited for.
    async fn before(&mut self, position: usize, step: &mut Step) -> Result<Next> {
        if position < self.opening_length {
            return Ok(Next::Perform);
        }
        let Some(deed) = self.deed_at(position) else {
            go_to(
                self.runner,
                self.proof_page,
                self.last_place,
                &mut self.done,
            )
            .await?;
            return Ok(Next::Perform);
        };
        go_to(
            self.runner,
            deed.page.as_deref(),
            deed.follows,
            &mut self.done,
        )
        .await?;
        let observation = self.runner.observation();
        let tree = observation
            .map(|seen| seen.tree.clone())
            .unwrap_or_default();
        let action = &step.action;
        let may_come = deed.was_awaited || screens::is_unfinished(&tree);
        let is_absent = action
            .locators()
            .first()
            .is_some_and(|target| locate::resolve(target, &tree, Need::of(action)).is_none());
        if is_absent && !may_come {
            return Ok(Next::Skip);
        }
        let is_slow = may_come || matches!(action, Action::Login { .. } | Action::Request(_));
        step.timeout_ms = Some(if is_slow {
            AWAITED_PATIENCE_MS
        } else {
            STEP_PATIENCE_MS
        });
        Ok(Next::Perform)
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<Then> {
        let Some(deed) = self.deed_at(position) else {
            return Ok(Then::Continue);
        };
        let code = result.failure.as_ref().map(|failure| failure.code.clone());
        let was_not_sent = matches!(
            code,
            Some(FailureCode::NotFound | FailureCode::NotHittable | FailureCode::Ambiguous)
        );
        if !was_not_sent {
            self.done.push((result.index, deed.clone()));
        }
        Ok(Then::stop_if(code == Some(FailureCode::Crashed)))
    }
}

/// Opens the page on which something was done, in place of the steps that led there and were taken out.
async fn go_to(
    runner: &mut Runner,
    page: Option<&str>,
    follows: Option<usize>,
    done: &mut Vec<(usize, Deed)>,
) -> Result<()> {
    let here = runner
        .observation()
        .and_then(|seen| Page::of(&seen.tree.location).path_to_open());
    let Some((page, here)) = page.zip(here).filter(|(page, here)| page != here) else {
        return Ok(());
    };
    let route = |path: &str| {
        Routes::default()
            .template(&format!("http://app{path}"))
            .path
    };
    // The step before may rightly have led to another record than it did in the run, such as the next order.
    let is_led_here =
        follows.is_some() && done.last().is_some_and(|(_, deed)| deed.place == follows);
    if !(is_led_here && route(page) == route(&here)) {
        let open = Deed::added(Action::Open {
            url: page.to_owned(),
        });
        done.push((runner.perform(&open.step).await?.index, open));
    }
    Ok(())
}

impl Oracle<Deed> for Trials<'_> {
    async fn test(&mut self, candidate: Vec<Deed>) -> Result<Option<Vec<Deed>>> {
        let steps: Vec<Step> = candidate.iter().map(|deed| deed.step.clone()).collect();
        if Instant::now() >= self.deadline || self.refuted.contains(&steps) {
            return Ok(None);
        }
        self.count += 1;
        self.context.progress(format!(
            "trial {}: {} steps",
            self.count,
            candidate.len() + self.pinned.len()
        ));
        let mut runner = self.start(&self.scratch).await?;
        let outcome = self.replay(&mut runner, &candidate).await;
        let (mut done, run) = runner
            .finish(outcome)
            .await
            .map_err(|error| retap_store::Error {
                run_id: None,
                ..error
            })?;
        let shown_by = self.symptom.shows_in(&run)?;
        run.path().map(std::fs::remove_file);
        let is_whole = self
            .pinned
            .iter()
            .all(|pinned| done.iter().any(|(_, deed)| deed == pinned));
        let Some(shown_by) = shown_by.filter(|_| is_whole) else {
            self.refuted.push(steps);
            return Ok(None);
        };
        done.retain(|(index, deed)| *index <= shown_by && !self.pinned.contains(deed));
        Ok(Some(done.into_iter().map(|(_, deed)| deed).collect()))
    }
}
