//! Acceptance tests on a real iOS simulator, against its Settings and Contacts apps. Run by `scripts/test-ios`.
#![allow(clippy::unwrap_used)]

use retap_tests::Sandbox;

const SETTINGS: &str = "com.apple.Preferences";
const CONTACTS: &str = "com.apple.MobileAddressBook";

/// Its home is the one in which WebDriverAgent was built.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env(
        "RETAP_HOME",
        std::env::var_os("RETAP_HOME").expect("run scripts/test-ios"),
    );
    sandbox
}

#[test]
fn a_flow_navigates_goes_back_and_is_verified_and_seeked() {
    let sandbox = sandbox();
    let steps = "- tap: General\n- tap: About\n- assert_screen: About\n- back: true\n- assert_screen: General";
    sandbox.write("flow.yml", format!("app: {SETTINGS}\nsteps:\n{steps}"));
    sandbox.json(0, &["run", "flow.yml"]);
    assert_eq!(sandbox.json(0, &["verify", "latest"])["status"], "passed");
    assert_eq!(
        sandbox.json(0, &["look", "latest", "--at", "About"])["source"],
        "video"
    );
}

#[test]
fn typed_text_replaces_a_fields_content() {
    let sandbox = sandbox();
    let typing = |text: &str| format!("- type: {{field: First name, value: {text}}}");
    let steps = format!(
        "- tap: Add\n{}\n{}\n- assert_text: {{of: First name, contains: Zoë}}",
        typing("Ada"),
        typing("Zoë")
    );
    sandbox.write("flow.yml", format!("app: {CONTACTS}\nsteps:\n{steps}"));
    sandbox.json(0, &["run", "flow.yml"]);
}

#[test]
fn look_resumes_where_a_session_left_off() {
    let sandbox = sandbox();
    sandbox.json(0, &["session", "start", SETTINGS]);
    sandbox.json(0, &["session", "tap", "General"]);
    sandbox.json(0, &["session", "end"]);
    assert_eq!(sandbox.json(0, &["look", SETTINGS])["screen"], "General");
    assert_eq!(sandbox.json(0, &["look"])["location"], SETTINGS);
}

#[test]
fn explore_reaches_several_screens() {
    let explored = sandbox().json(0, &["explore", CONTACTS, "--actions", "10"]);
    assert!(
        explored["screensExplored"].as_u64().unwrap() >= 2,
        "{explored}"
    );
}

#[test]
fn an_app_that_is_not_installed_is_named() {
    let error = sandbox().json(3, &["look", "--bundle-id", "dev.retap.absent"]);
    assert_eq!(error["failure"]["code"], "APP_NOT_INSTALLED");
}
