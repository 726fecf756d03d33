//! Steps that leave the app, and `align camera`.

use super::*;

const FLOW: &str = ".taphound/flows/external/camera/photo-capture.json";

/// A bridge from the note's page, with these fields in place of the usual ones.
fn bridge(fields: Value) -> Value {
    let mut action = json!({
        "action": "bridge", "scenario": "photoCapture", "description": "Add a photo",
        "triggerLocator": {"resourceId": "add_photo"}, "returnTimeoutMs": SHORT_MS, "escapeTimeoutMs": SHORT_MS,
    });
    action
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    action
}

fn journey_with(fields: Value) -> Vec<Value> {
    [open_note(), vec![step("Note", bridge(fields), "Note")]].concat()
}

#[test]
fn align_writes_a_flow_for_an_unknown_camera_and_overwrites_only_with_force() {
    let rig = Rig::of(Phone::default().and(Camera::VENDORS));
    rig.sandbox.run(&["align", "camera"]).exits(2);
    assert_eq!(rig.device.calls("am"), [""; 0]);
    let probe = rig.sandbox.json(0, &["align", "camera"])["probe"].take();
    assert_eq!(
        [&probe["shutterResourceId"], &probe["confirmResourceId"]],
        ["shutter_button", "keep"]
    );
    assert_eq!(
        rig.device.calls("am force-stop"),
        ["am force-stop org.vendor.snap"]
    );

    let mut steps = journey_with(
        json!({"replayMode": "auto", "flow": "camera/photo-capture", "escapedPackageName": "org.vendor.snap"}),
    );
    steps[2]["expect"] =
        json!({"type": "element", "locator": {"text": "Photo added"}, "timeoutMs": LONG_MS});
    rig.verify(0, &steps, &[]);
    rig.sandbox.json(0, &["run", "journey.json"]);

    rig.sandbox.write(FLOW, "mine");
    assert_eq!(
        rig.sandbox.json(2, &["align", "camera"])["failure"]["code"],
        "ALIGN_FLOW_EXISTS"
    );
    assert_eq!(fs::read(rig.sandbox.path(FLOW)).unwrap(), b"mine");
    assert_eq!(
        rig.sandbox.json(0, &["align", "camera", "--force"])["flow"]["overwritten"],
        true
    );
    assert_eq!(
        Rig::new().sandbox.json(2, &["align", "camera"])["failure"]["code"],
        "ALIGN_CAMERA_INTENT_FAILED"
    );
}

#[test]
fn each_way_for_a_bridge_to_fail_has_its_code() {
    let rig = Rig::of(Phone::default().and(Camera::AOSP));
    rig.configure(SHORT_MS * 10, "layoutDiff");
    let auto = |package: &str, mut action: Value, class: &str| {
        action["expectedActivity"] = format!("{package}.{class}").into();
        json!({"replayMode": "auto", "escapedPackageName": package, "externalSteps": [action]})
    };
    let camera = Camera::AOSP.package;
    let wait = || json!({"action": "wait"});
    let mut stays = auto(camera, wait(), "CameraActivity");
    stays["triggerLocator"] = json!({"resourceId": "delete_note"});
    for (code, fields) in [
        (
            "EXTERNAL_PACKAGE_MISMATCH",
            auto("other.camera", wait(), "CameraActivity"),
        ),
        (
            "EXTERNAL_ACTIVITY_MISMATCH",
            auto(camera, wait(), "VideoActivity"),
        ),
        (
            "EXTERNAL_STEP_FAILED",
            auto(camera, tap("absent"), "CameraActivity"),
        ),
        (
            "BRIDGE_NOT_RETURNED",
            auto(camera, wait(), "CameraActivity"),
        ),
    ] {
        assert_eq!(
            rig.fails(code, &journey_with(fields))["primaryFailure"]["stepIndex"],
            2
        );
    }
    assert_eq!(
        rig.fails("MANUAL_STEP_REQUIRED", &journey_with(json!({})))["status"],
        "manualRequired"
    );
    rig.fails("BRIDGE_NO_ESCAPE", &journey_with(stays));
}

#[test]
fn a_generation_bridges_only_into_a_fitting_app_and_by_an_unchanged_bound_flow() {
    let mut generation = Generation::start(
        Phone::default().and(Camera::VENDORS),
        &open_note(),
        &["--external-flow", "camera/photo-capture"],
    );
    generation
        .propose("Note", bridge(json!({"flow": "unbound"})))
        .refuses(2, "EXTERNAL_FLOW_NOT_FOUND", STEP);
    let camera = Camera::VENDORS.package;
    for (fields, code) in [
        (json!({}), "SCENARIO_PACKAGE_MISMATCH"),
        (
            json!({"flow": "camera/photo-capture"}),
            "EXTERNAL_PACKAGE_MISMATCH",
        ),
    ] {
        generation
            .propose("Note", bridge(fields))
            .refuses(1, code, STEP);
        generation.rig.device.with(|phone| phone.kill(camera));
        generation.call(0, RECOVER);
        generation.observe();
    }

    // A person closes the camera once retap has seen it.
    generation.rig.device.with(|phone| {
        phone.before("screencap", move |phone| {
            phone.before("uiautomator", move |phone| phone.kill(camera))
        })
    });
    let by_hand = generation.step(
        "Note",
        bridge(json!({"scenario": "custom", "returnTimeoutMs": LONG_MS})),
    )["step"]
        .take();
    assert_eq!(
        [&by_hand["replayMode"], &by_hand["escapedPackageName"]],
        ["manual", camera]
    );
    generation.refuses(1, "MANUAL_STEP_REQUIRED", FINALIZE);

    generation.rig.sandbox.json(0, &["align", "camera"]);
    generation
        .propose("Note", bridge(json!({"flow": "camera/photo-capture"})))
        .refuses(2, "EXTERNAL_FLOW_STALE", STEP);
    generation.refuses(2, "EXTERNAL_FLOW_STALE", FINALIZE);
}
