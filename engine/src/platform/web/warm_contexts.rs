//! Passes a browser context on from one run of an app to the next, with its renderer process.
//!
//! A new process spends about half of a short run on compiling the app's scripts, and a used one has them compiled.
//! Contexts never share a process, so the context itself is kept. A blank tab keeps its process alive, and the next
//! run clears what the last one stored. A context is disposed of if it may hold more than can be cleared.

use std::sync::Mutex;

use retap_store::lock;
use serde::de::IgnoredAny;
use tokio::time::{Duration, timeout};
use tracing::debug;
use url::{Origin, Url};

use super::Browser;
use super::browser_context::{BrowserContext, State};
use super::commands::{
    ClearCache, CloseTarget, CreateTarget, DisableCache, DisableScripts, DisposeContext,
    EnableServiceWorkers, SetLocale, SetTimeZone, StopServiceWorkers,
};
use super::connection::{CallError, Connection};

/// Makes a new tab take the process that its context already has.
pub(super) const SHARED_PROCESS_FLAG: &str = "--renderer-process-limit=1";
/// A process that takes longer to close its tab is too busy to be used again.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// Each idle context holds a process of some hundred megabytes.
const MAX_IDLE_CONTEXTS: usize = 8;

/// The contexts that no run is using, oldest first.
#[derive(Default)]
pub(super) struct WarmContexts(Mutex<Vec<IdleContext>>);

struct IdleContext {
    id: String,
    /// The only origin whose pages it has loaded.
    origin: Origin,
}

/// What a context's pages have had that may outlast a clearing of one origin.
#[derive(Default)]
pub(super) struct Leftovers {
    /// The origins of its documents and workers.
    origins: Vec<Origin>,
    pub has_shared_worker: bool,
}

impl Leftovers {
    /// Takes the browser's name for the origin, which for a worker is the URL of its script.
    pub fn note_origin(&mut self, name: &str) {
        let Ok(url) = Url::parse(name) else { return };
        let origin = url.origin();
        // Two origins are enough to tell that there is a foreign one.
        if origin.is_tuple() && self.origins.len() < 2 && !self.origins.contains(&origin) {
            self.origins.push(origin);
        }
    }

    fn are_all_of(&self, own: &Origin) -> bool {
        !self.has_shared_worker && self.origins.iter().all(|origin| origin == own)
    }
}

impl WarmContexts {
    /// Returns the id of a context for this app. It may still hold the storage of an earlier run.
    pub async fn take(&self, browser: &Browser, app: &Url) -> Result<String, CallError> {
        if let Some(id) = self.take_idle(&app.origin()) {
            debug!("a run takes over the context of an earlier one");
            return Ok(id);
        }
        let id = browser.create_context().await?;
        // Nothing listens to the context yet, so this tab is never driven.
        let blank = CreateTarget {
            url: "about:blank",
            browser_context_id: id.clone(),
            window: None,
        };
        browser.connection.send(None, blank).await?;
        Ok(id)
    }

    fn take_idle(&self, origin: &Origin) -> Option<String> {
        let mut idle = lock(&self.0);
        let position = idle.iter().rposition(|context| context.origin == *origin)?;
        Some(idle.remove(position).id)
    }

    /// Closes the context's tab and keeps the context, if it is fit for another run. Says whether it was kept.
    pub async fn keep(&self, context: &BrowserContext, id: &str, app: &Url) -> bool {
        let origin = app.origin();
        let has_permissions = !context.setup.access.permissions.is_empty();
        let own = origin.ascii_serialization();
        let mut restored = context.setup.settings.storage.origins.iter();
        let has_foreign_storage = restored.any(|stored| stored.origin != own);
        if has_permissions || has_foreign_storage || !can_be_cleared(&context.state(), &origin) {
            return false;
        }
        if !matches!(timeout(CLOSE_TIMEOUT, close_tab(context)).await, Ok(Ok(()))) {
            return false;
        }
        let mut idle = lock(&self.0);
        let id = id.to_owned();
        idle.push(IdleContext { id, origin });
        if idle.len() > MAX_IDLE_CONTEXTS {
            let browser_context_id = idle.remove(0).id;
            let dispose = DisposeContext { browser_context_id };
            context.connection.post(None, dispose);
        }
        true
    }
}

/// Empties the HTTP cache, so that the run asks the server for every file as a first visit does.
pub(super) async fn clear_cache(context: &BrowserContext) -> Result<(), CallError> {
    let session = context.tab()?.session;
    let cleared = context.connection.send(Some(&session), ClearCache {});
    cleared.await?;
    Ok(())
}

fn can_be_cleared(state: &State, origin: &Origin) -> bool {
    let has_one_sound_tab = matches!(state.tabs.as_slice(), [tab] if !tab.has_crashed);
    has_one_sound_tab && state.downloads.is_empty() && state.leftovers.are_all_of(origin)
}

/// Closes the only tab, and waits until it has gone.
async fn close_tab(context: &BrowserContext) -> Result<(), CallError> {
    let connection = &context.connection;
    let tab = context.state().tabs.pop().ok_or(CallError::Closed)?;
    leave_process(connection, &tab.session).await?;
    // A service worker that is still running could fill a cache after it has been cleared.
    let session = Some(tab.session.as_str());
    connection.post(session, EnableServiceWorkers {});
    connection.send(session, StopServiceWorkers {}).await?;
    let target_id = tab.target;
    connection.send(None, CloseTarget { target_id }).await?;
    connection.session_ended(&tab.session).await;
    Ok(())
}

/// Takes back what a tab that is about to close has put into its process.
///
/// The commands are sent at once. The result tells whether the process has carried them out.
pub(super) fn leave_process(
    connection: &Connection,
    session: &str,
) -> impl Future<Output = Result<IgnoredAny, CallError>> + use<> {
    let session = Some(session);
    // A page that stores something as it unloads could do so after its storage has been cleared.
    connection.post(session, DisableScripts { value: true });
    // This empties the process's cache of files, so that the next page asks for each of them again.
    let cache_disabled = true;
    connection.post(session, DisableCache { cache_disabled });
    // These two belong to the process, and the next tab cannot set them while this one holds them.
    let locale = String::new();
    connection.post(session, SetLocale { locale });
    let timezone_id = String::new();
    connection.send(session, SetTimeZone { timezone_id })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_clearable(origins: &[&str]) -> bool {
        let mut leftovers = Leftovers::default();
        for origin in origins {
            leftovers.note_origin(origin);
        }
        leftovers.are_all_of(&Url::parse("http://app.test/start").unwrap().origin())
    }

    #[test]
    fn only_a_context_that_kept_to_the_apps_origin_can_be_cleared() {
        assert!(is_clearable(&[
            "://",
            "http://app.test",
            "http://app.test/worker.js"
        ]));
        assert!(!is_clearable(&["http://app.test", "http://app.test:81"]));
        assert!(!is_clearable(&["https://pay.test", "http://app.test"]));
    }
}
