//! What the runner knows about one surface, and how it reads and logs that surface's screen.

use std::path::PathBuf;
use std::sync::Arc;

use retap_store::{
    Action, Element, EventKind, Hash, LoggedEvent, Result, Screen, Signal, Tree, Unprompted,
};
use tokio::time::Instant;

use super::covers::CoverPolicy;
use super::transients::Transients;
use super::typed_secrets::TypedSecret;
use super::variables;
use crate::driver::{Driver, Feed};
use crate::screen::missing_script;

/// One reading of the screen, as the log has it.
#[derive(Clone)]
pub struct Observation {
    /// The sequence number of the event that recorded it.
    pub seq: u64,
    pub hash: Hash,
    pub tree: Arc<Tree>,
}

/// A surface with what the step loop knows about it.
pub(super) struct SurfaceState {
    pub actor: String,
    pub driver: Box<dyn Driver>,
    pub feed: Feed,
    /// The latest observation, or `None` if the screen may have changed since.
    pub latest: Option<Observation>,
    /// The screen that was recorded last.
    pub screen: Option<Screen>,
    /// Where in the log the latest step began that was not an assertion.
    pub last_action_seq: u64,
    /// Where in the log the latest wait for idle ended.
    pub last_idle_seq: u64,
    /// A screenshot that came with the latest observation, in the step that is under way.
    pub cached_screenshot: Option<Vec<u8>>,
    /// The number of steps that were logged on this surface.
    pub step_count: usize,
    /// The CSS selectors whose matches each observation marks.
    pub selectors: Vec<String>,
    pub cover_policy: CoverPolicy,
    pub transients: Transients,
    /// The folder that the files of uploads are relative to.
    pub upload_folder: Option<PathBuf>,
    typed_secrets: Vec<TypedSecret>,
    /// The latest report of what the app does by itself.
    unprompted: Unprompted,
}

impl SurfaceState {
    pub fn new(actor: &str, driver: Box<dyn Driver>, feed: Feed) -> Self {
        Self {
            actor: actor.to_owned(),
            driver,
            feed,
            latest: None,
            screen: None,
            last_action_seq: 0,
            last_idle_seq: 0,
            cached_screenshot: None,
            step_count: 0,
            selectors: Vec::new(),
            cover_policy: CoverPolicy::default(),
            transients: Transients::default(),
            upload_folder: None,
            typed_secrets: Vec::new(),
            unprompted: Unprompted::default(),
        }
    }

    /// Logs an event about this surface, and returns its sequence number.
    pub fn append(&self, event: EventKind) -> Result<u64> {
        self.feed.recorder.append(Some(self.feed.surface), event)
    }

    /// Returns the signals among `events` that came from this surface.
    pub fn own_signals<'a>(&self, events: &'a [LoggedEvent]) -> Vec<&'a Signal> {
        let mut signals = Vec::new();
        for event in events {
            if event.surface == Some(self.feed.surface)
                && let EventKind::Signal(signal) = &event.kind
            {
                signals.push(signal);
            }
        }
        signals
    }

    /// Has observations mark the matches of the action's CSS selectors from now on.
    pub fn watch_selectors(&mut self, action: &Action) {
        for locator in action.locators() {
            for selector in locator.css_selectors() {
                // A selector with a variable in it becomes CSS only when its step is performed.
                let is_complete = variables::names_in(selector).next().is_none();
                if is_complete && !self.selectors.iter().any(|known| known == selector) {
                    self.selectors.push(selector.to_owned());
                    self.latest = None;
                }
            }
        }
    }

    /// Returns the latest observation, or a new one if something has happened since.
    pub async fn current(&mut self) -> Result<Observation> {
        match &self.latest {
            // A prompt that was left for an earlier step may be in the way of this one.
            Some(observation) if self.unwanted_cover(&observation.tree).is_none() => {
                Ok(observation.clone())
            }
            _ => self.observe().await,
        }
    }

    pub async fn observe(&mut self) -> Result<Observation> {
        let previous = self.latest.take();
        let tree = self.driver.observe(&self.selectors).await?;
        let tree = self.uncover(tree).await?;
        self.log_unprompted().await?;
        self.record_observation(tree, previous)
    }

    /// Waits until the screen may have changed, and reads it.
    ///
    /// Returns `false`, without reading, if the deadline has already passed.
    pub async fn observe_after_change(&mut self, deadline: Instant) -> Result<bool> {
        let remaining = deadline.saturating_duration_since(Instant::now());
        if remaining.is_zero() {
            return Ok(false);
        }
        self.driver.changed(remaining).await?;
        self.observe().await?;
        Ok(true)
    }

    /// Logs what the app has done by itself, unless it only goes on as at the last reading.
    pub async fn log_unprompted(&mut self) -> Result<()> {
        let mut report = self.driver.unprompted().await;
        report.random |= self.unprompted.random;
        let has_changes = !report.texts.is_empty() || !report.writes.is_empty() || report.address;
        let is_as_before = report.random == self.unprompted.random
            && report.moving == self.unprompted.moving
            && report.images == self.unprompted.images;
        if has_changes || !is_as_before {
            self.append(EventKind::Unprompted(report.clone()))?;
            self.unprompted = report;
        }
        Ok(())
    }

    /// Has later observations redact the field. Call this before typing a text with a placeholder.
    pub fn expect_secret_in(&mut self, field: &Element, logged_text: &str) {
        let mut secrets = self.feed.recorder.secrets();
        match &field.field {
            Some(declared) if field.secure => secrets.add_password_field(&declared.name),
            Some(declared) => secrets.add_secret_field(&declared.name),
            None => {}
        }
        let typed_text = secrets.reveal(logged_text).into_owned();
        self.typed_secrets.retain(|earlier| !earlier.is_in(field));
        self.typed_secrets
            .push(TypedSecret::new(field, logged_text, typed_text));
    }

    /// Redacts the tree and makes it the latest observation. It is logged unless it equals `previous`.
    pub fn record_observation(
        &mut self,
        mut tree: Tree,
        previous: Option<Observation>,
    ) -> Result<Observation> {
        self.cached_screenshot = None;
        for secret in &mut self.typed_secrets {
            secret.redact(&mut tree, &self.feed);
        }
        let (hash, tree) = self.feed.recorder.put_tree(self.feed.surface, tree)?;
        let observation = match previous {
            Some(previous) if previous.hash == hash => previous,
            _ => self.log_observation(hash, tree)?,
        };
        missing_script::check_screen(&observation.tree)?;
        self.latest = Some(observation.clone());
        Ok(observation)
    }

    fn log_observation(&self, hash: Hash, tree: Tree) -> Result<Observation> {
        if tree.truncated {
            self.feed.signal(Signal::Dropped {
                what: "elements beyond the limit for one screen".into(),
            });
        }
        let seq = self.append(EventKind::Observation { tree: hash })?;
        Ok(Observation {
            seq,
            hash,
            tree: Arc::new(tree),
        })
    }
}
