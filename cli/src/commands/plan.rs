//! `plan`: its arguments, and how its result is shown.

use std::collections::BTreeMap;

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
    Set(SetArgs),
}

#[derive(clap::Args)]
struct SetArgs {
    /// The name by which --actor and scripts refer to the actor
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
    session: SessionArg,
    /// How the account comes to exist
    #[arg(long, value_enum, default_value = "existing")]
    provisioning: ProvisioningArg,
    /// Overwrite an actor of that name
    #[arg(long)]
    replace: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SessionArg {
    Default,
    Isolated,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProvisioningArg {
    Existing,
    Seeded,
    Api,
    Unknown,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let Subject::Actor(verb) = self.subject;
        let actors = match verb {
            ActorVerb::List => project_config::list_actors(context)?,
            ActorVerb::Set(args) => project_config::set_actor(context, args.request())?,
        };
        output.show(&actors)
    }
}

impl SetArgs {
    fn request(self) -> SetActorRequest {
        let mut credentials = BTreeMap::new();
        if let Some(env) = self.email_env {
            credentials.insert("email".to_owned(), Binding { env });
        }
        if let Some(env) = self.password_env {
            credentials.insert("password".to_owned(), Binding { env });
        }
        let actor = ActorConfig {
            role: self.role,
            session: match self.session {
                SessionArg::Default => Session::Default,
                SessionArg::Isolated => Session::Isolated,
            },
            provisioning: match self.provisioning {
                ProvisioningArg::Existing => Provisioning::Existing,
                ProvisioningArg::Seeded => Provisioning::Seeded,
                ProvisioningArg::Api => Provisioning::Api,
                ProvisioningArg::Unknown => Provisioning::Unknown,
            },
            credentials,
        };
        SetActorRequest {
            name: self.name,
            actor,
            replace: self.replace,
        }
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
