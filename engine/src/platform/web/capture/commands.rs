//! Reads the DevTools commands of a client: the inputs that they are, and the settings that they make.

use retap_store::{
    BrowserOptions, ClientEvent, ColorScheme, Direction, EventKind, Geolocation, LoggedEvent,
    Modifier, Point, Run, Size,
};
use serde::Deserialize;
use serde_json::Value;

use crate::platform::web::check_key;

/// The commands that are logged as they are. A bundle may come from anyone, so a replay sends no other.
const REPEATABLE: [&str; 15] = [
    "Emulation.setDeviceMetricsOverride",
    "Emulation.setEmulatedMedia",
    "Emulation.setGeolocationOverride",
    "Emulation.setLocaleOverride",
    "Emulation.setTimezoneOverride",
    "Emulation.setTouchEmulationEnabled",
    "Emulation.setUserAgentOverride",
    "Input.dispatchDragEvent",
    "Input.dispatchMouseEvent",
    "Input.dispatchTouchEvent",
    "Input.setInterceptDrags",
    "Network.emulateNetworkConditions",
    "Network.overrideNetworkState",
    "Network.setUserAgentOverride",
    "Page.setFontFamilies",
];

/// Makes the media queries for hovering and for a fine pointer match.
const MOUSE_FLAG: &str = "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4";

/// The bit of each key that can be held down.
const MODIFIER_BITS: [(u8, Modifier); 4] = [
    (2, Modifier::Control),
    (1, Modifier::Alt),
    (4, Modifier::Meta),
    (8, Modifier::Shift),
];

/// Returns the method if a replay may send it.
pub(in crate::platform::web) fn repeatable(method: &str) -> Option<&'static str> {
    REPEATABLE.into_iter().find(|known| *known == method)
}

