//! `verify RUN... --offline --frontend DIR`: what a new build changes, over many recordings and with no server.

use std::fs;

use axum::response::{Html, Redirect};
use axum::routing::{get, post};
use axum::{Json, Router};
use retap_tests::{Sandbox, Server, repository};
use serde_json::{Value, json};
use tower_http::services::{ServeDir, ServeFile};

use crate::flow::{assert_has, run};

const FILES: [&str; 3] = ["index.html", "assets/app-1111.js", "assets/style-1111.css"];
const ORDERING: &str = "- tap: Add Fern\n- tap: Basket\n- tap: Order\n- assert_exists: Thank you";
const CARING: &str = "- tap: More tips\n- tap: Got it\n- tap: Plants\n- tap: Care\n- tap: Print";

fn app() -> Server {
    let folder = repository("tests/fixtures/frontend");
    let files = ServeDir::new(&folder).fallback(ServeFile::new(folder.join("index.html")));
    let router = Router::new()
        .route("/api/plants", get(|| async { Json(["Fern", "Moss"]) }))
        .route("/api/orders", post(|| async { "Thank you" }))
        .route(
            "/terms",
            get(|| async { Html("<h1>Terms</h1><a href=/agree>Agree</a>") }),
        )
        .route("/agree", get(|| async { Redirect::to("/care") }));
    Server::start(router.fallback_service(files))
}

/// Records each Flow, given by its start page and its steps, into `recordings/`. The server is gone afterwards.
fn recorded(flows: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let server = app();
    for (number, (page, steps)) in flows.iter().enumerate() {
        let result = run(&sandbox, 0, &server.url(page), steps);
        let bundle = fs::read(result["bundle"].as_str().unwrap()).unwrap();
        sandbox.write(&format!("recordings/{number}.retap"), bundle);
    }
    sandbox
}

/// Writes the fixture to `dist/`, with these replacements and with other names for its assets.
fn build(sandbox: &Sandbox, edits: &[(&str, &str)]) {
    let mut applied = 0;
    for file in FILES {
        let mut text =
            fs::read_to_string(repository("tests/fixtures/frontend").join(file)).unwrap();
        for (old, new) in edits {
            applied += usize::from(text.contains(old));
            text = text.replace(old, new);
        }
        sandbox.write(
            &format!("dist/{file}").replace("1111", "2222"),
            text.replace("1111", "2222"),
        );
    }
    assert_eq!(applied, edits.len());
}

#[track_caller]
fn verify(sandbox: &Sandbox, exit_code: i32, more: &[&str]) -> Value {
    let arguments = ["verify", "recordings", "--offline", "--frontend", "dist"];
    sandbox.json(exit_code, &[&arguments, more].concat())
}

