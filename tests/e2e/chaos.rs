//! `chaos`: a careless app gives every kind of finding, and a careful one gives none.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use axum::Json;
use axum::extract::Query;
use axum::extract::ws::{Message, WebSocketUpgrade};
use axum::routing::{get, post};
use retap_tests::{McpClient, Sandbox, Server, fixture_files};
use serde_json::{Value, json};

const JOURNEY: &str = "name: Notes
steps:
  - assert_exists: Hello, Ada
  - assert_exists: Water on Fridays
  - type: {field: Note, value: Repot the fern}
  - tap: Save
  - assert_exists: Note saved.
  - type: {field: Search, value: fe}
  - assert_exists: {role: listitem, text: fennel}
  - tap: Statistics
  - assert_exists: You have 2 notes.
";

/// The type, the request and one of the faults of each finding of the careless app.
const PLANTED: [(&str, &str, &str); 13] = [
    ("blank_screen", "GET /statistics.js", "is missing"),
    (
        "duplicate_write",
        "POST /api/users/*/notes",
        "is submitted twice",
    ),
    ("endless_spinner", "GET /api/notes", "never answers"),
    ("false_success", "POST /api/users/*/notes", "answers 429"),
    ("garbled_request", "GET /api/me", "answers 500"),
    ("garbled_text", "GET /api/me", "answers 401"),
    ("js_exception", "GET /api/me", "gives malformed JSON"),
    ("js_exception", "GET /api/notes", "gives an empty list"),
    (
        "lost_input",
        "GET /api/notes",
        "answers after the next action",
    ),
    ("lost_input", "POST /api/users/*/notes", "is cut off"),
    ("retry_storm", "GET /api/search", "answers 500"),
    ("retry_storm", "WS /tips", "drops"),
    (
        "stale_data",
        "GET /api/search",
        "is overtaken by another response",
    ),
];

fn server() -> Server {
    let search = |Query(query): Query<HashMap<String, String>>| async move {
        let mut names = vec!["fennel", "fern", "ficus"];
        names.retain(|name| name.starts_with(&query["q"]));
        Json(names)
    };
    let tips = |upgrade: WebSocketUpgrade| async {
        upgrade.on_upgrade(|mut socket| async move {
            socket.send(Message::text("Water on Fridays")).await.ok();
            while let Some(Ok(_)) = socket.recv().await {}
        })
    };
    let answer = |value: Value| move || async move { Json(value) };
    let notes = json!([{"text": "Feed the moss"}, {"text": "Prune the vine"}]);
    let router = fixture_files("chaos")
        .route("/api/me", get(answer(json!({"id": 7, "name": "Ada"}))))
        .route("/api/notes", get(answer(notes)))
        .route("/api/users/{id}/notes", post(answer(json!({"id": 3}))))
        .route("/api/search", get(search))
        .route("/tips", get(tips));
    Server::start(router)
}

/// Records a Flow on one of the two apps, and stops the server.
fn record(sandbox: &Sandbox, app: &str, flow: &str) {
    let url = format!("/{app}/");
    let server = server();
    sandbox.write("journey.yml", flow);
    sandbox.json(0, &["run", "journey.yml", "--url", &server.url(&url)]);
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn cells(result: &Value) -> impl Iterator<Item = &Value> {
    let rows = list(&result["requests"]).iter();
    rows.flat_map(|row| list(&row["faults"]))
}

fn finding<'a>(result: &'a Value, kind: &str, request: &str) -> &'a Value {
    let mut findings = list(&result["findings"]).iter();
    findings
        .find(|finding| finding["type"] == kind && finding["target"] == request)
        .unwrap_or_else(|| panic!("no {kind} for {request} in {result:#}"))
}

