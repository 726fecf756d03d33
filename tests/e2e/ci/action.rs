//! `ci install` and the Action, whose steps are run here as GitHub's runner would run them.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use retap_store::Run;
use retap_tests::{Outcome, Sandbox, binary, repository};
use saphyr_parser::{Event, Parser};
use serde_json::Value;

use super::{CLEAN, FAULTY, Shop};

fn yaml<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Option<Value> {
    match events.next()? {
        Event::Scalar(text, ..) => Some(text.into()),
        Event::SequenceStart(..) => Some(std::iter::from_fn(|| yaml(events)).collect()),
        Event::MappingStart(..) => Some(
            std::iter::from_fn(|| Some((yaml(events)?.as_str()?.to_owned(), yaml(events)?)))
                .collect(),
        ),
        Event::StreamStart | Event::DocumentStart(_) => yaml(events),
        _ => None,
    }
}

/// One job that uses the Action. Artifacts are folders under `artifacts/`, and `gh` only notes its arguments.
struct Job {
    context: HashMap<String, String>,
    outcome: Outcome,
}

impl Job {
    fn run(sandbox: &Sandbox, inputs: &[(&str, &str)]) -> Self {
        let text = fs::read_to_string(repository("action.yml")).unwrap();
        let action = yaml(&mut Parser::new_from_str(&text).map(|event| event.unwrap().0)).unwrap();
        let temp = tempfile::tempdir_in(sandbox.path("")).unwrap().keep();
        let outcome = Outcome {
            code: Some(0),
            stdout: String::new(),
            stderr: String::new(),
        };
        let mut job = Self {
            context: HashMap::new(),
            outcome,
        };
        job.context
            .insert("runner.temp".into(), temp.display().to_string());
        job.context
            .insert("github.event.pull_request.number".into(), "7".into());
        let retap = binary().display().to_string();
        let given: HashMap<_, _> = inputs
            .iter()
            .copied()
            .chain([("retap-path", &*retap)])
            .collect();
        assert!(
            given
                .keys()
                .all(|name| action["inputs"].get(name).is_some())
        );
        for (name, input) in action["inputs"].as_object().unwrap() {
            let value = given
                .get(&**name)
                .map_or_else(|| job.fill(&input["default"]), |value| value.to_string());
            job.context.insert(format!("inputs.{name}"), value);
        }
        for step in action["runs"]["steps"].as_array().unwrap() {
            if job.outcome.code == Some(0)
                && step["if"]
                    .as_str()
                    .is_none_or(|condition| job.holds(condition))
            {
                job.step(sandbox, step, &temp);
            }
        }
        for (name, output) in action["outputs"].as_object().unwrap() {
            job.context.insert(name.clone(), job.fill(&output["value"]));
        }
        job
    }

    fn value(&self, name: &str) -> &str {
        self.context.get(name.trim()).map_or("", String::as_str)
    }

    fn fill(&self, template: &Value) -> String {
        let parts = template.as_str().unwrap_or_default().split("${{");
        parts
            .map(|part| {
                part.split_once("}}")
                    .map_or(part.to_owned(), |(name, rest)| {
                        self.value(name).to_owned() + rest
                    })
            })
            .collect()
    }

    fn holds(&self, condition: &str) -> bool {
        condition.split(" && ").all(|comparison| {
            let [name, operator, literal] = comparison.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{comparison}")
            };
            (self.value(name) == literal.trim_matches('\'')) == (operator == "==")
        })
    }

    fn step(&mut self, sandbox: &Sandbox, step: &Value, temp: &Path) {
        let with = |key: &str| self.fill(&step["with"][key]);
        let mut shell = Command::new("bash");
        shell
            .args(["--noprofile", "--norc", "-eo", "pipefail", "-c"])
            .current_dir(sandbox.path(""));
        match step["uses"]
            .as_str()
            .and_then(|uses| uses.split('@').next())
        {
            Some("actions/upload-artifact") => shell.args([
                r#"mkdir -p artifacts; cp -R "$0" "artifacts/$1""#,
                &with("path"),
                &with("name"),
            ]),
            Some("actions/download-artifact") => shell.args([
                r#"mkdir "$0"; cp -R artifacts/$1 "$0""#,
                &with("path"),
                &with("pattern"),
            ]),
            _ => shell.arg(
                step["run"]
                    .as_str()
                    .filter(|script| !script.contains("${{"))
                    .unwrap(),
            ),
        };
        let gh = sandbox.write("bin/gh", "#!/bin/sh\ncase \"$*\" in *--jq*) cat comment-id 2>/dev/null || true ;; *) echo \"$*\" >>gh.log; echo 41 >comment-id ;; esac\n");
        fs::set_permissions(gh, fs::Permissions::from_mode(0o755)).unwrap();
        let outputs = sandbox.write("outputs", "");
        shell.envs(
            step["env"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name, self.fill(value))),
        );
        shell.envs([
            ("GITHUB_SERVER_URL", "https://github.test"),
            ("GITHUB_REPOSITORY", "a/b"),
            ("GITHUB_RUN_ID", "1"),
        ]);
        shell.envs([
            ("GITHUB_OUTPUT", outputs.clone()),
            ("GITHUB_ACTION_PATH", repository("")),
            ("RUNNER_TEMP", temp.into()),
        ]);
        shell.envs([
            ("RETAP_HOME", temp.join("home")),
            ("GITHUB_STEP_SUMMARY", temp.join("summary")),
        ]);
        shell.env(
            "PATH",
            format!(
                "{}:{}",
                sandbox.path("bin").display(),
                std::env::var("PATH").unwrap()
            ),
        );
        let Outcome {
            code,
            stdout,
            stderr,
        } = shell.output().unwrap().into();
        self.outcome = Outcome {
            code,
            stdout: self.outcome.stdout.clone() + &stdout,
            stderr,
        };
        for (name, value) in fs::read_to_string(outputs)
            .unwrap()
            .lines()
            .filter_map(|line| line.split_once('='))
        {
            self.context.insert(
                format!("steps.{}.outputs.{name}", step["id"].as_str().unwrap()),
                value.into(),
            );
        }
    }
}

