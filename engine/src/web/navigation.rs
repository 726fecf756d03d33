//! Opening pages, reloading them and going back.

use retap_store::{Error, Result, Size};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use super::WebDriver;
use super::connection::{CALL_TIMEOUT, CallError};
use super::protocol::{History, Navigated};
use super::tabs::Tabs;
use crate::Acted;

/// The height of a window's tab strip and address bar.
const TOOLBARS: u32 = 88;

impl WebDriver {
    pub(super) async fn open_tab(&self, tabs: &Tabs) -> Result<(), CallError> {
        let mut blank = json!({ "url": "about:blank", "browserContextId": self.context });
        if self.options.watch {
            let Size { width, height } = tabs.setup.viewport;
            (blank["newWindow"], blank["width"], blank["height"]) =
                (true.into(), width.into(), (height + TOOLBARS).into());
        }
        tabs.connection
            .call::<IgnoredAny>(None, "Target.createTarget", blank)
            .await?;
        tabs.wait_for(Instant::now() + CALL_TIMEOUT, |state| {
            (state.is_closed || state.tabs.last().is_some_and(|tab| !tab.has_crashed)).then_some(())
        })
        .await;
        // The browser would begin a navigation before the renderer has been set up, which then reports none of it.
        tabs.connection
            .call::<IgnoredAny>(Some(&tabs.tab()?.session), "Page.getFrameTree", json!({}))
            .await
            .map(drop)
    }

    /// Goes to the start page in the first tab, or in a new one if that has crashed.
    pub(super) async fn launch(&self, tabs: &Tabs, reset: bool) -> Result<Acted> {
        let old = tabs.state().tabs.clone();
        let keeps_first = !reset && old.first().is_some_and(|tab| !tab.has_crashed);
        for tab in &old[usize::from(keeps_first)..] {
            tabs.connection.tell(
                None,
                "Target.closeTarget",
                json!({ "targetId": tab.target }),
            );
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
            let everything = json!({ "origin": self.start_url.origin().ascii_serialization(), "storageTypes": "all" });
            tabs.connection
                .call::<IgnoredAny>(Some(&session), "Storage.clearDataForOrigin", everything)
                .await?;
            tabs.connection
                .call::<IgnoredAny>(
                    None,
                    "Storage.clearCookies",
                    json!({ "browserContextId": self.context }),
                )
                .await?;
        }
        match self.navigate(tabs, &self.start_url, true).await? {
            Acted::Refused(cause) => Err(Error::environment("TARGET_UNREACHABLE", cause)
                .hint("check the URL, and that the app is running")),
            acted => Ok(acted),
        }
    }

    /// `afresh` loads the document even if only the fragment differs.
    pub(super) async fn navigate(
        &self,
        tabs: &Tabs,
        url: &Url,
        afresh: bool,
    ) -> Result<Acted, CallError> {
        let session = tabs.tab()?.session;
        let cause = match tabs
            .connection
            .call::<Navigated>(Some(&session), "Page.navigate", json!({ "url": url }))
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
            Ok(failed) if failed.error_text.contains("ABORTED") && self.options.confine => {
                "it leads to another origin".into()
            }
            Ok(failed) => failed.error_text,
            Err(CallError::TimedOut) => {
                tabs.connection
                    .tell(Some(&session), "Page.stopLoading", json!({}));
                format!("no answer within {} s", CALL_TIMEOUT.as_secs())
            }
            Err(error) => return Err(tabs.explain(error)),
        };
        Ok(Acted::Refused(format!("cannot open {url}: {cause}")))
    }

    pub(super) async fn reload(&self, tabs: &Tabs) -> Result<Acted, CallError> {
        let session = tabs.announce_navigation()?;
        tabs.connection
            .call::<IgnoredAny>(Some(&session), "Page.reload", json!({}))
            .await?;
        Ok(Acted::Done)
    }

    /// Goes back in the tab's history, or closes a tab that has none.
    pub(super) async fn back(&self, tabs: &Tabs) -> Result<Acted, CallError> {
        let tab = tabs.tab()?;
        let History {
            current_index,
            entries,
        } = tabs
            .connection
            .call(Some(&tab.session), "Page.getNavigationHistory", json!({}))
            .await?;
        let previous = current_index
            .checked_sub(1)
            .and_then(|index| entries.get(index))
            .filter(|entry| entry.url != "about:blank");
        let is_first_tab = tabs.state().tabs.len() == 1;
        let going = match previous {
            None if is_first_tab => {
                return Ok(Acted::Refused("there is no page to go back to".into()));
            }
            None => (
                None,
                "Target.closeTarget",
                json!({ "targetId": tab.target }),
            ),
            Some(entry) => (
                Some(tab.session.as_str()),
                "Page.navigateToHistoryEntry",
                json!({ "entryId": entry.id }),
            ),
        };
        tabs.announce_navigation()?;
        tabs.connection
            .call::<IgnoredAny>(going.0, going.1, going.2)
            .await?;
        Ok(Acted::Done)
    }
}
