//! Records one browser context of a client, and reads its tabs without changing them.

use std::convert::Infallible;
use std::mem;
use std::sync::{Arc, Mutex, Weak};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::secrets::Secrets;
use retap_store::{
    BrowserOptions, DialogAnswer, Header, Result, ScrollPosition, Signal, StorageState,
    StoredCookie, Surface, Tree, lock,
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};
use tracing::debug;
use url::Url;

use super::watcher::{StepEffects, Watcher};
use super::{ClientBrowser, NewCookie};
use crate::driver::Feed;
use crate::platform::web::access::Access;
use crate::platform::web::browser_context::{BrowserContext, Setup, State};
use crate::platform::web::commands::{
    AttachToTarget, CaptureScreenshot, Detach, GetAllCookies, GetDefaultCookies, GetHistory,
};
use crate::platform::web::connection::Listener;
use crate::platform::web::downloads::DownloadPolicy;
use crate::platform::web::driver::log_open_requests;
use crate::platform::web::intercept::Chain;
use crate::platform::web::observe::{self, Layout};
use crate::platform::web::settings::BrowserSettings;
use crate::platform::web::{PageOptions, uploads};

/// The client waits while the page is read. A page that does not answer in this time is left unread.
const PAGE_TIMEOUT: Duration = Duration::from_secs(3);

/// One of the client's contexts, as a surface of a run.
pub struct WatchedContext {
    browser: Arc<ClientBrowser>,
    context_id: String,
    watcher: Arc<Watcher>,
    context: Arc<BrowserContext>,
    settings: BrowserSettings,
    has_machine_settings: bool,
    build: String,
    layout: Layout,
    /// The count of changes when `layout` was read.
    changes_read: u64,
    /// The cookies that it had before its first step, without secrets.
    cookies: Vec<StoredCookie>,
}

/// The driven tab when it was about to be read.
pub struct Rest {
    /// It has one document, which has reported no change since it was last read.
    pub is_unchanged: bool,
    /// What was changing the page that a replay cannot stop at the same point.
    pub still_changing: Vec<String>,
    /// The requests and timers that the page was waiting for.
    pub awaited: Vec<String>,
    pub scrolled: Vec<ScrollPosition>,
}

/// What `waitForRest` in `page/capture.js` returns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageRest {
    busy: Vec<String>,
    awaits_timer: bool,
    scrolled: Vec<ScrollPosition>,
}

/// What `focusedInput` in `page/capture.js` returns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FocusedInput {
    is_password: bool,
    name: String,
}

impl WatchedContext {
    /// Gets ready to record the context's tabs, each from when it is attached.
    pub async fn new(browser: &Arc<ClientBrowser>, context_id: &str, feed: Feed) -> Result<Self> {
        let build = browser.build().await?;
        let mut settings = BrowserSettings::live(&PageOptions::default(), &build);
        settings.is_captured = true;
        let setup = Setup {
            skips_inert_timers: false,
            settings: settings.clone(),
            access: Access::of(&settings.options, &Self::blank_target()),
            always_confirms_leaving: false,
            interceptors: Chain::default(),
            downloads: DownloadPolicy::NameOnly,
            playback: None,
        };
        let context = Arc::new(BrowserContext::new(browser.connection.clone(), feed, setup));
        let watcher = Arc::new(Watcher {
            context: Arc::clone(&context),
            seen: Mutex::default(),
        });
        let listener = Arc::downgrade(&watcher) as Weak<dyn Listener>;
        browser.connection.listen(context_id, listener);
        Ok(Self {
            browser: Arc::clone(browser),
            context_id: context_id.to_owned(),
            watcher,
            context,
            settings,
            has_machine_settings: false,
            build,
            layout: Layout::default(),
            changes_read: 0,
            cookies: Vec::new(),
        })
    }

    /// The start URL of a context that opens none.
    pub fn blank_target() -> Url {
        Url::parse("http://blank.invalid/").expect("the URL is valid")
    }

    /// Begins to record a tab, and has it take over. The commands for that precede whatever the client sends next.
    pub async fn attach(&self, tab: &str) -> Result<()> {
        let attach = AttachToTarget {
            target_id: tab.to_owned(),
            flatten: true,
        };
        self.context.connection.send(None, attach).await?;
        // The client's release takes a shorter way than retap's commands, so it must wait for a reply to a later one.
        let session = self.context.tab()?.session;
        let round_trip = self.context.connection.send(Some(&session), GetHistory {});
        timeout(PAGE_TIMEOUT, round_trip).await.ok();
        Ok(())
    }

    /// The tabs in the order they opened.
    pub fn tabs(&self) -> Vec<String> {
        let state = self.context.state();
        state.tabs.iter().map(|tab| tab.target.clone()).collect()
    }

    pub fn driven_tab(&self) -> Option<String> {
        self.context.tab().ok().map(|tab| tab.target)
    }

