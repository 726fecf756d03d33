//! The driver of one app on one device.

use std::time::Duration;

use async_trait::async_trait;
use retap_store::{
    Aim, BrowserOptions, Click, DeviceOpened, DialogAnswer, Direction, Error, EventKind, Input,
    LaunchArguments, Platform, Point, Purpose, Rect, Result, Surface, Tree,
};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use super::adb::{Device, Server, quote};
use super::idle::{LayoutSampler, frame_sample};
use super::input::{self, Typing};
use super::logcat::{Logcat, LogcatFilter};
use super::process::ProcessState;
use super::screen::android_cli::AndroidCli;
use super::screen::{Reader, Reading};
use super::status::{self, Status};
use super::{AndroidApp, Config, Idle, IdleStrategy, Ui, app, video};
use crate::driver::{Annotated, Driver, Feed, IdlePolicy, InputOutcome, Probe};
use crate::platform::{LaunchOptions, touch};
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
    process: ProcessState,
    feed: Option<Feed>,
    logcat: Option<Logcat>,
    recording: Option<AbortOnDropHandle<()>>,
}

impl AndroidDriver {
    pub async fn open(
        context: &Context,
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

        let server = Server::reach().await?;
        let device = server.device(options.device.as_deref()).await?;
        let may_install = !matches!(purpose, Purpose::Look | Purpose::Verify);
        if may_install && let Some(apk) = &app.apk {
            context.progress(format!("installing {} on {}", app.id, device.serial));
            device.install(apk).await?;
        } else {
            app.require_on(&device).await?;
        }
        let reader = Reader::open(&device, &app.id, ui, idle).await?;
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
            process: ProcessState::Unknown,
            feed: None,
            logcat: None,
            recording: None,
        })
    }

    async fn read(&mut self) -> Result<&Reading> {
        let reading = self.reader.read().await;
        // A dying app can make its screen unreadable, and the crash is then the more useful error.
        let status = match &reading {
            Ok(reading) => reading.status.clone(),
            Err(error) => self.reader.status().await.map_err(|_| error.clone())?,
        };
        self.check_process(&status).await?;
        let reading = reading?;
        let previous_turns = self
            .latest
            .as_ref()
            .map_or(0, |latest| latest.quarter_turns);
        if reading.quarter_turns != previous_turns
            && let Some(feed) = &self.feed
        {
            debug!("the device has turned, so the video recording starts again");
            let viewport = reading.tree.viewport;
            self.recording = Some(video::record(self.device.clone(), viewport, feed.clone()));
        }
        Ok(self.latest.insert(reading))
    }

    /// Fails if the app has crashed or ended since it was launched.
    async fn check_process(&mut self, status: &Status) -> Result<()> {
        let Some(logcat) = &mut self.logcat else {
            return Ok(());
        };
        self.process.check(&self.app.id, status, logcat).await
    }

    fn is_in_front(&self, status: &Status) -> bool {
        status.package() == &*self.app.id
    }

    async fn launch(&mut self, reset: bool) -> Result<InputOutcome> {
        self.process = ProcessState::Unknown;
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

    async fn click(&mut self, point: Point, click: Click) -> Result<InputOutcome> {
        match click {
            Click::Single => self.run(&input::tap(point)).await,
            Click::Secondary => {
                self.run(&input::swipe(point, point, touch::CONTEXT_MENU_MS))
                    .await
            }
            Click::Double => {
                let Some(server) = self.reader.server() else {
                    return self.run(&input::double_tap(point)).await;
                };
                let tapped = server.double_tap(point).await;
                Ok(tapped.map_or_else(InputOutcome::Refused, |()| InputOutcome::Done))
            }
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
        if needs_server && self.reader.server().is_none() {
            let cause =
                "adb types only ASCII; for other text, pass --ui-backend appium-uiautomator2";
            return Ok(InputOutcome::Refused(cause.into()));
        }
        for part in commands.into_iter().map(Typing::Command).chain(typing) {
            let acted = match part {
                Typing::Command(command) => self.run(&command).await?,
                Typing::Unicode(text) => self.type_through_server(&text).await?,
            };
            if acted != InputOutcome::Done {
                return Ok(acted);
            }
        }
        Ok(InputOutcome::Done)
    }

    async fn type_through_server(&mut self, text: &str) -> Result<InputOutcome> {
        let Some(server) = self.reader.server() else {
            return Err(Error::internal("the server was lost while typing"));
        };
        match server.append_text(text).await {
            Ok(()) => Ok(InputOutcome::Done),
            Err(cause) => Ok(InputOutcome::Refused(cause)),
        }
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

fn unsupported(what: &str) -> InputOutcome {
    InputOutcome::Refused(format!("an Android app {what}"))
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
        Ok(Aim::Ready { point })
    }

    async fn act(&mut self, input: &Input, _dialog: DialogAnswer) -> Result<InputOutcome> {
        self.sampler = LayoutSampler::default();
        if let Some(logcat) = &self.logcat {
            logcat.filter().reset_line_limit();
        }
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
            } => self.run(&input::swipe(*from, *to, *duration_ms)).await,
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
    }
}
