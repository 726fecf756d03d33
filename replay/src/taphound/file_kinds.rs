//! Recognises TapHound's files that are not scripts, so that none is read as a Flow or a Journey.

use std::path::Path;

use crate::script::document::{Node, Problem};

struct FileKind {
    /// It completes "this is".
    name: &'static str,
    /// The value of `kind`, in the formats that have one.
    kind: Option<&'static str>,
    /// The keys that tell it from every script.
    keys: &'static [&'static str],
    hint: &'static str,
}

const RESOLVE: &str = "make a Journey of it with `retap journey resolve --source FILE --output .taphound/journeys/NAME.json`";
const RUN_THE_JOURNEY: &str = "name the Journey beside it instead";
const CHECK_CONTEXT: &str = "check it with `retap context validate`";
const NAME_A_JOURNEY: &str = "name a Journey instead; they are in .taphound/journeys";

#[rustfmt::skip]
const FILE_KINDS: &[FileKind] = &[
    FileKind { name: "a TapHound Journey Source", kind: Some("journeySource"), keys: &[], hint: RESOLVE },
    FileKind { name: "a TapHound External Flow, which a Journey's bridge step uses", kind: Some("externalFlow"), keys: &[], hint: "check it with `retap journey list-flows --include-external`" },
    FileKind { name: "a TapHound Flow, which Journeys are composed of", kind: Some("flow"), keys: &["version", "includes"], hint: "check it with `retap journey list-flows`, and use it through a Journey Source and `retap journey resolve`" },
    FileKind { name: "a TapHound config", kind: None, keys: &["version", "run", "idle"], hint: "give it to `retap verify --journey FILE` with --config" },
    FileKind { name: "the index of a TapHound Project Context", kind: None, keys: &["version", "packageName", "interactionPolicy"], hint: CHECK_CONTEXT },
    FileKind { name: "a module of a TapHound Project Context", kind: None, keys: &["version", "moduleId", "inventory"], hint: CHECK_CONTEXT },
    FileKind { name: "the metadata of a generated TapHound Journey", kind: None, keys: &["generationId", "journeyPath"], hint: RUN_THE_JOURNEY },
    FileKind { name: "the manifest of a resolved TapHound Journey", kind: None, keys: &["expansion", "resolutionSha256"], hint: RUN_THE_JOURNEY },
    FileKind { name: "a TapHound report", kind: None, keys: &["schemaVersion", "journey", "layers"], hint: NAME_A_JOURNEY },
    FileKind { name: "a TapHound report", kind: None, keys: &["report", "reportPath"], hint: NAME_A_JOURNEY },
    FileKind { name: "a step proposed to a TapHound generation", kind: None, keys: &["version", "proposal"], hint: "give it to `retap generation step` with --input" },
    FileKind { name: "a TapHound snapshot of a screen", kind: None, keys: &["generationId", "layout"], hint: NAME_A_JOURNEY },
    FileKind { name: "the state of a TapHound generation", kind: None, keys: &["revision", "candidateSteps"], hint: "see it with `retap generation list`" },
    FileKind { name: "a record of a TapHound generation", kind: None, keys: &["version", "generationId"], hint: NAME_A_JOURNEY },
    FileKind { name: "an entry of TapHound's UI cache", kind: None, keys: &["cacheSchemaVersion"], hint: NAME_A_JOURNEY },
];

/// The folders of `.taphound/` in which later versions of TapHound keep what retap does not read.
const LATER_FOLDERS: [&str; 4] = ["knowledge", "contracts", "briefs", "suites"];

