//! Turns gestures into steps. A later gesture may revise the last step, as each key does that of its field.

use std::collections::{BTreeSet, HashMap};

use retap_engine::platform::web::check_key;
use retap_engine::platform::web::record::{Answer, Gesture, Spot, TabGesture};
use retap_engine::screen::locate;
use retap_store::secrets::Secrets;
use retap_store::{Action, DialogAnswer, Locator, Point, Result, Step};
use url::Url;

use super::tabs::Tabs;
use super::{passwords, targets};
use crate::run::session::without_origin;

/// The most that a `press` step takes as `times`.
const MAX_PRESSES: u32 = 50;
/// More characters in a row than this are no shortcut, but text that missed its field. It may be a password.
const MAX_SHORTCUT_KEYS: u32 = 3;

const LOOSE_TEXT: &str = "text that was typed outside any field was left out";
const UNREADABLE: &str = "an input went to something that retap cannot read, and was left out";
const CHOSE_FILE: &str = "choosing a file is not recorded; add an `upload` step for it";

/// A step, and what later gestures need to know of it.
pub(super) struct Entry {
    pub step: Step,
    /// The key of the element that it acts on.
    pub element: Option<String>,
    /// Its text, or its answer to a prompt, is a password.
    pub is_secret: bool,
    /// The tabs as they were before it, for taking it back.
    tabs_before: Tabs,
}

struct Field {
    target: Locator,
    is_select: bool,
    is_secret: bool,
    is_multiline: bool,
}

/// A finished recording, with placeholders for its secrets.
pub(super) struct Recording {
    pub url: String,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
}

pub(super) struct StepList {
    start_url: Url,
    entries: Vec<Entry>,
    /// The fields that the person has begun to edit, by their keys.
    undone: Vec<Entry>,
    fields: HashMap<String, Field>,
    tabs: Tabs,
    /// Whether the latest click became the last step.
    has_kept_click: bool,
    /// How many characters in a row have been pressed outside any field.
    loose_characters: u32,
    warnings: BTreeSet<&'static str>,
}

impl StepList {
    pub fn new(start_url: Url) -> Self {
        Self {
            start_url,
            entries: Vec::new(),
            undone: Vec::new(),
            fields: HashMap::new(),
            tabs: Tabs::default(),
            has_kept_click: false,
            loose_characters: 0,
            warnings: BTreeSet::new(),
        }
    }

    /// Takes a gesture into the steps. Returns a line for the person, if there is anything new to say.
    pub fn add(&mut self, TabGesture { tab, gesture }: TabGesture) -> Option<String> {
        let status_before = self.status();
        if !matches!(gesture, Gesture::Key { .. }) {
            self.loose_characters = 0;
        }
        match gesture {
            Gesture::Tap {
                key,
                spot,
                point,
                modifiers,
                is_secondary,
            } => {
                let action = targets::click(&spot, point, modifiers, is_secondary);
                self.has_kept_click = action.is_some();
                self.push(&tab, action?, Some(key));
            }
            Gesture::Doubled => self.merge_double_click(),
            Gesture::Dragged { by } => self.turn_into_drag(by),
            Gesture::Field {
                key,
                spot,
                is_multiline,
            } => self.note_field(key, &spot, is_multiline),
            Gesture::Edited { key, value } if self.fields.contains_key(&key) => {
                self.edit(&tab, key, value);
            }
            Gesture::Edited { .. } | Gesture::Unreadable => return self.warn(UNREADABLE),
            Gesture::Key { name } => {
                self.press(&tab, name);
                if self.loose_characters > MAX_SHORTCUT_KEYS {
                    return self.warn(LOOSE_TEXT);
                }
            }
            Gesture::Pointed { pointing, spot } => match targets::pointed(pointing, &spot) {
                Ok(action) => self.push(&tab, action, None),
                Err(reason) => return Some(reason.to_owned()),
            },
            Gesture::ChoseFile => return self.warn(CHOSE_FILE),
            Gesture::Undo => return Some(self.undo()),
            Gesture::Answered(answer) => self.answer(answer),
            Gesture::Opened { url } => {
                let url = without_origin(&url, self.start_url.as_str());
                self.push(&tab, Action::Open { url }, None);
            }
            Gesture::WentBack => self.push(&tab, Action::Back, None),
            Gesture::Reloaded => self.push(&tab, Action::Reload, None),
            Gesture::TabOpened { url } => {
                if let Some(url) = url {
                    let url = without_origin(&url, self.start_url.as_str());
                    self.push(&tab, Action::NewTab { url }, None);
                }
                self.tabs.opened(&tab);
            }
            Gesture::TabClosed { may_be_by_script } => self.tabs.closed(&tab, may_be_by_script),
            Gesture::Pointing { .. } | Gesture::PageTraverses | Gesture::Finish => {}
        }
        self.status()
            .filter(|status| Some(status) != status_before.as_ref())
    }

