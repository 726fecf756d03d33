//! Merges the screens and transitions of a run into a map.

use std::collections::HashMap;
use std::mem;

use retap_store::{Action, Element, Hash, Result, Run, Step, StepStatus, Tree, secrets};
use sha2::{Digest, Sha256};

use super::{
    Address, Edge, EdgeAction, MapControl, Node, Observed, Placement, SCHEMA_VERSION, Selector,
    UiMap,
};
use crate::screen::page::{address, local_part};
use crate::screen::state::{self, Arrival, State, StateId, StateIndex};
use crate::screen::volatile::stable_form;

const MAX_CONTROLS: usize = 80;
const MAX_ALIASES: usize = 24;
const MAX_ADDRESSES: usize = 5;
const MAX_RUN_IDS: usize = 50;
const MAX_PREPARATION_STEPS: usize = 24;
const MAX_NAME_CHARACTERS: usize = 160;

impl UiMap {
    /// Adds what a run saw, and returns the node of each of the run's screens.
    pub(super) fn merge_run(&mut self, run: &Run) -> Result<Placement> {
        let platform = run.provenance().platform.to_string();
        self.schema_version = SCHEMA_VERSION;
        self.app.target.clone_from(&run.provenance().target);
        push_unique(&mut self.app.platforms, platform.clone());
        self.provenance.record(run);
        let mut merger = Merger {
            map: self,
            run,
            platform,
            node_positions: HashMap::new(),
            links: HashMap::new(),
            preparation: Vec::new(),
            placement: Placement::new(),
        };
        state::for_each_arrival(run, &mut StateIndex::default(), |state_index, arrival| {
            merger.add_arrival(state_index, &arrival)
        })?;
        let placement = merger.placement;
        self.nodes.sort_by(|a, b| a.id.cmp(&b.id));
        self.edges.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(placement)
    }
}

impl Observed {
    fn record(&mut self, run: &Run) {
        push_unique(&mut self.run_ids, run.id().to_owned());
        let excess = self.run_ids.len().saturating_sub(MAX_RUN_IDS);
        self.run_ids.drain(..excess);
        let created_at = run.provenance().created_at.to_string();
        self.first_observed_at.get_or_insert(created_at.clone());
        self.last_observed_at = Some(created_at);
        self.count += 1;
    }
}

/// The state of merging one run.
struct Merger<'a> {
    map: &'a mut UiMap,
    run: &'a Run,
    platform: String,
    /// The position in `map.nodes` of each state that the run has reached.
    node_positions: HashMap<StateId, usize>,
    /// The first link that was seen for each path.
    links: HashMap<String, SeenLink>,
    /// The steps that filled fields since the state was entered. They become part of the next edge.
    preparation: Vec<Step>,
    placement: Placement,
}

struct SeenLink {
    state: StateId,
    name: String,
}

/// A step as an edge describes it.
struct Transition {
    from: StateId,
    kind: &'static str,
    target: String,
}

