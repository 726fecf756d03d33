//! Sends the browser the recorded responses and messages that are due.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Hash, Header, Response, ResponseSource, Result};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::debug;

use super::channels::{FakeChannel, ServerEvent};
use super::substitutions::Substitutions;
use super::{Playback, Progress, cookies};
use crate::platform::web::browser_context::{BrowserContext, Realm, State};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Reply, Ticket};
use crate::platform::web::reports::{ChannelEvent, ChannelReport};

/// A paused request whose response is not due yet.
pub(super) struct HeldRequest {
    pub ticket: Ticket,
    /// The position of its exchange in `RecordedExchanges::all`.
    pub exchange: usize,
    pub url: String,
    /// The values in which it differs from the recorded request.
    pub substitutions: Substitutions,
}

/// Whether a response or a message waits for the writes and messages that the page sent before it in the recording.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prerequisites {
    Required,
    /// The page may never send them again, as with a heartbeat.
    Ignored,
}

/// An event for a fake channel of `page/channels.js`.
#[derive(Serialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
enum FakeChannelEvent {
    /// Holds the socket's subprotocol.
    Open(String),
    Text(String),
    /// Holds the message in Base64.
    Binary(String),
    Close,
    Error,
}

impl Playback {
    /// Releases what is due and is not left to the scheduler: it is no page event, or its event was skipped.
    pub(in crate::platform::web) fn release_due(
        &self,
        context: &BrowserContext,
        state: &mut State,
        ignores_prerequisites: bool,
    ) {
        let prerequisites = if ignores_prerequisites {
            Prerequisites::Ignored
        } else {
            Prerequisites::Required
        };
        self.release(context, state, &mut self.progress(), prerequisites);
    }

    /// Does the same as [`Self::release_due`], and says whether anything was released.
    pub(super) fn release(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        prerequisites: Prerequisites,
    ) -> bool {
        let has_served = self.release_responses(context, state, progress, prerequisites);
        let has_delivered = self.release_messages(context, progress, prerequisites);
        has_served || has_delivered
    }

    fn release_responses(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        prerequisites: Prerequisites,
    ) -> bool {
        let input_range = self.segments.input_range(&progress.segment);
        let is_due = |held: &mut HeldRequest| {
            let exchange = &progress.exchanges.all[held.exchange];
            let Some(arrival) = exchange.arrival else {
                return false;
            };
            if progress.blocking_urls.contains(&held.url) {
                return true;
            }
            // A client may have begun its next step before the navigation did, but a tab without its document is stuck.
            let is_clients_page = self.client.is_some() && exchange.request.top_level;
            let is_within_limit =
                is_clients_page || arrival.before <= progress.segment.release_limit_seq;
            let waits_for_scheduler = self.order.is_ahead(held.exchange, progress.events_done);
            let waits_for_write = prerequisites == Prerequisites::Required
                && !progress
                    .exchanges
                    .has_happened(exchange.preceding_write, &input_range);
            is_within_limit && !waits_for_scheduler && !waits_for_write
        };
        let due = progress.held.extract_if(.., is_due).collect();
        self.serve_all(context, state, progress, due)
    }

    fn release_messages(
        &self,
        context: &BrowserContext,
        progress: &mut Progress,
        prerequisites: Prerequisites,
    ) -> bool {
        let input_range = self.segments.input_range(&progress.segment);
        // A message must not overtake a page event that is still to come.
        let mut limit = progress.segment.release_limit_seq;
        if let Some(next_event) = self.order.events.get(progress.events_done) {
            limit = limit.min(next_event.arrival.before.saturating_sub(1));
        }
        let due = progress
            .channels
            .due(limit, &input_range, &progress.exchanges, prerequisites);
        let mut has_delivered = false;
        for (channel, seq) in due {
            if let Some((realm, arguments)) = self.take_channel_events(progress, channel, seq) {
                context.notify(&realm, "deliver", &arguments);
                has_delivered = true;
            }
        }
        has_delivered
    }

