//! Decides which app each script runs against.

use std::collections::BTreeMap;

use retap_engine::target::{Launcher, Target};
use retap_store::{Error, FailureCode, Platform, Result};
use url::{Position, Url};

use crate::script::Script;

const ADD_APP_HINT: &str = "add `app:` with the app's id";
const ADD_URL_HINT: &str = "pass --url, or add `url:` to the script";

/// A script with its target.
pub struct PlacedScript {
    pub script: Script,
    pub target: Target,
    /// The name and the starting target of each of the script's actors.
    pub actors: Vec<(String, Target)>,
}

impl PlacedScript {
    /// Places each script. One that gets no app from its own text or from `given` (the value of
    /// `--url`) runs against the project's app.
    pub async fn all(
        launcher: &Launcher,
        scripts: Vec<Script>,
        given: Option<&str>,
    ) -> Result<Vec<Self>> {
        let mut placed = Vec::new();
        let mut project_targets = BTreeMap::new();
        for mut script in scripts {
            let mut url = given.map(str::to_owned);
            let mut needs_project_app = false;
            if native_platform(&script).is_some() {
                needs_project_app = script.app.is_none() || launcher.names_app();
            } else if url.is_none() {
                match declared_url(&script).map(parse_web_url) {
                    Some(Ok(declared)) => url = launcher.serve_in_place_of(&declared).await?,
                    _ => needs_project_app = true,
                }
            }
            if needs_project_app {
                let target = project_target(launcher, &script, &mut project_targets).await?;
                script.platform = Some(target.platform());
                if target.url().is_some() {
                    url = Some(target.to_string());
                } else {
                    script.app = Some(target.to_string());
                }
            }
            placed.push(Self::new(script, url.as_deref())?);
        }
        Ok(placed)
    }

    /// Places a script on a gate's single target. A web script keeps its own path on that origin.
    pub fn on(script: Script, target: &Target) -> Result<Self> {
        match target.url() {
            Some(url) if script.url.is_some() => {
                Self::new(script, Some(&url[..Position::BeforePath]))
            }
            Some(url) => Self::new(script, Some(url.as_str())),
            None => Ok(Self {
                script,
                target: target.clone(),
                actors: Vec::new(),
            }),
        }
    }

    /// Places a script on the app that it declares, or on `given`, the value of `--url`.
    fn new(mut script: Script, given: Option<&str>) -> Result<Self> {
        let with_path = |error: Error| Error {
            message: format!("{}: {error}", script.path.display()),
            ..error
        };
        if let Some(platform) = native_platform(&script) {
            let Some(app) = &script.app else {
                return Err(with_path(no_target(ADD_APP_HINT)));
            };
            return Ok(Self {
                target: Target::recorded(platform, app).map_err(with_path)?,
                script,
                actors: Vec::new(),
            });
        }

        let declared = declared_url(&script).map(|url| script.secrets.reveal(url).into_owned());
        let start = start_page(declared.as_deref(), given).map_err(with_path)?;
        let home = match declared.as_deref().map(parse_web_url) {
            Some(Ok(url)) => url,
            _ => start.clone(),
        };
        let mut actors = Vec::new();
        for actor in &script.actors {
            let mut url = match &actor.url {
                Some(url) => script.secrets.reveal(url).into_owned(),
                None => start.to_string(),
            };
            move_origin(&mut url, &home, &start);
            if let Ok(absolute) = start.join(&url) {
                url = absolute.into();
            }
            let target = Target::web(&url).map_err(with_path)?;
            actors.push((actor.name.clone(), target));
        }
        move_step_urls(&mut script, &home, &start);
        Ok(Self {
            script,
            target: Target::web(start.as_str())?,
            actors,
        })
    }
}

/// Returns the script's platform, unless that is the web or is not stated.
fn native_platform(script: &Script) -> Option<Platform> {
    script
        .platform
        .filter(|platform| *platform != Platform::Web)
}

/// Returns the script's `url`, or else that of its first actor.
fn declared_url(script: &Script) -> Option<&str> {
    match &script.url {
        Some(url) => Some(url),
        None => script.actors.first()?.url.as_deref(),
    }
}

