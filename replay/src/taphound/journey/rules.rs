//! The rules that a Journey must satisfy beyond its shape.
//!
//! Each error message starts with the place in the file that it is about.

use retap_engine::runner::log_lines::LogMatcher;
use retap_store::LayoutLocator;

use super::{
    Bridge, Condition, Expect, ExternalStep, Journey, JourneyAction, JourneyStep, ReplayMode,
    canonical, compile,
};

const MAX_SWIPES: u32 = 30;
const LOGCAT_LEVELS: [&str; 7] = ["V", "D", "I", "W", "E", "F", "A"];

/// Keys and values that only a later Journey format has.
const LATER_FEATURES: &[&str] = &[
    "absent",
    "anchor",
    "checkpoints",
    "clickable",
    "combine",
    "enabled",
    "logcatEvent",
    "markerId",
    "matchBy",
    "regex",
    "touchPolicy",
    "until",
];

fn require(holds: bool, message: &str) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(message.to_owned())
    }
}

/// Returns the feature of a later format that a parse error is about, if there is one.
pub(super) fn later_feature(parse_error: &str) -> Option<&'static str> {
    // The error reads "unknown field `name`" or "unknown variant `name`".
    let (_, rest) = parse_error.split_once("unknown ")?;
    let name = rest.split('`').nth(1)?;
    LATER_FEATURES
        .iter()
        .copied()
        .find(|feature| *feature == name)
}

impl Journey {
    pub(super) fn check(&mut self) -> Result<(), String> {
        let role = match (self.version, self.devices.as_deref()) {
            (1, None) => None,
            (2, Some([only])) => Some(&only.role),
            (1, Some(_)) => return Err("devices: only version 2 has them".into()),
            (2, _) => {
                return Err(
                    "devices: retap replays a version 2 Journey that has exactly one".into(),
                );
            }
            (other, _) => return Err(format!("version: it must be 1 or 2, not {other}")),
        };
        for (index, step) in self.steps.iter().enumerate() {
            if step.device.is_some() && step.device.as_ref() != role {
                return Err(format!("steps[{index}].device: `devices` has no such role"));
            }
        }
        JourneyStep::check_all(&mut self.steps)
    }
}

impl JourneyStep {
    /// Checks a file's `steps`, and fills in the default `replayMode` of each bridge.
    pub fn check_all(steps: &mut [Self]) -> Result<(), String> {
        require(!steps.is_empty(), "steps: there must be at least one")?;
        for (index, step) in steps.iter_mut().enumerate() {
            step.check()
                .map_err(|cause| format!("steps[{index}]: {cause}"))?;
        }
        Ok(())
    }

    fn check(&mut self) -> Result<(), String> {
        if let JourneyAction::Bridge(bridge) = &self.action {
            let mode = *self.replay_mode.get_or_insert(ReplayMode::Manual);
            require(
                mode == ReplayMode::Manual || bridge.is_scripted(),
                "replayMode `auto` needs `flow` or `externalSteps`",
            )?;
        }
        self.action.check()?;
        if let Some(expect) = &self.expect {
            expect.check()?;
        }
        Ok(())
    }
}

impl JourneyAction {
    pub fn check(&self) -> Result<(), String> {
        for locator in self.locators() {
            check_locator(locator)?;
        }
        if let Some(label) = self.fallback_label() {
            require(
                is_fallback_label(label),
                "a fallback's label is `#` and a number",
            )?;
        }
        match self {
            Self::InputText { text } => require(!text.is_empty(), "the text is empty"),
            Self::Swipe {
                distance_percent, ..
            } => check_distance(*distance_percent),
            Self::ScrollTo {
                distance_percent,
                max_swipes,
                ..
            } => {
                check_distance(*distance_percent)?;
                require(
                    (1..=MAX_SWIPES).contains(max_swipes),
                    &format!("maxSwipes must be from 1 to {MAX_SWIPES}"),
                )
            }
            Self::Bridge(bridge) => bridge.check(),
            _ => Ok(()),
        }
    }
}

fn is_fallback_label(label: &str) -> bool {
    let Some(number) = label.strip_prefix('#') else {
        return false;
    };
    !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
}

fn check_distance(distance: f64) -> Result<(), String> {
    require(
        distance > 0.0 && distance <= 1.0,
        "distancePercent must be above 0 and at most 1",
    )
}

impl Bridge {
    /// Returns whether the bridge says what to do in the other app.
    fn is_scripted(&self) -> bool {
        self.flow.is_some() || self.external_steps.is_some()
    }

    fn check(&self) -> Result<(), String> {
        require(
            self.flow.is_none() || self.external_steps.is_none(),
            "`flow` and `externalSteps` exclude each other",
        )?;
        require(
            !self.is_scripted() || self.escaped_package_name.is_some(),
            "`escapedPackageName` is missing",
        )?;
        for (index, step) in self.external_steps.iter().flatten().enumerate() {
            step.check()
                .map_err(|cause| format!("externalSteps[{index}]: {cause}"))?;
        }
        Ok(())
    }
}

impl ExternalStep {
    pub fn check(&self) -> Result<(), String> {
        require(!self.action.is_bridge(), "a bridge cannot hold another")?;
        require(
            self.action.fallback_label().is_none(),
            "it cannot have a fallback",
        )?;
        if let Some(target) = self.action.locators().first() {
            check_external_locator(target)?;
        }
        if let Some(expect) = &self.expect
            && let Condition::Element { locator } = &expect.condition
        {
            check_external_locator(locator)?;
        }
        self.action.check()?;
        if let Some(expect) = &self.expect {
            expect.check()?;
        }
        Ok(())
    }
}

