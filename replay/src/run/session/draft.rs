//! Drafts a Flow to a screen from the routes that earlier runs took.
//!
//! Drafting does not start the app, and uses only steps that were observed.

use retap_engine::explore::goal::{self, GoalQuery};
use retap_engine::map::{Node, UiMap};
use retap_engine::support::Context;
use retap_store::{
    Action, BrowserOptions, Catalogue, Error, FailureCode, Platform, Result, RunState, Step,
    secrets,
};

use super::save::{Destination, SavedFlow};
use super::steps::EMAIL_VARIABLE;
use crate::script::FlowHeader;

/// The steps to a screen that matches the goal.
struct Route {
    /// How well the screen matches. Lower is better.
    rank: (usize, usize),
    steps: Vec<Step>,
}

impl Route {
    /// Orders routes by how well they match, and then by length.
    fn cost(&self) -> ((usize, usize), usize) {
        (self.rank, self.steps.len())
    }
}

/// Writes a Flow that takes the best known route to the screen described by `goal`.
pub fn draft_flow(context: &Context, goal: &str, destination: Destination) -> Result<SavedFlow> {
    let query = GoalQuery::new(goal)?;
    let maps = known_maps(&context.catalogue)?;
    let mut candidates = Vec::new();
    for map in &maps {
        for platform in Platform::ALL {
            if let Some(route) = best_route(map, platform, &query) {
                candidates.push((map, platform, route));
            }
        }
    }
    let best = candidates
        .into_iter()
        .min_by_key(|(_, _, route)| route.cost());
    let Some((map, platform, route)) = best else {
        let message = format!("no run of this project was seen to reach {goal:?}");
        return Err(Error::check_failed(FailureCode::RouteNotObserved, message)
            .hint("go there once, in a session or with `retap explore --goal`, and draft again"));
    };
    let header = FlowHeader {
        name: destination.name.clone(),
        platform,
        target: map.app.target.clone(),
        browser: BrowserOptions::default(),
        email: Some(EMAIL_VARIABLE.into()),
        comment: Some("A draft from routes that were observed. It has not been run.".into()),
    };
    destination.write(context, "proposals/flows", &header, &route.steps)
}

fn known_maps(catalogue: &Catalogue) -> Result<Vec<UiMap>> {
    let mut maps = Vec::new();
    // The project's map includes only sealed runs, so each live run gets a map of its own.
    for entry in catalogue.list() {
        if entry.can_be_latest() && entry.state == RunState::Recording {
            let (map, _) = UiMap::of(&entry.open()?)?;
            maps.push(map);
        }
    }
    maps.push(UiMap::of_project(catalogue)?.0);
    if let Some(committed) = UiMap::committed(catalogue)? {
        maps.push(committed);
    }
    Ok(maps)
}

fn best_route(map: &UiMap, platform: Platform, query: &GoalQuery) -> Option<Route> {
    let entry = map.app.entry_nodes.get(&platform.to_string())?;
    // If the app opens on a sign-in, routes start from the screen behind it.
    let sign_in = map
        .edges
        .iter()
        .find(|edge| edge.from == *entry && edge.action.kind == "login");
    let mut signed_in = map.clone();
    if let Some(edge) = sign_in {
        signed_in
            .app
            .entry_nodes
            .insert(platform.to_string(), edge.to.clone());
    }

    let route_to = |node: &Node| {
        let rank = goal::rank(node, query, &[])?;
        let mut steps = Vec::new();
        if node.id != *entry {
            if sign_in.is_some() {
                steps.push(login_step());
            }
            let legs = signed_in.route_to(&node.id, platform)?;
            for step in legs.into_iter().flat_map(|leg| leg.steps) {
                steps.push(Step {
                    timeout_ms: None,
                    ..step
                });
            }
        }
        steps.extend(arrival_assertions(node, query));
        Some(Route { rank, steps })
    };
    map.nodes
        .iter()
        .filter_map(route_to)
        .min_by_key(Route::cost)
}

fn login_step() -> Step {
    Step::from(Action::Login {
        email: EMAIL_VARIABLE.into(),
        password: secrets::placeholder(secrets::PASSWORD),
    })
}

/// Asserts the screen's name and, if that does not name the goal, the part or control that does.
fn arrival_assertions(node: &Node, query: &GoalQuery) -> Vec<Step> {
    let mut steps = vec![Step::from(Action::AssertScreen {
        name: node.name.clone(),
    })];
    if query.is_named_by(&node.name) {
        return steps;
    }
    let controls = node.controls.iter().map(|control| &control.label);
    let mut parts = node.state_label.iter().chain(&node.aliases).chain(controls);
    if let Some(part) = parts.find(|part| query.is_named_by(part)) {
        let target = part.as_str().into();
        steps.push(Action::AssertExists { target }.into());
    }
    steps
}
