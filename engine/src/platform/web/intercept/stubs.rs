//! Answers, delays or fails requests as a script's `stub` steps say.

use std::sync::Arc;

use futures_util::future::join_all;
use retap_store::secrets::Secrets;
use retap_store::{ResponseSource, Stub, StubReply, TextPattern, header};
use tokio::time::{Duration, Instant, timeout};

use super::stub_reply::StubResponse;
use super::{Decision, Interceptor, PausedRequest, Reply, Ticket, cors};
use crate::driver::StubChange;
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::DisableCache;
use crate::platform::web::connection::CallError;
use crate::platform::web::observe::FRAME_TIMEOUT;
use crate::platform::web::reveal;
use crate::screen::patterns;

/// No run waits this long, and a far longer time would overflow the clock.
const MAX_DELAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The link of the chain. The stubs themselves are in the context's state.
pub(in crate::platform::web) struct Stubs;

/// The stubs of a context, the latest last.
#[derive(Default)]
pub(in crate::platform::web) struct StubList {
    stubs: Vec<ActiveStub>,
    is_in_use: bool,
}

struct ActiveStub {
    /// The URL as its step has it, with placeholders.
    written_url: TextPattern,
    url: TextPattern,
    method: Option<String>,
    effect: Effect<StubResponse>,
    delay: Duration,
    times_left: Option<u32>,
}

enum Effect<Response> {
    Answer(Response),
    Fail,
    SendToNetwork,
}

impl ActiveStub {
    fn new(stub: Stub, secrets: &Secrets) -> Result<Self, String> {
        let effect = match &stub.reply {
            StubReply::Response {
                http_status,
                headers,
                content,
            } => Effect::Answer(StubResponse::new(*http_status, headers, content, secrets)?),
            StubReply::Failure => Effect::Fail,
            StubReply::Network => Effect::SendToNetwork,
        };
        Ok(Self {
            url: reveal::pattern(secrets, &stub.url),
            written_url: stub.url,
            method: stub.method,
            effect,
            delay: Duration::from_millis(stub.delay_ms).min(MAX_DELAY),
            times_left: stub.times,
        })
    }

    fn takes(&self, method: &str, url: &str) -> bool {
        let has_method = self
            .method
            .as_ref()
            .is_none_or(|wanted| wanted.eq_ignore_ascii_case(method));
        has_method && self.times_left != Some(0) && patterns::matches_url(&self.url, url)
    }

    /// Uses the stub for one request.
    fn apply_to(&mut self, request: &PausedRequest) -> Effect<Reply> {
        if let Some(times_left) = &mut self.times_left {
            *times_left -= 1;
        }
        match &self.effect {
            Effect::Answer(response) => Effect::Answer(response.reply_to(request)),
            Effect::Fail => Effect::Fail,
            Effect::SendToNetwork => Effect::SendToNetwork,
        }
    }
}

impl StubList {
    /// Whether there has ever been a stub. Interception stays on, since ending it would release the delayed requests.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    fn change(&mut self, change: StubChange, secrets: &Secrets) -> Result<(), String> {
        match change {
            StubChange::Add(stub) => {
                self.stubs.push(ActiveStub::new(*stub, secrets)?);
                self.is_in_use = true;
            }
            StubChange::Remove(None) => self.stubs.clear(),
            StubChange::Remove(Some(url)) => {
                if !self.stubs.iter().any(|stub| stub.written_url == url) {
                    return Err(format!(
                        "no stub has the URL {url}; write it as its `stub` step does"
                    ));
                }
                self.stubs.retain(|stub| stub.written_url != url);
            }
        }
        Ok(())
    }

    fn find(&mut self, method: &str, url: &str) -> Option<&mut ActiveStub> {
        self.stubs.iter_mut().rfind(|stub| stub.takes(method, url))
    }
}

