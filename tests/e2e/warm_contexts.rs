//! A run that takes over a browser context finds nothing of the run before.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use retap_tests::{Sandbox, Server};

use crate::flow::{page, run};

const INDEPENDENT: &str =
    r#"{"kind": "retap-project-config", "schemaVersion": 1, "web": {"independentScripts": true}}"#;
const NO_TRACES: &str = "- assert_exists: Traces 0 0 0 0 0 0";

/// A page that counts what earlier visits have stored, and then stores all that it can.
fn hoarder() -> Router {
    let app = page(
        "<p id=seen></p><script>
          const request = indexedDB.open('visits');
          let isNew = false;
          request.onupgradeneeded = () => (isNew = true);
          request.onsuccess = async () => {
            const workers = await navigator.serviceWorker.getRegistrations();
            const stores = [localStorage, sessionStorage, document.cookie, workers, await caches.keys()];
            const traces = stores.map((store) => store.length).join(' ');
            localStorage.visited = sessionStorage.visited = document.cookie = 'visited=1';
            addEventListener('pagehide', () => (localStorage.left = 1));
            await navigator.serviceWorker.register('/worker.js');
            await navigator.serviceWorker.ready;
            seen.textContent = `Traces ${traces} ${Number(!isNew)}`;
          };
        </script>",
    );
    let worker = || async {
        let script = "oninstall = (event) => event.waitUntil(caches.open('shell'))";
        ([("content-type", "text/javascript")], script)
    };
    app.route("/worker.js", get(worker))
}

#[test]
fn a_replay_finds_nothing_that_an_earlier_one_stored() {
    let server = Server::start(hoarder());
    let sandbox = Sandbox::new();
    let record = || {
        let result = run(&sandbox, 0, &server.url("/"), NO_TRACES);
        result["runId"].as_str().unwrap().to_owned()
    };
    let [first, second] = [record(), record()];
    let arguments = ["verify", &first, &second, "--offline", "--jobs", "1", "-v"];
    let outcome = sandbox.run(&arguments).exits(0);
    assert!(outcome.stderr.contains("takes over the context"));
}

#[test]
fn an_independent_script_finds_nothing_stored_or_cached_and_replays_alone() {
    let downloads = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&downloads);
    let prices = move || async move {
        counter.fetch_add(1, Ordering::SeqCst);
        let headers = [
            ("cache-control", "max-age=3600"),
            ("content-type", "text/html"),
        ];
        (headers, "<h1>Prices</h1>")
    };
    let server = Server::start(hoarder().route("/prices", get(prices)));
    let sandbox = Sandbox::new();
    sandbox.write(".retap/project.json", INDEPENDENT);
    for name in ["a", "b", "c"] {
        let url = server.url("/");
        let flow = format!("url: {url}\ntimeoutMs: 20000\nsteps:\n{NO_TRACES}\n- open: /prices");
        sandbox.write(&format!(".retap/flows/{name}.yml"), &flow);
    }
    let outcome = sandbox
        .run(&["run", ".retap", "--jobs", "1", "-v"])
        .exits(0);
    assert!(outcome.stderr.contains("takes over the context"));
    assert_eq!(downloads.load(Ordering::SeqCst), 3);
    drop(server);
    sandbox.json(0, &["verify", "latest", "--offline"]);
}

#[test]
fn a_sign_in_by_url_does_not_reach_the_next_script() {
    let office = |headers: HeaderMap| async move {
        if headers.contains_key("authorization") {
            return Html("<h1>Office</h1>").into_response();
        }
        let challenge = [("www-authenticate", "Basic realm=office")];
        (StatusCode::UNAUTHORIZED, challenge).into_response()
    };
    let app = page(
        "<p id=answer></p><script>fetch('/office').then((response) => answer.append('Status ', response.status))</script>",
    );
    let server = Server::start(app.route("/office", get(office)));
    let sandbox = Sandbox::new();
    sandbox.write(".retap/project.json", INDEPENDENT);
    let signed_in = server
        .url("/office")
        .replace("://", "://clerk:quill-and-ink-7@");
    let flows = [
        ("a", signed_in, "Office"),
        ("b", server.url("/"), "Status 401"),
    ];
    for (name, url, text) in flows {
        let flow = format!("url: {url}\nsteps: [assert_exists: {text}]");
        sandbox.write(&format!(".retap/flows/{name}.yml"), &flow);
    }
    sandbox.run(&["run", ".retap", "--jobs", "1"]).exits(0);
}
