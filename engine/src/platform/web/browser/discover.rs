//! Finds the browsers on this machine.

use std::collections::HashSet;
use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

use retap_store::{Error, FailureCode, Result};
use tracing::{debug, trace};

use super::{advice, downloaded, snap};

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

const MAC_APPS: &[&str] = &[
    "Chromium",
    "Google Chrome",
    "Microsoft Edge",
    "Google Chrome for Testing",
];

/// Finds the browser that retap tries first.
pub fn find_browser(needs_window: bool) -> Result<PathBuf> {
    Ok(find_browsers(needs_window)?.remove(0))
}

/// Finds at least one browser, best first. If `RETAP_BROWSER` is set, it is the only one.
pub(super) fn find_browsers(needs_window: bool) -> Result<Vec<PathBuf>> {
    let chosen = env::var_os("RETAP_BROWSER").unwrap_or_default();
    if !chosen.is_empty() {
        return Ok(vec![find_chosen(&chosen)?]);
    }
    let mut programs = installed(needs_window);
    // A snap is slow to start and is confined, so any other installed browser is better.
    programs.sort_by_cached_key(|program| snap::name_of(program).is_some());
    programs.extend(downloaded::browsers(needs_window));
    debug!(found = programs.len(), needs_window, "looked for browsers");
    if programs.is_empty() {
        let message = "no Chromium, Chrome or Edge was found";
        let hint = advice::install_hint(needs_window);
        return Err(Error::environment(FailureCode::BrowserNotFound, message).hint(hint));
    }
    Ok(programs)
}

/// The candidates that exist. A program with several names is listed once.
fn installed(needs_window: bool) -> Vec<PathBuf> {
    let mut programs = Vec::new();
    let mut seen = HashSet::new();
    for candidate in candidates(needs_window) {
        let Ok(program) = which::which(&candidate) else {
            trace!(candidate = %candidate.display(), "this browser is not installed");
            continue;
        };
        if seen.insert(program.canonicalize().unwrap_or_else(|_| program.clone())) {
            programs.push(program);
        }
    }
    programs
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
