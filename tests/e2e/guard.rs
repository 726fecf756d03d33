//! An exploration sends no write that it was not allowed, whatever its buttons are called.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::response::Html;
use retap_tests::{Sandbox, Server};
use serde_json::Value;

use crate::flow::page;

/// A name for the test's own server that is not this machine's, as far as retap can tell.
const STAGING: &str = "staging.invalid";

struct App {
    server: Server,
    requests: Arc<Mutex<Vec<String>>>,
}

impl App {
    fn showing(body: &str) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        let note = move |request: Request| async move {
            log.lock()
                .unwrap()
                .push(format!("{} {}", request.method(), request.uri().path()));
            Html(
                "<link rel=icon href=data:,><h1>Inside</h1><button onclick=\"fetch('/save', {method: 'PUT'})\">Keep</button>",
            )
        };
        let server = Server::start(page(body).fallback(note));
        Self { server, requests }
    }

    /// Those since the last call, each once.
    fn requests(&self) -> Vec<String> {
        let mut requests = std::mem::take(&mut *self.requests.lock().unwrap());
        requests.sort();
        requests.dedup();
        requests
    }
}

fn held_back(result: &Value) -> Vec<String> {
    let held = result["heldBack"].as_array().unwrap().iter();
    let mut codes: Vec<_> = held
        .map(|held| format!("{} {}", held["method"], held["code"]).replace('"', ""))
        .collect();
    codes.sort();
    codes
}

#[test]
fn a_deletion_is_held_back_is_no_fault_and_stays_held_back_in_replays() {
    let app = App::showing(
        r#"<h1>Shelf</h1><button onclick="fetch('/a', {method: 'DELETE'})">Ofrecer</button>
        <form method=post action=/b><input type=hidden name=_method value=delete><button>Tidy</button></form>
        <button onclick="fetch('/c', {method: 'POST'})">Star</button>"#,
    );
    let sandbox = Sandbox::new();
    let url = app.server.url("/");
    let result = sandbox.json(0, &["explore", &url, "--actions", "5"]);
    assert_eq!(held_back(&result), ["DELETE deletion", "POST deletion"]);
    assert_eq!(result["findings"], Value::Array(Vec::new()));
    assert!(
        result["notChecked"]
            .to_string()
            .contains("--allow-destructive")
    );
    sandbox.json(0, &["verify", "latest"]);
    sandbox.json(0, &["verify", "latest", "--offline"]);
    assert_eq!(app.requests(), ["POST /c"]);

    sandbox.json(
        0,
        &["explore", &url, "--actions", "8", "--allow-destructive"],
    );
    assert!(app.requests().contains(&"DELETE /a".to_owned()));
}

#[test]
fn a_read_only_pass_lets_a_query_through_and_nothing_that_the_page_writes() {
    let app = App::showing(
        r#"<h1>Inbox</h1><p>Two letters</p><form method=post action=/taken></form><script>
        navigator.sendBeacon("/beacon", "x");
        fetch("/seen", {method: "PUT"});
        new Worker(URL.createObjectURL(new Blob([`fetch("${origin}/worker", {method: "PATCH"})`])));
        fetch("/graphql", {method: "POST", body: '{"query": "{ letters { id } }"}'}).then(() => document.forms[0].submit());
        </script>"#,
    );
    let result = Sandbox::new().json(0, &["explore", "--read-only", &app.server.url("/")]);
    assert_eq!(app.requests(), ["GET /robots.txt", "POST /graphql"]);
    assert!(
        held_back(&result).contains(&"PUT read_only".to_owned()),
        "{result}"
    );
}

#[test]
fn another_host_gets_only_the_sign_in_until_writes_are_allowed() {
    let app = App::showing(
        "<h1>Sign in</h1><form method=post action=/enter><label>Email <input name=email type=email></label>
        <label>Password <input name=word type=password></label><button>Sign in</button></form>",
    );
    let mut sandbox = Sandbox::new();
    let browser = retap_engine::platform::web::find_browser(false).unwrap();
    let rules = format!("--host-resolver-rules=MAP {STAGING} 127.0.0.1");
    let wrapper = sandbox.write(
        "browser",
        format!("#!/bin/sh\nexec '{}' \"$@\" '{rules}'\n", browser.display()),
    );
    std::fs::set_permissions(
        &wrapper,
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    sandbox.set_env("RETAP_BROWSER", wrapper);
    let url = format!("http://{STAGING}:{}/", app.server.address.port());
    let explore = [
        "explore",
        &url,
        "--actions",
        "3",
        "--email",
        "kim@example.test",
        "--password",
        "admin",
    ];

    let result = sandbox.json(0, &explore);
    assert_eq!(app.requests(), ["POST /enter"]);
    assert_eq!(held_back(&result), ["PUT remote_host"]);
    assert!(result["notChecked"].to_string().contains("--allow-writes"));

    sandbox.json(0, &[&explore[..], &["--allow-writes"]].concat());
    assert_eq!(app.requests(), ["POST /enter", "PUT /save"]);

    let settings = format!(
        r#"{{"kind": "retap-project-config", "schemaVersion": 1, "web": {{"allowWrites": ["{url}"]}}}}"#
    );
    sandbox.write(".retap/project.json", settings);
    sandbox.json(0, &explore);
    assert_eq!(app.requests(), ["POST /enter", "PUT /save"]);
}
