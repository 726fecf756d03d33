//! Everything that exists only for TapHound's formats: Journeys, and the commands that author them.

pub mod authoring;
pub mod journey;
