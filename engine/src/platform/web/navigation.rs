//! Opens pages, reloads them and goes back.

use retap_store::{DialogAnswer, Error, FailureCode, Result};
use tokio::time::Instant;
use url::Url;

use super::ChromiumDriver;
use super::browser_context::{BrowserContext, State};
use super::commands::{
    ClearCookies, ClearOriginData, CloseTarget, CreateTarget, GetFrameTree, GetHistory, Navigate,
    NavigateToHistoryEntry, Reload, StopLoading,
};
use super::connection::{CALL_TIMEOUT, CallError};
use super::input::Outcome;
use super::protocol::{History, HistoryEntry, Navigated};
use super::warm_contexts::leave_process;
use crate::driver::InputOutcome;

impl ChromiumDriver {
    /// Opens a blank tab, and waits until it has been set up.
    pub(super) async fn open_tab(&self, context: &BrowserContext) -> Result<(), CallError> {
        let mut blank = CreateTarget {
            url: "about:blank",
            browser_context_id: self.context_id.clone(),
            window: None,
        };
        if self.watch {
            blank.window = Some(context.setup.settings.window());
        }
        let created = context.connection.send(None, blank).await?;
        let is_attached =
            |state: &State| state.is_closed || state.is_main_frame(&created.target_id);
        context
            .wait_until(Instant::now() + CALL_TIMEOUT, is_attached)
            .await;
        // This round trip waits for the renderer to be set up. The browser would otherwise begin a navigation
        // before that, and the renderer would report none of it.
        let session = context.tab()?.session;
        context
            .connection
            .send(Some(&session), GetFrameTree {})
            .await?;
        Ok(())
    }

    /// Goes to the start page in the first tab, or in a new one after a crash or for a reset.
    pub(super) async fn launch(
        &self,
        context: &BrowserContext,
        reset: bool,
    ) -> Result<InputOutcome> {
        let old_tabs = context.state().tabs.clone();
        let keeps_first = !reset && old_tabs.first().is_some_and(|tab| !tab.has_crashed);
        let kept_count = if keeps_first { 1 } else { 0 };
        for tab in &old_tabs[kept_count..] {
            if self.is_warm && !tab.has_crashed {
                // The tab may hang, so its answer is not waited for.
                drop(leave_process(&context.connection, &tab.session));
            }
            let target_id = tab.target.clone();
            context.connection.post(None, CloseTarget { target_id });
        }
        let have_closed = |state: &State| state.tabs.len() <= kept_count || state.is_closed;
        context
            .wait_until(Instant::now() + CALL_TIMEOUT, have_closed)
            .await;
        if !keeps_first {
            self.open_tab(context).await?;
        }
        if reset {
            self.clear_storage(context).await?;
            self.restore_storage(context).await?;
        }
        match self.navigate(context, &self.start_url, true).await? {
            InputOutcome::Refused(cause) => {
                let hint = hint_for(&cause);
                Err(Error::environment(FailureCode::TargetUnreachable, cause).hint(hint))
            }
            acted => Ok(acted),
        }
    }

    /// Clears the data of the app's origin, and the cookies of every origin.
    pub(super) async fn clear_storage(&self, context: &BrowserContext) -> Result<(), CallError> {
        let session = context.tab()?.session;
        let clear_data = ClearOriginData {
            origin: self.start_url.origin().ascii_serialization(),
            storage_types: "all",
        };
        context.connection.send(Some(&session), clear_data).await?;
        let clear_cookies = ClearCookies {
            browser_context_id: self.context_id.clone(),
        };
        context.connection.send(None, clear_cookies).await?;
        Ok(())
    }

    /// Goes to a URL. With `always_loads`, the document is loaded even if only the fragment differs.
    pub(super) async fn navigate(
        &self,
        context: &BrowserContext,
        url: &Url,
        always_loads: bool,
    ) -> Outcome {
        let refused =
            |cause: &str| Ok(InputOutcome::Refused(format!("cannot open {url}: {cause}")));
        let session = context.tab()?.session;
        let command = Navigate {
            url: url.to_string(),
        };
        let navigated = match context.connection.send(Some(&session), command).await {
            Ok(navigated) => navigated,
            Err(CallError::TimedOut) => {
                context.connection.post(Some(&session), StopLoading {});
                return refused(&format!("no answer within {} s", CALL_TIMEOUT.as_secs()));
            }
            Err(error) => return Err(context.diagnose(error)),
        };

        if has_reached_app(&navigated) {
            let is_same_document = navigated.loader_id.is_empty();
            if always_loads && is_same_document {
                return self.reload(context).await;
            }
            return Ok(InputOutcome::Done);
        }
        if navigated.error_text.contains("ABORTED") {
            if self.confine {
                return refused("it leads to another origin");
            }
            // The step chose to stay on the page.
            if context.state().dialog_answer == DialogAnswer::Dismiss {
                return Ok(InputOutcome::Done);
            }
        }
        refused(&navigated.error_text)
    }

    pub(super) async fn reload(&self, context: &BrowserContext) -> Outcome {
        let session = context.announce_navigation()?;
        context.connection.send(Some(&session), Reload {}).await?;
        Ok(InputOutcome::Done)
    }

    /// Goes back in the tab's history, or closes a tab that has none.
    pub(super) async fn back(&self, context: &BrowserContext) -> Outcome {
        let connection = &context.connection;
        let tab = context.tab()?;
        let history = connection.send(Some(&tab.session), GetHistory {}).await?;
        let previous = previous_entry(&history);
        let is_only_tab = context.state().tabs.len() == 1;
        if previous.is_none() && is_only_tab {
            return Ok(InputOutcome::Refused(
                "there is no page to go back to".into(),
            ));
        }
        let session = context.announce_navigation()?;
        if let Some(entry) = previous {
            let go_back = NavigateToHistoryEntry { entry_id: entry.id };
            connection.send(Some(&session), go_back).await?;
        } else {
            let target_id = tab.target;
            connection.send(None, CloseTarget { target_id }).await?;
        }
        Ok(InputOutcome::Done)
    }
}

/// What to do about a start page that did not open.
fn hint_for(cause: &str) -> &'static str {
    if cause.contains("ERR_CERT_") {
        "if the app's certificate is self-signed, set `ignoreHTTPSErrors: true` under `browser`"
    } else if cause.contains("ERR_INVALID_AUTH_CREDENTIALS") {
        "the app asks for HTTP authentication; set `httpCredentials` under `browser`"
    } else {
        "check the URL, and that the app is running"
    }
}

/// Whether the app answered a navigation. A download is an answer, and so is an error status with an empty body.
pub(super) fn has_reached_app(navigated: &Navigated) -> bool {
    navigated.error_text.is_empty()
        || navigated.is_download
        || navigated.error_text.contains("HTTP_RESPONSE_CODE")
}

/// The page before the current one. The blank page with which a tab opens does not count.
fn previous_entry(history: &History) -> Option<&HistoryEntry> {
    let index = history.current_index.checked_sub(1)?;
    let entry = history.entries.get(index);
    entry.filter(|entry| entry.url != "about:blank")
}
