//! What a Journey must satisfy beyond its shape. Each complaint starts with the place it is about.

use retap_engine::runner::log_lines::LogMatcher;
use retap_store::LayoutLocator;

use super::{
    Bridge, Condition, Expect, ExternalStep, Journey, JourneyAction, JourneyStep, ReplayMode,
    compile,
};

const MAX_SWIPES: u32 = 30;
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

type Checked = Result<(), String>;

fn require(holds: bool, complaint: &str) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(complaint.to_owned())
    }
}

/// The feature of a later format that made the parser complain, if that is why it did.
pub(super) fn later_feature(complaint: &str) -> Option<&'static str> {
    let unknown = complaint.split_once("unknown ")?.1.split('`').nth(1)?;
    LATER_FEATURES
        .iter()
        .copied()
        .find(|feature| *feature == unknown)
}

impl Journey {
    pub(super) fn check(&mut self) -> Checked {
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
        if let Some(index) = self
            .steps
            .iter()
            .position(|step| step.device.is_some() && step.device.as_ref() != role)
        {
            return Err(format!("steps[{index}].device: `devices` has no such role"));
        }
        JourneyStep::check_all(&mut self.steps)
    }
}

impl JourneyStep {
    /// Checks a file's `steps`, and fills in the default that depends on a step's action.
    pub fn check_all(steps: &mut [Self]) -> Checked {
        require(!steps.is_empty(), "steps: there must be at least one")?;
        steps.iter_mut().enumerate().try_for_each(|(index, step)| {
            step.check().map_err(|it| format!("steps[{index}]: {it}"))
        })
    }

    fn check(&mut self) -> Checked {
        if let JourneyAction::Bridge(bridge) = &self.deed {
            let is_manual =
                *self.replay_mode.get_or_insert(ReplayMode::Manual) == ReplayMode::Manual;
            require(
                is_manual || bridge.is_scripted(),
                "replayMode `auto` needs `flow` or `externalSteps`",
            )?;
        }
        self.deed.check()?;
        self.expect.iter().try_for_each(Expect::check)
    }
}

impl JourneyAction {
    pub fn check(&self) -> Checked {
        self.locators().into_iter().try_for_each(check_locator)?;
        let is_label = |label: &str| {
            label
                .strip_prefix('#')
                .is_some_and(|it| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit()))
        };
        require(
            self.fallback_label().is_none_or(is_label),
            "a fallback's label is `#` and a number",
        )?;
        if let Self::Swipe {
            distance_percent, ..
        }
        | Self::ScrollTo {
            distance_percent, ..
        } = self
        {
            require(
                *distance_percent > 0.0 && *distance_percent <= 1.0,
                "distancePercent must be above 0 and at most 1",
            )?;
        }
        match self {
            Self::InputText { text } => require(!text.is_empty(), "the text is empty"),
            Self::ScrollTo { max_swipes, .. } => require(
                (1..=MAX_SWIPES).contains(max_swipes),
                &format!("maxSwipes must be from 1 to {MAX_SWIPES}"),
            ),
            Self::Bridge(bridge) => bridge.check(),
            _ => Ok(()),
        }
    }
}

impl Bridge {
    fn is_scripted(&self) -> bool {
        self.flow.is_some() || self.external_steps.is_some()
    }

    fn check(&self) -> Checked {
        require(
            self.flow.is_none() || self.external_steps.is_none(),
            "`flow` and `externalSteps` exclude each other",
        )?;
        require(
            !self.is_scripted() || self.escaped_package_name.is_some(),
            "`escapedPackageName` is missing",
        )?;
        let mut steps = self.external_steps.iter().flatten().enumerate();
        steps.try_for_each(|(index, step)| {
            step.check()
                .map_err(|it| format!("externalSteps[{index}]: {it}"))
        })
    }
}

impl ExternalStep {
    pub fn check(&self) -> Checked {
        require(
            !matches!(self.deed, JourneyAction::Bridge(_)),
            "a bridge cannot hold another",
        )?;
        require(
            self.deed.fallback_label().is_none(),
            "it cannot have a fallback",
        )?;
        let expected = self
            .expect
            .iter()
            .filter_map(|expect| match &expect.condition {
                Condition::Element { locator } => Some(locator),
                _ => None,
            });
        let mut locators = self.deed.locators().into_iter().take(1).chain(expected);
        let is_pinned =
            |locator: &LayoutLocator| locator.resource_id.is_some() || locator.evidence.is_some();
        require(
            locators.all(is_pinned),
            "a locator in another app needs `resourceId` or `evidence`",
        )?;
        self.deed.check()?;
        self.expect.iter().try_for_each(Expect::check)
    }
}

impl Expect {
    pub fn check(&self) -> Checked {
        match &self.condition {
            Condition::Activity { .. } => Ok(()),
            Condition::Element { locator } => check_locator(locator),
            Condition::Logcat {
                tag,
                level,
                pattern,
                matching,
            } => {
                let is_level = |level: &str| ["V", "D", "I", "W", "E", "F", "A"].contains(&level);
                require(
                    level.as_deref().is_none_or(is_level),
                    "a logcat level is one of V D I W E F A",
                )?;
                require(!pattern.is_empty(), "the logcat pattern is empty")?;
                LogMatcher::new(&compile::log_pattern(tag, level, pattern, *matching))
                    .map(drop)
                    .map_err(|it| it.message)
            }
        }
    }
}

fn check_locator(locator: &LayoutLocator) -> Checked {
    let names_something = locator.resource_id.is_some()
        || locator.text.is_some()
        || locator.content_description.is_some();
    require(
        names_something,
        "a locator needs `resourceId`, `text` or `contentDescription`",
    )?;
    if let Some(evidence) = &locator.evidence {
        let is_digest = |hex: &str| {
            hex.len() == 64
                && hex
                    .bytes()
                    .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        };
        require(
            locator.index.is_some(),
            "a locator with `evidence` needs `index`",
        )?;
        require(
            evidence.version == 1 && is_digest(&evidence.semantic_sha256),
            "evidence is version 1 and a SHA-256",
        )?;
    }
    locator.within.as_deref().map_or(Ok(()), check_locator)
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
        assert_eq!(super::super::canonical::text(&journey), expected);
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
