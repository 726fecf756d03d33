//! Finds a browser on this machine.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

use retap_store::{Error, FailureCode, Result};
use tracing::{debug, trace};

/// A headless shell starts in a third of the time of the full browser, but has no window.
const HEADLESS_SHELLS: &[&str] = &["chromium-headless-shell", "chrome-headless-shell"];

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

/// Finds `RETAP_BROWSER`, else the headless shell unless a window is needed, else Chromium, Chrome or Edge.
pub fn find_browser(needs_window: bool) -> Result<PathBuf> {
    let chosen = env::var_os("RETAP_BROWSER").unwrap_or_default();
    if !chosen.is_empty() {
        return find_chosen(&chosen);
    }
    for candidate in candidates(needs_window) {
        if let Ok(program) = which::which(&candidate) {
            debug!(program = %program.display(), needs_window, "found a browser");
            return Ok(program);
        }
        trace!(candidate = %candidate.display(), "this browser is not installed");
    }
    debug!(needs_window, "none of the known browsers is installed");
    let message = "no Chromium, Chrome or Edge was found";
    Err(Error::environment(FailureCode::BrowserNotFound, message).hint(install_hint(needs_window)))
}

fn find_chosen(chosen: &OsStr) -> Result<PathBuf> {
    let Ok(program) = which::which(chosen) else {
        debug!("RETAP_BROWSER names no program");
        let message = format!("RETAP_BROWSER names no program: {}", chosen.display());
        return Err(Error::environment(FailureCode::BrowserNotFound, message)
            .hint("point it at Chromium, Chrome or Edge, or unset it"));
    };
    debug!(program = %program.display(), "found the browser that RETAP_BROWSER names");
    Ok(program)
}

/// The program names and paths to try, best first.
fn candidates(needs_window: bool) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    if !needs_window {
        candidates.extend(HEADLESS_SHELLS.iter().map(PathBuf::from));
    }
    candidates.extend(BROWSERS.iter().map(PathBuf::from));

    let mut app_folders = vec![PathBuf::from("/Applications")];
    if let Some(home) = env::home_dir() {
        app_folders.push(home.join("Applications"));
    }
    for folder in app_folders {
        for app in MAC_APPS {
            candidates.push(folder.join(format!("{app}.app/Contents/MacOS/{app}")));
        }
    }
    candidates
}

fn install_hint(needs_window: bool) -> &'static str {
    if cfg!(target_os = "macos") {
        "run `brew install --cask google-chrome`, or set RETAP_BROWSER"
    } else if needs_window {
        "run `sudo apt-get install chromium`, or set RETAP_BROWSER"
    } else {
        "run `sudo apt-get install chromium-headless-shell`, or set RETAP_BROWSER"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headless_shell_comes_first_unless_a_window_is_needed() {
        let shell = PathBuf::from("chromium-headless-shell");
        assert_eq!(candidates(false)[0], shell);
        assert!(!candidates(true).contains(&shell));
    }
}
