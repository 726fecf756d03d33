//! Scrolls virtual lists to a target that is not drawn yet.

use retap_store::{FailureCode, Input, Locator, Tree};
use tokio::time::{Duration, Instant};

use super::Halt;
use super::actions::Attempt;
use crate::screen::locate::{self, Need};

/// The target gets this long to come by itself.
const SEARCH_AFTER: Duration = Duration::from_millis(300);
/// Enough for tens of thousands of rows.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);

impl Attempt<'_> {
    pub(super) async fn search_lists_for(
        &mut self,
        target: &Locator,
        need: Need,
    ) -> Result<(), Halt> {
        let is_shown = |tree: &Tree| locate::resolve(target, tree, need).is_some();
        self.search_lists(target, is_shown).await
    }

    /// Whether it was found is for the step to say, after its usual wait.
    pub(super) async fn search_lists(
        &mut self,
        target: &Locator,
        is_shown: impl Fn(&Tree) -> bool + Send,
    ) -> Result<(), Halt> {
        let texts = texts_of(target);
        if !self.may_search_lists || texts.is_empty() || is_shown(&self.stage.current().await?.tree)
        {
            return Ok(());
        }
        self.may_search_lists = false;
        if !self.stage.driver.has_virtual_list().await {
            return Ok(());
        }
        let waiting_ends = Instant::now() + SEARCH_AFTER;
        while self.stage.look_again(waiting_ends).await? {
            if is_shown(&self.stage.current().await?.tree) {
                return self.settle(false).await;
            }
        }
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        while !is_shown(&self.stage.current().await?.tree) && Instant::now() < deadline {
            let texts = texts.clone();
            match self.send(Input::SeekInLists { texts }, None).await {
                Err(Halt::Failed(failure)) if failure.code == FailureCode::ActionFailed => break,
                outcome => outcome?,
            }
        }
        Ok(())
    }
}

/// The words that the row with the target must show. Its scope may be the list itself, which does not show its name.
fn texts_of(target: &Locator) -> Vec<String> {
    let query = match target {
        Locator::Phrase(text) => return vec![text.clone()],
        Locator::Layout(_) => return Vec::new(),
        Locator::Query(query) => query,
    };
    let own = [&query.label, &query.text, &query.id, &query.after];
    let mut texts: Vec<String> = own.into_iter().flatten().cloned().collect();
    if let Some(Locator::Query(row)) = &query.within {
        texts.extend(row.text.clone());
    }
    texts
}
