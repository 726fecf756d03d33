//! The diagnostic log on stderr, which `-v` and `RETAP_LOG` turn on.
//!
//! A secret can be seen before it is known to be one, so redacting log lines would not be enough.
//! Instead, no log call is given a URL's path or query, a header, a body, text from the app, typed
//! text, or a child process's arguments or environment.

use std::env;
use std::io;

use retap_store::{Error, FailureCode, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

const FILTER_VARIABLE: &str = "RETAP_LOG";
/// The start of the target of every event from retap's own crates.
const OWN_TARGET: &str = "retap";

/// Starts logging if the user asked for it. `verbosity` is the number of `-v` flags.
pub fn start(verbosity: u8) -> Result<()> {
    let variable = env::var(FILTER_VARIABLE).unwrap_or_default();
    let Some(targets) = targets(verbosity, &variable)? else {
        return Ok(());
    };
    // Libraries log whole messages and URLs, so their events are never shown.
    let own_events = filter_fn(|event| event.target().starts_with(OWN_TARGET));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_timer(uptime());
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .with(own_events)
        .init();
    Ok(())
}

fn targets(verbosity: u8, variable: &str) -> Result<Option<Targets>> {
    match verbosity {
        0 if variable.is_empty() => Ok(None),
        0 => variable.parse().map(Some).map_err(|cause| {
            Error::input(
                FailureCode::ConfigInvalid,
                format!("{FILTER_VARIABLE} is not a valid filter: {cause}"),
            )
            .hint("use a level such as `debug`, or `retap_engine::runner=trace`")
        }),
        1 => Ok(Some(Targets::new().with_default(Level::DEBUG))),
        _ => Ok(Some(Targets::new().with_default(Level::TRACE))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_logged_unless_asked_for() {
        assert!(targets(0, "").unwrap().is_none());
    }

    #[test]
    fn the_flag_overrides_the_variable() {
        let targets = targets(1, "trace").unwrap().unwrap();
        assert!(targets.would_enable("retap_engine", &Level::DEBUG));
        assert!(!targets.would_enable("retap_engine", &Level::TRACE));
    }

    #[test]
    fn the_variable_can_name_one_module() {
        let targets = targets(0, "retap_engine::runner=trace").unwrap().unwrap();
        assert!(targets.would_enable("retap_engine::runner::idle", &Level::TRACE));
        assert!(!targets.would_enable("retap_store", &Level::DEBUG));
    }

    #[test]
    fn a_filter_with_an_unknown_level_is_refused() {
        let error = targets(0, "retap_engine=loud").unwrap_err();
        assert_eq!(error.code, FailureCode::ConfigInvalid);
    }
}
