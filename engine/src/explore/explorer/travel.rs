//! Getting to a move: by its route, by Back, or past what covers it.

use std::collections::HashSet;
use std::sync::Arc;

use retap_store::{Action, Result};

use super::{Explorer, Via};
use crate::explore::frontier::Route;
use crate::screen::moves::cover;
use crate::screen::page::{address, local_part};

/// After a page's covers have stayed this often, they are taken to be no popovers.
const MAX_VAIN_DISMISSALS: usize = 2;

impl Explorer<'_> {
    /// Brings a move on screen, joining its route as late as possible unless every step of it is to be made.
    pub(super) async fn travel(
        &mut self,
        key: &str,
        route: &Route,
        is_strict: bool,
    ) -> Result<bool> {
        const WHY: &str = "on the way to something untried";
        let (mut made, mut has_restarted) = (0, false);
        let is_of_this_page = self
            .frontier
            .get(key)
            .is_some_and(|known| known.offered.page == self.page);
        let is_at_hand = route
            .moves
            .iter()
            .map(String::as_str)
            .chain([key])
            .any(|it| self.available.contains_key(it));
        if self.is_covered && is_of_this_page && !is_at_hand && !is_strict {
            self.dismiss(key).await?;
        }
        while !self.available.contains_key(key) && self.may_go_on() {
            let mut ahead = (made..route.moves.len())
                .filter(|&index| self.available.contains_key(&route.moves[index]));
            let next = if is_strict {
                ahead.next().filter(|_| has_restarted)
            } else {
                ahead.next_back()
            };
            let leads_there = |offered: &HashSet<String>| {
                offered.contains(key) || route.moves.iter().any(|it| offered.contains(it))
            };
            match next {
                Some(index) => {
                    made = index + 1;
                    self.make(&route.moves[index], WHY).await?;
                }
                None if has_restarted => return Ok(false),
                None if !is_strict && self.history.iter().rev().take(2).any(leads_there) => {
                    self.history.pop();
                    self.act(Action::Back, WHY).await?;
                    self.arrive(Via::Aside).await?;
                }
                None => {
                    (made, has_restarted) = (0, true);
                    self.restart(route.start.clone(), WHY).await?;
                }
            }
        }
        Ok(self.available.contains_key(key))
    }

    pub(super) fn is_behind_something(&self, key: &str) -> bool {
        self.was_blocked
            && self
                .available
                .get(key)
                .is_some_and(|it| !cover::is_tucked_away(&self.tree, it.element))
    }

    /// Tries to close what covers a move on a page, and says whether anything closed. An app has Back for that.
    pub(super) async fn dismiss(&mut self, key: &str) -> Result<bool> {
        let in_vain = self.vain_dismissals.get(&self.page).copied().unwrap_or(0);
        if address(&self.tree.location).is_none() || in_vain >= MAX_VAIN_DISMISSALS {
            return Ok(false);
        }
        let (page, before, was_covered) =
            (self.page.clone(), Arc::clone(&self.tree), self.is_covered);
        for way_out in cover::WAYS_OUT {
            // The way tried before may have brought up a question, or led elsewhere.
            let Some(way_out) = way_out(&self.tree).filter(|_| self.page == page) else {
                break;
            };
            self.act(way_out, "to close what covers the page").await?;
            self.arrive(Via::Aside).await?;
            let has_closed = (was_covered && !self.is_covered)
                || self.tree.elements.len() < before.elements.len();
            if has_closed
                || self
                    .available
                    .get(key)
                    .is_some_and(|it| self.tree.elements[it.element].hittable)
            {
                self.vain_dismissals.remove(&page);
                return Ok(true);
            }
        }
        self.vain_dismissals.insert(page, in_vain + 1);
        Ok(false)
    }

    pub(super) async fn restart(&mut self, start: Option<String>, why: &str) -> Result<bool> {
        if self.has_crashed && start.is_some() {
            self.act(Action::Launch { reset: false }, "the app crashed")
                .await?;
        } else if self.popup.is_some() && start.is_some() {
            // A popup's opener may count on what it shows.
            self.act(Action::Launch { reset: false }, "to close a popup")
                .await?;
        }
        let here = address(&self.tree.location);
        let action = match start.clone() {
            // Opening an address that differs in no more than its fragment would leave the page as it is.
            Some(url) if url.contains('#') && here.is_some_and(|here| local_part(&here) == url) => {
                Action::Reload
            }
            // A path that begins with two slashes would be read as another host.
            Some(url) if url.starts_with("//") => Action::Open {
                url: format!("/.{url}"),
            },
            Some(url) => Action::Open { url },
            None => Action::Launch { reset: false },
        };
        let has_started = self.act(action, why).await?;
        self.history.clear();
        self.arrive(Via::Start(start)).await?;
        Ok(has_started)
    }
}
