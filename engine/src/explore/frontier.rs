//! Remembers every move that has been seen and the route back to it, and scores the moves to pick the next one.

use std::collections::{BTreeMap, HashMap, HashSet};

use retap_store::Hash;
use url::Url;

use super::goal::GoalQuery;
use crate::screen::moves::{Move, MoveKind, WEB_SCROLL_GROUP};
use crate::screen::state::StateId;

/// The explorer gives up on a move after failing this often to reach it or to make it.
const MAX_FAILURES: usize = 2;
/// How often one move is chosen, however much it keeps showing. Making it on the way to another move does not count.
const MAX_TRIES: usize = 6;
const MAX_TRIES_IN_OTHER_STATES: usize = 3;
/// How much each action on the way to a move lowers its score.
const TRAVEL_COST: f64 = 0.6;
/// How much each try on a page lowers the score of its other controls, so that no page uses up the budget.
const PAGE_TRY_COST: f64 = 0.01;
/// How many actions a reload counts as. It is slow, and it closes everything that has been opened on the page.
const RELOAD_COST: usize = 4;
/// The gain from a new kind of control or a flaw. A new state gains 1.
const CONTENT_GAIN: f64 = 0.5;
/// A control keeps this share of its score, however little the controls of the same shape showed.
const MIN_SHAPE_FACTOR: f64 = 0.3;
/// How strongly a move is preferred if its name matches the goal.
const GOAL_BONUS: f64 = 50.0;

/// How to bring a control on screen: open `start`, or launch the app if there is none, then make the moves with
/// these keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Route {
    pub start: Option<String>,
    pub moves: Vec<String>,
}

impl Route {
    pub fn starting_at(start: Option<String>) -> Self {
        Self {
            start,
            moves: Vec::new(),
        }
    }

    pub fn followed_by(&self, key: &str) -> Self {
        let mut route = self.clone();
        route.moves.push(key.to_owned());
        route
    }
}

/// A move that has been seen, with the routes to it and the outcome of trying it.
pub(super) struct Entry {
    /// The move as it was first seen.
    pub first_seen: Move,
    /// The route with only those moves that each brought the next one on screen.
    pub shortest: Route,
    /// Everything that was done before the move first showed. A control may depend on a move with no visible effect.
    pub complete: Route,
    pub failures: usize,
    tries: usize,
    /// Whether what the move would show has been seen by other means.
    is_redundant: bool,
    tried_in: HashSet<StateId>,
}

/// The outcome of the tries in one group of moves.
#[derive(Clone, Copy, Default)]
struct GroupStats {
    tries: usize,
    /// How many tries showed something new.
    fruitful_tries: usize,
    gain: f64,
}

impl GroupStats {
    /// Estimates how likely another try is to show something new. An untried group ranks above every other.
    fn expected_gain(self) -> f64 {
        if self.tries == 0 {
            return 1.0;
        }
        let rate = (1.0 + self.gain) / (1 + self.tries) as f64;
        0.95 * rate
    }
}

/// What a move showed that had not been seen before.
#[derive(Clone, Copy, Default)]
pub(super) struct Discovery {
    pub new_state: bool,
    /// Whether it showed a new kind of control, a new flaw or an exception.
    pub new_content: bool,
}

/// The explorer's current situation, as far as it affects the scores.
pub(super) struct Position<'a> {
    pub state: StateId,
    pub page: &'a str,
    pub is_covered: bool,
    /// The moves that are on screen, by key.
    pub available: &'a HashMap<String, Move>,
    /// The keys of the moves that the latest move brought on screen.
    pub revealed: &'a HashSet<String>,
    /// The key of the latest move, if it seems meant to be repeated, as Next is.
    pub repeatable: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Frontier {
    seed: u64,
    entries: BTreeMap<String, Entry>,
    /// The statistics of both narrow and wide groups.
    group_stats: HashMap<String, GroupStats>,
    shape_stats: HashMap<String, GroupStats>,
    tries_by_page: HashMap<String, usize>,
    /// The tabs and panels that have been seen open.
    pub opened_panels: HashSet<String>,
    /// URLs that the server answered with an error. A tap inside the app may still reach them.
    pub refused: HashSet<Url>,
    /// Whether a tap on such a link was seen to request it from the server, which shows that the app has no
    /// client-side router.
    pub is_refusal_final: bool,
}

