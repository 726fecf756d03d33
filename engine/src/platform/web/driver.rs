//! The [`Driver`] for one isolated browser context.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use retap_store::{
    Action, Aim, BrowserOptions, DialogAnswer, Error, FailureCode, Header, IdleSample, Input,
    Inspection, Result, SearchTerm, Step, StorageState, Surface, Tree, Unprompted, WritePolicy,
};
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};
use tracing::debug;
use url::Url;

use super::access::Access;
use super::actions::AimedElement;
use super::browser_context::{BrowserContext, Realm, Setup};
use super::commands::DisposeContext;
use super::connection::{CALL_TIMEOUT, CallError, Listener};
use super::downloads::DownloadPolicy;
use super::evaluation::script_timeout;
use super::intercept::{Chain, Confinement, Stubs, WriteGuard};
use super::observe::{self, Layout};
use super::options::check_screen;
use super::realm::unless_gone;
use super::screenshot::FrozenTab;
use super::settings::{BrowserSettings, MachineSettings};
use super::{Browser, Playback, Preset, affordances, cookies, idle, inspect};
use crate::driver::{Driver, Feed, IdlePolicy, InputOutcome, Probe, Property, StubChange};
use crate::screen::affordance::Affordance;
use crate::support::http::RequestSettings;

/// A page can change with no mutation, as when a field's value is set, so it is read again this often.
const MAX_CHANGE_WAIT: Duration = Duration::from_millis(250);
/// The screencast starts once a step has taken this long.
const SCREENCAST_DELAY: Duration = Duration::from_millis(450);
/// After a hover, the pointer stays where it is for at least this long.
const MIN_HOVER_TIME: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// What the user chose for the pages of a live run.
#[derive(Clone, Default)]
pub struct PageOptions {
    pub browser: BrowserOptions,
    /// The cookies and storage to start with.
    pub storage: StorageState,
    pub preset: Preset,
    /// Shows a window, with the pointer drawn in it.
    pub watch: bool,
    /// Keeps the tabs on the origin of the start URL.
    pub confine: bool,
    /// Without this, every download is denied.
    pub keeps_downloads: bool,
    /// Present if writes are guarded.
    pub writes: Option<WritePolicy>,
}

/// Which browser context an offline replay gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    /// A new one.
    Fresh,
    /// A new one that is shown in a window.
    Watched,
    /// One that earlier replays of the app may have used, cleared of what they stored. It is faster.
    Warm,
}

impl Isolation {
    pub fn unless_watched(self, watch: bool) -> Self {
        if watch { Self::Watched } else { self }
    }
}

/// Drives the tabs of one browser context.
pub struct ChromiumDriver {
    pub(super) browser: Arc<Browser>,
    pub(super) start_url: Url,
    pub(super) watch: bool,
    pub(super) confine: bool,
    keeps_downloads: bool,
    pub(super) is_warm: bool,
    settings: BrowserSettings,
    preset: Preset,
    playback: Option<Arc<Playback>>,
    pub(super) context_id: String,
    /// Present from `start` until `close`.
    context: Option<Arc<BrowserContext>>,
    pub(super) layout: Layout,
    sought: Vec<SearchTerm>,
    aimed: Option<AimedElement>,
    acted_at: Instant,
    /// How long a script of the step under way may take.
    pub(super) script_timeout: Duration,
    /// From when the pointer may be moved off a target that is covered. `None` if it rests on nothing.
    may_park_pointer_at: Option<Instant>,
    /// The traffic's activity count after the latest probe.
    activity_count: u64,
}

impl ChromiumDriver {
    /// Creates a browser context for a live run.
    pub async fn new(browser: Arc<Browser>, start_url: Url, options: PageOptions) -> Result<Self> {
        let settings = BrowserSettings::live(&options, browser.build());
        let context_id = browser.create_context().await?;
        let mut driver = Self::create(browser, context_id, start_url, settings, options.confine);
        driver.watch = options.watch;
        driver.keeps_downloads = options.keeps_downloads;
        driver.preset = options.preset;
        Ok(driver)
    }

