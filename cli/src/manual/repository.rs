//! Finds the manual's pages and the Rust sources in the checkout.

use std::fs;
use std::path::{Path, PathBuf};

const RUST_FOLDERS: [&str; 5] = ["store", "engine", "replay", "cli", "tests"];

/// Returns the full path of a file or folder in the repository.
pub fn path(relative: &str) -> PathBuf {
    let cli_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    cli_folder.parent().unwrap().join(relative)
}

/// Returns the README, the changelog and every page under `docs/`.
pub fn manual_pages() -> Vec<PathBuf> {
    let mut pages = vec![path("README.md"), path("CHANGELOG.md")];
    collect_files(&path("docs"), "md", &mut pages);
    pages
}

/// Returns the Rust files of every crate.
pub fn rust_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in RUST_FOLDERS {
        collect_files(&path(folder), "rs", &mut files);
    }
    files
}

fn collect_files(folder: &Path, extension: &str, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            // The benchmarks install npm packages under `tests/`.
            if entry.file_name() != "node_modules" {
                collect_files(&path, extension, files);
            }
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
}
