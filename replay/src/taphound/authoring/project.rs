//! `project describe`: says which app the project builds, and which activity it starts with.

use std::path::{Path, PathBuf};

use retap_engine::platform::android::Config;
use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::support::Context;
use retap_engine::target::android_manifest::declared_launch;
use retap_store::{Error, FailureCode, Result};
use serde::Serialize;

use crate::taphound::journey::workspace::Workspace;

/// The result of `project describe`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Described {
    pub status: &'static str,
    pub exit_code: u8,
    #[serde(flatten)]
    pub identity: Identity,
}

/// The project's folder and its app. Its canonical hash is a generation's `projectHash`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub project_root: PathBuf,
    pub package_name: QualifiedName,
    pub launch_activity: QualifiedName,
}

impl Identity {
    /// Returns the identity that the config states.
    pub(super) fn configured(workspace: &Workspace, config: &Config) -> Result<Self> {
        let launch_activity = config
            .launch_activity()
            .map_err(|cause| Error::input(FailureCode::ConfigInvalid, cause))?;
        Ok(Self {
            project_root: workspace.root.clone(),
            package_name: config.run.package_name.clone(),
            launch_activity,
        })
    }
}

/// Describes the project from the sources of its first application module, or else from the config.
pub fn describe(context: &Context, config: Option<&Path>) -> Result<Described> {
    let workspace = Workspace::open(context.project())?;
    let identity = match declared_launch(context.project()) {
        Some((package_name, launch_activity)) => Identity {
            project_root: workspace.root,
            package_name,
            launch_activity,
        },
        None => {
            let config = workspace.config(config)?;
            Identity::configured(&workspace, &config)?
        }
    };
    Ok(Described {
        status: "described",
        exit_code: 0,
        identity,
    })
}