    /// Releases, out of order, the data responses whose headers had arrived by this position of the log.
    /// Says whether there were any.
    pub(super) fn release_begun(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        seq: u64,
    ) -> bool {
        let had_begun = |held: &mut HeldRequest| {
            let exchange = &progress.exchanges.all[held.exchange];
            let timing = exchange.timing();
            exchange.is_data() && timing.is_some_and(|timing| timing.headers.before <= seq)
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
        let Some(held) = progress.apply_fault(context, state, held) else {
            return;
        };
        let ticket = &held.ticket;
        let is_blocking = progress.blocking_urls.remove(&held.url);
        let exchange = &progress.exchanges.all[held.exchange];
        let Some(response) = &exchange.response else {
            if exchange.is_stubbed {
                ticket.fail_as_stub(context, state);
            } else {
                ticket.fail(context, NetworkError::ConnectionFailed);
            }
            return;
        };
        if let Some(reason) = response.missing_body()
            && exchange.is_needed()
        {
            debug!("a request cannot be answered, since its body was not recorded");
            let request = &exchange.request;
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

        let arrived_ms = self.wall_ms(exchange.arrival.unwrap_or_default().at_ms);
        let expiries = cookies::keep_lifetimes(&mut reply.headers, arrived_ms);
        progress.cookie_expiries_ms.extend(expiries);
        held.substitutions.apply_to(&mut reply);
        if exchange.is_data() || exchange.request.resource == "document" {
            progress.substitutions.apply_to(&mut reply);
        }
        if exchange.is_stream() && !exchange.is_from_worker() && !is_blocking {
            progress
                .streams
                .open(context, state, held.exchange, exchange, &mut reply);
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
        self.release(context, state, &mut progress, Prerequisites::Required);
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
            if let Some(substitutions) = progress.channels.note_sent(&self.run, &fake, &redacted) {
                progress.substitutions.merge_distinctive(&substitutions);
            }
        } else {
            let url = context.feed.recorder.secrets().scrub_url(&report.url);
            let is_by_browser = report.event == ChannelEvent::Reopened;
            if progress.refuse_reconnection(context, &fake, &url, is_by_browser) {
                return;
            }
            let is_recorded = progress.channels.open(fake, &report.resource, &url);
            if !is_recorded && report.event == ChannelEvent::Opened {
                let description = format!("{} {url}", report.resource);
                progress.unanswered.push(description);
            }
        }
        self.release(context, state, &mut progress, Prerequisites::Required);
    }

    /// Takes what a channel had got by this position of the log, as the arguments of the page's `deliver`.
    pub(super) fn take_channel_events(
        &self,
        progress: &mut Progress,
        channel: usize,
        seq: u64,
    ) -> Option<(Realm, Value)> {
        let is_muted = progress.is_muted(channel);
        let (fake, events) = progress.channels.take(channel, seq)?;
        if is_muted {
            return None;
        }
        let mut fake_events = Vec::new();
        for event in events {
            match self.fake_event(progress, channel, event) {
                Ok(fake_event) => fake_events.push(fake_event),
                Err(error) => {
                    progress.error = Some(error);
                    return None;
                }
            }
        }
        Some((fake.realm, json!([fake.id, fake_events])))
    }

    fn fake_event(
        &self,
        progress: &Progress,
        channel: usize,
        event: ServerEvent,
    ) -> Result<FakeChannelEvent> {
        let fake_event = match event {
            ServerEvent::Open { protocol } => FakeChannelEvent::Open(protocol),
            ServerEvent::Binary(hash) => {
                FakeChannelEvent::Binary(STANDARD.encode(self.body(hash)?))
            }
            ServerEvent::Text(hash) => {
                let recorded = self.body(hash)?;
                let text = progress.channels.substitutions(channel).apply(&recorded);
                let text = progress.substitutions.apply(&text);
                FakeChannelEvent::Text(String::from_utf8_lossy(&text).into_owned())
            }
            ServerEvent::Close => FakeChannelEvent::Close,
            ServerEvent::Error => FakeChannelEvent::Error,
        };
        Ok(fake_event)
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
        if response.served_by == ResponseSource::Stub {
            reply.source = ResponseSource::Stub;
        }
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
