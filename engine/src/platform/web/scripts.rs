//! Joins the page scripts into what is injected, and builds calls to them.

use retap_store::WritePolicy;
use serde::Serialize;
use serde_json::Value;

use super::clipboard::Clipboard;
use super::playback::Clock;

/// The scripts that every document and worker gets.
pub(super) const EVERY_REALM: &str = concat!(
    include_str!("page/realm.js"),
    include_str!("page/random.js"),
    include_str!("page/crypto.js"),
    include_str!("page/causes.js"),
    include_str!("page/timers.js"),
    include_str!("page/storage.js"),
    include_str!("page/sockets.js"),
);

/// Limits what a page logs. A client would get fewer lines, each with this script as its source.
const FLOODS: &str = include_str!("page/floods.js");

/// The scripts that only documents get.
pub(super) const DOCUMENT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/files.js"),
    include_str!("page/idle.js"),
    include_str!("page/animations.js"),
    include_str!("page/unprompted.js"),
    include_str!("page/roles.js"),
    include_str!("page/names.js"),
    include_str!("page/snapshot.js"),
    include_str!("page/elements.js"),
    include_str!("page/search.js"),
    include_str!("page/hits.js"),
    include_str!("page/aim.js"),
    include_str!("page/controls.js"),
    include_str!("page/editors.js"),
    include_str!("page/typing.js"),
    include_str!("page/lists.js"),
    include_str!("page/values.js"),
    include_str!("page/wiring.js"),
    include_str!("page/effects.js"),
    include_str!("page/inert.js"),
    include_str!("page/coverage.js"),
    include_str!("page/requests.js"),
    include_str!("page/usability.js"),
    include_str!("page/inspect.js"),
    include_str!("page/gestures.js"),
    include_str!("page/machine.js"),
    include_str!("page/pointer.js"),
);

/// Gives documents the run's own clipboard in place of the machine's.
const CLIPBOARD: &str = include_str!("page/clipboard.js");

/// The scripts that are added if the pages' clock is not the real one.
const PAGE_CLOCK: &str = concat!(
    include_str!("page/date.js"),
    include_str!("page/cookies.js")
);

/// The scripts that are added in an offline replay.
const PLAYBACK: &str = concat!(
    include_str!("page/clock.js"),
    include_str!("page/channels.js"),
    include_str!("page/streams.js"),
    include_str!("page/client.js"),
    include_str!("page/forks.js"),
);

/// The expression for the started runtime.
pub(super) const API: &str = "globalThis[Symbol.for('retap')]";

/// The `config` of `page/globals.d.ts`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Config<'a> {
    pub seed: &'a str,
    pub crypto_seed: &'a str,
    pub writes: Option<&'a WritePolicy>,
    pub clock_shift_ms: i64,
    pub has_touch: bool,
    pub skips_inert_timers: bool,
    pub epoch: usize,
    pub visit: usize,
    pub clipboard: &'a Clipboard,
    pub playback: Option<&'a Clock>,
}

impl Config<'_> {
    /// The script that starts the runtime. It is separate from the runtime because it is replaced before every input.
    pub fn script(&self) -> String {
        let config = serde_json::to_string(self).unwrap_or_default();
        format!("{API} || globalThis[Symbol.for('retap.start')]({config});")
    }
}

/// An expression that calls a function of the runtime and discards its result. `arguments` is a JSON array.
pub(super) fn notification(function: &str, arguments: &Value) -> String {
    format!("void {API}?.call({function:?}, {arguments})")
}

/// The statements that run a client's init scripts in a document, and none of them in a worker.
pub(super) fn init_scripts(sources: &[String]) -> String {
    let guarded = |source| {
        format!(
            "\nif (globalThis.document) try {{\n{source}\n}} catch (error) {{ reportError(error); }}\n"
        )
    };
    sources.iter().map(guarded).collect()
}

/// The script that defines the runtime without starting it.
pub(super) fn runtime(is_worker: bool, has_set_clock: bool, is_playback: bool) -> String {
    let clock = if has_set_clock || is_playback {
        PAGE_CLOCK
    } else {
        ""
    };
    let playback = if is_playback { PLAYBACK } else { "" };
    let document = if is_worker { "" } else { DOCUMENT };
    let clipboard = if is_worker { "" } else { CLIPBOARD };
    starter(&format!("{FLOODS}{document}{clipboard}{clock}{playback}"))
}

/// The same for a browser that another program drives. It has nothing that a page or that program could tell.
pub(super) fn capture_runtime(is_worker: bool) -> String {
    if is_worker {
        return starter("");
    }
    starter(&format!("{DOCUMENT}{}", include_str!("page/capture.js")))
}

fn starter(scripts: &str) -> String {
    format!(
        "globalThis[Symbol.for('retap.start')] = (config) => {{ 'use strict';\n{EVERY_REALM}{scripts}}};\n//# sourceURL=retap-runtime\n"
    )
}
