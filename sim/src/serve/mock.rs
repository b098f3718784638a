//! The backend of `overbrim serve`: a model with no script.

use std::sync::Mutex;

use overbrim_kernel::{Kind, Output};
use overbrim_wire::{Format, ModelRequest, OutputRule, Stop, ToolCall, ToolChoice, ToolSpec};

use super::{Admission, Backend, LogEntry, ModelReply, example};
use crate::provider::{
    Overflow, Provider, Rejection, SimulatedProvider, Style, Summariser, UsageStyle,
};

pub struct Mock {
    pub provider: Provider,
    /// Without these three, each format behaves as its own provider does.
    pub overflow: Option<Style>,
    pub output: Option<Output>,
    pub usage: Option<UsageStyle>,
    pub simulated: Mutex<SimulatedProvider>,
    pub log: Box<dyn Fn(&LogEntry) + Send + Sync>,
}

impl Backend for Mock {
    fn provider(&self, format: Format) -> Provider {
        let own = self.provider.clone().with_defaults_of(format);
        Provider {
            overflow: self.overflow.map_or(own.overflow.clone(), Overflow::Named),
            output: self.output.unwrap_or(own.output),
            usage: self.usage.unwrap_or(own.usage),
            ..own
        }
    }

    fn simulated(&self) -> &Mutex<SimulatedProvider> {
        &self.simulated
    }

    fn complete(
        &self,
        request: &ModelRequest,
        admission: &Admission,
    ) -> Result<ModelReply, Rejection> {
        let read = admission.answer.clone()?.read;
        if request.is_compaction {
            return Ok(ModelReply::text(Summariser::unbounded().write(&request.messages)));
        }
        let reply = match wanted_tool(request) {
            None => ModelReply::text(format!("I read {read} tokens.")),
            Some(tool) => {
                let id = format!("call_{}_{}", request.messages.len(), admission.tokens);
                let call = ToolCall {
                    id,
                    name: tool.name.clone(),
                    arguments: example::arguments(&tool.schema),
                };
                ModelReply { calls: vec![call], ..ModelReply::default() }
            }
        };
        let (tokens, stop) = self.output_limit(request, read);
        let reply = reply.structured(request).stopped_at(&request.stop_sequences);
        Ok(reply.cut(tokens, stop, self.provider.tokenizer))
    }

    fn log(&self, entry: &LogEntry) {
        (self.log)(entry);
    }
}

impl Mock {
    /// The most that the model can write after it has `read` so much, and what stops it there.
    fn output_limit(&self, request: &ModelRequest, read: u64) -> (u64, Stop) {
        let is_separate = match self.output {
            Some(output) => output == Output::Separate,
            None => request.format.profile().output == OutputRule::Separate,
        };
        let room = if is_separate { u64::MAX } else { self.provider.window.saturating_sub(read) };
        match request.max_output.or(self.provider.max_output) {
            Some(asked) if asked <= room => (asked, Stop::MaxOutput),
            _ => (room, Stop::WindowFull),
        }
    }
}

/// The tool that the request forces, or that its last message asks for.
fn wanted_tool(request: &ModelRequest) -> Option<&ToolSpec> {
    let asking = request.messages.last().filter(|message| *message.kind() == Kind::User);
    let says = |name: &str| {
        let is_break = |c: char| !c.is_alphanumeric() && c != '_' && c != '-';
        asking.is_some_and(|message| {
            message.text().split(is_break).any(|word| word.eq_ignore_ascii_case(name))
        })
    };
    let mentioned = || request.tools.iter().find(|tool| says(&tool.name));
    match &request.tool_choice {
        ToolChoice::Forbidden => None,
        ToolChoice::Named(name) => request.tools.iter().find(|tool| tool.name == *name),
        ToolChoice::Any => mentioned().or(request.tools.first()),
        ToolChoice::Auto => mentioned().or(request.tools.first().filter(|_| says("tool"))),
    }
}
