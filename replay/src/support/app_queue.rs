//! Decides which run starts next, so that runs of one app follow each other and can pass their browser context on.

use url::{Origin, Url};

/// What runs must have in common to share a context. It is `None` for those that share none.
pub type App = Option<Origin>;

pub fn app_of(target: &str) -> App {
    Url::parse(target).ok().map(|url| url.origin())
}

/// Runs that wait for their turn. Those of one app keep their order.
pub struct AppQueue<T> {
    waiting: Vec<(App, T)>,
    running: Vec<App>,
    /// The app of the run that has just ended.
    freed: App,
}

impl<T> AppQueue<T> {
    pub fn new(runs: impl IntoIterator<Item = (App, T)>) -> Self {
        Self {
            waiting: runs.into_iter().collect(),
            running: Vec::new(),
            freed: None,
        }
    }

    pub fn peek(&self) -> Option<&T> {
        let (_, run) = self.waiting.get(self.next_position())?;
        Some(run)
    }

    /// Takes the next run. Give its app to [`Self::end`] when it has ended.
    pub fn start(&mut self) -> Option<(App, T)> {
        if self.waiting.is_empty() {
            return None;
        }
        let (app, run) = self.waiting.remove(self.next_position());
        self.running.push(app.clone());
        self.freed = None;
        Some((app, run))
    }

    pub fn end(&mut self, app: App) {
        if let Some(position) = self.running.iter().position(|running| *running == app) {
            self.running.swap_remove(position);
        }
        self.freed = app;
    }

    /// Prefers a run that can take over the freed context, and then one of an app that has none running.
    fn next_position(&self) -> usize {
        let apps = || self.waiting.iter().map(|(app, _)| app);
        let successor = apps().position(|app| app.is_some() && *app == self.freed);
        let newcomer = || apps().position(|app| !self.running.contains(app));
        successor.or_else(newcomer).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_job_takes_an_app_of_its_own_and_stays_with_it() {
        let names = ["shop/1", "shop/2", "shop/3", "wiki/1", "wiki/2"];
        let runs = names.map(|name| (app_of(&format!("http://{name}")), name));
        let mut queue = AppQueue::new(runs);
        let (_, first) = queue.start().unwrap();
        let (wiki, second) = queue.start().unwrap();
        assert_eq!([first, second], ["shop/1", "wiki/1"]);
        queue.end(wiki.clone());
        assert_eq!(queue.start().unwrap().1, "wiki/2");
        queue.end(wiki);
        assert_eq!(queue.start().unwrap().1, "shop/2");
    }

    #[test]
    fn runs_that_share_nothing_keep_their_order() {
        let mut queue = AppQueue::new((0..3).map(|number| (None, number)));
        let order = std::iter::from_fn(|| queue.start()).map(|(_, number)| number);
        assert_eq!(order.collect::<Vec<_>>(), [0, 1, 2]);
    }
}
