//! The [`Driver`] for one isolated browser context.

use std::sync::{Arc, Weak};

use async_trait::async_trait;

use retap_store::{
    Action, Aim, DialogAnswer, Error, FailureCode, Hash, IdleSample, Input, Platform, Result, Size,
    Step, Surface, Tree, WritePolicy,
};

use serde_json::json;
use tokio::time::{Duration, Instant, timeout};
use url::Url;

use super::browser::Machine;
use super::commands::{CreateContext, DisposeContext, SetDownloadBehavior};
use super::connection::{CALL_TIMEOUT, CallError, Listener};
use super::intercept::{Chain, Confinement, WriteGuard};
use super::observe::{self, Layout};
use super::realm::unless_gone;
use super::tabs::{BrowserContext, Realm, Setup};
use super::{Browser, Playback, camera, idle, uploads};
use crate::driver::{Acted, Driver, Feed, IdlePolicy, Probe};

const DEFAULT_VIEWPORT: Size = Size {
    width: 1280,
    height: 900,
};
/// A page can change with no mutation, as when a field's value is set, so it is read again this often.
const MAX_UNWATCHED: Duration = Duration::from_millis(250);
const FILM_AFTER: Duration = Duration::from_millis(450);
const HOVER_HELD: Duration = Duration::from_secs(1);
const POINTER_SHOWN_MS: u64 = 400;
const CLOSING_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct PageOptions {
    pub viewport: Option<Size>,
    pub watch: bool,
    pub confine: bool,
    /// Present if writes are guarded.
    pub writes: Option<WritePolicy>,
}

pub struct ChromiumDriver {
    browser: Arc<Browser>,
    pub(super) start_url: Url,
    pub(super) options: PageOptions,
    pub(super) context: String,
    seed: String,
    crypto_seed: String,
    playback: Option<Arc<Playback>>,
    machine: Machine,
    tabs: Option<Arc<BrowserContext>>,
    layout: Layout,
    sought: Vec<retap_store::Sought>,
    /// The element last aimed at, and whether it is a file input.
    aimed: Option<(usize, bool)>,
    acted_at: Instant,
    /// From when the pointer may be moved off a target that is covered. `None` if it rests on nothing.
    parks_pointer_at: Option<Instant>,
    /// The traffic's count of stirrings after the latest probe.
    stirrings: u64,
}

impl ChromiumDriver {
    pub async fn new(browser: Arc<Browser>, start_url: Url, options: PageOptions) -> Result<Self> {
        let create = CreateContext {
            dispose_on_detach: true,
        };
        let made = browser.connection.send(None, create).await?;
        let context = made.browser_context_id;
        let downloads = SetDownloadBehavior {
            behavior: "deny",
            events_enabled: true,
            browser_context_id: context.clone(),
        };
        browser.connection.post(None, downloads);
        let seed = format!("{:032x}", rand::random::<u128>());
        let (machine, layout) = Default::default();
        Ok(Self {
            browser,
            start_url,
            options,
            context,
            seed,
            crypto_seed: Hash::of(&rand::random::<[u8; 32]>()).to_string(),
            playback: None,
            machine,
            tabs: None,
            layout,
            sought: Vec::new(),
            aimed: None,
            acted_at: Instant::now(),
            parks_pointer_at: None,
            stirrings: 0,
        })
    }

    /// A driver whose pages get everything from a recording. `confine` must be as it was then.
    pub async fn replaying(
        browser: Arc<Browser>,
        playback: Arc<Playback>,
        watch: bool,
        confine: bool,
    ) -> Result<Self> {
        let Surface {
            target,
            viewport,
            seed,
            crypto_seed,
            writes,
            ..
        } = playback.surface.clone();
        let start_url = Url::parse(&target).map_err(|error| {
            Error::input(
                FailureCode::TargetInvalid,
                format!("the run's target is no URL: {error}"),
            )
        })?;
        let driver = Self::new(
            browser,
            start_url,
            PageOptions {
                viewport: Some(viewport),
                watch,
                confine,
                writes,
            },
        )
        .await?;
        Ok(Self {
            seed,
            crypto_seed,
            playback: Some(playback),
            ..driver
        })
    }

