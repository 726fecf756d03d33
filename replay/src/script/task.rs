//! Reads and validates a Task: named steps with inputs, which Flows, Scenarios, contracts and other
//! Tasks can call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use retap_store::Platform;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::conditions::Condition;
use super::document::{Deferred, Node, Place, Problem, TextOr, UnknownKey};
use super::flow::Reset;
use super::normalize::NormalizedStep;
use super::schema::StepSchema;

/// The keys of `implementations` that serve any platform, in order of preference.
const FOR_ANY_PLATFORM: [&str; 2] = ["shared", "default"];
/// The keys that may hold a list of steps. All but the first are keys of `implementations`.
const BODY_KEYS: [&str; 7] = [
    "steps", "web", "android", "ios", "macos", "shared", "default",
];
/// Actions that a Task must not use, because they are not deterministic.
const FORBIDDEN_VERBS: [&str; 2] = ["wait", "assert_ai"];

/// The values of a Task's inputs. Variables in them are expanded only in the steps that use them.
pub(super) type Arguments = BTreeMap<String, String>;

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
    _preconditions: Vec<Deferred<TextOr<Condition>>>,
    /// Asserted after the steps.
    #[serde(default, rename = "postconditions")]
    _postconditions: Vec<Deferred<TextOr<Condition>>>,
    /// The steps on every platform.
    #[serde(rename = "steps")]
    _steps: Option<Vec<Deferred<StepSchema>>>,
    /// The steps by `web`, `android`, `ios`, `shared` or `default`.
    #[serde(default, rename = "implementations")]
    _implementations: BTreeMap<String, Deferred<Implementation>>,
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

impl Input {
    pub fn is_optional(&self) -> bool {
        self.required == Some(false)
    }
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
    pub unknown_keys: Vec<UnknownKey>,
}

impl Task {
    /// Reads a Task, and checks all that can be checked without its arguments.
    pub fn of(path: &Path, root: Node) -> Result<Self, Problem> {
        let (file, unknown_keys) = root.read_leniently::<TaskFile>()?;
        check_input_keys(&root)?;
        if file.version != 1 {
            let problem = root
                .place_of("version")
                .problem("a Task's `version` must be 1");
            return Err(problem.hint("write `version: 1`"));
        }
        check_lower_camel_case(&file.name, &root)?;
        let task = Self {
            file,
            root,
            path: path.to_owned(),
            unknown_keys,
        };
        task.check_bodies()?;
        Ok(task)
    }

    fn check_bodies(&self) -> Result<(), Problem> {
        let bodies = self.bodies();
        if bodies.is_empty() {
            if let Some(key) = self.unknown_keys.iter().find(|key| key.is_misspelt) {
                return Err(key.problem.clone());
            }
            let problem = self
                .root
                .place
                .problem("a Task needs `steps` or `implementations`");
            return Err(problem.hint("add `steps`"));
        }
        for (key, body) in bodies {
            check_body(key, body)?;
        }
        Ok(())
    }

    /// Returns `steps`, or else each implementation, with its key.
    pub fn bodies(&self) -> Vec<(&str, &Node)> {
        if let Some(steps) = self.root.get("steps") {
            return vec![("steps", steps)];
        }
        let implementations = self.root.entries_of("implementations").iter();
        implementations
            .map(|entry| (&*entry.key, &entry.node))
            .collect()
    }

    /// Returns the steps for a platform. If the platform is unknown, the web's are preferred, but
    /// any will do. If there are none, the problem is reported at `place`.
    pub fn body(&self, platform: Option<Platform>, place: &Place) -> Result<&[Node], Problem> {
        let bodies = self.bodies();
        let platform_key = platform.unwrap_or(Platform::Web).to_string();
        for wanted in ["steps", &platform_key].into_iter().chain(FOR_ANY_PLATFORM) {
            if let Some((_, body)) = bodies.iter().find(|(key, _)| *key == wanted) {
                return Ok(steps_in(body));
            }
        }
        if platform.is_none()
            && let Some((_, body)) = bodies.first()
        {
            return Ok(steps_in(body));
        }
        let name = &self.file.name;
        let message = format!("the Task `{name}` has no implementation for {platform_key}");
        Err(place.problem(message).hint(format!(
            "add `{platform_key}` or `shared` under its `implementations`, or set the script's `platform`"
        )))
    }

