//! The small app as iOS shows it: WebDriverAgent's element tree, and a screenshot.

use std::io::Cursor;

use retap_store::{Hash, Rect};
use serde_json::{Value, json};

use super::Phone;
use crate::small_app::{APP_ID, Kind, NOTE_COUNT, PORTRAIT, ROW_HEIGHT, Widget};

/// Pixels to a point.
pub const SCALE: u32 = 2;
pub(super) const SCREEN: Rect = Rect {
    x: 0,
    y: 0,
    width: PORTRAIT.width as i32,
    height: PORTRAIT.height as i32,
};
pub(super) const KEYBOARD: Rect = Rect {
    y: 460,
    height: 260,
    ..SCREEN
};
pub(super) const BACK: Rect = Rect {
    x: 0,
    y: 0,
    width: 60,
    height: ROW_HEIGHT,
};
pub(super) const BANNER: Rect = Rect {
    height: 150,
    ..SCREEN
};
pub(super) const DENY: Rect = Rect {
    x: 40,
    y: 380,
    width: 140,
    height: 44,
};
pub(super) const ALLOW: Rect = Rect { x: 180, ..DENY };

impl Phone {
    /// As `/source?format=json` gives it.
    pub(super) fn source(&self) -> Value {
        let shows_app = self.front() == APP_ID;
        let views = if shows_app {
            self.app
                .widgets()
                .iter()
                .map(|widget| self.view(widget))
                .collect()
        } else if self.prompt_is_open {
            vec![camera_prompt()]
        } else if self.banner_reads > 0 {
            vec![node(
                "Other",
                "NotificationShortLookView",
                "Time to water",
                BANNER,
            )]
        } else {
            vec![home_screen_icon()]
        };
        let mut windows = vec![window(with_children(node("Other", "", "", SCREEN), views))];
        if self.focused().is_some() {
            windows.push(window(self.keyboard()));
        }
        let name = if shows_app { "Notes" } else { " " };
        with_children(node("Application", "", name, SCREEN), windows)
    }

    fn keyboard(&self) -> Value {
        let return_key = if self.keyboard_has_done_key {
            "Done"
        } else {
            "return"
        };
        let bounds = Rect {
            width: 30,
            height: 40,
            ..KEYBOARD
        };
        let keys = ["q", return_key].map(|label| node("Key", "", label, bounds));
        with_children(node("Keyboard", "", "", KEYBOARD), keys)
    }

    fn navigation_bar(&self, title: &str, bounds: Rect) -> Value {
        let mut children = Vec::new();
        if self.has_back_button() {
            children.push(node("Button", "BackButton", "Back", BACK));
        }
        let title_bounds = Rect {
            x: 100,
            width: 160,
            ..bounds
        };
        let mut header = static_text("", title, title_bounds);
        header["traits"] = "Header".into();
        children.push(header);
        with_children(node("NavigationBar", title, "", bounds), children)
    }

    fn view(&self, widget: &Widget) -> Value {
        let id = widget.id;
        let label = widget.label.as_str();
        let bounds = widget.bounds;
        let caption = static_text("", label, bounds);
        let mut view = match &widget.kind {
            Kind::Title => self.navigation_bar(label, bounds),
            Kind::Text => static_text(id, label, bounds),
            Kind::Button => with_children(node("Button", id, label, bounds), [caption]),
            Kind::Row => with_children(node("Cell", id, "", bounds), [caption]),
            Kind::Switch { on } => {
                let mut switch = node("Switch", id, label, bounds);
                switch["value"] = flag(*on);
                switch
            }
            Kind::Field { value, secure, .. } => {
                let kind = if *secure {
                    "SecureTextField"
                } else {
                    "TextField"
                };
                let mut field = node(kind, id, "", bounds);
                // An empty field reports its placeholder as its value.
                field["value"] = if value.is_empty() {
                    label.into()
                } else if *secure {
                    "•".repeat(value.chars().count()).into()
                } else {
                    value.as_str().into()
                };
                field["placeholderValue"] = label.into();
                field
            }
            Kind::List(rows) => {
                let rows = with_rows_below(rows);
                let cells = rows.iter().map(|row| self.view(row));
                with_children(node("Table", id, "", bounds), cells)
            }
        };
        let is_called_invisible = self.invisible.iter().any(|(invisible, _)| *invisible == id);
        view["isEnabled"] = flag(widget.enabled);
        view["isVisible"] = flag(bounds.y < SCREEN.height && !is_called_invisible);
        view
    }

