//! What only a browser can tell about a page: flaws in its markup, and the cookies that a link would carry.

use futures_util::future::join_all;
use retap_store::{Header, Inspection, Result, Unprompted};
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::commands::GetCookies;
use super::observe::{Document, FRAME_PATIENCE, shifted};
use super::realm::unless_gone;
use super::tabs::BrowserContext;

pub(super) async fn inspect(tabs: &BrowserContext) -> Result<Option<Inspection>> {
    Ok(unless_gone(
        tabs.ask(&tabs.main_realm().await?, "inspect", json!([]))
            .await,
    )?)
}

/// Gathers it from the tab's document and its frames. One that has gone has taken its evidence along.
pub(super) async fn unprompted(tabs: &BrowserContext, documents: &[Document]) -> Unprompted {
    let questions = documents.iter().map(|document| {
        let question = tabs.ask::<Unprompted>(&document.realm, "unprompted", json!([]));
        timeout(FRAME_PATIENCE, question)
    });
    let mut all = Unprompted::default();
    for (position, answer) in join_all(questions).await.into_iter().enumerate() {
        let Ok(Ok(mut part)) = answer else { continue };
        let origin = documents[position].origin;
        let images = part.images.iter_mut().map(|image| &mut image.bounds);
        for bounds in part.moving.iter_mut().chain(images) {
            *bounds = shifted(*bounds, origin);
        }
        all.texts.extend(part.texts);
        all.writes.extend(part.writes);
        all.moving.extend(part.moving);
        all.images.extend(part.images);
        all.address |= part.address && position == 0;
        all.random |= part.random;
    }
    all
}

pub(super) async fn session_headers(tabs: &BrowserContext, url: &Url) -> Result<Vec<Header>> {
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
