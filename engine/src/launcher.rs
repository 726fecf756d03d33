//! Makes the driver for a target. This is the one place that knows every platform.

use std::collections::BTreeMap;
use std::sync::Arc;

use retap_store::{Purpose, Result, Size};
use tokio::sync::Mutex;

use crate::android::{self, AndroidDriver};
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
}

impl Launcher {
    pub fn new(context: &Context, options: LaunchOptions) -> Self {
        Self { context: context.clone(), options, browser: Mutex::default() }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub async fn driver(&self, target: &Target) -> Result<Box<dyn Driver>> {
        self.driver_for(Purpose::Script, target).await
    }

    /// On a device, `look` and `verify` install nothing, and `look` leaves a running app as it is.
    pub async fn driver_for(&self, purpose: Purpose, target: &Target) -> Result<Box<dyn Driver>> {
        match target {
            Target::Android(app) => {
                Ok(Box::new(AndroidDriver::open(&self.context, app, &self.options, purpose).await?))
            }
            Target::Web(url) => {
                let LaunchOptions { viewport, watch, confine, .. } = self.options;
                let options = PageOptions { viewport, watch, confine };
                Ok(Box::new(WebDriver::new(self.browser().await?, url.clone(), options).await?))
            }
        }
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
