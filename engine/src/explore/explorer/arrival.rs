//! Taking in the screen that a step led to: its state, its faults, its moves and the route to it.

use std::collections::HashSet;
use std::sync::Arc;

use retap_store::{Action, Result, StopReason, Tree};

use super::{Explorer, Via, app_of};
use crate::explore::entrance;
use crate::explore::frontier::Route;
use crate::screen::locate::describe;
use crate::screen::moves::{self, Kind};
use crate::screen::page::{Page, address};
use crate::screen::{hazards, state};

const MAX_SIGN_INS: usize = 12;
/// A prompt may take a second answer after `Manage preferences`.
const MAX_REFUSALS: usize = 2;
const MAX_COMPLETE_ROUTE: usize = 12;

impl Explorer<'_> {
    /// Takes in the screen, then clears away what stands between it and the app: a prompt, a sign-in form.
    pub(super) async fn arrive(&mut self, via: Via<'_>) -> Result<()> {
        let is_sought =
            matches!(&via, Via::Move(offered) if hazards::is_about_signing_in(&offered.name));
        let mut refusal = self.look(&via).await?;
        for _ in 0..MAX_REFUSALS {
            let Some(element) = refusal.take() else { break };
            let target = describe(&self.tree, element);
            self.act(Action::Tap { target }, "the choice that grants least")
                .await?;
            refusal = self.look(&Via::Aside).await?;
        }
        let Some(credentials) = self
            .credentials
            .filter(|_| entrance::asks_to_sign_in(&self.tree))
        else {
            return Ok(());
        };
        let page = self.atlas.routes.template(&self.tree.location).path;
        let is_signed_out = !is_sought
            && self.sign_in_page.as_ref() == Some(&page)
            && entrance::is_wall(&self.tree);
        if self.sign_ins == 0 || (is_signed_out && self.sign_ins < MAX_SIGN_INS) {
            (self.sign_ins, self.sign_in_page) = (self.sign_ins + 1, Some(page));
            let login = Action::Login {
                email: credentials.email.clone(),
                password: credentials.password.clone(),
            };
            self.perform(&login.into()).await?;
            self.history.clear();
            self.trail = Route {
                start: self.address_here(),
                moves: Vec::new(),
            };
            self.look(&Via::Start(self.trail.start.clone())).await?;
        }
        Ok(())
    }

    /// The path by which the latest screen can be opened again.
    fn address_here(&self) -> Option<String> {
        let location = &self.runner.observation()?.tree.location;
        let path = Page::of(location).path_to_open()?;
        let url = address(location)?.join(&path).ok()?;
        (!self.frontier.refused.contains(&url)).then_some(path)
    }

    /// Examines the screen and learns its moves. Returns the element that answers a consent prompt, if one shows.
    async fn look(&mut self, via: &Via<'_>) -> Result<Option<usize>> {
        let before: HashSet<String> = self.available.drain().map(|(key, _)| key).collect();
        self.unfinished = None;
        if !matches!(via, Via::Move(offered) if offered.kind == Kind::Scroll) {
            self.revealed.clear();
        }
        if !self.has_crashed {
            self.examiner.await_rendering(self.runner).await?;
        }
        let is_in_app = |tree: &Arc<Tree>| !self.has_crashed && app_of(&tree.location) == self.app;
        let Some(arrived) = self
            .runner
            .observation()
            .map(|seen| Arc::clone(&seen.tree))
            .filter(is_in_app)
        else {
            self.history = if self.has_crashed || self.app.contains("://") {
                Vec::new()
            } else {
                vec![before]
            };
            (self.tree, self.is_covered) = (Arc::default(), false);
            return Ok(None);
        };
        let row = if let Via::Move(offered) = via {
            state::entrance(&self.tree, offered.element)
        } else {
            None
        };
        let (known_states, previous_state) = (self.atlas.states.len(), self.state);
        self.state = self.atlas.place(&arrived, row.as_deref());
        self.news.state |= self.atlas.states.len() > known_states;
        let mut offer = moves::offer(&arrived, &self.atlas.routes, &self.terms);
        if self.wish.is_none() {
            self.news.content |= self.examiner.inspect(self.runner).await?;
            let refused = self
                .examiner
                .check_links(self.runner, &offer.links, &self.atlas.routes)
                .await?;
            self.frontier.refused.extend(refused);
        }
        // Bringing a fault into view may have changed the screen.
        let tree = self
            .runner
            .observation()
            .map_or(Arc::clone(&arrived), |seen| Arc::clone(&seen.tree));
        if !Arc::ptr_eq(&tree, &arrived) {
            offer = moves::offer(&tree, &self.atlas.routes, &self.terms);
        }
        for (control, hazard) in offer.avoided {
            self.examiner.avoid(self.runner, control, hazard)?;
        }
        (self.page, self.is_covered) = (offer.page, offer.is_covered);
        self.frontier.opened.extend(offer.open);
        let shortest = self.follow_trail(via, &tree);
        if matches!(via, Via::Move(offered) if offered.kind != Kind::Scroll)
            && self.state != previous_state
            && !self.app.contains("://")
        {
            self.history.push(before.clone());
        }
        for mut offered in offer.moves {
            // The pages of a popup may need its opener, so none is opened by its address.
            if self.popup.is_some() && matches!(offered.kind, Kind::Follow(_)) {
                offered.kind = Kind::Tap;
            }
            if self.credentials.is_some()
                && self.sign_ins == 0
                && hazards::is_about_signing_in(&offered.name)
            {
                offered.worth *= 5.0;
            }
            let is_new = matches!(via, Via::Start(_))
                || shortest.moves.is_empty()
                || !before.contains(&offered.key);
            if is_new {
                self.news.content |= self.frontier.see(&offered, &shortest, &self.trail);
            }
            if is_new && !shortest.moves.is_empty() {
                self.revealed.insert(offered.key.clone());
            }
            self.available.entry(offered.key.clone()).or_insert(offered);
        }
        if let Some(here) = self.address_here() {
            self.frontier.visited(&here);
        }
        if !tree.elements.iter().any(|element| element.secure) {
            self.open_pages
                .insert(self.atlas.states[self.state].name.clone());
        }
        if self.wish.is_some_and(|wish| wish.is_met(&tree)) {
            self.stop = Some(StopReason::GoalReached);
        }
        self.tree = tree;
        Ok(offer.refusal)
    }

    /// Updates the trail, and returns the shortest route to whatever has just come on screen.
    fn follow_trail(&mut self, via: &Via<'_>, tree: &Tree) -> Route {
        let offered = match via {
            Via::Start(start) => {
                self.trail = Route {
                    start: start.clone(),
                    moves: Vec::new(),
                };
                return self.trail.clone();
            }
            Via::Aside => return self.trail.clone(),
            Via::Move(offered) => offered,
        };
        let has_moved =
            matches!(offered.kind, Kind::Follow(_)) && tree.location != self.tree.location;
        if let Some(start) = self.address_here().filter(|_| has_moved) {
            self.trail = Route {
                start: Some(start),
                moves: Vec::new(),
            };
            return self.trail.clone();
        }
        let shortest = self
            .frontier
            .get(&offered.key)
            .map_or(&self.trail, |known| &known.shortest)
            .then(&offered.key);
        self.trail = if self.trail.moves.len() < MAX_COMPLETE_ROUTE {
            self.trail.then(&offered.key)
        } else {
            shortest.clone()
        };
        shortest
    }
}
