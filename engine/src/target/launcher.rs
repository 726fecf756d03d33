//! Makes the driver for a target. This is the one place that knows every platform.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use retap_store::{BrowserOptions, Error, FailureCode, Platform, Purpose, Result, WritePolicy};
use tokio::sync::{Mutex, OnceCell};
use tracing::debug;
use url::Url;

use crate::driver::Driver;
use crate::platform::LaunchOptions;
use crate::platform::android::{self, AndroidDriver};
use crate::platform::device_lock::DeviceLock;
use crate::platform::ios::{Host, IosDriver, Simulator, simctl};
use crate::platform::web::{Browser, ChromiumDriver, PageOptions, device_name};
use crate::support::Context;
use crate::target::apps::{ScriptServers, Server};
use crate::target::browser_choice::lists_origin;
use crate::target::{BrowserChoice, Target, command_browser, project_browser};

/// Creates drivers and owns what they share. Its web drivers share one browser, each in an isolated
/// context.
pub struct Launcher {
    context: Context,
    options: LaunchOptions,
    browser: Mutex<Option<Arc<Browser>>>,
    passes_contexts_on: AtomicBool,
    simulator: OnceCell<Simulator>,
    simulator_lock: OnceCell<Arc<DeviceLock>>,
    ios_host: OnceCell<Arc<Host>>,
    android_host: OnceCell<Arc<android::Host>>,
    pub(super) script_servers: Mutex<ScriptServers>,
    /// The web apps that this launcher started. The field is last, so that they are stopped after
    /// the browser, which would otherwise see its requests fail.
    pub(super) servers: Mutex<Vec<Server>>,
}

impl Launcher {
    pub fn new(context: &Context, options: LaunchOptions) -> Self {
        Self {
            context: context.clone(),
            options,
            browser: Mutex::default(),
            passes_contexts_on: AtomicBool::new(false),
            simulator: OnceCell::new(),
            simulator_lock: OnceCell::new(),
            ios_host: OnceCell::new(),
            android_host: OnceCell::new(),
            script_servers: Mutex::default(),
            servers: Mutex::default(),
        }
    }

    pub(crate) fn options(&self) -> &LaunchOptions {
        &self.options
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Lets scripts take over the cleared browser contexts of earlier ones, unless the browser has already started.
    pub fn pass_contexts_on(&self) {
        self.passes_contexts_on.store(true, Ordering::Relaxed);
    }

    pub async fn driver(&self, target: &Target, choice: &BrowserChoice) -> Result<Box<dyn Driver>> {
        self.driver_for(Purpose::Script, target, choice, None).await
    }

    /// A driver for a further site of a crawl. It gets headers and credentials only if it is listed as the app's.
    pub(crate) async fn driver_for_other_site(&self, url: &Url) -> Result<Box<dyn Driver>> {
        let project = project_browser(&self.context, url)?;
        let mut options = command_browser(&self.options)?.or(project);
        if !lists_origin(&options, url) {
            options.remove_access();
        }
        let choice = BrowserChoice {
            options,
            is_complete: true,
            ..BrowserChoice::default()
        };
        self.driver(&Target::Web(url.clone()), &choice).await
    }

    /// Fails if the command has browser settings and the app is not on the web.
    fn require_browser(&self, platform: Platform) -> Result<()> {
        if platform == Platform::Web || self.options.browser == BrowserOptions::default() {
            return Ok(());
        }
        let message =
            format!("browser settings work only on the web, and this app is for {platform}");
        Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("leave out --browser; a device has its own settings"))
    }

