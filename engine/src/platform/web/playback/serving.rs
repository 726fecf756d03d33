//! Hands the browser the recorded responses and messages that are due.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Hash, Header, Response, ResponseSource, Result};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::debug;

use super::channels::{FakeChannel, ServerEvent};
use super::echoes::Echoes;
use super::{Playback, Progress, cookies};
use crate::platform::web::browser_context::{BrowserContext, Realm, State};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Reply, Ticket};
use crate::platform::web::reports::{ChannelEvent, ChannelReport};

/// A paused request whose answer is not due yet.
pub(super) struct HeldRequest {
    pub ticket: Ticket,
    /// The position of its answer in `Answers::all`.
    pub answer: usize,
    pub url: String,
    /// The values in which it differs from the recorded request.
    pub echoes: Echoes,
}

/// Whether a response or a message waits for what the page sent before it in the recording.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Release {
    Normal,
    /// It no longer waits, since the page may never send that again, as with a heartbeat.
    Forced,
}

/// An event for a fake channel of `page/channels.js`.
#[derive(Serialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
enum Delivery {
    /// Holds the socket's subprotocol.
    Open(String),
    Text(String),
    /// Holds the message in Base64.
    Binary(String),
    Close,
    Error,
}

impl Playback {
    /// Lets through what is due and takes no turn, or has missed its turn. For `is_forced`, see [`Release::Forced`].
    pub(in crate::platform::web) fn release_due(
        &self,
        context: &BrowserContext,
        state: &mut State,
        is_forced: bool,
    ) {
        let release = if is_forced {
            Release::Forced
        } else {
            Release::Normal
        };
        self.release(context, state, &mut self.progress(), release);
    }

    /// Does the same as [`Self::release_due`], and says whether anything was let through.
    pub(super) fn release(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        release: Release,
    ) -> bool {
        let has_served = self.release_responses(context, state, progress, release);
        let has_delivered = self.release_messages(context, progress, release);
        has_served || has_delivered
    }

    fn release_responses(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        release: Release,
    ) -> bool {
        let epoch = self.windows.epoch(&progress.window);
        let is_due = |held: &mut HeldRequest| {
            let answer = &progress.answers.all[held.answer];
            let Some(arrival) = answer.arrival else {
                return false;
            };
            if progress.blocking_urls.contains(&held.url) {
                return true;
            }
            let is_within_horizon = arrival.before <= progress.window.horizon;
            let waits_for_turn = self.order.is_ahead(held.answer, progress.turns_taken);
            let waits_for_write = release == Release::Normal
                && !progress
                    .answers
                    .has_happened(answer.preceding_write, &epoch);
            is_within_horizon && !waits_for_turn && !waits_for_write
        };
        let due = progress.held.extract_if(.., is_due).collect();
        self.serve_all(context, state, progress, due)
    }

    fn release_messages(
        &self,
        context: &BrowserContext,
        progress: &mut Progress,
        release: Release,
    ) -> bool {
        let epoch = self.windows.epoch(&progress.window);
        // A message must not overtake a turn that is still to come.
        let mut limit = progress.window.horizon;
        if let Some(next_turn) = self.order.turns.get(progress.turns_taken) {
            limit = limit.min(next_turn.arrival.before.saturating_sub(1));
        }
        let due = progress
            .channels
            .due(limit, &epoch, &progress.answers, release);
        let mut has_delivered = false;
        for (channel, seq) in due {
            if let Some((realm, arguments)) = self.next_deliveries(progress, channel, seq) {
                context.notify(&realm, "deliver", &arguments);
                has_delivered = true;
            }
        }
        has_delivered
    }

    /// Lets through, out of turn, the data responses whose headers had arrived by this position of the log.
    /// Says whether there were any.
    pub(super) fn release_begun(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        seq: u64,
    ) -> bool {
        let had_begun = |held: &mut HeldRequest| {
            let answer = &progress.answers.all[held.answer];
            let timing = answer.timing();
            answer.is_data() && timing.is_some_and(|timing| timing.headers.before <= seq)
        };
        let begun = progress.held.extract_if(.., had_begun).collect();
        self.serve_all(context, state, progress, begun)
    }

    /// Serves the requests in order, and says whether there were any.
    fn serve_all(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        requests: Vec<HeldRequest>,
    ) -> bool {
        let has_any = !requests.is_empty();
        for held in requests {
            self.serve(context, state, progress, held);
        }
        has_any
    }

    /// Gives a held request its recorded response, or fails it if there is none to give.
    pub(super) fn serve(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        held: HeldRequest,
    ) {
        let ticket = &held.ticket;
        let is_blocking = progress.blocking_urls.remove(&held.url);
        let answer = &progress.answers.all[held.answer];
        let Some(response) = &answer.response else {
            ticket.fail(context, NetworkError::ConnectionFailed);
            return;
        };
        if let Some(reason) = response.missing_body()
            && answer.is_needed()
        {
            debug!("a request cannot be answered, since its body was not recorded");
            let request = &answer.request;
            progress.unanswered.push(format!(
                "{} {} (its body was not recorded, because {reason})",
                request.method, request.url
            ));
            if request.top_level {
                // A tab that cannot load would end the run before the request is reported.
                ticket.answer(context, state, empty_reply(502, Vec::new()));
            } else {
                ticket.fail(context, NetworkError::ConnectionFailed);
            }
            return;
        }
        let mut reply = match self.recorded_reply(response) {
            Ok(reply) => reply,
            Err(error) => {
                progress.error.get_or_insert(error);
                ticket.fail(context, NetworkError::ConnectionFailed);
                return;
            }
        };

        let arrived_ms = self.wall_ms(answer.arrival.unwrap_or_default().at_ms);
        let expiries = cookies::keep_lifetimes(&mut reply.headers, arrived_ms);
        progress.cookie_expiries_ms.extend(expiries);
        held.echoes.apply_to(&mut reply);
        if answer.is_data() || answer.request.resource == "document" {
            progress.echoes.apply_to(&mut reply);
        }
        if answer.is_stream() && !answer.is_from_worker() && !is_blocking {
            progress
                .streams
                .open(context, state, held.answer, answer, &mut reply);
        }
        ticket.answer(context, state, reply);
    }

