use overbrim_kernel::{Image, Tool};
use serde_json::json;

use super::*;
use crate::judge::follow::Sources;
use crate::play::subject::identify;

const FORMATS: [Format; 4] = [Format::Openai, Format::Anthropic, Format::Langchain, Format::AiSdk];

fn history() -> Vec<Message> {
    let (tool, image) = (|id| Tool::new("bash", id), Image::new(640, 480, 9_000));
    vec![
        Message::new("1", Kind::System, "Be brief."),
        Message::new("2", Kind::User, "What is this?").with_images(vec![image]),
        Message::new("3", Kind::Reasoning(Some("seal".into())), "Hm."),
        Message::new("4", Kind::Assistant, "Let me look."),
        Message::new("5", Kind::ToolCall(tool("a")), "{ \"spaced\": 1.0 }"),
        Message::new("6", Kind::ToolCall(tool("b")), "[1]"),
        Message::new("7", Kind::ToolResult(tool("a")), "a first line\nand more")
            .with_images(vec![image, image]),
        Message::new("8", Kind::ToolResult(tool("b")), "second"),
        Message::new("9", Kind::ToolCall(tool("c")), "{}"),
        Message::new("10", Kind::ToolResult(tool("c")), "third"),
        Message::new("11", Kind::Assistant, "A cat."),
        Message::new("12", Kind::User, "Thanks."),
    ]
}

fn read(format: Format, items: Vec<Value>) -> Result<Vec<Message>, String> {
    let history = history();
    identify(&Chat::new(format, &history).read(items)?, &history, &Sources::of(&history), false)
}

#[test]
fn a_message_comes_back_as_it_went_whether_written_out_or_numbered() {
    let history = history();
    for format in FORMATS {
        let chat = Chat::new(format, &history);
        let written = chat.write(0, false);
        let numbered = (0..written.len()).map(Value::from).collect();
        for items in [written, numbered, chat.write(0, true)] {
            assert_eq!(read(format, items).unwrap(), history[chat.system.len()..], "{format:?}");
        }
    }
}

#[test]
fn only_what_is_new_or_edited_is_written_again() {
    let (before, mut after) = (history(), history());
    after[7] = after[7].clone().with_text("edited, under the same id");
    let kept = FORMATS.map(|format| Chat::new(format, &after).shared_start(&before));
    assert_eq!(kept, [4, 2, 4, 3]);
    // A reply that has gained a call is another message.
    assert_eq!(Chat::new(Format::Openai, &before).shared_start(&before[..5]), 2);
}

#[test]
fn merged_messages_are_told_apart() {
    let result = json!({ "type": "tool_result", "tool_use_id": "c", "content": "third" });
    let prompt = json!({ "type": "text", "text": "Thanks.", "cache_control": {} });
    let merged = json!({ "role": "user", "content": [result, prompt] });
    let history = history();
    assert_eq!(
        read(Format::Anthropic, vec![merged]).unwrap(),
        [history[9].clone(), history[11].clone()]
    );
}

#[test]
fn what_is_no_message_is_named() {
    let faults = [
        (json!(99), "item 1 of what you returned is 99, past the history"),
        (json!("Hi"), "item 1 of what you returned is not an object with a `role`"),
        (json!({ "role": "remove" }), "item 1 of what you returned has the role `remove`"),
        (json!({ "role": "tool", "content": "orphan" }), "has no tool_call_id"),
    ];
    for (item, words) in faults {
        let fault = read(Format::Openai, vec![json!(0), item]).unwrap_err();
        assert!(fault.contains(words), "{fault}");
    }
}
