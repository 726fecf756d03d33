//! Gives a context the cookies and local storage that it starts with, and reads them back after a sign-in.
//!
//! The browser lets only a page of an origin reach that origin's storage. So a tab of its own visits each origin, and
//! gets an empty page in place of the network. Nothing of that tab is logged.

use std::path::Path;

use jiff::Timestamp;
use retap_store::{
    Error, FailureCode, OriginStorage, Result, StorageState, StoredCookie, StoredItem, files,
};
use serde_json::value::RawValue;
use tokio::time::Instant;
use url::Url;

use super::browser_context::{BrowserContext, State};
use super::commands::{
    CloseTarget, CreateTarget, EnableFetch, FulfillRequest, GetAllCookies, GetStorageItems,
    GetTargetInfo, HeaderEntry, Navigate, RequestPattern, RequestStage, Resume, SetCookies,
    SetStorageItem, StorageId,
};
use super::connection::{CALL_TIMEOUT, CallError};
use super::protocol::{Attached, RequestPaused, parse};
use super::realm::unless_gone;
use crate::support::http;

const MAX_FILE_BYTES: u64 = 4 << 20;
const WRITE_AGAIN: &str = "write it again with Playwright's `context.storageState({path})`";

/// The tab that fills the local storage.
#[derive(Default)]
pub(super) enum StorageTab {
    #[default]
    Absent,
    Expected,
    Open {
        session: String,
    },
}

/// Reads a file in Playwright's format. An error never quotes the file's content.
pub fn read_storage_state(path: &Path) -> Result<StorageState> {
    let invalid = |reason: String| {
        let message = format!("cannot use the storage state {}: {reason}", path.display());
        Error::input(FailureCode::ConfigInvalid, message).hint(WRITE_AGAIN)
    };
    let text = files::read_text(path, MAX_FILE_BYTES)?;
    let mut state: StorageState = serde_json::from_str(&text).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        invalid(format!(
            "it is not in Playwright's format at line {line}, column {column}"
        ))
    })?;
    for storage in &mut state.origins {
        let url = http::parse_url(&storage.origin).map_err(|error| invalid(error.message))?;
        storage.origin = url.origin().ascii_serialization();
    }
    let now = Timestamp::now().as_second() as f64;
    state.cookies.retain(|cookie| !has_expired(cookie, now));
    Ok(state)
}

fn has_expired(cookie: &StoredCookie, now: f64) -> bool {
    cookie
        .expires
        .is_some_and(|expires| (0.0..=now).contains(&expires))
}

/// Whether the state has a cookie or local storage for the app at this URL.
pub fn has_state_for(state: &StorageState, url: &Url) -> bool {
    let host = format!(".{}", url.host_str().unwrap_or_default());
    let origin = url.origin().ascii_serialization();
    let is_for_host = |cookie: &StoredCookie| {
        host.ends_with(&format!(".{}", cookie.domain.trim_start_matches('.')))
    };
    state.cookies.iter().any(is_for_host)
        || state.origins.iter().any(|storage| storage.origin == origin)
}

fn local_storage_of(origin: &str) -> StorageId {
    StorageId {
        storage_key: format!("{origin}/"),
        is_local_storage: true,
    }
}

impl BrowserContext {
    pub async fn restore_storage(&self, storage: &StorageState, context_id: &str) -> Result<()> {
        match self.try_to_restore(storage, context_id).await {
            Err(CallError::Refused(reason)) => {
                let message = format!("the browser refused the storage state: {reason}");
                Err(Error::input(FailureCode::ConfigInvalid, message).hint(WRITE_AGAIN))
            }
            outcome => Ok(outcome?),
        }
    }

    async fn try_to_restore(
        &self,
        storage: &StorageState,
        context_id: &str,
    ) -> Result<(), CallError> {
        if !storage.cookies.is_empty() {
            let set_cookies = SetCookies {
                cookies: storage.cookies.clone(),
                browser_context_id: context_id.to_owned(),
            };
            self.connection.send(None, set_cookies).await?;
        }
        if storage.origins.is_empty() {
            return Ok(());
        }
        self.state().storage_tab = StorageTab::Expected;
        let blank = CreateTarget {
            url: "about:blank",
            browser_context_id: context_id.to_owned(),
            window: None,
        };
        let target_id = self.connection.send(None, blank).await?.target_id;
        let filled = self.fill_local_storage(&storage.origins).await;
        self.connection
            .send(None, CloseTarget { target_id })
            .await?;
        self.state().storage_tab = StorageTab::Absent;
        filled
    }

