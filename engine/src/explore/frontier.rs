//! Every move that has been seen, how to get back to it, and which is worth most now.

use std::collections::{BTreeMap, HashMap, HashSet};

use retap_store::Hash;
use url::Url;

use super::goal::GoalQuery;
use crate::screen::moves::{Kind, Move};
use crate::screen::state::StateId;

/// A move that could not be reached or made this often is given up.
const MAX_FAILURES: usize = 2;
/// How often one control is used for its own sake, however much it keeps showing.
const MAX_TRIES: usize = 6;
const MAX_TRIES_IN_OTHER_STATES: usize = 3;
/// How much each action spent on getting there takes from a move's worth.
const TRAVEL_COST: f64 = 0.6;
/// How much each try on a page takes from its other controls, so that no page uses up the budget.
const FATIGUE: f64 = 0.01;
/// Loading a page anew is slow, and loses all that has been opened on it.
const RELOAD_COST: usize = 4;
/// What a new kind of control or a flaw is worth beside a new state.
const CONTENT_GAIN: f64 = 0.5;
/// However little its neighbours showed, a control keeps this share of its worth.
const LEAST_TRUST: f64 = 0.3;

/// How to bring a control on screen: open `start`, or launch if there is none, then make these moves.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Route {
    pub start: Option<String>,
    pub moves: Vec<String>,
}

impl Route {
    pub fn then(&self, key: &str) -> Self {
        Self {
            start: self.start.clone(),
            moves: self.moves.iter().cloned().chain([key.to_owned()]).collect(),
        }
    }
}

pub(super) struct Known {
    pub offered: Move,
    /// Only the moves that each brought the next on screen.
    pub shortest: Route,
    /// All that was done before it first showed, for a control that also depends on what left no trace.
    pub complete: Route,
    pub failures: usize,
    tries: usize,
    /// What it would show has been seen by other means.
    is_spent: bool,
    tried_in: HashSet<StateId>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    tries: usize,
    fruitful: usize,
    gain: f64,
}

impl Tally {
    /// How likely another try is to show something new. A kind never tried comes before any other.
    fn promise(self) -> f64 {
        let rate = (1.0 + self.gain) / (1 + self.tries) as f64;
        if self.tries == 0 { 1.0 } else { 0.95 * rate }
    }
}

/// What a move showed that had not been seen.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    pub state: bool,
    /// A kind of control, or a flaw.
    pub content: bool,
}

/// Where the explorer stands.
pub(super) struct Position<'a> {
    pub state: StateId,
    pub page: &'a str,
    pub is_covered: bool,
    pub available: &'a HashMap<String, Move>,
    /// What the latest move brought on screen.
    pub revealed: &'a HashSet<String>,
    /// The latest move, if it looks like one of a series, as Next does.
    pub unfinished: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Frontier {
    pub seed: u64,
    known: BTreeMap<String, Known>,
    tallies: HashMap<String, Tally>,
    shapes: HashMap<String, Tally>,
    /// The tabs and panels that have been seen open.
    pub opened: HashSet<String>,
    tries_by_page: HashMap<String, usize>,
    /// Addresses that the server refused, which only a tap inside the app may reach.
    pub refused: HashSet<Url>,
    /// Tapping such a link was seen to ask the server too, so the app has no router of its own.
    pub is_refusal_final: bool,
}

impl Frontier {
    pub fn get(&self, key: &str) -> Option<&Known> {
        self.known.get(key)
    }