    /// Each widget is a band whose colour follows from its state.
    pub(super) fn picture(&self, format: image::ImageFormat) -> Vec<u8> {
        let width = PORTRAIT.width * SCALE;
        let height = PORTRAIT.height * SCALE;
        let row_bytes = width as usize * 3;
        let mut pixels = vec![255; row_bytes * height as usize];
        let widgets = if self.front() == APP_ID {
            self.app.widgets()
        } else {
            Vec::new()
        };
        for widget in widgets {
            let hash = Hash::of(format!("{widget:?}").as_bytes()).short();
            let painted_row = hash.as_bytes()[..3].repeat(width as usize);
            let top = widget.bounds.y as usize * SCALE as usize;
            let band_height = widget.bounds.height as usize * SCALE as usize - 4;
            for row in pixels.chunks_mut(row_bytes).skip(top).take(band_height) {
                row.copy_from_slice(&painted_row);
            }
        }
        let mut encoded = Cursor::new(Vec::new());
        image::RgbImage::from_raw(width, height, pixels)
            .unwrap()
            .write_to(&mut encoded, format)
            .unwrap();
        encoded.into_inner()
    }
}

/// A table lists its rows whether or not they are on the screen.
fn with_rows_below(rows: &[Widget]) -> Vec<Widget> {
    let Some(last) = rows.last() else {
        return Vec::new();
    };
    let number: usize = last.label.trim_start_matches("Note ").parse().unwrap();
    let below = (number + 1..=NOTE_COUNT)
        .zip(2..)
        .map(|(number, offset)| Widget {
            label: format!("Note {number}"),
            bounds: Rect {
                y: last.bounds.y + offset * ROW_HEIGHT + ROW_HEIGHT,
                ..last.bounds
            },
            ..last.clone()
        });
    rows.iter().cloned().chain(below).collect()
}

fn node(kind: &str, id: &str, label: &str, rect: Rect) -> Value {
    let or_null = |text: &str| {
        if text.is_empty() {
            None
        } else {
            Some(text.to_owned())
        }
    };
    let is_accessible = ![
        "Application",
        "Window",
        "Other",
        "NavigationBar",
        "Table",
        "Alert",
    ]
    .contains(&kind);
    json!({
        "type": kind, "rawIdentifier": or_null(id), "name": or_null(id).or(or_null(label)), "label": or_null(label),
        "value": null, "rect": rect, "traits": "", "isEnabled": "1", "isVisible": "1",
        "isAccessible": flag(is_accessible),
    })
}

/// WebDriverAgent writes a boolean as a digit in a string.
fn flag(is_set: bool) -> Value {
    if is_set { "1".into() } else { "0".into() }
}

fn static_text(id: &str, label: &str, bounds: Rect) -> Value {
    let mut text = node("StaticText", id, label, bounds);
    text["value"] = label.into();
    text
}

fn window(content: Value) -> Value {
    with_children(node("Window", "", "", SCREEN), [content])
}

fn camera_prompt() -> Value {
    let buttons = [
        node("Button", "", "Don’t Allow", DENY),
        node("Button", "", "Allow", ALLOW),
    ];
    let bounds = Rect {
        y: 280,
        width: 280,
        height: 144,
        ..DENY
    };
    let title = "“Notes” Would Like to Access the Camera";
    with_children(node("Alert", "", title, bounds), buttons)
}

fn home_screen_icon() -> Value {
    let bounds = Rect {
        x: 20,
        y: 60,
        width: 64,
        height: 64,
    };
    node("Icon", "Notes", "Notes", bounds)
}

fn with_children(mut node: Value, children: impl IntoIterator<Item = Value>) -> Value {
    node["children"] = children.into_iter().collect();
    node
}
