//! Builds a session's replies, including those of the `tree` and `screenshot` commands.

use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::screen::name;
use retap_store::text::clip;
use retap_store::{Action, Failure, Locator, Result, Step, files};

use super::{Outcome, Session};
use crate::run::session::entries::entries;
use crate::run::session::presenter::Presenter;
use crate::run::session::view::{self, FULL_WIDTH};
use crate::run::session::{AppText, Reply, TreeQuery, refs};

const FAILURE_WIDTH: usize = 500;
const LOCATION_WIDTH: usize = 200;

impl Session {
    /// Builds a reply with the changes since the last one, or with the whole screen if it is new.
    pub(super) fn reply(&mut self, outcome: Outcome) -> Result<Reply> {
        let has_acted = outcome.has_acted;
        let is_scroll = outcome.is_scroll;
        let mut reply = self.reply_without_lines(outcome)?;
        let update = self.presenter.update(&self.tree, &self.refs, is_scroll);
        reply.app.lines = update.lines;
        reply.app.changes = update.changes;
        reply.changed = Some(update.has_changed);
        if update.omitted > 0 {
            reply.notes.push(format!(
                "{} more lines: `tree` with `find`, `within` or `full`",
                update.omitted
            ));
        }
        if has_acted && !update.has_changed {
            reply.notes.push("nothing changed on screen".into());
        }
        Ok(reply)
    }

    fn reply_without_lines(&mut self, outcome: Outcome) -> Result<Reply> {
        let events = self
            .runner
            .recorder()
            .events_since(self.activity.next_seq)?;
        let mut activity = self.activity.read(&events);
        if !outcome.still_changing.is_empty() {
            let causes = clip(&outcome.still_changing.join(", "), LOCATION_WIDTH);
            activity.events.push(format!("still changing: {causes:?}"));
        }
        let failure = outcome.failure.as_ref();
        let status = match failure {
            None => Reply::OK,
            Some(_) if outcome.is_skipped => Reply::SKIPPED,
            Some(failure) => failure.code.as_str(),
        };
        Ok(Reply {
            status: status.to_owned(),
            app: AppText {
                failure: failure.map(|failure| clip(&failure.message, FAILURE_WIDTH)),
                screen: name::of(&self.tree),
                location: clip(&self.tree.location, LOCATION_WIDTH),
                problems: activity.problems,
                events: activity.events,
                ..AppText::default()
            },
            notes: outcome.notes,
            run_id: self.run_id().to_owned(),
            ..Reply::default()
        })
    }

    pub(super) async fn show_tree(&mut self, query: TreeQuery) -> Result<Reply> {
        let TreeQuery {
            full,
            find,
            within,
            page,
        } = query;
        if let Some(within) = &within {
            let lookup = Step::from(Action::AssertExists {
                target: within.clone(),
            });
            self.runner.watch_selectors_of([&lookup]);
        }
        let mut outcome = Outcome {
            failure: self.look().await?,
            ..Outcome::default()
        };
        if !full && find.is_none() && within.is_none() && page.is_none() {
            self.presenter = Presenter::default();
            let mut reply = self.reply(outcome)?;
            reply.changed = None;
            return Ok(reply);
        }

        let mut listed = entries(&self.tree, &self.refs, FULL_WIDTH);
        if let Some(within) = &within {
            let container = match self.container(within) {
                Ok(container) => container,
                Err(failure) => return self.reply(Outcome::failed(failure)),
            };
            let subtree = container..self.tree.descendants(container).end;
            listed.retain(|entry| subtree.contains(&entry.element));
        }
        let number = page.unwrap_or(1);
        let (view, pages) = view::page(&listed, find.as_deref(), number);
        if pages > 1 || number != 1 {
            outcome.notes.push(format!("page {number} of {pages}"));
        } else if view.lines.is_empty() {
            outcome.notes.push("no line matches".into());
        }
        let mut reply = self.reply_without_lines(outcome)?;
        reply.app.lines = view.lines;
        Ok(reply)
    }

    /// Returns the index of the element that `within` names.
    fn container(&self, locator: &Locator) -> Result<usize, Failure> {
        if let Some(number) = refs::number_in(locator) {
            return self.element_of_ref(number);
        }
        // A list and its caption often have the same name, so a match with children is preferred.
        let has_children = |index: &usize| !self.tree.descendants(*index).is_empty();
        let best = locate::resolve(locator, &self.tree, IntendedUse::Anything);
        if let Some(best) = best
            && has_children(&best)
        {
            return Ok(best);
        }
        let matches = locate::matches(locator, &self.tree, IntendedUse::Anything);
        let found = matches.into_iter().find(has_children).or(best);
        found.ok_or_else(|| locate::not_found(locator, &self.tree, IntendedUse::Anything))
    }

    pub(super) async fn screenshot(&mut self, name: Option<String>) -> Result<Reply> {
        let name = name.unwrap_or_else(|| "screen".into());
        let step = Step::from(Action::Screenshot { name: name.clone() });
        let outcome = self.step(&step).await?;
        let mut reply = self.reply(outcome)?;
        let recorder = self.runner.recorder();
        if let Some(screen) = recorder.last_screen()?
            && let Some(png) = screen.screenshot
        {
            let folder = self.catalogue().output_folder(recorder.id())?;
            let path = folder.join(format!("{:03}-{}.png", screen.index, files::slug(&name)));
            files::write_atomically(&path, &recorder.blob(png)?)?;
            reply.screenshot = Some(path);
        } else {
            reply
                .notes
                .push("the app allows no screenshot of this screen".into());
        }
        Ok(reply)
    }
}
