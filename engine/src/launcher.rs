//! Makes the driver for a target. This is the one place that knows every platform.

use std::collections::BTreeMap;
use std::sync::Arc;

use retap_store::{Purpose, Result, Size, WritePolicy};
use tokio::sync::{Mutex, OnceCell};

use crate::android::{self, AndroidDriver};
use crate::apps::{Selection, Server};
use crate::ios::{Host, IosDriver, IosOptions, Simulator, simctl};
use crate::web::{Browser, PageOptions, WebDriver};
use crate::{Context, Driver, Target};

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct LaunchOptions {
    pub viewport: Option<Size>,
    /// Show the browser's window.
    pub watch: bool,
    /// The debugging endpoint of a browser that is already running.
    pub cdp: Option<String>,
    /// Hold back navigations that would leave the target's origin.
    pub confine: bool,
    /// Which writes reach a server. Absent, all do.
    pub writes: Option<WritePolicy>,
    /// Lets an exploration write to hosts other than this machine.
    pub allow_writes: bool,
    /// Which of the project's apps is meant.
    pub selection: Selection,
    /// Build and install nothing, and resume a native app that is running.
    pub as_is: bool,
    /// The target of a command that was given none, in place of the project's.
    pub app: Option<String>,
    pub ios: IosOptions,
    /// The serial of the device, if there are several.
    pub device: Option<String>,
    pub launch_args: Vec<String>,
    pub launch_env: BTreeMap<String, String>,
    pub ui_backend: Option<android::Backend>,
    /// Absent, the project's `.taphound/config.json`, if it has one.
    pub android_config: Option<android::Config>,
}

/// Its web drivers share one browser, each in an isolated context.
pub struct Launcher {
    context: Context,
    options: LaunchOptions,
    browser: Mutex<Option<Arc<Browser>>>,
    simulator: OnceCell<Simulator>,
    ios_host: OnceCell<Arc<Host>>,
    /// The web apps that it started. They outlast the browser, which would otherwise see them fail.
    pub(crate) servers: Mutex<Vec<Server>>,
}

impl Launcher {
    pub fn new(context: &Context, options: LaunchOptions) -> Self {
        Self {
            context: context.clone(),
            options,
            browser: Mutex::default(),
            simulator: OnceCell::new(),
            ios_host: OnceCell::new(),
            servers: Mutex::default(),
        }
    }

    pub(crate) fn options(&self) -> &LaunchOptions {
        &self.options
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub async fn driver(&self, target: &Target) -> Result<Box<dyn Driver>> {
        self.driver_for(Purpose::Script, target, None).await
    }

    /// On a device, `look` and `verify` install nothing, and `look` leaves a running app as it is.
    pub async fn driver_for(
        &self,
        purpose: Purpose,
        target: &Target,
        writes: Option<WritePolicy>,
    ) -> Result<Box<dyn Driver>> {
        match target {
            Target::Android(app) => Ok(Box::new(
                AndroidDriver::open(&self.context, app, &self.options, purpose).await?,
            )),
            Target::Ios(bundle_id) => Ok(Box::new(
                IosDriver::new(
                    &self.context,
                    self.ios_host().await?,
                    bundle_id,
                    self.options.clone(),
                )
                .await?,
            )),
            Target::Web(url) => {
                let LaunchOptions {
                    viewport,
                    watch,
                    confine,
                    ..
                } = self.options;
                let options = PageOptions {
                    viewport,
                    watch,
                    confine: confine || purpose == Purpose::Explore,
                    writes: writes.or_else(|| self.options.writes.clone()),
                };
                Ok(Box::new(
                    WebDriver::new(self.browser().await?, url.clone(), options).await?,
                ))
            }
        }
    }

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

    async fn ios_host(&self) -> Result<Arc<Host>> {
        let (simulator, wda_url) = (
            self.simulator().await?.clone(),
            self.options.ios.wda_url.as_deref(),
        );
        let start = || async {
            Host::start(&self.context, simulator, wda_url)
                .await
                .map(Arc::new)
        };
        self.ios_host.get_or_try_init(start).await.cloned()
    }

    /// Starts the browser on first use, and again if it has died.
    pub async fn browser(&self) -> Result<Arc<Browser>> {
        let mut slot = self.browser.lock().await;
        if let Some(browser) = slot.as_ref().filter(|browser| browser.is_alive()) {
            return Ok(Arc::clone(browser));
        }
        let browser = match &self.options.cdp {
            Some(endpoint) => Browser::connect(endpoint).await?,
            None => Browser::launch(self.context.catalogue.scratch()?, self.options.watch).await?,
        };
        Ok(Arc::clone(slot.insert(Arc::new(browser))))
    }
}
