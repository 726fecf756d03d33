//! Read-only folders, and other users. Root may write anywhere, so under root the commands run as `nobody`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use retap_tests::{Outcome, Sandbox, binary, kiosk, seeded_run};
use serde_json::Value;

use super::ledger::{Ledger, RUN};
use super::{catalogue, listing, run_files, with_launcher};

const NOBODY: u32 = 65534;

/// Someone who is not root, owns the sandbox, and has retap installed in it.
struct User<'a> {
    sandbox: &'a Sandbox,
    retap: PathBuf,
}

impl<'a> User<'a> {
    fn of(sandbox: &'a Sandbox) -> Self {
        if is_root() {
            shell(
                Command::new("chown")
                    .args(["-R", &format!("{NOBODY}:{NOBODY}")])
                    .arg(sandbox.path("..")),
            );
        }
        for name in ["retap", "retap-video"] {
            let built = binary().with_file_name(name);
            let installed = sandbox.path("..").join(name);
            // In another process, since a file that this one had open for writing might not yet be runnable.
            fs::hard_link(&built, &installed)
                .unwrap_or_else(|_| shell(Command::new("cp").arg(built).arg(installed)));
        }
        Self {
            sandbox,
            retap: sandbox.path("../retap"),
        }
    }

    #[track_caller]
    fn json(&self, exit_code: i32, arguments: &[&str]) -> Value {
        let mut command = with_launcher(
            &[self.retap.as_ref()],
            self.sandbox.command(arguments).arg("--json"),
        );
        if is_root() {
            command
                .uid(NOBODY)
                .gid(NOBODY)
                .env("HOME", self.sandbox.path(".."));
        }
        Outcome::from(command.output().unwrap())
            .exits(exit_code)
            .json()
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn shell(command: &mut Command) {
    Outcome::from(command.output().unwrap()).exits(0);
}

/// Until it is dropped.
struct ReadOnly(PathBuf);

impl ReadOnly {
    fn make(folder: &Path) -> Self {
        shell(Command::new("chmod").args(["-R", "a-w"]).arg(folder));
        Self(folder.to_owned())
    }
}

impl Drop for ReadOnly {
    fn drop(&mut self) {
        Command::new("chmod")
            .args(["-R", "u+w"])
            .arg(&self.0)
            .status()
            .ok();
    }
}

#[test]
fn every_command_takes_a_bundle_in_a_read_only_folder() {
    const BUNDLE: &str = "shelf/run.retap";
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[("/* on paying */", "throw new Error('no till');")]);
    sandbox.json(
        0,
        &kiosk::flow(&sandbox, &server, &["tap: browse", "tap: pay"]),
    );
    sandbox.json(0, &["bundle", "export", "latest", "--out", BUNDLE]);
    fs::remove_dir_all(sandbox.home()).unwrap();
    let user = User::of(&sandbox);
    let _shelf = ReadOnly::make(&sandbox.path("shelf"));
    assert_eq!(
        user.json(0, &["look", BUNDLE, "--at", "2", "--tree", "--frames"])["source"],
        "video"
    );
    let commands: [&[&str]; 13] = [
        &["log", BUNDLE],
        &["report", BUNDLE],
        &["diff", BUNDLE, BUNDLE],
        &["verify", BUNDLE, "--audit"],
        &["verify", BUNDLE, "--offline"],
        &["verify", BUNDLE],
        &["shrink", BUNDLE, "--out", "small.yml"],
        &["session", "save-flow", "saved", "--run", BUNDLE],
        &["ci", "baseline", "--from", BUNDLE],
        &["feedback", "A title", "--body", "A body", "--run", BUNDLE],
        &["bundle", "verify", BUNDLE],
        &["bundle", "export", BUNDLE, "--out", "copy.retap"],
        &["bundle", "import", BUNDLE],
    ];
    for arguments in commands {
        user.json(0, arguments);
    }
}

#[test]
fn in_a_read_only_home_runs_are_read_and_what_must_write_says_why_it_cannot() {
    let ledger = Ledger::new(1);
    let sandbox = &ledger.sandbox;
    let sealed = sandbox.run(&RUN).exits(0).json()["runId"]
        .as_str()
        .unwrap()
        .to_owned();
    let abandoned = catalogue(sandbox)
        .record(seeded_run::options())
        .unwrap()
        .id()
        .to_owned();
    let user = User::of(sandbox);
    let _home = ReadOnly::make(&sandbox.home());

    let listed = user.json(0, &["runs", "list"]);
    assert_eq!(
        [0, 1].map(|index| &listed["runs"][index]["outcome"]),
        ["interrupted", "completed"]
    );
    assert_eq!(user.json(0, &["look", &abandoned])["interrupted"], true);
    user.json(
        0,
        &["bundle", "export", &abandoned, "--out", "rescued.retap"],
    );
    user.json(0, &["bundle", "verify", "rescued.retap"]);
    user.json(0, &["look", &sealed, "--at", "2", "--out", "screen.png"]);
    user.json(0, &["report", &sealed, "--out", "report"]);
    user.json(0, &["verify", &sealed, "--audit"]);
    for arguments in [
        &RUN[..4],
        &["look", &ledger.server.url("/")],
        &["report", &sealed],
        &["runs", "prune", &sealed],
    ] {
        let failure = &user.json(3, arguments)["failure"];
        assert!(
            failure["hint"].as_str().unwrap().contains("RETAP_HOME"),
            "{failure}"
        );
    }
    assert_eq!(
        (run_files(sandbox).len(), listing(&sandbox.path("../tmp"))),
        (2, Vec::new())
    );
}

#[test]
fn no_other_user_can_enter_the_folders_of_runs_profiles_or_sockets() {
    let ledger = Ledger::new(1);
    // A home that is open to all, as a shared cache folder may be.
    fs::create_dir(ledger.sandbox.home()).unwrap();
    let processes = ledger.run_held(1, &mut super::TrialRng::new(0));
    ledger.sandbox.json(0, &["report"]);
    let socket = fs::read_link(run_files(&ledger.sandbox)[0].join("owner")).unwrap();
    let folders = [
        listing(&ledger.sandbox.home()),
        vec![socket.parent().unwrap().to_owned()],
    ]
    .concat();
    assert!(folders.len() >= 3, "{folders:?}");
    for folder in folders {
        assert_eq!(
            fs::metadata(&folder).unwrap().permissions().mode() & 0o077,
            0,
            "{folder:?}"
        );
    }
    ledger.release();
    processes.end().exits(0);
    assert!(!socket.parent().unwrap().exists());
}
