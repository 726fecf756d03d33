//! Remembers every move that has been seen, the route back to it, and what came of trying it.
//!
//! `score` picks the next move from that.

mod score;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use retap_store::{Coverage, Hash};
use url::Url;

pub(super) use self::score::Position;
use super::History;
use crate::screen::moves::{Intent, Move, MoveKind};
use crate::screen::state::StateId;

/// The explorer gives up on a move after failing this often to reach it or to make it.
const MAX_FAILURES: usize = 2;
/// How many times as many moves of a group are tried once nothing else is left.
const THOROUGH_FACTOR: usize = 3;
/// A new state with nothing new in it gains less than this, and does not keep its group alive.
const MIN_FRUITFUL_GAIN: f64 = 0.3;
/// The gain of a move on the way to one that sent a new kind of request, and how many such moves get it.
const CREDITED_GAIN: f64 = 0.9;
const MAX_CREDITED_MOVES: usize = 3;
/// How many hex digits of a hash stand for a kind of control in a run's coverage.
const DIGEST_LENGTH: usize = 7;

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

/// How a move came on screen.
#[derive(Clone, Default)]
pub(super) struct Origin {
    /// The route with only those moves that each brought the next one on screen.
    pub shortest: Route,
    /// Everything that was done before the move first showed. A control may depend on a move with no visible effect.
    pub complete: Route,
    /// How many moves, links included, lie between the first screen and this one.
    pub depth: usize,
    /// Whether it showed as a part of a menu that the explorer opened.
    pub in_menu: bool,
}

/// A move that has been seen, with the routes to it and the outcome of trying it.
pub(super) struct Entry {
    /// The move as it was last seen. Its groups change as more is learnt about the app's routes.
    pub seen: Move,
    pub origin: Origin,
    pub failures: usize,
    pub tries: usize,
    /// What its first try showed, or led to later.
    gain: f64,
    /// How many tries it is owed.
    offers: usize,
    /// How many moves were seen before it.
    order: usize,
    /// Stands for its kind of control, in this run and in others.
    digest: String,
    /// Whether what the move would show has been seen by other means.
    is_redundant: bool,
    /// Whether a job is making it now.
    pub is_claimed: bool,
    had_second_chance: bool,
    tried_in: HashSet<StateId>,
    /// The names of the fields with which it was submitted.
    tried_fields: HashSet<String>,
}

impl Entry {
    /// Names the page, and the control on it behind which the move lies.
    fn region(&self) -> String {
        let opener = self.origin.shortest.moves.first();
        format!("{} {}", self.seen.page, opener.map_or("", String::as_str))
    }
}

/// The outcome of the tries in one group of moves.
#[derive(Clone, Copy, Default)]
struct GroupStats {
    tries: usize,
    /// How many tries showed something new.
    fruitful_tries: usize,
    gain: f64,
}

/// What a move showed that had not been seen before.
#[derive(Clone, Copy, Default)]
pub(super) struct Discovery {
    pub new_state: bool,
    /// Whether it showed a control that is built in a new way, a new flaw or an exception.
    pub new_content: bool,
    /// Whether it showed a control that is built like others, but has a new name.
    pub new_name: bool,
    /// Whether the app sent a kind of request that it had not sent before.
    pub new_request: bool,
    /// Whether it ran JavaScript that had not run before.
    pub new_code: bool,
}

impl Discovery {
    fn gain(self) -> f64 {
        if self.new_request || (self.new_state && self.new_content) {
            1.0
        } else if self.new_content {
            0.6
        } else if self.new_code {
            0.4
        } else if self.new_name {
            MIN_FRUITFUL_GAIN
        } else if self.new_state {
            0.15
        } else {
            0.0
        }
    }
}

#[derive(Default)]
pub(super) struct Frontier {
    seed: u64,
    history: History,
    entries: BTreeMap<String, Entry>,
    /// The statistics of both narrow and wide groups.
    group_stats: HashMap<String, GroupStats>,
    shape_stats: HashMap<String, GroupStats>,
    tries_by_region: HashMap<String, usize>,
    navigation_tries: usize,
    /// Whether everything promising has been tried, and the rest of the budget goes to more of each group.
    is_thorough: bool,
    coverage: Coverage,
    /// The templates of the paths that have been on screen.
    pub visited_routes: HashSet<String>,
    /// The tabs and panels that have been seen open.
    pub opened_panels: HashSet<String>,
    /// URLs that the server answered with an error. A tap inside the app may still reach them.
    pub refused: HashSet<Url>,
    /// Whether a tap on such a link was seen to request it from the server, which shows that the app has no
    /// client-side router.
    pub is_refusal_final: bool,
    /// Whether a script was seen to answer a tap on a link by showing its page, as a client-side router does.
    pub has_router: bool,
}