impl Merger<'_> {
    fn add_arrival(&mut self, state_index: &StateIndex, arrival: &Arrival<'_>) {
        let position = self.node_position(state_index, arrival.state);
        let node = &mut self.map.nodes[position];
        let is_new_screen = self
            .placement
            .insert(arrival.screen.index, node.id.clone())
            .is_none();
        if is_new_screen {
            node.observation.record(self.run);
            push_unique(&mut node.platforms, self.platform.clone());
            add_aliases(node, &arrival.screen.name, arrival.tree);
            add_controls(node, arrival.tree);
        }
        let has_passed = arrival
            .span
            .result
            .is_some_and(|result| result.status == StepStatus::Passed);
        if has_passed
            && node.routes.len() < MAX_ADDRESSES
            && let Some(path) = replayable_path(arrival)
        {
            let route = Address {
                platform: self.platform.clone(),
                path,
                replayable: true,
            };
            push_unique(&mut node.routes, route);
        }
        match arrival.from {
            None => {
                self.map
                    .app
                    .entry_nodes
                    .insert(self.platform.clone(), node.id.clone());
            }
            Some((_, from)) if has_passed => self.add_step(arrival, from),
            Some(_) => {}
        }
        self.remember_links(arrival);
    }

    fn remember_links(&mut self, arrival: &Arrival<'_>) {
        for element in &arrival.tree.elements {
            if element.role == "link"
                && let Some(url) = address(&element.href)
            {
                let link = SeenLink {
                    state: arrival.state,
                    name: element.name().to_owned(),
                };
                self.links
                    .entry(local_part(&url).to_owned())
                    .or_insert(link);
            }
        }
    }

    /// Finds the state's node, and creates it if the map has none.
    fn node_position(&mut self, state_index: &StateIndex, state_id: StateId) -> usize {
        if let Some(&position) = self.node_positions.get(&state_id) {
            return position;
        }
        let state = &state_index.states[state_id];
        let fingerprint = fingerprint_of(state_index, state);
        let nodes = &mut self.map.nodes;
        let existing = nodes
            .iter()
            .position(|node| node.fingerprints.contains(&fingerprint));
        let position = existing.unwrap_or(nodes.len());
        if existing.is_none() {
            let node = new_node(state, fingerprint, nodes);
            nodes.push(node);
        }
        self.node_positions.insert(state_id, position);
        position
    }

    /// Adds a step that passed. It becomes an edge if it changed the node.
    fn add_step(&mut self, arrival: &Arrival<'_>, from: StateId) {
        let mut step = Step::from(arrival.span.step.action.clone());
        step.dialog = arrival.span.step.dialog;
        let Some(transition) = self.transition_of(arrival, from) else {
            let is_navigation = matches!(
                step.action,
                Action::Open { .. } | Action::Launch { .. } | Action::Reload
            );
            if is_navigation {
                self.preparation.clear();
            }
            return;
        };
        let from = self.node_id(transition.from);
        let to = self.node_id(arrival.state);
        if from == to {
            let is_toggle = arrival
                .span
                .aimed()
                .is_some_and(|aimed| ["checkbox", "radio"].contains(&aimed.role.as_str()));
            let is_preparation =
                is_toggle || ["type", "select", "swipe"].contains(&transition.kind);
            if is_preparation && self.preparation.len() < MAX_PREPARATION_STEPS {
                self.preparation.push(step);
            }
            return;
        }
        let mut steps = mem::take(&mut self.preparation);
        if matches!(step.action, Action::Open { .. } | Action::Back) {
            steps.clear();
        }
        steps.push(step);
        self.add_edge(from, to, transition, steps);
    }

    /// Returns `None` for a step that cannot be an edge.
    fn transition_of(&self, arrival: &Arrival<'_>, from: StateId) -> Option<Transition> {
        let label = match arrival.span.aimed() {
            Some(aimed) => aimed.label.clone(),
            None => String::new(),
        };
        let (kind, target) = match &arrival.span.step.action {
            // The explorer opens the URL of a link that it saw earlier, instead of going back to
            // tap it. The map records the tap.
            Action::Open { url } => {
                let link = self.links.get(url)?;
                return Some(Transition {
                    from: link.state,
                    kind: "tap",
                    target: link.name.clone(),
                });
            }
            Action::Tap { .. } => ("tap", label),
            Action::Type { .. } => ("type", label),
            Action::Select { .. } => ("select", label),
            Action::Press { key, .. } => ("press", key.clone()),
            Action::Swipe { .. } => ("swipe", label),
            Action::Back => ("back", String::new()),
            Action::Login { .. } => ("login", "Sign in".into()),
            _ => return None,
        };
        Some(Transition { from, kind, target })
    }

    fn add_edge(&mut self, from: String, to: String, transition: Transition, steps: Vec<Step>) {
        let Transition { kind, target, .. } = transition;
        let id = hashed_id("edge", &format!("{from}|{kind}|{}|{to}", key_of(&target)));
        let edges = &mut self.map.edges;
        let existing = edges.iter().position(|edge| edge.id == id);
        let position = existing.unwrap_or(edges.len());
        if existing.is_none() {
            let selectors = vec![Selector {
                kind: "label".into(),
                value: target.clone(),
            }];
            let action = EdgeAction {
                kind: kind.into(),
                target,
                selectors,
            };
            edges.push(Edge {
                id,
                from,
                to,
                action,
                ..Edge::default()
            });
        }
        let edge = &mut edges[position];
        if steps.iter().any(needs_secret) {
            edge.steps = Vec::new();
            edge.actors = vec!["default".into()];
        } else {
            edge.steps = steps;
            edge.actors = Vec::new();
        }
        push_unique(&mut edge.platforms, self.platform.clone());
        edge.observation.record(self.run);
    }

    fn node_id(&self, state: StateId) -> String {
        self.map.nodes[self.node_positions[&state]].id.clone()
    }
}