#[test]
fn each_defect_of_a_careless_app_is_one_finding_with_evidence_that_shows_it_again() {
    let sandbox = Sandbox::new();
    record(&sandbox, "careless", JOURNEY);
    let result = sandbox.json(
        1,
        &["chaos", "latest", "--timeout", "3000", "--out", "found"],
    );

    for (kind, request, fault) in PLANTED {
        let finding = finding(&result, kind, request);
        let fault = json!(format!("{request} {fault}"));
        assert!(list(&finding["shownBy"]).contains(&fault), "{finding:#}");
        let png = fs::read(text(&finding["screenshot"])).unwrap();
        assert!(png.starts_with(b"\x89PNG"));
        assert_eq!(finding["flow"].is_null(), request == "WS /tips");
    }
    assert_eq!(list(&result["findings"]).len(), PLANTED.len(), "{result:#}");
    let blank = finding(&result, "blank_screen", "GET /statistics.js");
    assert_eq!(blank["symptoms"], json!(["blank_screen", "js_exception"]));
    let page = fs::read_to_string(text(&result["report"])).unwrap();
    assert!(page.contains(&format!(r##"href="#{}""##, text(&blank["id"]))));
    sandbox.json(0, &["validate", "found"]);

    // Another project has neither the recording nor a server.
    let stale = finding(&result, "stale_data", "GET /api/search");
    let bundle = text(&stale["bundle"]);
    let elsewhere = Sandbox::new();
    let replayed = elsewhere.json(0, &["verify", bundle, "--offline"]);
    assert_eq!(replayed["reproduced"], true);
    assert_eq!(replayed["findings"][0]["id"], stale["id"]);
    elsewhere.json(0, &["verify", bundle, "--audit"]);
    let refused = elsewhere.json(2, &["chaos", bundle]);
    assert_eq!(refused["failure"]["code"], "OFFLINE_UNSUPPORTED");

    let flow = text(&finding(&result, "false_success", "POST /api/users/*/notes")["flow"]);
    let server = server();
    let failed = sandbox.json(1, &["run", flow, "--url", &server.url("/careless/")]);
    let steps = list(&failed["results"][0]["steps"]);
    assert_eq!(steps.last().unwrap()["action"], "assert_absent");
    sandbox.json(0, &["run", flow, "--url", &server.url("/careful/")]);
}

#[test]
fn a_careful_app_handles_every_kind_of_fault() {
    let sandbox = Sandbox::new();
    record(&sandbox, "careful", JOURNEY);
    let result = sandbox.json(0, &["chaos", "latest", "--timeout", "3000"]);
    assert_eq!(result["findings"], json!([]));
    assert!(
        cells(&result).all(|cell| cell["outcome"] == "handled"),
        "{result:#}"
    );
    let kinds: BTreeSet<&str> = cells(&result).map(|cell| text(&cell["fault"])).collect();
    assert_eq!(kinds.len(), 12, "{kinds:?}");
    // The two searches are alike.
    assert_eq!(list(&result["requests"]).len(), 6);
}

/// A page whose only request is for a script, so that there is one fault to try.
fn one_fault_app(sandbox: &Sandbox) -> Server {
    let page = "<h1>Plants</h1><button onclick=\"import('/statistics.js')\">Statistics</button>";
    let flow = "name: Statistics\nsteps:\n  - tap: Statistics\n";
    sandbox.write(".retap/flows/statistics.yml", flow);
    let home = get(move || async move { axum::response::Html(page) });
    Server::start(fixture_files("chaos").route("/", home))
}

#[test]
fn a_finding_keeps_its_id_in_another_recording_and_passes_once_it_is_known() {
    let sandbox = Sandbox::new();
    let record = || {
        let server = one_fault_app(&sandbox);
        sandbox.json(0, &["run", ".retap/flows", "--url", &server.url("/")]);
    };
    record();
    let first = sandbox.json(1, &["chaos"]);
    // One fork with the fault, one without it, and one to confirm.
    assert_eq!(first["forks"], 3);
    sandbox.write("known.json", first.to_string());

    record();
    let second = sandbox.run(&["chaos", "--baseline", "known.json"]).exits(0);
    let id = text(&first["findings"][0]["id"]);
    assert!(
        second
            .stdout
            .contains(&format!("known high js_exception {id}")),
        "{second:?}"
    );
    assert!(
        second
            .stderr
            .contains("[1/1] GET /statistics.js is missing: broken"),
        "{second:?}"
    );

    let over_mcp = McpClient::connect(&sandbox).structured("retap_chaos", json!({}));
    assert_eq!(over_mcp["findings"][0]["id"], id);
}

#[test]
fn a_gate_with_chaos_fails_on_a_finding_until_the_baseline_has_it() {
    let sandbox = Sandbox::new();
    let server = one_fault_app(&sandbox);
    let url = server.url("/");
    let gate = ["ci", "--url", &url, "--actions", "0", "--chaos"];
    let failed = sandbox.json(1, &[&gate[..], &["--json-out", "gate.json"]].concat());
    assert!(text(&failed["gate"]["reasons"][0]).contains("GET /statistics.js is missing"));
    let bundle = text(&failed["bundles"][0]["path"]);
    assert!(Path::new(bundle).is_file());
    assert_eq!(
        sandbox.json(0, &["verify", bundle, "--offline"])["reproduced"],
        true
    );
    sandbox.json(0, &[&gate[..], &["--baseline", "gate.json"]].concat());
}

#[test]
fn the_timeout_leaves_faults_untried_and_no_files_behind() {
    let sandbox = Sandbox::new();
    record(&sandbox, "careful", JOURNEY);
    let outcome = sandbox.run(&["chaos", "--timeout", "1", "--jobs", "1", "--json"]);
    let result = outcome.json();
    // Whether a fault fits into that second depends on the machine. Without one, nothing was checked.
    let has_tried_one = result["counts"]["handled"] != 0;
    outcome.exits(if has_tried_one { 0 } else { 1 });
    assert_eq!(result["timedOut"], true);
    assert!(cells(&result).any(|cell| cell["reason"] == "the time ran out"));
    assert_eq!(
        fs::read_dir(sandbox.home().join("scratch"))
            .unwrap()
            .count(),
        0
    );

    for bad in [
        ["--jobs", "0"],
        ["--timeout", "0"],
        ["--baseline", "journey.yml"],
    ] {
        sandbox.json(2, &[&["chaos"], &bad[..]].concat());
    }
}
