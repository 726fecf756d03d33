//! Asks what only a browser can tell about a page: flaws in its markup, and what it did by itself.

use futures_util::future::join_all;
use retap_store::{Inspection, Result, Unprompted};
use serde_json::json;
use tokio::time::timeout;

use super::browser_context::BrowserContext;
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
    let mut all = Unprompted {
        writes: std::mem::take(&mut context.state().unprompted_writes),
        ..Unprompted::default()
    };
    for (position, answer) in answers.into_iter().enumerate() {
        let Ok(Ok(part)) = answer else { continue };
        let origin = documents[position].origin;
        all.texts.extend(part.texts);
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
