//! Adds what a run saw to a map.

use std::collections::HashMap;

use retap_store::{Action, Element, Hash, Result, Run, Step, StepStatus, Tree, secrets};
use sha2::{Digest, Sha256};

use super::{
    Address, Edge, EdgeAction, MapControl, Node, Observed, Placement, SCHEMA_VERSION, Selector,
    UiMap,
};
use crate::screen::page::{address, local_part};
use crate::screen::state::{self, Arrival, Atlas, StateId};
use crate::screen::volatile::steady;

const MAX_CONTROLS: usize = 80;
const MAX_ALIASES: usize = 24;
const MAX_ADDRESSES: usize = 5;
const MAX_RUN_IDS: usize = 50;
const MAX_PREPARATION: usize = 24;

/// Tapp's key, except that letters of every script are kept.
fn key(text: &str) -> String {
    let words = text
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let key: String = words
        .collect::<Vec<_>>()
        .join("-")
        .to_lowercase()
        .chars()
        .take(160)
        .collect();
    if key.is_empty() {
        "unknown".into()
    } else {
        key
    }
}

fn id(prefix: &str, identity: &str) -> String {
    let digits: String = Sha256::digest(identity)[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("{prefix}_{digits}")
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T, limit: usize) {
    if list.len() < limit && !list.contains(&item) {
        list.push(item);
    }
}

impl Observed {
    fn note(&mut self, run: &Run) {
        let moment = run.provenance().created_at.to_string();
        add(&mut self.run_ids, run.id().to_owned(), usize::MAX);
        self.run_ids
            .drain(..self.run_ids.len().saturating_sub(MAX_RUN_IDS));
        self.first_observed_at.get_or_insert(moment.clone());
        self.last_observed_at = Some(moment);
        self.count += 1;
    }
}

struct Absorption<'a> {
    map: &'a mut UiMap,
    run: &'a Run,
    platform: String,
    nodes: HashMap<StateId, usize>,
    /// For each link's path, the state that first showed it and the link's name.
    links: HashMap<String, (StateId, String)>,
    /// The fields filled since the state was entered.
    preparation: Vec<Step>,
    placement: Placement,
}

impl UiMap {
    pub fn absorb(&mut self, run: &Run) -> Result<Placement> {
        let platform = run.provenance().platform.to_string();
        self.schema_version = SCHEMA_VERSION;
        self.app.target.clone_from(&run.provenance().target);
        add(&mut self.app.platforms, platform.clone(), usize::MAX);
        self.provenance.note(run);
        let (nodes, links, preparation, placement) = Default::default();
        let mut absorption = Absorption {
            map: self,
            run,
            platform,
            nodes,
            links,
            preparation,
            placement,
        };
        state::survey(run, &mut Atlas::default(), |atlas, arrival| {
            absorption.arrive(atlas, &arrival)
        })?;
        let placement = absorption.placement;
        self.nodes.sort_by(|a, b| a.id.cmp(&b.id));
        self.edges.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(placement)
    }
}

