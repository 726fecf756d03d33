//! One browser context of a recording: its tabs, and the readings and screens that are logged of it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use retap_engine::driver::Feed;
use retap_engine::platform::web::capture::{Rest, WatchedContext};
use retap_engine::screen::name;
use retap_store::secrets::masks;
use retap_store::video::Frame;
use retap_store::{
    BrowserOptions, ClientEvent, EventKind, Hash, IdleSample, Recorder, Result, Screen,
    ScrollPosition, Surface, SurfaceId, Tree,
};
use tokio::task::JoinHandle;

use super::occasion::Occasion;
use crate::run::capture::worker::ClientTab;

/// While one script of the test follows another, a page that changes is read this often.
const SCRIPT_READING_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct SurfaceRecord {
    /// The id of the client's browser context.
    pub context: String,
    pub watched: WatchedContext,
    feed: Feed,
    /// Where the surface was logged, before most of it was known.
    pub seq: u64,
    /// The first URL that it opened.
    pub target: Option<String>,
    /// The settings of its first tab at its first step. They are absent until then.
    pub options: Option<BrowserOptions>,
    attached: HashSet<String>,
    /// The tabs that a replay has had by now. It opens no tab that the client has left blank.
    pub introduced: Vec<String>,
    init_scripts: HashSet<Hash>,
    /// The CSS selectors whose matches each reading marks.
    pub selectors: Vec<String>,
    scrolled: Vec<ScrollPosition>,
    pub latest: Option<Observed>,
    /// From when a page that has changed is read between two scripts.
    reading_due_at: Instant,
    pub screen: Option<usize>,
    /// That screen and its place in the log, while it has no screenshot.
    unpictured: Option<(u64, Screen)>,
    /// Equal for readings that differ only in the selectors that were asked about.
    screen_fingerprint: Option<Hash>,
    /// Each gives a logged screen with its screenshot.
    screenshots: Vec<JoinHandle<Option<(u64, EventKind)>>>,
    pub is_closed: bool,
}

/// A reading of the screen, as the log has it.
#[derive(Clone)]
pub(super) struct Observed {
    pub seq: u64,
    hash: Hash,
    pub tree: Arc<Tree>,
    /// How many of the surface's selectors there were.
    selector_count: usize,
    pub still_changing: Vec<String>,
}

impl SurfaceRecord {
    pub async fn open(recorder: &Recorder, position: usize, tab: &ClientTab) -> Result<Self> {
        let feed = Feed {
            recorder: recorder.clone(),
            surface: position as SurfaceId,
        };
        let mut surface = Self {
            context: tab.context.clone(),
            watched: WatchedContext::new(&tab.browser, &tab.context, feed.clone()).await?,
            feed,
            seq: 0,
            target: None,
            options: None,
            attached: HashSet::new(),
            introduced: Vec::new(),
            init_scripts: HashSet::new(),
            selectors: Vec::new(),
            scrolled: Vec::new(),
            latest: None,
            reading_due_at: Instant::now(),
            screen: None,
            unpictured: None,
            screen_fingerprint: None,
            screenshots: Vec::new(),
            is_closed: false,
        };
        surface.seq = surface.append(EventKind::Surface(Box::new(surface.describe())))?;
        Ok(surface)
    }

    pub fn name(&self) -> String {
        match self.feed.surface {
            0 => "main".into(),
            id => format!("context{}", id + 1),
        }
    }

    pub fn describe(&self) -> Surface {
        let target = self.target.clone();
        let target = target.unwrap_or_else(|| WatchedContext::blank_target().into());
        let options = self.options.clone().unwrap_or_default();
        Surface {
            name: self.name(),
            ..self.watched.surface(target, &options)
        }
    }

    pub fn has_steps(&self) -> bool {
        self.options.is_some()
    }

    pub fn append(&self, event: EventKind) -> Result<u64> {
        self.feed.recorder.append(Some(self.feed.surface), event)
    }

    pub async fn attach(&mut self, tab: &ClientTab) -> Result<()> {
        if !self.attached.insert(tab.id.clone()) {
            return Ok(());
        }
        let driven = self.watched.driven_tab();
        // A tab that has closed by itself is no fault.
        if self.watched.attach(&tab.id).await.is_err() {
            return Ok(());
        }
        if tab.is_popup && self.has_steps() {
            self.introduced.push(tab.id.clone());
        } else if let Some(driven) = driven {
            self.watched.drive(&driven);
        }
        self.log_init_scripts(tab)
    }

    /// The open tabs that a replay has at this point, in the order it opened them.
    pub fn replayed_tabs(&self) -> Vec<String> {
        let open = self.watched.tabs();
        let introduced = self.introduced.iter().cloned();
        introduced.filter(|tab| open.contains(tab)).collect()
    }

    /// The client gives each tab the scripts of its context, and they are logged once.
    pub fn log_init_scripts(&mut self, tab: &ClientTab) -> Result<()> {
        for source in &tab.init_scripts {
            if self.init_scripts.insert(Hash::of(source.as_bytes())) {
                let source = source.clone();
                self.append(EventKind::Client(ClientEvent::InitScript { source }))?;
            }
        }
        Ok(())
    }

    /// Reads the page into `latest`, and logs it as a screen if it is a new one. `latest` is `None` if it gave no answer.
    pub async fn observe(&mut self, occasion: Occasion, screen_count: &mut usize) -> Result<()> {
        let previous = self.latest.take();
        let Some(rest) = self.watched.wait_for_rest(occasion.max_wait()).await else {
            return self.leave_unread();
        };
        let observed = match previous {
            Some(previous) if self.is_current(&previous, &rest)? => Observed {
                seq: self.log_observation(&rest, previous.hash)?,
                ..previous
            },
            _ => match self.read(&rest, screen_count).await? {
                Some(observed) => observed,
                None => return self.leave_unread(),
            },
        };
        if occasion.takes_screenshot() {
            self.take_screenshot(&observed).await;
        }
        self.latest = Some(observed);
        Ok(())
    }

