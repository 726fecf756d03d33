use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use retap_tests::android::AdbServer;

use super::*;

/// An APK of that package, made by Android's own packaging tool.
fn build_apk(sandbox: &Sandbox, package: &str, path: &str) {
    let manifest = format!(
        r#"<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="{package}"><application/></manifest>"#
    );
    let manifest = sandbox.write("AndroidManifest.xml", manifest);
    let apk = sandbox.write(path, "");
    let built = Command::new("aapt")
        .args(["package", "-f", "-M"])
        .arg(manifest)
        .arg("-F")
        .arg(apk)
        .output();
    assert!(
        built
            .expect("aapt is not installed; run scripts/setup")
            .status
            .success()
    );
}

#[test]
fn one_usable_device_is_chosen_several_need_naming_and_an_unauthorized_one_is_explained() {
    let mut rig = Rig::new();
    let mut locked = Phone::default();
    locked.faults.unauthorized = true;
    let locked = SimulatedDevice::start_behind(Arc::clone(&rig.device.adb), locked);
    assert_eq!(
        rig.sandbox.json(0, &["observe"])["report"]["deviceSerial"],
        rig.device.serial
    );
    assert_says(
        &rig.sandbox
            .json(3, &["observe", "--device", &locked.serial])["failure"]["hint"],
        "USB debugging prompt",
    );

    let second = SimulatedDevice::start_behind(Arc::clone(&rig.device.adb), Phone::default());
    assert_says(
        &rig.sandbox.json(3, &["observe"])["failure"]["message"],
        "2 devices are connected",
    );
    assert_eq!(
        rig.sandbox
            .json(0, &["observe", "--serial", &second.serial])["report"]["deviceSerial"],
        second.serial
    );
    rig.sandbox.set_env("ANDROID_SERIAL", &second.serial);
    assert_eq!(
        rig.sandbox.json(0, &["observe"])["report"]["deviceSerial"],
        second.serial
    );
}

#[test]
fn a_server_that_is_not_running_is_started_at_the_address_in_adbs_variables() {
    struct StopOnDrop(u16);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            AdbServer::query(self.0, "host:kill").ok();
        }
    }
    let mut sandbox = Sandbox::new();
    let port = StopOnDrop(retap_tests::free_port());
    for (name, value) in AdbServer::isolated_environment(&sandbox.path("")) {
        sandbox.set_env(name, value);
    }
    sandbox
        .set_env("RETAP_ADB", "adb")
        .set_env("ADB_SERVER_SOCKET", format!("tcp:{}", port.0));
    assert_says(
        &sandbox.json(3, &["look", "app.apk.none/.Main"])["failure"]["message"],
        "no Android device is connected",
    );
    assert!(AdbServer::query(port.0, "host:version").is_ok());
}

#[test]
fn adb_is_found_where_android_studio_or_the_project_has_the_sdk() {
    for sdk in ["user/Android/Sdk", "user/Library/Android/sdk", "own"] {
        let mut sandbox = Sandbox::new();
        let script = format!("#!/bin/sh\necho 'the adb in {sdk}' >&2\nexit 1\n");
        let adb = sandbox.write(&format!("{sdk}/platform-tools/adb"), script);
        fs::set_permissions(adb, fs::Permissions::from_mode(0o755)).unwrap();
        let properties = format!("sdk.dir={}", sandbox.path("own").display());
        sandbox.write("android/local.properties", properties);
        for name in ["RETAP_ADB", "ANDROID_HOME", "ANDROID_SDK_ROOT", "PATH"] {
            sandbox.set_env(name, "");
        }
        sandbox.set_env("HOME", sandbox.path("user"));
        let refusal = sandbox.json(3, &["look", "app.apk.none/.Main"]);
        assert_says(&refusal["failure"]["message"], &format!("the adb in {sdk}"));
    }
}

#[test]
fn an_apk_is_installed_by_explore_but_never_by_look() {
    let mut phone = Phone::default();
    phone.not_installed.push(APP_ID.into());
    let rig = Rig::of(phone);
    build_apk(&rig.sandbox, APP_ID, "out/notes.apk");
    assert_eq!(
        rig.sandbox.json(3, &["look", "out/notes.apk"])["failure"]["code"],
        "APP_NOT_INSTALLED"
    );
    assert_eq!(
        rig.sandbox
            .json(0, &["explore", "out/notes.apk", "--actions", "1"])["provenance"]["target"],
        APP_ID
    );
    assert_eq!(
        (
            rig.device.calls("cmd package install").len(),
            rig.device.calls("pm clear").len()
        ),
        (1, 0)
    );
    rig.sandbox.write("text.apk", "not a zip");
    assert_eq!(
        rig.sandbox.json(2, &["look", "text.apk"])["failure"]["code"],
        "TARGET_INVALID"
    );
}

#[test]
fn run_installs_the_apk_that_it_is_given_once_for_all_its_flows() {
    let mut phone = Phone::default();
    phone.not_installed.push(APP_ID.into());
    let rig = Rig::of(phone);
    build_apk(&rig.sandbox, APP_ID, "notes.apk");
    rig.sandbox.write(
        "named.yml",
        format!("platform: android\napp: {APP_ID}\nsteps: [tap: Settings]"),
    );
    rig.sandbox
        .write("unnamed.yml", "platform: android\nsteps: [tap: Search]");
    rig.sandbox.json(
        0,
        &["run", "named.yml", "unnamed.yml", "--apk", "notes.apk"],
    );
    assert_eq!(rig.device.calls("cmd package install").len(), 1);
}

#[test]
fn doctor_checks_the_device_and_installs_the_server_from_a_folder() {
    let mut rig = Rig::new();
    let status = |diagnosis: &Value, name: &str| {
        diagnosis["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["name"] == name)
            .unwrap()["status"]
            .clone()
    };
    let before = rig.sandbox.json(0, &["doctor", "android"]);
    assert_eq!(before["deviceSerial"], rig.device.serial);
    assert_eq!(
        ["adb", "device", "app", "permissions", "appium"].map(|name| status(&before, name)),
        ["passed", "passed", "passed", "passed", "failed"]
    );

    build_apk(
        &rig.sandbox,
        "io.appium.uiautomator2.server",
        "apks/server.apk",
    );
    build_apk(
        &rig.sandbox,
        "io.appium.uiautomator2.server.test",
        "apks/test.apk",
    );
    rig.sandbox.set_env("RETAP_UIAUTOMATOR2_APKS", "apks");
    assert_eq!(
        status(
            &rig.sandbox.json(0, &["doctor", "android", "--install"]),
            "appium"
        ),
        "passed"
    );
    rig.device
        .with(|phone| phone.not_installed.push(APP_ID.into()));
    assert_eq!(
        rig.sandbox.json(3, &["doctor", "android"])["failureCode"],
        "APP_NOT_INSTALLED"
    );
}
