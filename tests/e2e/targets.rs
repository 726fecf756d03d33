//! Finding a repository's apps, choosing one, and starting and stopping web apps.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use retap_tests::android::{Phone, SimulatedDevice};
use retap_tests::ios::Mac;
use retap_tests::small_app::APP_ID;
use retap_tests::{Outcome, Sandbox, Server, binary, repository, small_web, wait_until};
use serde_json::{Value, json};

const SIGN: &str = "steps:\n  - tap: Sign\n  - assert_screen: Signed\n";

fn guestbook(flags: &str) -> String {
    format!(
        "python3 '{}' {flags}",
        repository("tests/fixtures/targets/server.py").display()
    )
}

fn configured(web: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".retap/project.json",
        json!({"kind": "tapp-project-config", "schemaVersion": 1, "web": web}).to_string(),
    );
    sandbox
}

fn monorepo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("apps/o'neil shop/package.json", r#"{"name": "shop"}"#);
    sandbox.write(
        "apps/o'neil shop/index.html",
        "<title>Shop</title><h1>Shop</h1>",
    );
    sandbox.write("android/settings.gradle", "");
    sandbox.write(
        "android/app/build.gradle",
        "apply plugin: 'com.android.application'\napplicationId \"dev.retap.notes\"",
    );
    sandbox.write(
        "ios/Notes.xcodeproj/project.pbxproj",
        "PRODUCT_BUNDLE_IDENTIFIER = dev.retap.notes;",
    );
    sandbox
}

fn pids(sandbox: &Sandbox) -> Vec<String> {
    fs::read_to_string(sandbox.path("pids"))
        .unwrap_or_default()
        .split_whitespace()
        .map(Into::into)
        .collect()
}

/// A zombie has ended; it only waits for somebody to notice.
fn any_alive(pids: &[String]) -> bool {
    let states = Command::new("ps")
        .args(["-o", "stat=", "-p", &pids.join(",")])
        .output()
        .unwrap()
        .stdout;
    String::from_utf8(states)
        .unwrap()
        .split_whitespace()
        .any(|state| !state.starts_with('Z'))
}

fn saved_default(sandbox: &Sandbox) -> Value {
    let model = fs::read(sandbox.path(".retap/application-model.json")).unwrap_or_default();
    serde_json::from_slice::<Value>(&model).unwrap_or_default()["application"]["defaultTargetId"]
        .clone()
}

fn message(error: &Value) -> &str {
    error["failure"]["message"].as_str().unwrap()
}

#[test]
fn a_folder_with_only_an_index_page_is_served_without_its_dot_files() {
    let sandbox = Sandbox::new();
    sandbox.write(".env", "KEY=1");
    let probe = "Promise.all(['.env', '%2eenv'].map((path) => fetch(path))).then((all) => (out.textContent = all.map((response) => response.status)))";
    sandbox.write(
        "index.html",
        format!("<h1>Hello</h1><p id=out></p><script>{probe}</script>"),
    );
    let look = sandbox.json(0, &["look", "--wait-for", "404,404"]);
    assert_eq!(
        (&look["screen"], &look["provenance"]["managed"]["id"]),
        (&json!("Hello"), &json!("web:."))
    );
}

#[test]
fn bare_explore_finds_the_demo_apps_planted_bugs_and_its_flow_passes() {
    let sandbox = Sandbox::new();
    let demo = repository("tests/demo");
    let project = ["--project", demo.to_str().unwrap()];
    let findings = sandbox.json(0, &[&["explore"], &project[..]].concat())["findings"].to_string();
    for planted in ["watering-chart.svg", "tips.json", "percent"] {
        assert!(
            findings.contains(planted),
            "{planted} is not among {findings}"
        );
    }
    sandbox.json(
        0,
        &[
            &["run", demo.join(".retap/flows/smoke.yml").to_str().unwrap()],
            &project[..],
        ]
        .concat(),
    );
}

