//! The backend of `overbrim serve`: a model with no script.

use std::sync::atomic::{AtomicUsize, Ordering};

use overbrim_kernel::{Kind, Output};

use super::{Admission, Backend, Said, Served, example};
use crate::scenario::Provider;
use crate::wire::{Format, Request, ToolCall, ToolChoice, ToolSpec};
use crate::world::{Fault, Overflow, Rejection, Style};

pub struct Mock {
    pub provider: Provider,
    /// Without these two, each format behaves as its own provider does.
    pub overflow: Option<Style>,
    pub output: Option<Output>,
    /// The answers to the first requests, whatever they hold.
    pub faults: Vec<Fault>,
    pub completions: AtomicUsize,
    pub log: fn(&Served),
}

impl Backend for Mock {
    fn provider(&self, format: Format) -> Provider {
        let (style, output) = match format {
            Format::Chat => (Style::Openai, Output::Shared),
            Format::Responses => (Style::NoWindow, Output::Shared),
            Format::Anthropic => (Style::Anthropic, Output::Separate),
        };
        Provider {
            overflow: Overflow::Named(self.overflow.unwrap_or(style)),
            output: self.output.unwrap_or(output),
            ..self.provider.clone()
        }
    }

    fn complete(&self, request: &Request, admission: &Admission) -> Result<Said, Rejection> {
        if let Some(fault) = self.faults.get(self.completions.fetch_add(1, Ordering::Relaxed)) {
            return Err(fault.rejection(admission.tokens));
        }
        let read = admission.read.clone()?;
        let Some(tool) = wanted_tool(request) else {
            return Ok(Said { text: Some(format!("I read {read} tokens.")), calls: Vec::new() });
        };
        let call = ToolCall {
            id: format!("call_{}_{}", request.messages.len(), admission.tokens),
            name: tool.name.clone(),
            arguments: example::arguments(&tool.schema),
        };
        Ok(Said { text: None, calls: vec![call] })
    }

    fn served(&self, served: &Served) {
        (self.log)(served);
    }
}

/// The tool that the request forces, or that its last message asks for.
fn wanted_tool(request: &Request) -> Option<&ToolSpec> {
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
