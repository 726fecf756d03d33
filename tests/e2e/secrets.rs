//! Nothing that retap writes holds a secret, and a run still replays without them.

use std::io::Read;
use std::path::Path;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Form, Json};
use retap_tests::{Sandbox, Server, fixture_files};

use crate::flow::{assert_has, events, page, run, run_with, serve};

const PASSWORD: &str = "Kumquat &\"ß/+91";
const COOKIE: &str = "c00kie5ess1onValue9z";
const TOKEN: &str = "t0kenValue7x7x7x7x";
const CARD: &str = "Tamarind 4242";

fn app() -> Server {
    let login = |Form(fields): Form<Vec<(String, String)>>| async move {
        let page = if fields[1].1 == PASSWORD {
            "/home.html"
        } else {
            "/"
        };
        (
            StatusCode::SEE_OTHER,
            [
                ("location", page.to_owned()),
                ("set-cookie", format!("session={COOKIE}; HttpOnly")),
            ],
        )
    };
    let me = |headers: HeaderMap| async move {
        let is_known = headers["cookie"].to_str().unwrap().contains(COOKIE)
            && headers["authorization"] == format!("Bearer {TOKEN}");
        if is_known {
            "Welcome back"
        } else {
            "Who are you?"
        }
    };
    Server::start(
        fixture_files("secrets")
            .route("/login", post(login))
            .route("/echo", post(|body: String| async { body }))
            .route(
                "/token",
                get(|| async {
                    Json(serde_json::json!({ "access_token": TOKEN, "session_echo": COOKIE }))
                }),
            )
            .route("/me", get(me)),
    )
}

/// Every file under a folder, with each zip entry unpacked as well.
pub fn everything_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            found.extend(everything_in(&path));
            continue;
        }
        if let Ok(mut zip) = zip::ZipArchive::new(std::fs::File::open(&path).unwrap()) {
            for index in 0..zip.len() {
                let mut entry = zip.by_index(index).unwrap();
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes).unwrap();
                found.push((format!("{}:{}", path.display(), entry.name()), bytes));
            }
        }
        found.push((path.display().to_string(), std::fs::read(&path).unwrap()));
    }
    found
}

#[test]
fn a_signed_in_run_holds_no_secret_in_any_spelling_and_replays_without_them() {
    let sandbox = Sandbox::new();
    let server = app();
    let steps = "- login: true\n- assert_exists: Welcome back\n- type: {field: Card, value: $CARD}";
    let card = format!("CARD={CARD}");
    let given = [
        "--email",
        "qa@example.test",
        "--password",
        PASSWORD,
        "--secret",
        &card,
    ];
    let result = run_with(&sandbox, 0, &server.url("/"), steps, &given);

    let refusal = sandbox.json(2, &["verify", "latest"]);
    assert_has(&refusal["failure"]["hint"], "--password");
    let live = sandbox.json(0, &[&["verify", "latest"], &given[..]].concat());
    drop(server);
    let offline = sandbox.json(0, &["verify", "latest", "--offline"]);
    sandbox.json(0, &["report"]);

    let mut written = everything_in(&sandbox.home());
    assert!(
        written
            .iter()
            .any(|(_, bytes)| String::from_utf8_lossy(bytes).contains("phrase=__RETAP_PASSWORD__"))
    );
    written.push((
        "the output".into(),
        format!("{result}{live}{offline}").into_bytes(),
    ));
    for (name, bytes) in written {
        // The first word of each survives every encoding.
        for secret in ["Kumquat", COOKIE, TOKEN, "Tamarind"] {
            assert!(
                !String::from_utf8_lossy(&bytes).contains(secret),
                "{name} holds {secret}"
            );
        }
    }
}

#[test]
fn text_typed_into_a_secure_field_is_a_secret_even_if_it_is_one_of_retaps_own_words() {
    let sandbox = Sandbox::new();
    for word in ["textbox", "passed", "Xq1"] {
        let result = run_with(
            &sandbox,
            0,
            &app().url("/"),
            &format!("- type: {{field: Passphrase, value: {word}}}"),
            &[],
        );
        assert_has(&result["steps"][0]["description"], "__RETAP_PASSWORD__");
        sandbox.json(0, &["verify", "latest", "--audit"]);
    }
}

#[track_caller]
fn assert_nowhere(sandbox: &Sandbox, secret: &str) {
    for (name, bytes) in everything_in(&sandbox.home()) {
        assert!(
            !String::from_utf8_lossy(&bytes).contains(secret),
            "{name} holds {secret}"
        );
    }
}

