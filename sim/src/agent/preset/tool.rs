//! Calls of an agent's own tools: one that reads a file, or one that gives the final answer.

use overbrim_wire::{ToolCall, ToolSpec};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::template::fill_json;

const SHELLS: [&str; 6] =
    ["bash", "shell", "exec_command", "shell_command", "run_command", "run_shell_command"];
const READERS: [&str; 3] = ["read", "read_file", "view_file"];

/// A tool, and its arguments with a placeholder in them.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallTemplate {
    name: String,
    arguments: Map<String, Value>,
}

impl CallTemplate {
    /// The preset's own if the request offers it. Without one, a well-known tool that needs
    /// nothing but one string.
    pub fn reader(tools: &[ToolSpec], own: Option<&Self>) -> Option<Self> {
        if let Some(own) = own {
            return own.is_among(tools).then(|| own.clone());
        }
        let known = |names: &[&str], argument: &str| {
            let is_named = |tool: &&ToolSpec| names.contains(&&*tool.name.to_lowercase());
            tools.iter().filter(is_named).find_map(|tool| {
                let [Value::String(key)] = &tool.schema["required"].as_array()?[..] else {
                    return None;
                };
                let arguments = Map::from_iter([(key.clone(), argument.into())]);
                (tool.schema["properties"][key]["type"] == "string")
                    .then(|| Self { name: tool.name.clone(), arguments })
            })
        };
        known(&SHELLS, "cat {{file}}").or_else(|| known(&READERS, "{{file}}"))
    }

    pub fn is_among(&self, tools: &[ToolSpec]) -> bool {
        tools.iter().any(|tool| tool.name == self.name)
    }

    pub fn holds(&self, placeholder: &str) -> bool {
        self.arguments.values().any(|argument| argument.to_string().contains(placeholder))
    }

    pub fn call(&self, id: &str, values: &[(&str, &str)]) -> ToolCall {
        let filled = |(key, value): (&String, &Value)| (key.clone(), fill_json(value, values));
        let arguments = self.arguments.iter().map(filled).collect();
        ToolCall { id: id.to_owned(), name: self.name.clone(), arguments }
    }
}
