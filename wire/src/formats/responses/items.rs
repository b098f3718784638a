//! The items that the server stores, for responses and conversations alike.

use serde_json::{Value, json};

use crate::reply::merged;
use crate::{ApiError, Store, Target};

pub fn is_reference(item: &Value) -> bool {
    let is_bare = item["type"].is_null() && item["role"].is_null() && item["id"].is_string();
    is_bare || item["type"] == "item_reference"
}

/// The items of `input`, with each reference replaced by what it refers to.
pub fn resolve(input: &Value, store: &mut Store) -> Result<Vec<Value>, ApiError> {
    let items = match input {
        Value::String(_) => return Ok(vec![json!({ "role": "user", "content": input })]),
        Value::Null => &[][..],
        Value::Array(items) => items,
        other => std::slice::from_ref(other),
    };
    let mut bytes = 0;
    let resolved = items.iter().map(|item| {
        if !is_reference(item) {
            return Ok(item.clone());
        }
        let id = item["id"].as_str().unwrap_or_default();
        let item =
            store.get(&item_key(id)).ok_or_else(|| not_found("Item", id).with_param("input"))?;
        // A small body can refer to one large item any number of times.
        bytes += item.to_string().len();
        if bytes > store.max_bytes() {
            Err(ApiError::too_large(store.max_bytes()))
        } else {
            Ok(item)
        }
    });
    resolved.collect()
}

/// Items as the server lists them: each with an id, and a message with its content in parts.
pub fn with_ids(items: Vec<Value>, store: &mut Store) -> Vec<Value> {
    let complete = |mut item: Value| {
        if item["content"].is_string() {
            let text = item["content"].take();
            item["content"] = match item["role"] == "assistant" {
                true => json!([{ "type": "output_text", "text": text, "annotations": [] }]),
                false => json!([{ "type": "input_text", "text": text }]),
            };
        }
        if item["id"].is_null() {
            item = merged(item, json!({ "id": store.new_id("item") }));
        }
        merged(json!({ "type": "message", "status": "completed" }), item)
    };
    items.into_iter().map(complete).collect()
}

pub fn put_items<'a>(items: impl IntoIterator<Item = &'a Value>, store: &mut Store) {
    for item in items {
        store.put(&item_key(item["id"].as_str().unwrap_or_default()), item);
    }
}

/// The part of a list that the query asks for. The newest come first, unless it says otherwise.
pub fn page(mut items: Vec<Value>, target: &Target) -> Value {
    if target.parameter("order") != Some("asc") {
        items.reverse();
    }
    let after = target.parameter("after").and_then(|id| items.iter().position(|it| it["id"] == id));
    let rest = &items[after.map_or(0, |index| index + 1)..];
    let limit = target.parameter("limit").and_then(|limit| limit.parse().ok()).unwrap_or(20);
    listing(&rest[..rest.len().min(limit)], rest.len() > limit)
}

pub fn listing(items: &[Value], has_more: bool) -> Value {
    let [first, last] = [items.first(), items.last()].map(|item| item.map(|item| &item["id"]));
    json!({ "object": "list", "data": items, "first_id": first, "last_id": last, "has_more": has_more })
}

pub fn not_found(what: &str, id: &str) -> ApiError {
    ApiError::new(404, format!("{what} with id '{id:.80}' not found."))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Clients choose the ids of their items, so those are kept apart from the server's own.
fn item_key(id: &str) -> String {
    format!("item {id}")
}
