//! Tells what the system shows from the app: the lock screen, an alert or a notification banner.
//!
//! WebDriverAgent answers with SpringBoard's elements for all three, as it does for the home screen.

use retap_store::{DialogAnswer, Rect, Result, Tree};
use serde_json::json;
use tracing::debug;

use super::agent::unless_refused;
use super::screen::Screen;
use super::{IosDriver, SPRINGBOARD};
use crate::driver::Cover;

const BANNER_ID: &str = "NotificationShortLookView";

/// What the system showed at the latest reading.
#[derive(Default)]
pub(super) struct SystemLayer {
    pub cover: Option<Cover>,
    pub banners: Vec<Rect>,
    /// Whether the agent has been told to look past SpringBoard. It then sees no alerts either.
    pub prefers_app: bool,
}

impl IosDriver {
    /// Takes SpringBoard's screen, notes what it stands for, and returns the screen to report.
    pub(super) async fn look_past_system(&mut self, mut screen: Screen) -> Result<Screen> {
        if let Some(alert) = screen.alert() {
            let message = screen.tree.elements[alert].name().to_owned();
            self.system.cover = Some(Cover::Prompt { message });
            // An alert only covers the app, so the location is still the app's.
            screen.tree.location = self.bundle_id.clone();
            return Ok(screen);
        }
        if self.agent.is_locked().await? {
            self.system.cover = Some(Cover::LockScreen);
            return Ok(screen);
        }
        if self.bundle_id == SPRINGBOARD || !self.agent.is_in_foreground(&self.bundle_id).await? {
            return Ok(screen);
        }
        let elements = screen.tree.elements.iter();
        let banners = elements.filter(|element| element.id == BANNER_ID);
        self.system.banners = banners.map(|banner| banner.bounds).collect();
        // A sheet of the system, such as one for a payment, takes the touches and is the screen for now.
        let mut elements = screen.tree.elements.iter();
        if self.system.banners.is_empty()
            && elements.any(|element| element.is_control() && element.hittable)
        {
            return Ok(screen);
        }
        debug!("SpringBoard shows a banner over the app, so the app is read by name");
        self.system.prefers_app = true;
        self.agent.prefer_app(Some(&self.bundle_id)).await?;
        let mut screen = self.agent.screen().await?;
        screen.tree.location = self.bundle_id.clone();
        Ok(screen)
    }

    /// Forgets the previous reading, and has the agent report the system's windows again.
    pub(super) async fn reset_system_layer(&mut self) -> Result<()> {
        if self.system.prefers_app {
            self.agent.prefer_app(None).await?;
        }
        self.system = SystemLayer::default();
        Ok(())
    }

    pub(super) async fn unlock(&self) -> Result<()> {
        if !self.agent.is_locked().await? {
            return Ok(());
        }
        self.agent.unlock().await?;
        if self.agent.is_locked().await? {
            return Err(Cover::LockScreen.stays());
        }
        Ok(())
    }

    pub(super) async fn answer_alert(&self, answer: DialogAnswer) -> Result<()> {
        let Some(alert) = self.screen.alert() else {
            return Ok(());
        };
        let path = match answer {
            DialogAnswer::Accept => "/alert/accept",
            DialogAnswer::Dismiss => "/alert/dismiss",
        };
        let body = match alert_button(&self.screen.tree, alert, answer) {
            Some(name) => json!({"name": name}),
            None => json!({}),
        };
        unless_refused(self.agent.post(path, body).await)?;
        Ok(())
    }
}

/// Returns the name of the alert's button that gives the answer.
///
/// Without a name the agent chooses by position, but the last button of a location prompt refuses.
fn alert_button(tree: &Tree, alert: usize, answer: DialogAnswer) -> Option<&str> {
    let mut names = tree.elements[tree.descendants(alert)]
        .iter()
        .filter(|element| element.role == "button")
        .map(|button| button.name());
    match answer {
        DialogAnswer::Accept => names.rfind(|name| name.starts_with("Allow")),
        DialogAnswer::Dismiss => names.find(|name| {
            let is_dont_allow = name.starts_with("Don") && name.ends_with("Allow");
            is_dont_allow || name.contains("Not to Track")
        }),
    }
}
