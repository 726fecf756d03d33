//! Reads `browser:` settings, from a script or from a command, and compiles the sign-in that they name.

use std::path::{self, Path};
use std::sync::Arc;

use retap_engine::platform::web::{
    InvalidOption, check_no_sign_in, check_options, recorded_options,
};
use retap_engine::runner::variables::names_in;
use retap_engine::support::Context;
use retap_engine::target::BrowserChoice;
use retap_engine::target::apps::WebSettings;
use retap_store::{BrowserOptions, Error, FailureCode, Platform, Result, Run};
use serde_json::json;

use super::compiler::Compiler;
use super::document::{self, Node, Place, Problem};
use super::variables::{TEST_EMAIL, TEST_PASSWORD, Variables};
use super::{Bindings, Kind, Script, compile_flow};

/// The browser that a script, or one of its actors, asks for.
#[derive(Clone, Default)]
pub struct ScriptBrowser {
    pub choice: BrowserChoice,
    /// What must be done before the script, to fill in the choice's `signed_in`.
    pub sign_in: Option<Arc<SignIn>>,
}

/// A Flow that signs someone in.
pub struct SignIn {
    pub script: Script,
    pub email: Option<String>,
    pub password: Option<String>,
}

impl SignIn {
    /// Compiles the sign-in that the options name, if any, with the credentials in `bindings`.
    pub(crate) fn compile(options: &BrowserOptions, bindings: &Bindings) -> Result<Option<Self>> {
        let Some(page) = &options.sign_in else {
            return Ok(None);
        };
        let (path, root) = match options.sign_in_file() {
            Some(file) => {
                let path = bindings.project.join(file);
                let root = document::read(&path)?;
                (path, root)
            }
            None => {
                let path = bindings.project.join("signIn");
                let url = page.replace('$', "${DOLLAR}");
                let flow = json!({"name": "Sign in", "url": url, "steps": [{"login": true}]});
                let root = document::parse(&path, &flow.to_string())?;
                (path, root)
            }
        };
        if let Some(nested) = root
            .get("browser")
            .and_then(|browser| browser.get("signIn"))
        {
            let problem = nested
                .place
                .problem("a Flow that signs in cannot have a `signIn` itself");
            return Err(problem.hint("remove it").into());
        }
        let bindings = Bindings {
            platform: Some(Platform::Web),
            example: 0,
            ..bindings.clone()
        };
        Ok(Some(Self {
            script: compile_flow(&path, &root, Kind::Flow, &bindings)?,
            email: bindings.email,
            password: bindings.password,
        }))
    }
}

/// Reads the value of `--browser`: a map in YAML or JSON, or the name of a device. A path in it starts at `folder`.
pub fn parse_browser(text: &str, folder: &Path) -> Result<BrowserOptions> {
    let read = || {
        let root = document::parse(Path::new("browser"), text)?;
        let options = match root.as_text() {
            Some(device) => BrowserOptions {
                device: Some(device.to_owned()),
                ..BrowserOptions::default()
            },
            None => read_options(&root)?,
        };
        check_defaults(&options, &root)?;
        Ok(options)
    };
    let mut options = read().map_err(|problem: Problem| {
        let message = format!("in the browser's settings, {}", problem.message);
        let example = "write them like '{device: Pixel 7, locale: de-DE}'";
        Error::input(FailureCode::ConfigInvalid, message)
            .hint(problem.hint.unwrap_or_else(|| example.into()))
    })?;
    if let Some(file) = options.storage_state_file() {
        let path = folder.join(file);
        let path = path::absolute(&path).unwrap_or(path);
        options.storage_state = Some(path.display().to_string());
    }
    Ok(options)
}

/// Checks settings that belong to no script, which are written at `node`.
pub(super) fn check_defaults(options: &BrowserOptions, node: &Node) -> Result<(), Problem> {
    check_no_sign_in(options)
        .and_then(|()| check_options(options))
        .map_err(|invalid| problem_at(node, invalid))
}

