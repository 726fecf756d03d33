//! Joins the page scripts into what is injected, and words calls to them.

use serde::Serialize;

use super::playback::Clock;

const EVERY_REALM: &str = concat!(
    include_str!("page/realm.js"),
    include_str!("page/random.js"),
    include_str!("page/crypto.js"),
    include_str!("page/causes.js"),
    include_str!("page/timers.js"),
    include_str!("page/storage.js"),
    include_str!("page/sockets.js"),
    include_str!("page/floods.js")
);

const DOCUMENT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/idle.js"),
    include_str!("page/animations.js"),
    include_str!("page/unprompted.js"),
    include_str!("page/roles.js"),
    include_str!("page/names.js"),
    include_str!("page/snapshot.js"),
    include_str!("page/search.js"),
    include_str!("page/aim.js"),
    include_str!("page/controls.js"),
    include_str!("page/editors.js"),
    include_str!("page/typing.js"),
    include_str!("page/lists.js"),
    include_str!("page/effects.js"),
    include_str!("page/inspect.js"),
    include_str!("page/machine.js"),
    include_str!("page/pointer.js"),
);

const PLAYBACK: &str = concat!(
    include_str!("page/clock.js"),
    include_str!("page/cookies.js"),
    include_str!("page/channels.js"),
    include_str!("page/streams.js"),
);

pub(super) const API: &str = "globalThis[Symbol.for('retap')]";

/// The `config` of `page/globals.d.ts`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Config<'a> {
    pub seed: &'a str,
    pub crypto_seed: &'a str,
    pub writes: Option<&'a retap_store::WritePolicy>,
    pub epoch: usize,
    pub visit: usize,
    pub playback: Option<&'a Clock>,
}

impl Config<'_> {
    /// Starts the runtime. It is a script of its own, as it is replaced before every input.
    pub fn script(&self) -> String {
        format!(
            "{API} || globalThis[Symbol.for('retap.start')]({});",
            serde_json::to_string(self).unwrap_or_default()
        )
    }
}

/// Defines the runtime without starting it.
pub(super) fn runtime(is_worker: bool, is_playback: bool) -> String {
    let playback = if is_playback { PLAYBACK } else { "" };
    let document = if is_worker { "" } else { DOCUMENT };
    format!(
        "globalThis[Symbol.for('retap.start')] = (config) => {{ 'use strict';\n{EVERY_REALM}{document}{playback}}};\n//# sourceURL=retap-runtime\n"
    )
}
