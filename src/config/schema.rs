//! The JSON Schema of `reconcile.yaml`, derived from the types that read it so that the two cannot differ.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::layer::Layer;

pub fn schema() -> Value {
    // Editors know draft 7 best.
    let mut schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Layer>()
        .to_value();
    schema["title"] = json!("reconcile.yaml");
    // A key with only comments under it is null to YAML, and empty to us.
    for key in schema["properties"]
        .as_object_mut()
        .into_iter()
        .flat_map(|keys| keys.values_mut())
    {
        if key["type"].is_string() {
            key["type"] = json!([key["type"], "null"]);
        }
    }
    schema
}
