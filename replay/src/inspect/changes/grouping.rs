//! Merges the sightings of all runs into changes.

use std::collections::{BTreeMap, HashMap};

use retap_store::Hash;

use super::{Change, Occurrence, RunSightings, Shown, Sighting};

const MAX_LINES: usize = 30;
const MAX_DETAILS: usize = 12;

/// A sighting, with the run that it is from.
#[derive(Clone, Copy)]
struct Member<'a> {
    run: usize,
    sighting: &'a Sighting,
    /// It belongs to the change only as a consequence.
    is_consequence: bool,
    /// The group of the sighting that it comes after.
    comes_after: Option<usize>,
}

/// Sets of keys that sightings have tied together.
#[derive(Default)]
struct KeySets<'a> {
    set_of_key: HashMap<&'a str, usize>,
    /// For each set, the one that it was merged into, or else itself.
    merged_into: Vec<usize>,
}

impl<'a> KeySets<'a> {
    fn root(&self, mut set: usize) -> usize {
        while self.merged_into[set] != set {
            set = self.merged_into[set];
        }
        set
    }

    fn find(&self, keys: &[String]) -> Option<usize> {
        let mut sets = keys
            .iter()
            .filter_map(|key| self.set_of_key.get(key.as_str()));
        sets.next().map(|&set| self.root(set))
    }

    fn tie(&mut self, keys: &'a [String]) {
        let target = self.find(keys).unwrap_or(self.merged_into.len());
        if target == self.merged_into.len() {
            self.merged_into.push(target);
        }
        for key in keys {
            let set = *self.set_of_key.entry(key).or_insert(target);
            let root = self.root(set);
            self.merged_into[root] = target;
        }
    }
}

/// Returns one change for each cause, most serious first.
pub(crate) fn group(runs: &[&RunSightings]) -> Vec<Change> {
    let groups = members_by_group(runs);
    let mut changes = BTreeMap::new();
    for (&group, members) in &groups {
        if let Some(change) = change_of(members, runs) {
            changes.insert(group, change);
        }
    }
    for (group, members) in &groups {
        let earlier = common_predecessor(members).filter(|earlier| earlier != group);
        let id = earlier.and_then(|earlier| Some(changes.get(&earlier)?.id.clone()));
        if let Some(change) = changes.get_mut(group) {
            change.may_follow = id;
        }
    }
    let mut changes: Vec<Change> = changes.into_values().collect();
    changes.sort_by_key(|change| change.kind);
    changes
}

fn members_by_group<'a>(runs: &[&'a RunSightings]) -> BTreeMap<usize, Vec<Member<'a>>> {
    let mut sets = KeySets::default();
    for sighting in runs.iter().flat_map(|run| &run.sightings) {
        if sighting.follows.is_none() {
            sets.tie(&sighting.keys);
        }
    }
    let mut groups: BTreeMap<usize, Vec<Member<'_>>> = BTreeMap::new();
    for (run, found) in runs.iter().enumerate() {
        let mut group_of_sighting: Vec<usize> = Vec::new();
        for sighting in &found.sightings {
            // What also shows where nothing went wrong before is no consequence, wherever else it shows.
            let own_group = sets.find(&sighting.keys);
            let cause_group = sighting.follows.map(|cause| group_of_sighting[cause]);
            let group = own_group.or(cause_group).unwrap_or_default();
            groups.entry(group).or_default().push(Member {
                run,
                sighting,
                is_consequence: own_group.is_none(),
                comes_after: sighting.comes_after.map(|cause| group_of_sighting[cause]),
            });
            group_of_sighting.push(group);
        }
    }
    groups
}

/// The group that comes before every sighting of this one.
fn common_predecessor(members: &[Member<'_>]) -> Option<usize> {
    let mut own = members.iter().filter(|member| !member.is_consequence);
    let first = own.next()?.comes_after?;
    let is_common = own.all(|member| member.comes_after == Some(first));
    is_common.then_some(first)
}

fn change_of(members: &[Member<'_>], runs: &[&RunSightings]) -> Option<Change> {
    let own = members.iter().filter(|member| !member.is_consequence);
    // The best example has nothing else wrong with it, and shows in its screenshot.
    let example = own.clone().min_by_key(|member| {
        let sighting = member.sighting;
        let is_unmarked = sighting.marks.iter().all(Vec::is_empty);
        (sighting.kind, sighting.follows.is_some(), is_unmarked)
    })?;
    let is_at_example = |member: &&Member<'_>| {
        member.run == example.run && member.sighting.step == example.sighting.step
    };

    let mut details = example.sighting.details.clone();
    let mut lines = [Vec::new(), Vec::new()];
    for member in members.iter().filter(is_at_example) {
        for (all, more) in lines.iter_mut().zip(&member.sighting.lines) {
            all.extend(
                more.iter()
                    .take(MAX_LINES.saturating_sub(all.len()))
                    .cloned(),
            );
        }
    }
    for member in members {
        let sighting = member.sighting;
        let is_in_lines =
            is_at_example(&member) && sighting.lines.iter().any(|side| !side.is_empty());
        let is_news = !member.is_consequence || is_at_example(&member);
        let detail = format!("Also: {}", sighting.title);
        if is_news
            && !is_in_lines
            && sighting.title != example.sighting.title
            && details.len() < MAX_DETAILS
            && !details.contains(&detail)
        {
            details.push(detail);
        }
    }

    let mut occurrences = occurrences(members, runs);
    occurrences.sort_by_key(|occurrence| {
        let is_example =
            occurrence.result == example.run && occurrence.log_index == example.sighting.step;
        (!is_example, occurrence.is_consequence)
    });
    let least_key = own
        .filter_map(|member| member.sighting.keys.first())
        .min()?;
    let [before, after] = lines.map(|lines| Shown {
        lines,
        screenshot: None,
    });
    Some(Change {
        id: Hash::of(least_key.as_bytes()).short(),
        kind: example.sighting.kind,
        title: example.sighting.title.clone(),
        details,
        source: example.sighting.source.clone(),
        before,
        after,
        may_follow: None,
        occurrences,
    })
}

/// Returns one occurrence for each step, with the marks of all its sightings.
fn occurrences(members: &[Member<'_>], runs: &[&RunSightings]) -> Vec<Occurrence> {
    let is_same_step = |one: &Member<'_>, other: &Member<'_>| {
        one.run == other.run && one.sighting.step == other.sighting.step
    };
    let mut occurrences = Vec::new();
    for at_step in members.chunk_by(is_same_step) {
        let first = at_step[0];
        let mut occurrence = runs[first.run].steps[first.sighting.step].clone();
        occurrence.result = first.run;
        occurrence.is_consequence = at_step.iter().all(|member| member.is_consequence);
        for member in at_step {
            for (all, more) in occurrence.marks.iter_mut().zip(&member.sighting.marks) {
                all.extend(more);
            }
        }
        occurrences.push(occurrence);
    }
    occurrences
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sighting_with_two_keys_joins_their_sets() {
        let keys = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
        let lists = [keys(&["a"]), keys(&["b"]), keys(&["c"]), keys(&["b", "a"])];
        let mut sets = KeySets::default();
        for list in &lists {
            sets.tie(list);
        }
        assert_eq!(sets.find(&lists[0]), sets.find(&lists[1]));
        assert_ne!(sets.find(&lists[0]), sets.find(&lists[2]));
        assert_eq!(sets.find(&keys(&["d"])), None);
    }
}