    /// Creates a context whose pages get everything from a recording. `confine` must be as it was in that recording.
    pub async fn replaying(
        browser: Arc<Browser>,
        playback: Arc<Playback>,
        isolation: Isolation,
        confine: bool,
    ) -> Result<Self> {
        let start_url = Url::parse(&playback.target).map_err(|error| {
            let message = format!("the run's target is no URL: {error}");
            Error::input(FailureCode::TargetInvalid, message)
        })?;
        let settings = playback.settings.clone();
        check_screen(&settings.options)?;
        let is_warm = isolation == Isolation::Warm;
        let context_id = if is_warm {
            browser.warm_contexts.take(&browser, &start_url).await?
        } else {
            browser.create_context().await?
        };
        let mut driver = Self::create(browser, context_id, start_url, settings, confine);
        driver.watch = isolation == Isolation::Watched;
        driver.is_warm = is_warm;
        driver.playback = Some(playback);
        Ok(driver)
    }

    fn create(
        browser: Arc<Browser>,
        context_id: String,
        start_url: Url,
        settings: BrowserSettings,
        confine: bool,
    ) -> Self {
        Self {
            browser,
            start_url,
            watch: false,
            confine,
            keeps_downloads: false,
            is_warm: false,
            settings,
            preset: Preset::default(),
            playback: None,
            context_id,
            context: None,
            layout: Layout::default(),
            sought: Vec::new(),
            aimed: None,
            acted_at: Instant::now(),
            script_timeout: script_timeout(None),
            may_park_pointer_at: None,
            activity_count: 0,
        }
    }

    /// Returns the context, and brings a replay up to the step under way.
    fn context(&self) -> Result<Arc<BrowserContext>> {
        let Some(context) = self.context.clone() else {
            return Err(Error::internal("the web driver has not been started"));
        };
        if let Some(refusal) = context.state().fatal_refusal.clone() {
            return Err(CallError::Refused(refusal).into());
        }
        if let Some(playback) = &self.playback {
            playback.advance(&context, &mut context.state());
        }
        Ok(context)
    }

    /// Returns the context once a replay has given the page all that it had by the recording's next input or screenshot.
    async fn context_caught_up(&self) -> Result<Arc<BrowserContext>> {
        let context = self.context()?;
        if let Some(playback) = &self.playback {
            playback.make_segment_due(&context);
            playback.catch_up(&context).await;
        }
        Ok(context)
    }

    /// Builds the chain through which requests pass. Earlier interceptors are asked first.
    fn interceptors(&self) -> Chain {
        let mut chain = Chain::default();
        if self.confine {
            let origin = self.start_url.origin();
            chain.push(Arc::new(Confinement { origin }));
        }
        if let Some(policy) = self.settings.writes.clone() {
            let start_url = self.start_url.clone();
            chain.push(Arc::new(WriteGuard { policy, start_url }));
        }
        match &self.playback {
            Some(playback) => playback.add_interceptors(&mut chain),
            None => chain.push(Arc::new(Stubs)),
        }
        chain
    }

    fn download_policy(&self) -> DownloadPolicy {
        if !self.keeps_downloads {
            return DownloadPolicy::Deny;
        }
        match self.browser.download_folder() {
            Some(folder) => DownloadPolicy::Keep {
                folder,
                context_id: self.context_id.clone(),
            },
            None => DownloadPolicy::NameOnly,
        }
    }

    /// The documents of the latest observation, the tab's own first.
    pub(super) fn documents(&self) -> Vec<Realm> {
        self.layout
            .documents
            .iter()
            .map(|document| document.realm.clone())
            .collect()
    }

    async fn read_machine_settings(&self, context: &BrowserContext) -> Result<MachineSettings> {
        let ask_page = || async {
            let main = context.main_realm().await?;
            context.call(&main, "machine", json!([])).await
        };
        // A time zone or a locale is set surface by surface, so such an answer cannot be shared.
        if self.settings.overrides_region() {
            return Ok(ask_page().await?);
        }
        let shared = self.browser.machine.get_or_try_init(ask_page).await?;
        Ok(shared.clone())
    }

    /// Gives the browser the cookies and storage that it starts with.
    pub(super) async fn restore_storage(&self, context: &BrowserContext) -> Result<()> {
        context
            .restore_storage(&self.settings.storage, &self.context_id)
            .await
    }

    fn takes_screenshots(&self) -> bool {
        let playback = self.playback.as_ref();
        playback
            .is_none_or(|playback| playback.takes_screenshots() && !playback.may_block_drawing())
    }

    fn zoom_out(&self, context: &BrowserContext) {
        if let Ok(tab) = context.tab() {
            self.settings.zoom_out(&context.connection, &tab.session);
        }
    }