#[test]
fn a_package_is_installed_and_its_dev_server_is_told_where_to_listen_and_then_stopped() {
    let sandbox = Sandbox::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let dev = format!("vite --port={}", port.local_addr().unwrap().port());
    sandbox.write(
        "package.json",
        json!({"scripts": {"dev": dev}, "devDependencies": {"vite": "file:.tool"}}).to_string(),
    );
    sandbox.write(
        ".tool/package.json",
        r#"{"name": "vite", "version": "1.0.0", "bin": {"vite": "vite"}}"#,
    );
    let tool = sandbox.write(
        ".tool/vite",
        format!("#!/bin/sh\nunset PORT\n{}\n", guestbook("\"$@\"")),
    );
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(
        sandbox.json(0, &["look"])["screen"],
        "Empty",
        "the declared port is busy, so another is used"
    );
    assert!(!sandbox.path("package-lock.json").exists());
    assert!(pids(&sandbox).len() == 2 && !any_alive(&pids(&sandbox)));
}

#[test]
fn verify_starts_a_managed_app_afresh() {
    let sandbox = configured(json!({"start": guestbook(""), "path": "/book"}));
    sandbox.write("sign.yml", format!("{SIGN}  - assert_url: /book\n"));
    sandbox.json(0, &["run", "sign.yml"]);
    assert_eq!(sandbox.json(0, &["verify", "latest"])["status"], "passed");
    assert!(pids(&sandbox).len() == 4 && !any_alive(&pids(&sandbox)));
}

#[test]
fn shrink_gives_each_attempt_a_fresh_server() {
    let sandbox = configured(json!({"start": guestbook("")}));
    sandbox.write(
        "sign.yml",
        "steps:\n  - tap: Sign\n  - assert_absent: {target: Signed, timeoutMs: 100}\n",
    );
    sandbox.json(1, &["run", "sign.yml"]);
    let shrunk = sandbox.json(0, &["shrink", "latest", "--out", "short.yml"]);
    assert_eq!(
        shrunk["stepsAfter"], 1,
        "on a server that stayed signed, the tap would seem needless: {shrunk}"
    );
    assert!(pids(&sandbox).len() > 6 && !any_alive(&pids(&sandbox)));
}

#[test]
fn a_flow_that_was_recorded_on_a_managed_app_starts_it_again() {
    let sandbox = configured(json!({"start": guestbook("")}));
    sandbox.json(0, &["session", "start"]);
    sandbox.json(0, &["session", "tap", "Sign"]);
    sandbox.json(0, &["session", "save-flow", "sign"]);
    sandbox.json(0, &["session", "end"]);
    wait_until("the session's server has stopped", || {
        !any_alive(&pids(&sandbox))
    });
    sandbox.json(0, &["run", ".retap/flows/sign.yml"]);
}

#[test]
fn a_server_that_ignores_sigterm_ends_even_when_retap_is_killed() {
    let sandbox = configured(json!({"start": guestbook("--stubborn")}));
    sandbox.write("wait.yml", "steps:\n  - wait: 60000\n");
    let mut retap = sandbox
        .command(&["run", "wait.yml"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the server has started", || pids(&sandbox).len() == 2);
    assert!(any_alive(&pids(&sandbox)));
    retap.kill().unwrap();
    retap.wait().unwrap();
    wait_until("the server and its child have ended", || {
        !any_alive(&pids(&sandbox))
    });
}

#[test]
fn a_server_that_does_not_come_up_shows_its_last_output() {
    let failed =
        configured(json!({"start": "printf 'one\\n\\033[31mno database\\033[0m\\n' >&2; exit 7"}))
            .json(3, &["look"]);
    assert_eq!(failed["failure"]["code"], "SERVER_FAILED");
    assert!(
        message(&failed).ends_with("(exit status: 7); its last output:\none\nno database"),
        "{failed}"
    );
    let silent =
        configured(json!({"start": "sleep 600", "readyTimeoutMs": 200})).json(3, &["look"]);
    assert!(
        message(&silent).contains("did not answer at http://127.0.0.1:"),
        "{silent}"
    );
}

#[test]
fn a_busy_pinned_port_is_an_error() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox =
        configured(json!({"start": guestbook(""), "port": taken.local_addr().unwrap().port()}));
    assert_eq!(sandbox.json(3, &["look"])["failure"]["code"], "PORT_BUSY");
    assert!(pids(&sandbox).is_empty());
}

#[test]
fn a_django_project_is_told_what_to_put_in_its_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("manage.py", "");
    let error = sandbox.json(2, &["init"]);
    assert!(
        error["failure"]["hint"]
            .as_str()
            .unwrap()
            .contains("manage.py runserver $HOST:$PORT"),
        "{error}"
    );
}

