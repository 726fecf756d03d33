//! Finds a goal's words in the project's source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use retap_store::files;
use schemars::JsonSchema;
use serde::Serialize;

use super::GoalQuery;

const MAX_FILE_BYTES: u64 = 768 << 10;
const MAX_FILES: usize = 50_000;
const MAX_MATCHES: usize = 10;
/// A longer line is generated or minified.
const MAX_LINE: usize = 600;
const SOURCES: &str = "swift m mm kt java xml js jsx mjs ts tsx vue svelte astro html htm cs cshtml razor xaml dart rb erb py \
    php go rs ex heex hbs njk jinja twig strings json yml yaml";
const NOT_SOURCE: [&str; 8] = [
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

/// The best lines first: those with the whole phrase, and of those the ones that hold it as text to show.
pub(super) fn search(project: &Path, wish: &GoalQuery) -> Vec<SourceMatch> {
    let phrase = wish.terms.join(" ");
    let mut matches = Vec::new();
    for path in source_files(project) {
        let Ok(text) = files::read_text(&project.join(&path), MAX_FILE_BYTES) else {
            continue;
        };
        for (index, line) in text
            .lines()
            .enumerate()
            .filter(|(_, line)| line.len() <= MAX_LINE)
        {
            let lowered = line.to_lowercase();
            if !wish.terms.iter().any(|term| lowered.contains(term)) {
                continue;
            }
            let share = wish.share(line);
            if share < 1.0 && share * (wish.terms.len() as f64) < 1.5 {
                continue;
            }
            let before = lowered.find(&phrase).map(|at| lowered[..at].trim_end());
            let is_shown = before.is_some_and(|before| before.ends_with(['"', '\'', '>', '`']));
            let is_test = path.to_string_lossy().to_lowercase().contains("test");
            let score = (share * 80.0) as u32
                + 120 * u32::from(before.is_some())
                + 35 * u32::from(is_shown)
                + 10 * u32::from(!is_test);
            matches.push(SourceMatch {
                path: path.clone(),
                line: index + 1,
                snippet: line.trim().chars().take(160).collect(),
                score,
            });
        }
        matches.sort_by(|a, b| {
            b.score
                .cmp(&a.score)
                .then_with(|| (&a.path, a.line).cmp(&(&b.path, b.line)))
        });
        matches.truncate(MAX_MATCHES);
    }
    matches
}

/// What git tracks or would track, and without git whatever is not in a folder of dependencies or output.
fn source_files(project: &Path) -> Vec<PathBuf> {
    let arguments = [
        "-c",
        "core.fsmonitor=false",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ];
    let listed = Command::new("git")
        .args(arguments)
        .current_dir(project)
        .output()
        .ok()
        .filter(|it| it.status.success());
    let mut paths: Vec<PathBuf> = match listed.filter(|listed| !listed.stdout.is_empty()) {
        Some(listed) => String::from_utf8_lossy(&listed.stdout)
            .split('\0')
            .map(PathBuf::from)
            .collect(),
        None => walk(project),
    };
    let is_source = |path: &Path| {
        path.extension()
            .is_some_and(|ending| SOURCES.split_whitespace().any(|it| ending == it))
    };
    paths.retain(|path| {
        is_source(path) && !path.iter().any(|part| is_excluded(&part.to_string_lossy()))
    });
    paths.truncate(MAX_FILES);
    paths
}

fn is_excluded(name: &str) -> bool {
    name.starts_with('.') || NOT_SOURCE.contains(&name)
}

fn walk(project: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop().filter(|_| found.len() < MAX_FILES) {
        let entries = fs::read_dir(project.join(&folder))
            .into_iter()
            .flatten()
            .flatten();
        for entry in entries.filter(|entry| !is_excluded(&entry.file_name().to_string_lossy())) {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push(folder.join(entry.file_name())),
                Ok(kind) if kind.is_file() => found.push(folder.join(entry.file_name())),
                _ => {}
            }
        }
    }
    found
}
