//! The requests that retap sends itself, outside any browser.

use std::time::Duration;

use retap_store::{Error, FailureCode, Header, Result};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::TlsConfig;
use ureq::typestate::AgentScope;
use url::{Host, Url};

/// What a request to the app needs in order to be let in as the app's browser is.
#[derive(Clone, Default)]
pub struct RequestSettings {
    pub headers: Vec<Header>,
    pub accepts_any_certificate: bool,
}

impl RequestSettings {
    /// The client settings for such a request. The caller adds the headers.
    pub fn client(&self, address: &str, timeout: Duration) -> ConfigBuilder<AgentScope> {
        let tls = TlsConfig::builder().disable_verification(self.accepts_any_certificate);
        settings(address, timeout).tls_config(tls.build())
    }
}

/// Reads an http or https URL that a user gave.
pub fn parse_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
        _ => Err(Error::input(
            FailureCode::TargetInvalid,
            format!("{text:?} is not an http or https URL"),
        )
        .hint("write it like http://127.0.0.1:8000")),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The client settings for requests to that address. No HTTP status counts as an error. Redirects
/// are not followed, because one could carry the headers to another origin.
pub fn settings(address: &str, timeout: Duration) -> ConfigBuilder<AgentScope> {
    let settings = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(timeout))
        .user_agent(concat!("retap/", env!("CARGO_PKG_VERSION")));
    // Loopback addresses bypass the proxy, as in a browser. A proxy would connect to its own
    // machine.
    if Url::parse(address).is_ok_and(|url| is_loopback(&url)) {
        settings.proxy(None)
    } else {
        settings
    }
}

pub fn agent(address: &str, timeout: Duration) -> Agent {
    settings(address, timeout).build().into()
}
