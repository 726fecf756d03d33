//! The types that only TapHound Journeys use.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Direction, Locator, Point, Rect, is_default};
use crate::support::Hash;

/// A Journey's locator, as its file spells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct LayoutLocator {
    #[serde(skip_serializing_if = "is_default", deserialize_with = "some_trimmed")]
    pub resource_id: Option<String>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "some_trimmed")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "some_trimmed")]
    pub content_description: Option<String>,
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    pub matching: Option<TextMatch>,
    /// Which of the matches, from 0.
    #[serde(skip_serializing_if = "is_default")]
    pub index: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub within: Option<Box<LayoutLocator>>,
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TextMatch {
    Exact,
    Contains,
    StartsWith,
}

/// Pins what an indexed locator meant when it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Evidence {
    pub version: u32,
    pub semantic_sha256: String,
}

/// A [`LayoutLocator`] as a step uses it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LayoutTarget {
    pub layout: LayoutLocator,
    /// If the matched element lacks this capability, its nearest ancestor that has it is used.
    #[serde(rename = "role", default, skip_serializing_if = "is_default")]
    pub capability: Option<Capability>,
    /// The label, such as `#7`, to touch on an annotated screenshot if the locator fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Capability {
    Clickable,
    LongClickable,
    Scrollable,
}

impl From<LayoutTarget> for Locator {
    fn from(target: LayoutTarget) -> Self {
        Self::Layout(Box::new(target))
    }
}

impl From<LayoutLocator> for Locator {
    fn from(layout: LayoutLocator) -> Self {
        LayoutTarget {
            layout,
            ..LayoutTarget::default()
        }
        .into()
    }
}

impl fmt::Display for LayoutLocator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comparison = match self.matching {
            None | Some(TextMatch::Exact) => "",
            Some(TextMatch::Contains) => "containing ",
            Some(TextMatch::StartsWith) => "starting with ",
        };
        let parts = [
            self.resource_id
                .as_ref()
                .map(|id| format!("id {comparison}{id:?}")),
            self.text
                .as_ref()
                .map(|text| format!("text {comparison}{text:?}")),
            self.content_description
                .as_ref()
                .map(|description| format!("description {comparison}{description:?}")),
            self.index.map(|index| format!("[{index}]")),
            self.within.as_ref().map(|within| format!("in {within}")),
        ];
        formatter.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Deserializes a string and trims it. An empty result is an error.
pub fn trimmed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match String::deserialize(deserializer)?.trim() {
        "" => Err(de::Error::custom("the text is empty")),
        text => Ok(text.to_owned()),
    }
}

/// As [`trimmed`], for a key that may be left out.
pub fn some_trimmed<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    trimmed(deserializer).map(Some)
}

/// A swipe through the middle of an element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stroke {
    pub direction: Direction,
    /// The share of the element's height or width that the finger travels.
    pub distance: f64,
    pub duration_ms: u64,
}

impl Stroke {
    /// The points where the swipe starts and ends. Both are inside the area, even if the distance is 1.
    pub fn ends(self, area: Rect) -> (Point, Point) {
        let (sign_x, sign_y) = match self.direction {
            Direction::Up => (0.0, -1.0),
            Direction::Down => (0.0, 1.0),
            Direction::Left => (-1.0, 0.0),
            Direction::Right => (1.0, 0.0),
        };
        let start = Point {
            x: self.coordinate(area.x, area.width, -sign_x),
            y: self.coordinate(area.y, area.height, -sign_y),
        };
        let end = Point {
            x: self.coordinate(area.x, area.width, sign_x),
            y: self.coordinate(area.y, area.height, sign_y),
        };
        (start, end)
    }

    /// The coordinate on one axis that is half the distance from the centre, on the side of `sign`.
    fn coordinate(self, start: i32, length: i32, sign: f64) -> i32 {
        let exact = f64::from(start) + f64::from(length) * (1.0 + sign * self.distance) / 2.0;
        (exact.round() as i32).min(start + length - 1).max(start)
    }
}

/// A line that the app must log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogPattern {
    pub tag: String,
    /// One of `V D I W E F A`, which the line must have exactly.
    #[serde(default, skip_serializing_if = "is_default")]
    pub level: Option<String>,
    pub pattern: String,
    /// The pattern is a JavaScript regular expression rather than a part of the text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub regex: bool,
}

/// A line of a device's log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LogLine {
    /// The time by the device's clock, as the device printed it.
    pub time: String,
    pub pid: u32,
    pub tid: u32,
    pub level: String,
    pub tag: String,
    pub text: String,
    /// The system wrote it about the app.
    #[serde(skip_serializing_if = "is_default")]
    pub foreign: bool,
}

impl fmt::Display for LogLine {
    /// As `logcat -v threadtime` prints it.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            time,
            pid,
            tid,
            level,
            tag,
            text,
            ..
        } = self;
        write!(
            formatter,
            "{time} {pid:>5} {tid:>5} {level} {tag:<8}: {text}"
        )
    }
}

/// The part of a Journey that a step was compiled from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JourneyPlace {
    /// The index of the Journey's step, from 0.
    pub step: usize,
    /// That step's action, as in `click`.
    pub action: String,
    pub role: JourneyRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JourneyRole {
    Launch,
    /// The wait for the first step's activity.
    Readiness,
    Before,
    Action,
    /// A bridge's wait for another app.
    Escape,
    /// A check of where a bridge is, in that app.
    Visit,
    /// An action or an expectation in that app.
    External,
    /// A bridge's wait for the app to be back.
    Return,
    After,
    Expect,
}

/// The event that begins the replay or the recording of a Journey.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JourneyOpened {
    pub name: String,
    /// The Journey's canonical hash; absent while it is being recorded.
    pub sha256: Option<String>,
    pub package_name: String,
    pub launch_activity: String,
    /// The activities that each step promises to find before it and after it.
    pub activities: Vec<[String; 2]>,
}

/// A label was sought on an annotated screenshot because a locator failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fallback {
    pub label: String,
    /// How the locator failed.
    pub cause: String,
    pub screenshot: Option<Hash>,
    pub point: Option<Point>,
}

/// The device behind a surface, and how its screen is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeviceOpened {
    pub serial: String,
    pub adb_version: String,
    pub ui_backend: UiBackend,
    pub idle_strategy: String,
    /// Why the screen is not read by the default reader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback_cause: Option<String>,
}

/// TapHound's descriptor of a way to read the screen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UiBackend {
    pub id: String,
    pub adapter_version: String,
    pub engine_version: String,
    pub config_sha256: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stroke_is_centred_and_stays_inside_its_element() {
        let area = Rect {
            x: 0,
            y: 200,
            width: 1080,
            height: 2000,
        };
        let stroke = |direction, distance| {
            Stroke {
                direction,
                distance,
                duration_ms: 300,
            }
            .ends(area)
        };
        assert_eq!(
            stroke(Direction::Up, 0.6),
            (Point { x: 540, y: 1800 }, Point { x: 540, y: 600 })
        );
        assert_eq!(
            stroke(Direction::Right, 1.0),
            (Point { x: 0, y: 1200 }, Point { x: 1079, y: 1200 })
        );
    }
}