fn picture(sandbox: &Sandbox, arguments: &[&str]) -> image::RgbImage {
    let looked = sandbox.json(0, &[&["look", "latest"], arguments].concat());
    image::open(looked["screenshot"].as_str().unwrap())
        .unwrap()
        .into_rgb8()
}

#[test]
fn a_token_that_was_shown_before_it_was_used_leaves_the_log_the_screenshots_and_the_video() {
    const LATE: &str = "q81Zr7Tk44pLm0Xa9c";
    let app = page(
        r#"<div id=shown style="width: 400px; height: 60px"></div><button id=go>Use</button><script>
        fetch("/issue").then((answer) => answer.json()).then(({thing}) => shown.append(thing));
        go.onclick = () => fetch("/issue", {headers: {"x-thing": shown.textContent}}).then(() => go.textContent = "Used");
        </script>"#,
    );
    let issue = || async { Json(serde_json::json!({ "thing": LATE })) };
    let app = Server::start(app.route("/issue", get(issue)));
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        0,
        &app.url("/"),
        &format!("- assert_exists: {LATE}\n- tap: Use\n- assert_exists: Used"),
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["verify", "latest", "--offline"]);
    assert_nowhere(&sandbox, LATE);
    for source in [&["--at", "1", "--lossless"][..], &["--at", "1"]] {
        let picture = picture(&sandbox, source);
        let is_painted = |x| (12..30).all(|y| picture.get_pixel(x, y).0[0].abs_diff(70) < 20);
        assert!((12..400).all(is_painted), "{source:?}");
    }
}

#[test]
fn a_secret_typed_over_boxes_leaves_no_piece_and_still_replays() {
    let sandbox = Sandbox::new();
    let app = serve(crate::typing::CODE_BOXES);
    let steps = "- type: {field: Box 1, value: $CODE}\n- assert_exists: 4 entered";
    run_with(
        &sandbox,
        0,
        &app.url("/"),
        steps,
        &["--secret", "CODE=6218"],
    );
    for request in &events(&sandbox, "request")[1..] {
        assert_has(&request["url"], "?code=__RETAP_");
    }
    let looked = sandbox.json(0, &["look", "latest", "--step", "1", "--tree"]);
    let values = looked["elements"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|element| element["value"].as_str());
    assert_eq!(
        values.filter(|value| value.starts_with("__RETAP_")).count(),
        4
    );
    sandbox.json(0, &["verify", "latest", "--offline"]);
}

#[test]
fn a_key_that_the_page_drew_cannot_be_drawn_again_from_the_run() {
    let app = serve(
        r#"<button id=go>Pair</button><p id=said></p><script>
        const key = crypto.randomUUID();
        said.append([...key.slice(0, 8)].map((digit) => "ghijklmnopqrstuv"[parseInt(digit, 16)]).join(""));
        go.onclick = () => fetch("/", {headers: {authorization: `Bearer ${key}`}})</script>"#,
    );
    let sandbox = Sandbox::new();
    run(&sandbox, 0, &app.url("/"), "- settle: true");
    sandbox.json(0, &["verify", "latest", "--offline"]);
    run(&sandbox, 0, &app.url("/"), "- tap: Pair");
    let replay = sandbox.json(1, &["verify", "latest", "--offline"]);
    assert_eq!(replay["primaryFailure"]["code"], "diverged");
}

#[test]
fn a_password_that_is_a_word_of_the_app_is_removed_only_where_it_is_sent() {
    let app = page(
        r#"<form method=post action=/admin><label>User <input name=user></label>
        <label>Password <input name=word type=password></label><button>Sign in</button></form>"#,
    );
    let home = || async { axum::response::Html("<h1>The admin area</h1>") };
    let app = Server::start(app.route("/admin", post(home)));
    let sandbox = Sandbox::new();
    let steps = "- login: true\n- assert_screen: The admin area\n- assert_url: /admin";
    run_with(
        &sandbox,
        0,
        &app.url("/"),
        steps,
        &["--email", "admin", "--password", "admin"],
    );
    let written = everything_in(&sandbox.home());
    assert!(
        written
            .iter()
            .any(|(_, bytes)| bytes == b"user=admin&word=__RETAP_PASSWORD__")
    );
    assert_eq!(
        events(&sandbox, "screen").last().unwrap()["name"],
        "The admin area"
    );
    sandbox.json(0, &["verify", "latest", "--offline"]);
}
