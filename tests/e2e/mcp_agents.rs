//! `retap mcp` as a coding agent's client meets it: text and pictures, a small tool list, and calls
//! that outlast a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use retap_tests::android::{Phone, SimulatedDevice};
use retap_tests::small_app::APP_ID;
use retap_tests::{McpClient, Sandbox, Server, wait_until};
use serde_json::{Value, json};

use crate::mcp::{has_browser, pictures_in, text_of};

const MAX_TOOL_LIST_BYTES: usize = 20_000;
const IMPATIENT: [&str; 2] = ["--answer-within", "1"];

fn is_running(result: &Value) -> bool {
    text_of(result).starts_with("running;")
}

/// Asks again until the answer is the call's result.
fn final_result(client: &mut McpClient, mut answer: Value) -> Value {
    while is_running(&answer) {
        answer = client.call("retap_wait", json!({}));
    }
    answer
}

/// An app that says "Ready" once the test has set the flag.
fn held_app() -> (Server, Arc<AtomicBool>) {
    const PAGE: &str = "<h1>Queue</h1><p id=state>Waiting</p><script>
        setInterval(async () => (state.textContent = await (await fetch('/state')).text()), 500)
        </script>";
    let is_ready = Arc::new(AtomicBool::new(false));
    let flag = is_ready.clone();
    let state = move || async move {
        if flag.load(Ordering::SeqCst) {
            "Ready"
        } else {
            "Waiting"
        }
    };
    let app = Router::new()
        .route("/", get(Html(PAGE)))
        .route("/state", get(state));
    (Server::start(app), is_ready)
}

fn waiting_flow(app: &Server) -> Value {
    json!({ "flow": { "url": app.url("/"), "timeoutMs": 600_000, "steps": [{ "wait_for": "Ready" }] } })
}

#[test]
fn the_tool_list_is_small_and_has_output_schemas_only_for_programs() {
    let sandbox = Sandbox::new();
    let list = |mut client: McpClient| client.send(json!({ "kind": "tools" }))["result"].take();
    let tools = list(McpClient::connect_with(&sandbox, &[]));
    let size = tools.to_string().len();
    assert!(size < MAX_TOOL_LIST_BYTES, "the tool list has {size} bytes");
    assert!(!tools.to_string().contains("outputSchema"));
    assert!(list(McpClient::connect(&sandbox))[0]["outputSchema"].is_object());
}

