//! Double, right and modified taps, and the steps that check and uncheck.

use retap_store::{Click, Failure, FailureCode, Input, Locator, Modifier, Tree};

use super::Halt;
use super::attempt::Attempt;
use super::waiting::Found;
use crate::driver::Property;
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
        let tapped = self
            .touch_without_settling(target, IntendedUse::Toggle, tap)
            .await?;
        let has_changed_at_once = self.is_checked(tapped.index).await == Some(checked);
        self.settle().await?;
        self.wait_until(|tree| {
            // Checking a row may remove it from a filtered list, and the locator may then match its neighbour.
            let may_have_gone = count_toggles(tree) < toggles_before;
            match locate::resolve(target, tree, IntendedUse::Toggle) {
                Some(index) if tree.elements[index].checked == Some(checked) => Ok(()),
                Some(_) if !(may_have_gone && has_changed_at_once) => {
                    Err(unchanged(target, checked))
                }
                None if !has_changed_at_once => Err(gone(target)),
                _ => Ok(()),
            }
        })
        .await
    }

    /// Returns `None` if the driver cannot tell, as when the tap has started to load another page.
    async fn is_checked(&mut self, element: usize) -> Option<bool> {
        let reading = self
            .surface
            .driver
            .read(&Property::Checked { element })
            .await;
        let Ok(Ok(Some(state))) = reading else {
            return None;
        };
        state.parse().ok()
    }
}

fn gone(target: &Locator) -> Failure {
    let message = format!(
        "{target} went away after the tap, and was not seen to change; if that is right, write `tap`"
    );
    Failure::new(FailureCode::ActionFailed, message)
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
