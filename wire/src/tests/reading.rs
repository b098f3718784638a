use base64::prelude::{BASE64_STANDARD, Engine};
use overbrim_kernel::{Image, Kind, Message};
use serde_json::{Value, json};

use crate::read::Node;
use crate::{ApiError, Endpoint, Format, ModelRequest, Place, Reply, Route, ToolCall, ToolSpec};

/// Parses `body`, with the settings that every request needs filled in.
fn parse(format: Format, body: Value) -> Result<ModelRequest, ApiError> {
    let mut whole = json!({ "model": "m" });
    if format == Format::Anthropic {
        whole["max_tokens"] = 64.into();
    }
    whole.as_object_mut().unwrap().extend(body.as_object().unwrap().clone());
    let request = Route::new(format, Endpoint::Generate).accept(&whole)?;
    request.invalid.clone().map_or(Ok(request), Err)
}

fn refusal(format: Format, body: Value) -> String {
    parse(format, body).unwrap_err().message
}

fn outline(request: &ModelRequest) -> Vec<String> {
    let line = |message: &Message| {
        let tool = message.kind().tool().map(|tool| format!(" {} {}", tool.name, tool.call_id));
        format!("{}{}: {}", message.kind().label(), tool.unwrap_or_default(), message.text())
    };
    request.messages.iter().map(line).collect()
}

fn user(content: Value) -> Value {
    json!({ "role": "user", "content": content })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn chat_call(id: &str) -> Value {
    let function = json!({ "name": "ls", "arguments": "{}" });
    json!({ "role": "assistant", "tool_calls": [{ "id": id, "type": "function", "function": function }] })
}

fn tool_use(id: &str) -> Value {
    json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": id, "name": "ls", "input": {} }] })
}

fn tool_result(id: &str) -> Value {
    json!({ "type": "tool_result", "tool_use_id": id, "content": "a.txt" })
}

#[test]
fn one_conversation_reads_alike_in_every_format() {
    let schema = json!({ "type": "object" });
    let mut call = chat_call("c");
    call["reasoning_content"] = "Hm.".into();
    let chat = json!({
        "max_completion_tokens": 64, "stream": true, "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": { "name": "ls", "parameters": schema } }],
        "messages": [
            { "role": "developer", "content": "Be brief." },
            user(json!([text("List"), text("files")])),
            call,
            { "role": "tool", "tool_call_id": "c", "content": "a.txt" },
        ],
    });
    let responses = json!({
        "max_output_tokens": 64, "stream": true, "instructions": "Be brief.",
        "tools": [{ "type": "function", "name": "ls", "parameters": schema }, { "type": "web_search" }],
        "input": [
            user("List\nfiles".into()),
            { "type": "reasoning", "summary": [{ "text": "Hm." }], "encrypted_content": "sig" },
            { "type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}" },
            { "type": "function_call_output", "call_id": "c", "output": "a.txt" },
        ],
    });
    let anthropic = json!({
        "stream": true, "system": [text("Be brief.")],
        "tools": [{ "name": "ls", "input_schema": schema }],
        "messages": [
            user("List\nfiles".into()),
            { "role": "assistant", "content": [{ "type": "thinking", "thinking": "Hm.", "signature": "sig" }] },
            tool_use("c"),
            user(json!([tool_result("c")])),
        ],
    });
    for (format, body) in
        [(Format::Chat, chat), (Format::Responses, responses), (Format::Anthropic, anthropic)]
    {
        let request = parse(format, body.clone()).unwrap();
        let expected = [
            "system: Be brief.",
            "user: List\nfiles",
            "reasoning: Hm.",
            "call ls c: {}",
            "result ls c: a.txt",
        ];
        assert_eq!(outline(&request), expected, "{format:?}");
        let signature = (format != Format::Chat).then(|| "sig".into());
        assert_eq!(*request.messages[2].kind(), Kind::Reasoning(signature));
        assert_eq!((&*request.model, request.max_output), ("m", Some(64)));
        assert!(request.stream);
        assert_eq!(request.tools, [ToolSpec { name: "ls".into(), schema: schema.clone() }]);
        assert_eq!(*request.schemas.unwrap(), *body["tools"].to_string());
    }
}

