//! The `summarise` function of a package's `recall`, in the process that started this one.

use overbrim_kernel::Message;
use serde::Deserialize;
use serde_json::json;

use super::as_chat;
use crate::play::real_model::{RealModel, Written};
use crate::play::subject::{Crash, ask_parent};

#[derive(Debug)]
pub struct Function;

#[derive(Deserialize)]
#[serde(untagged)]
enum SummaryLine {
    Written(Written),
    Failed { error: String },
}

impl RealModel for Function {
    fn write(&self, shown: &[Message], max_tokens: u64) -> Result<Written, String> {
        let request =
            json!({ "op": "model", "messages": as_chat(shown), "max_tokens": max_tokens });
        let line = ask_parent(&request).map_err(|Crash(reason)| reason)?;
        match serde_json::from_slice(&line).map_err(|_| "it returned no text")? {
            SummaryLine::Written(written) => Ok(written),
            SummaryLine::Failed { error } => Err(error),
        }
    }
}
