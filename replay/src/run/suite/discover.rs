//! Finds the scripts in the files, folders and globs that a user names.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, IoContext, Result};
use walkdir::WalkDir;

use crate::script::{INPUTS_FOLDER_NAMES, document};

const SCRIPT_SUFFIXES: [&str; 7] = [
    ".yml",
    ".yaml",
    ".json",
    ".contract.ts",
    ".contract.mts",
    ".contract.js",
    ".contract.mjs",
];

/// Returns each script once, in the order of the names. A folder's scripts are sorted by path.
pub fn paths(names: &[String]) -> Result<Vec<PathBuf>> {
    let mut scripts = Vec::new();
    for name in names {
        let count_before = scripts.len();
        for path in expand(name)? {
            if path.is_dir() {
                scripts.extend(in_folder(&path)?);
            } else {
                scripts.push(path);
            }
        }
        if scripts.len() == count_before {
            return Err(not_found(name));
        }
    }
    let mut seen = HashSet::new();
    scripts.retain(|path| {
        let real_path = fs::canonicalize(path).unwrap_or_else(|_| path.clone());
        seen.insert(real_path)
    });
    Ok(scripts)
}

/// Returns the scripts below a folder, sorted by path, or none if there is no such folder.
pub fn in_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut search = Search::default();
    if folder.is_dir() {
        search.walk(folder)?;
    }
    Ok(search.scripts)
}

fn not_found(name: &str) -> Error {
    let message = if Path::new(name).is_dir() || name.contains(['*', '?', '[']) {
        format!("no script was found in {name}")
    } else {
        format!("there is no file {name}")
    };
    Error::input(FailureCode::ScriptNotFound, message)
        .hint("check the path; `retap validate --example` prints a Flow to start from")
}

/// Expands a glob. A path that exists is taken literally, even if it holds a bracket or a star.
fn expand(name: &str) -> Result<Vec<PathBuf>> {
    if Path::new(name).exists() {
        return Ok(vec![name.into()]);
    }
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let found = glob::glob_with(name, options).map_err(|error| {
        let message = format!("{name} is neither a file nor a valid glob: {}", error.msg);
        Error::input(FailureCode::ScriptNotFound, message)
            .hint("write a glob like 'flows/**/*.yml'")
    })?;
    Ok(found
        .flatten()
        .filter(|path| path.is_dir() || is_script(path) || document::is_module(path))
        .collect())
}

/// A recursive search that follows symbolic links and reads each real folder once.
#[derive(Default)]
struct Search {
    visited: HashSet<PathBuf>,
    scripts: Vec<PathBuf>,
}

impl Search {
    fn walk(&mut self, root: &Path) -> Result<()> {
        if !self.mark_visited(root)? {
            return Ok(());
        }
        // `follow_links` would fail on a broken link or an unreadable folder even if it is ignored,
        // so each link to a folder gets a walk of its own.
        let mut entries = WalkDir::new(root)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    fail_if_folder_is_unreadable(error)?;
                    continue;
                }
            };
            let path = entry.path();
            if entry.file_type().is_dir() {
                if is_ignored(path) || !self.mark_visited(path)? {
                    entries.skip_current_dir();
                }
                continue;
            }
            if is_ignored(path) {
                continue;
            }
            if entry.path_is_symlink() && path.is_dir() {
                self.walk(path)?;
            } else if is_script(path) {
                self.scripts.push(entry.into_path());
            }
        }
        Ok(())
    }

    /// Returns false if the folder was already visited, under this path or another.
    fn mark_visited(&mut self, folder: &Path) -> Result<bool> {
        let real_path = fs::canonicalize(folder).while_trying("read the folder", folder)?;
        Ok(self.visited.insert(real_path))
    }
}

/// Fails for a folder that cannot be listed. A single unreadable entry has no path and is skipped.
fn fail_if_folder_is_unreadable(error: walkdir::Error) -> Result<()> {
    let folder = error.path().map(Path::to_owned);
    match (folder, error.into_io_error()) {
        (Some(folder), Some(cause)) => Err(cause).while_trying("read the folder", &folder),
        _ => Ok(()),
    }
}

fn is_ignored(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with('.') || name.ends_with(".meta.json") || name.ends_with(".resolve.json") {
        return true;
    }
    let Some(parent) = path.parent() else {
        return false;
    };
    if INPUTS_FOLDER_NAMES
        .iter()
        .any(|name| parent.ends_with(name))
    {
        // The rest of these folders is configuration, drafts and building blocks.
        return !["flows", "scenarios", "contracts"].contains(&&*name);
    }
    parent.ends_with(".taphound") && name != "journeys"
}

fn is_script(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase();
    SCRIPT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;

    fn folder_with(files: &[&str]) -> TempDir {
        let root = TempDir::new().unwrap();
        for file in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        root
    }

    fn found_in(folder: &Path) -> Vec<String> {
        let relative = |path: &PathBuf| path.strip_prefix(folder).unwrap().display().to_string();
        in_folder(folder).unwrap().iter().map(relative).collect()
    }

    #[test]
    fn scripts_are_sorted_by_path_and_other_files_are_skipped() {
        let root = folder_with(&[
            "b.yml",
            "a/z.YAML",
            "a.json",
            "a.meta.json",
            "notes.txt",
            ".hidden/c.yml",
        ]);
        assert_eq!(found_in(root.path()), ["a/z.YAML", "a.json", "b.yml"]);
    }

    #[test]
    fn only_the_script_folders_of_a_project_are_searched() {
        let root = folder_with(&[
            ".retap/project.json",
            ".retap/tasks/a.yml",
            ".retap/flows/tasks/b.yml",
            ".taphound/config.json",
            ".taphound/journeys/c.json",
        ]);
        assert_eq!(found_in(&root.path().join(".retap")), ["flows/tasks/b.yml"]);
        assert_eq!(
            found_in(&root.path().join(".taphound")),
            ["journeys/c.json"]
        );
    }

    #[test]
    fn links_are_followed_and_each_folder_is_read_once() {
        let root = folder_with(&["real/a.yml", "z.yml"]);
        symlink("real", root.path().join("alias")).unwrap();
        symlink("..", root.path().join("real/loop")).unwrap();
        assert_eq!(found_in(root.path()), ["alias/a.yml", "z.yml"]);
    }

    #[test]
    fn a_broken_link_is_listed_only_if_it_is_named_like_a_script() {
        let root = folder_with(&[]);
        symlink("missing", root.path().join("gone.yml")).unwrap();
        symlink("missing", root.path().join("gone")).unwrap();
        assert_eq!(found_in(root.path()), ["gone.yml"]);
    }
}
