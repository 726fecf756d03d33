//! Turns a client's keys, and the scripts with which it fills fields, into steps.

use retap_engine::platform::web::capture::{Call, ChosenOption, Edit, Field};
use retap_engine::runner::read_back;
use retap_store::secrets::{PASSWORD, Secrets};
use retap_store::{Action, Element, Input, Recorder, Result};
use serde_json::json;

use super::Recording;
use super::occasion::Occasion;
use super::steps::{Gesture, OpenStep};
use super::surface::Observed;
use crate::run::capture::worker::ClientTab;

/// A beginning of a secret that is shorter than this cannot be searched for afterwards.
const MIN_SEARCHED_BEGINNING_BYTES: usize = 8;

/// What the client does to a field. Until the step ends, the log has none of the text, which may be a secret.
pub(super) struct FieldGesture {
    kind: FieldKind,
    /// The field's index in the screen before the step.
    element: Option<usize>,
    /// An expression for the field.
    code: Option<String>,
    text: String,
    was_empty: bool,
    is_secret: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldKind {
    Focus,
    /// The whole content is replaced at once.
    Fill,
    Keys,
    Select,
}

impl Recording {
    pub(super) async fn follow_field(&mut self, tab: &ClientTab, field: Field) -> Result<()> {
        // Playwright tries again if the field was replaced, or lacked the option.
        if field.call.is_some() && self.field_gesture(tab, field.call.as_ref()).is_some() {
            self.retract_input();
        }
        let follows_field = self
            .open
            .as_ref()
            .is_some_and(|step| step.tab == tab.id && matches!(step.gesture, Gesture::Field(_)));
        // A key that is pressed in a field may submit the form.
        let occasion = if follows_field && !is_press(field.call.as_ref()) {
            Occasion::NextField
        } else {
            Occasion::Step
        };
        let mut step = self.prepare_step_on(occasion, tab, field.call).await?;
        let element = self.client_target(&step).await;
        if element.is_none() && field.code.is_none() {
            self.note_unrepeatable("the test used a hidden field in a frame of another origin")?;
        }
        let (kind, text) = match field.edit {
            Edit::Fill { text } => (FieldKind::Fill, text),
            Edit::Select => (FieldKind::Select, String::new()),
            Edit::Focus => (FieldKind::Focus, String::new()),
        };
        step.gesture = Gesture::Field(FieldGesture {
            kind,
            element,
            code: field.code,
            was_empty: step.element(element).is_some_and(is_empty),
            text,
            is_secret: field.is_password || step.element(element).is_some_and(takes_secret),
        });
        step.protect_typed_secret(&self.recorder);
        self.begin_step(step.only_waiting()).await
    }

    /// `name` is absent for a text that is inserted with no key.
    pub(super) async fn follow_key(
        &mut self,
        tab: &ClientTab,
        name: Option<String>,
        text: Option<String>,
        call: Option<Call>,
    ) -> Result<()> {
        self.add_key(tab, name, text, call).await?;
        // The page may send the field's content after each key. What has been typed is a beginning of the secret.
        if let Some(gesture) = self.secret_gesture(tab)
            && gesture.kind == FieldKind::Keys
            && gesture.text.len() < MIN_SEARCHED_BEGINNING_BYTES
        {
            let unfinished = format!("{}…", gesture.text);
            self.recorder.secrets().begin_typing(&unfinished);
        }
        Ok(())
    }

    /// What the step under way does to a field of this tab, if that takes a secret.
    fn secret_gesture(&self, tab: &ClientTab) -> Option<&FieldGesture> {
        let step = self.open.as_ref().filter(|step| step.tab == tab.id)?;
        match &step.gesture {
            Gesture::Field(gesture) if gesture.is_secret => Some(gesture),
            _ => None,
        }
    }

