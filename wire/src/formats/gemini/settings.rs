//! Reads what a request holds beside its history.

use serde_json::{Value, json};

use super::field;
use crate::read::{Node, Reader, Shape};
use crate::{ToolChoice, ToolSpec};

pub fn read(reader: &mut Reader, body: &Node) {
    tools(reader, body);
    let config = field(body, "generationConfig");
    reader.optional(&config, Shape::Object);
    reader.reading.request.max_output = reader.number(&field(&config, "maxOutputTokens"), 1);
    reader.reading.request.stop_sequences = field(&config, "stopSequences").strings();
    let media_type = field(&config, "responseMimeType");
    if media_type.value == "application/json" {
        reader.json_output(schema(&config, "responseJsonSchema", "responseSchema"));
    }

    reader.unsupported_unless(&media_type, &[json!("application/json"), json!("text/plain")]);
    reader.unsupported_unless(&field(&config, "candidateCount"), &[json!(1)]);
    reader.unsupported_unless(&field(&config, "responseModalities"), &[json!(["TEXT"])]);
    reader.unsupported_unless(
        &field(&config, "mediaResolution"),
        &[json!("MEDIA_RESOLUTION_UNSPECIFIED")],
    );
    for node in [
        field(body, "cachedContent"),
        field(body, "continuationToken"),
        field(&config, "responseFormat"),
        field(&config, "responseLogprobs"),
    ] {
        reader.unsupported_unless(&node, &[]);
    }
}

fn tools(reader: &mut Reader, body: &Node) {
    for tool in body.get("tools").items() {
        reader.require(&tool, Shape::Object);
        reader.unsupported_unless(&field(&tool, "mcpServers"), &[]);
        let declarations = field(&tool, "functionDeclarations");
        if declarations.is_absent() {
            reader.define(&tool, None);
        }
        for declaration in declarations.items() {
            let name = reader.string(&declaration.get("name"));
            let schema = schema(&declaration, "parametersJsonSchema", "parameters");
            reader.define(&declaration, Some(ToolSpec { name, schema }));
        }
    }
    let calling = field(&field(body, "toolConfig"), "functionCallingConfig");
    let allowed = field(&calling, "allowedFunctionNames").strings();
    if !allowed.is_empty() {
        reader.allow_only(&allowed);
    }
    reader.reading.request.has_tool_choice = !calling.is_absent();
    reader.reading.request.tool_choice = match &*calling.word("mode").to_ascii_uppercase() {
        "NONE" => ToolChoice::Forbidden,
        "ANY" => ToolChoice::Any,
        _ => ToolChoice::Auto,
    };
}

/// The JSON Schema that `holder` gives as such, or in Google's dialect of OpenAPI.
fn schema(holder: &Node, json_key: &'static str, dialect_key: &'static str) -> Value {
    let json = field(holder, json_key);
    if json.is_absent() {
        from_dialect(field(holder, dialect_key).value)
    } else {
        json.value.clone()
    }
}

/// The dialect writes types in capitals, and may write counts as strings.
fn from_dialect(schema: &Value) -> Value {
    let member = |(key, value): (&String, &Value)| {
        let is_bound = key.starts_with("min") || key.starts_with("max");
        let value = match value.as_str() {
            Some(kind) if key == "type" => kind.to_ascii_lowercase().into(),
            Some(count) if is_bound => count.parse::<u64>().ok().into(),
            _ => from_dialect(value),
        };
        let key = match &**key {
            "min_items" if value.is_number() => "minItems",
            "min_length" if value.is_number() => "minLength",
            "max_length" if value.is_number() => "maxLength",
            "any_of" if value.is_array() => "anyOf",
            key => key,
        };
        (key.to_owned(), value)
    };
    match schema {
        Value::Object(members) => members.iter().map(member).collect(),
        Value::Array(items) => items.iter().map(from_dialect).collect(),
        other => other.clone(),
    }
}
