//! `retap feedback`, with a stand-in for `gh`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use retap_tests::Sandbox;

/// The stand-in writes its arguments and the body to `posted`. It is the only program on the path.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let script = "#!/bin/sh\nprintf '%s\\n' \"$@\" > posted\nfor last; do :; done\n/bin/cat \"$last\" >> posted\necho issue-1\n";
    fs::set_permissions(
        sandbox.write("bin/gh", script),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let programs = sandbox.path("bin");
    sandbox
        .set_env("PATH", programs)
        .set_env("RETAP_FEEDBACK_REPO", "example/retap")
        .set_env("DEPLOY_TOKEN", "zq81-hidden");
    sandbox
}

#[test]
fn a_draft_has_versions_and_no_secrets_and_is_posted_only_with_submit() {
    let sandbox = sandbox();
    let body = format!(
        "ran `retap run --password hunter22` in {} with zq81-hidden",
        sandbox.path("app").display()
    );
    let arguments = ["feedback", "A tap misses $(id)", "--body", &body];
    let draft = sandbox.json(0, &arguments);
    assert_eq!(draft["submitted"], false);
    assert!(!sandbox.path("posted").exists());

    assert_eq!(
        sandbox.json(0, &[&arguments[..], &["--submit"]].concat())["url"],
        "issue-1"
    );
    let posted = fs::read_to_string(sandbox.path("posted")).unwrap();
    assert!(
        posted.starts_with("issue\ncreate\n--repo=example/retap\n--title=A tap misses $(id)\n"),
        "{posted}"
    );
    assert!(
        posted.ends_with(draft["body"].as_str().unwrap()) && posted.contains("<project>/app"),
        "{posted}"
    );
    assert!(
        posted.contains(&format!("retap {} on", env!("CARGO_PKG_VERSION"))),
        "{posted}"
    );
    assert!(
        !posted.contains("hunter22") && !posted.contains("zq81"),
        "{posted}"
    );
}

#[test]
fn submitting_needs_a_repository_and_gh() {
    let mut sandbox = sandbox();
    let arguments = ["feedback", "An idea", "--type", "idea", "--submit"];
    let refusal = sandbox
        .set_env("RETAP_FEEDBACK_REPO", "")
        .json(2, &arguments);
    assert_eq!(refusal["failure"]["code"], "FEEDBACK_REPOSITORY_MISSING");
    assert!(!sandbox.path("posted").exists());
    fs::remove_file(sandbox.path("bin/gh")).unwrap();
    let refusal = sandbox.json(3, &[&arguments[..], &["--repo", "example/retap"]].concat());
    assert_eq!(refusal["failure"]["code"], "FEEDBACK_NOT_POSTED");
}
