//! The requests that the command line and the MCP server fill in.
//!
//! Defaults, checks and the choice of what to run are here, so they cannot differ between the two.
//! A command with only one way to run, such as `diff`, has its request beside its code.
//!
//! `explore`, `gate`, `look`, `regression`, `setup` and `verify` hold the requests. `budget`, `login` and
//! `variables` hold the options that several of them share.

mod budget;
mod explore;
mod gate;
mod login;
mod look;
mod regression;
mod setup;
mod variables;
mod verify;

use retap_store::{Error, FailureCode, Result};

pub use self::budget::Budget;
pub use self::explore::{BaselineSource, Explore, Explored};
pub use self::gate::GatedApp;
pub use self::login::Login;
pub use self::look::{Look, LookResult};
pub use self::regression::{VerifiedRuns, VerifyRuns};
pub use self::setup::{Build, BuildResult, Init};
pub use self::variables::{Variables, parse_variable, secret_values};
pub use self::verify::{Shrink, Verified, Verify};

/// Fails with the first of `options` that was given. Each is `(whether it was given, what it is)`.
fn refuse_options(mode: &str, options: &[(bool, &str)]) -> Result<()> {
    match options.iter().find(|(is_given, _)| *is_given) {
        Some((_, option)) => {
            let message = format!("{option} cannot be used {mode}");
            Err(Error::input(FailureCode::ConfigInvalid, message).hint("leave one of the two out"))
        }
        None => Ok(()),
    }
}
