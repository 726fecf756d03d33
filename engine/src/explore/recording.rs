//! Cuts the run of a script or a session into legs, by which the explorer can reach the same states.

use std::mem;

use retap_store::{Action, Hash, Result, Run, StepSpan, StepStatus, secrets};

use crate::screen::page::{address, local_part};
use crate::screen::state;

const MAX_LEGS: usize = 40;

#[derive(Clone)]
pub(super) struct Recording {
    pub name: String,
    pub target: String,
    /// The name of the screen that the launch showed.
    pub first_screen: String,
    /// The legs from the launch, or from the last sign-in.
    pub legs: Vec<Leg>,
}

/// Any typing and choosing, and the action that follows it.
#[derive(Clone)]
pub(super) struct Leg {
    pub actions: Vec<Action>,
    /// The [`state::fingerprint`] of the screen that it led to.
    pub destination: Hash,
}

/// What the explorer does with a recorded step.
enum Treatment {
    Skip,
    /// It belongs to the leg of the next action.
    Prepare(Action),
    EndLeg(Action),
    /// The explorer signs in by itself, so the steps up to here are left out.
    SignIn,
    /// The explorer cannot repeat it, nor rely on what follows.
    Stop,
}

impl Recording {
    /// Returns `None` if the run has nothing to repeat.
    pub fn of(run: &Run) -> Result<Option<Self>> {
        let timeline = run.timeline();
        let mut recording = Self {
            name: run.provenance().name.clone().unwrap_or_default(),
            target: run.provenance().target.clone(),
            first_screen: String::new(),
            legs: Vec::new(),
        };
        let mut actions = Vec::new();
        let mut is_signing_in = false;
        for span in &timeline.steps {
            let Some(screen) = timeline.screen_after(span) else {
                continue;
            };
            if recording.first_screen.is_empty() {
                recording.first_screen.clone_from(&screen.name);
            }
            match treatment_of(span, &recording) {
                Treatment::Skip => {}
                Treatment::Prepare(action) => actions.push(action),
                Treatment::SignIn => {
                    recording.legs.clear();
                    actions.clear();
                    is_signing_in = !matches!(span.step.action, Action::Login { .. });
                }
                // This submits the password that was typed.
                Treatment::EndLeg(_) if is_signing_in => {
                    actions.clear();
                    is_signing_in = false;
                }
                Treatment::EndLeg(action) if recording.legs.len() < MAX_LEGS => {
                    actions.push(action);
                    recording.legs.push(Leg {
                        actions: mem::take(&mut actions),
                        destination: state::fingerprint(&run.tree(screen.tree)?),
                    });
                }
                Treatment::EndLeg(_) | Treatment::Stop => break,
            }
        }
        if recording.legs.is_empty() {
            return Ok(None);
        }
        Ok(Some(recording))
    }
}

fn treatment_of(span: &StepSpan<'_>, so_far: &Recording) -> Treatment {
    let action = &span.step.action;
    let status = span.result.map(|result| result.status);
    if action.is_passive() || status == Some(StepStatus::Skipped) {
        return Treatment::Skip;
    }
    if status != Some(StepStatus::Passed) || span.surface != 0 || span.step.teardown {
        return Treatment::Stop;
    }
    match action {
        Action::Launch { .. } if so_far.legs.is_empty() => Treatment::Skip,
        Action::Request(_) | Action::Shell { .. } | Action::Reveal { .. } => Treatment::Skip,
        Action::Login { .. } => Treatment::SignIn,
        Action::Type { text, .. } if secrets::names_in(text).next().is_some() => Treatment::SignIn,
        Action::Type { .. }
        | Action::Select { .. }
        | Action::Check { .. }
        | Action::Uncheck { .. } => Treatment::Prepare(action.clone()),
        Action::Open { url } => match path_in_app(url, &so_far.target) {
            Some(url) => Treatment::EndLeg(Action::Open { url }),
            None => Treatment::Stop,
        },
        Action::Tap { .. }
        | Action::DoubleTap { .. }
        | Action::RightTap { .. }
        | Action::LongPress { .. }
        | Action::Hover { .. }
        | Action::Press { .. }
        | Action::Swipe { .. }
        | Action::Drag { .. }
        | Action::Reload => Treatment::EndLeg(action.clone()),
        _ => Treatment::Stop,
    }
}

/// Returns the path of a URL on the origin of `target`, so that it can be opened on another copy of the app.
fn path_in_app(url: &str, target: &str) -> Option<String> {
    let start = address(target)?;
    let opened = start.join(url).ok()?;
    let has_secret = secrets::names_in(url).next().is_some();
    if opened.origin() != start.origin() || opened.path().starts_with("//") || has_secret {
        return None;
    }
    Some(local_part(&opened).to_owned())
}

#[cfg(test)]
mod tests {
    use super::path_in_app;

    #[test]
    fn only_a_path_of_the_app_is_opened_again() {
        let path = |url| path_in_app(url, "http://app.test:81/admin/");
        assert_eq!(path("http://app.test:81/cart?a=1").unwrap(), "/cart?a=1");
        assert_eq!(path("orders").unwrap(), "/admin/orders");
        assert_eq!(path("//other.test/"), None);
        assert_eq!(path("/.//other.test/"), None);
    }
}
