//! A simulated screen, as each backend reports it and as pixels.

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use retap_store::{Hash, Point, Rect, Size};
use serde_json::{Value, json};

const FLAGS: [&str; 9] = [
    "checkable",
    "checked",
    "clickable",
    "focusable",
    "focused",
    "scrollable",
    "long-clickable",
    "password",
    "selected",
];

#[derive(Clone, Copy, PartialEq)]
pub enum XmlDialect {
    /// As `uiautomator dump` writes it: every tag is `node`.
    Dump,
    /// As `uiautomator dump` writes it on most devices: it has no `hint` either.
    DumpWithoutHints,
    /// As the UiAutomator2 server writes it: a tag is the view's class, and empty attributes are left out.
    Server,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub class: String,
    /// Whole, as in `com.example.app:id/save`.
    pub id: String,
    pub text: String,
    pub description: String,
    pub hint: String,
    pub bounds: Rect,
    pub disabled: bool,
    /// The attributes that are true, such as `clickable`.
    pub flags: Vec<&'static str>,
    pub children: Vec<View>,
}

impl View {
    /// A widget that fills a row of the screen, counted from 0.
    pub fn row(row: i32, class: &str, text: &str) -> Self {
        Self {
            class: format!("android.widget.{class}"),
            text: text.into(),
            bounds: Rect {
                x: 0,
                y: row * 60,
                width: 360,
                height: 56,
            },
            ..Self::default()
        }
    }

    /// The view and its descendants, parent first.
    fn flatten(&self) -> Vec<&View> {
        [self]
            .into_iter()
            .chain(self.children.iter().flat_map(View::flatten))
            .collect()
    }

    fn corners(&self) -> String {
        let Rect {
            x,
            y,
            width,
            height,
        } = self.bounds;
        format!("[{x},{y}][{},{}]", x + width, y + height)
    }

    fn xml(&self, package: &str, dialect: XmlDialect) -> String {
        let texts = [
            ("resource-id", &self.id),
            ("content-desc", &self.description),
            ("hint", &self.hint),
        ];
        let mut attributes = String::new();
        for (name, text) in texts {
            let is_written = match dialect {
                XmlDialect::Dump => true,
                XmlDialect::DumpWithoutHints => name != "hint",
                XmlDialect::Server => !text.is_empty(),
            };
            if is_written {
                attributes.push_str(&format!(" {name}=\"{}\"", escape(text)));
            }
        }
        attributes.extend(FLAGS.map(|flag| format!(" {flag}=\"{}\"", self.flags.contains(&flag))));
        let class = &self.class;
        let text = escape(&self.text);
        let enabled = !self.disabled;
        let bounds = self.corners();
        let children: String = self
            .children
            .iter()
            .map(|child| child.xml(package, dialect))
            .collect();
        let tag = match dialect {
            XmlDialect::Dump | XmlDialect::DumpWithoutHints => "node".into(),
            XmlDialect::Server => class.replace('$', "."),
        };
        format!(
            r#"<{tag} text="{text}" class="{class}" package="{package}"{attributes} enabled="{enabled}" bounds="{bounds}">{children}</{tag}>"#
        )
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if (' '..='~').contains(&character) && !"<>&\"".contains(character) {
            escaped.push(character);
        } else {
            escaped.push_str(&format!("&#{};", character as u32));
        }
    }
    escaped
}

