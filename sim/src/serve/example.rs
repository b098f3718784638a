//! A small value that satisfies a JSON Schema.

use serde_json::{Map, Value, json};

/// A schema can require itself, or a billion items. Past these limits the example is cut short.
const MAX_DEPTH: u32 = 32;
const MAX_VALUES: u32 = 10_000;
const MAX_STRING_CHARS: u64 = 1_000;

/// The required arguments of a tool.
pub fn arguments(schema: &Value) -> Map<String, Value> {
    match value(schema, "example") {
        Value::Object(arguments) => arguments,
        _ => Map::new(),
    }
}

/// A value with only what is required. Its free strings hold `text`, as far as their bounds allow.
pub fn value(schema: &Value, text: &str) -> Value {
    Builder { root: schema, text, values: 0 }.value(schema, 0)
}

struct Builder<'a> {
    root: &'a Value,
    text: &'a str,
    values: u32,
}

impl Builder<'_> {
    fn value(&mut self, schema: &Value, depth: u32) -> Value {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return Value::Null;
        }
        if let Some(given) = schema.get("const").or(schema["enum"].get(0)) {
            return given.clone();
        }
        let depth = depth + 1;
        let root = self.root;
        let referred = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        // Null is the branch that ends a recursive type.
        let branches = || list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"]));
        let branch = branches().find(|branch| branch["type"] == "null").or(branches().next());
        let parts = referred.into_iter().chain(branch).chain(list(&schema["allOf"]));
        let parts: Vec<Value> = parts.map(|part| self.value(part, depth)).collect();
        let own = self.typed(schema, depth);
        let merge = |whole, part| match (whole, part) {
            (Value::Object(mut whole), Value::Object(part)) => {
                whole.extend(part);
                whole.into()
            }
            (whole, _) => whole,
        };
        parts.into_iter().chain(own).reduce(merge).unwrap_or_else(|| string(schema, self.text))
    }

    /// `None` if the schema itself says nothing of the type.
    fn typed(&mut self, schema: &Value, depth: u32) -> Option<Value> {
        let types = list(&schema["type"]);
        let listed = types.iter().find(|kind| *kind == "null").or(types.first());
        let implied = schema.get("properties").map(|_| "object");
        Some(match listed.unwrap_or(&schema["type"]).as_str().or(implied)? {
            "object" => {
                let names = list(&schema["required"]).iter().filter_map(Value::as_str);
                names.map(|name| (name, self.value(&schema["properties"][name], depth))).collect()
            }
            "array" => {
                let fixed = list(&schema["prefixItems"]);
                let length = schema["minItems"].as_u64().unwrap_or(0);
                let mut items = Vec::new();
                while (items.len() as u64) < length && self.values <= MAX_VALUES {
                    items.push(
                        self.value(fixed.get(items.len()).unwrap_or(&schema["items"]), depth),
                    );
                }
                items.into()
            }
            "integer" => number(schema, true),
            "number" => number(schema, false),
            "boolean" => true.into(),
            "null" => Value::Null,
            _ => string(schema, self.text),
        })
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(schema: &Value, text: &str) -> Value {
    let formatted = match schema["format"].as_str().unwrap_or_default() {
        "date-time" => "2000-01-01T00:00:00Z",
        "date" => "2000-01-01",
        "time" => "00:00:00Z",
        "email" => "user@example.com",
        "uri" | "url" => "https://example.com/",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        _ => {
            let least = schema["minLength"].as_u64().unwrap_or(0).min(MAX_STRING_CHARS);
            let wanted = least.max(text.chars().count() as u64);
            let length = schema["maxLength"].as_u64().unwrap_or(u64::MAX).min(wanted);
            return text.chars().cycle().take(length as usize).collect::<String>().into();
        }
    };
    formatted.into()
}

/// The allowed multiple that is nearest to 1, or else the middle of a narrow range.
fn number(schema: &Value, is_whole: bool) -> Value {
    let step = schema["multipleOf"].as_f64().filter(|&step| step > 0.0).unwrap_or(1.0);
    let bound = |key: &str, open: f64| schema[key].as_f64().unwrap_or(open);
    let (above, below) = (bound("exclusiveMinimum", f64::MIN), bound("exclusiveMaximum", f64::MAX));
    let (least, most) = (bound("minimum", f64::MIN), bound("maximum", f64::MAX));
    let low = (least / step).ceil().max((above / step).floor() + 1.0);
    let high = (most / step).floor().min((below / step).ceil() - 1.0);
    let number = match low <= high || is_whole {
        true => low.max(1.0).min(high) * step,
        false => least.max(above).midpoint(most.min(below)),
    };
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(property: Value) -> Value {
        let link = json!({ "anyOf": [{ "$ref": "#/$defs/node" }, { "type": "null" }] });
        let schema = json!({
            "type": "object",
            "properties": { "it": property, "optional": { "type": "string" } },
            "required": ["it"],
            "$defs": { "node": { "properties": { "next": link }, "required": ["next"] } },
        });
        let mut arguments = arguments(&schema);
        assert_eq!(arguments.len(), 1);
        arguments["it"].take()
    }

    #[test]
    fn examples_satisfy_their_schemas() {
        let cases = [
            (json!({ "type": "string", "enum": ["c", "f"] }), json!("c")),
            (json!({ "type": "string", "minLength": 9 }), json!("exampleex")),
            (json!({ "type": "string", "maxLength": 2 }), json!("ex")),
            (json!({ "type": "integer", "exclusiveMinimum": 10, "multipleOf": 5 }), json!(15)),
            (json!({ "type": "integer", "maximum": -3 }), json!(-3)),
            (json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }), json!(0.5)),
            (
                json!({ "type": "array", "items": { "type": "number" }, "minItems": 2 }),
                json!([1, 1]),
            ),
            (json!({ "$ref": "#/$defs/node" }), json!({ "next": null })),
            (json!({ "allOf": [{ "type": "boolean" }] }), json!(true)),
        ];
        for (schema, expected) in cases {
            assert_eq!(example(schema.clone()), expected, "{schema}");
        }
    }

    #[test]
    fn an_endless_schema_gives_a_bounded_example() {
        let schema = json!({ "type": "array", "minItems": u64::MAX, "items": { "$ref": "#" } });
        assert!(example(schema).to_string().len() < 200_000);
    }
}
