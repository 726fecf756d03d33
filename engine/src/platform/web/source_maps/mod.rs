//! Maps the stacks of exceptions to the app's source files, and logs the result.
//!
//! Findings are derived from the log alone, so this happens while the run is recorded. The log gets the mapped frames
//! and a few lines of source, never a whole map.
//!
//! `loading` finds and fetches the map of a script, `script_map` looks up positions in it, and `frames` reads and
//! rewrites a stack.

mod frames;
mod loading;
mod script_map;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use retap_store::secrets::{self, Secrets};
use retap_store::text::{clip, static_regex};
use retap_store::{MappedStack, Recorder, Signal};
use tokio::sync::Mutex;
use tokio::time::{Duration, Instant, timeout};
use tracing::debug;

use self::loading::Loader;
use super::browser_context::{BrowserContext, State};

/// How many different stacks of one surface are mapped.
const MAX_STACKS: usize = 200;
/// How long a stack may take, with all the maps that it needs. The step waits for that.
const STACK_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the browser may take to hand over the script that has just thrown.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_LINE_CHARACTERS: usize = 160;

/// Matches a text that code assigns to a name. It captures what precedes the text, the name, and the two quotes.
static ASSIGNED_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r#"(([\w$-]+)["']?\s*(?::\s*string\s*)?[:=]\s*)(["'`])[^"'`]+(["'`])"#)
});

/// The stacks and the maps that a context has dealt with.
#[derive(Default)]
pub(super) struct SourceMaps {
    stacks: HashSet<String>,
    /// How many of those stacks are still being mapped.
    pending: usize,
    loader: Arc<Mutex<Loader>>,
}

impl BrowserContext {
    /// Logs where a stack lies in the app's sources, once the maps of its scripts are loaded.
    pub fn map_stack(self: &Arc<Self>, state: &mut State, stack: String) {
        let maps = &mut state.console.source_maps;
        let has_scripts = !frames::script_urls(&stack).is_empty();
        if !has_scripts || maps.stacks.len() >= MAX_STACKS || !maps.stacks.insert(stack.clone()) {
            return;
        }
        let playback = self.setup.playback.as_ref();
        if let Some(recorded) = playback.and_then(|playback| playback.mapped_stack(&stack)) {
            self.feed.signal(Signal::MappedStack(Box::new(recorded)));
            return;
        }
        maps.pending += 1;
        let loader = Arc::clone(&maps.loader);
        // A map counts as a body that is on its way, so neither the step nor the run ends without it.
        state.pending_bodies += 1;
        let context = Arc::clone(self);
        tokio::spawn(async move {
            match timeout(STACK_TIMEOUT, context.load_and_map(&loader, &stack)).await {
                Ok(Some(mapped)) => context.feed.signal(Signal::MappedStack(Box::new(mapped))),
                Ok(None) => debug!("no source map covers the stack of an exception"),
                Err(_) => debug!("the source maps of an exception took too long"),
            }
            let mut state = context.state();
            state.console.source_maps.pending -= 1;
            state.pending_bodies -= 1;
            context.state_changed.notify_waiters();
        });
    }

    async fn load_and_map(&self, loader: &Mutex<Loader>, stack: &str) -> Option<MappedStack> {
        let has_scripts = |state: &State| state.pending_bodies == state.console.source_maps.pending;
        self.wait_until(Instant::now() + SCRIPT_TIMEOUT, has_scripts)
            .await;
        let urls = frames::script_urls(stack);
        let maps: HashMap<_, _> = loader.lock().await.maps_of(self, &urls).await;
        let mapped = frames::map(stack, &maps)?;
        redact_and_shorten(&self.feed.recorder, mapped)
    }
}

/// Secrets are redacted first, since one that is cut in two would no longer be found.
fn redact_and_shorten(recorder: &Recorder, mapped: MappedStack) -> Option<MappedStack> {
    let mut mapped = recorder.redact(mapped).ok()?;
    for line in &mut mapped.source.lines {
        line.text = clip(&without_assigned_secrets(&line.text), MAX_LINE_CHARACTERS);
    }
    Some(mapped)
}

/// Replaces a text that a line of code assigns to a name such as `apiKey`.
fn without_assigned_secrets(code: &str) -> String {
    let replace = |assignment: &Captures<'_>| {
        if !Secrets::is_secret_name(&assignment[2]) {
            return assignment[0].to_owned();
        }
        let placeholder = secrets::placeholder("IN_SOURCE");
        format!(
            "{}{}{placeholder}{}",
            &assignment[1], &assignment[3], &assignment[4]
        )
    };
    ASSIGNED_TEXT.replace_all(code, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_is_written_in_the_source_is_left_out_of_the_excerpt() {
        for code in [
            r#"const password = "hunter22";"#,
            r#"connect({ host: 'db', "api_key": 'hunter22' })"#,
            "let token: string = `hunter22`",
        ] {
            assert!(!without_assigned_secrets(code).contains("hunter"), "{code}");
        }
        let harmless = r#"const title = "Basket";"#;
        assert_eq!(without_assigned_secrets(harmless), harmless);
    }
}
