//! Names elements and screens by the words that a person sees, wherever a toolkit has put them.

use regex::regex;
use retap_store::{Element, Rect, Tree};

use crate::screen::locate::layout::resource_id;

/// How many of a control's descendants are searched for its name.
const MAX_NAME_SOURCES: usize = 24;
/// The resource ids that mark a title wherever it is on the screen.
const TITLE_IDS: [&str; 3] = ["screen_title", "toolbar_title", "alertTitle"];
/// A description that starts like this names the screen.
const SCREEN_PREFIX: &str = "screen:";

pub(super) fn add(tree: &mut Tree) {
    // This is decided for all before any is changed, since it depends on the texts inside each.
    let described: Vec<usize> = (0..tree.elements.len())
        .filter(|&index| shows_description(tree, index))
        .collect();
    for index in described {
        use_description_as_text(&mut tree.elements[index]);
    }
    for index in 0..tree.elements.len() {
        if let Some(label) = derived_label(&tree.elements[index..]) {
            tree.elements[index].label = label;
        }
    }
    for (toggle, caption) in toggle_captions(tree) {
        tree.elements[toggle].label = tree.elements[caption].text.clone();
    }
    tree.title = title(tree).unwrap_or_default().to_owned();
}

/// Flutter gives every word as a description. A picture's or a container's description is not on the screen.
fn shows_description(tree: &Tree, index: usize) -> bool {
    let element = &tree.elements[index];
    if element.description.is_empty() || !element.text.is_empty() {
        return false;
    }
    let is_picture = element.class.contains("Image");
    let is_bar = matches!(element.role.as_str(), "slider" | "progressbar");
    let inside = &tree.elements[tree.descendants(index)];
    !is_picture
        && !is_bar
        && !element.editable
        && !element.scrollable
        && !element.description.starts_with(SCREEN_PREFIX)
        && inside.iter().all(|inner| inner.text.is_empty())
}

fn use_description_as_text(element: &mut Element) {
    // Flutter adds a tab's position for screen readers.
    let shown = regex!(r"\nTab [0-9]+ of [0-9]+$").replace(&element.description, "");
    element.text = shown.into_owned();
    element.text_is_description = true;
    if element.role == "generic" {
        element.role = "text".into();
    }
}

/// Names the first element as a screen reader does, if it is a control without a description.
///
/// The name is the control's own text or, without that, the first name inside it.
fn derived_label(elements: &[Element]) -> Option<String> {
    let (control, following) = elements.split_first()?;
    if !control.is_control() || !control.label.is_empty() || control.scrollable {
        return None;
    }
    if !control.text.is_empty() || !control.placeholder().is_empty() {
        return Some(control.name().to_owned());
    }
    for inner in following.iter().take(MAX_NAME_SOURCES) {
        if inner.depth <= control.depth || inner.is_control() {
            break;
        }
        if !inner.name().is_empty() {
            return Some(inner.name().to_owned());
        }
    }
    None
}

/// Pairs each nameless checkbox, switch or radio button with the text beside it, as Compose lays them out.
fn toggle_captions(tree: &Tree) -> Vec<(usize, usize)> {
    let is_bare_toggle = |element: &Element| {
        element.checked.is_some()
            && element.clickable
            && element.hittable
            && element.name().is_empty()
    };
    let toggles: Vec<usize> = (0..tree.elements.len())
        .filter(|&index| is_bare_toggle(&tree.elements[index]))
        .collect();
    let bounds = |index: usize| tree.elements[index].bounds;
    let mut pairs = Vec::new();
    for &toggle in &toggles {
        let mut texts = texts_in_row(tree, toggle);
        let in_row = toggles
            .iter()
            .filter(|&&other| is_in_row(bounds(other), bounds(toggle)));
        let edges: Vec<i32> = in_row.map(|&other| bounds(other).x).collect();
        // In a row of several, each text lies between two of them, and the row's start tells whose it is.
        if edges.len() > 1 {
            let texts_lead = texts
                .iter()
                .any(|&text| edges.iter().all(|&x| bounds(text).x < x));
            texts.retain(|&text| (bounds(text).x < bounds(toggle).x) == texts_lead);
        }
        // Of a title and the line below it, which start alike, the title is the name.
        let nearest = texts
            .into_iter()
            .min_by_key(|&text| (bounds(text).x.abs_diff(bounds(toggle).x), bounds(text).y));
        pairs.extend(nearest.map(|caption| (toggle, caption)));
    }
    pairs
}

/// Returns the texts at the toggle's height that belong to no other control.
fn texts_in_row(tree: &Tree, toggle: usize) -> Vec<usize> {
    let is_free = |index: usize| {
        let control = tree
            .ancestors(index)
            .find(|&outer| tree.elements[outer].is_control());
        control.is_none_or(|control| tree.descendants(control).contains(&toggle))
    };
    let row = tree.elements[toggle].bounds;
    let mut texts = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        let is_text = element.hittable && !element.text.is_empty() && !element.is_control();
        if is_text && is_in_row(element.bounds, row) && is_free(index) {
            texts.push(index);
        }
    }
    texts
}

