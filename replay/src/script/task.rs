//! A Task: named steps with inputs, for Flows, Scenarios, contracts and other Tasks to call.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use retap_store::{Platform, Result, lock};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::conditions::Condition;
use super::document::{self, Later, Node, Problem, TextOr, UnknownKey};
use super::flow::Reset;
use super::schema::StepSchema;
use super::shapes::Shape;

/// The keys of `implementations` that serve any platform, in order of preference.
const FOR_ANY_PLATFORM: [&str; 2] = ["shared", "default"];

#[derive(Deserialize, JsonSchema)]
#[schemars(title = "retap Task")]
pub(super) struct TaskFile {
    #[serde(rename = "kind")]
    _kind: TaskKind,
    #[schemars(range(min = 1, max = 1))]
    version: u32,
    /// What callers know it by: a lower-case letter, then letters and digits.
    pub name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    /// What `{{name}}` stands for. A bare value is a default.
    #[serde(default)]
    pub inputs: BTreeMap<String, TextOr<Input>>,
    /// What a caller may `save`. A bare value is a template.
    #[serde(default)]
    pub outputs: BTreeMap<String, TextOr<Output>>,
    /// Asserted before the steps. A bare value is a screen's name.
    #[serde(default, rename = "preconditions")]
    _preconditions: Vec<Later<TextOr<Condition>>>,
    /// Asserted after the steps.
    #[serde(default, rename = "postconditions")]
    _postconditions: Vec<Later<TextOr<Condition>>>,
    /// The steps on every platform.
    #[serde(rename = "steps")]
    _steps: Option<Vec<Later<StepSchema>>>,
    /// The steps by `web`, `android`, `ios`, `shared` or `default`.
    #[serde(default, rename = "implementations")]
    _implementations: BTreeMap<String, Later<Implementation>>,
    #[serde(default)]
    pub coverage: Coverage,
    /// Where it runs when it is run alone.
    pub url: Option<String>,
    pub app: Option<String>,
    pub platform: Option<Platform>,
    pub reset: Option<Reset>,
    #[schemars(skip)]
    #[serde(default, rename = "validation")]
    _validation: IgnoredAny,
    #[schemars(skip)]
    #[serde(default, rename = "generation")]
    _generation: IgnoredAny,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TaskKind {
    Task,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the file")]
enum Implementation {
    Steps(Vec<StepSchema>),
    Map { steps: Vec<StepSchema> },
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(super) struct Input {
    /// True if absent.
    pub required: Option<bool>,
    pub default: Option<String>,
    /// Callers must pass a variable, as in `$TEST_PASSWORD`, whose value is kept out of everything retap writes.
    #[serde(default)]
    pub secret: bool,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Output {
    pub from_input: Option<String>,
    /// A template, as in `Order {{number}}`.
    pub value: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

/// What part of the app it exercises.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Coverage {
    /// Ids, keys or names of screens in `ui-map.json`.
    pub nodes: Vec<String>,
    /// Ids of edges in `ui-map.json`.
    pub edges: Vec<String>,
    /// A change to one of these files or folders selects the contract in a pull request.
    pub source_paths: Vec<String>,
    #[schemars(skip)]
    #[serde(rename = "sourceSymbols")]
    _source_symbols: IgnoredAny,
    #[serde(rename = "capabilities")]
    _capabilities: Vec<String>,
}

pub(super) struct Task {
    pub file: TaskFile,
    pub root: Node,
    pub path: PathBuf,
    pub unknown: Vec<UnknownKey>,
}

impl Task {
    /// Checks all that can be checked without inputs.
    pub fn of(path: &Path, root: Node) -> Result<Self, Problem> {
        let (file, unknown): (TaskFile, _) = root.read_leniently()?;
        // An input whose `secret` is misspelt would be written out.
        for input in root.entries_of("inputs") {
            if input.node.entries().is_some() {
                let (_, unknown) = input.node.read_leniently::<Input>()?;
                if let Some(key) = unknown.into_iter().find(|key| key.is_misspelt) {
                    return Err(key.problem);
                }
            }
        }
        if file.version != 1 {
            return Err(root
                .place_of("version")
                .problem("a Task's `version` must be 1")
                .hint("write `version: 1`"));
        }
        lower_camel_case(&file.name, &root)?;
        let task = Self {
            file,
            root,
            path: path.to_owned(),
            unknown,
        };
        let bodies = task.bodies();
        if bodies.is_empty() {
            let misspelt = task
                .unknown
                .iter()
                .find(|key| key.is_misspelt)
                .map(|key| key.problem.clone());
            let missing = task
                .root
                .place
                .problem("a Task needs `steps` or `implementations`")
                .hint("add `steps`");
            return Err(misspelt.unwrap_or(missing));
        }
        for (key, node) in bodies {
            let known = [
                "steps", "web", "android", "ios", "macos", "shared", "default",
            ];
            if !known.contains(&key) {
                return Err(Problem::unknown("platform", key, &known[1..]).or_at(&node.place));
            }
            let steps = steps_in(node);
            if steps.is_empty() {
                return Err(node
                    .place
                    .problem(format!("`{key}` must be a list of steps"))
                    .hint("add a step"));
            }
            let is_forbidden = |shape: &Shape| ["wait", "assert_ai"].contains(&shape.verb.as_str());
            if let Some(shape) = steps
                .iter()
                .filter_map(|step| Shape::of(step).ok())
                .find(is_forbidden)
            {
                let problem = shape
                    .place
                    .problem(format!("a Task cannot use `{}`", shape.verb));
                return Err(
                    problem.hint("a Task must be deterministic; use `wait_for` or an assertion")
                );
            }
        }
        Ok(task)
    }

    /// `steps`, or else each implementation, with its key.
    pub fn bodies(&self) -> Vec<(&str, &Node)> {
        match self.root.get("steps") {
            Some(steps) => vec![("steps", steps)],
            None => self
                .root
                .entries_of("implementations")
                .iter()
                .map(|it| (&*it.key, &it.node))
                .collect(),
        }
    }

    /// If the platform is not known, any body will do.
    pub fn body(&self, platform: Option<Platform>) -> Option<&[Node]> {
        let (bodies, own) = (self.bodies(), platform.unwrap_or(Platform::Web).to_string());
        let find = |wanted: &str| bodies.iter().find(|(key, _)| *key == wanted);
        let chosen = ["steps", &own]
            .into_iter()
            .chain(FOR_ANY_PLATFORM)
            .find_map(find);
        chosen
            .or(bodies.first().filter(|_| platform.is_none()))
            .map(|(_, node)| steps_in(node))
    }

    pub fn inputs(&self) -> impl Iterator<Item = (&str, Input)> {
        self.file.inputs.iter().map(|(name, input)| match input {
            TextOr::Text(text) => (
                &**name,
                Input {
                    default: Some(text.clone()).filter(|it| !it.is_empty()),
                    ..Input::default()
                },
            ),
            TextOr::Other(input) => (&**name, input.clone()),
        })
    }
}

pub(super) fn steps_in(body: &Node) -> &[Node] {
    body.as_list().unwrap_or_else(|| body.items("steps"))
}

pub(super) fn lower_camel_case(name: &str, root: &Node) -> Result<(), Problem> {
    if name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|it| it.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    let problem = root
        .place_of("name")
        .problem(format!("the name {name:?} is not in lower camel case"));
    Err(problem.hint("write it like `signIn`: a lower-case letter, then letters and digits"))
}

/// The Tasks that one script can call, by name.
pub(super) struct Library {
    pub folder: PathBuf,
    pub tasks: BTreeMap<String, Arc<Task>>,
}

/// The libraries read so far, so that a suite reads each once.
#[derive(Clone, Default)]
pub struct Libraries(Arc<Mutex<HashMap<Vec<PathBuf>, Arc<Library>>>>);

impl Libraries {
    /// `inputs` is the `.retap/` of the script. Drafts are visible only to drafts.
    pub(super) fn of(&self, inputs: &Path, script: &Path) -> Result<Arc<Library>> {
        let (drafts, script) = (
            inputs.join("proposals"),
            script.canonicalize().unwrap_or_default(),
        );
        let mut folders = vec![inputs.join("tasks")];
        folders.extend(script.starts_with(&drafts).then(|| drafts.join("tasks")));
        let mut read = lock(&self.0);
        if let Some(library) = read.get(&folders) {
            return Ok(library.clone());
        }
        let library = Arc::new(Library::read(&folders)?);
        read.insert(folders, library.clone());
        Ok(library)
    }
}

impl Library {
    fn read(folders: &[PathBuf]) -> Result<Self> {
        let is_task_file = |path: &PathBuf| {
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            !name.starts_with('.')
                && [".yml", ".yaml", ".json"]
                    .iter()
                    .any(|ending| name.ends_with(ending))
        };
        let entries = folders
            .iter()
            .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        let mut paths: Vec<_> = entries
            .map(|entry| entry.path())
            .filter(is_task_file)
            .collect();
        paths.sort();
        let mut tasks = BTreeMap::new();
        for path in paths {
            let task = Arc::new(Task::of(&path, document::read(&path)?)?);
            if let Some(other) = tasks.insert(task.file.name.clone(), task.clone()) {
                let message = format!(
                    "{} also names a Task `{}`",
                    other.root.place_of("name"),
                    task.file.name
                );
                return Err(task
                    .root
                    .place_of("name")
                    .problem(message)
                    .hint("rename one of the two")
                    .into());
            }
        }
        Ok(Self {
            folder: folders[0].clone(),
            tasks,
        })
    }
}
