//! Which scripts a gate runs.

use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Platform, Project, Result, Severity, files};
use serde_json::json;

use super::repository;
use crate::run::suite::{discover, load_all};
use crate::script::{Bindings, Script};

const MAX_LIST_BYTES: u64 = 64 << 20;

/// Files, folders and globs. Where there are none, the project's folder of that name is taken;
/// an empty one selects nothing.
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
    /// Lists the changed files, a path a line or as a JSON list.
    pub file: Option<PathBuf>,
    /// Where to write which scripts were selected.
    pub plan_out: Option<PathBuf>,
}

pub(super) struct Selection {
    /// In the same order on every machine.
    pub scripts: Vec<Script>,
    pub left_out: Vec<String>,
}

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
        if let Some(other) = script.platform.filter(|own| *own != platform) {
            selection
                .left_out
                .push(format!("{name}, which is for {other}"));
        } else if changed
            .as_ref()
            .is_some_and(|changed| !is_needed(project, &script, changed))
        {
            selection
                .left_out
                .push(format!("{name}, which covers none of the changed files"));
        } else {
            selection.scripts.push(script);
        }
    }
    if let Some(path) = &changes.plan_out {
        let selected: Vec<_> = selection
            .scripts
            .iter()
            .map(|script| name_of(project, &script.path))
            .collect();
        let plan =
            json!({"changedFiles": changed, "selected": selected, "leftOut": selection.left_out});
        files::write_atomically(path, format!("{plan:#}\n").as_bytes())?;
    }
    Ok(selection)
}

/// A script's path in the project, which is the same in every checkout.
pub(super) fn name_of(project: &Project, path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.strip_prefix(&project.dir)
        .unwrap_or(&path)
        .display()
        .to_string()
}

/// A contract that does not say what it covers may cover anything.
fn is_needed(project: &Project, script: &Script, changed: &[String]) -> bool {
    let Some(contract) = &script.contract else {
        return true;
    };
    let own_files = script
        .tasks
        .iter()
        .chain([&script.path])
        .map(|path| name_of(project, path));
    let covered: Vec<_> = own_files
        .chain(script.coverage.source_paths.iter().cloned())
        .collect();
    let covers = |covered: &String, file: &String| {
        let covered = covered.trim_start_matches("./");
        // The paths of a module in a monorepo start at the module.
        let is_inside = Path::new(file)
            .ancestors()
            .any(|folder| folder.ends_with(covered));
        covered == "."
            || is_inside
            || glob::Pattern::new(covered).is_ok_and(|pattern| pattern.matches(file))
    };
    contract.always
        || contract.criticality == Severity::Critical
        || script.coverage.source_paths.is_empty()
        || covered
            .iter()
            .any(|covered| changed.iter().any(|file| covers(covered, file)))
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
                let from_project = [format!(
                    "{}/{glob}",
                    glob::Pattern::escape(&project.dir.to_string_lossy())
                )];
                let from_here = discover::paths(std::slice::from_ref(glob));
                paths.extend(
                    from_here.or_else(|error| discover::paths(&from_project).map_err(|_| error))?,
                );
            }
        }
        paths.sort_by_cached_key(|path| name_of(project, path));
        paths.dedup_by_key(|path| name_of(project, path));
        Ok(paths)
    }
}

impl Changes {
    async fn files(&self, project: &Project) -> Result<Option<Vec<String>>> {
        Ok(match (&self.file, &self.base) {
            (Some(file), _) => {
                let text = files::read_text(file, MAX_LIST_BYTES)?;
                let lines = || {
                    text.lines()
                        .map(str::trim)
                        .filter(|line| !line.is_empty())
                        .map(str::to_owned)
                        .collect()
                };
                Some(serde_json::from_str(&text).unwrap_or_else(|_| lines()))
            }
            (None, Some(base)) => Some(
                repository::changed_files(project, base, self.head.as_deref().unwrap_or("HEAD"))
                    .await?,
            ),
            (None, None) => None,
        })
    }
}
