//! `assert_ai`, against a mock of an OpenAI-compatible endpoint.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use retap_tests::{McpClient, Sandbox, Server};
use serde_json::{Value, json};

const KEY: &str = "key-5f2c81d0";

/// Agrees with a claim that the screen's text repeats. The model named `blind` takes no images.
struct Model {
    server: Server,
    questions: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    fn start() -> Self {
        let questions = Arc::new(Mutex::new(Vec::new()));
        let asked = questions.clone();
        let complete = move |headers: HeaderMap, Json(question): Json<Value>| async move {
            asked.lock().unwrap().push(question.clone());
            let content = &question["messages"][1]["content"];
            if headers["authorization"] != format!("Bearer {KEY}") {
                return Err(StatusCode::UNAUTHORIZED);
            }
            if question["model"] == "blind" && content.is_array() {
                return Err(StatusCode::BAD_REQUEST);
            }
            let (screen, claim) = content
                .as_str()
                .or(content[1]["text"].as_str())
                .unwrap()
                .split_once("Claim: ")
                .unwrap();
            let verdict = json!({ "reason": "read the screen", "holds": screen.contains(claim) });
            Ok(Json(
                json!({ "choices": [{ "message": { "content": verdict.to_string() } }] }),
            ))
        };
        Self {
            server: Server::start(Router::new().route("/v1/chat/completions", post(complete))),
            questions,
        }
    }

    fn sandbox(&self, name: &str, app: &Server, claim: &str) -> Sandbox {
        let mut sandbox = Sandbox::new();
        sandbox
            .set_env("RETAP_AI_URL", self.server.url("/v1"))
            .set_env("RETAP_AI_MODEL", name)
            .set_env("RETAP_AI_KEY", KEY);
        sandbox.write(
            FLOW,
            format!(
                "url: {}\nsteps:\n  - assert_screen: Desk\n  - assert_ai: {claim}\n",
                app.url("/")
            ),
        );
        sandbox
    }

    fn asked(&self) -> usize {
        self.questions.lock().unwrap().len()
    }
}

const FLOW: &str = ".retap/flows/ask.yml";

fn logged_answer(sandbox: &Sandbox, run: &str) -> Value {
    let log = sandbox.json(0, &["log", run]);
    assert!(!log.to_string().contains(KEY));
    log["events"]
        .as_array()
        .unwrap()
        .iter()
        .find(|event| event["kind"] == "model_answer")
        .unwrap()
        .clone()
}

#[test]
fn a_yes_is_logged_as_model_observed_and_replay_and_audit_reuse_it() {
    let model = Model::start();
    let app = Server::fixture("session");
    let sandbox = model.sandbox("seeing", &app, "Pay rent");
    sandbox.json(0, &["run", FLOW]);
    let answer = logged_answer(&sandbox, "latest");
    assert_eq!(
        (&answer["authority"], &answer["sawScreenshot"]),
        (&json!("model-observed"), &json!(true))
    );

    let replay = sandbox.json(0, &["verify", "latest", "--offline"]);
    assert_eq!(
        logged_answer(&sandbox, replay["runId"].as_str().unwrap())["reused"],
        true
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
    assert_eq!(model.asked(), 1);
}

#[test]
fn a_yes_passes_no_gate() {
    let model = Model::start();
    let app = Server::fixture("session");
    let sandbox = model.sandbox("seeing", &app, "Pay rent");
    let mut client = McpClient::connect(&sandbox);
    let gate = json!({ "url": app.url("/"), "maxActions": 0 });
    assert_eq!(
        client.structured("retap_ci", gate.clone())["gate"]["outcome"],
        "inconclusive"
    );
    assert_eq!(model.asked(), 1);
    sandbox.write(
        FLOW,
        format!("url: {}\nsteps:\n  - assert_screen: Desk\n", app.url("/")),
    );
    assert_eq!(
        client.structured("retap_ci", gate)["gate"]["outcome"],
        "pass"
    );
}

#[test]
fn a_no_fails_the_step_and_a_model_that_takes_no_images_gets_the_text() {
    let model = Model::start();
    let app = Server::fixture("session");
    let sandbox = model.sandbox("blind", &app, "Buy a boat");
    let result = &sandbox.json(1, &["run", FLOW])["results"][0];
    assert_eq!(result["primaryFailure"]["code"], "model_disagreed");
    assert!(
        result["findings"]
            .as_array()
            .unwrap()
            .iter()
            .all(|finding| finding["authority"] != "deterministic"),
        "{result}"
    );
    assert_eq!(
        (
            &logged_answer(&sandbox, "latest")["sawScreenshot"],
            model.asked()
        ),
        (&json!(false), 2)
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn an_endpoint_that_refuses_fails_the_step_and_no_endpoint_skips_it() {
    let model = Model::start();
    let app = Server::fixture("session");
    let mut sandbox = model.sandbox("seeing", &app, "Pay rent");
    let refused = sandbox
        .set_env("RETAP_AI_KEY", "another")
        .json(1, &["run", FLOW]);
    assert_eq!(
        refused["results"][0]["primaryFailure"]["code"],
        "model_unavailable"
    );

    let text = sandbox
        .set_env("RETAP_AI_URL", "")
        .run(&["run", FLOW])
        .exits(0)
        .stdout;
    assert!(
        text.contains("skip") && text.contains("RETAP_AI_URL"),
        "{text}"
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
    assert_eq!(model.asked(), 1);
}

#[test]
fn a_model_on_this_machine_is_asked_without_the_proxy() {
    let model = Model::start();
    let app = Server::fixture("session");
    let proxy = Server::start(Router::new());
    let mut sandbox = model.sandbox("seeing", &app, "Pay rent");
    sandbox
        .set_env("ALL_PROXY", proxy.url(""))
        .set_env("NO_PROXY", "")
        .set_env("no_proxy", "");
    sandbox.json(0, &["run", FLOW]);
    assert_eq!(model.asked(), 1);
}
