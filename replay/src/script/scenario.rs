//! A Scenario: a Flow with several actors.

use retap_store::{Platform, Result, Step};

use super::cast::{Actor, Cast};
use super::compiler::{Compiler, Frame};
use super::document::Node;
use super::variables::Variables;

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    root: &Node,
    frame: &Frame,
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
    let mut cast = Cast::default();
    for actor in root.entries_of("actors") {
        cast.add(compiler, actor, actor.node.entries_of("vars"), shared)?;
    }
    let steps = compiler.each(root.items("steps"), |compiler, written, steps| {
        cast.perform(compiler, written, &without_do(written), frame, steps)
    })?;
    Ok((cast.into_actors(), steps))
}

/// What stands under `do` joins what stands beside it.
fn without_do(written: &Node) -> Node {
    let Some(inner) = written.get("do") else {
        return written.clone();
    };
    let beside = written
        .entries()
        .unwrap_or_default()
        .iter()
        .filter(|entry| *entry.key != *"do");
    let Some(entries) = inner.entries() else {
        return inner.clone();
    };
    Node::map(
        &inner.place,
        entries.iter().chain(beside).cloned().collect(),
    )
}
