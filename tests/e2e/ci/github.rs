//! Runs a job's steps as GitHub's runner does. Shell steps really run, and other people's Actions are imitated.
//!
//! Artifacts are folders under `artifacts/` and caches under `caches/`. `gh` and `sudo` only note their arguments.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use retap_tests::{Outcome, Sandbox, binary, repository};
use saphyr_parser::{Event, Parser};
use serde_json::{Value, json};

use crate::stand_ins::{script, variable};

/// The values that expressions can name, such as `inputs.url`.
type Names = HashMap<String, String>;

fn parse_yaml(text: &str) -> Value {
    next_value(&mut Parser::new_from_str(text).map(|event| event.unwrap().0)).unwrap()
}

fn next_value<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Option<Value> {
    match events.next()? {
        Event::Scalar(text, ..) => Some(text.into()),
        Event::SequenceStart(..) => Some(std::iter::from_fn(|| next_value(events)).collect()),
        Event::MappingStart(..) => {
            let entry = || {
                Some((
                    next_value(events)?.as_str()?.to_owned(),
                    next_value(events)?,
                ))
            };
            Some(std::iter::from_fn(entry).collect())
        }
        Event::StreamStart | Event::DocumentStart(_) => next_value(events),
        _ => None,
    }
}

/// Evaluates a name, or comparisons with literals that are joined by `&&` and `||`.
fn evaluate(names: &Names, expression: &str) -> String {
    let value_of = |name: &str| names.get(name).cloned().unwrap_or_default();
    let expression = expression.trim();
    if !expression.contains(' ') {
        return value_of(expression);
    }
    let holds = |comparison: &str| {
        let [name, operator, literal] = comparison.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{comparison}")
        };
        (value_of(name) == literal.trim_matches('\'')) == (operator == "==")
    };
    let mut alternatives = expression.split(" || ");
    alternatives
        .any(|all| all.split(" && ").all(holds))
        .to_string()
}

fn fill(names: &Names, template: &Value) -> String {
    let mut parts = template.as_str().unwrap_or_default().split("${{");
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (expression, rest) = part.split_once("}}").unwrap();
        text += &(evaluate(names, expression) + rest);
    }
    text
}

fn fill_all(names: &Names, mapping: &Value) -> Names {
    let entries = mapping.as_object().into_iter().flatten();
    entries
        .map(|(name, value)| (name.clone(), fill(names, value)))
        .collect()
}

/// One job of a pull request, on a fresh machine.
pub struct Job<'a> {
    sandbox: &'a Sandbox,
    temp: PathBuf,
    /// The `github`, `runner` and `matrix` contexts.
    names: Names,
    environment: Names,
    /// Those of the Action's latest use.
    pub outputs: Names,
    /// The exit code of the last step that ran, and what all have printed.
    pub outcome: Outcome,
}