    /// Returns each input's name and declaration. A declaration that is only text is the default.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, Input)> {
        self.file.inputs.iter().map(|(name, declared)| {
            let input = match declared {
                TextOr::Text(text) if text.is_empty() => Input::default(),
                TextOr::Text(text) => Input {
                    default: Some(text.clone()),
                    ..Input::default()
                },
                TextOr::Other(input) => input.clone(),
            };
            (name.as_str(), input)
        })
    }

    /// Refuses an argument for which the Task declares no input.
    pub fn check_declared(&self, arguments: &Arguments, place: &Place) -> Result<(), Problem> {
        let inputs = &self.file.inputs;
        let Some(name) = arguments.keys().find(|name| !inputs.contains_key(*name)) else {
            return Ok(());
        };
        let problem = Problem::unknown_among("input", name, inputs).or_at(place);
        Err(problem.or_hint(format!("`{}` takes no inputs", self.file.name)))
    }

    /// Returns the template of an output, such as `Order {{number}}`.
    pub fn output_template(&self, name: &str, place: &Place) -> Result<String, Problem> {
        let outputs = &self.file.outputs;
        let output = match outputs.get(name) {
            Some(TextOr::Text(template)) => return Ok(template.clone()),
            Some(TextOr::Other(output)) => output,
            None => return Err(Problem::unknown_among("output", name, outputs).or_at(place)),
        };
        if let Some(template) = &output.value {
            return Ok(template.clone());
        }
        if let Some(input) = &output.from_input {
            return Ok(format!("{{{{{input}}}}}"));
        }
        let message = format!("`{name}` needs `fromInput` or `value`");
        Err(self.root.place_of("outputs").problem(message))
    }
}

/// Refuses a misspelt key in the declaration of an input. If `secret` were misspelt and ignored,
/// the input's value would not be redacted.
fn check_input_keys(root: &Node) -> Result<(), Problem> {
    for input in root.entries_of("inputs") {
        if input.node.entries().is_none() {
            continue;
        }
        let (_, unknown_keys) = input.node.read_leniently::<Input>()?;
        if let Some(key) = unknown_keys.into_iter().find(|key| key.is_misspelt) {
            return Err(key.problem);
        }
    }
    Ok(())
}

fn check_body(key: &str, body: &Node) -> Result<(), Problem> {
    if !BODY_KEYS.contains(&key) {
        return Err(Problem::unknown("platform", key, &BODY_KEYS[1..]).or_at(&body.place));
    }
    let nodes = steps_in(body);
    if nodes.is_empty() {
        let problem = body
            .place
            .problem(format!("`{key}` must be a list of steps"));
        return Err(problem.hint("add a step"));
    }
    for node in nodes {
        // A malformed step is reported later, when the Task is compiled.
        if let Ok(step) = NormalizedStep::of(node)
            && FORBIDDEN_VERBS.contains(&step.verb.as_str())
        {
            let problem = step
                .place
                .problem(format!("a Task cannot use `{}`", step.verb));
            return Err(
                problem.hint("a Task must be deterministic; use `wait_for` or an assertion")
            );
        }
    }
    Ok(())
}

/// Returns the steps of an implementation, which is a list or a map with `steps`.
pub(super) fn steps_in(body: &Node) -> &[Node] {
    body.as_list().unwrap_or_else(|| body.items("steps"))
}

pub(super) fn check_lower_camel_case(name: &str, root: &Node) -> Result<(), Problem> {
    if name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    let problem = root
        .place_of("name")
        .problem(format!("the name {name:?} is not in lower camel case"));
    Err(problem.hint("write it like `signIn`: a lower-case letter, then letters and digits"))
}
