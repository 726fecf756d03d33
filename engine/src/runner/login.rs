//! Signing in as one step.

use retap_store::{Failure, Input, Locator, Tree};

use super::Halt;
use super::actions::Attempt;
use crate::locate::describe;
use crate::sign_in::Form;

impl Attempt<'_> {
    pub(super) async fn log_in(&mut self, email: String, password: &str) -> Result<(), Halt> {
        let password = self.protect(password);
        self.announce()?;
        let no_form = |missing: &str| {
            Failure::new(Failure::NOT_FOUND, format!("the screen has no {missing}"))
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
        self.fill(Some(&field), &password).await?;
        self.submit().await?;
        self.wait_until(|tree| match Form::find(tree).password {
            Some(_) => Err(refusal(tree)),
            None => Ok(()),
        })
        .await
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

fn refusal(tree: &Tree) -> Failure {
    let alerts = (0..tree.elements.len()).filter(|&index| tree.elements[index].role == "alert");
    let said = alerts
        .map(|index| tree.text_of(index))
        .find(|text| !text.is_empty());
    let said = said
        .map(|text| format!("; the app says {text:?}"))
        .unwrap_or_default();
    Failure::new(
        Failure::AUTH_FAILED,
        format!("the sign-in form is still there after submitting it{said}"),
    )
}
