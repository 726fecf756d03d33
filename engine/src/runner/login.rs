//! The `login` step, which fills and submits a sign-in form and checks that it was accepted.

use retap_store::{Failure, FailureCode, Input, Locator, Result, Signal, Tree};

use super::Halt;
use super::attempt::Attempt;
use crate::screen::error_page;
use crate::screen::locate::describe;
use crate::screen::sign_in::Form;

impl Attempt<'_> {
    pub(super) async fn log_in(&mut self, email: String, password: &str) -> Result<(), Halt> {
        let placeholder = self.protect(password);
        self.log_step_once()?;
        self.wait_until(judge_has_form).await?;
        if let Some(user_field) = self.form_control(|form| form.user).await? {
            self.fill(&user_field, &email).await?;
        }
        // Some forms ask for the password only after the user name was submitted.
        if self.form_control(|form| form.password).await?.is_none() {
            self.submit().await?;
            self.wait_until(judge_has_password_field).await?;
        }
        self.fill_password(&placeholder).await?;

        let submitted_at = self.recorder().length();
        self.submit().await?;
        self.wait_until(judge_signed_in).await?;
        // The screen that ended the wait may have been a spinner on the way to an error page.
        let settled = self.surface.current().await?;
        judge_signed_in(&settled.tree)?;
        if let Some(status) = self.rejection_status(&placeholder, submitted_at)? {
            let message =
                format!("the sign-in form went away, but the server answered it with {status}");
            return Err(Failure::new(FailureCode::AuthFailed, message).into());
        }
        Ok(())
    }

    async fn fill_password(&mut self, placeholder: &str) -> Result<(), Halt> {
        let tree = self.surface.current().await?.tree;
        let Some(index) = Form::find(&tree).password else {
            return Err(missing("password field").into());
        };
        let field = describe(&tree, index);
        self.surface
            .expect_secret_in(&tree.elements[index], placeholder);
        self.fill(&field, placeholder).await
    }

    /// Returns the last error status, if the server refused every request that held the password.
    fn rejection_status(&self, placeholder: &str, since: u64) -> Result<Option<u16>> {
        let events = self.recorder().events_since(since)?;
        let mut requests_with_password = Vec::new();
        let mut rejection = None;
        for signal in self.surface.own_signals(&events) {
            match signal {
                Signal::Request(request) => {
                    let Some(hash) = request.body else { continue };
                    let body = self.recorder().blob(hash)?;
                    if String::from_utf8_lossy(&body).contains(placeholder) {
                        requests_with_password.push(request.request);
                    }
                }
                Signal::Response(response)
                    if requests_with_password.contains(&response.request) =>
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

    /// Returns a locator for one control of the sign-in form on the screen.
    async fn form_control(
        &mut self,
        pick: impl Fn(Form) -> Option<usize> + Send,
    ) -> Result<Option<Locator>, Halt> {
        let tree = self.surface.current().await?.tree;
        let index = pick(Form::find(&tree));
        Ok(index.map(|index| describe(&tree, index)))
    }

    /// Taps the form's button, or presses Enter if it has none.
    async fn submit(&mut self) -> Result<(), Halt> {
        if let Some(button) = self.form_control(|form| form.submit).await? {
            return self.tap(&button).await;
        }
        let enter = Input::Key {
            key: "Enter".into(),
            element: None,
        };
        self.send(enter, None).await
    }
}

fn judge_has_form(tree: &Tree) -> Result<(), Failure> {
    if Form::find(tree) == Form::default() {
        return Err(missing("sign-in form"));
    }
    Ok(())
}

fn judge_has_password_field(tree: &Tree) -> Result<(), Failure> {
    if Form::find(tree).password.is_none() {
        return Err(missing("password field"));
    }
    Ok(())
}

fn missing(what: &str) -> Failure {
    Failure::new(FailureCode::NotFound, format!("the screen has no {what}"))
}

fn judge_signed_in(tree: &Tree) -> Result<(), Failure> {
    if Form::find(tree).password.is_some() {
        let mut message = "the sign-in form is still there after submitting it".to_owned();
        if let Some(alert) = first_alert(tree) {
            message += &format!("; the app says {alert:?}");
        }
        return Err(Failure::new(FailureCode::AuthFailed, message));
    }
    if let Some(cause) = error_page::cause(tree) {
        let message = format!("signing in led to an error page: {cause}");
        return Err(Failure::new(FailureCode::AuthFailed, message));
    }
    Ok(())
}

/// Returns the text of the first alert that has any.
fn first_alert(tree: &Tree) -> Option<String> {
    (0..tree.elements.len())
        .filter(|&index| tree.elements[index].role == "alert")
        .map(|index| tree.text_of(index))
        .find(|text| !text.is_empty())
}