    /// Also brings a replay up to the step under way.
    pub(super) fn tabs(&self) -> Result<Arc<BrowserContext>> {
        let tabs = self
            .tabs
            .clone()
            .ok_or_else(|| Error::internal("the web driver has not been started"))?;
        if let Some(refusal) = tabs.state().fault.clone() {
            return Err(CallError::Refused(refusal).into());
        }
        if let Some(playback) = &self.playback {
            playback.advance(&tabs, &mut tabs.state());
        }
        Ok(tabs)
    }

    /// As [`Self::tabs`], once a replay has given the page all that it had by the recording's next input or screenshot.
    async fn tabs_caught_up(&self) -> Result<Arc<BrowserContext>> {
        let tabs = self.tabs()?;
        if let Some(playback) = &self.playback {
            playback.call_for_rest(&tabs);
            playback.catch_up(&tabs).await;
        }
        Ok(tabs)
    }

    fn interceptors(&self) -> Chain {
        let mut chain = Chain::default();
        if self.options.confine {
            let origin = self.start_url.origin();
            chain.push(Arc::new(Confinement { origin }));
        }
        if let Some(policy) = self.options.writes.clone() {
            let start_url = self.start_url.clone();
            chain.push(Arc::new(WriteGuard { policy, start_url }));
        }
        if let Some(playback) = &self.playback {
            playback.add_links(&mut chain);
        }
        chain
    }

    /// The documents of the latest observation, the tab's own first.
    pub(super) fn documents(&self) -> Vec<Realm> {
        self.layout
            .documents
            .iter()
            .map(|document| document.realm.clone())
            .collect()
    }

    async fn send(
        &self,
        tabs: &BrowserContext,
        input: &Input,
        aimed: Option<(usize, bool)>,
    ) -> Result<Acted, CallError> {
        match input {
            Input::Open { url } => match self.start_url.join(url) {
                Ok(url) if ["http", "https"].contains(&url.scheme()) => {
                    self.navigate(tabs, &url, false).await
                }
                _ => Ok(Acted::Refused(format!(
                    "{url:?} is neither a path nor an http or https URL"
                ))),
            },
            Input::Launch { .. } | Input::Reload => self.reload(tabs).await,
            Input::Back => self.back(tabs).await,
            Input::HideKeyboard => Ok(Acted::Done),
            Input::Tap { point } => {
                tabs.click(
                    *point,
                    aimed
                        .map(|(element, _)| self.layout.locate(element))
                        .transpose()?,
                )
                .await
            }
            Input::LongPress { point, duration_ms } => tabs.long_press(*point, *duration_ms).await,
            Input::Hover { point } => tabs.hover(*point).await,
            Input::Fill {
                element,
                point,
                text,
            } => tabs.fill(self.layout.locate(*element)?, *point, text).await,
            Input::Text { text } => tabs.type_at_focus(&self.documents(), text).await,
            Input::SeekInLists { texts } => {
                let main = tabs.main_realm().await?;
                if tabs.ask(&main, "seekInLists", json!([texts])).await? {
                    Ok(Acted::Done)
                } else {
                    Ok(Acted::Refused("no row of the list has it".into()))
                }
            }
            Input::Select { element, option } => {
                let (realm, index) = self.layout.locate(*element)?;
                Ok(tabs
                    .ask::<Option<String>>(realm, "select", json!([index, option]))
                    .await?
                    .map_or(Acted::Done, Acted::Refused))
            }
            Input::Upload {
                element,
                point,
                files,
            } => {
                uploads::record(&tabs.feed, files);
                let is_button = aimed == Some((*element, false));
                tabs.upload(
                    self.layout.locate(*element)?,
                    is_button.then_some(*point),
                    files,
                )
                .await
            }
            Input::Key { key, element } => {
                if let Some((realm, index)) = element
                    .map(|element| self.layout.locate(element))
                    .transpose()?
                {
                    tabs.ask::<bool>(realm, "focus", json!([index])).await?;
                }
                tabs.press(key).await
            }
            Input::Scroll {
                direction,
                element: None,
                ..
            } => {
                tabs.scroll(&tabs.main_realm().await?, None, *direction)
                    .await
            }
            Input::Scroll {
                direction,
                element: Some(element),
                ..
            } => {
                let (realm, index) = self.layout.locate(*element)?;
                tabs.scroll(realm, Some(index), *direction).await
            }
            Input::Drag { from, to, .. } => tabs.drag(*from, *to).await,
        }
    }

