//! Screenshots that come out the same for the same screen.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tokio::time::Instant;

use super::connection::{CALL_TIMEOUT, CallError};
use super::protocol::Screenshot;
use super::realm::unless_gone;
use super::tabs::{Realm, Tabs};

/// A tab with its caret hidden and its endless animations rewound, until it has been shot.
pub(super) struct Pose<'a> {
    tabs: &'a Tabs,
    main: Realm,
    pub has_stopped_motion: bool,
}

pub(super) async fn pose(tabs: &Tabs) -> Result<Pose<'_>, CallError> {
    tabs.state().screencast.stop(&tabs.connection);
    let main = tabs.main_realm().await?;
    let realms = tabs.state().realms();
    realms
        .iter()
        .filter(|realm| **realm != main)
        .for_each(|realm| tabs.notify(realm, "freeze", json!([])));
    let has_stopped_motion = unless_gone(tabs.ask(&main, "freeze", json!([])).await)? == Some(true);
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
        let png = json!({ "format": "png", "optimizeForSpeed": true });
        let shot =
            tabs.connection
                .call::<Screenshot>(Some(&main.session), "Page.captureScreenshot", png);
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
