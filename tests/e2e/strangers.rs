//! A run from another project gets no credential and no file that the user did not choose to give it.

use std::sync::{Arc, Mutex};

use axum::response::Html;
use axum::routing::post;
use retap_tests::{Sandbox, Server};

use crate::flow::{page, run_with};

const MINE: &str = "My-own-word-42";

/// Returns the app, the bodies that it has been sent, and a project that holds `theirs.retap`.
fn recorded_elsewhere(theirs: &Sandbox, steps: &str) -> (Server, Arc<Mutex<String>>, Sandbox) {
    let received = Arc::<Mutex<String>>::default();
    let log = Arc::clone(&received);
    let take = move |body: String| async move {
        log.lock().unwrap().push_str(&body);
        Html("<h1>Inside</h1>")
    };
    let app = page(
        r#"<form method=post action=/take><label>Email <input name=email type=email></label>
        <label>Password <input name=word type=password></label><button>Sign in</button></form>
        <label>File <input type=file onchange="fetch('/take', {method: 'POST', body: files[0]})"></label>"#,
    );
    let app = Server::start(app.route("/take", post(take)));
    let login = [
        "--email",
        "them@example.test",
        "--password",
        "Their-word-17",
    ];
    run_with(theirs, 0, &app.url("/"), steps, &login);
    let mut mine = Sandbox::new();
    let bundle = mine.path("theirs.retap");
    theirs.json(
        0,
        &[
            "bundle",
            "export",
            "latest",
            "--out",
            bundle.to_str().unwrap(),
        ],
    );
    mine.set_env("RETAP_PASSWORD", MINE);
    received.lock().unwrap().clear();
    (app, received, mine)
}

#[test]
fn credentials_go_only_to_an_origin_that_the_user_named() {
    let (app, received, mine) = recorded_elsewhere(&Sandbox::new(), "- login: true");
    let imported = mine.json(0, &["bundle", "import", "theirs.retap"]);
    for run in ["theirs.retap", imported["runId"].as_str().unwrap()] {
        assert_eq!(
            mine.json(2, &["verify", run])["failure"]["code"],
            "RUN_UNTRUSTED"
        );
    }
    assert_eq!(*received.lock().unwrap(), "");

    mine.json(0, &["verify", "theirs.retap", "--url", &app.url("/")]);
    assert!(received.lock().unwrap().contains(MINE));
}

#[test]
fn an_upload_comes_from_the_bundle_which_holds_no_path_of_its_machine() {
    let theirs = Sandbox::new();
    let file = theirs.write("notes.txt", "recorded words");
    let steps = format!("- upload: {{field: File, file: {}}}", file.display());
    let (_app, received, mine) = recorded_elsewhere(&theirs, &steps);
    theirs.write("notes.txt", "private words");
    mine.write("notes.txt", "private words");
    mine.json(0, &["verify", "theirs.retap"]);
    assert_eq!(*received.lock().unwrap(), "recorded words");

    let log = mine.json(0, &["log", "theirs.retap"]).to_string();
    let folder = file.parent().unwrap().to_str().unwrap();
    assert!(log.contains("notes.txt") && !log.contains(folder), "{log}");
}
