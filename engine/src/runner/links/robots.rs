//! robots.txt, as RFC 9309 defines it.

use url::{Position, Url};

use crate::screen::page::decoded;

const AGENT: &str = "retap";

/// The rules that apply to retap.
#[derive(Debug, Default)]
pub struct Robots {
    /// Each pattern, and whether it allows.
    rules: Vec<(String, bool)>,
}

impl Robots {
    pub fn parse(text: &str) -> Self {
        let (mut own, mut general): (Option<Vec<_>>, Vec<_>) = (None, Vec::new());
        let (mut agents, mut has_rules): (Vec<String>, bool) = (Vec::new(), false);
        for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
            let Some((key, value)) = line.split('#').next().and_then(|line| line.split_once(':'))
            else {
                continue;
            };
            let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
            if key == "user-agent" {
                if std::mem::take(&mut has_rules) {
                    agents.clear();
                }
                agents.push(
                    value
                        .split('/')
                        .next()
                        .unwrap_or(value)
                        .to_ascii_lowercase(),
                );
            } else if key == "allow" || key == "disallow" {
                has_rules = true;
                let rule = (!value.is_empty()).then(|| (decoded(value), key == "allow"));
                if agents.iter().any(|agent| agent == AGENT) {
                    own.get_or_insert_default().extend(rule);
                } else if agents.iter().any(|agent| agent == "*") {
                    general.extend(rule);
                }
            }
        }
        Self {
            rules: own.unwrap_or(general),
        }
    }

    /// The longest pattern that matches decides; of two as long, the one that allows.
    pub fn allows(&self, url: &Url) -> bool {
        let path = decoded(&url[Position::BeforePath..Position::AfterQuery]);
        let matching = self
            .rules
            .iter()
            .filter(|(pattern, _)| matches(pattern, &path));
        matching
            .map(|(pattern, allows)| (pattern.len(), *allows))
            .max()
            .is_none_or(|(_, allows)| allows)
    }
}

fn matches(pattern: &str, path: &str) -> bool {
    let (pattern, is_anchored) = pattern
        .strip_suffix('$')
        .map_or((pattern, false), |pattern| (pattern, true));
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
