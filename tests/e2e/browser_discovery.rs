//! Which browser retap starts, on machines whose browsers are scripts in front of the real one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use retap_engine::platform::web::find_browser;
use retap_tests::Sandbox;

use crate::flow::{assert_has, run, serve};
use crate::stand_ins::{script, text_of};

const NO_SANDBOX: &str = "echo 'FATAL:zygote_host_impl_linux.cc: No usable sandbox!' >&2; exit 133";

/// A machine whose PATH is `bin/` and whose home folder is `user/`.
fn machine() -> Sandbox {
    let mut sandbox = Sandbox::new();
    for (name, folder) in [
        ("PATH", "bin"),
        ("HOME", "user"),
        ("XDG_CACHE_HOME", "user/.cache"),
        ("RETAP_HOME", "user/.local/share/retap"),
    ] {
        sandbox.set_env(name, sandbox.path(folder));
    }
    for name in [
        "RETAP_BROWSER",
        "PLAYWRIGHT_BROWSERS_PATH",
        "PUPPETEER_CACHE_DIR",
    ] {
        sandbox.set_env(name, "");
    }
    sandbox
}

fn real_browser() -> String {
    let path = std::env::var("PATH").unwrap();
    format!(
        "PATH='{path}' exec '{}' \"$@\"",
        find_browser(false).unwrap().display()
    )
}

fn started_program(sandbox: &Sandbox) -> PathBuf {
    let diagnosis = sandbox.json(0, &["doctor", "web"]);
    diagnosis["checks"][2]["path"].as_str().unwrap().into()
}

#[test]
fn a_browser_that_cannot_start_is_tried_once_and_the_next_gets_the_same_flags() {
    let mut sandbox = machine();
    let note = "echo \"$@\" >>flags";
    let broken = script(&sandbox, "bin/chromium", &format!("{note}; {NO_SANDBOX}"));
    symlink(&broken, sandbox.path("bin/chromium-browser")).unwrap();
    let chrome = script(
        &sandbox,
        "bin/google-chrome",
        &format!("{note}; {}", real_browser()),
    );
    assert_eq!(started_program(&sandbox), chrome);
    let flags = text_of(&sandbox, "flags");
    let starts: Vec<&str> = flags.lines().collect();
    assert_eq!(starts.len(), 2);
    assert_eq!(starts[0], starts[1]);

    sandbox.set_env("RETAP_BROWSER", broken);
    let refusal = sandbox.json(3, &["look", &serve("").url("/")]);
    assert_has(&refusal["failure"]["message"], "No usable sandbox!");
}

#[test]
fn a_snap_gets_its_profile_and_its_uploads_where_it_may_read_them() {
    // Ubuntu's wrapper, and the link that it runs. The snap refuses what AppArmor would refuse it.
    let mut sandbox = machine();
    let confinement = r#"case "$*" in
        *--user-data-dir="$HOME"/snap/chromium/common/*) ;;
        *) echo "SingletonLock: Permission denied" >&2; exit 21 ;;
    esac"#;
    let snap = script(
        &sandbox,
        "usr/bin/snap",
        &format!("{confinement}\n{}", real_browser()),
    );
    let link = sandbox.path("snap/bin/chromium");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(snap, &link).unwrap();
    let wrapper = script(
        &sandbox,
        "bin/chromium-browser",
        &format!("exec {} \"$@\"", link.display()),
    );

    sandbox.set_env("RETAP_BROWSER", link);
    started_program(&sandbox);

    // The command takes the original away once it is uploaded, so only a copy can still be read.
    sandbox.set_env("RETAP_BROWSER", wrapper);
    sandbox.write("notes.txt", "hello");
    let app = serve(
        "<input type=file id=pick aria-label=Pick><p id=out></p>\
         <button onclick='pick.files[0].text().then((text) => out.append(pick.files[0].name, text))'>Read</button>",
    );
    let steps = "- upload: {field: Pick, file: notes.txt}
        - shell: {command: ': >notes.txt'}
        - tap: Read
        - assert_exists: notes.txthello";
    run(&sandbox, 0, &app.url("/"), steps);
    let left = fs::read_dir(sandbox.path("user/snap/chromium/common/retap")).unwrap();
    assert_eq!(left.count(), 0);
}
