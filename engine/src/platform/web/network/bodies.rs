//! Gets the bodies of responses from the browser, and logs each response with its body.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Arrival, Header, Piece, Response, Signal, header};
use tokio::time::{Duration, Instant};

use super::{MAX_BODY_BYTES, Network};
use crate::platform::web::commands::{
    ContinueRequest, GetPausedBody, GetResponseBody, StreamResourceContent,
};
use crate::platform::web::connection::CallError;
use crate::platform::web::playback::Playback;
use crate::platform::web::protocol::{RequestPaused, ResponseBody};
use crate::platform::web::tabs::{BrowserContext, State};

/// A response that is still open after this long may be read piece by piece.
const TRICKLE_TIME: Duration = Duration::from_millis(100);

/// What the browser must be asked before a response can be logged.
pub(in crate::platform::web) enum BodyRequest {
    Whole(Box<Finished>),
    /// Has the browser report the bytes as they come, since the response may never end.
    Stream {
        id: String,
        session: String,
        /// Its content type says that it is a stream.
        is_declared: bool,
    },
}

/// A response that has ended, or has been given up.
pub(in crate::platform::web) struct Finished {
    pub(super) id: String,
    pub(super) session: String,
    pub(super) method: String,
    pub(super) url: String,
    pub(super) response: Response,
    /// When each part of the body arrived, and its length.
    pub(super) parts: Vec<(Arrival, usize)>,
    pub(super) failure: Option<Signal>,
}

pub(super) struct Content {
    pub bytes: Vec<u8>,
    /// The browser decoded it, so it is UTF-8 whatever was sent.
    pub is_decoded: bool,
}

impl From<ResponseBody> for Content {
    fn from(reply: ResponseBody) -> Self {
        let bytes = if reply.base64_encoded {
            STANDARD.decode(reply.body).unwrap_or_default()
        } else {
            reply.body.into_bytes()
        };
        Self {
            bytes,
            is_decoded: !reply.base64_encoded,
        }
    }
}

pub(super) fn too_large() -> String {
    format!("it is larger than {} MiB", MAX_BODY_BYTES >> 20)
}

pub(super) fn declared_length(headers: &[Header]) -> Option<u64> {
    header(headers, "content-length")?.trim().parse().ok()
}

impl Network {
    /// Logs a response once the browser has given its body, or has failed to.
    fn deliver(&mut self, finished: Finished, reply: Result<ResponseBody, CallError>) {
        let length = declared_length(&finished.response.headers);
        match reply {
            Ok(body) => self.log_with(finished, body.into()),
            Err(_) if length == Some(0) => self.log(finished),
            Err(_) if length > Some(MAX_BODY_BYTES) => self.log_without(finished, too_large()),
            Err(_) => self.log_without(finished, "the browser did not keep it".into()),
        }
    }

    pub(super) fn log_with(&mut self, mut finished: Finished, content: Content) {
        let response = &mut finished.response;
        let content_type = header(&response.headers, "content-type").unwrap_or("");
        self.saw_declarative_roots |= content_type.contains("html")
            && String::from_utf8_lossy(&content.bytes).contains("shadowrootmode");
        let recorder = &self.feed.recorder;
        let scrubbed = recorder
            .secrets()
            .scrub_body(content_type, &content.bytes, false);
        if scrubbed.len() as u64 > MAX_BODY_BYTES {
            return self.log_without(finished, too_large());
        }
        response.body = self.store(&scrubbed);
        response.utf8 = content.is_decoded;
        if let Some(timing) = &mut response.timing
            && timing.streamed
        {
            timing.pieces = Piece::cut(&content.bytes, &finished.parts);
        }
        self.bodies
            .insert(finished.url.clone(), (response.body, response.utf8));
        self.log(finished);
    }

    /// If the page used the body, the log says that a replay cannot have it.
    pub(super) fn log_without(&self, mut finished: Finished, reason: String) {
        if let Some(timing) = &mut finished.response.timing
            && timing.streamed
        {
            timing.pieces = Piece::cut(&[], &finished.parts[..finished.parts.len().min(1)]);
        }
        finished.response.body_omitted = Some(reason);
        if let Some(reason) = finished.response.missing_body()
            && reason != Playback::BODY_ELSEWHERE
        {
            let what = format!(
                "the body of {} {}, because {reason}",
                finished.method, finished.url
            );
            self.feed.signal(Signal::Dropped { what });
        }
        self.log(finished);
    }

