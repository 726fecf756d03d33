//! `context`, `project describe` and `ui-cache`, which need no device.

use std::os::unix::fs::symlink;

use super::*;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let idle = json!({"pollIntervalMs": 1, "stablePolls": 2, "timeoutMs": 1});
    let config = json!({"version": 1, "run": {"packageName": APP_ID, "activity": ".MainActivity"}, "idle": idle});
    sandbox.write(".taphound/config.json", config.to_string());
    write_context(&sandbox);
    sandbox
}

#[test]
fn a_comment_leaves_the_context_fresh_and_a_real_edit_makes_it_stale() {
    let sandbox = project();
    assert_eq!(
        sandbox.json(0, &["context", "refresh"])["status"],
        "unchanged"
    );
    sandbox.write(SOURCE, "\u{feff}// The first page.\r\nclass Main {\r\n  val title = \"Notes\" /* shown */\r\n}\r\n");
    assert_eq!(sandbox.json(0, &["context", "validate"])["status"], "valid");
    assert_eq!(
        sandbox.json(0, &["context", "refresh"])["scopes"][1]["formattingRehashed"],
        1
    );

    sandbox.write(SOURCE, "class Main { val title = \"No tes\" }\n");
    let reason = sandbox.json(1, &["context", "validate"])["reason"].take();
    assert_eq!(reason["code"], "EVIDENCE_HASH_MISMATCH");
    assert_says(&reason["message"], SOURCE);
    assert_eq!(
        sandbox.json(0, &["context", "status"])["scopes"][1]["changedPaths"],
        json!([SOURCE])
    );
    assert_eq!(
        sandbox.json(1, &["generation", "start"])["failure"]["code"],
        "CONTEXT_STALE"
    );

    let before = [INDEX, SHARD].map(|path| read_json(&sandbox, path));
    assert_eq!(
        sandbox.json(1, &["context", "refresh"])["blocked"][0]["code"],
        "EVIDENCE_SEMANTIC_CHANGED"
    );
    assert_eq!([INDEX, SHARD].map(|path| read_json(&sandbox, path)), before);
    let refreshed = sandbox.json(0, &["context", "refresh", "--accept-source-changes"]);
    assert_eq!(
        sandbox.json(0, &["context", "validate"])["contextSelection"]["indexHash"],
        refreshed["indexHash"]
    );
}

#[test]
fn only_a_new_source_file_changes_the_inventory_and_a_deleted_one_must_be_pruned() {
    let sandbox = project();
    for ignored in [
        "app/build/Made.kt",
        "app/notes.txt",
        "app/res/values/strings.xml",
        "other/Other.kt",
    ] {
        sandbox.write(ignored, "");
    }
    sandbox.json(0, &["context", "validate"]);
    let layout = "app/src/main/res/layout-land/main.xml";
    sandbox.write(layout, "<a/>");
    assert_eq!(
        sandbox.json(1, &["context", "validate"])["reason"]["code"],
        "CONTEXT_STALE"
    );
    assert_eq!(
        sandbox.json(1, &["context", "refresh"])["blocked"][0]["code"],
        "MODULE_INVENTORY_CHANGED"
    );

    let evidence = json!({"path": layout, "sha256": "0".repeat(64), "confidence": "inferred"});
    edit_json(&sandbox, SHARD, |shard| {
        shard["manifest"]["files"]
            .as_array_mut()
            .unwrap()
            .push(evidence)
    });
    fs::remove_file(sandbox.path(SOURCE)).unwrap();
    assert_eq!(
        sandbox.json(0, &["context", "status"])["scopes"][1]["missingPaths"],
        json!([SOURCE])
    );
    let accept = [
        "context",
        "refresh",
        "--accept-source-changes",
        "--prune-deleted",
    ];
    assert_eq!(
        sandbox.json(1, &accept[..3])["blocked"][0]["resolution"],
        "pruneDeleted"
    );
    assert_eq!(sandbox.json(0, &accept)["scopes"][1]["pruned"], 1);
    sandbox.json(0, &["context", "validate"]);
}

