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
use super::verbs::{self, Selector, SelectorMap, Verb};
use crate::script::project_config::ProjectConfig;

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
    schema
        .ensure_object()
        .values_mut()
        .for_each(let_text_be_any_scalar);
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
        let (mut element, target) = (
            properties::<SelectorMap>(generator),
            generator.subschema_for::<Selector>(),
        );
        element.extend(["field", "of"].map(|alias| (alias.to_owned(), target.clone().into())));
        generator
            .definitions_mut()
            .insert("ElementParameters".into(), json!({"properties": element}));
        let mut step: Map<_, _> = actions(generator).collect();
        let keys = step
            .keys()
            .map(String::as_str)
            .chain(["action", "task", "do"]);
        let needs_one_of: Vec<_> = keys.map(|key| json!({"required": [key]})).collect();
        step.extend(properties::<Call>(generator));
        step.insert(
            "action".into(),
            json!({"description": "The long form.", "enum": verbs::names()}),
        );
        step.insert(
            "actor".into(),
            json!({"description": "In a Scenario, whose step it is.", "type": "string"}),
        );
        step.insert("do".into(), generator.subschema_for::<Self>().into());
        let options = generator.subschema_for::<StepOptions>();
        json_schema!({"type": "object", "properties": step, "allOf": [options], "anyOf": needs_one_of})
    }
}

/// A step of setup or teardown.
pub(crate) struct RequestSchema;

impl JsonSchema for RequestSchema {
    fn schema_name() -> Cow<'static, str> {
        "RequestStep".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let request: Map<_, _> = actions(generator)
            .filter(|(verb, _)| verb == "request")
            .collect();
        json_schema!({"type": "object", "properties": request})
    }
}

/// Each action's name, and what may follow its colon.
fn actions(generator: &mut SchemaGenerator) -> impl Iterator<Item = (String, Value)> + use<> {
    let options = generator.subschema_for::<StepOptions>().to_value();
    let variants = Verb::json_schema(generator)
        .get("oneOf")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    variants.into_iter().filter_map(move |variant| {
        let (verb, own) = variant["properties"].as_object()?.iter().next()?;
        let parameters = own["properties"].as_object().cloned().unwrap_or_default();
        let element =
            verbs::takes_element(verb).then(|| json!({"$ref": "#/definitions/ElementParameters"}));
        let shared: Vec<_> = element.into_iter().chain([options.clone()]).collect();
        let short = verbs::short_form_key(verb).and_then(|key| parameters.get(key).cloned());
        let is_bare = own.get("required").is_none() || ["login", "wait"].contains(&verb.as_str());
        let map = json!({"type": "object", "properties": parameters, "allOf": shared});
        let forms = [
            Some(map),
            short,
            is_bare.then(|| json!({"enum": [true, null]})),
        ]
        .into_iter()
        .flatten();
        Some((
            verb.clone(),
            json!({"description": variant["description"], "anyOf": Vec::from_iter(forms)}),
        ))
    })
}

fn properties<T: JsonSchema>(generator: &mut SchemaGenerator) -> Map<String, Value> {
    T::json_schema(generator)
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default()
}
