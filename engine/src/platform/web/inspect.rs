//! Asks what only a browser can tell about a page: flaws in its markup, what it did by itself, and its cookies.

use cookie::Cookie;
use futures_util::future::join_all;
use retap_store::{Header, Inspection, Result, Unprompted};
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::browser_context::BrowserContext;
use super::commands::GetCookies;
use super::observe::{Document, FRAME_TIMEOUT, shifted};
use super::realm::unless_gone;

/// Looks for flaws in the page's markup. Returns `None` if the page was left first.
pub(super) async fn inspect(context: &BrowserContext) -> Result<Option<Inspection>> {
    let main = context.main_realm().await?;
    let inspection = context.call(&main, "inspect", json!([])).await;
    Ok(unless_gone(inspection)?)
}

/// Gathers what the tab's document and its frames did by themselves. A document that has gone adds nothing.
pub(super) async fn unprompted(context: &BrowserContext, documents: &[Document]) -> Unprompted {
    let calls = documents.iter().map(|document| {
        let call = context.call::<Unprompted>(&document.realm, "unprompted", json!([]));
        timeout(FRAME_TIMEOUT, call)
    });
    let answers = join_all(calls).await;
    let mut all = Unprompted::default();
    for (position, answer) in answers.into_iter().enumerate() {
        let Ok(Ok(part)) = answer else { continue };
        let origin = documents[position].origin;
        all.texts.extend(part.texts);
        all.writes.extend(part.writes);
        for bounds in part.moving {
            all.moving.push(shifted(bounds, origin));
        }
        for mut image in part.images {
            image.bounds = shifted(image.bounds, origin);
            all.images.push(image);
        }
        let is_main_document = position == 0;
        all.address |= part.address && is_main_document;
        all.random |= part.random;
    }
    all
}

/// The `Cookie` header that the browser would send to this URL, if any.
pub(super) async fn session_headers(context: &BrowserContext, url: &Url) -> Result<Vec<Header>> {
    let session = context.tab()?.session;
    let command = GetCookies {
        urls: vec![url.to_string()],
    };
    let reply = context.connection.send(Some(&session), command).await?;
    if reply.cookies.is_empty() {
        return Ok(Vec::new());
    }
    let pairs: Vec<String> = reply
        .cookies
        .into_iter()
        .map(|cookie| Cookie::new(cookie.name, cookie.value).to_string())
        .collect();
    Ok(vec![Header("Cookie".into(), pairs.join("; "))])
}
