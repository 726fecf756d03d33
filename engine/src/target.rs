//! The app to drive.

use std::fmt;

use retap_store::{Error, Platform, Result};
use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Web(Url),
}

impl Target {
    /// Reads a `TARGET` as a user writes it.
    pub fn parse(text: &str) -> Result<Self> {
        let is_host_and_port = text
            .split('/')
            .next()
            .and_then(|host| host.rsplit_once(':'))
            .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        Self::web(&if is_host_and_port { format!("http://{text}") } else { text.to_owned() })
    }

    /// Reads the target that a run or one of its surfaces recorded.
    pub fn recorded(platform: Platform, target: &str) -> Result<Self> {
        match platform {
            Platform::Web => Self::web(target),
            other => Err(Error::environment("PLATFORM_UNAVAILABLE", format!("this retap cannot drive {other} apps"))
                .hint("upgrade retap")),
        }
    }

    pub fn web(url: &str) -> Result<Self> {
        match Url::parse(url) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Self::Web(url)),
            _ => Err(Error::input("TARGET_INVALID", format!("{url:?} is not an http or https URL"))
                .hint("write it like http://127.0.0.1:8000")),
        }
    }

    pub fn platform(&self) -> Platform {
        match self {
            Self::Web(_) => Platform::Web,
        }
    }

    pub fn url(&self) -> Option<&Url> {
        match self {
            Self::Web(url) => Some(url),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Web(url) => url.fmt(formatter),
        }
    }
}
