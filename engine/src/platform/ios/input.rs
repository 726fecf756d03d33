//! Delivering inputs: launching, touching, typing and going back.

use std::process::Command;
use std::time::Duration;

use retap_store::{Element, Error, FailureCode, Input, Point, Result};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::driver::POLL;
use super::{IosDriver, SPRINGBOARD, simctl};
use crate::driver::Acted;
use crate::support::process::complete;

const FOCUS_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a swipe back has to show an effect.
const BACK_TIMEOUT: Duration = Duration::from_millis(1200);
const EDGE_SWIPE_MS: u64 = 250;

impl IosDriver {
    pub(super) async fn deliver(&mut self, input: &Input) -> Result<Acted> {
        match input {
            Input::Launch { reset } => return self.launch(*reset).await,
            Input::Reload => return self.launch(false).await,
            Input::Back => return self.go_back().await,
            Input::Fill {
                element,
                point,
                text,
            } => return self.fill(*element, *point, text).await,
            Input::Key { key, element } => return self.press(key, *element).await,
            Input::Open { url } => {
                if let Err(error) = simctl::run(&["openurl", &self.host.simulator.udid, url]).await
                {
                    return Ok(Acted::Refused(format!("no app opens {url}: {error}")));
                }
            }
            Input::HideKeyboard => self.hide_keyboard().await?,
            Input::Tap { point } => self.agent.tap(*point).await?,
            Input::LongPress { point, duration_ms } => {
                self.agent.hold(*point, *duration_ms).await?
            }
            Input::Drag {
                from,
                to,
                duration_ms,
            } => self.agent.drag(*from, *to, *duration_ms).await?,
            Input::Scroll {
                direction, area, ..
            } => match self.uncovered(*area) {
                Some(area) => self.agent.swipe(area, *direction).await?,
                None => {
                    return Ok(Acted::Refused(
                        "the area to swipe in is outside the screen".into(),
                    ));
                }
            },
            Input::Text { text } => return self.type_keys(text).await,
            _ => return Ok(Acted::Refused("iOS has no such input".into())),
        }
        Ok(Acted::Done)
    }

    async fn launch(&mut self, reset: bool) -> Result<Acted> {
        (self.front, self.has_crashed) = (None, false);
        if self.bundle_id == SPRINGBOARD {
            return Ok(Acted::Done);
        }
        if reset && !self.reinstall().await? {
            return Ok(Acted::Refused(format!(
                "{} belongs to the system, so its data cannot be wiped",
                self.bundle_id
            )));
        }
        let launched = self
            .host
            .simulator
            .launch(&self.bundle_id, &self.options, !self.options.as_is)
            .await?;
        let crashed =
            || Error::check_failed(FailureCode::AppCrashed, "the app ended as it started");
        match self.agent.open_session(Some(&self.bundle_id)).await {
            Err(error) if error.message.contains("session not created") => return Err(crashed()),
            other => other?,
        }
        // The agent starts an app that it finds dead, which would hide the crash.
        let front = self.agent.active_app().await?;
        if front.bundle_id == self.bundle_id && launched.is_some_and(|pid| pid != front.pid) {
            return Err(crashed());
        }
        Ok(Acted::Done)
    }

    /// Only uninstalling wipes an app's defaults and permissions along with its files.
    async fn reinstall(&self) -> Result<bool> {
        let simulator = &self.host.simulator;
        let app = simulator.app(&self.bundle_id).await?;
        if app.kind != "User" {
            return Ok(false);
        }
        let scratch = self.context.catalogue.scratch()?;
        let (copy, mut copying) = (scratch.path().join("Copy.app"), Command::new("cp"));
        copying.arg("-Rp").arg(&app.path).arg(&copy);
        complete(&self.context, FailureCode::AppInstallFailed, copying).await?;
        simulator.uninstall(&self.bundle_id).await?;
        simulator.install(&copy).await.map(|()| true)
    }

