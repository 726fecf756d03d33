//! One script, one run.

use std::path::PathBuf;

use retap_engine::{Context, Launcher, Plan, Runner};
use retap_store::{Action, Purpose, Result, Run, Step, StepStatus, files};

use super::placement::Placed;

/// `narrates` has each step told as progress. An error that cut the run short comes back naming it.
pub async fn perform(launcher: &Launcher, placed: &Placed, narrates: bool) -> Result<Run> {
    let script = &placed.script;
    let mut plan = Plan::new(Purpose::Script, placed.target.clone());
    (plan.name, plan.secrets) = (Some(script.name.clone()), script.secrets.clone());
    if let Some(first) = placed.actors.first() {
        (plan.actor, plan.target) = first.clone();
    }
    let mut performance = Performance {
        runner: Runner::start(launcher, plan).await?,
        placed,
        narrates,
        done: 0,
    };
    let outcome = performance.play(launcher).await;
    performance
        .runner
        .finish(outcome)
        .await
        .map(|((), run)| run)
}

struct Performance<'a> {
    runner: Runner,
    placed: &'a Placed,
    narrates: bool,
    done: usize,
}

impl Performance<'_> {
    /// Teardown runs whatever became of the rest.
    async fn play(&mut self, launcher: &Launcher) -> Result<()> {
        for (actor, target) in self.placed.actors.iter().skip(1) {
            self.runner
                .attach(actor, launcher.driver(target).await?)
                .await?;
        }
        let outcome = self.set_up_and_act().await;
        let torn_down = self.steps(&self.placed.script.teardown, true).await;
        outcome.and(torn_down.map(drop))
    }

    async fn set_up_and_act(&mut self) -> Result<()> {
        let script = &self.placed.script;
        self.runner.anticipate(&script.steps);
        if self.steps(&script.setup, false).await? && self.launch().await? {
            self.steps(&script.steps, script.continue_on_failure)
                .await?;
        }
        Ok(())
    }

    async fn launch(&mut self) -> Result<bool> {
        let named = self
            .placed
            .actors
            .iter()
            .map(|(actor, _)| Some(actor.clone()));
        for actor in named
            .chain(self.placed.actors.is_empty().then_some(None))
            .collect::<Vec<_>>()
        {
            // An app may ask for a permission as it starts.
            let dialog = self
                .placed
                .script
                .steps
                .first()
                .filter(|_| self.placed.target.url().is_none())
                .map(|step| step.dialog);
            let launch = Step {
                actor,
                dialog: dialog.unwrap_or_default(),
                ..Action::Launch {
                    reset: self.placed.script.reset,
                }
                .into()
            };
            if self.runner.perform(&launch).await?.status == StepStatus::Failed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether it got through them all.
    async fn steps(&mut self, steps: &[Step], goes_on: bool) -> Result<bool> {
        let script = &self.placed.script;
        let (total, mut last_actor) = (
            script.setup.len() + script.steps.len() + script.teardown.len(),
            None,
        );
        for step in steps {
            self.done += 1;
            if self.narrates {
                let action = self.runner.recorder().conceal(step.action.clone())?;
                self.runner
                    .context()
                    .progress_at(self.done, total, headline(&action));
            }
            // What one actor did may have changed another's screen.
            if std::mem::replace(&mut last_actor, step.actor.as_ref()) != step.actor.as_ref() {
                self.runner.forget_observations();
            }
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
        Action::Type {
            target: Some(target),
            ..
        } => format!("type into {target}"),
        Action::Type { target: None, .. } => "type".into(),
        other => other.to_string(),
    }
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
