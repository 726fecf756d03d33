//! What `doctor` checks for the web.

use std::path::Path;

use retap_store::Result;

use super::{Browser, find_browser};
use crate::platform::check::Check;
use crate::support::Context;

/// Checks that a browser starts. One that is installed may still lack a library or a sandbox.
pub(crate) async fn checks(context: &Context) -> Vec<Check> {
    let started = start(context).await;
    let path = match &started {
        Ok(browser) => browser.program().map(Path::to_owned),
        Err(_) => find_browser(false).ok(),
    };
    let mut check = Check::of("browser", started.map(|browser| browser.build().to_owned()));
    check.path = path;
    vec![check]
}

async fn start(context: &Context) -> Result<Browser> {
    Browser::launch(context.catalogue.scratch()?, false).await
}
