//! Turns XCUITest's elements into the model that all platforms share. Every length is in points.

use retap_store::{Element, Field, Hash, Point, Rect, Size, Tree};

use super::source::{self, Frame, Node};

const MAX_ELEMENTS: usize = 20_000;
const CONTROLS: [&str; 10] = [
    "button", "link", "switch", "checkbox", "radio", "tab", "menuitem", "listitem", "slider",
    "combobox",
];

/// One reading of the simulator's screen.
#[derive(Clone, Debug, Default)]
pub struct Screen {
    /// The tree, whose location the driver fills in.
    pub tree: Tree,
    /// The name of the app in front.
    pub app_name: String,
    /// The keyboard, if it is shown. Its keys are left out of the tree.
    pub keyboard: Option<Keyboard>,
}

#[derive(Clone, Debug)]
pub struct Keyboard {
    pub bounds: Rect,
    pub keys: Vec<String>,
}

/// An element that encloses the node that is being added.
struct Ancestor {
    /// Its depth in the source, which also counts the nodes that were left out.
    node_depth: u32,
    /// Its index in the tree.
    index: usize,
}

impl Screen {
    /// Reads the answer to `/source`. The error says what is wrong with it.
    pub fn parse(source: &str) -> Result<Self, String> {
        let nodes = source::nodes(source)?;
        let (root, inside) = nodes.split_first().ok_or("it holds no element")?;
        let viewport = Size {
            width: root.rect.width as u32,
            height: root.rect.height as u32,
        };
        let tree = Tree {
            viewport,
            ..Tree::default()
        };
        let mut screen = Self {
            tree,
            app_name: root.label.trim().to_owned(),
            keyboard: None,
        };
        screen.add_elements(inside);
        screen.label_rows();
        screen.mark_covered_by_keyboard();
        screen.tree.overlaid = screen.alert().is_some();
        screen.tree.title = screen.title().unwrap_or(&screen.app_name).to_owned();
        Ok(screen)
    }

    fn add_elements(&mut self, nodes: &[Node]) {
        let mut ancestors: Vec<Ancestor> = Vec::new();
        let mut position = 0;
        while let Some(node) = nodes.get(position) {
            position += 1;
            if node.kind == "Keyboard" || node.kind == "StatusBar" {
                let following = &nodes[position..];
                let descendant_count = following
                    .iter()
                    .take_while(|inner| inner.depth > node.depth)
                    .count();
                if node.kind == "Keyboard" {
                    self.set_keyboard(node, &following[..descendant_count]);
                }
                position += descendant_count;
                continue;
            }
            let depth = ancestors.partition_point(|ancestor| ancestor.node_depth < node.depth);
            ancestors.truncate(depth);
            let parent = ancestors
                .last()
                .map(|parent| &self.tree.elements[parent.index]);
            let Some(mut element) = element_of(node, parent, self.tree.viewport) else {
                continue;
            };
            let index = self.tree.elements.len();
            if index == MAX_ELEMENTS {
                self.tree.truncated = true;
                return;
            }
            element.depth = depth as u32;
            self.tree.elements.push(element);
            ancestors.push(Ancestor {
                node_depth: node.depth,
                index,
            });
        }
    }

    /// Notes the keyboard, unless it is outside the screen.
    fn set_keyboard(&mut self, keyboard: &Node, keys: &[Node]) {
        if let Some(bounds) = keyboard.rect.rounded().visible_in(self.tree.viewport) {
            let keys = keys.iter().map(|key| key.label.clone()).collect();
            self.keyboard = Some(Keyboard { bounds, keys });
        }
    }

    /// Labels each row that has no label with its first line of text.
    fn label_rows(&mut self) {
        for index in 0..self.tree.elements.len() {
            let row = &self.tree.elements[index];
            if row.role != "listitem" || !row.label.is_empty() {
                continue;
            }
            let first_line = self.tree.elements[self.tree.descendants(index)]
                .iter()
                .filter(|element| !element.text.is_empty())
                .min_by_key(|line| (line.bounds.y, line.bounds.x));
            if let Some(line) = first_line {
                self.tree.elements[index].label = line.text.clone();
            }
        }
    }

    fn mark_covered_by_keyboard(&mut self) {
        let Some(keyboard) = &self.keyboard else {
            return;
        };
        for element in &mut self.tree.elements {
            if keyboard.bounds.contains(element.bounds.center()) {
                element.hittable = false;
            }
        }
    }

