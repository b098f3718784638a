//! Checked fields, and the settings that several formats spell alike.

use serde_json::{Value, json};

use super::{Fault, Node, Reader, Shape};
use crate::ApiError;

impl Reader {
    pub fn refuse(&mut self, error: ApiError) {
        self.reading.fault.get_or_insert(error);
    }

    pub fn fault(&mut self, node: &Node, fault: Fault) {
        self.reading.fault.get_or_insert_with(|| self.format.fault(fault, node));
    }

    pub fn optional(&mut self, node: &Node, shape: Shape) {
        if !node.is_absent() && !shape.fits(node.value) {
            self.fault(node, Fault::Not(shape));
        }
    }

    pub fn require(&mut self, node: &Node, shape: Shape) {
        self.present(node);
        self.optional(node, shape);
    }

    pub fn present(&mut self, node: &Node) {
        if node.is_absent() {
            self.fault(node, Fault::Missing);
        }
    }

    pub fn require_items(&mut self, node: &Node) {
        self.require(node, Shape::Array);
        if node.items().next().is_none() {
            self.fault(node, Fault::EmptyArray);
        }
    }

    pub fn string(&mut self, node: &Node) -> String {
        self.require(node, Shape::String);
        node.text()
    }

    pub fn flag(&mut self, node: &Node) -> bool {
        self.optional(node, Shape::Boolean);
        node.value == true
    }

    /// A keyword, in lower case whether it is allowed or not.
    pub fn keyword(&mut self, node: &Node, allowed: &[&str]) -> String {
        let word = self.string(node);
        if !allowed.contains(&word.as_str()) {
            self.fault(node, Fault::NotOneOf(&format!("'{}'", allowed.join("', '"))));
        }
        word.trim().to_ascii_lowercase()
    }

    pub fn number(&mut self, node: &Node, least: i64) -> Option<u64> {
        self.optional(node, Shape::Integer);
        if node.value.as_i64().is_some_and(|number| number < least) {
            self.fault(node, Fault::Below(least));
        }
        node.value.as_u64()
    }

    /// Notes a valid feature that is not modelled.
    pub fn unsupported(&mut self, feature: &str) {
        self.reading.unsupported.get_or_insert_with(|| feature.into());
    }

    /// Notes `node` as such a feature, unless it is absent, empty, off or one of `harmless`.
    pub fn unsupported_unless(&mut self, node: &Node, harmless: &[Value]) {
        let is_off = node.items().next().is_none() || node.value == false;
        if !is_off && !harmless.contains(node.value) {
            self.unsupported(&format!("`{}`", node.path));
        }
    }

    pub fn model_and_stream(&mut self, body: &Node) {
        if self.reading.request.model.is_empty() {
            self.reading.request.model = self.string(&body.get("model"));
        }
        self.reading.request.stream = self.flag(&body.get("stream"));
    }

    /// Reads a format of output whose `type` says what it is, and whose `schema` is given.
    pub fn output_format(&mut self, format: &Node, schema: &Node) {
        match format.word("type") {
            "json_schema" | "json_object" => self.json_output(schema.value.clone()),
            "text" | "" => {}
            other => self.unsupported(&format!("output of type `{other}`")),
        }
    }

    /// The reply is to be JSON that fits `schema`, or any object if that is null.
    pub fn json_output(&mut self, mut schema: Value) {
        match schema {
            Value::Null => schema = json!({ "type": "object" }),
            _ => self.reading.request.other_text += &schema.to_string(),
        }
        self.reading.request.output_schema = Some(schema);
    }
}
