//! Changes events of a log that is still being recorded, and rebuilds the hash chain.

use super::Unsealed;
use crate::event::{Event, EventKind};
use crate::secrets::Secrets;
use crate::support::{Hash, Result};

impl Unsealed {
    /// Offers each event to `edit`, with its `seq`. Every event keeps its place and its time.
    pub fn amend(
        &mut self,
        secrets: &Secrets,
        mut edit: impl FnMut(u64, &mut EventKind),
    ) -> Result<()> {
        let logged = self.events_since(0)?;
        let ids: Vec<Hash> = logged.iter().map(|logged| logged.id).collect();
        let mut events: Vec<Event> = logged.into_iter().map(|logged| logged.event).collect();
        for event in &mut events {
            edit(event.seq, &mut event.kind);
        }
        self.rewrite_chain(secrets, events, ids)?;
        Ok(())
    }
}
