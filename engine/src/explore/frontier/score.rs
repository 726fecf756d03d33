//! Scores each move by what it is likely to show and what it costs, and picks the best.

use std::collections::{HashMap, HashSet};

use retap_store::Hash;

use super::{Entry, Frontier, GroupStats, MAX_FAILURES};
use crate::explore::goal::GoalQuery;
use crate::screen::moves::{Intent, Move, MoveKind, WEB_SCROLL_GROUP};
use crate::screen::state::StateId;

/// How often one move is chosen, however much it keeps showing. Making it on the way to another move does not count.
const MAX_TRIES: usize = 6;
const MAX_TRIES_IN_OTHER_STATES: usize = 2;
/// How much each action on the way to a move lowers its score.
const TRAVEL_COST: f64 = 0.6;
/// How much each try behind one control lowers the score of the others there, so that no panel uses up the budget.
const REGION_TRY_COST: f64 = 0.025;
/// How much each move from the first screen lowers the score, so that the search goes breadth first.
const DEPTH_COST: f64 = 0.08;
const MAX_COUNTED_DEPTH: usize = 6;
/// How many actions a reload counts as. It is slow, and it closes everything that has been opened on the page.
const RELOAD_COST: usize = 3;
/// A control keeps this share of its score, however little the controls of the same shape showed.
const MIN_SHAPE_FACTOR: f64 = 0.4;
/// A move that the latest one brought on screen keeps this much, so that what was begun is finished.
const MIN_REVEALED_GAIN: f64 = 0.15;

const NAVIGATION_BONUS: f64 = 8.0;
/// A manual has hundreds of entries in its navigation. After this many, they compete with everything else.
const MAX_NAVIGATION_TRIES: usize = 60;
/// A group counts as having had this many fruitful tries to begin with.
const PRIOR_TRIES: f64 = 0.6;
const REPEAT_BONUS: f64 = 4.0;
const MENU_BONUS: f64 = 2.2;
const TAB_BONUS: f64 = 1.3;
const NEW_ROUTE_BONUS: f64 = 1.5;
/// The factor for a control that the baseline's run never saw, which is likely to be what a change added.
const NEW_CONTROL_BONUS: f64 = 8.0;
const TRIED_EARLIER_FACTOR: f64 = 0.12;
/// How strongly a move is preferred if its name matches the goal.
const GOAL_BONUS: f64 = 200.0;

/// The explorer's current situation, as far as it affects the scores.
pub(in crate::explore) struct Position<'a> {
    pub state: StateId,
    pub page: &'a str,
    pub is_covered: bool,
    /// The moves that are on screen, by key.
    pub available: &'a HashMap<String, Move>,
    /// The keys of the moves that the latest move brought on screen without leaving the page.
    pub revealed: &'a HashSet<String>,
    /// The key of the latest move, if it seems meant to be repeated, as Next is.
    pub repeatable: Option<&'a str>,
    /// Whether some of the budget is left for repeating recorded runs.
    pub may_replay: bool,
}

impl GroupStats {
    /// Estimates how likely another try is to show something new. An untried group ranks above every other.
    fn expected_gain(self) -> f64 {
        if self.tries == 0 {
            return 1.0;
        }
        let rate = (PRIOR_TRIES + self.gain) / (PRIOR_TRIES + self.tries as f64);
        0.95 * rate
    }
}

impl Frontier {
    /// Returns the key of the move with the highest score. Among equals, the one that was seen first wins.
    pub fn best(&self, position: &Position<'_>, goal: Option<&GoalQuery>) -> Option<String> {
        let scored = self.entries.values().filter_map(|entry| {
            let relevance = goal.map_or(0.0, |goal| goal.relevance(&entry.seen));
            let score = self.score(entry, position, relevance > 0.0)?;
            let score = score * (1.0 + GOAL_BONUS * relevance) * self.jitter(entry);
            Some((score, entry))
        });
        let (_, best) = scored.max_by(|(score, entry), (other_score, other)| {
            let by_score = score.total_cmp(other_score);
            by_score.then(other.order.cmp(&entry.order))
        })?;
        Some(best.seen.key.clone())
    }

