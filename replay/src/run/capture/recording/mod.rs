//! Turns what a client does during one attempt at a test into a run.
//!
//! The client does not wait for the page to be idle, so a step lasts until the next one begins. The page is read at that
//! moment, while the client's next input is held back. A step is logged when it begins, and amended once it is known
//! what it was: a move of the mouse may turn out to be a double click.
//!
//! `surface` reads one browser context, as thoroughly as the `occasion` calls for. `steps` begins and ends steps, and
//! `ending` ends and seals the run. `pointer`, `typing`, `scripts` and `checks` give each kind of step its action, and
//! `selector` reads Playwright's selectors for `checks`.

mod checks;
mod ending;
mod occasion;
mod pointer;
mod scripts;
mod selector;
mod steps;
mod surface;
mod typing;

use std::collections::{HashMap, HashSet};
use std::env;
use std::path::PathBuf;

use retap_engine::platform::web::capture::{
    Call, ClientCommand, ClientInput, NewCookie, Notice, WatchedContext,
};
use retap_engine::support::Context;
use retap_store::secrets::Secrets;
use retap_store::{
    Action, ClientEvent, EventKind, Input, PageScript, Platform, Purpose, Recorder, Rect, Result,
    RunOptions,
};

use self::checks::FailedCheck;
use self::occasion::Occasion;
use self::steps::OpenStep;
use self::surface::SurfaceRecord;
use super::worker::ClientTab;

/// A shorter value of the environment, such as the password of a test database, may be a word of the app too.
const MIN_ENVIRONMENT_SECRET_BYTES: usize = 12;

pub(super) struct Recording {
    recorder: Recorder,
    project_dir: PathBuf,
    surfaces: Vec<SurfaceRecord>,
    open: Option<OpenStep>,
    step_count: usize,
    screen_count: usize,
    /// The events that are to replace those that were logged, by their `seq`.
    amendments: HashMap<u64, EventKind>,
    /// The checks that failed. Only the test's outcome tells whether it had allowed for that.
    failed_checks: Vec<FailedCheck>,
    unrepeatable: HashSet<String>,
}

impl Recording {
    pub fn start(context: &Context, name: String, build: String) -> Result<Self> {
        let recorder = context.catalogue.record(RunOptions {
            purpose: Purpose::Capture,
            platform: Platform::Web,
            target: WatchedContext::blank_target().into(),
            name: Some(name),
            managed: None,
            build,
            secrets: environment_secrets(),
        })?;
        Ok(Self {
            recorder,
            project_dir: context.project().dir.clone(),
            surfaces: Vec::new(),
            open: None,
            step_count: 0,
            screen_count: 0,
            amendments: HashMap::new(),
            failed_checks: Vec::new(),
            unrepeatable: HashSet::new(),
        })
    }

    /// Whether all of its browser contexts have closed.
    pub fn is_closed(&self) -> bool {
        self.surfaces.iter().all(|surface| surface.is_closed)
    }

    fn surface_of(&self, context: &str) -> Option<usize> {
        let is_open = |surface: &SurfaceRecord| surface.context == context && !surface.is_closed;
        self.surfaces.iter().position(is_open)
    }

    /// Begins to record a tab, unless it does so already.
    pub async fn watch(&mut self, tab: &ClientTab) -> Result<()> {
        let position = match self.surface_of(&tab.context) {
            Some(position) => position,
            None => {
                let surface = SurfaceRecord::open(&self.recorder, self.surfaces.len(), tab).await?;
                self.surfaces.push(surface);
                self.surfaces.len() - 1
            }
        };
        self.surfaces[position].attach(tab).await
    }

    pub fn log_init_scripts(&mut self, tab: &ClientTab) -> Result<()> {
        match self.surface_of(&tab.context) {
            Some(position) => self.surfaces[position].log_init_scripts(tab),
            None => Ok(()),
        }
    }

    /// Cookies from before a context's first step are a part of its start. `None` is the browser's default context.
    pub fn log_cookies(&self, context: Option<&str>, cookies: &[NewCookie]) {
        let position = context.map_or(Some(0), |context| self.surface_of(context));
        if let Some(surface) = position.and_then(|position| self.surfaces.get(position))
            && surface.has_steps()
        {
            for cookie in cookies {
                surface.watched.log_cookie(cookie);
            }
        }
    }

    pub fn note_unrepeatable(&mut self, reason: &str) -> Result<()> {
        if self.unrepeatable.insert(reason.to_owned()) {
            let reason = reason.to_owned();
            let event = EventKind::Client(ClientEvent::Unrepeatable { reason });
            self.recorder.append(None, event)?;
        }
        Ok(())
    }

    pub fn start_screencast(&self) {
        if let Some(step) = &self.open {
            self.surfaces[step.surface].watched.start_screencast();
        }
    }

    pub fn stop_screencast(&self) {
        for surface in &self.surfaces {
            surface.watched.stop_screencast();
        }
    }

    /// Puts all that is known by now into the log, so that a run which is never ended has it too.
    pub async fn checkpoint(&mut self) -> Result<()> {
        self.make_way_for_screenshot().await;
        self.apply_amendments()
    }

