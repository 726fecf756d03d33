//! Compares what a step leaves on screen with what it left in the recording.

use std::collections::HashSet;

use retap_engine::outline::{self, Line};
use retap_engine::{Expectation, screen_name};
use retap_store::{Failure, Result, Run, Tree};

use super::script::Recorded;

/// How many of the trees recorded after a step are accepted, and how many differing lines are shown.
const MAX_ALTERNATIVES: usize = 8;
const MAX_SHOWN: usize = 12;

pub(super) struct RecordedScreen {
    /// The first is the one that the step ended on.
    alternatives: Vec<(String, Vec<Line>)>,
    /// Notices left over from earlier steps. They go by the clock, so either run may have lost them.
    lingering: HashSet<String>,
}

impl RecordedScreen {
    pub fn after(run: &Run, step: &Recorded<'_>, before: Option<&Recorded<'_>>) -> Result<Self> {
        let skipped = step.trees.len().saturating_sub(MAX_ALTERNATIVES - 1).max(1);
        let trees = step
            .trees
            .iter()
            .take(1)
            .chain(step.trees.iter().skip(skipped));
        let alternatives = trees.map(|&hash| {
            run.tree(hash)
                .map(|tree| (place(&tree.location), outline::lines(&tree)))
        });
        let earlier = before
            .and_then(|before| before.trees.first())
            .map(|&hash| run.tree(hash))
            .transpose()?;
        Ok(Self {
            alternatives: alternatives.collect::<Result<_>>()?,
            lingering: earlier.as_ref().map(notices).unwrap_or_default(),
        })
    }

    fn compare(
        &self,
        (recorded_place, recorded): &(String, Vec<Line>),
        tree: &Tree,
        lines: &[Line],
    ) -> Result<(), Failure> {
        let diverged = |message: String| Failure::new(Failure::DIVERGED, message);
        if *recorded_place != place(&tree.location) {
            return Err(
                diverged("the app is somewhere else than in the recording".into())
                    .comparing(recorded_place, place(&tree.location)),
            );
        }
        let changes = outline::changes(recorded, lines);
        let side = |pick: fn(&outline::Change<'_>) -> Vec<Line>| {
            changes
                .iter()
                .flat_map(pick)
                .filter(|line| !self.lingering.contains(&line.key))
                .map(|line| line.text)
                .collect::<Vec<_>>()
        };
        let expected = side(|change| change.before.iter().copied().cloned().collect());
        let actual = side(|change| change.after.iter().copied().cloned().collect());
        if expected.is_empty() && actual.is_empty() {
            return Ok(());
        }
        Err(diverged(format!(
            "the screen {:?} differs from the recording",
            screen_name::of(tree)
        ))
        .comparing(shown(&expected), shown(&actual)))
    }
}

impl Expectation for RecordedScreen {
    fn judge(&self, tree: &Tree) -> Result<(), Failure> {
        let lines = outline::lines(tree);
        let mut verdicts = self
            .alternatives
            .iter()
            .map(|recorded| self.compare(recorded, tree, &lines));
        match verdicts.next() {
            Some(Err(failure)) if !verdicts.any(|verdict| verdict.is_ok()) => Err(failure),
            _ => Ok(()),
        }
    }
}

/// A location without its origin and its ids.
fn place(location: &str) -> String {
    let Some(url) = url::Url::parse(location).ok().filter(url::Url::has_host) else {
        return location.to_owned();
    };
    let rest = retap_engine::volatile::mask(&url[url::Position::BeforePath..]);
    let is_id = |part: &str| {
        part.trim_end_matches(['/', '?', '#'])
            .parse::<u64>()
            .is_ok()
    };
    rest.split_inclusive(['/', '?', '#'])
        .map(|part| {
            if is_id(part) {
                format!("…{}", part.trim_start_matches(char::is_numeric))
            } else {
                part.into()
            }
        })
        .collect()
}

fn notices(tree: &Tree) -> HashSet<String> {
    let regions = (0..tree.elements.len())
        .filter(|&index| ["alert", "status", "log"].contains(&tree.elements[index].role.as_str()));
    let inside: HashSet<usize> = regions
        .flat_map(|region| region..tree.descendants(region).end)
        .collect();
    if inside.is_empty() {
        return HashSet::new();
    }
    outline::lines(tree)
        .into_iter()
        .filter(|line| inside.contains(&line.element))
        .map(|line| line.key)
        .collect()
}

fn shown(lines: &[String]) -> String {
    let mut shown: Vec<String> = lines
        .iter()
        .take(MAX_SHOWN)
        .map(|line| line.chars().take(200).collect())
        .collect();
    match lines.len() {
        0 => shown.push("(nothing there)".into()),
        count if count > MAX_SHOWN => shown.push(format!("and {} more", count - MAX_SHOWN)),
        _ => {}
    }
    shown.join("\n")
}
