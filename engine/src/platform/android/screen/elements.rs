//! Android's views as the elements that all platforms share.

use retap_store::{Element, Field, Rect, Size, Tree};

use crate::screen::locate::layout::resource_id;

/// How many of a control's descendants are searched for its name.
const MAX_NAMING: usize = 24;

/// A screen as a backend reports it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub quarter_turns: u8,
    /// Parent first.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub depth: u32,
    pub class: String,
    pub id: String,
    pub text: String,
    pub description: String,
    pub hint: String,
    pub bounds: Rect,
    pub enabled: bool,
    pub clickable: bool,
    pub long_clickable: bool,
    pub scrollable: bool,
    pub focusable: bool,
    pub focused: bool,
    pub checkable: bool,
    pub checked: bool,
    pub selected: bool,
    pub password: bool,
    pub heading: bool,
}

impl Node {
    /// Turns on the flag of that name, which all backends spell alike.
    pub(super) fn set(&mut self, flag: &[u8]) {
        *match flag {
            b"clickable" => &mut self.clickable,
            b"long-clickable" => &mut self.long_clickable,
            b"scrollable" => &mut self.scrollable,
            b"focusable" => &mut self.focusable,
            b"focused" => &mut self.focused,
            b"checkable" => &mut self.checkable,
            b"checked" => &mut self.checked,
            b"selected" => &mut self.selected,
            b"password" => &mut self.password,
            b"heading" => &mut self.heading,
            _ => return,
        } = true;
    }

    fn role(&self) -> &'static str {
        let is = |endings: &[&str]| endings.iter().any(|ending| self.class.ends_with(ending));
        match () {
            () if self.password
                || is(&["EditText", "AutoCompleteTextView", "SearchAutoComplete"]) =>
            {
                "textbox"
            }
            () if is(&["Switch", "SwitchCompat", "SwitchMaterial", "ToggleButton"]) => "switch",
            () if is(&["RadioButton"]) => "radio",
            () if self.checkable => "checkbox",
            () if is(&["Spinner"]) => "combobox",
            () if is(&["SeekBar", "RatingBar"]) => "slider",
            () if is(&["ProgressBar"]) => "progressbar",
            () if is(&["ListView", "RecyclerView", "GridView"]) => "list",
            () if is(&["WebView"]) => "document",
            () if is(&["$Tab"]) => "tab",
            () if is(&["Button"]) || (self.clickable && !self.scrollable) => "button",
            () if self.heading => "heading",
            () if is(&["ImageView", "Image"]) => "image",
            () if !self.text.is_empty() => "text",
            () => "generic",
        }
    }

    fn into_element(self, viewport: Size) -> Element {
        let role = self.role();
        let editable = role == "textbox";
        // An empty field reports its hint as its text.
        let (text, value) = match editable {
            true if self.text == self.hint => (self.text, Some(String::new())),
            // Android shows the last character of a password for a moment.
            true if self.password && (self.text.contains('•') || !self.hint.is_empty()) => {
                (String::new(), Some("•".repeat(self.text.chars().count())))
            }
            true => (String::new(), Some(self.text)),
            false => (self.text, None),
        };
        let kind = if self.password { "password" } else { "text" };
        Element {
            depth: self.depth,
            role: role.into(),
            id: self.id,
            label: self.description.clone(),
            description: self.description,
            text,
            value,
            bounds: self.bounds,
            enabled: self.enabled,
            hittable: self.bounds.visible_in(viewport).is_some(),
            focused: self.focused,
            scrollable: self.scrollable,
            secure: self.password,
            clickable: self.clickable,
            long_clickable: self.long_clickable,
            focusable: self.focusable,
            editable,
            checked: self.checkable.then_some(self.checked),
            selected: self.selected,
            class: self.class,
            field: editable.then(|| {
                Box::new(Field {
                    kind: kind.into(),
                    placeholder: self.hint,
                    ..Field::default()
                })
            }),
            ..Element::default()
        }
    }
}

impl Layout {
    /// `display` is the size in the natural orientation.
    pub fn into_tree(self, display: Size, location: &str) -> Tree {
        let turned = Size {
            width: display.height,
            height: display.width,
        };
        let viewport = if self.quarter_turns % 2 == 1 {
            turned
        } else {
            display
        };
        let elements = self
            .nodes
            .into_iter()
            .map(|node| node.into_element(viewport))
            .collect();
        let mut tree = Tree {
            location: location.to_owned(),
            viewport,
            elements,
            ..Tree::default()
        };
        for index in 0..tree.elements.len() {
            if let Some(label) = borrowed_label(&tree.elements[index..]) {
                tree.elements[index].label = label;
            }
        }
        tree.title = title(&tree).unwrap_or_default().to_owned();
        tree
    }
}

/// Names the first element, if it is a control with no description, by its text or else by what it holds,
/// as a screen reader does.
fn borrowed_label(elements: &[Element]) -> Option<String> {
    let (control, rest) = elements
        .split_first()
        .filter(|(it, _)| it.is_control() && it.label.is_empty() && !it.scrollable)?;
    if !control.text.is_empty() || !control.placeholder().is_empty() {
        return Some(control.name().to_owned());
    }
    let inside = rest
        .iter()
        .take_while(|inner| inner.depth > control.depth)
        .take(MAX_NAMING);
    let mut own = inside.take_while(|inner| !inner.is_control());
    own.find(|inner| !inner.name().is_empty())
        .map(|inner| inner.name().to_owned())
}

fn title(tree: &Tree) -> Option<&str> {
    let texts = || {
        tree.elements
            .iter()
            .filter(|element| element.hittable && !element.text.is_empty() && !element.editable)
    };
    let with_id = |ids: &[&str]| {
        texts()
            .find(|element| ids.contains(&resource_id(element)))
            .map(|it| it.text.as_str())
    };
    let at_the_top =
        || texts().filter(|element| element.bounds.y < tree.viewport.height as i32 / 7);
    with_id(&["screen_title", "toolbar_title", "alertTitle"])
        .or_else(|| {
            tree.elements
                .iter()
                .find_map(|element| element.description.strip_prefix("screen:"))
                .map(str::trim)
        })
        // Every row of a list of preferences has this id too, so it counts only at the top.
        .or_else(|| {
            at_the_top()
                .find(|element| resource_id(element) == "title")
                .map(|it| it.text.as_str())
        })
        .or_else(|| {
            at_the_top()
                .filter(|it| !it.is_control())
                .min_by_key(|it| it.bounds.y)
                .map(|it| it.text.as_str())
        })
}
