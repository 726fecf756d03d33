//! Redacts secrets from what was recorded before they were known, and rebuilds the hash chain.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;

use super::Unsealed;
use crate::event::{Event, EventKind, Fallback, MessageDirection, Signal, SurfaceId, Tree};
use crate::log::chain;
use crate::secrets::{Secrets, masks};
use crate::support::{Error, Hash, IoContext, Result};
use crate::video::{Frame, Track};

/// The path of the marker file that says that the surface's video shows a secret.
pub(super) fn secret_marker_path(folder: &Path, surface: SurfaceId) -> PathBuf {
    folder.join(format!("video-{surface}.revealing"))
}

/// One pass over the blobs of a log.
struct Pass<'a> {
    store: &'a Unsealed,
    secrets: &'a Secrets,
    /// Maps each blob that has been read to its redacted version, which is usually the same blob.
    redacted: HashMap<Hash, Hash>,
    /// The tree that each surface showed last, if this pass redacted a visible secret from it.
    changed_trees: HashMap<SurfaceId, Hash>,
}

impl Unsealed {
    /// Redacts the whole log and returns whether it changed.
    ///
    /// `newly_sent` holds the placeholders of secrets that the page may have generated itself. If
    /// it did, the `crypto` seeds are replaced, because a seed would generate the secret again.
    pub fn redact(&mut self, secrets: &Secrets, newly_sent: &[String]) -> Result<bool> {
        let logged = self.events_since(0)?;
        let ids: Vec<Hash> = logged.iter().map(|logged| logged.id).collect();
        let mut events: Vec<Event> = logged.into_iter().map(|logged| logged.event).collect();
        let mut pass = Pass {
            store: self,
            secrets,
            redacted: HashMap::new(),
            changed_trees: HashMap::new(),
        };
        for event in &mut events {
            pass.redact_blobs_of(event)?;
        }
        if pass.has_page_generated_any(newly_sent, &events)? {
            replace_crypto_seeds(&mut events);
        }
        self.rewrite_chain(secrets, events, ids)
    }

    /// Encodes the events again without secrets, and stores those whose id differs from `old_ids`.
    pub(super) fn rewrite_chain(
        &mut self,
        secrets: &Secrets,
        events: Vec<Event>,
        old_ids: Vec<Hash>,
    ) -> Result<bool> {
        let mut batch = sled::Batch::default();
        let mut head = Hash::default();
        for (mut event, old_id) in events.into_iter().zip(old_ids) {
            event.prev = head;
            let record = secrets.redact_encoded(chain::encode(&event)?);
            head = Hash::of(&record);
            if head != old_id {
                batch.insert(&event.seq.to_be_bytes(), record);
            }
        }
        if head == self.head {
            return Ok(false);
        }
        self.log
            .write(|log| log.apply_batch(batch))
            .while_trying("redact the log", self.folder())?;
        self.flush()?;
        self.recount()?;
        Ok(true)
    }

    pub fn mark_video_as_showing_secret(&self, surface: SurfaceId) -> Result<()> {
        fs::write(secret_marker_path(self.folder(), surface), b"")
            .while_trying("write in", self.folder())
    }

    /// Rebuilds each video that shows a secret from the masked screenshots alone. The frames
    /// between two screens cannot be masked, because no tree says where the secret is in them.
    pub(super) fn remake_videos_that_show_secrets(&self, end_ms: u64) -> Result<()> {
        for surface in 0..self.tally.surfaces as SurfaceId {
            let marker = secret_marker_path(self.folder(), surface);
            if !marker.exists() {
                continue;
            }
            self.remake_video(surface, end_ms)?;
            fs::remove_file(&marker).while_trying("remove", &marker)?;
        }
        Ok(())
    }

    fn remake_video(&self, surface: SurfaceId, end_ms: u64) -> Result<()> {
        let path = self.video_path(surface);
        if path.exists() {
            fs::remove_file(&path).while_trying("remove", &path)?;
        }
        fs::remove_dir_all(path.with_extension("frames")).ok();
        let Some(mut track) = Track::start(&path) else {
            return Ok(());
        };
        for event in self.events_since(0)? {
            if event.surface == Some(surface)
                && let EventKind::Screen(screen) = &event.kind
                && let Some(screenshot) = screen.screenshot
                && let Some(at_ms) = screen.video_ms
            {
                track.push(at_ms, Frame::Settled(self.blob(screenshot)?));
            }
        }
        track.finish(end_ms);
        Ok(())
    }
}

fn replace_crypto_seeds(events: &mut [Event]) {
    for event in events {
        if let EventKind::Surface(surface) = &mut event.kind
            && !surface.crypto_seed.is_empty()
        {
            surface.crypto_seed = Hash(rand::random()).to_string();
        }
    }
}