    async fn add_key(
        &mut self,
        tab: &ClientTab,
        name: Option<String>,
        text: Option<String>,
        call: Option<Call>,
    ) -> Result<()> {
        let is_press = is_press(call.as_ref());
        if let Some(gesture) = self.field_gesture(tab, call.as_ref()) {
            match (gesture.kind, &text, &name) {
                (FieldKind::Fill, ..) => return Ok(()),
                (FieldKind::Keys, Some(text), _) => {
                    gesture.text.push_str(text);
                    return Ok(());
                }
                // Keys for an empty field that was given the focus for them fill it.
                (FieldKind::Focus, Some(text), _) if gesture.was_empty && !is_press => {
                    gesture.kind = FieldKind::Keys;
                    gesture.text.clone_from(text);
                    return Ok(());
                }
                (FieldKind::Focus, _, Some(key)) if is_press && !gesture.is_secret => {
                    let element = gesture.element;
                    if self
                        .open
                        .as_mut()
                        .is_some_and(|step| step.press_in(element, key))
                    {
                        return Ok(());
                    }
                }
                _ => {}
            }
        }
        // A secret that a test presses key by key is still one text.
        if let Some(step) = &mut self.open
            && let Gesture::Field(gesture) = &mut step.gesture
            && let Some(text) = &text
            && gesture.kind == FieldKind::Keys
            && gesture.is_secret
        {
            gesture.text.push_str(text);
            return Ok(());
        }
        let follows_secret_field = self.secret_gesture(tab).is_some();
        let mut step = self.prepare_step(tab, call).await?;
        let element = step.before.as_ref().and_then(|before| {
            let mut elements = before.tree.elements.iter();
            elements.rposition(|element| element.focused && element.editable)
        });
        // A reading does not list every field.
        let watched = &self.surfaces[step.surface].watched;
        let is_unlisted_secret = element.is_none()
            && text.is_some()
            && (follows_secret_field || watched.focus_takes_secret().await);
        if let Some(key) = name
            && (text.is_none() || (is_press && element.is_none() && !is_unlisted_secret))
        {
            let action = Action::Press {
                key: key.clone(),
                target: None,
                times: 1,
            };
            let element = None;
            return self
                .begin_step(step.doing(action, Input::Key { key, element }))
                .await;
        }
        // Keys for a page that could not be read may be a password too.
        let is_secret = is_unlisted_secret
            || step.before.is_none()
            || step.element(element).is_some_and(takes_secret);
        step.gesture = Gesture::Field(FieldGesture {
            kind: FieldKind::Keys,
            element,
            code: None,
            was_empty: step.element(element).is_some_and(is_empty),
            text: text.unwrap_or_default(),
            is_secret,
        });
        self.begin_step(step.only_waiting()).await
    }

    pub(super) async fn follow_upload(
        &mut self,
        tab: &ClientTab,
        files: Vec<String>,
        call: Option<Call>,
    ) -> Result<()> {
        let mut step = self.prepare_step(tab, call).await?;
        let element = self.client_target(&step).await;
        let names: Vec<String> = files.iter().map(|file| self.relative_path(file)).collect();
        let is_found = step.aim(element, |target, element, point| {
            let input = Input::Upload {
                element,
                point,
                files: names.clone(),
            };
            let files = names;
            (Action::Upload { target, files }, input)
        });
        if !is_found {
            self.note_unrepeatable("the test gave files to a field that is not on the page")?;
            step.set_waiting();
        }
        let surface = step.surface;
        self.begin_step(step).await?;
        self.surfaces[surface].watched.log_upload(&files);
        Ok(())
    }

    /// What the step under way does to a field, if it comes from this call.
    fn field_gesture(&mut self, tab: &ClientTab, call: Option<&Call>) -> Option<&mut FieldGesture> {
        let step = self.open.as_mut().filter(|step| step.is_of(tab, call))?;
        match &mut step.gesture {
            Gesture::Field(gesture) => Some(gesture),
            _ => None,
        }
    }

    async fn client_target(&self, step: &OpenStep) -> Option<usize> {
        let tree = &step.before.as_ref()?.tree;
        self.surfaces[step.surface]
            .watched
            .client_target(tree)
            .await
    }
}

impl OpenStep {
    fn element(&self, index: Option<usize>) -> Option<&Element> {
        self.before.as_ref()?.tree.elements.get(index?)
    }

    /// Makes a step that gives an element the focus press a key there too. Says whether that can be written as one action.
    fn press_in(&mut self, element: Option<usize>, key: &str) -> bool {
        let is_found = self.aim(element, |target, element, _| {
            let action = Action::Press {
                key: key.to_owned(),
                target: Some(target),
                times: 1,
            };
            let input = Input::Key {
                key: key.to_owned(),
                element: Some(element),
            };
            (action, input)
        });
        if is_found {
            self.gesture = Gesture::Done;
        }
        is_found
    }

