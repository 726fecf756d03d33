//! Typing: keeping secret text out of the log, and reading the field back.

use retap_store::secrets::{self, PASSWORD, Secrets};
use retap_store::{Action, Input, Locator, Tree};

use super::Halt;
use super::actions::Attempt;
use super::read_back::{holds_addition, mistyped, read_back};
use crate::screen::locate::{self, Need};

impl Attempt<'_> {
    pub(super) async fn type_text(
        &mut self,
        target: Option<&Locator>,
        mut text: String,
    ) -> Result<(), Halt> {
        // If the field never appears, its name is all there is to go by.
        if target.is_some_and(|target| sounds_secret(&target.to_string())) {
            let seen = self.stage.current().await;
            let field = target
                .zip(seen.as_ref().ok())
                .and_then(|(target, seen)| locate::resolve(target, &seen.tree, Need::Type));
            if field.is_none() {
                text = self.protect(&text);
            }
            seen?;
        }
        let field = match target {
            Some(target) => self
                .find(target, Need::Type)
                .await
                .map(|it| Some(it.observation.tree.elements[it.element].clone()))?,
            None => self
                .stage
                .current()
                .await?
                .tree
                .elements
                .iter()
                .find(|it| it.focused && it.editable)
                .cloned(),
        };
        if field.as_ref().is_some_and(|field| field.secure) {
            text = self.protect(&text);
        }
        if let Some(field) = &field
            && secrets::names_in(&text).next().is_some()
        {
            self.stage.expect_secret_in(field, &text);
        }
        self.fill(target, &text).await
    }

    /// Makes the step's own text a secret, and returns its placeholder.
    pub(super) fn protect(&mut self, secret: &str) -> String {
        let placeholder = self.stage.feed.recorder.secrets().protect(PASSWORD, secret);
        if let Action::Type { text, .. } | Action::Login { password: text, .. } =
            &mut self.step.action
        {
            text.clone_from(&placeholder);
        }
        placeholder
    }

    pub(super) async fn fill(&mut self, target: Option<&Locator>, text: &str) -> Result<(), Halt> {
        let Some(target) = target else {
            return self.type_at_focus(text).await;
        };
        match self.fill_once(target, text).await {
            Err(Halt::Failed(failure))
                if failure.actual.is_some() && self.stage.driver.may_garble_text() =>
            {
                self.fill_once(target, text).await
            }
            outcome => outcome,
        }
    }

    async fn type_at_focus(&mut self, text: &str) -> Result<(), Halt> {
        let focused = |tree: &Tree| {
            tree.elements
                .iter()
                .find(|it| it.focused && it.editable)
                .cloned()
        };
        let before = focused(&self.stage.current().await?.tree);
        self.send(
            Input::Text {
                text: text.to_owned(),
            },
            None,
        )
        .await?;
        // Enter and Tab may submit the field or move on from it.
        if !self.stage.driver.may_garble_text() || text.contains(['\n', '\t']) {
            return Ok(());
        }
        let (Some(before), Some(field)) = (before, focused(&self.stage.current().await?.tree))
        else {
            return Ok(());
        };
        let is_same_field = field.id == before.id && field.bounds.x == before.bounds.x;
        let secrets = self.stage.feed.recorder.secrets();
        if !is_same_field || holds_addition(&field, &before, text, &secrets) {
            return Ok(());
        }
        Err(mistyped(&field, text).into())
    }

    async fn fill_once(&mut self, target: &Locator, text: &str) -> Result<(), Halt> {
        self.touch(target, Need::Type, |it| Input::Fill {
            element: it.element,
            point: it.point,
            text: text.to_owned(),
        })
        .await?;
        let tree = self.stage.current().await?.tree;
        Ok(read_back(
            target,
            text,
            &tree,
            &self.stage.feed.recorder.secrets(),
        )?)
    }
}

fn sounds_secret(name: &str) -> bool {
    name.split(|character: char| !character.is_alphanumeric())
        .any(Secrets::is_secret_name)
}
