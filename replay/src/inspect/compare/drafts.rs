//! Tracks the texts that an app saved in the middle of their typing. How far the typing had got is a matter of timing.

use super::bodies;
use super::writes::Write;

/// For each address, the start of a text that is the last thing that it was sent.
#[derive(Default)]
pub(super) struct Drafts(Vec<Draft>);

struct Draft {
    /// The position in the log of the step during which it was sent.
    step: usize,
    address: String,
    start: String,
    whole: String,
}

impl Drafts {
    /// Notes a write, and says whether it holds only the start of the text that is being typed.
    pub fn note(&mut self, write: &Write, being_typed: Option<&str>) -> bool {
        self.0.retain(|draft| draft.address != write.address);
        let Some(draft) = being_typed.and_then(|text| Draft::of(write, text)) else {
            return false;
        };
        self.0.push(draft);
        true
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts the whole text in place of each start that had been saved by this step, where that is a value of its own.
    pub fn complete(&self, text: &str, step: usize) -> String {
        let mut completed = text.to_owned();
        for draft in self.0.iter().filter(|draft| draft.step <= step) {
            let start = format!("\"{}\"", draft.start);
            let whole = format!("\"{}\"", draft.whole);
            completed = completed.replace(&start, &whole);
        }
        completed
    }
}

impl Draft {
    fn of(write: &Write, text: &str) -> Option<Self> {
        let data = write.data.as_ref()?;
        let whole = bodies::escaped(text);
        if data.iter().any(|line| line.contains(&whole)) {
            return None;
        }
        let values = data.iter().filter_map(|line| {
            let (_, rest) = line.split_once(" = \"")?;
            rest.strip_suffix('"')
        });
        let starts = values.filter(|value| !value.is_empty() && whole.starts_with(value));
        Some(Self {
            step: write.step,
            address: write.address.clone(),
            start: starts.max_by_key(|start| start.len())?.to_owned(),
            whole,
        })
    }
}
