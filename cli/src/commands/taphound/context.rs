use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::taphound::authoring::context::{
    self, Acceptance, Checked, ContextRequest, Freshness, Listed, Refreshed,
};
use retap_store::Result;
use retap_store::text::counted;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Check or refresh the Project Context, from which Android Journeys are generated
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap context status")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    /// The config [default: .taphound/config.json]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SelectionArgs {
    /// The context's index [default: .taphound/context/project-context.json]
    #[arg(long, value_name = "FILE")]
    context: Option<PathBuf>,
    /// Take only these modules, the applications, and what they depend on
    #[arg(long = "module", value_name = "ID", num_args = 1..)]
    modules: Vec<String>,
}

impl SelectionArgs {
    pub fn request(self, config: Option<PathBuf>) -> ContextRequest {
        ContextRequest {
            config,
            index: self.context,
            modules: self.modules,
        }
    }
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List its modules, without reading their shards
    #[command(after_help = "Example:\n  retap context list --json")]
    List {
        /// The context's index [default: .taphound/context/project-context.json]
        #[arg(long, value_name = "FILE")]
        context: Option<PathBuf>,
    },
    /// Fail unless it is complete and still describes the sources
    #[command(after_help = "Example:\n  retap context validate --module :feature:search")]
    Validate(SelectionArgs),
    /// Say which sources have changed since it was written
    #[command(after_help = "Example:\n  retap context status --json")]
    Status(SelectionArgs),
    /// Bring its hashes up to date; a change to more than comments and layout must be accepted
    #[command(after_help = "Example:\n  retap context refresh --accept-source-changes")]
    Refresh {
        #[command(flatten)]
        selection: SelectionArgs,
        /// Vouch that the context describes the sources as they are now
        #[arg(long)]
        accept_source_changes: bool,
        /// Drop evidence whose file is gone
        #[arg(long)]
        prune_deleted: bool,
    },
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        match self.verb {
            Verb::List { context: index } => output.show(&context::list(
                context,
                &ContextRequest {
                    index,
                    ..ContextRequest::default()
                },
            )?),
            Verb::Validate(selection) => output.show(&context::validate(
                context,
                &selection.request(self.config),
            )?),
            Verb::Status(selection) => {
                output.show(&context::status(context, &selection.request(self.config))?)
            }
            Verb::Refresh {
                selection,
                accept_source_changes,
                prune_deleted,
            } => {
                let accepts = Acceptance {
                    source_changes: accept_source_changes,
                    deletions: prune_deleted,
                };
                output.show(&context::refresh(
                    context,
                    &selection.request(self.config),
                    accepts,
                )?)
            }
        }
    }
}

impl Present for Listed {
    fn present(&self, out: &mut Terminal) {
        out.styled(
            Tone::Strong,
            format_args!("{}/{}", self.package_name, self.launch_activity),
        )
        .end();
        for module in &self.modules {
            out.plain(format_args!(
                "  {:<24} {}",
                module.id,
                format!("{:?}, {:?}  ", module.kind, module.status).to_lowercase()
            ));
            out.styled(Tone::Faint, module.features.join(", ")).end();
        }
    }
}

impl Present for Checked {
    fn present(&self, out: &mut Terminal) {
        match self.status {
            Freshness::Valid => out.styled(Tone::Good, "valid"),
            Freshness::Stale => out.styled(Tone::Warning, "stale"),
            Freshness::Invalid => out.styled(Tone::Bad, "invalid"),
        };
        match &self.reason {
            Some(reason) => out
                .plain(format_args!("  {}: ", reason.code))
                .lines(&reason.message),
            None => out.line(format_args!(
                "  {}",
                counted(self.modules.as_ref().map_or(0, Vec::len), "module")
            )),
        };
        for scope in self.scopes.iter().flatten() {
            let changed = scope
                .changed_paths
                .iter()
                .map(|path| format!("changed {path}"));
            let missing = scope
                .missing_paths
                .iter()
                .map(|path| format!("missing {path}"));
            for news in changed.chain(missing).chain(
                scope
                    .inventory_changed
                    .then(|| "source files added or removed".into()),
            ) {
                out.line(format_args!("  {}: {news}", scope.id));
            }
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

impl Present for Refreshed {
    fn present(&self, out: &mut Terminal) {
        out.styled(
            if self.blocked.is_empty() {
                Tone::Good
            } else {
                Tone::Bad
            },
            self.status,
        )
        .end();
        for scope in self.scopes.iter().filter(|scope| scope.written) {
            out.line(format_args!("  wrote {}", scope.context_path));
        }
        for obstacle in &self.blocked {
            let remedy = match obstacle.resolution {
                "acceptSourceChanges" => "update the context, then pass --accept-source-changes",
                "pruneDeleted" => "pass --prune-deleted",
                _ => "name other evidence",
            };
            out.plain(format_args!("  {}; ", obstacle.message))
                .styled(Tone::Faint, remedy)
                .end();
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}
