//! Offers the legs of recorded runs as moves, so that the explorer reaches the states that scripts know the way to.

use std::collections::HashSet;

use retap_store::{Action, Direction, Hash, Hazard, Result, Tree};
use tracing::debug;

use super::{ArrivedBy, Explorer};
use crate::explore::current_tree;
use crate::explore::frontier::{Discovery, Origin, Route};
use crate::screen::locate::{self, IntendedUse};
use crate::screen::moves::{Move, MoveKind};
use crate::screen::page::address;
use crate::screen::{forms, hazards, name, state};

/// A state that a script had to be written for is worth a long way.
const LEG_WEIGHT: f64 = 24.0;

/// A leg of a recording, as a move.
pub(super) struct LegMove {
    leg: Move,
    /// The key of the leg before it.
    after: Option<String>,
    destination: Hash,
}

impl Explorer<'_> {
    /// Adds the legs of the recordings that began on this app to the frontier.
    pub(super) fn learn_recordings(&mut self, first_screen: &Tree, target: &str) {
        let screen_name = name::of(first_screen);
        let mut destinations = HashSet::new();
        let mut known = self.shared.lock();
        for (number, recording) in self.shared.recordings.iter().enumerate() {
            let is_copy =
                may_be_same_app(&recording.target, target) && recording.first_screen == screen_name;
            if recording.target != target && !is_copy {
                continue;
            }
            let mut route = Route::default();
            for (position, leg) in recording.legs.iter().enumerate() {
                let key = format!("recording {number} leg {position}");
                let as_move = Move {
                    key: key.clone(),
                    narrow_group: key.clone(),
                    wide_group: key.clone(),
                    shape: key.clone(),
                    kind: MoveKind::Replay(leg.actions.clone()),
                    weight: LEG_WEIGHT,
                    max_fruitless_tries: 1,
                    ..Move::default()
                };
                let origin = Origin {
                    shortest: route.clone(),
                    complete: route.clone(),
                    ..Origin::default()
                };
                known
                    .frontier
                    .add(&as_move, &origin, &mut Discovery::default());
                if !destinations.insert(leg.destination) {
                    known.frontier.mark_redundant(&key);
                }
                self.legs.push(LegMove {
                    leg: as_move,
                    after: route.moves.last().cloned(),
                    destination: leg.destination,
                });
                route = route.followed_by(&key);
            }
        }
    }

    /// Makes the legs that start here available, and marks those that end here as unnecessary.
    pub(super) fn offer_legs(&mut self, arrived_by: &ArrivedBy<'_>, tree: &Tree) {
        if self.legs.is_empty() {
            return;
        }
        let fingerprint = state::fingerprint(tree);
        for candidate in &self.legs {
            if candidate.destination == fingerprint {
                self.shared
                    .lock()
                    .frontier
                    .mark_redundant(&candidate.leg.key);
            }
            let starts_here = match (arrived_by, &candidate.after) {
                (ArrivedBy::Start(start), None) => start.is_none() || *start == self.home,
                (ArrivedBy::Move(made), Some(key)) => made.key == *key && !self.has_leg_failed,
                _ => false,
            };
            if starts_here {
                let leg = candidate.leg.clone();
                self.available.insert(leg.key.clone(), leg);
            }
        }
    }

    /// Performs the actions of a leg, as far as they are safe and their targets are there. Returns whether all passed.
    pub(super) async fn replay(&mut self, actions: &[Action], reason: &str) -> Result<bool> {
        self.has_leg_failed = true;
        for action in actions {
            let Some(tree) = current_tree(self.runner) else {
                return Ok(false);
            };
            if !self.may_replay(action, &tree).await? {
                debug!("left a recorded run at a step that is harmful or no longer fits");
                return Ok(false);
            }
            self.shared.lock().actions_replayed += 1;
            if !self.act(action.clone(), reason).await? {
                return Ok(false);
            }
        }
        self.has_leg_failed = false;
        Ok(true)
    }

    async fn may_replay(&mut self, action: &Action, tree: &Tree) -> Result<bool> {
        let allow_destructive = self.settings.allow_destructive;
        let is_allowed = |hazard: Option<Hazard>| match hazard {
            None => true,
            Some(Hazard::Deletes | Hazard::Pays | Hazard::Messages) => allow_destructive,
            Some(_) => false,
        };
        if let Action::Open { url } = action {
            let Some(url) = address(&tree.location).and_then(|page| page.join(url).ok()) else {
                return Ok(false);
            };
            // The page may have belonged to data that is gone, which is no fault of the app.
            return Ok(!hazards::may_act_when_fetched(&url) && self.runner.has_page(&url).await?);
        }
        let mut elements = Vec::new();
        for target in action.locators() {
            match locate::resolve(target, tree, IntendedUse::of(action)) {
                Some(element) => elements.push(element),
                None => return Ok(false),
            }
        }
        if elements.is_empty() {
            elements.extend(tree.elements.iter().position(|element| element.focused));
        }
        if let Action::Select { option, .. } = action
            && !is_allowed(hazards::of_text(option))
        {
            return Ok(false);
        }
        let is_destructive = is_destructive(action, tree, &elements);
        if is_destructive && !allow_destructive {
            return Ok(false);
        }
        for &element in &elements {
            // A script may name a text that is no control, or the text inside a button.
            let target = &tree.elements[element];
            let of_words = hazards::of_text(&format!("{} ; {}", target.name(), target.id));
            let mut around = tree.ancestors(element).chain([element]);
            if !is_allowed(of_words)
                || !around.all(|outer| is_allowed(hazards::of_element(tree, outer)))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether an action may remove or overwrite something, whatever its target is called.
fn is_destructive(action: &Action, tree: &Tree, targets: &[usize]) -> bool {
    let target = targets.first().map(|&index| &tree.elements[index]);
    match action {
        Action::Uncheck { .. } => true,
        Action::Swipe { direction, .. } => [Direction::Left, Direction::Right].contains(direction),
        Action::Press { key, .. } => {
            let erases = key.ends_with("Delete") || key.ends_with("Backspace");
            erases && !target.is_some_and(|field| field.editable)
        }
        Action::Type {
            target: Some(_),
            text,
        } => {
            let value = target
                .and_then(|field| field.value.as_deref())
                .unwrap_or("");
            let is_own = target.is_some_and(forms::holds_own_text);
            !value.trim().is_empty() && value != text && !is_own
        }
        _ => false,
    }
}

/// Whether two targets may be copies of one app: they differ at most in their host and port.
fn may_be_same_app(one: &str, other: &str) -> bool {
    match (address(one), address(other)) {
        (Some(one), Some(other)) => one.path() == other.path(),
        _ => one == other,
    }
}
