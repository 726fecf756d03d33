//! Compiles `if` and `repeat` to a flat list of steps.
//!
//! A condition becomes an `If` step, and each step that depends on it gets a guard. A loop is unrolled. A run's log
//! therefore holds only the steps that were performed, and a replay needs no control flow.

use retap_engine::screen::assertions;
use retap_store::{Action, Guard, Result, Step};
use schemars::JsonSchema;
use serde::Deserialize;

use super::compiler::{Compiler, StepContext};
use super::conditions;
use super::document::{Deferred, Entry, Node, Problem};
use super::normalize::StepOptions;
use super::schema::StepSchema;
use super::selector::{SELECTOR_KEYS, Selector};
use super::variables::Variables;
use super::verbs::data::variable_name;

const DEFAULT_MAX_ROUNDS: u32 = 50;

/// A selector that must match, an assertion about the screen, or `{absent: ...}`.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the file to an editor")]
enum WrittenCondition {
    Exists(Selector),
    Short(conditions::Condition),
    Assertion(StepSchema),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct If {
    /// It is judged once, on the settled screen, unless the step has a `timeoutMs`.
    #[serde(rename = "if")]
    _condition: Deferred<WrittenCondition>,
    #[serde(rename = "then")]
    _then: Vec<Deferred<StepSchema>>,
    #[serde(default, rename = "else")]
    _otherwise: Vec<Deferred<StepSchema>>,
}

/// Exactly one of `times`, `each` and `while`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Repeat {
    times: Option<u32>,
    /// One round for each of these values.
    each: Option<Vec<String>>,
    #[serde(rename = "while")]
    condition: Option<Deferred<WrittenCondition>>,
    /// The step fails if `while` still holds after this many rounds; 50 if absent.
    max: Option<u32>,
    /// The variable that holds the round's value, or else its number from 1.
    #[serde(rename = "as")]
    variable: Option<String>,
    #[serde(rename = "steps")]
    _steps: Vec<Deferred<StepSchema>>,
}

