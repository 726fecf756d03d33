//! What the tests of the step loop, the browser and replay have in common.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use retap_tests::{Sandbox, Server, repository};
use serde_json::Value;
use tower_http::services::ServeDir;

/// A router with this page at `/`, and the npm packages under `/modules`.
pub fn page(body: &str) -> Router {
    let page = format!("<!doctype html><meta charset=utf-8><link rel=icon href=data:,>{body}");
    Router::new()
        .route("/", get(move || async move { Html(page) }))
        .nest_service("/modules", ServeDir::new(repository("node_modules")))
}

pub fn serve(body: &str) -> Server {
    Server::start(page(body))
}

/// Runs steps that must pass, and replays them offline once the server has gone. Returns the replay's result.
#[track_caller]
pub fn passes_and_replays(app: Server, steps: &str) -> Value {
    let sandbox = Sandbox::new();
    run(&sandbox, 0, &app.url("/"), steps);
    drop(app);
    sandbox.json(0, &["verify", "latest", "--offline"])
}

/// Runs steps, given as YAML list items, and returns the script's result.
#[track_caller]
pub fn run(sandbox: &Sandbox, exit_code: i32, url: &str, steps: &str) -> Value {
    run_with(sandbox, exit_code, url, steps, &[])
}

#[track_caller]
pub fn run_with(
    sandbox: &Sandbox,
    exit_code: i32,
    url: &str,
    steps: &str,
    arguments: &[&str],
) -> Value {
    let steps: String = steps
        .lines()
        .map(|line| format!("{}\n", line.trim()))
        .collect();
    sandbox.write(
        "flow.yml",
        format!("url: {url}\ntimeoutMs: 20000\nsteps:\n{steps}"),
    );
    sandbox.json(exit_code, &[&["run", "flow.yml"], arguments].concat())["results"][0].take()
}

/// The latest run's events of one kind.
pub fn events(sandbox: &Sandbox, kind: &str) -> Vec<Value> {
    let mut log = sandbox.json(0, &["log", "latest"]);
    let Value::Array(events) = log["events"].take() else {
        panic!("the log has no events")
    };
    events
        .into_iter()
        .filter(|event| event["kind"] == kind)
        .collect()
}

#[track_caller]
pub fn assert_has(text: &Value, part: &str) {
    assert!(
        text.as_str().is_some_and(|text| text.contains(part)),
        "{text} lacks {part:?}"
    );
}