impl Frontier {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key)
    }

    /// Adds a move, or shortens the route to it. Returns whether it is the first of its kind in the whole app.
    pub fn add(&mut self, seen: &Move, shortest: &Route, complete: &Route) -> bool {
        if let Some(entry) = self.entries.get_mut(&seen.key) {
            if shortest.moves.len() < entry.shortest.moves.len() {
                entry.shortest = shortest.clone();
            }
        } else {
            let entry = Entry {
                first_seen: seen.clone(),
                shortest: shortest.clone(),
                complete: complete.clone(),
                failures: 0,
                tries: 0,
                is_redundant: false,
                tried_in: HashSet::new(),
            };
            self.entries.insert(seen.key.clone(), entry);
        }
        let groups = [&seen.narrow_group, &seen.wide_group];
        let is_new_kind = groups
            .iter()
            .all(|&group| !self.group_stats.contains_key(group));
        for group in groups {
            self.group_stats.entry(group.clone()).or_default();
        }
        is_new_kind
    }

    /// Marks a move as unnecessary: a link to a page that has been visited, or a toggle under its other name.
    pub fn mark_redundant(&mut self, key: &str) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.tries = entry.tries.max(1);
            entry.is_redundant = true;
        }
    }

    /// Records that a move was made in a state, and what it showed.
    pub fn record_try(&mut self, key: &str, state: StateId, discovery: Discovery) {
        let gain = self.gain_of(key, discovery);
        let Some(entry) = self.entries.get_mut(key) else {
            return;
        };
        entry.tries += 1;
        entry.tried_in.insert(state);

        let made = &entry.first_seen;
        let shape_stats = self.shape_stats.entry(made.shape.clone()).or_default();
        shape_stats.tries += 1;
        shape_stats.gain += gain;
        if !matches!(made.kind, MoveKind::Follow(_) | MoveKind::Scroll) {
            *self.tries_by_page.entry(made.page.clone()).or_default() += 1;
        }
        // The two groups may be the same one, which must count once.
        for group in HashSet::from([&made.narrow_group, &made.wide_group]) {
            let stats = self.group_stats.entry(group.clone()).or_default();
            // The first page of a route is always new, which says little about the others.
            let is_first_page = made.kind.is_link() && stats.tries == 0;
            stats.gain += if is_first_page { gain / 4.0 } else { gain };
            stats.tries += 1;
            if gain > 0.0 {
                stats.fruitful_tries += 1;
            }
        }
    }

    fn gain_of(&self, key: &str, discovery: Discovery) -> f64 {
        // A toggle that every page has makes a new state on each page without showing anything new.
        let was_tapped_elsewhere = self.entries.get(key).is_some_and(|entry| {
            let made = &entry.first_seen;
            made.kind == MoveKind::Tap && self.stats(&made.wide_group).tries > 0
        });
        if discovery.new_state && (discovery.new_content || !was_tapped_elsewhere) {
            1.0
        } else if discovery.new_content {
            CONTENT_GAIN
        } else {
            0.0
        }
    }

    /// Records that a move could not be reached or made.
    pub fn record_failure(&mut self, key: &str) {
        let Some(entry) = self.entries.get_mut(key) else {
            return;
        };
        entry.failures += 1;
        // Similar controls are likely to be out of reach too.
        let failed = &entry.first_seen;
        self.shape_stats
            .entry(failed.shape.clone())
            .or_default()
            .tries += 2;
        self.group_stats
            .entry(failed.wide_group.clone())
            .or_default()
            .tries += 1;
    }

    /// Counts the moves that have been neither tried nor given up.
    pub fn untried(&self) -> usize {
        self.entries
            .values()
            .filter(|entry| entry.tries == 0 && self.is_worth_trying(entry))
            .count()
    }

    fn stats(&self, group: &str) -> GroupStats {
        self.group_stats.get(group).copied().unwrap_or_default()
    }

    fn is_worth_trying(&self, entry: &Entry) -> bool {
        let stats = self.stats(&entry.first_seen.narrow_group);
        let fruitless_tries = stats.tries - stats.fruitful_tries;
        let limit = entry.first_seen.max_fruitless_tries + stats.fruitful_tries / 2;
        entry.failures < MAX_FAILURES && fruitless_tries < limit
    }

    /// Returns the URL of a link, if its page can be opened from anywhere.
    pub fn direct_url<'a>(&self, link: &'a Move) -> Option<&'a Url> {
        match &link.kind {
            MoveKind::Follow(url) if !self.refused.contains(url) => Some(url),
            _ => None,
        }
    }

    /// Returns the key of the move with the highest score.
    pub fn best(&self, position: &Position<'_>, goal: Option<&GoalQuery>) -> Option<String> {
        let scored = self.entries.iter().filter_map(|(key, entry)| {
            let relevance = goal.map_or(0.0, |goal| goal.relevance(&entry.first_seen));
            let score = self.score(entry, position, relevance > 0.0)?;
            Some((
                score * (1.0 + GOAL_BONUS * relevance) * self.jitter(key),
                key,
            ))
        });
        let (_, key) = scored.max_by(|(one, _), (other, _)| one.total_cmp(other))?;
        Some(key.clone())
    }

    /// Weighs what a move is likely to show against what it costs. Returns `None` if the move should not be made.
    fn score(&self, entry: &Entry, position: &Position<'_>, matches_goal: bool) -> Option<f64> {
        let on_screen = position.available.get(&entry.first_seen.key);
        let candidate = on_screen.unwrap_or(&entry.first_seen);
        if on_screen.is_some()
            && entry.tries < MAX_TRIES
            && position.repeatable == Some(&candidate.key)
        {
            return Some(candidate.weight * 1.4);
        }
        let is_eligible =
            self.is_worth_trying(entry) || (matches_goal && entry.failures < MAX_FAILURES);
        if !is_eligible {
            return None;
        }
        let benefit = candidate.weight
            * novelty(entry, candidate, position)?
            * self.expected_gain(candidate)
            * self.shape_factor(candidate);
        let effort = self.effort(candidate)?;
        let distance = self.distance(entry, candidate, position)?;
        Some(benefit / effort / (1.0 + TRAVEL_COST * distance as f64) / (1 + entry.failures) as f64)
    }

    fn expected_gain(&self, candidate: &Move) -> f64 {
        // A control tends to do what controls of the same name do on other pages. That is less true of a form, and
        // not at all true of scrolling.
        let wide_group_exponent = match candidate.kind {
            MoveKind::Scroll => 0.0,
            MoveKind::Submit(_) => 0.5,
            _ => 1.0,
        };
        let narrow = self.stats(&candidate.narrow_group).expected_gain();
        let wide = self.stats(&candidate.wide_group).expected_gain();
        narrow * wide.powf(wide_group_exponent)
    }

    /// Discounts a panel that has been seen open, and a control whose neighbours of the same shape showed little.
    fn shape_factor(&self, candidate: &Move) -> f64 {
        if self.opened_panels.contains(&candidate.wide_group) {
            return MIN_SHAPE_FACTOR;
        }
        let is_new_route = candidate.kind.is_link()
            && self.stats(&candidate.wide_group).tries == 0
            && !candidate.key.contains('#');
        match self.shape_stats.get(&candidate.shape) {
            Some(stats) if !is_new_route => stats.expected_gain().max(MIN_SHAPE_FACTOR),
            _ => 1.0,
        }
    }

    /// Returns the cost of the move itself, or `None` for a link that is known to be broken.
    fn effort(&self, candidate: &Move) -> Option<f64> {
        match &candidate.kind {
            MoveKind::Submit(fields) => Some(1.0 + 0.05 * fields.len().min(10) as f64),
            MoveKind::Follow(url) if self.refused.contains(url) => {
                if self.is_refusal_final {
                    None
                } else {
                    Some(2.0)
                }
            }
            MoveKind::Follow(_) | MoveKind::Scroll => Some(1.0),
            MoveKind::Tap | MoveKind::Choose(_) => {
                let page_tries = self
                    .tries_by_page
                    .get(&candidate.page)
                    .copied()
                    .unwrap_or(0);
                Some(1.0 + PAGE_TRY_COST * page_tries as f64)
            }
        }
    }

    /// Estimates how many actions it takes to reach the move. Returns `None` if the move is not worth travelling to.
    fn distance(&self, entry: &Entry, candidate: &Move, position: &Position<'_>) -> Option<usize> {
        if position.available.contains_key(&candidate.key) || self.direct_url(candidate).is_some() {
            return Some(0);
        }
        // The explorer scrolls a web page only while it is on that page anyway.
        if candidate.kind == MoveKind::Scroll && candidate.wide_group == WEB_SCROLL_GROUP {
            return None;
        }
        let route = &entry.shortest.moves;
        if let Some(joined_at) = route
            .iter()
            .rposition(|key| position.available.contains_key(key))
        {
            return Some(route.len() - joined_at);
        }
        let is_reload = candidate.page == position.page && !position.is_covered;
        let restart_cost = if is_reload { RELOAD_COST } else { 1 };
        Some(restart_cost + route.len())
    }

    /// Returns a factor near 1 that depends only on the seed and the key. It orders moves with about equal scores.
    fn jitter(&self, key: &str) -> f64 {
        let digits = Hash::of(format!("{} {key}", self.seed).as_bytes()).short();
        let random = u16::from_str_radix(&digits[..4], 16).unwrap_or(0);
        1.0 + 0.05 * f64::from(random) / f64::from(u16::MAX)
    }
}