#[test]
fn evidence_that_is_secret_outside_or_no_file_is_refused() {
    let sandbox = project();
    symlink(
        sandbox.write("../outside.kt", ""),
        sandbox.path("outside.txt"),
    )
    .unwrap();
    symlink(sandbox.write(".env", "KEY=1"), sandbox.path("harmless.txt")).unwrap();
    sandbox.write("large.txt", vec![b'a'; (1 << 20) + 1]);
    for (path, code) in [
        ("local.properties", "EVIDENCE_SECRET_PATH"),
        ("harmless.txt", "EVIDENCE_SECRET_PATH"),
        ("outside.txt", "EVIDENCE_PATH_ESCAPE"),
        ("../outside.kt", "CONTEXT_INVALID"),
        ("app", "EVIDENCE_NOT_FILE"),
        ("large.txt", "EVIDENCE_TOO_LARGE"),
        ("gone.txt", "EVIDENCE_NOT_FOUND"),
    ] {
        edit_json(&sandbox, INDEX, |index| {
            index["manifest"]["files"][0]["path"] = path.into()
        });
        assert_eq!(
            sandbox.json(2, &["context", "validate"])["reason"]["code"],
            code,
            "{path}"
        );
        assert_ne!(
            sandbox
                .run(&["context", "refresh", "--accept-source-changes"])
                .code,
            Some(0),
            "{path}"
        );
    }
}

#[test]
fn a_selection_takes_the_applications_and_dependencies_and_must_be_complete() {
    let sandbox = project();
    for (name, status, depends_on) in [
        ("core", "complete", vec![]),
        ("chat", "complete", vec![":core"]),
        ("maps", "partial", vec![]),
    ] {
        let mut shard = read_json(&sandbox, SHARD);
        let path = format!(".taphound/context/modules/{name}.json");
        shard["moduleId"] = format!(":{name}").into();
        shard["status"] = status.into();
        sandbox.write(&path, shard.to_string());
        edit_json(&sandbox, INDEX, |index| {
            let mut module = index["modules"][0].clone();
            module["id"] = shard["moduleId"].take();
            module["status"] = status.into();
            module["kind"] = "library".into();
            module["contextPath"] = path.into();
            module["dependsOn"] = depends_on.into();
            index["modules"].as_array_mut().unwrap().push(module);
        });
    }
    sandbox.json(0, &["context", "refresh"]);
    let selected = sandbox.json(0, &["context", "validate", "--module", ":chat"])["modules"].take();
    assert_eq!(
        Vec::from_iter(
            selected
                .as_array()
                .unwrap()
                .iter()
                .map(|module| &module["id"])
        ),
        [":app", ":core", ":chat"]
    );
    assert_eq!(
        sandbox.json(2, &["context", "validate"])["reason"]["code"],
        "CONTEXT_MODULE_INCOMPLETE"
    );
    assert_eq!(
        sandbox.json(0, &["context", "status"])["modules"][3]["status"],
        "partial"
    );
    assert_eq!(
        sandbox.json(2, &["context", "status", "--module", ":x"])["reason"]["code"],
        "CONTEXT_MODULE_NOT_FOUND"
    );
    edit_json(&sandbox, INDEX, |index| {
        index["packageName"] = "other.app".into()
    });
    assert_eq!(
        sandbox.json(2, &["context", "status"])["reason"]["code"],
        "CONTEXT_IDENTITY_MISMATCH"
    );
}

#[test]
fn describe_prefers_the_application_module_to_the_config() {
    let sandbox = project();
    assert_eq!(
        sandbox.json(0, &["project", "describe"])["launchActivity"],
        activity("Main")
    );
    let script = "plugins { id(\"com.android.application\") }\nandroid {\n  namespace = \"a.code\"\n  applicationId = \"a.shop\"\n}";
    let launcher = r#"<intent-filter><category android:name="android.intent.category.LAUNCHER"/></intent-filter>"#;
    let activities = format!(
        r#"<activity android:name=".Other"/><activity android:name=".ui.Home">{launcher}</activity>"#
    );
    sandbox.write("app/build.gradle.kts", script);
    sandbox.write(
        "app/src/main/AndroidManifest.xml",
        format!("<manifest><application>{activities}</application></manifest>"),
    );
    let described = sandbox.json(0, &["project", "describe"]);
    assert_eq!(
        [&described["packageName"], &described["launchActivity"]],
        ["a.shop", "a.code.ui.Home"]
    );
}

#[test]
fn clearing_the_cache_needs_a_yes_and_removes_nothing_else() {
    let sandbox = Sandbox::new();
    let entry = sandbox.write(".taphound/build/cache/ui/v1/screens/a.json", "{}");
    let report = sandbox.write(".taphound/build/runs/r.json", "");
    symlink(report.parent().unwrap(), entry.with_file_name("link")).unwrap();
    let cache = sandbox.json(0, &["ui-cache", "status"])["cache"].take();
    assert_eq!([&cache["entries"], &cache["bytes"]], [1, 2]);
    sandbox.json(2, &["ui-cache", "clear"]);
    assert!(entry.exists());
    assert_eq!(
        sandbox.json(0, &["ui-cache", "clear", "--yes"]),
        json!({"status": "cleared"})
    );
    assert!(!entry.exists() && report.exists());
    assert_eq!(
        sandbox.json(0, &["ui-cache", "status"])["cache"]["entries"],
        0
    );
}
