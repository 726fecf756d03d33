//! Judges each tap by its own effect, leaving out what happened beside it.

use std::collections::HashSet;
use std::rc::Rc;

use retap_store::{
    Action, Element, Inspection, MessageDirection, Result, Screen, Signal, StepSpan, StepStatus,
    Tree,
};

use super::log::{Interaction, Log};
use crate::screen::outline::{self, Line};
use crate::screen::page::address;
use crate::screen::{icons, symptoms};

/// What an inspection lists when it cannot say that the tap did something, nor that it should have.
const UNSURE_EFFECTS: [&str; 5] = ["current", "focus", "hover", "timer", "unseen"];
const MAX_ICON_SIDE: i32 = 56;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// The tap led to another page or changed what the screen says.
    Visible,
    /// It did something that the tree does not show, such as copying a text or sending a request.
    Invisible,
    /// The log cannot tell.
    Unknown,
    Nothing,
}

/// A tap that passed and left the screen idle.
pub(super) struct Tap<'a> {
    pub span: &'a StepSpan<'a>,
    pub screen: &'a Screen,
    pub before: Rc<Tree>,
    pub after: Rc<Tree>,
    /// The index of the tapped element in `before`.
    pub index: usize,
    pub effect: Effect,
}

impl<'a> Tap<'a> {
    /// Returns `None` if the interaction is anything but such a tap.
    pub fn of(log: &Log<'a>, interaction: &Interaction<'a>) -> Result<Option<Self>> {
        let span = interaction.acting_step();
        let (Some(aimed), Some(screen)) = (span.aimed(), interaction.screen) else {
            return Ok(None);
        };
        if !is_completed_tap(span) {
            return Ok(None);
        }
        let before = log.observed(aimed.observation)?;
        if aimed.element >= before.elements.len() {
            return Ok(None);
        }
        let mut tap = Self {
            span,
            screen,
            before,
            after: log.tree(screen.tree)?,
            index: aimed.element,
            effect: Effect::Unknown,
        };
        tap.effect = tap.judge(interaction);
        Ok(Some(tap))
    }

    pub fn element(&self) -> &Element {
        &self.before.elements[self.index]
    }

    /// Whether the control says that it closes the dialog or the layer that it is in.
    pub fn should_close_dialog(&self) -> bool {
        let is_in_dialog = symptoms::is_within(&self.before, self.index, Element::is_dialog);
        let is_closing = symptoms::is_closing_control(self.element()) || self.is_corner_icon();
        is_closing && (is_in_dialog || self.before.overlaid)
    }

    /// Whether the control is an icon without a name, above and to the right of all others that can be reached.
    fn is_corner_icon(&self) -> bool {
        let icon = self.element();
        let center = icon.bounds.center();
        let elements = self.before.elements.iter().enumerate();
        let mut others = elements.filter(|(index, other)| {
            *index != self.index && other.hittable && symptoms::is_operable(other)
        });
        icon.role == "button"
            && icon.name().is_empty()
            && icon.bounds.width <= MAX_ICON_SIDE
            && others
                .all(|(_, other)| other.bounds.y > center.y && other.bounds.center().x < center.x)
    }

    fn judge(&self, interaction: &Interaction<'_>) -> Effect {
        let inspection = interaction
            .inspections()
            .filter(|inspection| inspection.tap_effects.is_some())
            .last();
        if self.has_changed_screen(inspection) {
            return Effect::Visible;
        }
        let mut signals = self.span.signals().map(|(_, signal)| signal);
        if signals.any(|signal| is_effect(signal, inspection)) {
            return Effect::Invisible;
        }
        // A web page can do much that its tree does not show, so it needs an inspection that lists that.
        let Some(effects) = inspection.and_then(|inspection| inspection.tap_effects.as_ref())
        else {
            let is_web = address(&self.after.location).is_some();
            return if is_web {
                Effect::Unknown
            } else {
                Effect::Nothing
            };
        };
        // Whatever a closing control did to the markup or the focus, its dialog is still there.
        let is_in_vain = self.should_close_dialog()
            && !self.element().name().is_empty()
            && effects
                .iter()
                .all(|effect| ["markup", "focus", "hover"].contains(&effect.as_str()));
        if effects.is_empty() || is_in_vain {
            Effect::Nothing
        } else if effects
            .iter()
            .all(|effect| UNSURE_EFFECTS.contains(&effect.as_str()))
        {
            Effect::Unknown
        } else {
            Effect::Invisible
        }
    }

    fn has_changed_screen(&self, inspection: Option<&Inspection>) -> bool {
        if self.before.location.trim_end_matches('#') != self.after.location.trim_end_matches('#') {
            return true;
        }
        let lines_before = lines(&self.before);
        let lines_after = lines(&self.after);
        let changes = outline::changes(&lines_before, &lines_after);
        let is_markup_changed_by_others = inspection.is_some_and(|inspection| {
            inspection.tap_effects.as_ref().is_some_and(Vec::is_empty)
                && has_side_effect(inspection, "markup")
        });
        if !is_markup_changed_by_others {
            return !changes.is_empty();
        }
        // A style sheet can reveal a menu, and a field can change, without any change to the markup.
        let mut added = changes.iter().flat_map(|change| &change.after);
        added.any(|line| self.after.elements[line.element].is_control())
    }
}

/// Returns the lines by which a tap's effect is judged. An icon may be all that changes, while a tooltip only follows
/// the pointer.
pub(super) fn lines(tree: &Tree) -> Vec<Line> {
    let in_tooltips: HashSet<usize> = (0..tree.elements.len())
        .filter(|&index| tree.elements[index].role == "tooltip")
        .flat_map(|index| index..tree.descendants(index).end)
        .collect();
    let mut lines = outline::lines(&icons::restore(tree.clone()));
    lines.retain(|line| !in_tooltips.contains(&line.element));
    lines
}

fn is_completed_tap(span: &StepSpan<'_>) -> bool {
    matches!(span.step.action, Action::Tap { .. })
        && span.result.is_some_and(|result| {
            result.status == StepStatus::Passed && result.still_changing.is_empty()
        })
}

fn has_side_effect(inspection: &Inspection, effect: &str) -> bool {
    inspection.side_effects.iter().any(|side| side == effect)
}

/// Whether a signal during a tap is something that the tap did for the user.
fn is_effect(signal: &Signal, inspection: Option<&Inspection>) -> bool {
    // The inspection lists the tap's own data requests among its effects.
    let has_other_requests =
        inspection.is_some_and(|inspection| has_side_effect(inspection, "request"));
    match signal {
        // Some phones log every touch from inside the app's process.
        Signal::Log(_) | Signal::Response(_) | Signal::RequestFailed { .. } => false,
        Signal::Console { level, .. } => level == "error",
        Signal::Request(request) => match request.resource.as_str() {
            "ping" => false,
            "fetch" | "xhr" | "preflight" => !has_other_requests,
            _ => true,
        },
        Signal::Message(message) => {
            message.direction == MessageDirection::Sent && !has_other_requests
        }
        _ => !signal.is_bookkeeping(),
    }
}
