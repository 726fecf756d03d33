//! Typing: keeping secret text out of the log, and reading the field back.

use retap_store::secrets::{PASSWORD, Secrets};
use retap_store::{Action, Element, Failure, Input, Locator};

use super::Halt;
use super::actions::Attempt;
use crate::locate::{self, Need, fold};

impl Attempt<'_> {
    pub(super) async fn type_text(&mut self, target: Option<&Locator>, mut text: String) -> Result<(), Halt> {
        // If the field never appears, its name is all there is to go by.
        if target.is_some_and(|target| sounds_secret(&target.to_string())) {
            let tree = self.stage.current().await?.tree;
            let field = target.and_then(|target| locate::resolve(target, &tree, Need::Type));
            if field.is_none() {
                text = self.protect(&text);
            }
        }
        let field = match target {
            Some(target) => {
                self.find(target, Need::Type).await.map(|it| Some(it.observation.tree.elements[it.element].clone()))?
            }
            None => self.stage.current().await?.tree.elements.iter().find(|it| it.focused && it.editable).cloned(),
        };
        if field.is_some_and(|field| field.secure) {
            text = self.protect(&text);
        }
        self.fill(target, &text).await
    }

    /// Makes the step's own text a secret, and returns its placeholder.
    pub(super) fn protect(&mut self, secret: &str) -> String {
        let placeholder = self.stage.feed.recorder.secrets().protect(PASSWORD, secret);
        if let Action::Type { text, .. } | Action::Login { password: text, .. } = &mut self.step.action {
            text.clone_from(&placeholder);
        }
        placeholder
    }

    pub(super) async fn fill(&mut self, target: Option<&Locator>, text: &str) -> Result<(), Halt> {
        let Some(target) = target else {
            return self.send(Input::Text { text: text.to_owned() }, None).await;
        };
        self.touch(target, Need::Type, |it| Input::Fill {
            element: it.element,
            point: it.point,
            text: text.to_owned(),
        })
        .await?;
        let tree = self.stage.current().await?.tree;
        // A field that is gone took the text and moved on, as a one-time code does.
        let Some(field) = locate::resolve(target, &tree, Need::Type).map(|index| &tree.elements[index]) else {
            return Ok(());
        };
        let focused = tree.elements.iter().find(|element| element.focused && element.editable);
        let secrets = self.stage.feed.recorder.secrets();
        if [field].into_iter().chain(focused).any(|field| holds(field, text, &secrets)) {
            return Ok(());
        }
        let actual = field.value.clone().unwrap_or_default();
        let message = format!("{} holds {actual:?} after {text:?} was typed", field.summary());
        Err(Failure::new(Failure::ACTION_FAILED, message).comparing(text, actual).into())
    }
}

fn sounds_secret(name: &str) -> bool {
    name.split(|character: char| !character.is_alphanumeric()).any(Secrets::is_secret_name)
}

/// A field may format what it is given, as in `(555) 010-0199`, but must not lose any of it.
fn holds(field: &Element, text: &str, secrets: &Secrets) -> bool {
    let (typed, held) = (secrets.reveal(text), secrets.reveal(field.value.as_deref().unwrap_or("")));
    if field.secure {
        return [typed.chars().count(), typed.encode_utf16().count()].contains(&held.chars().count());
    }
    let essence = |text: &str| fold(text).chars().filter(|character| character.is_alphanumeric()).collect::<String>();
    let is_same_number = typed.parse::<f64>().is_ok_and(|number| held.parse() == Ok(number));
    match essence(&typed) {
        letters if letters.is_empty() => essence(&held).is_empty() && held.contains(typed.trim()),
        letters => is_same_number || essence(&held).contains(&letters),
    }
}
