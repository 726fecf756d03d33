//! Selects the scripts that a gate runs.

use std::path::{Path, PathBuf};
use std::slice;

use retap_engine::support::Context;
use retap_store::{Platform, Project, Result, Severity, files};
use serde_json::json;

use super::repository;
use crate::run::suite::{discover, load_all};
use crate::script::{Bindings, Script};

const MAX_LIST_BYTES: u64 = 64 << 20;

/// The files, folders and globs of each suite.
///
/// An empty list means the project's folder of that name. An empty string selects nothing.
#[derive(Clone, Default)]
pub struct SuiteGlobs {
    pub flows: Vec<String>,
    pub scenarios: Vec<String>,
    pub contracts: Vec<String>,
}

/// A pull request's changes, which narrow the contracts down.
#[derive(Clone, Default)]
pub struct Changes {
    pub base: Option<String>,
    pub head: Option<String>,
    /// A file that lists the changed files, one path per line or as a JSON list.
    pub file: Option<PathBuf>,
    /// Where to write which scripts were selected.
    pub plan_out: Option<PathBuf>,
}

pub(super) struct Selection {
    /// The scripts, in the same order on every machine.
    pub scripts: Vec<Script>,
    pub left_out: Vec<String>,
}

impl Selection {
    pub fn names(&self, project: &Project) -> Vec<String> {
        self.scripts
            .iter()
            .map(|script| name_of(project, &script.path))
            .collect()
    }
}

/// Loads the suites, and leaves out scripts for other platforms or for files that did not change.
pub(super) async fn select(
    context: &Context,
    globs: &SuiteGlobs,
    changes: &Changes,
    bindings: &Bindings,
    platform: Platform,
) -> Result<Selection> {
    let project = context.project();
    let bindings = Bindings {
        project: project.dir.clone(),
        platform: Some(platform),
        ..bindings.clone()
    };
    let changed = changes.files(project).await?;
    let mut selection = Selection {
        scripts: Vec::new(),
        left_out: Vec::new(),
    };
    for script in load_all(&globs.paths(project)?, &bindings)? {
        let name = name_of(project, &script.path);
        if let Some(other) = script.platform
            && other != platform
        {
            selection
                .left_out
                .push(format!("{name}, which is for {other}"));
        } else if let Some(changed) = &changed
            && !is_needed(project, &script, changed)
        {
            selection
                .left_out
                .push(format!("{name}, which covers none of the changed files"));
        } else {
            selection.scripts.push(script);
        }
    }
    if let Some(path) = &changes.plan_out {
        let selected = selection.names(project);
        let plan =
            json!({"changedFiles": changed, "selected": selected, "leftOut": selection.left_out});
        files::write_atomically(path, format!("{plan:#}\n").as_bytes())?;
    }
    Ok(selection)
}

/// Returns a file's path relative to the project, which is the same in every checkout.
pub(super) fn name_of(project: &Project, path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.strip_prefix(&project.dir)
        .unwrap_or(&path)
        .display()
        .to_string()
}

/// Whether a script must run for these changed files. Only a contract can be left out.
fn is_needed(project: &Project, script: &Script, changed: &[String]) -> bool {
    let Some(contract) = &script.contract else {
        return true;
    };
    if contract.always || contract.criticality == Severity::Critical {
        return true;
    }
    // A contract that does not say what it covers may cover anything.
    if script.coverage.source_paths.is_empty() {
        return true;
    }
    let mut patterns = script.coverage.source_paths.clone();
    patterns.push(name_of(project, &script.path));
    patterns.extend(script.tasks.iter().map(|task| name_of(project, task)));
    patterns
        .iter()
        .any(|pattern| changed.iter().any(|file| covers(pattern, file)))
}

/// Whether a path or glob from a contract's coverage includes a file.
fn covers(pattern: &str, file: &str) -> bool {
    let pattern = pattern.trim_start_matches("./");
    // The paths of a module in a monorepo start at the module.
    let is_inside = Path::new(file)
        .ancestors()
        .any(|folder| folder.ends_with(pattern));
    pattern == "." || is_inside || glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(file))
}

/// Expands a glob from the working directory, or else from the project's folder.
fn expand(project: &Project, glob: &String) -> Result<Vec<PathBuf>> {
    discover::paths(slice::from_ref(glob)).or_else(|first_error| {
        let folder = glob::Pattern::escape(&project.dir.to_string_lossy());
        discover::paths(&[format!("{folder}/{glob}")]).map_err(|_| first_error)
    })
}

impl SuiteGlobs {
    fn paths(&self, project: &Project) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for (folder, globs) in [
            ("flows", &self.flows),
            ("scenarios", &self.scenarios),
            ("contracts", &self.contracts),
        ] {
            if globs.is_empty() {
                paths.extend(discover::in_folder(&project.inputs().join(folder))?);
            }
            for glob in globs.iter().filter(|glob| !glob.is_empty()) {
                paths.extend(expand(project, glob)?);
            }
        }
        paths.sort_by_cached_key(|path| name_of(project, path));
        paths.dedup_by_key(|path| name_of(project, path));
        Ok(paths)
    }
}

impl Changes {
    /// Returns the changed files, or `None` if the gate is not about a pull request.
    async fn files(&self, project: &Project) -> Result<Option<Vec<String>>> {
        if let Some(file) = &self.file {
            let text = files::read_text(file, MAX_LIST_BYTES)?;
            return Ok(Some(parse_file_list(&text)));
        }
        let Some(base) = &self.base else {
            return Ok(None);
        };
        let head = self.head.as_deref().unwrap_or("HEAD");
        let changed = repository::changed_files(project, base, head).await?;
        Ok(Some(changed))
    }
}

fn parse_file_list(text: &str) -> Vec<String> {
    if let Ok(files) = serde_json::from_str(text) {
        return files;
    }
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coverage_matches_whole_folder_names_at_any_depth_or_a_glob() {
        assert!(covers("./src/cart", "apps/shop/src/cart/total.ts"));
        assert!(covers("src/*.ts", "src/main.ts"));
        assert!(covers(".", "README.md"));
        assert!(!covers("src/cart", "src/cartography/map.ts"));
    }

    #[test]
    fn a_file_list_is_json_or_one_path_per_line() {
        assert_eq!(parse_file_list(r#"["a", "b"]"#), ["a", "b"]);
        assert_eq!(parse_file_list(" a\r\n\nb\n"), ["a", "b"]);
    }
}
