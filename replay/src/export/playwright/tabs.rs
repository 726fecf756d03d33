//! Keeps track of an actor's tabs, each of which is a variable in the test.

use retap_store::TabChoice;

pub(super) struct Actor {
    /// The variable of the browser context.
    pub context: String,
    /// Whether the context has a touch screen.
    pub has_touch: bool,
    /// The URL that a launch opens.
    pub start: String,
    pub has_launched: bool,
    /// The variable of the first tab, after which the others are named.
    pub first_tab: String,
    /// In the order of opening.
    open: Vec<Tab>,
    opened_count: usize,
    /// Counts the times that a tab became the current one.
    turn: usize,
}

struct Tab {
    variable: String,
    location: String,
    turn: usize,
}

impl Actor {
    pub fn new(page: String, context: String, start: String, has_touch: bool) -> Self {
        let first = Tab {
            variable: page.clone(),
            location: String::new(),
            turn: 0,
        };
        Self {
            context,
            has_touch,
            start,
            has_launched: false,
            first_tab: page,
            open: vec![first],
            opened_count: 1,
            turn: 0,
        }
    }

    fn current(&self) -> Option<usize> {
        (0..self.open.len()).max_by_key(|&position| self.open[position].turn)
    }

    /// The variable of the current tab.
    pub fn page(&self) -> String {
        self.current()
            .map_or(&self.first_tab, |position| &self.open[position].variable)
            .clone()
    }

    pub fn tab_count(&self) -> usize {
        self.open.len()
    }

    pub fn note_location(&mut self, location: &str) {
        if let Some(position) = self.current() {
            location.clone_into(&mut self.open[position].location);
        }
    }

    /// Adds a tab, which becomes the current one, and returns its variable.
    pub fn open_tab(&mut self) -> String {
        self.opened_count += 1;
        self.turn += 1;
        let variable = format!("{}{}", self.first_tab, self.opened_count);
        self.open.push(Tab {
            variable: variable.clone(),
            location: String::new(),
            turn: self.turn,
        });
        variable
    }

    pub fn close_tab(&mut self) {
        if let Some(position) = self.current() {
            self.open.remove(position);
        }
    }

    /// Makes a tab the current one. `location` is what the run saw after it had switched.
    pub fn switch_to(&mut self, choice: &TabChoice, location: &str) -> Option<String> {
        let position = match choice {
            TabChoice::Index(index) if *index < 0 => {
                self.open.len().checked_sub(index.unsigned_abs() as usize)?
            }
            TabChoice::Index(index) => index.unsigned_abs() as usize,
            _ => self.open.iter().rposition(|tab| tab.location == location)?,
        };
        self.turn += 1;
        let tab = self.open.get_mut(position)?;
        tab.turn = self.turn;
        Some(tab.variable.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_a_tab_returns_to_the_one_that_was_current_before() {
        let mut actor = Actor::new("page".into(), "context".into(), "/".into(), false);
        actor.note_location("/home");
        actor.open_tab();
        assert_eq!(actor.open_tab(), "page3");
        assert_eq!(
            actor
                .switch_to(&TabChoice::Title("Home".into()), "/home")
                .unwrap(),
            "page"
        );
        actor.switch_to(&TabChoice::Index(-1), "");
        actor.close_tab();
        assert_eq!(actor.page(), "page");
        assert_eq!(actor.switch_to(&TabChoice::Index(2), ""), None);
    }
}
