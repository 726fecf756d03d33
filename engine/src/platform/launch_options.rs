//! The user's choices of how to open an app, on any platform.

use std::collections::BTreeMap;

use retap_store::{BrowserOptions, Size, WritePolicy};
use serde::{Deserialize, Serialize};

use crate::platform::android;
use crate::platform::ios::IosOptions;
use crate::support::selection::Selection;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaunchOptions {
    pub viewport: Option<Size>,
    /// These override a script's and the project's. `$NAME` in a header or a credential is yet to be expanded.
    #[serde(default)]
    pub browser: BrowserOptions,
    /// Show the browser's window.
    pub watch: bool,
    /// The debugging endpoint of a browser that is already running.
    pub cdp: Option<String>,
    /// Hold back navigations that would leave the target's origin.
    pub confine: bool,
    /// Which writes reach a server. Without a policy, all do.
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
    /// The Android settings. The default is the project's `.taphound/config.json`, if it has one.
    pub android_config: Option<android::Config>,
}