    /// Has later readings be of this tab.
    pub fn drive(&self, target: &str) {
        let mut state = self.context.state();
        let turn = state.next_turn();
        if let Some(tab) = state.tabs.iter_mut().find(|tab| tab.target == target) {
            tab.turn = turn;
        }
    }

    /// Awaits a call to the page. Returns `None` if the page cannot answer, or takes too long.
    async fn ask<T, E>(&self, call: impl Future<Output = Result<T, E>>) -> Option<T> {
        let is_blocked = |state: &State| {
            let is_leaving = state
                .live_tab()
                .is_none_or(|tab| state.network.awaits_document(&tab.target));
            is_leaving || lock(&self.watcher.seen).open_dialog.is_some()
        };
        let deadline = Instant::now() + PAGE_TIMEOUT;
        tokio::select! {
            biased;
            is_blocked = self.context.wait_until(deadline, is_blocked) => {
                debug!(is_blocked, "the client's page cannot be read");
                None
            }
            answer = call => answer.ok(),
        }
    }

    /// Waits until the driven tab is at rest, or for `max_wait`.
    pub async fn wait_for_rest(&self, max_wait: Duration) -> Option<Rest> {
        let context = &self.context;
        self.stop_screencast();
        let main = self.ask(context.main_realm()).await?;
        let wait_ms = max_wait.as_millis() as u64;
        let resting = context.call(&main, "waitForRest", json!([wait_ms]));
        let rest: PageRest = self.ask(resting).await?;
        // A secret in a body must be known before the screen that shows it is stored.
        let has_bodies = |state: &State| state.pending_bodies == 0;
        context
            .wait_until(Instant::now() + PAGE_TIMEOUT, has_bodies)
            .await;
        let (mut awaited, _) = context.state().network.traffic.awaited();
        if rest.awaits_timer {
            awaited.push("a timer".into());
        }
        let is_same_document =
            self.layout.documents.len() == 1 && self.layout.main_realm() == Some(&main);
        Some(Rest {
            is_unchanged: is_same_document && !self.has_reported_change(),
            still_changing: rest.busy,
            awaited,
            scrolled: rest.scrolled,
        })
    }

    /// Reads the driven tab.
    pub async fn read(&mut self, css: &[String]) -> Option<Tree> {
        self.changes_read = self.change_count();
        let (tree, layout) = self.ask(observe::observe(&self.context, css, &[])).await?;
        self.layout = layout;
        Some(tree)
    }

    /// Learns the fonts, the time zone and the locale of the pages, once. `options` are what the client has set.
    pub async fn note_machine(&mut self, options: &BrowserOptions) {
        if self.has_machine_settings {
            return;
        }
        let region = (options.timezone.clone(), options.locale.clone());
        let mut machine = lock(&self.browser.machines).get(&region).cloned();
        if machine.is_none()
            && let Some(main) = self.layout.main_realm()
        {
            let call = self.context.call(main, "machine", json!([]));
            machine = self.ask(call).await;
        }
        if let Some(machine) = machine {
            lock(&self.browser.machines).insert(region, machine.clone());
            self.settings.machine = machine;
            self.has_machine_settings = true;
        }
    }

    /// A number that grows when a document changes after it was read or given an input.
    pub fn change_count(&self) -> u64 {
        lock(&self.watcher.seen).change_count
    }

    /// Whether a document has changed since the latest reading.
    pub fn has_reported_change(&self) -> bool {
        self.change_count() != self.changes_read
    }

    /// Whether the field that has the focus takes a secret. It need not be in a reading.
    pub async fn focus_takes_secret(&self) -> bool {
        let realms = self.context.state().realms();
        for realm in realms {
            let call = self.context.call(&realm, "focusedInput", json!([]));
            let field: Option<FocusedInput> = self.ask(call).await.flatten();
            if field.is_some_and(|field| field.is_password || Secrets::is_secret_name(&field.name))
            {
                return true;
            }
        }
        false
    }

    /// Whether the page changed while it was being read, so that the reading has no clear place among its events.
    pub async fn has_changed_since_reading(&self) -> bool {
        let Some(main) = self.layout.main_realm() else {
            return false;
        };
        let call = self.context.call(main, "hasChangedSinceRest", json!([]));
        self.ask(call).await.unwrap_or(true)
    }

    /// The index, in the latest reading, of the element that the client named last.
    pub async fn client_target(&self, tree: &Tree) -> Option<usize> {
        let mut found = None;
        for document in &self.layout.documents {
            let realm = &document.realm;
            let call = self
                .context
                .call::<i64>(realm, "takeClientTarget", json!([]));
            if let Some(Ok(index)) = self.ask(call).await.map(usize::try_from) {
                let is_target =
                    |&element: &usize| self.layout.locate(element).ok() == Some((realm, index));
                found = (0..tree.elements.len()).find(is_target);
            }
        }
        found
    }

