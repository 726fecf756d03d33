//! `finalize --detach`: runs the finalization in a process that outlives this one.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};

use retap_engine::support::Context;
use retap_store::{IoContext, Result};
use tokio::process::Child;
use tracing::debug;

use super::finalize::{Finalization, FinalizeRequest};
use super::reply::{Outcome, Reply};
use super::session;
use super::state::State;

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Starts `job`, and returns once its replay has begun.
///
/// `job` must be a command that finalizes with the same request and prints JSON.
pub async fn finalize_detached(
    context: &Context,
    request: &FinalizeRequest,
    job: Command,
) -> Result<Reply> {
    let state = check_request(context, request).await?;
    let job_id = format!("{}-{}", state.fresh_id(), process::id());
    let folder = jobs_folder(context, &state.id);
    let output_path = folder.join(format!("{job_id}-output.json"));
    let progress_path = folder.join(format!("{job_id}-progress.log"));
    fs::create_dir_all(&folder).while_trying("create the folder", &folder)?;

    let mut child = spawn(job, &output_path, &progress_path)?;
    let owner_pid = child.id().unwrap_or_default();
    wait_until_begun(context, &state, &mut child).await?;

    let outcome = Outcome::FinalizationStarted {
        job_id,
        owner_pid,
        output_path,
        progress_path,
    };
    Ok(Reply {
        revision: None,
        ..Reply::about(&state, outcome)
    })
}

/// Runs the checks of a finalization, and releases the generation's lock again for the job to take.
async fn check_request(context: &Context, request: &FinalizeRequest) -> Result<State> {
    let is_attended = false;
    let finalization = Finalization::prepare(context, request, is_attended).await?;
    Ok(finalization.session.state)
}

/// Starts the job in a process group of its own, with its output going to the two files.
fn spawn(mut job: Command, output_path: &Path, progress_path: &Path) -> Result<Child> {
    let output = File::create(output_path).while_trying("write", output_path)?;
    // The job inherits this lock, so its output is complete once the lock is free.
    output.lock().while_trying("write", output_path)?;
    let progress = File::create(progress_path).while_trying("write", progress_path)?;
    job.stdin(Stdio::null())
        .stdout(output)
        .stderr(progress)
        .process_group(0);
    let program = PathBuf::from(job.get_program());
    tokio::process::Command::from(job)
        .spawn()
        .while_trying("start", &program)
}

/// Waits until the job has locked the generation and logged a change, has exited, or has taken too long.
async fn wait_until_begun(context: &Context, before: &State, job: &mut Child) -> Result<()> {
    let entry = session::find(context, &before.id)?;
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        if !matches!(job.try_wait(), Ok(None)) {
            debug!("the finalization job ended before its replay was seen to begin");
            return Ok(());
        }
        if entry.is_owned()
            && let Ok(Some(current)) = session::read(context, &entry)
            && current.revision > before.revision
        {
            return Ok(());
        }
        session::wait_for_next_poll(context).await?;
        if Instant::now() >= deadline {
            debug!(timeout = ?START_TIMEOUT, "stopped waiting for the finalization job to begin");
            return Ok(());
        }
    }
}

/// Returns whether a job of the generation still holds the lock on its output file.
pub(super) fn is_running(context: &Context, generation_id: &str) -> bool {
    let Ok(entries) = fs::read_dir(jobs_folder(context, generation_id)) else {
        return false;
    };
    entries.flatten().any(|entry| is_locked(&entry.path()))
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

fn jobs_folder(context: &Context, generation_id: &str) -> PathBuf {
    let jobs = context.project().dir.join(".taphound/build/jobs");
    jobs.join(generation_id)
}
