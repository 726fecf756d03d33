//! The `assert_download` step, which waits for a file that the app offered.

use retap_store::text::clip;
use retap_store::{
    Action, DownloadedFile, EventKind, Failure, FailureCode, Hash, LoggedEvent, Result, Run,
    Signal, StepSpan, SurfaceId, TextCheck, TextPattern,
};
use tokio::time::Instant;

use super::Halt;
use super::attempt::Attempt;
use crate::screen::patterns;

const MAX_SHOWN_CHARACTERS: usize = 300;
const MAX_LISTED_NAMES: usize = 10;

/// What a step expects of the latest download with a matching name.
struct ExpectedDownload<'a> {
    name: Option<&'a TextPattern>,
    content: Option<&'a TextCheck>,
}

/// The downloads of one surface.
#[derive(Default)]
struct Downloads {
    /// The names of those that have begun and not ended.
    under_way: Vec<String>,
    ended: Vec<DownloadedFile>,
}

impl Downloads {
    /// Takes in further events, and says whether any was about a download.
    fn extend(&mut self, events: &[LoggedEvent], surface: SurfaceId) -> bool {
        let mut has_changed = false;
        for event in events.iter().filter(|event| event.surface == Some(surface)) {
            match &event.kind {
                EventKind::Signal(Signal::Download { name, .. }) => {
                    self.under_way.push(name.clone())
                }
                EventKind::Signal(Signal::DownloadEnded(file)) => {
                    if let Some(position) =
                        self.under_way.iter().position(|name| *name == file.name)
                    {
                        self.under_way.remove(position);
                    }
                    self.ended.push(file.clone());
                }
                _ => continue,
            }
            has_changed = true;
        }
        has_changed
    }

    fn latest_names(&self) -> String {
        let latest = self.ended.iter().rev().take(MAX_LISTED_NAMES).rev();
        let names: Vec<String> = latest.map(|file| format!("{:?}", file.name)).collect();
        if names.is_empty() {
            "nothing".into()
        } else {
            names.join(", ")
        }
    }
}

impl ExpectedDownload<'_> {
    /// The outer error is that of reading the content.
    fn judge(
        &self,
        downloads: &Downloads,
        read: impl Fn(Hash) -> Result<Vec<u8>>,
    ) -> Result<Result<(), Failure>> {
        let file = match self.choose(downloads) {
            Ok(file) => file,
            Err(failure) => return Ok(Err(failure)),
        };
        let Some(check) = self.content else {
            return Ok(Ok(()));
        };
        if let Some(reason) = &file.body_omitted {
            let message = format!(
                "the content of {:?} was not kept, because {reason}",
                file.name
            );
            return Ok(Err(Failure::new(FailureCode::ActionFailed, message)));
        }
        let bytes = file.body.map(read).transpose()?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        // A CSV file for a spreadsheet often begins with a byte order mark.
        let text = text.trim_start_matches('\u{feff}');
        if patterns::passes(check, Some(text)) {
            return Ok(Ok(()));
        }
        let shown = clip(text, MAX_SHOWN_CHARACTERS);
        let message = format!(
            "expected a download that {check}, but {:?} holds {shown:?}",
            file.name
        );
        Ok(Err(failed(message).comparing(check.to_string(), shown)))
    }

    fn choose<'a>(&self, downloads: &'a Downloads) -> Result<&'a DownloadedFile, Failure> {
        let is_meant = |name: &str| {
            self.name
                .is_none_or(|pattern| patterns::equals(pattern, name))
        };
        // An earlier file of the same name must not pass for one that is still on its way.
        if let Some(name) = downloads.under_way.iter().find(|name| is_meant(name)) {
            return Err(failed(format!("the download of {name:?} has not finished")));
        }
        match downloads.ended.iter().rfind(|file| is_meant(&file.name)) {
            Some(file) if file.failed => {
                Err(failed(format!("the download of {:?} broke off", file.name)))
            }
            Some(file) => Ok(file),
            None => {
                let expected = self.name.map_or("a download".into(), |name| {
                    format!("a download named {name}")
                });
                let actual = downloads.latest_names();
                let message = format!("expected {expected}, but the app downloaded {actual}");
                Err(failed(message).comparing(expected, actual))
            }
        }
    }
}

