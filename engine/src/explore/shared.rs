//! What the jobs of one exploration know together. An exploration without `--jobs` is one job.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};

use retap_store::{Action, lock};
use tokio::sync::Notify;

use super::History;
use super::frontier::Frontier;
use super::recording::Recording;
use crate::screen::state::StateIndex;

pub(super) struct Shared {
    knowledge: Mutex<Knowledge>,
    /// Wakes the jobs that have nothing to do, when another has finished a move.
    pub move_ended: Notify,
    pub recordings: Vec<Recording>,
}

#[derive(Default)]
pub(super) struct Knowledge {
    pub frontier: Frontier,
    pub state_index: StateIndex,
    pub actions_performed: usize,
    /// How many of those repeated recorded runs.
    pub actions_replayed: usize,
    /// How many texts have been made up for fields.
    pub serial: usize,
    /// By the key of the move that made a record, what was typed for it. It is `None` once it has been sent twice.
    pub created: HashMap<String, Option<Vec<Action>>>,
    /// The method and route of each kind of request that the app has sent.
    pub requests: HashSet<String>,
    /// The message of each kind of exception that the app has thrown.
    pub exceptions: HashSet<String>,
}

impl Shared {
    pub fn new(seed: u64, mut history: History) -> Self {
        let recordings = std::mem::take(&mut history.recordings);
        let knowledge = Knowledge {
            frontier: Frontier::new(seed, history),
            ..Knowledge::default()
        };
        Self {
            knowledge: Mutex::new(knowledge),
            move_ended: Notify::new(),
            recordings,
        }
    }

    /// The guard must be dropped before the next `await`.
    pub fn lock(&self) -> MutexGuard<'_, Knowledge> {
        lock(&self.knowledge)
    }
}
