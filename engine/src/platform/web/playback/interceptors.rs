//! The interceptors that answer a replay's requests from the recording, and fail the rest.

use std::sync::Arc;

use retap_store::{Header, Request, header};

use super::exchanges::{NewRequest, path_of};
use super::faults::Signature;
use super::serving::{HeldRequest, Prerequisites, empty_reply};
use super::substitutions::Substitutions;
use super::{Playback, Progress};
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Decision, Interceptor, PausedRequest, cors};

/// A request's URL and body as they would read in the log, with placeholders for secrets.
struct Redacted {
    url: String,
    body: Vec<u8>,
}

impl Interceptor for Playback {
    fn name(&self) -> &'static str {
        "recording"
    }

    /// Matches a request with a recorded exchange, and holds the request until the response is due.
    fn intercept(
        &self,
        context: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let redacted = redact(context, request);
        let mut progress = self.progress();
        let signature = || Signature::new(&request.method, &redacted.url, &redacted.body);
        if progress.strike_repeat(context, state, request, signature) {
            return Decision::Defer;
        }
        let Some(index) = self.take_exchange(&mut progress, &request.method, &redacted) else {
            return progress.intercept_unrecorded(state, request);
        };
        progress.note_match(index, signature);
        let arrival = progress.exchanges.all[index].arrival;
        // A navigation that came to nothing must end, or the tab would answer no more calls.
        if request.resource_type == "Document" && arrival.is_none() {
            return Decision::Fail(NetworkError::Aborted);
        }
        let is_beyond_limit =
            arrival.is_none_or(|arrival| arrival.before > progress.segment.release_limit_seq);
        let substitutions =
            self.learn_substitutions(&mut progress, index, &request.headers, &redacted);
        progress.held.push(HeldRequest {
            ticket: request.ticket.clone(),
            exchange: index,
            url: request.url.clone(),
            substitutions,
        });
        self.release(context, state, &mut progress, Prerequisites::Required);

        let network_id = &request.ticket.network_id;
        let last_held = progress.held.last();
        let is_still_held = last_held.is_some_and(|held| held.ticket.network_id == *network_id);
        // The response may wait for a write by a timer, and that timer is fired only once the network is quiet.
        let waits_for_page = request.is_data() || self.order.is_ahead(index, progress.events_done);
        if is_still_held && (is_beyond_limit || waits_for_page) {
            state.network.stop_awaiting(network_id);
        }
        Decision::Defer
    }
}

impl Playback {
    /// Picks the recorded exchange for a request, and marks it as used.
    fn take_exchange(
        &self,
        progress: &mut Progress,
        method: &str,
        new: &Redacted,
    ) -> Option<usize> {
        let input_range = self.segments.input_range(&progress.segment);
        let url = progress.substitutions.undo(new.url.as_bytes());
        let body = progress.substitutions.undo(&new.body);
        let request = NewRequest::new(method, &String::from_utf8_lossy(&url), &body);
        progress.exchanges.take(&request, &input_range)
    }

    /// Finds the values in which a request differs from the recorded one, and keeps the distinctive ones for later
    /// responses.
    fn learn_substitutions(
        &self,
        progress: &mut Progress,
        exchange: usize,
        new_headers: &[Header],
        new: &Redacted,
    ) -> Substitutions {
        let recorded: &Request = &progress.exchanges.all[exchange].request;
        let mut substitutions = Substitutions::default();
        substitutions.learn_from_url(&recorded.url, &new.url);
        substitutions.learn_from_headers(&recorded.headers, new_headers);
        match self.body(recorded.body) {
            Ok(recorded_body) => substitutions.learn_from_body(&recorded_body, &new.body),
            Err(error) => progress.error = Some(error),
        }
        progress.substitutions.merge_distinctive(&substitutions);
        substitutions
    }
}

/// The last interceptor of a replay's chain. It fails what nothing else has answered, and lists it for the report.
pub(super) struct Unanswered {
    pub playback: Arc<Playback>,
}

impl Interceptor for Unanswered {
    fn name(&self) -> &'static str {
        "not in the recording"
    }

    fn intercept(
        &self,
        _: &Arc<BrowserContext>,
        _: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        // Whether the browser sends a CORS preflight depends on its cache, so the recording may lack one.
        if cors::preflight_method(&request.headers).is_some() {
            return Decision::Answer(empty_reply(204, cors::allow_preflight(&request.headers)));
        }
        let is_icon = request.resource_type == "Other" && request.url.ends_with("/favicon.ico");
        let is_download = !request.is_data()
            && request.method == "GET"
            && self.playback.downloads.contains(path_of(&request.url));
        if !is_icon && !is_download {
            let description = format!("{} {}", request.method, request.url);
            self.playback.progress().unanswered.push(description);
        }
        Decision::Fail(NetworkError::ConnectionFailed)
    }
}

fn redact(context: &BrowserContext, request: &PausedRequest) -> Redacted {
    let mut secrets = context.feed.recorder.secrets();
    let content_type = header(&request.headers, "content-type").unwrap_or("");
    let body = secrets.scrub_body(content_type, &request.body, true);
    let url = secrets.scrub_url(&request.url);
    Redacted {
        url: secrets.redact_text(&url).into_owned(),
        body: secrets.redact_bytes(&body).into_owned(),
    }
}
