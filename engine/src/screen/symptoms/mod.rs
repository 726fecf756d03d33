//! What one screen says about the app's health.
//!
//! - `garbled` finds `undefined`, raw templates and other text that was never meant to be shown.
//! - `messages` finds what the app says about how an action went.
//! - `unfinished` recognises a screen that is blank, is loading, or has an empty pane.

mod garbled;
mod messages;
mod unfinished;

use retap_store::{Element, Tree};

pub use self::garbled::{Garbled, GarbledKind, garbled_texts};
pub use self::messages::{
    error_messages, is_announced, is_closing_control, rejection_messages, success_messages,
};
pub use self::unfinished::{
    empty_pane, has_empty_panel, is_blank, is_operable, is_pending, is_unfinished,
    loading_indicator, may_be_empty, shows_something,
};

/// Whether the element or one of its ancestors passes the test.
pub fn is_within(tree: &Tree, index: usize, test: impl Fn(&Element) -> bool) -> bool {
    test(&tree.elements[index])
        || tree
            .ancestors(index)
            .any(|ancestor| test(&tree.elements[ancestor]))
}

/// Whether the element is one of the parts that an app repeats around the content of each page.
pub fn is_page_frame(element: &Element) -> bool {
    ["banner", "navigation", "contentinfo", "complementary"].contains(&element.role.as_str())
}

/// Whether the element holds one of the like things of a list.
pub fn is_record(element: &Element) -> bool {
    ["row", "listitem", "article"].contains(&element.role.as_str())
}

fn is_code(element: &Element) -> bool {
    ["pre", "code", "kbd", "samp", "var", "tt"].contains(&element.class.as_str())
}
