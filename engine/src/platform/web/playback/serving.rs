//! Hands the browser what the recording holds.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Hash, Header, Piece, Response, ResponseSource, Result, header};
use serde::Serialize;
use serde_json::{Value, json};

use super::answers::{Question, path_of};
use super::channels::Happening;
use super::echoes::Echoes;
use super::{Playback, Progress, cookies};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Decision, Interceptor, PausedRequest, Reply, Ticket};
use crate::platform::web::reports::{ChannelEvent, ChannelReport};
use crate::platform::web::tabs::{BrowserContext, Realm, State};

/// Tells `page/streams.js` that a body is to be read piece by piece.
const STREAM_HEADER: &str = "x-retap-stream";

pub(super) struct Held {
    pub ticket: Ticket,
    pub answer: usize,
    url: String,
    echoes: Echoes,
}

/// The page has the whole body from the start, and is told how much of it has arrived.
pub(super) struct Stream {
    id: usize,
    pieces: Vec<StreamPiece>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum StreamPiece {
    Data { end: usize },
    Close,
    Error,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
enum Delivery {
    Open(String),
    Text(String),
    Binary(String),
    Close,
    Error,
}

impl Interceptor for Playback {
    fn intercept(
        &self,
        tabs: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let (url, body) = as_logged(tabs, request);
        let mut progress = self.progress();
        let epoch = self.windows.epoch(&progress.window);
        let recorded_url = progress.echoes.undo(url.as_bytes());
        let question = Question::new(
            &request.method,
            &String::from_utf8_lossy(&recorded_url),
            &progress.echoes.undo(&body),
        );
        let Some(index) = progress.answers.take(&question, &epoch) else {
            return Decision::Pass;
        };
        let answer = &progress.answers.all[index];
        // A navigation that came to nothing must end, or the tab would answer no more calls.
        if request.resource_type == "Document" && answer.arrival.is_none() {
            return Decision::Fail(NetworkError::Aborted);
        }
        let is_late = answer
            .arrival
            .is_none_or(|arrival| arrival.before > progress.window.horizon);
        let mut echoes = Echoes::default();
        echoes.learn_from_url(&answer.request.url, &url);
        echoes.learn_from_headers(&answer.request.headers, &request.headers);
        match self.body(answer.request.body) {
            Ok(recorded) => echoes.learn_from_body(&recorded, &body),
            Err(damage) => progress.error = Some(damage),
        }
        progress.echoes.adopt_lasting(&echoes);
        progress.held.push(Held {
            ticket: request.ticket.clone(),
            answer: index,
            url: request.url.clone(),
            echoes,
        });
        self.release(tabs, state, &mut progress, false);
        let network_id = &request.ticket.network_id;
        let is_held = progress
            .held
            .last()
            .is_some_and(|held| held.ticket.network_id == *network_id);
        // The write that it waits for may be a timer's, which is fired only once the network is quiet.
        let waits_for_page = request.is_data() || self.order.is_ahead(index, progress.turns_taken);
        if is_held && (is_late || waits_for_page) {
            state.network.excuse(network_id);
        }
        Decision::Defer
    }
}

/// The last link of a replay's chain.
pub(super) struct Unanswered(pub Arc<Playback>);

impl Interceptor for Unanswered {
    fn intercept(
        &self,
        _: &Arc<BrowserContext>,
        _: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        // The browser asks this by itself, or not, as its cache decides.
        if let Some(method) = header(&request.headers, "access-control-request-method") {
            return Decision::Answer(preflight(&request.headers, method));
        }
        let is_icon = request.resource_type == "Other" && request.url.ends_with("/favicon.ico");
        let is_download = !request.is_data()
            && request.method == "GET"
            && self.0.downloads.contains(path_of(&request.url));
        if !is_icon && !is_download {
            let what = format!("{} {}", request.method, request.url);
            self.0.progress().unanswered.push(what);
        }
        Decision::Fail(NetworkError::ConnectionFailed)
    }
}

impl Playback {
    /// Lets through what is due and takes no turn, or has missed it.
    pub(in crate::platform::web) fn release_due(
        &self,
        tabs: &BrowserContext,
        state: &mut State,
        impatient: bool,
    ) {
        self.release(tabs, state, &mut self.progress(), impatient);
    }

    pub(super) fn release(
        &self,
        tabs: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        impatient: bool,
    ) -> bool {
        let horizon = progress.window.horizon;
        let epoch = self.windows.epoch(&progress.window);
        let is_due = |held: &mut Held| {
            let answer = &progress.answers.all[held.answer];
            let Some(arrival) = answer.arrival else {
                return false;
            };
            progress.blocking.contains(&held.url)
                || (arrival.before <= horizon
                    && !self.order.is_ahead(held.answer, progress.turns_taken)
                    && (impatient || progress.answers.has_happened(answer.follows, &epoch)))
        };
        let due: Vec<Held> = progress.held.extract_if(.., is_due).collect();
        let mut released = !due.is_empty();
        for held in due {
            self.serve(tabs, state, progress, held);
        }
        let next_turn = self.order.turns.get(progress.turns_taken);
        let passed = next_turn.map_or(u64::MAX, |turn| turn.arrival.before.saturating_sub(1));
        let due = progress
            .channels
            .due(horizon.min(passed), &epoch, &progress.answers, impatient);
        for (channel, seq) in due {
            if let Some((realm, arguments)) = self.next_deliveries(progress, channel, seq) {
                tabs.notify(&realm, "deliver", arguments);
                released = true;
            }
        }
        released
    }

    /// Lets through, out of turn, the responses whose headers had arrived by this position of the log.
    pub(super) fn release_begun(
        &self,
        tabs: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        seq: u64,
    ) -> bool {
        let had_begun = |held: &mut Held| {
            let answer = &progress.answers.all[held.answer];
            answer.is_data()
                && answer
                    .timing()
                    .is_some_and(|timing| timing.headers.before <= seq)
        };
        let begun: Vec<Held> = progress.held.extract_if(.., had_begun).collect();
        let released = !begun.is_empty();
        for held in begun {
            self.serve(tabs, state, progress, held);
        }
        released
    }

    pub(super) fn serve(
        &self,
        tabs: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        held: Held,
    ) {
        let is_blocking = progress.blocking.remove(&held.url);
        let answer = &progress.answers.all[held.answer];
        let Some(response) = answer.response.clone() else {
            return held.ticket.fail(tabs, NetworkError::ConnectionFailed);
        };
        if let Some(reason) = response.missing_body()
            && answer.is_needed()
        {
            let what = format!("{} {}", answer.request.method, answer.request.url);
            let what = format!("{what} (its body was not recorded, because {reason})");
            progress.unanswered.push(what);
            // A tab that cannot load would end the run before the request is named.
            if answer.request.top_level {
                return held
                    .ticket
                    .answer(tabs, state, plain_reply(502, Vec::new()));
            }
            return held.ticket.fail(tabs, NetworkError::ConnectionFailed);
        }
        let is_stream = answer.is_stream() && !answer.is_from_worker() && !is_blocking;
        let mut reply = match self.recorded(&response) {
            Ok(reply) => reply,
            Err(damage) => {
                progress.error.get_or_insert(damage);
                return held.ticket.fail(tabs, NetworkError::ConnectionFailed);
            }
        };
        let arrived_ms = self.wall_ms(answer.arrival.unwrap_or_default().at_ms);
        let expiries = cookies::keep_lifetimes(&mut reply.headers, arrived_ms);
        progress.cookie_expiries_ms.extend(expiries);
        held.echoes.apply_to(&mut reply);
        if answer.is_data() || answer.request.resource == "document" {
            progress.echoes.apply_to(&mut reply);
        }
        if is_stream {
            self.open_stream(tabs, state, progress, held.answer, &mut reply);
        }
        held.ticket.answer(tabs, state, reply);
    }

    fn open_stream(
        &self,
        tabs: &BrowserContext,
        state: &State,
        progress: &mut Progress,
        index: usize,
        reply: &mut Reply,
    ) {
        let answer = &progress.answers.all[index];
        let Some(timing) = answer.timing() else {
            return;
        };
        let ends = Piece::ends(&timing.pieces, &reply.body).into_iter();
        let mut pieces: Vec<_> = ends.map(|end| StreamPiece::Data { end }).collect();
        if timing.end.is_some() {
            pieces.push(if answer.has_failed {
                StreamPiece::Error
            } else {
                StreamPiece::Close
            });
        }
        progress.streams_opened += 1;
        let id = progress.streams_opened;
        reply
            .headers
            .push(Header(STREAM_HEADER.into(), id.to_string()));
        let exposed = Header("access-control-expose-headers".into(), STREAM_HEADER.into());
        reply.headers.push(exposed);
        // The turns of a stream that the page asked for late are over.
        for piece in pieces.iter().take(answer.pieces_given) {
            tabs.notify_all(state, "feedStream", &json!([id, piece]));
        }
        progress.streams.insert(index, Stream { id, pieces });
    }

    /// Gives the answer's next piece to the page that reads it, if one does.
    pub(super) fn feed_stream(
        &self,
        tabs: &BrowserContext,
        state: &State,
        progress: &mut Progress,
        answer: usize,
    ) {
        let given = &mut progress.answers.all[answer].pieces_given;
        if let Some(stream) = progress.streams.get(&answer)
            && let Some(piece) = stream.pieces.get(*given)
        {
            tabs.notify_all(state, "feedStream", &json!([stream.id, piece]));
        }
        *given += 1;
    }

    /// A page is about to stand still until this request is answered.
    pub(in crate::platform::web) fn blocked_on(
        &self,
        tabs: &BrowserContext,
        state: &mut State,
        url: String,
    ) {
        let mut progress = self.progress();
        progress.blocking.insert(url);
        self.release(tabs, state, &mut progress, false);
    }

    /// A stand-in channel was opened or spoken on.
    pub(in crate::platform::web) fn channel_used(
        &self,
        tabs: &BrowserContext,
        state: &mut State,
        realm: Realm,
        report: ChannelReport,
    ) {
        let mut progress = self.progress();
        let player = (realm, report.id);
        if report.event == ChannelEvent::Sent {
            let text = report.text.unwrap_or_default();
            let mut secrets = tabs.feed.recorder.secrets();
            let scrubbed = secrets.scrub_body("", text.as_bytes(), true);
            let logged = secrets.redact_bytes(&scrubbed);
            drop(secrets);
            if let Some(echoes) = progress.channels.note_sent(&self.run, &player, &logged) {
                progress.echoes.adopt_lasting(&echoes);
            }
        } else {
            let url = tabs.feed.recorder.secrets().scrub_url(&report.url);
            let is_known = progress.channels.open(player, &report.resource, &url);
            if !is_known && report.event == ChannelEvent::Opened {
                progress
                    .unanswered
                    .push(format!("{} {url}", report.resource));
            }
        }
        self.release(tabs, state, &mut progress, false);
    }

    /// Takes what a channel had got by this position of the log, as the arguments of the page's `deliver`.
    pub(super) fn next_deliveries(
        &self,
        progress: &mut Progress,
        channel: usize,
        seq: u64,
    ) -> Option<(Realm, Value)> {
        let ((realm, id), happenings) = progress.channels.take(channel, seq)?;
        let own_echoes = progress.channels.echoes(channel);
        let delivery = |happening| {
            Ok(match happening {
                Happening::Open { protocol } => Delivery::Open(protocol),
                Happening::Binary(body) => Delivery::Binary(STANDARD.encode(self.body(body)?)),
                Happening::Text(body) => {
                    let text = progress.echoes.apply(&own_echoes.apply(&self.body(body)?));
                    Delivery::Text(String::from_utf8_lossy(&text).into_owned())
                }
                Happening::Close => Delivery::Close,
                Happening::Error => Delivery::Error,
            })
        };
        let batch: Result<Vec<_>> = happenings.into_iter().map(delivery).collect();
        match batch {
            Ok(batch) => Some((realm, json!([id, batch]))),
            Err(damage) => {
                progress.error = Some(damage);
                None
            }
        }
    }

    fn body(&self, hash: Option<Hash>) -> Result<Vec<u8>> {
        hash.map_or(Ok(Vec::new()), |hash| self.run.blob(hash))
    }

    /// The headers stay as recorded, since apps print them, but for what would now mislead the browser.
    fn recorded(&self, response: &Response) -> Result<Reply> {
        let body = self.body(response.body)?;
        let mut headers = response.headers.clone();
        for Header(name, value) in &mut headers {
            let lowered = value.to_ascii_lowercase();
            if name.eq_ignore_ascii_case("content-type")
                && response.utf8
                && !body.is_ascii()
                && !lowered.contains("utf-8")
                && !lowered.contains("json")
            {
                let media_type = value.split(';').next().unwrap_or_default();
                *value = format!("{media_type}; charset=utf-8");
            }
        }
        Ok(Reply {
            body,
            ..plain_reply(response.status, headers)
        })
    }
}

/// A request's URL and body as they would read in the log.
fn as_logged(tabs: &BrowserContext, request: &PausedRequest) -> (String, Vec<u8>) {
    let mut secrets = tabs.feed.recorder.secrets();
    let content_type = header(&request.headers, "content-type").unwrap_or("");
    let body = secrets.scrub_body(content_type, &request.body, true);
    let url = secrets.scrub_url(&request.url);
    (
        secrets.redact_text(&url).into_owned(),
        secrets.redact_bytes(&body).into_owned(),
    )
}

fn plain_reply(status: u16, headers: Vec<Header>) -> Reply {
    Reply {
        source: ResponseSource::Log,
        status,
        headers,
        body: Vec::new(),
    }
}

fn preflight(request: &[Header], method: &str) -> Reply {
    let asked = |name| header(request, name).unwrap_or("*");
    let allowed = [
        ("origin", asked("origin")),
        ("methods", method),
        ("headers", asked("access-control-request-headers")),
        ("credentials", "true"),
    ];
    let headers = allowed
        .map(|(what, value)| Header(format!("access-control-allow-{what}"), value.to_owned()));
    plain_reply(204, headers.into())
}