/// Finds the project's app for the script's platform. `cache` keeps the answer for other scripts.
async fn project_target(
    launcher: &Launcher,
    script: &Script,
    cache: &mut BTreeMap<Option<Platform>, Target>,
) -> Result<Target> {
    let mut platform = script.platform;
    if platform.is_none() && declared_url(script).is_some() {
        platform = Some(Platform::Web);
    }
    if let Some(target) = cache.get(&platform) {
        return Ok(target.clone());
    }
    let target = match launcher.target_on(platform).await {
        Ok(target) => target,
        Err(error) if error.code == FailureCode::TargetNotFound => {
            return Err(no_project_target(script));
        }
        Err(error) => return Err(error),
    };
    cache.insert(platform, target.clone());
    Ok(target)
}

/// Chooses the first page. If `given` is a bare origin, the script keeps its path, query and
/// fragment.
fn start_page(declared: Option<&str>, given: Option<&str>) -> Result<Url> {
    let Some(given) = given else {
        return match declared {
            Some(url) if !url.starts_with('/') => parse_web_url(url),
            _ => Err(no_target(ADD_URL_HINT)),
        };
    };
    let given = parse_web_url(given)?;
    let Some(declared) = declared else {
        return Ok(given);
    };
    let is_bare_origin = &given[Position::BeforePath..] == "/";
    match parse_web_url(declared) {
        Ok(url) if is_bare_origin => Ok(on_origin(&url, &given)),
        Ok(_) => Ok(given),
        // The script declares only a path.
        Err(_) => Ok(given.join(declared).unwrap_or(given)),
    }
}

fn parse_web_url(text: &str) -> Result<Url> {
    if let Ok(target) = Target::parse(text)
        && let Some(url) = target.url()
    {
        return Ok(url.clone());
    }
    let message = format!("{text:?} is not an http or https URL");
    Err(Error::input(FailureCode::TargetInvalid, message)
        .hint("write it like http://127.0.0.1:8000"))
}

fn no_project_target(script: &Script) -> Error {
    let error = no_target(match script.platform {
        Some(Platform::Android | Platform::Ios) => ADD_APP_HINT,
        _ => ADD_URL_HINT,
    });
    Error {
        message: format!(
            "{}: {error}, and the project has none",
            script.path.display()
        ),
        ..error
    }
}

fn no_target(hint: &str) -> Error {
    Error::input(
        FailureCode::TargetRequired,
        "the script does not say where its app is",
    )
    .hint(hint)
}

fn on_origin(url: &Url, other: &Url) -> Url {
    let moved = format!(
        "{}{}",
        &other[..Position::BeforePath],
        &url[Position::BeforePath..]
    );
    Url::parse(&moved).unwrap_or_else(|_| other.clone())
}

fn move_step_urls(script: &mut Script, home: &Url, start: &Url) {
    let steps = script
        .setup
        .iter_mut()
        .chain(&mut script.steps)
        .chain(&mut script.teardown);
    for step in steps {
        for url in step.action.urls_mut() {
            move_origin(url, home, start);
        }
    }
}

/// Moves an absolute URL on the script's own origin, `home`, to the origin where the script runs.
fn move_origin(text: &mut String, home: &Url, start: &Url) {
    if let Ok(url) = Url::parse(text)
        && url.origin() == home.origin()
    {
        let origin = start.origin().ascii_serialization();
        *text = format!("{origin}{}", &url[Position::BeforePath..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(declared: &str, given: &str) -> String {
        start_page(Some(declared), Some(given)).unwrap().into()
    }

    #[test]
    fn a_bare_origin_keeps_the_scripts_path() {
        assert_eq!(
            start("http://a.test/cart?x=1", "http://b.test"),
            "http://b.test/cart?x=1"
        );
    }

    #[test]
    fn a_url_with_a_path_replaces_the_scripts_url() {
        assert_eq!(
            start("http://a.test/cart", "http://b.test/shop"),
            "http://b.test/shop"
        );
    }

    #[test]
    fn a_path_alone_is_no_target() {
        let error = start_page(Some("/cart"), None).unwrap_err();
        assert_eq!(error.code, FailureCode::TargetRequired);
    }
}