fn uploaded_bundles(sandbox: &Sandbox, artifact: &str) -> Vec<Run> {
    let files = fs::read_dir(sandbox.path("artifacts").join(artifact))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().unwrap() == "retap")
        .map(|path| Run::open(&path).unwrap())
        .collect()
}

#[test]
fn the_action_fails_the_job_and_uploads_bodies_only_when_asked() {
    let shop = Shop::new(FAULTY);
    let url = shop.server.url("/");
    let hostile = "$(touch ran) `touch ran`\"; touch ran; \"";
    for (artifact, has_bodies) in [("without", "false"), ("with", "true")] {
        let inputs = [
            ("url", &*url),
            ("target-key", hostile),
            ("artifact-name", artifact),
            ("upload-response-bodies", has_bodies),
        ];
        let job = Job::run(&shop.sandbox, &inputs);
        assert_eq!(
            [job.value("outcome"), job.value("gate-failed")],
            ["fail", "true"],
            "{:?}",
            job.outcome
        );
        assert_eq!(
            serde_json::from_str::<Value>(&shop.read(job.value("report"))).unwrap()["targetKey"],
            hostile
        );
        job.outcome.exits(1);
        assert_eq!(
            uploaded_bundles(&shop.sandbox, artifact)[0]
                .manifest()
                .withheld
                .is_empty(),
            has_bodies == "true"
        );
    }
    assert!(!shop.sandbox.path("ran").exists());
    let comments = shop.read("gh.log");
    assert!(
        comments.contains("POST repos/a/b/issues/7/comments")
            && comments.contains("PATCH repos/a/b/issues/comments/41")
    );
}

#[test]
fn the_actions_shards_leave_the_verdict_to_its_merge() {
    let shop = Shop::new(CLEAN).with_flows();
    let url = shop.server.url("/");
    for (shard, outcome, exit_code) in [("1/2", "inconclusive", 3), ("2/2", "pass", 0)] {
        let inputs = [
            ("url", &*url),
            ("shard", shard),
            ("max-actions", "0"),
            ("flows", ".retap/flows/b*.yml\n.retap/flows/c*"),
        ];
        Job::run(&shop.sandbox, &inputs).outcome.exits(0);
        let merge = Job::run(&shop.sandbox, &[("merge", "true")]);
        assert_eq!(merge.value("outcome"), outcome, "{:?}", merge.outcome);
        merge.outcome.exits(exit_code);
    }
}

#[test]
fn installed_workflows_pass_actionlint_and_are_not_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write(".git/HEAD", "");
    sandbox.write(
        ".retap-action/action.yml",
        fs::read(repository("action.yml")).unwrap(),
    );
    sandbox.json(
        0,
        &[
            "plan",
            "actor",
            "set",
            "ada",
            "--password-env",
            "ADA_PASSWORD",
        ],
    );
    sandbox.json(0, &["ci", "install"]);
    let sharded = [
        "ci",
        "install",
        "--shards",
        "3",
        "--url",
        "http://127.0.0.1:8000/a: #b",
        "--platform",
        "web",
    ];
    assert_eq!(
        sandbox.json(2, &sharded)["failure"]["code"],
        "WORKFLOW_EXISTS"
    );
    let written = sandbox.json(
        0,
        &[&sharded[..], &["--out", ".github/workflows/sharded.yml"]].concat(),
    );
    assert!(
        written["content"]
            .as_str()
            .unwrap()
            .contains("ADA_PASSWORD: ${{ secrets.ADA_PASSWORD }}")
    );
    sandbox.json(
        0,
        &[
            "ci",
            "install",
            "--action-ref",
            "a/retap@v1",
            "--out",
            ".github/workflows/pinned.yml",
        ],
    );
    sandbox.json(
        2,
        &[
            "ci",
            "install",
            "--replace",
            "--url",
            "http://a/${{ secrets.X }}",
        ],
    );

    let installed =
        Some(repository("target/actionlint/bin/actionlint")).filter(|path| path.exists());
    let lint = Command::new(installed.unwrap_or(PathBuf::from("actionlint")))
        .current_dir(sandbox.path(""))
        .output();
    Outcome::from(lint.expect("actionlint is installed by scripts/setup")).exits(0);
}