    fn start_screencast_if_slow(&self, context: &BrowserContext) {
        let Ok(tab) = context.tab() else {
            return;
        };
        if self.acted_at.elapsed() > SCREENCAST_DELAY && self.playback.is_none() {
            let mut state = context.state();
            state.screencast.start(&context.connection, &tab.session);
        }
    }

    /// Notes from when the pointer may be moved away from where this input leaves it.
    fn schedule_parking(&mut self, input: &Input) {
        match input {
            // The step meant to hold something open, and the next target may be in there.
            Input::Hover { .. } => self.may_park_pointer_at = Some(self.acted_at + MIN_HOVER_TIME),
            Input::Tap { .. }
            | Input::Click { .. }
            | Input::LongPress { .. }
            | Input::Drag { .. }
            | Input::Upload { .. } => self.may_park_pointer_at = Some(self.acted_at),
            _ => {}
        }
    }
}

#[async_trait]
impl Driver for ChromiumDriver {
    fn surface(&self) -> Surface {
        let target = self.start_url.to_string();
        let build = self.browser.build().to_owned();
        self.settings.to_surface(target, build)
    }

    fn idle_policy(&self) -> IdlePolicy {
        IdlePolicy {
            stable_samples: 1,
            interval: Duration::ZERO,
            timeout: Duration::from_secs(20),
            load_timeout: CALL_TIMEOUT,
        }
    }

    async fn start(&mut self, feed: Feed) -> Result<()> {
        if self.playback.is_none() {
            let started_at = feed.recorder.provenance()?.created_at;
            self.settings
                .begin_run(started_at, &mut feed.recorder.secrets());
        }
        let downloads = self.download_policy();
        self.browser
            .connection
            .post(None, downloads.command(&self.context_id));
        let setup = Setup {
            downloads,
            settings: self.settings.clone(),
            access: Access::of(&self.settings.options, &self.start_url),
            always_confirms_leaving: self.confine,
            interceptors: self.interceptors(),
            playback: self.playback.clone(),
        };
        let connection = self.browser.connection.clone();
        let context = Arc::new(BrowserContext::new(connection, feed, setup));
        let listener = Arc::downgrade(&context) as Weak<dyn Listener>;
        self.browser.connection.listen(&self.context_id, listener);
        self.context = Some(Arc::clone(&context));
        if let Some(playback) = &self.playback {
            playback.start(&context);
        }
        let access = &context.setup.access;
        access
            .grant_permissions(&context.connection, &self.context_id)
            .await?;
        context.apply_preset(&self.preset).await?;
        self.open_tab(&context).await?;
        if self.is_warm {
            self.clear_storage(&context).await?;
        }
        self.restore_storage(&context).await?;
        self.settings.machine = self.read_machine_settings(&context).await?;
        Ok(())
    }

    async fn observe(&mut self, css: &[String]) -> Result<Tree> {
        let context = self.context()?;
        if let Some(playback) = &self.playback {
            playback.catch_up(&context).await;
            playback.restore_scroll(&context).await?;
        }
        self.zoom_out(&context);
        let (tree, layout) = observe::observe(&context, css, &self.sought).await?;
        self.layout = layout;
        self.aimed = None;
        Ok(tree)
    }

    fn seek(&mut self, sought: Vec<SearchTerm>) {
        self.sought = sought;
    }

    async fn aim(&mut self, tree: &Tree, element: usize) -> Result<Aim> {
        let context = self.context_caught_up().await?;
        let field = tree.elements[element].field.as_ref();
        self.aimed = Some(AimedElement {
            element,
            is_file_input: field.is_some_and(|field| field.kind == "file"),
        });
        let center = tree.elements[element].bounds.center();
        if let Some(playback) = &self.playback
            && let Some(point) = playback.client_aim(center)
        {
            return Ok(Aim::Ready { point });
        }
        // A control may be on screen before the script that makes it work has arrived.
        if let Some(script) = context.state().network.traffic.awaited_code() {
            let reason = format!("is waiting for {script}");
            return Ok(Aim::Blocked { reason });
        }
        self.zoom_out(&context);
        let aim = self.layout.aim(&context, tree, element).await;
        let aim = unless_gone(aim)?.unwrap_or(Aim::Stale);
        // A toast or a menu may stay open for as long as the pointer is on it.
        let is_covered =
            matches!(&aim, Aim::Blocked { reason } if reason.starts_with("is covered"));
        let may_park = self
            .may_park_pointer_at
            .is_some_and(|moment| moment <= Instant::now());
        if is_covered && may_park {
            debug!("the target is covered, so the pointer is moved away");
            self.may_park_pointer_at = None;
            context.park_pointer().await?;
        }
        Ok(aim)
    }