impl Interceptor for Stubs {
    fn name(&self) -> &'static str {
        "stub"
    }

    fn is_active(&self, state: &State) -> bool {
        state.stubs.is_in_use
    }

    fn intercept(
        &self,
        context: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        if let Some(method) = cors::preflight_method(&request.headers) {
            return answer_preflight(state, method, request);
        }
        let Some(stub) = state.stubs.find(&request.method, &request.url) else {
            return Decision::Pass;
        };
        let effect = stub.apply_to(request);
        let delay = stub.delay;
        if delay.is_zero() {
            carry_out(context, state, &request.ticket, effect);
            return Decision::Defer;
        }
        // A script delays data to see the page while it waits. Without its code, there is no page to see.
        let is_code =
            ["Document", "Script", "Stylesheet"].contains(&request.resource_type.as_str());
        if !is_code {
            state.network.stop_awaiting(&request.ticket.network_id);
        }
        let context = Arc::clone(context);
        let ticket = request.ticket.clone();
        tokio::spawn(async move {
            let has_closed = context
                .wait_until(Instant::now() + delay, |state| state.is_closed)
                .await;
            if !has_closed {
                carry_out(&context, &mut context.state(), &ticket, effect);
            }
        });
        Decision::Defer
    }
}

/// Allows a request that will not reach its server, since that server may not exist.
fn answer_preflight(state: &mut State, method: &str, request: &PausedRequest) -> Decision {
    let stub = state.stubs.find(method, &request.url);
    if stub.is_none_or(|stub| matches!(stub.effect, Effect::SendToNetwork)) {
        return Decision::Pass;
    }
    Decision::Answer(Reply {
        source: ResponseSource::Stub,
        status: 204,
        headers: cors::allow_preflight(&request.headers),
        body: Vec::new(),
    })
}

fn carry_out(context: &BrowserContext, state: &mut State, ticket: &Ticket, effect: Effect<Reply>) {
    match effect {
        Effect::Answer(reply) => {
            if header(&reply.headers, "set-cookie").is_some() {
                state
                    .network
                    .note_cookies(&ticket.network_id, reply.status, reply.headers.clone());
            }
            ticket.answer(context, state, reply);
        }
        Effect::Fail => ticket.fail_as_stub(context, state),
        Effect::SendToNetwork => ticket.send_to_network(context),
    }
}

impl BrowserContext {
    /// Adds or removes stubs. An offline replay keeps the list too, but its chain never asks for it.
    pub async fn change_stubs(&self, change: StubChange) -> Result<Result<(), String>, CallError> {
        let was_in_use = self.state().stubs.is_in_use;
        let changed = self
            .state()
            .stubs
            .change(change, &self.feed.recorder.secrets());
        if !was_in_use && self.state().stubs.is_in_use {
            self.begin_stubbing().await?;
        }
        Ok(changed)
    }

    /// Has the open tabs, frames and workers pause every request. Those that come later are told as they attach.
    async fn begin_stubbing(&self) -> Result<(), CallError> {
        let mut replies = Vec::new();
        {
            let state = self.state();
            for (id, session) in &state.sessions {
                // A page asks for nothing that it has in its memory cache.
                self.connection.post(
                    Some(id),
                    DisableCache {
                        cache_disabled: true,
                    },
                );
                if self.setup.playback.is_none()
                    && let Some(interception) = self.interception(&state, session)
                {
                    replies.push(timeout(
                        FRAME_TIMEOUT,
                        self.connection.send(Some(id), interception),
                    ));
                }
            }
        }
        // A target that has gone needs no stubs, and one that is busy has the command before its next request.
        for reply in join_all(replies).await {
            if let Ok(Err(CallError::Closed)) = reply {
                return Err(CallError::Closed);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(list: &mut StubList, url: &str, delay_ms: u64, times: Option<u32>) {
        let stub = Stub {
            method: Some("GET".into()),
            url: url.into(),
            reply: StubReply::Failure,
            delay_ms,
            times,
        };
        list.change(StubChange::Add(Box::new(stub)), &Secrets::default())
            .unwrap();
    }

    #[test]
    fn the_latest_stub_that_is_not_used_up_takes_a_request() {
        let mut list = StubList::default();
        add(&mut list, "/api/**", 1, None);
        add(&mut list, "/api/rates", 2, None);
        add(&mut list, "/api/rates", 3, Some(0));
        let url = "http://app.test/api/rates";
        assert_eq!(list.find("GET", url).unwrap().delay.as_millis(), 2);
        assert!(list.find("POST", url).is_none());

        let remove = || StubChange::Remove(Some("/api/rates".into()));
        list.change(remove(), &Secrets::default()).unwrap();
        assert_eq!(list.find("GET", url).unwrap().delay.as_millis(), 1);
        assert!(list.change(remove(), &Secrets::default()).is_err());
    }
}