impl Frontier {
    pub fn new(seed: u64, history: History) -> Self {
        Self {
            seed,
            history,
            coverage: Coverage {
                seed: Some(seed),
                ..Coverage::default()
            },
            ..Self::default()
        }
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key)
    }

    /// Adds a move, or shortens the route to it. It notes in `discovery` if the move is the first of its kind.
    pub fn add(&mut self, seen: &Move, origin: &Origin, discovery: &mut Discovery) {
        let groups = [&seen.narrow_group, &seen.wide_group];
        let is_new_kind = groups
            .iter()
            .all(|&group| !self.group_stats.contains_key(group));
        for group in groups {
            self.group_stats.entry(group.clone()).or_default();
        }
        discovery.new_name |= is_new_kind;
        discovery.new_content |= is_new_kind && !self.shape_stats.contains_key(&seen.shape);
        self.shape_stats.entry(seen.shape.clone()).or_default();
        if let Some(entry) = self.entries.get_mut(&seen.key) {
            if origin.shortest.moves.len() < entry.origin.shortest.moves.len() {
                entry.origin.shortest = origin.shortest.clone();
            }
            entry.origin.depth = entry.origin.depth.min(origin.depth);
            entry.origin.in_menu |= origin.in_menu;
            self.refresh(seen);
            return;
        }
        let entry = Entry {
            seen: seen.clone(),
            origin: origin.clone(),
            failures: 0,
            tries: 0,
            gain: 0.0,
            offers: 1,
            order: self.entries.len(),
            digest: digest_of(seen),
            is_redundant: false,
            is_claimed: false,
            had_second_chance: false,
            tried_in: HashSet::new(),
            tried_fields: HashSet::new(),
        };
        self.coverage.seen.insert(entry.digest.clone());
        self.entries.insert(seen.key.clone(), entry);
    }

    /// Brings a known move up to date. A link that the navigation has once shown stays one of its entries, and a move
    /// that is being made stays as it was chosen.
    pub fn refresh(&mut self, seen: &Move) {
        if let Some(entry) = self.entries.get_mut(&seen.key)
            && !entry.is_claimed
            && (entry.seen.intent != Intent::Navigate || seen.intent == Intent::Navigate)
        {
            entry.seen = seen.clone();
        }
    }

    /// Marks a move as unnecessary: a link to a page that has been visited, or a toggle under its other name.
    pub fn mark_redundant(&mut self, key: &str) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.tries = entry.tries.max(1);
            entry.is_redundant = true;
        }
    }

    /// Keeps other jobs from choosing a move, or lets them again.
    pub fn set_claimed(&mut self, key: &str, is_claimed: bool) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.is_claimed = is_claimed;
        }
    }

    /// Goes on to more of the moves whose groups showed nothing. Returns `false` if it has done so already.
    pub fn become_thorough(&mut self) -> bool {
        !std::mem::replace(&mut self.is_thorough, true)
    }

    /// Returns `true` the first time that it is called for a move, whose try then does not count.
    pub fn give_second_chance(&mut self, key: &str) -> bool {
        let entry = self.entries.get_mut(key);
        entry.is_some_and(|entry| !std::mem::replace(&mut entry.had_second_chance, true))
    }

    /// Lets a move that is being made be chosen once more.
    pub fn offer_again(&mut self, key: &str) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.offers += 1;
        }
    }

    pub fn has_claims(&self) -> bool {
        self.entries.values().any(|entry| entry.is_claimed)
    }

    /// Records that a move was made in a state, and what it showed.
    pub fn record_try(&mut self, key: &str, state: StateId, discovery: Discovery) {
        let Some(entry) = self.entries.get_mut(key) else {
            return;
        };
        let was_tried = !entry.tried_in.is_empty();
        entry.tries += 1;
        entry.tried_in.insert(state);
        self.coverage.tried.insert(entry.digest.clone());

        let gain = discovery.gain();
        entry.gain = entry.gain.max(gain);
        let fields = entry.seen.field_names.split('|');
        entry.tried_fields.extend(fields.map(str::to_owned));
        // That a second try shows nothing says nothing against a first try of the others in its groups.
        if was_tried && gain < MIN_FRUITFUL_GAIN {
            return;
        }
        let made = &entry.seen;
        let shape_stats = self.shape_stats.entry(made.shape.clone()).or_default();
        shape_stats.tries += 1;
        shape_stats.gain += gain;
        if made.intent == Intent::Navigate {
            self.navigation_tries += 1;
        } else if !matches!(made.kind, MoveKind::Follow(_) | MoveKind::Scroll) {
            *self.tries_by_region.entry(entry.region()).or_default() += 1;
        }
        // The two groups may be the same one, which must count once.
        for group in HashSet::from([&made.narrow_group, &made.wide_group]) {
            let stats = self.group_stats.entry(group.clone()).or_default();
            // The first page of a route is always new, which says little about the others.
            let is_first_page = made.kind.is_link() && stats.tries == 0;
            stats.gain += if is_first_page { gain / 4.0 } else { gain };
            stats.tries += 1;
            if gain >= MIN_FRUITFUL_GAIN {
                stats.fruitful_tries += 1;
            }
        }
        if discovery.new_request {
            let route = entry.origin.shortest.moves.clone();
            for opener in route.iter().rev().take(MAX_CREDITED_MOVES) {
                self.credit(opener);
            }
        }
    }

    /// Counts a move as fruitful because it led to one that was. The same way is then taken in similar panels.
    fn credit(&mut self, key: &str) {
        let Some(entry) = self.entries.get_mut(key) else {
            return;
        };
        if entry.tried_in.is_empty() || entry.gain >= CREDITED_GAIN {
            return;
        }
        let was_fruitless = entry.gain < MIN_FRUITFUL_GAIN;
        let extra = CREDITED_GAIN - std::mem::replace(&mut entry.gain, CREDITED_GAIN);
        let made = &entry.seen;
        self.shape_stats.entry(made.shape.clone()).or_default().gain += extra;
        for group in HashSet::from([&made.narrow_group, &made.wide_group]) {
            let stats = self.group_stats.entry(group.clone()).or_default();
            stats.gain += extra;
            if was_fruitless && stats.fruitful_tries < stats.tries {
                stats.fruitful_tries += 1;
            }
        }
    }

    /// Records that a move could not be reached or made. With `is_final`, it is not tried again.
    pub fn record_failure(&mut self, key: &str, is_final: bool) {
        let Some(entry) = self.entries.get_mut(key) else {
            return;
        };
        entry.failures += if is_final { MAX_FAILURES } else { 1 };
        // Similar controls are likely to be out of reach too.
        let failed = &entry.seen;
        self.shape_stats
            .entry(failed.shape.clone())
            .or_default()
            .tries += 2;
        self.group_stats
            .entry(failed.wide_group.clone())
            .or_default()
            .tries += if is_final { 4 } else { 1 };
    }

    /// Counts the moves that have been neither tried nor given up.
    pub fn untried(&self) -> usize {
        self.entries
            .values()
            .filter(|entry| entry.tries == 0 && self.is_worth_trying(entry))
            .count()
    }

    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    fn stats(&self, group: &str) -> GroupStats {
        self.group_stats.get(group).copied().unwrap_or_default()
    }

    fn is_worth_trying(&self, entry: &Entry) -> bool {
        let stats = self.stats(&entry.seen.narrow_group);
        let fruitless_tries = stats.tries - stats.fruitful_tries;
        let limit = entry.seen.max_fruitless_tries + stats.fruitful_tries / 2;
        let factor = if self.is_thorough { THOROUGH_FACTOR } else { 1 };
        entry.failures < MAX_FAILURES && fruitless_tries < limit * factor
    }

    /// Returns the URL of a link, if its page can be opened from anywhere.
    ///
    /// A link whose script may do something else than show that page must be tapped.
    pub fn direct_url<'a>(&self, entry: &'a Entry) -> Option<&'a Url> {
        let link = &entry.seen;
        let is_routed =
            link.intent == Intent::Navigate || (self.has_router && !entry.origin.in_menu);
        let must_be_tapped = link.is_scripted && !is_routed;
        match &link.kind {
            MoveKind::Follow(url) if !must_be_tapped && !self.refused.contains(url) => Some(url),
            _ => None,
        }
    }
}

fn digest_of(seen: &Move) -> String {
    let kind = format!("{} {}", seen.narrow_group, seen.wide_group);
    let digits = Hash::of(kind.as_bytes()).short();
    digits.chars().take(DIGEST_LENGTH).collect()
}
