//! Looking at one surface: observations, the wait for idle, and screens.

use std::sync::Arc;

use super::typed_secrets::TypedSecret;
use retap_store::Element;
use retap_store::secrets::masks;
use retap_store::video::Frame;
use retap_store::{
    Action, EventKind, Failure, Hash, IdleSample, Locator, Result, Screen, Signal, Tree, Unprompted,
};
use tokio::time::{Duration, Instant, sleep_until};

use super::Expectation;
use crate::driver::{Driver, Feed, Probe};
use crate::screen::name;

const RETAKE_AFTER: Duration = Duration::from_millis(60);
/// How often one wait for idle reads a screen that stirs while it is read.
const MAX_READINGS: usize = 3;

#[derive(Clone)]
pub struct Observation {
    /// The event that recorded it.
    pub seq: u64,
    pub hash: Hash,
    pub tree: Arc<Tree>,
}

/// A surface with what the step loop knows about it.
pub(super) struct SurfaceState {
    pub actor: String,
    pub driver: Box<dyn Driver>,
    pub feed: Feed,
    pub latest: Option<Observation>,
    pub screen: Option<Screen>,
    /// Where in the log the latest step that was no assertion began.
    pub acted_at: u64,
    /// Where in the log the latest wait for idle ended.
    rested_at: u64,
    /// A screenshot that came with the latest observation, in the step under way.
    pub picture: Option<Vec<u8>>,
    /// How many steps it has logged.
    pub steps: usize,
    css: Vec<String>,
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
            acted_at: 0,
            rested_at: 0,
            picture: None,
            steps: 0,
            css: Vec::new(),
            typed_secrets: Vec::new(),
            unprompted: Unprompted::default(),
        }
    }

    pub fn append(&self, body: EventKind) -> Result<u64> {
        self.feed.recorder.append(Some(self.feed.surface), body)
    }

    /// Has observations answer the action's CSS selectors from now on.
    pub fn watch(&mut self, action: &Action) {
        for selector in action
            .locators()
            .into_iter()
            .flat_map(Locator::css_selectors)
        {
            if !self.css.iter().any(|known| known == selector) {
                self.css.push(selector.to_owned());
                self.latest = None;
            }
        }
    }

    /// The latest observation, or a new one if something has happened since.
    pub async fn current(&mut self) -> Result<Observation> {
        match &self.latest {
            Some(observation) => Ok(observation.clone()),
            None => self.observe().await,
        }
    }

    pub async fn observe(&mut self) -> Result<Observation> {
        let previous = self.latest.take();
        let tree = self.driver.observe(&self.css).await?;
        self.note_unprompted().await?;
        self.record(tree, previous)
    }

    /// Logs what the app has done by itself, unless that is only what it was doing at the last reading.
    async fn note_unprompted(&mut self) -> Result<()> {
        let mut report = self.driver.unprompted().await;
        report.random |= self.unprompted.random;
        let has_news = !report.texts.is_empty() || !report.writes.is_empty() || report.address;
        let is_as_before = report.random == self.unprompted.random
            && report.moving == self.unprompted.moving
            && report.images == self.unprompted.images;
        if has_news || !is_as_before {
            self.append(EventKind::Unprompted(report.clone()))?;
            self.unprompted = report;
        }
        Ok(())
    }

    /// Call before a text that holds a placeholder is typed into the field.
    pub fn expect_secret_in(&mut self, field: &Element, logged: &str) {
        let mut secrets = self.feed.recorder.secrets();
        if field.secure
            && let Some(declared) = &field.field
        {
            secrets.add_password_field(&declared.name);
        }
        let typed = secrets.reveal(logged).into_owned();
        self.typed_secrets.retain(|earlier| !earlier.is_in(field));
        self.typed_secrets
            .push(TypedSecret::new(field, logged, typed));
    }

    fn record(&mut self, mut tree: Tree, previous: Option<Observation>) -> Result<Observation> {
        self.picture = None;
        for secret in &mut self.typed_secrets {
            secret.redact(&mut tree, &self.feed);
        }
        let (hash, tree) = self.feed.recorder.put_tree(self.feed.surface, tree)?;
        let observation = match previous.filter(|previous| previous.hash == hash) {
            Some(unchanged) => unchanged,
            None => {
                if tree.truncated {
                    self.feed.signal(Signal::Dropped {
                        what: "elements beyond the limit for one screen".into(),
                    });
                }
                Observation {
                    seq: self.append(EventKind::Observation { tree: hash })?,
                    hash,
                    tree: Arc::new(tree),
                }
            }
        };
        Ok(self.latest.insert(observation).clone())
    }

    /// Waits until the screen may have changed and reads it; `false` once the deadline has passed.
    pub async fn look_again(&mut self, deadline: Instant) -> Result<bool> {
        let patience = deadline.saturating_duration_since(Instant::now());
        if patience.is_zero() {
            return Ok(false);
        }
        self.driver.changed(patience).await?;
        self.observe().await?;
        Ok(true)
    }

    /// Waits until idle, then observes. Returns what was still changing if the time ran out.
    pub async fn settle(&mut self, timeout: Duration) -> Result<Vec<String>> {
        let (deadline, mut readings) = (Instant::now() + timeout, 0);
        self.latest = None;
        loop {
            let (still_changing, last_read) = self.rest(deadline).await?;
            self.rested_at = self.feed.recorder.length();
            let (tree, picture) = match last_read {
                Some(tree) => (tree, None),
                None => self.driver.observe_with_screenshot(&self.css).await?,
            };
            readings += 1;
            // A screen read while it changes is one that no replay comes to rest on.
            if !still_changing.is_empty()
                || readings == MAX_READINGS
                || !self.driver.has_activity().await
            {
                self.note_unprompted().await?;
                self.record(tree, None)?;
                self.picture = picture;
                return Ok(still_changing);
            }
        }
    }

    /// What was still changing at the deadline, and the tree if the driver read it to tell.
    async fn rest(&mut self, deadline: Instant) -> Result<(Vec<String>, Option<Tree>)> {
        let policy = self.driver.idle_policy();
        let (mut previous, mut streak, mut last_read): (Option<IdleSample>, u32, Option<Tree>) =
            (None, 0, None);
        let mut samples = 0;
        let still_changing = loop {
            let began = Instant::now();
            let Probe { sample, tree } = self.driver.probe().await?;
            self.append(EventKind::Idle(sample.clone()))?;
            let is_same = previous
                .as_ref()
                .is_some_and(|previous| previous.fingerprint == sample.fingerprint);
            streak = if !sample.busy.is_empty() {
                0
            } else if is_same {
                streak + 1
            } else {
                1
            };
            last_read = tree.or(last_read.filter(|_| is_same));
            if streak >= policy.stable_samples {
                break Vec::new();
            }
            // A slow device must not run out of time before it has given enough samples to judge by.
            samples += 1;
            if Instant::now() >= deadline && samples >= policy.stable_samples {
                break if sample.busy.is_empty() {
                    vec!["the layout".into()]
                } else {
                    sample.busy
                };
            }
            previous = Some(sample);
            sleep_until(deadline.min(began + policy.interval)).await;
        };
        Ok((still_changing, last_read))
    }

    /// Of the latest observation, with its secrets painted over.
    pub async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        let png = match self.picture.take() {
            Some(png) => Some(png),
            None => self.driver.screenshot().await?,
        };
        Ok(match (png, &self.latest) {
            (Some(png), Some(observation)) => masks::apply(png, &observation.tree),
            (png, _) => png,
        })
    }

    fn has_written_since(&self, seq: u64) -> Result<bool> {
        let events = self.feed.recorder.events_since(seq)?;
        let mut own = events
            .iter()
            .filter(|event| event.surface == Some(self.feed.surface));
        Ok(own.any(
            |event| matches!(&event.kind, EventKind::Signal(Signal::Request(it)) if it.method != "GET"),
        ))
    }

    /// Records the latest observation as a screen, unless it is the one before. With the same tree the
    /// pixels are looked at only if `forced`. Returns what the expectation finds wrong with the screenshot.
    pub async fn capture(
        &mut self,
        screens: &mut usize,
        stable: bool,
        forced: bool,
        expected: Option<&dyn Expectation>,
    ) -> Result<Option<Failure>> {
        let Some(mut observation) = self.latest.clone() else {
            return Ok(None);
        };
        let is_same_tree = |screen: &Option<Screen>, seen: &Observation| {
            screen.as_ref().is_some_and(|it| it.tree == seen.hash)
        };
        if is_same_tree(&self.screen, &observation) && !forced {
            return Ok(None);
        }
        let mut png = self.screenshot().await?;
        // A save on a timer that began just now has changed the screen under the camera.
        if stable && self.has_written_since(self.rested_at)? {
            self.settle(self.driver.idle_policy().timeout).await?;
            observation = self.current().await?;
            png = self.screenshot().await?;
        }
        while png
            .as_ref()
            .zip(expected)
            .is_some_and(|(png, expected)| expected.wants_retake(png))
        {
            self.driver.changed(RETAKE_AFTER).await?;
            png = self.screenshot().await?;
        }
        let misdrawn = png
            .as_ref()
            .zip(expected)
            .and_then(|(png, expected)| expected.judge_screenshot(&observation.tree, png));
        let is_same_picture = self
            .screen
            .as_ref()
            .is_some_and(|it| it.screenshot == png.as_deref().map(Hash::of));
        if is_same_tree(&self.screen, &observation) && is_same_picture {
            return Ok(misdrawn);
        }
        let recorder = &self.feed.recorder;
        *screens += 1;
        let screen = Screen {
            index: *screens,
            name: name::of(&observation.tree),
            location: observation.tree.location.clone(),
            tree: observation.hash,
            screenshot: png
                .as_deref()
                .map(|png| recorder.put_image(png))
                .transpose()?,
            video_ms: png.and_then(|png| recorder.frame(self.feed.surface, Frame::Settled(png))),
            stable,
        };
        self.append(EventKind::Screen(screen.clone()))?;
        self.screen = Some(screen);
        Ok(misdrawn)
    }
}
