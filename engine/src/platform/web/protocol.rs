//! The parts of the DevTools protocol that retap reads. Whatever else a message holds is ignored.

use std::collections::BTreeMap;

use retap_store::{Header, ResponseSource};
use serde::Deserialize;

use super::commands::HeaderEntry;

/// Every field has a default, so that an event is never lost to one that a browser left out.
macro_rules! messages {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Debug, Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        pub(super) struct $name { $($(#[$attribute])* pub $field: $type),* }
    )*};
}

/// The values of a repeated header are joined by newlines.
pub(super) type Headers = BTreeMap<String, String>;

pub(super) fn header_list(headers: Headers) -> Vec<Header> {
    let split = |(name, values): (String, String)| {
        values
            .split('\n')
            .map(|value| Header(name.clone(), value.to_owned()))
            .collect::<Vec<_>>()
    };
    headers.into_iter().flat_map(split).collect()
}

messages! {
    Attached { session_id: String, target_info: TargetInfo }
    TargetInfo { target_id: String, #[serde(rename = "type")] kind: String, url: String, browser_context_id: String, can_access_opener: bool }
    Detached { session_id: String }
    ContextCreated { context: ExecutionContext }
    ExecutionContext { id: i64, aux_data: ContextData }
    ContextData { frame_id: String, is_default: bool }
    ContextDestroyed { execution_context_id: Option<i64> }
    FrameEvent { frame_id: String, disposition: String, reason: String }
    FrameNavigated { frame: FrameInfo }
    FrameInfo { id: String, loader_id: String, url: String }
    DialogOpening { #[serde(rename = "type")] kind: String, message: String, default_prompt: String }
    FileChooserOpened { backend_node_id: i64 }
    DownloadBegins { frame_id: String, url: String, suggested_filename: String }
    ScreencastFrame { data: String, session_id: i64 }
    ConsoleCalled { #[serde(rename = "type")] kind: String, args: Vec<RemoteObject>, stack_trace: StackTrace }
    ExceptionThrown { exception_details: ExceptionDetails }
    ExceptionDetails { text: String, url: String, exception: RemoteObject, stack_trace: StackTrace }
    StackTrace { call_frames: Vec<CallFrame> }
    CallFrame { function_name: String, url: String, line_number: i64, column_number: i64 }
    RemoteObject {
        #[serde(rename = "type")] kind: String,
        subtype: String,
        value: Option<Box<serde_json::value::RawValue>>,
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
    Version { product: String }
    ContextMade { browser_context_id: String }
}
