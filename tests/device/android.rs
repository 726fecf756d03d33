//! The acceptance checks on a real device or emulator, against the Settings app in English:
//! `cargo build --workspace && cargo test --workspace --test android-device`.

use retap_tests::Sandbox;
use retap_tests::android::acceptance;

#[test]
fn retap_drives_the_settings_app() {
    // This alone among the tests is meant for the machine's own adb server; an empty variable counts as unset.
    let mut sandbox = Sandbox::new();
    for name in ["ADB_SERVER_SOCKET", "RETAP_ADB", "ANDROID_SERIAL"] {
        sandbox.set_env(name, std::env::var_os(name).unwrap_or_default());
    }
    // The sandbox turns the default reader off, since the other tests may not download it.
    sandbox.unset_env("RETAP_U2_JAR");
    let row = std::env::var("RETAP_SETTINGS_ROW").unwrap_or("Battery".into());
    acceptance::check(&sandbox, "com.android.settings", ".Settings", &row);
}
