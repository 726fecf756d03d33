//! The chain of interceptors through which a page's requests pass before they reach the network.
//!
//! The browser pauses each request that an interceptor may care about. They are asked in order, and the first that
//! does not pass it on decides. `confinement` keeps the tabs on the app's origin. `guard` holds back writes, which
//! `effects` tells from reads. `stubs` answers as a script's `stub` steps say, with the replies of `stub_reply` and the
//! headers of `cors`. An offline replay has its own interceptors in place of that one, which are in `playback`.
//!
//! `docs/contributing/architecture.md` says how to add an interceptor.

mod confinement;
pub(super) mod cors;
mod effects;
mod guard;
mod stub_reply;
mod stubs;

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Header, ResponseSource};
use tracing::debug;
use ureq::http::StatusCode;
use url::Url;

pub(super) use self::confinement::Confinement;
pub use self::effects::changes_data;
pub(super) use self::guard::WriteGuard;
pub(super) use self::stubs::{StubList, Stubs};
use super::browser_context::{BrowserContext, State};
use super::commands::{
    ContinueRequest, FailRequest, FulfillRequest, HeaderEntry, NetworkError, RequestPattern,
    RequestStage,
};
use super::network::post_data;
use super::protocol::{RequestPaused, header_list};

/// One link of the chain.
pub(super) trait Interceptor: Send + Sync {
    /// What `retap -v` calls this link.
    fn name(&self) -> &'static str;

    /// The types of request that the browser must pause for it, such as `Document`. An empty list means all types.
    ///
    /// Every pause costs the page a round trip. A link is also asked about requests that were paused for another link.
    fn resource_types(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether anything must be paused for it yet.
    fn is_active(&self, _state: &State) -> bool {
        true
    }

    /// Decides what happens to a request.
    fn intercept(
        &self,
        context: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision;
}

/// What a link does with a request.
pub(super) enum Decision {
    /// Leaves the request to the next link, or else to the network.
    Pass,
    Answer(Reply),
    Fail(NetworkError),
    /// The link has kept the request's [`Ticket`], and will answer or fail it later.
    Defer,
}

/// A request that the browser has paused. Its URL, headers and body still hold their secrets.
pub(super) struct PausedRequest {
    pub ticket: Ticket,
    pub method: String,
    pub url: String,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
    /// The type as the protocol names it, such as `Document`, `Script` or `XHR`.
    pub resource_type: String,
    pub frame: String,
    /// The request loads a tab's own document rather than a frame's.
    pub loads_tab: bool,
}

/// A handle with which a paused request is answered or failed.
#[derive(Clone)]
pub(super) struct Ticket {
    session: String,
    id: String,
    /// The id that the request has in `Network` events.
    pub network_id: String,
    /// The headers with which it goes to the network, if they are not its own.
    new_headers: Option<Vec<Header>>,
}

/// A response that a link gives in place of the network.
pub(super) struct Reply {
    pub source: ResponseSource,
    pub status: u16,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
}

/// The links, in the order they are asked.
#[derive(Default)]
pub(super) struct Chain(Vec<Arc<dyn Interceptor>>);

impl Chain {
    pub fn push(&mut self, link: Arc<dyn Interceptor>) {
        self.0.push(link);
    }

    /// The requests that the browser must pause.
    pub fn patterns(&self, state: &State) -> Vec<RequestPattern> {
        let pattern = |resource_type| RequestPattern {
            resource_type,
            request_stage: RequestStage::Request,
        };
        let links = self.0.iter().filter(|link| link.is_active(state));
        if links.clone().any(|link| link.resource_types().is_empty()) {
            return vec![pattern(None)];
        }
        let types = links.flat_map(|link| link.resource_types());
        types
            .map(|&resource_type| pattern(Some(resource_type)))
            .collect()
    }

    /// Offers a paused request to each link, and sends it to the network if none takes it.
    pub fn run(
        &self,
        context: &Arc<BrowserContext>,
        state: &mut State,
        session: &str,
        paused: RequestPaused,
    ) {
        let request = PausedRequest::new(context, state, session, paused);
        for link in &self.0 {
            match link.intercept(context, state, &request) {
                Decision::Pass => continue,
                Decision::Answer(reply) => {
                    request.trace(link.name(), "answered");
                    request.ticket.answer(context, state, reply);
                }
                Decision::Fail(error) => {
                    request.trace(link.name(), "failed");
                    request.ticket.fail(context, error);
                }
                Decision::Defer => request.trace(link.name(), "taken"),
            }
            return;
        }
        request.trace("network", "passed on");
        request.ticket.send_to_network(context);
    }
}

impl PausedRequest {
    fn new(context: &BrowserContext, state: &State, session: &str, paused: RequestPaused) -> Self {
        let is_in_main_frame = state.is_main_frame(&paused.frame_id);
        let headers = header_list(paused.request.headers);
        Self {
            ticket: Ticket {
                session: session.to_owned(),
                id: paused.request_id,
                network_id: paused.network_id,
                new_headers: context
                    .setup
                    .access
                    .headers_for(&paused.request.url, &headers),
            },
            method: paused.request.method,
            url: paused.request.url,
            headers,
            body: post_data(&paused.request.post_data_entries),
            loads_tab: paused.resource_type == "Document" && is_in_main_frame,
            resource_type: paused.resource_type,
            frame: paused.frame_id,
        }
    }

    /// Tells `retap -v` who dealt with the request. Only its origin is shown, since a path or a query may be private.
    fn trace(&self, source: &'static str, outcome: &'static str) {
        debug!(
            method = self.method,
            origin = self.origin(),
            source,
            "a request was {outcome}"
        );
    }

    fn origin(&self) -> Option<String> {
        let url = Url::parse(&self.url).ok()?;
        Some(url.origin().ascii_serialization())
    }

    /// Whether a script asked for it with `fetch` or `XMLHttpRequest`.
    pub fn is_data(&self) -> bool {
        ["XHR", "Fetch"].contains(&self.resource_type.as_str())
    }
}

impl Ticket {
    pub fn answer(&self, context: &BrowserContext, state: &mut State, reply: Reply) {
        state.network.note_source(&self.network_id, reply.source);
        // The browser refuses a status that it has no phrase for.
        let status = StatusCode::from_u16(reply.status).ok();
        let phrase = status.and_then(|status| status.canonical_reason());
        let headers = reply.headers.into_iter();
        let fulfil = FulfillRequest {
            request_id: self.id.clone(),
            response_code: reply.status,
            response_phrase: phrase.unwrap_or("Unknown"),
            response_headers: headers.map(HeaderEntry::from).collect(),
            body: STANDARD.encode(reply.body),
        };
        context.connection.post(Some(&self.session), fulfil);
    }

    pub fn send_to_network(&self, context: &BrowserContext) {
        let to_entries =
            |headers: Vec<Header>| headers.into_iter().map(HeaderEntry::from).collect();
        let resume = ContinueRequest {
            request_id: self.id.clone(),
            headers: self.new_headers.clone().map(to_entries),
        };
        context.connection.post(Some(&self.session), resume);
    }

    /// Fails the request as a stub does, so that the log does not blame the app.
    pub fn fail_as_stub(&self, context: &BrowserContext, state: &mut State) {
        state
            .network
            .note_source(&self.network_id, ResponseSource::Stub);
        self.fail(context, NetworkError::ConnectionFailed);
    }

    pub fn fail(&self, context: &BrowserContext, error_reason: NetworkError) {
        let fail = FailRequest {
            request_id: self.id.clone(),
            error_reason,
        };
        context.connection.post(Some(&self.session), fail);
    }
}
