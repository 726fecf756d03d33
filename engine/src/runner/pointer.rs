//! Double, right and modified taps, and the steps that check and uncheck.

use retap_store::{Click, Failure, FailureCode, Input, Locator, Modifier, Tree};

use super::Halt;
use super::attempt::Attempt;
use super::waiting::Found;
use crate::screen::locate::{self, IntendedUse};

impl Attempt<'_> {
    pub(super) async fn click(
        &mut self,
        target: &Locator,
        click: Click,
        modifiers: Vec<Modifier>,
    ) -> Result<(), Halt> {
        let input = |found: &Found| Input::Click {
            point: found.point,
            click,
            modifiers: modifiers.clone(),
        };
        self.touch(target, IntendedUse::Tap, input).await
    }

    /// Taps the target unless it is in that state, and waits until it is.
    pub(super) async fn set_checked(
        &mut self,
        target: &Locator,
        checked: bool,
    ) -> Result<(), Halt> {
        let found = self.find(target, IntendedUse::Toggle).await?;
        if found.element().checked == Some(checked) {
            return Ok(());
        }
        let toggles_before = count_toggles(&found.observation.tree);
        let tap = |found: &Found| Input::Tap { point: found.point };
        self.touch(target, IntendedUse::Toggle, tap).await?;
        self.wait_until(|tree| {
            // Checking a row may remove it from a filtered list, and the locator may then match its neighbour.
            let has_gone = count_toggles(tree) < toggles_before;
            match locate::resolve(target, tree, IntendedUse::Toggle) {
                Some(index) if !has_gone && tree.elements[index].checked != Some(checked) => {
                    Err(unchanged(target, checked))
                }
                _ => Ok(()),
            }
        })
        .await
    }
}

fn count_toggles(tree: &Tree) -> usize {
    let toggles = tree
        .elements
        .iter()
        .filter(|element| element.checked.is_some());
    toggles.count()
}

fn unchanged(target: &Locator, checked: bool) -> Failure {
    let (expected, actual) = if checked {
        ("checked", "unchecked")
    } else {
        ("unchecked", "checked")
    };
    let message = format!("{target} is still {actual} after a tap");
    Failure::new(FailureCode::ActionFailed, message).comparing(expected, actual)
}
