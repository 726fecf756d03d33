//! Keeps from the server the writes that an exploration was not allowed.

use std::sync::Arc;

use retap_store::secrets::{self, PASSWORD};
use retap_store::{HeldBack, HoldReason, Signal, WritePolicy, header};
use url::Url;

use super::effects::{Effect, Message};
use super::{Decision, Interceptor, PausedRequest};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::tabs::{BrowserContext, State};

pub(in crate::platform::web) struct WriteGuard {
    pub policy: WritePolicy,
    pub start_url: Url,
}

impl Interceptor for WriteGuard {
    /// No other type can be anything but a GET.
    fn resource_types(&self) -> &'static [&'static str] {
        &[
            "Document",
            "XHR",
            "Fetch",
            "Ping",
            "CSPViolationReport",
            "Other",
        ]
    }

    fn intercept(
        &self,
        tabs: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let Ok(url) = Url::parse(&request.url) else {
            return Decision::Pass;
        };
        let body = String::from_utf8_lossy(&request.body);
        let message = Message {
            method: &request.method,
            url: &url,
            headers: &request.headers,
            body: &body,
            is_form: request.resource_type == "Document",
        };
        let is_signing_in =
            state.is_signing_in && (message.names_sign_in() || carries_password(tabs, request));
        let Some(reason) = self.objection(&message, is_signing_in) else {
            return Decision::Pass;
        };
        let url = tabs.feed.recorder.secrets().scrub_url(&request.url);
        tabs.feed.signal(Signal::HeldBack(HeldBack {
            method: request.method.clone(),
            url,
            reason,
        }));
        if request.resource_type == "Document" {
            tabs.close_if_unused(state, &request.frame);
            return Decision::Fail(NetworkError::Aborted);
        }
        Decision::Fail(NetworkError::BlockedByClient)
    }
}

impl WriteGuard {
    fn objection(&self, message: &Message<'_>, is_signing_in: bool) -> Option<HoldReason> {
        let policy = &self.policy;
        let effect = message.effect();
        let is_start = message.method == "GET" && *message.url == self.start_url;
        let keeps_session = effect == Effect::Writes
            && policy.sign_in
            && (is_signing_in || message.renews_session());
        if effect == Effect::Reads || is_start || keeps_session {
            None
        } else if policy.is_read_only() {
            Some(HoldReason::ReadOnly)
        } else if effect == Effect::Deletes && !policy.deletions {
            Some(HoldReason::Deletion)
        } else if policy.may_write_to(message.url) {
            None
        } else {
            Some(HoldReason::RemoteHost)
        }
    }
}

fn carries_password(tabs: &BrowserContext, request: &PausedRequest) -> bool {
    // Trying a copy leaves the log's own redaction of this request as it would be.
    let mut known = tabs.feed.recorder.secrets().clone();
    let content_type = header(&request.headers, "content-type").unwrap_or_default();
    let body = known.scrub_body(content_type, &request.body, true);
    let logged = known.redact_bytes(&body);
    let is_basic =
        header(&request.headers, "authorization").is_some_and(|value| value.starts_with("Basic "));
    is_basic
        || secrets::names_in(&String::from_utf8_lossy(&logged))
            .any(|name| name.starts_with(PASSWORD))
}
