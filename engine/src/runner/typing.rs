//! Types text, keeps it out of the log if it is a secret, and reads the field back.

use retap_store::secrets::{self, PASSWORD, Secrets};
use retap_store::{Action, Element, Input, Locator};
use tracing::debug;

use super::Halt;
use super::attempt::Attempt;
use super::read_back::{holds_addition, mistyped, read_back};
use super::waiting::Found;
use crate::screen::locate::{self, IntendedUse};

impl Attempt<'_> {
    pub(super) async fn type_text(
        &mut self,
        target: Option<&Locator>,
        mut text: String,
    ) -> Result<(), Halt> {
        // If the field never appears, only its name can tell that the text is a secret.
        if let Some(target) = target
            && has_secret_name(target)
        {
            let observed = self.surface.current().await;
            let is_field_shown = observed.as_ref().is_ok_and(|observation| {
                locate::resolve(target, &observation.tree, IntendedUse::Type).is_some()
            });
            if !is_field_shown {
                text = self.protect(&text);
            }
            // An error is returned only now, because the step is logged even if it ends here.
            observed?;
        }
        let field = match target {
            Some(target) => {
                let found = self.find(target, IntendedUse::Type).await?;
                Some(found.element().clone())
            }
            None => self.focused_field().await?,
        };
        if let Some(field) = &field {
            if field.secure {
                text = self.protect(&text);
            }
            let has_placeholder = secrets::names_in(&text).next().is_some();
            if has_placeholder {
                self.surface.expect_secret_in(field, &text);
            }
        }
        match target {
            Some(target) => self.fill(target, &text).await,
            None => self.type_at_focus(&text).await,
        }
    }

    /// Makes the step's own text a secret, and returns its placeholder.
    pub(super) fn protect(&mut self, secret: &str) -> String {
        let placeholder = self.recorder().secrets().protect(PASSWORD, secret);
        if let Action::Type { text, .. } | Action::Login { password: text, .. } =
            &mut self.step.action
        {
            text.clone_from(&placeholder);
            // The variables are in the log, so the template would give the secret away.
            if placeholder != secret {
                self.step.template = None;
            }
        }
        placeholder
    }

    /// Replaces the field's content. On a device that can garble text, it tries a second time.
    pub(super) async fn fill(&mut self, target: &Locator, text: &str) -> Result<(), Halt> {
        let outcome = self.fill_once(target, text).await;
        let is_mistyped =
            matches!(&outcome, Err(Halt::Failed(failure)) if failure.actual.is_some());
        if is_mistyped && self.surface.driver.may_garble_text() {
            debug!("the field does not hold what was typed, so it is filled again");
            return self.fill_once(target, text).await;
        }
        outcome
    }

    async fn fill_once(&mut self, target: &Locator, text: &str) -> Result<(), Halt> {
        let fill = |found: &Found| Input::Fill {
            element: found.index,
            point: found.point,
            text: text.to_owned(),
        };
        self.touch(target, IntendedUse::Type, fill).await?;
        let tree = self.surface.current().await?.tree;
        read_back(target, text, &tree, &self.recorder().secrets())?;
        Ok(())
    }

    async fn type_at_focus(&mut self, text: &str) -> Result<(), Halt> {
        let before = self.focused_field().await?;
        let input = Input::Text {
            text: text.to_owned(),
        };
        self.send(input, None).await?;
        // Enter and Tab may submit the field or move the focus, so such a text is not read back.
        if !self.surface.driver.may_garble_text() || text.contains(['\n', '\t']) {
            return Ok(());
        }
        let after = self.focused_field().await?;
        let (Some(before), Some(after)) = (before, after) else {
            return Ok(());
        };
        let is_same_field = after.id == before.id && after.bounds.x == before.bounds.x;
        let secrets = self.recorder().secrets();
        if is_same_field && !holds_addition(&after, &before, text, &secrets) {
            return Err(mistyped(&after, text).into());
        }
        Ok(())
    }

    async fn focused_field(&mut self) -> Result<Option<Element>, Halt> {
        let tree = self.surface.current().await?.tree;
        let field = tree
            .elements
            .iter()
            .find(|element| element.focused && element.editable);
        Ok(field.cloned())
    }
}

/// Says whether a word of the locator, such as "password", is the name of a secret.
fn has_secret_name(target: &Locator) -> bool {
    target
        .to_string()
        .split(|character: char| !character.is_alphanumeric())
        .any(Secrets::is_secret_name)
}
