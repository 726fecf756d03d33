//! The parents and extents of a tree's elements, worked out once.

use std::ops::Range;

use retap_store::Tree;

pub(super) struct Shape {
    parents: Vec<Option<usize>>,
    ends: Vec<usize>,
}

impl Shape {
    pub fn of(tree: &Tree) -> Self {
        let count = tree.elements.len();
        let mut shape = Self {
            parents: Vec::with_capacity(count),
            ends: vec![count; count],
        };
        let mut open: Vec<usize> = Vec::new();
        for (index, element) in tree.elements.iter().enumerate() {
            while let Some(closed) = open.pop_if(|last| tree.elements[*last].depth >= element.depth)
            {
                shape.ends[closed] = index;
            }
            shape.parents.push(open.last().copied());
            open.push(index);
        }
        shape
    }

    pub fn parent(&self, index: usize) -> Option<usize> {
        self.parents[index]
    }

    /// Nearest first.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(self.parents[index], |&ancestor| self.parents[ancestor])
    }

    /// The element and everything inside it.
    pub fn extent(&self, index: usize) -> Range<usize> {
        index..self.ends[index]
    }
}

/// Whether an element of this role is one of many alike.
pub(super) fn is_item(role: &str) -> bool {
    ["row", "listitem", "article", "option", "treeitem"].contains(&role)
}

/// Builds a tree from lines such as `  button Save`, indented by two spaces a level. `~` marks one as out of view.
#[cfg(test)]
pub(super) fn sketch(lines: &str) -> Tree {
    let element = |line: &str| {
        let words = line.trim_start();
        let (role, name) = words
            .trim_start_matches('~')
            .split_once(' ')
            .unwrap_or((words.trim_start_matches('~'), ""));
        let (clickable, editable) = (
            ["button", "link", "checkbox"].contains(&role),
            role == "textbox",
        );
        let (label, text) = if clickable || editable {
            (name, "")
        } else {
            ("", name)
        };
        retap_store::Element {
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