    /// Returns the key of an option, if the latest move opened a list from which nothing has been chosen yet.
    pub fn first_choice(&self, position: &Position<'_>) -> Option<String> {
        let options = position.available.values().filter(|candidate| {
            candidate.intent == Intent::Choose && position.revealed.contains(&candidate.key)
        });
        let is_new = |option: &Move| self.stats(&option.wide_group).tries == 0;
        if !options.clone().all(is_new) {
            return None;
        }
        self.first_untried(options)
    }

    /// Returns the key of an untried control that closes the dialog on screen.
    pub fn untried_closer(&self, position: &Position<'_>) -> Option<String> {
        let moves = position.available.values();
        self.first_untried(moves.filter(|candidate| candidate.intent == Intent::CloseDialog))
    }

    fn first_untried<'a>(&self, moves: impl Iterator<Item = &'a Move>) -> Option<String> {
        let is_untried = |candidate: &&Move| {
            let entry = self.entries.get(&candidate.key);
            entry.is_some_and(|entry| entry.tries == 0 && entry.failures == 0 && !entry.is_claimed)
        };
        let untried = moves.filter(is_untried);
        let first = untried.min_by_key(|candidate| candidate.element)?;
        Some(first.key.clone())
    }

    /// Weighs what a move is likely to show against what it costs. Returns `None` if the move should not be made.
    fn score(&self, entry: &Entry, position: &Position<'_>, matches_goal: bool) -> Option<f64> {
        let candidate = &entry.seen;
        let is_replay = matches!(candidate.kind, MoveKind::Replay(_));
        if entry.is_claimed || (is_replay && !position.may_replay) {
            return None;
        }
        if position.available.contains_key(&candidate.key)
            && entry.tries < MAX_TRIES
            && position.repeatable == Some(&candidate.key)
        {
            // Leaving a wizard halfway loses the steps that were taken.
            return Some(candidate.weight * REPEAT_BONUS);
        }
        let is_eligible =
            self.is_worth_trying(entry) || (matches_goal && entry.failures < MAX_FAILURES);
        if !is_eligible {
            return None;
        }
        let benefit = candidate.weight
            * novelty(entry, position, self.is_thorough)?
            * self.promise(entry, position)
            * self.history_factor(entry);
        let distance = self.distance(entry, position)?;
        let cost = self.effort(entry)? * (1.0 + TRAVEL_COST * distance as f64);
        Some(benefit / cost / (1 + entry.failures) as f64)
    }

    /// Estimates how much the move shows, from where it stands and from what similar moves showed.
    fn promise(&self, entry: &Entry, position: &Position<'_>) -> f64 {
        let candidate = &entry.seen;
        let is_first_of_its_name = self.stats(&candidate.wide_group).tries == 0;
        let is_link = candidate.kind.is_link();
        let is_new_route = is_link
            && is_first_of_its_name
            && !candidate.wide_group.starts_with('?')
            && !self.visited_routes.contains(&candidate.wide_group);
        let leads_somewhere_new = if is_link {
            is_new_route
        } else {
            is_first_of_its_name
        };
        let is_command = is_link || matches!(candidate.intent, Intent::Command | Intent::Navigate);
        let is_menu_entry = entry.origin.in_menu && is_command;
        let is_navigation = candidate.intent == Intent::Navigate
            && self.navigation_tries < MAX_NAVIGATION_TRIES
            && (is_link || !self.opened_panels.contains(&candidate.wide_group));
        if leads_somewhere_new && is_navigation {
            return NAVIGATION_BONUS;
        }
        let is_first_of_its_group = self.stats(&candidate.narrow_group).tries == 0;
        if is_menu_entry && (leads_somewhere_new || (is_link && is_first_of_its_group)) {
            return MENU_BONUS;
        }

        // Each tab is a section of its own, however little the others showed.
        let is_unseen_tab = candidate.intent == Intent::SwitchTab
            && is_first_of_its_name
            && !self.opened_panels.contains(&candidate.wide_group);
        let depth = entry.origin.depth.min(MAX_COUNTED_DEPTH);
        let depth_cost = 1.0 + DEPTH_COST * depth as f64;
        if is_unseen_tab {
            return TAB_BONUS / depth_cost;
        }

        let mut gain = self.expected_gain(candidate);
        if is_new_route {
            gain *= NEW_ROUTE_BONUS;
        } else if is_link && is_first_of_its_name && !candidate.wide_group.starts_with('?') {
            // Its route has been reached in another way.
            gain /= 2.0;
        }
        // What a control's shape promises counts only until one of its name has been tried.
        if is_first_of_its_name || is_link {
            gain *= self.shape_factor(candidate);
        }
        if entry.tries == 0 && position.revealed.contains(&candidate.key) && !is_link {
            gain = gain.max(MIN_REVEALED_GAIN);
        }
        gain / depth_cost
    }

    fn expected_gain(&self, candidate: &Move) -> f64 {
        // A control tends to do what controls of the same name do on other pages. That is less true of a form, and
        // not at all true of scrolling.
        let wide_group_exponent = match candidate.kind {
            MoveKind::Scroll => 0.0,
            MoveKind::Submit(_) if is_search(candidate) => 1.0,
            MoveKind::Submit(_) => 0.25,
            _ => 1.0,
        };
        let narrow = self.stats(&candidate.narrow_group).expected_gain();
        let wide = self.stats(&candidate.wide_group).expected_gain();
        narrow.min(wide.powf(wide_group_exponent))
    }

    /// Discounts a panel that has been seen open, and a control whose neighbours of the same shape showed little.
    fn shape_factor(&self, candidate: &Move) -> f64 {
        if self.opened_panels.contains(&candidate.wide_group) {
            return MIN_SHAPE_FACTOR;
        }
        match self.shape_stats.get(&candidate.shape) {
            Some(stats) => stats.expected_gain().max(MIN_SHAPE_FACTOR),
            None => 1.0,
        }
    }

    fn history_factor(&self, entry: &Entry) -> f64 {
        let seen = &self.history.seen;
        if self.history.tried.contains(&entry.digest) {
            TRIED_EARLIER_FACTOR
        } else if !seen.is_empty() && !seen.contains(&entry.digest) {
            NEW_CONTROL_BONUS
        } else {
            1.0
        }
    }

    /// Returns the cost of the move itself, or `None` for a link that is known to be broken.
    fn effort(&self, entry: &Entry) -> Option<f64> {
        match &entry.seen.kind {
            MoveKind::Submit(fields) => Some(1.0 + 0.02 * fields.len().min(10) as f64),
            MoveKind::Follow(url) if self.refused.contains(url) => {
                if entry.seen.is_scripted {
                    // Only a tap shows whether it is broken.
                    Some(0.5)
                } else if self.is_refusal_final {
                    None
                } else {
                    Some(2.0)
                }
            }
            MoveKind::Follow(_) | MoveKind::Scroll | MoveKind::Replay(_) => Some(1.0),
            _ => {
                let tries = self.tries_by_region.get(&entry.region()).copied();
                Some(1.0 + REGION_TRY_COST * tries.unwrap_or(0) as f64)
            }
        }
    }

    /// Estimates how many actions it takes to reach the move. Returns `None` if the move is not worth travelling to.
    fn distance(&self, entry: &Entry, position: &Position<'_>) -> Option<usize> {
        let candidate = &entry.seen;
        if position.available.contains_key(&candidate.key) || self.direct_url(entry).is_some() {
            return Some(0);
        }
        // The explorer scrolls a web page only while it is on that page anyway.
        if candidate.kind == MoveKind::Scroll && candidate.wide_group == WEB_SCROLL_GROUP {
            return None;
        }
        let is_leg = |key: &String| {
            let on_the_way = self.entries.get(key);
            on_the_way.is_some_and(|entry| matches!(entry.seen.kind, MoveKind::Replay(_)))
        };
        if entry.failures > 0 {
            if !position.may_replay && entry.origin.complete.moves.iter().any(is_leg) {
                return None;
            }
            return Some(RELOAD_COST + self.length_of(&entry.origin.complete.moves));
        }
        let route = &entry.origin.shortest.moves;
        let joined_at = route
            .iter()
            .rposition(|key| position.available.contains_key(key));
        let rest = &route[joined_at.unwrap_or(0)..];
        if !position.may_replay && rest.iter().any(is_leg) {
            return None;
        }
        let is_reload = candidate.page == position.page && !position.is_covered;
        let restart_cost = match joined_at {
            Some(_) => 0,
            None if is_reload => RELOAD_COST,
            None => 1,
        };
        Some(restart_cost + self.length_of(rest))
    }

    /// Estimates how many actions these moves take.
    fn length_of(&self, keys: &[String]) -> usize {
        let length = |key: &String| match self.entries.get(key).map(|entry| &entry.seen.kind) {
            Some(MoveKind::Submit(fields)) => 1 + fields.len().min(4),
            _ => 1,
        };
        keys.iter().map(length).sum()
    }

    /// Returns a factor near 1 that depends only on the seed and the kind of control. It orders moves with about
    /// equal scores.
    fn jitter(&self, entry: &Entry) -> f64 {
        let digits = Hash::of(format!("{} {}", self.seed, entry.digest).as_bytes()).short();
        let random = u16::from_str_radix(&digits[..4], 16).unwrap_or(0);
        1.0 + 0.05 * f64::from(random) / f64::from(u16::MAX)
    }
}

