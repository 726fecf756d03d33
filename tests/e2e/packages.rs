//! The archive and the npm packages of `scripts/package`, made from the binary under test.

use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use retap_tests::{Outcome, Sandbox, binary, kiosk, repository, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::stand_ins::{script, text_of};

/// Another program, with the sandbox's folder and variables.
fn command(sandbox: &Sandbox, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(arguments).current_dir(sandbox.path(""));
    for (name, value) in sandbox.command(&[]).get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

fn run(sandbox: &Sandbox, program: impl AsRef<Path>, arguments: &[&str]) -> Outcome {
    Outcome::from(command(sandbox, program, arguments).output().unwrap())
}

/// Returns the paths of the archive, the npm launcher and the npm package of the binary.
fn package(sandbox: &Sandbox, retap: &Path) -> [String; 3] {
    // The debug binary is too large to compress here, so a script stands for it.
    let stand_in = format!(r#"exec '{}' "$@""#, retap.display());
    script(sandbox, "built/retap", &stand_in);
    let arguments = ["--binaries", "built", "--out", "out", "--no-video"];
    let printed = run(sandbox, repository("scripts/package"), &arguments).exits(0);
    let paths: Vec<_> = printed.stdout.lines().map(String::from).collect();
    paths.try_into().unwrap()
}

/// Returns the path of the installed command.
fn npm_install(sandbox: &Sandbox, packages: &[&str]) -> PathBuf {
    sandbox.write("package.json", "{}");
    let install = ["install", "--offline", "--no-audit", "--cache=npm-cache"];
    run(sandbox, "npm", &[&install, packages].concat()).exits(0);
    sandbox.path("node_modules/.bin/retap")
}

#[test]
fn an_archive_without_video_runs_its_demo_and_says_that_video_is_off() {
    let mut sandbox = Sandbox::new();
    // This link has no helper beside it.
    let alone = tempfile::tempdir_in(binary().parent().unwrap()).unwrap();
    fs::hard_link(binary(), alone.path().join("retap")).unwrap();
    let [archive, ..] = package(&sandbox, &alone.path().join("retap"));
    run(&sandbox, "tar", &["-xf", &archive, "--strip-components=1"]).exits(0);
    assert!(text_of(&sandbox, "THIRD-PARTY.txt").contains("\nsled "));
    assert!(sandbox.path("completions/_retap").is_file());
    assert!(!sandbox.path("bin/retap-video").exists());

    sandbox.set_env("PATH", "/usr/bin:/bin");
    for arguments in [&["explore", "--actions", "1"][..], &["run", "demo/.retap"]] {
        let arguments = [arguments, &["--project", "demo"]].concat();
        let outcome = run(&sandbox, sandbox.path("bin/retap"), &arguments);
        let said = outcome.exits(0).stdout;
        assert_eq!(said.matches("warning: video is off").count(), 1, "{said}");
    }
}

#[test]
fn the_npm_launcher_passes_on_streams_signals_and_exit_codes() {
    let sandbox = Sandbox::new();
    let [_, launcher, binaries] = package(&sandbox, &binary());
    let retap = npm_install(&sandbox, &[&launcher]);
    let without_binary = run(&sandbox, &retap, &["doctor", "--json"]).exits(3).json();
    assert_eq!(
        without_binary["failure"]["code"],
        "ENVIRONMENT_MISSING_TOOL"
    );
    npm_install(&sandbox, &[&launcher, &binaries]);

    let echo = [
        "capture",
        "--",
        "sh",
        "-c",
        r#"cat; echo "$0"; exit 7"#,
        "a b",
    ];
    let mut echo = command(&sandbox, &retap, &echo);
    echo.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut echo = echo.stderr(Stdio::null()).spawn().unwrap();
    echo.stdin.take().unwrap().write_all(b"typed\n").unwrap();
    let echoed = Outcome::from(echo.wait_with_output().unwrap()).exits(7);
    assert_eq!(echoed.stdout, "typed\na b\n");

    // The command's parent is retap, whose parent is the launcher.
    let terminate_launcher = r#"process.on("SIGTERM", () => process.exit(9));
        setTimeout(() => {}, 60_000);
        const launcher = child_process.execSync(`ps -o ppid= -p ${process.ppid}`);
        process.kill(Number(launcher), "SIGTERM");"#;
    let arguments = ["capture", "--", "node", "-e", terminate_launcher];
    run(&sandbox, &retap, &arguments).exits(9);

    script(&sandbox, "built/killed", "kill -TERM $$");
    let installed = sandbox.path("node_modules/@retap").read_dir().unwrap();
    for platform in installed {
        let path = platform.unwrap().path().join("bin/retap");
        fs::rename(sandbox.path("built/killed"), path).unwrap();
    }
    let status = command(&sandbox, &retap, &[]).status().unwrap();
    assert_eq!(status.signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn one_ctrl_c_under_the_npm_launcher_seals_the_run() {
    let sandbox = Sandbox::new();
    let [_, launcher, binaries] = package(&sandbox, &binary());
    let retap = npm_install(&sandbox, &[&launcher, &binaries]);
    let server = kiosk::serve(&[]);
    let steps = ["tap: browse", "{wait_for: Never, timeoutMs: 120000}"];
    let flow = kiosk::flow(&sandbox, &server, &steps);
    let mut stalled = command(&sandbox, &retap, &flow);
    stalled.stdout(Stdio::null()).stderr(Stdio::null());
    let mut stalled = stalled.process_group(0).spawn().unwrap();
    wait_until("the run can be read at its last step", || {
        sandbox.run(&["log", "latest"]).stdout.contains("step 2:")
    });

    // A terminal signals the whole group, so retap gets this from the launcher too.
    kill_process_group(Pid::from_child(&stalled), Signal::INT).unwrap();
    assert_eq!(stalled.wait().unwrap().code(), Some(130));
    let home = sandbox.home().display().to_string();
    let unsealed = run(&sandbox, "find", &[&home, "-name", "*.live"]).exits(0);
    assert_eq!(unsealed.stdout, "");
    let look = sandbox.json(0, &["look", "latest"]);
    assert_eq!(look["interrupted"], true);
}

#[test]
fn a_helper_that_links_the_systems_ffmpeg_is_not_packed() {
    let sandbox = Sandbox::new();
    let built = binary().with_file_name("").display().to_string();
    // Without this, a helper that passed the check would make the script download FFmpeg.
    let mut package = command(&sandbox, repository("scripts/package"), &[]);
    package.env("RETAP_SOURCES", sandbox.path("no-sources"));
    package.args(["--binaries", &built, "--out", "out"]);
    let refusal = Outcome::from(package.output().unwrap()).exits(2).stderr;
    assert!(refusal.contains("libavcodec"), "{refusal}");
    assert_eq!(sandbox.path("out").read_dir().unwrap().count(), 0);
}

#[test]
fn the_packaging_scripts_pass_their_own_tests() {
    let mut python = Command::new("python3");
    python.args(["-B", "-m", "unittest", "test_packages"]);
    python.current_dir(repository("scripts/packages"));
    Outcome::from(python.output().unwrap()).exits(0);
}
