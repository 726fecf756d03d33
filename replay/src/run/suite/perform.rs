//! One script, one run.

use std::path::PathBuf;

use retap_engine::runner::sequence::{Supervisor, Then, perform_sequence};
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::{Action, Purpose, Result, Run, Step, StepResult, files};

use super::placement::Placed;

/// `narrates` has each step told as progress. An error that cut the run short comes back naming it.
pub async fn perform(launcher: &Launcher, placed: &Placed, narrates: bool) -> Result<Run> {
    let script = &placed.script;
    let mut plan = Plan::new(Purpose::Script, placed.target.clone());
    (plan.name, plan.secrets) = (Some(script.name.clone()), script.secrets.clone());
    if let Some(first) = placed.actors.first() {
        (plan.actor, plan.target) = first.clone();
    }
    let launches = launches(placed);
    let mut script_run = ScriptRun {
        runner: Runner::start(launcher, plan).await?,
        narrates,
        continues_from: script
            .continue_on_failure
            .then_some(script.setup.len() + launches.len()),
    };
    let teardown = script.teardown.iter().map(|step| Step {
        teardown: true,
        ..step.clone()
    });
    let mut steps = [script.setup.clone(), launches, script.steps.clone()].concat();
    steps.extend(teardown);
    let outcome = async {
        for (actor, target) in placed.actors.iter().skip(1) {
            let driver = launcher.driver(target).await?;
            script_run.runner.attach(actor, driver).await?;
        }
        perform_sequence(&mut script_run, &steps).await
    };
    let outcome = outcome.await.map_err(|error| script.locate_error(error));
    let (_, run) = script_run.runner.finish(outcome).await?;
    Ok(run)
}

struct ScriptRun {
    runner: Runner,
    narrates: bool,
    /// For a script that goes on after a failure, the position of the first step after its set-up and launches.
    continues_from: Option<usize>,
}

impl Supervisor for ScriptRun {
    fn runner(&mut self) -> &mut Runner {
        &mut self.runner
    }

    fn reports_progress(&self) -> bool {
        self.narrates
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<Then> {
        if self.continues_from.is_some_and(|first| position >= first) {
            return Ok(Then::Continue);
        }
        Ok(Then::stop_if_failed(result))
    }
}

/// One launch for each actor.
fn launches(placed: &Placed) -> Vec<Step> {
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

pub fn save_screenshots(context: &Context, run: &Run) -> Result<Vec<PathBuf>> {
    let (timeline, mut saved) = (run.timeline(), Vec::new());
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
