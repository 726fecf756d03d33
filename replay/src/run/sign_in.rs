//! Signs in before a script, in a run of its own, and hands on the cookies and storage that this leaves.
//!
//! They are kept in memory only.

use std::sync::{Arc, Mutex};

use retap_engine::runner::sequence::perform_sequence;
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::{BrowserChoice, Launcher, Target};
use retap_store::{
    BrowserOptions, Error, ErrorKind, FailureCode, Purpose, Result, StepStatus, StorageState, lock,
};
use tokio::sync::OnceCell;
use tracing::debug;
use url::{Origin, Url};

use super::suite::{PlacedScript, steps_of};
use crate::script::{ScriptBrowser, SignIn};

/// The sign-ins of one suite. Each is done once, by the first script that needs it.
pub(crate) struct SignIns {
    /// How many more times a sign-in that fails is tried.
    retries: usize,
    outcomes: Mutex<Vec<(Account, Outcome)>>,
}

/// A failure is kept too, so that a wrong password is not tried once for each script.
type Outcome = Arc<OnceCell<Result<StorageState>>>;

/// What two scripts must have in common to share a sign-in.
#[derive(PartialEq)]
struct Account {
    origin: Option<Origin>,
    email: Option<String>,
    password: Option<String>,
    /// The way to sign in, and the headers and HTTP credentials, which may choose a tenant.
    access: BrowserOptions,
}

impl SignIns {
    pub fn new(retries: usize) -> Self {
        Self {
            retries,
            outcomes: Mutex::default(),
        }
    }

    /// Has each of the script's browsers that names a sign-in start signed in.
    pub async fn apply(&self, launcher: &Launcher, placed: &mut PlacedScript) -> Result<()> {
        let script = &mut placed.script;
        self.apply_to(launcher, &mut script.browser, &placed.target)
            .await?;
        for (actor, (_, target)) in script.actors.iter_mut().zip(&placed.actors) {
            self.apply_to(launcher, &mut actor.browser, target).await?;
        }
        Ok(())
    }

    async fn apply_to(
        &self,
        launcher: &Launcher,
        browser: &mut ScriptBrowser,
        target: &Target,
    ) -> Result<()> {
        let Some(sign_in) = &browser.sign_in else {
            return Ok(());
        };
        let choice = &browser.choice;
        let account = Account {
            origin: target.url().map(Url::origin),
            email: sign_in.email.clone(),
            password: sign_in.password.clone(),
            access: BrowserOptions {
                sign_in: choice.options.sign_in.clone(),
                headers: choice.options.headers.clone(),
                http_credentials: choice.options.http_credentials.clone(),
                ..BrowserOptions::default()
            },
        };
        let with_retries = || async {
            let mut retries_left = self.retries;
            loop {
                match perform(launcher.context(), launcher, sign_in, choice, target).await {
                    Err(error) if retries_left > 0 && error.kind != ErrorKind::Interrupted => {
                        debug!(code = %error.code, "a sign-in failed and is tried again");
                        retries_left -= 1;
                    }
                    outcome => return outcome,
                }
            }
        };
        let outcome = self.outcome_for(account);
        let signed_in = outcome.get_or_init(with_retries).await.clone()?;
        browser.choice.signed_in = Some(signed_in);
        Ok(())
    }

    fn outcome_for(&self, account: Account) -> Outcome {
        let mut outcomes = lock(&self.outcomes);
        if let Some((_, outcome)) = outcomes.iter().find(|(known, _)| *known == account) {
            return Arc::clone(outcome);
        }
        let outcome = Outcome::default();
        outcomes.push((account, Arc::clone(&outcome)));
        outcome
    }
}

impl ScriptBrowser {
    /// Returns the choice, after a sign-in of its own if it names one. That run is recorded in `context`.
    pub(crate) async fn signed_in_anew(
        &self,
        context: &Context,
        launcher: &Launcher,
        target: &Target,
    ) -> Result<BrowserChoice> {
        let mut choice = self.choice.clone();
        if let Some(sign_in) = &self.sign_in {
            choice.signed_in = Some(perform(context, launcher, sign_in, &choice, target).await?);
        }
        Ok(choice)
    }
}

/// Signs in to the app of `target`, in a browser like the one that `choice` describes.
async fn perform(
    context: &Context,
    launcher: &Launcher,
    sign_in: &SignIn,
    choice: &BrowserChoice,
    target: &Target,
) -> Result<StorageState> {
    let placed = PlacedScript::on(sign_in.script.clone(), target)?;
    let script = &placed.script;
    let signed_out = BrowserOptions {
        sign_in: None,
        storage_state: Some(String::new()),
        ..choice.options.clone()
    };
    let mut plan = Plan::new(Purpose::Script, placed.target.clone());
    plan.name = Some(script.name.clone());
    plan.secrets = script.secrets.clone();
    plan.browser.options = script.browser.choice.options.clone().or(signed_out);
    plan.browser.is_complete = choice.is_complete;

    context.progress("signing in");
    let mut runner = Runner::start_in(context, launcher, plan).await?;
    let work = async {
        let last_result = perform_sequence(&mut runner, &steps_of(&placed)).await?;
        if let Some(result) = last_result
            && result.status == StepStatus::Failed
            && let Some(failure) = result.failure
        {
            return Ok(Err(failure));
        }
        runner.storage_state().await.map(Ok)
    };
    let outcome = work.await;
    let (outcome, run) = runner.finish(outcome).await?;
    match outcome {
        Ok(storage) => Ok(StorageState {
            signed_in_as: sign_in.email.clone(),
            ..storage
        }),
        Err(failure) => {
            let message = format!("the script's `signIn` failed: {}", failure.message);
            let hint = format!(
                "check the credentials; `retap look {}` shows how the sign-in ended",
                run.id()
            );
            Err(Error {
                run_id: Some(run.id().to_owned()),
                ..Error::check_failed(FailureCode::AuthFailed, message).hint(hint)
            })
        }
    }
}
