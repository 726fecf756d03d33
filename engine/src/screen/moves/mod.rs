//! The moves that the explorer can make on a screen, and the controls that it must leave alone.
//!
//! This file defines a [`Move`] and turns one into actions. `collect` finds the moves of a screen, with the help of
//! `links`, `submits` and `gestures`. It uses `cover` to leave out the controls behind a dialog, and `consent` to
//! recognise a cookie banner or a permission prompt.

mod collect;
pub(crate) mod consent;
pub(crate) mod cover;
mod gestures;
mod links;
mod submits;

use std::collections::HashSet;

use retap_store::{Action, Direction, Element, Exploring, Hazard, Point, Tree};
use url::Url;

pub(crate) use self::collect::find;
use crate::screen::forms::{self, Sample};
use crate::screen::locate::{IntendedUse, describe, resolve};
use crate::screen::page::address;
use crate::screen::state::Routes;

/// Selects links that a script opens in a window, frame or dialog. Their pages may depend on that, so the explorer
/// only taps such a link and never opens its URL.
pub(crate) const SCRIPTED_LINKS: &str = "a:is([onclick*=open],[data-popup],[class*=popup i],[href*=popup i],\
    [aria-haspopup],[data-toggle],[data-bs-toggle],[data-remote],[data-method],[data-turbo-method],[data-turbo-frame],[hx-get],[rel~=opener])";

/// The wide group that the scroll moves of all web pages share.
pub(crate) const WEB_SCROLL_GROUP: &str = "scroll";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum MoveKind {
    /// Follows a link to this URL.
    Follow(Url),
    #[default]
    Tap,
    Hover,
    DoubleTap,
    RightTap,
    /// Moves a slider by one step.
    Slide,
    /// Drops the element on the one at this index.
    Drag(usize),
    Upload(&'static Sample),
    /// Chooses this option.
    Choose(String),
    /// Fills the fields at these indexes, then taps the element, or presses Enter in it if it is a field.
    Submit(Vec<usize>),
    Scroll,
    /// Repeats these actions of a recorded run.
    Replay(Vec<Action>),
}

/// What a move is for, as far as its control shows that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Intent {
    /// It leads to a part of the app, or opens a menu that does.
    Navigate,
    /// It is a command, as the entries of a menu are.
    Command,
    SwitchTab,
    /// It is an option of an open list.
    Choose,
    CloseDialog,
    /// It saves a form that holds a text of the explorer's own.
    EditOwnRecord,
    #[default]
    Other,
}

impl MoveKind {
    /// Returns a name that is safe to log. The `Debug` form is not, because it holds URLs and text from the app.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Follow(_) => "follow",
            Self::Tap => "tap",
            Self::Hover => "hover",
            Self::DoubleTap => "double tap",
            Self::RightTap => "right tap",
            Self::Slide => "slide",
            Self::Drag(_) => "drag",
            Self::Upload(_) => "upload",
            Self::Replay(_) => "replay",
            Self::Choose(_) => "choose",
            Self::Submit(_) => "submit",
            Self::Scroll => "scroll",
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self, Self::Follow(_))
    }
}

/// One thing that the explorer can do on a screen. It may take several actions, as submitting a form does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Move {
    /// Identifies the move wherever and whenever its control is seen.
    pub key: String,
    /// Groups moves that very likely do the same, such as the Edit buttons in the rows of one table.
    pub narrow_group: String,
    /// Groups moves that may do the same, such as the buttons of one name on all pages.
    pub wide_group: String,
    /// Groups controls that are built alike and stand side by side, whatever they are called.
    pub shape: String,
    /// The route or screen that the move belongs to.
    pub page: String,
    pub name: String,
    pub kind: MoveKind,
    pub intent: Intent,
    pub element: usize,
    /// Whether its control is in the navigation, header or footer that pages share.
    pub is_shared: bool,
    /// Whether it follows a link whose click a script handles.
    pub is_scripted: bool,
    /// For a submit, the names of its text fields. The steps of a wizard differ only in these.
    pub field_names: String,
    /// How much a first try of such a control tends to show.
    pub weight: f64,
    /// After this many tries in the narrow group have shown nothing new, the explorer skips the rest of the group.
    pub max_fruitless_tries: usize,
}

