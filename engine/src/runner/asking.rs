//! `assert_ai`: one question to a model, or the answer that an earlier run was given.

use retap_store::{Authority, EventKind, Failure, ModelAnswer};

use super::Halt;
use super::actions::Attempt;
use crate::runner::model::{self, Endpoint, Opinion};

impl Attempt<'_> {
    pub(super) async fn assert_ai(&mut self, claim: String) -> Result<(), Halt> {
        let observation = self.stage.current().await?;
        let answer = match self.recorded_answer.take() {
            Some(recorded) => ModelAnswer {
                observation: observation.seq,
                reused: true,
                ..recorded?
            },
            None => {
                let endpoint = Endpoint::configured().ok_or_else(model::unconfigured)?;
                if let Some(key) = &endpoint.key {
                    self.stage.feed.recorder.secrets().protect("AI_KEY", key);
                }
                let (png, tree) = (self.stage.screenshot().await?, observation.tree.clone());
                let asking = tokio::task::spawn_blocking(move || {
                    endpoint.ask(&claim, &tree, png.as_deref())
                });
                let opinion: Result<Opinion, Failure> = asking.await.map_err(model::unavailable)?;
                let Opinion {
                    model,
                    verdict,
                    saw_screenshot,
                } = opinion?;
                ModelAnswer {
                    authority: Authority::ModelObserved,
                    model,
                    observation: observation.seq,
                    saw_screenshot,
                    holds: verdict.holds,
                    reason: verdict.reason,
                    reused: false,
                }
            }
        };
        self.stage.append(EventKind::ModelAnswer(answer.clone()))?;
        Ok(model::judge(&answer)?)
    }
}
