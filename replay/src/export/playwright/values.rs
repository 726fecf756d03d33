//! The values that a run's variables had, with which its steps can be matched against its screens.

use std::collections::BTreeMap;

use retap_store::{EventKind, Locator, StepSpan, variable_marker};
use serde_json::Value;

#[derive(Default)]
pub(super) struct Values(BTreeMap<String, String>);

impl Values {
    /// Takes in the variables that a step set.
    pub fn update(&mut self, span: &StepSpan<'_>) {
        for event in span.events {
            if let EventKind::Variable { name, value } = &event.kind {
                self.0.insert(variable_marker(name), value.clone());
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.0.values()
    }

    /// Puts the values in place of their markers.
    pub fn fill(&self, text: &str) -> String {
        let mut filled = text.to_owned();
        for (marker, value) in &self.0 {
            filled = filled.replace(marker, value);
        }
        filled
    }

    pub fn fill_locator(&self, locator: &Locator) -> Locator {
        let mut json = serde_json::to_value(locator).unwrap_or_default();
        self.fill_json(&mut json);
        serde_json::from_value(json).unwrap_or_else(|_| locator.clone())
    }

    fn fill_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.fill(text),
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| self.fill_json(member)),
            _ => {}
        }
    }
}