    fn begin_step(&mut self, step: &Step) {
        self.script_timeout = script_timeout(step.timeout_ms);
        let Some(context) = &self.context else {
            return;
        };
        let prompt_text = step
            .prompt_text
            .as_deref()
            .map(|text| context.feed.recorder.secrets().reveal(text).into_owned());
        let mut state = context.state();
        state.prompt_text = prompt_text;
        state.is_signing_in = matches!(step.action, Action::Login { .. });
    }

    async fn has_virtual_list(&mut self) -> bool {
        let Ok(context) = self.context() else {
            return false;
        };
        let Some(main) = self.layout.main_realm() else {
            return false;
        };
        let answer = context.call(main, "hasVirtualList", json!([])).await;
        answer.unwrap_or(false)
    }

    async fn act(&mut self, input: &Input, dialog: DialogAnswer) -> Result<InputOutcome> {
        let context = self.context_caught_up().await?;
        let aimed = self.aimed.take();
        // A switch that is refused does not count as an input, so a replay may need fewer or more tries.
        if let Input::SwitchTab { tab } = input
            && let Err(reason) = context.switch_tab(tab).await?
        {
            return Ok(InputOutcome::Refused(reason));
        }
        if self.watch {
            context.show_pointer(input).await?;
        }
        context.begin_input(dialog);
        self.acted_at = Instant::now();
        self.schedule_parking(input);
        let acted = self.perform(&context, input, aimed).await;
        let has_missed = matches!(acted, Ok(InputOutcome::Missed));
        if has_missed {
            // The page saw nothing of this input, so it does not count.
            context.state().epoch -= 1;
        }
        if let Some(playback) = &self.playback {
            playback.end_input(&context, has_missed);
        }
        acted
    }

    async fn probe(&mut self) -> Result<Probe> {
        let context = self.context()?;
        self.start_screencast_if_slow(&context);
        if let Some(playback) = &self.playback {
            playback.repeat_passive_input(&context).await?;
            playback.pass_wait(&context).await;
            playback.make_segment_due(&context);
        }
        let mut busy = idle::probe(&context, &self.documents(), self.acted_at).await?;
        if let Some(playback) = &self.playback
            && playback.leaves_page_loading()
        {
            busy.clear();
        }
        self.activity_count = context.state().network.traffic.activity_count;
        let sample = IdleSample {
            busy,
            fingerprint: None,
        };
        Ok(Probe { sample, tree: None })
    }

    async fn has_activity(&mut self) -> bool {
        let Ok(context) = self.context() else {
            return false;
        };
        let Some(main) = self.layout.main_realm() else {
            return false;
        };
        let answer = context.call(main, "hasActivity", json!([])).await;
        let page_was_active = answer.unwrap_or(false);
        page_was_active || context.state().network.traffic.activity_count != self.activity_count
    }

    async fn changed(&mut self, max_wait: Duration) -> Result<()> {
        let context = self.context()?;
        self.start_screencast_if_slow(&context);
        if let Some(playback) = &self.playback
            && playback.deliver_next(&context, self.acted_at).await
        {
            playback
                .let_page_draw(&context, &self.documents(), self.acted_at)
                .await?;
            return Ok(());
        }
        let wait_ms = max_wait.min(MAX_CHANGE_WAIT).as_millis() as u64;
        let main = context.main_realm().await?;
        let wait = context.call::<()>(&main, "waitForChange", json!([wait_ms]));
        unless_gone(wait.await)?;
        Ok(())
    }

