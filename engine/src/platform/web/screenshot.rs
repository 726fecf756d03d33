//! Takes screenshots that come out the same for the same screen.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::join_all;
use retap_store::{AnimationPosition, Signal};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Duration, timeout};

use super::browser_context::{BrowserContext, Realm};
use super::commands::CaptureScreenshot;
use super::connection::CallError;
use super::realm::unless_gone;

/// A frame that is busy for longer is captured without being frozen.
const FREEZE_TIMEOUT: Duration = Duration::from_millis(500);

/// What a document answers when it has been frozen.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FreezeReport {
    has_stopped_motion: bool,
    animations: Vec<AnimationPosition>,
}

/// A tab with its caret hidden and its animations and timers stopped, until it has been captured.
pub(super) struct FrozenTab<'a> {
    context: &'a BrowserContext,
    main: Realm,
    /// Something was moving in the main document.
    pub has_stopped_motion: bool,
}

impl<'a> FrozenTab<'a> {
    /// Freezes every document, and logs where its animations stand.
    pub async fn freeze(context: &'a BrowserContext) -> Result<Self, CallError> {
        context.state().screencast.stop(&context.connection);
        let main = context.main_realm().await?;
        context
            .setup
            .settings
            .zoom_out(&context.connection, &main.session);
        let realms = context.state().realms();
        let freeze = |realm| context.call::<FreezeReport>(realm, "freeze", json!([]));
        let frames = realms.iter().filter(|realm| **realm != main);
        let frame_calls = frames.map(|realm| timeout(FREEZE_TIMEOUT, freeze(realm)));
        let (main_answer, frame_answers) = tokio::join!(freeze(&main), join_all(frame_calls));

        let report = unless_gone(main_answer)?.unwrap_or_default();
        let mut animations = report.animations;
        for answer in frame_answers {
            if let Ok(Ok(frame)) = answer {
                animations.extend(frame.animations);
            }
        }
        context.feed.signal(Signal::Frozen { animations });
        Ok(Self {
            context,
            main,
            has_stopped_motion: report.has_stopped_motion,
        })
    }

    /// Takes a PNG and lets the documents go on. Returns `None` if the page was replaced first.
    pub async fn capture(&self) -> Result<Option<Vec<u8>>, CallError> {
        let context = self.context;
        let command = CaptureScreenshot {
            format: "png",
            optimize_for_speed: true,
        };
        let reply = context.connection.send(Some(&self.main.session), command);
        // The browser never answers if the page is replaced before it has drawn.
        let screenshot = tokio::select! {
            reply = reply => unless_gone(reply.map_err(|error| context.diagnose(error)))?,
            () = context.realm_gone(&self.main) => None,
        };
        let realms = context.state().realms();
        for realm in &realms {
            context.notify(realm, "thaw", &json!([]));
        }
        Ok(screenshot.and_then(|screenshot| STANDARD.decode(screenshot.data).ok()))
    }

    /// Returns once the page has handed over the frame for a screenshot. Other threads copy and encode it.
    pub async fn wait_until_drawn(&self) -> Result<(), CallError> {
        let drawn = self.context.call::<()>(&self.main, "nextFrame", json!([]));
        unless_gone(drawn.await)?;
        Ok(())
    }
}