    /// Answers a synchronous request as soon as it is made, since the page is blocked until then.
    pub(in crate::platform::web) fn unblock(
        &self,
        context: &BrowserContext,
        state: &mut State,
        url: String,
    ) {
        let mut progress = self.progress();
        progress.blocking_urls.insert(url);
        self.release(context, state, &mut progress, Release::Normal);
    }

    /// Notes that a page opened a fake channel or sent a message on one, and delivers whatever waited for that.
    pub(in crate::platform::web) fn handle_channel_report(
        &self,
        context: &BrowserContext,
        state: &mut State,
        realm: Realm,
        report: ChannelReport,
    ) {
        let mut progress = self.progress();
        let fake = FakeChannel {
            realm,
            id: report.id,
        };
        if report.event == ChannelEvent::Sent {
            let text = report.text.unwrap_or_default();
            let mut secrets = context.feed.recorder.secrets();
            let scrubbed = secrets.scrub_body("", text.as_bytes(), true);
            let redacted = secrets.redact_bytes(&scrubbed);
            drop(secrets);
            if let Some(echoes) = progress.channels.note_sent(&self.run, &fake, &redacted) {
                progress.echoes.adopt_lasting(&echoes);
            }
        } else {
            let url = context.feed.recorder.secrets().scrub_url(&report.url);
            let is_recorded = progress.channels.open(fake, &report.resource, &url);
            if !is_recorded && report.event == ChannelEvent::Opened {
                let description = format!("{} {url}", report.resource);
                progress.unanswered.push(description);
            }
        }
        self.release(context, state, &mut progress, Release::Normal);
    }

    /// Takes what a channel had got by this position of the log, as the arguments of the page's `deliver`.
    pub(super) fn next_deliveries(
        &self,
        progress: &mut Progress,
        channel: usize,
        seq: u64,
    ) -> Option<(Realm, Value)> {
        let (fake, events) = progress.channels.take(channel, seq)?;
        let mut deliveries = Vec::new();
        for event in events {
            match self.delivery(progress, channel, event) {
                Ok(delivery) => deliveries.push(delivery),
                Err(error) => {
                    progress.error = Some(error);
                    return None;
                }
            }
        }
        Some((fake.realm, json!([fake.id, deliveries])))
    }

    fn delivery(
        &self,
        progress: &Progress,
        channel: usize,
        event: ServerEvent,
    ) -> Result<Delivery> {
        let delivery = match event {
            ServerEvent::Open { protocol } => Delivery::Open(protocol),
            ServerEvent::Binary(hash) => Delivery::Binary(STANDARD.encode(self.body(hash)?)),
            ServerEvent::Text(hash) => {
                let recorded = self.body(hash)?;
                let text = progress.channels.echoes(channel).apply(&recorded);
                let text = progress.echoes.apply(&text);
                Delivery::Text(String::from_utf8_lossy(&text).into_owned())
            }
            ServerEvent::Close => Delivery::Close,
            ServerEvent::Error => Delivery::Error,
        };
        Ok(delivery)
    }

    /// Reads a recorded body. An empty body has no hash.
    pub(super) fn body(&self, hash: Option<Hash>) -> Result<Vec<u8>> {
        match hash {
            Some(hash) => self.run.blob(hash),
            None => Ok(Vec::new()),
        }
    }

    /// A recorded response as a reply. Its headers stay as recorded, since apps print them, except for a charset that
    /// would now mislead the browser.
    fn recorded_reply(&self, response: &Response) -> Result<Reply> {
        let mut reply = empty_reply(response.status, response.headers.clone());
        reply.body = self.body(response.body)?;
        if response.utf8 && !reply.body.is_ascii() {
            declare_utf8(&mut reply.headers);
        }
        Ok(reply)
    }
}

/// Corrects the content type of a body that the browser decoded before it was stored.
fn declare_utf8(headers: &mut [Header]) {
    for Header(name, value) in headers {
        if !name.eq_ignore_ascii_case("content-type") {
            continue;
        }
        let content_type = value.to_ascii_lowercase();
        let is_utf8 = content_type.contains("utf-8") || content_type.contains("json");
        if !is_utf8 {
            let media_type = value.split(';').next().unwrap_or_default();
            *value = format!("{media_type}; charset=utf-8");
        }
    }
}

/// A reply from the recording that has no body.
pub(super) fn empty_reply(status: u16, headers: Vec<Header>) -> Reply {
    Reply {
        source: ResponseSource::Log,
        status,
        headers,
        body: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoded_body_is_declared_as_utf8_unless_it_already_is() {
        let declared = |content_type: &str| {
            let mut headers = [Header("Content-Type".into(), content_type.into())];
            declare_utf8(&mut headers);
            headers[0].1.clone()
        };
        assert_eq!(
            declared("text/html; charset=latin1"),
            "text/html; charset=utf-8"
        );
        assert_eq!(declared("application/json"), "application/json");
    }
}
