//! Joins the documents of a tab into the one tree that a Flow's selectors are later matched against.

use retap_store::Tree;

use super::gesture::Spot;

/// Puts the document of an input among the tab's other documents. It stays alone if its frame has gone meanwhile.
pub(super) fn join(own: Spot, others: &[Spot]) -> Spot {
    let mut joiner = Joiner {
        own: &own,
        others,
        tree: Tree::default(),
        element: None,
    };
    joiner.add(&[], 0, true);
    let Joiner { tree, element, .. } = joiner;
    if element.is_none() {
        return own;
    }
    Spot {
        tree: Tree {
            elements: tree.elements,
            overlaid: tree.overlaid,
            ..own.tree
        },
        element,
        ..own
    }
}

struct Joiner<'a> {
    own: &'a Spot,
    others: &'a [Spot],
    tree: Tree,
    /// Where the input's element is in `tree`.
    element: Option<usize>,
}

impl Joiner<'_> {
    /// Appends a document. The elements of each frame come right after the element that holds it.
    fn add(&mut self, path: &[i32], depth: u32, is_hittable: bool) {
        let is_own = self.own.path == path;
        let mut documents = [self.own].into_iter().chain(self.others);
        let Some(document) = documents.find(|document| document.path == path) else {
            return;
        };
        if path.is_empty() {
            self.tree.overlaid = document.tree.overlaid;
        }
        let mut added_frames = Vec::new();
        for (index, element) in document.tree.elements.iter().enumerate() {
            if is_own && document.element == Some(index) {
                self.element = Some(self.tree.elements.len());
            }
            let mut element = element.clone();
            element.depth = element.depth.saturating_add(depth);
            element.hittable &= is_hittable;
            let inner_depth = element.depth.saturating_add(1);
            let is_inner_hittable = element.hittable;
            self.tree.elements.push(element);
            // All frames in shadow roots have the position -1.
            if let Some(frame) = document.frames.iter().find(|frame| frame.element == index)
                && !added_frames.contains(&frame.position)
            {
                added_frames.push(frame.position);
                let inner_path = [path, &[frame.position]].concat();
                self.add(&inner_path, inner_depth, is_inner_hittable);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::gesture::FrameOwner;
    use super::*;
    use crate::fake::sketch;

    fn in_frame() -> Spot {
        Spot {
            tree: sketch("/frame", "text Card\nbutton Save"),
            element: Some(1),
            path: vec![0],
            frames: Vec::new(),
        }
    }

    #[test]
    fn an_element_of_a_frame_is_found_below_the_frame_element() {
        let page = Spot {
            tree: sketch("/", "button Save\niframe Payment\nlink Help"),
            frames: vec![FrameOwner {
                element: 1,
                position: 0,
            }],
            ..Spot::default()
        };
        let joined = join(in_frame(), &[page]);
        assert_eq!(joined.element, Some(3));
        assert_eq!(joined.tree.parents(), [None, None, Some(1), Some(1), None]);
    }

    #[test]
    fn a_document_whose_frame_has_gone_stays_alone() {
        let page = Spot {
            tree: sketch("/", "text Paid"),
            ..Spot::default()
        };
        let joined = join(in_frame(), &[page]);
        assert_eq!(joined.element, Some(1));
        assert_eq!(joined.tree.elements.len(), 2);
    }
}
