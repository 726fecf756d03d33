//! Gets the bodies of responses from the browser, and logs each response with its body.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{DeliveryPosition, Hash, Header, Piece, Response, Signal, header};
use tokio::time::{Duration, Instant};

use super::{MAX_BODY_BYTES, Network};
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::{
    ContinueRequest, GetPausedBody, GetResponseBody, StreamResourceContent,
};
use crate::platform::web::connection::CallError;
use crate::platform::web::playback::Playback;
use crate::platform::web::protocol::{RequestPaused, ResponseBody};

/// A response that is still open after this long may be read piece by piece.
const SLOW_RESPONSE_TIME: Duration = Duration::from_millis(100);

/// What the browser must be asked before a response can be logged.
pub(in crate::platform::web) enum BodyRequest {
    /// Asks for the body of a response that has ended.
    Whole(Box<FinishedRequest>),
    /// Has the browser report the bytes as they come, since the response may never end.
    Stream {
        id: String,
        session: String,
        /// Its content type says that it is a stream.
        is_declared: bool,
    },
}

/// A response that has ended, or has been given up.
pub(in crate::platform::web) struct FinishedRequest {
    pub(super) id: String,
    pub(super) session: String,
    pub(super) method: String,
    pub(super) url: String,
    pub(super) response: Response,
    /// When each part of the body arrived, and its length.
    pub(super) parts: Vec<(DeliveryPosition, usize)>,
    /// The signal to log after the response, if the request failed.
    pub(super) failure: Option<Signal>,
}

/// A body that is in the log.
pub(super) struct StoredBody {
    pub hash: Option<Hash>,
    pub is_decoded: bool,
}

/// A body as the browser handed it over.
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

/// The reason that is logged for a body over the limit.
pub(super) fn too_large() -> String {
    format!("it is larger than {} MiB", MAX_BODY_BYTES >> 20)
}

pub(super) fn declared_length(headers: &[Header]) -> Option<u64> {
    header(headers, "content-length")?.trim().parse().ok()
}

impl Network {
    /// Logs a response once the browser has given its body, or has failed to.
    fn log_fetched(&mut self, finished: FinishedRequest, reply: Result<ResponseBody, CallError>) {
        let length = declared_length(&finished.response.headers);
        match reply {
            Ok(body) => self.log_with_body(finished, body.into()),
            Err(_) if length == Some(0) => self.log_response(finished),
            Err(_) if length > Some(MAX_BODY_BYTES) => self.log_without_body(finished, too_large()),
            Err(_) => self.log_without_body(finished, "the browser did not keep it".into()),
        }
    }

    pub(super) fn log_with_body(&mut self, mut finished: FinishedRequest, content: Content) {
        let response = &mut finished.response;
        let content_type = header(&response.headers, "content-type").unwrap_or("");
        if content_type.contains("html")
            && String::from_utf8_lossy(&content.bytes).contains("shadowrootmode")
        {
            self.saw_declarative_roots = true;
        }
        let recorder = &self.feed.recorder;
        let scrubbed = recorder
            .secrets()
            .scrub_body(content_type, &content.bytes, false);
        if scrubbed.len() as u64 > MAX_BODY_BYTES {
            self.log_without_body(finished, too_large());
            return;
        }
        response.body = self.store(&scrubbed);
        response.utf8 = content.is_decoded;
        if let Some(timing) = &mut response.timing
            && timing.streamed
        {
            timing.pieces = Piece::cut(&content.bytes, &finished.parts);
        }
        let stored = StoredBody {
            hash: response.body,
            is_decoded: response.utf8,
        };
        self.bodies_by_url.insert(finished.url.clone(), stored);
        self.log_response(finished);
    }

