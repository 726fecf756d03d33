//! Tries one numbered case after another, and keeps an input for each source location that panics.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};

use rand::SeedableRng;
use retap_engine::support::Context;
use retap_store::{Catalogue, ErrorKind, Project, Result};
use retap_tests::repository;

use crate::mutation::{Mutator, Random};

/// Far beyond what any case takes on a busy machine.
const CASE_TIMEOUT: Duration = Duration::from_secs(120);

thread_local! {
    /// While a case runs, the location and message of its panic.
    static PANIC: RefCell<Option<(String, String)>> = const { RefCell::new(None) };
}

pub struct Campaign {
    name: &'static str,
    quick_cases: u64,
    /// It outlives the process, so an input that overflows the stack is still there.
    pub folder: PathBuf,
}

impl Campaign {
    pub fn new(name: &'static str, quick_cases: u64) -> Self {
        let folder = repository("target/fuzz").join(name);
        fs::remove_dir_all(&folder).ok();
        fs::create_dir_all(&folder).unwrap();
        Self {
            name,
            quick_cases,
            folder,
        }
    }

    /// With the folder as its project, and a home inside that.
    pub fn context(&self) -> Context {
        let catalogue = Catalogue::at(
            self.folder.join("home"),
            Project::find(Some(&self.folder)).unwrap(),
        );
        Context {
            catalogue,
            cancel: Default::default(),
            on_progress: Arc::new(drop),
        }
    }

    /// Checks mutants of the seeds, each written to `file`. Every seed must itself be accepted.
    pub fn run_mutated(&self, file: &str, seeds: Vec<Vec<u8>>, check: impl Fn(&Path) -> bool) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        for seed in &seeds {
            fs::write(&path, seed).unwrap();
            assert!(
                check(&path),
                "this seed is refused:\n{}",
                String::from_utf8_lossy(seed)
            );
        }
        let mutator = Mutator::new(seeds);
        self.run(file, |random| mutator.mutant(random), check);
    }

    /// `check` says whether the input was accepted.
    pub fn run(
        &self,
        file: &str,
        generate: impl Fn(&mut Random) -> Vec<u8>,
        check: impl Fn(&Path) -> bool,
    ) {
        let path = self.folder.join(file);
        let started = Instant::now();
        let first = number_from_env("RETAP_FUZZ_FROM").unwrap_or(0);
        let should_continue = |tried: u64| match number_from_env("RETAP_FUZZ_SECONDS") {
            Some(seconds) => tried == 0 || started.elapsed().as_secs() < seconds,
            None => tried < self.quick_cases,
        };
        let heartbeat = start_watchdog(path.clone());
        let mut failures = BTreeMap::new();
        let mut tried = 0;
        let mut accepted = 0;
        while should_continue(tried) {
            let case = first + tried;
            fs::write(&path, generate(&mut Random::seed_from_u64(case))).unwrap();
            heartbeat.send(()).unwrap();
            match catch_panic(|| check(&path)) {
                Ok(is_accepted) => accepted += u64::from(is_accepted),
                Err((location, message)) => {
                    failures.entry(location).or_insert_with(|| {
                        let kept = self.keep_input(&path, case);
                        let message: String = message.chars().take(1500).collect();
                        format!("{message}\n  {}", kept.display())
                    });
                }
            }
            tried += 1;
        }
        println!(
            "{}: {tried} cases from {first}, {accepted} accepted, {} places failed",
            self.name,
            failures.len()
        );
        let failures: String = failures
            .iter()
            .map(|(location, message)| format!("\n{location}: {message}\n"))
            .collect();
        assert!(failures.is_empty(), "{failures}");
        assert!(
            accepted > 0 || tried < self.quick_cases,
            "every case was refused, so none went deep"
        );
    }

    /// Copies a failing input, since the next case overwrites it.
    fn keep_input(&self, input: &Path, case: u64) -> PathBuf {
        let file_name = input.file_name().unwrap().display();
        let kept = self.folder.join(format!("case-{case}-{file_name}"));
        fs::copy(input, &kept).unwrap();
        kept
    }
}

/// The files in a folder of `seeds/` whose names hold that text, in order.
pub fn seeds(folder: &str, part: &str) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(repository("tests/fuzz/seeds").join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = entries
        .filter(|path| path.file_name().unwrap().to_str().unwrap().contains(part))
        .collect();
    assert!(
        !paths.is_empty(),
        "no seed in {folder} is named like {part}"
    );
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// The value, or `None` if the input was refused. An internal or empty error fails the case.
#[track_caller]
pub fn unless_refused<T>(outcome: Result<T>) -> Option<T> {
    if let Err(error) = &outcome {
        assert!(
            error.kind != ErrorKind::Internal && !error.message.is_empty(),
            "{error:?}"
        );
    }
    outcome.ok()
}

fn number_from_env(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| {
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}

/// Ends the process if a heartbeat is late, because a thread that hangs cannot be stopped alone.
fn start_watchdog(input: PathBuf) -> mpsc::Sender<()> {
    let (heartbeat, heartbeats) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            match heartbeats.recv_timeout(CASE_TIMEOUT) {
                Ok(()) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    writeln!(std::io::stderr(), "this input hangs: {}", input.display()).ok();
                    std::process::exit(1);
                }
            }
        }
    });
    heartbeat
}

fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, (String, String)> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let default_hook = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANIC.with_borrow_mut(|captured| match captured {
                Some(captured) => {
                    *captured = (panic.location().unwrap().to_string(), panic.to_string())
                }
                None => default_hook(panic),
            });
        }));
    });
    PANIC.set(Some(Default::default()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let captured = PANIC.take().unwrap();
    outcome.map_err(|_| captured)
}