    async fn show_pointer(&self, tabs: &BrowserContext, input: &Input) -> Result<(), CallError> {
        let (point, caption) = match input {
            Input::Launch { .. } | Input::HideKeyboard => return Ok(()),
            Input::Tap { point } | Input::LongPress { point, .. } => (Some(point), "tap".into()),
            Input::Hover { point } => (Some(point), "hover".into()),
            Input::Fill { point, .. } => (Some(point), "type".into()),
            Input::Upload { point, .. } => (Some(point), "upload".into()),
            Input::Drag { from, .. } => (Some(from), "drag".into()),
            Input::Key { key, .. } => (None, format!("press {key}")),
            Input::Select { option, .. } => (None, format!("select {option}")),
            Input::Text { .. } => (None, "type".into()),
            Input::Scroll { .. } | Input::SeekInLists { .. } => (None, "scroll".into()),
            Input::Open { .. } | Input::Reload | Input::Back => (None, "go".into()),
        };
        tabs.state().screencast.stop(&tabs.connection);
        unless_gone(
            tabs.ask::<()>(
                &tabs.main_realm().await?,
                "showPointer",
                json!([point, caption, POINTER_SHOWN_MS]),
            )
            .await,
        )
        .map(drop)
    }

    fn film_if_slow(&self, tabs: &BrowserContext) {
        if let Some(tab) = tabs
            .tab()
            .ok()
            .filter(|_| self.acted_at.elapsed() > FILM_AFTER && self.playback.is_none())
        {
            tabs.state()
                .screencast
                .start(&tabs.connection, &tab.session);
        }
    }
}

#[async_trait]
impl Driver for ChromiumDriver {
    fn surface(&self) -> Surface {
        let Machine {
            time_zone,
            locale,
            fonts,
        } = self.machine.clone();
        Surface {
            name: String::new(),
            platform: Platform::Web,
            target: self.start_url.to_string(),
            build: self.browser.build.clone(),
            viewport: self.options.viewport.unwrap_or(DEFAULT_VIEWPORT),
            time_zone,
            locale,
            fonts: Hash::of(fonts.as_bytes()).short(),
            seed: self.seed.clone(),
            crypto_seed: self.crypto_seed.clone(),
            writes: self.options.writes.clone(),
        }
    }

    fn idle_policy(&self) -> IdlePolicy {
        IdlePolicy {
            stable_samples: 1,
            interval: Duration::ZERO,
            timeout: Duration::from_secs(20),
            load_timeout: CALL_TIMEOUT,
        }
    }

    async fn start(&mut self, feed: Feed) -> Result<()> {
        let setup = Setup {
            viewport: self.surface().viewport,
            seed: self.seed.clone(),
            crypto_seed: self.crypto_seed.clone(),
            always_leaves: self.options.confine,
            writes: self.options.writes.clone(),
            interceptors: self.interceptors(),
            playback: self.playback.clone(),
        };
        let tabs = Arc::new(BrowserContext::new(
            self.browser.connection.clone(),
            feed,
            setup,
        ));
        self.browser
            .connection
            .listen(&self.context, Arc::downgrade(&tabs) as Weak<dyn Listener>);
        self.tabs = Some(Arc::clone(&tabs));
        if let Some(playback) = &self.playback {
            playback.start(&tabs);
        }
        self.open_tab(&tabs).await?;
        let ask = || async {
            tabs.ask(&tabs.main_realm().await?, "machine", json!([]))
                .await
        };
        // A replay sets the time zone and the locale, surface by surface.
        self.machine = match self.playback {
            Some(_) => ask().await?,
            None => self.browser.machine.get_or_try_init(ask).await?.clone(),
        };
        Ok(())
    }

