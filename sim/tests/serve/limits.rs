use crate::*;

#[test]
fn too_many_images_are_refused_in_each_providers_words() {
    let server = Server::start("--max-images 2");
    for (path, words) in
        WIRES.into_iter().zip(["has 3, and", "has 3, and", "3 + 0 > 2", "has 3 images"])
    {
        server.answer(path, &showing(path, 2, (10, 10)));
        assert!(server.refusal(path, &showing(path, 3, (10, 10)), 400).contains(words), "{path}");
    }
}

#[test]
fn a_used_allowance_says_when_to_retry_and_one_too_small_does_not() {
    let server = Server::start("--tokens-per-minute 500");
    let wait = |path, tokens| {
        let request = server.client.post(format!("{}{path}", server.url));
        let response = request.send(sized(path, tokens, json!({})).to_string()).unwrap();
        assert_eq!(response.status(), 429, "{path}");
        response.headers().get("retry-after").map(|it| it.to_str().unwrap().parse::<u64>().unwrap())
    };
    server.answer(CHAT, &sized(CHAT, 300, json!({})));
    for path in WIRES {
        assert!(wait(path, 300).is_some_and(|seconds| (1..=60).contains(&seconds)));
        assert_eq!(wait(path, 600), None);
    }
}

#[test]
fn a_strict_template_applies_on_every_wire() {
    let server = Server::start("--rules alternate,user-first");
    let twice = json!([says("user", "One"), says("user", "Two")]);
    let turn = json!({ "role": "user", "parts": [{ "text": "One" }] });
    for path in WIRES {
        server.answer(path, &asking(path, "Hello", json!({})));
        let request = asking(
            path,
            "",
            json!({ "messages": twice, "input": twice, "contents": [turn, turn] }),
        );
        assert!(server.refusal(path, &request, 400).contains("must alternate"), "{path}");
    }
}

#[test]
fn what_is_valid_but_not_modelled_gets_a_501_that_names_it() {
    let server = Server::shared();
    let file = json!([says("user", json!([{ "type": "input_file", "file_id": "f" }]))]);
    for (path, fields, feature) in [
        (CHAT, json!({ "n": 2 }), "`n`"),
        (
            RESPONSES,
            json!({ "tools": [{ "type": "web_search" }], "tool_choice": "required" }),
            "forced",
        ),
        (RESPONSES, json!({ "background": true }), "`background`"),
        (RESPONSES, json!({ "input": file }), "`input_file`"),
        (MESSAGES, json!({ "mcp_servers": [{ "name": "s" }] }), "`mcp_servers`"),
        (MESSAGES, json!({ "context_management": { "edits": [{ "type": "new" }] } }), "`new`"),
        (GEMINI, json!({ "cachedContent": "c" }), "`cachedContent`"),
        ("/v1beta/models/m:embedContent", json!({}), "embedContent"),
    ] {
        let message = server.refusal(path, &asking(path, "Hello", fields), 501);
        assert!(
            message.starts_with("overbrim_unsupported") && message.contains(feature),
            "{message}"
        );
    }
    server.answer(CHAT, &asking(CHAT, "", json!({ "n": 1, "logprobs": false })));
}

#[test]
fn calls_and_a_choice_of_tool_need_tools_under_that_rule() {
    let function = json!({ "name": "ls", "arguments": "{}" });
    let history = json!([
        says("user", "Look."),
        { "role": "assistant", "tool_calls": [{ "id": "1", "type": "function", "function": function }] },
        { "role": "tool", "tool_call_id": "1", "content": "a.txt" },
    ]);
    let server = Server::start("--rules tools-given");
    for fields in [json!({ "messages": history }), json!({ "tool_choice": "none" })] {
        let mut request = asking(CHAT, "Hello", fields);
        Server::shared().answer(CHAT, &request);
        assert!(server.refusal(CHAT, &request, 400).contains("when `tools` are given"));
        request["tools"] = json!([{ "type": "function", "function": { "name": "ls" } }]);
        server.answer(CHAT, &request);
    }
}

#[test]
fn what_a_careless_trimmer_breaks_is_refused() {
    let mark = json!({ "type": "ephemeral" });
    let marked = json!(vec![json!({ "type": "text", "text": "Rule.", "cache_control": mark }); 4]);
    let stray = json!([says("user", "One"), says("system", "Be brief."), says("user", "Two")]);
    Server::shared().answer(MESSAGES, &asking(MESSAGES, "Hi", json!({ "system": marked })));
    for (path, fields) in [
        (MESSAGES, json!({ "system": marked, "cache_control": mark })),
        (MESSAGES, json!({ "thinking": { "type": "enabled", "budget_tokens": 1024 } })),
        (MESSAGES, json!({ "messages": stray })),
        (RESPONSES, json!({ "max_output_tokens": 8 })),
    ] {
        Server::shared().refusal(path, &asking(path, "Hi", fields), 400);
    }
}

#[test]
fn a_call_that_is_still_running_takes_another_result() {
    let result = |status: &str| {
        says("user", json!([{ "type": "tool_result", "tool_use_id": "1", "status": status }]))
    };
    let call = json!([{ "type": "tool_use", "id": "1", "name": "build", "input": {} }]);
    for (first, status) in [("running", 200), ("completed", 400)] {
        let messages = json!([
            says("user", "Build it."),
            says("assistant", call.clone()),
            result(first),
            says("assistant", "I will wait."),
            result("completed"),
        ]);
        let request = asking(MESSAGES, "", json!({ "messages": messages }));
        assert_eq!(Server::shared().post(MESSAGES, &request).0, status, "{first}");
    }
}

#[test]
fn gemini_3_has_one_price_for_an_image() {
    let tokens = |model: &str| {
        let path = format!("/models/{model}:countTokens");
        Server::shared().answer(&path, &showing(GEMINI, 1, (100, 100)))["totalTokens"].as_u64()
    };
    assert_eq!(tokens("gemini-3-flash"), tokens("gemini-2.5-flash").map(|it| it - 258 + 1_120));
}