/// A colour of its own for each activity, which is its background, and for each text.
pub fn colour_of(name: &str) -> [u8; 3] {
    let hex = Hash::of(name.as_bytes()).to_string();
    [0, 2, 4].map(|at| 48 + u8::from_str_radix(&hex[at..at + 2], 16).unwrap() / 8 * 5)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Screen {
    /// The package of the window that has the focus, which need not be that of the activity in front.
    pub owner: String,
    pub package: String,
    pub activity: String,
    pub size: Size,
    pub quarter_turns: u8,
    pub root: View,
}

impl Screen {
    pub fn xml(&self, dialect: XmlDialect) -> String {
        let turns = self.quarter_turns;
        let root = self.root.xml(&self.owner, dialect);
        format!(
            "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><hierarchy rotation=\"{turns}\">{root}</hierarchy>"
        )
    }

    /// As `android layout` lists it.
    pub fn flat_layout(&self) -> Value {
        let entry = |view: &View| {
            // `checked`, `focused` and `selected` are states, and the other flags are interactions.
            let (state, interactions): (Vec<&str>, Vec<_>) =
                view.flags.iter().partition(|flag| flag.ends_with("ed"));
            let id = view.id.rsplit('/').next();
            let Point { x, y } = view.bounds.center();
            let mut entry = json!({"resource-id": id, "text": view.text, "interactions": interactions, "state": state, "center": format!("({x}, {y})")});
            if interactions.contains(&"scrollable") {
                entry["bounds"] = view.corners().into();
            }
            entry
        };
        self.root
            .flatten()
            .into_iter()
            .filter(|view| !view.id.is_empty() || !view.text.is_empty())
            .map(entry)
            .collect()
    }

    /// As later versions of `android layout` print it: nested, and with flags in capitals.
    pub fn nested_layout(&self) -> Value {
        let mut views = self.flat_layout();
        for view in views.as_array_mut().unwrap() {
            for key in ["interactions", "state"] {
                let spelt = view[key].to_string().to_uppercase().replace('-', "_");
                view[key] = serde_json::from_str(&spelt).unwrap();
            }
        }
        json!([{"bounds": self.root.corners(), "children": views}])
    }

    /// The centre of the view that has this number in an annotated screenshot. Numbers start at 1.
    pub fn labelled(&self, number: usize) -> Option<Point> {
        let mut clickable = self
            .root
            .flatten()
            .into_iter()
            .filter(|view| view.flags.contains(&"clickable"));
        clickable
            .nth(number.checked_sub(1)?)
            .map(|view| view.bounds.center())
    }

    /// Each text is a bar in the middle of its view, which leaves the background at the sides.
    fn bars(&self) -> Vec<(Rect, [u8; 3])> {
        let bar = |view: &View| {
            let Rect {
                x,
                y,
                width,
                height,
            } = view.bounds;
            let bounds = Rect {
                x: x + width / 4,
                y: y + height / 4,
                width: width / 2,
                height: height / 2,
            };
            let colour = colour_of(&format!("{}{:?}", view.text, view.flags));
            (bounds, colour)
        };
        self.root
            .flatten()
            .into_iter()
            .filter(|view| !view.text.is_empty())
            .map(bar)
            .collect()
    }

    pub fn painter(&self) -> impl Fn(Point) -> [u8; 3] + use<> {
        let bars = self.bars();
        let background = colour_of(&self.activity);
        move |point| {
            bars.iter()
                .rfind(|(bar, _)| bar.contains(point))
                .map_or(background, |(_, colour)| *colour)
        }
    }

    pub fn png(&self) -> Vec<u8> {
        let Size { width, height } = self.size;
        let mut pixels = colour_of(&self.activity).repeat((width * height) as usize);
        for (area, colour) in self
            .bars()
            .into_iter()
            .filter_map(|(bar, colour)| Some((bar.visible_in(self.size)?, colour)))
        {
            let row = colour.repeat(area.width as usize);
            for y in area.y..area.y + area.height {
                let start = (y * width as i32 + area.x) as usize * 3;
                pixels[start..start + row.len()].copy_from_slice(&row);
            }
        }
        let mut png = Vec::new();
        let encoder = PngEncoder::new_with_quality(
            &mut png,
            image::codecs::png::CompressionType::Fast,
            image::codecs::png::FilterType::Up,
        );
        encoder
            .write_image(&pixels, width, height, ExtendedColorType::Rgb8)
            .unwrap();
        png
    }
}
