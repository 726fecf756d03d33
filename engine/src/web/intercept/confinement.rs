//! Keeps the tabs on the app's origin.

use std::sync::Arc;

use retap_store::Signal;
use url::{Origin, Url};

use super::{Decision, Interceptor, PausedRequest};
use crate::web::commands::NetworkError;
use crate::web::tabs::{State, Tabs};

pub(in crate::web) struct Confinement {
    pub origin: Origin,
}

impl Interceptor for Confinement {
    fn resource_types(&self) -> &'static [&'static str] {
        &["Document"]
    }

    fn intercept(&self, tabs: &Arc<Tabs>, state: &mut State, request: &PausedRequest) -> Decision {
        let is_elsewhere = Url::parse(&request.url).is_ok_and(|url| url.origin() != self.origin);
        if !request.loads_tab || !is_elsewhere {
            return Decision::Pass;
        }
        let url = tabs.feed.recorder.secrets().scrub_url(&request.url);
        tabs.feed.signal(Signal::NavigationBlocked { url });
        tabs.close_if_unused(state, &request.frame);
        Decision::Fail(NetworkError::Aborted)
    }
}
