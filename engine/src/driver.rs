//! The boundary between retap and a platform.

use std::time::Duration;

use async_trait::async_trait;
use retap_store::video::Frame;
use retap_store::{
    Aim, DialogAnswer, EventKind, IdleSample, Input, Recorder, Result, Signal, Step, Surface,
    SurfaceId, Tree, Unprompted,
};

/// Does what it is told and reports what it sees; it decides nothing.
///
/// Every call has a deadline of its own. An error of kind `CheckFailed` means that the app died or
/// hung: the step fails and a later `Launch` may revive it. Any other error ends the run.
#[async_trait]
pub trait Driver: Send {
    fn surface(&self) -> Surface;

    fn idle_policy(&self) -> IdlePolicy;

    /// Begins to send signals and frames. The app itself is started by [`Input::Launch`].
    async fn start(&mut self, feed: Feed) -> Result<()>;

    /// Reads the screen, marking the elements that match any of the CSS selectors.
    async fn observe(&mut self, css: &[String]) -> Result<Tree>;

    /// Has later observations of a screen that is too large search its unread part for these.
    fn seek(&mut self, _sought: Vec<retap_store::Sought>) {}

    /// Comes before anything else is asked for a step.
    fn begin_step(&mut self, _step: &Step) {}

    /// Whether the screen has a list that draws only its rows in view. [`Input::SeekInLists`] then starts afresh.
    async fn has_virtual_list(&mut self) -> bool {
        false
    }

    /// Brings an element of the latest observation into reach, and says where to touch it.
    async fn aim(&mut self, tree: &Tree, element: usize) -> Result<Aim> {
        Ok(
            match tree.elements[element].bounds.visible_in(tree.viewport) {
                Some(part) => Aim::Ready {
                    point: part.center(),
                },
                None => Aim::Blocked {
                    reason: "is outside the screen".into(),
                },
            },
        )
    }

    async fn act(&mut self, input: &Input, dialog: DialogAnswer) -> Result<Acted>;

    /// Samples whether the surface is at rest. While it is not, this may wait briefly for it to be.
    async fn probe(&mut self) -> Result<Probe>;

    /// Returns when the screen may differ from the latest observation, or after `patience`.
    async fn changed(&mut self, patience: Duration) -> Result<()>;

    /// Whether something worth waiting for has begun since the latest probe.
    async fn has_activity(&mut self) -> bool {
        false
    }

    /// Whether the latest observation is known to hold the elements that are there now. Their values may differ.
    async fn is_unchanged(&mut self) -> bool {
        false
    }

    /// What the app has done by itself since the last call. A platform that cannot tell reports nothing.
    async fn unprompted(&mut self) -> Unprompted {
        Unprompted::default()
    }

    /// A PNG of the viewport; `None` if the surface will not give one.
    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>>;

    /// Reads a screen that is at rest. A platform that can take the screenshot in the same time gives that too.
    async fn observe_with_screenshot(&mut self, css: &[String]) -> Result<(Tree, Option<Vec<u8>>)> {
        Ok((self.observe(css).await?, None))
    }

    /// Whether typed characters can go astray, so that every text is read back and a field is filled twice if need be.
    fn may_garble_text(&self) -> bool {
        false
    }

    /// Returns when the app may have logged a line, or after `patience`.
    async fn logged(&mut self, patience: Duration) -> Result<()> {
        self.changed(patience).await
    }

    /// Finds a label such as `#7` on an annotated screenshot.
    async fn find_label(&mut self, _label: &str) -> Result<Annotated> {
        Ok(Annotated {
            screenshot: None,
            point: Err("this platform has no annotated screenshots".into()),
        })
    }

    /// Looks for flaws that the tree does not show; `None` if the platform cannot.
    async fn inspect(&mut self) -> Result<Option<retap_store::Inspection>> {
        Ok(None)
    }

    /// The headers by which a request for `url` would be known as the app's own.
    async fn session_headers(&mut self, _url: &url::Url) -> Result<Vec<retap_store::Header>> {
        Ok(Vec::new())
    }

    /// Sends the last signals and releases whatever the driver started.
    async fn close(&mut self);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Acted {
    Done,
    /// The target moved away at the last moment and the app saw nothing, so it is safe to try again.
    Missed,
    Refused(String),
}

pub struct Annotated {
    pub screenshot: Option<Vec<u8>>,
    /// Where the label is, or why it was not found.
    pub point: Result<retap_store::Point, String>,
}

pub struct Probe {
    pub sample: IdleSample,
    /// The screen, if sampling had to read it anyway. The last one read serves as the observation.
    pub tree: Option<Tree>,
}

/// A surface is idle after `stable_samples` samples in a row with nothing under way and one fingerprint.
#[derive(Clone, Copy, Debug)]
pub struct IdlePolicy {
    pub stable_samples: u32,
    /// The least time from the start of one sample to the start of the next.
    pub interval: Duration,
    pub timeout: Duration,
    /// The timeout after a launch or a navigation.
    pub load_timeout: Duration,
}

/// Where a driver sends what the app does by itself, at the moment it happens.
#[derive(Clone)]
pub struct Feed {
    pub recorder: Recorder,
    pub surface: SurfaceId,
}

impl Feed {
    /// A log that cannot be written also fails the step loop's next append, which reports it.
    pub fn signal(&self, signal: Signal) {
        self.recorder
            .append(Some(self.surface), EventKind::Signal(signal))
            .ok();
    }

    pub fn frame(&self, frame: Frame) {
        self.recorder.frame(self.surface, frame);
    }
}
