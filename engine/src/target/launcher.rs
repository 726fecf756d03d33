//! Makes the driver for a target. This is the one place that knows every platform.

use std::sync::Arc;

use retap_store::{Purpose, Result, WritePolicy};
use tokio::sync::{Mutex, OnceCell};

use crate::driver::Driver;
use crate::platform::LaunchOptions;
use crate::platform::android::AndroidDriver;
use crate::platform::ios::{Host, IosDriver, Simulator, simctl};
use crate::platform::web::{Browser, ChromiumDriver, PageOptions};
use crate::support::Context;
use crate::target::Target;
use crate::target::apps::Server;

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
                    ChromiumDriver::new(self.browser().await?, url.clone(), options).await?,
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
