//! Which app a script runs against.

use std::collections::BTreeMap;

use retap_engine::target::{Launcher, Target};
use retap_store::{Action, Error, FailureCode, Platform, Result};
use url::{Position, Url};

use crate::script::Script;

/// A script with its target.
pub struct Placed {
    pub script: Script,
    pub target: Target,
    /// Where each of the script's actors starts.
    pub actors: Vec<(String, Target)>,
}

impl Placed {
    /// Scripts that do not say where their app is, and are not told by `given`, get the project's.
    pub async fn all(
        launcher: &Launcher,
        scripts: Vec<Script>,
        given: Option<&str>,
    ) -> Result<Vec<Self>> {
        let (mut placed, mut found) = (Vec::new(), BTreeMap::new());
        for mut script in scripts {
            let own = script
                .url
                .as_ref()
                .or(script.actors.first().and_then(|actor| actor.url.as_ref()));
            let is_native = script
                .platform
                .is_some_and(|platform| platform != Platform::Web);
            let mut url = given.map(str::to_owned);
            let lacks_app = if is_native {
                script.app.is_none() || launcher.names_app()
            } else {
                url.is_none()
            };
            if let Some(own) = own.and_then(|own| address(own).ok()).filter(|_| !is_native) {
                url = if url.is_none() {
                    launcher.stand_in_for(&own).await?
                } else {
                    url
                };
            } else if lacks_app {
                let wanted = script.platform.or(own.map(|_| Platform::Web));
                let target = match found.get(&wanted) {
                    Some(target) => Target::clone(target),
                    None => launcher
                        .target_on(wanted)
                        .await
                        .map_err(|error| match error.code {
                            FailureCode::TargetNotFound => unplaced(&script),
                            _ => error,
                        })?,
                };
                found.insert(wanted, target.clone());
                script.platform = Some(target.platform());
                *(if target.url().is_some() {
                    &mut url
                } else {
                    &mut script.app
                }) = Some(target.to_string());
            }
            placed.push(Self::new(script, url.as_deref())?);
        }
        Ok(placed)
    }

    /// A gate has one target, on whose origin a web script keeps its own path.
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

    /// `given` is `--url`.
    pub fn new(mut script: Script, given: Option<&str>) -> Result<Self> {
        let in_script = |error: Error| Error {
            message: format!("{}: {error}", script.path.display()),
            ..error
        };
        if let Some(platform) = script
            .platform
            .filter(|platform| *platform != Platform::Web)
        {
            let app = script
                .app
                .as_deref()
                .ok_or_else(|| in_script(no_target("add `app:` with the app's id")))?;
            return Ok(Self {
                target: Target::recorded(platform, app).map_err(in_script)?,
                script,
                actors: Vec::new(),
            });
        }
        let own = script
            .url
            .as_ref()
            .or(script.actors.first().and_then(|actor| actor.url.as_ref()));
        let own = own.map(|url| script.secrets.reveal(url).into_owned());
        let start = start_page(own.as_deref(), given).map_err(in_script)?;
        let home = own
            .and_then(|own| address(&own).ok())
            .unwrap_or_else(|| start.clone());
        let mut actors = Vec::new();
        for actor in &script.actors {
            let mut url = actor.url.as_ref().map_or(start.to_string(), |url| {
                script.secrets.reveal(url).into_owned()
            });
            move_origin(&mut url, &home, &start);
            actors.push((
                actor.name.clone(),
                Target::web(&start.join(&url).map_or(url, String::from)).map_err(in_script)?,
            ));
        }
        for step in script
            .setup
            .iter_mut()
            .chain(&mut script.steps)
            .chain(&mut script.teardown)
        {
            match &mut step.action {
                Action::Open { url } | Action::AssertUrl { url } => move_origin(url, &home, &start),
                Action::Request(request) => move_origin(&mut request.path, &home, &start),
                _ => {}
            }
        }
        Ok(Self {
            script,
            target: Target::web(start.as_str())?,
            actors,
        })
    }
}

/// A bare origin in `given` keeps the script's own path, query and fragment.
fn start_page(own: Option<&str>, given: Option<&str>) -> Result<Url> {
    let Some(given) = given else {
        let own = own.filter(|own| !own.starts_with('/'));
        return address(own.ok_or_else(|| no_target("pass --url, or add `url:` to the script"))?);
    };
    let given = address(given)?;
    Ok(match own.map(|own| (own, address(own))) {
        Some((_, Ok(own))) if &given[Position::BeforePath..] == "/" => on_origin(&own, &given),
        Some((path, Err(_))) => given.join(path).unwrap_or(given),
        _ => given,
    })
}

fn address(text: &str) -> Result<Url> {
    let target = Target::parse(text)
        .ok()
        .and_then(|target| target.url().cloned());
    target.ok_or_else(|| {
        Error::input(
            FailureCode::TargetInvalid,
            format!("{text:?} is not an http or https URL"),
        )
        .hint("write it like http://127.0.0.1:8000")
    })
}

fn unplaced(script: &Script) -> Error {
    let error = no_target(match script.platform {
        Some(Platform::Android | Platform::Ios) => "add `app:` with the app's id",
        _ => "pass --url, or add `url:` to the script",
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

/// Whole URLs on the script's own origin follow the script to the origin where it runs.
fn move_origin(text: &mut String, home: &Url, start: &Url) {
    if let Some(url) = Url::parse(text)
        .ok()
        .filter(|url| url.origin() == home.origin())
    {
        *text = format!(
            "{}{}",
            start.origin().ascii_serialization(),
            &url[Position::BeforePath..]
        );
    }
}
