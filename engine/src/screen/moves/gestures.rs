//! Makes moves of what elements offer besides a tap: hovering, double and right taps, dragging and uploads.

use retap_store::Element;

use super::collect::Collector;
use super::{Intent, MoveKind};
use crate::screen::affordance::{Affordance, AffordanceKind};
use crate::screen::forms::Sample;
use crate::screen::hazards;
use crate::screen::state::{self, Control, Surroundings};
use crate::screen::volatile::stable_form;

const UPLOAD_WEIGHT: f64 = 9.0;

impl Collector<'_> {
    pub(super) fn add_gestures(&mut self, controls: &[Control]) {
        for affordance in self.affordances {
            let Some(element) = self.tree.elements.get(affordance.element) else {
                continue;
            };
            let is_reachable = element.hittable || !self.found.is_covered;
            if element.enabled && is_reachable && !state::is_passing(self.tree, affordance.element)
            {
                let control = as_control(affordance.element, element, controls);
                self.add_gesture(affordance, &control);
            }
        }
        // On a device, a long press opens the context menu.
        for control in controls {
            let element = &self.tree.elements[control.index];
            if element.long_clickable && !element.editable && self.is_harmless(control.index) {
                self.add_move(control, MoveKind::RightTap, Intent::Other, 5.0);
            }
        }
    }

    fn add_gesture(&mut self, affordance: &Affordance, control: &Control) {
        let element = &self.tree.elements[control.index];
        // A tap moves the pointer too, so only a link, which a tap would follow, is hovered over for its own sake.
        let mut around = self.tree.ancestors(control.index).chain([control.index]);
        let is_tapped = around.any(|index| {
            let outer = &self.tree.elements[index];
            outer.is_control()
                && !["link", "generic", "text", "listitem"].contains(&outer.role.as_str())
        });
        let (kind, weight) = match &affordance.kind {
            AffordanceKind::HoverMenu | AffordanceKind::Hover if is_tapped => return,
            AffordanceKind::HoverMenu => (MoveKind::Hover, 11.0),
            AffordanceKind::Hover => (MoveKind::Hover, 4.5),
            AffordanceKind::DoubleTap => (MoveKind::DoubleTap, 8.0),
            AffordanceKind::RightTap if element.is_control() => (MoveKind::RightTap, 3.0),
            AffordanceKind::RightTap => (MoveKind::RightTap, 8.0),
            AffordanceKind::Drag { to } if self.is_harmless(*to) && !self.is_bin(*to) => {
                let weight = if element.is_control() { 3.5 } else { 7.0 };
                (MoveKind::Drag(*to), weight)
            }
            AffordanceKind::Upload { accept } => {
                self.add_upload(control, Sample::accepted_by(accept, element.name()));
                return;
            }
            AffordanceKind::Drag { .. } | AffordanceKind::ScriptedLink => return,
        };
        if kind != MoveKind::Hover && !self.is_harmless(control.index) {
            return;
        }
        let ancestors = self.tree.ancestors(control.index);
        let mut roles = ancestors.map(|ancestor| self.tree.elements[ancestor].role.as_str());
        let opens_navigation = affordance.kind == AffordanceKind::HoverMenu
            && roles.any(|role| role == "navigation" || role == "banner");
        let intent = if opens_navigation {
            Intent::Navigate
        } else {
            Intent::Other
        };
        let place = Surroundings {
            is_shared: control.within.is_shared || opens_navigation,
            ..control.within.clone()
        };
        let control = Control {
            within: place,
            ..control.clone()
        };
        self.add_move(&control, kind, intent, weight);
    }

    pub(super) fn add_upload(&mut self, control: &Control, sample: Option<&'static Sample>) {
        let Some(sample) = sample else {
            return;
        };
        let hazard = hazards::of_upload(self.tree, control);
        if let Some(factor) = self.allow_or_avoid(control.index, hazard) {
            let kind = MoveKind::Upload(sample);
            self.add_move(control, kind, Intent::Other, UPLOAD_WEIGHT * factor);
        }
    }

    fn is_bin(&self, index: usize) -> bool {
        let name = hazards::words(self.tree.elements[index].name());
        name.split(' ')
            .any(|word| ["bin", "archive", "archived", "deleted"].contains(&word))
    }

    /// Whether pressing on an element is safe: it names no harm, and no control that is avoided lies at its centre.
    fn is_harmless(&self, index: usize) -> bool {
        let Some(element) = self.tree.elements.get(index) else {
            return false;
        };
        let centre = element.bounds.center();
        let mut avoided = self.avoided_elements.iter();
        hazards::of_text(&format!("{} ; {}", element.name(), element.id)).is_none()
            && !avoided.any(|&control| self.tree.elements[control].bounds.contains(centre))
    }
}

/// Returns the control at an index, or makes one of a text that only listens for a gesture.
fn as_control(index: usize, element: &Element, controls: &[Control]) -> Control {
    if let Some(control) = controls.iter().find(|control| control.index == index) {
        return control.clone();
    }
    let name = if element.ticking {
        String::new()
    } else {
        stable_form(element.name())
    };
    Control {
        index,
        family: name.clone(),
        name,
        destination: None,
        within: Surroundings::default(),
    }
}

#[cfg(test)]
mod tests {
    use retap_store::Exploring;

    use super::*;
    use crate::fake::sketch;
    use crate::screen::moves::find;
    use crate::screen::state::Routes;

    fn kinds(lines: &str, kind: AffordanceKind) -> Vec<MoveKind> {
        let offered = [Affordance { element: 0, kind }];
        let found = find(
            &sketch("/", lines),
            &offered,
            &Routes::default(),
            &Exploring::default(),
        );
        found.moves.into_iter().map(|found| found.kind).collect()
    }

    #[test]
    fn a_text_that_listens_for_a_double_tap_gets_one_but_a_harmful_button_does_not() {
        assert_eq!(
            kinds("text Budget", AffordanceKind::DoubleTap),
            [MoveKind::DoubleTap]
        );
        assert!(kinds("button Delete", AffordanceKind::DoubleTap).is_empty());
    }

    #[test]
    fn a_message_gets_no_gesture() {
        assert!(kinds("alert Saved", AffordanceKind::Hover).is_empty());
    }

    #[test]
    fn nothing_is_dragged_to_the_trash() {
        let drag = || AffordanceKind::Drag { to: 1 };
        assert_eq!(kinds("text Card\ntext Done", drag()), [MoveKind::Drag(1)]);
        assert!(kinds("text Card\ntext Trash", drag()).is_empty());
    }
}
