//! `verify RUN --offline`: everything from the log, and nothing from any network.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::ws::{Message, WebSocketUpgrade};
use axum::response::Redirect;
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use retap_tests::{Sandbox, Server, fixture_files, repository};
use serde_json::Value;

use crate::flow::{assert_has, run};

const EVERYTHING: &str =
    "- assert_exists: Service worker says carpe diem\n- assert_exists: Frame says carpe diem
    - assert_exists: extra extra
    - type: {field: Item, value: tea}\n- tap: Add\n- assert_exists: {role: listitem, text: tea}
    - type: {field: Item, value: jam}\n- tap: Add\n- assert_exists: {role: listitem, text: jam}
    - assert_absent: welcome;you said hello;\n- tap: Greet\n- assert_exists: welcome;you said hello;
    - tap: Work\n- assert_exists: Worker says tea,jam
    - tap: Remind\n- assert_exists: Reminded
    - tap: Onward\n- assert_screen: Café\n- reload: true";

/// The app, and a count of the requests that reach it.
fn app() -> (Server, Arc<AtomicUsize>) {
    let items = Arc::new(Mutex::new(Vec::<String>::new()));
    let hits = Arc::new(AtomicUsize::new(0));
    let listed = Arc::clone(&items);
    let counted = Arc::clone(&hits);
    let socket = |upgrade: WebSocketUpgrade| async {
        upgrade.on_upgrade(|mut socket| async move {
            socket.send(Message::text("welcome")).await.ok();
            while let Some(Ok(Message::Text(text))) = socket.recv().await {
                socket
                    .send(Message::text(format!("you said {text}")))
                    .await
                    .ok();
            }
        })
    };
    let news = || async {
        Sse::new(
            stream::iter([Ok::<_, Infallible>(
                Event::default().event("news").data("extra\nextra"),
            )])
            .chain(stream::pending()),
        )
    };
    let list = move || async move { Json(listed.lock().unwrap().clone()) };
    let router = fixture_files("offline")
        .route(
            "/items",
            get(list).post(move |item: String| async move { items.lock().unwrap().push(item) }),
        )
        .route("/motto", get(|| async { "carpe diem" }))
        .route("/socket", get(socket))
        .route("/events", get(news))
        .route("/moved", get(|| async { Redirect::to("/onward.html") }))
        .layer(axum::middleware::map_request(
            move |request: axum::extract::Request| {
                counted.fetch_add(1, Ordering::SeqCst);
                async { request }
            },
        ));
    (Server::start(router), hits)
}

/// The fixture's files with one of them edited, and no data behind them.
fn new_build(file: &'static str, from: &str, to: &str) -> Server {
    let edited = std::fs::read_to_string(repository("tests/fixtures/offline").join(file))
        .unwrap()
        .replace(from, to);
    let kind = if file.ends_with(".css") {
        "text/css"
    } else {
        "text/javascript"
    };
    Server::start(
        Router::new()
            .route(
                &format!("/{file}"),
                get(move || async move { ([("content-type", kind)], edited) }),
            )
            .merge(fixture_files("offline")),
    )
}

fn drawn(sandbox: &Sandbox, run: &Value) -> String {
    let run =
        retap_store::Run::open(sandbox.path(run["bundle"].as_str().unwrap()).as_ref()).unwrap();
    run.tree(run.screens().next().unwrap().1.tree)
        .unwrap()
        .elements
        .into_iter()
        .find(|element| element.id == "drawn")
        .unwrap()
        .text
}

