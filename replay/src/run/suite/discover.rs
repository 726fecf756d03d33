//! From the files, folders and globs that a user names to the scripts in them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, IoContext, Result};

use crate::script::document;

/// In the order named, a folder's in the order of their paths, and each once.
pub fn paths(named: &[String]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for name in named {
        let before = paths.len();
        for path in matches(name)? {
            match path.is_dir() {
                true => walk(&path, &mut HashSet::new(), &mut paths)?,
                false => paths.push(path),
            }
        }
        if paths.len() == before {
            let message = match Path::new(name).is_dir() || name.contains(['*', '?', '[']) {
                true => format!("no script was found in {name}"),
                false => format!("there is no file {name}"),
            };
            return Err(Error::input(FailureCode::ScriptNotFound, message)
                .hint("check the path; `retap validate --example` prints a Flow to start from"));
        }
    }
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone())));
    Ok(paths)
}

/// None if there is no such folder.
pub fn in_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if folder.is_dir() {
        walk(folder, &mut HashSet::new(), &mut paths)?;
    }
    Ok(paths)
}

/// A path that exists is itself, even if it holds a bracket or a star.
fn matches(name: &str) -> Result<Vec<PathBuf>> {
    if Path::new(name).exists() {
        return Ok(vec![name.into()]);
    }
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let found = glob::glob_with(name, options).map_err(|error| {
        Error::input(
            FailureCode::ScriptNotFound,
            format!("{name} is neither a file nor a valid glob: {}", error.msg),
        )
        .hint("write a glob like 'flows/**/*.yml'")
    })?;
    Ok(found
        .flatten()
        .filter(|path| path.is_dir() || is_script(path) || document::is_module(path))
        .collect())
}

fn walk(folder: &Path, visited: &mut HashSet<PathBuf>, paths: &mut Vec<PathBuf>) -> Result<()> {
    if !visited.insert(fs::canonicalize(folder).while_trying("read the folder", folder)?) {
        return Ok(());
    }
    let mut children: Vec<_> = fs::read_dir(folder)
        .while_trying("read the folder", folder)?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    children.sort();
    // The rest of `.retap/` is configuration, drafts and building blocks.
    let is_inputs = [".retap", ".tapp"]
        .iter()
        .any(|name| folder.ends_with(name));
    for child in children {
        let name = child.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.')
            || is_inputs && !["flows", "scenarios", "contracts"].contains(&&*name)
        {
            continue;
        }
        if folder.ends_with(".taphound") && name != "journeys"
            || name.ends_with(".meta.json")
            || name.ends_with(".resolve.json")
        {
            continue;
        }
        if child.is_dir() {
            walk(&child, visited, paths)?;
        } else if is_script(&child) {
            paths.push(child);
        }
    }
    Ok(())
}

fn is_script(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let endings = [
        ".yml",
        ".yaml",
        ".json",
        ".contract.ts",
        ".contract.mts",
        ".contract.js",
        ".contract.mjs",
    ];
    endings.iter().any(|ending| name.ends_with(ending))
}
