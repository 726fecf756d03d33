//! What the explorer asks of a surface to choose its steps. None of it is logged, since only the steps matter later.

use std::path::PathBuf;

use retap_store::Result;
use url::Url;

use super::{Runner, links};
use crate::screen::affordance::Affordance;

impl Runner {
    /// Returns what the elements of the latest observation offer besides a tap.
    pub(crate) async fn affordances(&mut self) -> Vec<Affordance> {
        let asking = self.surfaces[self.active].driver.affordances();
        let answer = self.context.cancel.run_until_cancelled(asking).await;
        answer.unwrap_or_default()
    }

    /// Whether an input since the last call ran a part of the app's code that had not run.
    pub(crate) fn has_run_new_code(&mut self) -> bool {
        self.surfaces[self.active].driver.has_run_new_code()
    }

    /// Whether the server has a page at that address, for the user who is signed in.
    pub(crate) async fn has_page(&mut self, url: &Url) -> Result<bool> {
        let driver = &mut self.surfaces[self.active].driver;
        let mut settings = driver.request_settings(url);
        let cookies = driver.session_headers(url).await;
        settings.headers.extend(cookies.unwrap_or_default());
        let status = links::status(url, &settings, &|_| false).await?;
        Ok(status.is_ok_and(|status| status < 400))
    }

    /// Has uploads find their files in `folder`, so that steps name no path of this machine.
    pub(crate) fn upload_from(&mut self, folder: PathBuf) {
        for surface in &mut self.surfaces {
            surface.upload_folder = Some(folder.clone());
        }
    }
}
