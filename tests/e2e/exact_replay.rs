//! An offline replay gives the page what it had, in the order and at the steps that it had it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::RawQuery;
use axum::http::header::{CONTENT_TYPE, SET_COOKIE};
use axum::response::{AppendHeaders, Html};
use axum::routing::{get, post};
use futures_util::stream;
use retap_tests::{Sandbox, Server};
use tokio::sync::Notify;

use crate::flow::{assert_has, events, page, passes_and_replays, run, serve};

const SCRIPT: [(axum::http::HeaderName, &str); 1] = [(CONTENT_TYPE, "text/javascript")];

async fn slowly(text: &'static str) -> &'static str {
    tokio::time::sleep(Duration::from_millis(400)).await;
    text
}

#[test]
fn a_stale_answer_and_a_timer_keep_their_order_and_their_random_numbers() {
    let app = page(
        r#"<button id=go>Search</button><p id=said></p><script>
        const note = (what) => said.append(`${what} ${"abcdefgh"[Math.floor(Math.random() * 8)]}; `);
        go.onclick = () => {
          for (const path of ["/old", "/new"]) fetch(path).then((answer) => answer.text()).then(note);
          setTimeout(note, 200, "timer");
        }</script>"#,
    );
    let app = app
        .route("/old", get(|| slowly("stale")))
        .route("/new", get(|| async { "fresh" }));
    let replay = passes_and_replays(Server::start(app), "- tap: Search\n- assert_exists: stale");
    assert_eq!(replay["screensIdentical"], replay["screensCompared"]);
}

#[test]
fn a_long_animation_stands_where_it_stood() {
    let app = serve(
        r#"<style>@keyframes fade { to { opacity: 0.1; translate: 300px } }</style>
        <p style="animation: fade 30s linear">Live</p><button onclick="textContent = 'Done'">Go</button>"#,
    );
    let replay = passes_and_replays(app, "- wait: 300\n- tap: Go");
    assert_eq!(replay["screensIdentical"], replay["screensCompared"]);
}

#[test]
fn pages_that_workbox_precached_are_in_the_log() {
    let worker = "importScripts(...['core', 'routing', 'strategies', 'precaching']
          .map((name) => `/modules/workbox-${name}/build/workbox-${name}.prod.js`));
        skipWaiting();
        workbox.core.clientsClaim();
        workbox.precaching.precacheAndRoute([{url: '/care.html', revision: '1'}]);";
    let app = page(
        r#"<a href=/care.html>Care</a><p id=said></p><script>
        navigator.serviceWorker.oncontrollerchange = () => said.append("Installed");
        navigator.serviceWorker.register("/worker.js")</script>"#,
    )
    .route("/worker.js", get(move || async move { (SCRIPT, worker) }))
    .route(
        "/care.html",
        get(|| async { Html("<h1>Water weekly</h1>") }),
    );
    let steps = "- wait_for: Installed\n- tap: Care\n- assert_exists: Water weekly";
    passes_and_replays(Server::start(app), steps);
}

#[test]
fn the_last_page_of_a_popup_that_closes_itself_is_in_the_log() {
    let last = "<script>opener.postMessage('Linked'); close()</script>";
    let app = page(r#"<button onclick="window.open('/done')">Link</button><script>onmessage = ({data}) => document.body.append(data)</script>"#)
        .route("/done", get(move || async move { Html(last) }));
    passes_and_replays(Server::start(app), "- tap: Link\n- assert_exists: Linked");
}

#[test]
fn a_stream_arrives_in_its_pieces_at_their_steps() {
    let posted = Arc::new(Notify::new());
    let awaited = Arc::clone(&posted);
    let feed = move || async move {
        Body::from_stream(stream::unfold(
            (awaited, 0),
            |(awaited, count)| async move {
                if count > 0 {
                    awaited.notified().await;
                }
                Some((
                    Ok::<_, Infallible>(format!("piece{count}\n")),
                    (awaited, count + 1),
                ))
            },
        ))
    };
    let app = page(
        r#"<button onclick="fetch('/more', {method: 'POST'})">More</button><p id=said></p><script>
        fetch("/feed").then(async ({body}) => { for await (const text of body.pipeThrough(new TextDecoderStream())) said.append(text) })
        </script>"#,
    )
    .route("/feed", get(feed))
    .route("/more", post(move || async move { posted.notify_one() }));
    let steps =
        "- assert_exists: piece0\n- assert_absent: piece1\n- tap: More\n- assert_exists: piece1";
    passes_and_replays(Server::start(app), steps);
}

#[test]
fn an_answer_calls_the_callback_that_the_new_request_names() {
    let app = page(
        r#"<button id=go>Ask</button><script>go.onclick = () => {
        const name = `cb${Date.now()}${Math.floor(performance.now() * 10)}`;
        window[name] = (text) => document.body.append(text);
        document.head.append(Object.assign(document.createElement("script"), {src: `/data?callback=${name}`}));
        }</script>"#,
    );
    let data = |RawQuery(query): RawQuery| async move {
        (
            SCRIPT,
            format!("{}('Sunny')", &query.unwrap()["callback=".len()..]),
        )
    };
    passes_and_replays(
        Server::start(app.route("/data", get(data))),
        "- tap: Ask\n- assert_exists: Sunny",
    );
}

#[test]
fn cookies_are_set_and_deleted_as_they_were_and_a_preference_reads_as_it_did() {
    let set = || async { AppendHeaders([(SET_COOKIE, "theme=dark"), (SET_COOKIE, "tips=on")]) };
    let unset = || async { [(SET_COOKIE, "tips=; Expires=Tue, 01 Jan 2019 00:00:00 GMT")] };
    let app = page(
        r#"<button>set</button><button>unset</button><p id=said></p><script>
        onclick = ({target}) => fetch(target.textContent).then(() => said.textContent = `[${document.cookie}]`)</script>"#,
    );
    let app = app.route("/set", get(set)).route("/unset", get(unset));
    passes_and_replays(
        Server::start(app),
        "- tap: set\n- tap: unset\n- assert_exists: '[theme=dark]'",
    );
}

#[test]
fn a_wait_that_something_depended_on_is_not_skipped() {
    let app = serve(
        r#"<button onclick="signal = AbortSignal.timeout(900)">Arm</button>
        <button onclick="said.append(signal.aborted ? 'Lapsed' : 'Early')">Check</button><p id=said></p><script>let signal</script>"#,
    );
    passes_and_replays(
        app,
        "- tap: Arm\n- wait: 1200\n- tap: Check\n- assert_exists: Lapsed",
    );
}

#[test]
fn a_body_past_the_limit_is_told_of_and_named_by_the_replay() {
    let app = page(
        r#"<button onclick="fetch('/export').then((answer) => answer.text()).then(() => textContent = 'Got it')">Load</button>"#,
    );
    let app = Server::start(app.route("/export", get(|| async { vec![b'x'; 22 << 20] })));
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        0,
        &app.url("/"),
        "- tap: Load\n- assert_exists: Got it",
    );
    assert_has(&events(&sandbox, "dropped")[0]["what"], "/export");
    let replay = sandbox.json(1, &["verify", "latest", "--offline"]);
    assert_has(&replay["primaryFailure"]["message"], "/export");
}
