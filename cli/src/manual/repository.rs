//! Finds the manual's pages and the Rust sources in the checkout.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const RUST_FOLDERS: [&str; 5] = ["store", "engine", "replay", "cli", "tests"];

/// Returns the full path of a file or folder in the repository.
pub fn path(relative: &str) -> PathBuf {
    let cli_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    cli_folder.parent().unwrap().join(relative)
}

/// Returns the README, the changelog and every page under `docs/`.
pub fn manual_pages() -> Vec<PathBuf> {
    let mut pages = vec![path("README.md"), path("CHANGELOG.md")];
    pages.extend(files_under("docs", "md"));
    pages
}

/// Returns the Rust files of every crate.
pub fn rust_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in RUST_FOLDERS {
        files.extend(files_under(folder, "rs"));
    }
    files
}

fn files_under(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(path(folder))
        .sort_by_file_name()
        .into_iter()
        // The benchmarks install npm packages under `tests/`.
        .filter_entry(|entry| entry.file_name() != "node_modules");
    entries
        .map(|entry| entry.unwrap().into_path())
        .filter(|file| file.extension().is_some_and(|found| found == extension))
        .collect()
}
