//! Takes secrets out of what was recorded before they were known, and links the chain anew.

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

/// A file that says that the surface's video shows a secret.
pub(super) fn revealing_mark(folder: &Path, surface: SurfaceId) -> PathBuf {
    folder.join(format!("video-{surface}.revealing"))
}

/// One pass over the blobs of a log.
struct Pass<'a> {
    store: &'a Unsealed,
    secrets: &'a Secrets,
    /// From each blob that has been read to the one that takes its place, which is mostly itself.
    redacted: HashMap<Hash, Hash>,
    /// The tree that each surface showed last, if it has lost a secret in this pass.
    changed_trees: HashMap<SurfaceId, Hash>,
}

impl Unsealed {
    /// `suspects` are the placeholders of secrets that the page may have made itself. Says whether the log changed.
    pub fn redact(&mut self, secrets: &Secrets, suspects: &[String]) -> Result<bool> {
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
        if pass.has_page_made_any(suspects, &events)? {
            for event in &mut events {
                if let EventKind::Surface(surface) = &mut event.kind
                    && !surface.crypto_seed.is_empty()
                {
                    surface.crypto_seed = Hash(rand::random()).to_string();
                }
            }
        }
        let mut batch = sled::Batch::default();
        let mut head = Hash::default();
        for (mut event, id) in events.into_iter().zip(ids) {
            event.prev = head;
            let record = secrets.redact_encoded(chain::encode(&event)?);
            head = Hash::of(&record);
            if head != id {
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
        self.take_stock()?;
        Ok(true)
    }

    pub fn mark_video_revealing(&self, surface: SurfaceId) -> Result<()> {
        fs::write(revealing_mark(self.folder(), surface), b"")
            .while_trying("write in", self.folder())
    }

    /// Nothing says where a secret is in a frame between two screens, so such a video is made again of the screens alone.
    pub(super) fn remake_revealing_videos(&self, end_ms: u64) -> Result<()> {
        for surface in 0..self.tally.surfaces as SurfaceId {
            let mark = revealing_mark(self.folder(), surface);
            if !mark.exists() {
                continue;
            }
            let path = self.video_path(surface);
            if path.exists() {
                fs::remove_file(&path).while_trying("remove", &path)?;
            }
            fs::remove_dir_all(path.with_extension("frames")).ok();
            if let Some(mut track) = Track::start(&path) {
                for event in self.events_since(0)? {
                    if let EventKind::Screen(screen) = &event.kind
                        && let (Some(screenshot), Some(at_ms)) =
                            (screen.screenshot, screen.video_ms)
                        && event.surface == Some(surface)
                    {
                        track.push(at_ms, Frame::Settled(self.blob(screenshot)?));
                    }
                }
                track.finish(end_ms);
            }
            fs::remove_file(&mark).while_trying("remove", &mark)?;
        }
        Ok(())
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
            body => match body.network_body_mut() {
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
            self.store.mark_video_revealing(surface)?;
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

    /// Whether the page sent one of these secrets without having been given it.
    fn has_page_made_any(&self, suspects: &[String], events: &[Event]) -> Result<bool> {
        if suspects.is_empty() {
            return Ok(false);
        }
        let Ok(searcher) = AhoCorasick::new(suspects) else {
            return Ok(true);
        };
        let mut first_given = vec![u64::MAX; suspects.len()];
        let mut first_sent = vec![u64::MAX; suspects.len()];
        let mut asked_at = HashMap::new();
        for event in events {
            // A response is logged once its body has been read, which may be after the page has used it.
            let (firsts, seq) = match &event.kind {
                EventKind::Signal(Signal::Request(request)) => {
                    asked_at.insert((event.surface, request.request), event.seq);
                    (&mut first_sent, event.seq)
                }
                EventKind::Signal(Signal::Message(message))
                    if message.direction == MessageDirection::Sent =>
                {
                    (&mut first_sent, event.seq)
                }
                EventKind::Signal(Signal::Response(response)) => {
                    let seq = asked_at.get(&(event.surface, response.request));
                    (&mut first_given, seq.copied().unwrap_or(event.seq))
                }
                EventKind::Signal(Signal::Message(_))
                | EventKind::Started(_)
                | EventKind::Step { .. } => (&mut first_given, event.seq),
                _ => continue,
            };
            let record = self.secrets.redact_encoded(chain::encode(event)?);
            let body = event
                .kind
                .network_body()
                .map(|hash| self.store.blob(hash))
                .transpose()?;
            for bytes in [record, body.unwrap_or_default()] {
                for found in searcher.find_overlapping_iter(&bytes) {
                    let first = &mut firsts[found.pattern().as_usize()];
                    *first = seq.min(*first);
                }
            }
        }
        Ok(first_given
            .iter()
            .zip(&first_sent)
            .any(|(given, sent)| given >= sent))
    }
}
