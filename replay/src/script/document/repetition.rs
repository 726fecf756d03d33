//! A limit on what YAML aliases and TypeScript constants repeat.

use super::{MAX_DEPTH, Node, Place, Problem, Value, too_deep};

/// A repeated value is shared, not copied, but whatever reads the tree visits every repetition.
const MAX_WEIGHT: usize = 32 << 20;
/// What a node weighs beside its text.
const NODE_WEIGHT: usize = 64;

/// How much has been repeated in one file.
#[derive(Default)]
pub(super) struct Repetition {
    weight: usize,
}

impl Repetition {
    /// The node again, to stand `depth` levels down.
    pub fn repeat(&mut self, node: &Node, place: &Place, depth: usize) -> Result<Node, Problem> {
        self.weigh(node, place, depth).map(|()| node.clone())
    }

    fn weigh(&mut self, node: &Node, place: &Place, depth: usize) -> Result<(), Problem> {
        self.weight += NODE_WEIGHT + node.as_text().map_or(0, str::len);
        if self.weight > MAX_WEIGHT {
            return Err(place
                .problem(format!(
                    "the file's aliases or constants expand to more than {} MB",
                    MAX_WEIGHT >> 20
                ))
                .hint("nest fewer of them inside one another; a Task is the way to reuse steps"));
        }
        match &node.value {
            _ if depth > MAX_DEPTH => Err(too_deep(place)),
            Value::Scalar { .. } => Ok(()),
            Value::List(items) => items
                .iter()
                .try_for_each(|item| self.weigh(item, place, depth + 1)),
            Value::Map(entries) => entries
                .iter()
                .try_for_each(|entry| self.weigh(&entry.node, place, depth + 1)),
        }
    }
}
