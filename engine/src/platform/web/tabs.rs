//! Switches between the open tabs, and closes them.

use retap_store::TabChoice;
use retap_store::text::clip;
use tokio::time::Instant;

use super::browser_context::{BrowserContext, State};
use super::commands::{BringToFront, CloseTarget, GetTargetInfo};
use super::connection::{CALL_TIMEOUT, CallError};
use super::input::Outcome;
use super::protocol::TargetInfo;
use super::realm::unless_gone;
use super::reveal;
use crate::driver::InputOutcome;
use crate::screen::patterns;

const MAX_LISTED_TABS: usize = 20;
const MAX_SHOWN_CHARACTERS: usize = 200;

impl BrowserContext {
    /// Drives the one tab that matches from now on. The inner error lists the open tabs.
    pub async fn switch_tab(&self, choice: &TabChoice) -> Result<Result<(), String>, CallError> {
        let tabs = self.describe_tabs().await?;
        let problem = match self.matching_tabs(choice, &tabs)[..] {
            [only] => {
                self.drive(&only.target_id);
                return Ok(Ok(()));
            }
            [] => format!("{choice} is not open"),
            _ => format!("{choice} could be any of several"),
        };
        Ok(Err(format!(
            "{problem}; the open tabs are {}",
            self.list(&tabs)
        )))
    }

    /// Closes the driven tab. The one that was driven before it takes over.
    pub async fn close_tab(&self) -> Outcome {
        let target = self.tab()?.target;
        if self.state().tabs.len() == 1 {
            return Ok(InputOutcome::Refused(
                "the only open tab cannot be closed".into(),
            ));
        }
        let close = CloseTarget {
            target_id: target.clone(),
        };
        self.connection.send(None, close).await?;
        let has_closed = |state: &State| state.is_closed || !state.is_main_frame(&target);
        if !self
            .wait_until(Instant::now() + CALL_TIMEOUT, has_closed)
            .await
        {
            return Ok(InputOutcome::Refused("the tab did not close".into()));
        }
        self.drive(&self.tab()?.target);
        Ok(InputOutcome::Done)
    }

    fn drive(&self, target: &str) {
        let mut state = self.state();
        let turn = state.next_turn();
        if let Some(tab) = state.tabs.iter_mut().find(|tab| tab.target == target) {
            tab.turn = turn;
            self.connection.post(Some(&tab.session), BringToFront {});
        }
    }

    /// The tabs in the order they opened. The browser answers even for one whose page is busy.
    async fn describe_tabs(&self) -> Result<Vec<TargetInfo>, CallError> {
        let tabs = self.state().tabs.clone();
        let mut descriptions = Vec::new();
        for tab in tabs {
            let reply = self.connection.send(
                None,
                GetTargetInfo {
                    target_id: tab.target,
                },
            );
            if let Some(described) = unless_gone(reply.await)? {
                descriptions.push(described.target_info);
            }
        }
        Ok(descriptions)
    }

    fn matching_tabs<'a>(&self, choice: &TabChoice, tabs: &'a [TargetInfo]) -> Vec<&'a TargetInfo> {
        let secrets = self.feed.recorder.secrets();
        let mut tabs = tabs.iter();
        match choice {
            TabChoice::Index(index @ 0..) => Vec::from_iter(tabs.nth(*index as usize)),
            TabChoice::Index(index) => {
                Vec::from_iter(tabs.nth_back(index.unsigned_abs() as usize - 1))
            }
            TabChoice::Title(title) => {
                let title = reveal::pattern(&secrets, title);
                // Otherwise "Orders" could not be chosen while "Orders archive" is open.
                let whole: Vec<_> = tabs
                    .clone()
                    .filter(|tab| patterns::equals(&title, &tab.title))
                    .collect();
                if !whole.is_empty() {
                    return whole;
                }
                tabs.filter(|tab| patterns::contains(&title, &tab.title))
                    .collect()
            }
            TabChoice::Url(url) => {
                let url = reveal::pattern(&secrets, url);
                tabs.filter(|tab| patterns::matches_url(&url, &tab.url))
                    .collect()
            }
        }
    }

    fn list(&self, tabs: &[TargetInfo]) -> String {
        let mut secrets = self.feed.recorder.secrets();
        let mut entries = Vec::new();
        for (index, tab) in tabs.iter().enumerate().take(MAX_LISTED_TABS) {
            // Secrets are redacted first, since one that is cut in two would no longer be found.
            let url = secrets.scrub_url(&tab.url);
            let url = clip(&secrets.redact_text(&url), MAX_SHOWN_CHARACTERS);
            let title = clip(&secrets.redact_text(&tab.title), MAX_SHOWN_CHARACTERS);
            entries.push(format!("{index}: {title:?} at {url}"));
        }
        entries.join(", ")
    }
}
