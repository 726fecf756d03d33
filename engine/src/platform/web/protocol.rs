//! The parts of the DevTools protocol that retap reads. Whatever else a message holds is ignored.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use retap_store::text::static_regex;
use retap_store::{Header, ResponseSource, StoredCookie};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::commands::HeaderEntry;

/// Declares a struct for each message. Every field has a default, so that an event is never lost because a
/// browser left a field out.
macro_rules! messages {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Debug, Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        pub(super) struct $name { $($(#[$attribute])* pub $field: $type),* }
    )*};
}

/// Headers by name. The values of a repeated header are joined by newlines.
pub(super) type Headers = BTreeMap<String, String>;

/// Lists the headers, with one entry for each value.
pub(super) fn header_list(headers: Headers) -> Vec<Header> {
    let mut list = Vec::new();
    for (name, values) in headers {
        for value in values.split('\n') {
            list.push(Header(name.clone(), value.to_owned()));
        }
    }
    list
}

/// Parses a message from the browser, as [`parse_text`] does.
pub(super) fn parse<T: DeserializeOwned>(json: &RawValue) -> serde_json::Result<T> {
    parse_text(json.get())
}

/// Parses JSON from a page. Its strings may hold half of a surrogate pair, which JSON can carry and Rust cannot.
pub(super) fn parse_text<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_lone_surrogates(json)))
}

/// Puts the replacement character in place of each escaped surrogate that is not part of a pair.
pub(super) fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    /// Matches an escaped backslash, a whole pair, or a lone surrogate. Only the last is captured.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        static_regex(
            r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})",
        )
    });
    ESCAPE.replace_all(json, |found: &Captures<'_>| {
        let is_lone_surrogate = found.get(1).is_some();
        if is_lone_surrogate {
            "\u{fffd}".into()
        } else {
            found[0].to_owned()
        }
    })
}

messages! {
    Attached { session_id: String, target_info: TargetInfo }
    TargetInfo { target_id: String, #[serde(rename = "type")] kind: String, title: String, url: String, browser_context_id: String, can_access_opener: bool }
    TargetCreated { target_id: String }
    TargetDescribed { target_info: TargetInfo }
    Detached { session_id: String }
    ContextCreated { context: ExecutionContext }
    ExecutionContext { id: i64, name: String, origin: String, aux_data: ContextData }
    ContextData { frame_id: String, is_default: bool }
    ContextDestroyed { execution_context_id: Option<i64> }
    FrameEvent { frame_id: String, disposition: String, reason: String, url: String, navigation_type: String }
    FrameNavigated { frame: FrameInfo }
    FrameInfo { id: String, loader_id: String, url: String }
    DialogOpening { #[serde(rename = "type")] kind: String, message: String, default_prompt: String }
    DialogClosed { result: bool, user_input: String }
    FileChooserOpened { backend_node_id: i64 }
    DownloadBegins { guid: String, frame_id: String, url: String, suggested_filename: String }
    DownloadProgress { guid: String, state: String, received_bytes: f64, total_bytes: f64 }
    ScreencastFrame { data: String, session_id: i64 }
    ConsoleCalled { #[serde(rename = "type")] kind: String, args: Vec<RemoteObject>, stack_trace: StackTrace }
    ExceptionThrown { exception_details: ExceptionDetails }
    ExceptionDetails { text: String, url: String, exception: RemoteObject, stack_trace: StackTrace }
    StackTrace { call_frames: Vec<CallFrame> }
    CallFrame { function_name: String, url: String, line_number: i64, column_number: i64 }
    RemoteObject {
        #[serde(rename = "type")] kind: String,
        subtype: String,
        value: Option<Box<RawValue>>,
        description: Option<String>,
        object_id: Option<String>,
        preview: Option<Preview>,
    }
    Preview { properties: Vec<PreviewProperty> }
    PreviewProperty { name: String, value: String }
    Evaluated { result: RemoteObject, exception_details: Option<ExceptionDetails> }
    RequestSent {
        request_id: String,
        loader_id: String,
        frame_id: String,
        #[serde(rename = "type")] kind: String,
        request: RequestData,
        redirect_response: Option<ResponseData>,
        redirect_has_extra_info: bool,
    }
    RequestData { url: String, method: String, headers: Headers, post_data_entries: Vec<PostData> }
    PostData { bytes: String }
    ResponseReceived { request_id: String, response: ResponseData }
    ResponseData { status: u16, headers: Headers, from_disk_cache: bool, from_service_worker: bool, #[serde(skip)] source: Option<ResponseSource> }
    ExtraInfo { request_id: String, headers: Headers, status_code: u16 }
    RequestProgress { request_id: String, data_length: u64, data: String, error_text: String, canceled: bool, blocked_reason: String }
    ResponseBody { body: String, base64_encoded: bool, buffered_data: String }
    SocketEvent { request_id: String, url: String, error_message: String, response: SocketFrame }
    SocketFrame { opcode: u8, payload_data: String, status: u16, headers: Headers }
    StreamMessage { request_id: String, event_name: String, event_id: String, data: String }
    BindingCalled { payload: String, execution_context_id: i64 }
    RequestPaused {
        request_id: String,
        network_id: String,
        frame_id: String,
        resource_type: String,
        request: RequestData,
        response_status_code: Option<u16>,
        response_error_reason: Option<String>,
        response_headers: Vec<HeaderEntry>,
    }
    AuthRequired { request_id: String, request: RequestData, auth_challenge: AuthChallenge }
    AuthChallenge { source: String }
    CertificateError { event_id: i64, error_type: String, #[serde(rename = "requestURL")] request_url: String }
    Navigated { loader_id: String, error_text: String, is_download: bool }
    History { current_index: usize, entries: Vec<HistoryEntry> }
    HistoryEntry { id: i64, url: String }
    Screenshot { data: String }
    NodeDescribed { node: Node }
    DocumentRead { root: Node }
    NodeResolved { object: RemoteObject }
    Node { backend_node_id: i64, frame_id: String, shadow_root_type: String, children: Vec<Node>, shadow_roots: Vec<Node>, content_document: Option<Box<Node>> }
    Cookies { cookies: Vec<Cookie> }
    Cookie { name: String, value: String }
    AllCookies { cookies: Vec<StoredCookie> }
    StorageItems { entries: Vec<(String, String)> }
    Version { product: String }
    BrowserContextCreated { browser_context_id: String }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_surrogate_is_replaced_and_a_pair_is_kept() {
        let text: String = parse_text(r#""\ud83d \ud83d\ude00 \\ud83d""#).unwrap();
        assert_eq!(text, "\u{fffd} \u{1f600} \\ud83d");
    }

    #[test]
    fn a_repeated_header_is_listed_once_for_each_value() {
        let headers = Headers::from([("vary".into(), "accept\norigin".into())]);
        let values: Vec<String> = header_list(headers)
            .into_iter()
            .map(|Header(_, value)| value)
            .collect();
        assert_eq!(values, ["accept", "origin"]);
    }
}
