//! Compiles the steps of a Scenario, which is a Flow with several actors.

use retap_store::{Platform, Result, Step};

use super::actors::{Actor, ActorScopes};
use super::compiler::{Compiler, StepContext};
use super::document::Node;
use super::variables::Variables;

/// Returns the Scenario's actors and steps. `shared` holds the variables that all actors start
/// with.
pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    root: &Node,
    context: &StepContext,
    shared: &Variables,
) -> Result<(Vec<Actor>, Vec<Step>)> {
    if compiler.platform != Some(Platform::Web) {
        let problem = root
            .place_of("platform")
            .problem("a Scenario runs only on the web");
        return Err(problem.hint("write `platform: web`").into());
    }
    if root.entries_of("actors").len() < 2 {
        let problem = root
            .place_of("actors")
            .problem("a Scenario needs at least two `actors`");
        return Err(problem.hint("add another, or make it a Flow").into());
    }
    let mut scopes = ActorScopes::new(root.get("browser"));
    for actor in root.entries_of("actors") {
        scopes.add(compiler, actor, actor.node.entries_of("vars"), shared)?;
    }
    let steps = compiler.compile_each(root.items("steps"), |compiler, written, steps| {
        scopes.compile_step(compiler, written, &flatten_do(written), context, steps)
    })?;
    Ok((scopes.into_actors(), steps))
}

/// Rewrites `{actor: a, do: {tap: Save}}` as `{tap: Save, actor: a}`.
fn flatten_do(step: &Node) -> Node {
    let Some(inner) = step.get("do") else {
        return step.clone();
    };
    let Some(inner_entries) = inner.entries() else {
        return inner.clone();
    };
    let mut entries = inner_entries.to_vec();
    for entry in step.entries().unwrap_or_default() {
        if !entry.has_key("do") {
            entries.push(entry.clone());
        }
    }
    Node::map(&inner.place, entries)
}
