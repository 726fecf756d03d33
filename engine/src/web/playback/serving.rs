//! Hands the browser what the recording holds, as it falls due.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Hash, Header, Response, Result, header};
use serde_json::{Value, json};

use super::answers::path_of;
use super::channels::{Happening, Report};
use super::frontend::Fetched;
use super::{Playback, Progress};
use crate::web::network::post_data;
use crate::web::protocol::{RequestPaused, header_list};
use crate::web::tabs::{Realm, State, Tabs};

pub(super) struct Held {
    session: String,
    id: String,
    answer: usize,
}

impl Playback {
    /// Moves on to the step's next input if `takes_input`, sets the pages' clocks, and lets through what is now due.
    pub(in crate::web) fn advance(&self, tabs: &Tabs, state: &State, takes_input: bool) {
        let mut progress = self.progress();
        progress.mark += usize::from(takes_input);
        let (position, horizon) = self.window(&progress);
        let horizon_ms = self.wall_ms(horizon);
        if !takes_input && horizon_ms == progress.clock.horizon_ms {
            return;
        }
        progress.clock.clock_offset_ms = self
            .wall_ms(position)
            .saturating_sub(jiff::Timestamp::now().as_millisecond());
        progress.clock.horizon_ms = horizon_ms;
        tabs.notify_all(
            state,
            "setClock",
            &json!([progress.clock.clock_offset_ms, horizon_ms, !takes_input]),
        );
        // What an input caused must not arrive before it.
        if !takes_input {
            self.release(tabs, &mut progress, false);
        }
    }

    /// Takes back an input that missed.
    pub(in crate::web) fn retreat(&self) {
        let mut progress = self.progress();
        progress.mark = progress.mark.saturating_sub(1);
    }

    /// Lets through what is due; says whether there was any.
    pub(in crate::web) fn release_due(&self, tabs: &Tabs, impatient: bool) -> bool {
        self.release(tabs, &mut self.progress(), impatient)
    }

    fn release(&self, tabs: &Tabs, progress: &mut Progress, impatient: bool) -> bool {
        let (horizon, epoch) = (self.window(progress).1, self.epoch(progress));
        let Progress {
            answers,
            channels,
            held,
            error,
            ..
        } = progress;
        let is_due = |held: &mut Held| {
            let answer = &answers.all[held.answer];
            answer.arrived.is_some_and(|arrived| arrived <= horizon)
                && (impatient || answers.has_happened(answer.follows, &epoch))
        };
        let mut released = false;
        for Held {
            session,
            id,
            answer,
        } in held.extract_if(.., is_due)
        {
            released = true;
            match answers.all[answer]
                .response
                .as_ref()
                .map(|response| self.recorded(response))
                .transpose()
            {
                Ok(Some(fetched)) => fulfil(tabs, &session, &id, fetched),
                outcome => {
                    *error = error.take().or(outcome.err());
                    fail(tabs, &session, &id);
                }
            }
        }
        for (realm, id, happenings) in channels.due(horizon, &epoch, answers, impatient) {
            released = true;
            match happenings
                .into_iter()
                .map(|happening| self.delivery(happening))
                .collect::<Result<Vec<_>>>()
            {
                Ok(batch) => tabs.notify(&realm, "deliver", json!([id, batch])),
                Err(damage) => *error = Some(damage),
            }
        }
        released
    }

    pub(in crate::web) fn request_paused(
        self: &Arc<Self>,
        tabs: &Arc<Tabs>,
        state: &mut State,
        session: &str,
        paused: RequestPaused,
    ) {
        let RequestPaused {
            request_id: id,
            network_id,
            resource_type,
            request,
            ..
        } = paused;
        let headers = header_list(request.headers);
        let is_code = ["Document", "Script", "Stylesheet"].contains(&resource_type.as_str());
        let on_frontend = self
            .frontend
            .as_ref()
            .filter(|_| request.method == "GET")
            .and_then(|it| it.address_of(&request.url));
        let mut progress = self.progress();
        let answer = (!is_code || on_frontend.is_none()).then(|| {
            let (mut secrets, sent) = (
                tabs.feed.recorder.secrets(),
                post_data(&request.post_data_entries),
            );
            let body =
                secrets.scrub_body(header(&headers, "content-type").unwrap_or(""), &sent, true);
            let (url, epoch) = (secrets.scrub_url(&request.url), self.epoch(&progress));
            let body = (!body.is_empty()).then(|| Hash::of(&secrets.conceal_bytes(&body)));
            progress
                .answers
                .take(&request.method, &secrets.conceal_text(&url), body, &epoch)
        });
        let is_data = ["XHR", "Fetch"].contains(&resource_type.as_str());
        match (
            answer.flatten(),
            on_frontend,
            header(&headers, "access-control-request-method"),
        ) {
            // A navigation that came to nothing must end, or the tab would answer no more calls.
            (Some(answer), ..)
                if resource_type == "Document"
                    && progress.answers.all[answer].arrived.is_none() =>
            {
                tabs.connection.tell(
                    Some(session),
                    "Fetch.failRequest",
                    json!({ "requestId": id, "errorReason": "Aborted" }),
                );
            }
            (Some(answer), ..) => {
                let is_late = progress.answers.all[answer]
                    .arrived
                    .is_none_or(|it| it > self.window(&progress).1);
                progress.held.push(Held {
                    session: session.to_owned(),
                    id: id.clone(),
                    answer,
                });
                self.release(tabs, &mut progress, false);
                // The write that it waits for may be a timer's, which is fired only once the network is quiet.
                if is_late || (is_data && progress.held.last().is_some_and(|held| held.id == id)) {
                    state.network.excuse(&network_id);
                }
            }
            (None, Some(address), _) if !is_data => {
                self.fetch_from_frontend(
                    tabs,
                    session,
                    id,
                    address,
                    header(&headers, "accept").unwrap_or("*/*").to_owned(),
                );
            }
            // The browser asks this by itself, or not, as its cache decides.
            (None, _, Some(method)) => fulfil(tabs, session, &id, preflight(&headers, method)),
            (None, ..) => {
                let is_browsers_own =
                    resource_type == "Other" && request.url.ends_with("/favicon.ico");
                let is_expected = is_browsers_own
                    || (!is_data
                        && request.method == "GET"
                        && self.downloads.contains(path_of(&request.url)));
                progress
                    .unanswered
                    .extend((!is_expected).then(|| format!("{} {}", request.method, request.url)));
                fail(tabs, session, &id);
            }
        }
    }

