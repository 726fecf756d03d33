//! The shortest observed way to a node.

use std::collections::{HashMap, VecDeque};

use retap_store::{Action, Locator, Platform, Step};

use super::{Edge, UiMap};

/// Steps that are expected to end on a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Leg {
    pub to: String,
    pub steps: Vec<Step>,
}

impl UiMap {
    /// From the entry, or from any page that can be opened by its address. It uses only what a run was seen to do.
    pub fn route_to(&self, goal: &str, platform: Platform) -> Option<Vec<Leg>> {
        let platform = platform.to_string();
        let entry = self
            .app
            .entry_nodes
            .get(&platform)
            .map(|id| (id.as_str(), Vec::new()));
        let opened = self.nodes.iter().filter_map(|node| {
            let mut routes = node
                .routes
                .iter()
                .filter(|route| route.replayable && route.platform == platform);
            let url = routes
                .find(|route| {
                    route.path.starts_with('/') && !route.path[1..].starts_with(['/', '\\'])
                })?
                .path
                .clone();
            Some((
                node.id.as_str(),
                vec![Leg {
                    to: node.id.clone(),
                    steps: vec![Action::Open { url }.into()],
                }],
            ))
        });
        let (mut routes, mut queue) = (HashMap::new(), VecDeque::new());
        for (id, route) in entry.into_iter().chain(opened) {
            routes.entry(id).or_insert(route);
            queue.push_back(id);
        }
        while let Some(here) = queue.pop_front() {
            if here == goal {
                return routes.remove(here);
            }
            for edge in self
                .edges
                .iter()
                .filter(|edge| edge.from == here && edge.platforms.contains(&platform))
            {
                if let Some(steps) = edge
                    .walk()
                    .filter(|_| !routes.contains_key(edge.to.as_str()))
                {
                    let route = [
                        routes[here].clone(),
                        vec![Leg {
                            to: edge.to.clone(),
                            steps,
                        }],
                    ]
                    .concat();
                    routes.insert(&edge.to, route);
                    queue.push_back(&edge.to);
                }
            }
        }
        None
    }
}

impl Edge {
    /// Where Back leads depends on the way there, so it is no way to a place.
    fn walk(&self) -> Option<Vec<Step>> {
        match self.action.kind.as_str() {
            _ if !self.actors.is_empty() => None,
            "back" => None,
            _ if !self.steps.is_empty() => Some(self.steps.clone()),
            // Tapp writes what it redacted as `<email>`.
            "tap" if !self.action.target.contains('<') => Some(vec![
                Action::Tap {
                    target: Locator::Phrase(self.action.target.clone()),
                }
                .into(),
            ]),
            _ => None,
        }
    }
}
