//! What an app did by itself, on a timer, and so may do a little earlier or later in another run.

use serde::{Deserialize, Serialize};

use super::{Rect, is_default};

/// What the app did on its own since the surface was last read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Unprompted {
    /// The texts and names of the elements that it added, changed or removed.
    #[serde(skip_serializing_if = "is_default")]
    pub texts: Vec<String>,
    /// The app changed its own URL.
    #[serde(skip_serializing_if = "is_default")]
    pub address: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Vec<UnpromptedWrite>,
    /// The bounds of whatever has been seen to move: spinners, videos, and canvases that are
    /// redrawn.
    #[serde(skip_serializing_if = "is_default")]
    pub moving: Vec<Rect>,
    /// The pictures in view whose formats can be animated. Only their bytes tell whether they are.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<PlacedImage>,
    /// The app has generated random numbers by now, and may have made ids from them.
    #[serde(skip_serializing_if = "is_default")]
    pub random: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnpromptedWrite {
    pub method: String,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlacedImage {
    pub url: String,
    pub bounds: Rect,
}
