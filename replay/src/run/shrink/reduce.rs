//! Delta debugging: takes out ever smaller stretches of a list for as long as what is left still fails.

use retap_store::Result;

pub(super) trait Oracle<T> {
    /// What of the candidate it took to show the failure, or `None` if it did not show.
    fn test(&mut self, candidate: Vec<T>) -> impl Future<Output = Result<Option<Vec<T>>>> + Send;
}

/// `failing` must fail. No single item can be taken out of the result.
pub(super) async fn reduce<T: Clone>(
    mut failing: Vec<T>,
    oracle: &mut impl Oracle<T>,
) -> Result<Vec<T>> {
    let mut stretch = failing.len().div_ceil(2).max(1);
    loop {
        let (mut start, length_before) = (0, failing.len());
        while start < failing.len() {
            let end = failing.len().min(start + stretch);
            match oracle
                .test([&failing[..start], &failing[end..]].concat())
                .await?
            {
                Some(shorter) if shorter.len() < failing.len() => failing = shorter,
                _ => start = end,
            }
        }
        if stretch == 1 && failing.len() == length_before {
            return Ok(failing);
        }
        stretch = stretch.div_ceil(2).min(failing.len().div_ceil(2)).max(1);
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
            Ok(self
                .items
                .iter()
                .all(|item| candidate.contains(item))
                .then_some(candidate))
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
