//! How the binary behaves in a shell: pipes, terminals and completions.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use retap_tests::{Outcome, Sandbox, kiosk, repository};

const ESCAPE: char = '\x1b';

fn recording() -> String {
    repository("recordings/demo-v1.retap").display().to_string()
}

/// All that the command writes to a terminal.
fn on_a_terminal(sandbox: &Sandbox, arguments: &[&str], variables: &[(&str, &str)]) -> String {
    let retap = sandbox.command(arguments);
    let mut command = Command::new("python3");
    command
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(retap.get_program())
        .args(arguments);
    command
        .envs(
            retap
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .current_dir(sandbox.path(""));
    command
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .envs(variables.iter().copied())
        .stdin(Stdio::null());
    Outcome::from(command.output().unwrap()).exits(0).stdout
}

#[test]
fn colour_and_a_rewritten_progress_line_are_for_a_terminal_only() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[]);
    let run = kiosk::flow(&sandbox, &server, &["tap: browse"]);
    let piped = sandbox.run(&run).exits(0);
    assert!(piped.stderr.contains("[1/1] tap \"browse\"\n"), "{piped:?}");
    assert!(
        !piped.stdout.contains(ESCAPE) && !piped.stderr.contains(ESCAPE),
        "{piped:?}"
    );
    let shown = on_a_terminal(&sandbox, &run, &[]);
    assert!(
        shown.contains("\x1b[32mpassed") && shown.contains("[1/1]"),
        "{shown:?}"
    );
    assert!(
        !shown.split("\x1b[32m").next().unwrap().contains('\n'),
        "progress leaves no line behind: {shown:?}"
    );

    let refused = ["look", "no-such.retap"];
    assert!(on_a_terminal(&sandbox, &refused, &[]).contains("\x1b[31m"));
    assert!(!on_a_terminal(&sandbox, &refused, &[("NO_COLOR", "1")]).contains("\x1b[31m"));
    assert!(!on_a_terminal(&sandbox, &refused, &[("TERM", "dumb")]).contains(ESCAPE));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_and_a_full_disk_does_not() {
    let sandbox = Sandbox::new();
    let recording = recording();
    for arguments in [
        &["log", &recording][..],
        &["log", &recording, "--json"],
        &["completions", "zsh"],
        &["--help"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome =
            Outcome::from(sandbox.command(arguments).stdout(writer).output().unwrap()).exits(0);
        assert_eq!(outcome.stderr, "");
    }
    if cfg!(target_os = "linux") {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let outcome = Outcome::from(
            sandbox
                .command(&["log", &recording, "--json"])
                .stdout(full)
                .output()
                .unwrap(),
        );
        assert!(outcome.exits(3).stderr.contains("No space left"));
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    fs::write(
        sandbox.path("retap.bash"),
        sandbox.run(&["completions", "bash"]).exits(0).stdout,
    )
    .unwrap();
    let completions = |words: &str| {
        let script = format!(
            "source retap.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _retap retap \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        Outcome::from(
            Command::new("bash")
                .args(["-c", &script])
                .current_dir(sandbox.path(""))
                .output()
                .unwrap(),
        )
        .stdout
    };
    assert_eq!(completions("retap expl"), "explore\n");
    assert_eq!(completions("retap bundle export --no-n"), "--no-network\n");
}

#[test]
fn the_diagnostic_log_explains_a_wait_and_holds_nothing_that_was_typed_or_sent() {
    const FIELD: &str = r#"<input id="pin" type="password"><ul>"#;
    const REQUEST: &str = "fetch('/stock.json?ticket=tk-90210-private');";
    let mut sandbox = Sandbox::new();
    let server = kiosk::serve(&[("<ul>", FIELD), ("/* on paying */", REQUEST)]);
    let steps = [
        "type: {field: pin, value: plum-orchard-77}",
        "tap: browse",
        "tap: pay",
    ];
    let run = kiosk::flow(&sandbox, &server, &steps);
    let quiet = sandbox.run(&run).exits(0).stderr;
    assert!(!quiet.contains("retap_engine"), "{quiet}");

    let by_flag = sandbox.run(&[&run[..], &["-vv"]].concat()).exits(0).stderr;
    sandbox.set_env("RETAP_LOG", "trace");
    let by_variable = sandbox.run(&run).exits(0).stderr;
    for log in [by_flag, by_variable] {
        assert!(
            log.contains("retap_engine") && log.contains("idle"),
            "{log}"
        );
        assert!(!log.contains("plum-orchard"), "{log}");
        assert!(!log.contains("tk-90210"), "{log}");
    }
}
