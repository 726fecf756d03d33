//! `--read-only`: opens pages and examines them, and never clicks, types, hovers or submits.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use retap_store::{
    Action, Coverage, Error, EventKind, Explored, Exploring, FailureCode, Hazard, Result, Step,
    StopReason, files,
};
use tokio::time::{Duration, Instant, sleep_until};
use tracing::{debug, trace};
use url::{Origin, Url};

use super::examiner::{Examiner, LinkLimits};
use super::explorer::watch_markup;
use super::{current_tree, deadline_after, open_path};
use crate::runner::Runner;
use crate::screen::hazards;
use crate::screen::moves::{self, MoveKind};
use crate::screen::page::{address, local_part};
use crate::screen::state::StateIndex;
use crate::support::http;
use crate::target::{Launcher, Target};

const DEFAULT_LINKS: usize = 100;
const MAX_LIST_BYTES: u64 = 4 << 20;
/// The default delay between the pages of a site that is not on this machine.
const POLITE_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct ReadOnly {
    pub urls: Vec<Url>,
    /// How many pages to open from each URL, itself included.
    pub pages: usize,
    /// The delay between two pages. The default is a second, or none if the site is on this machine.
    pub delay: Option<Duration>,
    /// How many links to check on each page.
    pub links: usize,
}

impl ReadOnly {
    /// Builds a pass over the given URLs and those listed in a file. There must be at least one URL.
    pub fn of(given: &[&str], list: Option<&Path>) -> Result<Self> {
        let mut urls: Vec<Url> = given
            .iter()
            .map(|text| Self::parse_url(text))
            .collect::<Result<_>>()?;
        if let Some(path) = list {
            urls.extend(Self::read_urls(path)?);
        }
        if urls.is_empty() {
            return Err(
                Error::input(FailureCode::ConfigInvalid, "a read-only pass needs a URL")
                    .hint("give one, or list some with --urls FILE"),
            );
        }
        Ok(Self {
            urls,
            pages: 1,
            delay: None,
            links: DEFAULT_LINKS,
        })
    }

    /// Reads one URL from each line that is neither blank nor a `#` comment.
    fn read_urls(path: &Path) -> Result<Vec<Url>> {
        let text = files::read_text(path, MAX_LIST_BYTES)?;
        // A URL parser drops a lone carriage return, which would join two lines into one address.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut urls = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let line = line.trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let without_comment = line.split(" #").next().unwrap_or(line);
            let url = Self::parse_url(without_comment.trim()).map_err(|error| Error {
                message: format!("{}:{}: {error}", path.display(), index + 1),
                ..error
            })?;
            urls.push(url);
        }
        Ok(urls)
    }

    fn parse_url(text: &str) -> Result<Url> {
        Target::parse(text)?.url().cloned().ok_or_else(|| {
            Error::input(
                FailureCode::TargetInvalid,
                format!("--read-only takes URLs, and {text:?} is none"),
            )
            .hint("write it like http://127.0.0.1:8000")
        })
    }
}

/// Crawls from each URL in turn.
///
/// The runner's first surface must be on the first URL. Each further origin gets a surface of its own.
pub(super) async fn run(
    runner: &mut Runner,
    launcher: &Launcher,
    request: &ReadOnly,
    timeout: Duration,
) -> Result<StopReason> {
    let deadline = deadline_after(timeout);
    let settings = Exploring {
        budget: request.pages.saturating_mul(request.urls.len()),
        read_only: true,
        ..Exploring::default()
    };
    runner.note(EventKind::Exploring(settings.clone()))?;
    let link_limits = LinkLimits {
        per_page: request.links,
        per_route: usize::MAX,
        concurrent: 1,
    };
    let mut crawl = Crawl {
        runner,
        request,
        settings,
        deadline,
        examiner: Examiner::new(link_limits, deadline),
        state_index: StateIndex::default(),
        origins: Vec::new(),
        visited: HashSet::new(),
        pages_opened: 0,
        last_page_done_at: None,
    };
    let mut untried = 0;
    for start in &request.urls {
        let actor = crawl.surface_for(start, launcher).await?;
        untried += crawl.crawl_from(start, &actor).await?;
    }
    let reason = if Instant::now() >= deadline {
        StopReason::TimeBudgetExhausted
    } else if untried == 0 {
        StopReason::NoUnexploredInScopeControls
    } else {
        StopReason::Completed
    };
    debug!(
        ?reason,
        pages = crawl.pages_opened,
        untried,
        "the read-only pass stopped"
    );
    crawl.runner.note(EventKind::Explored(Explored {
        reason,
        untried,
        coverage: Coverage::default(),
    }))?;
    Ok(reason)
}

struct Crawl<'a> {
    runner: &'a mut Runner,
    request: &'a ReadOnly,
    settings: Exploring,
    deadline: Instant,
    examiner: Examiner,
    state_index: StateIndex,
    /// The origins that have a surface. The first is on the main surface.
    origins: Vec<Origin>,
    visited: HashSet<Url>,
    pages_opened: usize,
    last_page_done_at: Option<Instant>,
}

