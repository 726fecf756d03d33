//! A run is recorded, read, suspended, recovered, sealed and removed, also by several threads at
//! once.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use retap_store::secrets::Secrets;
use retap_store::{Ending, EventCounts, FailureCode, Purpose, Run, RunState};

use crate::fixtures::{Home, add_screen};

fn states(home: &Home) -> Vec<RunState> {
    home.catalogue
        .list()
        .iter()
        .map(|entry| entry.state)
        .collect()
}

#[test]
fn a_run_is_read_through_its_owner_while_it_records() {
    let home = Home::new();
    let recorder = home.record(Purpose::Session);
    for index in 1..=2 {
        add_screen(&recorder, index);
        let run = home.catalogue.open("latest").unwrap();
        assert_eq!(
            (run.screens().count(), run.manifest().outcome),
            (index, None)
        );
        assert_eq!(
            run.tree(run.screens().last().unwrap().1.tree)
                .unwrap()
                .title,
            format!("Page {index}")
        );
    }
    assert_eq!(states(&home), [RunState::Recording]);
    recorder.seal(Ending::Completed, None).unwrap();
    assert_eq!(states(&home), [RunState::Sealed]);
}

#[test]
fn a_run_that_lost_its_owner_is_sealed_as_interrupted_by_the_next_reader() {
    let home = Home::new();
    add_screen(&home.record(Purpose::Explore), 1);
    let run = home.catalogue.open("latest").unwrap();
    run.verify().unwrap();
    assert!(run.is_interrupted());
    assert_eq!(run.screens().count(), 1);
    assert_eq!(
        fs::read_dir(run.path().unwrap().parent().unwrap())
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn a_suspended_run_is_never_sealed_unasked_and_goes_on_where_it_stopped() {
    let home = Home::new();
    let recorder = home.record(Purpose::Generation);
    recorder.make_resumable().unwrap();
    add_screen(&recorder, 1);
    recorder.suspend().unwrap();
    assert_eq!(
        home.catalogue
            .open(recorder.id())
            .unwrap()
            .screens()
            .count(),
        1
    );
    assert_eq!(states(&home), [RunState::Suspended]);
    let entry = &home.catalogue.list()[0];
    let resumed = home
        .catalogue
        .resume(entry, Secrets::default())
        .unwrap()
        .unwrap();
    assert!(
        home.catalogue
            .resume(entry, Secrets::default())
            .unwrap()
            .is_none()
    );
    assert_eq!(entry.remove().unwrap_err().code, FailureCode::RunBusy);
    add_screen(&resumed, 2);
    assert_eq!(
        resumed
            .seal(Ending::Completed, None)
            .unwrap()
            .screens()
            .count(),
        2
    );
}

#[test]
fn eight_runs_at_once_with_readers_beside_them_each_keep_their_own_events() {
    let home = &Home::new();
    std::thread::scope(|scope| {
        for screens in 1..=8 {
            scope.spawn(move || {
                let recorder = home.record(Purpose::Script);
                for index in 1..=screens {
                    add_screen(&recorder, index);
                    for entry in home.catalogue.list() {
                        entry.open().unwrap();
                    }
                }
                recorder.seal(Ending::Completed, None).unwrap();
            });
        }
    });
    let manifests = home
        .catalogue
        .list()
        .into_iter()
        .map(|entry| entry.manifest().unwrap());
    let mut found: Vec<_> = manifests
        .map(|manifest| (manifest.screens, manifest.outcome))
        .collect();
    found.sort_by_key(|(screens, _)| *screens);
    assert_eq!(
        found,
        (1..=8)
            .map(|screens| (screens, Some(Ending::Completed)))
            .collect::<Vec<_>>()
    );
}

#[test]
fn only_explorations_scripts_and_sessions_move_latest() {
    let home = Home::new();
    assert_eq!(
        home.catalogue.open("latest").err().unwrap().code,
        FailureCode::RunNotFound
    );
    let seal = |purpose| home.record(purpose).seal(Ending::Completed, None).unwrap();
    let explored = seal(Purpose::Explore);
    let looked = [Purpose::Look, Purpose::Verify, Purpose::Shrink].map(seal);
    assert_eq!(home.catalogue.open("latest").unwrap().id(), explored.id());
    assert_eq!(
        home.catalogue
            .open(looked[0].id().trim_end_matches("-look"))
            .unwrap()
            .id(),
        looked[0].id()
    );
    assert_eq!(
        home.catalogue.open("2").err().unwrap().code,
        FailureCode::RunAmbiguous
    );
    assert_eq!(
        home.catalogue.open("").err().unwrap().code,
        FailureCode::RunNotFound
    );
}

#[test]
fn runs_are_private_to_their_user() {
    let home = Home::new();
    home.sample();
    assert_eq!(
        fs::metadata(home.catalogue.folder())
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}

#[test]
fn a_bundle_is_read_in_a_read_only_folder_without_touching_it() {
    let home = Home::new();
    let folder = home.path("shelf");
    let path = home.path("shelf/run.retap");
    home.sample().export(&path, false).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o555)).unwrap();
    // Permissions do not stop root, so the times show whether anything was written.
    let times = || [&folder, &path].map(|path| fs::metadata(path).unwrap().modified().unwrap());
    let before = times();
    Run::open(&path).unwrap().verify().unwrap();
    assert_eq!(times(), before);
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_run_is_not_removed_while_it_is_read() {
    let home = Home::new();
    let made = home.sample();
    let entry = &home.catalogue.list()[0];
    assert_eq!(entry.remove().unwrap_err().code, FailureCode::RunBusy);
    drop(made);
    let read = entry.open().unwrap();
    assert_eq!(entry.remove().unwrap_err().code, FailureCode::RunBusy);
    drop(read);
    entry.remove().unwrap();
    assert_eq!(entry.open().err().unwrap().code, FailureCode::RunNotFound);
}

#[test]
fn a_resumed_recorder_knows_its_counts_its_origin_and_its_last_screen() {
    let home = Home::new();
    let recorder = home.record(Purpose::Generation);
    recorder.make_resumable().unwrap();
    for index in 1..=2 {
        add_screen(&recorder, index);
    }
    recorder.suspend().unwrap();
    let resumed = home
        .catalogue
        .resume(&home.catalogue.list()[0], Secrets::default())
        .unwrap()
        .unwrap();
    add_screen(&resumed, 3);
    assert_eq!(
        resumed.counts().unwrap(),
        EventCounts {
            surfaces: 0,
            steps: 0,
            screens: 3
        }
    );
    assert_eq!(resumed.provenance().unwrap().purpose, Purpose::Generation);
    assert_eq!(
        resumed
            .blob(resumed.last_screen().unwrap().unwrap().screenshot.unwrap())
            .unwrap(),
        b"pixels 3"
    );
}

#[test]
fn events_and_blobs_that_came_after_a_view_are_sealed_with_it() {
    let home = Home::new();
    let recorder = home.record(Purpose::Script);
    add_screen(&recorder, 1);
    let view = recorder.view().unwrap();
    add_screen(&recorder, 2);
    let sealed = recorder.seal_viewed(view, Ending::Completed, None).unwrap();
    let reopened = Run::open(sealed.path().unwrap()).unwrap();
    reopened.verify().unwrap();
    assert_eq!(
        (reopened.events(), reopened.screens().count()),
        (sealed.events(), 2)
    );
}