    async fn observe(&mut self, css: &[String]) -> Result<Tree> {
        let tabs = self.tabs()?;
        if let Some(playback) = &self.playback {
            playback.catch_up(&tabs).await;
        }
        let (tree, layout) = observe::observe(&tabs, css, &self.sought).await?;
        (self.layout, self.aimed) = (layout, None);
        Ok(tree)
    }

    fn seek(&mut self, sought: Vec<retap_store::Sought>) {
        self.sought = sought;
    }

    async fn aim(&mut self, tree: &Tree, element: usize) -> Result<Aim> {
        let tabs = self.tabs_caught_up().await?;
        self.aimed = Some((
            element,
            tree.elements[element]
                .field
                .as_ref()
                .is_some_and(|field| field.kind == "file"),
        ));
        // A control may be on screen before the script that makes it work has arrived.
        if let Some(script) = tabs.state().network.traffic.awaited_code() {
            return Ok(Aim::Blocked {
                reason: format!("is waiting for {script}"),
            });
        }
        let aim = unless_gone(self.layout.aim(&tabs, tree, element).await)?.unwrap_or(Aim::Stale);
        // A toast or a menu may stay open for as long as the pointer is on it.
        let is_covered =
            matches!(&aim, Aim::Blocked { reason } if reason.starts_with("is covered"));
        if is_covered
            && self
                .parks_pointer_at
                .is_some_and(|moment| moment <= Instant::now())
        {
            self.parks_pointer_at = None;
            tabs.park_pointer().await?;
        }
        Ok(aim)
    }

    fn begin_step(&mut self, step: &Step) {
        let Some(tabs) = &self.tabs else { return };
        let prompt_text = step
            .prompt_text
            .as_deref()
            .map(|text| tabs.feed.recorder.secrets().reveal(text).into_owned());
        let mut state = tabs.state();
        state.prompt_text = prompt_text;
        state.is_signing_in = matches!(step.action, Action::Login { .. });
    }

    async fn has_virtual_list(&mut self) -> bool {
        let (Ok(tabs), Some(main)) = (self.tabs(), self.documents().into_iter().next()) else {
            return false;
        };
        tabs.ask(&main, "hasVirtualList", json!([]))
            .await
            .unwrap_or(false)
    }

    async fn act(&mut self, input: &Input, dialog: DialogAnswer) -> Result<Acted> {
        let tabs = self.tabs_caught_up().await?;
        let aimed = self.aimed.take();
        if self.options.watch {
            self.show_pointer(&tabs, input).await?;
        }
        tabs.begin_input(dialog);
        self.acted_at = Instant::now();
        match input {
            // The step meant to hold something open, and its target may be in there.
            Input::Hover { .. } => self.parks_pointer_at = Some(self.acted_at + HOVER_HELD),
            Input::Tap { .. }
            | Input::LongPress { .. }
            | Input::Drag { .. }
            | Input::Upload { .. } => {
                self.parks_pointer_at = Some(self.acted_at);
            }
            _ => {}
        }
        let acted = match input {
            Input::Launch { reset } => self.launch(&tabs, *reset).await,
            input => match self.send(&tabs, input, aimed).await {
                Err(CallError::Refused(cause)) => Ok(Acted::Refused(cause)),
                other => other.map_err(Error::from),
            },
        };
        let has_missed = matches!(acted, Ok(Acted::Missed));
        if has_missed {
            tabs.state().epoch -= 1;
        }
        if let Some(playback) = &self.playback {
            playback.end_input(&tabs, has_missed);
        }
        acted
    }