impl<'a> Job<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        // A runner's folders have the same paths in every job, and are empty.
        let temp = sandbox.path("../runner");
        fs::remove_dir_all(&temp).ok();
        fs::create_dir(&temp).unwrap();
        let gh = r#"case "$*" in *--jq*) cat comment-id 2>/dev/null || true ;; *) echo "$*" >>gh.log; echo 41 >comment-id ;; esac"#;
        let tools = script(sandbox, "../tools/gh", gh).with_file_name("");
        script(
            sandbox,
            "../tools/sudo",
            r#"echo "$*" >>sudo.log; [ "$1" != tee ] || cat >/dev/null"#,
        );
        script(sandbox, "../tools/rustc", "echo rustc 1.97.1");
        script(
            sandbox,
            "../tools/cargo",
            &cargo(&sandbox.path("cargo.log")),
        );
        let environment = [
            (
                "PATH",
                format!("{}:{}", tools.display(), variable(sandbox, "PATH")),
            ),
            ("GITHUB_SERVER_URL", "https://github.test".into()),
            ("GITHUB_REPOSITORY", "a/b".into()),
            ("GITHUB_RUN_ID", "1".into()),
            ("GITHUB_ACTION_PATH", repository("").display().to_string()),
            ("GITHUB_STEP_SUMMARY", format!("{}/summary", temp.display())),
            ("RUNNER_TEMP", temp.display().to_string()),
            ("RETAP_HOME", format!("{}/home", temp.display())),
        ];
        let job = Self {
            sandbox,
            temp: temp.clone(),
            names: Names::new(),
            environment: environment.map(|(name, value)| (name.into(), value)).into(),
            outputs: Names::new(),
            outcome: Outcome {
                code: Some(0),
                stdout: String::new(),
                stderr: String::new(),
            },
        };
        job.with("runner.temp", temp.to_str().unwrap())
            .with("github.event.pull_request.number", "7")
    }

    /// Gives a value to a name such as `matrix.shard`.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.names.insert(name.into(), value.into());
        self
    }

    /// Sets a variable of the runner.
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    /// Runs the Action alone, with the binary under test.
    pub fn run_action(mut self, inputs: &[(&str, &str)]) -> Self {
        let mut with = json!({"retap-path": binary()});
        for (name, value) in inputs {
            with[name] = (*value).into();
        }
        self.run_steps(
            &json!([{"uses": "a/retap@v1", "with": with}]),
            self.names.clone(),
        );
        self
    }

    /// Runs one job of a workflow whose Action is `a/retap@v1`.
    pub fn run_workflow(mut self, workflow: &str, name: &str) -> Self {
        let job = &parse_yaml(workflow)["jobs"][name];
        self.environment.extend(fill_all(&self.names, &job["env"]));
        self.run_steps(&job["steps"], self.names.clone());
        self
    }

    /// Runs steps until one fails, and returns `names` with the steps' outputs.
    fn run_steps(&mut self, steps: &Value, mut names: Names) -> Names {
        for step in steps.as_array().unwrap() {
            let condition = step["if"].as_str();
            let is_due = condition.is_none_or(|condition| evaluate(&names, condition) == "true");
            if self.outcome.code != Some(0) || !is_due {
                continue;
            }
            // A step's variables are its own, but what it writes to GITHUB_ENV stays.
            let own_variables = fill_all(&names, &step["env"]);
            let outputs = match step["uses"].as_str() {
                Some(action) => {
                    self.use_action(action, &fill_all(&names, &step["with"]), &own_variables)
                }
                None => {
                    let script = step["run"].as_str().unwrap();
                    assert!(
                        !script.contains("${{"),
                        "an expression in a script is run as code"
                    );
                    self.bash(script, &own_variables)
                }
            };
            if let Some(id) = step["id"].as_str() {
                for (name, value) in outputs {
                    names.insert(format!("steps.{id}.outputs.{name}"), value);
                }
            }
        }
        names
    }

    /// Only versions that run on Node 24 are known.
    fn use_action(&mut self, action: &str, with: &Names, variables: &Names) -> Names {
        let script = match action {
            "a/retap@v1" => return self.use_retap(with),
            "actions/checkout@v6" | "actions/setup-java@v5" | "subosito/flutter-action@v2" => "",
            "actions/cache/restore@v5" => {
                r#"[ ! -d "caches/$key" ] || { mkdir -p "$path"; cp -R "caches/$key/." "$path"; echo cache-hit=true >>"$GITHUB_OUTPUT"; }"#
            }
            "actions/cache/save@v5" => r#"mkdir -p caches; cp -R "$path" "caches/$key""#,
            "actions/upload-artifact@v7" => {
                r#"mkdir -p artifacts; rm -rf "artifacts/$name"; cp -R "$path" "artifacts/$name""#
            }
            "actions/download-artifact@v8" => r#"mkdir "$path"; cp -R artifacts/$pattern "$path""#,
            "reactivecircus/android-emulator-runner@v2" => {
                r#"export ADB_SERVER_SOCKET=$EMULATOR; while read -r line; do sh -c "$line" </dev/null; done <<<"${script%$'\n'}""#
            }
            other => panic!("{other} is not known"),
        };
        let mut variables = variables.clone();
        variables.extend(with.clone());
        self.bash(script, &variables)
    }

    fn use_retap(&mut self, with: &Names) -> Names {
        let action = parse_yaml(&fs::read_to_string(repository("action.yml")).unwrap());
        let inputs = action["inputs"].as_object().unwrap();
        assert!(
            with.keys().all(|name| inputs.contains_key(name)),
            "{with:?}"
        );
        let mut names = self.names.clone();
        for (name, input) in inputs {
            let default = fill(&self.names, &input["default"]);
            names.insert(
                format!("inputs.{name}"),
                with.get(name).cloned().unwrap_or(default),
            );
        }
        let names = self.run_steps(&action["runs"]["steps"], names);
        for (name, output) in action["outputs"].as_object().unwrap() {
            self.outputs
                .insert(name.clone(), fill(&names, &output["value"]));
        }
        self.outputs.clone()
    }

    /// Runs a script, applies the files that it wrote for the runner, and returns its outputs.
    fn bash(&mut self, script: &str, variables: &Names) -> Names {
        let mut bash = Command::new("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]);
        bash.current_dir(self.sandbox.path(""));
        for (name, value) in self.sandbox.command(&[]).get_envs() {
            match value {
                Some(value) => bash.env(name, value),
                None => bash.env_remove(name),
            };
        }
        bash.envs(&self.environment).envs(variables);
        for name in ["GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH"] {
            fs::write(self.temp.join(name), "").unwrap();
            bash.env(name, self.temp.join(name));
        }
        let outcome = Outcome::from(bash.output().unwrap());
        self.outcome.code = outcome.code;
        self.outcome.stdout += &outcome.stdout;
        self.outcome.stderr += &outcome.stderr;

        let written = |name| fs::read_to_string(self.temp.join(name)).unwrap();
        for folder in written("GITHUB_PATH").lines() {
            let path = format!("{folder}:{}", self.environment["PATH"]);
            self.environment.insert("PATH".into(), path);
        }
        self.environment.extend(pairs(&written("GITHUB_ENV")));
        pairs(&written("GITHUB_OUTPUT"))
    }
}

fn pairs(text: &str) -> Names {
    let pairs = text.lines().map(|line| line.split_once('=').unwrap());
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// A `cargo` whose build makes two scripts that run the binaries under test.
fn cargo(log: &Path) -> String {
    format!(
        r#"[ "$1" = build ] || exit 0
echo "$*" >>'{}'
while [ "$1" != --target-dir ]; do shift; done
mkdir -p "$2/release"
for program in retap retap-video; do
  printf '#!/bin/sh\nexec "%s" "$@"\n' '{}'$program >"$2/release/$program"
  chmod +x "$2/release/$program"
done"#,
        log.display(),
        binary().with_file_name("").display()
    )
}