fn is_search(form: &Move) -> bool {
    ["search", "filter"]
        .iter()
        .any(|word| form.wide_group.contains(word))
}

/// Returns a factor that favours untried moves, or `None` if the move has been tried enough.
fn novelty(entry: &Entry, position: &Position<'_>, is_thorough: bool) -> Option<f64> {
    let candidate = &entry.seen;
    let is_on_screen = position.available.contains_key(&candidate.key);
    let is_revealed = position.revealed.contains(&candidate.key);
    let is_link = candidate.kind.is_link();
    if entry.tries == 0 {
        let factor = if is_revealed && !is_link {
            2.4
        } else if is_on_screen && !is_link && !candidate.is_shared {
            // A control that is left behind costs an action to come back to.
            1.4
        } else if is_on_screen {
            // A tap also tests the link, and spares a single-page app a load.
            1.1
        } else {
            1.0
        };
        return Some(factor);
    }
    if entry.tries < entry.offers {
        return Some(1.0);
    }
    if matches!(candidate.kind, MoveKind::Submit(_)) {
        let mut fields = candidate.field_names.split('|');
        let has_other_fields =
            fields.any(|field| !field.is_empty() && !entry.tried_fields.contains(field));
        let may_try = is_on_screen && has_other_fields && entry.tries < MAX_TRIES;
        return if may_try { Some(1.4) } else { None };
    }
    let may_differ_here = is_on_screen
        && candidate.kind == MoveKind::Tap
        && !candidate.is_shared
        && !entry.tried_in.contains(&position.state);
    if entry.is_redundant || !may_differ_here {
        None
    } else if is_revealed && entry.tries < MAX_TRIES {
        Some(0.4)
    } else if is_thorough && entry.tries < MAX_TRIES_IN_OTHER_STATES {
        // Until then, it would come before the controls of dull groups that have never been tried.
        Some(0.1)
    } else {
        None
    }
}