/// The settings that a Flow needs in order to do what the run did. The project's own credentials are left to it.
pub(crate) fn browser_for_flow(context: &Context, run: &Run) -> Result<BrowserOptions> {
    let surface = run.surfaces().next();
    let Some(surface) = surface.filter(|surface| surface.platform == Platform::Web) else {
        return Ok(BrowserOptions::default());
    };
    let project = WebSettings::of(context.project())?.browser;
    let mut options = recorded_options(surface);
    options
        .headers
        .retain(|name, _| project.header(name).is_none());
    if project.http_credentials.is_some() {
        options.http_credentials = None;
    }
    Ok(options)
}

fn read_options(node: &Node) -> Result<BrowserOptions, Problem> {
    // The reader's own message would quote the value.
    for (key, example) in [
        ("headers", "{X-Stage: test}"),
        ("httpCredentials", "{username: ada, password: $PASSWORD}"),
    ] {
        if let Some(value) = node.get(key)
            && value.entries().is_none()
        {
            let problem = value.place.problem(format!("`{key}` must be a map"));
            return Err(problem.hint(format!("write it like {example}")));
        }
    }
    node.read()
}

fn problem_at(node: &Node, invalid: InvalidOption) -> Problem {
    let problem = node.place_of(invalid.key).problem(invalid.message);
    problem.hint(invalid.hint)
}

