//! An app whose one screen a test draws, to show views as Compose, Flutter or React Native report them.

use retap_store::{Point, Size};

use super::{App, Reaction, View};

type Draw = Box<dyn Fn(&[String]) -> Vec<View> + Send>;
type React = Box<dyn Fn(&View) -> Reaction + Send>;

pub struct Sketch {
    package: String,
    draw: Draw,
    react: React,
    /// The id or else the words of each clickable view that was tapped since the app started.
    pub tapped: Vec<String>,
}

impl Sketch {
    /// `draw` gets what has been tapped so far.
    pub fn new(package: &str, draw: impl Fn(&[String]) -> Vec<View> + Send + 'static) -> Self {
        Self {
            package: package.into(),
            draw: Box::new(draw),
            react: Box::new(|_| Reaction::None),
            tapped: Vec::new(),
        }
    }

    pub fn reacting(self, react: impl Fn(&View) -> Reaction + Send + 'static) -> Self {
        Self {
            react: Box::new(react),
            ..self
        }
    }
}

impl App for Sketch {
    fn package(&self) -> &str {
        &self.package
    }

    fn launch_activity(&self) -> String {
        format!("{}.MainActivity", self.package)
    }

    fn start(&mut self, _size: Size) {
        self.tapped.clear();
    }

    fn activity(&self) -> String {
        self.launch_activity()
    }

    fn views(&self) -> Vec<View> {
        (self.draw)(&self.tapped)
    }

    fn touch(&mut self, point: Point, _is_long: bool) -> Reaction {
        let is_hit = |view: &View| view.flags.contains(&"clickable") && view.bounds.contains(point);
        let Some(view) = self.views().into_iter().find(is_hit) else {
            return Reaction::None;
        };
        self.tapped
            .push(format!("{}{}{}", view.id, view.text, view.description));
        (self.react)(&view)
    }

    fn back(&mut self) -> Reaction {
        self.tapped.pop();
        Reaction::None
    }
}