/// The flags of the client's browser that change what a page shows.
///
/// Playwright gives a headless browser a mouse, and such a browser is the only one whose fonts it sets.
pub(in crate::platform::web) fn client_flags(run: &Run) -> &'static [&'static str] {
    let sets_fonts = |event: &LoggedEvent| match &event.kind {
        EventKind::Client(ClientEvent::Command { method, .. }) => method == "Page.setFontFamilies",
        _ => false,
    };
    if run.events().iter().any(sets_fonts) {
        &[MOUSE_FLAG]
    } else {
        &[]
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct ClientCommand {
    method: String,
    params: Value,
}

/// What a command means for a run.
#[derive(Debug, PartialEq)]
pub enum ClientInput {
    Open(String),
    Reload,
    /// The tab goes to this entry of its history.
    Traverse(i64),
    Pointer(Pointer),
    Wheel(Direction),
    /// A key went down. `text` is what it types, if it does.
    Key {
        name: String,
        text: Option<String>,
    },
    Text(String),
    Setting,
    /// A key went up or was only held down, or the like.
    Nothing,
}

#[derive(Debug, PartialEq)]
pub struct Pointer {
    pub phase: PointerPhase,
    /// Absent where the command has none, as at the end of a touch.
    pub point: Option<Point>,
    pub is_secondary: bool,
    pub click_count: u32,
    pub modifiers: Vec<Modifier>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerPhase {
    Move,
    Down,
    Up,
    /// A part of the browser's own drag and drop.
    Dragging,
}

/// The parameters of all commands that are read.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Parameters {
    #[serde(rename = "type")]
    kind: String,
    url: String,
    entry_id: i64,
    x: Option<f64>,
    y: Option<f64>,
    touch_points: Vec<Parameters>,
    delta_x: f64,
    delta_y: f64,
    button: String,
    click_count: u32,
    modifiers: u8,
    key: String,
    text: String,
    width: u32,
    height: u32,
    device_scale_factor: f64,
    mobile: bool,
    enabled: bool,
    user_agent: String,
    locale: String,
    timezone_id: String,
    latitude: Option<f64>,
    longitude: f64,
    accuracy: f64,
    features: Vec<MediaFeature>,
}

#[derive(Deserialize)]
struct MediaFeature {
    name: String,
    value: String,
}

impl ClientCommand {
    fn parameters(&self) -> Parameters {
        Parameters::deserialize(&self.params).unwrap_or_default()
    }

    pub fn input(&self) -> ClientInput {
        let parameters = self.parameters();
        match self.method.as_str() {
            "Page.navigate" => ClientInput::Open(parameters.url),
            "Page.reload" => ClientInput::Reload,
            "Page.navigateToHistoryEntry" => ClientInput::Traverse(parameters.entry_id),
            "Input.insertText" => ClientInput::Text(parameters.text),
            "Input.dispatchKeyEvent" => parameters.key_input(),
            method if repeatable(method).is_none() => ClientInput::Nothing,
            method if method.starts_with("Input.") => parameters.pointer_input(),
            _ => ClientInput::Setting,
        }
    }

    /// Whether it is a setting for which [`BrowserOptions`] has no place, or not for all of it.
    pub fn is_beyond_options(&self) -> bool {
        ["Emulation.setEmulatedMedia", "Page.setFontFamilies"].contains(&self.method.as_str())
    }

    pub fn to_event(&self) -> ClientEvent {
        ClientEvent::Command {
            method: self.method.clone(),
            params: self.params.to_string(),
        }
    }

    /// Notes the setting that it makes, if any.
    pub fn apply_to(&self, options: &mut BrowserOptions) {
        let parameters = self.parameters();
        let (_, name) = self.method.split_once('.').unwrap_or_default();
        match name {
            "setDeviceMetricsOverride" if parameters.width > 0 && parameters.height > 0 => {
                options.viewport = Some(Size {
                    width: parameters.width,
                    height: parameters.height,
                });
                let scale = parameters.device_scale_factor;
                options.device_scale_factor = (scale > 0.0).then_some(scale);
                options.is_mobile = parameters.mobile.then_some(true);
            }
            "setTouchEmulationEnabled" => options.has_touch = parameters.enabled.then_some(true),
            "setUserAgentOverride" => options.user_agent = unless_empty(parameters.user_agent),
            "setLocaleOverride" => options.locale = unless_empty(parameters.locale),
            "setTimezoneOverride" => options.timezone = unless_empty(parameters.timezone_id),
            "setEmulatedMedia" => {
                let is_dark = |feature: &MediaFeature| {
                    feature.name == "prefers-color-scheme" && feature.value == "dark"
                };
                let has_dark_scheme = parameters.features.iter().any(is_dark);
                options.color_scheme = has_dark_scheme.then_some(ColorScheme::Dark);
            }
            "setGeolocationOverride" => {
                options.geolocation = parameters.latitude.map(|latitude| Geolocation {
                    latitude,
                    longitude: parameters.longitude,
                    accuracy: parameters.accuracy,
                });
            }
            _ => {}
        }
    }
}

fn unless_empty(text: String) -> Option<String> {
    if text.is_empty() { None } else { Some(text) }
}

impl Parameters {
    fn held_keys(&self) -> Vec<Modifier> {
        let held = MODIFIER_BITS
            .iter()
            .filter(|(bit, _)| self.modifiers & bit != 0);
        held.map(|(_, modifier)| *modifier).collect()
    }

    fn point(&self) -> Option<Point> {
        let place = self.touch_points.first().unwrap_or(self);
        Some(Point {
            x: place.x?.round() as i32,
            y: place.y?.round() as i32,
        })
    }

    fn pointer_input(self) -> ClientInput {
        let phase = match self.kind.as_str() {
            "mouseWheel" => return ClientInput::Wheel(self.wheel_direction()),
            "mouseMoved" | "touchMove" => PointerPhase::Move,
            "mousePressed" | "touchStart" => PointerPhase::Down,
            "mouseReleased" | "touchEnd" | "touchCancel" | "drop" => PointerPhase::Up,
            _ => PointerPhase::Dragging,
        };
        ClientInput::Pointer(Pointer {
            phase,
            point: self.point(),
            is_secondary: self.button == "right",
            click_count: self.click_count,
            modifiers: self.held_keys(),
        })
    }

    /// The way that the content moves.
    fn wheel_direction(&self) -> Direction {
        if self.delta_x > self.delta_y.abs() {
            Direction::Left
        } else if -self.delta_x > self.delta_y.abs() {
            Direction::Right
        } else if self.delta_y < 0.0 {
            Direction::Down
        } else {
            Direction::Up
        }
    }

    fn key_input(self) -> ClientInput {
        let is_modifier = MODIFIER_BITS.iter().any(|(_, key)| key.name() == self.key);
        if self.kind == "keyUp" || is_modifier {
            return ClientInput::Nothing;
        }
        let held = self.held_keys();
        let is_shortcut = held.iter().any(|key| *key != Modifier::Shift);
        let mut parts: Vec<&str> = held.iter().map(|key| key.name()).collect();
        parts.push(if self.key == " " { "Space" } else { &self.key });
        let name = parts.join("+");
        let is_typing = !is_shortcut && !self.text.is_empty() && self.text != "\r";
        let text = is_typing.then_some(self.text);
        if check_key(&name).is_err() {
            return text.map_or(ClientInput::Nothing, ClientInput::Text);
        }
        ClientInput::Key { name, text }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key(params: Value) -> ClientInput {
        let method = "Input.dispatchKeyEvent".into();
        ClientCommand { method, params }.input()
    }

    #[test]
    fn a_shortcut_types_nothing_and_a_held_key_is_no_input() {
        let shortcut = key(json!({"type": "rawKeyDown", "key": "a", "modifiers": 2}));
        let name = "Control+a".to_owned();
        assert_eq!(shortcut, ClientInput::Key { name, text: None });
        let held = key(json!({"type": "rawKeyDown", "key": "Control", "modifiers": 2}));
        assert_eq!(held, ClientInput::Nothing);
    }

    #[test]
    fn a_replay_sends_no_command_that_reaches_the_machine() {
        for method in ["Page.navigate", "DOM.setFileInputFiles", "Browser.close"] {
            assert_eq!(repeatable(method), None);
        }
    }
}
