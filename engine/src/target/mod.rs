//! The app to drive.

pub mod android_manifest;
pub mod apps;
pub mod doctor;
mod launcher;

use std::fmt;

use retap_store::{Platform, Result};
use url::Url;

pub use self::launcher::Launcher;
pub use crate::platform::LaunchOptions;
use crate::platform::android::AndroidApp;
use crate::support::http;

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
        if let Some(app) = AndroidApp::named(text)
            .ok()
            .filter(|app| !is_host_name(&app.id))
        {
            return Ok(Self::Android(app));
        }
        let is_host_and_port = text
            .split('/')
            .next()
            .and_then(|host| host.rsplit_once(':'))
            .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        Self::web(&if is_host_and_port {
            format!("http://{text}")
        } else {
            text.to_owned()
        })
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

/// An app id is a domain name backwards.
fn is_host_name(name: &str) -> bool {
    let is_top_level = |word: Option<&str>| {
        word.is_some_and(|word| {
            ["com", "org", "net", "io", "dev", "app", "test", "local"].contains(&word)
        })
    };
    name.starts_with("www.")
        || (is_top_level(name.rsplit('.').next()) && !is_top_level(name.split('.').next()))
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
