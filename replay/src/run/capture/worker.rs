//! Follows the tests of one worker, and gives each attempt at a test a recording.
//!
//! Outside a test, as in a plain script, a recording lasts for as long as one of its browser contexts is open.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use retap_engine::platform::web::capture::{
    Call, ClientBrowser, ClientCommand, ClientInput, Message, Notice,
};
use retap_engine::support::Context;
use retap_store::{BrowserOptions, CapturedTest, Error, Result, TestOutcome};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;
use tracing::debug;

use super::collector::Collector;
use super::recording::Recording;

/// The video gets the frames between two screens once a step has taken this long.
const SCREENCAST_DELAY: Duration = Duration::from_millis(450);
/// After a pause this long, the log is brought up to date. An agent's session may end by being killed.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(2);
/// An agent may leave a page that moves open for hours.
const MAX_SCREENCAST_TIME: Duration = Duration::from_secs(30);

/// A tab of the client, with all that the client has set it up with. It may outlast a test.
pub(super) struct ClientTab {
    pub id: String,
    pub browser: Arc<ClientBrowser>,
    pub context: String,
    pub is_popup: bool,
    pub options: BrowserOptions,
    /// The commands for the settings that `options` cannot hold.
    pub setup: Vec<ClientCommand>,
    pub init_scripts: Vec<String>,
    /// The client has acted on it.
    pub is_used: bool,
}

pub(super) struct Worker {
    context: Context,
    collector: Arc<Collector>,
    /// The name of a recording that belongs to no test.
    name: String,
    test: Option<CapturedTest>,
    recording: Option<Recording>,
    /// Why the test under way has no recording, if it has none.
    problem: Option<String>,
    /// Why the browser that the worker started last cannot be recorded.
    other_browser: Option<String>,
    tabs: Vec<ClientTab>,
}

impl Worker {
    pub fn new(context: &Context, collector: &Arc<Collector>, name: String) -> Self {
        Self {
            context: context.clone(),
            collector: Arc::clone(collector),
            name,
            test: None,
            recording: None,
            problem: None,
            other_browser: None,
            tabs: Vec::new(),
        }
    }

    /// Deals with the messages in order, until the worker's processes have gone.
    pub async fn run(mut self, mut messages: UnboundedReceiver<Message>) {
        let mut has_run_tests = false;
        while let Some(mut message) = self.next_message(&mut messages).await {
            has_run_tests |= self.test.is_some();
            // The message lives to the end of the loop, since the client goes on when it is dropped.
            let notice = mem::replace(&mut message.notice, Notice::BrowserExited);
            if let Err(error) = self.handle(notice, &message).await {
                debug!(code = %error.code, "a recording is given up");
                self.problem = Some(error.message.clone());
                if let Some(recording) = self.recording.take() {
                    recording.abandon(&error).await;
                }
            }
        }
        let outcome = if self.test.is_some() {
            TestOutcome::Interrupted
        } else {
            TestOutcome::Passed
        };
        if !has_run_tests {
            self.problem = self.problem.take().or(self.other_browser.take());
        }
        self.end_recording(outcome, None).await;
    }

    /// Waits for the next message, and uses a pause of the client for what need not hold it up.
    async fn next_message(&mut self, messages: &mut UnboundedReceiver<Message>) -> Option<Message> {
        let Some(recording) = &mut self.recording else {
            return messages.recv().await;
        };
        if let Ok(message) = timeout(SCREENCAST_DELAY, messages.recv()).await {
            return message;
        }
        recording.start_screencast();
        if let Ok(message) = timeout(CHECKPOINT_DELAY, messages.recv()).await {
            return message;
        }
        // A failure here comes again when the run is sealed.
        recording.checkpoint().await.ok();
        if let Ok(message) = timeout(MAX_SCREENCAST_TIME, messages.recv()).await {
            return message;
        }
        recording.stop_screencast();
        messages.recv().await
    }

    async fn handle(&mut self, notice: Notice, message: &Message) -> Result<()> {
        let tab = message.tab.as_str();
        match notice {
            Notice::Hello { .. } => {}
            Notice::TestBegan { test } => {
                self.end_recording(TestOutcome::Passed, None).await;
                self.test = Some(test);
            }
            Notice::TestEnded { outcome, error } => self.end_recording(outcome, error).await,
            Notice::Exited { code } if self.test.is_none() && code != 0 => {
                let error = format!("{} exited with code {code}", self.name);
                self.end_recording(TestOutcome::Failed, Some(error)).await;
            }
            Notice::Exited { .. } => {}
            Notice::GaveUp => {
                let reason = "retap took too long to answer, so the process went on without it";
                let problem = format!("{}: {reason}; its later tests have no runs", self.name);
                self.collector.add_problem(problem);
                return Err(Error::internal(reason));
            }
            Notice::Unrecorded { reason } => self.other_browser = Some(reason),
            Notice::Unrepeatable { reason } => {
                if let Some(recording) = &mut self.recording {
                    recording.note_unrepeatable(&reason)?;
                }
            }
            Notice::TabOpened { context, is_popup } => {
                self.add_tab(message, context, is_popup).await?;
            }
            Notice::TabClosing { call } => self.close_tab(tab, call).await?,
            Notice::ContextClosing { context } => {
                self.close_contexts(|tab| tab.context == context).await?;
            }
            Notice::BrowserClosing | Notice::BrowserExited => {
                if let Some(browser) = &message.browser {
                    self.close_contexts(|tab| Arc::ptr_eq(&tab.browser, browser))
                        .await?;
                }
            }
            Notice::CookiesSet { context, cookies } => {
                if let Some(recording) = &self.recording {
                    recording.log_cookies(context.as_deref(), &cookies);
                }
            }
            Notice::Screenshot => {
                if let Some(recording) = &mut self.recording {
                    recording.make_way_for_screenshot().await;
                }
            }
            Notice::ScriptEnded { has_failed } => {
                if let Some(recording) = &mut self.recording {
                    recording.end_script(tab, has_failed)?;
                }
            }
            notice => self.handle_for_tab(notice, tab).await?,
        }
        Ok(())
    }

