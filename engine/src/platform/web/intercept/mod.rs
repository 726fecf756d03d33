//! The chain of interceptors through which a page's requests pass before they reach the network.
//!
//! The browser pauses each request that some link may care about. The links are asked in order, and the first that
//! does not pass it on decides.

mod confinement;
mod effects;
mod guard;

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Header, ResponseSource};

pub(super) use self::confinement::Confinement;
pub(super) use self::guard::WriteGuard;
use super::commands::{
    ContinueRequest, FailRequest, FulfillRequest, HeaderEntry, NetworkError, RequestPattern,
    RequestStage,
};
use super::network::post_data;
use super::protocol::{RequestPaused, header_list};
use super::tabs::{BrowserContext, State};

pub(super) trait Interceptor: Send + Sync {
    /// The types of request that it looks at, such as `Document`; none for all. Every pause costs the page a round trip.
    fn resource_types(&self) -> &'static [&'static str] {
        &[]
    }

    fn intercept(
        &self,
        tabs: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision;
}

pub(super) enum Decision {
    /// Leaves the request to the next link, or else to the network.
    Pass,
    Answer(Reply),
    Fail(NetworkError),
    /// The link has kept the request's [`Ticket`], and will answer or fail it later.
    Defer,
}

pub(super) struct PausedRequest {
    pub ticket: Ticket,
    pub method: String,
    pub url: String,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
    /// As the protocol names it: `Document`, `Script`, `XHR`...
    pub resource_type: String,
    pub frame: String,
    /// It loads a tab's own document rather than a frame's.
    pub loads_tab: bool,
}

/// What it takes to answer a paused request.
#[derive(Clone)]
pub(super) struct Ticket {
    session: String,
    id: String,
    /// What the `Network` events call the request.
    pub network_id: String,
}

pub(super) struct Reply {
    pub source: ResponseSource,
    pub status: u16,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Chain(Vec<Arc<dyn Interceptor>>);

impl Chain {
    pub fn push(&mut self, link: Arc<dyn Interceptor>) {
        self.0.push(link);
    }

    /// The requests that the browser must pause.
    pub fn patterns(&self) -> Vec<RequestPattern> {
        let pattern = |resource_type| RequestPattern {
            resource_type,
            request_stage: RequestStage::Request,
        };
        if self.0.iter().any(|link| link.resource_types().is_empty()) {
            return vec![pattern(None)];
        }
        let types = self.0.iter().flat_map(|link| link.resource_types());
        types
            .map(|&resource_type| pattern(Some(resource_type)))
            .collect()
    }

    pub fn run(
        &self,
        tabs: &Arc<BrowserContext>,
        state: &mut State,
        session: &str,
        paused: RequestPaused,
    ) {
        let request = PausedRequest::new(state, session, paused);
        for link in &self.0 {
            match link.intercept(tabs, state, &request) {
                Decision::Pass => continue,
                Decision::Answer(reply) => request.ticket.answer(tabs, state, reply),
                Decision::Fail(error) => request.ticket.fail(tabs, error),
                Decision::Defer => {}
            }
            return;
        }
        let request_id = request.ticket.id;
        tabs.connection
            .post(Some(session), ContinueRequest { request_id });
    }
}

impl PausedRequest {
    fn new(state: &State, session: &str, paused: RequestPaused) -> Self {
        let is_in_tab = state.tabs.iter().any(|tab| tab.target == paused.frame_id);
        Self {
            ticket: Ticket {
                session: session.to_owned(),
                id: paused.request_id,
                network_id: paused.network_id,
            },
            method: paused.request.method,
            url: paused.request.url,
            headers: header_list(paused.request.headers),
            body: post_data(&paused.request.post_data_entries),
            loads_tab: paused.resource_type == "Document" && is_in_tab,
            resource_type: paused.resource_type,
            frame: paused.frame_id,
        }
    }

    /// Whether a script asked for it with `fetch` or `XMLHttpRequest`.
    pub fn is_data(&self) -> bool {
        ["XHR", "Fetch"].contains(&self.resource_type.as_str())
    }
}

impl Ticket {
    pub fn answer(&self, tabs: &BrowserContext, state: &mut State, reply: Reply) {
        state.network.note_source(&self.network_id, reply.source);
        // The browser refuses a status that it has no phrase for.
        let status = ureq::http::StatusCode::from_u16(reply.status).ok();
        let phrase = status.and_then(|status| status.canonical_reason());
        let headers = reply.headers.into_iter();
        let fulfil = FulfillRequest {
            request_id: self.id.clone(),
            response_code: reply.status,
            response_phrase: phrase.unwrap_or("Unknown"),
            response_headers: headers
                .map(|Header(name, value)| HeaderEntry { name, value })
                .collect(),
            body: STANDARD.encode(reply.body),
        };
        tabs.connection.post(Some(&self.session), fulfil);
    }

    pub fn fail(&self, tabs: &BrowserContext, error_reason: NetworkError) {
        let fail = FailRequest {
            request_id: self.id.clone(),
            error_reason,
        };
        tabs.connection.post(Some(&self.session), fail);
    }
}
