//! The driver of one app on one device.
//!
//! This file opens the driver and launches the app. `reading` reads the screen, and `inputs` sends the inputs.

mod inputs;
mod reading;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use retap_store::{
    Aim, BrowserOptions, DeviceOpened, DialogAnswer, EventKind, Input, LaunchArguments, Platform,
    Point, Purpose, Result, Surface, Tree,
};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use super::adb::{Device, quote};
use super::hints::Hints;
use super::idle::{LayoutSampler, frame_sample};
use super::logcat::{Logcat, LogcatFilter};
use super::process::ProcessState;
use super::screen::android_cli::AndroidCli;
use super::screen::{Reader, Reading};
use super::status::{self, Status};
use super::{AndroidApp, Config, Host, Idle, IdleStrategy, Ui, app, system, video};
use crate::driver::{Annotated, Cover, Driver, Feed, IdlePolicy, InputOutcome, Probe};
use crate::platform::LaunchOptions;
use crate::platform::device_lock::Turn;
use crate::support::Context;

/// How long logcat may be silent before the driver checks that the app and the device are there.
const MAX_LOG_SILENCE: Duration = Duration::from_secs(1);

pub(crate) struct AndroidDriver {
    context: Context,
    device: Device,
    app: AndroidApp,
    arguments: LaunchArguments,
    /// Whether a launch leaves a running app as it is.
    resumes: bool,
    reader: Reader,
    idle: Idle,
    sampler: LayoutSampler,
    latest: Option<Reading>,
    cover: Option<Cover>,
    hints: Hints,
    /// Whether the app was sent a key to see if it is frozen, since its screen was last read.
    was_tested_for_hang: bool,
    process: ProcessState,
    feed: Option<Feed>,
    logcat: Option<Logcat>,
    recording: Option<AbortOnDropHandle<()>>,
    /// The host keeps other commands off the device, and the turn keeps other runs of this one off.
    claim: Option<(Arc<Host>, Turn)>,
}

impl AndroidDriver {
    pub async fn open(
        context: &Context,
        host: Arc<Host>,
        app: &AndroidApp,
        options: &LaunchOptions,
        purpose: Purpose,
    ) -> Result<Self> {
        let config = match &options.android_config {
            Some(config) => Some(config.clone()),
            None => Config::of(context.project())?,
        };
        let mut app = app.clone();
        let mut idle = Idle::default();
        let mut ui = Ui::default();
        if let Some(config) = &config {
            idle = config.idle;
            ui = config.ui.unwrap_or_default();
            if app.activity.is_none() && config.run.package_name == app.id {
                app.activity = config.launch_activity().ok();
            }
        }
        if let Some(backend) = options.ui_backend {
            ui.backend = backend;
        }

        let turn = host.lock.turn().await?;
        let device = host.device.clone();
        system::unlock(&device).await?;
        let may_install = !matches!(purpose, Purpose::Look | Purpose::Verify);
        if may_install && let Some(apk) = &app.apk {
            context.progress(format!("installing {} on {}", app.id, device.serial));
            device.install(apk).await?;
        } else {
            app.require_on(&device).await?;
        }
        let reader = Reader::open(&host, &app.id, ui, idle).await?;
        if let Some(cause) = &reader.fallback_cause {
            let backend = reader.descriptor().id;
            context.progress(format!("reading the screen with {backend}: {cause}"));
        }
        let arguments = options.arguments();
        Ok(Self {
            context: context.clone(),
            reader,
            device,
            app,
            resumes: purpose == Purpose::Look && arguments == LaunchArguments::default(),
            arguments,
            idle,
            sampler: LayoutSampler::default(),
            latest: None,
            cover: None,
            hints: Hints::default(),
            was_tested_for_hang: false,
            process: ProcessState::Unknown,
            feed: None,
            logcat: None,
            recording: None,
            claim: Some((host, turn)),
        })
    }

    fn is_in_front(&self, status: &Status) -> bool {
        status.package() == &*self.app.id
    }

    async fn launch(&mut self, reset: bool) -> Result<InputOutcome> {
        self.process = ProcessState::Unknown;
        self.hints = Hints::default();
        self.was_tested_for_hang = false;
        if reset || !self.resumes {
            let stop = if reset { "pm clear" } else { "am force-stop" };
            let stopped = self.run(&format!("{stop} {}", quote(&self.app.id))).await?;
            if stopped != InputOutcome::Done {
                return Ok(stopped);
            }
        }
        if let Some(logcat) = &self.logcat {
            logcat.update_filter(LogcatFilter::finish_reports);
            logcat.filter().forget_crash();
        }
        let acted = self.start_app().await?;
        if acted == InputOutcome::Done {
            self.process = ProcessState::Launched;
        }
        Ok(acted)
    }

