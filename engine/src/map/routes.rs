//! Finds the shortest observed route to a node.

use std::collections::{HashMap, VecDeque};

use retap_store::{Action, Locator, Platform, Step};

use super::{Edge, Node, UiMap};

/// Steps that are expected to end on a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Leg {
    pub to: String,
    pub steps: Vec<Step>,
}

impl UiMap {
    /// Searches breadth first from the entry node and from every page that can be opened by its URL.
    /// The route uses only transitions that a run was seen to make.
    pub fn route_to(&self, goal: &str, platform: Platform) -> Option<Vec<Leg>> {
        let platform = platform.to_string();
        let mut routes: HashMap<&str, Vec<Leg>> = HashMap::new();
        let mut queue = VecDeque::new();
        for (id, route) in self.starting_points(&platform) {
            routes.entry(id).or_insert(route);
            queue.push_back(id);
        }
        while let Some(current) = queue.pop_front() {
            if current == goal {
                return routes.remove(current);
            }
            for edge in &self.edges {
                let is_usable = edge.from == current && edge.platforms.contains(&platform);
                if !is_usable || routes.contains_key(edge.to.as_str()) {
                    continue;
                }
                let Some(steps) = edge.replayable_steps() else {
                    continue;
                };
                let mut route = routes[current].clone();
                route.push(Leg {
                    to: edge.to.clone(),
                    steps,
                });
                routes.insert(&edge.to, route);
                queue.push_back(edge.to.as_str());
            }
        }
        None
    }

    /// The ids of the nodes that need no edge to be reached, each with its route.
    fn starting_points(&self, platform: &str) -> Vec<(&str, Vec<Leg>)> {
        let mut points = Vec::new();
        if let Some(entry) = self.app.entry_nodes.get(platform) {
            points.push((entry.as_str(), Vec::new()));
        }
        for node in &self.nodes {
            if let Some(path) = node.openable_path(platform) {
                let open = Action::Open {
                    url: path.to_owned(),
                };
                let leg = Leg {
                    to: node.id.clone(),
                    steps: vec![open.into()],
                };
                points.push((node.id.as_str(), vec![leg]));
            }
        }
        points
    }
}

impl Node {
    fn openable_path(&self, platform: &str) -> Option<&str> {
        self.routes
            .iter()
            .filter(|route| route.replayable && route.platform == platform)
            .map(|route| route.path.as_str())
            .find(|path| stays_on_origin(path))
    }
}

/// A browser reads `//host` and `/\host` as another origin.
fn stays_on_origin(path: &str) -> bool {
    path.starts_with('/') && !path[1..].starts_with(['/', '\\'])
}

impl Edge {
    /// The steps that make this transition, if it can be repeated.
    fn replayable_steps(&self) -> Option<Vec<Step>> {
        let needs_credentials = !self.actors.is_empty();
        // Where Back leads depends on the history, so it cannot be part of a route.
        if needs_credentials || self.action.kind == "back" {
            return None;
        }
        if !self.steps.is_empty() {
            return Some(self.steps.clone());
        }
        // Tapp writes what it redacted as `<email>`.
        let is_redacted = self.action.target.contains('<');
        if self.action.kind != "tap" || is_redacted {
            return None;
        }
        let target = Locator::Phrase(self.action.target.clone());
        Some(vec![Action::Tap { target }.into()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map::EdgeAction;

    fn edge(from: &str, kind: &str, to: &str) -> Edge {
        Edge {
            from: from.into(),
            to: to.into(),
            platforms: vec!["web".into()],
            action: EdgeAction {
                kind: kind.into(),
                target: "Next".into(),
                ..EdgeAction::default()
            },
            ..Edge::default()
        }
    }

    #[test]
    fn a_route_follows_taps_and_never_goes_back() {
        let mut map = UiMap {
            edges: vec![
                edge("a", "back", "c"),
                edge("a", "tap", "b"),
                edge("b", "tap", "c"),
            ],
            ..UiMap::default()
        };
        map.app.entry_nodes.insert("web".into(), "a".into());
        let route = map.route_to("c", Platform::Web).unwrap();
        let nodes: Vec<&str> = route.iter().map(|leg| leg.to.as_str()).collect();
        assert_eq!(nodes, ["b", "c"]);
        assert_eq!(map.route_to("c", Platform::Android), None);
    }

    #[test]
    fn a_path_that_names_another_host_is_not_opened() {
        assert!(stays_on_origin("/cart"));
        assert!(!stays_on_origin("//other.test/"));
        assert!(!stays_on_origin("/\\other.test/"));
    }
}