    /// Logs a response whose body is not kept. If the page used the body, the log says that a replay cannot have it.
    pub(super) fn log_without_body(&self, mut finished: FinishedRequest, reason: String) {
        if let Some(timing) = &mut finished.response.timing
            && timing.streamed
        {
            let first_part = finished.parts.get(..1).unwrap_or_default();
            timing.pieces = Piece::cut(&[], first_part);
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
        self.log_response(finished);
    }

    pub(super) fn log_response(&self, finished: FinishedRequest) {
        self.feed.signal(Signal::Response(finished.response));
        if let Some(failure) = finished.failure {
            self.feed.signal(failure);
        }
    }
}

impl BrowserContext {
    /// Asks the browser for bodies. Each response is logged when its body has come.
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
                    state.network.log_without_body(*finished, reason);
                }
                // A replay has the whole body from the recording.
                BodyRequest::Stream { .. } if playback.is_some() => {}
                BodyRequest::Stream {
                    id,
                    session,
                    is_declared,
                } => {
                    if is_declared {
                        self.stream_body(id, &session);
                    } else {
                        self.stream_body_if_slow(id, session);
                    }
                }
            }
        }
    }

    fn fetch_body(self: &Arc<Self>, state: &mut State, finished: FinishedRequest) {
        state.pending_bodies += 1;
        let command = GetResponseBody {
            request_id: finished.id.clone(),
        };
        let reply = self.connection.send(Some(&finished.session), command);
        let context = Arc::clone(self);
        tokio::spawn(async move {
            let reply = reply.await;
            let mut state = context.state();
            state.network.log_fetched(finished, reply);
            state.pending_bodies -= 1;
            context.state_changed.notify_waiters();
        });
    }

    fn stream_body_if_slow(self: &Arc<Self>, id: String, session: String) {
        let context = Arc::clone(self);
        tokio::spawn(async move {
            let deadline = Instant::now() + SLOW_RESPONSE_TIME;
            context
                .wait_until(deadline, |state| state.network.has_ended(&id))
                .await;
            if context.state().network.prepare_to_stream(&id) {
                context.stream_body(id, &session);
            }
        });
    }

    fn stream_body(self: &Arc<Self>, id: String, session: &str) {
        let command = StreamResourceContent {
            request_id: id.clone(),
        };
        let reply = self.connection.send(Some(session), command);
        let context = Arc::clone(self);
        tokio::spawn(async move {
            // The browser refuses if the response has ended meanwhile. Its whole body is then asked for.
            if let Ok(so_far) = reply.await {
                context
                    .state()
                    .network
                    .stream_began(&id, &so_far.buffered_data);
            }
        });
    }

    /// Reads the body of a popup's response while it is paused, before the popup sees it.
    ///
    /// A popup may close itself as soon as it has its response, and the browser then forgets the body.
    pub fn read_paused_response(
        self: &Arc<Self>,
        state: &State,
        session: &str,
        paused: RequestPaused,
    ) {
        let resume = ContinueRequest {
            headers: None,
            request_id: paused.request_id.clone(),
        };
        let is_opened_by_script = state
            .tabs
            .iter()
            .any(|tab| tab.session == session && tab.is_opened_by_script);
        if !is_sure_to_end(&paused, is_opened_by_script) {
            self.connection.post(Some(session), resume);
            return;
        }
        let command = GetPausedBody {
            request_id: paused.request_id,
        };
        let reply = self.connection.send(Some(session), command);
        let context = Arc::clone(self);
        let session = session.to_owned();
        tokio::spawn(async move {
            // If this fails, the body is asked for in the usual way, which logs a failure.
            if let Ok(body) = reply.await {
                let mut state = context.state();
                state
                    .network
                    .early_bodies
                    .insert(paused.network_id, body.into());
            }
            context.connection.post(Some(&session), resume);
        });
    }
}

/// Whether a paused response can be read safely. It stays paused until it has been read to its end, so a stream cannot.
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
    if !has_body {
        return false;
    }
    match declared_length(&headers) {
        Some(length) => length <= MAX_BODY_BYTES,
        None => paused.resource_type == "Script" || (is_page && is_in_scripted_popup),
    }
}
