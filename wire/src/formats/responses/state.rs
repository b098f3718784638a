//! Stored responses, and the history that a request has through them.
//!
//! A response is stored with its own input and the id of the one before it, so a chain takes room
//! in proportion to its length.

use serde_json::{Value, json};

use super::conversations;
use super::items::{is_reference, list, not_found, page, put_items, resolve, with_ids};
use crate::reply::merged;
use crate::{ApiError, Store, Target};

pub fn conversation_id(body: &Value) -> Option<&str> {
    body["conversation"].as_str().or(body["conversation"]["id"].as_str())
}

/// Whether the start of the history is on the server.
pub fn is_partial(body: &Value) -> bool {
    body["previous_response_id"].is_string() || conversation_id(body).is_some()
}

pub fn restore(body: &Value, store: &mut Store) -> Result<Option<Value>, ApiError> {
    if !is_partial(body) && !list(&body["input"]).iter().any(is_reference) {
        return Ok(None);
    }
    let mut items = match (body["previous_response_id"].as_str(), conversation_id(body)) {
        (Some(_), Some(_)) => {
            let message = "Mutually exclusive parameters: ensure you are only providing one of \
                           'previous_response_id' or 'conversation'.";
            return Err(ApiError::new(400, message).with_code("mutually_exclusive_parameters"));
        }
        (Some(previous), None) => chain(previous, store).ok_or_else(|| {
            ApiError::new(400, format!("Previous response with id '{previous:.80}' not found."))
                .with_code("previous_response_not_found")
                .with_param("previous_response_id")
        })?,
        (None, Some(id)) => conversations::items(id, store)?,
        (None, None) => Vec::new(),
    };
    items.retain(|item| item["type"] != "compaction_trigger");
    items.extend(resolve(&body["input"], store)?);
    Ok(Some(merged(body.clone(), json!({ "input": items }))))
}

pub fn record(body: &Value, response: &Value, store: &mut Store) {
    let Ok(input) = resolve(&body["input"], store) else { return };
    let (input, output) = (with_ids(input, store), list(&response["output"]));
    if let Some(id) = conversation_id(body) {
        // If it has been deleted meanwhile, there is nothing to add to.
        let _ = conversations::append(id, &[&input, output].concat(), store);
    }
    if body["store"] != false {
        put_items(input.iter().chain(output), store);
        let previous = &body["previous_response_id"];
        let entry = json!({ "previous": previous, "input": input, "response": response });
        store.put(response["id"].as_str().unwrap_or_default(), &entry);
    }
}

/// Answers a request under `/responses/ID`.
pub fn answer(target: &Target, store: &mut Store) -> Result<Value, ApiError> {
    let segments = target.segments();
    let id = segments[1];
    let entry = response(id, store).ok_or_else(|| not_found("Response", id));
    match (target.method, &segments[2..]) {
        ("GET", []) if target.parameter("stream") != Some("true") => Ok(entry?["response"].take()),
        ("GET", ["input_items"]) => Ok(page(list(&entry?["input"]).to_vec(), target)),
        ("DELETE", []) => entry.map(|_| {
            store.remove(id);
            json!({ "id": id, "object": "response.deleted", "deleted": true })
        }),
        _ => Err(ApiError::unsupported(&format!("{} {}", target.method, target.path))),
    }
}

fn response(id: &str, store: &mut Store) -> Option<Value> {
    store.get(id).filter(|_| id.starts_with("resp_"))
}

/// All the items up to the end of response `id`, unless one of its chain has been forgotten.
fn chain(id: &str, store: &mut Store) -> Option<Vec<Value>> {
    let mut entries = vec![response(id, store)?];
    while let Some(previous) = entries.last()?["previous"].as_str() {
        entries.push(response(previous, store)?);
    }
    let lists = entries.iter().rev().flat_map(|it| [&it["input"], &it["response"]["output"]]);
    Some(lists.flat_map(list).cloned().collect())
}
