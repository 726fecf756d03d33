//! Asks each document of the latest observation which gestures its elements wait for.

use serde_json::json;
use tokio::time::timeout;

use super::browser_context::BrowserContext;
use super::observe::{FRAME_TIMEOUT, Layout};
use crate::screen::affordance::{Affordance, AffordanceKind};

/// A document that has gone, or does not answer, offers nothing.
pub(super) async fn of(context: &BrowserContext, layout: &Layout) -> Vec<Affordance> {
    let mut all = Vec::new();
    for (position, document) in layout.documents.iter().enumerate() {
        let call = context.call::<Vec<Affordance>>(&document.realm, "affordances", json!([]));
        let Ok(Ok(offers)) = timeout(FRAME_TIMEOUT, call).await else {
            continue;
        };
        let tree_indexes = layout.elements_of(position);
        let in_tree = |offer| with_tree_indexes(offer, &tree_indexes);
        all.extend(offers.into_iter().filter_map(in_tree));
    }
    all
}

/// Replaces the indexes into one document's snapshot with indexes into the whole tree.
fn with_tree_indexes(mut offer: Affordance, tree_indexes: &[usize]) -> Option<Affordance> {
    offer.element = *tree_indexes.get(offer.element)?;
    if let AffordanceKind::Drag { to } = &mut offer.kind {
        *to = *tree_indexes.get(*to)?;
    }
    Some(offer)
}
