//! A message and its content: a string, or a list of parts.
//!
//! The parts of every format are understood in every format, because logs mix them. Only those
//! that the caller allows pass without a fault.

use overbrim_kernel::{Image, Kind, Protection};
use serde_json::Value;

use super::{Fault, Node, Place, Reader, Shape, image};

/// The parts that one of Anthropic's `tool_result` blocks may hold.
const RESULT_PARTS: &[&str] =
    &["text", "image", "document", "search_result", "tool_reference", "browser_state"];

/// What OpenAI charges for an image of any size at `detail: "low"`.
const LOW_DETAIL_TOKENS: u64 = 85;

/// Neighbouring parts, which become one message.
#[derive(Default)]
pub(crate) struct Run {
    pub texts: Vec<String>,
    pub images: Vec<Image>,
    pub image_tokens: u64,
    pub place: Place,
    pub has_document: bool,
    /// It has a part of unknown shape, which is counted as its JSON.
    pub has_stray: bool,
}

impl Run {
    fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.images.is_empty()
    }

    /// Adds the text that `node` holds.
    pub fn text(&mut self, node: &Node) {
        self.texts.push(node.text());
        self.place.texts.extend((!node.is_absent()).then(|| node.pointer()));
    }

    /// Adds a part of unknown shape.
    pub fn stray(&mut self, part: &Node) {
        let text = part.get("text");
        self.texts.push(if text.value.is_string() { text.text() } else { part.readable() });
        self.has_stray = true;
    }

    pub fn image(&mut self, part: &Node, image: Image, tokens: u64) {
        self.images.push(image);
        self.image_tokens += tokens;
        self.place.images.push(part.pointer());
    }
}

impl Reader {
    /// Reads a message whose role, in lower case, is `role`.
    pub fn message(&mut self, message: &Node, role: &str, parts: &[&str]) {
        let content = message.first_of(&["content", "text", "parts"]);
        match role {
            "system" | "developer" => self.content(Kind::System, &content, parts),
            "user" | "human" => self.content(Kind::User, &content, parts),
            "assistant" | "ai" | "model" => self.content(Kind::Assistant, &content, parts),
            "" => self.unknown_entry(message),
            // Whoever else speaks in an agent's log is a tool, under some name.
            _ => {
                self.reading.strays += usize::from(role != "tool");
                self.output(message, message.get("tool_call_id").text(), &content, parts);
            }
        }
    }

    /// Keeps the text of an entry that is no known kind of message, if it has any.
    pub fn unknown_entry(&mut self, entry: &Node) {
        let text = match entry.value {
            Value::Object(_) => entry.first_of(&["content", "text", "output"]).text(),
            _ => entry.text(),
        };
        if text.is_empty() {
            self.reading.skipped += 1;
        } else {
            self.reading.strays += 1;
            self.push(Kind::Assistant, text, Place::whole(entry));
            self.protect_last(Protection::Kept);
        }
    }

    /// Reads what `speaker` says. Reasoning, calls and results become messages of their own.
    pub fn content(&mut self, speaker: Kind, content: &Node, parts: &[&str]) {
        let mut run = Run::default();
        if content.value.is_string() || content.items().next().is_none() {
            run.texts.push(content.value.as_str().unwrap_or_default().into());
            run.place = Place::new(content, content);
            return self.flush(&speaker, &mut run);
        }
        self.optional(content, Shape::Array);
        for part in content.items() {
            let kind = self.part_type(&part, parts);
            let stands_alone =
                ["thinking", "redacted_thinking", "tool_use", "tool_result", "compaction"];
            if stands_alone.contains(&&*kind) {
                self.flush(&speaker, &mut run);
                self.note_server_call(&part);
                self.block(&kind, &part);
            } else {
                self.note_server_call(&part);
                run.place.parts.push(part.pointer());
                self.gather(&mut run, &kind, &part);
            }
            self.cache_mark(&part, self.messages().len() + usize::from(!run.is_empty()));
        }
        self.flush(&speaker, &mut run);
    }

    /// Reads the result of call `id`.
    pub fn output(&mut self, holder: &Node, id: String, content: &Node, parts: &[&str]) {
        let mut run = Run::default();
        if content.value.is_array() {
            for part in content.items() {
                let kind = self.part_type(&part, parts);
                self.gather(&mut run, &kind, &part);
                self.cache_mark(&part, self.messages().len() + 1);
            }
        } else {
            self.optional(content, Shape::String);
            run.text(content);
        }
        self.result(holder, id, run);
    }

