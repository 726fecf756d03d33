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
    /// From a screen, by a touch on a view or else by Back, to a screen.
    moves: Vec<(String, Option<View>, String)>,
    /// Screens that gave way to another through no touch, such as a rotation.
    passing: HashMap<String, String>,
    first: String,
    current: String,
}

fn files(folder: &Path) -> Vec<Value> {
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
        let screens = files(&folder.join("states"))
            .into_iter()
            .map(|screen| (text(&screen["state_str"]), screen))
            .collect();
        let (mut moves, mut passing, mut launch) = (Vec::new(), HashMap::new(), None);
        // An event may have stopped on a screen that was not saved, so it leads to where the next one starts.
        for pair in files(&folder.join("events")).windows(2) {
            let (event, from, to) = (
                &pair[0]["event"],
                text(&pair[0]["start_state"]),
                text(&pair[1]["start_state"]),
            );
            match event["event_type"].as_str().unwrap_or_default() {
                "intent" => launch = launch.or(Some((text(&event["intent"]), to))),
                "touch" => moves.push((from, Some(view(&event["view"], &Value::Null)), to)),
                "key" => moves.push((from, None, to)),
                _ => drop(passing.insert(from, to)),
            }
        }
        let (intent, first) = launch.unwrap();
        let (package, launch_activity) =
            intent.rsplit(' ').next().unwrap().split_once('/').unwrap();
        Self {
            package: package.into(),
            launch_activity: launch_activity.into(),
            screens,
            moves,
            passing,
            current: first.clone(),
            first,
        }
    }

    pub fn display(&self) -> Size {
        serde_json::from_value(self.screens[&self.first].clone()).unwrap()
    }

    fn follow(&mut self, fits: impl Fn(&Option<View>) -> bool) -> Reaction {
        if let Some((.., to)) = self
            .moves
            .iter()
            .find(|(from, by, _)| *from == self.current && fits(by))
        {
            self.current = self.passing.get(to).unwrap_or(to).clone();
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
        text(&self.screens[&self.current]["foreground_activity"])
            .split_once('/')
            .unwrap()
            .1
            .to_owned()
    }

    fn views(&self) -> Vec<View> {
        let views = &self.screens[&self.current]["views"];
        vec![view(&views[0], views)]
    }

    fn touch(&mut self, point: Point, _is_long: bool) -> Reaction {
        self.follow(|by| by.as_ref().is_some_and(|view| view.contains(point)))
    }

    fn back(&mut self) -> Reaction {
        self.follow(Option::is_none)
    }
}