/// Everything that [`find`] learns about one screen.
#[derive(Default)]
pub(crate) struct ScreenMoves {
    pub moves: Vec<Move>,
    /// A description of each control that must be left alone, with the reason.
    pub avoided: Vec<(String, Hazard)>,
    /// The same-origin links that are safe to request.
    pub links: Vec<Url>,
    /// The element that closes a consent prompt.
    pub consent_answer: Option<usize>,
    /// The route or screen that the moves belong to.
    pub page: String,
    /// Whether a dialog or a popover blocks taps on the rest of the screen.
    pub is_covered: bool,
    /// The names of the tabs and panels that are open.
    pub open_panels: Vec<String>,
}

/// Returns the same-origin links of a screen that are safe to request, each once.
pub(crate) fn harmless_links(tree: &Tree) -> Vec<Url> {
    let settings = Exploring {
        read_only: true,
        ..Exploring::default()
    };
    let mut links = find(tree, &[], &Routes::default(), &settings).links;
    let mut seen = HashSet::new();
    links.retain(|url| url.as_str() != tree.location && seen.insert(url.clone()));
    links
}

/// Describes how an element is built, leaving out what it says.
fn shape_of(element: &Element) -> String {
    format!(
        "{} {} {} {:?} {}",
        element.role,
        element.class,
        element.depth,
        element.expanded,
        element.name().is_empty()
    )
}

/// Rewrites those locators of an action that matched in `before` and match nothing `now`.
///
/// Filling a field may change the text by which a later action was to find its target.
pub(crate) fn retarget(action: &mut Action, before: &Tree, now: &Tree) {
    let need = IntendedUse::of(action);
    for target in action.locators_mut() {
        if resolve(target, now, need).is_none()
            && let Some(old_index) = resolve(target, before, need)
            && let Some(new_index) = find_again(old_index, before, now)
        {
            *target = describe(now, new_index);
        }
    }
}

/// Finds an element of `before` in `now` by its position among its lookalikes, provided that their number is unchanged.
fn find_again(index: usize, before: &Tree, now: &Tree) -> Option<usize> {
    let original = &before.elements[index];
    let lookalikes_in = |tree: &Tree| -> Vec<usize> {
        let looks_alike = |&other: &usize| {
            let other = &tree.elements[other];
            shape_of(other) == shape_of(original)
                && other.name() == original.name()
                && other.bounds.x == original.bounds.x
        };
        (0..tree.elements.len()).filter(looks_alike).collect()
    };
    let old_lookalikes = lookalikes_in(before);
    let new_lookalikes = lookalikes_in(now);
    if old_lookalikes.len() != new_lookalikes.len() {
        return None;
    }
    let position = old_lookalikes.iter().position(|&other| other == index)?;
    Some(new_lookalikes[position])
}

impl Move {
    /// Returns the actions that make the move, without those that fill in a form first.
    ///
    /// `tree` must be the screen on which the move was found.
    pub fn actions(&self, tree: &Tree) -> Vec<Action> {
        let target = || describe(tree, self.element);
        let action = match &self.kind {
            MoveKind::Replay(actions) => return actions.clone(),
            MoveKind::Submit(_) if tree.elements[self.element].editable => {
                let is_multiline = forms::is_multiline(&tree.elements[self.element]);
                let key = if is_multiline {
                    "Control+Enter"
                } else {
                    "Enter"
                };
                Action::Press {
                    key: key.into(),
                    target: Some(target()),
                    times: 1,
                }
            }
            MoveKind::Follow(_) | MoveKind::Tap | MoveKind::Submit(_) => {
                Action::Tap { target: target() }
            }
            MoveKind::Hover => Action::Hover { target: target() },
            MoveKind::DoubleTap => Action::DoubleTap { target: target() },
            MoveKind::RightTap => Action::RightTap { target: target() },
            MoveKind::Slide => Action::Press {
                key: "ArrowRight".into(),
                target: Some(target()),
                times: 1,
            },
            MoveKind::Drag(to) => Action::Drag {
                from: target(),
                to: Some(describe(tree, *to)),
                by: Point::default(),
            },
            MoveKind::Upload(sample) => Action::Upload {
                target: target(),
                files: vec![sample.name.to_owned()],
            },
            MoveKind::Choose(option) => Action::Select {
                target: target(),
                option: option.clone(),
            },
            MoveKind::Scroll if address(&tree.location).is_some() => {
                Action::Reveal { target: target() }
            }
            MoveKind::Scroll => Action::Swipe {
                direction: Direction::Up,
                within: Some(target()),
            },
        };
        vec![action]
    }
}
