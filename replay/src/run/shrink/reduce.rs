//! Delta debugging: removes ever smaller chunks of a list for as long as the rest still fails.

use retap_store::Result;
use tracing::debug;

pub(super) trait Oracle<T> {
    /// Returns the part of the candidate that was needed to show the failure, or `None` if it did
    /// not show.
    fn test(&mut self, candidate: Vec<T>) -> impl Future<Output = Result<Option<Vec<T>>>> + Send;
}

/// Reduces a list that is known to fail, until no single item can be removed.
pub(super) async fn reduce<T: Clone>(
    mut failing: Vec<T>,
    oracle: &mut impl Oracle<T>,
) -> Result<Vec<T>> {
    let mut chunk_size = failing.len().div_ceil(2).max(1);
    loop {
        let length_before = failing.len();
        debug!(
            length = length_before,
            chunk_size, "trying to remove chunks of steps"
        );
        let mut start = 0;
        while start < failing.len() {
            let end = failing.len().min(start + chunk_size);
            let candidate = [&failing[..start], &failing[end..]].concat();
            match oracle.test(candidate).await? {
                Some(shorter) if shorter.len() < failing.len() => failing = shorter,
                _ => start = end,
            }
        }
        if chunk_size == 1 && failing.len() == length_before {
            return Ok(failing);
        }
        chunk_size = chunk_size.div_ceil(2).min(failing.len().div_ceil(2)).max(1);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    struct Needs {
        items: Vec<usize>,
        trials: usize,
    }

    impl Oracle<usize> for Needs {
        async fn test(&mut self, candidate: Vec<usize>) -> Result<Option<Vec<usize>>> {
            self.trials += 1;
            if self.items.iter().all(|item| candidate.contains(item)) {
                Ok(Some(candidate))
            } else {
                Ok(None)
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn exactly_the_needed_steps_remain_after_few_trials(needed in prop::collection::btree_set(0..150_usize, 0..5)) {
            let mut oracle = Needs { items: Vec::from_iter(needed), trials: 0 };
            let left = reduce((0..150).collect(), &mut oracle).now_or_never().unwrap().unwrap();
            prop_assert_eq!(&left, &oracle.items);
            prop_assert!(oracle.trials <= 10 + 20 * left.len(), "{} trials", oracle.trials);
        }
    }
}
