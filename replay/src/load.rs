//! Loads a script of any kind: tells which kind a file is, and hands it to that kind's compiler.
//!
//! This is not part of `script` because Journeys are compiled by `taphound`, which builds on it.

use std::path::Path;

use retap_store::{Result, files};

use crate::script::document::{self, Node};
use crate::script::{Bindings, Kind, Script, compile_contract, compile_flow, compile_task};
use crate::taphound::{file_kinds, journey};

impl Script {
    /// Reads the file at `path`, and compiles it once for each of its `examples`, or else once.
    pub fn load(path: &Path, bindings: &Bindings) -> Result<Vec<Self>> {
        let text = files::read_text(path, document::MAX_BYTES)?;
        let bindings = Bindings {
            allows_shell: true,
            ..bindings.clone()
        };
        Self::parse_each(path, &text, &bindings)
    }

    /// As [`Self::load`], for a text that is not on disk.
    pub fn parse_each(path: &Path, text: &str, bindings: &Bindings) -> Result<Vec<Self>> {
        let root = document::parse(path, text)?;
        let mut bindings = bindings.clone();
        let mut scripts = Vec::new();
        for example in 0..root.items("examples").len().max(1) {
            bindings.example = example;
            scripts.push(Self::compile(path, text, &root, &bindings)?);
        }
        Ok(scripts)
    }

    /// Compiles `text` as if it were the file at `path`, which need not exist.
    pub fn parse(path: &Path, text: &str, bindings: &Bindings) -> Result<Self> {
        let root = document::parse(path, text)?;
        Self::compile(path, text, &root, bindings)
    }

    fn compile(path: &Path, text: &str, root: &Node, bindings: &Bindings) -> Result<Self> {
        file_kinds::require_script(path, root)?;
        match detect_kind(path, root) {
            kind @ (Kind::Flow | Kind::Scenario) => compile_flow(path, root, kind, bindings),
            Kind::Journey => journey::script(path, text, bindings),
            Kind::Task => compile_task(path, root, bindings),
            Kind::Contract => compile_contract(path, root, bindings),
        }
    }
}

/// Determines the kind of a script from its file name, its `kind` key and its other keys.
fn detect_kind(path: &Path, root: &Node) -> Kind {
    if document::is_module(path) {
        return Kind::Contract;
    }
    let declared = root.get("kind").and_then(Node::as_text);
    let declared = declared.map(str::to_ascii_lowercase);
    match declared.as_deref() {
        Some("task") => return Kind::Task,
        Some("scenario") => return Kind::Scenario,
        Some("flow") => return Kind::Flow,
        None if file_kinds::has_journey_steps(root) => return Kind::Journey,
        _ => {}
    }
    // Tapp compiles a contract to a Flow or a Scenario, and marks the result with this key.
    if root.has("releaseContract") {
        return if root.has("actors") {
            Kind::Scenario
        } else {
            Kind::Flow
        };
    }
    let is_declared_contract = matches!(declared.as_deref(), Some("release-contract" | "contract"));
    if is_declared_contract || has_contract_name(path) || root.has("businessValue") {
        return Kind::Contract;
    }
    let steps_name_actors = root.items("steps").iter().any(|step| step.has("actor"));
    if declared.is_none() && steps_name_actors {
        return Kind::Scenario;
    }
    Kind::Flow
}

fn has_contract_name(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().contains(".contract."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind_of(name: &str, text: &str) -> Kind {
        let path = Path::new(name);
        detect_kind(path, &document::parse(path, text).unwrap())
    }

    #[test]
    fn a_declared_kind_wins_over_the_file_name() {
        assert_eq!(kind_of("a.contract.yml", "name: a"), Kind::Contract);
        assert_eq!(kind_of("a.contract.yml", "kind: Task"), Kind::Task);
    }

    #[test]
    fn a_contract_that_tapp_compiled_is_a_flow_or_a_scenario() {
        let compiled = "kind: release-contract\nreleaseContract: {name: a}";
        assert_eq!(kind_of("a.yml", compiled), Kind::Flow);
        let with_actors = format!("{compiled}\nactors: {{kim: {{}}}}");
        assert_eq!(kind_of("a.yml", &with_actors), Kind::Scenario);
    }

    #[test]
    fn steps_that_name_actors_make_a_scenario() {
        assert_eq!(
            kind_of("a.yml", "steps: [{actor: kim, tap: Save}]"),
            Kind::Scenario
        );
    }
}
