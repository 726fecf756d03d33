//! The driver for an app on an iOS simulator.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use retap_store::{
    Aim, BrowserOptions, DialogAnswer, Error, FailureCode, IdleSample, Input, Platform, Result,
    Signal, Size, Surface, Tree,
};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use super::agent::{Agent, unless_refused};
use super::covers::SystemLayer;
use super::reach::ReachAttempts;
use super::screen::Screen;
use super::streams::{self, Log};
use super::{Host, SPRINGBOARD, simctl};
use crate::driver::{Cover, Driver, Feed, IdlePolicy, InputOutcome, Probe};
use crate::platform::LaunchOptions;
use crate::platform::device_lock::Turn;
use crate::support::Context;

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long a spinner counts as work under way. After that it is taken to be decoration.
const SPINNER_TIMEOUT: Duration = Duration::from_secs(4);
/// The most attempts to read the screen, which the agent may refuse between two apps.
const MAX_READS: usize = 6;

pub(crate) struct IosDriver {
    pub(super) context: Context,
    pub(super) host: Arc<Host>,
    pub(super) agent: Agent,
    pub(super) bundle_id: String,
    pub(super) options: LaunchOptions,
    pub(super) screen: Screen,
    pub(super) reach_attempts: ReachAttempts,
    pub(super) front: Option<FrontApp>,
    pub(super) has_crashed: bool,
    pub(super) system: SystemLayer,
    spinning_since: Option<Instant>,
    feed: Option<Feed>,
    log: Option<Log>,
    frames: Option<AbortOnDropHandle<()>>,
    turn: Option<Turn>,
}

/// The app that was last seen in front.
pub(super) struct FrontApp {
    name: String,
    bundle_id: String,
}

impl IosDriver {
    pub async fn new(
        context: &Context,
        host: Arc<Host>,
        bundle_id: &str,
        options: LaunchOptions,
    ) -> Result<Self> {
        let turn = host.lock.turn().await?;
        let agent = host.agent.clone();
        let viewport = agent.viewport().await?;
        Ok(Self {
            context: context.clone(),
            host,
            agent,
            bundle_id: bundle_id.to_owned(),
            options,
            screen: Screen {
                tree: Tree {
                    viewport,
                    ..Tree::default()
                },
                ..Screen::default()
            },
            reach_attempts: ReachAttempts::default(),
            front: None,
            has_crashed: false,
            system: SystemLayer::default(),
            spinning_since: None,
            feed: None,
            log: None,
            frames: None,
            turn: Some(turn),
        })
    }

    pub(super) fn viewport(&self) -> Size {
        self.screen.tree.viewport
    }

    fn signal(&self, signal: Signal) {
        if let Some(feed) = &self.feed {
            feed.signal(signal);
        }
    }

    /// Passes an outcome on. If it says that the app crashed, the crash is logged, once per launch.
    fn report_crash<T>(&mut self, outcome: Result<T>) -> Result<T> {
        let is_crash = matches!(&outcome, Err(error) if error.code == FailureCode::AppCrashed);
        if !is_crash {
            return outcome;
        }
        let message = format!("{} stopped running", self.bundle_id);
        if !self.has_crashed {
            self.has_crashed = true;
            let last_error = self.log.as_ref().map(Log::take_last_error);
            self.signal(Signal::Crash {
                message: message.clone(),
                detail: last_error.unwrap_or_default(),
            });
        }
        Err(Error::check_failed(FailureCode::AppCrashed, message))
    }

    pub(super) async fn read(&mut self) -> Result<&Screen> {
        for _ in 1..MAX_READS {
            if unless_refused(self.read_once().await)?.is_some() {
                return Ok(&self.screen);
            }
            debug!("WebDriverAgent refused to read the screen, so it is asked again");
            sleep(POLL_INTERVAL).await;
        }
        self.read_once().await?;
        Ok(&self.screen)
    }

    async fn read_once(&mut self) -> Result<()> {
        self.reset_system_layer().await?;
        let mut screen = self.agent.screen().await?;
        let is_front_known = self
            .front
            .as_ref()
            .is_some_and(|front| front.name == screen.app_name);
        if !is_front_known {
            let active = self.agent.active_app().await?;
            self.front = Some(FrontApp {
                name: screen.app_name.clone(),
                bundle_id: active.bundle_id,
            });
        }
        if let Some(front) = &self.front {
            screen.tree.location = front.bundle_id.clone();
        }
        if screen.tree.location == SPRINGBOARD {
            screen = self.look_past_system(screen).await?;
        }
        if screen.keyboard.is_some() {
            self.mark_focused_field(&mut screen.tree).await?;
        }
        self.screen = screen;
        Ok(())
    }