    async fn fill_local_storage(&self, origins: &[OriginStorage]) -> Result<(), CallError> {
        let opened = self.wait_for(Instant::now() + CALL_TIMEOUT, |state| {
            match &state.storage_tab {
                StorageTab::Open { session } => Some(session.clone()),
                _ => None,
            }
        });
        let session = opened.await.ok_or(CallError::TimedOut)?;
        let session = Some(session.as_str());
        let pause_everything = EnableFetch {
            patterns: vec![RequestPattern {
                resource_type: None,
                request_stage: RequestStage::Request,
            }],
            handle_auth_requests: false,
        };
        self.connection.send(session, pause_everything).await?;
        self.connection.send(session, Resume {}).await?;
        for storage in origins {
            // A recording may come from anyone, so its origins are checked here too.
            let url = http::parse_url(&storage.origin)
                .map_err(|error| CallError::Refused(error.message))?
                .into();
            self.connection.send(session, Navigate { url }).await?;
            for item in &storage.local_storage {
                let set_item = SetStorageItem {
                    storage_id: local_storage_of(&storage.origin),
                    key: item.name.clone(),
                    value: item.value.clone(),
                };
                self.connection.send(session, set_item).await?;
            }
        }
        Ok(())
    }

    /// Handles an event if it concerns the tab that fills the local storage, and says whether it did.
    pub fn handle_for_storage_tab(
        &self,
        state: &mut State,
        session: &str,
        method: &str,
        params: &RawValue,
    ) -> serde_json::Result<bool> {
        match &state.storage_tab {
            StorageTab::Expected if method == "Target.attachedToTarget" => {
                let attached: Attached = parse(params)?;
                if attached.target_info.kind != "page" {
                    return Ok(false);
                }
                let session = attached.session_id;
                state.storage_tab = StorageTab::Open { session };
                Ok(true)
            }
            StorageTab::Open { session: own } if own == session => {
                if method == "Fetch.requestPaused" {
                    let paused: RequestPaused = parse(params)?;
                    self.connection.post(Some(session), empty_page(paused));
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Reads all cookies, and the local storage of the driven tab's page and of its frames on the app's origins.
    pub async fn read_storage(&self, context_id: &str) -> Result<StorageState, CallError> {
        let browser_context_id = context_id.to_owned();
        let get_cookies = GetAllCookies { browser_context_id };
        let mut storage = StorageState {
            cookies: self.connection.send(None, get_cookies).await?.cookies,
            ..StorageState::default()
        };
        let tab = self.tab()?;
        let target_id = tab.target;
        let page = self.connection.send(None, GetTargetInfo { target_id });
        let mut origins = self.setup.access.origins.clone();
        if let Ok(url) = http::parse_url(&page.await?.target_info.url)
            && !origins.contains(&url.origin())
        {
            origins.push(url.origin());
        }
        for origin in origins {
            let origin = origin.ascii_serialization();
            let storage_id = local_storage_of(&origin);
            let get_items = GetStorageItems { storage_id };
            // The browser refuses an origin of which the tab shows no document.
            let items = unless_gone(self.connection.send(Some(&tab.session), get_items).await)?;
            let mut local_storage = Vec::new();
            for (name, value) in items.unwrap_or_default().entries {
                local_storage.push(StoredItem { name, value });
            }
            if !local_storage.is_empty() {
                storage.origins.push(OriginStorage {
                    origin,
                    local_storage,
                });
            }
        }
        Ok(storage)
    }
}

fn empty_page(paused: RequestPaused) -> FulfillRequest {
    FulfillRequest {
        request_id: paused.request_id,
        response_code: 200,
        response_phrase: "OK",
        response_headers: vec![HeaderEntry {
            name: "content-type".into(),
            value: "text/html".into(),
        }],
        body: String::new(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read(text: &str) -> Result<StorageState> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("auth.json");
        fs::write(&path, text).unwrap();
        read_storage_state(&path)
    }

    #[test]
    fn a_file_loses_its_expired_cookies_and_may_have_a_byte_order_mark() {
        let cookies = r#"{"cookies": [
            {"name": "old", "value": "1", "domain": "other.test", "path": "/", "expires": 1000.5},
            {"name": "sid", "value": "2", "domain": ".app.test", "path": "/", "expires": -1}]}"#;
        let state = read(&format!("\u{feff}{}", cookies.replace('\n', "\r\n"))).unwrap();
        let is_for = |url| has_state_for(&state, &Url::parse(url).unwrap());
        assert!(is_for("https://shop.app.test/"));
        assert!(!is_for("https://other.test/"));
        assert!(!is_for("https://myapp.test/"));
    }

    #[test]
    fn an_error_does_not_quote_the_file() {
        let error = read(r#"{"cookies": "sid=kq7Zp2vX9mW4"}"#).unwrap_err();
        assert!(error.message.contains("line 1"), "{error}");
        assert!(!error.message.contains("kq7Z"), "{error}");
    }
}
