//! Records the screen at the end of a step, with its screenshot.

use std::time::Duration;

use retap_store::secrets::masks;
use retap_store::video::Frame;
use retap_store::{EventKind, Failure, Hash, Result, Screen, Signal};
use tracing::debug;

use super::Expectation;
use super::surface::{Observation, SurfaceState};
use crate::screen::name;

/// The longest wait for a change before a screenshot is taken again.
const RETAKE_INTERVAL: Duration = Duration::from_millis(60);

pub(super) struct CaptureOptions<'a> {
    /// Whether the surface was idle at the end of the step.
    pub is_stable: bool,
    /// Whether to take a screenshot even if the tree is that of the previous screen.
    pub always_screenshot: bool,
    pub expected: Option<&'a dyn Expectation>,
}

impl SurfaceState {
    /// Returns a screenshot in which the secrets of the latest observation are painted over.
    pub async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        let png = match self.cached_screenshot.take() {
            Some(png) => Some(png),
            None => self.driver.screenshot().await?,
        };
        let Some(png) = png else {
            return Ok(None);
        };
        match &self.latest {
            Some(observation) => Ok(masks::apply(png, &observation.tree)),
            None => Ok(Some(png)),
        }
    }

    /// Records the latest observation as a screen, unless it is the same as the previous screen.
    ///
    /// Returns what the expectation finds wrong with the screenshot.
    pub async fn capture(
        &mut self,
        screen_count: &mut usize,
        options: CaptureOptions<'_>,
    ) -> Result<Option<Failure>> {
        let Some(mut observation) = self.latest.clone() else {
            return Ok(None);
        };
        if self.is_tree_recorded(&observation) && !options.always_screenshot {
            return Ok(None);
        }
        let mut png = self.screenshot().await?;
        // A save on a timer may have begun just now, and changed the screen during the screenshot.
        if options.is_stable && self.has_written_since(self.last_idle_seq)? {
            debug!("the app began a write after it was idle, so the screenshot is taken again");
            self.settle(self.driver.idle_policy().timeout).await?;
            observation = self.current().await?;
            png = self.screenshot().await?;
        }
        let mut failure = None;
        if let Some(expected) = options.expected {
            while png.as_ref().is_some_and(|png| expected.wants_retake(png)) {
                debug!("the screenshot is not as expected, so it is taken again");
                self.driver.changed(RETAKE_INTERVAL).await?;
                png = self.screenshot().await?;
            }
            if let Some(png) = &png {
                failure = expected.judge_screenshot(&observation.tree, png);
            }
        }
        if !self.is_tree_recorded(&observation) || !self.is_screenshot_recorded(png.as_deref()) {
            *screen_count += 1;
            self.record_screen(*screen_count, &observation, png, options.is_stable)?;
        }
        Ok(failure)
    }

    fn is_tree_recorded(&self, observation: &Observation) -> bool {
        let previous = self.screen.as_ref();
        previous.is_some_and(|screen| screen.tree == observation.hash)
    }

    fn is_screenshot_recorded(&self, png: Option<&[u8]>) -> bool {
        let previous = self.screen.as_ref();
        previous.is_some_and(|screen| screen.screenshot == png.map(Hash::of))
    }

    /// Says whether the app has sent a request other than a GET since that point in the log.
    fn has_written_since(&self, seq: u64) -> Result<bool> {
        let events = self.feed.recorder.events_since(seq)?;
        let is_write =
            |signal: &Signal| matches!(signal, Signal::Request(request) if request.method != "GET");
        Ok(self.own_signals(&events).into_iter().any(is_write))
    }

    fn record_screen(
        &mut self,
        index: usize,
        observation: &Observation,
        png: Option<Vec<u8>>,
        stable: bool,
    ) -> Result<()> {
        let mut screen = Screen {
            index,
            name: name::of(&observation.tree),
            location: observation.tree.location.clone(),
            tree: observation.hash,
            screenshot: None,
            video_ms: None,
            stable,
        };
        if let Some(png) = png {
            let recorder = &self.feed.recorder;
            screen.screenshot = Some(recorder.put_image(&png)?);
            screen.video_ms = recorder.frame(self.feed.surface, Frame::Settled(png));
        }
        self.append(EventKind::Screen(screen.clone()))?;
        self.screen = Some(screen);
        Ok(())
    }
}
