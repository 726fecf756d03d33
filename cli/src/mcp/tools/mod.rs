//! One file for each group of tools: their parameters, and the call into the library.

mod chaos;
mod ci;
mod evidence;
mod explore;
mod export;
mod feedback;
mod look;
mod plan;
mod scripts;
mod session;
mod setup;
mod shrink;
mod verify;

use super::tool::RegisteredTool;

pub fn all() -> Vec<RegisteredTool> {
    vec![
        RegisteredTool::of::<look::Look>(),
        RegisteredTool::of::<session::Session>(),
        RegisteredTool::of::<explore::Explore>(),
        RegisteredTool::of::<scripts::Run>(),
        RegisteredTool::of::<scripts::Validate>(),
        RegisteredTool::of::<verify::Verify>(),
        RegisteredTool::of::<evidence::Diff>(),
        RegisteredTool::of::<shrink::Shrink>(),
        RegisteredTool::of::<chaos::Chaos>(),
        RegisteredTool::of::<export::Export>(),
        RegisteredTool::of::<ci::Ci>(),
        RegisteredTool::of::<evidence::Report>(),
        RegisteredTool::of::<setup::Doctor>(),
        RegisteredTool::of::<setup::Init>(),
        RegisteredTool::of::<setup::Build>(),
        RegisteredTool::of::<plan::Plan>(),
        RegisteredTool::of::<feedback::Draft>(),
    ]
}