    /// Taps a field unless it has the focus, and returns the agent's id for it once it has.
    async fn focus(&mut self, element: usize, point: Point) -> Result<Option<String>> {
        let before = self.agent.focused().await?;
        if before.is_some()
            && self
                .screen
                .tree
                .elements
                .get(element)
                .is_some_and(|field| field.focused)
        {
            return Ok(before);
        }
        self.agent.tap(point).await?;
        let deadline = Instant::now() + FOCUS_TIMEOUT;
        loop {
            match self.agent.focused().await? {
                Some(field) if before.as_ref() != Some(&field) => return Ok(Some(field)),
                // With a hardware keyboard, the screen does not show that the field had the focus already.
                Some(field)
                    if self
                        .agent
                        .bounds(&field)
                        .await?
                        .is_some_and(|it| it.contains(point)) =>
                {
                    return Ok(Some(field));
                }
                _ if Instant::now() >= deadline => return Ok(None),
                _ => sleep(POLL).await,
            }
        }
    }

    async fn fill(&mut self, element: usize, point: Point, text: &str) -> Result<Acted> {
        let Some(field) = self.focus(element, point).await? else {
            return Ok(Acted::Refused(
                "the field did not take the keyboard's focus".into(),
            ));
        };
        let held = self
            .screen
            .tree
            .elements
            .get(element)
            .and_then(|field| field.value.as_deref());
        if held != Some("") {
            self.agent
                .post(&format!("/element/{field}/clear"), json!({}))
                .await?;
        }
        if !text.is_empty() {
            self.agent
                .post("/wda/keys", json!({"value": [text]}))
                .await?;
        }
        Ok(Acted::Done)
    }

    async fn type_keys(&self, text: &str) -> Result<Acted> {
        if self.agent.focused().await?.is_none() {
            return Ok(Acted::Refused("no field has the keyboard's focus".into()));
        }
        self.agent
            .post("/wda/keys", json!({"value": [text]}))
            .await
            .map(|()| Acted::Done)
    }

    async fn press(&mut self, key: &str, element: Option<usize>) -> Result<Acted> {
        let text = match key {
            "Home" => {
                return self
                    .agent
                    .post("/wda/pressButton", json!({"name": "home"}))
                    .await
                    .map(|()| Acted::Done);
            }
            "Enter" => "\n",
            "Tab" => "\t",
            "Backspace" => "\u{8}",
            "Space" => " ",
            character if character.chars().count() == 1 => character,
            _ => {
                return Ok(Acted::Refused(format!(
                    "iOS has no {key} key; it has Enter, Tab, Backspace, Space and Home"
                )));
            }
        };
        if let Some((index, field)) =
            element.and_then(|index| Some((index, self.screen.tree.elements.get(index)?)))
        {
            self.focus(index, field.bounds.center()).await?;
        }
        self.type_keys(text).await
    }

    /// iOS has no back key: this is the bar's back button, else a swipe from the edge, else what closes a sheet.
    async fn go_back(&mut self) -> Result<Acted> {
        let before = self.read().await?.fingerprint();
        let is_back = |button: &Element| button.id == "BackButton" || button.label == "Back";
        if let Some(point) = self.way_out(is_back) {
            return self.agent.tap(point).await.map(|()| Acted::Done);
        }
        let Point { x, y } = self
            .uncovered(self.whole_screen())
            .unwrap_or_default()
            .center();
        self.agent
            .drag(Point { x: 1, y }, Point { x: x * 3 / 2, y }, EDGE_SWIPE_MS)
            .await?;
        let deadline = Instant::now() + BACK_TIMEOUT;
        while self.read().await?.fingerprint() == before {
            if Instant::now() >= deadline {
                return match self.way_out(|button| ["Close", "Cancel"].contains(&&*button.label)) {
                    Some(point) => self.agent.tap(point).await.map(|()| Acted::Done),
                    None => Ok(Acted::Refused(
                        "the screen has no back button and does not swipe back".into(),
                    )),
                };
            }
            sleep(POLL).await;
        }
        Ok(Acted::Done)
    }

    /// A button of the navigation bar or of an alert.
    fn way_out(&self, matches: impl Fn(&Element) -> bool) -> Option<Point> {
        let tree = &self.screen.tree;
        let holders = (0..tree.elements.len())
            .filter(|it| ["navigation", "alertdialog"].contains(&&*tree.elements[*it].role));
        let mut inside = holders.flat_map(|holder| &tree.elements[tree.descendants(holder)]);
        inside
            .find(|it| it.role == "button" && it.hittable && matches(it))
            .map(|button| button.bounds.center())
    }
}
