//! Finds a browser on this machine.

use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, Result};

/// Starts in a third of the time of the full browser, but has no window.
const SHELLS: &[&str] = &["chromium-headless-shell", "chrome-headless-shell"];

const BROWSERS: &[&str] = &[
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "microsoft-edge-stable",
    "/usr/bin/chromium",
    "/snap/bin/chromium",
    "/opt/google/chrome/chrome",
    "/opt/microsoft/msedge/msedge",
];

const MAC_APPS: &[&str] = &["Chromium", "Google Chrome", "Microsoft Edge"];

/// `RETAP_BROWSER`, else the headless shell unless a window is wanted, else Chromium, Chrome or Edge.
pub fn find_browser(needs_window: bool) -> Result<PathBuf> {
    let missing = |message: String, hint: &str| {
        Error::environment(FailureCode::BrowserNotFound, message).hint(hint)
    };
    if let Some(chosen) = std::env::var_os("RETAP_BROWSER").filter(|chosen| !chosen.is_empty()) {
        return which::which(&chosen).map_err(|_| {
            let message = format!("RETAP_BROWSER names no program: {}", chosen.display());
            missing(message, "point it at Chromium, Chrome or Edge, or unset it")
        });
    }
    let shells = SHELLS.iter().filter(|_| !needs_window);
    let folders = [PathBuf::from("/Applications")]
        .into_iter()
        .chain(std::env::home_dir().map(|it| it.join("Applications")));
    let apps = folders.flat_map(|folder| {
        MAC_APPS
            .iter()
            .map(move |app| folder.join(format!("{app}.app/Contents/MacOS/{app}")))
    });
    let mut candidates = shells
        .chain(BROWSERS)
        .map(|name| Path::new(name).to_owned())
        .chain(apps);
    candidates
        .find_map(|candidate| which::which(candidate).ok())
        .ok_or_else(|| {
            let hint = match (cfg!(target_os = "macos"), needs_window) {
                (true, _) => "run `brew install --cask google-chrome`, or set RETAP_BROWSER",
                (false, true) => "run `sudo apt-get install chromium`, or set RETAP_BROWSER",
                (false, false) => {
                    "run `sudo apt-get install chromium-headless-shell`, or set RETAP_BROWSER"
                }
            };
            missing("no Chromium, Chrome or Edge was found".into(), hint)
        })
}
