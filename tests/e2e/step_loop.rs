//! Waiting, aiming and typing, on pages that make each of them hard. No Flow here sleeps.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocketUpgrade};
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use retap_tests::{Sandbox, Server, fixture_files, repository};
use serde_json::Value;
use tokio::time::sleep;
use tower_http::services::ServeDir;

use crate::flow::{assert_has, events, run};

pub fn app() -> Server {
    let late_socket = |upgrade: WebSocketUpgrade| async {
        upgrade.on_upgrade(|mut socket| async move {
            sleep(Duration::from_millis(2500)).await;
            socket.send(Message::text("Arrived")).await.ok();
            socket.recv().await;
        })
    };
    let slow = |body: &'static str| async move {
        sleep(Duration::from_millis(900)).await;
        ([("content-type", "text/javascript")], body)
    };
    let stream = || async {
        Sse::new(
            stream::iter([Ok::<_, Infallible>(Event::default().data("hi"))])
                .chain(stream::pending()),
        )
    };
    Server::start(
        fixture_files("steps")
            .nest_service("/modules", ServeDir::new(repository("node_modules")))
            .route("/late-socket", get(late_socket))
            .route(
                "/quiet-socket",
                get(|upgrade: WebSocketUpgrade| async {
                    upgrade.on_upgrade(|mut socket| async move { drop(socket.recv().await) })
                }),
            )
            .route(
                "/slow-script.js",
                get(move || slow("save.onclick = () => (said.textContent = 'Saved')")),
            )
            .route("/slow", get(move || slow("")))
            .route("/tick", get(|| async { "tock" }))
            .route("/never", get(std::future::pending::<()>))
            .route("/stream", get(stream)),
    )
}

#[track_caller]
fn passes(page: &str, steps: &str) -> Value {
    run(&Sandbox::new(), 0, &app().url(page), steps)
}

#[test]
fn the_first_screen_of_a_page_that_renders_late_from_a_socket_is_not_the_blank_one() {
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        0,
        &app().url("/late-socket.html"),
        "- assert_exists: Arrived",
    );
    assert_eq!(events(&sandbox, "screen")[0]["name"], "Arrived");
}

#[test]
fn the_first_screen_of_a_page_that_lays_itself_out_unseen_is_the_one_that_it_then_shows() {
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        0,
        &app().url("/unseen.html"),
        "- assert_exists: Arrived",
    );
    assert_eq!(events(&sandbox, "screen")[0]["name"], "Arrived");
}

#[test]
fn a_button_is_not_tapped_before_its_script_has_loaded() {
    passes(
        "/late-script.html",
        "- tap: Open\n- tap: Save\n- assert_exists: Saved",
    );
}

#[test]
fn a_target_that_late_rows_push_down_is_tapped_once_and_nothing_else_is() {
    passes(
        "/late-row.html",
        "- tap: Target\n- assert_exists: 'Tapped: Target.'",
    );
}

#[test]
fn targets_below_the_fold_and_under_a_sticky_header_are_scrolled_into_reach() {
    passes(
        "/sticky.html",
        "- tap: Far\n- assert_exists: Far tapped\n- tap: Near\n- assert_exists: Near tapped",
    );
}

#[test]
fn streams_polls_spinners_carousels_and_clocks_let_a_page_be_idle() {
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        0,
        &app().url("/restless.html"),
        "- tap: Go\n- tap: Go\n- assert_exists: Tapped 2.",
    );
    assert!(
        events(&sandbox, "screen")
            .iter()
            .all(|screen| screen["stable"] == true)
    );
}

#[test]
fn a_hidden_spinner_is_waited_for_only_if_its_animation_will_show_it() {
    let app = app();
    for (animation, is_awaited) in [("appears", true), ("stays-hidden", false)] {
        let sandbox = Sandbox::new();
        let url = app.url(&format!("/hidden-spinner.html?{animation}"));
        run(&sandbox, 0, &url, "- assert_exists: Inbox");
        let probes = Value::from(events(&sandbox, "idle")).to_string();
        assert_eq!(
            probes.contains("a progress indicator"),
            is_awaited,
            "{probes}"
        );
    }
}

