//! Describes a control that has no name by the text that is near it.

use retap_store::{Element, Locator, Query, Tree};

use super::closeness::prose;
use super::describe::{by_role, is_record, is_stable, with_position};
use super::matches_only;

/// How many elements away from a control its caption may be.
const MAX_DISTANCE: usize = 12;

/// Returns the text that a person would call the control by.
pub fn nearby_text(tree: &Tree, control: usize) -> Option<String> {
    Some(prose(tree, caption_of(tree, control)?))
}

/// Returns a locator that finds the control from the text around it or before it.
pub(super) fn describe_by_caption(tree: &Tree, control: usize) -> Option<Locator> {
    let caption = caption_of(tree, control)?;
    let text = prose(tree, caption);
    // No selector looks backwards from a text, and an earlier text belongs to another control.
    if caption > control || !is_stable(&text) {
        return None;
    }
    if tree.descendants(caption).contains(&control) {
        let line = Query {
            text: Some(text.as_str().into()),
            exact: true,
            ..Query::default()
        };
        let within_line = Locator::from(Query {
            within: Some(line.into()),
            ..by_role(tree, control)
        });
        if matches_only(&within_line, tree, control) {
            return Some(within_line);
        }
    }
    let after_caption = Query {
        after: Some(text),
        ..by_role(tree, control)
    };
    // A position among the few controls of a caption outlasts one among all those of the page.
    with_position(after_caption, tree, control).map(Locator::from)
}

fn caption_of(tree: &Tree, control: usize) -> Option<usize> {
    let is_caption = |&index: &usize| {
        let element = &tree.elements[index];
        let is_action = element.is_control() && element.role != "link";
        !is_action && !element.ticking && prose(tree, index).contains(char::is_alphanumeric)
    };
    let parent = tree.ancestors(control).next();
    if let Some(line) = parent.filter(is_caption) {
        return Some(line);
    }
    // The text of another row says nothing about this control.
    let record = tree
        .ancestors(control)
        .find(|&outer| is_record(tree, outer));
    let region = record.map_or(0..tree.elements.len(), |record| tree.descendants(record));
    let end = tree.descendants(control).end;
    let before = (region.start..control)
        .rev()
        .take(MAX_DISTANCE)
        .filter(|&index| !tree.elements[index].inline)
        .find(is_caption);
    let after = (end..region.end).take(MAX_DISTANCE).find(is_caption);

    let own = &tree.elements[control];
    let is_beside = |index: &usize| is_on_same_line(own, &tree.elements[*index]);
    // A checkbox has its caption on its right.
    if own.checked.is_some() && after.as_ref().is_some_and(is_beside) {
        return after;
    }
    let beside = before.filter(is_beside).or(after.filter(is_beside));
    let is_field = own.holds_value();
    // A field has its caption on its left or above it, and a unit or a hint on its right.
    if is_field {
        return before.or(after);
    }
    beside.or(before).or(after)
}

fn is_on_same_line(one: &Element, other: &Element) -> bool {
    let bottom = other.bounds.y.saturating_add(other.bounds.height);
    (other.bounds.y..bottom).contains(&one.bounds.center().y)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;
    use crate::screen::locate::describe_durable;

    #[test]
    fn a_field_without_a_name_is_found_after_its_caption() {
        let tree = sketch("/", "h1 Order\ntext Quantity\ntextbox");
        assert_eq!(
            describe_durable(&tree, 2).to_yaml(),
            r#"{role: textbox, after: "Quantity"}"#
        );
    }

    #[test]
    fn one_of_several_icons_is_counted_from_their_caption() {
        let tree = sketch("/", "button Menu\nh1 Basket\nbutton\nbutton");
        assert_eq!(
            describe_durable(&tree, 3).to_yaml(),
            r#"{role: button, after: "Basket", index: 1}"#
        );
    }

    #[test]
    fn a_checkbox_is_not_called_by_the_caption_of_the_one_above() {
        let mut tree = sketch("/", "checkbox\ntext Milk\ncheckbox\ntext Eggs");
        tree.elements[3].bounds.y = tree.elements[2].bounds.y;
        assert_eq!(nearby_text(&tree, 2).as_deref(), Some("Eggs"));
        assert_eq!(describe_by_caption(&tree, 2), None);
    }

    #[test]
    fn a_control_takes_no_text_from_another_row() {
        let tree = sketch("/", "row\n text Ada\nrow\n button\n text Bo");
        assert_eq!(nearby_text(&tree, 3).as_deref(), Some("Bo"));
    }
}
