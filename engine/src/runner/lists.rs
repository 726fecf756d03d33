//! Scrolls virtual lists to a target that is not drawn yet.

use retap_store::{FailureCode, Input, Locator, TextPattern, Tree};
use tokio::time::{Duration, Instant};
use tracing::debug;

use super::Halt;
use super::attempt::Attempt;
use crate::screen::locate::{self, IntendedUse};

/// How long the target gets to appear by itself before the search starts.
const SEARCH_DELAY: Duration = Duration::from_millis(300);
/// The limit for a search, which is enough for tens of thousands of rows.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);

impl Attempt<'_> {
    /// Scrolls virtual lists until the locator matches an element.
    pub(super) async fn search_lists_for(
        &mut self,
        target: &Locator,
        need: IntendedUse,
    ) -> Result<(), Halt> {
        let is_shown = |tree: &Tree| locate::resolve(target, tree, need).is_some();
        self.search_lists(target, is_shown).await
    }

    /// Scrolls virtual lists until `is_shown` holds.
    ///
    /// A search that finds nothing is no failure. The step reports that after its usual wait.
    pub(super) async fn search_lists(
        &mut self,
        target: &Locator,
        is_shown: impl Fn(&Tree) -> bool + Send,
    ) -> Result<(), Halt> {
        let texts = row_texts(target);
        if !self.may_search_lists || texts.is_empty() {
            return Ok(());
        }
        let observation = self.surface.current().await?;
        if is_shown(&observation.tree) {
            return Ok(());
        }
        self.may_search_lists = false;
        if !self.surface.driver.has_virtual_list().await {
            return Ok(());
        }

        let search_starts_at = Instant::now() + SEARCH_DELAY;
        while self.surface.observe_after_change(search_starts_at).await? {
            let observation = self.surface.current().await?;
            if is_shown(&observation.tree) {
                return self.settle().await;
            }
        }

        debug!("scrolling virtual lists to look for the target");
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        loop {
            let observation = self.surface.current().await?;
            if is_shown(&observation.tree) || Instant::now() >= deadline {
                return Ok(());
            }
            let seek = Input::SeekInLists {
                texts: texts.clone(),
            };
            match self.send(seek, None).await {
                Ok(()) => {}
                // The driver refuses the input once it has nowhere left to look.
                Err(Halt::Failed(failure)) if failure.code == FailureCode::ActionFailed => {
                    return Ok(());
                }
                Err(halt) => return Err(halt),
            }
        }
    }
}

/// Returns the texts that the row with the target must show.
///
/// Only the text of the locator's scope counts, not its name. The scope may be the list itself,
/// which does not show its name.
fn row_texts(target: &Locator) -> Vec<String> {
    let query = match target {
        Locator::Phrase(text) => return vec![text.clone()],
        Locator::Layout(_) => return Vec::new(),
        Locator::Query(query) => query,
    };
    let own_texts = query
        .plain_names()
        .chain(query.id.as_deref())
        .chain(query.after.as_deref());
    let mut texts: Vec<String> = own_texts.map(str::to_owned).collect();
    if let Some(Locator::Phrase(text)) = &query.has {
        texts.push(text.clone());
    }
    if let Some(Locator::Query(row)) = &query.within {
        if let Some(TextPattern::Text(text)) = &row.text {
            texts.push(text.clone());
        }
        if let Some(Locator::Phrase(text)) = &row.has {
            texts.push(text.clone());
        }
    }
    texts
}