impl Crawl<'_> {
    /// Returns the actor name of the surface for a URL's origin, and attaches that surface if the origin is new.
    async fn surface_for(&mut self, url: &Url, launcher: &Launcher) -> Result<String> {
        let origin = url.origin();
        let origin_name = origin.ascii_serialization();
        if !self.origins.contains(&origin) {
            if !self.origins.is_empty() {
                let driver = launcher.driver_for_other_site(url).await?;
                self.runner.attach(&origin_name, driver).await?;
            }
            self.origins.push(origin.clone());
            watch_markup(self.runner);
        }
        if self.origins[0] == origin {
            Ok("main".into())
        } else {
            Ok(origin_name)
        }
    }

    /// Visits pages breadth first. Returns how many pages it found and did not open.
    async fn crawl_from(&mut self, start: &Url, actor: &str) -> Result<usize> {
        // Launching a surface opens the first URL that was given for its origin.
        let launch_url = self
            .request
            .urls
            .iter()
            .find(|url| url.origin() == start.origin());
        let is_launch_url = launch_url == Some(start);
        let page_limit = self.pages_opened.saturating_add(self.request.pages);
        let mut queue = VecDeque::from([start.clone()]);
        while self.pages_opened < page_limit && Instant::now() < self.deadline {
            let Some(url) = queue.pop_front() else {
                break;
            };
            let should_launch = is_launch_url && url == *start;
            let linked_pages = self.visit(&url, actor, should_launch).await?;
            queue.extend(linked_pages);
        }
        let unvisited: HashSet<&Url> = queue
            .iter()
            .filter(|url| !self.visited.contains(url))
            .collect();
        Ok(unvisited.len())
    }

    /// Opens and examines a page, and returns the pages that it links to.
    async fn visit(&mut self, url: &Url, actor: &str, should_launch: bool) -> Result<Vec<Url>> {
        if !self.visited.insert(url.clone()) {
            return Ok(Vec::new());
        }
        if !self.examiner.permissions.allow(url).await? {
            self.examiner
                .record_avoided(self.runner, url.to_string(), Hazard::Robots)?;
            return Ok(Vec::new());
        }
        self.wait_between_pages(url).await;
        self.pages_opened += 1;
        self.report_progress(url);
        let action = if should_launch {
            Action::Launch { reset: false }
        } else {
            open_path(local_part(url))
        };
        let step = Step {
            actor: Some(actor.into()),
            optional: true,
            ..action.into()
        };
        let result = self.runner.perform(&step).await?;
        let linked_pages = if result.failure.is_none() {
            self.examine().await?
        } else {
            Vec::new()
        };
        self.last_page_done_at = Some(Instant::now());
        Ok(linked_pages)
    }

    async fn wait_between_pages(&mut self, next: &Url) {
        let delay = match self.request.delay {
            Some(delay) => delay,
            None if http::is_loopback(next) => Duration::ZERO,
            None => POLITE_DELAY,
        };
        if let Some(done_at) = self.last_page_done_at
            && let Some(due) = done_at.checked_add(delay)
        {
            trace!(?delay, "waiting before the next page");
            let cancel = &self.runner.context().cancel;
            cancel.run_until_cancelled(sleep_until(due)).await;
        }
    }

    fn report_progress(&self, url: &Url) {
        let redacted = self
            .runner
            .recorder()
            .secrets()
            .redact_text(url.as_str())
            .into_owned();
        self.runner.context().progress_in(
            self.runner.recorder().id(),
            self.pages_opened,
            self.settings.budget,
            redacted,
        );
    }

    /// Examines the current page, and returns the linked pages that are safe to open and not known to be broken.
    async fn examine(&mut self) -> Result<Vec<Url>> {
        self.examiner.wait_for_rendering(self.runner).await?;
        self.examiner.inspect(self.runner).await?;
        let Some(tree) = current_tree(self.runner) else {
            return Ok(Vec::new());
        };
        if let Some(final_url) = address(&tree.location) {
            self.visited.insert(final_url);
        }
        self.state_index.place(&tree, None);
        let found = moves::find(&tree, &[], &self.state_index.routes, &self.settings);
        for (control, hazard) in found.avoided {
            if control.starts_with("link") {
                self.examiner.record_avoided(self.runner, control, hazard)?;
            }
        }
        let refused = self
            .examiner
            .check_links(self.runner, &found.links, &self.state_index.routes)
            .await?;
        let mut pages = Vec::new();
        for candidate in found.moves {
            if let MoveKind::Follow(url) = candidate.kind
                && !refused.contains(&url)
                && !hazards::may_act_when_fetched(&url)
            {
                pages.push(url);
            }
        }
        Ok(pages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_urls_reads_alike_with_any_line_ends() {
        let list = tempfile::NamedTempFile::new().unwrap();
        let read = |lines: &[&str], end: &str| {
            std::fs::write(list.path(), lines.join(end)).unwrap();
            ReadOnly::read_urls(list.path())
                .map(|urls| Vec::from_iter(urls.into_iter().map(String::from)))
        };
        for end in ["\n", "\r\n", "\r"] {
            let urls = read(
                &[
                    "\u{feff}# staging",
                    "http://a.test/#top # home",
                    "",
                    " http://b.test/",
                ],
                end,
            )
            .unwrap();
            assert_eq!(urls, ["http://a.test/#top", "http://b.test/"], "{end:?}");
            let refusal = read(&["http://a.test/", "", "ftp://b.test/"], end).unwrap_err();
            assert!(refusal.message.contains(":3: "), "{end:?}: {refusal}");
        }
    }
}