    async fn handle_for_tab(&mut self, notice: Notice, id: &str) -> Result<()> {
        let Some(position) = self.tabs.iter().position(|tab| tab.id == id) else {
            return Ok(());
        };
        let tab = &mut self.tabs[position];
        match &notice {
            Notice::InitScript { source } => {
                tab.init_scripts.push(source.clone());
                if let Some(recording) = &mut self.recording {
                    recording.log_init_scripts(tab)?;
                }
                return Ok(());
            }
            Notice::Command { command, .. } if command.input() == ClientInput::Setting => {
                command.apply_to(&mut tab.options);
                if command.is_beyond_options() {
                    tab.setup.push(command.clone());
                }
                if !tab.is_used {
                    return Ok(());
                }
            }
            _ => {}
        }
        self.watch_context_of(position).await?;
        let tab = &mut self.tabs[position];
        if let Some(recording) = &mut self.recording {
            recording.follow(tab, notice).await?;
        }
        tab.is_used = true;
        Ok(())
    }

    async fn add_tab(&mut self, message: &Message, context: String, is_popup: bool) -> Result<()> {
        let Some(browser) = message.browser.clone() else {
            return Ok(());
        };
        self.other_browser = None;
        let is_between_contexts = self.recording.as_ref().is_some_and(Recording::is_closed);
        if self.test.is_none() && is_between_contexts {
            self.end_recording(TestOutcome::Passed, None).await;
        }
        self.tabs.push(ClientTab {
            id: message.tab.clone(),
            browser,
            context,
            is_popup,
            options: BrowserOptions::default(),
            setup: Vec::new(),
            init_scripts: Vec::new(),
            is_used: false,
        });
        self.watch_context_of(self.tabs.len() - 1).await
    }

    /// Makes sure that there is a recording, and that it has each tab of this one's context.
    async fn watch_context_of(&mut self, position: usize) -> Result<()> {
        if self.problem.is_some() {
            return Ok(());
        }
        let tab = &self.tabs[position];
        let recording = match self.recording.take() {
            Some(recording) => recording,
            None => {
                let name = self.test.as_ref().map(CapturedTest::name);
                let name = name.unwrap_or_else(|| self.name.clone());
                Recording::start(&self.context, name, tab.browser.build().await?)?
            }
        };
        let recording = self.recording.insert(recording);
        for sibling in &self.tabs {
            if sibling.context == tab.context {
                recording.watch(sibling).await?;
            }
        }
        Ok(())
    }

    async fn close_tab(&mut self, id: &str, call: Option<Call>) -> Result<()> {
        let Some(position) = self.tabs.iter().position(|tab| tab.id == id) else {
            return Ok(());
        };
        let tab = self.tabs.remove(position);
        match &mut self.recording {
            Some(recording) => recording.close_tab(&tab, call).await,
            None => Ok(()),
        }
    }

    async fn close_contexts(&mut self, is_closing: impl Fn(&ClientTab) -> bool) -> Result<()> {
        let closing: Vec<ClientTab> = self.tabs.extract_if(.., |tab| is_closing(tab)).collect();
        if let Some(recording) = &mut self.recording {
            for tab in closing {
                recording.close_context(&tab.context).await?;
            }
        }
        Ok(())
    }

    async fn end_recording(&mut self, outcome: TestOutcome, error: Option<String>) {
        let mut problem = self.problem.take();
        if self.test.is_some() && outcome != TestOutcome::Skipped {
            problem = problem.or(self.other_browser.clone());
        }
        let mut test = self.test.take().unwrap_or_else(|| CapturedTest {
            title: self.name.clone(),
            ..CapturedTest::default()
        });
        test.outcome = outcome;
        let Some(mut recording) = self.recording.take() else {
            if let Some(reason) = problem {
                self.collector.add_unrecorded(test.name(), reason);
            }
            return;
        };
        match recording.end(&test, error).await {
            Ok(()) => self.collector.seal(recording, test),
            Err(error) => {
                recording.abandon(&error).await;
                self.collector.add_unrecorded(test.name(), error.message);
            }
        }
    }
}
