//! The [`Driver`] trait, which each platform implements and the step loop calls.

use std::time::Duration;

use async_trait::async_trait;
use retap_store::video::Frame;
use retap_store::{
    Aim, DialogAnswer, Error, EventKind, FailureCode, Header, IdleSample, Input, Inspection,
    PageScript, Point, Recorder, Result, SearchTerm, Signal, Step, StorageState, Stub, Surface,
    SurfaceId, TextPattern, Tree, Unprompted,
};
use url::Url;

use crate::screen::affordance::Affordance;
use crate::support::http::RequestSettings;

/// Sends inputs to one surface and reports what the surface shows. The step loop makes all
/// decisions.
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

    /// Sets what later observations search for in the unread part of a screen that is too large to
    /// read whole.
    fn seek(&mut self, _sought: Vec<SearchTerm>) {}

    /// Tells the driver that a step begins. It is called before any other method for that step.
    fn begin_step(&mut self, _step: &Step) {}

    /// Whether the screen has a virtualised list, which renders only its visible rows. Calling this
    /// also restarts the search of [`Input::SeekInLists`].
    async fn has_virtual_list(&mut self) -> bool {
        false
    }

    /// Scrolls an element of the latest observation into view, and returns the point at which to
    /// touch it.
    async fn aim(&mut self, tree: &Tree, element: usize) -> Result<Aim> {
        let bounds = tree.elements[element].bounds;
        let aim = match bounds.visible_in(tree.viewport) {
            Some(visible) => Aim::Ready {
                point: visible.center(),
            },
            None => Aim::Blocked {
                reason: "is outside the screen".into(),
            },
        };
        Ok(aim)
    }

    /// Sends one input. `dialog` is the answer to any dialog that the input opens.
    async fn act(&mut self, input: &Input, dialog: DialogAnswer) -> Result<InputOutcome>;

    /// What the system showed in place of the app at the latest reading.
    fn cover(&self) -> Option<Cover> {
        None
    }

    /// Makes one attempt to put that cover away. `answer` is for a prompt.
    async fn clear_cover(&mut self, _answer: DialogAnswer) -> Result<()> {
        Ok(())
    }

    /// Whether the surface is the touch screen of a device, which it shares with the system.
    fn is_device(&self) -> bool {
        false
    }

    /// Samples whether the surface is idle. If it is busy, the driver may first wait briefly.
    async fn probe(&mut self) -> Result<Probe>;

    /// Returns when the screen may differ from the latest observation, or after `timeout`.
    async fn changed(&mut self, timeout: Duration) -> Result<()>;

    /// Whether something worth waiting for has begun since the latest probe.
    async fn has_activity(&mut self) -> bool {
        false
    }

    /// Waits for what the idle waits have left out as having no effect. Returns whether it had one after all.
    async fn finish_skipped_waits(&mut self) -> bool {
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

    /// Reads an idle screen. A platform that can take a screenshot at no extra cost in time returns
    /// that too.
    async fn observe_with_screenshot(&mut self, css: &[String]) -> Result<(Tree, Option<Vec<u8>>)> {
        Ok((self.observe(css).await?, None))
    }

    /// Whether the platform may lose typed characters. If so, the step loop reads each text back,
    /// and fills the field again if needed.
    fn may_garble_text(&self) -> bool {
        false
    }

    /// Returns when the app may have logged a line, or after `timeout`.
    async fn logged(&mut self, timeout: Duration) -> Result<()> {
        self.changed(timeout).await
    }

    /// Finds a label such as `#7` on an annotated screenshot.
    async fn find_label(&mut self, _label: &str) -> Result<Annotated> {
        Ok(Annotated {
            screenshot: None,
            point: Err("this platform has no annotated screenshots".into()),
        })
    }

    /// Looks for flaws that the tree does not show; `None` if the platform cannot.
    async fn inspect(&mut self) -> Result<Option<Inspection>> {
        Ok(None)
    }

    /// What the elements of the latest observation offer besides a tap.
    async fn affordances(&mut self) -> Vec<Affordance> {
        Vec::new()
    }

    /// Whether an input since the last call ran a part of the app's code that had not run.
    fn has_run_new_code(&mut self) -> bool {
        false
    }

    /// The headers, such as cookies, that the app itself would send with a request for `url`.
    async fn session_headers(&mut self, _url: &Url) -> Result<Vec<Header>> {
        Ok(Vec::new())
    }

    /// What a request for `url` needs whoever is signed in, such as HTTP credentials.
    fn request_settings(&self, _url: &Url) -> RequestSettings {
        RequestSettings::default()
    }

    /// The app's cookies and local storage as they are now, with their secrets.
    async fn storage_state(&mut self) -> Result<StorageState> {
        Ok(StorageState::default())
    }

    /// Gives the app the cookies that a response from `url` set.
    async fn store_cookies(&mut self, _url: &Url, _set_cookie_headers: &[String]) -> Result<()> {
        Ok(())
    }

    /// Reads a value that the tree does not hold, without counting as an input. The inner error says why it cannot.
    async fn read(&mut self, _property: &Property) -> Result<Result<Option<String>, String>> {
        Ok(Err("this can be read only on the web".into()))
    }

    /// Answers the app's requests from these stubs, the latest first. The inner error says why it cannot.
    async fn change_stubs(&mut self, _change: StubChange) -> Result<Result<(), String>> {
        Ok(Err("stubs work only on the web".into()))
    }

    /// Sends the last signals and releases whatever the driver started.
    async fn close(&mut self);
}

