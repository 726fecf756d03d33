//! Test fixtures: a temporary catalogue, and helpers that unzip and rezip a bundle as another
//! program would.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use retap_store::secrets::Secrets;
use retap_store::{
    Catalogue, Ending, EventKind, Platform, Project, Purpose, Recorder, Response, Result, Run,
    RunOptions, Screen, Signal, Tree,
};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub struct Home {
    folder: TempDir,
    pub catalogue: Catalogue,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let catalogue = Catalogue::at(
            folder.path().join("home"),
            Project::find(Some(folder.path())).unwrap(),
        );
        Self { folder, catalogue }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn record(&self, purpose: Purpose) -> Recorder {
        let opening = RunOptions {
            purpose,
            platform: Platform::Web,
            target: "http://app.test/".into(),
            name: None,
            managed: None,
            build: "browser 1".into(),
            secrets: Secrets::default(),
        };
        self.catalogue.record(opening).unwrap()
    }

    /// Records and seals a run with a video and three screens, each with a console line and a
    /// response.
    pub fn sample(&self) -> Run {
        let recorder = self.record(Purpose::Script);
        for index in 1..=3 {
            add_screen(&recorder, index);
        }
        let folder = &self.catalogue.list()[0].path;
        fs::write(
            folder.join("video-0.mp4"),
            "the store does not look inside a video",
        )
        .unwrap();
        recorder.seal(Ending::Completed, None).unwrap()
    }

    /// Opens and verifies a bundle with that content.
    pub fn check(&self, bytes: &[u8]) -> Result<Run> {
        let path = self.path("checked.retap");
        fs::write(&path, bytes).unwrap();
        let run = Run::open(&path)?;
        run.verify()?;
        Ok(run)
    }

    #[track_caller]
    pub fn refusal(&self, parts: &Parts) -> String {
        self.check(&parts.zipped())
            .err()
            .expect("the bundle is refused")
            .message
    }
}

pub fn console(text: &str) -> EventKind {
    EventKind::Signal(Signal::Console {
        level: "log".into(),
        text: text.into(),
        url: String::new(),
    })
}

pub fn response(request: u64, recorder: &Recorder, body: &[u8]) -> EventKind {
    let body = Some(recorder.put_blob(body).unwrap());
    let headers = Vec::new();
    let response = Response {
        request,
        status: 200,
        headers,
        body,
        ..Response::default()
    };
    EventKind::Signal(Signal::Response(response))
}

pub fn add_screen(recorder: &Recorder, index: usize) {
    let title = format!("Page {index}");
    let tree = Tree {
        title: title.clone(),
        ..Tree::default()
    };
    let (tree, _) = recorder.put_tree(0, tree).unwrap();
    let screenshot = recorder
        .put_image(format!("pixels {index}").as_bytes())
        .unwrap();
    let screen = Screen {
        index,
        name: title,
        location: format!("http://app.test/{index}"),
        tree,
        screenshot: Some(screenshot),
        video_ms: None,
        stable: true,
    };
    let body = format!("private body {index}");
    let events = [
        console("hello"),
        response(index as u64, recorder, body.as_bytes()),
        EventKind::Observation { tree },
        EventKind::Screen(screen),
    ];
    for event in events {
        recorder.append(Some(0), event).unwrap();
    }
}

/// All that a bundle holds, read as docs/reference/bundle-format.md says to.
#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    pub events: Vec<Vec<u8>>,
    pub entries: BTreeMap<String, Vec<u8>>,
}

impl Parts {
    pub fn of(path: &Path) -> Self {
        let mut zip = ZipArchive::new(File::open(path).unwrap()).unwrap();
        let mut entries = BTreeMap::new();
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).unwrap();
            let name = entry.name().to_owned();
            entry.read_to_end(entries.entry(name).or_default()).unwrap();
        }
        let log = entries.remove("events").unwrap();
        let mut events = Vec::new();
        let mut rest = log.as_slice();
        while let Some((length, after)) = rest.split_first_chunk() {
            let (event, after) = after.split_at(u32::from_be_bytes(*length) as usize);
            events.push(event.to_vec());
            rest = after;
        }
        Self { events, entries }
    }

    pub fn blob_names(&self) -> Vec<String> {
        self.entries
            .keys()
            .filter(|name| name.starts_with("blobs/"))
            .cloned()
            .collect()
    }

    pub fn edit_manifest(&mut self, key: &str, value: impl serde::Serialize) {
        let mut manifest: serde_json::Value =
            serde_json::from_slice(&self.entries["manifest.json"]).unwrap();
        manifest[key] = serde_json::to_value(value).unwrap();
        self.entries
            .insert("manifest.json".into(), manifest.to_string().into_bytes());
    }

    pub fn zipped(&self) -> Vec<u8> {
        let mut log = Vec::new();
        for event in &self.events {
            log.extend((event.len() as u32).to_be_bytes());
            log.extend_from_slice(event);
        }
        let log_name = "events".to_owned();
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in self.entries.iter().chain([(&log_name, &log)]) {
            let method = if name.starts_with("video/") {
                CompressionMethod::Stored
            } else {
                CompressionMethod::Deflated
            };
            zip.start_file(
                name.as_str(),
                SimpleFileOptions::default().compression_method(method),
            )
            .unwrap();
            zip.write_all(bytes).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }
}
