//! One file for each group of tools: their parameters, and the call into the library.

mod evidence;
mod feedback;
mod look;
mod plan;
mod scripts;
mod session;
mod verify;

use super::tool::Listed;

pub fn all() -> Vec<Listed> {
    vec![
        Listed::of::<look::Look>(),
        Listed::of::<session::Session>(),
        Listed::of::<scripts::Run>(),
        Listed::of::<scripts::Validate>(),
        Listed::of::<verify::Verify>(),
        Listed::of::<evidence::Diff>(),
        Listed::of::<evidence::Report>(),
        Listed::of::<plan::Plan>(),
        Listed::of::<feedback::Draft>(),
    ]
}
