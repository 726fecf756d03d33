//! A browser window that a person drives, while retap notes what they do.
//!
//! The recorder's `scripts` run in an isolated world, so the app's own scripts cannot send retap anything. `listener`
//! injects them and takes their reports, and `navigation` adds what the person does with the browser's own controls.
//! Each becomes a `gesture`, whose document `frames` joins with the tab's other ones.

mod frames;
mod gesture;
mod listener;
mod navigation;
mod scripts;

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Weak};

use futures_util::future::join_all;
use retap_store::{Error, FailureCode, Result, Scratch};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::{Duration, timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

pub use self::gesture::{Answer, Gesture, Pointing, Spot, TabGesture};
use self::listener::{PendingHistory, RecordingListener, Report};
use self::navigation::Navigation;
use super::browser_context::Realm;
use super::commands::{CreateContext, CreateTarget, Evaluate, GetFrameTree, GetHistory, Navigate};
use super::connection::{CALL_TIMEOUT, CallError, Listener};
use super::navigation::has_reached_app;
use super::protocol::{History, parse, parse_text};
use super::settings::BrowserSettings;
use super::{Browser, PageOptions};

/// A document that takes longer to answer, such as one that shows a dialog, is left out of a gesture's tree.
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(3);

/// A browser of its own with one window. Dropping it ends the browser.
pub struct RecordedWindow {
    browser: Browser,
    listener: Arc<RecordingListener>,
    reports: UnboundedReceiver<Report>,
    /// Where each tab is in its history.
    history_positions: HashMap<String, usize>,
}

impl RecordedWindow {
    /// Opens a window on the URL, with nothing stored in it.
    pub async fn open(scratch: Scratch, url: &Url) -> Result<Self> {
        let browser = Browser::launch(scratch, true).await?;
        let connection = &browser.connection;
        let create = CreateContext {
            dispose_on_detach: true,
        };
        let context_id = connection.send(None, create).await?.browser_context_id;
        let (sender, reports) = mpsc::unbounded_channel();
        let listener = Arc::new(RecordingListener::new(connection.clone(), sender));
        connection.listen(&context_id, Arc::downgrade(&listener) as Weak<dyn Listener>);

        let blank = CreateTarget {
            url: "about:blank",
            browser_context_id: context_id,
            window: Some(BrowserSettings::live(&PageOptions::default(), browser.build()).window()),
        };
        let tab = connection.send(None, blank).await?.target_id;
        // The browser attaches to a tab before it answers the command that made it.
        let session = listener.session_of(&tab).ok_or(CallError::Closed)?;
        // This round trip waits for the scripts to be injected.
        connection.send(Some(&session), GetFrameTree {}).await?;

        let navigate = Navigate {
            url: url.to_string(),
        };
        let cause = match connection.send(Some(&session), navigate).await {
            Ok(navigated) if has_reached_app(&navigated) => {
                return Ok(Self {
                    browser,
                    listener,
                    reports,
                    history_positions: HashMap::new(),
                });
            }
            Ok(navigated) => navigated.error_text,
            Err(CallError::TimedOut) => format!("no answer within {} s", CALL_TIMEOUT.as_secs()),
            Err(error) => return Err(error.into()),
        };
        let message = format!(
            "cannot open {}: {cause}",
            url.origin().ascii_serialization()
        );
        Err(Error::environment(FailureCode::TargetUnreachable, message)
            .hint("check the URL, and that the app is running"))
    }

    /// Shows a line of text in the toolbar.
    pub fn show_status(&self, status: &str) {
        self.listener.show_status(status);
    }

    /// Waits for the person's next gesture. Returns `None` once the window has closed, or once `cancel` is cancelled and
    /// the gestures from before that have been returned.
    pub async fn next(&mut self, cancel: &CancellationToken) -> Option<TabGesture> {
        loop {
            let report = tokio::select! {
                biased;
                () = cancel.cancelled() => {
                    self.reports.close();
                    self.reports.recv().await?
                }
                report = self.reports.recv() => report?,
            };
            match report {
                Report::Ended => return None,
                Report::Gesture(mut done) => {
                    if let Some(spot) = done.gesture.spot_mut() {
                        *spot = self.with_other_frames(&done.tab, mem::take(spot)).await;
                    }
                    return Some(done);
                }
                Report::Committed {
                    tab,
                    navigation,
                    history,
                } => {
                    let history = self.history_of(&tab, history).await;
                    let went_back = self.follow_history(&tab, history);
                    let gesture = match navigation {
                        None => continue,
                        Some(Navigation::Reload) => Gesture::Reloaded,
                        Some(Navigation::Traverse { .. }) if went_back => Gesture::WentBack,
                        Some(Navigation::Traverse { url } | Navigation::Open { url }) => {
                            Gesture::Opened { url }
                        }
                    };
                    return Some(TabGesture { tab, gesture });
                }
            }
        }
    }

    /// The browser refuses to give a tab's history at the moment when it swaps its page, so it is asked again.
    async fn history_of(&self, tab: &str, asked: PendingHistory) -> Option<History> {
        let asking = async {
            let mut reply = asked.await;
            while let Err(CallError::Refused(_)) = reply {
                let session = self.listener.session_of(tab)?;
                reply = self
                    .browser
                    .connection
                    .send(Some(&session), GetHistory {})
                    .await;
            }
            reply.ok()
        };
        timeout(DOCUMENT_TIMEOUT, asking).await.ok()?
    }

    /// Notes where a tab now is in its history, and says whether that is one entry before where it was.
    fn follow_history(&mut self, tab: &str, history: Option<History>) -> bool {
        let before = self.history_positions.remove(tab);
        let Some(history) = history else {
            return false;
        };
        self.history_positions
            .insert(tab.to_owned(), history.current_index);
        before == Some(history.current_index + 1)
    }

    /// A selector must be unique in the whole tab, but a page script can read only its own document.
    async fn with_other_frames(&self, tab: &str, mut own: Spot) -> Spot {
        own.element = own.element.filter(|&index| index < own.tree.elements.len());
        if own.path.is_empty() && own.frames.is_empty() {
            return own;
        }
        let worlds = self.listener.worlds_of(tab);
        let documents = join_all(worlds.iter().map(|world| self.read(world))).await;
        let documents: Vec<Spot> = documents.into_iter().flatten().collect();
        frames::join(own, &documents)
    }

    async fn read(&self, world: &Realm) -> Option<Spot> {
        let script = Evaluate::script("recorder.read()".into(), Some(world.execution_context));
        let reply = self.browser.connection.send(Some(&world.session), script);
        let evaluated = timeout(DOCUMENT_TIMEOUT, reply).await.ok()?.ok()?;
        let json: String = parse(&evaluated.result.value?).ok()?;
        parse_text(&json).ok()
    }
}