/// The path of the page, if the step loaded it by its URL and the path holds no secret.
fn replayable_path(arrival: &Arrival<'_>) -> Option<String> {
    let location = &arrival.tree.location;
    let is_link = arrival
        .span
        .aimed()
        .is_some_and(|aimed| aimed.role == "link");
    let has_moved = arrival
        .from
        .is_some_and(|(before, _)| before.location != *location);
    let is_opened = matches!(
        arrival.span.step.action,
        Action::Open { .. } | Action::Launch { .. }
    );
    let is_loaded_by_url = is_opened || (is_link && has_moved);
    if !is_loaded_by_url {
        return None;
    }
    let url = address(location)?;
    let path = local_part(&url).to_owned();
    if has_placeholder(&path) {
        None
    } else {
        Some(path)
    }
}

fn needs_secret(step: &Step) -> bool {
    match &step.action {
        Action::Type { text, .. } => has_placeholder(text),
        Action::Login { .. } => true,
        _ => false,
    }
}

fn has_placeholder(text: &str) -> bool {
    secrets::names_in(text).next().is_some()
}

/// Identifies a state across runs. It leaves out whatever varies between visits.
fn fingerprint_of(state_index: &StateIndex, state: &State) -> String {
    let template = state_index.routes.template(&state.location);
    let name = if template.is_variable {
        String::new()
    } else {
        stable_form(&state.name)
    };
    let variant = state.variant.as_deref().map(stable_form);
    let identity = format!("{} {name} {variant:?} {:?}", template.path, state.signature);
    Hash::of(identity.as_bytes()).short()
}

fn new_node(state: &State, fingerprint: String, existing: &[Node]) -> Node {
    let base = key_of(&state.name);
    let mut semantic_key = match &state.variant {
        Some(variant) => format!("{base}--{}", key_of(variant)),
        None => base.clone(),
    };
    if existing
        .iter()
        .any(|node| node.semantic_key == semantic_key)
    {
        semantic_key = format!("{base}--{fingerprint}");
    }
    Node {
        id: hashed_id("screen", &semantic_key),
        semantic_key,
        name: state.name.clone(),
        state_label: state.variant.clone(),
        fingerprints: vec![fingerprint],
        ..Node::default()
    }
}

fn add_aliases(node: &mut Node, screen_name: &str, tree: &Tree) {
    let headings = tree
        .elements
        .iter()
        .filter(|element| element.role == "heading")
        .map(Element::name);
    for alias in [screen_name].into_iter().chain(headings) {
        if !alias.is_empty() && alias != node.name && node.aliases.len() < MAX_ALIASES {
            push_unique(&mut node.aliases, truncated(alias));
        }
    }
}

fn add_controls(node: &mut Node, tree: &Tree) {
    for element in &tree.elements {
        if node.controls.len() >= MAX_CONTROLS {
            break;
        }
        if element.is_control()
            && !element.ticking
            && let Some(control) = control_of(element, &node.id)
            && node.controls.iter().all(|known| known.id != control.id)
        {
            node.controls.push(control);
        }
    }
}

/// Returns `None` for an element that no selector can name.
fn control_of(element: &Element, node_id: &str) -> Option<MapControl> {
    let label = if element.editable {
        truncated(&element.label)
    } else {
        truncated(element.name())
    };
    let best_first = [
        ("testId", &element.test_id),
        ("label", &label),
        ("cssId", &element.id),
    ];
    let mut selectors = Vec::new();
    for (kind, value) in best_first {
        if !value.is_empty() {
            selectors.push(Selector {
                kind: kind.into(),
                value: value.clone(),
            });
        }
    }
    let semantic_key = key_of(&selectors.first()?.value);
    let identity = format!("{node_id}|{}|{semantic_key}", key_of(&element.role));
    Some(MapControl {
        id: hashed_id("control", &identity),
        semantic_key,
        kind: element.role.clone(),
        label,
        secure: element.secure,
        enabled: element.enabled,
        selectors,
    })
}

/// The semantic key of a name. It is computed as in Tapp, except that non-Latin letters are kept.
fn key_of(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return "unknown".into();
    }
    truncated(&words.join("-").to_lowercase())
}

fn hashed_id(prefix: &str, identity: &str) -> String {
    let digest = Sha256::digest(identity);
    let digits: String = digest[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("{prefix}_{digits}")
}

fn truncated(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARACTERS).collect()
}

fn push_unique<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_tapps_and_names_in_other_scripts_do_not_collide() {
        assert_eq!(
            hashed_id("screen", &key_of("Sign in")),
            "screen_48d7c508cc0ca58a"
        );
        assert_ne!(key_of("设置"), key_of("订单"));
    }
}
