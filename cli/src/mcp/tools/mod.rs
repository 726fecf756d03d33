//! One file for each group of tools: their parameters, and the call into the library.

mod ci;
mod evidence;
mod explore;
mod feedback;
mod look;
mod plan;
mod scripts;
mod session;
mod setup;
mod shrink;
mod verify;

use super::tool::Listed;

pub fn all() -> Vec<Listed> {
    vec![
        Listed::of::<look::Look>(),
        Listed::of::<session::Session>(),
        Listed::of::<explore::Explore>(),
        Listed::of::<scripts::Run>(),
        Listed::of::<scripts::Validate>(),
        Listed::of::<verify::Verify>(),
        Listed::of::<evidence::Diff>(),
        Listed::of::<shrink::Shrink>(),
        Listed::of::<ci::Ci>(),
        Listed::of::<evidence::Report>(),
        Listed::of::<setup::Doctor>(),
        Listed::of::<setup::Init>(),
        Listed::of::<setup::Build>(),
        Listed::of::<plan::Plan>(),
        Listed::of::<feedback::Draft>(),
    ]
}
