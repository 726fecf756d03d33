//! Finds the `adb` program, which is needed only to start the server.

use std::env;
use std::path::{Path, PathBuf};

use retap_store::files;

use super::server::variable;

/// Where Android Studio puts the SDK, below the user's home, on macOS and on Linux.
const STUDIO_FOLDERS: [&str; 2] = ["Library/Android/sdk", "Android/Sdk"];
/// The second is where Flutter and React Native keep their Android project.
const PROPERTIES_FILES: [&str; 2] = ["local.properties", "android/local.properties"];
const MAX_PROPERTIES_BYTES: u64 = 1 << 20;

/// Finds the program that `RETAP_ADB` names or, without that, adb on PATH or in an Android SDK.
pub(super) fn find(project_dir: &Path) -> Option<PathBuf> {
    if let Some(given) = variable("RETAP_ADB") {
        return which::which(given).ok();
    }
    if let Ok(on_path) = which::which("adb") {
        return Some(on_path);
    }
    let mut sdks: Vec<PathBuf> = Vec::new();
    for name in ["ANDROID_HOME", "ANDROID_SDK_ROOT"] {
        sdks.extend(variable(name).map(PathBuf::from));
    }
    for name in PROPERTIES_FILES {
        if let Ok(text) = files::read_text(&project_dir.join(name), MAX_PROPERTIES_BYTES) {
            sdks.extend(sdk_dir(&text));
        }
    }
    if let Some(home) = env::home_dir() {
        sdks.extend(STUDIO_FOLDERS.map(|folder| home.join(folder)));
    }
    sdks.iter()
        .find_map(|sdk| which::which(sdk.join("platform-tools/adb")).ok())
}

/// Reads `sdk.dir` from a Java properties file, in which a backslash escapes a colon or a space.
fn sdk_dir(properties: &str) -> Option<PathBuf> {
    properties.lines().find_map(|line| {
        let value = line.trim().strip_prefix("sdk.dir")?.trim_start();
        let value = value.strip_prefix(['=', ':'])?.trim();
        let folder = PathBuf::from(value.replace('\\', ""));
        folder.is_absolute().then_some(folder)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sdk_is_read_past_comments_and_escapes() {
        let properties = "#sdk.dir=/old\r\nsdk.dirs=/no\r\nsdk.dir = /My\\ Tools/sdk\r\n";
        assert_eq!(sdk_dir(properties), Some("/My Tools/sdk".into()));
        assert_eq!(sdk_dir("sdk.dir=tools"), None);
    }
}
