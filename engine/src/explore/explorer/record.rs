//! Finishes what a submit began: loads the form anew to see that the save held, then opens and edits the new record.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::{Result, Tree};

use super::Explorer;
use super::submit::Submission;
use crate::screen::hazards::{pattern, words};
use crate::screen::moves::{Intent, Move, MoveKind};
use crate::screen::page::{Page, address, local_part};
use crate::screen::state::{self, Control};
use crate::screen::{forms, symptoms};

/// Opening the record, its editor, and saving it.
const MAX_MOVES_ON_RECORD: usize = 3;
/// How often a page is loaded anew after a write that nothing calls a save.
const MAX_DOUBTFUL_RELOADS: usize = 2;

static CREATES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:add|new|create)\b"));
static EDITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:edit|change|modify|rename)\b"));

/// A record that the explorer has just made.
pub(super) struct OwnRecord {
    /// The words of each text that only this record has.
    texts: Vec<String>,
    /// The keys of the moves that have been made on it.
    moves: Vec<String>,
}

impl OwnRecord {
    fn is_named_in(&self, text: &str) -> bool {
        let text = format!(" {} ", words(text));
        self.texts
            .iter()
            .any(|own| text.contains(&format!(" {own} ")))
    }

    /// Whether the record is shown in the row of a control or, if that is in no row, anywhere on the screen.
    fn is_shown_around(&self, tree: &Tree, control: &Control) -> bool {
        match control.within.row {
            Some(row) => self.is_named_in(&tree.text_of(row)),
            None => tree
                .elements
                .iter()
                .any(|other| self.is_named_in(&other.text)),
        }
    }
}

impl Explorer<'_> {
    /// Follows up on a form that the app accepted.
    pub(super) async fn follow_up(&mut self, submit: &Move, submission: &Submission) -> Result<()> {
        let typed = submission.typed.iter().map(|text| words(text));
        let texts: Vec<String> = typed.filter(|text| text.contains("retap")).collect();
        // A search is typed as one letter.
        if submission.typed.iter().all(|text| text.len() <= 1) {
            return Ok(());
        }
        let form_page = Page::of(&submission.form.location);
        let is_on_form_page = Page::of(&self.tree.location) == form_page;
        let is_creation_page = CREATES.is_match(&words(&form_page.to_string()));
        let says_saved = symptoms::success_messages(&self.tree).len()
            > symptoms::success_messages(&submission.form).len();
        let has_saved = self.traffic.has_written || says_saved;
        let is_loaded_anew = is_on_form_page && self.traffic.has_loaded_page;
        // Some apps tell their server of every change to a field, and keep none of them.
        let is_explicit = says_saved || !is_on_form_page || forms::says_save(&submit.name);
        let reloads = self
            .doubtful_reloads
            .entry(submit.page.clone())
            .or_default();
        *reloads += usize::from(has_saved && !is_explicit);
        let is_worth_a_look = is_explicit || *reloads <= MAX_DOUBTFUL_RELOADS;
        if has_saved
            && is_worth_a_look
            && !is_creation_page
            && !is_loaded_anew
            && !self.was_in_popup
            && let Some(path) = form_page.path_to_open()
            && let Some(url) = address(&submission.form.location)
            // A save may have renamed the page, and a form that a POST showed has no address of its own.
            && self.runner.has_page(&url).await?
        {
            // A page may keep what it shows in its fragment.
            let path = match address(&self.tree.location) {
                Some(now) if is_on_form_page && now.fragment().is_some() => {
                    local_part(&now).to_owned()
                }
                _ => path,
            };
            self.restart(Some(path), "to see whether the save held")
                .await?;
        }
        let may_have_created = is_creation_page || is_on_form_page || !self.is_web();
        let mut known = self.shared.lock();
        let is_duplicate = known.created.contains_key(&submit.key);
        if !may_have_created || texts.is_empty() || is_duplicate {
            return Ok(());
        }
        if submit.intent != Intent::EditOwnRecord {
            let says_create = is_creation_page || CREATES.is_match(&words(&submit.name));
            if says_create && has_saved && !self.was_in_popup {
                let typing = Some(submission.typing.clone());
                known.created.insert(submit.key.clone(), typing);
                known.frontier.offer_again(&submit.key);
            }
            self.own_record = Some(OwnRecord {
                texts,
                moves: Vec::new(),
            });
        }
        Ok(())
    }

    /// Returns the next move on the record that was just made, or forgets the record if there is none.
    pub(super) fn move_on_own_record(&mut self) -> Option<String> {
        let mut record = self.own_record.take()?;
        let controls = state::controls(&self.tree, "");
        let mut untried: Vec<&Move> = self
            .available
            .values()
            .filter(|candidate| !candidate.is_shared && !record.moves.contains(&candidate.key))
            .collect();
        untried.sort_by(|one, other| (one.element, &one.key).cmp(&(other.element, &other.key)));
        let is_tap =
            |candidate: &Move| matches!(candidate.kind, MoveKind::Tap | MoveKind::Follow(_));
        let saves = |candidate: &&&Move| {
            // A form that only kept what was typed has just been saved.
            let has_moved_on = !record.moves.is_empty() || self.traffic.has_loaded_page;
            candidate.intent == Intent::EditOwnRecord && has_moved_on
        };
        let edits = |candidate: &&&Move| {
            is_tap(candidate)
                && EDITS.is_match(&words(&candidate.name))
                && controls
                    .binary_search_by_key(&candidate.element, |control| control.index)
                    .is_ok_and(|found| record.is_shown_around(&self.tree, &controls[found]))
        };
        let opens = |candidate: &&&Move| {
            let is_toggle = self
                .tree
                .elements
                .get(candidate.element)
                .is_some_and(|element| element.checked.is_some());
            (is_tap(candidate) || candidate.kind == MoveKind::DoubleTap)
                && !is_toggle
                && record.moves.is_empty()
                && record.is_named_in(&candidate.name)
        };
        let heaviest_save = untried
            .iter()
            .filter(saves)
            .rev()
            .max_by(|one, other| one.weight.total_cmp(&other.weight));
        let next = heaviest_save
            .or_else(|| untried.iter().find(opens))
            .or_else(|| untried.iter().find(edits))?;
        let key = next.key.clone();
        record.moves.push(key.clone());
        if next.intent != Intent::EditOwnRecord && record.moves.len() < MAX_MOVES_ON_RECORD {
            self.own_record = Some(record);
        }
        Some(key)
    }
}