#[test]
fn a_monorepo_gives_choices_whose_commands_work_as_printed() {
    let sandbox = monorepo();
    let elsewhere = Sandbox::new();
    let refusal = elsewhere.json(2, &["init", sandbox.path("").to_str().unwrap()]);
    assert_eq!(refusal["reason"], "target-selection-required");
    assert!(!sandbox.path(".retap").exists());
    let choices = refusal["choices"].as_array().unwrap();
    let listed: Vec<_> = choices
        .iter()
        .map(|choice| json!([choice["platform"], choice["name"], choice["sourcePath"]]))
        .collect();
    let expected = json!([
        ["web", "shop", "apps/o'neil shop"],
        ["android", "app", "android/app"],
        ["ios", "Notes", "ios/Notes.xcodeproj"]
    ]);
    assert_eq!(json!(listed), expected);
    assert_eq!(
        sandbox.json(2, &["look"])["choices"]
            .as_array()
            .unwrap()
            .len(),
        3
    );

    let path = format!(
        "{}:{}",
        binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    for choice in choices.iter().rev() {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", choice["command"].as_str().unwrap()])
            .current_dir(elsewhere.path(""))
            .env("PATH", &path);
        Outcome::from(shell.env("RETAP_HOME", elsewhere.home()).output().unwrap()).exits(0);
        assert_eq!(saved_default(&sandbox), choice["selector"]);
    }
    assert_eq!(
        sandbox.json(0, &["look"])["screen"],
        "Shop",
        "the saved default is used"
    );
    assert_eq!(sandbox.json(0, &["init"])["written"], json!([]));
    assert_eq!(
        sandbox.json(2, &["init", "--explore"])["choices"][1]["command"],
        "retap init --explore --target android:android/app"
    );
    assert!(
        sandbox
            .run(&["ci"])
            .exits(2)
            .stderr
            .contains("several apps"),
        "ci never guesses"
    );
    assert_eq!(
        sandbox.json(0, &["init", "--explore", "--target", "shop"])["exploration"]["screensExplored"],
        1
    );
}

#[test]
fn init_keeps_what_tapp_wrote_and_knows_its_ids() {
    let sandbox = monorepo();
    let target = json!({"id": "target_1f", "platform": "ios", "sourcePath": "ios/Notes.xcodeproj", "evidence": ["x"]});
    let model = json!({"application": {"defaultTargetId": "target_1f"}, "targets": [target], "capabilities": ["pay"]});
    let path = sandbox.write(".tapp/application-model.json", model.to_string());
    assert_eq!(
        sandbox.json(0, &["init"])["defaultTarget"]["bundleId"],
        "dev.retap.notes"
    );
    let model: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert_eq!(
        json!([
            model["capabilities"],
            model["targets"][2]["id"],
            model["targets"][2]["evidence"]
        ]),
        json!([["pay"], "target_1f", ["x"]])
    );
    assert!(!sandbox.path(".retap").exists());
}

#[test]
fn the_selector_asks_in_a_terminal_until_it_gets_one_of_its_numbers() {
    let sandbox = monorepo();
    let tmux = |arguments: &[&str]| {
        let mut tmux = Command::new("tmux");
        tmux.arg("-S")
            .arg(sandbox.path("../tmux"))
            .args(["-f", "/dev/null"])
            .args(arguments);
        Outcome::from(
            tmux.current_dir(sandbox.path(""))
                .env("RETAP_HOME", sandbox.home())
                .output()
                .unwrap(),
        )
        .exits(0)
        .stdout
    };
    tmux(&[
        "new-session",
        "-d",
        &format!("'{}' init", binary().display()),
    ]);
    let questions = || {
        tmux(&["capture-pane", "-p"])
            .matches("Which one? [1-3]")
            .count()
    };
    wait_until("the selector asks", || questions() == 1);
    assert!(tmux(&["capture-pane", "-p"]).contains("2) android  app  android/app"));
    tmux(&["send-keys", "4", "Enter"]);
    wait_until("it asks again", || questions() == 2);
    tmux(&["send-keys", "2", "Enter"]);
    wait_until("the choice is saved", || {
        saved_default(&sandbox) == "android:android/app"
    });
}

#[test]
fn doctor_names_each_capability_and_what_mends_it() {
    let mut sandbox = Sandbox::new();
    let healthy = sandbox.json(0, &["doctor", "web"]);
    let names: Vec<_> = healthy["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| json!([check["name"], check["status"]]))
        .collect();
    assert_eq!(
        json!(names),
        json!([
            ["storage", "passed"],
            ["video", "passed"],
            ["browser", "passed"]
        ])
    );

    sandbox
        .set_env("PATH", sandbox.path(""))
        .set_env("RETAP_BROWSER", "/nowhere");
    let broken = sandbox.json(3, &["doctor", "web", "ios"]);
    assert_eq!(
        (&broken["status"], &broken["failureCode"]),
        (&json!("failed"), &json!("ENVIRONMENT_MISSING_TOOL"))
    );
    assert!(
        broken["checks"][2]["hint"]
            .as_str()
            .unwrap()
            .contains("Chromium")
    );
    assert!(
        broken["checks"][3]["message"]
            .as_str()
            .unwrap()
            .starts_with("iOS is unavailable: ")
    );
    assert_eq!(broken["checks"][4]["status"], "notRun");
}

#[test]
fn bash_completes_a_command_from_the_printed_script() {
    let sandbox = Sandbox::new();
    let script = sandbox.run(&["completions", "bash"]).exits(0).stdout;
    let path = sandbox.write(
        "complete",
        script + "\nCOMP_WORDS=(retap doc); COMP_CWORD=1; _retap retap doc retap; echo $COMPREPLY",
    );
    assert_eq!(
        Outcome::from(Command::new("bash").arg(path).output().unwrap())
            .exits(0)
            .stdout,
        "doctor\n"
    );
}

#[test]
fn one_flow_file_passes_on_all_three_platforms() {
    let flow = repository("tests/fixtures/targets/notes.yml");
    let site = Server::start(small_web::site());
    let device = SimulatedDevice::start(Phone::default());
    let mac = Mac::new();
    for (platform, sandbox, flag, app) in [
        ("web", Sandbox::new(), "--url", &*site.url("/")),
        ("android", device.sandbox(), "--app-id", APP_ID),
        ("ios", mac.sandbox(), "--bundle-id", APP_ID),
    ] {
        assert_eq!(
            sandbox.json(0, &["run", flow.to_str().unwrap(), flag, app])["provenance"]["platform"],
            platform
        );
    }
}

#[test]
fn a_gradle_project_is_built_and_installed_by_build_and_run_but_not_by_look() {
    let mut phone = Phone::default();
    phone.not_installed.push(APP_ID.into());
    let device = SimulatedDevice::start(phone);
    let sandbox = device.sandbox();
    sandbox.write(
        "android/app/build.gradle.kts",
        format!("plugins {{ id(\"com.android.application\") }}\napplicationId = \"{APP_ID}\""),
    );
    let manifest = sandbox.write(
        "AndroidManifest.xml",
        format!(r#"<manifest package="{APP_ID}"><application/></manifest>"#),
    );
    let apk = sandbox.write("android/.outputs/apk/free/debug/notes.apk", "");
    Outcome::from(
        Command::new("aapt")
            .args(["package", "-f", "-M"])
            .arg(manifest)
            .arg("-F")
            .arg(apk)
            .output()
            .unwrap(),
    )
    .exits(0);
    let notes =
        r#"{"variantName": "freeDebug", "elements": [{"outputFile": "notes.apk", "filters": []}]}"#;
    sandbox.write(
        "android/.outputs/apk/free/debug/output-metadata.json",
        notes,
    );

    sandbox.write(
        "android/gradlew",
        "echo 'e: Main.kt:3:1 Unresolved reference: rows'; exit 1",
    );
    assert_eq!(
        sandbox.json(3, &["look"])["failure"]["code"],
        "APP_NOT_INSTALLED"
    );
    assert!(message(&sandbox.json(3, &["build"])).ends_with("Unresolved reference: rows"));

    sandbox.write(
        "android/gradlew",
        r#"[ "$1" = :app:assembleDebug ] && mkdir -p app/build/outputs && cp -R .outputs/apk app/build/outputs"#,
    );
    let built = sandbox.json(0, &["build"]);
    assert_eq!(
        (&built["appId"], &built["installedOn"]),
        (&json!(APP_ID), &json!(device.serial))
    );
    sandbox.write("flow.yml", "steps:\n- assert_exists: All notes");
    assert_eq!(
        sandbox.json(0, &["run", "flow.yml"])["provenance"]["target"],
        APP_ID
    );
    assert_eq!(device.calls("cmd package install").len(), 2);
}
