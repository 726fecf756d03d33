//! Seeded content for a run, which `log-writer` records and a test then expects to find.

use std::path::Path;

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use retap_store::secrets::Secrets;
use retap_store::{
    Action, Catalogue, EventKind, Hash, IdleSample, Platform, Project, Purpose, RunOptions, Signal,
};

/// The runs under a home, as those of the project in that folder.
pub fn catalogue(home: &Path, project: &Path) -> Catalogue {
    Catalogue::at(home.to_owned(), Project::find(Some(project)).unwrap())
}

pub fn opening() -> RunOptions {
    RunOptions {
        purpose: Purpose::Script,
        platform: Platform::Web,
        target: "http://app.test/".into(),
        name: None,
        managed: None,
        build: String::new(),
        secrets: Secrets::default(),
    }
}

/// The events that follow `started`, each with the blob that it names. A few seeds give a log that outgrows
/// sled's cache and segments, and a few events are so large that sled keeps them in files of their own.
pub fn events(seed: u64) -> impl ExactSizeIterator<Item = (EventKind, Option<Vec<u8>>)> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let count = if random.random_ratio(1, 25) {
        random.random_range(300..900)
    } else {
        random.random_range(5..60)
    };
    (0..count).map(move |index| match random.random_range(0..100) {
        0..20 => (
            EventKind::Step {
                index,
                step: Box::new(
                    Action::Wait {
                        ms: random.random(),
                    }
                    .into(),
                ),
            },
            None,
        ),
        20..45 => {
            let mut blob = vec![0; random.random_range(1..20_000)];
            random.fill_bytes(&mut blob[..]);
            (
                EventKind::Picture {
                    screenshot: Some(Hash::of(&blob)),
                },
                Some(blob),
            )
        }
        45..70 => {
            let text = text(&mut random, 400);
            (
                EventKind::Signal(Signal::Console {
                    level: "log".into(),
                    text,
                    url: String::new(),
                }),
                None,
            )
        }
        chance => {
            let busy = vec![text(&mut random, if chance < 98 { 100 } else { 300_000 })];
            (
                EventKind::Idle(IdleSample {
                    busy,
                    fingerprint: None,
                }),
                None,
            )
        }
    })
}

fn text(random: &mut ChaCha8Rng, most: usize) -> String {
    format!("{:016x}", random.next_u64()).repeat(random.random_range(1..=most / 16))
}
