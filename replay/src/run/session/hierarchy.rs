//! The parent and the subtree of each element of a tree, computed once.

use std::ops::Range;

use retap_store::Tree;

pub(super) struct Hierarchy {
    parents: Vec<Option<usize>>,
    /// For each element, the index after its last descendant.
    ends: Vec<usize>,
}

impl Hierarchy {
    pub fn of(tree: &Tree) -> Self {
        let count = tree.elements.len();
        let mut hierarchy = Self {
            parents: Vec::with_capacity(count),
            ends: vec![count; count],
        };
        let mut open: Vec<usize> = Vec::new();
        for (index, element) in tree.elements.iter().enumerate() {
            while let Some(closed) = open.pop_if(|last| tree.elements[*last].depth >= element.depth)
            {
                hierarchy.ends[closed] = index;
            }
            hierarchy.parents.push(open.last().copied());
            open.push(index);
        }
        hierarchy
    }

    pub fn parent(&self, index: usize) -> Option<usize> {
        self.parents[index]
    }

    /// Returns the ancestors, nearest first.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(self.parents[index], |&ancestor| self.parents[ancestor])
    }

    /// Returns the indexes of the element and everything inside it.
    pub fn subtree(&self, index: usize) -> Range<usize> {
        index..self.ends[index]
    }
}

/// Whether the role is that of an item in a list or table.
pub(super) fn is_item(role: &str) -> bool {
    ["row", "listitem", "article", "option", "treeitem"].contains(&role)
}

/// Builds a tree from lines such as `  button Save`, indented by two spaces a level. `~` marks one
/// as out of view.
#[cfg(test)]
pub(super) fn sketch(lines: &str) -> Tree {
    use retap_store::Element;

    let element = |line: &str| {
        let words = line.trim_start();
        let unmarked = words.trim_start_matches('~');
        let (role, name) = unmarked.split_once(' ').unwrap_or((unmarked, ""));
        let clickable = ["button", "link", "checkbox"].contains(&role);
        let editable = role == "textbox";
        let (label, text) = if clickable || editable {
            (name, "")
        } else {
            ("", name)
        };
        Element {
            depth: (line.len() - words.len()) as u32 / 2,
            role: role.into(),
            label: label.into(),
            text: text.into(),
            enabled: true,
            hittable: !words.starts_with('~'),
            clickable,
            editable,
            ..Default::default()
        }
    };
    Tree {
        location: "http://app.test/".into(),
        elements: lines.lines().map(element).collect(),
        ..Tree::default()
    }
}
