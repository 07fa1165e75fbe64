//! The JSON Schema of `reconcile.yaml`, derived from the types that read it so that the two cannot differ.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::keys::Layer;

pub fn schema() -> Value {
    // Editors know draft 7 best.
    let mut schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Layer>()
        .to_value();
    schema["title"] = json!("reconcile.yaml");
    schema
}