    /// Fails if `--device` names a phone that a browser can emulate, which the user must have meant for `--browser`.
    fn refuse_phone_as_device(&self) -> Result<()> {
        let Some(name) = self.options.device.as_deref().and_then(device_name) else {
            return Ok(());
        };
        let message = format!("--device chooses a real device, and cannot make a browser a {name}");
        Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint(format!("give --browser {name:?}")))
    }

    /// On a device, `look` and `verify` install nothing, and `look` leaves a running app as it is.
    pub async fn driver_for(
        &self,
        purpose: Purpose,
        target: &Target,
        choice: &BrowserChoice,
        writes: Option<WritePolicy>,
    ) -> Result<Box<dyn Driver>> {
        debug!(platform = %target.platform(), %purpose, "creating a driver");
        self.require_browser(target.platform())?;
        Box::pin(self.serve_script(target)).await?;
        match target {
            Target::Android(app) => {
                let host = self.android_host().await?;
                let driver =
                    AndroidDriver::open(&self.context, host, app, &self.options, purpose).await?;
                Ok(Box::new(driver))
            }
            Target::Ios(bundle_id) => {
                let host = self.ios_host().await?;
                let driver =
                    IosDriver::new(&self.context, host, bundle_id, self.options.clone()).await?;
                Ok(Box::new(driver))
            }
            Target::Web(url) => {
                self.refuse_phone_as_device()?;
                let (browser, storage) = choice.resolve(&self.context, &self.options, url)?;
                let options = PageOptions {
                    browser,
                    storage,
                    preset: choice.preset.clone(),
                    watch: self.options.watch,
                    confine: self.options.confine || purpose == Purpose::Explore,
                    keeps_downloads: purpose != Purpose::Explore,
                    may_be_warm: purpose == Purpose::Script,
                    skips_inert_timers: choice.skips_inert_timers,
                    writes: writes.or_else(|| self.options.writes.clone()),
                };
                let browser = self.browser().await?;
                let driver = ChromiumDriver::new(browser, url.clone(), options).await?;
                Ok(Box::new(driver))
            }
        }
    }

    /// The simulator to use. It is chosen on the first call.
    pub(crate) async fn simulator(&self) -> Result<&Simulator> {
        let LaunchOptions {
            ios,
            device,
            selection,
            as_is,
            ..
        } = &self.options;
        let wanted = device.as_deref().or(ios.simulator.as_deref());
        self.simulator
            .get_or_try_init(|| simctl::choose(&self.context, wanted, selection, !as_is))
            .await
    }

    /// The Android device to use. The first call chooses it, and locks it for as long as the launcher lives.
    pub(crate) async fn android_host(&self) -> Result<Arc<android::Host>> {
        let serial = self.options.device.as_deref();
        let open = || async {
            android::Host::open(&self.context, serial)
                .await
                .map(Arc::new)
        };
        self.android_host.get_or_try_init(open).await.cloned()
    }

    /// The first call locks the simulator, for as long as the launcher lives.
    pub(crate) async fn simulator_lock(&self) -> Result<Arc<DeviceLock>> {
        let Simulator { udid, name, .. } = self.simulator().await?;
        let take =
            || async { DeviceLock::take(&self.context, udid, name, "--simulator").map(Arc::new) };
        self.simulator_lock.get_or_try_init(take).await.cloned()
    }

    async fn ios_host(&self) -> Result<Arc<Host>> {
        let lock = self.simulator_lock().await?;
        let simulator = self.simulator().await?.clone();
        let wda_url = self.options.ios.wda_url.as_deref();
        let start = || async {
            Host::start(&self.context, simulator, lock, wda_url)
                .await
                .map(Arc::new)
        };
        self.ios_host.get_or_try_init(start).await.cloned()
    }

    /// Starts the browser on first use, and again if it has died.
    pub async fn browser(&self) -> Result<Arc<Browser>> {
        let mut slot = self.browser.lock().await;
        if let Some(browser) = slot.as_ref() {
            if browser.is_alive() {
                return Ok(Arc::clone(browser));
            }
            debug!("the browser has died, so a new one is started");
        }
        let runs_often = self.passes_contexts_on.load(Ordering::Relaxed) && !self.options.watch;
        let profile = || self.context.catalogue.scratch();
        let browser = match &self.options.cdp {
            Some(endpoint) => Browser::connect(endpoint).await?,
            None if runs_often => Browser::launch_to_run_often(profile()?).await?,
            None => Browser::launch(profile()?, self.options.watch).await?,
        };
        Ok(Arc::clone(slot.insert(Arc::new(browser))))
    }
}
