//! Looking for faults on the current screen: inspections, link checks, and `assert_no_finding`.

use futures_util::future::try_join_all;
use retap_store::{Error, EventKind, Failure, FailureCode, Inspection, LinkCheck, Locator, Result};
use url::Url;

use super::actions::Attempt;
use super::surface::SurfaceState;
use super::{Halt, Runner};
use crate::checks::{self, screens};
use crate::runner::links;
use crate::screen::locate::Need;
use crate::screen::moves;

const MAX_ASSERTED_LINKS: usize = 100;

impl Runner {
    /// Logs an event about the surface last used.
    pub(crate) fn note(&self, body: EventKind) -> Result<()> {
        self.stages[self.active].append(body).map(drop)
    }

    /// `None` if the platform has nothing to add to the tree, or the app has died.
    pub(crate) async fn inspect(&mut self) -> Result<Option<Inspection>> {
        let inspection = super::within(self.limit, self.stages[self.active].inspect());
        match self
            .context
            .cancel
            .run_until_cancelled(inspection)
            .await
            .ok_or_else(Error::interrupted)?
        {
            Ok(inspection) => Ok(inspection),
            Err(Halt::Failed(_)) => Ok(None),
            Err(Halt::Fatal(error)) => Err(error),
        }
    }

    pub(crate) async fn check_links(
        &mut self,
        urls: Vec<Url>,
        may_follow: &(dyn Fn(&Url) -> bool + Sync),
    ) -> Result<Vec<LinkCheck>> {
        let checks = self.stages[self.active].check_links(urls, may_follow);
        self.context
            .cancel
            .run_until_cancelled(checks)
            .await
            .ok_or_else(Error::interrupted)?
    }
}

impl SurfaceState {
    async fn inspect(&mut self) -> Result<Option<Inspection>> {
        let Some(screen) = self
            .screen
            .as_ref()
            .filter(|screen| screen.stable)
            .map(|screen| screen.index)
        else {
            return Ok(None);
        };
        let Some(inspection) = self.driver.inspect().await? else {
            return Ok(None);
        };
        let inspection = Inspection {
            screen,
            ..inspection
        };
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
            let revealed = self
                .feed
                .recorder
                .secrets()
                .reveal(url.as_str())
                .parse()
                .unwrap_or(url.clone());
            let headers = self
                .driver
                .session_headers(&revealed)
                .await
                .unwrap_or_default();
            pending.push(async move {
                let answer = links::status(&revealed, &headers, may_follow).await?;
                Ok::<_, Error>(LinkCheck {
                    url: url.into(),
                    screen,
                    status: answer.clone().ok(),
                    error: answer.err(),
                })
            });
        }
        let checks: Vec<LinkCheck> = try_join_all(pending).await?;
        checks
            .iter()
            .try_for_each(|check| self.append(EventKind::Link(check.clone())).map(drop))?;
        Ok(checks)
    }
}

impl Attempt<'_> {
    /// Scrolls the target into view. It need not be hittable there.
    pub(super) async fn reveal(&mut self, target: &Locator) -> Result<(), Halt> {
        let found = self.find(target, Need::Anything).await?;
        let aim = self
            .stage
            .driver
            .aim(&found.observation.tree, found.element)
            .await?;
        self.stage.append(EventKind::Aim {
            element: found.element,
            aim,
        })?;
        self.still_changing = self
            .stage
            .settle(self.stage.driver.idle_policy().timeout)
            .await?;
        Ok(())
    }

    async fn check_links_concerning(&mut self, wanted: Option<&str>) -> Result<()> {
        let (mut permissions, tree) = (
            links::Permissions::default(),
            self.stage.current().await?.tree,
        );
        let concerned = moves::harmless_links(&tree)
            .into_iter()
            .filter(|url| checks::may_concern_link(wanted, url));
        for url in concerned.take(MAX_ASSERTED_LINKS) {
            if permissions.allow(&url).await? {
                let may_follow = |url: &Url| {
                    permissions.allowed(url) && !crate::screen::hazards::may_act_when_fetched(url)
                };
                self.stage.check_links(vec![url], &may_follow).await?;
            }
        }
        Ok(())
    }

    /// Examines the screen as an exploration would, then judges the run so far.
    pub(super) async fn assert_no_finding(&mut self, wanted: Option<&str>) -> Result<(), Halt> {
        let rendered = self.wait_until(|tree| {
            if screens::is_blank(tree) {
                Err(Failure::new(
                    FailureCode::AssertionFailed,
                    "the screen is blank",
                ))
            } else {
                Ok(())
            }
        });
        match rendered.await {
            Err(Halt::Fatal(error)) => return Err(error.into()),
            Err(Halt::Failed(crash)) if crash.code == FailureCode::Crashed => {}
            _ => {
                self.stage.inspect().await?;
                self.check_links_concerning(wanted).await?;
            }
        }
        // The step's own result is not in the log yet, so this looks at all that is.
        let findings = checks::findings(&self.stage.feed.recorder.view()?)?;
        Ok(checks::judge_absence(wanted, &findings, usize::MAX)?)
    }
}
