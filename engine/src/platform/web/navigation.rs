//! Opening pages, reloading them and going back.

use retap_store::{DialogAnswer, Error, FailureCode, Result, Size};
use tokio::time::Instant;
use url::Url;

use super::ChromiumDriver;
use super::commands::{
    ClearCookies, ClearOriginData, CloseTarget, CreateTarget, GetFrameTree, GetHistory, Navigate,
    NavigateToHistoryEntry, Reload, StopLoading, Window,
};
use super::connection::{CALL_TIMEOUT, CallError};
use super::protocol::History;
use super::tabs::BrowserContext;
use crate::driver::Acted;

/// The height of a window's tab strip and address bar.
const TOOLBARS: u32 = 88;

impl ChromiumDriver {
    pub(super) async fn open_tab(&self, tabs: &BrowserContext) -> Result<(), CallError> {
        let Size { width, height } = tabs.setup.viewport;
        let window = Window {
            new_window: true,
            width,
            height: height + TOOLBARS,
        };
        let blank = CreateTarget {
            url: "about:blank",
            browser_context_id: self.context.clone(),
            window: self.options.watch.then_some(window),
        };
        tabs.connection.send(None, blank).await?;
        tabs.wait_for(Instant::now() + CALL_TIMEOUT, |state| {
            (state.is_closed || state.tabs.last().is_some_and(|tab| !tab.has_crashed)).then_some(())
        })
        .await;
        // The browser would begin a navigation before the renderer has been set up, which then reports none of it.
        tabs.connection
            .send(Some(&tabs.tab()?.session), GetFrameTree {})
            .await
            .map(drop)
    }

    /// Goes to the start page in the first tab, or in a new one if that has crashed.
    pub(super) async fn launch(&self, tabs: &BrowserContext, reset: bool) -> Result<Acted> {
        let old = tabs.state().tabs.clone();
        let keeps_first = !reset && old.first().is_some_and(|tab| !tab.has_crashed);
        for tab in &old[usize::from(keeps_first)..] {
            let target_id = tab.target.clone();
            tabs.connection.post(None, CloseTarget { target_id });
        }
        tabs.wait_for(Instant::now() + CALL_TIMEOUT, |state| {
            (state.tabs.len() <= usize::from(keeps_first) || state.is_closed).then_some(())
        })
        .await;
        if !keeps_first {
            self.open_tab(tabs).await?;
        }
        if reset {
            let session = tabs.tab()?.session;
            let everything = ClearOriginData {
                origin: self.start_url.origin().ascii_serialization(),
                storage_types: "all",
            };
            tabs.connection.send(Some(&session), everything).await?;
            let cookies = ClearCookies {
                browser_context_id: self.context.clone(),
            };
            tabs.connection.send(None, cookies).await?;
        }
        match self.navigate(tabs, &self.start_url, true).await? {
            Acted::Refused(cause) => Err(Error::environment(FailureCode::TargetUnreachable, cause)
                .hint("check the URL, and that the app is running")),
            acted => Ok(acted),
        }
    }

    /// `afresh` loads the document even if only the fragment differs.
    pub(super) async fn navigate(
        &self,
        tabs: &BrowserContext,
        url: &Url,
        afresh: bool,
    ) -> Result<Acted, CallError> {
        let session = tabs.tab()?.session;
        let cause = match tabs
            .connection
            .send(
                Some(&session),
                Navigate {
                    url: url.to_string(),
                },
            )
            .await
        {
            // An error status with an empty body is still the app's answer.
            Ok(done)
                if done.error_text.is_empty()
                    || done.is_download
                    || done.error_text.contains("HTTP_RESPONSE_CODE") =>
            {
                return if afresh && done.loader_id.is_empty() {
                    self.reload(tabs).await
                } else {
                    Ok(Acted::Done)
                };
            }
            // The step chose to stay on the page.
            Ok(failed)
                if failed.error_text.contains("ABORTED")
                    && tabs.state().dialog == DialogAnswer::Dismiss
                    && !self.options.confine =>
            {
                return Ok(Acted::Done);
            }
            Ok(failed) if failed.error_text.contains("ABORTED") && self.options.confine => {
                "it leads to another origin".into()
            }
            Ok(failed) => failed.error_text,
            Err(CallError::TimedOut) => {
                tabs.connection.post(Some(&session), StopLoading {});
                format!("no answer within {} s", CALL_TIMEOUT.as_secs())
            }
            Err(error) => return Err(tabs.explain(error)),
        };
        Ok(Acted::Refused(format!("cannot open {url}: {cause}")))
    }

    pub(super) async fn reload(&self, tabs: &BrowserContext) -> Result<Acted, CallError> {
        let session = tabs.announce_navigation()?;
        tabs.connection.send(Some(&session), Reload {}).await?;
        Ok(Acted::Done)
    }

    /// Goes back in the tab's history, or closes a tab that has none.
    pub(super) async fn back(&self, tabs: &BrowserContext) -> Result<Acted, CallError> {
        let tab = tabs.tab()?;
        let History {
            current_index,
            entries,
        } = tabs
            .connection
            .send(Some(&tab.session), GetHistory {})
            .await?;
        let previous = current_index
            .checked_sub(1)
            .and_then(|index| entries.get(index))
            .filter(|entry| entry.url != "about:blank");
        let is_first_tab = tabs.state().tabs.len() == 1;
        if previous.is_none() && is_first_tab {
            return Ok(Acted::Refused("there is no page to go back to".into()));
        }
        let session = tabs.announce_navigation()?;
        match previous {
            Some(entry) => {
                let go_back = NavigateToHistoryEntry { entry_id: entry.id };
                tabs.connection.send(Some(&session), go_back).await?
            }
            None => {
                let target_id = tab.target;
                tabs.connection
                    .send(None, CloseTarget { target_id })
                    .await?
            }
        };
        Ok(Acted::Done)
    }
}
