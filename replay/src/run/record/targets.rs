//! Decides what a click meant, and writes the action for it.

use std::iter::once;

use retap_engine::platform::web::record::{Pointing, Spot};
use retap_engine::screen::assertions::{self, elements};
use retap_engine::screen::locate::{self, IntendedUse};
use retap_store::{Action, Element, Locator, Modifier, Point, States, TextCheck, Tree};

/// Roles for which a click on any part is a click on the whole.
#[rustfmt::skip]
const CONTROL_ROLES: &[&str] = &[
    "button", "checkbox", "combobox", "link", "menuitem", "menuitemcheckbox", "menuitemradio", "option", "radio",
    "searchbox", "slider", "spinbutton", "switch", "tab", "textbox",
];

/// Roles that say what a text is for, so that they can find it whatever it says.
const TELLING_ROLES: &[&str] = &["alert", "heading", "log", "status", "timer", "tooltip"];

/// Returns the action for a click, or `None` for one on the background that cannot have done anything.
pub(super) fn click(
    spot: &Spot,
    point: Option<Point>,
    modifiers: Vec<Modifier>,
    is_secondary: bool,
) -> Option<Action> {
    let tree = &spot.tree;
    let Some(index) = meant_element(spot) else {
        // A frame's coordinates are not those of the tab.
        let point = point.filter(|_| spot.path.is_empty())?;
        let is_on_drawing = spot.element.is_some_and(|index| {
            ["canvas", "video"].contains(&tree.elements[index].class.as_str())
        });
        let may_have_effect = !is_secondary && (is_on_drawing || has_something_to_dismiss(tree));
        return may_have_effect.then_some(Action::TapAt { point });
    };
    let target = locate::describe_durable(tree, index);
    let element = &tree.elements[index];
    let action = if is_secondary {
        Action::RightTap { target }
    } else if !modifiers.is_empty() {
        Action::ModifiedTap { target, modifiers }
    } else {
        match (element.role.as_str(), element.checked) {
            ("checkbox" | "switch" | "radio", Some(false)) => Action::Check { target },
            ("checkbox" | "switch", Some(true)) => Action::Uncheck { target },
            _ => Action::Tap { target },
        }
    };
    Some(action)
}

/// Returns the control or the text that was hit. A tap on a mere container would land on whatever is in its middle.
fn meant_element(spot: &Spot) -> Option<usize> {
    let tree = &spot.tree;
    let hit = spot.element?;
    let control = once(hit)
        .chain(tree.ancestors(hit))
        .find(|&index| tree.elements[index].is_control());
    if let Some(control) = control
        && CONTROL_ROLES.contains(&tree.elements[control].role.as_str())
    {
        return Some(control);
    }
    let element = &tree.elements[hit];
    if !element.text.is_empty() || (element.role == "image" && !element.label.is_empty()) {
        return Some(hit);
    }
    let control = control.filter(|&index| tree.elements[index].class != "canvas")?;
    let inside = &tree.elements[tree.descendants(control)];
    let is_record = ["row", "listitem"].contains(&tree.elements[control].role.as_str());
    let is_backdrop = !is_record && inside.iter().any(Element::is_control);
    if is_backdrop { None } else { Some(control) }
}

/// Whether a click on the background may close something, or take the focus from a filled field.
fn has_something_to_dismiss(tree: &Tree) -> bool {
    tree.overlaid
        || tree.elements.iter().any(|element| {
            let is_open = element.expanded == Some(true) && element.focused;
            let has_value = element
                .value
                .as_ref()
                .is_some_and(|value| !value.is_empty());
            let is_edited = element.focused && element.editable && has_value;
            is_open || is_edited || element.is_dialog() || element.role == "menu"
        })
}