    pub(super) fn log(&self, finished: Finished) {
        self.feed.signal(Signal::Response(finished.response));
        if let Some(failure) = finished.failure {
            self.feed.signal(failure);
        }
    }
}

impl BrowserContext {
    pub fn request_bodies(
        self: &Arc<Self>,
        state: &mut State,
        requests: impl IntoIterator<Item = BodyRequest>,
    ) {
        let playback = self.setup.playback.as_ref();
        let keeps_bodies = playback.is_none_or(|playback| playback.keeps_bodies());
        for request in requests {
            match request {
                BodyRequest::Whole(finished) if keeps_bodies => self.fetch_body(state, *finished),
                BodyRequest::Whole(finished) => {
                    let reason = Playback::BODY_ELSEWHERE.to_owned();
                    state.network.log_without(*finished, reason);
                }
                BodyRequest::Stream {
                    id,
                    session,
                    is_declared,
                } if playback.is_none() => {
                    if is_declared {
                        self.stream_body(id, &session);
                    } else {
                        self.stream_body_if_slow(id, session);
                    }
                }
                BodyRequest::Stream { .. } => {}
            }
        }
    }

    fn fetch_body(self: &Arc<Self>, state: &mut State, finished: Finished) {
        state.bodies_under_way += 1;
        let command = GetResponseBody {
            request_id: finished.id.clone(),
        };
        let reply = self.connection.send(Some(&finished.session), command);
        let tabs = Arc::clone(self);
        tokio::spawn(async move {
            let reply = reply.await;
            let mut state = tabs.state();
            state.network.deliver(finished, reply);
            state.bodies_under_way -= 1;
            tabs.stirred.notify_waiters();
        });
    }

    fn stream_body_if_slow(self: &Arc<Self>, id: String, session: String) {
        let tabs = Arc::clone(self);
        tokio::spawn(async move {
            let has_ended = |state: &mut State| state.network.has_ended(&id).then_some(());
            tabs.wait_for(Instant::now() + TRICKLE_TIME, has_ended)
                .await;
            if tabs.state().network.expect_pieces(&id) {
                tabs.stream_body(id, &session);
            }
        });
    }

    fn stream_body(self: &Arc<Self>, id: String, session: &str) {
        let command = StreamResourceContent {
            request_id: id.clone(),
        };
        let reply = self.connection.send(Some(session), command);
        let tabs = Arc::clone(self);
        tokio::spawn(async move {
            // The browser refuses if the response has ended meanwhile. Its whole body is then asked for.
            if let Ok(so_far) = reply.await {
                tabs.state()
                    .network
                    .stream_began(&id, &so_far.buffered_data);
            }
        });
    }

    /// A popup may close itself as soon as it has its response, and the browser then forgets the body. So the body is
    /// read while the response is paused, before the popup sees it.
    pub fn read_paused_response(
        self: &Arc<Self>,
        state: &State,
        session: &str,
        paused: RequestPaused,
    ) {
        let proceed = ContinueRequest {
            request_id: paused.request_id.clone(),
        };
        let is_scripted = state
            .tabs
            .iter()
            .any(|tab| tab.session == session && tab.is_scripted);
        if !is_sure_to_end(&paused, is_scripted) {
            return self.connection.post(Some(session), proceed);
        }
        let command = GetPausedBody {
            request_id: paused.request_id,
        };
        let reply = self.connection.send(Some(session), command);
        let tabs = Arc::clone(self);
        let session = session.to_owned();
        tokio::spawn(async move {
            // Without it, the body is asked for in the usual way, which logs a failure.
            if let Ok(body) = reply.await {
                let mut state = tabs.state();
                state.network.keep_early(&paused.network_id, body.into());
            }
            tabs.connection.post(Some(&session), proceed);
        });
    }
}

/// A response stays paused until it has been read to its end, so a stream must not be read this way.
fn is_sure_to_end(paused: &RequestPaused, is_in_scripted_popup: bool) -> bool {
    let entries = paused.response_headers.iter();
    let headers: Vec<Header> = entries
        .map(|entry| Header(entry.name.clone(), entry.value.clone()))
        .collect();
    let has_body = paused
        .response_status_code
        .is_some_and(|status| !(300..400).contains(&status));
    let is_page = paused.resource_type == "Document"
        && header(&headers, "content-type").is_some_and(|kind| kind.contains("html"));
    match declared_length(&headers) {
        _ if !has_body => false,
        Some(length) => length <= MAX_BODY_BYTES,
        None => paused.resource_type == "Script" || (is_page && is_in_scripted_popup),
    }
}
