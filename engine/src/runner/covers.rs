//! Clears away what the system has put in front of an app on a device, unless the steps are about it.

use std::mem;

use retap_store::{Action, DialogAnswer, Locator, Result, Signal, Step, Tree};
use tokio::time::{Duration, Instant};
use tracing::debug;

use super::surface::SurfaceState;
use crate::driver::Cover;
use crate::screen::assertions;
use crate::screen::locate::{self, IntendedUse, fold};

/// How many of the following steps are searched for one that is about a prompt.
pub(super) const LOOKAHEAD: usize = 8;
/// An app may ask for several permissions in a row, but not without end.
const MAX_CLEARINGS_PER_STEP: usize = 16;
/// A prompt ignores touches for a moment after it appears.
const MAX_TRIES: usize = 3;
/// How long a cover has to go away before it is tried again.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_READS_UNTIL_STILL: usize = 5;

/// What decides whether a cover is cleared, and how.
#[derive(Default)]
pub(super) struct CoverPolicy {
    /// The run only looks, so questions stay on the screen.
    pub leaves_questions: bool,
    /// The answer that the latest input's step asked for.
    answer: Option<DialogAnswer>,
    /// The action under way, until it has sent its input.
    current: Option<Action>,
    upcoming: Vec<Action>,
    clearings: usize,
}

impl CoverPolicy {
    pub fn begin_step(&mut self, step: &Step, upcoming: Vec<Action>) {
        self.answer.get_or_insert(step.dialog);
        self.current = Some(step.action.clone());
        self.upcoming = upcoming;
        self.clearings = 0;
    }

    pub fn begin_input(&mut self, answer: DialogAnswer) {
        self.answer = Some(answer);
        self.current = None;
    }

    fn leaves(&self, cover: &Cover, tree: &Tree) -> bool {
        match cover {
            Cover::LockScreen | Cover::Notice { .. } => false,
            Cover::Prompt { .. } | Cover::Dialog { .. } => {
                let actions = self.current.iter().chain(&self.upcoming);
                self.leaves_questions || is_expected_by(actions, cover, tree)
            }
        }
    }
}

/// Whether the steps deal with the cover themselves, before any of them needs the app.
fn is_expected_by<'a>(
    actions: impl Iterator<Item = &'a Action>,
    cover: &Cover,
    tree: &Tree,
) -> bool {
    for action in actions {
        let checked = match action {
            Action::If { condition, .. } => condition.as_ref(),
            other => other,
        };
        match checked {
            Action::Wait { .. } | Action::Settle | Action::Screenshot { .. } => {}
            // A command may be what answers it, as with an emulator's fingerprint.
            Action::Back | Action::Shell { .. } => return matches!(cover, Cover::Dialog { .. }),
            Action::Tap { target } => return names_control(target, tree),
            // Whatever the app shows is absent from a prompt.
            Action::AssertAbsent { .. } => return false,
            _ if assertions::judge(checked, tree).is_err() => return false,
            Action::AssertActivity { .. } | Action::AssertPackage { .. } => return true,
            // A prompt mentions the app, so a part of its text may be meant for the app's own screen.
            _ if names_whole_element(checked, tree) => return true,
            _ => {}
        }
    }
    false
}

/// Whether the target is a control's name or the start of it. `Allow` does not name "Don't allow".
fn names_control(target: &Locator, tree: &Tree) -> bool {
    let Ok(choice) = locate::choose(target, tree, IntendedUse::Tap) else {
        return false;
    };
    let element = &tree.elements[choice.element];
    let is_named = match target {
        Locator::Phrase(phrase) if choice.partial_match.is_some() => {
            fold(element.name()).starts_with(&fold(phrase))
        }
        _ => true,
    };
    element.is_control() && is_named
}

fn names_whole_element(action: &Action, tree: &Tree) -> bool {
    let Some(target) = action.locators().into_iter().next() else {
        return false;
    };
    let Some(index) = locate::resolve(target, tree, IntendedUse::Anything) else {
        return false;
    };
    let name = fold(tree.elements[index].name());
    match target {
        // The start of a sentence is enough, if it is more than the app's name can be.
        Locator::Phrase(phrase) if name.contains(&fold(phrase)) => {
            name == fold(phrase) || phrase.split_whitespace().count() > 2
        }
        _ => true,
    }
}

