//! Plays a real app from a DroidBot trace: its recorded screens, linked by its recorded touches.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use retap_store::{Point, Rect, Size};
use serde_json::Value;

use super::{App, Reaction, View};

pub struct Trace {
    package: String,
    launch_activity: String,
    screens: HashMap<String, Value>,
    transitions: Vec<Transition>,
    /// Screens that changed to another without an input, as in a rotation.
    automatic_transitions: HashMap<String, String>,
    first: String,
    current: String,
}

struct Transition {
    from: String,
    /// The bounds of the view that was touched, or `None` for the Back key.
    touched: Option<Rect>,
    to: String,
}

fn read_json_files(folder: &Path) -> Vec<Value> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
        .iter()
        .map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
        .collect()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// `siblings` is the screen's flat list, into which `children` points.
fn view(recorded: &Value, siblings: &Value) -> View {
    let [[left, top], [right, bottom]]: [[i32; 2]; 2] =
        serde_json::from_value(recorded["bounds"].clone()).unwrap();
    let flags = [
        "checkable",
        "checked",
        "clickable",
        "focusable",
        "focused",
        "scrollable",
        "selected",
        "long-clickable",
    ];
    let children = recorded["children"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|id| siblings.get(id.as_u64()? as usize));
    View {
        class: text(&recorded["class"]),
        id: text(&recorded["resource_id"]),
        text: text(&recorded["text"]),
        description: text(&recorded["content_description"]),
        bounds: Rect {
            x: left,
            y: top,
            width: right - left,
            height: bottom - top,
        },
        disabled: recorded["enabled"] == false,
        flags: flags
            .into_iter()
            .filter(|flag| recorded[flag.replace('-', "_")] == true)
            .collect(),
        children: children.map(|child| view(child, siblings)).collect(),
        ..View::default()
    }
}

impl Trace {
    pub fn read(folder: &Path) -> Self {
        let screens = read_json_files(&folder.join("states"))
            .into_iter()
            .map(|screen| (text(&screen["state_str"]), screen))
            .collect();
        let mut transitions = Vec::new();
        let mut automatic_transitions = HashMap::new();
        let mut launch = None;
        // An event may have stopped on a screen that was not saved, so it leads to where the next one starts.
        for pair in read_json_files(&folder.join("events")).windows(2) {
            let event = &pair[0]["event"];
            let from = text(&pair[0]["start_state"]);
            let to = text(&pair[1]["start_state"]);
            match event["event_type"].as_str().unwrap_or_default() {
                "intent" => {
                    if launch.is_none() {
                        launch = Some((text(&event["intent"]), to));
                    }
                }
                "touch" => {
                    let touched = Some(view(&event["view"], &Value::Null).bounds);
                    transitions.push(Transition { from, touched, to });
                }
                "key" => transitions.push(Transition {
                    from,
                    touched: None,
                    to,
                }),
                _ => {
                    automatic_transitions.insert(from, to);
                }
            }
        }
        let (intent, first) = launch.unwrap();
        let (package, launch_activity) =
            intent.rsplit(' ').next().unwrap().split_once('/').unwrap();
        Self {
            package: package.into(),
            launch_activity: launch_activity.into(),
            screens,
            transitions,
            automatic_transitions,
            current: first.clone(),
            first,
        }
    }

    pub fn display(&self) -> Size {
        serde_json::from_value(self.screens[&self.first].clone()).unwrap()
    }

    fn follow(&mut self, matches_input: impl Fn(Option<Rect>) -> bool) -> Reaction {
        let transition = self.transitions.iter().find(|transition| {
            transition.from == self.current && matches_input(transition.touched)
        });
        if let Some(Transition { to, .. }) = transition {
            self.current = self.automatic_transitions.get(to).unwrap_or(to).clone();
        }
        Reaction::None
    }
}

impl App for Trace {
    fn package(&self) -> &str {
        &self.package
    }

    fn launch_activity(&self) -> String {
        self.launch_activity.clone()
    }

    fn start(&mut self, _size: Size) {
        self.current = self.first.clone();
    }

    fn activity(&self) -> String {
        let component = text(&self.screens[&self.current]["foreground_activity"]);
        let (_package, activity) = component.split_once('/').unwrap();
        activity.to_owned()
    }

    fn views(&self) -> Vec<View> {
        let views = &self.screens[&self.current]["views"];
        vec![view(&views[0], views)]
    }

    fn touch(&mut self, point: Point, _is_long: bool) -> Reaction {
        self.follow(|touched| touched.is_some_and(|bounds| bounds.contains(point)))
    }

    fn back(&mut self) -> Reaction {
        self.follow(|touched| touched.is_none())
    }
}
