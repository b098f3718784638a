//! Paths, fields and entries that the proxy has to know, or else keep as they are.

use serde_json::{Value, json};

use super::upstream::{Upstream, answer_within, open_stream, reply};
use super::{CHAT, Chat, KEY, Serving, client, exports, files, named_exports, paste, post};
use crate::{Workdir, assert_has};

#[test]
fn the_paths_of_azure_and_vertex_are_managed_and_so_is_half_a_surrogate_pair() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    let chat = Chat::of_turns("a", 1, 3_000).body();
    let turn = |role, text: &str| json!({ "role": role, "parts": [{ "text": text }] });
    let turns = [turn("user", &paste("a-0", 3_000)), turn("model", "Noted."), turn("user", "And?")];
    for (path, body) in [
        ("/openai/deployments/d/chat/completions?api-version=1", chat.clone()),
        (
            "/v1/projects/p/locations/l/publishers/google/models/g:generateContent",
            json!({ "contents": turns }).to_string(),
        ),
        ("/v1/chat/completions", chat.replace("Noted.", r"Noted \ud83d")),
    ] {
        assert_eq!(post(proxy.url.trim_end_matches("/v1"), path, &body).0, 200, "{path}");
    }
    assert!(!workdir.read("proxy.log").contains("unmanaged"));
}

#[test]
fn a_history_on_the_server_passes_and_that_is_said_once() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    let thread = json!({ "type": "continue", "previous_message_id": "1" });
    let body = Chat::of_turns("a", 1, 3_000).body_with(json!({ "thread": thread }));
    (0..2).for_each(|_| assert_eq!(post(&proxy.url, "/messages", &body).0, 400));
    assert!(upstream.heard().iter().all(|it| it.body == body));
    let log = workdir.read("proxy.log");
    assert_eq!(log, "POST /v1/messages passes unmanaged: some of its history is on the server\n");
}

