//! Pure functions of one observation: which element is meant, whether an assertion holds, what the
//! screen is called, and which of its text may differ between runs.

pub mod assertions;
pub mod error_page;
pub(crate) mod forms;
pub(crate) mod hazards;
pub mod locate;
pub(crate) mod moves;
pub mod name;
pub mod outline;
pub mod page;
pub mod sign_in;
pub mod state;
pub mod volatile;
