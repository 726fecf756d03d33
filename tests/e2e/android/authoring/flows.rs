//! `journey list-flows` and `journey resolve`.

use super::*;

fn resolve(sandbox: &Sandbox, exit_code: i32, includes: &[&str]) -> Value {
    let steps = [click("Storage", "open_advanced", "Advanced")];
    let source = json!({"version": 1, "kind": "journeySource", "name": "Go deep", "includes": includes, "steps": steps});
    sandbox.write(".taphound/sources/deep.json", source.to_string());
    sandbox.json(
        exit_code,
        &[
            "journey",
            "resolve",
            "--source",
            ".taphound/sources/deep.json",
            "--output",
            JOURNEY,
        ],
    )
}

fn write_flows(sandbox: &Sandbox) {
    write_flow(
        sandbox,
        "core/settings",
        &[],
        &[click("Main", "open_settings", "Settings")],
    );
    write_flow(
        sandbox,
        "storage",
        &["core/settings"],
        &[click("Settings", "open_storage", "Storage")],
    );
}

#[test]
fn includes_are_expanded_depth_first_into_a_journey_that_verifies() {
    let Rig {
        sandbox,
        device: _device,
    } = Rig::new();
    write_flows(&sandbox);
    let resolved = resolve(&sandbox, 0, &["storage"]);
    assert_eq!(resolved["flows"], json!(["core/settings", "storage"]));
    let manifest = read_json(&sandbox, ".taphound/journeys/made.resolve.json");
    assert_eq!(manifest["resolutionSha256"], resolved["resolutionSha256"]);
    assert_eq!(
        [
            &manifest["flows"][1]["stepCount"],
            &manifest["journey"]["stepCount"]
        ],
        [1, 3]
    );
    assert_eq!(
        sandbox.json(0, &["verify", "--journey", JOURNEY])["report"]["journey"]["sha256"],
        resolved["journeySha256"]
    );

    // The same steps in other bytes are the same Journey, from another resolution.
    let path = ".taphound/flows/storage.json";
    sandbox.write(path, format!("\u{feff}{:#}\r\n", read_json(&sandbox, path)));
    let again = resolve(&sandbox, 0, &["storage"]);
    assert_eq!(again["journeySha256"], resolved["journeySha256"]);
    assert_ne!(again["resolutionSha256"], resolved["resolutionSha256"]);
}

#[test]
fn each_broken_composition_has_its_code_and_writes_nothing() {
    let sandbox = Sandbox::new();
    let stay = [step("Main", json!({"action": "wait"}), "Main")];
    write_flows(&sandbox);
    write_flow(&sandbox, "hen", &["egg"], &stay);
    write_flow(&sandbox, "egg", &["hen"], &stay);
    fs::copy(
        sandbox.path(".taphound/flows/storage.json"),
        sandbox.path(".taphound/flows/misnamed.json"),
    )
    .unwrap();
    for (includes, code) in [
        (&["hen"][..], "FLOW_CYCLE"),
        (&["core/settings", "storage"], "FLOW_DUPLICATE"),
        (&["core/settings"], "ACTIVITY_BOUNDARY_MISMATCH"),
        (&["absent"], "FLOW_NOT_FOUND"),
        (&["misnamed"], "FLOW_INVALID"),
        (&["../storage"], "SOURCE_INVALID"),
    ] {
        assert_eq!(resolve(&sandbox, 2, includes)["failure"]["code"], code);
    }
    assert!(!sandbox.path(".taphound/journeys").exists());

    let listed = sandbox.json(0, &["journey", "list-flows", "--include-external"]);
    let statuses = Vec::from_iter(
        listed["flows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|flow| &flow["status"]),
    );
    assert_eq!(
        statuses,
        ["valid", "invalid", "invalid", "invalid", "valid"]
    );
    assert_eq!(listed["flows"][4]["exitActivity"], activity("Storage"));
    assert_eq!(
        [
            &listed["externalFlows"][0]["source"],
            &listed["externalFlows"][0]["status"]
        ],
        ["builtin", "valid"]
    );
}
