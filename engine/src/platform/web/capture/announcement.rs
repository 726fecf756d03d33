//! Keeps a client's input from overtaking the notice that announces it to the page.

use std::collections::HashSet;

use futures_util::future::join_all;
use tokio::time::{Duration, timeout};

use crate::platform::web::browser_context::{BrowserContext, Realm};
use crate::platform::web::commands::Evaluate;

/// A page that is busy for longer gets the input all the same.
const MAX_WAIT: Duration = Duration::from_secs(3);

impl BrowserContext {
    /// Waits until the driven tab and these documents have run what `begin_input` sent them.
    ///
    /// The browser gives a page its inputs ahead of scripts. A click that came first would draw its random numbers from
    /// the stream of the input before it.
    pub(in crate::platform::web) async fn await_announcement(&self, documents: &[Realm]) {
        let Ok(tab) = self.tab() else { return };
        // The browser runs no script in a tab that waits for a document.
        if self.state().network.awaits_document(&tab.target) {
            return;
        }
        let mut sessions = HashSet::from([&tab.session]);
        sessions.extend(documents.iter().map(|document| &document.session));
        let round_trips = sessions.into_iter().map(|session| {
            let nothing = Evaluate::script("0".to_owned(), None);
            self.connection.send(Some(session), nothing)
        });
        let replies = join_all(round_trips);
        timeout(MAX_WAIT, replies).await.ok();
    }
}
