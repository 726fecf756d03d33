//! The Action's inputs and outputs, and the files that `ci install` writes.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use retap_engine::platform::web::find_browser;
use retap_store::Run;
use retap_tests::{Outcome, Sandbox, repository};
use serde_json::Value;

use super::github::Job;
use super::{CLEAN, FAULTY, Shop};
use crate::stand_ins::{android_module, flutter_project};

fn uploaded_bundles(sandbox: &Sandbox, artifact: &str) -> Vec<Run> {
    let files = fs::read_dir(sandbox.path("artifacts").join(artifact))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "retap")
        })
        .map(|path| Run::open(&path).unwrap())
        .collect()
}

#[test]
fn the_action_fails_the_job_and_uploads_bodies_only_when_asked() {
    let shop = Shop::new(FAULTY);
    let url = shop.server.url("/");
    let hostile = "$(touch ran) `touch ran`\"; touch ran; \"";
    for (artifact, has_bodies) in [("without", "false"), ("with", "true")] {
        let inputs = [
            ("url", &*url),
            ("target-key", hostile),
            ("artifact-name", artifact),
            ("upload-response-bodies", has_bodies),
        ];
        let job = Job::new(&shop.sandbox).run_action(&inputs);
        assert_eq!(
            [&job.outputs["outcome"], &job.outputs["gate-failed"]],
            ["fail", "true"],
            "{:?}",
            job.outcome
        );
        assert_eq!(
            serde_json::from_str::<Value>(&shop.read(&job.outputs["report"])).unwrap()["targetKey"],
            hostile
        );
        job.outcome.exits(1);
        assert_eq!(
            uploaded_bundles(&shop.sandbox, artifact)[0]
                .manifest()
                .withheld
                .is_empty(),
            has_bodies == "true"
        );
    }
    assert!(!shop.sandbox.path("ran").exists());
    let comments = shop.read("gh.log");
    assert!(
        comments.contains("POST repos/a/b/issues/7/comments")
            && comments.contains("PATCH repos/a/b/issues/comments/41")
    );
}

#[test]
fn the_actions_shards_leave_the_verdict_to_its_merge() {
    let shop = Shop::new(CLEAN).with_flows();
    let url = shop.server.url("/");
    for (shard, outcome, exit_code) in [("1/2", "inconclusive", 3), ("2/2", "pass", 0)] {
        let inputs = [
            ("url", &*url),
            ("shard", shard),
            ("max-actions", "0"),
            ("flows", ".retap/flows/b*.yml\n.retap/flows/c*"),
        ];
        Job::new(&shop.sandbox).run_action(&inputs).outcome.exits(0);
        let merge = Job::new(&shop.sandbox).run_action(&[("merge", "true")]);
        assert_eq!(merge.outputs["outcome"], outcome, "{:?}", merge.outcome);
        merge.outcome.exits(exit_code);
    }
}

#[test]
fn the_action_captures_a_command_and_ends_as_it_did() {
    let shop = Shop::new(FAULTY);
    let visit = format!(
        "const {{ chromium }} = require({:?});
        (async () => {{
          const browser = await chromium.launch({{ executablePath: {:?} }});
          const page = await browser.newPage();
          await page.goto({:?});
          await page.getByRole('link', {{ name: 'Cart' }}).click();
          await page.getByText('One fern').waitFor();
          await browser.close();
        }})();",
        repository("node_modules/playwright-core"),
        find_browser(false).unwrap(),
        shop.server.url("/")
    );
    shop.sandbox.write("e2e/visit.cjs", visit);
    for (command, exit_code, is_private) in [
        ("node visit.cjs", 0, "true"),
        ("node 'visit.cjs'\nexit 7", 7, "false"),
    ] {
        let job = Job::new(&shop.sandbox).with("github.event.repository.private", is_private);
        let job = job.run_action(&[("command", command), ("project-dir", "e2e")]);
        job.outcome.exits(exit_code);
        let bundles = uploaded_bundles(&shop.sandbox, "retap-evidence");
        assert_eq!(bundles.len(), 1);
        assert_eq!(
            bundles[0].manifest().withheld.is_empty(),
            is_private == "true"
        );
        let summary = shop.read("artifacts/retap-evidence/summary.md");
        assert!(summary.contains("total is not a number"), "{summary}");
    }
    let uploaded = fs::read_dir(shop.sandbox.path("artifacts/retap-evidence")).unwrap();
    assert_eq!(
        uploaded.count(),
        3,
        "no page goes with the bundle, the result and the summary"
    );
}

#[test]
fn installed_workflows_pass_actionlint_and_are_not_overwritten() {
    let mut sandbox = Sandbox::new();
    sandbox.write(".git/HEAD", "");
    sandbox.write(
        ".retap-action/action.yml",
        fs::read(repository("action.yml")).unwrap(),
    );
    sandbox.json(
        0,
        &[
            "plan",
            "actor",
            "set",
            "ada",
            "--password-env",
            "ADA_PASSWORD",
        ],
    );
    sandbox.json(0, &["ci", "install"]);
    let sharded = [
        "ci",
        "install",
        "--shards",
        "3",
        "--url",
        "http://127.0.0.1:8000/a: #b",
        "--platform",
        "web",
    ];
    assert_eq!(
        sandbox.json(2, &sharded)["failure"]["code"],
        "WORKFLOW_EXISTS"
    );
    let written = sandbox.json(
        0,
        &[&sharded[..], &["--out", ".github/workflows/sharded.yml"]].concat(),
    );
    assert!(
        written["content"]
            .as_str()
            .unwrap()
            .contains("ADA_PASSWORD: ${{ secrets.ADA_PASSWORD }}")
    );
    sandbox.json(
        0,
        &[
            "ci",
            "install",
            "--action-ref",
            "a/retap@v1",
            "--out",
            ".github/workflows/pinned.yml",
        ],
    );
    sandbox.json(
        2,
        &[
            "ci",
            "install",
            "--replace",
            "--url",
            "http://a/${{ secrets.X }}",
        ],
    );

    flutter_project(&mut sandbox);
    sandbox.write(
        "expo/package.json",
        r#"{"dependencies": {"expo": "1", "react-native": "1"}}"#,
    );
    sandbox.write("expo/pnpm-lock.yaml", "");
    sandbox.write("expo/android/build.gradle.kts", android_module());
    for platform in ["android", "ios"] {
        for shards in ["1", "2"] {
            let out = format!(".github/workflows/{platform}-{shards}.yml");
            sandbox.json(
                0,
                &[
                    "ci",
                    "install",
                    "--platform",
                    platform,
                    "--shards",
                    shards,
                    "--out",
                    &out,
                ],
            );
        }
    }
    let expo = fs::read_to_string(sandbox.path(".github/workflows/android-1.yml")).unwrap();
    for needed in [
        "corepack enable",
        "pnpm install && npx expo prebuild",
        "android:expo/android",
    ] {
        assert!(expo.contains(needed), "{expo}");
    }

    let installed =
        Some(repository("target/actionlint/bin/actionlint")).filter(|path| path.exists());
    let lint = Command::new(installed.unwrap_or(PathBuf::from("actionlint")))
        .current_dir(sandbox.path(""))
        .output();
    Outcome::from(lint.expect("actionlint is installed by scripts/setup")).exits(0);
}
