//! A small notes app with no platform of its own, for a simulated device or a web page to play.
//!
//! ```text
//! Notes ─ Search
//!       ├ All notes ─ Note ─ (the camera)
//!       ├ Sign in ─ Account
//!       └ Settings ─ Storage ─ Advanced ─ "Rebuild index" crashes
//! ```

use std::collections::BTreeMap;

use retap_store::{Point, Rect, Size};

pub const APP_ID: &str = "dev.retap.notes";
pub const PORTRAIT: Size = Size {
    width: 360,
    height: 720,
};
pub const EMAIL: &str = "ada@example.test";
pub const PASSWORD: &str = "correct horse";
pub const CRASH_MESSAGE: &str = "the index is already being rebuilt";
pub const ROW_HEIGHT: i32 = 56;
pub(crate) const NOTE_COUNT: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Home,
    Search,
    List,
    /// Notes are numbered from 1.
    Note(usize),
    SignIn,
    Account,
    Settings,
    Storage,
    Advanced,
}

impl Page {
    /// One word, from which to make an activity's name or a path.
    pub fn name(self) -> &'static str {
        match self {
            Self::Home => "Main",
            Self::Search => "Search",
            Self::List => "List",
            Self::Note(_) => "Note",
            Self::SignIn => "SignIn",
            Self::Account => "Account",
            Self::Settings => "Settings",
            Self::Storage => "Storage",
            Self::Advanced => "Advanced",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Title,
    Text,
    Button,
    /// The widget's label is the field's hint.
    Field {
        value: String,
        secure: bool,
        focused: bool,
    },
    Switch {
        on: bool,
    },
    /// Holds the rows that are in view.
    List(Vec<Widget>),
    /// Takes a tap and a long press.
    Row,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Widget {
    pub id: &'static str,
    pub label: String,
    pub kind: Kind,
    pub enabled: bool,
    pub bounds: Rect,
}

impl Widget {
    pub fn is_field(&self) -> bool {
        matches!(self.kind, Kind::Field { .. })
    }
}

/// A widget before layout.
struct Part {
    id: &'static str,
    label: String,
    kind: Kind,
}

impl Part {
    fn new(id: &'static str, label: &str, kind: Kind) -> Self {
        Self {
            id,
            label: label.to_owned(),
            kind,
        }
    }
}

/// What an input asks of the platform.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    None,
    Log {
        tag: &'static str,
        text: String,
    },
    /// The planted crash, with [`CRASH_MESSAGE`].
    Crash,
    /// Asks another app for a photo; [`SmallApp::receive_photo`] takes the answer.
    OpenCamera,
    /// Went back from the first page.
    Leave,
}

#[derive(Clone, Debug)]
pub struct SmallApp {
    pub size: Size,
    stack: Vec<Page>,
    fields: BTreeMap<&'static str, String>,
    focus: Option<&'static str>,
    /// The outcome of the last thing done on this page.
    status: String,
    first_row: usize,
    saved: Saved,
}

/// What outlives the process.
#[derive(Clone, Debug, Default)]
struct Saved {
    dark_mode: bool,
    deleted: Vec<usize>,
}

impl Default for SmallApp {
    fn default() -> Self {
        Self {
            size: PORTRAIT,
            stack: vec![Page::Home],
            fields: BTreeMap::new(),
            focus: None,
            status: String::new(),
            first_row: 0,
            saved: Saved::default(),
        }
    }
}

impl SmallApp {
    /// As after a cold launch: only saved data is kept.
    pub fn restart(&mut self) {
        *self = Self {
            size: self.size,
            saved: self.saved.clone(),
            ..Self::default()
        };
    }

    pub fn wipe(&mut self) {
        *self = Self {
            size: self.size,
            ..Self::default()
        };
    }

    pub fn page(&self) -> Page {
        self.stack[self.stack.len() - 1]
    }

    /// The page from top to bottom, starting with its title.
    pub fn widgets(&self) -> Vec<Widget> {
        let mut parts = vec![Part::new("title", &self.title(), Kind::Title)];
        parts.extend(self.body());
        if !self.status.is_empty() {
            parts.push(Part::new("status", &self.status, Kind::Text));
        }

        let mut widgets = Vec::new();
        let mut next_y = 0;
        for Part { id, label, kind } in parts {
            let height = match kind {
                Kind::List(_) => self.rows_in_view() as i32 * ROW_HEIGHT,
                _ => ROW_HEIGHT,
            };
            // The search button is at the foot of the screen, where a keyboard covers it.
            let y = if id == "submit_search" {
                self.size.height as i32 - ROW_HEIGHT
            } else {
                next_y
            };
            next_y += height;
            widgets.push(Widget {
                id,
                label,
                kind,
                enabled: id != "sync",
                bounds: self.full_width(y, height),
            });
        }
        widgets
    }

    /// The widgets, with a list replaced by its rows.
    pub fn leaf_widgets(&self) -> Vec<Widget> {
        let mut leaves = Vec::new();
        for widget in self.widgets() {
            match widget.kind {
                Kind::List(rows) => leaves.extend(rows),
                _ => leaves.push(widget),
            }
        }
        leaves
    }

    fn title(&self) -> String {
        match self.page() {
            Page::Home => "Notes".into(),
            Page::List => "All notes".into(),
            Page::Note(number) => format!("Note {number}"),
            Page::SignIn => "Sign in".into(),
            page => page.name().into(),
        }
    }

