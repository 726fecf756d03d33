//! A new build of the front end, from which a replay takes its code. retap fetches it, since the browser has no network.

use std::sync::Arc;
use std::time::Duration;

use retap_store::{Error, FailureCode, Header, ResponseSource, Result, header};
use url::{Origin, Position, Url};

use super::Playback;
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Decision, Interceptor, PausedRequest, Reply};
use crate::platform::web::network::MAX_BODY_BYTES;
use crate::platform::web::tabs::{BrowserContext, State};

#[derive(Clone)]
pub(super) struct Frontend {
    url: Url,
    recorded_origin: Option<Origin>,
    agent: ureq::Agent,
}

/// Stands twice in the chain: before the log for the app's code, and after it for new assets.
pub(super) struct FrontendFiles {
    pub playback: Arc<Playback>,
    pub takes_only_code: bool,
}

impl Interceptor for FrontendFiles {
    fn intercept(
        &self,
        tabs: &Arc<BrowserContext>,
        _: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let Some(frontend) = self.playback.frontend.clone() else {
            return Decision::Pass;
        };
        let is_code =
            ["Document", "Script", "Stylesheet"].contains(&request.resource_type.as_str());
        if request.method != "GET" || request.is_data() || (self.takes_only_code && !is_code) {
            return Decision::Pass;
        }
        let Some(address) = frontend.address_of(&request.url) else {
            return Decision::Pass;
        };
        let accept = header(&request.headers, "accept")
            .unwrap_or("*/*")
            .to_owned();
        let playback = Arc::clone(&self.playback);
        let tabs = Arc::clone(tabs);
        let ticket = request.ticket.clone();
        tokio::task::spawn_blocking(move || match frontend.fetch(&address, &accept) {
            Ok(reply) => ticket.answer(&tabs, &mut tabs.state(), reply),
            Err(error) => {
                playback.progress().error = Some(error);
                ticket.fail(&tabs, NetworkError::ConnectionFailed);
            }
        });
        Decision::Defer
    }
}

impl Frontend {
    pub fn new(url: Url, recorded_target: &str) -> Self {
        let agent = crate::support::http::settings(url.as_str(), Duration::from_secs(30))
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
    fn address_of(&self, url: &str) -> Option<String> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| Some(url.origin()) == self.recorded_origin)?;
        Some(format!(
            "{}{}",
            &self.url[..Position::BeforePath],
            &url[Position::BeforePath..Position::AfterQuery]
        ))
    }

    fn fetch(&self, address: &str, accept: &str) -> Result<Reply> {
        let own_origin = self.url.origin().ascii_serialization();
        let unreachable = |error: ureq::Error| {
            Error::environment(
                FailureCode::FrontendUnreachable,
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
        Ok(Reply {
            source: ResponseSource::Frontend,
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