#[test]
fn a_result_is_text_and_pictures_unless_the_call_asks_for_json() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let mut client = McpClient::connect_with(&sandbox, &[]);
    let answer = client.call("retap_look", json!({ "target": server.url("/") }));
    let looked = final_result(&mut client, answer);
    assert!(text_of(&looked).contains(r#"button "Sync""#), "{looked}");
    assert_eq!(pictures_in(&looked), [700]);
    assert!(looked.get("structuredContent").is_none());

    let (_, run) = text_of(&looked).trim_end().rsplit_once("\nrun ").unwrap();
    let recorded = client.structured("retap_look", json!({ "run": run, "structured": true }));
    assert_eq!(recorded["screens"][0]["name"], "Desk");
    assert_eq!(
        client.structured("tapp_look", json!({ "capture": run })),
        recorded
    );

    let refused = client.call("retap_look", json!({ "run": "nothing" }));
    assert!(refused["isError"] == true && refused.get("structuredContent").is_none());
    let refused = client.call(
        "retap_look",
        json!({ "run": "nothing", "structured": true }),
    );
    assert_eq!(
        refused["structuredContent"]["failure"]["code"],
        "RUN_NOT_FOUND"
    );
    let unlisted = client.call("retap_verify", json!({ "viewport": "wide" }));
    assert!(
        text_of(&unlisted).contains("invalid value 'wide'"),
        "{unlisted}"
    );
}

#[test]
fn a_long_call_answers_within_the_sdks_own_timeout_and_its_result_can_be_fetched() {
    let sandbox = Sandbox::new();
    let (app, is_ready) = held_app();
    let mut client = McpClient::connect_with(&sandbox, &[]);
    let order = json!({ "kind": "call", "name": "retap_run", "arguments": waiting_flow(&app), "sdkTimeout": true });
    let outcome = client.send(order);
    assert!(outcome["error"].is_null(), "{outcome}");
    let first = outcome["result"].clone();
    assert!(
        text_of(&first).contains(r#"retap_wait with {"call": 1}"#),
        "{first}"
    );

    is_ready.store(true, Ordering::SeqCst);
    let result = final_result(&mut client, first);
    assert!(text_of(&result).contains("passed inline"), "{result}");
    assert_eq!(client.call("retap_wait", json!({ "call": 1 })), result);
    let unknown = client.call("retap_wait", json!({ "call": 2 }));
    assert!(unknown["isError"] == true && text_of(&unknown).contains("no call 2"));
}

#[test]
fn a_running_exploration_tells_what_it_has_found_and_can_be_cancelled() {
    // Each page is of a new kind and links to another, so only cancelling ends the exploration.
    let page = |axum::extract::Path(name): axum::extract::Path<String>| async move {
        Html(format!(
            "<h1>{name}</h1><a href='/{name}/on'>On to {name}</a><script>throw new Error('planted fault')</script>"
        ))
    };
    let slow_page = move |name| async move {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        page(name).await
    };
    let app = Server::start(Router::new().route("/{*name}", get(slow_page)));
    let sandbox = Sandbox::new();
    let mut client = McpClient::connect_with(&sandbox, &["--structured", "--answer-within", "1"]);
    let explore = json!({ "target": app.url("/start"), "maxActions": 10_000 });
    let mut answer = client.call("retap_explore", explore);
    while !text_of(&answer).contains("found so far") {
        assert!(is_running(&answer), "{answer}");
        answer = client.call("retap_wait", json!({}));
    }
    let running = &answer["structuredContent"];
    assert_eq!(running["status"], "running");
    assert_eq!(running["findings"][0]["type"], "js_exception");

    let stopping = client.call(
        "retap_wait",
        json!({ "call": running["call"], "cancel": true }),
    );
    let stopped = final_result(&mut client, stopping);
    assert_eq!(
        stopped["structuredContent"]["failure"]["code"],
        "INTERRUPTED"
    );
    wait_until("the browser has gone", || !has_browser(&sandbox));
    let run = running["runIds"][0].as_str().unwrap();
    assert_eq!(sandbox.json(0, &["look", run])["interrupted"], true);
}

#[test]
fn a_client_that_leaves_ends_the_calls_that_still_run() {
    let sandbox = Sandbox::new();
    let (app, _) = held_app();
    let mut client = McpClient::connect_with(&sandbox, &IMPATIENT);
    let mut answer = client.call("retap_run", waiting_flow(&app));
    while !text_of(&answer).contains("Ready") {
        assert!(is_running(&answer), "{answer}");
        answer = client.call("retap_wait", json!({}));
    }
    assert!(has_browser(&sandbox));
    drop(client);
    wait_until("the browser has gone", || !has_browser(&sandbox));
    assert_eq!(sandbox.json(0, &["look", "latest"])["interrupted"], true);
}

#[test]
fn a_session_wipes_a_native_apps_data_only_if_asked() {
    let device = SimulatedDevice::start(Phone::default());
    let sandbox = device.sandbox();
    let mut client = McpClient::connect(&sandbox);
    let mut start = json!({ "action": "start", "target": APP_ID, "platform": "android" });
    client.structured("retap_session", start.clone());
    client.structured("retap_session", json!({ "action": "end" }));
    assert_eq!(device.calls("pm clear").len(), 0);
    start["clearData"] = true.into();
    client.structured("retap_session", start);
    assert_eq!(device.calls("pm clear").len(), 1);
}
