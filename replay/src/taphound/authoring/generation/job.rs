//! `finalize --detach`: the same command, in a process that outlives this one.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use retap_engine::support::Context;
use retap_store::{IoContext, Result};

use super::finalize::{Finalization, FinalizeRequest};
use super::reply::{Outcome, Reply};
use super::session;

const START_PATIENCE: Duration = Duration::from_secs(60);

/// `job` must finalize with the same request and print JSON. This returns once its replay has begun.
pub async fn finalize_detached(
    context: &Context,
    request: &FinalizeRequest,
    mut job: Command,
) -> Result<Reply> {
    let state = Finalization::prepare(context, request, false)
        .await?
        .session
        .state;
    let (job_id, folder) = (
        format!("{}-{}", state.fresh_id(), std::process::id()),
        folder(context, &state.id),
    );
    let (output_path, progress_path) = (
        folder.join(format!("{job_id}-output.json")),
        folder.join(format!("{job_id}-progress.log")),
    );
    fs::create_dir_all(&folder).while_trying("create the folder", &folder)?;
    // The job inherits the lock, so its output is whole once the lock is free.
    let output = File::create(&output_path)
        .and_then(|file| file.lock().map(|()| file))
        .while_trying("write", &output_path)?;
    let progress = File::create(&progress_path).while_trying("write", &progress_path)?;
    job.stdin(Stdio::null())
        .stdout(output)
        .stderr(progress)
        .process_group(0);
    let program = PathBuf::from(job.get_program());
    let mut child = tokio::process::Command::from(job)
        .spawn()
        .while_trying("start", &program)?;
    let owner_pid = child.id().unwrap_or_default();

    let (entry, deadline) = (
        session::find(context, &state.id)?,
        Instant::now() + START_PATIENCE,
    );
    let has_begun = || {
        entry.is_owned()
            && session::read(context, &entry)
                .is_ok_and(|now| now.is_some_and(|now| now.revision > state.revision))
    };
    while child.try_wait().is_ok_and(|exit| exit.is_none())
        && !has_begun()
        && session::pause(context, deadline).await?
    {}
    Ok(Reply {
        revision: None,
        ..Outcome::FinalizationStarted {
            job_id,
            owner_pid,
            output_path,
            progress_path,
        }
        .of(&state)
    })
}

pub(super) fn is_running(context: &Context, generation_id: &str) -> bool {
    let mut files = fs::read_dir(folder(context, generation_id))
        .into_iter()
        .flatten()
        .flatten();
    files.any(|file| File::open(file.path()).is_ok_and(|file| file.try_lock_shared().is_err()))
}

fn folder(context: &Context, generation_id: &str) -> PathBuf {
    context
        .project()
        .dir
        .join(".taphound/build/jobs")
        .join(generation_id)
}
