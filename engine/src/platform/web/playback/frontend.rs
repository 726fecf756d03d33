//! Serves a replay's code from a new build of the front end. retap fetches the files, since the browser has no network.

use std::sync::Arc;
use std::time::Duration;

use retap_store::{Error, FailureCode, Header, ResponseSource, Result, header};
use tokio::task::spawn_blocking;
use tracing::debug;
use url::{Origin, Position, Url};

use super::Playback;
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Decision, Interceptor, PausedRequest, Reply};
use crate::platform::web::network::MAX_BODY_BYTES;
use crate::support::http;

const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// The server that has the new build.
#[derive(Clone)]
pub(super) struct Frontend {
    url: Url,
    recorded_origin: Option<Origin>,
    agent: ureq::Agent,
}

/// The interceptor that fetches from the front end. It is in the chain twice: before the recording for the app's code,
/// and after it for new assets.
pub(super) struct FrontendFiles {
    pub playback: Arc<Playback>,
    pub takes_only_code: bool,
}

impl Interceptor for FrontendFiles {
    fn name(&self) -> &'static str {
        "front end"
    }

    fn intercept(
        &self,
        context: &Arc<BrowserContext>,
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
        let context = Arc::clone(context);
        let ticket = request.ticket.clone();
        spawn_blocking(move || match frontend.fetch(&address, &accept) {
            Ok(reply) => ticket.answer(&context, &mut context.state(), reply),
            Err(error) => {
                debug!("a file could not be fetched from the front end");
                playback.progress().error = Some(error);
                ticket.fail(&context, NetworkError::ConnectionFailed);
            }
        });
        Decision::Defer
    }
}

impl Frontend {
    pub fn new(url: Url, recorded_target: &str) -> Self {
        let agent = http::settings(url.as_str(), FETCH_TIMEOUT)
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
        let url = Url::parse(url).ok()?;
        if Some(url.origin()) != self.recorded_origin {
            return None;
        }
        let origin = &self.url[..Position::BeforePath];
        let path_and_query = &url[Position::BeforePath..Position::AfterQuery];
        Some(format!("{origin}{path_and_query}"))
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
        let mut headers = Vec::new();
        for (name, value) in response.headers() {
            let text = String::from_utf8_lossy(value.as_bytes());
            let mut value: &str = &text;
            // A redirect must stay on the origin that the page knows.
            if name == "location"
                && let Some(path) = value.strip_prefix(&own_origin)
                && path.starts_with('/')
            {
                value = path;
            }
            headers.push(Header(name.to_string(), value.to_owned()));
        }
        let status = response.status().as_u16();
        let body = response.body_mut().with_config().limit(4 * MAX_BODY_BYTES);
        Ok(Reply {
            source: ResponseSource::Frontend,
            status,
            headers,
            body: body.read_to_vec().map_err(unreachable)?,
        })
    }
}