#[test]
fn a_tap_after_typing_waits_for_the_debounced_search() {
    passes(
        "/search.html",
        "- type: {field: Search, value: Cherry}\n- tap: Pick\n- assert_exists: Picked Cherry",
    );
}

#[test]
fn a_controlled_react_input_takes_any_script_and_one_that_refuses_text_fails() {
    let steps = "- type: {field: Name, value: Zoë 東京 🙂}
        - type: {field: Day, value: '2031-02-03'}
        - assert_exists: State is <Zoë 東京 🙂> on <2031-02-03>
        - type: {field: Name, value: ''}
        - assert_exists: State is <>
        - tap: Plain div
        - assert_exists: State is <from a div>
        - type: {field: Frozen, value: thawed}";
    let failure =
        run(&Sandbox::new(), 1, &app().url("/react.html"), steps)["primaryFailure"].take();
    assert_eq!(
        (
            &failure["stepIndex"],
            &failure["expected"],
            &failure["actual"]
        ),
        (&7.into(), &"thawed".into(), &"fixed".into())
    );
}

#[test]
fn select_checkbox_contenteditable_hover_upload_and_drag_all_reach_the_page() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "hello");
    let steps = r#"- select: {field: Size, value: Large}
        - tap: I agree
        - type: {field: Notes, value: new notes}
        - upload: {field: Attach, file: notes.txt}
        - drag: {from: Volume, by: [55, 0]}
        - tap: Report
        - assert_exists: '["l",true,"new notes","notes.txt",true]'
        - assert_absent: Profile
        - hover: Account
        - tap: Profile
        - assert_url: /controls.html#profile"#;
    run(&sandbox, 0, &app().url("/controls.html"), steps);
}

#[test]
fn a_part_of_an_options_label_chooses_nothing_and_names_the_option() {
    let result = run(
        &Sandbox::new(),
        1,
        &app().url("/controls.html"),
        "- select: {field: Size, value: arg}",
    );
    assert_has(
        &result["primaryFailure"]["message"],
        r#"it is a part of "Large""#,
    );
}

#[test]
fn work_that_begins_while_the_screen_is_read_is_waited_for() {
    let sandbox = Sandbox::new();
    run(&sandbox, 0, &app().url("/stirring.html"), "- tap: Ask");
    assert_eq!(
        events(&sandbox, "screen").last().unwrap()["name"],
        "Answered"
    );
}

#[test]
fn of_controls_with_one_label_the_one_in_the_open_dialog_is_meant() {
    let steps = "- tap: Edit\n- tap: Save\n- assert_exists: Dialog saved
        - tap: Cover\n- tap: Save\n- assert_exists: Layer saved
        - tap: Save\n- assert_exists: Page saved";
    passes("/controls.html", steps);
}

#[test]
fn a_tap_that_fails_says_what_is_nearest_or_in_the_way() {
    let steps = "- {tap: Reprot, timeoutMs: 100, optional: true}
        - {tap: Locked, timeoutMs: 100, optional: true}
        - tap: Cover
        - {tap: Report, timeoutMs: 100}";
    let result = run(&Sandbox::new(), 1, &app().url("/controls.html"), steps);
    let failure = |step: usize| &result["steps"][step]["failure"];
    assert_eq!(
        [
            &failure(0)["code"],
            &failure(1)["code"],
            &failure(3)["code"]
        ],
        ["not_found", "not_hittable", "not_hittable"]
    );
    assert_has(&failure(0)["message"], "nearest: button \"Report\"");
    assert_has(&failure(1)["message"], "is disabled");
    assert_has(&failure(3)["message"], "is covered by div#layer");
    assert_has(&failure(3)["message"], "waited 100 ms");
}