    /// Makes the text that has been typed a secret of the run, if its field takes one.
    pub(super) fn protect_typed_secret(&mut self, recorder: &Recorder) {
        let Gesture::Field(gesture) = &self.gesture else {
            return;
        };
        let field = self.element(gesture.element);
        let field_name = field.and_then(|field| Some(field.field.as_ref()?.name.clone()));
        if let Gesture::Field(gesture) = &mut self.gesture
            && gesture.is_secret
        {
            let mut secrets = recorder.secrets();
            if gesture.kind == FieldKind::Keys {
                secrets.begin_typing(&gesture.text);
            }
            gesture.text = secrets.protect(PASSWORD, &gesture.text);
            if let Some(name) = field_name {
                secrets.add_password_field(&name);
            }
        }
    }

    /// Gives a step on a field its action. `after` is the screen that it led to.
    pub(super) fn conclude_field(
        &mut self,
        after: Option<&Observed>,
        selected: Option<Vec<ChosenOption>>,
        recorder: &Recorder,
    ) {
        let Gesture::Field(gesture) = std::mem::replace(&mut self.gesture, Gesture::Done) else {
            return;
        };
        let text = json!(gesture.text);
        let statements = match gesture.kind {
            FieldKind::Focus => "field.focus();".to_owned(),
            FieldKind::Fill if self.fill(&gesture, after, recorder) => return,
            FieldKind::Keys if gesture.was_empty && self.fill(&gesture, after, recorder) => return,
            FieldKind::Keys if gesture.code.is_none() => return self.type_at_focus(gesture.text),
            FieldKind::Fill | FieldKind::Keys => format!(
                "field.focus(); field.select ? field.select() : getSelection().selectAllChildren(field); \
                 document.execCommand(\"insertText\", false, {text});"
            ),
            FieldKind::Select => match selected {
                Some(options) if !self.select(gesture.element, &options) => selection(&options),
                _ => return,
            },
        };
        if let Some(code) = gesture.code {
            self.set_script(format!("const field = {code}; {statements}"));
        }
    }

    /// Makes it a `type` step into its field, unless a replay would find that the field does not hold the text.
    fn fill(
        &mut self,
        gesture: &FieldGesture,
        after: Option<&Observed>,
        recorder: &Recorder,
    ) -> bool {
        let text = &gesture.text;
        let is_found = self.aim(gesture.element, |target, element, point| {
            let action = Action::Type {
                target: Some(target),
                text: text.clone(),
            };
            let text = text.clone();
            (
                action,
                Input::Fill {
                    element,
                    point,
                    text,
                },
            )
        });
        let is_held = match (&self.target, after) {
            (Some(target), Some(after)) => {
                read_back(&target.locator, text, &after.tree, &recorder.secrets()).is_ok()
            }
            _ => true,
        };
        if !is_found || !is_held {
            self.set_waiting();
        }
        is_found && is_held
    }

    fn type_at_focus(&mut self, text: String) {
        let action = Action::Type {
            target: None,
            text: text.clone(),
        };
        self.set(action, Input::Text { text });
    }

    fn select(&mut self, element: Option<usize>, options: &[ChosenOption]) -> bool {
        let [ChosenOption { label, .. }] = options else {
            return false;
        };
        let field = self.element(element).and_then(|list| list.field.as_ref());
        let labels = field.map_or(&[][..], |field| &field.options);
        if label.is_empty() || labels.iter().filter(|other| *other == label).count() != 1 {
            return false;
        }
        self.aim(element, |target, element, _| {
            let action = Action::Select {
                target,
                option: label.clone(),
            };
            let option = label.clone();
            (action, Input::Select { element, option })
        })
    }
}

fn is_press(call: Option<&Call>) -> bool {
    call.is_some_and(|call| call.method.to_lowercase().ends_with("press"))
}

fn is_empty(field: &Element) -> bool {
    field.editable && field.value.as_deref() == Some("")
}

fn takes_secret(field: &Element) -> bool {
    let name = field.field.as_ref().map_or("", |field| &field.name);
    field.secure || (field.editable && Secrets::is_secret_name(name))
}

/// The statements that choose these options in a list.
fn selection(options: &[ChosenOption]) -> String {
    let values: Vec<&str> = options.iter().map(|option| option.value.as_str()).collect();
    format!(
        "for (const option of field.options) option.selected = {}.includes(option.value); \
         for (const type of [\"input\", \"change\"]) field.dispatchEvent(new Event(type, {{bubbles: true}}));",
        json!(values)
    )
}