    pub fn finish(self) -> Result<Recording> {
        let (steps, url) =
            passwords::without_secrets(&self.entries, &self.undone, self.start_url.as_str())?;
        let mut warnings: Vec<String> = self.warnings.into_iter().map(str::to_owned).collect();
        for (index, step) in steps.iter().enumerate() {
            let is_by_position = matches!(step.action, Action::TapAt { .. })
                || step.action.locators().into_iter().any(locate::has_index);
            if is_by_position {
                warnings.push(format!(
                    "step {} finds its target by position; a label or a data-testid on it would be more stable",
                    index + 1
                ));
            }
        }
        Ok(Recording {
            url,
            steps,
            warnings,
        })
    }

    /// Describes the last step. It quotes no typed text, key or address, since any may turn out to be a password.
    fn status(&self) -> Option<String> {
        let action = &self.entries.last()?.step.action;
        let mut status = format!("step {}: {}", self.entries.len(), action.name());
        if let Some(target) = action.locators().first() {
            status += &format!(" {target}");
        }
        Some(
            passwords::secrets_of(&self.entries, &self.undone)
                .redact_text(&status)
                .into_owned(),
        )
    }

    fn warn(&mut self, warning: &'static str) -> Option<String> {
        let is_new = self.warnings.insert(warning);
        is_new.then(|| warning.to_owned())
    }

    fn push(&mut self, tab: &str, action: Action, element: Option<String>) {
        let tabs_before = self.tabs.clone();
        let tab_steps = self
            .tabs
            .steps_to(tab)
            .into_iter()
            .map(|action| (action, None));
        for (action, element) in tab_steps.chain([(action, element)]) {
            self.entries.push(Entry {
                step: action.into(),
                element,
                is_secret: false,
                tabs_before: tabs_before.clone(),
            });
        }
    }

    fn undo(&mut self) -> String {
        let number = self.entries.len();
        let Some(entry) = self.entries.pop() else {
            return "there is no step to undo".into();
        };
        // The steps that led to its tab go with it.
        let is_tab_step = |entry: &mut Entry| {
            matches!(
                entry.step.action,
                Action::SwitchTab { .. } | Action::CloseTab
            )
        };
        self.tabs = entry.tabs_before.clone();
        self.undone.push(entry);
        while let Some(tab_step) = self.entries.pop_if(is_tab_step) {
            self.tabs = tab_step.tabs_before;
        }
        self.has_kept_click = false;
        format!("removed step {number}")
    }

    fn merge_double_click(&mut self) {
        if let [.., first, second] = &mut self.entries[..]
            && self.has_kept_click
            && let Action::Tap { target } = &first.step.action
            && matches!(second.step.action, Action::Tap { .. })
        {
            let target = target.clone();
            first.step.action = Action::DoubleTap { target };
            self.entries.pop();
        }
    }

    fn turn_into_drag(&mut self, by: Point) {
        if let Some(last) = self.entries.last_mut()
            && self.has_kept_click
            && let Action::Tap { target } = &last.step.action
        {
            let from = target.clone();
            last.step.action = Action::Drag { from, to: None, by };
        }
    }

    fn note_field(&mut self, key: String, spot: &Spot, is_multiline: bool) {
        let Some(index) = spot.element else {
            return;
        };
        let element = &spot.tree.elements[index];
        let is_select = element.class == "select";
        if !element.editable && !is_select {
            return;
        }
        let field = Field {
            target: locate::describe_durable(&spot.tree, index),
            is_select,
            is_secret: element.secure,
            is_multiline,
        };
        self.fields.insert(key, field);
    }

