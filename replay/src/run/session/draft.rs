//! Drafts a Flow to a screen out of what runs were seen to do. It drives nothing and invents no step.

use retap_engine::explore::goal::{self, GoalQuery};
use retap_engine::map::{Node, UiMap};
use retap_engine::support::Context;
use retap_store::{Action, Error, FailureCode, Platform, Result, RunState, Step, secrets};

use super::save::{Destination, SavedFlow};
use super::steps::EMAIL_VARIABLE;
use crate::script::FlowHeader;

const PLATFORMS: [Platform; 3] = [Platform::Web, Platform::Android, Platform::Ios];

pub fn draft_flow(context: &Context, goal: &str, destination: Destination) -> Result<SavedFlow> {
    let (wish, catalogue) = (GoalQuery::new(goal)?, &context.catalogue);
    let mut maps = Vec::new();
    // The project's map takes a run in only once it is sealed.
    for live in catalogue
        .list()
        .iter()
        .filter(|entry| entry.moves_latest() && entry.state == RunState::Recording)
    {
        maps.push(UiMap::of(&live.open()?)?.0);
    }
    maps.extend(
        [UiMap::of_project(catalogue)?.0]
            .into_iter()
            .chain(UiMap::committed(catalogue)?),
    );
    let routes = maps.iter().flat_map(|map| {
        PLATFORMS.map(|platform| Some((map, platform, route(map, platform, &wish)?)))
    });
    let (map, platform, (_, steps)) = routes
        .flatten()
        .min_by_key(|(.., (rank, steps))| (*rank, steps.len()))
        .ok_or_else(|| {
            Error::check_failed(
                FailureCode::RouteNotObserved,
                format!("no run of this project was seen to reach {goal:?}"),
            )
            .hint("go there once, in a session or with `retap explore --goal`, and draft again")
        })?;
    let header = FlowHeader {
        name: destination.name.clone(),
        platform,
        target: map.app.target.clone(),
        email: Some(EMAIL_VARIABLE.into()),
        comment: Some("A draft from routes that were observed. It has not been run.".into()),
    };
    destination.write(context, "proposals/flows", &header, &steps)
}

/// The steps to the map's best match, and how good that is.
fn route(map: &UiMap, platform: Platform, wish: &GoalQuery) -> Option<((usize, usize), Vec<Step>)> {
    let entry = map.app.entry_nodes.get(&platform.to_string())?;
    let sign_in = map
        .edges
        .iter()
        .find(|edge| edge.from == *entry && edge.action.kind == "login");
    let mut inside = map.clone();
    inside
        .app
        .entry_nodes
        .extend(sign_in.map(|edge| (platform.to_string(), edge.to.clone())));
    let steps_to = |node: &Node| {
        let legs = if node.id == *entry {
            Vec::new()
        } else {
            inside.route_to(&node.id, platform)?
        };
        let login = Action::Login {
            email: EMAIL_VARIABLE.into(),
            password: secrets::placeholder(secrets::PASSWORD),
        };
        let login = sign_in
            .filter(|_| node.id != *entry)
            .map(|_| Step::from(login));
        let walk = legs.into_iter().flat_map(|leg| leg.steps).map(|step| Step {
            timeout_ms: None,
            ..step
        });
        Some(
            login
                .into_iter()
                .chain(walk)
                .chain(proof(node, wish).map(Step::from))
                .collect::<Vec<_>>(),
        )
    };
    let reachable = map
        .nodes
        .iter()
        .filter_map(|node| Some((goal::rank(node, wish, &[])?, steps_to(node)?)));
    reachable.min_by_key(|(rank, steps)| (*rank, steps.len()))
}

/// The screen's name, and the part or control of it that bears the goal's name if the screen does not.
fn proof(node: &Node, wish: &GoalQuery) -> impl Iterator<Item = Action> {
    let controls = node.controls.iter().map(|control| &control.label);
    let mut parts = node.state_label.iter().chain(&node.aliases).chain(controls);
    let part = parts
        .find(|part| wish.is_named_by(part))
        .filter(|_| !wish.is_named_by(&node.name));
    let exists = part.map(|part| Action::AssertExists {
        target: part.as_str().into(),
    });
    [Action::AssertScreen {
        name: node.name.clone(),
    }]
    .into_iter()
    .chain(exists)
}
