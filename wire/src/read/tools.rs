//! Tool definitions, and the choice among them.

use super::{Node, Reader, Shape};
use crate::{ModelRequest, ToolChoice, ToolSpec};

impl Reader {
    /// Reads a list of definitions. `function` reads one, if a reply may call it by name.
    pub fn tools(&mut self, list: &Node, function: fn(&mut Self, &Node) -> Option<ToolSpec>) {
        self.optional(list, Shape::Array);
        for definition in list.items() {
            self.require(&definition, Shape::Object);
            self.cache_mark(&definition, 0);
            let spec = function(self, &definition);
            self.define(&definition, spec);
        }
    }

    pub fn define(&mut self, definition: &Node, spec: Option<ToolSpec>) {
        let mut shown = definition.value.clone();
        if let Some(fields) = shown.as_object_mut() {
            fields.shift_remove("cache_control");
        }
        // A namespace has tools of its own.
        if let Some(members) = shown.get_mut("tools").and_then(|tools| tools.as_array_mut()) {
            members.retain(|member| member["defer_loading"] != true);
        }
        if shown["defer_loading"] == true {
            self.deferred.insert(definition.word("name").into(), (shown, spec));
        } else {
            self.definitions.push(shown);
            self.reading.request.tools.extend(spec);
        }
    }

    /// Makes a deferred tool callable, and gives the definition that the model is now shown.
    pub(super) fn load_tool(&mut self, name: &str) -> Option<String> {
        let (definition, spec) = self.deferred.remove(name)?;
        self.reading.request.tools.extend(spec);
        Some(definition.to_string())
    }

    pub fn function(&mut self, function: &Node, schema: &Node) -> ToolSpec {
        self.require(function, Shape::Object);
        let name = self.string(&function.get("name"));
        self.optional(schema, Shape::Object);
        ToolSpec { name, schema: schema.value.clone() }
    }

    /// The formats spell it differently, but no spelling means one thing here and another there.
    pub fn tool_choice(&mut self, choice: &Node) {
        let name = |tool: &Node| {
            let name = tool.value["function"]["name"].as_str().or(tool.value["name"].as_str());
            name.map(str::to_owned)
        };
        let mut mode = choice.value.as_str().unwrap_or(choice.word("type"));
        if mode == "allowed_tools" {
            let nested = choice.get(mode.to_owned());
            let subset = if nested.is_absent() { choice } else { &nested };
            self.allow_only(
                &subset.get("tools").items().filter_map(|it| name(&it)).collect::<Vec<_>>(),
            );
            mode = subset.word("mode");
        }
        self.reading.request.has_tool_choice = !choice.is_absent();
        self.reading.request.tool_choice = match (name(choice), mode) {
            (Some(name), _) => ToolChoice::Named(name),
            (None, "none") => ToolChoice::Forbidden,
            (None, "required" | "any") => ToolChoice::Any,
            (None, _) => ToolChoice::Auto,
        };
    }

    /// A reply can call only functions, so it cannot obey a choice that forces any other tool.
    pub(super) fn check_tool_choice(&mut self) {
        let ModelRequest { tools, tool_choice, .. } = &self.reading.request;
        let can_obey = match tool_choice {
            ToolChoice::Named(name) => tools.iter().any(|tool| tool.name == *name),
            ToolChoice::Any => !tools.is_empty(),
            ToolChoice::Auto | ToolChoice::Forbidden => true,
        };
        if !can_obey {
            self.unsupported("a forced call of anything but a function in `tools`");
        }
    }

    pub fn allow_only(&mut self, names: &[String]) {
        self.reading.request.tools.retain(|tool| names.contains(&tool.name));
    }
}