    /// Returns whether it is the first of its kind anywhere in the app.
    pub fn see(&mut self, offered: &Move, shortest: &Route, complete: &Route) -> bool {
        match self.known.get_mut(&offered.key) {
            Some(known) if shortest.moves.len() < known.shortest.moves.len() => {
                known.shortest = shortest.clone()
            }
            Some(_) => {}
            None => {
                let (offered, shortest, complete) =
                    (offered.clone(), shortest.clone(), complete.clone());
                let (failures, tries, is_spent, tried_in) = Default::default();
                let known = Known {
                    offered,
                    shortest,
                    complete,
                    failures,
                    tries,
                    is_spent,
                    tried_in,
                };
                self.known.insert(known.offered.key.clone(), known);
            }
        }
        let is_new_kind = offered
            .kin
            .iter()
            .all(|kin| !self.tallies.contains_key(kin));
        self.tallies.extend(
            offered
                .kin
                .clone()
                .map(|kin| (kin.clone(), self.tally(&kin))),
        );
        is_new_kind
    }

    /// A page that was arrived at needs no link to it followed, and a toggle no tap under its other name.
    pub fn visited(&mut self, key: &str) {
        if let Some(known) = self.known.get_mut(key) {
            known.tries = known.tries.max(1);
            known.is_spent = true;
        }
    }

    pub fn tried(&mut self, key: &str, state: StateId, news: News) {
        let is_familiar = self.known.get(key).is_some_and(|it| {
            it.offered.kind == Kind::Tap && self.tally(&it.offered.kin[1]).tries > 0
        });
        // A toggle that every page has makes a new state of each, and shows nothing by it.
        let gain = match news {
            News {
                state: true,
                content,
            } if content || !is_familiar => 1.0,
            News { content: true, .. } => CONTENT_GAIN,
            _ => 0.0,
        };
        let Some(known) = self.known.get_mut(key) else {
            return;
        };
        let is_link = matches!(known.offered.kind, Kind::Follow(_));
        let shape = self.shapes.entry(known.offered.shape.clone()).or_default();
        (shape.tries, shape.gain) = (shape.tries + 1, shape.gain + gain);
        known.tries += 1;
        known.tried_in.insert(state);
        if !matches!(known.offered.kind, Kind::Follow(_) | Kind::Scroll) {
            *self
                .tries_by_page
                .entry(known.offered.page.clone())
                .or_default() += 1;
        }
        for kin in HashSet::from(known.offered.kin.clone()) {
            let tally = self.tallies.entry(kin).or_default();
            // The first page of a route is always new, which says nothing of the others.
            tally.gain += if is_link && tally.tries == 0 {
                gain / 4.0
            } else {
                gain
            };
            tally.tries += 1;
            tally.fruitful += usize::from(gain > 0.0);
        }
    }

    pub fn failed(&mut self, key: &str) {
        if let Some(known) = self.known.get_mut(key) {
            known.failures += 1;
            // What stands beside it is likely to be out of reach too.
            self.shapes
                .entry(known.offered.shape.clone())
                .or_default()
                .tries += 2;
            self.tallies
                .entry(known.offered.kin[1].clone())
                .or_default()
                .tries += 1;
        }
    }

    pub fn untried(&self) -> usize {
        self.known
            .values()
            .filter(|known| known.tries == 0 && self.is_open(known))
            .count()
    }

    fn tally(&self, kin: &str) -> Tally {
        self.tallies.get(kin).copied().unwrap_or_default()
    }

    fn is_open(&self, known: &Known) -> bool {
        let nearest = self.tally(&known.offered.kin[0]);
        known.failures < MAX_FAILURES
            && nearest.tries - nearest.fruitful < known.offered.patience + nearest.fruitful / 2
    }