    /// Waits for retap's own screenshots, so that they and the client's cannot disturb each other.
    pub async fn make_way_for_screenshot(&mut self) {
        for surface in &mut self.surfaces {
            self.amendments.extend(surface.finish_screenshots().await);
        }
    }

    /// Records what the client is about to do in a tab, or what it has found there.
    pub async fn follow(&mut self, tab: &ClientTab, notice: Notice) -> Result<()> {
        let is_there = self
            .surface_of(&tab.context)
            .is_some_and(|position| self.surfaces[position].watched.tabs().contains(&tab.id));
        if !is_there {
            return Ok(());
        }
        match notice {
            Notice::Command { command, call } => self.follow_command(tab, &command, call).await,
            Notice::Script { source, call } => self.follow_script(tab, source, call).await,
            Notice::Field(field) => self.follow_field(tab, field).await,
            Notice::Upload { files, call } => self.follow_upload(tab, files, call).await,
            Notice::Checked {
                call,
                expectation,
                error,
            } => self.follow_check(tab, call, &expectation, error).await,
            _ => Ok(()),
        }
    }

    async fn follow_command(
        &mut self,
        tab: &ClientTab,
        command: &ClientCommand,
        call: Option<Call>,
    ) -> Result<()> {
        match command.input() {
            ClientInput::Open(url) => self.follow_navigation(tab, url, call).await,
            ClientInput::Reload => {
                let step = self.prepare_step(tab, call).await?;
                self.begin_step(step.doing(Action::Reload, Input::Reload))
                    .await
            }
            ClientInput::Traverse(entry) => self.follow_traversal(tab, entry, call).await,
            ClientInput::Pointer(pointer) => {
                self.follow_pointer(tab, &pointer, call).await?;
                self.log_command(command)
            }
            ClientInput::Wheel(direction) => {
                let step = self.prepare_step(tab, call).await?;
                let within = None;
                let scroll = Input::Scroll {
                    direction,
                    element: None,
                    area: Rect::default(),
                };
                self.begin_step(step.doing(Action::Swipe { direction, within }, scroll))
                    .await?;
                self.log_command(command)
            }
            ClientInput::Key { name, text } => self.follow_key(tab, Some(name), text, call).await,
            ClientInput::Text(text) => self.follow_key(tab, None, Some(text), call).await,
            ClientInput::Setting => {
                let step = self.prepare_step(tab, call).await?;
                // A screenshot under way would get the new size or colours.
                self.make_way_for_screenshot().await;
                self.begin_step(step.only_waiting()).await?;
                self.log_command(command)
            }
            ClientInput::Nothing => Ok(()),
        }
    }

    async fn follow_navigation(
        &mut self,
        tab: &ClientTab,
        url: String,
        call: Option<Call>,
    ) -> Result<()> {
        let url = self.recorder.secrets().scrub_url(&url);
        if !url.starts_with("http") {
            if url != "about:blank" {
                self.note_unrepeatable("the test opened an address that is not http or https")?;
            }
            let step = self.prepare_step(tab, call).await?;
            return self.begin_step(step.only_waiting()).await;
        }
        let step = self.prepare_navigation(Occasion::Step, tab, call).await?;
        let surface = &mut self.surfaces[step.surface];
        let is_first = !surface.has_steps();
        surface.target.get_or_insert_with(|| url.clone());
        let step = if is_first {
            let reset = false;
            step.doing(Action::Launch { reset }, Input::Launch { reset })
        } else if step.opens_tab {
            step.doing(Action::NewTab { url: url.clone() }, Input::NewTab { url })
        } else {
            step.doing(Action::Open { url: url.clone() }, Input::Open { url })
        };
        self.begin_step(step).await
    }

    async fn follow_traversal(
        &mut self,
        tab: &ClientTab,
        entry: i64,
        call: Option<Call>,
    ) -> Result<()> {
        let step = self.prepare_step(tab, call).await?;
        let watched = &self.surfaces[step.surface].watched;
        let step = match watched.history_step(entry).await {
            Some(-1) | None => step.doing(Action::Back, Input::Back),
            Some(distance) => step.evaluating(format!("history.go({distance});")),
        };
        self.begin_step(step).await
    }

    pub async fn close_tab(&mut self, tab: &ClientTab, call: Option<Call>) -> Result<()> {
        let Some(position) = self.surface_of(&tab.context) else {
            return Ok(());
        };
        let shown = self.surfaces[position].replayed_tabs();
        if !shown.contains(&tab.id) {
            return Ok(());
        }
        if shown.len() == 1 {
            return self.close_context(&tab.context).await;
        }
        let step = self.prepare_step(tab, call).await?;
        self.begin_step(step.doing(Action::CloseTab, Input::CloseTab))
            .await
    }
}

/// The values of the environment that are secrets by their names. A test may put one where nothing else marks it.
fn environment_secrets() -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && Secrets::is_secret_name(name)
            && value.len() >= MIN_ENVIRONMENT_SECRET_BYTES
            // The shell's working directory only has the name of a password.
            && name != "PWD"
        {
            secrets.add(name, value);
        }
    }
    secrets
}

fn page_script(source: String) -> PageScript {
    PageScript {
        source,
        variables: Vec::new(),
    }
}