    fn fetch_from_frontend(
        self: &Arc<Self>,
        tabs: &Arc<Tabs>,
        session: &str,
        id: String,
        address: String,
        accept: String,
    ) {
        let (playback, tabs, session) = (Arc::clone(self), Arc::clone(tabs), session.to_owned());
        tokio::task::spawn_blocking(move || {
            match playback
                .frontend
                .as_ref()
                .map(|it| it.fetch(&address, &accept))
            {
                Some(Ok(fetched)) => fulfil(&tabs, &session, &id, fetched),
                outcome => {
                    playback.progress().error = outcome.and_then(Result::err);
                    fail(&tabs, &session, &id);
                }
            }
        });
    }

    /// A stand-in channel was opened or spoken on.
    pub(in crate::web) fn told(&self, tabs: &Tabs, realm: Realm, payload: &str) {
        let Ok(mut report) = serde_json::from_str::<Report>(payload) else {
            return;
        };
        report.url = tabs.feed.recorder.secrets().scrub_url(&report.url);
        let mut progress = self.progress();
        if !progress.channels.note(realm, &report) {
            progress
                .unanswered
                .push(format!("{} {}", report.resource, report.url));
        }
        self.release(tabs, &mut progress, false);
    }

    fn body(&self, hash: Option<Hash>) -> Result<Vec<u8>> {
        hash.map_or(Ok(Vec::new()), |hash| self.run.blob(hash))
    }

    /// The headers stay as recorded, since apps print them, but for what would now mislead the browser.
    fn recorded(&self, response: &Response) -> Result<Fetched> {
        let (body, mut headers) = (self.body(response.body)?, response.headers.clone());
        for Header(name, value) in &mut headers {
            let lowered = value.to_ascii_lowercase();
            if name.eq_ignore_ascii_case("content-type")
                && response.utf8
                && !body.is_ascii()
                && !lowered.contains("utf-8")
                && !lowered.contains("json")
            {
                *value = format!(
                    "{}; charset=utf-8",
                    value.split(';').next().unwrap_or_default()
                );
            }
            // However old the bundle, a cookie that was being set has not expired.
            if name.eq_ignore_ascii_case("set-cookie") && !lowered.contains("1970") {
                let lasting = value
                    .split(';')
                    .filter(|part| !part.trim().to_ascii_lowercase().starts_with("expires="));
                *value = lasting.collect::<Vec<_>>().join(";");
            }
        }
        Ok(Fetched {
            status: response.status,
            headers,
            body,
        })
    }

    fn delivery(&self, happening: Happening) -> Result<Value> {
        let (kind, data) = match happening {
            Happening::Open { protocol } => ("open", protocol),
            Happening::Message { body, binary: true } => {
                ("binary", STANDARD.encode(self.body(body)?))
            }
            Happening::Message {
                body,
                binary: false,
            } => (
                "text",
                String::from_utf8_lossy(&self.body(body)?).into_owned(),
            ),
            Happening::Close => ("close", String::new()),
            Happening::Error => ("error", String::new()),
        };
        Ok(json!({ "type": kind, "data": data }))
    }
}

fn preflight(request: &[Header], method: &str) -> Fetched {
    let asked = |name| header(request, name).unwrap_or("*");
    let allowed = [
        ("origin", asked("origin")),
        ("methods", method),
        ("headers", asked("access-control-request-headers")),
        ("credentials", "true"),
    ];
    let headers = allowed
        .map(|(what, value)| Header(format!("access-control-allow-{what}"), value.to_owned()));
    Fetched {
        status: 204,
        headers: headers.into(),
        body: Vec::new(),
    }
}

fn fulfil(
    tabs: &Tabs,
    session: &str,
    id: &str,
    Fetched {
        status,
        headers,
        body,
    }: Fetched,
) {
    let headers: Vec<_> = headers
        .iter()
        .map(|Header(name, value)| json!({ "name": name, "value": value }))
        .collect();
    let mut params = json!({ "requestId": id, "responseCode": status, "responseHeaders": headers });
    params["body"] = STANDARD.encode(body).into();
    // The browser refuses a status that it has no phrase for.
    if ureq::http::StatusCode::from_u16(status)
        .ok()
        .and_then(|status| status.canonical_reason())
        .is_none()
    {
        params["responsePhrase"] = "Recorded".into();
    }
    tabs.connection
        .tell(Some(session), "Fetch.fulfillRequest", params);
}

fn fail(tabs: &Tabs, session: &str, id: &str) {
    tabs.connection.tell(
        Some(session),
        "Fetch.failRequest",
        json!({ "requestId": id, "errorReason": "ConnectionFailed" }),
    );
}
