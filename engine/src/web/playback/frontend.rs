//! A new build of the front end, from which a replay takes its code. retap fetches it, since the browser has no network.

use std::time::Duration;

use retap_store::{Error, Header, Result};
use url::{Origin, Position, Url};

use crate::web::network::MAX_BODY_BYTES;

#[derive(Clone)]
pub(super) struct Frontend {
    url: Url,
    recorded_origin: Option<Origin>,
    agent: ureq::Agent,
}

pub(super) struct Fetched {
    pub status: u16,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
}

impl Frontend {
    pub fn new(url: Url, recorded_target: &str) -> Self {
        let agent = crate::http::settings(url.as_str(), Duration::from_secs(30))
            .proxy(None)
            .build()
            .into();
        Self {
            url,
            recorded_origin: Url::parse(recorded_target).ok().map(|url| url.origin()),
            agent,
        }
    }

    /// The same path on the front end, for a URL on the recorded app's origin.
    pub fn address_of(&self, url: &str) -> Option<String> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| Some(url.origin()) == self.recorded_origin)?;
        Some(format!(
            "{}{}",
            &self.url[..Position::BeforePath],
            &url[Position::BeforePath..Position::AfterQuery]
        ))
    }

    pub fn fetch(&self, address: &str, accept: &str) -> Result<Fetched> {
        let own_origin = self.url.origin().ascii_serialization();
        let unreachable = |error: ureq::Error| {
            Error::environment(
                "FRONTEND_UNREACHABLE",
                format!("cannot fetch from the front end at {own_origin}: {error}"),
            )
            .hint("start the new build there, or check --frontend")
        };
        let mut response = self
            .agent
            .get(address)
            .header("accept", accept)
            .call()
            .map_err(unreachable)?;
        let headers = response.headers().iter().map(|(name, value)| {
            let value = String::from_utf8_lossy(value.as_bytes());
            // A redirect must stay on the origin that the page knows.
            Header(
                name.to_string(),
                value
                    .strip_prefix(&own_origin)
                    .filter(|_| name == "location")
                    .unwrap_or(&value)
                    .to_owned(),
            )
        });
        let (status, headers) = (response.status().as_u16(), headers.collect());
        Ok(Fetched {
            status,
            headers,
            body: response
                .body_mut()
                .with_config()
                .limit(4 * MAX_BODY_BYTES)
                .read_to_vec()
                .map_err(unreachable)?,
        })
    }
}
