//! Reads a step's `dialog`: `accept`, `dismiss`, or `{text: ...}` for a prompt.

use std::fmt;

use retap_store::DialogAnswer;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, JsonSchema)]
#[serde(untagged)]
pub enum Dialog {
    Answer(DialogAnswer),
    Prompt(Prompt),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    /// What to enter in the prompt before accepting it.
    text: String,
}

impl Dialog {
    /// Returns the answer, and the text to enter if the dialog is a prompt. The default is to
    /// accept.
    pub fn into_parts(dialog: Option<Self>) -> (DialogAnswer, Option<String>) {
        match dialog {
            None => (DialogAnswer::Accept, None),
            Some(Self::Answer(answer)) => (answer, None),
            Some(Self::Prompt(prompt)) => (DialogAnswer::Accept, Some(prompt.text)),
        }
    }
}

impl<'de> Deserialize<'de> for Dialog {
    /// This is not derived, because a derived implementation would report only that no variant
    /// matched, and not which word is misspelt.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DialogVisitor)
    }
}

struct DialogVisitor;

impl<'de> Visitor<'de> for DialogVisitor {
    type Value = Dialog;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("`accept`, `dismiss` or `{text: ...}`")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Dialog, E> {
        DialogAnswer::deserialize(StrDeserializer::new(word)).map(Dialog::Answer)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Dialog, A::Error> {
        Prompt::deserialize(MapAccessDeserializer::new(map)).map(Dialog::Prompt)
    }
}
