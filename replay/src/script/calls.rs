//! Expands a call of a Task, or a Task that is run alone, into steps.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Error, FailureCode, Platform, Result, Step};
use schemars::JsonSchema;
use serde::Deserialize;

use super::compiler::{Compiler, Frame};
use super::conditions::assertion;
use super::document::{Node, Place, Problem, TextOr};
use super::flow::Reset;
use super::shapes::StepOptions;
use super::task::{Output, Task, steps_in};
use super::variables::Variables;
use super::{Kind, Script};

const MAX_CALL_DEPTH: usize = 32;
/// Stands for an input that a Task being validated was not given. It passes for text and for a number.
const STAND_IN: &str = "1";

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"\{\{ *([A-Za-z_][A-Za-z0-9_-]*) *\}\}"));

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    /// The name of a Task in `tasks/`.
    task: String,
    /// The Task's inputs.
    #[serde(default)]
    with: BTreeMap<String, String>,
    /// For each of the Task's outputs, the variable that is to hold it.
    #[serde(default)]
    save: BTreeMap<String, String>,
}

/// The values of a Task's inputs. Their variables are expanded only in the steps that use them.
type Arguments = BTreeMap<String, String>;

impl Compiler<'_> {
    pub fn call(
        &mut self,
        node: &Node,
        frame: &Frame,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let mut entries = node.entries().unwrap_or_default().to_vec();
        let options = StepOptions::take(&mut entries, &node.place)?.or(&frame.options);
        let call: Call = Node::map(&node.place, entries).read()?;
        let task = self.find_task(&call.task, frame, &node.place)?;
        let arguments = self.bind(&task, call.with, node.place_of("with"), variables)?;
        let body = task
            .body(self.platform)
            .ok_or_else(|| no_body(&task, self.platform, &node.place))?;
        let calls = [&frame.calls[..], &[(call.task, node.place.clone())]].concat();
        self.inline(
            &task,
            body,
            &arguments,
            &Frame {
                options,
                calls,
                actor: frame.actor.clone(),
            },
            variables,
            steps,
        )?;
        for (output, variable) in call.save {
            let place = node.place_of("save");
            let value = self.fill(&template_of(&task, &output, place)?, &arguments, place)?;
            let value = variables.expand(&value, place, &mut self.expansion)?;
            let variable = variable.trim_start_matches('$').to_owned();
            variables.define_final(&variable, &value);
            self.saved.push((variable, value));
        }
        Ok(())
    }

    fn find_task(&mut self, name: &str, frame: &Frame, place: &Place) -> Result<Arc<Task>> {
        let called = || frame.calls.iter().map(|(name, _)| name.as_str());
        if called().any(|earlier| earlier == name) {
            let cycle: Vec<_> = called()
                .skip_while(|&earlier| earlier != name)
                .chain([name])
                .collect();
            let problem = place.problem(format!(
                "Tasks call one another in a cycle: {}",
                cycle.join(" -> ")
            ));
            return Err(problem.hint("remove one of the calls").into());
        }
        if frame.calls.len() >= MAX_CALL_DEPTH {
            let problem =
                place.problem(format!("Tasks are nested more than {MAX_CALL_DEPTH} deep"));
            return Err(problem.hint("call them one after another instead").into());
        }
        let library = self.bindings.libraries.of(&self.inputs, self.path)?;
        let task = library.tasks.get(name).cloned().ok_or_else(|| {
            let problem = Problem::unknown(
                "Task",
                name,
                &Vec::from_iter(library.tasks.keys().map(String::as_str)),
            );
            let hint = problem
                .hint
                .clone()
                .unwrap_or_else(|| format!("there is none in {}", library.folder.display()));
            problem.or_at(place).hint(hint)
        })?;
        self.note_use(&task)?;
        Ok(task)
    }

    fn note_use(&mut self, task: &Task) -> Result<()> {
        if !self.files.contains(&task.path) {
            self.files.push(task.path.clone());
            self.cover(&task.file.coverage);
            self.check_keys(&task.unknown)?;
        }
        Ok(())
    }

    fn bind(
        &mut self,
        task: &Task,
        mut given: Arguments,
        place: &Place,
        variables: &mut Variables,
    ) -> Result<Arguments> {
        let name = &task.file.name;
        refuse_undeclared(task, &given, place)?;
        for (input, declared) in task.inputs() {
            let Some(value) = given.get(input).or(declared.default.as_ref()).cloned() else {
                if declared.required != Some(false) {
                    let problem =
                        place.problem(format!("the Task `{name}` needs the input `{input}`"));
                    return Err(problem.hint(format!("add `with: {{{input}: ...}}`")).into());
                }
                given.insert(input.to_owned(), String::new());
                continue;
            };
            if declared.secret && !value.is_empty() {
                let variable = variable_named(&value).ok_or_else(|| {
                    place
                        .problem(format!("the input `{input}` of `{name}` is secret, so it must be a variable"))
                        .hint("pass one such as $TEST_PASSWORD, and give its value when you run the script")
                })?;
                self.settle_secret(variables, variable, place)?;
            }
            given.insert(input.to_owned(), value);
        }
        Ok(given)
    }

    fn inline(
        &mut self,
        task: &Task,
        body: &[Node],
        arguments: &Arguments,
        frame: &Frame,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        for (nodes, are_conditions) in [
            (task.root.items("preconditions"), true),
            (body, false),
            (task.root.items("postconditions"), true),
        ] {
            for node in nodes {
                let mut fill = |text: &str, place: &Place| {
                    text.contains("{{")
                        .then(|| self.fill(text, arguments, place))
                        .transpose()
                };
                let node = node.rewritten(&mut fill)?;
                self.step(
                    &if are_conditions {
                        assertion(&node)?
                    } else {
                        node
                    },
                    frame,
                    variables,
                    steps,
                )?;
            }
        }
        Ok(())
    }

    fn fill(
        &mut self,
        template: &str,
        arguments: &Arguments,
        place: &Place,
    ) -> Result<String, Problem> {
        let (mut filled, mut copied) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(template) {
            let value = arguments.get(&found[1]).ok_or_else(|| {
                let problem = Problem::unknown(
                    "input",
                    &found[1],
                    &Vec::from_iter(arguments.keys().map(String::as_str)),
                );
                problem
                    .or_at(place)
                    .hint("declare it under the Task's `inputs`")
            })?;
            self.expansion.spend(value, place)?;
            filled.extend([&template[copied..found.get_match().start()], value]);
            copied = found.get_match().end();
        }
        Ok(filled + &template[copied..])
    }

    /// Inputs come from `--inputs`, or from the variable of the same name.
    fn bind_alone(&mut self, task: &Task, variables: &mut Variables) -> Result<Arguments> {
        let (mut given, place) = (self.bindings.inputs.clone(), task.root.place_of("inputs"));
        refuse_undeclared(task, &given, place)?;
        for (input, declared) in task.inputs() {
            let value = given
                .remove(input)
                .or_else(|| variables.knows(input).then(|| format!("${input}")));
            let value = value
                .or(declared.default)
                .or((declared.required == Some(false)).then(String::new));
            if value.is_none() {
                self.unmet.push(
                    Error::input(
                        FailureCode::InputMissing,
                        format!("{place}: the Task needs the input `{input}`"),
                    )
                    .hint(format!("pass --var {input}=VALUE")),
                );
            }
            let mut value = value.unwrap_or_else(|| STAND_IN.into());
            if declared.secret {
                let is_variable = value
                    .strip_prefix('$')
                    .is_some_and(|name| variables.knows(name));
                if !is_variable && variable_named(&value).is_none() {
                    variables.define_final(input, &value);
                    value = format!("${input}");
                }
                self.settle_secret(variables, &value[1..], place)?;
            }
            given.insert(input.to_owned(), value);
        }
        Ok(given)
    }
}

