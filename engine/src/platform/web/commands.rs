//! The DevTools commands that retap sends, each with the type of its reply.

use std::path::PathBuf;

use retap_store::{ColorScheme, Header, Point, StoredCookie};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::protocol::{
    AllCookies, BrowserContextCreated, Cookies, DocumentRead, Evaluated, History, Navigated,
    NodeDescribed, NodeResolved, ResponseBody, Screenshot, StorageItems, TargetCreated,
    TargetDescribed, Version,
};

/// The parameters of a DevTools method.
pub(super) trait Command: Serialize {
    const METHOD: &'static str;
    type Reply: DeserializeOwned;
}

/// Declares a [`Command`] for each `"Domain.method" Name { parameters } -> Reply;`.
macro_rules! commands {
    ($($method:literal $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? } -> $reply:ty;)*) => {$(
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $name { $($(#[$attribute])* pub $field: $type),* }

        impl Command for $name {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        }
    )*};
}

commands! {
    "Browser.cancelDownload" CancelDownload { guid: String, browser_context_id: String } -> IgnoredAny;
    "Browser.getVersion" GetVersion {} -> Version;
    "Browser.setDownloadBehavior" SetDownloadBehavior {
        behavior: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        download_path: Option<PathBuf>,
        events_enabled: bool,
        browser_context_id: String,
    } -> IgnoredAny;
    "Browser.setPermission" SetPermission {
        permission: Permission,
        setting: &'static str,
        origin: String,
        browser_context_id: String,
    } -> IgnoredAny;

    "Debugger.disable" DisableDebugger {} -> IgnoredAny;
    "Debugger.enable" EnableDebugger {} -> IgnoredAny;
    "Debugger.setInstrumentationBreakpoint" SetInstrumentationBreakpoint { instrumentation: &'static str } -> IgnoredAny;

    "DOM.describeNode" DescribeNode { object_id: String } -> NodeDescribed;
    "DOM.disable" DisableDom {} -> IgnoredAny;
    "DOM.getDocument" GetDocument { depth: i32, pierce: bool } -> DocumentRead;
    "DOM.resolveNode" ResolveNode { backend_node_id: i64 } -> NodeResolved;
    "DOM.setFileInputFiles" SetFiles { files: Vec<PathBuf>, #[serde(flatten)] input: NodeReference } -> IgnoredAny;

    "DOMStorage.getDOMStorageItems" GetStorageItems { storage_id: StorageId } -> StorageItems;
    "DOMStorage.setDOMStorageItem" SetStorageItem { storage_id: StorageId, key: String, value: String } -> IgnoredAny;

    "Emulation.setDeviceMetricsOverride" SetDeviceMetrics {
        width: u32,
        height: u32,
        screen_width: u32,
        screen_height: u32,
        device_scale_factor: f64,
        mobile: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        screen_orientation: Option<ScreenOrientation>,
    } -> IgnoredAny;
    "Emulation.setEmulatedMedia" SetMedia { features: Vec<MediaFeature> } -> IgnoredAny;
    "Emulation.setFocusEmulationEnabled" EmulateFocus { enabled: bool } -> IgnoredAny;
    "Emulation.setGeolocationOverride" SetGeolocation { latitude: f64, longitude: f64, accuracy: f64 } -> IgnoredAny;
    "Emulation.setLocaleOverride" SetLocale { locale: String } -> IgnoredAny;
    "Emulation.setPageScaleFactor" SetPageScale { page_scale_factor: f64 } -> IgnoredAny;
    "Emulation.setScriptExecutionDisabled" DisableScripts { value: bool } -> IgnoredAny;
    "Emulation.setTimezoneOverride" SetTimeZone { timezone_id: String } -> IgnoredAny;
    "Emulation.setTouchEmulationEnabled" EmulateTouch { enabled: bool, max_touch_points: u8 } -> IgnoredAny;

    "Fetch.continueRequest" ContinueRequest {
        request_id: String,
        /// These replace all of the request's own.
        #[serde(skip_serializing_if = "Option::is_none")]
        headers: Option<Vec<HeaderEntry>>,
    } -> IgnoredAny;
    "Fetch.continueWithAuth" ContinueWithAuth { request_id: String, auth_challenge_response: AuthResponse } -> IgnoredAny;
    "Fetch.enable" EnableFetch { patterns: Vec<RequestPattern>, handle_auth_requests: bool } -> IgnoredAny;
    "Fetch.failRequest" FailRequest { request_id: String, error_reason: NetworkError } -> IgnoredAny;
    "Fetch.fulfillRequest" FulfillRequest {
        request_id: String,
        response_code: u16,
        response_phrase: &'static str,
        response_headers: Vec<HeaderEntry>,
        /// The body in Base64.
        body: String,
    } -> IgnoredAny;
    "Fetch.getResponseBody" GetPausedBody { request_id: String } -> ResponseBody;

    "Input.dispatchKeyEvent" KeyEvent {
        #[serde(rename = "type")]
        kind: &'static str,
        key: String,
        code: String,
        windows_virtual_key_code: u8,
        modifiers: u8,
        text: String,
        commands: Vec<&'static str>,
    } -> IgnoredAny;
    "Input.dispatchMouseEvent" MouseEvent {
        #[serde(rename = "type")]
        kind: &'static str,
        x: i32,
        y: i32,
        button: &'static str,
        buttons: u8,
        click_count: u8,
        modifiers: u8,
    } -> IgnoredAny;
    "Input.dispatchTouchEvent" TouchEvent {
        #[serde(rename = "type")]
        kind: &'static str,
        /// The fingers that are on the screen after the event.
        touch_points: Vec<Point>,
        modifiers: u8,
        /// In seconds since 1970; now, if absent.
        #[serde(skip_serializing_if = "Option::is_none")]
        timestamp: Option<f64>,
    } -> IgnoredAny;
    "Input.insertText" InsertText { text: String } -> IgnoredAny;

    "Network.enable" EnableNetwork {
        max_total_buffer_size: u64,
        max_resource_buffer_size: u64,
        enable_durable_messages: bool,
    } -> IgnoredAny;
    "Network.getCookies" GetCookies { urls: Vec<String> } -> Cookies;
    "Network.clearBrowserCache" ClearCache {} -> IgnoredAny;
    "Network.getResponseBody" GetResponseBody { request_id: String } -> ResponseBody;
    "Network.setCacheDisabled" DisableCache { cache_disabled: bool } -> IgnoredAny;
    "Network.setCookie" SetCookie {
        name: String,
        value: String,
        url: String,
        /// Absent for a cookie of the URL's host alone.
        #[serde(skip_serializing_if = "Option::is_none")]
        domain: Option<String>,
        path: String,
        secure: bool,
        http_only: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        same_site: Option<String>,
        /// In seconds since 1970.
        #[serde(skip_serializing_if = "Option::is_none")]
        expires: Option<i64>,
    } -> IgnoredAny;
    "Network.setUserAgentOverride" SetUserAgent {
        /// If this is empty, the browser keeps its own.
        user_agent: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        accept_language: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        user_agent_metadata: Option<ClientHints>,
    } -> IgnoredAny;
    "Network.streamResourceContent" StreamResourceContent { request_id: String } -> ResponseBody;

    "Page.addScriptToEvaluateOnNewDocument" AddDocumentScript { source: String } -> IgnoredAny;
    "Page.addScriptToEvaluateOnNewDocument" AddWorldScript {
        source: String,
        /// The isolated world to run in. Absent for the page's own.
        #[serde(skip_serializing_if = "Option::is_none")]
        world_name: Option<&'static str>,
        run_immediately: bool,
    } -> IgnoredAny;
    "Page.bringToFront" BringToFront {} -> IgnoredAny;
    "Page.captureScreenshot" CaptureScreenshot { format: &'static str, optimize_for_speed: bool } -> Screenshot;
    "Page.enable" EnablePage {} -> IgnoredAny;
    "Page.getFrameTree" GetFrameTree {} -> IgnoredAny;
    "Page.getNavigationHistory" GetHistory {} -> History;
    "Page.handleJavaScriptDialog" HandleDialog { accept: bool, prompt_text: String } -> IgnoredAny;
    "Page.navigate" Navigate { url: String } -> Navigated;
    "Page.navigateToHistoryEntry" NavigateToHistoryEntry { entry_id: i64 } -> IgnoredAny;
    "Page.reload" Reload {} -> IgnoredAny;
    "Page.removeScriptToEvaluateOnNewDocument" RemoveDocumentScript { identifier: String } -> IgnoredAny;
    "Page.screencastFrameAck" AcknowledgeFrame { session_id: i64 } -> IgnoredAny;
    "Page.setInterceptFileChooserDialog" InterceptFileChooser { enabled: bool } -> IgnoredAny;
    "Page.startScreencast" StartScreencast { format: &'static str, quality: u8 } -> IgnoredAny;
    "Page.stopLoading" StopLoading {} -> IgnoredAny;
    "Page.stopScreencast" StopScreencast {} -> IgnoredAny;


    "Runtime.addBinding" AddBinding { name: &'static str } -> IgnoredAny;
    "Runtime.addBinding" AddWorldBinding { name: &'static str, execution_context_name: &'static str } -> IgnoredAny;
    "Runtime.callFunctionOn" CallFunctionOn { object_id: String, function_declaration: String } -> IgnoredAny;
    "Runtime.compileScript" CompileScript {
        expression: String,
        #[serde(rename = "sourceURL")]
        source_url: &'static str,
        persist_script: bool,
        execution_context_id: i64,
    } -> Evaluated;
    "Runtime.enable" EnableRuntime {} -> IgnoredAny;
    "Runtime.evaluate" Evaluate {
        expression: String,
        /// Absent for a worker, which has only one context.
        #[serde(skip_serializing_if = "Option::is_none")]
        context_id: Option<i64>,
        await_promise: bool,
        silent: bool,
        /// After this many milliseconds, the browser ends a script that has not yielded.
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout: Option<u64>,
    } -> Evaluated;
    "Runtime.releaseObject" ReleaseObject { object_id: String } -> IgnoredAny;
    "Runtime.runIfWaitingForDebugger" Resume {} -> IgnoredAny;

    "Security.enable" EnableSecurity {} -> IgnoredAny;
    "Security.handleCertificateError" HandleCertificateError { event_id: i64, action: &'static str } -> IgnoredAny;
    "Security.setOverrideCertificateErrors" OverrideCertificateErrors { #[serde(rename = "override")] enabled: bool } -> IgnoredAny;

    "ServiceWorker.enable" EnableServiceWorkers {} -> IgnoredAny;
    "ServiceWorker.stopAllWorkers" StopServiceWorkers {} -> IgnoredAny;

    "Storage.clearCookies" ClearCookies { browser_context_id: String } -> IgnoredAny;
    "Storage.clearDataForOrigin" ClearOriginData { origin: String, storage_types: &'static str } -> IgnoredAny;
    "Storage.getCookies" GetAllCookies { browser_context_id: String } -> AllCookies;
    "Storage.getCookies" GetDefaultCookies {} -> AllCookies;
    "Storage.setCookies" SetCookies { cookies: Vec<StoredCookie>, browser_context_id: String } -> IgnoredAny;

    "Target.attachToTarget" AttachToTarget { target_id: String, flatten: bool } -> IgnoredAny;
    "Target.closeTarget" CloseTarget { target_id: String } -> IgnoredAny;
    "Target.createBrowserContext" CreateContext { dispose_on_detach: bool } -> BrowserContextCreated;
    "Target.createTarget" CreateTarget {
        url: &'static str,
        browser_context_id: String,
        #[serde(flatten)]
        window: Option<Window>,
    } -> TargetCreated;
    "Target.detachFromTarget" Detach { session_id: String } -> IgnoredAny;
    "Target.disposeBrowserContext" DisposeContext { browser_context_id: String } -> IgnoredAny;
    "Target.getTargetInfo" GetTargetInfo { target_id: String } -> TargetDescribed;
    "Target.setAutoAttach" SetAutoAttach {
        auto_attach: bool,
        wait_for_debugger_on_start: bool,
        flatten: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        filter: Vec<TargetFilter>,
    } -> IgnoredAny;
}

impl Evaluate {
    /// Runs a script for its effect.
    pub fn script(expression: String, context_id: Option<i64>) -> Self {
        Self {
            expression,
            context_id,
            await_promise: false,
            silent: false,
            timeout: None,
        }
    }
}

impl SetAutoAttach {
    /// Has new targets of these types, or of any if there are none, wait for retap before they run.
    pub fn to(kinds: &[&'static str]) -> Self {
        Self {
            auto_attach: true,
            wait_for_debugger_on_start: true,
            flatten: true,
            filter: kinds.iter().map(|&kind| TargetFilter { kind }).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum NodeReference {
    ObjectId(String),
    BackendNodeId(i64),
}

#[derive(Serialize)]
pub(super) struct TargetFilter {
    #[serde(rename = "type")]
    kind: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Window {
    pub new_window: bool,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RequestPattern {
    /// Absent for requests of every type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_type: Option<&'static str>,
    pub request_stage: RequestStage,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum RequestStage {
    Request,
    Response,
}

#[derive(Clone, Copy, Serialize)]
pub(super) enum NetworkError {
    /// A navigation that ends this way leaves its tab as it was.
    Aborted,
    BlockedByClient,
    ConnectionFailed,
}

#[derive(Serialize, Deserialize, Debug)]
pub(super) struct HeaderEntry {
    pub name: String,
    pub value: String,
}

impl From<Header> for HeaderEntry {
    fn from(Header(name, value): Header) -> Self {
        Self { name, value }
    }
}

#[derive(Serialize)]
#[serde(tag = "response")]
pub(super) enum AuthResponse {
    ProvideCredentials { username: String, password: String },
    CancelAuth,
}

#[derive(Serialize)]
pub(super) struct Permission {
    pub name: String,
}

#[derive(Serialize)]
pub(super) struct MediaFeature {
    pub name: &'static str,
    pub value: ColorScheme,
}

#[derive(Serialize)]
pub(super) struct ScreenOrientation {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub angle: u16,
}

/// What `navigator.userAgentData` and the `Sec-CH-UA` headers say.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClientHints {
    pub platform: &'static str,
    pub platform_version: &'static str,
    pub architecture: &'static str,
    pub model: &'static str,
    pub mobile: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StorageId {
    pub storage_key: String,
    pub is_local_storage: bool,
}