/// Returns the step for an element that the person pointed at, or else why there is none.
pub(super) fn pointed(pointing: Pointing, spot: &Spot) -> Result<Action, &'static str> {
    let tree = &spot.tree;
    let index = meant_element(spot)
        .or(spot.element)
        .ok_or("there is nothing there; point at a text or a control")?;
    let element = &tree.elements[index];
    let target = locate::describe_durable(tree, index);
    let action = match pointing {
        Pointing::Hover => return Ok(Action::Hover { target }),
        Pointing::Visible => Action::AssertExists { target },
        Pointing::Text if !element.holds_value() => text_assertion(tree, index)?,
        Pointing::Text | Pointing::Value => value_assertion(element, target)?,
    };
    match assertions::judge(&action, tree) {
        Ok(()) => Ok(action),
        Err(_) => Err("that cannot be checked; point at a smaller part of it"),
    }
}

fn text_assertion(tree: &Tree, index: usize) -> Result<Action, &'static str> {
    let text = elements::text_of(tree, index);
    if text.is_empty() {
        return Err("that has no text; use Visible for it");
    }
    Ok(Action::AssertText {
        target: describe_without_text(tree, index),
        check: TextCheck::Equals(text.into()),
    })
}

/// Prefers a selector that still finds the element when its text is wrong, so that a failure can quote that text.
fn describe_without_text(tree: &Tree, index: usize) -> Locator {
    let mut changing = tree.clone();
    // No selector uses the text of an element that changes by itself.
    changing.elements[index].ticking = true;
    let locator = locate::describe_durable(&changing, index);
    // The only list item after some link is no way to name a message.
    let is_telling = matches!(&locator, Locator::Query(query) if query.id.is_some()
        || (query.after.is_none() && TELLING_ROLES.contains(&tree.elements[index].role.as_str())));
    let is_sound = is_telling
        && !locate::has_index(&locator)
        && locate::matches(&locator, tree, IntendedUse::Anything) == [index];
    if is_sound {
        locator
    } else {
        locate::describe_durable(tree, index)
    }
}

fn value_assertion(element: &Element, target: Locator) -> Result<Action, &'static str> {
    if element.checked.is_some() {
        let states = States {
            checked: element.checked,
            ..States::default()
        };
        return Ok(Action::AssertState { target, states });
    }
    let value = element.value.as_deref();
    let value = value.ok_or("that has no value; use Text for it, or point at a field")?;
    let check = if element.secure && !value.is_empty() {
        TextCheck::NotEquals("".into())
    } else {
        TextCheck::Equals(value.into())
    };
    Ok(Action::AssertValue { target, check })
}

#[cfg(test)]
mod tests {
    use retap_engine::fake::sketch;

    use super::*;

    fn spot(lines: &str, element: usize) -> Spot {
        Spot {
            tree: sketch("/", lines),
            element: Some(element),
            ..Spot::default()
        }
    }

    fn left_click(spot: &Spot) -> Option<Action> {
        click(spot, Some(Point { x: 5, y: 6 }), Vec::new(), false)
    }

    #[test]
    fn a_click_on_a_picture_in_a_button_is_a_tap_on_the_button() {
        let action = left_click(&spot("button Save\n image Disk", 1)).unwrap();
        assert_eq!(action.locators()[0].to_string(), r#"button "Save""#);
    }

    #[test]
    fn a_click_on_the_background_counts_only_if_something_is_open() {
        assert_eq!(left_click(&spot("main\n button Delete", 0)), None);
        let point = Point { x: 5, y: 6 };
        assert_eq!(
            left_click(&spot("main\n dialog Share", 0)),
            Some(Action::TapAt { point })
        );
    }

    #[test]
    fn a_text_is_checked_in_an_element_that_is_not_found_by_that_text() {
        let action = pointed(Pointing::Text, &spot("h1 Basket\nstatus 3 items", 1)).unwrap();
        assert_eq!(action.locators()[0].to_yaml(), "{role: status}");
    }

    #[test]
    fn of_a_password_only_that_it_is_filled_is_checked() {
        let mut field = spot("password Password", 0);
        field.tree.elements[0].value = Some("••••".into());
        let Ok(Action::AssertValue { check, .. }) = pointed(Pointing::Value, &field) else {
            panic!("no assertion of the value");
        };
        assert_eq!(check, TextCheck::NotEquals("".into()));
    }
}
