//! The options that describe the app for `ci` and `ci baseline`.

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_store::Result;

use super::{Budget, Login, Variables};
use crate::gate::AppUnderTest;

#[derive(Clone, Default)]
pub struct GatedApp {
    pub target: Option<String>,
    pub target_key: Option<String>,
    pub budget: Budget,
    pub seed: Option<u64>,
    pub prefers_untried: bool,
    /// How long faults are tried on the runs of the scripts. `None` tries none.
    pub chaos_seconds: Option<u64>,
    pub login: Login,
    pub variables: Variables,
    pub launch: LaunchOptions,
}

impl GatedApp {
    pub fn subject(mut self, context: &Context) -> Result<AppUnderTest> {
        // A gate neither asks nor guesses which app is meant.
        self.launch.selection.ignore_default = true;
        self.launch.selection.chooser = None;
        let allowance = self.budget.allowance(Budget::BRIEF_ACTIONS)?;
        Ok(AppUnderTest {
            target: self.target.or(self.launch.app.clone()),
            target_key: self.target_key,
            launch: self.launch,
            bindings: self.login.bind(context, self.variables.bindings())?,
            actions: allowance.actions,
            timeout: allowance.timeout,
            seed: self.seed,
            prefers_untried: self.prefers_untried,
            chaos_seconds: self.chaos_seconds,
        })
    }
}