/// The clock and the random number that the last page logged on each load, and the real time then.
fn readings(run: &Value) -> [(i64, String, i64); 2] {
    let run = retap_store::Run::open(run["bundle"].as_str().unwrap().as_ref()).unwrap();
    let logged = run.events().iter().filter_map(|event| {
        let retap_store::EventKind::Signal(retap_store::Signal::Console { text, .. }) = &event.kind
        else {
            return None;
        };
        let (clock, number) = text.split_once(' ')?;
        Some((
            clock.parse().ok()?,
            number.to_owned(),
            run.provenance().created_at.as_millisecond() + event.at_ms as i64,
        ))
    });
    logged.collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn a_run_replays_from_its_log_alone_in_another_time_zone_without_touching_the_server() {
    let mut sandbox = Sandbox::new();
    let (server, hits) = app();
    sandbox.set_env("TZ", "Asia/Tokyo");
    let recorded = run(&sandbox, 0, &server.url("/"), EVERYTHING);
    let hits_when_recorded = hits.load(Ordering::SeqCst);

    sandbox.set_env("TZ", "America/Lima");
    let replayed = sandbox.json(0, &["verify", "latest", "--offline"]);
    assert_eq!(hits.load(Ordering::SeqCst), hits_when_recorded);
    assert_eq!(replayed["steps"].as_array().unwrap().len(), 19);
    assert_eq!(
        replayed["screensCompared"],
        sandbox.json(0, &["look", "latest"])["screens"]
            .as_array()
            .unwrap()
            .len()
    );
    assert!(
        replayed["screensIdentical"].as_u64() >= Some(8),
        "{replayed}"
    );
    assert_eq!(drawn(&sandbox, &replayed), drawn(&sandbox, &recorded));

    let [(was, first, _), (_, second, _)] = readings(&recorded);
    let [(is, again, really_is), _] = readings(&replayed);
    assert!(
        (is - was).abs() < (really_is - was) / 2,
        "the clock read {is}, not {was}"
    );
    assert!(
        first == again && first != second,
        "each load draws its own numbers, and the same in a replay"
    );

    let stopped = sandbox.json(0, &["verify", "latest", "--offline", "--until", "4"]);
    assert_eq!(stopped["steps"].as_array().unwrap().len(), 4);
    sandbox.json(2, &["verify", "latest", "--offline", "--until", "99"]);

    let another = run(&sandbox, 0, &server.url("/"), "- assert_exists: Ledger");
    assert_ne!(
        drawn(&sandbox, &another),
        drawn(&sandbox, &recorded),
        "each recording has randomness of its own"
    );
}

#[test]
fn a_new_front_end_is_judged_on_the_recorded_data() {
    let sandbox = Sandbox::new();
    let (server, hits) = app();
    let steps =
        "- assert_exists: Service worker says\n- type: {field: Item, value: tea}\n- tap: Add";
    run(&sandbox, 0, &server.url("/"), steps);
    let hits_when_recorded = hits.load(Ordering::SeqCst);
    let replay = |exit_code, build: Server| {
        sandbox.json(
            exit_code,
            &[
                "verify",
                "latest",
                "--offline",
                "--frontend",
                &build.url(""),
            ],
        )
    };

    let recoloured = replay(0, new_build("style.css", "teal", "crimson"));
    assert_eq!(recoloured["screensIdentical"], 0);
    assert!(
        sandbox
            .path(recoloured["pixelDifferences"][0]["image"].as_str().unwrap())
            .is_file()
    );

    let reworded = replay(1, new_build("app.js", "<li>${name}", "<li>${name}s"));
    assert_eq!(reworded["primaryFailure"]["stepIndex"], 2);
    assert_has(&reworded["primaryFailure"]["actual"], "teas");

    let leak = format!(
        "list();\nfetch('{}'); new WebSocket('ws://{}/leak');\n",
        server.url("/leak"),
        server.address
    );
    let leaking = replay(1, new_build("app.js", "list();\n", &leak));
    assert_has(&leaking["primaryFailure"]["message"], "/leak");
    assert_eq!(hits.load(Ordering::SeqCst), hits_when_recorded);
}

#[test]
fn a_download_is_no_request_without_an_answer() {
    let sandbox = Sandbox::new();
    let page = "<a href=/report.csv download>Export</a>";
    let router =
        axum::Router::new().route("/", get(move || async move { axum::response::Html(page) }));
    let server = Server::start(router.route("/report.csv", get(|| async { "a,b\n" })));
    crate::flow::run(
        &sandbox,
        0,
        &server.url("/"),
        "- tap: Export\n- wait: 300\n- tap: Export",
    );
    assert!(!crate::flow::events(&sandbox, "download").is_empty());
    drop(server);
    sandbox.json(0, &["verify", "latest", "--offline"]);
}
