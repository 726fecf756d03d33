//! The driver for an app on an iOS simulator.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use retap_store::{
    Aim, DialogAnswer, Error, FailureCode, IdleSample, Input, Platform, Result, Signal, Size,
    Surface, Tree,
};
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::agent::{Agent, unless_refused};
use super::reach::Efforts;
use super::screen::Screen;
use super::streams::{self, Log};
use super::{Host, SPRINGBOARD, simctl};
use crate::driver::{Acted, Driver, Feed, IdlePolicy, Probe};
use crate::platform::LaunchOptions;
use crate::support::Context;

pub(super) const POLL: Duration = Duration::from_millis(100);
/// A spinner counts as work under way for this long; after that it is taken to be decoration.
const SPINNER_PATIENCE: Duration = Duration::from_secs(4);
const TURN_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Reads that may be refused while one app gives way to another, or be of an alert that was then answered.
const MAX_READS: usize = 6;

pub(crate) struct IosDriver {
    pub(super) context: Context,
    pub(super) host: Arc<Host>,
    pub(super) agent: Agent,
    pub(super) bundle_id: String,
    pub(super) options: LaunchOptions,
    pub(super) screen: Screen,
    pub(super) efforts: Efforts,
    /// The name and the bundle id of the app last seen in front.
    pub(super) front: Option<(String, String)>,
    pub(super) has_crashed: bool,
    /// How the latest step wants the system's alerts answered.
    dialog: DialogAnswer,
    spinning_since: Option<Instant>,
    feed: Option<Feed>,
    log: Option<Log>,
    frames: Option<AbortOnDropHandle<Option<()>>>,
    turn: Option<OwnedMutexGuard<()>>,
}

impl IosDriver {
    pub async fn new(
        context: &Context,
        host: Arc<Host>,
        bundle_id: &str,
        options: LaunchOptions,
    ) -> Result<Self> {
        let turn = timeout(TURN_TIMEOUT, Arc::clone(&host.turn).lock_owned())
            .await
            .map_err(|_| {
                Error::environment(
                    FailureCode::DeviceBusy,
                    "the simulator drives one app at a time",
                )
                .hint("run with --jobs 1")
            })?;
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
            efforts: Efforts::default(),
            front: None,
            has_crashed: false,
            dialog: DialogAnswer::default(),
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
        self.feed
            .iter()
            .for_each(|feed| feed.signal(signal.clone()));
    }

