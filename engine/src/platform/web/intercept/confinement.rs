//! Keeps the tabs on the app's origin.

use std::sync::Arc;

use retap_store::Signal;
use url::{Origin, Url};

use super::{Decision, Interceptor, PausedRequest};
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::NetworkError;

/// Blocks a tab from loading a document of another origin. Frames may still load one.
pub(in crate::platform::web) struct Confinement {
    pub origin: Origin,
}

impl Interceptor for Confinement {
    fn name(&self) -> &'static str {
        "confinement"
    }

    fn resource_types(&self) -> &'static [&'static str] {
        &["Document"]
    }

    fn intercept(
        &self,
        context: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let is_elsewhere = Url::parse(&request.url).is_ok_and(|url| url.origin() != self.origin);
        if !request.loads_tab || !is_elsewhere {
            return Decision::Pass;
        }
        let url = context.feed.recorder.secrets().scrub_url(&request.url);
        context.feed.signal(Signal::NavigationBlocked { url });
        context.close_if_unused(state, &request.frame);
        Decision::Fail(NetworkError::Aborted)
    }
}
