//! Performs one script and records it as one run.

use std::path::PathBuf;

use retap_engine::runner::sequence::{AfterStep, Supervisor, perform_sequence};
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::{Action, Purpose, Result, Run, Step, StepResult, files};

use super::placement::PlacedScript;
use crate::script::Script;

/// Performs the script once. An error that cut the run short carries the run's id.
pub async fn perform(
    launcher: &Launcher,
    placed: &PlacedScript,
    reports_steps: bool,
) -> Result<Run> {
    let script = &placed.script;
    let mut plan = Plan::new(Purpose::Script, placed.target.clone());
    plan.name = Some(script.name.clone());
    plan.secrets = script.secrets.clone();
    plan.browser = script.browser.choice.clone();
    let mut actors = placed.actors.iter().zip(&script.actors);
    if let Some(((name, target), actor)) = actors.next() {
        plan.actor = name.clone();
        plan.target = target.clone();
        plan.browser = actor.browser.choice.clone();
    }

    let steps = steps_of(placed);
    let continues_from = if script.continue_on_failure {
        Some(script.setup.len() + count_early_stubs(script) + launches(placed).len())
    } else {
        None
    };
    let mut script_run = ScriptRun {
        runner: Runner::start(launcher, plan).await?,
        reports_steps,
        continues_from,
    };
    let work = async {
        for ((name, target), actor) in actors {
            let driver = launcher.driver(target, &actor.browser.choice).await?;
            script_run.runner.attach(name, driver).await?;
        }
        perform_sequence(&mut script_run, &steps).await
    };
    let outcome = work.await.map_err(|error| script.locate_error(error));
    let (_, run) = script_run.runner.finish(outcome).await?;
    Ok(run)
}

/// Returns all that a run of the script performs, from its set-up to its tear-down.
pub fn steps_of(placed: &PlacedScript) -> Vec<Step> {
    let script = &placed.script;
    let (early_stubs, main_steps) = script.steps.split_at(count_early_stubs(script));
    let mut steps = script.setup.clone();
    steps.extend_from_slice(early_stubs);
    steps.extend(launches(placed));
    steps.extend_from_slice(main_steps);
    for step in &script.teardown {
        steps.push(Step {
            teardown: true,
            ..step.clone()
        });
    }
    steps
}

/// Stubs that come first are meant for the start page too.
fn count_early_stubs(script: &Script) -> usize {
    let is_stub = |step: &&Step| matches!(step.action, Action::Stub(_));
    script.steps.iter().take_while(is_stub).count()
}

struct ScriptRun {
    runner: Runner,
    reports_steps: bool,
    /// The position of the first step after the set-up and launches, if the script continues on
    /// failure.
    continues_from: Option<usize>,
}

impl Supervisor for ScriptRun {
    fn runner(&mut self) -> &mut Runner {
        &mut self.runner
    }

    fn reports_progress(&self) -> bool {
        self.reports_steps
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<AfterStep> {
        if self.continues_from.is_some_and(|first| position >= first) {
            return Ok(AfterStep::Continue);
        }
        Ok(AfterStep::stop_if_failed(result))
    }
}

/// Returns one launch step for each actor.
fn launches(placed: &PlacedScript) -> Vec<Step> {
    let mut launch = Step::from(Action::Launch {
        reset: placed.script.reset,
    });
    // A native app may ask for a permission as it starts.
    if placed.target.url().is_none()
        && let Some(first) = placed.script.steps.first()
    {
        launch.dialog = first.dialog;
    }
    if placed.actors.is_empty() {
        return vec![launch];
    }
    let for_actor = |(actor, _): &(String, _)| Step {
        actor: Some(actor.clone()),
        ..launch.clone()
    };
    placed.actors.iter().map(for_actor).collect()
}

/// Writes the images of the run's `screenshot` steps to its output folder, and returns their paths.
pub fn save_screenshots(context: &Context, run: &Run) -> Result<Vec<PathBuf>> {
    let timeline = run.timeline();
    let mut saved = Vec::new();
    for span in &timeline.steps {
        let Action::Screenshot { name } = &span.step.action else {
            continue;
        };
        let Some(image) = timeline
            .screen_after(span)
            .and_then(|screen| screen.screenshot)
        else {
            continue;
        };
        let folder = context.catalogue.output_folder(run.id())?;
        let mut path = folder.join(format!("flow-{}.png", files::slug(name)));
        if saved.contains(&path) {
            path = folder.join(format!("flow-{}-{}.png", files::slug(name), span.index));
        }
        files::write_atomically(&path, &run.blob(image)?)?;
        saved.push(path);
    }
    Ok(saved)
}