    /// Returns the title of the navigation bar or, without one, the topmost text.
    fn title(&self) -> Option<&str> {
        let elements = &self.tree.elements;
        let is_shown_text = |element: &&Element| element.hittable && !element.text.is_empty();
        let bar = elements
            .iter()
            .rposition(|element| element.class == "NavigationBar" && element.hittable);
        if let Some(bar) = bar {
            let inside = &elements[self.tree.descendants(bar)];
            if let Some(title) = inside.iter().find(is_shown_text) {
                return Some(&title.text);
            }
            // UIKit names a bar after its title, or else after a class.
            let bar_id = &elements[bar].id;
            if !bar_id.is_empty() && !bar_id.contains(['.', '_']) {
                return Some(bar_id);
            }
        }
        let topmost = elements
            .iter()
            .filter(is_shown_text)
            .min_by_key(|element| element.bounds.y)?;
        Some(&topmost.text)
    }

    pub(super) fn alert(&self) -> Option<usize> {
        self.tree
            .elements
            .iter()
            .position(|element| element.role == "alertdialog")
    }

    pub(super) fn is_under_keyboard(&self, point: Point) -> bool {
        self.keyboard
            .as_ref()
            .is_some_and(|keyboard| keyboard.bounds.contains(point))
    }

    /// Hashes the screen without its digits, so that a clock does not keep it from being idle.
    pub(super) fn fingerprint(&self) -> Hash {
        let lines: String = self.tree.elements.iter().map(fingerprint_line).collect();
        let keyboard_bounds = self.keyboard.as_ref().map(|keyboard| keyboard.bounds);
        Hash::of(format!("{lines}{keyboard_bounds:?}").as_bytes())
    }
}

fn fingerprint_line(element: &Element) -> String {
    let content = format!("{}{}{:?}", element.label, element.text, element.value);
    let words = content.replace(char::is_numeric, "");
    // Digits of other widths move the edges of a centred text.
    let x = if element.text.contains(char::is_numeric) {
        0
    } else {
        element.bounds.x
    };
    format!(
        "{} {x},{} {} {:?} {words}\n",
        element.class, element.bounds.y, element.enabled, element.checked
    )
}

impl Frame {
    pub(super) fn rounded(self) -> Rect {
        let [x, y, width, height] =
            [self.x, self.y, self.width, self.height].map(|length| length.round() as i32);
        Rect {
            x,
            y,
            width,
            height,
        }
    }
}

fn role(node: &Node, parent: Option<&Element>) -> &'static str {
    let has_trait = |name: &str| node.traits.split(',').any(|found| found.trim() == name);
    match &*node.kind {
        "Button" if parent.is_some_and(|parent| parent.role == "tablist") => "tab",
        "Button" | "Icon" => "button",
        "Link" => "link",
        "TextField" | "SecureTextField" | "TextView" => "textbox",
        "SearchField" => "searchbox",
        "Switch" | "Toggle" => "switch",
        "CheckBox" => "checkbox",
        "RadioButton" => "radio",
        "Slider" => "slider",
        "PickerWheel" => "combobox",
        "MenuItem" => "menuitem",
        "Cell" => "listitem",
        "Table" | "CollectionView" => "list",
        "Alert" | "Sheet" => "alertdialog",
        "NavigationBar" => "navigation",
        "TabBar" | "SegmentedControl" => "tablist",
        "Toolbar" => "toolbar",
        "ActivityIndicator" | "ProgressIndicator" => "progressbar",
        _ if has_trait("Button") => "button",
        _ if has_trait("Link") => "link",
        "StaticText" if has_trait("Header") => "heading",
        "StaticText" => "text",
        "Image" => "img",
        // React Native's touchables are plain views that are accessible and have a label.
        "Other" if node.is_accessible && !node.label.is_empty() && !has_trait("Adjustable") => {
            "button"
        }
        _ => "generic",
    }
}