impl Compiler<'_> {
    /// Compiles `browser` maps, of which an earlier one overrides a later. `is_actor` is set for one of a script's
    /// `actors`, who may have credentials of their own.
    pub fn compile_browser(
        &mut self,
        nodes: &[&Node],
        variables: &Variables,
        is_actor: bool,
    ) -> Result<ScriptBrowser> {
        let mut browser = ScriptBrowser::default();
        let Some(first) = nodes.first() else {
            return Ok(browser);
        };
        if let Some(platform) = self.platform
            && platform != Platform::Web
        {
            let message =
                format!("`browser` works only on the web, and this script is for {platform}");
            let problem = first.place.problem(message);
            return Err(problem
                .hint("remove it; a device has its own settings")
                .into());
        }
        for node in nodes {
            let options = self.read_browser(node, variables)?;
            browser.choice.options = browser.choice.options.or(options);
        }
        let options = &browser.choice.options;
        if options.sign_in.is_some() {
            let place = first.place_of("signIn");
            browser.sign_in = self.compile_sign_in(options, variables, is_actor, place)?;
        }
        Ok(browser)
    }

    fn read_browser(&mut self, node: &Node, variables: &Variables) -> Result<BrowserOptions> {
        let mut options = read_options(&variables.expand_in(node, &mut self.expansion)?)?;
        if names_in(&json!(options).to_string()).next().is_some() {
            let message = "the browser's settings cannot depend on a value of the run";
            return Err(node.place.problem(message).hint("use a fixed value").into());
        }
        for value in options.secret_values_mut() {
            *value = self.expansion.secrets.reveal(value).into_owned();
        }
        check_options(&options).map_err(|invalid| problem_at(node, invalid))?;
        if let Some(file) = options.storage_state_file()
            && let Some(path) = self.find_file(file, "start from", node.place_of("storageState"))
        {
            options.storage_state = Some(path.display().to_string());
        }
        if let Some(file) = options.sign_in_file() {
            let found = self.find_file(file, "sign in with", node.place_of("signIn"));
            options.sign_in = found.map(|path| path.display().to_string());
        }
        Ok(options)
    }

    fn compile_sign_in(
        &mut self,
        options: &BrowserOptions,
        variables: &Variables,
        is_actor: bool,
        place: &Place,
    ) -> Result<Option<Arc<SignIn>>> {
        let has_own = is_actor && variables.is_defined("EMAIL") && variables.is_defined("PASSWORD");
        let (email, password) = if has_own {
            ("EMAIL", "PASSWORD")
        } else {
            self.expansion.used_login = true;
            (TEST_EMAIL, TEST_PASSWORD)
        };
        let bindings = Bindings {
            email: self.given_value(email, variables, place)?,
            password: self.given_value(password, variables, place)?,
            ..self.bindings.clone()
        };
        let Some(sign_in) = SignIn::compile(options, &bindings)? else {
            return Ok(None);
        };
        self.unmet.extend_from_slice(&sign_in.script.unmet);
        if sign_in.script.missing_credentials.is_some() {
            self.expansion.used_built_in = Some(place.clone());
        }
        Ok(Some(Arc::new(sign_in)))
    }

    /// The real value of a variable. A built-in one is left out, since the Flow that signs in may name an actor.
    fn given_value(
        &mut self,
        name: &str,
        variables: &Variables,
        place: &Place,
    ) -> Result<Option<String>> {
        if variables.is_built_in(name) {
            return Ok(None);
        }
        let value = variables.expand(&format!("${name}"), place, &mut self.expansion)?;
        Ok(Some(self.expansion.secrets.reveal(&value).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn compile(flow: &str) -> Result<Script> {
        let text = format!("{flow}\nsteps: [tap: Save]");
        Script::parse(Path::new("flow.yml"), &text, &Bindings::default())
    }

    fn refusal(flow: &str) -> String {
        compile(flow).err().unwrap().message
    }

    #[test]
    fn settings_take_variables_and_imply_the_web() {
        let flow =
            "vars: {NORTH: '52.5'}\nbrowser: {geolocation: {latitude: $NORTH, longitude: 13}}";
        let script = compile(flow).unwrap();
        assert_eq!(script.platform, Some(Platform::Web));
        let place = script.browser.choice.options.geolocation.unwrap();
        assert_eq!((place.latitude, place.longitude), (52.5, 13.0));
    }

    #[test]
    fn a_mistake_is_refused_with_its_line_and_without_a_secret() {
        assert!(refusal("browser:\n  local: de").contains("did you mean `locale`"));
        assert!(refusal("browser:\n  locale: de\n  device: Nokia").starts_with("flow.yml:3"));
        assert!(refusal("browser: {headers: {X-Run: $UNIQUE}}").contains("value of the run"));
        assert!(!refusal("browser: {httpCredentials: 'ada:hunter2'}").contains("hunter2"));
    }

    #[test]
    fn a_contract_for_several_platforms_has_its_browser_on_the_web_alone() {
        let folder = tempfile::tempdir().unwrap();
        let tasks = folder.path().join(".retap/tasks");
        fs::create_dir_all(&tasks).unwrap();
        fs::write(
            tasks.join("pay.yml"),
            "{kind: task, version: 1, name: pay, steps: [tap: Pay]}",
        )
        .unwrap();
        let contract = "{name: pays, title: Pays, businessValue: Money, criticality: high, platforms: [web, android], \
                        browser: {locale: de}, actors: {ada: {}}, steps: [task: pay]}";
        let locale_on = |platform| {
            let bindings = Bindings {
                project: folder.path().to_owned(),
                platform: Some(platform),
                ..Bindings::default()
            };
            let path = folder.path().join("pays.contract.yml");
            let script = Script::parse(&path, contract, &bindings).unwrap();
            script.browser.choice.options.locale
        };
        assert_eq!(locale_on(Platform::Web).as_deref(), Some("de"));
        assert_eq!(locale_on(Platform::Android), None);
    }

    #[test]
    fn a_command_takes_a_map_or_a_device_and_no_sign_in() {
        let parse = |text| parse_browser(text, Path::new("/shop"));
        assert_eq!(
            parse("Pixel 7").unwrap(),
            parse("{device: Pixel 7}").unwrap()
        );
        let options = parse(r#"{"storageState": "auth.json"}"#).unwrap();
        assert_eq!(options.storage_state_file(), Some("/shop/auth.json"));
        assert!(parse("{signIn: /login}").is_err());
    }
}
