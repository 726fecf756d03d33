//! Looks for faults on the current screen: inspections, link checks, and `assert_no_finding`.

use futures_util::future::try_join_all;
use retap_store::{Error, EventKind, Failure, FailureCode, Inspection, LinkCheck, Result, Tree};
use tokio::time::{Duration, Instant};
use url::Url;

use super::Runner;
use super::attempt::Attempt;
use super::halt::{Halt, within_deadline};
use super::links::{self, Permissions};
use super::surface::SurfaceState;
use crate::checks;
use crate::screen::{hazards, moves, symptoms};

/// The most links that one `assert_no_finding` step checks.
const MAX_ASSERTED_LINKS: usize = 100;
/// How long `assert_no_finding` waits for an answer before it asks the page again.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

impl Runner {
    /// Looks for flaws that the tree does not show.
    ///
    /// Returns `None` if the platform has nothing to add to the tree, or if the app has died.
    pub(crate) async fn inspect(&mut self) -> Result<Option<Inspection>> {
        let inspecting = within_deadline(self.deadline, self.surfaces[self.active].inspect());
        let Some(outcome) = self.context.cancel.run_until_cancelled(inspecting).await else {
            return Err(Error::interrupted());
        };
        Ok(Halt::separate(outcome)?.unwrap_or(None))
    }

    /// Requests the links at the same time, and logs what each of them answers.
    pub(crate) async fn check_links(
        &mut self,
        urls: Vec<Url>,
        may_follow: &(dyn Fn(&Url) -> bool + Sync),
    ) -> Result<Vec<LinkCheck>> {
        let checking = self.surfaces[self.active].check_links(urls, may_follow);
        let outcome = self.context.cancel.run_until_cancelled(checking).await;
        outcome.ok_or_else(Error::interrupted)?
    }
}

impl SurfaceState {
    async fn inspect(&mut self) -> Result<Option<Inspection>> {
        let screen_index = match &self.screen {
            Some(screen) if screen.stable => screen.index,
            _ => return Ok(None),
        };
        let Some(mut inspection) = self.driver.inspect().await? else {
            return Ok(None);
        };
        inspection.screen = screen_index;
        self.append(EventKind::Inspection(inspection.clone()))?;
        Ok(Some(inspection))
    }

    async fn check_links(
        &mut self,
        urls: Vec<Url>,
        may_follow: &(dyn Fn(&Url) -> bool + Sync),
    ) -> Result<Vec<LinkCheck>> {
        let screen = self.screen.as_ref().map_or(0, |screen| screen.index);
        let mut pending = Vec::new();
        for url in urls {
            let revealed = self.with_secrets_revealed(&url);
            let mut settings = self.driver.request_settings(&revealed);
            let cookies = self.driver.session_headers(&revealed).await;
            settings.headers.extend(cookies.unwrap_or_default());
            pending.push(async move {
                let status = links::status(&revealed, &settings, may_follow).await?;
                Ok::<_, Error>(LinkCheck {
                    url: url.into(),
                    screen,
                    status: status.clone().ok(),
                    error: status.err(),
                })
            });
        }
        let checks = try_join_all(pending).await?;
        for check in &checks {
            self.append(EventKind::Link(check.clone()))?;
        }
        Ok(checks)
    }

    fn with_secrets_revealed(&self, url: &Url) -> Url {
        let secrets = self.feed.recorder.secrets();
        Url::parse(&secrets.reveal(url.as_str())).unwrap_or_else(|_| url.clone())
    }
}

impl Attempt<'_> {
    /// Examines the screen as an exploration would, then judges the run so far.
    ///
    /// `finding` is the id or type of the finding that must be absent.
    pub(super) async fn assert_no_finding(&mut self, finding: Option<&str>) -> Result<(), Halt> {
        let rendered = Halt::separate(self.wait_until(judge_rendered).await)?;
        let has_crashed = rendered.is_err_and(|failure| failure.code == FailureCode::Crashed);
        if !has_crashed {
            self.inspect_when_answered().await?;
            self.check_links_concerning(finding).await?;
        }
        // The step's own result is not in the log yet, so the whole log is judged.
        let findings = checks::findings(&self.recorder().view()?)?;
        Ok(checks::judge_absence(finding, &findings, usize::MAX)?)
    }

    /// Inspects the screen, and does so again until the requests of the latest action are answered or overdue.
    async fn inspect_when_answered(&mut self) -> Result<()> {
        let overdue_at = Instant::now() + Duration::from_millis(checks::MIN_UNANSWERED_MS);
        while let Some(inspection) = self.surface.inspect().await? {
            if checks::awaited_requests(&inspection).is_empty() || Instant::now() >= overdue_at {
                break;
            }
            let ask_again_at = Instant::now() + ANSWER_TIMEOUT;
            self.surface.observe_after_change(ask_again_at).await?;
        }
        Ok(())
    }

    /// Checks the links on the screen that could give rise to the finding.
    async fn check_links_concerning(&mut self, finding: Option<&str>) -> Result<()> {
        let tree = self.surface.current().await?.tree;
        let urls = moves::harmless_links(&tree)
            .into_iter()
            .filter(|url| checks::may_concern_link(finding, url))
            .take(MAX_ASSERTED_LINKS);
        let mut permissions = Permissions::default();
        for url in urls {
            if !permissions.allow(&url).await? {
                continue;
            }
            let may_follow =
                |url: &Url| permissions.allowed(url) && !hazards::may_act_when_fetched(url);
            self.surface.check_links(vec![url], &may_follow).await?;
        }
        Ok(())
    }
}

fn judge_rendered(tree: &Tree) -> Result<(), Failure> {
    if symptoms::is_pending(tree) {
        return Err(Failure::new(
            FailureCode::AssertionFailed,
            "the screen is blank, loading or partly empty",
        ));
    }
    Ok(())
}