impl Compiler<'_> {
    pub fn compile_if(
        &mut self,
        node: &Node,
        context: &StepContext,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let mut entries = node.entries().unwrap_or_default().to_vec();
        let options = StepOptions::take(&mut entries, &node.place)?;
        Node::map(&node.place, entries).read::<If>()?;
        require_steps(node, "then")?;
        let mut decision = self.compile_condition(node, "if", context, variables)?;
        decision.timeout_ms = decision.timeout_ms.or(options.timeout_ms);
        let branch = self.branch_count;
        steps.push(decision);
        for (key, holds) in [("then", true), ("else", false)] {
            let inner = StepContext {
                guard: Some(Guard { branch, holds }),
                ..context.clone()
            };
            self.compile_block(node.items(key), &inner, variables, steps)?;
        }
        Ok(())
    }

    pub fn compile_repeat(
        &mut self,
        node: &Node,
        context: &StepContext,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let mut entries = node.entries().unwrap_or_default().to_vec();
        let mut context = StepContext {
            options: StepOptions::take(&mut entries, &node.place)?.or(&context.options),
            ..context.clone()
        };
        let written = Node::map(&node.place, loop_entries(entries));
        let repeat = self.read_repeat(&written, variables)?;
        let rounds = match (repeat.times, &repeat.each, &repeat.condition, repeat.max) {
            (Some(times), None, None, None) => times as usize,
            (None, Some(values), None, None) => values.len(),
            (None, None, Some(_), max) => max.unwrap_or(DEFAULT_MAX_ROUNDS) as usize,
            _ => {
                let problem = node
                    .place
                    .problem("`repeat` needs exactly one of `times`, `each` and `while`");
                return Err(problem.hint("`max` goes with `while`").into());
            }
        };
        let variable = repeat.variable.map(variable_name).transpose();
        let variable = variable.map_err(|problem| problem.or_at(&node.place))?;
        for round in 0..rounds {
            if repeat.condition.is_some() {
                steps.push(self.compile_condition(&written, "while", &context, variables)?);
                context.guard = Some(Guard {
                    branch: self.branch_count,
                    holds: true,
                });
            }
            match (&variable, &repeat.each) {
                (Some(name), Some(values)) => variables.define_literal(name, &values[round]),
                (Some(name), None) => variables.define_literal(name, &(round + 1).to_string()),
                (None, _) => {}
            }
            self.compile_block(written.items("steps"), &context, variables, steps)?;
        }
        if repeat.condition.is_some() {
            let mut last = self.compile_condition(&written, "while", &context, variables)?;
            last.timeout_ms = Some(0);
            if let Action::If { required, .. } = &mut last.action {
                *required = Some(false);
            }
            steps.push(last);
        }
        Ok(())
    }

    /// Expands the loop's own values. Its steps and its condition are expanded round by round.
    fn read_repeat(&mut self, written: &Node, variables: &Variables) -> Result<Repeat, Problem> {
        let mut entries = written.entries().unwrap_or_default().to_vec();
        for entry in &mut entries {
            if ["times", "each", "max"].contains(&&*entry.key) {
                entry.node = variables.expand_in(&entry.node, &mut self.expansion)?;
            }
        }
        let repeat = Node::map(&written.place, entries).read()?;
        require_steps(written, "steps")?;
        Ok(repeat)
    }

    fn compile_block(
        &mut self,
        nodes: &[Node],
        context: &StepContext,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        for node in nodes {
            self.compile_step(node, context, variables, steps)?;
        }
        Ok(())
    }

    /// Returns the `If` step for the condition under `key`. Its branch is the new value of `branch_count`.
    fn compile_condition(
        &mut self,
        node: &Node,
        key: &str,
        context: &StepContext,
        variables: &Variables,
    ) -> Result<Step, Problem> {
        let written = node.get(key).unwrap_or(node);
        // The script's timeout would make every condition that does not hold wait.
        let context = StepContext {
            options: StepOptions::default(),
            ..context.clone()
        };
        let mut step = self.compile_action_step(&as_assertion(written)?, &context, variables)?;
        if !assertions::can_judge(&step.action) {
            let problem = written
                .place
                .problem("a condition must be an assertion about the screen or a variable");
            return Err(problem.hint(
                "for anything else, `read` or `evaluate` it into a variable, and use `assert_that`",
            ));
        }
        self.branch_count += 1;
        step.action = Action::If {
            branch: self.branch_count,
            condition: Box::new(step.action),
            required: None,
        };
        Ok(step)
    }
}

/// Returns the keys of a loop, which may be written under `repeat` or, with `repeat: 3`, beside it.
fn loop_entries(entries: Vec<Entry>) -> Vec<Entry> {
    let mut flat = Vec::new();
    for entry in entries {
        if !entry.has_key("repeat") {
            flat.push(entry);
        } else if let Some(inner) = entry.node.entries() {
            flat.extend_from_slice(inner);
        } else {
            flat.push(entry.with_key("times"));
        }
    }
    flat
}

fn require_steps(node: &Node, key: &str) -> Result<(), Problem> {
    if node.items(key).is_empty() {
        return Err(node
            .place_of(key)
            .problem(format!("`{key}` is empty"))
            .hint("add a step, like `- tap: Save`"));
    }
    Ok(())
}

/// Returns a condition as the step that asserts it.
fn as_assertion(condition: &Node) -> Result<Node, Problem> {
    let is_text_check = condition.get("text").is_some_and(|text| text.has("of"));
    if is_text_check
        || ["exists", "absent", "screen"]
            .iter()
            .any(|key| condition.has(key))
    {
        return conditions::assertion(condition);
    }
    if condition.as_text().is_some() || SELECTOR_KEYS.iter().any(|key| condition.has(key)) {
        return Ok(Node::map(
            &condition.place,
            vec![Entry::new("assert_exists", condition.clone())],
        ));
    }
    Ok(condition.clone())
}