fn check_external_locator(locator: &LayoutLocator) -> Result<(), String> {
    require(
        locator.resource_id.is_some() || locator.evidence.is_some(),
        "a locator in another app needs `resourceId` or `evidence`",
    )
}

impl Expect {
    pub fn check(&self) -> Result<(), String> {
        match &self.condition {
            Condition::Activity { .. } => Ok(()),
            Condition::Element { locator } => check_locator(locator),
            Condition::Logcat {
                tag,
                level,
                pattern,
                matching,
            } => {
                if let Some(level) = level {
                    require(
                        LOGCAT_LEVELS.contains(&level.as_str()),
                        "a logcat level is one of V D I W E F A",
                    )?;
                }
                require(!pattern.is_empty(), "the logcat pattern is empty")?;
                let log_pattern = compile::log_pattern(tag, level, pattern, *matching);
                LogMatcher::new(&log_pattern).map_err(|error| error.message)?;
                Ok(())
            }
        }
    }
}

fn check_locator(locator: &LayoutLocator) -> Result<(), String> {
    let names_something = locator.resource_id.is_some()
        || locator.text.is_some()
        || locator.content_description.is_some();
    require(
        names_something,
        "a locator needs `resourceId`, `text` or `contentDescription`",
    )?;
    if let Some(evidence) = &locator.evidence {
        require(
            locator.index.is_some(),
            "a locator with `evidence` needs `index`",
        )?;
        require(
            evidence.version == 1 && canonical::is_sha256(&evidence.semantic_sha256),
            "evidence is version 1 and a SHA-256",
        )?;
    }
    if let Some(within) = &locator.within {
        check_locator(within)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(mut step: Value) -> retap_store::Result<Journey> {
        step["activity"] = json!({"before": "a.Main", "after": "a.Main"});
        Journey::parse(
            "j.json".as_ref(),
            &json!({"version": 1, "name": " J ", "steps": [step]}).to_string(),
        )
    }

    #[test]
    fn a_journey_is_hashed_trimmed_and_with_its_defaults() {
        let journey =
            parse(json!({"action": "swipe", "locator": {"text": " a "}, "direction": "up"}))
                .unwrap();
        let expected = r#"{"name":"J","steps":[{"action":"swipe","activity":{"after":"a.Main","before":"a.Main"},"direction":"up","distancePercent":0.6,"durationMs":300,"locator":{"text":"a"}}],"version":1}"#;
        assert_eq!(canonical::text(&journey), expected);
    }

    #[test]
    fn each_broken_rule_is_named_with_its_step() {
        let id = json!({"resourceId": "x"});
        let bridge = |more: Value| {
            let mut step = json!({"action": "bridge", "scenario": "custom", "description": "d", "triggerLocator": id, "returnTimeoutMs": 1});
            step.as_object_mut()
                .unwrap()
                .extend(more.as_object().unwrap().clone());
            step
        };
        let logcat = |pattern, level| json!({"type": "logcat", "tag": "T", "level": level, "pattern": pattern, "match": "regex", "timeoutMs": 1});
        let by_text =
            json!([{"action": "click", "locator": {"text": "OK"}, "expectedActivity": "a.B"}]);
        let cases = [
            (
                json!({"action": "back", "locator": id}),
                "unknown field `locator`",
            ),
            (
                json!({"action": "click", "locator": {"index": 0}}),
                "needs `resourceId`",
            ),
            (
                json!({"action": "click", "locator": {"text": "a", "within": {}}}),
                "needs `resourceId`",
            ),
            (
                json!({"action": "click", "locator": {"text": "  "}}),
                "the text is empty",
            ),
            (
                json!({"action": "click", "locator": {"text": "a", "evidence": {"version": 1, "semanticSha256": ""}}}),
                "needs `index`",
            ),
            (
                json!({"action": "click", "locator": id, "fallback": {"type": "annotatedLabel", "label": "7"}}),
                "`#` and a number",
            ),
            (
                json!({"action": "longClick", "locator": id, "durationMs": 0}),
                "nonzero",
            ),
            (
                json!({"action": "swipe", "locator": id, "direction": "up", "distancePercent": 60}),
                "at most 1",
            ),
            (
                json!({"action": "scrollTo", "locator": id, "container": id, "direction": "up", "maxSwipes": 31}),
                "1 to 30",
            ),
            (
                json!({"action": "wait", "expect": logcat("(", "I")}),
                "no regular expression",
            ),
            (
                json!({"action": "wait", "expect": logcat("a", "info")}),
                "V D I W E F A",
            ),
            (
                json!({"action": "wait", "expect": {"type": "activity", "value": "Main", "timeoutMs": 1}}),
                "not a whole name",
            ),
            (
                json!({"action": "wait", "device": "second"}),
                "no such role",
            ),
            (bridge(json!({"replayMode": "auto"})), "needs `flow`"),
            (
                bridge(json!({"flow": "camera/photo-capture"})),
                "`escapedPackageName` is missing",
            ),
            (
                bridge(json!({"escapedPackageName": "a.b", "externalSteps": by_text})),
                "externalSteps[0]: a locator in another app",
            ),
        ];
        for (step, expected) in cases {
            let message = parse(step).unwrap_err().message;
            assert!(
                message.starts_with("j.json: steps[0]") && message.contains(expected),
                "{message}"
            );
        }
    }
}
