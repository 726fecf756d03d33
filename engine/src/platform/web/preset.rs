//! What a live replay gives its browser context in place of the set-up of a captured test.

use retap_store::{Error, FailureCode, Result, StorageState, Stub};

use super::browser_context::BrowserContext;
use super::reveal::{self, escape_for_literal};
use crate::driver::StubChange;

#[derive(Clone, Debug, Default)]
pub struct Preset {
    /// What each document runs before its own scripts. They may have placeholders.
    pub init_scripts: Vec<String>,
    /// The texts that the test put into a field at once, with no key events. They may have placeholders.
    pub inserted_texts: Vec<String>,
    /// The latest is asked first.
    pub stubs: Vec<Stub>,
    /// It applies unless the options name a storage state or a sign-in. It holds real secrets.
    pub storage: StorageState,
}

impl BrowserContext {
    /// Applies a preset, apart from its storage. The context must have no tab yet.
    pub(super) async fn apply_preset(&self, preset: &Preset) -> Result<()> {
        let recorder = &self.feed.recorder;
        for source in &preset.init_scripts {
            let source = reveal::escaped(&recorder.secrets(), source, escape_for_literal);
            self.state().init_scripts.push(source);
        }
        for text in &preset.inserted_texts {
            let text = recorder.secrets().reveal(text).into_owned();
            self.state().inserted_texts.insert(text);
        }
        for stub in &preset.stubs {
            let change = StubChange::Add(Box::new(stub.clone()));
            if let Err(reason) = self.change_stubs(change).await? {
                let message = format!(
                    "the test's answer to {} cannot be given: {reason}",
                    stub.url
                );
                return Err(Error::input(FailureCode::ConfigInvalid, message)
                    .hint("replay the run with --offline"));
            }
        }
        Ok(())
    }
}