#[test]
fn a_system_message_stays_where_anthropic_allows_one() {
    let upstream = Upstream::start(|_, stream| {
        let content =
            json!([{ "type": "text", "text": "The user pasted some entries. ".repeat(3) }]);
        reply(stream, "200 OK", &json!({ "content": content, "stop_reason": "end_turn" }));
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    let mut chat = Chat::of_turns("a", 12, 400);
    chat.0.insert(5, json!({ "role": "system", "content": "Be brief." }));
    assert_eq!(post(&proxy.url, "/messages", &chat.body_with(json!({ "max_tokens": 99 }))).0, 200);
    assert_has(&workdir.read("proxy.log"), "summarised");
    let provider = Serving::start(&workdir, "serve --window 8000");
    let (status, reply) = post(&provider.url, "/messages", &upstream.heard().pop().unwrap().body);
    assert_eq!(status, 200, "{reply}");
}

#[test]
fn stale_reasoning_is_unbound_only_while_thinking_is_on() {
    let upstream = Upstream::start(|heard, stream| {
        let is_on = heard.json()["thinking"]["type"] == "adaptive";
        if is_on == heard.body.contains("block_binding") {
            return answer_within(2_000, heard, stream);
        }
        let message = "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
        reply(stream, "400 Bad Request", &json!({ "error": { "message": message } }));
    });
    let workdir = Workdir::new();
    let (proxy, mut chat) =
        (Serving::proxy(&workdir, &upstream.url, ""), Chat::of_turns("a", 1, 99));
    let thought = json!({ "type": "thinking", "thinking": "Hm.", "signature": "signed" });
    chat.0[1]["content"] = Value::from([thought, json!({ "type": "text", "text": "Noted." })]);
    for thinking in ["adaptive", "disabled"] {
        let body = chat.body_with(json!({ "max_tokens": 99, "thinking": { "type": thinking } }));
        assert_eq!(post(&proxy.url, "/messages", &body).0, 200, "{thinking}");
    }
}

#[test]
fn a_web_page_cannot_use_the_proxy_or_serve() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let servers = [
        Serving::proxy(&workdir, &upstream.url, ""),
        Serving::start(&workdir, "serve --window 999"),
    ];
    for server in &servers {
        for (name, value) in [("host", "example.com"), ("origin", "https://example.com")] {
            let request = client().post(format!("{}{CHAT}", server.url)).header(name, value);
            assert_eq!(request.send(Chat::of_turns("a", 0, 0).body()).unwrap().status(), 403);
        }
    }
    assert!(upstream.heard().is_empty());
}

#[test]
fn json_mode_keeps_a_message_with_that_word() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(4_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    let mut chat = Chat::of_turns("a", 12, 400);
    chat.0[2]["content"] = "From now on, answer in JSON.".into();
    let body = chat.body_with(json!({ "response_format": { "type": "json_object" } }));
    assert_eq!(post(&proxy.url, CHAT, &body).0, 200);
    assert_has(&upstream.heard().pop().unwrap().body, "answer in JSON");
}

#[test]
fn citations_follow_their_documents_when_some_go() {
    // It cites the last document that it was sent.
    let upstream = Upstream::start(|heard, stream| {
        let index = heard.body.matches(r#""type":"document""#).count().saturating_sub(1);
        let citation = json!({ "cited_text": "Entry 1", "document_index": index });
        let text = json!({ "type": "text", "text": "So.", "citations": [citation] });
        match heard.json()["stream"] == true {
            true => open_stream(
                stream,
                &format!(
                    "data: {}\n\n",
                    json!({ "type": "content_block_delta", "delta": { "citation": citation } })
                ),
            ),
            false => {
                reply(stream, "200 OK", &json!({ "content": [text], "stop_reason": "end_turn" }))
            }
        }
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    let mut chat = Chat::default();
    for index in 0..6 {
        let source = json!({ "type": "text", "data": paste("a-1", 900) });
        let document = json!({ "type": "document", "title": index.to_string(), "source": source });
        let cited = json!([{ "document_index": index, "document_title": index.to_string() }]);
        chat.0.extend([
            json!({ "role": "user", "content": [document] }),
            json!({ "role": "assistant", "content": [{ "type": "text", "text": "So.", "citations": cited }] }),
        ]);
    }
    chat.ask("And?");
    for stream in [false, true] {
        let body = chat.body_with(json!({ "max_tokens": 99, "stream": stream }));
        assert_has(&post(&proxy.url, "/messages", &body).1, r#""document_index":5"#);
    }
    let sent = upstream.heard().pop().unwrap().json();
    let blocks =
        Vec::from_iter(sent["messages"].as_array().unwrap().iter().map(|it| &it["content"][0]));
    let titles = Vec::from_iter(blocks.iter().filter_map(|block| block.get("title")));
    let citations = Vec::from_iter(blocks.iter().filter_map(|block| block["citations"].get(0)));
    assert!(titles.len() < 6 && !citations.is_empty(), "{titles:?}");
    for citation in citations {
        let index = citation["document_index"].as_u64().unwrap() as usize;
        assert_eq!(*titles[index], citation["document_title"]);
    }
}

#[test]
fn an_exit_code_is_saved_and_the_keys_of_hosted_tools_are_not() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    let url = format!("https://example.com/mcp?api_key={KEY}");
    let server = json!({ "type": "mcp", "server_label": "notes", "server_url": url, "authorization": KEY, "headers": { "x": KEY } });
    let output =
        json!({ "stdout": paste("a-1", 3_000), "outcome": { "type": "exit", "exit_code": 137 } });
    let policy = json!({ "domain_secrets": [{ "domain": "example.com", "value": KEY }] });
    let shell = json!({ "type": "shell", "environment": { "network_policy": policy } });
    let input = json!([
        { "role": "user", "content": "Build it." },
        { "type": "tool_search_output", "execution": "server", "tools": [server] },
        { "type": "additional_tools", "tools": [server, shell] },
        { "type": "shell_call", "call_id": "1", "action": { "commands": ["make"] } },
        { "type": "shell_call_output", "call_id": "1", "output": [output] },
    ]);
    assert_eq!(post(&proxy.url, "/responses", &json!({ "input": input }).to_string()).0, 200);
    let saved = named_exports(&workdir, &upstream.heard().pop().unwrap().body).concat();
    assert!(saved.contains("exit_code\": 137") && exports(&workdir)[0].contains("notes"));
    let stored = files(&workdir).into_iter().flat_map(|file| std::fs::read_to_string(file.path()));
    assert!(!stored.collect::<String>().contains(KEY));
}

#[test]
fn the_id_of_a_spoken_reply_is_saved() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(99_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    let mut chat = Chat::of_turns("a", 12, 400);
    chat.0[3]["audio"] = json!({ "id": "audio_7" });
    post(&proxy.url, CHAT, &chat.body());
    assert_has(&named_exports(&workdir, &upstream.heard().pop().unwrap().body).concat(), "audio_7");
}

#[test]
fn the_same_history_on_another_wire_is_another_conversation() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(99_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    for path in [CHAT, "/messages"] {
        post(&proxy.url, path, &Chat::of_turns("a", 2, 50).body_with(json!({ "max_tokens": 99 })));
    }
    assert_eq!(exports(&workdir).len(), 2);
}

#[test]
fn a_tool_that_was_withdrawn_stays_withdrawn() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(99_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    let mut chat = Chat::of_turns("a", 12, 400);
    let removal = json!({ "type": "tool_removal", "tool": { "name": "deploy" } });
    chat.0.insert(3, json!({ "role": "system", "content": [removal] }));
    post(&proxy.url, "/messages", &chat.body_with(json!({ "max_tokens": 99 })));
    let heard = upstream.heard();
    assert!(heard.iter().all(|it| it.is_for_a_summary() != it.body.contains("tool_removal")));
    assert!(heard.len() > 1);
}

#[test]
fn a_tool_that_a_search_loaded_stays_loaded() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(99_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    let mut input = Chat::of_turns("a", 12, 400).0;
    let tool = json!({ "type": "function", "name": "deploy", "parameters": {} });
    input
        .insert(3, json!({ "type": "tool_search_output", "execution": "server", "tools": [tool] }));
    post(&proxy.url, "/responses", &json!({ "input": input }).to_string());
    let sent = upstream.heard().pop().unwrap().body;
    assert!(sent.contains("tool_search_output") && !sent.contains("<a-1>"), "{sent}");
}

#[test]
fn a_clip_or_an_image_at_low_resolution_costs_no_text_on_a_guess() {
    // The header of a PNG of 1,500 by 1,500.
    const PIXELS: &str = "iVBORw0KGgoAAAANSUhEUgAABdwAAAXcCAIAAAAAAAAA";
    let url = format!("data:video/mp4;base64,{}", "AbC1".repeat(9_000));
    let mut chat = Chat::of_turns("a", 2, 100);
    chat.0[0]["content"] = json!([{ "type": "video_url", "video_url": { "url": url } }]);
    let image = json!({ "inlineData": { "mimeType": "image/png", "data": PIXELS } });
    let contents = json!([
        { "role": "user", "parts": vec![image; 5] },
        { "role": "model", "parts": [{ "text": "I see them." }] },
        { "role": "user", "parts": [{ "text": "And now?" }] },
    ]);
    let config = json!({ "mediaResolution": "MEDIA_RESOLUTION_LOW" });
    let images = json!({ "contents": contents, "generationConfig": config }).to_string();
    for (path, body) in [(CHAT, chat.body()), ("/models/m:generateContent", images)] {
        let (workdir, upstream) = (Workdir::new(), Upstream::with_window(100_000));
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
        assert_eq!(post(&proxy.url, path, &body).0, 200);
        assert!(upstream.heard()[0].body == body, "{path}");
        assert!(!workdir.read("proxy.log").contains("unmanaged"), "{path}");
    }
}

#[test]
fn a_link_is_saved_without_its_signature() {
    let (upstream, workdir) = (Upstream::with_window(4_000), Workdir::new());
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let mut chat = Chat::of_turns("a", 14, 400);
    let url = "https://me:hunter2@files.example/bot1:hunter2/a.png?sp=r&sig=hunter2&hm=hunter2hunter2hunter2hunter2";
    chat.0[2]["content"] = json!([{ "type": "image_url", "image_url": { "url": url } }]);
    chat.0[4]["content"] = json!([{ "type": "document_url", "document_url": url }]);
    chat.say(&proxy, "And then?");
    super::wait_until_saved(&proxy.url);
    let stored: String =
        files(&workdir).iter().flat_map(|file| std::fs::read_to_string(file.path())).collect();
    assert!(stored.contains("https://files.example/.../a.png?sp=r") && !stored.contains("hunter2"));
}

#[test]
fn an_old_file_that_is_too_large_by_itself_goes_in_the_end() {
    let (upstream, workdir) = (Upstream::with_window(4_000), Workdir::new());
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let file = json!({ "inlineData": { "mimeType": "text/csv", "data": "YSxi".repeat(9_000) } });
    let contents = json!([
        { "role": "user", "parts": [file] },
        { "role": "model", "parts": [{ "text": "Ok." }] },
        { "role": "user", "parts": [{ "text": "And then?" }] },
    ]);
    let body = json!({ "contents": contents }).to_string();
    assert_eq!(post(&proxy.url, "/models/m:generateContent", &body).0, 200);
    assert!(named_exports(&workdir, &upstream.heard().pop().unwrap().body)[0].contains("YSxi"));
}

#[test]
fn a_file_that_a_hosted_tool_fetched_is_not_weighed_by_its_base64() {
    let (upstream, workdir) = (Upstream::with_window(100_000), Workdir::new());
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 8000");
    let source =
        json!({ "type": "base64", "media_type": "application/pdf", "data": "JVB7".repeat(20_000) });
    let fetched =
        json!({ "type": "web_fetch_result", "content": { "type": "document", "source": source } });
    let messages = json!([
        { "role": "user", "content": "Fetch it." },
        { "role": "assistant", "content": [
            { "type": "server_tool_use", "id": "1", "name": "web_fetch", "input": {} },
            { "type": "web_fetch_tool_result", "tool_use_id": "1", "content": fetched },
        ] },
        { "role": "user", "content": "And then?" },
    ]);
    let body = json!({ "model": "m", "max_tokens": 500, "messages": messages }).to_string();
    post(&proxy.url, "/messages", &body);
    assert_eq!(Vec::from_iter(upstream.heard().into_iter().map(|it| it.body)), [body]);
}
