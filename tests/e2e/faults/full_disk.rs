//! The disk fills while a run records or is sealed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use retap_tests::{Outcome, Sandbox, seeded_run};

use super::ledger::{Ledger, ProcessTree, RUN};
use super::writer::Writer;
use super::{TrialRng, assert_only_sealed_runs, catalogue, run_files, trials, with_launcher};

/// A small tmpfs under a home's runs. Where mounting is not allowed, a limit on the size of each file stands in.
struct SmallDisk {
    mount: Option<PathBuf>,
    kilobytes: u64,
}

impl SmallDisk {
    fn new(sandbox: &Sandbox, kilobytes: u64, tries_mounting: bool) -> Self {
        let folder = sandbox.home().join("projects");
        let size = format!("size={kilobytes}k");
        fs::create_dir_all(&folder).unwrap();
        let is_mounted = tries_mounting
            && mount(&[
                "-t",
                "tmpfs",
                "-o",
                &size,
                "tmpfs",
                folder.to_str().unwrap(),
            ]);
        Self {
            mount: is_mounted.then_some(folder),
            kilobytes,
        }
    }

    fn confine(&self, command: Command) -> Command {
        // Without the trap, a write past the limit would kill the process and not fail.
        let limit = format!(
            r#"trap '' XFSZ; ulimit -S -f {}; exec "$0" "$@""#,
            self.kilobytes / 4 + 1
        );
        match self.mount {
            Some(_) => command,
            None => with_launcher(
                &[
                    "bash".as_ref(),
                    "-c".as_ref(),
                    limit.as_ref(),
                    command.get_program(),
                ],
                &command,
            ),
        }
    }

    fn make_room(&self) {
        assert!(self.mount.iter().all(|folder| mount(&[
            "-o",
            "remount,size=256m",
            folder.to_str().unwrap()
        ])));
    }
}

fn mount(arguments: &[&str]) -> bool {
    Command::new("mount")
        .args(arguments)
        .output()
        .is_ok_and(|output| output.status.success())
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.mount
            .as_ref()
            .map(|folder| Command::new("umount").arg("--lazy").arg(folder).status());
    }
}

#[test]
fn a_writer_on_a_full_disk_fails_and_its_run_is_readable_at_once_and_sealed_when_there_is_room() {
    let mut failures = 0;
    for trial in trials(20, 200) {
        let sandbox = Sandbox::new();
        let mut rng = TrialRng::new(trial);
        let seed = rng.below(u64::MAX);
        // Sealing needs room for the run twice over.
        let blob_kilobytes = seeded_run::events(seed)
            .filter_map(|(_, blob)| blob)
            .map(|blob| blob.len() as u64)
            .sum::<u64>()
            >> 10;
        let disk = SmallDisk::new(
            &sandbox,
            4 + rng.below(blob_kilobytes * 3 + 40),
            trial % 4 != 3,
        );
        let mode = if rng.below(8) == 0 { "filmed" } else { "plain" };
        let mut writer = Writer::start(disk.confine(Writer::command(&sandbox, mode, seed)));
        let code = writer.wait().code();
        println!(
            "trial {trial}: {} kB, mounted: {}, {:?}",
            disk.kilobytes,
            disk.mount.is_some(),
            writer.lines.last()
        );
        assert!(matches!(code, Some(0 | 3)), "{code:?}");
        failures += u64::from(code == Some(3));
        let while_full = writer.check(&sandbox, seed).map(|run| run.manifest().head);
        disk.make_room();
        assert_eq!(
            writer.check(&sandbox, seed).map(|run| run.manifest().head),
            while_full
        );
        assert_only_sealed_runs(&sandbox);
    }
    assert!(failures > 0, "the disk never filled");
}

#[test]
fn retap_on_a_full_disk_says_so_keeps_the_run_and_can_prune_it() {
    for trial in trials(1, 12) {
        let mut ledger = Ledger::new(500);
        let mut rng = TrialRng::new(trial);
        let disk = SmallDisk::new(&ledger.sandbox, 150 + rng.below(250), trial % 4 != 3);
        // The browser's own files are not on the small disk.
        let browser = retap_engine::platform::web::find_browser(false).unwrap();
        let unconfined = format!(
            "#!/bin/bash\nulimit -S -f unlimited\nexec '{}' \"$@\"\n",
            browser.display()
        );
        let unconfined = ledger.sandbox.write("browser", unconfined);
        fs::set_permissions(&unconfined, fs::Permissions::from_mode(0o755)).unwrap();
        ledger.sandbox.set_env("RETAP_BROWSER", unconfined);

        let outcome = ProcessTree::start(&disk.confine(ledger.sandbox.command(&RUN)))
            .end()
            .exits(3);
        println!(
            "trial {trial}: {} kB, {} taps, {}",
            disk.kilobytes,
            ledger.taps(),
            outcome.json()["failure"]
        );
        assert!(
            outcome.json()["failure"]["hint"]
                .as_str()
                .unwrap()
                .contains("free some disk space"),
            "{outcome:?}"
        );
        let look = ledger.sandbox.json(0, &["look", "latest"]);
        if trial % 3 == 1 {
            let prune = ledger
                .sandbox
                .command(&["runs", "prune", look["runId"].as_str().unwrap()]);
            Outcome::from(disk.confine(prune).output().unwrap()).exits(0);
            assert_eq!(run_files(&ledger.sandbox), Vec::<PathBuf>::new());
            continue;
        }
        disk.make_room();
        assert_eq!(
            ledger.check_run().unwrap().manifest().head.to_string(),
            look["head"]
        );
        assert_eq!(catalogue(&ledger.sandbox).list().len(), 1);
        ledger.assert_tidy();
    }
}