    async fn probe(&mut self) -> Result<Probe> {
        let tabs = self.tabs()?;
        self.film_if_slow(&tabs);
        if let Some(playback) = &self.playback {
            playback.pass_wait(&tabs).await;
            playback.call_for_rest(&tabs);
        }
        let busy = idle::probe(&tabs, &self.documents(), self.acted_at).await?;
        self.stirrings = tabs.state().network.traffic.stirrings;
        Ok(Probe {
            sample: IdleSample {
                busy,
                fingerprint: None,
            },
            tree: None,
        })
    }

    async fn has_activity(&mut self) -> bool {
        let (Ok(tabs), Some(main)) = (self.tabs(), self.documents().into_iter().next()) else {
            return false;
        };
        let in_page = tabs
            .ask(&main, "hasStirred", json!([]))
            .await
            .unwrap_or(false);
        in_page || tabs.state().network.traffic.stirrings != self.stirrings
    }

    async fn changed(&mut self, patience: Duration) -> Result<()> {
        let tabs = self.tabs()?;
        self.film_if_slow(&tabs);
        if let Some(playback) = &self.playback
            && playback.hurry(&tabs, self.acted_at).await
        {
            playback
                .let_page_answer(&tabs, &self.documents(), self.acted_at)
                .await?;
            return Ok(());
        }
        let patience = json!([patience.min(MAX_UNWATCHED).as_millis() as u64]);
        unless_gone(
            tabs.ask::<()>(&tabs.main_realm().await?, "changed", patience)
                .await,
        )?;
        Ok(())
    }

    async fn is_unchanged(&mut self) -> bool {
        let (Ok(tabs), documents) = (self.tabs(), self.documents()) else {
            return false;
        };
        // With frames, reading the page again is no slower than asking each of them.
        match (documents.as_slice(), tabs.main_realm().await) {
            ([read], Ok(main)) if *read == main => tabs
                .ask(&main, "isUnchanged", json!([]))
                .await
                .unwrap_or(false),
            _ => false,
        }
    }

    async fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        let tabs = self.tabs_caught_up().await?;
        Ok(camera::pose(&tabs).await?.shoot().await?)
    }

    async fn observe_with_screenshot(&mut self, css: &[String]) -> Result<(Tree, Option<Vec<u8>>)> {
        let tabs = self.tabs()?;
        let pose = camera::pose(&tabs).await?;
        // The tree is of the page as it moves.
        if pose.has_stopped_motion {
            let png = pose.shoot().await?;
            return Ok((self.observe(css).await?, png));
        }
        let (png, tree) = tokio::join!(pose.shoot(), async {
            pose.drawn().await?;
            self.observe(css).await
        });
        Ok((tree?, png?))
    }

    async fn unprompted(&mut self) -> retap_store::Unprompted {
        let Ok(tabs) = self.tabs() else {
            return retap_store::Unprompted::default();
        };
        super::inspect::unprompted(&tabs, &self.layout.documents).await
    }

    async fn inspect(&mut self) -> Result<Option<retap_store::Inspection>> {
        super::inspect::inspect(&*self.tabs()?).await
    }

    async fn session_headers(&mut self, url: &Url) -> Result<Vec<retap_store::Header>> {
        super::inspect::session_headers(&*self.tabs()?, url).await
    }

    async fn close(&mut self) {
        if let Some(tabs) = self.tabs.take() {
            {
                let mut state = tabs.state();
                let bodies = state.network.leave_all();
                tabs.request_bodies(&mut state, bodies);
            }
            tabs.wait_for(Instant::now() + CLOSING_PATIENCE, |state| {
                (state.bodies_under_way == 0).then_some(())
            })
            .await;
            tabs.state().is_closed = true;
            tabs.stirred.notify_waiters();
        }
        let dispose = DisposeContext {
            browser_context_id: self.context.clone(),
        };
        let disposed = self.browser.connection.send(None, dispose);
        if self.browser.is_remote() {
            timeout(CLOSING_PATIENCE, disposed).await.ok();
        }
    }
}