/// A Task as a script of its own. Every implementation is checked, and the platform's is kept.
pub(super) fn compile_alone(mut compiler: Compiler<'_>, root: &Node) -> Result<Script> {
    let task = Task::of(compiler.path, root.clone())?;
    compiler.note_use(&task)?;
    // A Task sees the variables of its caller, so it is valid without them but cannot run alone.
    compiler.expansion.unknown = Some(Vec::new());
    let mut variables = compiler.given_variables(&[]);
    compiler.settle_secrets(&mut variables, &[], &root.place)?;
    let arguments = compiler.bind_alone(&task, &mut variables)?;
    let frame = Frame {
        calls: vec![(task.file.name.clone(), root.place.clone())],
        ..Frame::default()
    };
    let platform_of = |key: &str| Node::text(&root.place, key).read::<Platform>().ok();
    for (key, body) in task.bodies() {
        compiler.platform = platform_of(key);
        compiler.inline(
            &task,
            steps_in(body),
            &arguments,
            &frame,
            &mut variables.clone(),
            &mut Vec::new(),
        )?;
    }
    for output in task.file.outputs.keys() {
        let place = root.place_of("outputs");
        compiler.fill(&template_of(&task, output, place)?, &arguments, place)?;
    }
    let only_platform = if let [(key, _)] = task.bodies()[..] {
        platform_of(key)
    } else {
        None
    };
    let (url, app) = compiler.locate(
        task.file.url.clone(),
        task.file.app.clone(),
        &variables,
        &root.place,
    )?;
    compiler.decide_platform(
        task.file.platform.or(only_platform),
        url.as_deref(),
        app.as_deref(),
    );
    let body = task
        .body(compiler.platform)
        .ok_or_else(|| no_body(&task, compiler.platform, &root.place))?;
    let mut steps = Vec::new();
    compiler.inline(&task, body, &arguments, &frame, &mut variables, &mut steps)?;
    for problem in compiler.expansion.unknown.take().unwrap_or_default() {
        let error = Error::from(problem);
        if !compiler.unmet.contains(&error) {
            compiler.unmet.push(error);
        }
    }
    let reset = task.file.reset == Some(Reset::Clear);
    Ok(Script {
        url,
        app,
        reset,
        steps,
        ..compiler.finish(task.file.name.clone(), Kind::Task)
    })
}