fn kinds(result: &Value) -> Vec<&str> {
    let changes = result["changes"].as_array().unwrap().iter();
    changes
        .map(|change| change["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn renamed_assets_new_harmless_requests_and_a_reordered_query_are_no_change() {
    let sandbox = recorded(&[
        ("/", ORDERING),
        ("/care", "- open: /terms\n- tap: Agree\n- reload: true"),
    ]);
    let harmless = "fetch('/api/flags').then((reply) => reply.json());
        fetch('/api/metrics', {method: 'POST', body: '{}'});
        const basket";
    build(
        &sandbox,
        &[
            ("sort=name&page=1", "page=1&sort=name"),
            ("const basket", harmless),
        ],
    );
    let result = verify(&sandbox, 0, &[]);
    assert_eq!(result["changes"], json!([]));
    for run in result["results"].as_array().unwrap() {
        assert!(run["screensCompared"].as_u64() >= Some(3), "{run}");
        // The two new requests are sent at once, and may arrive in either order.
        let unanswered = run["unansweredRequests"].to_string();
        assert!(unanswered.contains("/api/flags"), "{unanswered}");
    }
}

#[test]
fn five_regressions_are_five_changes_until_they_are_accepted() {
    let sandbox = recorded(&[("/", ORDERING), ("/care", CARING)]);
    build(
        &sandbox,
        &[
            ("<h1>Greenhouse", "<h1>&lt;b>Glasshouse"),
            ("margin-left: 0", "margin-left: 40px"),
            (".onclick = showMore", ".title"),
            (r#"currency: "EUR""#, r#"currency: "USD""#),
            (
                r#"main.insertAdjacentHTML("beforeend", "<p>Sent"#,
                r#"main.printer.add("<p>Sent"#,
            ),
        ],
    );
    let result = verify(&sandbox, 1, &["--out", "review"]);
    assert_eq!(
        kinds(&result),
        ["exception", "no_effect", "request", "text", "layout"],
        "{:#}",
        result["changes"]
    );
    let [exception, handler, body, header, layout] =
        [0, 1, 2, 3, 4].map(|index| &result["changes"][index]);
    assert_has(&exception["title"], "reading 'add'");
    assert_has(&handler["title"], "More tips");
    assert_has(&body["title"], "USD");
    assert_has(&layout["title"], "40 px further right");
    assert!(
        header["occurrences"].as_array().unwrap().len() >= 8,
        "{header}"
    );
    for side in ["before", "after"] {
        assert!(
            sandbox
                .path(header[side]["screenshot"].as_str().unwrap())
                .is_file()
        );
    }
    assert_eq!(result["results"][1]["stepsNotPerformed"], 1);
    let page = fs::read_to_string(sandbox.path("review/review.html")).unwrap();
    assert_eq!(page.matches("<article").count(), 5);
    assert!(page.contains("&lt;b&gt;Glasshouse") && !page.contains("<b>Glasshouse"));

    let recording = fs::read(sandbox.path("recordings/0.retap")).unwrap();
    let accepted = verify(&sandbox, 0, &["--accept"]);
    assert_eq!(accepted["accepted"].as_array().unwrap().len(), 2);
    assert!(fs::read(sandbox.path("recordings/0.retap")).unwrap() == recording);
    assert_eq!(verify(&sandbox, 0, &[])["changes"], json!([]));
}

#[test]
fn a_renamed_control_is_still_used_and_is_no_change_once_accepted() {
    let sandbox = recorded(&[("/", ORDERING)]);
    let renamed = ("<button>Order<", "<button>Buy now<");
    build(&sandbox, &[renamed]);
    let result = verify(&sandbox, 0, &["--accept"]);
    assert_eq!(kinds(&result), ["text"], "{:#}", result["changes"]);
    assert_eq!(result["steps"][3]["status"], "passed");

    build(
        &sandbox,
        &[renamed, ("#ffe9a8", "#a8d0ff"), ("page=1", "page=0")],
    );
    let result = verify(&sandbox, 1, &[]);
    assert_eq!(
        kinds(&result),
        ["request", "style"],
        "{:#}",
        result["changes"]
    );
    assert_has(&result["changes"][1]["title"], "from #ffe9a8 to #a8d0ff");
    assert_has(&result["primaryFailure"]["message"], "page=0");
}

#[test]
fn a_lost_script_is_one_change_and_an_app_that_waits_for_a_new_request_goes_on() {
    let sandbox = recorded(&[("/care", "- tap: More tips\n- tap: Got it")]);
    build(
        &sandbox,
        &[(
            "const basket",
            "await fetch('/api/flags').catch(() => {});\nconst basket",
        )],
    );
    verify(&sandbox, 0, &[]);

    build(&sandbox, &[]);
    fs::remove_file(sandbox.path("dist/assets/app-2222.js")).unwrap();
    let result = verify(&sandbox, 1, &[]);
    assert_eq!(kinds(&result), ["missing_file"], "{:#}", result["changes"]);
}

#[test]
fn the_password_in_a_front_ends_url_stays_out_of_the_review_page() {
    let sandbox = recorded(&[("/", "- assert_exists: Greenhouse")]);
    let home = get(|| async { Html("<h1>Hothouse</h1>") });
    let server = Server::start(Router::new().route("/", home));
    let url = server.url("/").replace("://", "://ada:hunter22@");
    let result = sandbox.json(
        1,
        &["verify", "recordings", "--offline", "--frontend", &url],
    );
    let page = fs::read_to_string(result["page"].as_str().unwrap()).unwrap();
    assert!(page.contains("--accept") && !page.contains("hunter22"));
}

#[test]
fn arguments_that_make_no_suite_are_refused_before_any_replay() {
    let sandbox = Sandbox::new();
    sandbox.write("dist/index.html", "");
    sandbox.write("empty/notes.txt", "");
    for (arguments, reason) in [
        ("empty --offline --frontend dist", "no .retap file"),
        ("empty --offline --frontend empty", "no HTML page"),
        ("a b --offline --frontend nowhere", "neither a folder nor"),
        ("a b", "offline"),
        ("a --offline --accept", "new front end"),
        ("a b --offline --until 2", "step to stop after"),
    ] {
        let command = format!("verify {arguments}");
        let refusal = sandbox.json(2, &Vec::from_iter(command.split(' ')));
        assert_has(&refusal["failure"]["message"], reason);
    }
}
