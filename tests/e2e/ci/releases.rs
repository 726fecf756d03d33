//! Whether the Action takes a released binary or builds its own.

use std::fs;
use std::process::Command;

use axum::Router;
use retap_tests::{Outcome, Sandbox, Server, repository};
use tower_http::services::ServeDir;

use super::github::Job;
use crate::stand_ins::{script, text_of};

const WORKFLOW: &str = "
jobs:
  gate:
    steps:
      - uses: a/retap@v1
        with: {mode: setup}
      - run: retap --version
";

/// Lays a release out in the current folder, as the release workflow does.
const RELEASE: &str = r#"
name=retap-$VERSION-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')
mkdir "$name" && mv bin "$name" && tar -czf "$name.tar.gz" "$name"
python3 -c 'import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest(), "", sys.argv[1])' \
  "$name.tar.gz" <"$name.tar.gz" >SHA256SUMS
"$INSTALL" fingerprint >fingerprint.txt"#;

#[test]
fn the_action_takes_only_an_intact_release_of_its_own_sources() {
    let sandbox = Sandbox::new();
    let version = env!("CARGO_PKG_VERSION");
    let release = format!("site/a/retap/releases/download/v{version}");
    script(&sandbox, &format!("{release}/bin/retap"), "echo released");
    let mut bash = Command::new("bash");
    bash.args(["-ec", RELEASE]).env("VERSION", version);
    bash.env("INSTALL", repository("scripts/action/install"));
    bash.current_dir(sandbox.path(&release));
    Outcome::from(bash.output().unwrap()).exits(0);
    let site = Server::start(Router::new().fallback_service(ServeDir::new(sandbox.path("site"))));
    let run_job = |action_repository: &str| {
        let job = Job::new(&sandbox).with("github.action_repository", action_repository);
        let job = job.with_variable("GITHUB_SERVER_URL", site.url("/").trim_end_matches('/'));
        job.run_workflow(WORKFLOW, "gate").outcome.exits(0).stdout
    };

    let printed = run_job("a/retap");
    assert!(printed.ends_with("released\n"), "{printed}");
    assert_eq!(text_of(&sandbox, "cargo.log"), "");

    let built = format!("retap {version}\n");
    let printed = run_job("a/fork-without-releases");
    assert!(printed.ends_with(&built), "{printed}");

    for (file, is_warned_of) in [("fingerprint.txt", false), ("SHA256SUMS", true)] {
        let path = sandbox.path(&release).join(file);
        let intact = fs::read_to_string(&path).unwrap();
        fs::write(&path, format!("0{intact}")).unwrap();
        let printed = run_job("a/retap");
        assert!(printed.ends_with(&built), "{printed}");
        assert_eq!(printed.contains("::warning::"), is_warned_of, "{printed}");
        fs::write(&path, intact).unwrap();
    }
}
