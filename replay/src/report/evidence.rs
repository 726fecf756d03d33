//! Each finding with the screenshot that shows it and the command that reproduces it.

use retap_engine::support::Context;
use retap_store::{Finding, Result, Run, Timeline, files};
use serde::Serialize;

use crate::support::html::{Mark, Site};

#[derive(Serialize)]
pub(super) struct Evidence<'a> {
    finding: &'a Finding,
    picture: Option<String>,
    marks: Vec<Mark>,
    command: Option<String>,
}

pub(super) fn gather<'a>(
    context: &Context,
    run: &Run,
    timeline: &Timeline<'_>,
    findings: &'a [Finding],
    site: &mut Site,
) -> Result<Vec<Evidence<'a>>> {
    // A run outside this project's catalogue is found only by its path.
    let name = match run
        .path()
        .filter(|path| !path.starts_with(context.catalogue.folder()))
    {
        Some(path) => path.display().to_string(),
        None => run.id().to_owned(),
    };
    let shrinks = crate::script::fits_a_flow(run);
    let evidence = |finding: &'a Finding| {
        let screen = finding
            .screen_index
            .and_then(|index| timeline.screen(index));
        let mark = match screen.zip(finding.bounds) {
            Some((screen, bounds)) => Mark::new(bounds, run.tree(screen.tree)?.viewport),
            None => None,
        };
        let flow = format!(
            "{}.yml",
            files::slug(&format!("{} {}", finding.kind, finding.id))
        );
        Ok(Evidence {
            finding,
            picture: site.screenshot(run, screen.and_then(|screen| screen.screenshot))?,
            marks: Vec::from_iter(mark),
            command: shrinks.then(|| {
                format!(
                    "retap shrink {} --finding {} --out {flow}",
                    quoted(&name),
                    quoted(&finding.id)
                )
            }),
        })
    };
    findings.iter().map(evidence).collect()
}

/// One word for a POSIX shell.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-_./:".contains(it));
    if is_plain {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn a_path_stays_one_word_in_a_shell() {
        assert_eq!(quoted("runs/a-1.retap"), "runs/a-1.retap");
        assert_eq!(quoted("it's $(x).retap"), r"'it'\''s $(x).retap'");
    }
}
