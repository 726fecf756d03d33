//! Turns layouts and frame counts into idle samples.

use std::time::Duration;

use retap_store::{Hash, IdleSample, Tree};
use tokio::time::Instant;

use super::{Idle, IdleStrategy};
use crate::driver::IdlePolicy;

/// Frames that go on for longer than this over one layout are a spinner or a video, not a transition.
const LONGEST_TRANSITION: Duration = Duration::from_secs(1);

impl Idle {
    pub(super) fn policy(self) -> IdlePolicy {
        let timeout = Duration::from_millis(self.timeout_ms.get());
        // Counters are cheap, so `frameStats` keeps TapHound's count, in which the first sample is a change.
        let first = u32::from(self.strategy == IdleStrategy::FrameStats);
        IdlePolicy {
            stable_samples: self.stable_polls.get().saturating_add(first).max(2),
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

/// The layout that samples have shown since some moment, and the frame count that still counts towards it.
#[derive(Default)]
pub(super) struct LayoutSampler(Option<(Hash, Instant, Option<u64>)>);

impl LayoutSampler {
    /// `frames` is given by `hybrid`, for which a fade or a ripple over an unchanged layout is a change too.
    pub fn sample(&mut self, tree: &Tree, frames: Option<u64>, now: Instant) -> IdleSample {
        let layout = Hash::of(&serde_json::to_vec(tree).unwrap_or_default());
        let has_cursor = tree
            .elements
            .iter()
            .any(|element| element.focused && element.editable);
        let (since, frames) = match self.0 {
            Some((known, since, counted))
                if known == layout && (has_cursor || now > since + LONGEST_TRANSITION) =>
            {
                (since, counted)
            }
            Some((known, since, _)) if known == layout => (since, frames),
            _ => (now, frames),
        };
        self.0 = Some((layout, since, frames));
        IdleSample {
            busy: Vec::new(),
            fingerprint: Some(Hash::of(format!("{layout} {frames:?}").as_bytes())),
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
            let (mut sampler, start) = (LayoutSampler::default(), Instant::now());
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
