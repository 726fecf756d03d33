//! JSON Schemas in the plain form that every client and model takes.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::arguments::Common;

/// Returns the type's doc comment, and its schema with the common parameters added.
pub fn of_parameters<T: JsonSchema>() -> (String, JsonObject) {
    let (description, mut schema) = of_own_parameters::<T>();
    let mut properties = take_properties(&mut schema);
    properties.extend(take_properties(&mut inlined::<Common>()));
    schema.insert("properties".into(), Value::Object(properties));
    (description, schema)
}

/// As [`of_parameters`], without the common ones.
pub fn of_own_parameters<T: JsonSchema>() -> (String, JsonObject) {
    let mut schema = inlined::<T>();
    let description = match schema.remove("description") {
        Some(Value::String(text)) => text,
        _ => String::new(),
    };
    (description, schema)
}

pub fn remove_parameters(schema: &mut JsonObject, names: &[&str]) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !names.contains(&name.as_str()));
    }
}

fn take_properties(schema: &mut JsonObject) -> JsonObject {
    match schema.remove("properties") {
        Some(Value::Object(properties)) => properties,
        _ => JsonObject::new(),
    }
}

fn inlined<T: JsonSchema>() -> JsonObject {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let transform = RecursiveTransform(|schema: &mut Schema| {
        remove_empty_default(schema);
        remove_null(schema);
        remove_format(schema);
        remove_obvious_limits(schema);
        unwrap_only_choice(schema);
        join_description(schema);
    });
    let generator = settings.with_transform(transform).into_generator();
    members(generator.into_root_schema_for::<T>())
}

/// Returns a schema that allows the result, an error or the answer of a call that is still running,
/// because clients validate all three against it.
pub fn of_result<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with_transform(RecursiveTransform(remove_format));
    let mut result = members(settings.into_generator().into_root_schema_for::<T>());
    let definitions = result.remove("$defs").unwrap_or(json!({}));
    let error = json!({
        "properties": { "status": { "const": "error" } },
        "required": ["status", "exitCode", "failure"],
    });
    let running = json!({
        "properties": { "status": { "const": "running" } },
        "required": ["status", "call"],
    });
    let mut schema = JsonObject::new();
    schema.insert("type".into(), json!("object"));
    schema.insert("anyOf".into(), json!([result, error, running]));
    schema.insert("$defs".into(), definitions);
    schema
}

fn members(schema: Schema) -> JsonObject {
    let mut members = schema.as_object().cloned().unwrap_or_default();
    members.retain(|key, _| !["$schema", "title"].contains(&key.as_str()));
    members
}

/// Validators warn of formats such as `uint32`.
fn remove_format(schema: &mut Schema) {
    schema.remove("format");
}

/// Every byte of the tool list is in the model's context, and these tell it nothing.
fn remove_obvious_limits(schema: &mut Schema) {
    for (key, value) in [("minimum", json!(0)), ("additionalProperties", json!(true))] {
        if schema.get(key) == Some(&value) {
            schema.remove(key);
        }
    }
}

/// An optional parameter has a single choice left once null is gone.
fn unwrap_only_choice(schema: &mut Schema) {
    if let Some(Value::Array(choices)) = schema.get("anyOf")
        && let [Value::Object(only)] = choices.as_slice()
    {
        let only = only.clone();
        schema.remove("anyOf");
        for (key, value) in only {
            schema.ensure_object().entry(key).or_insert(value);
        }
    }
}

fn join_description(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

fn remove_empty_default(schema: &mut Schema) {
    let empty_values = [json!(null), json!(false), json!([]), json!({})];
    if let Some(default) = schema.get("default")
        && empty_values.contains(default)
    {
        schema.remove("default");
    }
}

/// A client leaves an optional parameter out, so the schema need not allow null.
fn remove_null(schema: &mut Schema) {
    for (key, null) in [
        ("type", json!("null")),
        ("enum", json!(null)),
        ("anyOf", json!({ "type": "null" })),
    ] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only] = types.as_slice()
    {
        schema.insert("type".into(), only.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Does
    /// something.
    #[derive(serde::Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Parameters {
        name: Option<String>,
        #[serde(default)]
        replace: bool,
    }

    #[test]
    fn parameters_have_no_null_or_empty_default_and_include_the_common_ones() {
        let (description, schema) = of_parameters::<Parameters>();
        let properties = &schema["properties"];
        assert_eq!(description, "Does something.");
        assert_eq!(properties["name"], json!({ "type": "string" }));
        assert_eq!(properties["replace"], json!({ "type": "boolean" }));
        assert_eq!(properties["projectDir"]["type"], "string");
    }
}
