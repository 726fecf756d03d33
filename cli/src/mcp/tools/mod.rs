//! One file for each group of tools: their parameters, and the call into the library.

mod feedback;
mod look;
mod scripts;
mod session;

use super::tool::Listed;

pub fn all() -> Vec<Listed> {
    vec![
        Listed::of::<look::Look>(),
        Listed::of::<session::Session>(),
        Listed::of::<scripts::Run>(),
        Listed::of::<scripts::Validate>(),
        Listed::of::<feedback::Draft>(),
    ]
}
