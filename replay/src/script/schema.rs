//! Generates the JSON Schemas of the files that users write, from the types that read them.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::calls::Call;
use super::contract::ContractFile;
use super::control::{If, Repeat};
use super::flow::FlowFile;
use super::normalize::StepOptions;
use super::project_config::ProjectConfig;
use super::selector::{Selector, SelectorMap};
use super::task::TaskFile;
use super::verbs::{self, Verb};

/// The names that [`schema`] takes. `flow` also describes Scenarios.
pub const SCHEMA_NAMES: [&str; 4] = ["flow", "task", "contract", "project"];

pub fn schema(name: &str) -> Option<Schema> {
    // Draft 7 is the newest draft that common editors fully support for both YAML and JSON.
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = match name {
        "flow" | "scenario" => generator.into_root_schema_for::<FlowFile>(),
        "task" => generator.into_root_schema_for::<TaskFile>(),
        "contract" => generator.into_root_schema_for::<ContractFile>(),
        "project" => generator.into_root_schema_for::<ProjectConfig>(),
        _ => return None,
    };
    for member in schema.ensure_object().values_mut() {
        widen_string_types(member);
    }
    Some(schema)
}

/// Allows any scalar wherever the schema asks for free text, because retap reads `value: 42` and
/// `tap: No` as the text that is written.
fn widen_string_types(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            let is_fixed_word = members.contains_key("enum") || members.contains_key("const");
            if !is_fixed_word && let Some(kind) = members.get_mut("type") {
                if *kind == "string" {
                    *kind = json!(["string", "number", "boolean"]);
                } else if *kind == json!(["string", "null"]) {
                    *kind = json!(["string", "number", "boolean", "null"]);
                }
            }
            for member in members.values_mut() {
                widen_string_types(member);
            }
        }
        Value::Array(items) => {
            for item in items {
                widen_string_types(item);
            }
        }
        _ => {}
    }
}

/// The schema of a step in any of its written forms. [`Verb`] describes only the normalized form.
pub(super) struct StepSchema;

impl JsonSchema for StepSchema {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        define_element_parameters(generator);
        let mut step = action_schemas(generator);
        let keys = step
            .keys()
            .map(String::as_str)
            .chain(["action", "task", "do", "if", "repeat"]);
        let needs_one_of: Vec<_> = keys.map(|key| json!({"required": [key]})).collect();
        step.extend(properties::<Call>(generator));
        step.extend(properties::<If>(generator));
        step.insert(
            "repeat".into(),
            json!({"anyOf": [{"type": "integer"}, generator.subschema_for::<Repeat>()]}),
        );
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

/// The schema of a step of `setup` or `teardown`.
pub(super) struct RequestSchema;

impl JsonSchema for RequestSchema {
    fn schema_name() -> Cow<'static, str> {
        "RequestStep".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut request = action_schemas(generator);
        request.retain(|verb, _| ["request", "shell", "stub"].contains(&verb.as_str()));
        json_schema!({"type": "object", "properties": request})
    }
}

/// Defines `ElementParameters`: the keys by which any action that takes an element can name it.
fn define_element_parameters(generator: &mut SchemaGenerator) {
    let mut parameters = properties::<SelectorMap>(generator);
    let selector = generator.subschema_for::<Selector>();
    for alias in ["field", "of"] {
        parameters.insert(alias.to_owned(), selector.clone().into());
    }
    let definition = json!({"properties": parameters});
    generator
        .definitions_mut()
        .insert("ElementParameters".into(), definition);
}

/// Returns, for each action's name, the schema of what may follow its colon.
fn action_schemas(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let options = generator.subschema_for::<StepOptions>().to_value();
    let verb_schema = Verb::json_schema(generator);
    let variants = verb_schema.get("oneOf").and_then(Value::as_array);
    let mut schemas = Map::new();
    for variant in variants.into_iter().flatten() {
        // A variant is an object whose only property is the action's name.
        let properties = variant["properties"].as_object();
        let Some((verb, content)) = properties.and_then(|properties| properties.iter().next())
        else {
            continue;
        };
        let forms = written_forms(verb, content, &options);
        let schema = json!({"description": variant["description"], "anyOf": forms});
        schemas.insert(verb.clone(), schema);
    }
    schemas
}

/// Returns the schemas of an action's forms: a map of parameters, one value, and no value.
fn written_forms(verb: &str, content: &Value, options: &Value) -> Vec<Value> {
    let parameters = content["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    let mut shared = Vec::new();
    if verbs::takes_element(verb) {
        shared.push(json!({"$ref": "#/definitions/ElementParameters"}));
    }
    shared.push(options.clone());

    let mut forms = vec![json!({"type": "object", "properties": parameters, "allOf": shared})];
    if let Some(short_form) = verbs::short_form_key(verb).and_then(|key| parameters.get(key)) {
        forms.push(short_form.clone());
    }
    // The compiler has defaults for the required parameters of `login` and `wait`.
    if content.get("required").is_none() || ["login", "wait"].contains(&verb) {
        forms.push(json!({"enum": [true, null]}));
    }
    forms
}

fn properties<T: JsonSchema>(generator: &mut SchemaGenerator) -> Map<String, Value> {
    T::json_schema(generator)
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default()
}