    async fn mark_focused_field(&self, tree: &mut Tree) -> Result<()> {
        let Some(focused) = self.agent.focused().await? else {
            return Ok(());
        };
        let Some(bounds) = self.agent.bounds(&focused).await? else {
            return Ok(());
        };
        let field = tree
            .elements
            .iter_mut()
            .find(|element| element.editable && element.bounds == bounds);
        if let Some(field) = field {
            field.focused = true;
        }
        Ok(())
    }
}

#[async_trait]
impl Driver for IosDriver {
    fn surface(&self) -> Surface {
        Surface {
            name: String::new(),
            platform: Platform::Ios,
            target: self.bundle_id.clone(),
            build: format!(
                "{}, {} simulator",
                self.host.simulator.name, self.host.simulator.runtime
            ),
            viewport: self.viewport(),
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
        IdlePolicy {
            stable_samples: 2,
            interval: Duration::from_millis(200),
            timeout: Duration::from_secs(10),
            load_timeout: Duration::from_secs(30),
        }
    }

    async fn start(&mut self, feed: Feed) -> Result<()> {
        let simulator = &self.host.simulator;
        let app = simulator.app(&self.bundle_id).await?;
        feed.record_arguments(self.options.arguments())?;
        if self.bundle_id != SPRINGBOARD {
            self.log = Some(Log::follow(&simulator.udid, &app.executable, feed.clone())?);
        }
        if !self.options.as_is {
            // A running clock would make every screenshot differ from the last run's.
            simctl::run(&["status_bar", &simulator.udid, "override", "--time", "9:41"])
                .await
                .ok();
        }
        if let Some(address) = self.host.frames {
            self.frames = Some(streams::follow_frames(address, feed.clone()));
        }
        self.feed = Some(feed);
        self.agent.open_session(None).await
    }

    async fn observe(&mut self, _css: &[String]) -> Result<Tree> {
        let tree = self.read().await.map(|screen| screen.tree.clone());
        self.report_crash(tree)
    }

    async fn aim(&mut self, tree: &Tree, element: usize) -> Result<Aim> {
        let aim = self.reach(tree, element).await;
        self.report_crash(aim)
    }

    async fn act(&mut self, input: &Input, _dialog: DialogAnswer) -> Result<InputOutcome> {
        self.reach_attempts = ReachAttempts::default();
        let acted = match self.deliver(input).await {
            Err(error) if error.code == FailureCode::WdaRefused => {
                Ok(InputOutcome::Refused(error.message))
            }
            other => other,
        };
        self.report_crash(acted)
    }

    fn cover(&self) -> Option<Cover> {
        self.system.cover.clone()
    }

    async fn clear_cover(&mut self, answer: DialogAnswer) -> Result<()> {
        match self.system.cover {
            Some(Cover::LockScreen) => self.unlock().await,
            _ => self.answer_alert(answer).await,
        }
    }

    fn is_device(&self) -> bool {
        true
    }

    async fn probe(&mut self) -> Result<Probe> {
        let tree = self.observe(&[]).await?;
        let has_spinner = tree
            .elements
            .iter()
            .any(|element| element.class == "ActivityIndicator" && element.hittable);
        let mut busy = Vec::new();
        if has_spinner {
            let since = self.spinning_since.get_or_insert_with(Instant::now);
            if since.elapsed() < SPINNER_TIMEOUT {
                busy.push("an activity indicator".to_owned());
            }
        } else {
            self.spinning_since = None;
        }
        Ok(Probe {
            sample: IdleSample {
                busy,
                fingerprint: Some(self.screen.fingerprint()),
            },
            tree: Some(tree),
        })
    }

    fn may_garble_text(&self) -> bool {
        true
    }

    /// The agent announces nothing, so the screen is polled.
    async fn changed(&mut self, timeout: Duration) -> Result<()> {
        sleep(timeout.min(POLL_INTERVAL)).await;
        Ok(())
    }

    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        self.agent.screenshot().await
    }

    async fn close(&mut self) {
        self.frames = None;
        self.log = None;
        self.agent.close_session().await;
        let was_started = self.feed.take().is_some();
        if was_started && !self.options.as_is {
            simctl::run(&["status_bar", &self.host.simulator.udid, "clear"])
                .await
                .ok();
        }
        self.turn = None;
    }
}
