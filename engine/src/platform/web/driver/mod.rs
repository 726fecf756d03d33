//! The [`Driver`] for one isolated browser context. `lifecycle` creates, sets up and releases that context.

mod lifecycle;

use std::sync::Arc;

use async_trait::async_trait;
use retap_store::{
    Action, Aim, DialogAnswer, Error, Header, IdleSample, Input, Inspection, Result, SearchTerm,
    Step, StorageState, Surface, Tree, Unprompted,
};
use serde_json::json;
use tokio::time::{Duration, Instant};
use tracing::debug;
use url::Url;

pub(super) use self::lifecycle::log_open_requests;
pub use self::lifecycle::{Isolation, PageOptions};
use super::actions::AimedElement;
use super::browser_context::{BrowserContext, Realm};
use super::connection::{CALL_TIMEOUT, CallError};
use super::evaluation::script_timeout;
use super::observe::{self, Layout};
use super::realm::unless_gone;
use super::screenshot::FrozenTab;
use super::settings::BrowserSettings;
use super::{Browser, Playback, Preset, affordances, cookies, idle, inert_timers, inspect};
use crate::driver::{Driver, Feed, IdlePolicy, InputOutcome, Probe, Property, StubChange};
use crate::screen::affordance::Affordance;
use crate::support::http::RequestSettings;

/// A page can change with no mutation, as when a field's value is set, so it is read again this often.
const MAX_CHANGE_WAIT: Duration = Duration::from_millis(250);
/// The screencast starts once a step has taken this long.
const SCREENCAST_DELAY: Duration = Duration::from_millis(450);
/// A page that is loading shows little, and needs the processor that a screencast would take.
const LOADING_SCREENCAST_DELAY: Duration = Duration::from_secs(2);
/// After a hover, the pointer stays where it is for at least this long.
const MIN_HOVER_TIME: Duration = Duration::from_secs(1);

/// Drives the tabs of one browser context.
pub struct ChromiumDriver {
    pub(super) browser: Arc<Browser>,
    pub(super) start_url: Url,
    pub(super) watch: bool,
    pub(super) confine: bool,
    keeps_downloads: bool,
    skips_inert_timers: bool,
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

    /// The documents of the latest observation, the tab's own first.
    pub(super) fn documents(&self) -> Vec<Realm> {
        self.layout
            .documents
            .iter()
            .map(|document| document.realm.clone())
            .collect()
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
        let mut state = context.state();
        let main_frame = state.frames.get(&tab.target);
        let delay = if main_frame.is_some_and(|frame| frame.is_loading) {
            LOADING_SCREENCAST_DELAY
        } else {
            SCREENCAST_DELAY
        };
        if self.acted_at.elapsed() > delay && self.playback.is_none() {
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
        self.set_up(feed).await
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

    async fn finish_skipped_waits(&mut self) -> bool {
        match &self.context {
            Some(context) => inert_timers::wait_for_skipped(context).await,
            None => false,
        }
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
        self.release().await;
    }
}
