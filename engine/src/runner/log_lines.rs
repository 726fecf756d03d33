//! Judges lines of a device's log against what a step expects.

use regress::Regex;
use retap_store::{Failure, FailureCode, LogPattern, Signal};

/// A [`LogPattern`] with its regular expression compiled.
pub struct LogMatcher<'a> {
    expected: &'a LogPattern,
    regex: Option<Regex>,
}

impl<'a> LogMatcher<'a> {
    pub fn new(expected: &'a LogPattern) -> Result<Self, Failure> {
        let regex = if expected.regex {
            Some(compile(&expected.pattern)?)
        } else {
            None
        };
        Ok(Self { expected, regex })
    }

    /// Says whether the signal is a line of the app's own that matches the pattern.
    pub fn accepts(&self, signal: &Signal) -> bool {
        let Signal::Log(line) = signal else {
            return false;
        };
        if line.foreign || line.tag != self.expected.tag {
            return false;
        }
        if let Some(level) = &self.expected.level
            && *level != line.level
        {
            return false;
        }
        match &self.regex {
            Some(regex) => regex.find(&line.text).is_some(),
            None => line.text.contains(&self.expected.pattern),
        }
    }

    /// Returns the failure of a step that saw no such line.
    pub fn failure(&self) -> Failure {
        let mut message = format!("the app logged no line tagged {}", self.expected.tag);
        if let Some(level) = &self.expected.level {
            message += &format!(" at level {level}");
        }
        message += &format!(" with {:?}", self.expected.pattern);
        Failure::new(FailureCode::AssertionFailed, message)
    }
}

fn compile(pattern: &str) -> Result<Regex, Failure> {
    Regex::new(pattern).map_err(|error| {
        let message = format!("{pattern:?} is no regular expression: {error}");
        Failure::new(FailureCode::AssertionFailed, message)
    })
}

#[cfg(test)]
mod tests {
    use retap_store::LogLine;

    use super::*;

    #[test]
    fn a_line_must_be_the_apps_own_with_that_tag_and_exactly_that_level() {
        let expected = LogPattern {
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
            LogMatcher::new(&expected)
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
