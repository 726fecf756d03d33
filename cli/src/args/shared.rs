//! Arguments for the browser or device, and for signing in.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Args, Command};
use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Backend;
use retap_engine::platform::web::VIEWPORT_SIDES;
use retap_replay::request::Login;
use retap_replay::script::parse_browser;
use retap_store::{BrowserOptions, Size};

use super::app::AppArgs;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Browser and device")]
pub struct SurfaceArgs {
    /// The browser's viewport [default: 1280x900]
    #[arg(long, value_name = "WxH", value_parser = parse_viewport)]
    pub viewport: Option<Size>,
    /// The browser's settings as a Flow's `browser` has them, such as '{locale: de-DE}', or just a device such as 'Pixel 7'
    #[arg(long, value_name = "SETTINGS", value_parser = BrowserParser)]
    pub browser: Option<BrowserOptions>,
    /// Show the browser's window, with the pointer and the current action
    #[arg(long)]
    pub watch: bool,
    /// Drive a browser that is already running, at this debugging URL
    #[arg(long, value_name = "URL")]
    pub cdp: Option<String>,
    #[command(flatten)]
    pub app: AppArgs,
    #[command(flatten)]
    pub device: DeviceArgs,
    /// An argument for the app; on Android, KEY=VALUE is a string extra and a lone word a boolean one
    #[arg(long = "launch-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub launch_args: Vec<String>,
    /// Variables for the app, as a JSON object of strings; on Android they are string extras
    #[arg(long, value_name = "JSON", value_parser = parse_launch_env)]
    pub launch_env: Option<BTreeMap<String, String>>,
}

#[derive(Args, Clone, Default)]
pub struct DeviceArgs {
    /// The device to use, if there are several
    #[arg(long, visible_alias = "serial", value_name = "SERIAL")]
    pub device: Option<String>,
    /// How to read an Android screen: auto, u2, system-uiautomator, appium-uiautomator2 or android-cli
    #[arg(long, value_name = "BACKEND")]
    pub ui_backend: Option<Backend>,
}

impl SurfaceArgs {
    pub fn launch_options(&self) -> LaunchOptions {
        LaunchOptions {
            viewport: self.viewport,
            browser: self.browser.clone().unwrap_or_default(),
            watch: self.watch,
            cdp: self.cdp.clone(),
            device: self.device.device.clone(),
            ui_backend: self.device.ui_backend,
            launch_args: self.launch_args.clone(),
            launch_env: self.launch_env.clone().unwrap_or_default(),
            ..self.app.launch_options()
        }
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Signing in")]
pub struct LoginArgs {
    /// The email address or user name to sign in with [env: RETAP_EMAIL]
    #[arg(long)]
    pub email: Option<String>,
    /// Its password, which is kept out of everything retap writes [env: RETAP_PASSWORD]
    #[arg(long, allow_hyphen_values = true)]
    pub password: Option<String>,
    /// Sign in as one of the actors in project.json; see `retap plan actor`
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
}

impl LoginArgs {
    pub fn login(self) -> Login {
        Login {
            email: self.email,
            password: self.password,
            actor: self.actor,
        }
    }
}

/// With a plain function, clap would repeat the value in an error, and the value may hold a secret.
#[derive(Clone)]
struct BrowserParser;

impl TypedValueParser for BrowserParser {
    type Value = BrowserOptions;

    fn parse_ref(
        &self,
        command: &Command,
        _: Option<&Arg>,
        value: &OsStr,
    ) -> Result<BrowserOptions, clap::Error> {
        parse_browser(&value.to_string_lossy(), Path::new("")).map_err(|error| {
            let hint = error.hint.unwrap_or_default();
            let message = format!("{}; {hint}\n", error.message);
            clap::Error::raw(ErrorKind::ValueValidation, message).with_cmd(command)
        })
    }
}

fn parse_launch_env(json: &str) -> serde_json::Result<BTreeMap<String, String>> {
    serde_json::from_str(json)
}

fn parse_viewport(text: &str) -> Result<Size, String> {
    if let Some((width, height)) = text.split_once(['x', 'X'])
        && let Some(width) = parse_side(width)
        && let Some(height) = parse_side(height)
    {
        return Ok(Size { width, height });
    }
    let (least, most) = VIEWPORT_SIDES.into_inner();
    Err(format!(
        "write it like 1280x720, with sides from {least} to {most}"
    ))
}

fn parse_side(text: &str) -> Option<u32> {
    text.parse()
        .ok()
        .filter(|side| VIEWPORT_SIDES.contains(side))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_viewport_is_two_sides_within_the_limits() {
        let size = parse_viewport("16X8192").unwrap();
        assert_eq!((size.width, size.height), (16, 8192));
        for text in ["15x900", "1280x8193", "1280", "1280x", "1280x900x2"] {
            assert!(parse_viewport(text).is_err(), "{text}");
        }
    }
}
