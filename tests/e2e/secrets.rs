//! Nothing that retap writes holds a secret, and a run still replays without them.

use std::io::Read;
use std::path::Path;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Form, Json};
use retap_tests::{Sandbox, Server, fixture_files};

use crate::flow::{assert_has, run_with};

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
fn everything_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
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
                let (mut entry, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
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
    let (sandbox, server) = (Sandbox::new(), app());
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
