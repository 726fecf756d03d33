//! JSON Schemas of the files that users write, generated from the types that read them.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::calls::Call;
use super::contract::ContractFile;
use super::flow::FlowFile;
use super::shapes::StepOptions;
use super::task::TaskFile;
use super::verbs::{self, SelectorMap, Verb};
use crate::config::ProjectConfig;

/// `flow` also describes Scenarios.
pub const SCHEMA_NAMES: [&str; 4] = ["flow", "task", "contract", "project"];

pub fn schema(name: &str) -> Option<Schema> {
    // Draft 7 is the newest that the YAML and JSON support of common editors knows in full.
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = match name {
        "flow" | "scenario" => generator.into_root_schema_for::<FlowFile>(),
        "task" => generator.into_root_schema_for::<TaskFile>(),
        "contract" => generator.into_root_schema_for::<ContractFile>(),
        "project" => generator.into_root_schema_for::<ProjectConfig>(),
        _ => return None,
    };
    schema.ensure_object().values_mut().for_each(let_text_be_any_scalar);
    Some(schema)
}

/// Where text is wanted, `value: 42` and `tap: No` are read as they are written.
fn let_text_be_any_scalar(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            let is_word = members.contains_key("enum") || members.contains_key("const");
            if let Some(kind) = members.get_mut("type").filter(|_| !is_word) {
                if *kind == "string" {
                    *kind = json!(["string", "number", "boolean"]);
                } else if *kind == json!(["string", "null"]) {
                    *kind = json!(["string", "number", "boolean", "null"]);
                }
            }
            members.values_mut().for_each(let_text_be_any_scalar);
        }
        Value::Array(items) => items.iter_mut().for_each(let_text_be_any_scalar),
        _ => {}
    }
}

/// A step in any of its shapes, which [`super::shapes`] brings to the one that [`Verb`] describes.
pub(crate) struct StepSchema;

impl JsonSchema for StepSchema {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (options, selector) = (properties::<StepOptions>(generator), properties::<SelectorMap>(generator));
        let mut step = Map::new();
        for variant in Verb::json_schema(generator).get("oneOf").and_then(Value::as_array).into_iter().flatten() {
            let Some((verb, own)) = variant["properties"].as_object().and_then(|it| it.iter().next()) else { continue };
            let mut parameters = own["properties"].as_object().cloned().unwrap_or_default();
            if let Some(target) = parameters.get("target").cloned() {
                parameters.extend(["field", "of"].map(|alias| (alias.to_owned(), target.clone())));
                parameters.extend(selector.clone());
            }
            let short = verbs::short_form_key(verb).and_then(|key| parameters.get(key).cloned());
            parameters.extend(options.clone());
            let forms = [Some(json!({"type": "object", "properties": parameters})), short];
            let bare = own.get("required").is_none() || ["login", "wait"].contains(&verb.as_str());
            let forms = forms.into_iter().chain([bare.then(|| json!({"enum": [true, null]}))]).flatten();
            step.insert(verb.clone(), json!({"description": variant["description"], "anyOf": Vec::from_iter(forms)}));
        }
        let keys = step.keys().map(String::as_str).chain(["action", "task", "do"]);
        let needs_one_of: Vec<_> = keys.map(|key| json!({"required": [key]})).collect();
        step.extend(properties::<Call>(generator).into_iter().chain(options));
        step.insert("action".into(), json!({"description": "The long form.", "enum": verbs::names()}));
        step.insert("actor".into(), json!({"description": "In a Scenario, whose step it is.", "type": "string"}));
        step.insert("do".into(), generator.subschema_for::<Self>().into());
        json_schema!({"type": "object", "properties": step, "anyOf": needs_one_of})
    }
}

fn properties<T: JsonSchema>(generator: &mut SchemaGenerator) -> Map<String, Value> {
    T::json_schema(generator).get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
}
