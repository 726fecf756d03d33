//! The driver of one app on one device.

use std::time::Duration;

use async_trait::async_trait;
use retap_store::{
    Aim, DeviceOpened, DialogAnswer, Error, EventKind, FailureCode, Input, LaunchArguments,
    Platform, Purpose, Rect, Result, Signal, Surface, Tree,
};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::adb::{Device, Server, quote};
use super::idle::{LayoutSampler, frame_sample};
use super::input::{self, Typing};
use super::logcat::{Logcat, LogcatFilter};
use super::screen::android_cli::AndroidCli;
use super::screen::{Reader, Reading};
use super::status::{self, Status};
use super::{AndroidApp, Config, Idle, IdleStrategy, Ui, app, video};
use crate::driver::{Acted, Annotated, Driver, Feed, IdlePolicy, Probe};
use crate::platform::LaunchOptions;
use crate::support::Context;

/// How long after a process has gone its crash report may still be on its way.
const REPORT_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct AndroidDriver {
    context: Context,
    device: Device,
    app: AndroidApp,
    arguments: LaunchArguments,

    /// A launch leaves a running app as it is.
    resumes: bool,
    reader: Reader,
    idle: Idle,
    sampler: LayoutSampler,
    latest: Option<Reading>,
    life: Life,
    feed: Option<Feed>,
    logcat: Option<Logcat>,
    recording: Option<AbortOnDropHandle<()>>,
}

enum Life {
    Unknown,
    Launched,
    Ended(String),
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
        let idle = config
            .as_ref()
            .map(|config| config.idle)
            .unwrap_or_default();
        let ui = config
            .as_ref()
            .and_then(|config| config.ui)
            .unwrap_or_default();
        let ui = Ui {
            backend: options.ui_backend.unwrap_or(ui.backend),
            ..ui
        };
        let configured = config
            .filter(|config| config.run.package_name == app.id)
            .and_then(|it| it.launch_activity().ok());
        let app = AndroidApp {
            activity: app.activity.clone().or(configured),
            ..app.clone()
        };

