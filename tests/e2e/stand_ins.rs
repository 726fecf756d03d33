//! Stand-ins for the programs that retap and its Action run, and projects for them to build.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use retap_tests::ios::write_app;
use retap_tests::small_app::APP_ID;
use retap_tests::{Outcome, Sandbox, repository};

/// Writes a shell script that can be run.
pub fn script(sandbox: &Sandbox, path: &str, body: &str) -> PathBuf {
    let path = sandbox.write(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// The value that the sandbox's commands have for a variable.
pub fn variable(sandbox: &Sandbox, name: &str) -> String {
    let command = sandbox.command(&[]);
    match command.get_envs().find(|(key, _)| *key == name) {
        Some((_, value)) => value.unwrap_or_default().display().to_string(),
        None => std::env::var(name).unwrap_or_default(),
    }
}

/// Puts a folder before all that is on the sandbox's PATH, other stand-ins included.
pub fn put_first_on_path(sandbox: &mut Sandbox, folder: &Path) {
    let path = format!("{}:{}", folder.display(), variable(sandbox, "PATH"));
    sandbox.set_env("PATH", path);
}

/// The text of a file in the project, or nothing if there is no such file.
pub fn text_of(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.path(path)).unwrap_or_default()
}

/// Packs the small app as an APK, with each of `assets` as an empty file.
pub fn write_apk(sandbox: &Sandbox, path: &str, assets: &[&str]) -> PathBuf {
    let manifest = format!(r#"<manifest package="{APP_ID}"><application/></manifest>"#);
    let manifest = sandbox.write("../apk/AndroidManifest.xml", manifest);
    let apk = sandbox.write(path, "");
    let mut aapt = Command::new("aapt");
    aapt.args(["package", "-f", "-M"])
        .arg(manifest)
        .arg("-F")
        .arg(&apk);
    for asset in assets {
        let file = sandbox.write(&format!("../apk/assets/{asset}"), "");
        aapt.arg("-A").arg(file.parent().unwrap());
    }
    Outcome::from(aapt.output().unwrap()).exits(0);
    apk
}

/// The build script of the small app's Android module.
pub fn android_module() -> String {
    format!("plugins {{ id(\"com.android.application\") }}\napplicationId = \"{APP_ID}\"\n")
}

/// Makes `mobile/` a Flutter project as it is after a checkout, with a `flutter` that builds the small app.
pub fn flutter_project(sandbox: &mut Sandbox) {
    sandbox.write("mobile/pubspec.yaml", "name: notes\n");
    sandbox.write("mobile/android/settings.gradle.kts", "");
    sandbox.write("mobile/android/app/build.gradle.kts", android_module());
    for system in ["ios", "macos"] {
        let settings = format!("PRODUCT_BUNDLE_IDENTIFIER = {APP_ID};");
        sandbox.write(
            &format!("mobile/{system}/Runner.xcodeproj/project.pbxproj"),
            settings,
        );
        sandbox.write(
            &format!("mobile/{system}/Runner.xcworkspace/contents.xcworkspacedata"),
            "",
        );
    }
    write_apk(sandbox, "../prebuilt/app.apk", &[]);
    write_app(&sandbox.path("../prebuilt/Runner.app"));
    sandbox.set_env("PREBUILT", sandbox.path("../prebuilt"));
    put_first_on_path(sandbox, &repository("tests/fixtures/frameworks"));
}
