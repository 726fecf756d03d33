//! What `doctor` checks for the web.

use retap_store::Result;

use super::{Browser, find_browser};
use crate::platform::check::Check;
use crate::support::Context;

/// Checks that a browser starts. One that is installed may still lack a library or a sandbox.
pub(crate) async fn checks(context: &Context) -> Vec<Check> {
    let mut browser = Check::of("browser", started_build(context).await);
    browser.path = find_browser(false).ok();
    vec![browser]
}

/// Starts a browser and returns its build.
async fn started_build(context: &Context) -> Result<String> {
    let browser = Browser::launch(context.catalogue.scratch()?, false).await?;
    Ok(browser.build().to_owned())
}
