//! Leaves open the data requests that a new build makes and the recording cannot answer.
//!
//! Any answer would be invented, and a failure makes an app show an error or throw. A request that stays open does
//! neither. If the app turns out to wait for one, it can be failed after all.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use retap_store::lock;

use super::Playback;
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Decision, PausedRequest, Ticket, cors};

#[derive(Default)]
pub(super) struct NewRequests {
    are_tolerated: AtomicBool,
    open: Mutex<Vec<(Weak<BrowserContext>, Ticket)>>,
}

impl Playback {
    /// From now on, leaves open each data request of a new build that has no recorded answer.
    pub fn tolerate_new_requests(&self) {
        if let Some(frontend) = &self.frontend {
            let are_tolerated = &frontend.new_requests.are_tolerated;
            are_tolerated.store(true, Ordering::Relaxed);
        }
    }

    /// Fails the requests that were left open.
    pub fn fail_new_requests(&self) {
        let Some(frontend) = &self.frontend else {
            return;
        };
        let open = mem::take(&mut *lock(&frontend.new_requests.open));
        for (context, ticket) in open {
            if let Some(context) = context.upgrade() {
                ticket.fail(&context, NetworkError::ConnectionFailed);
            }
        }
    }

    /// Decides about a request that neither the new build nor the recording has answered.
    pub(super) fn hold_new_request(
        &self,
        context: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let Some(frontend) = &self.frontend else {
            return Decision::Pass;
        };
        let is_tolerated = frontend.new_requests.are_tolerated.load(Ordering::Relaxed);
        let is_preflight = cors::preflight_method(&request.headers).is_some();
        if !is_tolerated || !request.is_data() || is_preflight {
            return Decision::Pass;
        }
        let mut progress = self.progress();
        // A synchronous request that stayed open would freeze the page.
        if progress.blocking_urls.contains(&request.url) {
            return Decision::Pass;
        }
        let description = format!("{} {}", request.method, request.url);
        progress.unanswered.push(description);
        state.network.stop_awaiting(&request.ticket.network_id);
        let held = (Arc::downgrade(context), request.ticket.clone());
        lock(&frontend.new_requests.open).push(held);
        Decision::Defer
    }
}