    async fn is_unchanged(&mut self) -> bool {
        let Ok(context) = self.context() else {
            return false;
        };
        let Ok(main) = context.main_realm().await else {
            return false;
        };
        // With frames, reading the page again is no slower than asking each of them.
        let has_frames = self.layout.documents.len() > 1;
        if has_frames || self.layout.main_realm() != Some(&main) {
            return false;
        }
        let answer = context.call(&main, "isUnchanged", json!([])).await;
        answer.unwrap_or(false)
    }

    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        let context = self.context_caught_up().await?;
        if !self.takes_screenshots() {
            return Ok(None);
        }
        let frozen = FrozenTab::freeze(&context).await?;
        Ok(frozen.capture().await?)
    }

    async fn observe_with_screenshot(&mut self, css: &[String]) -> Result<(Tree, Option<Vec<u8>>)> {
        if !self.takes_screenshots() {
            return Ok((self.observe(css).await?, None));
        }
        let context = self.context()?;
        let frozen = FrozenTab::freeze(&context).await?;
        // The tree must describe the page with its animations running, so it is read after they have resumed.
        if frozen.has_stopped_motion {
            let png = frozen.capture().await?;
            let tree = self.observe(css).await?;
            return Ok((tree, png));
        }
        let observe_once_drawn = async {
            frozen.wait_until_drawn().await?;
            self.observe(css).await
        };
        let (png, tree) = tokio::join!(frozen.capture(), observe_once_drawn);
        Ok((tree?, png?))
    }

    async fn unprompted(&mut self) -> Unprompted {
        let Ok(context) = self.context() else {
            return Unprompted::default();
        };
        inspect::unprompted(&context, &self.layout.documents).await
    }

    async fn inspect(&mut self) -> Result<Option<Inspection>> {
        let context = self.context()?;
        inspect::inspect(&context).await
    }

    async fn affordances(&mut self) -> Vec<Affordance> {
        match self.context() {
            Ok(context) => affordances::of(&context, &self.layout).await,
            Err(_) => Vec::new(),
        }
    }

    fn has_run_new_code(&mut self) -> bool {
        let context = self.context.as_ref();
        context.is_some_and(|context| context.state().coverage.take_new_code())
    }

    async fn session_headers(&mut self, url: &Url) -> Result<Vec<Header>> {
        let context = self.context()?;
        cookies::session_headers(&context, url).await
    }

    fn request_settings(&self, url: &Url) -> RequestSettings {
        match &self.context {
            Some(context) => context.setup.access.request_settings(url),
            None => RequestSettings::default(),
        }
    }

    async fn storage_state(&mut self) -> Result<StorageState> {
        Ok(self.context()?.read_storage(&self.context_id).await?)
    }

    async fn store_cookies(&mut self, url: &Url, set_cookie_headers: &[String]) -> Result<()> {
        let context = self.context()?;
        cookies::store(&context, url, set_cookie_headers).await
    }

    async fn read(&mut self, property: &Property) -> Result<Result<Option<String>, String>> {
        let context = self.context()?;
        if let Some(playback) = &self.playback {
            playback.catch_up(&context).await;
        }
        match self.read_property(&context, property).await {
            Ok(value) => Ok(value),
            Err(CallError::Refused(reason)) => Ok(Err(reason)),
            Err(error) => Err(error.into()),
        }
    }

    async fn change_stubs(&mut self, change: StubChange) -> Result<Result<(), String>> {
        let context = self.context()?;
        Ok(context.change_stubs(change).await?)
    }

    async fn close(&mut self) {
        if let Some(context) = self.context.take() {
            log_open_requests(&context).await;
            context.state().is_closed = true;
            context.state_changed.notify_waiters();
            let warm_contexts = &self.browser.warm_contexts;
            if self.is_warm
                && warm_contexts
                    .keep(&context, &self.context_id, &self.start_url)
                    .await
            {
                return;
            }
        }
        let dispose = DisposeContext {
            browser_context_id: self.context_id.clone(),
        };
        // The command is sent at once. Only a remote browser outlives retap, so only its reply is waited for.
        let disposed = self.browser.connection.send(None, dispose);
        if self.browser.is_remote() {
            timeout(CLOSE_TIMEOUT, disposed).await.ok();
        }
    }
}

/// Ends the requests that are still open, and waits until their bodies are in the log.
pub(super) async fn log_open_requests(context: &Arc<BrowserContext>) {
    {
        let mut state = context.state();
        let bodies = state.network.leave_all();
        context.request_bodies(&mut state, bodies);
    }
    let deadline = Instant::now() + CLOSE_TIMEOUT;
    let has_all_bodies = context
        .wait_until(deadline, |state| state.pending_bodies == 0)
        .await;
    if !has_all_bodies {
        debug!("closing before the browser has handed over every response body");
    }
}
