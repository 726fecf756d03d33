//! The `if` step, which judges a condition. The sequence then leaves out the steps of the other branch.

use retap_store::{Action, Failure, FailureCode, Tree};

use super::Halt;
use super::attempt::Attempt;
use crate::screen::assertions;

impl Attempt<'_> {
    /// Judges the settled screen. It waits for the condition only if the step has a timeout of its own.
    pub(super) async fn decide(
        &mut self,
        condition: &Action,
        required: Option<bool>,
    ) -> Result<(), Halt> {
        if let Some(required) = required {
            self.wait_until(|tree| require(condition, required, tree))
                .await?;
            self.held = Some(required);
            return Ok(());
        }
        let outcome = if self.step.timeout_ms.is_some() {
            Halt::separate(
                self.wait_until(|tree| assertions::judge(condition, tree))
                    .await,
            )?
        } else {
            assertions::judge(condition, &self.surface.current().await?.tree)
        };
        self.held = Some(holds(outcome)?);
        Ok(())
    }
}

/// An ambiguous selector or a crash says nothing about the condition, and fails the step.
fn holds(outcome: Result<(), Failure>) -> Result<bool, Failure> {
    match outcome {
        Ok(()) => Ok(true),
        Err(failure) if failure.code == FailureCode::AssertionFailed => Ok(false),
        Err(failure) => Err(failure),
    }
}

fn require(condition: &Action, required: bool, tree: &Tree) -> Result<(), Failure> {
    let outcome = assertions::judge(condition, tree);
    if required {
        return outcome;
    }
    if holds(outcome)? {
        let message = format!("this condition must not hold, but it does: {condition}");
        return Err(Failure::new(FailureCode::AssertionFailed, message));
    }
    Ok(())
}