/// The name in a text that is exactly `$UPPER_NAME`.
fn variable_named(text: &str) -> Option<&str> {
    text.strip_prefix('$')
        .filter(|name| crate::script::project_config::is_environment_name(name))
}

fn refuse_undeclared(task: &Task, given: &Arguments, place: &Place) -> Result<(), Problem> {
    let Some(name) = given
        .keys()
        .find(|name| !task.file.inputs.contains_key(*name))
    else {
        return Ok(());
    };
    let problem = Problem::unknown(
        "input",
        name,
        &Vec::from_iter(task.file.inputs.keys().map(String::as_str)),
    );
    let hint = problem
        .hint
        .clone()
        .unwrap_or_else(|| format!("`{}` takes no inputs", task.file.name));
    Err(problem.or_at(place).hint(hint))
}

fn template_of(task: &Task, output: &str, place: &Place) -> Result<String, Problem> {
    match task.file.outputs.get(output) {
        Some(
            TextOr::Text(template)
            | TextOr::Other(Output {
                value: Some(template),
                ..
            }),
        ) => Ok(template.clone()),
        Some(TextOr::Other(Output {
            from_input: Some(input),
            ..
        })) => Ok(format!("{{{{{input}}}}}")),
        Some(_) => Err(task
            .root
            .place_of("outputs")
            .problem(format!("`{output}` needs `fromInput` or `value`"))),
        None => {
            let outputs: Vec<_> = task.file.outputs.keys().map(String::as_str).collect();
            Err(Problem::unknown("output", output, &outputs).or_at(place))
        }
    }
}

fn no_body(task: &Task, platform: Option<Platform>, place: &Place) -> Problem {
    let platform = platform.unwrap_or(Platform::Web);
    place
        .problem(format!("the Task `{}` has no implementation for {platform}", task.file.name))
        .hint(format!("add `{platform}` or `shared` under its `implementations`, or set the script's `platform`"))
}
