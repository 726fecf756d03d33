//! Turns Android's views into the elements that all platforms share.

use std::mem;

use retap_store::{Element, Field, Rect, Size, Tree};

use super::names;

/// A screen as a backend reports it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub quarter_turns: u8,
    /// The views, each parent before its children.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub depth: u32,
    /// The app that owns the window, if the backend says.
    pub package: String,
    pub class: String,
    pub id: String,
    pub text: String,
    pub description: String,
    /// `None` if the backend does not report hints, as most versions of `uiautomator dump` do not.
    pub hint: Option<String>,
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
    pub(super) fn set_flag(&mut self, flag: &[u8]) {
        let field = match flag {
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
        };
        *field = true;
    }

    fn role(&self) -> &'static str {
        let is = |endings: &[&str]| endings.iter().any(|ending| self.class.ends_with(ending));
        if self.password || is(&["EditText", "AutoCompleteTextView", "SearchAutoComplete"]) {
            "textbox"
        } else if is(&["Switch", "SwitchCompat", "SwitchMaterial", "ToggleButton"]) {
            "switch"
        } else if is(&["RadioButton"]) {
            "radio"
        } else if self.checkable {
            "checkbox"
        } else if is(&["Spinner"]) {
            "combobox"
        } else if is(&["SeekBar", "RatingBar"]) {
            "slider"
        } else if is(&["ProgressBar"]) {
            "progressbar"
        } else if is(&["ListView", "RecyclerView", "GridView"]) {
            "list"
        } else if is(&["WebView"]) {
            "document"
        } else if is(&["$Tab"]) {
            "tab"
        } else if is(&["Button"]) || (self.clickable && !self.scrollable) {
            "button"
        } else if self.heading {
            "heading"
        } else if is(&["ImageView", "Image"]) {
            "image"
        } else if !self.text.is_empty() {
            "text"
        } else {
            "generic"
        }
    }

    fn into_element(self, viewport: Size) -> Element {
        let role = self.role();
        let mut element = Element {
            depth: self.depth,
            role: role.into(),
            id: self.id,
            label: self.description.clone(),
            description: self.description,
            text: self.text,
            bounds: self.bounds,
            enabled: self.enabled,
            hittable: self.bounds.visible_in(viewport).is_some(),
            focused: self.focused,
            scrollable: self.scrollable,
            secure: self.password,
            clickable: self.clickable,
            long_clickable: self.long_clickable,
            focusable: self.focusable,
            selected: self.selected,
            class: self.class,
            ..Element::default()
        };
        if self.checkable {
            element.checked = Some(self.checked);
        }
        // u2.jar gives the position of a bar as its text.
        if matches!(role, "slider" | "progressbar") && element.text.parse::<f32>().is_ok() {
            element.text.clear();
        }
        if role == "textbox" {
            make_field(&mut element, self.hint);
        }
        element
    }
}

/// Makes the element an editable field, whose value is the text that Android reported.
fn make_field(element: &mut Element, reported_hint: Option<String>) {
    let has_no_hints = reported_hint.is_none();
    let hint = reported_hint.unwrap_or_default();
    let value = if element.text == hint {
        // An empty field reports its hint as its text.
        String::new()
    } else if element.secure && (element.text.contains('•') || !hint.is_empty()) {
        // Android shows the last character of a password for a moment.
        let shown = mem::take(&mut element.text);
        "•".repeat(shown.chars().count())
    } else {
        mem::take(&mut element.text)
    };
    // A password field that holds something shows bullets.
    let may_be_hint = has_no_hints && !value.contains('•');
    let possible_hint = if may_be_hint {
        value.clone()
    } else {
        String::new()
    };
    let kind = if element.secure { "password" } else { "text" };
    element.editable = true;
    element.value = Some(value);
    element.field = Some(Box::new(Field {
        kind: kind.into(),
        placeholder: hint,
        possible_hint,
        ..Field::default()
    }));
}

impl Layout {
    /// The package that owns the window, or an empty string if the backend does not say.
    pub fn owner(&self) -> &str {
        self.nodes.first().map_or("", |root| &root.package)
    }

    /// Builds the tree. `display` is the size in the natural orientation.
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
        names::add(&mut tree);
        tree
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree_of(nodes: Vec<Node>) -> Tree {
        let layout = Layout {
            quarter_turns: 0,
            nodes,
        };
        layout.into_tree(
            Size {
                width: 400,
                height: 800,
            },
            "",
        )
    }

    #[test]
    fn a_hint_is_no_value_and_no_character_of_a_password_is_kept() {
        let field = |text: &str| Node {
            text: text.into(),
            hint: Some("Password".into()),
            password: true,
            ..Node::default()
        };
        let tree = tree_of(vec![field("Password"), field("••x")]);
        assert_eq!(tree.elements[0].value.as_deref(), Some(""));
        assert_eq!(tree.elements[1].value.as_deref(), Some("•••"));
        assert_eq!(tree.elements[1].text, "");
    }

    #[test]
    fn a_control_without_a_name_takes_the_first_text_inside_it() {
        let row = Node {
            clickable: true,
            ..Node::default()
        };
        let text = Node {
            depth: 1,
            text: "Settings".into(),
            ..Node::default()
        };
        let tree = tree_of(vec![row.clone(), row, text]);
        assert_eq!(tree.elements[0].label, "");
        assert_eq!(tree.elements[1].label, "Settings");
    }
}
