//! The user's own model, system text and tools, in place of those that a conversation comes with.

use serde_json::Value;

use super::catalogue::Named;
use super::{Key, MIN_WINDOW, Plan, Scenario, TextSpec};
use crate::base::input::InputError;
use crate::text::Tokenizer;

/// What is `None` is left to each conversation.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct World {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub system: Option<String>,
    pub tools: Option<Tools>,
    pub tokenizer: Option<Tokenizer>,
}

/// Tool definitions, in any provider's shape.
#[derive(Debug, Clone, PartialEq)]
pub struct Tools {
    pub json: String,
    /// At least one.
    pub names: Vec<String>,
}

impl Tools {
    pub fn parse(json: &str) -> Result<Self, InputError> {
        const REMEDY: &str = r#"write a list such as [{"name": "search", "parameters": {}}]"#;
        let definitions: Value = serde_json::from_str(json).map_err(|error| {
            InputError::new(format!("the tools are not JSON ({error}); {REMEDY}"))
                .at_line(Some(error.line()))
        })?;
        let names = names_in(&definitions);
        if names.is_empty() || names.iter().any(|name| name.trim().is_empty() || name.len() > 256) {
            return Err(InputError::new(format!(
                "a tool needs a name of 1 to 256 bytes; {REMEDY}"
            )));
        }
        Ok(Self { json: definitions.to_string(), names })
    }
}

/// OpenAI wraps each definition, and Gemini a list of them.
fn names_in(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => match fields.get("name") {
            Some(Value::String(name)) => vec![name.clone()],
            _ => fields.values().flat_map(names_in).collect(),
        },
        Value::Array(items) => items.iter().flat_map(names_in).collect(),
        _ => Vec::new(),
    }
}

impl World {
    /// The tokens that every request spends on the system text and the tools.
    pub fn overhead(&self) -> u64 {
        let texts = self.system.iter().chain(self.tools.iter().map(|tools| &tools.json));
        texts.map(|text| self.tokenizer.unwrap_or_default().count(text)).sum()
    }

    /// Keys that would give the user's model other limits than its window.
    pub fn foreign_keys(&self) -> &'static [Key] {
        match self.window {
            Some(_) => &[
                Key::Switch,
                Key::TokensPerMinute,
                Key::MaxBytes,
                Key::MaxMessages,
                Key::MaxImages,
            ],
            None => &[],
        }
    }

    pub fn check(&self) -> Result<(), InputError> {
        if self.system.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(InputError::new("the system text is empty; write some, or leave it out"));
        }
        let Some(window) = self.window else {
            return match self.max_output {
                Some(_) => {
                    Err(InputError::new("`max_output` is a part of the window; give `window` too"))
                }
                None => Ok(()),
            };
        };
        let mut scenario = Scenario::new(window);
        scenario.host.max_output = self.max_output;
        let (overhead, budget) = (self.overhead(), scenario.limits().sure_budget());
        if self.max_output >= Some(window) || overhead + MIN_WINDOW / 2 > budget {
            return Err(InputError::new(format!(
                "the output and {overhead} tokens of system text and tools leave no room in a window of {window}; check these sizes"
            )));
        }
        Ok(())
    }

    /// Everything but the window, which changes what a conversation can hold.
    pub fn apply_to(&self, scenario: &mut Scenario) {
        let Scenario { provider, host, steps, .. } = scenario;
        provider.tokenizer = self.tokenizer.unwrap_or(provider.tokenizer);
        host.max_output = self.max_output.or(host.max_output);
        host.system = self.system.clone().map(TextSpec::Literal).or(host.system.take());
        if let Some(Tools { json, names }) = &self.tools {
            host.schemas = Some(TextSpec::Literal(json.clone()));
            let calls = steps.iter_mut().flat_map(|step| &mut step.tools);
            calls
                .filter(|call| !names.contains(&call.name))
                .for_each(|call| call.name = names[0].clone());
        }
    }

    pub fn plan(&self, Named { name, mut scenario }: Named) -> Result<Plan, InputError> {
        if let Some(window) = self.window {
            scenario.resize(window).map_err(|error| error.in_file(name.as_ref()))?;
        }
        self.apply_to(&mut scenario);
        Ok(Plan::new(name, scenario))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_are_named_in_each_providers_shape() {
        let parameters = r#""parameters": {"properties": {"name": {"type": "string"}}}"#;
        for json in [
            format!(
                r#"[{{"type": "function", "function": {{"name": "a", {parameters}}}}}, {{"name": "b"}}]"#
            ),
            format!(
                r#"[{{"functionDeclarations": [{{{parameters}, "name": "a"}}, {{"name": "b"}}]}}]"#
            ),
        ] {
            assert_eq!(Tools::parse(&json).unwrap().names, ["a", "b"]);
        }
        assert!(Tools::parse("[]").is_err());
        assert_eq!(Tools::parse("[\n,").unwrap_err().line, Some(2));
    }
}
