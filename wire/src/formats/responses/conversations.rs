//! Conversations: lists of items that the server keeps, and adds each response to.

use serde_json::{Value, json};

use super::items::{self, list, not_found};
use crate::reply::CREATED;
use crate::{ApiError, Format, Store, Target};

/// Answers a request whose path goes on with `rest` after `/conversations`.
pub fn answer(
    target: &Target,
    rest: &[&str],
    body: &Value,
    store: &mut Store,
) -> Result<Value, ApiError> {
    match (target.method, rest) {
        ("POST", []) => {
            let (id, items) = (store.new_id("conv"), new_items(body, store)?);
            let metadata = body["metadata"].as_object().cloned().unwrap_or_default();
            let about = json!({ "id": id, "object": "conversation", "created_at": CREATED, "metadata": metadata });
            store.put(&id, &json!({ "about": about, "items": items }));
            Ok(about)
        }
        ("GET", [id]) => Ok(get(id, store)?["about"].take()),
        ("POST", [id]) => {
            change(id, store, |entry| entry["about"]["metadata"] = body["metadata"].clone())
        }
        ("DELETE", [id]) => get(id, store).map(|_| {
            store.remove(id);
            json!({ "id": id, "object": "conversation.deleted", "deleted": true })
        }),
        ("GET", [id, "items"]) => Ok(items::page(items(id, store)?, target)),
        ("POST", [id, "items"]) => {
            let items = new_items(body, store)?;
            append(id, &items, store).map(|()| items::listing(&items, false))
        }
        ("GET" | "DELETE", [id, "items", item_id]) => {
            let (mut found, others): (Vec<_>, Vec<_>) =
                items(id, store)?.into_iter().partition(|item| item["id"] == *item_id);
            let item = found.pop().ok_or_else(|| not_found("Item", item_id))?;
            match target.method {
                "GET" => Ok(item),
                _ => change(id, store, |entry| entry["items"] = others.into()),
            }
        }
        _ => Err(ApiError::unsupported(&format!("{} {}", target.method, target.path))),
    }
}

pub fn items(id: &str, store: &mut Store) -> Result<Vec<Value>, ApiError> {
    Ok(list(&get(id, store)?["items"]).to_vec())
}

pub fn append(id: &str, items: &[Value], store: &mut Store) -> Result<(), ApiError> {
    change(id, store, |entry| entry["items"] = [list(&entry["items"]), items].concat().into())
        .map(drop)
}

fn new_items(body: &Value, store: &mut Store) -> Result<Vec<Value>, ApiError> {
    let items = items::resolve(&body["items"], store)?;
    // A malformed item would spoil every later response of the conversation.
    let as_input = json!({ "model": "", "input": items });
    if let Some(fault) = Format::Responses.read(&as_input).fault.filter(|_| !items.is_empty()) {
        return Err(fault);
    }
    let items = items::with_ids(items, store);
    items::put_items(&items, store);
    Ok(items)
}

fn get(id: &str, store: &mut Store) -> Result<Value, ApiError> {
    store.get(id).filter(|_| id.starts_with("conv_")).ok_or_else(|| not_found("Conversation", id))
}

/// Changes a conversation, and gives its description.
fn change(id: &str, store: &mut Store, edit: impl FnOnce(&mut Value)) -> Result<Value, ApiError> {
    let mut entry = get(id, store)?;
    edit(&mut entry);
    store.put(id, &entry);
    Ok(entry["about"].take())
}
