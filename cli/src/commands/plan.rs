use clap::{Subcommand, ValueEnum};
use retap_engine::support::Context;
use retap_replay::script::project_config::{
    self, ActorConfig, Actors, Binding, Provisioning, Session, SetActorRequest,
};
use retap_store::Result;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Manage what the project's tests rely on
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap plan actor set alice --email-env ALICE_EMAIL --password-env ALICE_PASSWORD"
)]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(Subcommand)]
enum Subject {
    /// The identities that --actor signs in as
    #[command(subcommand, after_help = "Example:\n  retap plan actor list")]
    Actor(ActorVerb),
}

#[derive(Subcommand)]
enum ActorVerb {
    /// List the actors, and which of their variables are unset
    #[command(after_help = "Example:\n  retap plan actor list --json")]
    List,
    /// Add an actor to project.json, which stores the names of environment variables and never their values
    #[command(
        after_help = "Example:\n  retap plan actor set alice --email-env ALICE_EMAIL --password-env ALICE_PASSWORD"
    )]
    Set {
        name: String,
        /// The environment variable that holds the email address or user name
        #[arg(long, value_name = "NAME")]
        email_env: Option<String>,
        /// The environment variable that holds the password
        #[arg(long, value_name = "NAME")]
        password_env: Option<String>,
        /// What the actor is to the app, such as admin
        #[arg(long)]
        role: Option<String>,
        /// Whether the actor needs a browser context of their own
        #[arg(long, value_enum, default_value = "default")]
        session: SessionWord,
        /// How the account comes to exist
        #[arg(long, value_enum, default_value = "existing")]
        provisioning: ProvisioningWord,
        /// Overwrite an actor of that name
        #[arg(long)]
        replace: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum SessionWord {
    Default,
    Isolated,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProvisioningWord {
    Existing,
    Seeded,
    Api,
    Unknown,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        match self.subject {
            Subject::Actor(verb) => output.show(&verb.run(context)?),
        }
    }
}

impl ActorVerb {
    fn run(self, context: &Context) -> Result<Actors> {
        let Self::Set {
            name,
            email_env,
            password_env,
            role,
            session,
            provisioning,
            replace,
        } = self
        else {
            return project_config::list_actors(context);
        };
        let bindings = [("email", email_env), ("password", password_env)].into_iter();
        let actor = ActorConfig {
            role,
            session: match session {
                SessionWord::Default => Session::Default,
                SessionWord::Isolated => Session::Isolated,
            },
            provisioning: match provisioning {
                ProvisioningWord::Existing => Provisioning::Existing,
                ProvisioningWord::Seeded => Provisioning::Seeded,
                ProvisioningWord::Api => Provisioning::Api,
                ProvisioningWord::Unknown => Provisioning::Unknown,
            },
            credentials: bindings
                .filter_map(|(key, env)| Some((key.to_owned(), Binding { env: env? })))
                .collect(),
        };
        project_config::set_actor(
            context,
            SetActorRequest {
                name,
                actor,
                replace,
            },
        )
    }
}

impl Present for Actors {
    fn present(&self, out: &mut Terminal) {
        if self.actors.is_empty() {
            out.line("The project has no actors. Add one with `retap plan actor set NAME`.");
            return;
        }
        for actor in &self.actors {
            out.styled(Tone::Strong, &actor.name);
            if let Some(role) = &actor.config.role {
                out.plain(format_args!(" ({role})"));
            }
            for (key, Binding { env }) in &actor.config.credentials {
                out.plain(format_args!("  {key} from ${env}"));
                if actor.unset.contains(env) {
                    out.styled(Tone::Warning, " (unset)");
                }
            }
            out.end();
        }
        out.styled(Tone::Faint, format_args!("in {}", self.path.display()))
            .end();
    }
}
