//! Pairs the steps of two runs.

use std::mem::discriminant;

use retap_engine::screen::outline;
use retap_engine::screen::volatile::mask;
use retap_store::StepSpan;
use similar::{Algorithm, DiffOp};

/// The positions of a step in the first and the second run. A run that lacks the step has `None`.
pub(super) type Pair = (Option<usize>, Option<usize>);

fn key(span: &StepSpan<'_>) -> String {
    format!("{} {}", span.surface, mask(&span.step.action.to_string()))
}

pub(super) fn align(before: &[StepSpan<'_>], after: &[StepSpan<'_>]) -> Vec<Pair> {
    let keys = |spans: &[StepSpan<'_>]| spans.iter().map(key).collect::<Vec<_>>();
    // If a step replaces another with the same action, they are one step whose target was renamed.
    let is_alike = |one: usize, other: usize| {
        let one = &before[one];
        let other = &after[other];
        one.surface == other.surface
            && discriminant(&one.step.action) == discriminant(&other.step.action)
    };
    pair(&keys(before), &keys(after), is_alike)
}

fn pair(before: &[String], after: &[String], is_alike: impl Fn(usize, usize) -> bool) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for operation in outline::edits(Algorithm::Myers, before, after) {
        let mut old = operation.old_range();
        let mut new = operation.new_range();
        while !old.is_empty() || !new.is_empty() {
            let are_paired = !old.is_empty()
                && !new.is_empty()
                && (matches!(operation, DiffOp::Equal { .. }) || is_alike(old.start, new.start));
            if are_paired {
                pairs.push((old.next(), new.next()));
            } else if old.len() >= new.len() {
                pairs.push((old.next(), None));
            } else {
                pairs.push((None, new.next()));
            }
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::pair;

    fn aligned(before: &str, after: &str) -> String {
        let keys = |steps: &str| steps.split(' ').map(str::to_owned).collect::<Vec<_>>();
        let before = keys(before);
        let after = keys(after);
        let pairs = pair(&before, &after, |one, other| {
            before[one][..1] == after[other][..1]
        });
        let name = |keys: &[String], position: Option<usize>| {
            position.map_or("-".into(), |position| keys[position].clone())
        };
        pairs
            .iter()
            .map(|&(one, other)| name(&before, one) + "/" + &name(&after, other))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn inserted_removed_and_renamed_steps_leave_the_others_paired() {
        assert_eq!(aligned("a b c", "a x b c"), "a/a -/x b/b c/c");
        assert_eq!(aligned("a b c", "a c"), "a/a b/- c/c");
        assert_eq!(aligned("a b1 c", "a x b2 c"), "a/a -/x b1/b2 c/c");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_step_appears_once_and_in_order(
            before in prop::collection::vec("[a-d]", 0..12),
            after in prop::collection::vec("[a-d]", 0..12),
        ) {
            let pairs = pair(&before, &after, |one, other| (one + other) % 2 == 0);
            prop_assert!(pairs.iter().filter_map(|pair| pair.0).eq(0..before.len()));
            prop_assert!(pairs.iter().filter_map(|pair| pair.1).eq(0..after.len()));
        }
    }
}
