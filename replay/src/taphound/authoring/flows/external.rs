//! External Flows: the steps that a bridge performs in another app.

use std::collections::BTreeSet;

use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_store::{Error, FailureCode, Result, trimmed};
use serde::{Deserialize, Serialize};

use super::{FlowState, ListedFlow, names_in, parse, read_bytes, state_of};
use crate::taphound::authoring::{Digest, FlowName, malformed};
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{ExternalStep, JourneyAction, JourneyStep};

const FOLDER: &str = ".taphound/flows/external";
const KIND: &str = "externalFlow";
const BUILT_IN: [(&str, &str); 1] = [(
    ExternalFlow::PHOTO_CAPTURE,
    include_str!("photo-capture.json"),
)];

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

/// An External Flow as a generation is bound to it.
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
        entry: QualifiedName,
        steps: Vec<ExternalStep>,
    ) -> Self {
        Self {
            version: Version,
            kind: KIND.into(),
            name: name.to_owned(),
            description,
            escaped_package_name: package,
            expected_escape_activity: Some(entry),
            includes: Vec::new(),
            steps,
        }
    }

    pub fn path(name: &str) -> String {
        format!("{FOLDER}/{name}.json")
    }

    /// The project's own, else the built-in one of that name.
    pub fn read(workspace: &Workspace, name: &FlowName) -> Result<(Self, ExternalFlowBinding)> {
        let path = Self::path(name);
        let bytes = match BUILT_IN.iter().find(|(built_in, _)| **built_in == **name) {
            _ if is_in_project(workspace, name) => {
                read_bytes(workspace, &path, FailureCode::FlowInvalid)?
            }
            Some((_, text)) => text.as_bytes().to_vec(),
            None => {
                return Err(Error::input(
                    FailureCode::ExternalFlowNotFound,
                    format!("there is no {path}"),
                )
                .hint("`retap journey list-flows --include-external` shows the External Flows"));
            }
        };
        let flow = parse(&bytes).and_then(|flow: Self| flow.check(name).map(|()| flow));
        let flow = flow.map_err(|cause| malformed(FailureCode::FlowInvalid, path, cause))?;
        let binding = ExternalFlowBinding {
            name: name.clone(),
            flow_sha256: Digest::of_bytes(bytes),
            escaped_package_name: flow.escaped_package_name.clone(),
            step_count: flow.steps.len(),
        };
        Ok((flow, binding))
    }

    fn check(&self, name: &str) -> Result<(), String> {
        match () {
            () if self.kind != KIND => Err(format!("kind: it must be {KIND:?}")),
            () if self.name != name => Err(format!("name: it must be {name:?}, as its path is")),
            () if !self.includes.is_empty() => {
                Err("includes: an External Flow can have none".into())
            }
            () if self.steps.is_empty() => Err("steps: there must be at least one".into()),
            () => self.steps.iter().enumerate().try_for_each(|(index, step)| {
                step.check().map_err(|it| format!("steps[{index}]: {it}"))
            }),
        }
    }
}

impl ExternalFlowBinding {
    /// The Flow, if it is still what was bound.
    pub fn reread(&self, workspace: &Workspace) -> Result<ExternalFlow> {
        match ExternalFlow::read(workspace, &self.name)? {
            (flow, now) if now == *self => Ok(flow),
            _ => Err(Error::input(
                FailureCode::ExternalFlowStale,
                format!(
                    "the External Flow {} has changed since the generation began",
                    self.name
                ),
            )
            .hint("restore it, or start a new generation")),
        }
    }
}

/// The steps with each bridge's `flow` replaced by that Flow's steps.
pub fn inline_external_flows(
    workspace: &Workspace,
    steps: &[JourneyStep],
) -> Result<Vec<JourneyStep>> {
    let mut steps = steps.to_vec();
    for (index, step) in steps.iter_mut().enumerate() {
        let JourneyAction::Bridge(bridge) = &mut step.deed else {
            continue;
        };
        let Some(name) = bridge.flow.take() else {
            continue;
        };
        let invalid = |cause: String| {
            malformed(
                FailureCode::ConfigInvalid,
                format!("steps[{index}].flow"),
                cause,
            )
        };
        let (flow, _) = ExternalFlow::read(workspace, &name.parse().map_err(invalid)?)?;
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

pub(super) fn list(workspace: &Workspace) -> Result<Vec<ListedFlow>> {
    let names: BTreeSet<_> = names_in(&workspace.path(FOLDER))?
        .into_iter()
        .chain(BUILT_IN.map(|(name, _)| name.into()))
        .collect();
    let listed = |name: String| {
        let state = state_of(&name, |name| {
            let (
                _,
                ExternalFlowBinding {
                    escaped_package_name,
                    step_count,
                    ..
                },
            ) = ExternalFlow::read(workspace, name)?;
            Ok(FlowState::ValidExternal {
                escaped_package_name,
                step_count,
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
    };
    Ok(names.into_iter().map(listed).collect())
}

fn is_in_project(workspace: &Workspace, name: &str) -> bool {
    workspace
        .path(ExternalFlow::path(name))
        .symlink_metadata()
        .is_ok()
}
