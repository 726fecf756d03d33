//! XCUITest's elements in the model that all platforms share. Every length is in points.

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
    /// Without its location.
    pub tree: Tree,
    /// The name of the app in front.
    pub app_name: String,
    /// The keys are left out of the tree.
    pub keyboard: Option<Keyboard>,
}

#[derive(Clone, Debug)]
pub struct Keyboard {
    pub bounds: Rect,
    pub keys: Vec<String>,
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
        screen.add(inside);
        screen.finish();
        Ok(screen)
    }

    fn add(&mut self, nodes: &[Node]) {
        // The listed ancestors: the depth of each one's node, and its index.
        let mut open: Vec<(u32, usize)> = Vec::new();
        let mut position = 0;
        while let Some(node) = nodes.get(position) {
            position += 1;
            if ["Keyboard", "StatusBar"].contains(&&*node.kind) {
                let inside = nodes[position..]
                    .iter()
                    .take_while(|inner| inner.depth > node.depth);
                let keys: Vec<String> = inside.map(|key| key.label.clone()).collect();
                position += keys.len();
                let bounds = node
                    .rect
                    .rounded()
                    .visible_in(self.tree.viewport)
                    .filter(|_| node.kind == "Keyboard");
                self.keyboard = bounds
                    .map(|bounds| Keyboard { bounds, keys })
                    .or(self.keyboard.take());
                continue;
            }
            open.truncate(open.partition_point(|(depth, _)| *depth < node.depth));
            let parent = open.last().map(|(_, index)| &self.tree.elements[*index]);
            let Some(element) = element_of(node, parent, self.tree.viewport) else {
                continue;
            };
            if self.tree.elements.len() == MAX_ELEMENTS {
                self.tree.truncated = true;
                return;
            }
            self.tree.elements.push(Element {
                depth: open.len() as u32,
                ..element
            });
            open.push((node.depth, self.tree.elements.len() - 1));
        }
    }

    fn finish(&mut self) {
        for index in 0..self.tree.elements.len() {
            let element = &self.tree.elements[index];
            let is_covered = self.is_under_keyboard(element.bounds.center());
            // A row is called by its first line.
            if element.role == "listitem" && element.label.is_empty() {
                let lines = self.tree.elements[self.tree.descendants(index)]
                    .iter()
                    .filter(|it| !it.text.is_empty());
                let first = lines
                    .min_by_key(|line| (line.bounds.y, line.bounds.x))
                    .map(|line| line.text.clone());
                self.tree.elements[index].label = first.unwrap_or_default();
            }
            self.tree.elements[index].hittable &= !is_covered;
        }
        self.tree.overlaid = self.alert().is_some();
        self.tree.title = self.title().unwrap_or(&self.app_name).to_owned();
    }

    /// The title of the navigation bar, else the topmost text.
    fn title(&self) -> Option<&str> {
        let elements = &self.tree.elements;
        let is_shown_text = |element: &&Element| element.hittable && !element.text.is_empty();
        let bar = elements
            .iter()
            .rposition(|element| element.class == "NavigationBar" && element.hittable);
        let in_bar = bar.and_then(|bar| {
            elements[self.tree.descendants(bar)]
                .iter()
                .find(is_shown_text)
        });
        // UIKit names a bar after its title, or else after a class.
        let bar_name = bar
            .map(|bar| &*elements[bar].id)
            .filter(|id| !id.is_empty() && !id.contains(['.', '_']));
        let topmost = || {
            elements
                .iter()
                .filter(is_shown_text)
                .min_by_key(|element| element.bounds.y)
        };
        in_bar
            .map(|title| &*title.text)
            .or(bar_name)
            .or_else(|| Some(&topmost()?.text))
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

    /// Equal for screens that differ only in digits, so that a clock does not keep a screen from settling.
    pub(super) fn fingerprint(&self) -> Hash {
        let line = |it: &Element| {
            let words = format!("{}{}{:?}", it.label, it.text, it.value)
                .replace(|it: char| it.is_numeric(), "");
            // Digits of other widths move a centred text's edges.
            let x = if it.text.contains(char::is_numeric) {
                0
            } else {
                it.bounds.x
            };
            format!(
                "{} {x},{} {} {:?} {words}\n",
                it.class, it.bounds.y, it.enabled, it.checked
            )
        };
        let lines: String = self.tree.elements.iter().map(line).collect();
        Hash::of(
            format!(
                "{lines}{:?}",
                self.keyboard.as_ref().map(|keyboard| keyboard.bounds)
            )
            .as_bytes(),
        )
    }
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

/// `None` for a node that says nothing, or only what its parent has said.
fn element_of(node: &Node, parent: Option<&Element>, viewport: Size) -> Option<Element> {
    let (role, bounds) = (role(node, parent), node.rect.rounded());
    let scrollable = ["ScrollView", "Table", "CollectionView", "WebView"].contains(&&*node.kind);
    let (is_text, editable) = (
        ["text", "heading"].contains(&role),
        ["textbox", "searchbox"].contains(&role),
    );
    // A wrapper's label is its children's, joined.
    let words = if role == "generic" {
        ""
    } else {
        node.label.trim()
    };
    let words = if is_text && words.is_empty() {
        node.value.trim()
    } else {
        words
    };
    let repeats = is_text
        && parent.is_some_and(|it| it.name() == words && (it.is_control() || it.role == role));
    let is_silent =
        (words.is_empty() && (is_text || ["generic", "img"].contains(&role)) && !scrollable)
            || repeats;
    if bounds.is_empty() || node.kind == "Window" || (is_silent && node.raw_identifier.is_empty()) {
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
        checked: ["switch", "checkbox", "radio"]
            .contains(&role)
            .then(|| node.value == "1"),
        value: ["slider", "combobox"]
            .contains(&role)
            .then(|| node.value.clone()),
        ..Element::default()
    };
    *(if is_text {
        &mut element.text
    } else {
        &mut element.label
    }) = words.to_owned();
    if editable {
        // An empty field gives its placeholder as its value; a secure one that holds text gives bullets.
        let is_empty = node.value == node.placeholder_value
            || (element.secure && node.value.contains(|it| it != '•'));
        let (value, placeholder) = if is_empty {
            ("", &node.value)
        } else {
            (&*node.value, &node.placeholder_value)
        };
        let kind = if element.secure {
            "password"
        } else if node.kind == "TextView" {
            "textarea"
        } else {
            "text"
        };
        element.value = Some(value.to_owned());
        element.field = Some(Box::new(Field {
            kind: kind.into(),
            placeholder: placeholder.clone(),
            ..Field::default()
        }));
    }
    Some(element)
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
            .map(|it| (it.placeholder(), it.value.as_deref().unwrap(), it.secure))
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
