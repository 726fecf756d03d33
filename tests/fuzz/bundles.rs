//! Bundles, which come from other people's machines, and all that is derived from them.

use std::fs;
use std::path::{Path, PathBuf};

use rand::Rng;
use rand::seq::IndexedRandom;
use retap_engine::explore::Exploration;
use retap_engine::map::UiMap;
use retap_engine::support::Context;
use retap_replay::gate::{self, MergeRequest};
use retap_replay::inspect::look::{self, RunRequest};
use retap_replay::inspect::verdict::Verdict;
use retap_replay::inspect::{audit, diff};
use retap_replay::report;
use retap_replay::run::session::{self, Destination, SaveRequest};
use retap_store::Run;
use retap_tests::repository;

use crate::campaign::{Campaign, unless_refused};
use crate::forgery::Forgery;
use crate::mutation::Random;

/// Those in `recordings/`, and in the folder `RETAP_FUZZ_BUNDLES`.
fn originals() -> Vec<PathBuf> {
    let folders = [repository("recordings")]
        .into_iter()
        .chain(std::env::var_os("RETAP_FUZZ_BUNDLES").map(PathBuf::from));
    let paths = folders
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "retap")
        })
        .collect();
    paths.sort();
    paths
}

#[test]
fn bundles_with_damaged_bytes() {
    let seeds = originals()
        .iter()
        .map(|path| fs::read(path).unwrap())
        .collect();
    Campaign::new("zip", 200).run_mutated("run.retap", seeds, |path| {
        unless_refused(Run::open(path)).is_some_and(|run| {
            unless_refused(run.verify());
            unless_refused(run.video(0))
                .flatten()
                .map(|clip| clip.samples());
            true
        })
    });
}

fn fuzz_forgeries(campaign: &Campaign, derive: impl Fn(&Context, &Run, &str)) {
    let context = campaign.context();
    let originals: Vec<_> = originals()
        .iter()
        .map(|path| Forgery::of(&fs::read(path).unwrap()))
        .collect();
    let forge = |random: &mut Random| {
        let mut forgery = originals.choose(random).unwrap().clone();
        for _ in 0..random.random_range(1..=3) {
            forgery.change(random);
        }
        forgery.into_bundle()
    };
    campaign.run("run.retap", forge, |path: &Path| {
        fs::remove_dir_all(context.catalogue.home()).ok();
        unless_refused(Run::open(path))
            .map(|run| derive(&context, &run, path.to_str().unwrap()))
            .is_some()
    });
}

#[test]
fn what_is_concluded_from_forged_events() {
    fuzz_forgeries(&Campaign::new("events", 40), |context, run, path| {
        let out = context.catalogue.home();
        unless_refused(Verdict::of(run));
        unless_refused(Exploration::of(run));
        unless_refused(UiMap::of(run));
        unless_refused(audit::check(context, path));
        unless_refused(gate::merge(
            context,
            MergeRequest {
                sources: vec![path.into()],
                ..MergeRequest::default()
            },
        ));
        let destination = Destination {
            name: "flow".into(),
            out: Some(out.join("flow.yml")),
            replace: true,
        };
        let request = SaveRequest {
            run: Some(path.into()),
            destination,
            final_assertion: true,
        };
        unless_refused(session::save_flow(context, request));
    });
}

#[test]
fn what_is_shown_of_forged_events() {
    let originals = originals();
    fuzz_forgeries(&Campaign::new("pages", 6), |context, run, path| {
        unless_refused(report::write_run(context, run, None));
        let at = Some(run.manifest().screens.div_ceil(2).to_string());
        let request = RunRequest {
            run: path.into(),
            at,
            lossless: true,
            tree: true,
            ..RunRequest::default()
        };
        unless_refused(look::at_run(context, &request));
        let original = originals
            .iter()
            .find(|original| Run::open(original).unwrap().id() == run.id());
        let before = original.map_or(path.into(), |original| original.display().to_string());
        unless_refused(diff::compare(
            context,
            &diff::Request {
                before,
                after: path.into(),
                out: None,
            },
        ));
    });
}
