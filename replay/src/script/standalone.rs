//! Compiles a Task as a script of its own, so that it can be validated or run without a caller.

use std::path::Path;

use retap_store::{Error, FailureCode, Platform, Result};

use super::calls::variable_named;
use super::compiler::{CallSite, Compiler, StepContext};
use super::document::Node;
use super::flow::Reset;
use super::task::{Arguments, Input, Task, steps_in};
use super::variables::Variables;
use super::{Bindings, Kind, Script};

/// The value of a required input that was not given, so that the Task can still be validated. It is
/// valid both as text and as a number.
const DUMMY_ARGUMENT: &str = "1";

/// Checks every implementation of the Task, and returns the one for the platform as a script.
pub(crate) fn compile_task(path: &Path, root: &Node, bindings: &Bindings) -> Result<Script> {
    let mut compiler = Compiler::new(path, bindings);
    let task = Task::of(path, root.clone())?;
    let file = &task.file;
    compiler.record_task_use(&task)?;
    // A Task may use its caller's variables. It is valid without them, but cannot run alone.
    compiler.expansion.unknown = Some(Vec::new());
    let mut variables = compiler.initial_variables(&[]);
    compiler.resolve_secrets(&mut variables, &[], &root.place)?;
    let arguments = bind_arguments(&mut compiler, &task, &mut variables)?;
    let call_site = CallSite {
        task: file.name.clone(),
        place: root.place.clone(),
    };
    let context = StepContext {
        calls: vec![call_site],
        ..StepContext::default()
    };
    check_bodies_and_outputs(&mut compiler, &task, &arguments, &context, &variables)?;

    let (url, app) = compiler.expand_target(
        file.url.as_deref(),
        file.app.as_deref(),
        &variables,
        &root.place,
    )?;
    let declared_platform = file.platform.or_else(|| only_platform(&task));
    compiler.decide_platform(declared_platform, url.as_deref(), app.as_deref());
    let body = task.body(compiler.platform, &root.place)?;
    let mut steps = Vec::new();
    compiler.inline_task(
        &task,
        body,
        &arguments,
        &context,
        &mut variables,
        &mut steps,
    )?;

    for problem in compiler.expansion.unknown.take().unwrap_or_default() {
        let error = Error::from(problem);
        if !compiler.unmet.contains(&error) {
            compiler.unmet.push(error);
        }
    }
    Ok(Script {
        url,
        app,
        reset: file.reset == Some(Reset::Clear),
        steps,
        ..compiler.finish(file.name.clone(), Kind::Task)
    })
}

/// Compiles every implementation and output of the Task, only to find their errors.
fn check_bodies_and_outputs(
    compiler: &mut Compiler<'_>,
    task: &Task,
    arguments: &Arguments,
    context: &StepContext,
    variables: &Variables,
) -> Result<()> {
    for (key, body) in task.bodies() {
        compiler.platform = platform_named(task, key);
        let mut variables = variables.clone();
        let mut steps = Vec::new();
        compiler.inline_task(
            task,
            steps_in(body),
            arguments,
            context,
            &mut variables,
            &mut steps,
        )?;
    }
    let place = task.root.place_of("outputs");
    for output in task.file.outputs.keys() {
        let template = task.output_template(output, place)?;
        compiler.fill_template(&template, arguments, place)?;
    }
    Ok(())
}

/// Returns the platform of a Task that has exactly one implementation.
fn only_platform(task: &Task) -> Option<Platform> {
    match task.bodies()[..] {
        [(key, _)] => platform_named(task, key),
        _ => None,
    }
}

/// Returns the platform that a key of `implementations` names. `shared` names none.
fn platform_named(task: &Task, key: &str) -> Option<Platform> {
    Node::text(&task.root.place, key).read().ok()
}

/// Takes each input from `--inputs`, or else from the variable of the same name or its default.
fn bind_arguments(
    compiler: &mut Compiler<'_>,
    task: &Task,
    variables: &mut Variables,
) -> Result<Arguments> {
    let place = task.root.place_of("inputs");
    let mut arguments = compiler.bindings.inputs.clone();
    task.check_declared(&arguments, place)?;
    for (name, input) in task.inputs() {
        let given = arguments.remove(name);
        let mut value = match given.or_else(|| fallback_value(name, &input, variables)) {
            Some(value) => value,
            None => {
                let message = format!("{place}: the Task needs the input `{name}`");
                let hint = format!("pass --var {name}=VALUE");
                compiler
                    .unmet
                    .push(Error::input(FailureCode::InputMissing, message).hint(hint));
                DUMMY_ARGUMENT.to_owned()
            }
        };
        if input.secret {
            // Only a variable can be secret, so a plain value is moved into one.
            let is_defined_variable = value
                .strip_prefix('$')
                .is_some_and(|variable| variables.is_defined(variable));
            if !is_defined_variable && variable_named(&value).is_none() {
                variables.define_literal(name, &value);
                value = format!("${name}");
            }
            compiler.resolve_secret(variables, &value[1..], place)?;
        }
        arguments.insert(name.to_owned(), value);
    }
    Ok(arguments)
}

/// Returns the value of an input that `--inputs` leaves out.
fn fallback_value(name: &str, input: &Input, variables: &Variables) -> Option<String> {
    if variables.is_defined(name) {
        return Some(format!("${name}"));
    }
    match &input.default {
        None if input.is_optional() => Some(String::new()),
        default => default.clone(),
    }
}