impl SurfaceState {
    /// Returns the cover that the driver's latest reading showed, unless it is to stay.
    pub fn unwanted_cover(&self, tree: &Tree) -> Option<Cover> {
        let cover = self.driver.cover()?;
        if self.cover_policy.leaves(&cover, tree) {
            return None;
        }
        Some(cover)
    }

    /// Takes the driver's latest reading, clears each unwanted cover, and returns what is then on screen.
    pub async fn uncover(&mut self, mut tree: Tree) -> Result<Tree> {
        let mut tried: Option<Cover> = None;
        let mut tries = 0;
        while self.unwanted_cover(&tree).is_some() {
            tree = self.wait_until_still(tree).await?;
            let Some(cover) = self.unwanted_cover(&tree) else {
                break;
            };
            let is_retry = tried.as_ref() == Some(&cover);
            tries = if is_retry { tries + 1 } else { 1 };
            self.cover_policy.clearings += 1;
            if tries > MAX_TRIES || self.cover_policy.clearings > MAX_CLEARINGS_PER_STEP {
                return Err(cover.stays());
            }
            debug!(tries, "clearing what the system shows in front of the app");
            let answer = match cover {
                Cover::Prompt { .. } => self.cover_policy.answer.unwrap_or_default(),
                _ => DialogAnswer::Dismiss,
            };
            if !is_retry && let Some(message) = cover.message() {
                self.feed.signal(Signal::Dialog {
                    message: message.to_owned(),
                    dialog: answer,
                });
            }
            self.driver.clear_cover(answer).await?;
            tree = self.wait_until_gone(&cover).await?;
            tried = Some(cover);
        }
        Ok(tree)
    }

    /// A touch that is aimed at a moving button may land on its neighbour.
    async fn wait_until_still(&mut self, mut tree: Tree) -> Result<Tree> {
        for _ in 0..MAX_READS_UNTIL_STILL {
            let previous = mem::replace(&mut tree, self.read_after_change().await?);
            if previous == tree {
                break;
            }
        }
        Ok(tree)
    }

    async fn wait_until_gone(&mut self, cover: &Cover) -> Result<Tree> {
        let deadline = Instant::now() + CLOSING_TIMEOUT;
        loop {
            let tree = self.read_after_change().await?;
            if self.driver.cover().as_ref() != Some(cover) || Instant::now() >= deadline {
                return Ok(tree);
            }
        }
    }

    async fn read_after_change(&mut self) -> Result<Tree> {
        self.driver.changed(CLOSING_TIMEOUT).await?;
        self.driver.observe(&self.selectors).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn expects(actions: &[Action]) -> bool {
        let tree = sketch(
            "/",
            "text Allow Plants to take pictures?\nbutton While using the app\nbutton Don't allow",
        );
        let cover = Cover::Prompt {
            message: String::new(),
        };
        is_expected_by(actions.iter(), &cover, &tree)
    }

    fn tap(name: &str) -> Action {
        Action::Tap {
            target: name.into(),
        }
    }

    fn exists(name: &str) -> Action {
        Action::AssertExists {
            target: name.into(),
        }
    }

    #[test]
    fn a_prompt_stays_for_steps_that_name_it() {
        assert!(expects(&[tap("Don't allow")]));
        assert!(expects(&[Action::Settle, tap("While using")]));
        assert!(expects(&[exists("Plants"), tap("Don't allow")]));
        assert!(expects(&[exists("Allow Plants to take pictures")]));
    }

    #[test]
    fn a_prompt_goes_for_steps_that_may_mean_the_app() {
        assert!(!expects(&[]));
        assert!(!expects(&[Action::Back]));
        assert!(!expects(&[tap("Allow")]));
        assert!(!expects(&[tap("Plants")]));
        assert!(!expects(&[exists("Plants")]));
        assert!(!expects(&[exists("Ferns"), tap("Don't allow")]));
    }
}