    async fn start_app(&self) -> Result<InputOutcome> {
        if self.resumes {
            let status = self.reader.status().await?;
            if self.is_in_front(&status) {
                debug!("the app is in front already, so it is not started");
                return Ok(InputOutcome::Done);
            }
        }
        let Some(intent) = self.app.intent(&self.device).await? else {
            let id = &self.app.id;
            let reason =
                format!("{id} has no launcher activity; name one, as in {id}/.MainActivity");
            return Ok(InputOutcome::Refused(reason));
        };
        let extras = app::extras(&self.arguments);
        self.run(&format!("am start -W {intent}{extras}")).await
    }

    async fn open_url(&self, url: &str) -> Result<InputOutcome> {
        let command = format!(
            "am start -W -a android.intent.action.VIEW -d {} -p {}",
            quote(url),
            quote(&self.app.id)
        );
        self.run(&command).await
    }

    /// Runs a shell command. The input counts as refused if the command fails or prints an error.
    async fn run(&self, command: &str) -> Result<InputOutcome> {
        let output = self.device.shell(command).await?;
        let text = output.text();
        let cause = match app::start_failure(&text) {
            Some(cause) => cause,
            None if output.status == 0 => return Ok(InputOutcome::Done),
            None => text
                .lines()
                .find(|line| !line.is_empty())
                .unwrap_or("it failed"),
        };
        let first_words: Vec<&str> = command.split(' ').take(2).collect();
        let program = first_words.join(" ");
        Ok(InputOutcome::Refused(format!("`{program}`: {cause}")))
    }

    async fn is_under_banner(&self, point: Point, tree: &Tree) -> bool {
        // Asking costs another read, which is saved where no banner reaches.
        let may_be_covered = point.y < tree.viewport.height as i32 * 2 / 5;
        if !may_be_covered || self.cover.is_some() {
            return false;
        }
        let windows = self.reader.all_windows().await.unwrap_or_default();
        system::banners(&windows)
            .iter()
            .any(|banner| banner.contains(point))
    }

    /// Returns the top edge of the keyboard, if it is shown.
    async fn keyboard_top(&self, tree: &Tree) -> Result<Option<i32>> {
        // Asking costs a trip to the device, which is saved if nothing could have opened a keyboard.
        let may_be_shown = tree
            .elements
            .iter()
            .any(|element| element.focused && (element.editable || element.class.is_empty()));
        if !may_be_shown {
            return Ok(None);
        }
        let output = self.device.shell(status::KEYBOARD_COMMAND).await?.text();
        if !status::is_keyboard_shown(&output) {
            return Ok(None);
        }
        let is_landscape = tree.viewport.width > tree.viewport.height;
        let tenths_above_keyboard = if is_landscape { 3 } else { 5 };
        let estimate = tree.viewport.height as i32 * tenths_above_keyboard / 10;
        Ok(Some(status::keyboard_top(&output).unwrap_or(estimate)))
    }
}

#[async_trait]
impl Driver for AndroidDriver {
    fn surface(&self) -> Surface {
        Surface {
            name: String::new(),
            platform: Platform::Android,
            target: self.app.to_string(),
            build: self.reader.build(),
            viewport: self.reader.display,
            time_zone: String::new(),
            locale: String::new(),
            fonts: String::new(),
            seed: String::new(),
            crypto_seed: String::new(),
            writes: None,
            browser: BrowserOptions::default(),
            storage: None,
        }
    }

    fn idle_policy(&self) -> IdlePolicy {
        self.idle.policy()
    }

    async fn start(&mut self, feed: Feed) -> Result<()> {
        let opened = DeviceOpened {
            serial: self.device.serial.clone(),
            adb_version: self.device.server.version.clone(),
            ui_backend: self.reader.descriptor(),
            idle_strategy: self.idle.strategy.name().into(),
            fallback_cause: self.reader.fallback_cause.clone(),
        };
        feed.recorder
            .append(Some(feed.surface), EventKind::Device(Box::new(opened)))?;
        feed.record_arguments(self.arguments.clone())?;
        self.recording = Some(video::record(
            self.device.clone(),
            self.reader.display,
            feed.clone(),
        ));
        self.logcat = Some(Logcat::start(&self.device, &self.app.id, feed.clone()).await?);
        self.feed = Some(feed);
        Ok(())
    }