/// Fails, with what the file is, if it is one of TapHound's and no script.
pub(crate) fn require_script(path: &Path, root: &Node) -> Result<(), Problem> {
    let (name, hint) = if let Some(known) = FILE_KINDS.iter().find(|known| known.matches(root)) {
        (known.name.to_owned(), known.hint)
    } else if is_base_flow(root) {
        (
            "a TapHound Flow without its `includes`".to_owned(),
            "add `\"includes\": []`, and check it with `retap journey list-flows`",
        )
    } else if is_layout(root) {
        (
            "an Android layout, as TapHound and the `android` CLI print one".to_owned(),
            NAME_A_JOURNEY,
        )
    } else if let Some(folder) = later_folder(path) {
        (
            format!("one of TapHound's files in .taphound/{folder}, which retap does not read"),
            NAME_A_JOURNEY,
        )
    } else {
        return Ok(());
    };
    Err(root
        .place
        .problem(format!("this is not a script, but {name}"))
        .hint(hint))
}

impl FileKind {
    fn matches(&self, root: &Node) -> bool {
        let declared = root.get("kind").and_then(Node::as_text);
        let has_kind = self.kind.is_none() || self.kind == declared;
        has_kind && self.keys.iter().all(|key| root.has(key))
    }
}

/// Whether the file has a `version` and a Journey's steps.
pub(crate) fn has_journey_steps(root: &Node) -> bool {
    // A Flow's steps may have an `action` as a Journey's do, but never these keys.
    let is_journey_step = |step: &Node| step.has("activity") || step.has("locator");
    root.has("version") && root.items("steps").iter().any(is_journey_step)
}

fn is_base_flow(root: &Node) -> bool {
    root.get("kind").and_then(Node::as_text) == Some("flow") && has_journey_steps(root)
}

/// A layout is one element, or a list of them.
fn is_layout(root: &Node) -> bool {
    let first = root.as_list().and_then(<[Node]>::first).unwrap_or(root);
    let has_place = first.has("bounds") || first.has("center");
    let is_element = ["children", "key", "interactions", "enabled"]
        .iter()
        .any(|key| first.has(key));
    has_place && is_element && !first.has("steps")
}

fn later_folder(path: &Path) -> Option<&'static str> {
    let is_inside = |folder: &&str| {
        let ending = Path::new(".taphound").join(folder);
        path.ancestors().any(|ancestor| ancestor.ends_with(&ending))
    };
    LATER_FOLDERS.into_iter().find(is_inside)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::document;

    fn message_for(path: &str, text: &str) -> Option<String> {
        let path = Path::new(path);
        let outcome = require_script(path, &document::parse(path, text).unwrap());
        outcome.err().map(|problem| problem.message)
    }

    #[test]
    fn each_file_is_named_for_what_it_is() {
        let step = "steps: [{action: back, activity: {}}]";
        let files = [
            (
                format!("{{version: 1, kind: flow, includes: [], {step}}}"),
                "TapHound Flow,",
            ),
            (
                format!("{{version: 1, kind: flow, {step}}}"),
                "without its `includes`",
            ),
            (
                format!("{{version: 1, kind: journeySource, {step}}}"),
                "Source",
            ),
            (
                format!("{{schemaVersion: 3, journey: {{}}, layers: {{}}, {step}}}"),
                "report",
            ),
            ("{version: 1, run: {}, idle: {}}".into(), "config"),
            (
                "{version: 1, generationId: a, journeyPath: b}".into(),
                "metadata",
            ),
            ("{version: 1, generationId: a, files: []}".into(), "record"),
            ("[{text: a, center: '(1, 2)', key: 3}]".into(), "layout"),
        ];
        for (text, name) in files {
            let message = message_for("a.yml", &text).unwrap_or_default();
            assert!(message.contains(name), "{text}: {message}");
        }
        let later = message_for("app/.taphound/contracts/a.yml", "{name: a, steps: []}");
        assert!(later.unwrap().contains(".taphound/contracts"));
    }

    #[test]
    fn scripts_pass() {
        let scripts = [
            "{version: 1, kind: flow, steps: [{action: tap, target: Save}]}",
            "{version: 1, name: a, steps: [{action: back, activity: {}}]}",
            "{kind: task, version: 1, name: a, steps: [back: true]}",
        ];
        for text in scripts {
            assert_eq!(message_for(".retap/contracts/a.yml", text), None, "{text}");
        }
    }
}
