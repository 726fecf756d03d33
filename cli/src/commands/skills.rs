//! The skills that teach a coding agent to use retap, and where each agent looks for them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use retap_store::{Error, FailureCode, Project, Result, files};
use serde::Serialize;

use crate::terminal::output::{Present, Terminal, Tone};
use crate::terminal::{question, selector};

struct Skill {
    /// Its folder, and the `name` in its SKILL.md.
    name: &'static str,
    /// Paths in its folder, with their text.
    files: &'static [(&'static str, &'static str)],
}

const SKILLS: &[Skill] = &[
    Skill {
        name: "retap",
        files: &[("SKILL.md", include_str!("../../skills/retap/SKILL.md"))],
    },
    Skill {
        name: "retap-journey-brief",
        files: &[(
            "SKILL.md",
            include_str!("../../skills/retap-journey-brief/SKILL.md"),
        )],
    },
    Skill {
        name: "retap-journey-generator",
        files: &[(
            "SKILL.md",
            include_str!("../../skills/retap-journey-generator/SKILL.md"),
        )],
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    Claude,
    Codex,
    Cursor,
    Droid,
    Other,
}

impl Agent {
    fn folder(self) -> &'static str {
        match self {
            Self::Claude => ".claude/skills",
            Self::Codex | Self::Other => ".agents/skills",
            Self::Cursor => ".cursor/skills",
            Self::Droid => ".factory/skills",
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    agents: Vec<Agent>,
    /// The folder of each skill.
    paths: Vec<PathBuf>,
    dry_run: bool,
}

/// Writes every skill for these agents, in the project or in the user's home. If no agent is
/// given, it asks which.
pub fn install(
    project: &Project,
    agents: Vec<Agent>,
    global: bool,
    dry_run: bool,
) -> Result<Installed> {
    let mut agents = if agents.is_empty() { ask()? } else { agents };
    agents.sort();
    agents.dedup();
    let root = if global {
        home_dir()?
    } else {
        project.dir.clone()
    };
    let mut paths = Vec::new();
    for agent in &agents {
        for skill in SKILLS {
            let folder = root.join(agent.folder()).join(skill.name);
            // Some agents share a folder.
            if paths.contains(&folder) {
                continue;
            }
            if !dry_run {
                skill.write(&folder)?;
            }
            paths.push(folder);
        }
    }
    Ok(Installed {
        agents,
        paths,
        dry_run,
    })
}

impl Skill {
    fn write(&self, folder: &Path) -> Result<()> {
        for (path, text) in self.files {
            files::write_atomically(&folder.join(path), text.as_bytes())?;
        }
        Ok(())
    }
}

fn home_dir() -> Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| {
        let message = "there is no home folder to install skills in";
        Error::environment(FailureCode::NoHome, message).hint("set HOME")
    })
}

fn ask() -> Result<Vec<Agent>> {
    if !selector::is_interactive() {
        return Err(no_agent_chosen());
    }
    let mut prompt = Terminal::default();
    for (number, agent) in (1..).zip(Agent::value_variants()) {
        let name = format!("{agent:?}").to_lowercase();
        prompt.line(format_args!("  {number}. {name:<7} {}", agent.folder()));
    }
    prompt.plain("Install retap's skills for which? (numbers or names, as in 1,3) ");
    io::stderr().write_all(prompt.text.as_bytes()).ok();

    let answer = question::read_line().unwrap_or_default();
    match agents_in(&answer) {
        Some(agents) if !agents.is_empty() => Ok(agents),
        _ => Err(no_agent_chosen()),
    }
}

fn no_agent_chosen() -> Error {
    Error::input(FailureCode::NoAgentsSelected, "no agent was chosen")
        .hint("name one or more, as in `retap init --agent claude,codex,cursor,droid,other`")
}

/// Returns `None` if any word of the answer is not an agent.
fn agents_in(answer: &str) -> Option<Vec<Agent>> {
    let words = answer.split([',', ' ']).filter(|word| !word.is_empty());
    words.map(parse_agent).collect()
}

/// Parses an agent's name, or its number in the menu.
fn parse_agent(word: &str) -> Option<Agent> {
    if let Ok(number) = word.parse::<usize>() {
        let index = number.checked_sub(1)?;
        return Agent::value_variants().get(index).copied();
    }
    let ignore_case = true;
    Agent::from_str(word, ignore_case).ok()
}

impl Present for Installed {
    fn present(&self, out: &mut Terminal) {
        let verb = if self.dry_run {
            "would install "
        } else {
            "installed "
        };
        for path in &self.paths {
            out.styled(Tone::Good, verb).line(path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manual::examples::{assert_parses, commands_in};

    #[test]
    fn every_command_in_a_skill_parses() {
        for skill in SKILLS {
            let commands: Vec<String> = skill
                .files
                .iter()
                .flat_map(|(_, text)| commands_in(text, true))
                .collect();
            assert!(
                commands.len() >= 3,
                "{} shows only {commands:?}",
                skill.name
            );
            for command in commands {
                assert_parses(&command, skill.name);
            }
        }
    }

    #[test]
    fn every_skill_opens_with_its_name_and_a_description() {
        for skill in SKILLS {
            let (_, text) = skill
                .files
                .iter()
                .find(|(path, _)| *path == "SKILL.md")
                .unwrap();
            assert!(
                text.starts_with(&format!("---\nname: {}\ndescription: ", skill.name)),
                "{}",
                skill.name
            );
        }
    }

    #[test]
    fn an_answer_names_agents_by_number_or_name() {
        assert_eq!(
            agents_in("1, Cursor 5"),
            Some(vec![Agent::Claude, Agent::Cursor, Agent::Other])
        );
        assert_eq!(agents_in("1,0"), None);
        assert_eq!(agents_in("emacs"), None);
    }
}