/// Converts a node. Returns `None` if it says nothing, or only what its parent says.
fn element_of(node: &Node, parent: Option<&Element>, viewport: Size) -> Option<Element> {
    let bounds = node.rect.rounded();
    if bounds.is_empty() || node.kind == "Window" {
        return None;
    }
    let role = role(node, parent);
    let is_text = matches!(role, "text" | "heading");
    let editable = matches!(role, "textbox" | "searchbox");
    let scrollable = matches!(
        node.kind.as_str(),
        "ScrollView" | "Table" | "CollectionView" | "WebView"
    );
    let name = match node.label.trim() {
        // A wrapper's label only joins those of its children.
        _ if role == "generic" => "",
        "" if is_text => node.value.trim(),
        label => label,
    };

    let needs_name = is_text || matches!(role, "generic" | "img");
    let says_nothing = name.is_empty() && needs_name && !scrollable;
    let repeats_parent = is_text
        && parent.is_some_and(|parent| {
            parent.name() == name && (parent.is_control() || parent.role == role)
        });
    if (says_nothing || repeats_parent) && node.raw_identifier.is_empty() {
        return None;
    }

    let mut element = Element {
        role: role.into(),
        id: node.raw_identifier.clone(),
        class: node.kind.clone(),
        bounds,
        enabled: node.is_enabled,
        hittable: node.is_visible && bounds.visible_in(viewport).is_some(),
        scrollable,
        editable,
        focusable: editable,
        clickable: CONTROLS.contains(&role),
        secure: node.kind == "SecureTextField",
        selected: node.traits.contains("Selected") || (node.kind == "Button" && node.value == "1"),
        ..Element::default()
    };
    if is_text {
        element.text = name.to_owned();
    } else {
        element.label = name.to_owned();
    }
    match role {
        "switch" | "checkbox" | "radio" => element.checked = Some(node.value == "1"),
        "slider" | "combobox" => element.value = Some(node.value.clone()),
        _ if editable => add_field(&mut element, node),
        _ => {}
    }
    Some(element)
}

/// Gives an editable element its value, its placeholder and its kind.
fn add_field(element: &mut Element, node: &Node) {
    // An empty field reports its placeholder as its value. A secure one that holds text reports
    // only bullets.
    let is_all_bullets = node.value.chars().all(|character| character == '•');
    let is_empty = node.value == node.placeholder_value || (element.secure && !is_all_bullets);
    let (value, placeholder) = if is_empty {
        ("", &node.value)
    } else {
        (node.value.as_str(), &node.placeholder_value)
    };
    let kind = match node.kind.as_str() {
        "SecureTextField" => "password",
        "TextView" => "textarea",
        _ => "text",
    };
    element.value = Some(value.to_owned());
    element.field = Some(Box::new(Field {
        kind: kind.into(),
        placeholder: placeholder.clone(),
        ..Field::default()
    }));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn screen(inside: &str) -> Screen {
        let inside = inside
            .replace('[', r#"<XCUIElementType"#)
            .replace(']', r#" visible="true" width="90" height="40"/>"#);
        Screen::parse(&format!(
            r#"<XCUIElementTypeApplication width="400" height="800">{inside}</XCUIElementTypeApplication>"#
        ))
        .unwrap()
    }

    #[test]
    fn a_placeholder_is_not_a_fields_value() {
        let fields = r#"[TextField value="Email" placeholderValue="Email"][SecureTextField value="Password"]
            [SecureTextField value="•••" placeholderValue="PIN"]"#;
        let elements = screen(fields).tree.elements;
        let read: Vec<_> = elements
            .iter()
            .map(|field| {
                (
                    field.placeholder(),
                    field.value.as_deref().unwrap(),
                    field.secure,
                )
            })
            .collect();
        assert_eq!(
            read,
            [
                ("Email", "", false),
                ("Password", "", true),
                ("PIN", "•••", true)
            ]
        );
    }

    #[test]
    fn a_ticking_clock_keeps_its_fingerprint_and_a_moving_button_does_not() {
        let fingerprint = |time, y| {
            screen(&format!(
                r#"[StaticText label="{time}"][Button label="Go" y="{y}"]"#
            ))
            .fingerprint()
        };
        assert_eq!(fingerprint("9:59", 100), fingerprint("10:00", 100));
        assert_ne!(fingerprint("9:59", 100), fingerprint("9:59", 101));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(9), ..Default::default() })]

        #[test]
        fn any_geometry_gives_a_tree(lengths: [f64; 4], kind in "Button|Cell|Keyboard|Alert|NavigationBar") {
            let [x, y, width, height] = lengths;
            let rect = format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#);
            let source = format!("<XCUIElementTypeApplication {rect}><XCUIElementType{kind} {rect}/></XCUIElementTypeApplication>");
            prop_assert!(Screen::parse(&source).unwrap().tree.elements.iter().all(|element| !element.bounds.is_empty()));
        }
    }
}
