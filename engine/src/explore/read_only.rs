//! `--read-only`: opens pages and examines them, and never clicks, types, hovers or submits.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use retap_store::{
    Action, Error, EventKind, Explored, Exploring, FailureCode, Hazard, Result, Step, StopReason,
    files,
};
use tokio::time::{Duration, Instant, sleep_until};
use url::Url;

use super::examiner::{Examiner, LinkLimits};
use super::explorer::watch_markup;
use crate::runner::Runner;
use crate::screen::hazards;
use crate::screen::moves::{self, Kind};
use crate::screen::page::{address, local_part};
use crate::screen::state::Atlas;
use crate::support::http;
use crate::target::{Launcher, Target};

const DEFAULT_LINKS: usize = 100;
const MAX_LIST_BYTES: u64 = 4 << 20;
/// Between the pages of a site that is not on this machine.
const POLITE_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct ReadOnly {
    pub urls: Vec<Url>,
    /// How many pages to open from each URL, itself included.
    pub pages: usize,
    /// Between two pages; absent, a second unless the site is on this machine.
    pub delay: Option<Duration>,
    /// How many links to check on each page.
    pub links: usize,
}

impl ReadOnly {
    /// A pass over the given URLs and those listed in a file, of which there must be at least one.
    pub fn of(given: &[&str], list: Option<&Path>) -> Result<Self> {
        let mut urls: Vec<Url> = given
            .iter()
            .map(|text| Self::parse_url(text))
            .collect::<Result<_>>()?;
        urls.extend(list.map(Self::read_urls).transpose()?.into_iter().flatten());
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
        let lines = text
            .lines()
            .map(str::trim)
            .enumerate()
            .filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
        let parse = |(index, line): (usize, &str)| {
            let url = Self::parse_url(line.split(" #").next().unwrap_or(line).trim());
            url.map_err(|error| Error {
                message: format!("{}:{}: {error}", path.display(), index + 1),
                ..error
            })
        };
        lines.map(parse).collect()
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

struct Crawl<'a> {
    runner: &'a mut Runner,
    request: &'a ReadOnly,
    terms: Exploring,
    examiner: Examiner,
    atlas: Atlas,
    seen: HashSet<Url>,
    opened: usize,
    left_at: Option<Instant>,
}

/// The runner's first surface is on the first URL. Each further origin gets a surface of its own.
pub(super) async fn run(
    runner: &mut Runner,
    launcher: &Launcher,
    request: &ReadOnly,
    timeout: Duration,
) -> Result<()> {
    let deadline = super::deadline_after(timeout);
    let budget = request.pages.saturating_mul(request.urls.len());
    let terms = Exploring {
        budget,
        read_only: true,
        ..Exploring::default()
    };
    runner.note(EventKind::Exploring(terms.clone()))?;
    let examiner = Examiner::new(
        LinkLimits {
            on_a_page: request.links,
            of_a_kind: usize::MAX,
            at_once: 1,
        },
        deadline,
    );
    let (atlas, seen) = Default::default();
    let mut crawl = Crawl {
        runner,
        request,
        terms,
        examiner,
        atlas,
        seen,
        opened: 0,
        left_at: None,
    };
    let (mut origins, mut untried) = (Vec::new(), 0);
    for start in &request.urls {
        if !origins.contains(&start.origin()) {
            if !origins.is_empty() {
                let driver = launcher.driver(&Target::Web(start.clone())).await?;
                crawl
                    .runner
                    .attach(&start.origin().ascii_serialization(), driver)
                    .await?;
            }
            origins.push(start.origin());
            watch_markup(crawl.runner);
        }
        let actor = if origins[0] == start.origin() {
            "main".into()
        } else {
            start.origin().ascii_serialization()
        };
        let is_surfaces_own = request
            .urls
            .iter()
            .find(|url| url.origin() == start.origin())
            == Some(start);
        let (mut queue, limit) = (
            VecDeque::from([start.clone()]),
            crawl.opened.saturating_add(request.pages),
        );
        while crawl.opened < limit && Instant::now() < deadline {
            let Some(url) = queue.pop_front() else { break };
            queue.extend(
                crawl
                    .visit(&url, &actor, is_surfaces_own && url == *start)
                    .await?,
            );
        }
        untried += queue
            .iter()
            .filter(|url| !crawl.seen.contains(url))
            .collect::<HashSet<_>>()
            .len();
    }
    let reason = match untried {
        _ if Instant::now() >= deadline => StopReason::TimeBudgetExhausted,
        0 => StopReason::NoUnexploredInScopeControls,
        _ => StopReason::Completed,
    };
    crawl
        .runner
        .note(EventKind::Explored(Explored { reason, untried }))
}

impl Crawl<'_> {
    /// Returns the pages that this one links to.
    async fn visit(&mut self, url: &Url, actor: &str, launches: bool) -> Result<Vec<Url>> {
        if !self.seen.insert(url.clone()) {
            return Ok(Vec::new());
        }
        if !self.examiner.permissions.allow(url).await? {
            return self
                .examiner
                .avoid(self.runner, url.to_string(), Hazard::Robots)
                .map(|()| Vec::new());
        }
        let delay = self.request.delay.unwrap_or(if http::is_loopback(url) {
            Duration::ZERO
        } else {
            POLITE_DELAY
        });
        if let Some(due) = self.left_at.and_then(|left_at| left_at.checked_add(delay)) {
            self.runner
                .context()
                .cancel
                .run_until_cancelled(sleep_until(due))
                .await;
        }
        self.opened += 1;
        let shown = self
            .runner
            .recorder()
            .secrets()
            .redact_text(url.as_str())
            .into_owned();
        self.runner
            .context()
            .progress_at(self.opened, self.terms.budget, shown);
        let path = local_part(url);
        let path = if path.starts_with("//") {
            format!("/.{path}")
        } else {
            path.to_owned()
        };
        let action = if launches {
            Action::Launch { reset: false }
        } else {
            Action::Open { url: path }
        };
        let result = self
            .runner
            .perform(&Step {
                actor: Some(actor.into()),
                optional: true,
                ..action.into()
            })
            .await?;
        let found = if result.failure.is_none() {
            self.examine().await?
        } else {
            Vec::new()
        };
        self.left_at = Some(Instant::now());
        Ok(found)
    }

    async fn examine(&mut self) -> Result<Vec<Url>> {
        self.examiner.await_rendering(self.runner).await?;
        self.examiner.inspect(self.runner).await?;
        let Some(tree) = self.runner.observation().map(|seen| seen.tree.clone()) else {
            return Ok(Vec::new());
        };
        self.seen.extend(address(&tree.location));
        self.atlas.place(&tree, None);
        let offer = moves::offer(&tree, &self.atlas.routes, &self.terms);
        for (control, hazard) in offer
            .avoided
            .into_iter()
            .filter(|(control, _)| control.starts_with("link"))
        {
            self.examiner.avoid(self.runner, control, hazard)?;
        }
        let refused = self
            .examiner
            .check_links(self.runner, &offer.links, &self.atlas.routes)
            .await?;
        let pages = offer.moves.into_iter().filter_map(|it| {
            if let Kind::Follow(url) = it.kind {
                Some(url)
            } else {
                None
            }
        });
        Ok(pages
            .filter(|url| !refused.contains(url) && !hazards::may_act_when_fetched(url))
            .collect())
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
