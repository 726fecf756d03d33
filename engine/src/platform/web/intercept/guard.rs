//! Holds back the writes that an exploration is not allowed to make.

use std::sync::Arc;

use retap_store::secrets::{self, PASSWORD};
use retap_store::{HeldBack, HoldReason, Signal, WritePolicy, header};
use url::Url;

use super::effects::{Effect, HttpRequest};
use super::{Decision, Interceptor, PausedRequest};
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::NetworkError;

/// Fails each request that the policy forbids, and logs it as held back.
pub(in crate::platform::web) struct WriteGuard {
    pub policy: WritePolicy,
    pub start_url: Url,
}

impl Interceptor for WriteGuard {
    fn name(&self) -> &'static str {
        "write guard"
    }

    /// A request of any other type is always a GET.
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
        context: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let Ok(url) = Url::parse(&request.url) else {
            return Decision::Pass;
        };
        let body = String::from_utf8_lossy(&request.body);
        let http_request = HttpRequest {
            method: &request.method,
            url: &url,
            headers: &request.headers,
            body: &body,
            is_form: request.resource_type == "Document",
        };
        let is_signing_in = state.is_signing_in
            && (http_request.names_sign_in() || carries_password(context, request));
        let Some(reason) = self.hold_reason(&http_request, is_signing_in) else {
            return Decision::Pass;
        };
        let url = context.feed.recorder.secrets().scrub_url(&request.url);
        context.feed.signal(Signal::HeldBack(HeldBack {
            method: request.method.clone(),
            url,
            reason,
        }));
        if request.resource_type == "Document" {
            context.close_if_unused(state, &request.frame);
            return Decision::Fail(NetworkError::Aborted);
        }
        Decision::Fail(NetworkError::BlockedByClient)
    }
}

impl WriteGuard {
    /// Why the request must be held back, or `None` if it may be sent.
    fn hold_reason(&self, request: &HttpRequest<'_>, is_signing_in: bool) -> Option<HoldReason> {
        let policy = &self.policy;
        let effect = request.effect();
        let is_start = request.method == "GET" && *request.url == self.start_url;
        let keeps_session = effect == Effect::Writes
            && policy.sign_in
            && (is_signing_in || request.renews_session());
        if effect == Effect::Reads || is_start || keeps_session {
            None
        } else if policy.is_read_only() {
            Some(HoldReason::ReadOnly)
        } else if effect == Effect::Deletes && !policy.deletions {
            Some(HoldReason::Deletion)
        } else if policy.may_write_to(request.url) {
            None
        } else {
            Some(HoldReason::RemoteHost)
        }
    }
}

/// Whether the request holds a password, in its body or as basic authentication.
fn carries_password(context: &BrowserContext, request: &PausedRequest) -> bool {
    // Scrubbing learns secrets, so it is done on a copy. The log's own redaction of this request is then unaffected.
    let mut known_secrets = context.feed.recorder.secrets().clone();
    let content_type = header(&request.headers, "content-type").unwrap_or_default();
    let body = known_secrets.scrub_body(content_type, &request.body, true);
    let logged = known_secrets.redact_bytes(&body);
    let uses_basic_auth =
        header(&request.headers, "authorization").is_some_and(|value| value.starts_with("Basic "));
    uses_basic_auth
        || secrets::names_in(&String::from_utf8_lossy(&logged))
            .any(|name| name.starts_with(PASSWORD))
}
