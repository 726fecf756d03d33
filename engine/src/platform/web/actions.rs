//! Carries out each kind of [`Input`] on a page.

use retap_store::{Input, Point, Result};
use serde_json::json;
use url::Url;

use super::browser_context::{BrowserContext, Realm};
use super::connection::CallError;
use super::input::Outcome;
use super::realm::unless_gone;
use super::{ChromiumDriver, uploads};
use crate::driver::InputOutcome;

/// How long the pointer is shown before an input in a watched run.
const POINTER_SHOWN_MS: u64 = 400;

/// The element that the driver last aimed at.
#[derive(Clone, Copy)]
pub(super) struct AimedElement {
    pub element: usize,
    pub is_file_input: bool,
}

impl ChromiumDriver {
    /// Performs an input. If the browser refuses a command, the input is refused and the run goes on, except in a launch.
    pub(super) async fn perform(
        &self,
        context: &BrowserContext,
        input: &Input,
        aimed: Option<AimedElement>,
    ) -> Result<InputOutcome> {
        if let Some(outcome) = unless_gone(self.send_as_client(context, input).await)?.flatten() {
            return Ok(outcome);
        }
        if let Input::Launch { reset } = input {
            return self.launch(context, *reset).await;
        }
        match self.send(context, input, aimed).await {
            Ok(acted) => Ok(acted),
            Err(CallError::Refused(cause)) => Ok(InputOutcome::Refused(cause)),
            Err(error) => Err(error.into()),
        }
    }

    async fn send(
        &self,
        context: &BrowserContext,
        input: &Input,
        aimed: Option<AimedElement>,
    ) -> Outcome {
        match input {
            Input::Open { url } => self.navigate(context, &self.resolve(url)?, false).await,
            Input::NewTab { url } => {
                let url = self.resolve(url)?;
                self.open_tab(context).await?;
                self.navigate(context, &url, false).await
            }
            // The tab has taken over before the input began, since only then is it known that there is one.
            Input::SwitchTab { .. } => Ok(InputOutcome::Done),
            Input::CloseTab => context.close_tab().await,
            Input::SetClipboard { text } => Ok(context.copy_text(text)),
            Input::Evaluate { script } => {
                let result = context.run_script(script, self.script_timeout).await?;
                Ok(result.map_or_else(InputOutcome::Refused, InputOutcome::Returned))
            }
            Input::Launch { .. } | Input::Reload => self.reload(context).await,
            Input::Back => self.back(context).await,
            Input::HideKeyboard => Ok(InputOutcome::Done),
            Input::Tap { point } => context.click(*point, self.locate(aimed)?).await,
            Input::Click {
                point,
                click,
                modifiers,
            } => {
                let target = self.locate(aimed)?;
                context
                    .click_holding(*point, *click, modifiers, target)
                    .await
            }
            Input::LongPress { point, duration_ms } => {
                context.long_press(*point, *duration_ms).await
            }
            Input::Hover { point } => context.hover(*point).await,
            Input::Drag { from, to, .. } => context.drag(*from, *to).await,
            Input::Fill {
                element,
                point,
                text,
            } => {
                let field = self.layout.locate(*element)?;
                context.fill(field, *point, text).await
            }
            Input::Text { text } => context.type_at_focus(&self.documents(), text).await,
            Input::Key { key, element } => {
                if let Some(element) = element {
                    let (realm, index) = self.layout.locate(*element)?;
                    context.call::<bool>(realm, "focus", json!([index])).await?;
                }
                context.press(key).await
            }
            Input::SeekInLists { texts } => {
                let main = context.main_realm().await?;
                let was_found: bool = context.call(&main, "seekInLists", json!([texts])).await?;
                if was_found {
                    Ok(InputOutcome::Done)
                } else {
                    Ok(InputOutcome::Refused("no row of the list has it".into()))
                }
            }
            Input::Select { element, option } => {
                let (realm, index) = self.layout.locate(*element)?;
                let refusal: Option<String> = context
                    .call(realm, "select", json!([index, option]))
                    .await?;
                Ok(refusal.map_or(InputOutcome::Done, InputOutcome::Refused))
            }
            Input::Upload {
                element,
                point,
                files,
            } => {
                uploads::record(&context.feed, files);
                let is_button =
                    aimed.is_some_and(|aimed| aimed.element == *element && !aimed.is_file_input);
                let click_at = if is_button { Some(*point) } else { None };
                let target = self.layout.locate(*element)?;
                match self.browser.readable_paths(files) {
                    Ok(files) => context.upload(target, click_at, &files).await,
                    Err(error) => Ok(InputOutcome::Refused(error.message)),
                }
            }
            Input::Scroll {
                direction, element, ..
            } => match element {
                Some(element) => {
                    let (realm, index) = self.layout.locate(*element)?;
                    context.scroll(realm, Some(index), *direction).await
                }
                None => {
                    let main = context.main_realm().await?;
                    context.scroll(&main, None, *direction).await
                }
            },
        }
    }

    fn locate(&self, aimed: Option<AimedElement>) -> Result<Option<(&Realm, usize)>, CallError> {
        aimed
            .map(|aimed| self.layout.locate(aimed.element))
            .transpose()
    }

    /// Resolves a URL, or a path relative to the start URL.
    fn resolve(&self, address: &str) -> Result<Url, CallError> {
        match self.start_url.join(address) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
            _ => Err(CallError::Refused(format!(
                "{address:?} is neither a path nor an http or https URL"
            ))),
        }
    }
}

impl BrowserContext {
    /// Shows someone who watches the run where the next input goes, and what it is.
    pub async fn show_pointer(&self, input: &Input) -> Result<(), CallError> {
        let Some((point, caption)) = pointer_and_caption(input) else {
            return Ok(());
        };
        self.state().screencast.stop(&self.connection);
        let main = self.main_realm().await?;
        let arguments = json!([point, caption, POINTER_SHOWN_MS]);
        unless_gone(self.call::<()>(&main, "showPointer", arguments).await)?;
        Ok(())
    }
}

/// Returns `None` for an input that is not shown.
fn pointer_and_caption(input: &Input) -> Option<(Option<&Point>, String)> {
    let shown = match input {
        Input::Launch { .. }
        | Input::HideKeyboard
        | Input::SetClipboard { .. }
        | Input::Evaluate { .. }
        | Input::SwitchTab { .. } => return None,
        Input::NewTab { .. } => (None, "new tab".into()),
        Input::CloseTab => (None, "close tab".into()),
        Input::Tap { point } | Input::Click { point, .. } | Input::LongPress { point, .. } => {
            (Some(point), "tap".into())
        }
        Input::Hover { point } => (Some(point), "hover".into()),
        Input::Fill { point, .. } => (Some(point), "type".into()),
        Input::Upload { point, .. } => (Some(point), "upload".into()),
        Input::Drag { from, .. } => (Some(from), "drag".into()),
        Input::Key { key, .. } => (None, format!("press {key}")),
        Input::Select { option, .. } => (None, format!("select {option}")),
        Input::Text { .. } => (None, "type".into()),
        Input::Scroll { .. } | Input::SeekInLists { .. } => (None, "scroll".into()),
        Input::Open { .. } | Input::Reload | Input::Back => (None, "go".into()),
    };
    Some(shown)
}
