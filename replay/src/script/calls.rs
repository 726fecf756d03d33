//! Expands a call of a Task into the Task's steps.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Result, Step};
use schemars::JsonSchema;
use serde::Deserialize;

use super::compiler::{CallSite, Compiler, StepContext};
use super::conditions::assertion;
use super::document::{Node, Place, Problem};
use super::normalize::StepOptions;
use super::project_config::is_environment_name;
use super::task::{Arguments, Task};
use super::variables::Variables;

const MAX_CALL_DEPTH: usize = 32;

/// Matches `{{name}}`.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"\{\{ *([A-Za-z_][A-Za-z0-9_-]*) *\}\}"));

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

impl Compiler<'_> {
    /// Appends the steps of the Task that `node` calls, and defines the variables that it saves.
    pub fn compile_call(
        &mut self,
        node: &Node,
        context: &StepContext,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let mut entries = node.entries().unwrap_or_default().to_vec();
        let options = StepOptions::take(&mut entries, &node.place)?.or(&context.options);
        let call: Call = Node::map(&node.place, entries).read()?;
        check_nesting(&call.task, &context.calls, &node.place)?;
        let task = self.find_task(&call.task, &node.place)?;
        let arguments = self.bind_arguments(&task, call.with, node.place_of("with"), variables)?;
        let body = task.body(self.platform, &node.place)?;

        let mut task_context = StepContext {
            options,
            ..context.clone()
        };
        task_context.calls.push(CallSite {
            task: call.task,
            place: node.place.clone(),
        });
        self.inline_task(&task, body, &arguments, &task_context, variables, steps)?;

        let place = node.place_of("save");
        for (output, variable) in call.save {
            let template = task.output_template(&output, place)?;
            let value = self.fill_template(&template, &arguments, place)?;
            let value = variables.expand(&value, place, &mut self.expansion)?;
            let variable = variable.trim_start_matches('$').to_owned();
            variables.define_literal(&variable, &value);
            self.saved.push((variable, value));
        }
        Ok(())
    }

    fn find_task(&mut self, name: &str, place: &Place) -> Result<Arc<Task>> {
        let library = self
            .bindings
            .libraries
            .for_script(&self.inputs_folder, self.path)?;
        let task = library.get(name, place)?;
        self.record_task_use(&task)?;
        Ok(task)
    }

    /// On the first use of a Task, adds its file and coverage to the script and checks its keys.
    pub fn record_task_use(&mut self, task: &Task) -> Result<()> {
        if self.task_files.contains(&task.path) {
            return Ok(());
        }
        self.task_files.push(task.path.clone());
        self.add_coverage(&task.file.coverage);
        self.check_keys(&task.unknown_keys)
    }

    /// Checks the arguments of a call against the Task's inputs, and adds the defaults.
    fn bind_arguments(
        &mut self,
        task: &Task,
        mut arguments: Arguments,
        place: &Place,
        variables: &mut Variables,
    ) -> Result<Arguments> {
        task.check_declared(&arguments, place)?;
        let task_name = &task.file.name;
        for (name, input) in task.inputs() {
            let value = match arguments.get(name).or(input.default.as_ref()) {
                Some(value) => value.clone(),
                None if input.is_optional() => String::new(),
                None => {
                    let message = format!("the Task `{task_name}` needs the input `{name}`");
                    let hint = format!("add `with: {{{name}: ...}}`");
                    return Err(place.problem(message).hint(hint).into());
                }
            };
            if input.secret && !value.is_empty() {
                let Some(variable) = variable_named(&value) else {
                    let problem = place.problem(format!(
                        "the input `{name}` of `{task_name}` is secret, so it must be a variable"
                    ));
                    let hint = "pass one such as $TEST_PASSWORD, and give its value when you run the script";
                    return Err(problem.hint(hint).into());
                };
                self.resolve_secret(variables, variable, place)?;
            }
            arguments.insert(name.to_owned(), value);
        }
        Ok(arguments)
    }

    /// Appends the Task's preconditions, the steps in `body`, and its postconditions.
    pub fn inline_task(
        &mut self,
        task: &Task,
        body: &[Node],
        arguments: &Arguments,
        context: &StepContext,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        for condition in task.root.items("preconditions") {
            let step = assertion(&self.fill_node(condition, arguments)?)?;
            self.compile_step(&step, context, variables, steps)?;
        }
        for node in body {
            let step = self.fill_node(node, arguments)?;
            self.compile_step(&step, context, variables, steps)?;
        }
        for condition in task.root.items("postconditions") {
            let step = assertion(&self.fill_node(condition, arguments)?)?;
            self.compile_step(&step, context, variables, steps)?;
        }
        Ok(())
    }

    /// Returns a copy of `node` in which each `{{input}}` is replaced by its argument.
    fn fill_node(&mut self, node: &Node, arguments: &Arguments) -> Result<Node, Problem> {
        node.rewritten(&mut |text, place| {
            if !text.contains("{{") {
                return Ok(None);
            }
            self.fill_template(text, arguments, place).map(Some)
        })
    }

    /// Replaces each `{{input}}` in `template` by its argument.
    pub fn fill_template(
        &mut self,
        template: &str,
        arguments: &Arguments,
        place: &Place,
    ) -> Result<String, Problem> {
        let mut filled = String::new();
        let mut copied_until = 0;
        for captures in PLACEHOLDER.captures_iter(template) {
            let placeholder = captures.get_match();
            let name = &captures[1];
            let Some(value) = arguments.get(name) else {
                let problem = Problem::unknown_among("input", name, arguments).or_at(place);
                return Err(problem.hint("declare it under the Task's `inputs`"));
            };
            self.expansion.charge(value, place)?;
            filled.push_str(&template[copied_until..placeholder.start()]);
            filled.push_str(value);
            copied_until = placeholder.end();
        }
        Ok(filled + &template[copied_until..])
    }
}

/// Refuses a call of the Task `name` that would form a cycle or be nested too deeply.
fn check_nesting(name: &str, callers: &[CallSite], place: &Place) -> Result<(), Problem> {
    if let Some(start) = callers.iter().position(|caller| caller.task == name) {
        let mut cycle: Vec<&str> = callers[start..]
            .iter()
            .map(|caller| caller.task.as_str())
            .collect();
        cycle.push(name);
        let message = format!("Tasks call one another in a cycle: {}", cycle.join(" -> "));
        return Err(place.problem(message).hint("remove one of the calls"));
    }
    if callers.len() >= MAX_CALL_DEPTH {
        let problem = place.problem(format!("Tasks are nested more than {MAX_CALL_DEPTH} deep"));
        return Err(problem.hint("call them one after another instead"));
    }
    Ok(())
}

/// Returns the name in a text that is exactly `$UPPER_NAME`.
pub(super) fn variable_named(text: &str) -> Option<&str> {
    text.strip_prefix('$')
        .filter(|name| is_environment_name(name))
}
