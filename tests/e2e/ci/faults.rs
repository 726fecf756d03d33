//! Faults during a Flow, and which findings a later run has checked again.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use retap_tests::{Sandbox, Server};
use serde_json::{Value, json};

use super::reasons;

const FLOW: &str = "steps:
  - type: {field: Locker, value: B-17}
  - tap: Unlock
  - assert_exists: Asked
";
/// Only locker B-17 reaches the server, so exploring never shows its faults.
const LOCKERS: &str = "<!doctype html><link rel=icon href=data:,><h1>Lockers</h1>
<label>Locker <input id=locker></label><button onclick=unlock()>Unlock</button><p id=said></p>
<script>async function unlock() {
  said.textContent = 'Asked';
  if (locker.value !== 'B-17') return;
  if (!(await fetch('/unlock', {method: 'POST'})).ok) throw new Error('the latch is stuck');
}</script>";

struct Lockers {
    server: Server,
    is_mended: Arc<AtomicBool>,
    sandbox: Sandbox,
}

impl Lockers {
    fn broken() -> Self {
        let is_mended = Arc::new(AtomicBool::new(false));
        let state = is_mended.clone();
        let unlock = move || async move {
            if state.load(Ordering::SeqCst) {
                StatusCode::OK
            } else {
                StatusCode::BAD_GATEWAY
            }
        };
        let app = Router::new()
            .route("/", get(|| async { Html(LOCKERS) }))
            .route("/unlock", post(unlock));
        let sandbox = Sandbox::new();
        sandbox.write(".retap/flows/unlock.yml", FLOW);
        Self {
            server: Server::start(app),
            is_mended,
            sandbox,
        }
    }

    #[track_caller]
    fn ci(&self, exit_code: i32, words: &str) -> Value {
        let command = format!("ci {words} --url {}", self.server.url("/"));
        let arguments: Vec<&str> = command.split(' ').collect();
        self.sandbox.json(exit_code, &arguments)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.sandbox.path(path)).unwrap()
    }
}

#[test]
fn faults_in_a_passing_flow_fail_the_gate_in_every_output_unless_the_flow_expects_them() {
    let app = Lockers::broken();
    let report = app.ci(
        1,
        "--actions 0 --shard 1/1 --evidence-dir shard --md-out gate.md --junit gate.xml",
    );
    assert_eq!(report["flows"][0]["status"], "passed");
    assert_eq!(reasons(&report).len(), 2);
    let outputs = [
        report["findings"].to_string(),
        app.read("gate.md"),
        app.read("gate.xml"),
        app.sandbox.run(&["ci", "merge", "shard"]).exits(1).stdout,
    ];
    for output in outputs {
        assert!(output.contains("the latch is stuck"), "{output}");
        assert!(output.contains("POST /unlock answered 502"), "{output}");
    }
    assert!(app.read("gate.xml").contains("failures=\"2\""));
    let lenient = ["ci", "merge", "shard", "--fail-on", "absolute"];
    app.sandbox.json(0, &lenient);

    let expecting = format!(
        "expectFindings: [network_error, {{type: js_exception, contains: another}}]\n{FLOW}"
    );
    app.sandbox.write(".retap/flows/unlock.yml", &expecting);
    let report = app.ci(1, "--actions 0");
    assert!(matches!(reasons(&report)[..], [only] if only.contains("the latch is stuck")));
    let expecting = expecting.replace("another", "LATCH") + "  - assert_no_finding: true\n";
    app.sandbox.write(".retap/flows/unlock.yml", expecting);
    let report = app.ci(0, "--actions 0 --fail-on any --md-out gate.md");
    assert_eq!(report["flows"][0]["findings"][0]["expected"], true);
    assert!(
        app.read("gate.md")
            .contains("the latch is stuck | expected")
    );
}

#[test]
fn a_flows_known_fault_is_resolved_only_by_doing_the_same_again() {
    let app = Lockers::broken();
    let counts = |persisting: usize, resolved: usize, not_rechecked: usize| json!({ "new": 0, "persisting": persisting, "resolved": resolved, "notRechecked": not_rechecked });
    let written = app.ci(0, "baseline --actions 0");
    assert_eq!(written["findings"].as_array().unwrap().len(), 2);
    let known = app.ci(0, "--actions 0");
    assert_eq!(known["regression"]["counts"], counts(2, 0, 0));

    app.sandbox.write("other.yml", FLOW.replace("B-17", "C-3"));
    let other_input = app.ci(0, "--actions 4 --flows other.yml");
    assert_eq!(other_input["regression"]["counts"], counts(0, 0, 2));

    app.is_mended.store(true, Ordering::SeqCst);
    let mended = app.ci(0, "--actions 0");
    assert_eq!(mended["regression"]["counts"], counts(0, 2, 0));
}

#[test]
fn a_page_that_was_not_opened_again_resolves_nothing() {
    let site = |home: &'static str, stock: &'static str| {
        let page = |body: &str| Html(format!("<!doctype html><link rel=icon href=data:,>{body}"));
        let app = Router::new()
            .route("/", get(move || async move { page(home) }))
            .route("/stock", get(move || async move { page(stock) }));
        Server::start(app)
    };
    let linked = "<h1>Depot</h1><a href=/stock>Stock</a>";
    let faulty = "<h1>Stock</h1><a href=#shelf>Shelf</a><script>count()</script>";
    let sandbox = Sandbox::new();
    let explore = |server: Server, more: &[&str]| {
        let url = server.url("/");
        sandbox.json(0, &[&["explore", &url, "--actions", "3"], more].concat())
    };
    let before = explore(site(linked, faulty), &["--json-out", "before.json"]);
    assert_eq!(before["findingCounts"]["total"], 2);
    let before_id = before["runId"].as_str().unwrap();

    let unlinked = site("<h1>Depot</h1><a href=/>Depot</a>", faulty);
    let explored = explore(unlinked, &["--baseline", "before.json"]);
    let diff = sandbox.json(1, &["diff", before_id, "latest"]);
    for regression in [&explored["regression"], &diff["regression"]] {
        assert_eq!(regression["resolved"], json!([]));
        assert_eq!(regression["counts"]["notRechecked"], 2);
    }

    // A result of the first release names no triggers.
    let mut old = before.clone();
    for finding in old["findings"].as_array_mut().unwrap() {
        finding.as_object_mut().unwrap().remove("trigger").unwrap();
    }
    sandbox.write("old.json", old.to_string());
    for baseline in ["before.json", "old.json"] {
        let mended = explore(site(linked, "<h1>Stock</h1>"), &["--baseline", baseline]);
        assert_eq!(mended["regression"]["counts"]["resolved"], 2, "{baseline}");
    }
}
