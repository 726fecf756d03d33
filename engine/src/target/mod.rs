//! The app that a command drives.
//!
//! This file defines [`Target`] and parses it. `apps` finds, builds and serves a project's apps,
//! `launcher` makes the driver for a target, and `doctor` checks what this machine can drive.
//! `android_manifest` reads an app's launcher activity from its sources.
//! `browser_choice` decides which settings a browser gets.

pub mod android_manifest;
pub mod apps;
mod browser_choice;
pub mod doctor;
mod launcher;

use std::fmt;

use retap_store::{Error, FailureCode, Platform, Result};
use url::Url;

pub use self::browser_choice::{BrowserChoice, command_browser, project_browser};
pub use self::launcher::Launcher;
pub use crate::platform::LaunchOptions;
use crate::platform::android::AndroidApp;
use crate::support::http;

const TOP_LEVEL_DOMAINS: [&str; 8] = ["com", "org", "net", "io", "dev", "app", "test", "local"];

/// An app that is ready to be driven.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Web(Url),
    /// A bundle id.
    Ios(String),
    Android(AndroidApp),
}

impl Target {
    /// Reads a `TARGET` as a user writes it.
    pub fn parse(text: &str) -> Result<Self> {
        if text.ends_with(".apk") && !text.contains("://") {
            return AndroidApp::in_apk(text.as_ref()).map(Self::Android);
        }
        if text.ends_with(".json") && !text.contains(':') {
            let message = format!("{text} is a file, and the target must be a URL or an app");
            return Err(Error::input(FailureCode::TargetInvalid, message)
                .hint("--json takes no value; to write a file, give --json-out FILE"));
        }
        if let Ok(app) = AndroidApp::named(text)
            && !is_host_name(&app.id)
        {
            return Ok(Self::Android(app));
        }
        if starts_with_host_and_port(text) {
            return Self::web(&format!("http://{text}"));
        }
        Self::web(text)
    }

    /// Reads the target that a run or one of its surfaces recorded.
    pub fn recorded(platform: Platform, target: &str) -> Result<Self> {
        match platform {
            Platform::Web => Self::web(target),
            Platform::Ios => Ok(Self::Ios(target.to_owned())),
            Platform::Android => AndroidApp::named(target).map(Self::Android),
        }
    }

    pub fn web(url: &str) -> Result<Self> {
        http::parse_url(url).map(Self::Web)
    }

    pub fn platform(&self) -> Platform {
        match self {
            Self::Web(_) => Platform::Web,
            Self::Ios(_) => Platform::Ios,
            Self::Android(_) => Platform::Android,
        }
    }

    pub fn url(&self) -> Option<&Url> {
        match self {
            Self::Web(url) => Some(url),
            Self::Android(_) | Self::Ios(_) => None,
        }
    }
}

/// Whether the text begins like `localhost:3000/cart`.
fn starts_with_host_and_port(text: &str) -> bool {
    let authority = text.split('/').next().unwrap_or(text);
    authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

/// Tells a host name from an app id. An app id has its top-level domain first, as in `com.shop`.
fn is_host_name(name: &str) -> bool {
    let first_label = name.split('.').next().unwrap_or(name);
    let last_label = name.rsplit('.').next().unwrap_or(name);
    name.starts_with("www.")
        || (TOP_LEVEL_DOMAINS.contains(&last_label) && !TOP_LEVEL_DOMAINS.contains(&first_label))
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Web(url) => url.fmt(formatter),
            Self::Ios(bundle_id) => bundle_id.fmt(formatter),
            Self::Android(app) => app.fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_with_a_port_is_a_web_target() {
        let target = Target::parse("localhost:3000/cart").unwrap();
        assert_eq!(target.to_string(), "http://localhost:3000/cart");
    }

    #[test]
    fn a_json_file_is_no_app_id() {
        let error = Target::parse("result.json").unwrap_err();
        assert_eq!(error.code, FailureCode::TargetInvalid);
    }

    #[test]
    fn a_host_name_ends_with_its_top_level_domain_and_an_app_id_begins_with_it() {
        assert!(is_host_name("shop.test"));
        assert!(!is_host_name("com.shop.app"));
    }
}
