//! Screenshots that come out the same for the same screen.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::join_all;
use retap_store::{AnimationPosition, Signal};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};

use super::commands::CaptureScreenshot;
use super::connection::{CALL_TIMEOUT, CallError};
use super::realm::unless_gone;
use super::tabs::{BrowserContext, Realm};

/// A frame that is busy for longer is shot as it moves.
const FRAME_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frozen {
    has_stopped_motion: bool,
    animations: Vec<AnimationPosition>,
}

/// A tab with its caret hidden and its animations and timers stopped, until it has been shot.
pub(super) struct Pose<'a> {
    tabs: &'a BrowserContext,
    main: Realm,
    pub has_stopped_motion: bool,
}

pub(super) async fn pose(tabs: &BrowserContext) -> Result<Pose<'_>, CallError> {
    tabs.state().screencast.stop(&tabs.connection);
    let main = tabs.main_realm().await?;
    let realms = tabs.state().realms();
    let freeze = |realm| tabs.ask::<Frozen>(realm, "freeze", json!([]));
    let frames = realms.iter().filter(|realm| **realm != main);
    let frames = frames.map(|realm| timeout(FRAME_TIMEOUT, freeze(realm)));
    let (own, frames) = tokio::join!(freeze(&main), join_all(frames));
    let Frozen {
        has_stopped_motion,
        mut animations,
    } = unless_gone(own)?.unwrap_or_default();
    for frame in frames.into_iter().flatten().flatten() {
        animations.extend(frame.animations);
    }
    tabs.feed.signal(Signal::Frozen { animations });
    Ok(Pose {
        tabs,
        main,
        has_stopped_motion,
    })
}

impl Pose<'_> {
    /// `None` if the page was replaced first.
    pub async fn shoot(&self) -> Result<Option<Vec<u8>>, CallError> {
        let Self { tabs, main, .. } = self;
        let png = CaptureScreenshot {
            format: "png",
            optimize_for_speed: true,
        };
        let shot = tabs.connection.send(Some(&main.session), png);
        // The browser never answers if the page is replaced before it has drawn.
        let left = tabs.wait_for(Instant::now() + 2 * CALL_TIMEOUT, |state| {
            (!state.has_realm(main)).then_some(())
        });
        let shot = tokio::select! {
            shot = shot => unless_gone(shot.map_err(|error| tabs.explain(error)))?,
            _ = left => None,
        };
        let realms = tabs.state().realms();
        realms
            .iter()
            .for_each(|realm| tabs.notify(realm, "thaw", json!([])));
        Ok(shot.and_then(|shot| STANDARD.decode(shot.data).ok()))
    }

    /// Returns once the page has handed over the frame for a shot. Copying and encoding it take other threads.
    pub async fn drawn(&self) -> Result<(), CallError> {
        unless_gone(
            self.tabs
                .ask::<()>(&self.main, "nextFrame", json!([]))
                .await,
        )
        .map(drop)
    }
}