        let device = Server::reach()
            .await?
            .device(options.device.as_deref())
            .await?;
        match &app.apk {
            Some(apk) if !matches!(purpose, Purpose::Look | Purpose::Verify) => {
                context.progress(format!("installing {} on {}", app.id, device.serial));
                device.install(apk).await?;
            }
            _ => app.require_on(&device).await?,
        }
        let arguments = options.arguments();
        Ok(Self {
            context: context.clone(),
            reader: Reader::open(&device, &app.id, ui, idle).await?,
            device,
            app,
            resumes: purpose == Purpose::Look && arguments == LaunchArguments::default(),
            arguments,
            idle,
            sampler: LayoutSampler::default(),
            latest: None,
            life: Life::Unknown,
            feed: None,
            logcat: None,
            recording: None,
        })
    }

    async fn read(&mut self) -> Result<&Reading> {
        let reading = self.reader.read().await;
        // A dying app can make its screen unreadable, and its death is then the better news.
        let status = match &reading {
            Ok(reading) => reading.status.clone(),
            Err(error) => self.reader.status().await.map_err(|_| error.clone())?,
        };
        self.check_life(&status).await?;
        let reading = reading?;
        let has_turned =
            self.latest.as_ref().map_or(0, |it| it.quarter_turns) != reading.quarter_turns;
        if let Some(feed) = self.feed.clone().filter(|_| has_turned) {
            self.recording = Some(video::record(
                self.device.clone(),
                reading.tree.viewport,
                feed,
            ));
        }
        Ok(self.latest.insert(reading))
    }

    async fn check_life(&mut self, status: &Status) -> Result<()> {
        let Some(logcat) = &mut self.logcat else {
            return Ok(());
        };
        logcat.sift(|sieve| sieve.learn(&status.processes));
        if let Life::Launched = self.life {
            let is_gone = status.processes.is_empty() && status.package() != &*self.app.id;
            if is_gone || logcat.sieve().is_reporting_on_app() {
                logcat.await_crash(REPORT_PATIENCE).await;
            }
            logcat.sift(|sieve| {
                match sieve
                    .fatal_signal
                    .take_if(|_| is_gone && sieve.fatal.is_none())
                {
                    Some(detail) => {
                        vec![Signal::Crash {
                            message: sieve.fatal.insert("native crash".into()).clone(),
                            detail,
                        }]
                    }
                    None => Vec::new(),
                }
            });
            match logcat.sieve().fatal.take() {
                Some(cause) => self.life = Life::Ended(format!("{} crashed: {cause}", self.app.id)),
                None if is_gone => {
                    self.life = Life::Ended(format!("the process of {} has ended", self.app.id))
                }
                None => {}
            }
        }
        match &self.life {
            Life::Ended(message) => Err(Error::check_failed(FailureCode::AppCrashed, message)
                .hint("`retap log RUN` shows its logcat")),
            _ => Ok(()),
        }
    }

    async fn launch(&mut self, reset: bool) -> Result<Acted> {
        let id = quote(&self.app.id);
        self.life = Life::Unknown;
        if reset || !self.resumes {
            let stopped = self
                .run(&format!(
                    "{} {id}",
                    if reset { "pm clear" } else { "am force-stop" }
                ))
                .await?;
            if stopped != Acted::Done {
                return Ok(stopped);
            }
        }
        if let Some(logcat) = &self.logcat {
            logcat.sift(LogcatFilter::finish_reports);
            let mut sieve = logcat.sieve();
            (sieve.fatal, sieve.fatal_signal) = (None, None);
        }
        let acted = match self.resumes && self.reader.status().await?.package() == &*self.app.id {
            true => Acted::Done,
            false => match self.app.intent(&self.device).await? {
                Some(intent) => {
                    self.run(&format!(
                        "am start -W {intent}{}",
                        app::extras(&self.arguments)
                    ))
                    .await?
                }
                None => Acted::Refused(format!(
                    "{0} has no launcher activity; name one, as in {0}/.MainActivity",
                    self.app.id
                )),
            },
        };
        if acted == Acted::Done {
            self.life = Life::Launched;
        }
        Ok(acted)
    }

    async fn run(&self, command: &str) -> Result<Acted> {
        let output = self.device.shell(command).await?;
        let text = output.text();
        let last_words = || {
            (output.status != 0).then(|| {
                text.lines()
                    .find(|line| !line.is_empty())
                    .unwrap_or("it failed")
            })
        };
        let program = command.split(' ').take(2).collect::<Vec<_>>().join(" ");
        Ok(app::start_failure(&text)
            .or_else(last_words)
            .map_or(Acted::Done, |cause| {
                Acted::Refused(format!("`{program}`: {cause}"))
            }))
    }

    /// Runs the commands and then types. Nothing is sent unless all of the text can be.
    async fn type_text(&mut self, first: Vec<String>, text: &str) -> Result<Acted> {
        let typing = input::typing(text);
        if self.reader.server().is_none()
            && typing.iter().any(|part| matches!(part, Typing::Unicode(_)))
        {
            let cause =
                "adb types only ASCII; for other text, pass --ui-backend appium-uiautomator2";
            return Ok(Acted::Refused(cause.into()));
        }
        for part in first.into_iter().map(Typing::Command).chain(typing) {
            let acted = match (part, self.reader.server()) {
                (Typing::Unicode(text), Some(server)) => server
                    .append_text(&text)
                    .await
                    .map_or_else(Acted::Refused, |()| Acted::Done),
                (Typing::Command(command), _) => self.run(&command).await?,
                (Typing::Unicode(_), None) => {
                    return Err(Error::internal("the server was lost while typing"));
                }
            };
            if acted != Acted::Done {
                return Ok(acted);
            }
        }
        Ok(Acted::Done)
    }

    /// A field that has the focus is not tapped, since that would move its cursor or open its menu.
    fn focusing(&self, element: usize) -> Vec<String> {
        let Some(Reading { tree, .. }) = &self.latest else {
            return Vec::new();
        };
        let unfocused = tree
            .elements
            .get(element)
            .filter(|element| !element.focused);
        Vec::from_iter(
            unfocused
                .and_then(|it| it.bounds.visible_in(tree.viewport))
                .map(|part| input::tap(part.center())),
        )
    }

    /// Where the keyboard begins, if it is up.
    async fn keyboard_top(&self, tree: &Tree) -> Result<Option<i32>> {
        let said = self.device.shell(status::KEYBOARD_COMMAND).await?.text();
        let at_a_guess = tree.viewport.height as i32
            * if tree.viewport.width > tree.viewport.height {
                3
            } else {
                5
            }
            / 10;
        Ok(status::is_keyboard_shown(&said)
            .then(|| status::keyboard_top(&said).unwrap_or(at_a_guess)))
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
        let Some(part) = tree.elements[element].bounds.visible_in(tree.viewport) else {
            return Ok(Aim::Blocked {
                reason: "is outside the screen".into(),
            });
        };
        // The keyboard is a window of its own, which no layout shows. A swipe may use all of what scrolls.
        let lowest = if tree.elements[element].scrollable {
            part.y + part.height - 1
        } else {
            part.center().y
        };
        let may_be_up = tree
            .elements
            .iter()
            .any(|element| element.focused && (element.editable || element.class.is_empty()));
        let is_covered = may_be_up
            && self
                .keyboard_top(tree)
                .await?
                .is_some_and(|top| lowest >= top);
        Ok(if is_covered {
            Aim::UnderKeyboard
        } else {
            Aim::Ready {
                point: part.center(),
            }
        })
    }

    async fn act(&mut self, input: &Input, _dialog: DialogAnswer) -> Result<Acted> {
        self.sampler = LayoutSampler::default();
        self.logcat
            .iter()
            .for_each(|logcat| logcat.sieve().renew_allowance());
        let refuse = |what: &str| Ok(Acted::Refused(format!("an Android app {what}")));
        match input {
            Input::Launch { reset } => self.launch(*reset).await,
            Input::Open { url } => {
                let intent = format!(
                    "-a android.intent.action.VIEW -d {} -p {}",
                    quote(url),
                    quote(&self.app.id)
                );
                self.run(&format!("am start -W {intent}")).await
            }
            Input::Back | Input::HideKeyboard => self.run("input keyevent KEYCODE_BACK").await,
            Input::Tap { point } => self.run(&input::tap(*point)).await,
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
            } => {
                let viewport = self
                    .latest
                    .as_ref()
                    .map_or(self.reader.display, |reading| reading.tree.viewport);
                let area: Rect = area.visible_in(viewport).unwrap_or(*area);
                self.run(&input::scroll(area, *direction)).await
            }
            Input::Text { text } => self.type_text(Vec::new(), text).await,
            Input::Fill { element, text, .. } => {
                let held = self
                    .latest
                    .as_ref()
                    .and_then(|it| it.tree.elements.get(*element)?.value.as_ref());
                let erasing = input::erase(held.map_or(0, |value| value.chars().count()));
                self.type_text([self.focusing(*element), erasing].concat(), text)
                    .await
            }
            Input::Key { key, element } => match input::key(key) {
                Some(press) => {
                    let focusing = element
                        .map(|element| self.focusing(element))
                        .unwrap_or_default();
                    self.type_text([focusing, vec![press]].concat(), "").await
                }
                None => refuse(&format!("has no key named {key:?}")),
            },
            Input::Reload => refuse("cannot be reloaded; launch it again"),
            Input::Hover { .. } => refuse("has no pointer to hover with"),
            Input::Select { .. } | Input::Upload { .. } | Input::SeekInLists { .. } => {
                refuse("takes choices and files only through taps")
            }
        }
    }

    async fn probe(&mut self) -> Result<Probe> {
        if self.idle.strategy == IdleStrategy::FrameStats {
            let status = self.reader.status().await?;
            self.check_life(&status).await?;
            // The counter says nothing about another app in front.
            if let Some(frames) = status.frames.filter(|_| status.package() == &*self.app.id) {
                return Ok(Probe {
                    sample: frame_sample(frames),
                    tree: None,
                });
            }
        }
        let reading = self.read().await?;
        let (tree, frames) = (reading.tree.clone(), reading.status.frames);
        Ok(Probe {
            sample: self.sampler.sample(&tree, frames, Instant::now()),
            tree: Some(tree),
        })
    }

    /// Android announces no change to a client that only reads.
    async fn changed(&mut self, patience: Duration) -> Result<()> {
        sleep(patience.min(self.idle.policy().interval)).await;
        Ok(())
    }

    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        self.device.screenshot().await
    }

    fn may_garble_text(&self) -> bool {
        true
    }

    async fn logged(&mut self, patience: Duration) -> Result<()> {
        /// Silence may also mean that the app or the device has gone.
        const LIFE_CHECK: Duration = Duration::from_secs(1);
        let began = Instant::now();
        if let Some(logcat) = &mut self.logcat {
            logcat.news(patience.min(LIFE_CHECK)).await;
        }
        if began.elapsed() >= patience.min(LIFE_CHECK) {
            let status = self.reader.status().await?;
            self.check_life(&status).await?;
        }
        Ok(())
    }

    async fn find_label(&mut self, label: &str) -> Result<Annotated> {
        Ok(match AndroidCli::find(&self.device.serial) {
            Some(cli) => {
                let scratch = self.context.catalogue.scratch()?;
                cli.find_label(label, scratch.path()).await
            }
            None => Annotated {
                screenshot: None,
                point: Err("it needs Google's `android` CLI on PATH".into()),
            },
        })
    }

    async fn close(&mut self) {
        self.recording = None;
        self.reader.close().await;
        if let Some(logcat) = self.logcat.take() {
            logcat.sift(LogcatFilter::finish_reports);
        }
    }
}
