//! The `assert_ai` step, which asks a model one question or reuses an earlier run's answer.

use retap_store::{Authority, EventKind, ModelAnswer};
use tokio::task::spawn_blocking;

use super::Halt;
use super::attempt::Attempt;
use super::model::{self, Endpoint};
use super::surface::Observation;

impl Attempt<'_> {
    pub(super) async fn assert_ai(&mut self, claim: String) -> Result<(), Halt> {
        let observation = self.surface.current().await?;
        let answer = match self.recorded_answer.take() {
            Some(recorded) => ModelAnswer {
                observation: observation.seq,
                reused: true,
                ..recorded?
            },
            None => self.ask_model(claim, &observation).await?,
        };
        self.surface
            .append(EventKind::ModelAnswer(answer.clone()))?;
        Ok(model::judge(&answer)?)
    }

    async fn ask_model(
        &mut self,
        claim: String,
        observation: &Observation,
    ) -> Result<ModelAnswer, Halt> {
        let endpoint = Endpoint::configured().ok_or_else(model::unconfigured)?;
        if let Some(key) = &endpoint.key {
            self.recorder().secrets().protect("AI_KEY", key);
        }
        let png = self.surface.screenshot().await?;
        let tree = observation.tree.clone();
        let asking = spawn_blocking(move || endpoint.ask(&claim, &tree, png.as_deref()));
        let opinion = asking.await.map_err(model::unavailable)??;
        Ok(ModelAnswer {
            authority: Authority::ModelObserved,
            model: opinion.model,
            observation: observation.seq,
            saw_screenshot: opinion.saw_screenshot,
            holds: opinion.verdict.holds,
            reason: opinion.verdict.reason,
            reused: false,
        })
    }
}