    /// Ends a run of what `speaker` says, and leaves it empty.
    pub(crate) fn flush(&mut self, speaker: &Kind, run: &mut Run) {
        let run = std::mem::take(run);
        if run.is_empty() {
            return;
        }
        if self.wants_results_first && *speaker == Kind::User {
            self.close_batch();
        }
        self.push_run(speaker.clone(), run);
    }

    /// Adds the image that `source` holds or links to, at the provider's usual price.
    pub(crate) fn image(&self, run: &mut Run, part: &Node, source: &str) {
        let image = image::measure(source);
        let tokens = self.format.image_tokens(&image, &self.reading.request.model);
        // Text must not be cut to make room for a size that was only assumed.
        let is_known = image::is_pixels(source) && !self.has_cheaper_images;
        let least = if is_known { image } else { image::low_detail(source) };
        run.image(part, least, tokens);
    }

    /// Providers count these by the page or the second, so their base64 is not their size.
    pub(crate) fn attachment(&mut self, run: &mut Run, kind: &str) {
        self.reading.attachments += 1;
        self.unsupported(&format!("the size of an attachment (`{kind}`)"));
        run.texts.push(super::ATTACHMENT.into());
        run.has_document = true;
    }

    fn part_type(&mut self, part: &Node, allowed: &[&str]) -> String {
        self.require(part, Shape::Object);
        self.keyword(&part.get("type"), allowed)
    }

    /// One of Anthropic's blocks that is a message by itself.
    fn block(&mut self, kind: &str, block: &Node) {
        match kind {
            "thinking" => {
                let text = self.string(&block.get("thinking"));
                let signature = self.string(&block.get("signature"));
                self.reasoning(text, &signature, block);
            }
            "redacted_thinking" => {
                let data = self.string(&block.get("data"));
                self.reasoning(String::new(), &data, block);
            }
            "tool_use" => {
                let (id, name) = (self.string(&block.get("id")), self.string(&block.get("name")));
                let input = block.get("input");
                self.require(&input, Shape::Object);
                self.call(block, name, id, &input);
            }
            // One with no content is a compaction that failed, and is ignored.
            "compaction" if block.get("content").is_absent() => {}
            "compaction" => {
                let summary = self.text(&block.get("content"));
                self.supersede();
                self.push(Kind::User, summary, Place::whole(block));
                self.end_compaction();
            }
            _ => {
                let id = self.string(&block.get("tool_use_id"));
                self.output(block, id.clone(), &block.get("content"), RESULT_PARTS);
                if block.word("status") == "running" {
                    self.await_more_results(id);
                }
            }
        }
    }

    fn text(&mut self, node: &Node) -> String {
        let text = self.string(node);
        if self.refuses_blank_text && text.trim().is_empty() {
            self.fault(node, Fault::Rule("text content blocks must contain non-whitespace text"));
        }
        text
    }

    fn gather(&mut self, run: &mut Run, kind: &str, part: &Node) {
        match kind {
            "text" | "input_text" | "output_text" | "refusal" => {
                let node = part.get(if kind == "refusal" { "refusal" } else { "text" });
                run.texts.push(self.text(&node));
                run.place.texts.push(node.pointer());
            }
            "image" | "image_url" | "input_image" => {
                let holder = part.first_of(&["image_url", "source", "file_id", "data"]);
                self.present(&holder);
                let inner = holder.first_of(&["url", "data"]);
                let source = inner.value.as_str().or(holder.value.as_str()).unwrap_or_default();
                match holder.value["detail"].as_str().unwrap_or(part.word("detail")) {
                    "low" => return run.image(part, image::low_detail(source), LOW_DETAIL_TOKENS),
                    "original" => self.unsupported("the price of an image at `detail: original`"),
                    _ => {}
                }
                self.image(run, part, source);
            }
            "document" if matches!(part.get("source").word("type"), "text" | "content") => {
                let content = part.get("source").first_of(&["data", "content"]);
                run.texts.push(content.readable());
                run.place.texts.push(content.pointer());
                run.has_document = true;
            }
            "document" | "file" | "input_file" => self.attachment(run, kind),
            _ if kind.contains("video") || kind.contains("audio") => self.attachment(run, kind),
            "tool_reference" => {
                let name = part.word("tool_name");
                run.texts.push(self.load_tool(name).unwrap_or_else(|| name.into()));
                run.has_stray = true;
            }
            "tool_search_tool_result" => {
                for reference in part.get("content").get("tool_references").items() {
                    self.gather(run, "tool_reference", &reference);
                }
            }
            // It marks a change of model, and is not shown to either.
            "fallback" => {}
            "tool_addition" | "tool_removal" => {
                self.unsupported(&format!("`{kind}` blocks"));
                // No summary could stand for it.
                run.stray(part);
            }
            _ => {
                self.reading.strays += 1;
                run.stray(part);
            }
        }
    }
}
