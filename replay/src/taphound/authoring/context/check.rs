//! `context list`, `validate` and `status`: checks whether a context still describes the sources.

use retap_engine::platform::android::Config;
use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_engine::support::Context;
use retap_store::{Error, ErrorKind, FailureCode, Result};
use serde::Serialize;

use super::load::read_index;
use super::{Analysis, ContextRequest, LoadedContext, Manifest, Module, Selection, inventory};
use crate::taphound::authoring::{Digest, Fault, RelativePath};
use crate::taphound::journey::workspace::Workspace;

const STALE_HINT: &str =
    "bring the context up to date, then run `retap context refresh --accept-source-changes`";

/// The result of `context list`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub status: &'static str,
    pub exit_code: u8,
    pub version: Version<2>,
    pub package_name: QualifiedName,
    pub launch_activity: QualifiedName,
    pub index_hash: Digest,
    pub modules: Vec<Module>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Freshness {
    Valid,
    Stale,
    Invalid,
}

/// The result of `context validate` and `context status`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub status: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Fault>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_selection: Option<Selection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modules: Option<Vec<ModuleStatus>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<Scope>>,
    pub exit_code: u8,
}

#[derive(Debug, Serialize)]
pub struct ModuleStatus {
    pub id: String,
    pub status: Analysis,
}

/// How the sources of the index or of one module have changed.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    pub id: String,
    pub inventory_changed: bool,
    pub missing_paths: Vec<RelativePath>,
    pub changed_paths: Vec<RelativePath>,
    /// The error of the first file that could not be read as evidence.
    #[serde(skip)]
    first_error: Option<Error>,
}

/// Lists the index's modules, without reading their shards.
pub fn list(context: &Context, request: &ContextRequest) -> Result<Listed> {
    let workspace = Workspace::open(context.project())?;
    let index = read_index(&workspace, request)?;
    Ok(Listed {
        status: "listed",
        exit_code: 0,
        version: index.content.version,
        package_name: index.content.package_name,
        launch_activity: index.content.launch_activity,
        index_hash: index.sha256,
        modules: index.content.modules,
    })
}

/// Checks that the selected modules are fully analyzed and still describe the sources.
pub fn validate(context: &Context, request: &ContextRequest) -> Result<Checked> {
    let mut checked = check(context, request, LoadedContext::require_complete)?;
    checked.scopes = None;
    Ok(checked)
}

/// Says what has changed. Neither a stale context nor an incomplete module makes it fail.
pub fn status(context: &Context, request: &ContextRequest) -> Result<Checked> {
    let mut checked = check(context, request, |_| Ok(()))?;
    if checked.status == Freshness::Stale {
        checked.exit_code = 0;
    }
    Ok(checked)
}

/// Compares a context with the sources, if it loads and passes `precondition`.
fn check(
    context: &Context,
    request: &ContextRequest,
    precondition: fn(&LoadedContext) -> Result<()>,
) -> Result<Checked> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config(request.config.as_deref())?;
    let loaded = match LoadedContext::read(&workspace, request) {
        Ok(loaded) => loaded,
        Err(error) => return Ok(Checked::new(Some(error))),
    };
    if let Err(error) = precondition(&loaded) {
        return Ok(Checked::new(Some(error)));
    }
    let scopes = loaded.scopes()?;
    let problem = loaded.worst_problem(&config, &scopes);
    let modules = loaded.modules.iter().map(|(module, _)| ModuleStatus {
        id: module.id.clone(),
        status: module.status,
    });
    Ok(Checked {
        scopes: Some(scopes),
        context_selection: Some(loaded.selection()),
        modules: Some(modules.collect()),
        ..Checked::new(problem)
    })
}

impl Checked {
    fn new(problem: Option<Error>) -> Self {
        let (status, exit_code) = match &problem {
            None => (Freshness::Valid, 0),
            Some(error) if error.kind == ErrorKind::CheckFailed => (Freshness::Stale, 1),
            Some(_) => (Freshness::Invalid, 2),
        };
        Self {
            status,
            reason: problem.map(Fault::from),
            context_selection: None,
            modules: None,
            scopes: None,
            exit_code,
        }
    }
}