/// Something of the system's that a device shows in place of the app. It is no part of the app, so the
/// step loop clears it away.
///
/// The keyboard and a notification banner hide only a part of the app, so they are answers of [`Driver::aim`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cover {
    LockScreen,
    /// A question on the app's behalf, such as for a permission.
    Prompt {
        message: String,
    },
    /// Something that has nothing to do with the app, such as another app's "isn't responding".
    Notice {
        message: String,
    },
    /// Any other window of the system. The app may have asked for it.
    Dialog {
        message: String,
    },
}

impl Cover {
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::LockScreen => None,
            Self::Prompt { message } | Self::Notice { message } | Self::Dialog { message } => {
                Some(message)
            }
        }
    }

    /// The error for a cover that cannot be cleared, which is no fault of the app.
    pub fn stays(&self) -> Error {
        let code = FailureCode::DeviceUnavailable;
        let Some(message) = self.message() else {
            return Error::environment(code, "the device is locked").hint(
                "unlock it and keep it awake, or remove its screen lock; retap never enters a PIN",
            );
        };
        let message = format!("the system keeps showing {message:?} in front of the app");
        Error::environment(code, message).hint("close it on the device, and try again")
    }
}

/// The outcome of sending an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputOutcome {
    Done,
    /// The target moved away at the last moment and the app saw nothing, so it is safe to try again.
    Missed,
    Refused(String),
    /// The input was a script, and this is its result. It is absent if that was `null` or `undefined`.
    Returned(Option<String>),
}

/// What [`Driver::read`] reads. `element` is an index into the latest observation.
pub enum Property {
    Attribute {
        element: usize,
        name: String,
    },
    Style {
        element: usize,
        name: String,
    },
    /// `true` or `false`. It can be read even if the app has since removed the element.
    Checked {
        element: usize,
    },
    Clipboard,
    Script(PageScript),
}

pub enum StubChange {
    Add(Box<Stub>),
    /// Removes the stubs with this very `url`, or else all.
    Remove(Option<TextPattern>),
}

/// The result of [`Driver::find_label`].
pub struct Annotated {
    pub screenshot: Option<Vec<u8>>,
    /// Where the label is, or why it was not found.
    pub point: Result<Point, String>,
}

/// The result of [`Driver::probe`].
pub struct Probe {
    pub sample: IdleSample,
    /// The screen, if sampling had to read it anyway. The last one read serves as the observation.
    pub tree: Option<Tree>,
}

/// When a surface counts as idle: after `stable_samples` consecutive samples that have nothing
/// under way and the same fingerprint.
#[derive(Clone, Copy, Debug)]
pub struct IdlePolicy {
    pub stable_samples: u32,
    /// The least time from the start of one sample to the start of the next.
    pub interval: Duration,
    pub timeout: Duration,
    /// The timeout after a launch or a navigation.
    pub load_timeout: Duration,
}

/// The channel through which a driver records signals and video frames as they happen.
#[derive(Clone)]
pub struct Feed {
    pub recorder: Recorder,
    pub surface: SurfaceId,
}

impl Feed {
    /// Appends a signal. An error is ignored here, because the step loop's next append fails too
    /// and reports it.
    pub fn signal(&self, signal: Signal) {
        self.recorder
            .append(Some(self.surface), EventKind::Signal(signal))
            .ok();
    }

    pub fn frame(&self, frame: Frame) {
        self.recorder.frame(self.surface, frame);
    }
}
