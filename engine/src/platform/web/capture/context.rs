//! Records one browser context of a client, and reads its tabs without changing them.

use std::convert::Infallible;
use std::mem;
use std::sync::{Arc, Mutex, Weak};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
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
    AttachToTarget, CaptureScreenshot, Detach, GetHistory, GetTabCookies,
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
    watcher: Arc<Watcher>,
    context: Arc<BrowserContext>,
    settings: BrowserSettings,
    has_machine_settings: bool,
    build: String,
    layout: Layout,
    /// The cookies that it had before its first step, without secrets.
    cookies: Vec<StoredCookie>,
}

/// The driven tab at one moment.
pub struct Reading {
    pub tree: Tree,
    /// What was changing the page that a replay cannot stop at the same point.
    pub still_changing: Vec<String>,
    /// The requests and timers that the page was waiting for.
    pub awaited: Vec<String>,
    pub scrolled: Vec<ScrollPosition>,
}

/// What `waitForRest` in `page/capture.js` returns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rest {
    busy: Vec<String>,
    awaits_timer: bool,
    scrolled: Vec<ScrollPosition>,
}

impl WatchedContext {
    /// Gets ready to record the context's tabs, each from when it is attached.
    pub async fn new(browser: &ClientBrowser, context_id: &str, feed: Feed) -> Result<Self> {
        let build = browser.build().await?;
        let mut settings = BrowserSettings::live(&PageOptions::default(), &build);
        settings.is_captured = true;
        let setup = Setup {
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
            watcher,
            context,
            settings,
            has_machine_settings: false,
            build,
            layout: Layout::default(),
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

    /// Reads the driven tab, once it is at rest or after `max_wait`.
    pub async fn read(&mut self, css: &[String], max_wait: Duration) -> Option<Reading> {
        let context = Arc::clone(&self.context);
        self.stop_screencast();
        let main = self.ask(context.main_realm()).await?;
        let wait_ms = max_wait.as_millis() as u64;
        let resting = context.call(&main, "waitForRest", json!([wait_ms]));
        let rest: Rest = self.ask(resting).await?;
        // A secret in a body must be known before the screen that shows it is stored.
        let has_bodies = |state: &State| state.pending_bodies == 0;
        context
            .wait_until(Instant::now() + PAGE_TIMEOUT, has_bodies)
            .await;
        if !self.has_machine_settings
            && let Some(machine) = self.ask(context.call(&main, "machine", json!([]))).await
        {
            self.settings.machine = machine;
            self.has_machine_settings = true;
        }
        let (tree, layout) = self.ask(observe::observe(&context, css, &[])).await?;
        self.layout = layout;
        let (mut awaited, _) = context.state().network.traffic.awaited();
        if rest.awaits_timer {
            awaited.push("a timer".into());
        }
        Some(Reading {
            tree,
            still_changing: rest.busy,
            awaited,
            scrolled: rest.scrolled,
        })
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
        self.history_step(0).await;
        let documents = self.layout.documents.iter();
        let documents: Vec<_> = documents.map(|document| document.realm.clone()).collect();
        let announced = async {
            self.context.await_announcement(&documents).await;
            Ok::<(), Infallible>(())
        };
        self.ask(announced).await;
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
        let Ok(tab) = self.context.tab() else { return };
        let connection = &self.context.connection;
        let asking = connection.send(Some(&tab.session), GetTabCookies {});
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