/// Returns a factor that favours untried moves, or `None` if the move has been tried enough.
fn novelty(entry: &Entry, candidate: &Move, position: &Position<'_>) -> Option<f64> {
    let is_on_screen = position.available.contains_key(&candidate.key);
    let is_revealed = position.revealed.contains(&candidate.key);
    let is_link = candidate.kind.is_link();
    if entry.tries == 0 {
        let factor = if is_revealed && !is_link {
            1.5
        } else if is_on_screen && !is_link {
            // A control that is left behind costs an action to come back to.
            1.2
        } else {
            1.0
        };
        return Some(factor);
    }
    let is_untried_in_this_state = is_on_screen
        && !is_link
        && candidate.kind != MoveKind::Scroll
        && !entry.tried_in.contains(&position.state);
    if entry.is_redundant || !is_untried_in_this_state {
        None
    } else if is_revealed && entry.tries < MAX_TRIES {
        Some(0.9)
    } else if entry.tries < MAX_TRIES_IN_OTHER_STATES {
        Some(0.15)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frontier_with(taps: &[(&str, f64)]) -> Frontier {
        let mut frontier = Frontier::new(1);
        for &(key, weight) in taps {
            let tap = Move {
                key: key.into(),
                narrow_group: key.into(),
                wide_group: key.into(),
                shape: key.into(),
                page: "/".into(),
                name: key.into(),
                kind: MoveKind::Tap,
                element: 0,
                weight,
                max_fruitless_tries: 12,
            };
            frontier.add(&tap, &Route::default(), &Route::default());
        }
        frontier
    }

    fn best(frontier: &Frontier) -> Option<String> {
        let position = Position {
            state: 0,
            page: "/",
            is_covered: false,
            available: &HashMap::new(),
            revealed: &HashSet::new(),
            repeatable: None,
        };
        frontier.best(&position, None)
    }

    #[test]
    fn the_heaviest_untried_move_is_chosen() {
        let mut frontier = frontier_with(&[("light", 2.0), ("heavy", 8.0)]);
        assert_eq!(best(&frontier).as_deref(), Some("heavy"));
        frontier.record_try("heavy", 0, Discovery::default());
        assert_eq!(best(&frontier).as_deref(), Some("light"));
    }

    #[test]
    fn a_move_that_failed_twice_is_given_up() {
        let mut frontier = frontier_with(&[("save", 8.0)]);
        frontier.record_failure("save");
        assert_eq!(frontier.untried(), 1);
        frontier.record_failure("save");
        assert_eq!(frontier.untried(), 0);
        assert_eq!(best(&frontier), None);
    }
}
