//! Limits how much YAML aliases and TypeScript constants may repeat.

use super::{MAX_DEPTH, Node, Place, Problem, Value, too_deep};

/// The most bytes that one file may repeat. A repeated value is shared in memory, but code that
/// reads the tree visits every repetition.
const MAX_WEIGHT: usize = 32 << 20;
/// The bytes that each node is charged on top of its text.
const NODE_WEIGHT: usize = 64;

/// Counts how much one file has repeated.
#[derive(Default)]
pub(super) struct RepetitionLimit {
    weight: usize,
}

impl RepetitionLimit {
    /// Charges for a repetition of `node` at `depth`, and returns the copy.
    pub fn repeat(&mut self, node: &Node, place: &Place, depth: usize) -> Result<Node, Problem> {
        self.charge(node, place, depth)?;
        Ok(node.clone())
    }

    fn charge(&mut self, node: &Node, place: &Place, depth: usize) -> Result<(), Problem> {
        self.weight += NODE_WEIGHT + node.as_text().map_or(0, str::len);
        if self.weight > MAX_WEIGHT {
            let megabytes = MAX_WEIGHT >> 20;
            let message =
                format!("the file's aliases or constants expand to more than {megabytes} MB");
            let hint = "nest fewer of them inside one another; a Task is the way to reuse steps";
            return Err(place.problem(message).hint(hint));
        }
        if depth > MAX_DEPTH {
            return Err(too_deep(place));
        }
        match &node.value {
            Value::Scalar { .. } => {}
            Value::List(items) => {
                for item in items.iter() {
                    self.charge(item, place, depth + 1)?;
                }
            }
            Value::Map(entries) => {
                for entry in entries.iter() {
                    self.charge(&entry.node, place, depth + 1)?;
                }
            }
        }
        Ok(())
    }
}
