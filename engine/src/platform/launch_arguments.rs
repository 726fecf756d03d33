//! Logs a native app's launch arguments without their secrets, and restores them for a replay.

use retap_store::secrets::{self, Secrets};
use retap_store::{
    Error, EventKind, FailureCode, LaunchArguments, Purpose, Result, Run, SurfaceId,
};

use crate::driver::Feed;
use crate::platform::LaunchOptions;

/// The values of a switch such as `skipPassword=true`, which is no secret whatever its name.
const SWITCHES: [&str; 6] = ["true", "false", "yes", "no", "1", "0"];

impl LaunchOptions {
    /// Fills the options that the user left open with those that `run` had on that surface.
    pub fn with_defaults_from(
        mut self,
        run: &Run,
        surface: SurfaceId,
        secrets: &Secrets,
    ) -> Result<Self> {
        let recorded_surface = run.surfaces().nth(surface as usize);
        self.writes = recorded_surface.and_then(|surface| surface.writes.clone());
        self.confine = run.provenance().purpose == Purpose::Explore;
        let recorded = run.events().iter().find_map(|event| match &event.kind {
            EventKind::LaunchArguments(recorded) => Some(recorded),
            _ => None,
        });
        let Some(LaunchArguments { args, env }) = recorded else {
            return Ok(self);
        };
        if self.launch_args.is_empty() {
            self.launch_args = args
                .iter()
                .map(|argument| revealed(argument, secrets))
                .collect::<Result<_>>()?;
        }
        if self.launch_env.is_empty() {
            for (name, value) in env {
                // A run may come from anyone, so it must not choose code for a simulator to load.
                if name.contains("DYLD_") {
                    continue;
                }
                self.launch_env
                    .insert(name.clone(), revealed(value, secrets)?);
            }
        }
        Ok(self)
    }

    pub(crate) fn arguments(&self) -> LaunchArguments {
        LaunchArguments {
            args: self.launch_args.clone(),
            env: self.launch_env.clone().into_iter().collect(),
        }
    }
}

impl Feed {
    /// Logs the arguments, with placeholders for their secrets.
    ///
    /// Call this before following the app's own output, so that those secrets are known by then.
    pub(crate) fn record_arguments(&self, arguments: LaunchArguments) -> Result<()> {
        if arguments != LaunchArguments::default() {
            let protected = protected(arguments, &mut self.recorder.secrets());
            self.recorder
                .append(Some(self.surface), EventKind::LaunchArguments(protected))?;
        }
        Ok(())
    }
}

fn protected(arguments: LaunchArguments, secrets: &mut Secrets) -> LaunchArguments {
    let mut args = Vec::new();
    let mut previous = "";
    for argument in &arguments.args {
        let is_value_of_flag = previous.starts_with('-') && !argument.starts_with('-');
        let flag = if is_value_of_flag { previous } else { "" };
        args.push(protect_argument(flag, argument, secrets));
        previous = argument;
    }
    let mut env = Vec::new();
    for (name, value) in &arguments.env {
        env.push((name.clone(), protect_value(name, value, secrets)));
    }
    LaunchArguments { args, env }
}

/// Protects one argument. `flag` is the flag whose value it is, or empty.
fn protect_argument(flag: &str, argument: &str, secrets: &mut Secrets) -> String {
    let follows_secret_flag = Secrets::is_secret_name(flag.trim_start_matches('-'));
    // A colon before the `=` means that the argument is a URL and not a `name=value` pair.
    if !follows_secret_flag
        && let Some((name, value)) = argument.split_once('=')
        && !name.contains(':')
    {
        return format!("{name}={}", protect_value(name, value, secrets));
    }
    protect_value(flag, argument, secrets)
}

fn protect_value(name: &str, value: &str, secrets: &mut Secrets) -> String {
    let name = name.trim_start_matches('-');
    let is_switch = SWITCHES.contains(&value.to_lowercase().as_str());
    if Secrets::is_secret_name(name) && !is_switch {
        secrets.protect(name, value)
    } else {
        secrets.scrub_url(value)
    }
}

fn revealed(text: &str, secrets: &Secrets) -> Result<String> {
    if let Some(name) = secrets::names_in(text).find(|name| !secrets.knows(name)) {
        let message =
            format!("the run launched its app with the secret {name}, which it does not hold");
        let hint = format!(
            "give it with --secret {name}=VALUE, or give --launch-arg and --launch-env again"
        );
        return Err(Error::input(FailureCode::SecretRequired, message).hint(hint));
    }
    Ok(secrets.reveal(text).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_a_secret_by_the_name_before_it_unless_it_is_a_switch() {
        for (given, recorded) in [
            ("user=ada apiKey=k1", "user=ada apiKey=__RETAP_apiKey__"),
            (
                "-authToken dG9rZW4= -page 2",
                "-authToken __RETAP_authToken__ -page 2",
            ),
            (
                "--pin=123 skipPassword=true",
                "--pin=__RETAP_pin__ skipPassword=true",
            ),
            (
                "-resetPassword -demo password home",
                "-resetPassword -demo password home",
            ),
            ("app://open?token=abc", "app://open?token=__RETAP_token__"),
        ] {
            let args = given.split(' ').map(str::to_owned).collect();
            let LaunchArguments { args, .. } = protected(
                LaunchArguments {
                    args,
                    env: Vec::new(),
                },
                &mut Secrets::default(),
            );
            assert_eq!(args.join(" "), recorded);
        }
    }
}
