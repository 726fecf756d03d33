//! Finds a goal's words in the project's source.

use std::path::{Path, PathBuf};
use std::process::Command;

use retap_store::files;
use schemars::JsonSchema;
use serde::Serialize;
use tracing::debug;
use walkdir::WalkDir;

use super::GoalQuery;

const MAX_FILE_BYTES: u64 = 768 << 10;
const MAX_FILES: usize = 50_000;
const MAX_MATCHES: usize = 10;
const MAX_SNIPPET_CHARS: usize = 160;
/// A longer line is generated or minified.
const MAX_LINE_BYTES: usize = 600;
const SOURCE_EXTENSIONS: &str = "swift m mm kt java xml js jsx mjs ts tsx vue svelte astro html htm cs cshtml razor xaml dart rb erb py \
    php go rs ex heex hbs njk jinja twig strings json yml yaml";
const EXCLUDED_FOLDERS: [&str; 8] = [
    "node_modules",
    "build",
    "dist",
    "target",
    "vendor",
    "Pods",
    "DerivedData",
    "__pycache__",
];

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SourceMatch {
    /// Relative to the project.
    pub path: PathBuf,
    /// From 1.
    pub line: usize,
    pub snippet: String,
    pub score: u32,
}

/// Returns the lines that match best, best first.
pub(super) fn search(project: &Path, goal: &GoalQuery) -> Vec<SourceMatch> {
    let mut matches = Vec::new();
    for path in source_files(project) {
        let Ok(text) = files::read_text(&project.join(&path), MAX_FILE_BYTES) else {
            continue;
        };
        for (index, line) in text.lines().enumerate() {
            if let Some(score) = score_line(line, &path, goal) {
                matches.push(SourceMatch {
                    path: path.clone(),
                    line: index + 1,
                    snippet: line.trim().chars().take(MAX_SNIPPET_CHARS).collect(),
                    score,
                });
            }
        }
        matches.sort_by(|one, other| {
            let by_place = (&one.path, one.line).cmp(&(&other.path, other.line));
            other.score.cmp(&one.score).then(by_place)
        });
        matches.truncate(MAX_MATCHES);
    }
    matches
}

/// Scores a line that contains all of the goal's terms, or at least two of them.
///
/// A line with the whole phrase scores higher, and highest if the phrase looks like text that the app shows.
fn score_line(line: &str, path: &Path, goal: &GoalQuery) -> Option<u32> {
    if line.len() > MAX_LINE_BYTES {
        return None;
    }
    let lowercase = line.to_lowercase();
    if !goal.terms.iter().any(|term| lowercase.contains(term)) {
        return None;
    }
    let share = goal.matched_share(line);
    let matched_terms = share * goal.terms.len() as f64;
    if share < 1.0 && matched_terms < 1.5 {
        return None;
    }
    let mut score = (share * 80.0) as u32;
    if let Some(phrase_start) = lowercase.find(&goal.terms.join(" ")) {
        score += 120;
        let is_shown_text = lowercase[..phrase_start]
            .trim_end()
            .ends_with(['"', '\'', '>', '`']);
        if is_shown_text {
            score += 35;
        }
    }
    let is_test = path.to_string_lossy().to_lowercase().contains("test");
    if !is_test {
        score += 10;
    }
    Some(score)
}

/// Lists the source files, relative to the project, leaving out the folders of dependencies and build output.
fn source_files(project: &Path) -> Vec<PathBuf> {
    let mut paths = git_files(project).unwrap_or_else(|| {
        debug!("git lists no files; walking the project's folders instead");
        walk(project)
    });
    paths.retain(|path| is_source(path));
    paths.truncate(MAX_FILES);
    paths
}

/// Lists the files that git tracks or would track. Returns `None` if git fails or lists nothing.
fn git_files(project: &Path) -> Option<Vec<PathBuf>> {
    let output = Command::new("git")
        .args(["-c", "core.fsmonitor=false"])
        .args([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ])
        .current_dir(project)
        .output()
        .ok()?;
    if !output.status.success() || output.stdout.is_empty() {
        return None;
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    Some(listing.split('\0').map(PathBuf::from).collect())
}

fn is_source(path: &Path) -> bool {
    let Some(extension) = path.extension() else {
        return false;
    };
    SOURCE_EXTENSIONS
        .split_whitespace()
        .any(|known| extension == known)
        && !path.iter().any(|part| is_excluded(&part.to_string_lossy()))
}

fn is_excluded(name: &str) -> bool {
    name.starts_with('.') || EXCLUDED_FOLDERS.contains(&name)
}

/// Lists files depth first, each folder's own files before its subfolders. Symbolic links are skipped.
///
/// Once it has [`MAX_FILES`] files, it enters no further folder.
fn walk(project: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(project)
        .min_depth(1)
        .sort_by_key(|entry| entry.file_type().is_dir())
        .into_iter()
        .filter_entry(|entry| !is_excluded(&entry.file_name().to_string_lossy()));
    let mut found = Vec::new();
    for entry in entries.filter_map(Result::ok) {
        if entry.file_type().is_dir() && found.len() >= MAX_FILES {
            break;
        }
        if entry.file_type().is_file()
            && let Ok(relative) = entry.path().strip_prefix(project)
        {
            found.push(relative.to_owned());
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_walk_lists_files_before_subfolders_and_skips_hidden_files_and_dependencies() {
        let project = tempfile::tempdir().unwrap();
        for file in [
            "src/pages/cart.js",
            "src/app.js",
            "index.html",
            ".env",
            "node_modules/a/index.js",
        ] {
            let path = project.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let expected = ["index.html", "src/app.js", "src/pages/cart.js"];
        assert_eq!(walk(project.path()), expected.map(PathBuf::from));
    }

    #[test]
    fn shown_text_outranks_a_comment_and_one_term_of_two_is_no_match() {
        let goal = GoalQuery::new("Order history").unwrap();
        let score = |line: &str| score_line(line, Path::new("app.js"), &goal);
        assert!(score("<h1>Order history</h1>") > score("// order history"));
        assert_eq!(score("let order = 1;"), None);
    }
}
