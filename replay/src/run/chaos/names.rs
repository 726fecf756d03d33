//! Names a request so that requests that are alike have one name, in this recording and in any other.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::volatile::names_a_record;
use retap_store::Request;
use retap_store::text::{clip, static_regex};
use serde::Deserialize;
use url::Url;

const MAX_NAME_CHARS: usize = 160;
/// The query parameters that choose what an endpoint does, and not which data it does it to.
const OPERATION_PARAMETERS: [&str; 7] = [
    "action",
    "op",
    "operation",
    "operationName",
    "cmd",
    "method",
    "resource",
];

/// Matches a script's file name. The groups are its name, what may be a build's hash, and its extension.
static HASHED_FILE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^(.*?[-.])?([\w-]{8}|\w{6,})((?:\.chunk|\.min)*\.m?js)$"));
static GRAPHQL_OPERATION: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^\s*(?:query|mutation)\s+(\w+)|^[^{]*\{\s*(\w+)"));
static TELEMETRY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:analytics|track(?:ing)?|collect|telemetry|beacon|metrics?|logs?|logging|(?:client|js)-?errors?|errors?|sentry|envelope|ping|heartbeat|rum|vitals|pageviews?)\b",
    )
});

/// The name of a group of alike requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct RequestName {
    /// As in `GET /api/notes/*`, or `POST /graphql AddNote`.
    pub label: String,
    /// The URL of a `stub` step that matches them.
    pub pattern: String,
    /// They report on the user or the app, and nothing on the screen depends on them.
    pub is_telemetry: bool,
    pub is_third_party: bool,
}

/// A call of GraphQL or JSON-RPC.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    operation_name: Option<String>,
    query: Option<String>,
    jsonrpc: Option<String>,
    method: Option<String>,
}

impl RequestName {
    /// `app` is the address at which the run started. Returns `None` for a URL that no server answers.
    pub fn of(request: &Request, body: &str, app: &str) -> Option<Self> {
        let url = Url::parse(&request.url).ok()?;
        let host = url.host_str()?;
        let is_third_party = Url::parse(app).is_ok_and(|app| app.host_str() != Some(host));
        let pattern = path_pattern(&url, request.resource == "script") + &operation_query(&url);
        let method = match request.resource.as_str() {
            "websocket" => "WS",
            _ => &request.method,
        };
        let shown_host = if is_third_party { host } else { "" };
        let mut label = format!("{method} {shown_host}{pattern}");
        if let Some(operation) = operation_in(body) {
            label = format!("{label} {operation}");
        }
        let place = format!("{shown_host}{}", url.path());
        Some(Self {
            label: clip(&label, MAX_NAME_CHARS),
            pattern,
            is_telemetry: request.method != "GET" && TELEMETRY.is_match(&place),
            is_third_party,
        })
    }
}

/// The path, with `*` for each part that names a record or a build.
fn path_pattern(url: &Url, is_script: bool) -> String {
    let segments = url.path().split('/').map(|segment| {
        if is_script && segment.ends_with("js") {
            without_hash(segment)
        } else if names_a_record(segment) || segment.contains('%') {
            "*".to_owned()
        } else {
            segment.to_owned()
        }
    });
    segments.collect::<Vec<_>>().join("/")
}

fn without_hash(file: &str) -> String {
    let Some(parts) = HASHED_FILE.captures(file) else {
        return file.to_owned();
    };
    let hash = &parts[2];
    let digits = hash.bytes().filter(u8::is_ascii_digit).count();
    let capitals = hash.bytes().filter(u8::is_ascii_uppercase).count();
    let name = parts.get(1).map_or("", |name| name.as_str());
    let is_hash = digits + capitals > 2 || (!name.is_empty() && digits + capitals > 1);
    if is_hash {
        format!("{name}*{}", &parts[3])
    } else {
        file.to_owned()
    }
}

fn operation_query(url: &Url) -> String {
    let mut pairs = url.query_pairs();
    match pairs.find(|(name, _)| OPERATION_PARAMETERS.contains(&name.as_ref())) {
        Some((name, value)) => format!("?{name}={value}"),
        None => String::new(),
    }
}

/// The name of the GraphQL or JSON-RPC operation that a body calls.
fn operation_in(body: &str) -> Option<String> {
    let call: Call = serde_json::from_str(body).ok()?;
    if call.jsonrpc.is_some() {
        return call.method;
    }
    if call.operation_name.is_some() {
        return call.operation_name;
    }
    let query = call.query?;
    let parts = GRAPHQL_OPERATION.captures(&query)?;
    Some(parts.get(1).or(parts.get(2))?.as_str().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(method: &str, url: &str, resource: &str, body: &str) -> RequestName {
        let request = Request {
            method: method.into(),
            url: url.into(),
            resource: resource.into(),
            ..Request::default()
        };
        RequestName::of(&request, body, "http://app.test:8000/").unwrap()
    }

    fn label(url: &str) -> String {
        name("GET", url, "fetch", "").label
    }

    #[test]
    fn records_search_terms_and_ports_are_no_part_of_a_name() {
        assert_eq!(label("http://app.test:1/api/notes/17"), "GET /api/notes/*");
        assert_eq!(label("http://app.test/find?q=a&_=17"), "GET /find");
        assert_eq!(label("http://app.test/pages/My%20day"), "GET /pages/*");
        assert_eq!(label("https://cdn.test/v2/rates"), "GET cdn.test/v2/rates");
    }

    #[test]
    fn the_operations_of_one_endpoint_have_their_own_names() {
        assert_eq!(
            label("http://app.test/api.php?id=3&action=list"),
            "GET /api.php?action=list"
        );
        let called = |body| name("POST", "http://app.test/rpc", "fetch", body).label;
        assert_eq!(
            called(r#"{"query":"mutation Add { add }"}"#),
            "POST /rpc Add"
        );
        assert_eq!(called(r#"{"query":"{ me { name } }"}"#), "POST /rpc me");
        assert_eq!(
            called(r#"{"jsonrpc":"2.0","method":"list"}"#),
            "POST /rpc list"
        );
        assert_eq!(called(r#"{"query":"fern","method":"card"}"#), "POST /rpc");
    }

    #[test]
    fn a_script_keeps_its_name_across_builds() {
        for (file, expected) in [
            ("Settings-BxK3_a9d.js", "Settings-*.js"),
            ("chart-view-D-2kQ9xA.js", "chart-view-*.js"),
            ("412.9f86d081.chunk.js", "412.*.chunk.js"),
            ("SettingsPage.js", "SettingsPage.js"),
            ("chart-settings.js", "chart-settings.js"),
        ] {
            assert_eq!(without_hash(file), expected);
        }
    }

    #[test]
    fn only_a_report_is_telemetry() {
        assert!(name("POST", "http://app.test/api/track", "fetch", "").is_telemetry);
        assert!(!name("GET", "http://app.test/api/logs", "fetch", "").is_telemetry);
        assert!(!name("POST", "http://app.test/api/login", "fetch", "").is_telemetry);
    }
}
