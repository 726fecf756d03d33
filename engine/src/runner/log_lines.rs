//! Judges lines of a device's log against what a step expects.

use retap_store::{Failure, FailureCode, LogPattern, Signal};

pub struct LogMatcher<'a> {
    wanted: &'a LogPattern,
    regex: Option<regress::Regex>,
}

impl<'a> LogMatcher<'a> {
    pub fn new(wanted: &'a LogPattern) -> Result<Self, Failure> {
        let regex = wanted
            .regex
            .then(|| regress::Regex::new(&wanted.pattern))
            .transpose()
            .map_err(|error| {
                Failure::new(
                    FailureCode::AssertionFailed,
                    format!("{:?} is no regular expression: {error}", wanted.pattern),
                )
            })?;
        Ok(Self { wanted, regex })
    }

    pub fn accepts(&self, signal: &Signal) -> bool {
        let Signal::Log(line) = signal else {
            return false;
        };
        !line.foreign
            && line.tag == self.wanted.tag
            && self
                .wanted
                .level
                .as_ref()
                .is_none_or(|level| *level == line.level)
            && match &self.regex {
                Some(regex) => regex.find(&line.text).is_some(),
                None => line.text.contains(&self.wanted.pattern),
            }
    }

    pub fn failure(&self) -> Failure {
        let LogPattern {
            tag,
            level,
            pattern,
            ..
        } = self.wanted;
        let level = level
            .as_ref()
            .map(|level| format!(" at level {level}"))
            .unwrap_or_default();
        Failure::new(
            FailureCode::AssertionFailed,
            format!("the app logged no line tagged {tag}{level} with {pattern:?}"),
        )
    }
}

#[cfg(test)]
mod tests {
    use retap_store::LogLine;

    use super::*;

    #[test]
    fn a_line_must_be_the_apps_own_with_that_tag_and_exactly_that_level() {
        let wanted = LogPattern {
            tag: "Cart".into(),
            level: Some("I".into()),
            pattern: r"total=(?!0)\d".into(),
            regex: true,
        };
        let line = LogLine {
            tag: "Cart".into(),
            level: "I".into(),
            text: "new total=3".into(),
            ..LogLine::default()
        };
        let accepts = |line: LogLine| {
            LogMatcher::new(&wanted)
                .unwrap()
                .accepts(&Signal::Log(line))
        };
        assert!(accepts(line.clone()));
        assert!(!accepts(LogLine {
            text: "new total=0".into(),
            ..line.clone()
        }));
        assert!(!accepts(LogLine {
            level: "E".into(),
            ..line.clone()
        }));
        assert!(!accepts(LogLine {
            tag: "CartView".into(),
            ..line.clone()
        }));
        assert!(!accepts(LogLine {
            foreign: true,
            ..line
        }));
    }
}