    /// Ends a step without a reading. The sample tells a replay what the page had been given by then.
    pub fn leave_unread(&mut self) -> Result<()> {
        self.latest = None;
        self.append(EventKind::Idle(IdleSample::default()))?;
        Ok(())
    }

    /// Whether the page is to be read between two scripts of the test.
    pub fn is_due_a_reading(&self) -> bool {
        self.watched.has_reported_change() && Instant::now() >= self.reading_due_at
    }

    pub fn postpone_reading(&mut self) {
        self.reading_due_at = Instant::now() + SCRIPT_READING_INTERVAL;
    }

    /// Whether nothing can have changed the page since that reading, as is usual after an assertion.
    fn is_current(&self, previous: &Observed, rest: &Rest) -> Result<bool> {
        let is_same_page = rest.is_unchanged
            && rest.still_changing.is_empty()
            && previous.still_changing.is_empty()
            && rest.scrolled == self.scrolled
            && previous.selector_count == self.selectors.len();
        if !is_same_page {
            return Ok(false);
        }
        let events = self.feed.recorder.events_since(previous.seq)?;
        let mut kinds = events.iter().map(|event| &event.kind);
        Ok(!kinds.any(|kind| matches!(kind, EventKind::Intent { .. } | EventKind::Signal(_))))
    }

    fn log_observation(&self, rest: &Rest, tree: Hash) -> Result<u64> {
        self.append(EventKind::Idle(IdleSample {
            busy: rest.awaited.clone(),
            fingerprint: None,
        }))?;
        self.append(EventKind::Observation { tree })
    }

    async fn read(&mut self, rest: &Rest, screen_count: &mut usize) -> Result<Option<Observed>> {
        let Some(tree) = self.watched.read(&self.selectors).await else {
            return Ok(None);
        };
        let (hash, tree) = self.feed.recorder.put_tree(self.feed.surface, tree)?;
        let mut observed = Observed {
            seq: self.log_observation(rest, hash)?,
            hash,
            tree: Arc::new(tree),
            selector_count: self.selectors.len(),
            still_changing: rest.still_changing.clone(),
        };
        if observed.still_changing.is_empty() && self.watched.has_changed_since_reading().await {
            observed.still_changing.push("the page".into());
        }
        if rest.scrolled != self.scrolled {
            self.scrolled.clone_from(&rest.scrolled);
            let positions = self.scrolled.clone();
            self.append(EventKind::Client(ClientEvent::Scrolled { positions }))?;
        }
        let fingerprint = Some(fingerprint_of(&observed.tree));
        if fingerprint != self.screen_fingerprint {
            *screen_count += 1;
            self.screen_fingerprint = fingerprint;
            self.log_screen(*screen_count, &observed)?;
        }
        if let Some(options) = &self.options {
            self.watched.note_machine(options).await;
        }
        self.postpone_reading();
        Ok(Some(observed))
    }

    /// Has the next reading be a screen even if its elements are the same, because a canvas may look different.
    pub fn expect_drawing(&mut self) {
        let has_canvas = |tree: &Tree| {
            tree.elements
                .iter()
                .any(|element| element.class == "canvas")
        };
        if self
            .latest
            .as_ref()
            .is_some_and(|latest| has_canvas(&latest.tree))
        {
            self.screen_fingerprint = None;
        }
    }

    fn log_screen(&mut self, index: usize, observed: &Observed) -> Result<()> {
        let screen = Screen {
            index,
            name: name::of(&observed.tree),
            location: observed.tree.location.clone(),
            tree: observed.hash,
            screenshot: None,
            video_ms: None,
            stable: observed.still_changing.is_empty(),
        };
        let seq = self.append(EventKind::Screen(screen.clone()))?;
        self.screen = Some(index);
        self.unpictured = Some((seq, screen));
        Ok(())
    }

    /// Gives the current screen a screenshot if it has none. The client goes on while that is encoded.
    async fn take_screenshot(&mut self, observed: &Observed) {
        let Some((seq, mut screen)) = self.unpictured.take() else {
            return;
        };
        let Some(encoding) = self.watched.begin_screenshot().await else {
            return;
        };
        let Feed { recorder, surface } = self.feed.clone();
        let tree = Arc::clone(&observed.tree);
        self.screenshots.push(tokio::spawn(async move {
            let png = masks::apply(encoding.await?, &tree)?;
            screen.screenshot = Some(recorder.put_image(&png).ok()?);
            screen.video_ms = recorder.frame(surface, Frame::Settled(png));
            Some((seq, EventKind::Screen(screen)))
        }));
    }

    /// Logs the requests that are still open, and leaves the tabs to the client. Returns the last amendments.
    pub async fn close(&mut self) -> Vec<(u64, EventKind)> {
        let amendments = self.finish_screenshots().await;
        self.watched.close().await;
        self.is_closed = true;
        amendments
    }

    /// Waits for the screenshots under way, and returns the amendments that add them to their screens.
    pub async fn finish_screenshots(&mut self) -> Vec<(u64, EventKind)> {
        let mut amendments = Vec::new();
        for screenshot in self.screenshots.drain(..) {
            amendments.extend(screenshot.await.ok().flatten());
        }
        amendments
    }
}

fn fingerprint_of(tree: &Tree) -> Hash {
    let mut tree = tree.clone();
    for element in &mut tree.elements {
        element.css.clear();
    }
    Hash::of(&serde_json::to_vec(&tree).unwrap_or_default())
}