fn failed(message: String) -> Failure {
    Failure::new(FailureCode::AssertionFailed, message)
}

impl Attempt<'_> {
    pub(super) async fn assert_download(
        &mut self,
        name: Option<&TextPattern>,
        content: Option<&TextCheck>,
    ) -> Result<(), Halt> {
        let expected = ExpectedDownload { name, content };
        let deadline = self.deadline();
        let mut downloads = Downloads::default();
        let mut next_seq = 0;
        loop {
            // Each verdict is tied to an observation, so that an audit knows which downloads came in time.
            self.surface.latest = None;
            let observation = self.surface.observe().await?;
            let mut events = self.recorder().events_since(next_seq)?;
            events.retain(|event| event.seq < observation.seq);
            next_seq = observation.seq;
            downloads.extend(&events, self.surface.feed.surface);

            let Err(mut failure) = expected.judge(&downloads, |hash| self.recorder().blob(hash))?
            else {
                return Ok(());
            };
            if Instant::now() >= deadline {
                failure.message += &format!(" (waited {} ms)", self.timeout.as_millis());
                return Err(failure.into());
            }
            self.wait_for_download_event(next_seq, deadline).await?;
        }
    }

    /// Returns when a download has begun or ended since that point in the log, or else at the deadline.
    async fn wait_for_download_event(
        &mut self,
        mut next_seq: u64,
        deadline: Instant,
    ) -> Result<()> {
        loop {
            let events = self.recorder().events_since(next_seq)?;
            next_seq += events.len() as u64;
            let has_news = Downloads::default().extend(&events, self.surface.feed.surface);
            let remaining = deadline.saturating_duration_since(Instant::now());
            if has_news || remaining.is_zero() {
                return Ok(());
            }
            self.surface.driver.logged(remaining).await?;
        }
    }
}

/// Judges an `assert_download` step again from the log. If the content was withheld, the recorded result stands.
pub fn judge_download(run: &Run, span: &StepSpan<'_>) -> Result<(), Failure> {
    let Action::AssertDownload { name, content } = &span.step.action else {
        return Ok(());
    };
    let expected = ExpectedDownload {
        name: name.as_ref(),
        content: content.as_ref(),
    };
    let last_seq = span.events.last().map(|event| event.seq);
    let judged_at = span
        .result
        .and_then(|result| result.observation)
        .or(last_seq);
    let earlier = run
        .events()
        .partition_point(|event| Some(event.seq) < judged_at);
    let mut downloads = Downloads::default();
    downloads.extend(&run.events()[..earlier], span.surface);

    match expected.judge(&downloads, |hash| run.blob(hash)) {
        Ok(verdict) => verdict,
        Err(error) if error.code == FailureCode::BodyWithheld => {
            let recorded = span.result.and_then(|result| result.failure.clone());
            recorded.map_or(Ok(()), Err)
        }
        Err(error) => Err(Failure::new(error.code, error.message)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_file_does_not_pass_for_one_that_is_under_way_or_broke_off() {
        let file = DownloadedFile {
            name: "orders.csv".into(),
            ..DownloadedFile::default()
        };
        let name = TextPattern::from("orders.csv");
        let expected = ExpectedDownload {
            name: Some(&name),
            content: None,
        };
        let mut downloads = Downloads {
            under_way: vec!["other.csv".into()],
            ended: vec![file.clone()],
        };
        assert!(expected.choose(&downloads).is_ok());

        downloads.under_way = vec![file.name.clone()];
        assert!(
            expected
                .choose(&downloads)
                .unwrap_err()
                .message
                .contains("has not finished")
        );

        downloads.under_way.clear();
        downloads.ended.push(DownloadedFile {
            failed: true,
            ..file
        });
        assert!(
            expected
                .choose(&downloads)
                .unwrap_err()
                .message
                .contains("broke off")
        );
    }
}
