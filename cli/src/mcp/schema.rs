//! JSON Schemas in the plain form that every client and model takes.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::arguments::Common;

/// Returns the type's doc comment, and its schema with the common parameters added.
pub fn of_parameters<T: JsonSchema>() -> (String, JsonObject) {
    let mut schema = inlined::<T>();
    let description = match schema.remove("description") {
        Some(Value::String(text)) => text.replace('\n', " "),
        _ => String::new(),
    };
    let mut properties = take_properties(&mut schema);
    properties.extend(take_properties(&mut inlined::<Common>()));
    schema.insert("properties".into(), Value::Object(properties));
    (description, schema)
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
    });
    let generator = settings.with_transform(transform).into_generator();
    members(generator.into_root_schema_for::<T>())
}

/// Returns a schema that allows the result or an error, because clients validate both against it.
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
    let mut schema = JsonObject::new();
    schema.insert("type".into(), json!("object"));
    schema.insert("anyOf".into(), json!([result, error]));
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
