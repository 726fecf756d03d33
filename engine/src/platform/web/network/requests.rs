//! Logs each request as it is sent, and the redirects that led to it.

use std::collections::VecDeque;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Header, Request, Signal, header};

use super::{Network, OpenRequest, Redirect, WireResponse};
use crate::platform::web::protocol::{
    ExtraInfo, Headers, PostData, RequestData, RequestSent, ResponseData, header_list,
};

/// The resource types that are files of the app, as opposed to its pages and its data.
const FILE_RESOURCES: [&str; 7] = [
    "script",
    "stylesheet",
    "font",
    "image",
    "media",
    "manifest",
    "other",
];

impl Network {
    pub(super) fn request_sent(
        &mut self,
        session: &str,
        sent: RequestSent,
        is_main_frame: impl Fn(&str) -> bool,
    ) {
        let id = sent.request_id;
        let redirects =
            self.end_redirected(&id, sent.redirect_response, sent.redirect_has_extra_info);
        if !sent.request.url.starts_with("http") || !self.is_within_quota(&sent.kind) {
            return;
        }
        let resource = if sent.kind.is_empty() {
            "other".into()
        } else {
            sent.kind.to_lowercase()
        };
        let top_level = resource == "document" && is_main_frame(&sent.frame_id);
        let mut open = self.log_request(session, sent.request, resource, top_level);
        open.redirects = redirects;
        open.frame = sent.frame_id;
        open.loader = sent.loader_id;
        if self.not_awaited.remove(&id) {
            self.traffic.stop_awaiting(open.number);
        }
        self.open.insert(id.clone(), open);
        self.log_redirects(&id);
    }

    /// Takes a request from the quota. A document is always logged.
    fn is_within_quota(&mut self, resource_type: &str) -> bool {
        // An app served as thousands of modules loads them all on every page, so only data draws on the run's reserve.
        let cost = match resource_type {
            "Document" => return true,
            "XHR" | "Fetch" | "Ping" | "Preflight" => 1,
            _ => 0,
        };
        self.request_quota.try_take(&self.feed, cost)
    }

    /// Ends the open request with this id, since the browser reuses an id when it follows a redirect.
    ///
    /// Returns the redirects so far that cannot be logged until their cookies are known.
    fn end_redirected(
        &mut self,
        id: &str,
        response: Option<ResponseData>,
        expects_wire_response: bool,
    ) -> VecDeque<Redirect> {
        let Some(previous) = self.open.remove(id) else {
            return VecDeque::new();
        };
        self.traffic.ended(previous.number, false);
        let source = self.sources.remove(id);
        let mut redirects = previous.redirects;
        if let Some(mut response) = response {
            response.source = source;
            let request = previous.number;
            if expects_wire_response {
                redirects.push_back(Redirect { request, response });
            } else {
                self.log_bodiless_response(request, response, Vec::new());
            }
        }
        redirects
    }

    /// Numbers a request, and logs it without its secrets.
    pub(super) fn log_request(
        &mut self,
        session: &str,
        request: RequestData,
        resource: String,
        top_level: bool,
    ) -> OpenRequest {
        self.request_count += 1;
        let number = self.request_count;
        let mut headers = header_list(request.headers);
        headers.retain(|Header(name, _)| {
            !name.eq_ignore_ascii_case("user-agent") && !name.starts_with("sec-ch-")
        });
        let sent_body = post_data(&request.post_data_entries);

        let mut secrets = self.feed.recorder.secrets();
        secrets.scrub_sent_headers(&mut headers);
        let content_type = header(&headers, "content-type").unwrap_or("");
        let body =
            secrets.track_first_sent(|secrets| secrets.scrub_body(content_type, &sent_body, true));
        let url = secrets.track_first_sent(|secrets| secrets.scrub_url(&request.url));
        let is_file = FILE_RESOURCES.contains(&resource.as_str());
        secrets.learn_from_request(&url, is_file);
        secrets.learn_from_sent(&body, false, false);
        let url = secrets.redact_text(&url).into_owned();
        // The recorder takes this lock when it stores or logs anything.
        drop(secrets);

        self.traffic
            .sent(number, &request.method, &url, &resource, &body);
        let body = self.store(&body);
        self.feed.signal(Signal::Request(Request {
            request: number,
            method: request.method.clone(),
            url: url.clone(),
            resource: resource.clone(),
            top_level,
            headers,
            body,
        }));
        OpenRequest {
            number,
            session: session.to_owned(),
            url,
            resource,
            method: request.method,
            ..OpenRequest::default()
        }
    }

    /// Learns the secrets in headers that are sent but not logged, such as a request's cookies.
    pub(super) fn learn_secrets_from(&self, headers: Headers) {
        let mut headers = header_list(headers);
        let mut secrets = self.feed.recorder.secrets();
        secrets.scrub_sent_headers(&mut headers);
    }

    pub(super) fn wire_response_received(&mut self, info: ExtraInfo) {
        self.note_cookies(
            &info.request_id,
            info.status_code,
            header_list(info.headers),
        );
    }

    /// Keeps the cookies among a response's headers for the log, since the page's view of the response has none.
    pub fn note_cookies(&mut self, id: &str, status: u16, headers: Vec<Header>) {
        let mut cookies = headers;
        cookies.retain(|Header(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        self.feed.recorder.secrets().scrub_headers(&mut cookies);
        let response = WireResponse { status, cookies };
        let queue = self.wire_responses.entry(id.to_owned());
        queue.or_default().push_back(response);
        self.log_redirects(id);
    }

    /// Logs each redirect whose wire response has arrived. The browser reports the two in either order.
    fn log_redirects(&mut self, id: &str) {
        while let Some((redirect, wire)) = self.take_complete_redirect(id) {
            self.log_bodiless_response(redirect.request, redirect.response, wire.cookies);
        }
    }

    fn take_complete_redirect(&mut self, id: &str) -> Option<(Redirect, WireResponse)> {
        let redirects = &mut self.open.get_mut(id)?.redirects;
        let wire_responses = self.wire_responses.get_mut(id)?;
        // The browser may have answered a challenge for HTTP credentials before it was redirected.
        while !redirects.is_empty()
            && wire_responses
                .front()
                .is_some_and(|wire| wire.status == 401)
        {
            wire_responses.pop_front();
        }
        if redirects.is_empty() || wire_responses.is_empty() {
            return None;
        }
        Some((redirects.pop_front()?, wire_responses.pop_front()?))
    }
}

/// Joins and decodes the parts of a request's body.
pub(in crate::platform::web) fn post_data(entries: &[PostData]) -> Vec<u8> {
    entries
        .iter()
        .flat_map(|entry| STANDARD.decode(&entry.bytes).unwrap_or_default())
        .collect()
}