    fn edit(&mut self, tab: &str, key: String, value: String) {
        let Some(field) = self.fields.get(&key) else {
            return;
        };
        let is_secret = field.is_secret;
        let mut target = field.target.clone();
        let kept = self.entries.len() - self.superseded_steps(&key, field, &value);
        // The step runs on the screen from before the steps that it replaces, where the selector may differ.
        for entry in self.entries.drain(kept..).rev() {
            if let Some(&earlier) = entry.step.action.locators().first() {
                target = earlier.clone();
            }
        }
        let action = if field.is_select {
            Action::Select {
                target,
                option: value,
            }
        } else {
            Action::Type {
                target: Some(target),
                text: value,
            }
        };
        self.push(tab, action, Some(key));
        if let Some(entry) = self.entries.last_mut() {
            entry.is_secret = is_secret;
        }
    }

    /// Counts the last steps that setting the field to this value makes needless: getting to it, and its earlier values.
    fn superseded_steps(&self, key: &str, field: &Field, value: &str) -> usize {
        let is_on_field = |entry: &Entry| entry.element.as_deref() == Some(key);
        // Enter made a new line, unless the app took the text and emptied the field.
        let made_new_line = |position: usize| {
            let mut earlier = self.entries[..position].iter().rev();
            let typed = earlier.find(|entry| !is_press_of(entry, "Enter"));
            let continues = |entry: &Entry| match &entry.step.action {
                Action::Type { text, .. } => value.contains('\n') && value.len() > text.len(),
                _ => value.contains('\n'),
            };
            field.is_multiline && typed.is_some_and(|entry| is_on_field(entry) && continues(entry))
        };
        let is_superseded = |&(position, entry): &(usize, &Entry)| {
            let has_answer =
                entry.step.dialog == DialogAnswer::Dismiss || entry.step.prompt_text.is_some();
            let is_needless = is_on_field(entry)
                || is_press_of(entry, "Tab")
                || (is_press_of(entry, "Enter") && made_new_line(position));
            is_needless && !has_answer
        };
        let newest_first = self.entries.iter().enumerate().rev();
        newest_first.take_while(is_superseded).count()
    }

    fn press(&mut self, tab: &str, name: String) {
        if check_key(&name).is_err() {
            return;
        }
        if is_character(&name) {
            self.loose_characters += 1;
        } else {
            self.loose_characters = 0;
        }
        if self.loose_characters > MAX_SHORTCUT_KEYS {
            let is_loose = |entry: &mut Entry| matches!(&entry.step.action, Action::Press { key, .. } if is_character(key));
            while self.entries.pop_if(is_loose).is_some() {}
            return;
        }
        let action = Action::Press {
            key: name,
            target: None,
            times: 1,
        };
        self.push(tab, action, None);
        if let [.., earlier, last] = &mut self.entries[..]
            && let Action::Press { key, times, .. } = &mut earlier.step.action
            && matches!(&last.step.action, Action::Press { key: again, .. } if again == key)
            && *times < MAX_PRESSES
            // Each Enter may raise a question of its own.
            && key != "Enter"
        {
            *times += 1;
            self.entries.pop();
        }
    }

    /// Gives the answer to the step that raised the question.
    fn answer(&mut self, answer: Answer) {
        let mut newest_first = self.entries.iter_mut().rev();
        let Some(entry) = newest_first.find(|entry| !entry.step.action.is_assertion()) else {
            return;
        };
        if !answer.is_accepted {
            entry.step.dialog = DialogAnswer::Dismiss;
            // The box may then stay as it was, for which `check` would fail.
            if let Action::Check { target } | Action::Uncheck { target } = &entry.step.action {
                let target = target.clone();
                entry.step.action = Action::Tap { target };
            }
        }
        if answer.text.is_some() {
            let mut words = answer
                .question
                .split(|letter: char| !letter.is_alphanumeric());
            entry.is_secret |= words.any(Secrets::is_secret_name);
            entry.step.prompt_text = answer.text;
        }
    }
}

fn is_character(key: &str) -> bool {
    key.chars().count() == 1 || key == "Space"
}

/// Whether the entry presses this key, with or without Shift.
fn is_press_of(entry: &Entry, wanted: &str) -> bool {
    matches!(&entry.step.action, Action::Press { key, .. } if key.trim_start_matches("Shift+") == wanted)
}

#[cfg(test)]
mod tests;