impl Absorption<'_> {
    fn arrive(&mut self, atlas: &Atlas, arrival: &Arrival<'_>) {
        let position = self.node_of(atlas, arrival.state);
        let (action, tree) = (&arrival.span.step.action, arrival.tree);
        let has_passed = arrival
            .span
            .result
            .is_some_and(|result| result.status == StepStatus::Passed);
        let node = &mut self.map.nodes[position];
        if self
            .placement
            .insert(arrival.screen.index, node.id.clone())
            .is_none()
        {
            node.observation.note(self.run);
            add(&mut node.platforms, self.platform.clone(), usize::MAX);
            describe(node, &arrival.screen.name, tree);
        }
        let path = address(&tree.location).map(|url| local_part(&url).to_owned());
        let is_followed = arrival
            .span
            .aimed()
            .is_some_and(|aimed| aimed.role == "link")
            && arrival
                .from
                .is_some_and(|(before, _)| before.location != tree.location);
        let is_opened = has_passed
            && (is_followed || matches!(action, Action::Open { .. } | Action::Launch { .. }));
        if let Some(path) =
            path.filter(|path| is_opened && secrets::names_in(path).next().is_none())
        {
            add(
                &mut node.routes,
                Address {
                    platform: self.platform.clone(),
                    path,
                    replayable: true,
                },
                MAX_ADDRESSES,
            );
        }
        if arrival.from.is_none() {
            self.map
                .app
                .entry_nodes
                .insert(self.platform.clone(), node.id.clone());
        }
        if let Some((_, from)) = arrival.from.filter(|_| has_passed) {
            self.connect(arrival, from);
        }
        for link in tree
            .elements
            .iter()
            .filter(|element| element.role == "link")
        {
            if let Some(url) = address(&link.href) {
                self.links
                    .entry(local_part(&url).to_owned())
                    .or_insert((arrival.state, link.name().to_owned()));
            }
        }
    }

    fn node_of(&mut self, atlas: &Atlas, state: StateId) -> usize {
        if let Some(&position) = self.nodes.get(&state) {
            return position;
        }
        let seen = &atlas.states[state];
        let template = atlas.routes.template(&seen.location);
        let name = if template.is_variable {
            String::new()
        } else {
            steady(&seen.name)
        };
        let variant = seen.variant.as_deref().map(steady);
        let fingerprint = Hash::of(
            format!("{} {name} {variant:?} {:?}", template.path, seen.signature).as_bytes(),
        )
        .short();
        let nodes = &mut self.map.nodes;
        let position = nodes
            .iter()
            .position(|node| node.fingerprints.contains(&fingerprint))
            .unwrap_or_else(|| {
                let base = key(&seen.name);
                let named = seen
                    .variant
                    .as_ref()
                    .map_or(base.clone(), |variant| format!("{base}--{}", key(variant)));
                let is_taken = nodes.iter().any(|node| node.semantic_key == named);
                let semantic_key = if is_taken {
                    format!("{base}--{fingerprint}")
                } else {
                    named
                };
                nodes.push(Node {
                    id: id("screen", &semantic_key),
                    semantic_key,
                    name: seen.name.clone(),
                    state_label: seen.variant.clone(),
                    fingerprints: vec![fingerprint],
                    ..Node::default()
                });
                nodes.len() - 1
            });
        *self.nodes.entry(state).or_insert(position)
    }

    fn connect(&mut self, arrival: &Arrival<'_>, from: StateId) {
        let step = Step {
            dialog: arrival.span.step.dialog,
            ..arrival.span.step.action.clone().into()
        };
        let label = arrival
            .span
            .aimed()
            .map(|aimed| aimed.label.clone())
            .unwrap_or_default();
        let (from, kind, target) = match &step.action {
            // The explorer opens a link that it saw elsewhere, rather than walk back to it.
            Action::Open { url } if self.links.contains_key(url) => {
                (self.links[url].0, "tap", self.links[url].1.clone())
            }
            Action::Tap { .. } => (from, "tap", label),
            Action::Type { .. } => (from, "type", label),
            Action::Select { .. } => (from, "select", label),
            Action::Press { key, .. } => (from, "press", key.clone()),
            Action::Swipe { .. } => (from, "swipe", label),
            Action::Back => (from, "back", String::new()),
            Action::Login { .. } => (from, "login", "Sign in".into()),
            Action::Open { .. } | Action::Launch { .. } | Action::Reload => {
                return self.preparation.clear();
            }
            _ => return,
        };
        let (from, to) = (
            self.map.nodes[self.nodes[&from]].id.clone(),
            self.map.nodes[self.nodes[&arrival.state]].id.clone(),
        );
        if from == to {
            let is_toggle = arrival
                .span
                .aimed()
                .is_some_and(|aimed| ["checkbox", "radio"].contains(&aimed.role.as_str()));
            if is_toggle || ["type", "select", "swipe"].contains(&kind) {
                self.preparation
                    .extend(Some(step).filter(|_| self.preparation.len() < MAX_PREPARATION));
            }
            return;
        }
        let mut steps = std::mem::take(&mut self.preparation);
        if matches!(step.action, Action::Open { .. } | Action::Back) {
            steps.clear();
        }
        steps.push(step);
        let needs_secret = steps.iter().any(|step| match &step.action {
            Action::Type { text, .. } => secrets::names_in(text).next().is_some(),
            action => matches!(action, Action::Login { .. }),
        });
        let id = id("edge", &format!("{from}|{kind}|{}|{to}", key(&target)));
        let edges = &mut self.map.edges;
        let position = edges
            .iter()
            .position(|edge| edge.id == id)
            .unwrap_or_else(|| {
                let selectors = vec![Selector {
                    kind: "label".into(),
                    value: target.clone(),
                }];
                edges.push(Edge {
                    id,
                    from,
                    to,
                    action: EdgeAction {
                        kind: kind.into(),
                        target,
                        selectors,
                    },
                    ..Edge::default()
                });
                edges.len() - 1
            });
        let edge = &mut edges[position];
        (edge.steps, edge.actors) = if needs_secret {
            (Vec::new(), vec!["default".into()])
        } else {
            (steps, Vec::new())
        };
        add(&mut edge.platforms, self.platform.clone(), usize::MAX);
        edge.observation.note(self.run);
    }
}

fn describe(node: &mut Node, name: &str, tree: &Tree) {
    let headings = tree
        .elements
        .iter()
        .filter(|element| element.role == "heading")
        .map(Element::name);
    for alias in [name]
        .into_iter()
        .chain(headings)
        .filter(|alias| !alias.is_empty() && *alias != node.name)
    {
        add(
            &mut node.aliases,
            alias.chars().take(160).collect(),
            MAX_ALIASES,
        );
    }
    for element in tree
        .elements
        .iter()
        .filter(|element| element.is_control() && !element.ticking)
    {
        if node.controls.len() >= MAX_CONTROLS {
            break;
        }
        let label: String = if element.editable {
            &element.label
        } else {
            element.name()
        }
        .chars()
        .take(160)
        .collect();
        let named = [
            ("testId", &element.test_id),
            ("label", &label),
            ("cssId", &element.id),
        ];
        let selectors: Vec<Selector> = (named.into_iter().filter(|(_, value)| !value.is_empty()))
            .map(|(kind, value)| Selector {
                kind: kind.into(),
                value: value.clone(),
            })
            .collect();
        let Some(semantic_key) = selectors.first().map(|best| key(&best.value)) else {
            continue;
        };
        let id = id(
            "control",
            &format!("{}|{}|{semantic_key}", node.id, key(&element.role)),
        );
        if node.controls.iter().all(|known| known.id != id) {
            let (kind, secure, enabled) = (element.role.clone(), element.secure, element.enabled);
            node.controls.push(MapControl {
                id,
                semantic_key,
                kind,
                label,
                secure,
                enabled,
                selectors,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_tapps_and_names_in_other_scripts_do_not_collide() {
        assert_eq!(id("screen", &key("Sign in")), "screen_48d7c508cc0ca58a");
        assert_ne!(key("设置"), key("订单"));
    }
}
