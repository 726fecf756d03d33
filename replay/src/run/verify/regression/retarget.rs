//! Finds the element that stands where a step's target stood, so that a renamed control does not end a replay.

use retap_engine::screen::outline::{self, Line};
use retap_store::Tree;
use similar::{Algorithm, DiffOp};

/// Returns the index in `new` of the element that `target` is in `old`.
///
/// It must have the same role and the same place among the lines around it. On a screen that has mostly changed, or
/// where elements of that role came or went, there is no telling.
pub(super) fn counterpart(old: &Tree, target: usize, new: &Tree) -> Option<usize> {
    let old_lines = outline::lines(old);
    let new_lines = outline::lines(new);
    let position = old_lines.iter().position(|line| line.element == target)?;
    let old_keys: Vec<&str> = old_lines.iter().map(|line| line.key.as_str()).collect();
    let new_keys: Vec<&str> = new_lines.iter().map(|line| line.key.as_str()).collect();
    let edits = outline::edits(Algorithm::Patience, &old_keys, &new_keys);

    let unchanged = edits
        .iter()
        .filter(|edit| matches!(edit, DiffOp::Equal { .. }));
    let unchanged: usize = unchanged.map(|edit| edit.old_range().len()).sum();
    let has_same_roles = roles(old, &old_lines) == roles(new, &new_lines);
    if unchanged * 2 < old_lines.len() && !has_same_roles {
        return None;
    }
    let edit = edits
        .iter()
        .find(|edit| edit.old_range().contains(&position))?;
    let role = &old.elements[target].role;
    let before = with_role(old, &old_lines[edit.old_range()], role);
    let after = with_role(new, &new_lines[edit.new_range()], role);
    if before.len() != after.len() {
        return None;
    }
    let ordinal = before.iter().position(|&element| element == target)?;
    Some(after[ordinal])
}

fn roles<'a>(tree: &'a Tree, lines: &[Line]) -> Vec<&'a str> {
    let elements = lines.iter().map(|line| &tree.elements[line.element]);
    elements.map(|element| element.role.as_str()).collect()
}

fn with_role(tree: &Tree, lines: &[Line], role: &str) -> Vec<usize> {
    let elements = lines.iter().map(|line| line.element);
    elements
        .filter(|&index| tree.elements[index].role == role)
        .collect()
}

#[cfg(test)]
mod tests {
    use retap_engine::fake::sketch;

    use super::*;

    fn counterpart_of_save(new: &str) -> Option<usize> {
        let old = sketch("/", "h1 Notes\ntext Two notes\nbutton Save\nbutton Close");
        counterpart(&old, 2, &sketch("/", new))
    }

    #[test]
    fn a_renamed_control_is_found_by_its_place() {
        let renamed = "text News\nh1 Notes\ntext Two notes\nbutton Keep\nbutton Close";
        assert_eq!(counterpart_of_save(renamed), Some(3));
    }

    #[test]
    fn a_control_that_is_gone_or_on_another_screen_has_no_counterpart() {
        assert_eq!(
            counterpart_of_save("h1 Notes\ntext Two notes\nbutton Close"),
            None
        );
        assert_eq!(
            counterpart_of_save("h1 Oops\nbutton Retry\nbutton Leave"),
            None
        );
    }
}
