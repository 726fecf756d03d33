//! Delivers inputs: launching, touching, typing and going back.

use std::process::Command;
use std::time::Duration;

use retap_store::{
    Click, Direction, Element, Error, FailureCode, Hash, Input, Point, Rect, Result,
};
use serde_json::json;
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::driver::POLL_INTERVAL;
use super::{IosDriver, SPRINGBOARD, simctl};
use crate::driver::InputOutcome;
use crate::platform::touch;
use crate::support::process::complete;

const FOCUS_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a swipe back has to show an effect.
const BACK_TIMEOUT: Duration = Duration::from_millis(1200);
const EDGE_SWIPE_MS: u64 = 250;

fn unsupported(what: &str) -> InputOutcome {
    InputOutcome::Refused(format!("an iOS app {what}"))
}

impl IosDriver {
    pub(super) async fn deliver(&mut self, input: &Input) -> Result<InputOutcome> {
        match input {
            Input::Launch { reset } => self.launch(*reset).await,
            Input::Reload => self.launch(false).await,
            Input::Open { url } => Ok(self.open_url(url).await),
            Input::Back => self.go_back().await,
            Input::Fill {
                element,
                point,
                text,
            } => self.fill(*element, *point, text).await,
            Input::Text { text } => self.type_keys(text).await,
            Input::Key { key, element } => self.press(key, *element).await,
            Input::HideKeyboard => {
                self.hide_keyboard().await?;
                Ok(InputOutcome::Done)
            }
            Input::Tap { point } => self.tap(*point).await,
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
                self.agent.hold(*point, *duration_ms).await?;
                Ok(InputOutcome::Done)
            }
            Input::Drag {
                from,
                to,
                duration_ms,
                picks_up,
            } => {
                if *picks_up {
                    self.agent.carry(*from, *to, *duration_ms).await?;
                } else {
                    self.agent.drag(*from, *to, *duration_ms).await?;
                }
                Ok(InputOutcome::Done)
            }
            Input::Scroll {
                direction, area, ..
            } => self.scroll(*area, *direction).await,
            _ => Ok(InputOutcome::Refused("iOS has no such input".into())),
        }
    }

    async fn open_url(&self, url: &str) -> InputOutcome {
        match simctl::run(&["openurl", &self.host.simulator.udid, url]).await {
            Ok(_) => InputOutcome::Done,
            Err(error) => InputOutcome::Refused(format!("no app opens {url}: {error}")),
        }
    }

    async fn tap(&self, point: Point) -> Result<InputOutcome> {
        self.agent.tap(point).await?;
        Ok(InputOutcome::Done)
    }

    async fn click(&self, point: Point, click: Click) -> Result<InputOutcome> {
        match click {
            Click::Single => self.agent.tap(point).await?,
            Click::Double => self.agent.double_tap(point).await?,
            Click::Secondary => self.agent.hold(point, touch::CONTEXT_MENU_MS).await?,
        }
        Ok(InputOutcome::Done)
    }

    async fn scroll(&self, area: Rect, direction: Direction) -> Result<InputOutcome> {
        let Some(area) = self.uncovered(area) else {
            let reason = "the area to swipe in is outside the screen";
            return Ok(InputOutcome::Refused(reason.into()));
        };
        self.agent.swipe(area, direction).await?;
        Ok(InputOutcome::Done)
    }

    async fn launch(&mut self, reset: bool) -> Result<InputOutcome> {
        self.front = None;
        self.has_crashed = false;
        self.unlock().await?;
        if self.bundle_id == SPRINGBOARD {
            return Ok(InputOutcome::Done);
        }
        if reset && !self.reinstall().await? {
            return Ok(InputOutcome::Refused(format!(
                "{} belongs to the system, so its data cannot be wiped",
                self.bundle_id
            )));
        }
        let simulator = &self.host.simulator;
        let launched_pid = simulator.launch(&self.bundle_id, &self.options).await?;
        let crashed =
            || Error::check_failed(FailureCode::AppCrashed, "the app ended as it started");
        match self.agent.open_session(Some(&self.bundle_id)).await {
            Err(error) if error.message.contains("session not created") => return Err(crashed()),
            other => other?,
        }
        // The agent restarts an app that it finds dead, so only the process id shows that crash.
        let front = self.agent.active_app().await?;
        if front.bundle_id == self.bundle_id && launched_pid.is_some_and(|pid| pid != front.pid) {
            return Err(crashed());
        }
        Ok(InputOutcome::Done)
    }

    /// Uninstalls the app and installs a copy. Returns `false` for an app of the system.
    ///
    /// Only uninstalling wipes an app's defaults and permissions along with its files.
    async fn reinstall(&self) -> Result<bool> {
        let simulator = &self.host.simulator;
        let app = simulator.app(&self.bundle_id).await?;
        if app.kind != "User" {
            return Ok(false);
        }
        let scratch = self.context.catalogue.scratch()?;
        let copy = scratch.path().join("Copy.app");
        let mut cp = Command::new("cp");
        cp.arg("-Rp").arg(&app.path).arg(&copy);
        complete(&self.context, FailureCode::AppInstallFailed, cp).await?;
        simulator.uninstall(&self.bundle_id).await?;
        simulator.install(&copy).await?;
        Ok(true)
    }

    fn element(&self, index: usize) -> Option<&Element> {
        self.screen.tree.elements.get(index)
    }

    /// Taps a field unless it has the focus. Returns the agent's id for it once it has the focus.
    async fn focus(&mut self, element: usize, point: Point) -> Result<Option<String>> {
        let before = self.agent.focused().await?;
        if before.is_some() && self.element(element).is_some_and(|field| field.focused) {
            return Ok(before);
        }
        self.agent.tap(point).await?;
        let deadline = Instant::now() + FOCUS_TIMEOUT;
        loop {
            if let Some(field) = self.agent.focused().await? {
                let has_focus_moved = before.as_ref() != Some(&field);
                if has_focus_moved {
                    return Ok(Some(field));
                }
                // The field may have had the focus already. With a hardware keyboard, the screen
                // does not show that.
                let bounds = self.agent.bounds(&field).await?;
                if bounds.is_some_and(|bounds| bounds.contains(point)) {
                    return Ok(Some(field));
                }
            }
            if Instant::now() >= deadline {
                debug!("the field did not take the focus in time");
                return Ok(None);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn fill(&mut self, element: usize, point: Point, text: &str) -> Result<InputOutcome> {
        let Some(field_id) = self.focus(element, point).await? else {
            let reason = "the field did not take the keyboard's focus";
            return Ok(InputOutcome::Refused(reason.into()));
        };
        let is_empty = self
            .element(element)
            .is_some_and(|field| field.value.as_deref() == Some(""));
        if !is_empty {
            let path = format!("/element/{field_id}/clear");
            self.agent.post(&path, json!({})).await?;
        }
        if !text.is_empty() {
            self.send_keys(text).await?;
        }
        Ok(InputOutcome::Done)
    }

    async fn type_keys(&self, text: &str) -> Result<InputOutcome> {
        if self.agent.focused().await?.is_none() {
            return Ok(InputOutcome::Refused(
                "no field has the keyboard's focus".into(),
            ));
        }
        self.send_keys(text).await?;
        Ok(InputOutcome::Done)
    }

    async fn send_keys(&self, text: &str) -> Result<()> {
        self.agent.post("/wda/keys", json!({"value": [text]})).await
    }

    async fn press(&mut self, key: &str, element: Option<usize>) -> Result<InputOutcome> {
        if key == "Home" {
            let button = json!({"name": "home"});
            self.agent.post("/wda/pressButton", button).await?;
            return Ok(InputOutcome::Done);
        }
        let text = match key {
            "Enter" => "\n",
            "Tab" => "\t",
            "Backspace" => "\u{8}",
            "Space" => " ",
            character if character.chars().count() == 1 => character,
            _ => {
                return Ok(InputOutcome::Refused(format!(
                    "iOS has no {key} key; it has Enter, Tab, Backspace, Space and Home"
                )));
            }
        };
        if let Some(index) = element
            && let Some(field) = self.element(index)
        {
            let point = field.bounds.center();
            self.focus(index, point).await?;
        }
        self.type_keys(text).await
    }

    /// Goes back, for which iOS has no key.
    ///
    /// It tries the bar's back button, then a swipe from the edge, then a button that closes a sheet.
    async fn go_back(&mut self) -> Result<InputOutcome> {
        let before = self.read().await?.fingerprint();
        let is_back = |button: &Element| button.id == "BackButton" || button.label == "Back";
        if let Some(point) = self.find_bar_button(is_back) {
            return self.tap(point).await;
        }

        let area = self.uncovered(self.whole_screen()).unwrap_or_default();
        let Point { x, y } = area.center();
        let from = Point { x: 1, y };
        let to = Point { x: x * 3 / 2, y };
        self.agent.drag(from, to, EDGE_SWIPE_MS).await?;
        if self.wait_for_change(before).await? {
            return Ok(InputOutcome::Done);
        }

        debug!("swiping back had no effect");
        let is_close = |button: &Element| button.label == "Close" || button.label == "Cancel";
        match self.find_bar_button(is_close) {
            Some(point) => self.tap(point).await,
            None => Ok(InputOutcome::Refused(
                "the screen has no back button and does not swipe back".into(),
            )),
        }
    }

    /// Waits for the screen to lose that fingerprint. Returns `false` if it does not in time.
    async fn wait_for_change(&mut self, fingerprint: Hash) -> Result<bool> {
        let deadline = Instant::now() + BACK_TIMEOUT;
        while self.read().await?.fingerprint() == fingerprint {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(true)
    }

    /// Returns the center of the first matching button in a navigation bar or an alert.
    fn find_bar_button(&self, matches: impl Fn(&Element) -> bool) -> Option<Point> {
        let tree = &self.screen.tree;
        for (index, container) in tree.elements.iter().enumerate() {
            if container.role != "navigation" && container.role != "alertdialog" {
                continue;
            }
            for element in &tree.elements[tree.descendants(index)] {
                if element.role == "button" && element.hittable && matches(element) {
                    return Some(element.bounds.center());
                }
            }
        }
        None
    }
}
