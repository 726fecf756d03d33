//! Waits for a surface to stop changing, and then reads it.

use retap_store::{EventKind, IdleSample, Result, Tree};
use tokio::time::{Duration, Instant, sleep_until};
use tracing::{debug, trace};

use super::surface::SurfaceState;
use crate::driver::Probe;

/// The most times that one wait reads a screen that keeps changing while it is read.
const MAX_READINGS: usize = 3;

/// How a round of sampling ended.
struct Sampled {
    /// What was still changing at the deadline. It is empty if the surface became idle.
    still_changing: Vec<String>,
    /// The screen, if the driver read it for a sample and it has not changed since.
    tree: Option<Tree>,
}

impl SurfaceState {
    /// Waits until idle, then observes. Returns what was still changing if the time ran out.
    pub async fn settle(&mut self, timeout: Duration) -> Result<Vec<String>> {
        let mut deadline = Instant::now() + timeout;
        let mut readings = 0;
        self.latest = None;
        loop {
            let sampled = self.sample_until_idle(deadline).await?;
            self.last_idle_seq = self.feed.recorder.length();
            let (tree, screenshot) = match sampled.tree {
                Some(tree) => (tree, None),
                None => self.driver.observe_with_screenshot(&self.selectors).await?,
            };
            if self.unwanted_cover(&tree).is_some() {
                self.uncover(tree).await?;
                deadline = Instant::now() + timeout;
                continue;
            }
            readings += 1;
            // A screen that changed while it was read is in a state that no replay would stop on.
            let may_read_again = sampled.still_changing.is_empty() && readings < MAX_READINGS;
            if may_read_again && self.driver.has_activity().await {
                debug!(readings, "the app became busy while the screen was read");
                continue;
            }
            self.log_unprompted().await?;
            self.record_transients(&tree)?;
            self.record_observation(tree, None)?;
            self.cached_screenshot = screenshot;
            return Ok(sampled.still_changing);
        }
    }

    /// Waits for what earlier waits have left out, and for idle again if that had an effect after all.
    pub async fn finish_skipped_waits(&mut self) -> Result<()> {
        if self.driver.finish_skipped_waits().await {
            self.settle(self.driver.idle_policy().timeout).await?;
        }
        Ok(())
    }

    async fn sample_until_idle(&mut self, deadline: Instant) -> Result<Sampled> {
        let policy = self.driver.idle_policy();
        let started_at = Instant::now();
        let mut previous: Option<IdleSample> = None;
        let mut latest_tree = None;
        let mut samples = 0;
        let mut stable_samples = 0;
        let still_changing = loop {
            let sampled_at = Instant::now();
            let Probe { sample, tree } = self.driver.probe().await?;
            self.append(EventKind::Idle(sample.clone()))?;
            samples += 1;
            if let Some(tree) = &tree
                && self.driver.cover().is_none()
            {
                self.transients.sample(tree);
            }

            let is_unchanged =
                previous.is_some_and(|previous| previous.fingerprint == sample.fingerprint);
            if !sample.busy.is_empty() {
                stable_samples = 0;
            } else if is_unchanged {
                stable_samples += 1;
            } else {
                stable_samples = 1;
            }
            if tree.is_some() || !is_unchanged {
                latest_tree = tree;
            }
            // What is busy may be named by a URL, so only the count is logged.
            trace!(busy = sample.busy.len(), is_unchanged, "took a sample");

            if stable_samples >= policy.stable_samples {
                break Vec::new();
            }
            // A slow device must not run out of time before it has given enough samples to judge by.
            if Instant::now() >= deadline && samples >= policy.stable_samples {
                break what_is_changing(sample);
            }
            previous = Some(sample);
            sleep_until(deadline.min(sampled_at + policy.interval)).await;
        };
        debug!(
            is_idle = still_changing.is_empty(),
            samples,
            waited_ms = started_at.elapsed().as_millis(),
            "waited for idle"
        );
        Ok(Sampled {
            still_changing,
            tree: latest_tree,
        })
    }
}

fn what_is_changing(sample: IdleSample) -> Vec<String> {
    if sample.busy.is_empty() {
        vec!["the layout".into()]
    } else {
        sample.busy
    }
}