impl LoadedContext {
    /// Fails unless the context is complete and up to date, as a generation needs it to be.
    ///
    /// `allows_drift` allows edits to the evidence files, and nothing else.
    pub fn require_fresh(&self, config: &Config, allows_drift: bool) -> Result<()> {
        self.require_complete()?;
        let Some(error) = self.worst_problem(config, &self.scopes()?) else {
            return Ok(());
        };
        if allows_drift && error.code == FailureCode::EvidenceHashMismatch {
            return Ok(());
        }
        let code = if error.kind == ErrorKind::CheckFailed {
            FailureCode::ContextStale
        } else {
            FailureCode::ContextInvalid
        };
        Err(Error { code, ..error })
    }

    fn require_complete(&self) -> Result<()> {
        for (module, _) in &self.modules {
            if module.status != Analysis::Complete {
                let message = format!("the analysis of module {} is not complete", module.id);
                return Err(Error::input(FailureCode::ContextModuleIncomplete, message)
                    .hint("finish its shard, or select other modules with --module"));
            }
        }
        Ok(())
    }

    /// Compares the index, and then each module, with its sources.
    fn scopes(&self) -> Result<Vec<Scope>> {
        let mut scopes = vec![self.scope("index", &self.index.content.manifest)];
        for (module, shard) in &self.modules {
            let inventory_hash = inventory::hash(&self.root, &shard.content)?;
            let mut scope = self.scope(&module.id, &shard.content.manifest);
            scope.inventory_changed = inventory_hash != shard.content.inventory.path_set_sha256;
            scopes.push(scope);
        }
        Ok(scopes)
    }

    fn scope(&self, id: &str, manifest: &Manifest) -> Scope {
        let mut scope = Scope {
            id: id.to_owned(),
            ..Scope::default()
        };
        for source in &manifest.files {
            match source.rehashed(&self.root) {
                Ok(current) if source.has_same_meaning(&current) => {}
                Ok(current) => scope.changed_paths.push(current.path),
                Err(error) => {
                    if error.code == FailureCode::EvidenceNotFound {
                        scope.missing_paths.push(source.path.clone());
                    }
                    scope.first_error.get_or_insert(error);
                }
            }
        }
        scope
    }

    /// Returns the most serious problem.
    ///
    /// An error of kind `CheckFailed` makes the context stale, and any other makes it invalid.
    fn worst_problem(&self, config: &Config, scopes: &[Scope]) -> Option<Error> {
        if let Err(error) = self.require_same_app(config) {
            return Some(error);
        }
        for (module, shard) in &self.modules {
            if module.sha256 != shard.sha256 {
                let message = format!("{} is not the shard that the index names", shard.path);
                return Some(stale(FailureCode::ContextStale, message));
            }
        }
        if let Some(scope) = scopes.iter().find(|scope| scope.inventory_changed) {
            let message = format!("module {} has gained or lost source files", scope.id);
            return Some(stale(FailureCode::ContextStale, message));
        }
        if let Some(error) = scopes.iter().find_map(|scope| scope.first_error.clone()) {
            return Some(error);
        }
        let changed: Vec<_> = scopes
            .iter()
            .flat_map(|scope| &scope.changed_paths)
            .map(RelativePath::to_string)
            .collect();
        if changed.is_empty() {
            return None;
        }
        let message = format!(
            "changed since the context was written: {}",
            changed.join(", ")
        );
        Some(stale(FailureCode::EvidenceHashMismatch, message))
    }

    fn require_same_app(&self, config: &Config) -> Result<()> {
        let index = &self.index.content;
        if index.package_name == config.run.package_name
            && config.launch_activity().as_ref() == Ok(&index.launch_activity)
        {
            return Ok(());
        }
        let message = format!(
            "the context is about {}/{}, but the config launches {}/{}",
            index.package_name, index.launch_activity, config.run.package_name, config.run.activity
        );
        Err(Error::input(FailureCode::ContextIdentityMismatch, message).hint("make the two agree"))
    }
}

fn stale(code: FailureCode, message: String) -> Error {
    Error::check_failed(code, message).hint(STALE_HINT)
}
