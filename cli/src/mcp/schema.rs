//! JSON Schemas in the plain form that every client and model takes.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::arguments::Common;

/// The type's doc comment, and its schema with the common parameters added.
pub fn of_parameters<T: JsonSchema>() -> (String, JsonObject) {
    let mut own = inlined::<T>();
    let description = own
        .remove("description")
        .and_then(|it| Some(it.as_str()?.replace('\n', " ")));
    let properties = |schema: &mut JsonObject| {
        schema
            .remove("properties")
            .and_then(|it| it.as_object().cloned())
    };
    let all = [properties(&mut own), properties(&mut inlined::<Common>())]
        .into_iter()
        .flatten()
        .flatten();
    own.insert("properties".into(), Value::Object(all.collect()));
    (description.unwrap_or_default(), own)
}

fn inlined<T: JsonSchema>() -> JsonObject {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let transform = RecursiveTransform(|schema: &mut Schema| {
        without_null(schema);
        without_format(schema);
    });
    members(
        settings
            .with_transform(transform)
            .into_generator()
            .into_root_schema_for::<T>(),
    )
}

/// Clients check an error's structured content against the schema too.
pub fn of_result<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with_transform(RecursiveTransform(without_format));
    let mut result = members(settings.into_generator().into_root_schema_for::<T>());
    let definitions = result.remove("$defs").unwrap_or(json!({}));
    let error = json!({ "properties": { "status": { "const": "error" } }, "required": ["status", "exitCode", "failure"] });
    let members = [
        ("type", json!("object")),
        ("anyOf", json!([result, error])),
        ("$defs", definitions),
    ];
    members
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

fn members(schema: Schema) -> JsonObject {
    let mut members = schema.as_object().cloned().unwrap_or_default();
    members.retain(|key, _| !["$schema", "title"].contains(&key.as_str()));
    members
}

/// Validators warn of formats such as `uint32`.
fn without_format(schema: &mut Schema) {
    schema.remove("format");
}

/// A parameter that is not wanted is left out, so it need not be said that it may be null.
fn without_null(schema: &mut Schema) {
    if schema
        .get("default")
        .is_some_and(|default| [json!(null), json!(false), json!([]), json!({})].contains(default))
    {
        schema.remove("default");
    }
    for (key, null) in [
        ("type", json!("null")),
        ("enum", json!(null)),
        ("anyOf", json!({ "type": "null" })),
    ] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some([only]) = schema
        .get("type")
        .and_then(Value::as_array)
        .map(Vec::as_slice)
    {
        schema.insert("type".into(), only.clone());
    }
}