#[test]
fn an_image_is_measured_from_its_header_or_taken_for_small() {
    let header =
        [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &640_u32.to_be_bytes()[..], &480_u32.to_be_bytes()];
    let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(header.concat()));
    let part = |url: &str| json!({ "type": "image_url", "image_url": { "url": url } });
    let body = json!({ "messages": [user(json!([part(&url), part("cat.png")]))] });
    let expected = [Image::new(640, 480, url.len() as u32), Image::new(252, 252, 7)];
    assert_eq!(parse(Format::Chat, body).unwrap().messages[0].images(), expected);
}

#[test]
fn an_image_at_low_detail_is_as_small_as_its_price() {
    let part = json!({ "type": "image_url", "image_url": { "url": "cat.png", "detail": "low" } });
    let request = parse(Format::Chat, json!({ "messages": [user(json!([part]))] })).unwrap();
    assert_eq!(request.messages[0].images(), [Image::new(252, 252, 7)]);
}

#[test]
fn a_malformed_body_is_refused_in_the_providers_words() {
    let error = parse(Format::Chat, json!({ "messages": [{ "role": "user" }] })).unwrap_err();
    let expected = ApiError::new(400, "Missing required parameter: 'messages[0].content'.");
    assert_eq!(
        error,
        expected.with_param("messages[0].content").with_code("missing_required_parameter")
    );

    let hello = json!([user("Hi".into())]);
    for (format, body, expected) in [
        (Format::Chat, json!({ "messages": [] }), "Invalid 'messages': empty array"),
        (Format::Chat, json!({ "messages": hello, "max_tokens": 0 }), "Invalid 'max_tokens'"),
        (Format::Chat, json!({ "messages": hello, "stream": "yes" }), "Invalid type for 'stream'"),
        (Format::Chat, json!({ "messages": hello, "stream_options": {} }), "The 'stream_options'"),
        (Format::Chat, json!({ "messages": [{ "role": "USER" }] }), "Invalid value: 'USER'"),
        (Format::Chat, json!({ "messages": [user(json!([tool_result("c")]))] }), "Invalid value"),
        (Format::Responses, json!({}), "Missing required parameter: 'input'"),
        (Format::Responses, json!({ "input": [{ "type": "poem" }] }), "Invalid value: 'poem'"),
        (
            Format::Anthropic,
            json!({ "messages": hello, "max_tokens": null }),
            "max_tokens: Field required",
        ),
        (
            Format::Anthropic,
            json!({ "messages": [user("".into())] }),
            "messages.0: all messages must",
        ),
        (
            Format::Anthropic,
            json!({ "messages": [user(json!([text("Hi"), text(" ")]))] }),
            "messages.0.content.1.text: text content blocks must",
        ),
    ] {
        let message = refusal(format, body);
        assert!(message.starts_with(expected), "{message}");
    }
    let lone_surrogate = Format::Anthropic.json(br#"{"model": "\ud83d"}"#).unwrap_err();
    assert!(lone_surrogate.message.starts_with("The request body is not valid JSON"));
}

#[test]
fn anthropic_results_come_first_in_the_very_next_message() {
    let after_call = |rest: &[Value]| {
        let messages = [&[user("Go".into()), tool_use("c")], rest].concat();
        parse(Format::Anthropic, json!({ "messages": messages })).map_err(|error| error.message)
    };
    assert!(after_call(&[user(json!([tool_result("c"), text("More")]))]).is_ok());
    let behind_text = after_call(&[user(json!([text("More"), tool_result("c")]))]);
    assert!(behind_text.unwrap_err().starts_with("messages.1.content.0: `tool_use` ids were"));
    let late = [user(json!([tool_result("c")])), tool_use("d"), user(json!([tool_result("c")]))];
    assert!(after_call(&late).unwrap_err().starts_with("messages.4.content.0:"));
}

#[test]
fn a_chat_result_follows_the_message_that_called() {
    let result = |id| json!({ "role": "tool", "tool_call_id": id, "content": "a.txt" });
    let messages = [user("Go".into()), chat_call("c"), result("c"), result("d")];
    assert!(refusal(Format::Chat, json!({ "messages": messages })).contains("with role 'tool'"));
}

#[test]
fn a_reasoning_item_needs_the_item_that_it_led_to() {
    let input = json!([{ "type": "reasoning", "id": "rs_1", "summary": [] }, user("Go".into())]);
    let message = refusal(Format::Responses, json!({ "input": input }));
    assert!(message.starts_with("Item 'rs_1' of type 'reasoning' was provided without"));
}

#[test]
fn free_text_and_built_in_calls_get_json_arguments() {
    let input = json!([
        { "type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "+a" },
        { "type": "custom_tool_call_output", "call_id": "c", "output": "Done" },
        { "type": "local_shell_call", "call_id": "d", "action": { "command": ["ls"] } },
        { "type": "local_shell_call_output", "id": "d", "output": "a.txt" },
    ]);
    let expected = [
        r#"call patch c: {"input":"+a"}"#,
        "result patch c: Done",
        r#"call local_shell d: {"command":["ls"]}"#,
        "result local_shell d: a.txt",
    ];
    assert_eq!(outline(&parse(Format::Responses, json!({ "input": input })).unwrap()), expected);
}

#[test]
fn a_place_leads_back_to_the_text_of_its_message() {
    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": "s" });
    let result = json!({ "functionResponse": { "name": "ls", "response": { "output": "a.txt" } } });
    for (format, body, entries) in [
        (
            Format::Chat,
            json!({ "messages": [user(json!([text("a"), text("b")])), chat_call("c")] }),
            vec![Some(0), Some(1)],
        ),
        (
            Format::Responses,
            json!({ "instructions": "Be brief.", "input": "Hi" }),
            vec![None, Some(0)],
        ),
        (
            Format::Anthropic,
            json!({ "system": [text("s")], "messages": [tool_use("c"), user(json!([tool_result("c"), thinking, text("b")]))] }),
            vec![None, Some(0), Some(1), Some(1), Some(1)],
        ),
        (
            Format::Gemini,
            json!({ "system_instruction": { "parts": { "text": "s" } }, "contents": [{ "parts": [result] }] }),
            vec![None, Some(0)],
        ),
    ] {
        let reading = format.read(&body);
        assert_eq!(reading.places.iter().map(Place::entry).collect::<Vec<_>>(), entries);
        for (message, place) in reading.request.messages.iter().zip(&reading.places) {
            assert!(place.parts.iter().all(|part| body.pointer(part).is_some()), "{place:?}");
            let text = |pointer: &String| Node::root(body.pointer(pointer).unwrap()).text();
            let texts: Vec<_> = place.texts.iter().map(text).collect();
            let is_reasoning = matches!(message.kind(), Kind::Reasoning(_));
            assert!(is_reasoning || texts.join("\n") == **message.text(), "{place:?}");
        }
    }
}

#[test]
fn gemini_calls_keep_their_ids_through_a_client_that_drops_them() {
    let call =
        |id: &str| ToolCall { id: id.into(), name: "ls".into(), arguments: Default::default() };
    let reply = Reply { calls: vec![call("a"), call("b")], ..Reply::default() };
    let mut turn =
        Format::Gemini.reply_body(&ModelRequest::default(), &reply)["candidates"][0]["content"]
            .take();
    for part in turn["parts"].as_array_mut().unwrap() {
        part["functionCall"]["id"].take();
    }
    let result = |text| json!({ "functionResponse": { "name": "ls", "response": { "name": "ls", "content": text } } });
    let body =
        json!({ "contents": [turn, { "role": "user", "parts": [result("1"), result("2")] }] });
    let expected =
        ["reasoning: ", "call ls a: {}", "call ls b: {}", "result ls a: 1", "result ls b: 2"];
    assert_eq!(outline(&Format::Gemini.read(&body).request), expected);
}
