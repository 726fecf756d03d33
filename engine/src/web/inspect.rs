//! What only a browser can tell about a page: flaws in its markup, and the cookies that a link would carry.

use retap_store::{Header, Inspection, Result, Unprompted};
use serde_json::json;
use url::Url;

use super::commands::GetCookies;
use super::realm::unless_gone;
use super::tabs::Tabs;

pub(super) async fn inspect(tabs: &Tabs) -> Result<Option<Inspection>> {
    Ok(unless_gone(
        tabs.ask(&tabs.main_realm().await?, "inspect", json!([]))
            .await,
    )?)
}

pub(super) async fn unprompted(tabs: &Tabs) -> Result<Unprompted> {
    let realm = tabs.main_realm().await?;
    Ok(tabs.ask(&realm, "unprompted", json!([])).await?)
}

pub(super) async fn session_headers(tabs: &Tabs, url: &Url) -> Result<Vec<Header>> {
    let session = tabs.tab()?.session;
    let urls = vec![url.to_string()];
    let reply = tabs.connection.send(Some(&session), GetCookies { urls });
    let cookies = reply.await?.cookies;
    let pairs: Vec<String> = cookies
        .iter()
        .map(|cookie| format!("{}={}", cookie.name, cookie.value))
        .collect();
    Ok(Vec::from_iter(
        (!pairs.is_empty()).then(|| Header("Cookie".into(), pairs.join("; "))),
    ))
}
