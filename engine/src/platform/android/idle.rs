//! Turns layouts and frame counts into idle samples.

use std::time::Duration;

use retap_store::{Hash, IdleSample, Tree};
use tokio::time::Instant;

use super::{Idle, IdleStrategy};
use crate::driver::IdlePolicy;

/// The longest transition. Frames that go on for longer over one layout are a spinner or a video.
const LONGEST_TRANSITION: Duration = Duration::from_secs(1);

impl Idle {
    pub(super) fn policy(self) -> IdlePolicy {
        let timeout = Duration::from_millis(self.timeout_ms.get());
        let mut stable_samples = self.stable_polls.get();
        // Counters are cheap to read, so `frameStats` counts as TapHound does, for which the first
        // sample is a change.
        if self.strategy == IdleStrategy::FrameStats {
            stable_samples = stable_samples.saturating_add(1);
        }
        IdlePolicy {
            stable_samples: stable_samples.max(2),
            interval: Duration::from_millis(self.poll_interval_ms.get()),
            timeout,
            load_timeout: timeout,
        }
    }
}

pub(super) fn frame_sample(frames: u64) -> IdleSample {
    IdleSample {
        busy: Vec::new(),
        fingerprint: Some(Hash::of(&frames.to_le_bytes())),
    }
}

/// Makes samples from layouts, and ignores the frames of animations that never end.
#[derive(Default)]
pub(super) struct LayoutSampler {
    previous: Option<SampledLayout>,
}

#[derive(Clone, Copy)]
struct SampledLayout {
    hash: Hash,
    first_seen: Instant,
    /// The latest frame count that counted as a change.
    frames: Option<u64>,
}

impl LayoutSampler {
    /// Takes a sample. The `hybrid` strategy gives `frames`, so that a fade or a ripple over an
    /// unchanged layout is a change too.
    pub fn sample(&mut self, tree: &Tree, frames: Option<u64>, now: Instant) -> IdleSample {
        let hash = Hash::of(&serde_json::to_vec(tree).unwrap_or_default());
        let has_cursor = tree
            .elements
            .iter()
            .any(|element| element.focused && element.editable);
        let mut layout = SampledLayout {
            hash,
            first_seen: now,
            frames,
        };
        if let Some(previous) = self.previous
            && previous.hash == hash
        {
            layout.first_seen = previous.first_seen;
            let may_animate_forever = has_cursor || now > previous.first_seen + LONGEST_TRANSITION;
            if may_animate_forever {
                layout.frames = previous.frames;
            }
        }
        self.previous = Some(layout);
        let fingerprint = Hash::of(format!("{hash} {:?}", layout.frames).as_bytes());
        IdleSample {
            busy: Vec::new(),
            fingerprint: Some(fingerprint),
        }
    }
}

#[cfg(test)]
mod tests {
    use retap_store::Element;

    use super::*;

    #[test]
    fn frames_count_as_change_during_a_transition_but_not_for_a_spinner_or_a_cursor() {
        let changes = |tree: Tree| {
            let mut sampler = LayoutSampler::default();
            let start = Instant::now();
            let samples = [0, 200, 900, 1100, 1300]
                .map(|ms| sampler.sample(&tree, Some(ms), start + Duration::from_millis(ms)));
            samples
                .windows(2)
                .map(|pair| pair[0] != pair[1])
                .collect::<Vec<_>>()
        };
        assert_eq!(changes(Tree::default()), [true, true, false, false]);
        let field = Element {
            focused: true,
            editable: true,
            ..Element::default()
        };
        assert_eq!(
            changes(Tree {
                elements: vec![field],
                ..Tree::default()
            }),
            [false; 4]
        );
    }
}
