//! Joins the recorder's page scripts into the two that are injected.

use serde_json::json;

use crate::platform::web::scripts::{API, DOCUMENT, EVERY_REALM};

/// The isolated world in which the recorder runs. The app's scripts share its documents, but none of its variables.
pub(super) const WORLD: &str = "retap-recorder";
/// The function through which that world reports. `page/record/globals.d.ts` knows the name too.
pub(super) const BINDING: &str = "retapRecord";

const ANSWERS: &str = include_str!("../page/record/answers.js");
const ISOLATED: &str = concat!(
    include_str!("../page/record/channel.js"),
    // The toolbar listens first, so that its clicks never become gestures.
    include_str!("../page/record/toolbar.js"),
    include_str!("../page/record/gestures.js"),
    include_str!("../page/record/start.js"),
);

/// The scripts of one recording. Each may run twice in a popup, whose window outlives its first document.
pub(super) struct Scripts {
    pub beside_app: String,
    pub isolated: String,
}

impl Scripts {
    pub fn new() -> Self {
        let channel = format!("{:032x}", rand::random::<u128>());
        let config =
            json!({"channel": channel, "styles": include_str!("../page/record/toolbar.css")});
        // The page keeps the machine's clipboard, and each document draws its own seeds.
        let seed = "crypto.getRandomValues(new Uint8Array(32)).reduce((hex, byte) => hex + byte.toString(16).padStart(2, '0'), '')";
        let runtime_config = format!("{{seed: {seed}, cryptoSeed: {seed}, epoch: 0, visit: 0}}");
        let beside_app = format!(
            "if ({API}) {API}.setUpDocument();\n\
             else ((config, recorderConfig) => {{ 'use strict';\n{EVERY_REALM}{DOCUMENT}{ANSWERS}}})({runtime_config}, {config});"
        );
        // An element with the id `recorder` is a property of the window too, but not its own.
        let isolated = format!(
            "if (Object.hasOwn(globalThis, 'recorder')) recorder.attach();\n\
             else ((recorderConfig) => {{ 'use strict';\n{ISOLATED}}})({config});"
        );
        Self {
            beside_app,
            isolated,
        }
    }
}
