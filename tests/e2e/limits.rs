//! Pages that never stop: each ends in a finding or a stated limit.

use std::convert::Infallible;

use axum::body::Body;
use axum::routing::get;
use futures_util::stream;
use retap_tests::{Sandbox, Server, fixture_files};

use crate::flow::{assert_has, events, run};

fn app() -> Server {
    let endless =
        || async { Body::from_stream(stream::repeat(Ok::<_, Infallible>(&[b'x'; 1 << 16][..]))) };
    Server::start(fixture_files("limits").route("/endless", get(endless)))
}

#[test]
fn a_console_flood_is_cut_at_each_step_and_the_page_still_works() {
    let sandbox = Sandbox::new();
    let app = app();
    run(
        &sandbox,
        0,
        &app.url("/console.html"),
        "- tap: Stop\n- assert_exists: Stopped",
    );
    assert!((1000..=3000).contains(&events(&sandbox, "console").len()));
    assert_has(&events(&sandbox, "dropped")[0]["what"], "console");
}

#[test]
fn an_endless_download_is_logged_without_its_body_and_the_page_still_works() {
    let sandbox = Sandbox::new();
    let app = app();
    run(
        &sandbox,
        0,
        &app.url("/download.html"),
        "- tap: Stop\n- assert_exists: Stopped",
    );
    let request = events(&sandbox, "request")
        .into_iter()
        .find(|event| event["url"] == app.url("/endless"))
        .unwrap();
    let response = events(&sandbox, "response")
        .into_iter()
        .find(|event| event["request"] == request["request"])
        .unwrap();
    assert!(
        response["body"].is_null() && response["bodyOmitted"].is_string(),
        "{response}"
    );
}

#[test]
fn an_endless_loop_ends_with_the_time_budget_and_is_said_to() {
    let sandbox = Sandbox::new();
    let app = app();
    let result = sandbox
        .run(&[
            "explore",
            &app.url("/loop.html"),
            "--timeout",
            "8",
            "--json",
        ])
        .json();
    assert!(
        result["notChecked"]
            .to_string()
            .contains("still busy when the time ran out"),
        "{result}"
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn a_page_nested_past_the_limit_is_read_in_part_and_a_miss_says_so() {
    let sandbox = Sandbox::new();
    let page = "<h1>Deep</h1><script>let holder = document.body;
        for (let depth = 0; depth < 1100; depth++) holder = holder.appendChild(document.createElement('span'));
        holder.innerHTML = '<button>Bottom</button>'</script>";
    let app = Server::start(
        axum::Router::new().route("/", get(move || async move { axum::response::Html(page) })),
    );
    let result = run(
        &sandbox,
        1,
        &app.url("/"),
        "- assert_exists: Deep\n- {tap: Bottom, timeoutMs: 0}",
    );
    assert_has(
        &result["primaryFailure"]["message"],
        "only a part of it was read",
    );
    assert_has(&events(&sandbox, "dropped")[0]["what"], "elements");
}
