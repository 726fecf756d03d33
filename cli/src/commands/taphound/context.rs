//! `context`: its arguments, and how its result is shown.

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
            Verb::List { context: index } => {
                let request = ContextRequest {
                    index,
                    ..ContextRequest::default()
                };
                output.show(&context::list(context, &request)?)
            }
            Verb::Validate(selection) => {
                let request = selection.request(self.config);
                output.show(&context::validate(context, &request)?)
            }
            Verb::Status(selection) => {
                let request = selection.request(self.config);
                output.show(&context::status(context, &request)?)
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
                let request = selection.request(self.config);
                output.show(&context::refresh(context, &request, accepts)?)
            }
        }
    }
}

impl Present for Listed {
    fn present(&self, out: &mut Terminal) {
        let app = format!("{}/{}", self.package_name, self.launch_activity);
        out.styled(Tone::Strong, app).end();
        for module in &self.modules {
            let details = format!("{:?}, {:?}", module.kind, module.status).to_lowercase();
            out.plain(format_args!("  {:<24} {details}  ", module.id));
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
        if let Some(reason) = &self.reason {
            out.plain(format_args!("  {}: ", reason.code))
                .lines(&reason.message);
        } else {
            let module_count = self.modules.as_ref().map_or(0, Vec::len);
            out.line(format_args!("  {}", counted(module_count, "module")));
        }
        for scope in self.scopes.iter().flatten() {
            let id = &scope.id;
            for path in &scope.changed_paths {
                out.line(format_args!("  {id}: changed {path}"));
            }
            for path in &scope.missing_paths {
                out.line(format_args!("  {id}: missing {path}"));
            }
            if scope.inventory_changed {
                out.line(format_args!("  {id}: source files added or removed"));
            }
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

impl Present for Refreshed {
    fn present(&self, out: &mut Terminal) {
        let tone = if self.blocked.is_empty() {
            Tone::Good
        } else {
            Tone::Bad
        };
        out.styled(tone, self.status).end();
        for scope in self.scopes.iter().filter(|scope| scope.written) {
            out.line(format_args!("  wrote {}", scope.context_path));
        }
        for blocker in &self.blocked {
            let remedy = match blocker.resolution {
                "acceptSourceChanges" => "update the context, then pass --accept-source-changes",
                "pruneDeleted" => "pass --prune-deleted",
                _ => "name other evidence",
            };
            out.plain(format_args!("  {}; ", blocker.message))
                .styled(Tone::Faint, remedy)
                .end();
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}