    async fn observe(&mut self, _css: &[String]) -> Result<Tree> {
        Ok(self.read().await?.tree.clone())
    }

    async fn aim(&mut self, tree: &Tree, element: usize) -> Result<Aim> {
        let element = &tree.elements[element];
        let Some(visible) = element.bounds.visible_in(tree.viewport) else {
            return Ok(Aim::Blocked {
                reason: "is outside the screen".into(),
            });
        };
        let point = visible.center();
        // A swipe may use the whole of an element that scrolls.
        let lowest_touch = if element.scrollable {
            visible.y + visible.height - 1
        } else {
            point.y
        };
        // The keyboard is a window of its own, which no layout shows.
        if let Some(keyboard_top) = self.keyboard_top(tree).await?
            && lowest_touch >= keyboard_top
        {
            return Ok(Aim::UnderKeyboard);
        }
        if self.is_under_banner(point, tree).await {
            return Ok(Aim::UnderBanner);
        }
        Ok(Aim::Ready { point })
    }

    async fn act(&mut self, input: &Input, _dialog: DialogAnswer) -> Result<InputOutcome> {
        self.sampler = LayoutSampler::default();
        if let Some(logcat) = &self.logcat {
            logcat.filter().reset_line_limit();
        }
        self.hints.begin_input();
        self.deliver(input).await
    }

    fn cover(&self) -> Option<Cover> {
        self.cover.clone()
    }

    async fn clear_cover(&mut self, answer: DialogAnswer) -> Result<()> {
        self.sampler = LayoutSampler::default();
        match (&self.cover, &self.latest) {
            (Some(Cover::LockScreen), _) => system::unlock(&self.device).await?,
            (Some(cover), Some(reading)) => {
                let command = system::closing_command(cover, &reading.tree, answer);
                self.device.shell(&command).await?;
            }
            _ => {}
        }
        Ok(())
    }

    fn is_device(&self) -> bool {
        true
    }

    async fn probe(&mut self) -> Result<Probe> {
        if self.idle.strategy == IdleStrategy::FrameStats {
            let status = self.reader.status().await?;
            self.check_process(&status).await?;
            // The app's frame counter says nothing about another app that is in front.
            if self.is_in_front(&status)
                && let Some(frames) = status.frames
            {
                return Ok(Probe {
                    sample: frame_sample(frames),
                    tree: None,
                });
            }
        }
        let reading = self.read().await?;
        let tree = reading.tree.clone();
        let frames = reading.status.frames;
        Ok(Probe {
            sample: self.sampler.sample(&tree, frames, Instant::now()),
            tree: Some(tree),
        })
    }

    /// Sleeps for one poll interval, because Android announces no change to a client that only reads.
    async fn changed(&mut self, timeout: Duration) -> Result<()> {
        sleep(timeout.min(self.idle.policy().interval)).await;
        Ok(())
    }

    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        self.device.screenshot().await
    }

    fn may_garble_text(&self) -> bool {
        true
    }

    async fn logged(&mut self, timeout: Duration) -> Result<()> {
        let wait = timeout.min(MAX_LOG_SILENCE);
        let started_at = Instant::now();
        if let Some(logcat) = &mut self.logcat {
            logcat.wait_for_signal(wait).await;
        }
        let was_silent = started_at.elapsed() >= wait;
        if was_silent {
            let status = self.reader.status().await?;
            self.check_process(&status).await?;
        }
        Ok(())
    }

    async fn find_label(&mut self, label: &str) -> Result<Annotated> {
        let Some(cli) = AndroidCli::find(&self.device.serial) else {
            return Ok(Annotated {
                screenshot: None,
                point: Err("it needs Google's `android` CLI on PATH".into()),
            });
        };
        let scratch = self.context.catalogue.scratch()?;
        Ok(cli.find_label(label, scratch.path()).await)
    }

    async fn close(&mut self) {
        self.recording = None;
        self.reader.close().await;
        if let Some(logcat) = self.logcat.take() {
            logcat.update_filter(LogcatFilter::finish_reports);
        }
        self.claim = None;
    }
}
