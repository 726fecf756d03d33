//! Sends touches, keys and text.

use retap_store::{Click, Direction, Input, Point, Rect, Result};

use super::AndroidDriver;
use crate::driver::InputOutcome;
use crate::platform::android::input::{self, Typing};
use crate::platform::touch;

fn unsupported(what: &str) -> InputOutcome {
    InputOutcome::Refused(format!("an Android app {what}"))
}

fn outcome_of(sent: Result<(), String>) -> InputOutcome {
    sent.map_or_else(InputOutcome::Refused, |()| InputOutcome::Done)
}

impl AndroidDriver {
    pub(super) async fn deliver(&mut self, input: &Input) -> Result<InputOutcome> {
        match input {
            Input::Launch { reset } => self.launch(*reset).await,
            Input::Open { url } => self.open_url(url).await,
            Input::Back | Input::HideKeyboard => self.run("input keyevent KEYCODE_BACK").await,
            Input::Tap { point } => self.run(&input::tap(*point)).await,
            Input::Click {
                point,
                click,
                modifiers,
            } if modifiers.is_empty() => self.click(*point, *click).await,
            Input::Click { .. } => Ok(unsupported("cannot be tapped with keys held down")),
            Input::SetClipboard { .. } => Ok(unsupported(
                "has a clipboard that retap cannot set; use `type`",
            )),
            Input::NewTab { .. } | Input::SwitchTab { .. } | Input::CloseTab => {
                Ok(unsupported("has no browser tabs"))
            }
            Input::Evaluate { .. } => Ok(unsupported("has no page to run a script in")),
            Input::LongPress { point, duration_ms } => {
                self.run(&input::swipe(*point, *point, *duration_ms)).await
            }
            Input::Drag {
                from,
                to,
                duration_ms,
                picks_up,
            } => {
                let command = if *picks_up {
                    input::drag_and_drop(*from, *to, *duration_ms)
                } else {
                    input::swipe(*from, *to, *duration_ms)
                };
                self.run(&command).await
            }
            Input::Scroll {
                direction, area, ..
            } => self.scroll(*area, *direction).await,
            Input::Text { text } => self.run_then_type(Vec::new(), text).await,
            Input::Fill { element, text, .. } => self.fill(*element, text).await,
            Input::Key { key, element } => self.press(key, *element).await,
            Input::Reload => Ok(unsupported("cannot be reloaded; launch it again")),
            Input::Hover { .. } => Ok(unsupported("has no pointer to hover with")),
            Input::Select { .. } | Input::Upload { .. } | Input::SeekInLists { .. } => {
                Ok(unsupported("takes choices and files only through taps"))
            }
        }
    }

    async fn click(&mut self, point: Point, click: Click) -> Result<InputOutcome> {
        match click {
            Click::Single => self.run(&input::tap(point)).await,
            Click::Secondary => {
                self.run(&input::swipe(point, point, touch::CONTEXT_MENU_MS))
                    .await
            }
            Click::Double => match self.reader.double_tap(point).await {
                Some(tapped) => Ok(outcome_of(tapped)),
                None => self.run(&input::double_tap(point)).await,
            },
        }
    }

    async fn scroll(&self, area: Rect, direction: Direction) -> Result<InputOutcome> {
        let viewport = match &self.latest {
            Some(reading) => reading.tree.viewport,
            None => self.reader.display,
        };
        let visible_area = area.visible_in(viewport).unwrap_or(area);
        self.run(&input::scroll(visible_area, direction)).await
    }

    async fn fill(&mut self, element: usize, text: &str) -> Result<InputOutcome> {
        let mut commands = self.focus_commands(element);
        if let Some(reading) = &self.latest
            && let Some(field) = reading.tree.elements.get(element)
            && let Some(value) = &field.value
        {
            self.hints.remember(&reading.tree, field, text);
            commands.extend(input::erase(value.chars().count()));
        }
        self.run_then_type(commands, text).await
    }

    async fn press(&mut self, key: &str, element: Option<usize>) -> Result<InputOutcome> {
        let Some(press) = input::key(key) else {
            return Ok(unsupported(&format!("has no key named {key:?}")));
        };
        let mut commands = match element {
            Some(element) => self.focus_commands(element),
            None => Vec::new(),
        };
        commands.push(press);
        self.run_then_type(commands, "").await
    }

    /// Runs the commands and then types. Nothing is sent unless all of the text can be typed.
    async fn run_then_type(&mut self, commands: Vec<String>, text: &str) -> Result<InputOutcome> {
        let typing = input::typing(text);
        let needs_server = typing.iter().any(|part| matches!(part, Typing::Unicode(_)));
        if needs_server && !self.reader.is_resident() {
            let cause = "adb types only ASCII; other text needs the backend u2 or appium-uiautomator2, which `retap doctor android` checks";
            return Ok(InputOutcome::Refused(cause.into()));
        }
        for part in commands.into_iter().map(Typing::Command).chain(typing) {
            let acted = match part {
                Typing::Command(command) => self.run(&command).await?,
                Typing::Unicode(text) => outcome_of(self.reader.append_text(&text).await?),
            };
            if acted != InputOutcome::Done {
                return Ok(acted);
            }
        }
        Ok(InputOutcome::Done)
    }

    /// Returns the tap that gives a field the focus, if it needs one.
    ///
    /// A field that has the focus is not tapped, since that would move its cursor or open its menu.
    fn focus_commands(&self, element: usize) -> Vec<String> {
        if let Some(reading) = &self.latest
            && let Some(field) = reading.tree.elements.get(element)
            && !field.focused
            && let Some(visible) = field.bounds.visible_in(reading.tree.viewport)
        {
            return vec![input::tap(visible.center())];
        }
        Vec::new()
    }
}
