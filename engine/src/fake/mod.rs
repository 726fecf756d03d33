//! A scripted app behind the [`Driver`] trait, for tests that need no browser or device.
//!
//! ```text
//! let app = FakeApp::showing("/", "button Save").on_tap("Save", |app| app.show("/", "text Saved"));
//! let mut runner = FakeProject::new()?.runner(&app).await?;
//! ```
//!
//! `sketch` builds the screens from a short text notation.

mod sketch;

use std::collections::HashMap;
use std::env;
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use retap_store::{
    BrowserOptions, Catalogue, DialogAnswer, Header, IdleSample, Input, IoContext, Platform,
    Project, Purpose, Request, Response, Result, Signal, Surface, Tree, Unprompted, lock,
};
use tempfile::TempDir;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub use self::sketch::sketch;
use crate::driver::{Driver, Feed, IdlePolicy, InputOutcome, Probe};
use crate::runner::{Plan, Runner};
use crate::support::Context;
use crate::target::Target;

/// A throwaway project with a catalogue of its own.
pub struct FakeProject {
    pub context: Context,
    _folder: TempDir,
}

impl FakeProject {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir().while_trying("make a folder in", &env::temp_dir())?;
        let project = Project::find(Some(folder.path()))?;
        let context = Context {
            catalogue: Catalogue::at(folder.path().join("home"), project),
            cancel: CancellationToken::new(),
            on_progress: Arc::new(|_| {}),
        };
        Ok(Self {
            context,
            _folder: folder,
        })
    }

    /// Opens a script's run on the app.
    pub async fn runner(&self, app: &FakeApp) -> Result<Runner> {
        self.runner_for(Purpose::Script, app).await
    }

    pub async fn runner_for(&self, purpose: Purpose, app: &FakeApp) -> Result<Runner> {
        let plan = Plan::new(purpose, Target::web(sketch::ORIGIN)?);
        Runner::start_on(&self.context, plan, app.driver()).await
    }
}

type Reaction = Arc<dyn Fn(&FakeApp) + Send + Sync>;

/// A handle to the fake app. A test keeps a clone, to change the screen or to see what was tapped.
#[derive(Clone, Default)]
pub struct FakeApp {
    state: Arc<Mutex<State>>,
    changed: Arc<Notify>,
}

#[derive(Default)]
struct State {
    screen: Tree,
    reactions: HashMap<String, Reaction>,
    tapped: Vec<String>,
    feed: Option<Feed>,
    requests: u64,
    unprompted: Unprompted,
}

impl FakeApp {
    /// Creates an app that shows a screen, written in the notation of [`sketch`].
    pub fn showing(location: &str, lines: &str) -> Self {
        let app = Self::default();
        app.show(location, lines);
        app
    }

    /// Scripts what a tap on the control with that name does, or typing into it.
    #[must_use]
    pub fn on_tap(self, name: &str, reaction: impl Fn(&Self) + Send + Sync + 'static) -> Self {
        let reaction = Arc::new(reaction);
        lock(&self.state).reactions.insert(name.into(), reaction);
        self
    }

    pub fn show(&self, location: &str, lines: &str) {
        self.show_tree(sketch(location, lines));
    }

    pub fn show_tree(&self, tree: Tree) {
        lock(&self.state).screen = tree;
        self.changed.notify_one();
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(feed) = &lock(&self.state).feed {
            feed.signal(signal);
        }
    }

    /// Sets what the next call of [`Driver::unprompted`] returns.
    pub fn report(&self, unprompted: Unprompted) {
        lock(&self.state).unprompted = unprompted;
    }

    /// Logs a request with a JSON body, and its JSON response.
    pub fn post(&self, path: &str, body: &str, response_body: &str) {
        let mut state = lock(&self.state);
        state.requests += 1;
        let Some(feed) = &state.feed else { return };
        let headers = vec![Header("content-type".into(), "application/json".into())];
        feed.signal(Signal::Request(Request {
            request: state.requests,
            method: "POST".into(),
            url: format!("{}{path}", sketch::ORIGIN),
            resource: "fetch".into(),
            headers: headers.clone(),
            body: feed.recorder.put_blob(body.as_bytes()).ok(),
            ..Request::default()
        }));
        feed.signal(Signal::Response(Response {
            request: state.requests,
            status: 200,
            headers,
            body: feed.recorder.put_blob(response_body.as_bytes()).ok(),
            ..Response::default()
        }));
    }

    /// The names of the controls that were tapped, in order.
    pub fn tapped(&self) -> Vec<String> {
        lock(&self.state).tapped.clone()
    }

    pub fn driver(&self) -> Box<dyn Driver> {
        Box::new(self.clone())
    }

    /// Applies an input to the screen, and returns the reaction that the test registered for it.
    fn receive(&self, input: &Input) -> Option<Reaction> {
        let mut state = lock(&self.state);
        match input {
            Input::Tap { point } => {
                let mut elements = state.screen.elements.iter();
                let hit = elements.find(|element| element.bounds.contains(*point))?;
                let name = hit.name().to_owned();
                state.tapped.push(name.clone());
                state.reactions.get(&name).cloned()
            }
            Input::Fill { element, text, .. } => {
                let field = state.screen.elements.get_mut(*element)?;
                field.value = Some(text.clone());
                let name = field.name().to_owned();
                state.reactions.get(&name).cloned()
            }
            _ => None,
        }
    }
}

#[async_trait]
impl Driver for FakeApp {
    fn surface(&self) -> Surface {
        Surface {
            name: "main".into(),
            platform: Platform::Web,
            target: format!("{}/", sketch::ORIGIN),
            build: "fake".into(),
            viewport: lock(&self.state).screen.viewport,
            time_zone: "UTC".into(),
            locale: "en-US".into(),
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
            stable_samples: 1,
            interval: Duration::ZERO,
            timeout: Duration::from_secs(1),
            load_timeout: Duration::from_secs(1),
        }
    }

    async fn start(&mut self, feed: Feed) -> Result<()> {
        lock(&self.state).feed = Some(feed);
        Ok(())
    }

    async fn observe(&mut self, _css: &[String]) -> Result<Tree> {
        Ok(lock(&self.state).screen.clone())
    }

    async fn act(&mut self, input: &Input, _dialog: DialogAnswer) -> Result<InputOutcome> {
        if let Some(reaction) = self.receive(input) {
            reaction(self);
        }
        Ok(InputOutcome::Done)
    }

    async fn probe(&mut self) -> Result<Probe> {
        Ok(Probe {
            sample: IdleSample::default(),
            tree: None,
        })
    }

    async fn changed(&mut self, timeout: Duration) -> Result<()> {
        tokio::time::timeout(timeout, self.changed.notified())
            .await
            .ok();
        Ok(())
    }

    async fn unprompted(&mut self) -> Unprompted {
        mem::take(&mut lock(&self.state).unprompted)
    }

    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    async fn close(&mut self) {
        lock(&self.state).feed = None;
    }
}
