//! Creates a driver's browser context, sets it up for a run, and releases it.

use std::sync::{Arc, Weak};

use retap_store::{BrowserOptions, Error, FailureCode, Result, StorageState, WritePolicy};
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};
use tracing::debug;
use url::Url;

use super::ChromiumDriver;
use crate::driver::Feed;
use crate::platform::web::access::Access;
use crate::platform::web::browser_context::{BrowserContext, Setup};
use crate::platform::web::commands::DisposeContext;
use crate::platform::web::connection::{CallError, Listener};
use crate::platform::web::downloads::DownloadPolicy;
use crate::platform::web::evaluation::script_timeout;
use crate::platform::web::intercept::{Chain, Confinement, Stubs, WriteGuard};
use crate::platform::web::observe::Layout;
use crate::platform::web::options::check_screen;
use crate::platform::web::settings::{BrowserSettings, MachineSettings};
use crate::platform::web::{Browser, Playback, Preset, warm_contexts};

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
    /// Whether the context may be [warm](Isolation::Warm).
    pub may_be_warm: bool,
    /// Stops waiting for timers that have been seen to do nothing.
    pub skips_inert_timers: bool,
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
    /// One that earlier runs of the app may have used, cleared of what they stored. It is faster.
    Warm,
}

impl Isolation {
    pub fn unless_watched(self, watch: bool) -> Self {
        if watch { Self::Watched } else { self }
    }
}

impl ChromiumDriver {
    /// Creates a browser context for a live run.
    pub async fn new(browser: Arc<Browser>, start_url: Url, options: PageOptions) -> Result<Self> {
        let settings = BrowserSettings::live(&options, browser.build());
        let is_warm = options.may_be_warm
            && browser.shares_processes
            && !Access::of(&settings.options, &start_url).leaves_traces();
        let context_id = context_for(&browser, &start_url, is_warm).await?;
        let mut driver = Self::create(browser, context_id, start_url, settings, options.confine);
        driver.is_warm = is_warm;
        driver.skips_inert_timers = options.skips_inert_timers;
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
        let context_id = context_for(&browser, &start_url, is_warm).await?;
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
            skips_inert_timers: false,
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

    /// Makes the context ready for the run's first step.
    pub(super) async fn set_up(&mut self, feed: Feed) -> Result<()> {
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
            skips_inert_timers: self.skips_inert_timers,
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
            warm_contexts::clear_cache(&context).await?;
        }
        self.restore_storage(&context).await?;
        self.settings.machine = self.read_machine_settings(&context).await?;
        Ok(())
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
    pub(in crate::platform::web) async fn restore_storage(
        &self,
        context: &BrowserContext,
    ) -> Result<()> {
        context
            .restore_storage(&self.settings.storage, &self.context_id)
            .await
    }

    /// Logs what is still under way, and then disposes of the context or passes it on.
    pub(super) async fn release(&mut self) {
        if let Some(context) = self.context.take() {
            let may_be_passed_on = self.is_warm && !context.state().network.traffic.leaves_traces();
            log_open_requests(&context).await;
            context.state().is_closed = true;
            context.state_changed.notify_waiters();
            let warm_contexts = &self.browser.warm_contexts;
            if may_be_passed_on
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

async fn context_for(browser: &Browser, app: &Url, is_warm: bool) -> Result<String, CallError> {
    if is_warm {
        browser.warm_contexts.take(browser, app).await
    } else {
        browser.create_context().await
    }
}

/// Ends the requests that are still open, and waits until their bodies are in the log.
pub(in crate::platform::web) async fn log_open_requests(context: &Arc<BrowserContext>) {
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
