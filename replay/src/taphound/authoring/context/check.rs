//! `context list`, `validate` and `status`: whether a context still describes the sources.

use retap_engine::platform::android::Config;
use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_engine::support::Context;
use retap_store::{Error, ErrorKind, FailureCode, Result};
use serde::Serialize;

use super::load::read_index;
use super::{Analysis, ContextRequest, Index, Loaded, Manifest, Module, Selection, inventory};
use crate::taphound::authoring::{Digest, Fault, RelativePath};
use crate::taphound::journey::workspace::Workspace;

const STALE_HINT: &str =
    "bring the context up to date, then run `retap context refresh --accept-source-changes`";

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

/// What has become of the sources of the index or of one module.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    pub id: String,
    pub inventory_changed: bool,
    pub missing_paths: Vec<RelativePath>,
    pub changed_paths: Vec<RelativePath>,
    /// Why the first file that cannot serve as evidence cannot.
    #[serde(skip)]
    refusal: Option<Error>,
}

pub fn list(context: &Context, request: &ContextRequest) -> Result<Listed> {
    let index = read_index(&Workspace::open(context.project())?, request)?;
    let Index {
        version,
        package_name,
        launch_activity,
        modules,
        ..
    } = index.content;
    Ok(Listed {
        status: "listed",
        exit_code: 0,
        version,
        package_name,
        launch_activity,
        index_hash: index.sha256,
        modules,
    })
}

pub fn validate(context: &Context, request: &ContextRequest) -> Result<Checked> {
    Ok(Checked {
        scopes: None,
        ..check(context, request, Loaded::require_complete)?
    })
}

/// Tolerates modules that are not fully analysed, says what changed, and does not fail for being stale.
pub fn status(context: &Context, request: &ContextRequest) -> Result<Checked> {
    let checked = check(context, request, |_| Ok(()))?;
    Ok(Checked {
        exit_code: if checked.status == Freshness::Stale {
            0
        } else {
            checked.exit_code
        },
        ..checked
    })
}

fn check(
    context: &Context,
    request: &ContextRequest,
    demand: fn(&Loaded) -> Result<()>,
) -> Result<Checked> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config(request.config.as_deref())?;
    let loaded = match Loaded::read(&workspace, request)
        .and_then(|loaded| demand(&loaded).map(|()| loaded))
    {
        Ok(loaded) => loaded,
        Err(error) => return Ok(Checked::with(Some(error))),
    };
    let scopes = loaded.scopes()?;
    let module_status = |module: &Module| ModuleStatus {
        id: module.id.clone(),
        status: module.status,
    };
    let objection = loaded.objection(&config, &scopes);
    Ok(Checked {
        scopes: Some(scopes),
        context_selection: Some(loaded.selection()),
        modules: Some(
            loaded
                .modules
                .iter()
                .map(|(module, _)| module_status(module))
                .collect(),
        ),
        ..Checked::with(objection)
    })
}

impl Checked {
    fn with(objection: Option<Error>) -> Self {
        let (status, exit_code) = match objection.as_ref().map(|error| error.kind) {
            None => (Freshness::Valid, 0),
            Some(ErrorKind::CheckFailed) => (Freshness::Stale, 1),
            Some(_) => (Freshness::Invalid, 2),
        };
        let reason = objection.as_ref().map(Fault::from);
        Self {
            status,
            reason,
            context_selection: None,
            modules: None,
            scopes: None,
            exit_code,
        }
    }
}

impl Loaded {
    /// What a generation demands. `allows_drift` forgives edits to the evidence, and nothing else.
    pub fn require_fresh(&self, config: &Config, allows_drift: bool) -> Result<()> {
        self.require_complete()?;
        match self.objection(config, &self.scopes()?) {
            None => Ok(()),
            Some(error) if error.code == FailureCode::EvidenceHashMismatch && allows_drift => {
                Ok(())
            }
            Some(error) if error.kind == ErrorKind::CheckFailed => Err(Error {
                code: FailureCode::ContextStale,
                ..error
            }),
            Some(error) => Err(Error {
                code: FailureCode::ContextInvalid,
                ..error
            }),
        }
    }

    fn require_complete(&self) -> Result<()> {
        let Some((module, _)) = self
            .modules
            .iter()
            .find(|(module, _)| module.status != Analysis::Complete)
        else {
            return Ok(());
        };
        Err(Error::input(
            FailureCode::ContextModuleIncomplete,
            format!("the analysis of module {} is not complete", module.id),
        )
        .hint("finish its shard, or select other modules with --module"))
    }

    fn scopes(&self) -> Result<Vec<Scope>> {
        let mut scopes = vec![self.scope("index", &self.index.content.manifest)];
        for (module, shard) in &self.modules {
            let inventory_changed = inventory::hash(&self.root, &shard.content)?
                != shard.content.inventory.path_set_sha256;
            scopes.push(Scope {
                inventory_changed,
                ..self.scope(&module.id, &shard.content.manifest)
            });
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
                Ok(now) if source.means_the_same(&now) => {}
                Ok(now) => scope.changed_paths.push(now.path),
                Err(error) => {
                    scope.missing_paths.extend(
                        (error.code == FailureCode::EvidenceNotFound).then(|| source.path.clone()),
                    );
                    scope.refusal.get_or_insert(error);
                }
            }
        }
        scope
    }

    /// The gravest thing wrong. One of kind `CheckFailed` makes the context stale; any other, invalid.
    fn objection(&self, config: &Config, scopes: &[Scope]) -> Option<Error> {
        let stale = |code, message| Error::check_failed(code, message).hint(STALE_HINT);
        let Index {
            package_name,
            launch_activity,
            ..
        } = &self.index.content;
        if *package_name != config.run.package_name
            || config.launch_activity().as_ref() != Ok(launch_activity)
        {
            let message = format!(
                "the context is about {package_name}/{launch_activity}, but the config launches {}/{}",
                config.run.package_name, config.run.activity
            );
            return Some(
                Error::input(FailureCode::ContextIdentityMismatch, message)
                    .hint("make the two agree"),
            );
        }
        let edited = self
            .modules
            .iter()
            .find(|(module, shard)| module.sha256 != shard.sha256);
        let regrown = scopes.iter().find(|scope| scope.inventory_changed);
        let changed: Vec<&str> = scopes
            .iter()
            .flat_map(|scope| &scope.changed_paths)
            .map(|path| &**path)
            .collect();
        edited
            .map(|(_, shard)| {
                stale(
                    FailureCode::ContextStale,
                    format!("{} is not the shard that the index names", shard.path),
                )
            })
            .or(regrown.map(|it| {
                stale(
                    FailureCode::ContextStale,
                    format!("module {} has gained or lost source files", it.id),
                )
            }))
            .or_else(|| scopes.iter().find_map(|scope| scope.refusal.clone()))
            .or((!changed.is_empty()).then(|| {
                stale(
                    FailureCode::EvidenceHashMismatch,
                    format!(
                        "changed since the context was written: {}",
                        changed.join(", ")
                    ),
                )
            }))
    }
}
