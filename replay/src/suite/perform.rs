//! One script, one run.

use std::path::PathBuf;

use retap_engine::{Context, Launcher, Plan, Runner};
use retap_store::{Action, Purpose, Result, Run, Step, StepStatus, files};

use super::ScriptResult;
use super::placement::Placed;
use crate::script::Script;
use crate::verdict::Verdict;

pub async fn perform(launcher: &Launcher, placed: &Placed) -> Result<ScriptResult> {
    let script = &placed.script;
    let plan = Plan {
        name: Some(script.name.clone()),
        secrets: script.secrets.clone(),
        ..Plan::new(Purpose::Script, placed.target.clone())
    };
    let mut performance = Performance { runner: Runner::start(launcher, plan).await?, script, done: 0 };
    let outcome = performance.play().await;
    let ((), run) = performance.runner.finish(outcome).await?;
    Ok(ScriptResult {
        name: script.name.clone(),
        kind: script.kind,
        script: script.path.clone(),
        total: script.all_steps().count(),
        screenshots: save_screenshots(launcher.context(), &run)?,
        verdict: Verdict::of(&run)?,
    })
}

struct Performance<'a> {
    runner: Runner,
    script: &'a Script,
    done: usize,
}

impl Performance<'_> {
    /// Teardown runs whatever became of the rest.
    async fn play(&mut self) -> Result<()> {
        let outcome = self.set_up_and_act().await;
        let torn_down = self.steps(&self.script.teardown, true).await;
        outcome.and(torn_down.map(drop))
    }

    async fn set_up_and_act(&mut self) -> Result<()> {
        let script = self.script;
        self.runner.anticipate(&script.steps);
        let launch = Action::Launch { reset: script.reset }.into();
        if self.steps(&script.setup, false).await? && self.runner.perform(&launch).await?.status != StepStatus::Failed {
            self.steps(&script.steps, script.continue_on_failure).await?;
        }
        Ok(())
    }

    /// Whether it got through them all.
    async fn steps(&mut self, steps: &[Step], goes_on: bool) -> Result<bool> {
        let total = self.script.setup.len() + self.script.steps.len() + self.script.teardown.len();
        for step in steps {
            self.done += 1;
            let action = self.runner.recorder().conceal(step.action.clone())?;
            self.runner.context().progress_at(self.done, total, format!("{}: {}", self.script.name, headline(&action)));
            if self.runner.perform(step).await?.status == StepStatus::Failed && !goes_on {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Typed text is never shown, since only its field will tell whether it is a secret.
fn headline(action: &Action) -> String {
    match action {
        Action::Type { target: Some(target), .. } => format!("type into {target}"),
        Action::Type { target: None, .. } => "type".into(),
        other => other.to_string(),
    }
}

fn save_screenshots(context: &Context, run: &Run) -> Result<Vec<PathBuf>> {
    let (timeline, mut saved) = (run.timeline(), Vec::new());
    for span in &timeline.steps {
        let Action::Screenshot { name } = &span.step.action else { continue };
        let Some(image) = timeline.screen_after(span).and_then(|screen| screen.screenshot) else { continue };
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
