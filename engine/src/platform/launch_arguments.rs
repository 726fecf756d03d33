//! A native app's launch arguments, on their way into a log and out of it again.

use retap_store::secrets::{self, Secrets};
use retap_store::{
    Error, EventKind, FailureCode, LaunchArguments, Purpose, Result, Run, SurfaceId,
};

use crate::driver::Feed;
use crate::platform::LaunchOptions;

/// The values of a switch such as `skipPassword=true`, which is no secret whatever its name.
const SWITCHES: [&str; 6] = ["true", "false", "yes", "no", "1", "0"];

impl LaunchOptions {
    /// Launches as a run did on that surface, in all that these options leave open.
    pub fn repeating(mut self, run: &Run, surface: SurfaceId, secrets: &Secrets) -> Result<Self> {
        self.viewport = self
            .viewport
            .or(run.surfaces().nth(surface as usize).map(|it| it.viewport));
        self.writes = run
            .surfaces()
            .nth(surface as usize)
            .and_then(|surface| surface.writes.clone());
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
            // A run may come from a stranger, and must not choose code for a simulator to load.
            let harmless = env.iter().filter(|(name, _)| !name.contains("DYLD_"));
            self.launch_env = harmless
                .map(|(name, value)| Ok((name.clone(), revealed(value, secrets)?)))
                .collect::<Result<_>>()?;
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
    /// Comes before the app's own output is followed, so that the secrets among them are known by then.
    pub(crate) fn record_arguments(&self, arguments: LaunchArguments) -> Result<()> {
        if arguments != LaunchArguments::default() {
            let protected = protected(arguments, &mut self.recorder.secrets());
            self.recorder
                .append(Some(self.surface), EventKind::LaunchArguments(protected))?;
        }
        Ok(())
    }
}

fn protected(
    LaunchArguments { args, env }: LaunchArguments,
    secrets: &mut Secrets,
) -> LaunchArguments {
    let mut protect = |name: &str, value: &str| {
        let name = name.trim_start_matches('-');
        match Secrets::is_secret_name(name) && !SWITCHES.contains(&value.to_lowercase().as_str()) {
            true => secrets.protect(name, value),
            false => secrets.scrub_url(value),
        }
    };
    let before = [""].into_iter().chain(args.iter().map(String::as_str));
    let args = before.zip(&args).map(|(before, argument)| {
        let flag = if before.starts_with('-') && !argument.starts_with('-') {
            before
        } else {
            ""
        };
        match argument.split_once('=') {
            Some((name, value))
                if !Secrets::is_secret_name(flag.trim_start_matches('-'))
                    && !name.contains(':') =>
            {
                format!("{name}={}", protect(name, value))
            }
            _ => protect(flag, argument),
        }
    });
    let args = args.collect();
    LaunchArguments {
        args,
        env: env
            .iter()
            .map(|(name, value)| (name.clone(), protect(name, value)))
            .collect(),
    }
}

fn revealed(text: &str, secrets: &Secrets) -> Result<String> {
    match secrets::names_in(text).find(|name| !secrets.knows(name)) {
        None => Ok(secrets.reveal(text).into_owned()),
        Some(name) => {
            let message =
                format!("the run launched its app with the secret {name}, which it does not hold");
            Err(Error::input(FailureCode::SecretRequired, message).hint(format!(
                "give it with --secret {name}=VALUE, or give --launch-arg and --launch-env again"
            )))
        }
    }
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
