//! Volatile text: what can differ between two runs of an unchanged app, such as times and generated ids.
//!
//! `shapes` has the patterns for such text. Matching a pattern is enough for `names` to leave text out of a name that
//! must be the same in every run. It is never enough to ignore a difference between two runs. For that, `evidence` must
//! show that the two values follow the clock (`clock`) or were generated anew in each run.

mod clock;
mod evidence;
mod names;
mod shapes;

pub use clock::Period;
pub use evidence::{Evidence, is_id_key};
pub use names::{
    is_generated_id, mask, mask_but_colours, names_a_record, stable_form, without_numbers,
};
