//! Typing: keeping secret text out of the log, and reading the field back.

use retap_store::secrets::{PASSWORD, Secrets};
use retap_store::{Action, Element, Failure, Input, Locator, Tree};

use super::Halt;
use super::actions::Attempt;
use crate::locate::{self, Need, fold};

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
        if field.is_some_and(|field| field.secure) {
            text = self.protect(&text);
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
        // Bullets can only be counted, and what the field held before may have been its hint.
        let with_earlier = format!("{}{text}", before.value.unwrap_or_default());
        let secrets = self.stage.feed.recorder.secrets();
        if !is_same_field
            || holds(&field, text, &secrets)
            || (field.secure && holds(&field, &with_earlier, &secrets))
        {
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

/// Whether the screen shows that the target took the text.
pub fn read_back(
    target: &Locator,
    text: &str,
    tree: &Tree,
    secrets: &Secrets,
) -> Result<(), Failure> {
    // A field that is gone took the text and moved on, as a one-time code does.
    let Some(field) = locate::resolve(target, tree, Need::Type).map(|index| &tree.elements[index])
    else {
        return Ok(());
    };
    let focused = tree
        .elements
        .iter()
        .find(|element| element.focused && element.editable);
    if [field]
        .into_iter()
        .chain(focused)
        .any(|field| holds(field, text, secrets))
    {
        return Ok(());
    }
    Err(mistyped(field, text))
}

fn mistyped(field: &Element, text: &str) -> Failure {
    let actual = field.value.clone().unwrap_or_default();
    let message = format!(
        "{} holds {actual:?} after {text:?} was typed",
        field.summary()
    );
    Failure::new(Failure::ACTION_FAILED, message).comparing(text, actual)
}

fn sounds_secret(name: &str) -> bool {
    name.split(|character: char| !character.is_alphanumeric())
        .any(Secrets::is_secret_name)
}

/// A field may format what it is given, as in `(555) 010-0199`, but must not lose any of it.
fn holds(field: &Element, text: &str, secrets: &Secrets) -> bool {
    let (typed, held) = (
        secrets.reveal(text),
        secrets.reveal(field.value.as_deref().unwrap_or("")),
    );
    if field.secure {
        return [typed.chars().count(), typed.encode_utf16().count()]
            .contains(&held.chars().count());
    }
    let essence = |text: &str| {
        fold(text)
            .chars()
            .filter(|character| character.is_alphanumeric())
            .collect::<String>()
    };
    let is_same_number = typed
        .parse::<f64>()
        .is_ok_and(|number| held.parse() == Ok(number));
    match essence(&typed) {
        letters if letters.is_empty() => essence(&held).is_empty() && held.contains(typed.trim()),
        letters => is_same_number || essence(&held).contains(&letters),
    }
}