    /// The address by which a link's page can be opened from anywhere.
    pub fn direct<'a>(&self, offered: &'a Move) -> Option<&'a Url> {
        if let Kind::Follow(url) = &offered.kind {
            Some(url).filter(|url| !self.refused.contains(url))
        } else {
            None
        }
    }

    /// The key of the move that promises most for what it costs.
    pub fn best(&self, position: &Position<'_>, wish: Option<&GoalQuery>) -> Option<String> {
        let scored = self.known.values().filter_map(|known| {
            let affinity = wish.map_or(0.0, |wish| wish.affinity(&known.offered));
            let score = self.score(known, position, affinity > 0.0)? * (1.0 + 50.0 * affinity);
            Some((score * self.jitter(&known.offered.key), known))
        });
        scored
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, known)| known.offered.key.clone())
    }

    fn score(&self, known: &Known, position: &Position<'_>, is_wished: bool) -> Option<f64> {
        let offered = position
            .available
            .get(&known.offered.key)
            .unwrap_or(&known.offered);
        let (is_here, is_revealed) = (
            position.available.contains_key(&offered.key),
            position.revealed.contains(&offered.key),
        );
        let is_link = matches!(offered.kind, Kind::Follow(_));
        if is_here && known.tries < MAX_TRIES && position.unfinished == Some(&offered.key) {
            return Some(offered.worth * 1.4);
        }
        if !(self.is_open(known) || is_wished && known.failures < MAX_FAILURES) {
            return None;
        }
        let is_new_here = is_here
            && !is_link
            && offered.kind != Kind::Scroll
            && !known.tried_in.contains(&position.state);
        let novelty = match known.tries {
            0 if is_revealed && !is_link => 1.5,
            // What is left behind costs an action to come back to.
            0 if is_here && !is_link => 1.2,
            0 => 1.0,
            _ if known.is_spent => return None,
            tries if is_new_here && is_revealed && tries < MAX_TRIES => 0.9,
            tries if is_new_here && tries < MAX_TRIES_IN_OTHER_STATES => 0.15,
            _ => return None,
        };
        // A control does what its namesakes on other pages do; a form less so, and scrolling not at all.
        let likeness = match offered.kind {
            Kind::Scroll => 0.0,
            Kind::Submit(_) => 0.5,
            _ => 1.0,
        };
        let promise = self.tally(&offered.kin[0]).promise()
            * self.tally(&offered.kin[1]).promise().powf(likeness);
        let is_new_route =
            is_link && self.tally(&offered.kin[1]).tries == 0 && !offered.key.contains('#');
        let trust = match self.shapes.get(&offered.shape) {
            _ if self.opened.contains(&offered.kin[1]) => LEAST_TRUST,
            Some(shape) if !is_new_route => shape.promise().max(LEAST_TRUST),
            _ => 1.0,
        };
        let effort = match &offered.kind {
            Kind::Submit(fields) => 1.0 + 0.05 * fields.len().min(10) as f64,
            Kind::Follow(url) if self.refused.contains(url) && self.is_refusal_final => {
                return None;
            }
            Kind::Follow(url) if self.refused.contains(url) => 2.0,
            Kind::Follow(_) | Kind::Scroll => 1.0,
            _ => 1.0 + FATIGUE * self.tries_by_page.get(&offered.page).copied().unwrap_or(0) as f64,
        };
        let travel = match is_here || self.direct(offered).is_some() {
            true => 0,
            // Scrolling is worth its while only in passing.
            false if offered.kind == Kind::Scroll && offered.kin[1] == "scroll" => return None,
            false => {
                let moves = &known.shortest.moves;
                let is_reload = offered.page == position.page && !position.is_covered;
                let from_start = moves.len() + if is_reload { RELOAD_COST } else { 1 };
                moves
                    .iter()
                    .rev()
                    .position(|key| position.available.contains_key(key))
                    .map_or(from_start, |it| it + 1)
            }
        };
        Some(
            offered.worth * novelty * promise * trust
                / effort
                / (1.0 + TRAVEL_COST * travel as f64)
                / (1 + known.failures) as f64,
        )
    }

    /// Orders moves of about equal worth, by the seed alone.
    fn jitter(&self, key: &str) -> f64 {
        let digits = Hash::of(format!("{} {key}", self.seed).as_bytes()).short();
        1.0 + 0.05 * f64::from(u16::from_str_radix(&digits[..4], 16).unwrap_or(0))
            / f64::from(u16::MAX)
    }
}
