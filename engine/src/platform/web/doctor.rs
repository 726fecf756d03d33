//! What `doctor` checks for the web.

use super::{Browser, find_browser};
use crate::platform::check::Check;
use crate::support::Context;

/// The browser is really started, since one that is there may still lack a library or a sandbox.
pub(crate) async fn checks(context: &Context) -> Vec<Check> {
    let started = async {
        Ok(Browser::launch(context.catalogue.scratch()?, false)
            .await?
            .build()
            .to_owned())
    };
    let mut browser = Check::of("browser", started.await);
    browser.path = find_browser(false).ok();
    vec![browser]
}
