//! Markup, terminal escapes and `../` in an app's titles, labels and errors, and in a script's names, stay text.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use quick_xml::events::Event;
use retap_tests::{Sandbox, Server, repository};
use serde_json::json;

/// Each part is short, so that an output which shortens the whole still meets several.
const TEXT: &str = "../../evil\"'><evil evil=1>]]>\x1b[2J\u{9b}2J\u{202e}`|[evil](x)</script></template>\r\n# evil\x07";

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[track_caller]
fn assert_inert_on_a_terminal(text: &str, place: impl std::fmt::Debug) {
    let acts =
        |character: &char| character.is_control() && *character != '\n' || *character == '\u{202e}';
    assert_eq!(text.chars().find(acts), None, "in {place:?}:\n{text:?}");
}

fn assert_plain_junit(xml: &str) {
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut tags = BTreeSet::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                assert!(
                    tag.attributes()
                        .all(|attribute| attribute.unwrap().key.as_ref() != b"evil"),
                    "{xml}"
                );
                tags.insert(String::from_utf8(tag.name().as_ref().to_vec()).unwrap());
            }
            Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(
        Vec::from_iter(tags),
        [
            "failure",
            "system-out",
            "testcase",
            "testsuite",
            "testsuites"
        ],
        "{xml}"
    );
    assert!(
        xml.contains("&lt;evil evil=1&gt;") && !xml.contains("]]>"),
        "{xml}"
    );
}

fn assert_plain_markdown(markdown: &str) {
    assert!(
        markdown.contains("&lt;evil evil=1&gt;") && markdown.contains(r"\`\|\[evil\](x)"),
        "{markdown}"
    );
    assert!(
        ["<evil", "</", "[evil]", "\n# evil"]
            .iter()
            .all(|markup| !markdown.contains(markup)),
        "{markdown}"
    );
    for row in markdown.lines().filter(|line| line.starts_with('|')) {
        assert_eq!(row.replace(r"\|", "").matches('|').count(), 6, "{row}");
    }
}

#[test]
fn hostile_text_stays_text_in_every_output() {
    let page = fs::read_to_string(repository("tests/fixtures/hostile-text.html")).unwrap();
    let page = Html(page.replace("\"{text}\"", &json!(TEXT).to_string().replace("</", "<\\/")));
    let sandbox = Sandbox::new();
    let server = Server::start(Router::new().route("/", get(async move || page)));
    let url = server.url("/");
    let steps = json!([
        {"actor": "a", "screenshot": TEXT},
        {"actor": TEXT, "tap": {"role": "button"}},
        {"actor": TEXT, "assert_text": {"of": {"css": "h1"}, "contains": format!("{TEXT}!"), "timeoutMs": 0}},
    ]);
    let scenario = json!({"kind": "scenario", "name": TEXT, TEXT: 1, "actors": {"a": {}, TEXT: {}}, "steps": steps});
    sandbox.write(
        ".retap/scenarios/<evil evil=1>\x1b[2J`|.json",
        scenario.to_string(),
    );
    sandbox.write("broken.json", json!({"steps": [{TEXT: 1}]}).to_string());

    let says = |exit_code, arguments: &[&str]| {
        let outcome = sandbox.run(arguments).exits(exit_code);
        let said = outcome.stdout + &outcome.stderr;
        assert!(
            said.contains("evil"),
            "{arguments:?} shows none of the text:\n{said}"
        );
        assert_inert_on_a_terminal(&said, arguments);
    };
    says(2, &["validate", "broken.json"]);
    says(1, &["run", ".retap", "--url", &url, "--junit", "run.xml"]);
    let script = sandbox.json(0, &["look", "latest"])["runId"]
        .as_str()
        .unwrap()
        .to_owned();
    let outputs = [
        "--junit",
        "ci.xml",
        "--md-out",
        "ci.md",
        "--json-out",
        "ci.json",
        "--evidence-dir",
        "evidence",
    ];
    says(
        1,
        &[&["ci", "--url", &url, "--actions", "4"], &outputs[..]].concat(),
    );
    says(0, &["ci", "baseline", "--from", "ci.json"]);
    says(0, &["look", &url, "--tree"]);
    says(1, &["diff", &script, "latest", "--out", "diff"]);
    for run in [&script, "latest"] {
        says(0, &["look", run, "--at", "1", "--tree", "--frames"]);
        says(0, &["log", run]);
        says(0, &["log", run, "--json"]);
        sandbox.json(0, &["report", run]);
    }
    says(0, &["runs", "list"]);
    says(0, &["session", "save-flow", TEXT, "--run", "latest"]);
    says(0, &["validate", ".retap/flows"]);

    let root = sandbox.home().parent().unwrap().to_owned();
    let mut pages = 0;
    for path in files_under(&root)
        .iter()
        .filter(|path| !path.starts_with(sandbox.path(".retap/scenarios")))
    {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        assert!(
            name.chars()
                .all(|character| character.is_alphanumeric() || "/-_.".contains(character)),
            "{name:?}"
        );
        let is_named_by_text =
            name.starts_with("project/.retap/flows/evil-") || name.contains("/flow-evil-");
        assert!(is_named_by_text || !name.contains("evil"), "{name:?}");
        let text = || fs::read_to_string(path).unwrap();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("html") => {
                assert!(
                    text().contains("&lt;evil evil=1&gt;"),
                    "{name} shows none of the text"
                );
                assert!(
                    ["<evil", "evil\"", "'><"]
                        .iter()
                        .all(|markup| !text().contains(markup)),
                    "{name}"
                );
                pages += 1;
            }
            Some("xml") => assert_plain_junit(&text()),
            Some("md") => assert_plain_markdown(&text()),
            _ => continue,
        }
        if !name.ends_with(".html") {
            assert_inert_on_a_terminal(&text(), name);
        }
    }
    assert_eq!(pages, 3);
}
