//! Pure functions of one observation.
//!
//! - For the step loop: `locate` finds the element that a locator means, `assertions` judges an assertion, and
//!   `sign_in`, `error_page` and `missing_script` recognise those kinds of screen.
//! - For naming and comparing screens: `name`, `page`, `outline`, `icons` for the characters of icon fonts, and
//!   `volatile` for text that differs between runs.
//! - For the checks: `symptoms` finds garbled text, missing content, and messages of success or failure.
//! - For the explorer: `state` decides which screens are the same, and `moves` lists what can be done on one. It uses
//!   `affordance` for gestures, `forms` to fill in fields and `hazards` to avoid harm.

pub mod affordance;
pub mod assertions;
pub mod error_page;
pub(crate) mod forms;
pub mod hazards;
pub mod icons;
pub mod locate;
pub(crate) mod missing_script;
pub(crate) mod moves;
pub mod name;
pub mod outline;
pub mod page;
pub mod patterns;
pub mod pictures;
pub mod sign_in;
pub mod state;
pub mod symptoms;
pub mod volatile;