impl Pass<'_> {
    fn redact_blobs_of(&mut self, event: &mut Event) -> Result<()> {
        let surface = event.surface.unwrap_or_default();
        match &mut event.kind {
            EventKind::Observation { tree } => self.redact_tree(surface, tree),
            EventKind::Screen(screen) => {
                self.redact_tree(surface, &mut screen.tree)?;
                self.mask(surface, &mut screen.screenshot)
            }
            EventKind::Picture { screenshot }
            | EventKind::Fallback(Fallback { screenshot, .. }) => self.mask(surface, screenshot),
            other => match other.network_body_mut() {
                Some(hash) => self.redact_body(hash),
                None => Ok(()),
            },
        }
    }

    fn redact_body(&mut self, hash: &mut Hash) -> Result<()> {
        if !self.redacted.contains_key(hash) {
            let redacted = match self.secrets.redact_bytes(&self.store.blob(*hash)?) {
                Cow::Borrowed(_) => *hash,
                Cow::Owned(bytes) => self.store.put_blob(&bytes)?,
            };
            self.redacted.insert(*hash, redacted);
        }
        *hash = self.redacted[hash];
        Ok(())
    }

    fn redact_tree(&mut self, surface: SurfaceId, hash: &mut Hash) -> Result<()> {
        if !self.redacted.contains_key(hash) {
            let bytes = self.store.blob(*hash)?;
            let mut redacted = *hash;
            if self.secrets.occur_in(&bytes) {
                redacted = self.store.put_blob(&self.secrets.redact_encoded(bytes))?;
            }
            self.redacted.insert(*hash, redacted);
        }
        let redacted = self.redacted[hash];
        self.changed_trees.remove(&surface);
        if redacted != *hash && !masks::places(&self.tree(redacted)?).is_empty() {
            self.changed_trees.insert(surface, redacted);
            self.store.mark_video_as_showing_secret(surface)?;
        }
        *hash = redacted;
        Ok(())
    }

    fn mask(&self, surface: SurfaceId, screenshot: &mut Option<Hash>) -> Result<()> {
        if let (Some(&tree), Some(png)) = (self.changed_trees.get(&surface), *screenshot) {
            let masked = masks::apply(self.store.blob(png)?, &self.tree(tree)?);
            *screenshot = masked.map(|png| self.store.put_blob(&png)).transpose()?;
        }
        Ok(())
    }

    fn tree(&self, hash: Hash) -> Result<Tree> {
        chain::decode(&self.store.blob(hash)?)
            .map_err(|error| Error::internal(format!("blob {hash} is no tree: {error}")))
    }

    /// Whether the page sent one of these secrets before it had received it.
    fn has_page_generated_any(&self, placeholders: &[String], events: &[Event]) -> Result<bool> {
        if placeholders.is_empty() {
            return Ok(false);
        }
        let Ok(searcher) = AhoCorasick::new(placeholders) else {
            return Ok(true);
        };
        // For each placeholder, the `seq` at which it first travelled in that direction.
        let mut first_received = vec![u64::MAX; placeholders.len()];
        let mut first_sent = vec![u64::MAX; placeholders.len()];
        let mut request_seqs = HashMap::new();
        for event in events {
            let mut seq = event.seq;
            let first_seqs = match &event.kind {
                EventKind::Signal(Signal::Request(request)) => {
                    request_seqs.insert((event.surface, request.request), seq);
                    &mut first_sent
                }
                EventKind::Signal(Signal::Message(message))
                    if message.direction == MessageDirection::Sent =>
                {
                    &mut first_sent
                }
                EventKind::Signal(Signal::Response(response)) => {
                    // A response is logged once its body has been read, which may be after the page
                    // has used it. So it counts from the time of its request.
                    if let Some(&request_seq) = request_seqs.get(&(event.surface, response.request))
                    {
                        seq = request_seq;
                    }
                    &mut first_received
                }
                EventKind::Signal(Signal::Message(_))
                | EventKind::Started(_)
                | EventKind::Step { .. } => &mut first_received,
                _ => continue,
            };
            for index in self.placeholders_in(event, &searcher)? {
                first_seqs[index] = first_seqs[index].min(seq);
            }
        }
        let mut pairs = first_received.iter().zip(&first_sent);
        Ok(pairs.any(|(received, sent)| received >= sent))
    }

    /// The indexes of the searcher's patterns that occur in the redacted event or in its network body.
    fn placeholders_in(&self, event: &Event, searcher: &AhoCorasick) -> Result<Vec<usize>> {
        let record = self.secrets.redact_encoded(chain::encode(event)?);
        let body = match event.kind.network_body() {
            Some(hash) => self.store.blob(hash)?,
            None => Vec::new(),
        };
        let mut indexes = Vec::new();
        for bytes in [record, body] {
            for found in searcher.find_overlapping_iter(&bytes) {
                indexes.push(found.pattern().as_usize());
            }
        }
        Ok(indexes)
    }
}
