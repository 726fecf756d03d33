//! Reads one recorded body, for `retap log --body`.

use retap_store::{Error, EventKind, FailureCode, Result, Run, Signal};

/// Returns the body of the event with that `seq`: a request, a response, a socket's message or a file.
pub fn read(run: &Run, seq: u64) -> Result<Vec<u8>> {
    let event = run.events().get(seq as usize);
    if let Some(hash) = event.and_then(|event| event.kind.network_body()) {
        return run.blob(hash);
    }
    let message = match event.map(|event| &event.kind) {
        None => format!("there is no event {seq} in run {}", run.id()),
        Some(EventKind::Signal(Signal::Response(response))) => match &response.body_omitted {
            Some(reason) => format!("the body of event {seq} was not kept: {reason}"),
            None => format!("event {seq} is a response without a body"),
        },
        Some(_) => format!("event {seq} has no body"),
    };
    let hint = match response_with_body(run, seq) {
        Some(response) => format!("it is a request; for its response, pass --body {response}"),
        None => "`retap log RUN` shows the number to pass beside each event that has one".into(),
    };
    Err(Error::input(FailureCode::BodyNotFound, message).hint(hint))
}

/// Returns the `seq` of the response to the request with that `seq`, if it has a body.
fn response_with_body(run: &Run, request_seq: u64) -> Option<u64> {
    let timeline = run.timeline();
    let mut exchanges = timeline.exchanges.iter();
    let response = exchanges
        .find(|exchange| exchange.sent.seq == request_seq)?
        .finished?;
    response.kind.network_body().map(|_| response.seq)
}

/// Returns the body as text, unless it is binary or not in UTF-8.
pub fn as_text(body: &[u8]) -> Option<&str> {
    str::from_utf8(body)
        .ok()
        .filter(|text| !text.contains('\0'))
}
