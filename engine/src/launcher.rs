//! Makes the driver for a target. This is the one place that knows every platform.

use retap_store::{Result, Size};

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
}

/// Its web drivers share one browser, each in an isolated context.
pub struct Launcher {
    context: Context,
    options: LaunchOptions,
}

impl Launcher {
    pub fn new(context: &Context, options: LaunchOptions) -> Self {
        Self { context: context.clone(), options }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub async fn driver(&self, target: &Target) -> Result<Box<dyn Driver>> {
        let message = format!("there is no driver for {target} with {:?}", self.options);
        Err(retap_store::Error::environment("PLATFORM_UNAVAILABLE", message))
    }
}
