//! External Flows: the steps that a bridge performs in another app.

use std::collections::BTreeSet;

use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_store::{Error, FailureCode, Result, trimmed};
use serde::{Deserialize, Serialize};

use super::{FlowState, ListedFlow, names_in, read_bytes, state_of};
use crate::taphound::authoring::{Digest, FlowName, malformed, parse_json};
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{ExternalStep, JourneyAction, JourneyStep};

const FOLDER: &str = ".taphound/flows/external";
const KIND: &str = "externalFlow";

/// The name and the text of each External Flow that ships with retap.
const BUILT_IN: [(&str, &str); 1] = [(
    ExternalFlow::PHOTO_CAPTURE,
    include_str!("photo-capture.json"),
)];

/// The file of an External Flow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExternalFlow {
    version: Version<1>,
    kind: String,
    #[serde(deserialize_with = "trimmed")]
    pub name: String,
    #[serde(deserialize_with = "trimmed")]
    pub description: String,
    pub escaped_package_name: QualifiedName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_escape_activity: Option<QualifiedName>,
    includes: Vec<FlowName>,
    pub steps: Vec<ExternalStep>,
}

/// What a generation records about an External Flow, so that it can detect a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExternalFlowBinding {
    pub name: FlowName,
    pub flow_sha256: Digest,
    pub escaped_package_name: QualifiedName,
    pub step_count: usize,
}

impl ExternalFlow {
    pub const PHOTO_CAPTURE: &str = "camera/photo-capture";

    pub fn new(
        name: &str,
        description: String,
        package: QualifiedName,
        entry_activity: QualifiedName,
        steps: Vec<ExternalStep>,
    ) -> Self {
        Self {
            version: Version,
            kind: KIND.into(),
            name: name.to_owned(),
            description,
            escaped_package_name: package,
            expected_escape_activity: Some(entry_activity),
            includes: Vec::new(),
            steps,
        }
    }

    /// Returns the path of a Flow's file, relative to the project's folder.
    pub fn path(name: &str) -> String {
        format!("{FOLDER}/{name}.json")
    }

    /// Reads the project's Flow of that name, or else the built-in one.
    pub fn read(workspace: &Workspace, name: &FlowName) -> Result<(Self, ExternalFlowBinding)> {
        let path = Self::path(name);
        let bytes = if is_in_project(workspace, name) {
            read_bytes(workspace, &path, FailureCode::FlowInvalid)?
        } else if let Some(text) = built_in(name) {
            text.as_bytes().to_vec()
        } else {
            let message = format!("there is no {path}");
            return Err(Error::input(FailureCode::ExternalFlowNotFound, message)
                .hint("`retap journey list-flows --include-external` shows the External Flows"));
        };
        let invalid = |cause: String| malformed(FailureCode::FlowInvalid, &path, cause);
        let flow: Self = parse_json(&bytes).map_err(invalid)?;
        flow.check(name).map_err(invalid)?;
        let binding = ExternalFlowBinding {
            name: name.clone(),
            flow_sha256: Digest::of_bytes(bytes),
            escaped_package_name: flow.escaped_package_name.clone(),
            step_count: flow.steps.len(),
        };
        Ok((flow, binding))
    }

    fn check(&self, name: &str) -> Result<(), String> {
        if self.kind != KIND {
            return Err(format!("kind: it must be {KIND:?}"));
        }
        if self.name != name {
            return Err(format!("name: it must be {name:?}, as its path is"));
        }
        if !self.includes.is_empty() {
            return Err("includes: an External Flow can have none".into());
        }
        if self.steps.is_empty() {
            return Err("steps: there must be at least one".into());
        }
        for (index, step) in self.steps.iter().enumerate() {
            step.check()
                .map_err(|cause| format!("steps[{index}]: {cause}"))?;
        }
        Ok(())
    }
}

impl ExternalFlowBinding {
    /// Reads the Flow again, and fails if it has changed since it was bound.
    pub fn reread(&self, workspace: &Workspace) -> Result<ExternalFlow> {
        let (flow, current) = ExternalFlow::read(workspace, &self.name)?;
        if current != *self {
            let message = format!(
                "the External Flow {} has changed since the generation began",
                self.name
            );
            return Err(Error::input(FailureCode::ExternalFlowStale, message)
                .hint("restore it, or start a new generation"));
        }
        Ok(flow)
    }
}

/// Returns the steps with each bridge's `flow` replaced by that Flow's steps.
pub fn inline_external_flows(
    workspace: &Workspace,
    steps: &[JourneyStep],
) -> Result<Vec<JourneyStep>> {
    let mut steps = steps.to_vec();
    for (index, step) in steps.iter_mut().enumerate() {
        let JourneyAction::Bridge(bridge) = &mut step.action else {
            continue;
        };
        let Some(name) = bridge.flow.take() else {
            continue;
        };
        let place = format!("steps[{index}].flow");
        let invalid = |cause: String| malformed(FailureCode::ConfigInvalid, &place, cause);
        let flow_name = name.parse().map_err(invalid)?;
        let (flow, _) = ExternalFlow::read(workspace, &flow_name)?;
        if bridge.escaped_package_name.as_ref() != Some(&flow.escaped_package_name) {
            return Err(invalid(format!(
                "{name} drives {}, which is not the step's escapedPackageName",
                flow.escaped_package_name
            )));
        }
        bridge.external_steps = Some(flow.steps);
    }
    Ok(steps)
}

/// Lists the project's and the built-in External Flows, sorted by name.
pub(super) fn list(workspace: &Workspace) -> Result<Vec<ListedFlow>> {
    let mut names = BTreeSet::from_iter(names_in(&workspace.path(FOLDER))?);
    for (name, _) in BUILT_IN {
        names.insert(name.to_owned());
    }
    let flows = names.into_iter().map(|name| listed_flow(workspace, name));
    Ok(flows.collect())
}

fn listed_flow(workspace: &Workspace, name: String) -> ListedFlow {
    let state = state_of(&name, |name| {
        let (_, binding) = ExternalFlow::read(workspace, name)?;
        Ok(FlowState::ValidExternal {
            escaped_package_name: binding.escaped_package_name,
            step_count: binding.step_count,
        })
    });
    let (source, path) = if is_in_project(workspace, &name) {
        ("project", ExternalFlow::path(&name))
    } else {
        ("builtin", format!("builtin:{name}"))
    };
    ListedFlow {
        name,
        source: Some(source),
        path,
        state,
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    let (_, text) = BUILT_IN.into_iter().find(|(known, _)| *known == name)?;
    Some(text)
}

fn is_in_project(workspace: &Workspace, name: &str) -> bool {
    let path = workspace.path(ExternalFlow::path(name));
    path.symlink_metadata().is_ok()
}