fn is_in_row(bounds: Rect, row: Rect) -> bool {
    (row.y..row.y.saturating_add(row.height)).contains(&bounds.center().y)
}

fn title(tree: &Tree) -> Option<&str> {
    let mut texts: Vec<(usize, &Element)> = tree
        .elements
        .iter()
        .enumerate()
        .filter(|(_, element)| element.hittable && !element.text.is_empty() && !element.editable)
        .collect();
    if let Some((_, element)) = texts
        .iter()
        .find(|(_, element)| TITLE_IDS.contains(&resource_id(element)))
    {
        return Some(&element.text);
    }
    for element in &tree.elements {
        if let Some(name) = element.description.strip_prefix(SCREEN_PREFIX) {
            return Some(name.trim());
        }
    }
    let header_bottom = tree.viewport.height as i32 / 7;
    texts.retain(|(_, element)| element.bounds.y < header_bottom);
    // Every row of a list of preferences has this id too, so it counts only at the top.
    if let Some((_, element)) = texts
        .iter()
        .find(|(_, element)| resource_id(element) == "title")
    {
        return Some(&element.text);
    }
    // A description may also be that of an icon, or of the whole screen. It counts only in a toolkit without texts.
    let has_real_text = texts
        .iter()
        .any(|(_, element)| !element.text_is_description);
    let may_be_title = |index: usize, element: &Element| {
        let is_in_control = || {
            tree.ancestors(index)
                .any(|outer| tree.elements[outer].is_control())
        };
        !element.text_is_description
            || (!has_real_text && element.bounds.height < header_bottom && !is_in_control())
    };
    let (_, topmost) = texts
        .iter()
        .filter(|(index, element)| !element.is_control() && may_be_title(*index, element))
        .min_by_key(|(_, element)| element.bounds.y)?;
    if topmost.text_is_description {
        return topmost.text.lines().next();
    }
    Some(&topmost.text)
}

#[cfg(test)]
mod tests {
    use retap_store::{Size, Tree};

    use crate::platform::android::screen::hierarchy;

    fn tree(nodes: &str) -> Tree {
        let layout = hierarchy::parse(format!("<hierarchy>{nodes}</hierarchy>").as_bytes());
        let display = Size {
            width: 400,
            height: 800,
        };
        layout.unwrap().into_tree(display, "a.b/a.b.Main")
    }

    fn toggle(x: i32) -> String {
        format!(
            r#"<node checkable="true" clickable="true" bounds="[{x},200][{},240]"/>"#,
            x + 40
        )
    }

    fn text(words: &str, x: i32, y: i32) -> String {
        format!(
            r#"<node text="{words}" bounds="[{x},{y}][{},{}]"/>"#,
            x + 60,
            y + 20
        )
    }

    fn toggle_names(nodes: &[String]) -> Vec<String> {
        let mut elements = tree(&nodes.concat()).elements;
        elements.retain(|element| element.checked.is_some());
        elements.into_iter().map(|toggle| toggle.label).collect()
    }

    #[test]
    fn a_bare_toggle_takes_the_text_of_its_own_row_and_side() {
        let following = [
            toggle(0),
            text("Yes", 40, 210),
            toggle(100),
            text("No", 200, 210),
        ];
        assert_eq!(toggle_names(&following), ["Yes", "No"]);
        let leading = [
            text("Yes", 0, 210),
            toggle(90),
            text("No", 130, 210),
            toggle(300),
        ];
        assert_eq!(toggle_names(&leading), ["Yes", "No"]);
        let with_subtitle = [text("Sync", 0, 200), text("Hourly", 0, 220), toggle(300)];
        assert_eq!(toggle_names(&with_subtitle), ["Sync"]);
        assert_eq!(toggle_names(&[text("Heading", 0, 150), toggle(0)]), [""]);
    }

    #[test]
    fn a_description_is_text_unless_it_is_a_pictures_or_repeats_a_text_inside() {
        let tree = tree(
            r#"<node class="a.View" content-desc="Explorer&#10;Tab 1 of 3"/><node class="a.ImageView" content-desc="Logo"/>
            <node class="a.ViewGroup" content-desc="Refresh"><node text="Refresh"/></node>"#,
        );
        let texts: Vec<&str> = tree.elements.iter().map(|element| &*element.text).collect();
        assert_eq!(texts, ["Explorer", "", "", "Refresh"]);
    }

    #[test]
    fn the_icon_of_a_button_is_no_title() {
        let tree = tree(
            r#"<node clickable="true" bounds="[0,0][50,50]"><node content-desc="Back" bounds="[5,5][45,45]"/></node>
            <node content-desc="Ferns" bounds="[60,10][200,40]"/>"#,
        );
        assert_eq!(tree.title, "Ferns");
    }
}
