//! Signing in as one step.

use retap_store::{EventKind, Failure, FailureCode, Input, Locator, Result, Signal, Tree};

use super::Halt;
use super::actions::Attempt;
use crate::screen::error_page;
use crate::screen::locate::describe;
use crate::screen::sign_in::Form;

impl Attempt<'_> {
    pub(super) async fn log_in(&mut self, email: String, password: &str) -> Result<(), Halt> {
        let password = self.protect(password);
        self.announce()?;
        let no_form = |missing: &str| {
            Failure::new(
                FailureCode::NotFound,
                format!("the screen has no {missing}"),
            )
        };
        self.wait_until(|tree| {
            (Form::find(tree) != Form::default())
                .then_some(())
                .ok_or_else(|| no_form("sign-in form"))
        })
        .await?;
        if let Some(user) = self.part(|form| form.user).await? {
            self.fill(Some(&user), &email).await?;
        }
        if self.part(|form| form.password).await?.is_none() {
            self.submit().await?;
            self.wait_until(|tree| {
                Form::find(tree)
                    .password
                    .map(drop)
                    .ok_or_else(|| no_form("password field"))
            })
            .await?;
        }
        let field = self
            .part(|form| form.password)
            .await?
            .ok_or_else(|| no_form("password field"))?;
        let tree = self.stage.current().await?.tree;
        if let Some(index) = Form::find(&tree).password {
            self.stage
                .expect_secret_in(&tree.elements[index], &password);
        }
        self.fill(Some(&field), &password).await?;
        let submitted_at = self.stage.feed.recorder.length();
        self.submit().await?;
        self.wait_until(judge_signed_in).await?;
        // What seemed to be the app may have been a spinner on the way to an error.
        judge_signed_in(&self.stage.current().await?.tree)?;
        if let Some(status) = self.rejection(&password, submitted_at)? {
            let message =
                format!("the sign-in form went away, but the server answered it with {status}");
            return Err(Failure::new(FailureCode::AuthFailed, message).into());
        }
        Ok(())
    }

    /// The status with which the password was refused, if every request that carried it was.
    fn rejection(&self, password: &str, since: u64) -> Result<Option<u16>> {
        let recorder = &self.stage.feed.recorder;
        let mut attempts = Vec::new();
        let mut rejection = None;
        for event in recorder.events_since(since)? {
            if event.surface != Some(self.stage.feed.surface) {
                continue;
            }
            match &event.kind {
                EventKind::Signal(Signal::Request(request)) => {
                    let Some(body) = request.body else { continue };
                    if String::from_utf8_lossy(&recorder.blob(body)?).contains(password) {
                        attempts.push(request.request);
                    }
                }
                EventKind::Signal(Signal::Response(response))
                    if attempts.contains(&response.request) =>
                {
                    if response.status < 400 {
                        return Ok(None);
                    }
                    rejection = Some(response.status);
                }
                _ => {}
            }
        }
        Ok(rejection)
    }

    async fn part(
        &mut self,
        pick: impl Fn(Form) -> Option<usize> + Send,
    ) -> Result<Option<Locator>, Halt> {
        let tree = self.stage.current().await?.tree;
        Ok(pick(Form::find(&tree)).map(|index| describe(&tree, index)))
    }

    async fn submit(&mut self) -> Result<(), Halt> {
        match self.part(|form| form.submit).await? {
            Some(button) => self.tap(&button).await,
            None => {
                self.send(
                    Input::Key {
                        key: "Enter".into(),
                        element: None,
                    },
                    None,
                )
                .await
            }
        }
    }
}

fn judge_signed_in(tree: &Tree) -> Result<(), Failure> {
    if Form::find(tree).password.is_some() {
        return Err(refusal(tree));
    }
    match error_page::cause(tree) {
        Some(cause) => Err(Failure::new(
            FailureCode::AuthFailed,
            format!("signing in led to an error page: {cause}"),
        )),
        None => Ok(()),
    }
}

fn refusal(tree: &Tree) -> Failure {
    let alerts = (0..tree.elements.len()).filter(|&index| tree.elements[index].role == "alert");
    let said = alerts
        .map(|index| tree.text_of(index))
        .find(|text| !text.is_empty());
    let said = said
        .map(|text| format!("; the app says {text:?}"))
        .unwrap_or_default();
    Failure::new(
        FailureCode::AuthFailed,
        format!("the sign-in form is still there after submitting it{said}"),
    )
}
