//! Volatile text: what can differ between two runs of an unchanged app, such as times and generated ids.
//!
//! `shapes` holds the one list of what such text looks like. A look is enough to leave text out of a name that
//! must be the same in every run (`names`). It is never enough to ignore a difference between two runs.

mod names;
mod shapes;

pub use names::{is_generated_id, mask, mask_but_colours, names_a_record, numberless, steady};