    /// Returns once the page has handed over its frame. The inner future gives the PNG, which other threads encode.
    pub async fn begin_screenshot(&self) -> Option<impl Future<Output = Option<Vec<u8>>> + use<>> {
        let context = Arc::clone(&self.context);
        let main = self.layout.main_realm()?.clone();
        let command = CaptureScreenshot {
            format: "png",
            optimize_for_speed: true,
        };
        let reply = context.connection.send(Some(&main.session), command);
        self.ask(context.call::<()>(&main, "nextFrame", json!([])))
            .await;
        Some(async move {
            let screenshot = timeout(PAGE_TIMEOUT, reply).await.ok()?.ok()?;
            STANDARD.decode(screenshot.data).ok()
        })
    }

    /// Records the frames of the driven tab until it is next read.
    pub fn start_screencast(&self) {
        if let Ok(tab) = self.context.tab() {
            let screencast = &mut self.context.state().screencast;
            screencast.start(&self.context.connection, &tab.session);
        }
    }

    pub fn stop_screencast(&self) {
        let screencast = &mut self.context.state().screencast;
        screencast.stop(&self.context.connection);
    }

    /// Tells the pages that an input follows. It returns once they know, unless they cannot answer.
    pub async fn begin_input(&self) {
        self.context.begin_input(DialogAnswer::Accept);
        let documents = self.layout.documents.iter();
        let documents: Vec<_> = documents.map(|document| document.realm.clone()).collect();
        let announced = async {
            self.context.await_announcement(&documents).await;
            Ok::<(), Infallible>(())
        };
        if self.ask(announced).await.is_none() {
            // The browser itself answers this, and by then it has the script for the next document.
            self.history_step(0).await;
        }
    }

    /// How far it is from the driven tab's page to this entry of its history.
    pub async fn history_step(&self, entry_id: i64) -> Option<isize> {
        let session = self.context.tab().ok()?.session;
        let asking = self.context.connection.send(Some(&session), GetHistory {});
        let history = timeout(PAGE_TIMEOUT, asking).await.ok()?.ok()?;
        let mut entries = history.entries.iter();
        let position = entries.position(|entry| entry.id == entry_id)?;
        Some(position as isize - history.current_index as isize)
    }

    pub fn take_effects(&self) -> StepEffects {
        mem::take(&mut lock(&self.watcher.seen).effects)
    }

    /// Notes the cookies that the context has before its first step.
    pub async fn note_first_cookies(&mut self) {
        let connection = &self.context.connection;
        let browser_context_id = self.context_id.clone();
        let asking = async {
            // The browser does not know its default context by that id.
            match connection
                .send(None, GetAllCookies { browser_context_id })
                .await
            {
                Ok(all) => Ok(all),
                Err(_) => connection.send(None, GetDefaultCookies {}).await,
            }
        };
        let Ok(Ok(all)) = timeout(PAGE_TIMEOUT, asking).await else {
            return;
        };
        let mut state = StorageState {
            cookies: all.cookies,
            ..StorageState::default()
        };
        let mut secrets = self.context.feed.recorder.secrets();
        secrets.scrub_storage_state(&mut state);
        // An offline replay may come after they have expired.
        for cookie in &mut state.cookies {
            cookie.expires = None;
        }
        self.cookies = state.cookies;
    }

    pub fn log_cookie(&self, cookie: &NewCookie) {
        let (url, header) = cookie.as_response();
        let mut headers = vec![Header("set-cookie".into(), header)];
        let feed = &self.context.feed;
        feed.recorder.secrets().scrub_headers(&mut headers);
        feed.signal(Signal::CookiesStored { url, headers });
    }

    pub fn log_upload(&self, files: &[String]) {
        uploads::record(&self.context.feed, files);
    }

    /// The surface as it is logged, as far as it is known by now, and without its name.
    pub fn surface(&self, target: String, options: &BrowserOptions) -> Surface {
        let mut origins = lock(&self.watcher.seen).origins.clone();
        origins.retain(|storage| !storage.local_storage.is_empty());
        let storage = StorageState {
            cookies: self.cookies.clone(),
            origins,
            signed_in_as: None,
        };
        let mut surface = self.settings.to_surface(target, self.build.clone());
        surface.viewport = options.viewport.unwrap_or(surface.viewport);
        surface.browser = options.clone();
        if storage != StorageState::default() {
            surface.storage = Some(storage);
        }
        surface
    }

    /// Logs the requests that are still open, and leaves the tabs to the client.
    pub async fn close(&self) {
        log_open_requests(&self.context).await;
        let mut state = self.context.state();
        state.is_closed = true;
        let sessions = state.sessions.iter();
        let service_workers = sessions.filter(|(_, session)| session.is_service_worker);
        let tabs = state.tabs.iter().map(|tab| &tab.session);
        for session in tabs.chain(service_workers.map(|(id, _)| id)) {
            let session_id = session.clone();
            self.context.connection.post(None, Detach { session_id });
        }
        self.context.state_changed.notify_waiters();
    }
}
