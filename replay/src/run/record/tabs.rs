//! Follows the tabs as a run of the Flow will have them, to write the steps that get from one to another.

use retap_store::{Action, TabChoice};

#[derive(Clone, Default)]
pub(super) struct Tabs {
    /// In the order in which they opened.
    open: Vec<String>,
    /// The tab that the Flow drives at this point, unless that is in doubt.
    driven: Option<String>,
    /// The tabs that the person has closed since the last step. At the end, those are no steps but the way to stop.
    closing: Vec<String>,
}

impl Tabs {
    /// A run drives a new tab, even one that opens in the background.
    pub fn opened(&mut self, tab: &str) {
        self.open.push(tab.to_owned());
        self.driven = Some(tab.to_owned());
    }

    pub fn closed(&mut self, tab: &str, may_be_by_script: bool) {
        if may_be_by_script {
            // If a popup closes itself in the run too, `close_tab` would close another tab.
            self.open.retain(|open| open != tab);
            self.driven = None;
        } else if self.open.iter().any(|open| open == tab) {
            self.closing.push(tab.to_owned());
        }
    }

    /// Returns the steps that must come before one in this tab.
    pub fn steps_to(&mut self, tab: &str) -> Vec<Action> {
        let mut steps = Vec::new();
        // A run cannot close its only tab.
        while self.open.len() > 1
            && let Some(closed) = self.closing.pop()
        {
            steps.extend(self.switch_to(&closed));
            steps.push(Action::CloseTab);
            self.open.retain(|open| *open != closed);
            self.driven = match &self.open[..] {
                [only] => Some(only.clone()),
                _ => None,
            };
        }
        steps.extend(self.switch_to(tab));
        steps
    }

    fn switch_to(&mut self, tab: &str) -> Option<Action> {
        let position = self.open.iter().position(|open| open == tab)?;
        if self.driven.replace(tab.to_owned()).as_deref() == Some(tab) {
            return None;
        }
        // The first and the newest tab are the same whether or not a popup between them has closed.
        let is_newest = position > 0 && position + 1 == self.open.len();
        let index = if is_newest { -1 } else { position as i32 };
        Some(Action::SwitchTab {
            tab: TabChoice::Index(index),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_tabs() -> Tabs {
        let mut tabs = Tabs::default();
        tabs.opened("first");
        tabs.opened("second");
        tabs
    }

    fn switch(index: i32) -> Action {
        Action::SwitchTab {
            tab: TabChoice::Index(index),
        }
    }

    #[test]
    fn only_a_change_of_tab_needs_a_step() {
        let mut tabs = two_tabs();
        assert_eq!(tabs.steps_to("second"), []);
        assert_eq!(tabs.steps_to("first"), [switch(0)]);
        assert_eq!(tabs.steps_to("second"), [switch(-1)]);
    }

    #[test]
    fn a_tab_is_closed_by_a_step_unless_it_may_close_itself() {
        let mut tabs = two_tabs();
        tabs.closed("second", false);
        assert_eq!(tabs.steps_to("first"), [Action::CloseTab]);
        let mut tabs = two_tabs();
        tabs.closed("second", true);
        assert_eq!(tabs.steps_to("first"), [switch(0)]);
    }
}