    fn body(&self) -> Vec<Part> {
        let button = |id, label| Part::new(id, label, Kind::Button);
        let field = |id, hint| {
            let kind = Kind::Field {
                value: self.field(id).to_owned(),
                secure: id == "password",
                focused: self.focus == Some(id),
            };
            Part::new(id, hint, kind)
        };
        match self.page() {
            Page::Home => vec![
                button("open_search", "Search"),
                button("open_list", "All notes"),
                button("open_sign_in", "Sign in"),
                button("open_settings", "Settings"),
            ],
            Page::Search => vec![
                field("search_input", "Words"),
                button("submit_search", "Find"),
            ],
            Page::List => vec![Part::new("note_list", "", Kind::List(self.rows()))],
            Page::Note(_) => vec![
                button("add_photo", "Add photo"),
                button("delete_note", "Delete"),
            ],
            Page::SignIn => vec![
                field("email", "Email"),
                field("password", "Password"),
                button("sign_in", "Continue"),
            ],
            Page::Account => {
                let greeting = format!("Welcome, {EMAIL}");
                vec![Part::new("greeting", &greeting, Kind::Text)]
            }
            Page::Settings => {
                let on = self.saved.dark_mode;
                vec![
                    Part::new("dark_mode", "Dark mode", Kind::Switch { on }),
                    button("sync", "Sync"),
                    button("open_storage", "Storage"),
                ]
            }
            Page::Storage => vec![button("open_advanced", "Advanced")],
            Page::Advanced => vec![button("rebuild_index", "Rebuild index")],
        }
    }

    pub fn widget_at(&self, point: Point) -> Option<Widget> {
        self.leaf_widgets()
            .into_iter()
            .find(|widget| widget.bounds.contains(point))
    }

    pub fn tap(&mut self, widget: &Widget) -> Effect {
        match (widget.id, &widget.kind) {
            (id, Kind::Field { .. }) => self.focus = Some(id),
            ("open_search", _) => self.open(Page::Search),
            ("open_list", _) => self.open(Page::List),
            ("open_sign_in", _) => self.open(Page::SignIn),
            ("open_settings", _) => self.open(Page::Settings),
            ("open_storage", _) => self.open(Page::Storage),
            ("open_advanced", _) => self.open(Page::Advanced),
            ("note_row", _) => self.open(Page::Note(
                widget.label.trim_start_matches("Note ").parse().unwrap(),
            )),
            ("dark_mode", _) => self.saved.dark_mode = !self.saved.dark_mode,
            ("submit_search", _) => {
                let query = self.field("search_input").to_owned();
                self.status = format!("Results for {query}");
                return Effect::Log {
                    tag: "SearchViewModel",
                    text: format!("submitted query={query}"),
                };
            }
            ("sign_in", _)
                if self.field("email") == EMAIL && self.field("password") == PASSWORD =>
            {
                self.stack.pop();
                self.open(Page::Account);
            }
            ("sign_in", _) => self.status = "Check your email and password".into(),
            ("delete_note", _) => {
                if let Page::Note(number) = self.page() {
                    self.saved.deleted.push(number);
                }
                self.back();
            }
            ("add_photo", _) => return Effect::OpenCamera,
            ("rebuild_index", _) => return Effect::Crash,
            _ => {}
        }
        Effect::None
    }

    pub fn long_press(&mut self, widget: &Widget) -> Effect {
        if widget.kind != Kind::Row {
            return self.tap(widget);
        }
        self.status = format!("Pinned {}", widget.label);
        Effect::None
    }

    pub fn back(&mut self) -> Effect {
        if self.stack.len() == 1 {
            return Effect::Leave;
        }
        self.stack.pop();
        self.clear_page_state();
        Effect::None
    }

    /// Moves the list by a finger's travel, which is negative towards the top of the screen.
    pub fn drag_list(&mut self, travel: i32) {
        if self.page() == Page::List {
            let last = self.notes().count().saturating_sub(self.rows_in_view());
            self.first_row = self
                .first_row
                .saturating_add_signed((-travel / ROW_HEIGHT) as isize)
                .min(last);
        }
    }

    /// The content of the focused field, to type into.
    pub fn focused_field(&mut self) -> Option<&mut String> {
        Some(self.fields.entry(self.focus?).or_default())
    }

    pub fn field(&self, id: &str) -> &str {
        self.fields.get(id).map_or("", String::as_str)
    }

    pub fn receive_photo(&mut self) {
        self.status = "Photo added".into();
    }

    fn open(&mut self, page: Page) {
        self.stack.push(page);
        self.clear_page_state();
        if page == Page::List {
            self.first_row = 0;
        }
    }

    fn clear_page_state(&mut self) {
        self.fields.clear();
        self.focus = None;
        self.status.clear();
    }

    fn notes(&self) -> impl Iterator<Item = usize> {
        (1..=NOTE_COUNT).filter(|number| !self.saved.deleted.contains(number))
    }

    /// Leaves room for the title and the status.
    fn rows_in_view(&self) -> usize {
        (self.size.height as i32 / ROW_HEIGHT - 2) as usize
    }

    fn rows(&self) -> Vec<Widget> {
        let in_view = (1..).zip(self.notes().skip(self.first_row).take(self.rows_in_view()));
        let row = |(position, number): (i32, usize)| Widget {
            id: "note_row",
            label: format!("Note {number}"),
            kind: Kind::Row,
            enabled: true,
            bounds: self.full_width(position * ROW_HEIGHT, ROW_HEIGHT),
        };
        in_view.map(row).collect()
    }

    fn full_width(&self, y: i32, height: i32) -> Rect {
        Rect {
            x: 0,
            y,
            width: self.size.width as i32,
            height,
        }
    }
}
