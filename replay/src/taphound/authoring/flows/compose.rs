//! Expands the includes of a Flow or a Source into one Journey, with a manifest of what went into it.

use std::collections::BTreeSet;
use std::path::Path;

use retap_engine::platform::android::strict::Version;
use retap_store::{Error, FailureCode, Result, trimmed};
use serde::{Deserialize, Serialize};

use super::{FLOWS, read_bytes};
use crate::taphound::authoring::walk::display_relative;
use crate::taphound::authoring::{Digest, FlowName, first_duplicate, malformed, parse_json};
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{Journey, JourneyStep};

const SOURCES: &str = ".taphound/sources";
const MAX_DEPTH: usize = 256;

/// The file of a Flow or a Source.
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

/// A Flow or a Source with its includes expanded.
pub(in crate::taphound::authoring) struct Resolution {
    /// The expanded Journey, which has at least one step.
    pub journey: Journey,
    pub manifest: Manifest,
}

/// The contents of `<name>.resolve.json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::taphound::authoring) struct Manifest {
    #[serde(flatten)]
    pub inputs: Inputs,
    pub resolution_sha256: Digest,
}

/// The part of the manifest that `resolutionSha256` is the hash of.
#[derive(Serialize)]
pub(in crate::taphound::authoring) struct Inputs {
    version: Version<1>,
    source: HashedFile,
    flows: Vec<IncludedFlow>,
    pub expansion: Vec<FlowName>,
    pub journey: JourneySummary,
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
pub(in crate::taphound::authoring) struct JourneySummary {
    name: String,
    pub sha256: Digest,
    step_count: usize,
}

impl Part {
    /// Reads and checks a file of the given `kind`. Every error has the given `code`.
    fn read(
        workspace: &Workspace,
        path: String,
        kind: &str,
        code: FailureCode,
    ) -> Result<(Self, HashedFile)> {
        let bytes = read_bytes(workspace, &path, code.clone())?;
        let part = Self::parse(&bytes, kind).map_err(|cause| malformed(code, &path, cause))?;
        let sha256 = Digest::of_bytes(bytes);
        Ok((part, HashedFile { path, sha256 }))
    }

    fn parse(bytes: &[u8], kind: &str) -> Result<Self, String> {
        let mut part: Self = parse_json(bytes)?;
        if part.kind != kind {
            return Err(format!("kind: it must be {kind:?}"));
        }
        if let Some(name) = first_duplicate(&part.includes) {
            return Err(format!("includes: {name} is there twice"));
        }
        JourneyStep::check_all(&mut part.steps)?;
        Ok(part)
    }
}

impl Resolution {
    pub fn of_flow(workspace: &Workspace, name: &FlowName) -> Result<Self> {
        let mut expansion = Expansion::new(workspace);
        let file = expansion.include(name)?;
        Ok(expansion.into_resolution(name.to_string(), file))
    }

    pub(super) fn of_source(workspace: &Workspace, file: &Path) -> Result<Self> {
        let path = display_relative(&workspace.root, file);
        if !file.starts_with(workspace.path(SOURCES)) || !path.ends_with(".json") {
            let cause = format!("a Source is a .json file under {SOURCES}");
            return Err(malformed(FailureCode::SourceInvalid, path, cause));
        }
        let (source, file) =
            Part::read(workspace, path, "journeySource", FailureCode::SourceInvalid)?;
        let mut expansion = Expansion::new(workspace);
        expansion.append(&source, &file)?;
        Ok(expansion.into_resolution(source.name, file))
    }
}

/// An expansion of includes that is in progress.
struct Expansion<'a> {
    workspace: &'a Workspace,
    /// The Flows whose includes are being expanded, outermost first.
    stack: Vec<FlowName>,
    seen: BTreeSet<FlowName>,
    flows: Vec<IncludedFlow>,
    steps: Vec<JourneyStep>,
}

impl<'a> Expansion<'a> {
    fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            stack: Vec::new(),
            seen: BTreeSet::new(),
            flows: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// Appends the steps of a Flow, after those of the Flows that it includes.
    fn include(&mut self, name: &FlowName) -> Result<HashedFile> {
        let path = format!("{FLOWS}/{name}.json");
        self.check_include(name, &path)?;
        self.seen.insert(name.clone());
        let (flow, file) = Part::read(self.workspace, path, "flow", FailureCode::FlowInvalid)?;
        if flow.name != **name {
            let cause = format!("name: it must be {:?}, as its path is", &**name);
            return Err(malformed(FailureCode::FlowInvalid, file.path, cause));
        }

        self.stack.push(name.clone());
        self.append(&flow, &file)?;
        self.stack.pop();
        self.flows.push(IncludedFlow {
            name: name.clone(),
            file: file.clone(),
            step_count: flow.steps.len(),
        });
        Ok(file)
    }

    /// Rejects a cycle, nesting that is too deep, a Flow that is included twice, and a missing file.
    fn check_include(&self, name: &FlowName, path: &str) -> Result<()> {
        if self.stack.contains(name) {
            let message = format!("Flows include each other: {}", self.chain_to(name));
            return Err(Error::input(FailureCode::FlowCycle, message).hint("remove one include"));
        }
        if self.stack.len() == MAX_DEPTH {
            let cause = format!("includes nest more than {MAX_DEPTH} deep");
            return Err(malformed(FailureCode::FlowInvalid, path, cause));
        }
        if self.seen.contains(name) {
            let chain = self.chain_to(name);
            let message = format!("{name} would be performed twice, the second time by {chain}");
            return Err(Error::input(FailureCode::FlowDuplicate, message)
                .hint("include it in one place only"));
        }
        if self.workspace.path(path).symlink_metadata().is_err() {
            let message = format!("there is no {path}, for {}", self.chain_to(name));
            return Err(Error::input(FailureCode::FlowNotFound, message)
                .hint("`retap journey list-flows` shows the Flows"));
        }
        Ok(())
    }

    /// Formats the includes that lead to `name`, as in `a -> b -> name`.
    fn chain_to(&self, name: &FlowName) -> String {
        let mut names: Vec<_> = self.stack.iter().map(FlowName::to_string).collect();
        names.push(name.to_string());
        names.join(" -> ")
    }

    /// Appends a file's includes and then its steps. Each step must begin where the one before ends.
    fn append(&mut self, part: &Part, file: &HashedFile) -> Result<()> {
        for name in &part.includes {
            self.include(name)?;
        }
        for (index, step) in part.steps.iter().enumerate() {
            if let Some(previous) = self.steps.last()
                && previous.activity.after != step.activity.before
            {
                let message = format!(
                    "{}: steps[{index}] begins on {}, but the step before it ends on {}",
                    file.path, step.activity.before, previous.activity.after
                );
                return Err(Error::input(FailureCode::ActivityBoundaryMismatch, message)
                    .hint("add the steps that lead from one to the other"));
            }
            self.steps.push(step.clone());
        }
        Ok(())
    }

    fn into_resolution(self, name: String, source: HashedFile) -> Resolution {
        let journey = Journey::new(name.clone(), self.steps);
        let inputs = Inputs {
            version: Version,
            source,
            expansion: self.flows.iter().map(|flow| flow.name.clone()).collect(),
            flows: self.flows,
            journey: JourneySummary {
                name,
                sha256: Digest::of_value(&journey),
                step_count: journey.steps.len(),
            },
        };
        let manifest = Manifest {
            resolution_sha256: Digest::of_value(&inputs),
            inputs,
        };
        Resolution { journey, manifest }
    }
}
