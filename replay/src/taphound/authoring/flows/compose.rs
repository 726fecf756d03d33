//! Expands includes into one Journey, and the manifest of what went into it.

use std::collections::BTreeSet;
use std::path::Path;

use retap_engine::platform::android::strict::Version;
use retap_store::{Error, FailureCode, Result, trimmed};
use serde::{Deserialize, Serialize};

use super::{FLOWS, parse, read_bytes};
use crate::taphound::authoring::walk::spelt_from;
use crate::taphound::authoring::{Digest, FlowName, malformed, repeated};
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{Journey, JourneyStep};

const SOURCES: &str = ".taphound/sources";
const MAX_DEPTH: usize = 256;

/// A Flow or a Source.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    #[serde(rename = "version")]
    _version: Version<1>,
    kind: String,
    #[serde(deserialize_with = "trimmed")]
    name: String,
    includes: Vec<FlowName>,
    steps: Vec<JourneyStep>,
}

pub(in crate::taphound::authoring) struct Resolution {
    /// It has at least one step.
    pub journey: Journey,
    pub manifest: Manifest,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::taphound::authoring) struct Manifest {
    #[serde(flatten)]
    pub inputs: Inputs,
    pub resolution_sha256: Digest,
}

#[derive(Serialize)]
pub(in crate::taphound::authoring) struct Inputs {
    version: Version<1>,
    source: HashedFile,
    flows: Vec<IncludedFlow>,
    pub expansion: Vec<FlowName>,
    pub journey: Product,
}

#[derive(Clone, Serialize)]
struct HashedFile {
    path: String,
    sha256: Digest,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IncludedFlow {
    name: FlowName,
    #[serde(flatten)]
    file: HashedFile,
    step_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::taphound::authoring) struct Product {
    name: String,
    pub sha256: Digest,
    step_count: usize,
}

impl Part {
    fn read(
        workspace: &Workspace,
        path: String,
        kind: &str,
        code: FailureCode,
    ) -> Result<(Self, HashedFile)> {
        let bytes = read_bytes(workspace, &path, code.clone())?;
        let checked = parse(&bytes).and_then(|mut part: Self| match repeated(&part.includes) {
            _ if part.kind != kind => Err(format!("kind: it must be {kind:?}")),
            Some(name) => Err(format!("includes: {name} is there twice")),
            None => JourneyStep::check_all(&mut part.steps).map(|()| part),
        });
        Ok((
            checked.map_err(|cause| malformed(code, &path, cause))?,
            HashedFile {
                path,
                sha256: Digest::of_bytes(bytes),
            },
        ))
    }
}

impl Resolution {
    pub fn of_flow(workspace: &Workspace, name: &FlowName) -> Result<Self> {
        let mut expansion = Expansion::new(workspace);
        let file = expansion.include(name)?;
        Ok(expansion.into_resolution(name.to_string(), file))
    }

    pub(super) fn of_source(workspace: &Workspace, file: &Path) -> Result<Self> {
        let path = spelt_from(&workspace.root, file);
        if !file.starts_with(workspace.path(SOURCES)) || !path.ends_with(".json") {
            return Err(malformed(
                FailureCode::SourceInvalid,
                path,
                format!("a Source is a .json file under {SOURCES}"),
            ));
        }
        let (source, file) =
            Part::read(workspace, path, "journeySource", FailureCode::SourceInvalid)?;
        let mut expansion = Expansion::new(workspace);
        expansion.add(&source, &file)?;
        Ok(expansion.into_resolution(source.name, file))
    }
}

struct Expansion<'a> {
    workspace: &'a Workspace,
    /// The Flows whose includes are being expanded, outermost first.
    open: Vec<FlowName>,
    seen: BTreeSet<FlowName>,
    flows: Vec<IncludedFlow>,
    steps: Vec<JourneyStep>,
}

impl<'a> Expansion<'a> {
    fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            open: Vec::new(),
            seen: BTreeSet::new(),
            flows: Vec::new(),
            steps: Vec::new(),
        }
    }

    fn include(&mut self, name: &FlowName) -> Result<HashedFile> {
        let chain = || {
            self.open
                .iter()
                .chain([name])
                .map(|name| &**name)
                .collect::<Vec<_>>()
                .join(" -> ")
        };
        let path = format!("{FLOWS}/{name}.json");
        if self.open.contains(name) {
            return Err(Error::input(
                FailureCode::FlowCycle,
                format!("Flows include each other: {}", chain()),
            )
            .hint("remove one include"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(malformed(
                FailureCode::FlowInvalid,
                path,
                format!("includes nest more than {MAX_DEPTH} deep"),
            ));
        }
        if !self.seen.insert(name.clone()) {
            return Err(Error::input(
                FailureCode::FlowDuplicate,
                format!(
                    "{name} would be performed twice, the second time by {}",
                    chain()
                ),
            )
            .hint("include it in one place only"));
        }
        if self.workspace.path(&path).symlink_metadata().is_err() {
            return Err(Error::input(
                FailureCode::FlowNotFound,
                format!("there is no {path}, for {}", chain()),
            )
            .hint("`retap journey list-flows` shows the Flows"));
        }
        let (flow, file) = Part::read(self.workspace, path, "flow", FailureCode::FlowInvalid)?;
        if flow.name != **name {
            return Err(malformed(
                FailureCode::FlowInvalid,
                file.path,
                format!("name: it must be {:?}, as its path is", &**name),
            ));
        }
        self.open.push(name.clone());
        self.add(&flow, &file)?;
        self.open.pop();
        self.flows.push(IncludedFlow {
            name: name.clone(),
            file: file.clone(),
            step_count: flow.steps.len(),
        });
        Ok(file)
    }

    fn add(&mut self, part: &Part, file: &HashedFile) -> Result<()> {
        part.includes
            .iter()
            .try_for_each(|name| self.include(name).map(drop))?;
        for (index, step) in part.steps.iter().enumerate() {
            let before = &step.activity.before;
            if let Some(after) = self
                .steps
                .last()
                .map(|last| &last.activity.after)
                .filter(|after| *after != before)
            {
                let message = format!(
                    "{}: steps[{index}] begins on {before}, but the step before it ends on {after}",
                    file.path
                );
                return Err(Error::input(FailureCode::ActivityBoundaryMismatch, message)
                    .hint("add the steps that lead from one to the other"));
            }
            self.steps.push(step.clone());
        }
        Ok(())
    }

    fn into_resolution(self, name: String, source: HashedFile) -> Resolution {
        let journey = Journey {
            version: 1,
            name: name.clone(),
            devices: None,
            steps: self.steps,
        };
        let inputs = Inputs {
            version: Version,
            source,
            expansion: self.flows.iter().map(|flow| flow.name.clone()).collect(),
            flows: self.flows,
            journey: Product {
                name,
                sha256: Digest::of_value(&journey),
                step_count: journey.steps.len(),
            },
        };
        Resolution {
            journey,
            manifest: Manifest {
                resolution_sha256: Digest::of_value(&inputs),
                inputs,
            },
        }
    }
}