    /// Records a crash, once, if that is what the error says.
    fn noting_crash<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if !outcome
            .as_ref()
            .is_err_and(|error| error.code == FailureCode::AppCrashed)
        {
            return outcome;
        }
        let message = format!("{} stopped running", self.bundle_id);
        if !std::mem::replace(&mut self.has_crashed, true) {
            let detail = self
                .log
                .as_ref()
                .map(Log::take_last_error)
                .unwrap_or_default();
            self.signal(Signal::Crash {
                message: message.clone(),
                detail,
            });
        }
        Err(Error::check_failed(FailureCode::AppCrashed, message))
    }

    pub(super) async fn read(&mut self) -> Result<&Screen> {
        for _ in 1..MAX_READS {
            if unless_refused(self.read_once().await)?.is_some()
                && !self.answer_system_alert().await?
            {
                return Ok(&self.screen);
            }
            sleep(POLL).await;
        }
        self.read_once().await.map(|()| &self.screen)
    }

    async fn read_once(&mut self) -> Result<()> {
        let mut screen = self.agent.screen().await?;
        if self
            .front
            .as_ref()
            .is_none_or(|(name, _)| *name != screen.app_name)
        {
            self.front = Some((
                screen.app_name.clone(),
                self.agent.active_app().await?.bundle_id,
            ));
        }
        // The system's alert lies over the app; the app has not been left.
        let front = self
            .front
            .as_ref()
            .map(|(_, id)| id)
            .filter(|id| *id != SPRINGBOARD || screen.alert().is_none());
        screen
            .tree
            .location
            .clone_from(front.unwrap_or(&self.bundle_id));
        if screen.keyboard.is_some()
            && let Some(focused) = self.agent.focused().await?
        {
            let bounds = self.agent.bounds(&focused).await?;
            let field = screen
                .tree
                .elements
                .iter_mut()
                .find(|it| it.editable && Some(it.bounds) == bounds);
            field.into_iter().for_each(|field| field.focused = true);
        }
        self.screen = screen;
        Ok(())
    }

    /// Whether there was one to answer.
    async fn answer_system_alert(&mut self) -> Result<bool> {
        let is_systems = self.front.as_ref().is_some_and(|(_, id)| id == SPRINGBOARD);
        let Some(alert) = self
            .screen
            .alert()
            .filter(|_| is_systems && !self.options.as_is)
        else {
            return Ok(false);
        };
        let (tree, dialog) = (&self.screen.tree, self.dialog);
        // The agent goes by position, and the last button of a location prompt is the refusal.
        let refuses = |name: &str| {
            name.starts_with("Don") && name.ends_with("Allow") || name.contains("Not to Track")
        };
        let buttons: Vec<&str> = tree.elements[tree.descendants(alert)]
            .iter()
            .filter(|it| it.role == "button")
            .map(|it| it.name())
            .collect();
        let (path, button) = match dialog {
            DialogAnswer::Accept => (
                "/alert/accept",
                buttons.iter().rfind(|name| name.starts_with("Allow")),
            ),
            DialogAnswer::Dismiss => ("/alert/dismiss", buttons.iter().find(|name| refuses(name))),
        };
        let body = button.map_or(
            serde_json::json!({}),
            |name| serde_json::json!({"name": name}),
        );
        if unless_refused(self.agent.post(path, body).await)?.is_some() {
            self.signal(Signal::Dialog {
                message: tree.elements[alert].name().to_owned(),
                dialog,
            });
        }
        Ok(true)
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
        }
    }

    fn idle_policy(&self) -> IdlePolicy {
        let (timeout, load_timeout) = (Duration::from_secs(10), Duration::from_secs(30));
        IdlePolicy {
            stable_samples: 2,
            interval: Duration::from_millis(200),
            timeout,
            load_timeout,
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
        self.frames = self
            .host
            .frames
            .map(|address| streams::follow_frames(address, feed.clone()));
        self.feed = Some(feed);
        self.agent.open_session(None).await
    }

    async fn observe(&mut self, _css: &[String]) -> Result<Tree> {
        let tree = self.read().await.map(|screen| screen.tree.clone());
        self.noting_crash(tree)
    }

    async fn aim(&mut self, tree: &Tree, element: usize) -> Result<Aim> {
        let aim = self.reach(tree, element).await;
        self.noting_crash(aim)
    }

    async fn act(&mut self, input: &Input, dialog: DialogAnswer) -> Result<Acted> {
        (self.efforts, self.dialog) = (Efforts::default(), dialog);
        let acted = match self.deliver(input).await {
            Err(error) if error.code == FailureCode::WdaRefused => {
                Ok(Acted::Refused(error.message))
            }
            other => other,
        };
        self.noting_crash(acted)
    }

    async fn probe(&mut self) -> Result<Probe> {
        let tree = self.observe(&[]).await?;
        let spins = tree
            .elements
            .iter()
            .any(|element| element.class == "ActivityIndicator" && element.hittable);
        self.spinning_since = spins.then(|| self.spinning_since.unwrap_or_else(Instant::now));
        let is_loading = self
            .spinning_since
            .is_some_and(|since| since.elapsed() < SPINNER_PATIENCE);
        let busy = Vec::from_iter(is_loading.then(|| "an activity indicator".to_owned()));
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
    async fn changed(&mut self, patience: Duration) -> Result<()> {
        sleep(patience.min(POLL)).await;
        Ok(())
    }

    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        self.agent.screenshot().await
    }

    async fn close(&mut self) {
        (self.frames, self.log) = (None, None);
        self.agent.close_session().await;
        if self.feed.take().is_some() && !self.options.as_is {
            simctl::run(&["status_bar", &self.host.simulator.udid, "clear"])
                .await
                .ok();
        }
        self.turn = None;
    }
}
