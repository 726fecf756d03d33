//! Finds the browsers that Playwright and Puppeteer have downloaded.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};

use retap_store::files;

/// Where the program is in the folder of a download. Playwright's older builds have the last name of each list.
const HEADLESS_SHELLS: &[&str] = &["chrome-headless-shell", "headless_shell"];
const FULL_BROWSERS: &[&str] = &[
    "chrome",
    "Google Chrome for Testing.app/Contents/MacOS/Google Chrome for Testing",
    "Chromium.app/Contents/MacOS/Chromium",
];

/// The downloaded programs: the headless shells unless a window is needed, then the full browsers, each newest first.
pub(super) fn browsers(needs_window: bool) -> Vec<PathBuf> {
    browsers_in(playwright_cache(), puppeteer_cache(), needs_window)
}

fn browsers_in(
    playwright: Option<PathBuf>,
    puppeteer: Option<PathBuf>,
    needs_window: bool,
) -> Vec<PathBuf> {
    let mut versions = Vec::new();
    if let Some(cache) = playwright {
        versions.extend(playwright_versions(&cache));
    }
    if let Some(cache) = puppeteer {
        versions.extend(puppeteer_versions(&cache));
    }
    let mut programs = Vec::new();
    if !needs_window {
        programs.extend(programs_in(&versions, HEADLESS_SHELLS));
    }
    programs.extend(programs_in(&versions, FULL_BROWSERS));
    programs
}

fn playwright_cache() -> Option<PathBuf> {
    if let Some(chosen) = path_in("PLAYWRIGHT_BROWSERS_PATH") {
        if chosen == Path::new("0") {
            return std::path::absolute("node_modules/playwright-core/.local-browsers").ok();
        }
        return Some(chosen);
    }
    let caches = if cfg!(target_os = "macos") {
        env::home_dir()?.join("Library/Caches")
    } else {
        path_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?
    };
    Some(caches.join("ms-playwright"))
}

fn puppeteer_cache() -> Option<PathBuf> {
    path_in("PUPPETEER_CACHE_DIR").or_else(|| Some(env::home_dir()?.join(".cache/puppeteer")))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty())?;
    Some(value.into())
}

/// Folders such as `chromium-1200` and `chromium_headless_shell-1200`.
fn playwright_versions(cache: &Path) -> Vec<PathBuf> {
    let mut versions = files::children(cache);
    versions.retain(|folder| name_of(folder).starts_with("chromium"));
    newest_first(versions)
}

/// Folders such as `chrome/linux-140.0.7339.82`.
fn puppeteer_versions(cache: &Path) -> Vec<PathBuf> {
    let mut versions = files::children(&cache.join("chrome-headless-shell"));
    versions.extend(files::children(&cache.join("chrome")));
    newest_first(versions)
}

fn newest_first(mut versions: Vec<PathBuf>) -> Vec<PathBuf> {
    versions.sort_by_cached_key(|folder| {
        let name = name_of(folder);
        let version = name.rsplit('-').next().unwrap_or_default();
        let numbers: Vec<u32> = version.split('.').flat_map(str::parse).collect();
        Reverse(numbers)
    });
    versions
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().display().to_string()
}

/// Each version holds one folder, which is named after the system, as in `chrome-linux64`.
fn programs_in(versions: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
    let mut programs = Vec::new();
    for folder in versions.iter().flat_map(|version| files::children(version)) {
        programs.extend(names.iter().map(|name| folder.join(name)));
    }
    programs.retain(|program| program.is_file());
    programs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headless_shells_come_first_and_then_the_newest() {
        let cache = tempfile::tempdir().unwrap();
        let best_first = [
            "playwright/chromium_headless_shell-1200/chrome-headless-shell-linux64/chrome-headless-shell",
            "playwright/chromium_headless_shell-999/chrome-linux/headless_shell",
            "playwright/chromium-1200/chrome-mac/Chromium.app/Contents/MacOS/Chromium",
            "puppeteer/chrome/linux-140.0.10.1/chrome-linux64/chrome",
            "puppeteer/chrome/linux-140.0.9.1/chrome-linux64/chrome",
        ]
        .map(|path| cache.path().join(path));
        for program in &best_first {
            files::write_atomically(program, b"").unwrap();
        }
        let found = |needs_window| {
            let cache_of = |tool| Some(cache.path().join(tool));
            browsers_in(cache_of("playwright"), cache_of("puppeteer"), needs_window)
        };
        assert_eq!(found(false), best_first);
        assert_eq!(found(true), best_first[2..]);
    }
}
