//! Lists the requests of a recording that a fault can be tried on.

use retap_engine::platform::web::changes_data;
use retap_engine::screen::page::decoded;
use retap_store::{EventKind, Exchange, MessageDirection, Response, Result, Signal, Timeline};
use url::Url;

use super::lazy_scripts;
use super::names::RequestName;
use super::recording::{Recording, text_of};
use super::symptoms::words;

/// A data request, a lazily loaded script, a socket or an event stream that was answered.
pub(super) struct Candidate<'a> {
    pub exchange: &'a Exchange<'a>,
    pub response: &'a Response,
    pub name: RequestName,
    pub body: String,
    /// For a socket: the page sent a message on it after a later action.
    pub is_write: bool,
    /// The typed texts that the request or that message holds.
    pub carried_texts: Vec<String>,
    /// The interactions in which the request or that message was sent, and in which the response came.
    pub sent_in: usize,
    pub answered_in: usize,
    /// The position of the log at which the response began to arrive.
    pub arrival: u64,
}

/// Returns the candidates in the order of their interactions.
pub(super) fn of<'a>(
    recording: &Recording,
    timeline: &'a Timeline<'a>,
) -> Result<Vec<Candidate<'a>>> {
    let lazy_scripts = lazy_scripts::positions(recording, timeline)?;
    let surface_count = recording.run.surfaces().count();
    let mut candidates = Vec::new();
    for exchange in &timeline.exchanges {
        // A bundle from elsewhere may name a surface that it never opened.
        if exchange.sent.surface.unwrap_or_default() as usize >= surface_count {
            continue;
        }
        let is_wanted = match exchange.request.resource.as_str() {
            "fetch" | "xhr" => exchange.request.method != "OPTIONS",
            "script" => lazy_scripts.contains(&exchange.sent.seq),
            "websocket" | "eventsource" => true,
            _ => false,
        };
        if is_wanted && let Some(mut candidate) = Candidate::of(recording, timeline, exchange)? {
            if candidate.is_channel() {
                candidate.move_to_message(recording, timeline)?;
            }
            candidates.push(candidate);
        }
    }
    candidates.sort_by_key(|candidate| candidate.sent_in);
    Ok(candidates)
}

impl<'a> Candidate<'a> {
    fn of(
        recording: &Recording,
        timeline: &Timeline<'_>,
        exchange: &'a Exchange<'a>,
    ) -> Result<Option<Self>> {
        let request = exchange.request;
        let Some(response) = exchange.response else {
            return Ok(None);
        };
        // A service worker answers in a replay as it did in the recording. A redirect's target is a request of its own.
        if response.from_worker || (300..400).contains(&response.status) {
            return Ok(None);
        }
        let body = text_of(&recording.run, request.body)?;
        let name = RequestName::of(request, &body, &recording.run.provenance().target);
        let sent_in = exchange
            .step
            .and_then(|step| recording.interaction_of(step));
        let (Some(name), Some(sent_in), Ok(url)) = (name, sent_in, Url::parse(&request.url)) else {
            return Ok(None);
        };
        let arrival = match &response.timing {
            Some(timing) => timing.headers.before,
            None => exchange.finished.unwrap_or(exchange.sent).seq,
        };
        let answered_in = interaction_at(recording, timeline, arrival).unwrap_or(sent_in);
        let is_write = changes_data(request, &url, &body);
        let mut carried_texts = Vec::new();
        if is_write {
            carried_texts = typed_texts_in(&body, recording, sent_in);
        }
        Ok(Some(Self {
            exchange,
            response,
            name,
            body,
            is_write,
            carried_texts,
            sent_in,
            answered_in: answered_in.max(sent_in),
            arrival,
        }))
    }

    /// A socket is missed most when the user needs it, so it drops just before an action that sends a message on it.
    fn move_to_message(&mut self, recording: &Recording, timeline: &Timeline<'_>) -> Result<()> {
        let opened_in = self.answered_in;
        self.sent_in = opened_in;
        for event in recording.run.events() {
            if let EventKind::Signal(Signal::Message(message)) = &event.kind
                && message.direction == MessageDirection::Sent
                && message.request == self.exchange.request.request
                && event.surface == self.exchange.sent.surface
                && let Some(interaction) = interaction_at(recording, timeline, event.seq)
                && interaction > opened_in
            {
                let text = text_of(&recording.run, message.body)?;
                self.carried_texts = typed_texts_in(&text, recording, interaction);
                let has_typed_text = !self.carried_texts.is_empty();
                if has_typed_text || !self.is_write {
                    self.sent_in = interaction;
                    self.answered_in = interaction;
                    self.is_write = true;
                }
                if has_typed_text {
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn is_data(&self) -> bool {
        ["fetch", "xhr"].contains(&self.exchange.request.resource.as_str())
    }

    pub fn is_script(&self) -> bool {
        self.exchange.request.resource == "script"
    }

    pub fn is_channel(&self) -> bool {
        !self.is_data() && !self.is_script()
    }

    pub fn is_streamed(&self) -> bool {
        let timing = self.response.timing.as_ref();
        timing.is_some_and(|timing| timing.streamed)
    }

    pub fn changes_user_data(&self) -> bool {
        self.is_write && !self.name.is_telemetry
    }
}

/// The interaction that was under way at a position of the log.
fn interaction_at(recording: &Recording, timeline: &Timeline<'_>, seq: u64) -> Option<usize> {
    let steps = &timeline.steps;
    let begun = steps.partition_point(|span| span.events[0].seq < seq);
    recording.interaction_of(begun.checked_sub(1)?)
}

/// The texts that were typed by this interaction and that a body holds.
fn typed_texts_in(body: &str, recording: &Recording, interaction: usize) -> Vec<String> {
    // An escaped line break in JSON must not become part of the word after it.
    let sent_words = words(&decoded(body).replace("\\n", " "));
    let mut texts = recording.typed_texts(interaction);
    texts.retain(|text| words(text).is_subset(&sent_words));
    texts
}
