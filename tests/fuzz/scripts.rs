//! The files that users write, and robots.txt.

use std::fs;
use std::path::Path;

use retap_engine::explore::ReadOnly;
use retap_engine::explore::baseline::{self, Baseline};
use retap_engine::map::UiMap;
use retap_engine::runner::links::Robots;
use retap_replay::run::suite::{self, ValidateRequest};
use retap_replay::script::{Bindings, FlowHeader, Script, write_flow};
use retap_store::Platform;

use crate::campaign::{Campaign, seeds, unless_refused};

/// A campaign in a project that has the Tasks which the seeds call.
fn project(name: &'static str, quick_cases: u64) -> (Campaign, Bindings) {
    let campaign = Campaign::new(name, quick_cases);
    fs::create_dir_all(campaign.folder.join(".retap/tasks")).unwrap();
    for (index, task) in seeds("tasks", "").iter().enumerate() {
        fs::write(
            campaign.folder.join(format!(".retap/tasks/{index}.yml")),
            task,
        )
        .unwrap();
    }
    let bindings = Bindings {
        project: campaign.folder.clone(),
        ..Bindings::default()
    };
    (campaign, bindings)
}

/// Whatever loads can be shown, and can be written as a Flow that loads to as many steps.
fn loads(path: &Path, bindings: &Bindings) -> bool {
    let Some(mut scripts) = unless_refused(Script::load(path, bindings)) else {
        return false;
    };
    let script = scripts.remove(0);
    script
        .all_steps()
        .for_each(|step| assert!(!step.action.to_string().is_empty()));
    let name = script.name.clone();
    let target = "http://app.test/".to_owned();
    let header = FlowHeader {
        name,
        platform: Platform::Web,
        target,
        browser: Default::default(),
        email: None,
        comment: None,
    };
    if let Some(flow) = unless_refused(write_flow(&header, &script.steps)) {
        let again =
            Script::parse(Path::new("again.yml"), &flow, bindings).map_err(|error| error.message);
        let again = again.unwrap_or_else(|message| panic!("{message}\n{flow}"));
        assert!(
            script.steps.len() - again.all_steps().count() <= 1,
            "only an opening launch may be left out\n{flow}"
        );
    }
    true
}

fn fuzz_scripts(name: &'static str, file: &str, part: &str) {
    let (campaign, bindings) = project(name, 600);
    campaign.run_mutated(
        &format!(".retap/flows/{file}"),
        seeds("scripts", part),
        |path| loads(path, &bindings),
    );
}

#[test]
fn scripts_in_yaml() {
    fuzz_scripts("yaml", "script.yml", ".yml");
}

#[test]
fn scripts_in_json() {
    fuzz_scripts("json", "script.json", ".json");
}

#[test]
fn contracts_in_typescript() {
    fuzz_scripts("typescript", "script.contract.ts", ".ts");
}

#[test]
fn a_task_that_a_flow_calls() {
    let (campaign, bindings) = project("task", 600);
    let flow = campaign.folder.join(".retap/flow.yml");
    fs::write(
        &flow,
        "url: /\nsteps: [{task: addToCart, save: {line: LINE}}, assert_exists: $LINE]",
    )
    .unwrap();
    campaign.run_mutated(".retap/tasks/0.yml", seeds("tasks", "add-to-cart"), |_| {
        // Bindings remember the Tasks that they have read.
        loads(
            &flow,
            &Bindings {
                libraries: Default::default(),
                ..bindings.clone()
            },
        )
    });
}

#[test]
fn project_files() {
    let campaign = Campaign::new("project", 600);
    campaign.run_mutated(
        ".retap/project.json",
        seeds("settings", "project"),
        |path| {
            let request = ValidateRequest {
                scripts: vec![path.display().to_string()],
                ..ValidateRequest::default()
            };
            unless_refused(suite::validate(&campaign.context(), request)).is_some()
        },
    );
}

#[test]
fn taphound_configs() {
    Campaign::new("config", 600).run_mutated("config.json", seeds("settings", "config"), |path| {
        unless_refused(retap_engine::platform::android::Config::read(path))
            .is_some_and(|config| config.app().is_ok())
    });
}

#[test]
fn baselines() {
    Campaign::new("baseline", 600).run_mutated(
        "baseline.json",
        seeds("settings", "baseline"),
        |path| {
            let Some(Baseline { findings, .. }) = unless_refused(Baseline::read(path)) else {
                return false;
            };
            assert!(
                baseline::compare(&findings, &findings, &Default::default())
                    .new
                    .is_empty(),
                "a baseline knows its own findings"
            );
            true
        },
    );
}

#[test]
fn maps() {
    Campaign::new("map", 600).run_mutated("ui-map.json", seeds("settings", "ui-map"), |path| {
        unless_refused(UiMap::read(path))
            .is_some_and(|map| map.route_to("cart", Platform::Web).is_some())
    });
}

#[test]
fn url_lists() {
    Campaign::new("urls", 600).run_mutated("urls.txt", seeds("settings", "urls"), |path| {
        let Some(pass) = unless_refused(ReadOnly::of(&[], Some(path))) else {
            return false;
        };
        assert!(
            pass.urls
                .iter()
                .all(|url| ["http", "https"].contains(&url.scheme())),
            "{:?}",
            pass.urls
        );
        true
    });
}

#[test]
fn robots_txt() {
    let urls = ["/", "/private/open/caf%C3%A9.pdf?a=*$", "/%ff%"]
        .map(|path| format!("http://app.test{path}"));
    Campaign::new("robots", 2000).run_mutated("robots.txt", seeds("settings", "robots"), |path| {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let answers = |text: &str| {
            urls.each_ref()
                .map(|url| Robots::parse(text).allows(&url.parse().unwrap()))
        };
        assert_eq!(
            answers(&text),
            answers(&text.replace('\n', "\r\n")),
            "line ends change nothing"
        );
        answers(&text).contains(&false)
    });
}
