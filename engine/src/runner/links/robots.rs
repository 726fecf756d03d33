//! Parses and applies robots.txt, as RFC 9309 defines it.

use url::{Position, Url};

use crate::screen::page::decoded;

const AGENT: &str = "retap";

/// The rules that apply to retap.
#[derive(Debug, Default)]
pub struct Robots {
    rules: Vec<Rule>,
}

#[derive(Debug)]
struct Rule {
    pattern: String,
    allows: bool,
}

impl Robots {
    /// Takes the groups that name retap or, if there are none, the groups for `*`.
    pub fn parse(text: &str) -> Self {
        let mut own_rules: Option<Vec<Rule>> = None;
        let mut general_rules = Vec::new();
        let mut group_agents: Vec<String> = Vec::new();
        let mut group_has_rules = false;
        for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
            let Some((key, value)) = key_and_value(line) else {
                continue;
            };
            if key == "user-agent" {
                // An agent that follows a rule starts a new group.
                if group_has_rules {
                    group_agents.clear();
                    group_has_rules = false;
                }
                let without_version = value.split('/').next().unwrap_or(value);
                group_agents.push(without_version.to_ascii_lowercase());
            } else if key == "allow" || key == "disallow" {
                group_has_rules = true;
                let rules = if group_agents.iter().any(|agent| agent == AGENT) {
                    own_rules.get_or_insert_default()
                } else if group_agents.iter().any(|agent| agent == "*") {
                    &mut general_rules
                } else {
                    continue;
                };
                if !value.is_empty() {
                    rules.push(Rule {
                        pattern: decoded(value),
                        allows: key == "allow",
                    });
                }
            }
        }
        Self {
            rules: own_rules.unwrap_or(general_rules),
        }
    }

    /// Says whether retap may request the URL.
    ///
    /// The longest pattern that matches decides. Of two that are as long, the one that allows wins.
    pub fn allows(&self, url: &Url) -> bool {
        let path = decoded(&url[Position::BeforePath..Position::AfterQuery]);
        let deciding_rule = self
            .rules
            .iter()
            .filter(|rule| matches(&rule.pattern, &path))
            .max_by_key(|rule| (rule.pattern.len(), rule.allows));
        deciding_rule.is_none_or(|rule| rule.allows)
    }
}

/// Splits a line, without its comment, into a lowercase key and a value.
fn key_and_value(line: &str) -> Option<(String, &str)> {
    let without_comment = line.split('#').next()?;
    let (key, value) = without_comment.split_once(':')?;
    Some((key.trim().to_ascii_lowercase(), value.trim()))
}

/// Matches a pattern against the start of a path. `*` is any text, and a final `$` is the end.
fn matches(pattern: &str, path: &str) -> bool {
    let is_anchored = pattern.ends_with('$');
    let pattern = pattern.strip_suffix('$').unwrap_or(pattern);
    let mut parts = pattern.split('*');
    let Some(mut rest) = path.strip_prefix(parts.next().unwrap_or("")) else {
        return false;
    };
    let Some(last) = parts.next_back() else {
        return !is_anchored || rest.is_empty();
    };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            return false;
        };
        rest = after;
    }
    if is_anchored {
        rest.ends_with(last)
    } else {
        rest.contains(last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(robots: &str, path: &str) -> bool {
        Robots::parse(robots).allows(&Url::parse(&format!("http://app.test{path}")).unwrap())
    }

    #[test]
    fn the_longest_rule_decides() {
        let robots = "\u{feff}User-Agent: *\r\nDisallow: /private # staff\r\n\r\nAllow: /private/open\r\nDisallow: /*.pdf$\r\nDisallow: /café";
        for path in ["/", "/private/open/1", "/a.pdf?page=2"] {
            assert!(allows(robots, path), "{path}");
        }
        for path in ["/private", "/private/1", "/docs/a.pdf", "/caf%C3%A9"] {
            assert!(!allows(robots, path), "{path}");
        }
    }

    #[test]
    fn a_group_for_retap_replaces_the_general_one_and_others_do_not_apply() {
        assert!(allows(
            "User-agent: *\nDisallow: /\nUser-agent: other\nUser-agent: Retap\nDisallow:",
            "/a"
        ));
        assert!(allows(
            "User-agent: other\nDisallow: /\nUser-agent: *\nDisallow: /b",
            "/a"
        ));
    }
}
