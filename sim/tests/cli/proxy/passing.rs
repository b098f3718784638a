//! What the proxy leaves alone.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use super::upstream::{Upstream, open_stream, reply};
use super::{CHAT, Chat, KEY, Serving, client, files, paste, post};
use crate::{Workdir, assert_has};

const PATIENCE: Duration = Duration::from_secs(60);
const ODD_FIELDS: &str =
    r#""seed":123456789012345678901234567890,"x":{ "b": 1.50, "a": "\u00e9" }"#;

#[test]
fn a_request_that_fits_and_all_that_is_unreadable_keep_their_bytes() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(1_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 1000");
    let fitting =
        format!("{{ {ODD_FIELDS},\n \"messages\": [ {{\"content\":\"Hi\",\"role\":\"user\"}} ] }}");
    for (path, body) in [(CHAT, &*fitting), (CHAT, "{ not JSON"), ("/embeddings?x=1", "[1, 2]")] {
        assert_eq!(post(&proxy.url, path, body).0, 200);
        let [heard] = &upstream.heard()[..] else { panic!("{path}") };
        assert_eq!(heard.body, body);
        assert_has(&heard.head, &format!("post /v1{path} "));
        assert_has(&heard.head, KEY);
    }
    assert_eq!(workdir.read("proxy.log").matches("passes unmanaged").count(), 2);
}

#[test]
fn a_large_result_and_a_long_history_pass_whole_while_they_fit() {
    let call = json!({ "id": "1", "function": { "name": "cat", "arguments": "{}" } });
    let mut chat = Chat::of_turns("a", 8, 1_000);
    chat.0.push(json!({ "role": "assistant", "tool_calls": [call] }));
    chat.0.push(json!({ "role": "tool", "tool_call_id": "1", "content": paste("a-9", 9_000) }));
    for (flags, is_whole) in
        [("", true), ("--window 24000", true), ("--window 24000 --policy default", false)]
    {
        let (workdir, upstream) = (Workdir::new(), Upstream::with_window(24_000));
        assert_eq!(
            post(&Serving::proxy(&workdir, &upstream.url, flags).url, CHAT, &chat.body()).0,
            200
        );
        assert_eq!(upstream.heard()[0].body == chat.body(), is_whole, "{flags}");
    }
}

#[test]
fn a_changed_request_keeps_the_rest_and_no_key_is_stored() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(1_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 1000");
    let last = r#"{"content": "And?", "role": "user", "n": 1.0}"#;
    let old = json!({ "role": "user", "name": "kept", "content": paste("a-1", 3_000) });
    let body = format!(
        r#"{{{ODD_FIELDS},"messages":[{old},{{"role":"assistant","content":"Ok."}},{last}]}}"#
    );
    assert_eq!(post(&proxy.url, CHAT, &body).0, 200);
    let sent = upstream.heard().pop().unwrap().body;
    for kept in [ODD_FIELDS, last] {
        assert_has(&sent, kept);
    }
    assert!(!sent.contains("<a-1>"));
    assert_has(&workdir.read("proxy.log"), "sent 2 of 3 messages whole");
    for file in files(&workdir) {
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077, 0);
        assert!(!std::fs::read_to_string(file.path()).unwrap_or_default().contains(KEY));
    }
}

#[test]
fn a_redirect_and_a_throttle_reach_the_client() {
    let (workdir, elsewhere) = (Workdir::new(), Upstream::with_window(1_000));
    let moved = format!("307 Temporary Redirect\r\nlocation: {}/models", elsewhere.url);
    let upstream = Upstream::start(move |heard, stream| match heard.body.contains("again") {
        true => reply(stream, "429 Too Many Requests\r\nretry-after: 7", &"Rate limit reached"),
        false => reply(stream, &moved, &""),
    });
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    for (text, status, header) in [("Hi", 307, "location"), ("again", 429, "retry-after")] {
        let mut chat = Chat::default();
        chat.ask(text);
        let reply = client().post(format!("{}{CHAT}", proxy.url)).send(chat.body()).unwrap();
        assert_eq!((reply.status().as_u16(), upstream.heard().len()), (status, 1));
        assert!(reply.headers().contains_key(header));
    }
    assert!(elsewhere.heard().is_empty());
}

#[test]
fn a_stream_comes_through_as_it_comes_and_ends_when_the_client_hangs_up() {
    const FIRST: &str = r#"data: {"choices":[{"delta":{"content":"First"}}]}"#;
    let (workdir, (tell, told)) = (Workdir::new(), mpsc::channel());
    let upstream = Upstream::start(move |heard, stream| {
        if heard.body.contains("stream") {
            open_stream(stream, &format!("{FIRST}\n\n"));
        }
        tell.send("waiting").unwrap();
        let _ = stream.read(&mut [0]);
        tell.send("ended").unwrap();
    });
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    for field in [r#""stream":true,"#, ""] {
        let body = format!(r#"{{{field}"messages":[{{"role":"user","content":"Hi"}}]}}"#);
        let mut socket = TcpStream::connect(proxy.url.split('/').nth(2).unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(socket, "POST /v1{CHAT} HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        assert_eq!(told.recv_timeout(PATIENCE), Ok("waiting"));
        assert!(
            field.is_empty() || BufReader::new(&socket).lines().any(|line| line.unwrap() == FIRST)
        );
        drop(socket);
        assert_eq!(told.recv_timeout(PATIENCE), Ok("ended"));
    }
}

#[test]
fn bad_usage_names_its_remedy() {
    let workdir = Workdir::new().with("state/limits/none", "");
    for (words, remedy) in [
        ("proxy --upstream localhost:8080", "write a base URL"),
        ("proxy --upstream http://127.0.0.1:9/v1 --dir burst.toml", "choose another --dir"),
        ("export --dir nowhere", "give the --dir"),
        ("export --dir state ../burst", "leave it out for a list"),
    ] {
        let ended = workdir.run(words);
        assert_eq!((ended.status, &*ended.out), (2, ""), "{words}");
        assert_has(&ended.err, remedy);
    }
}

#[test]
fn a_reference_to_a_stored_item_stays_unless_its_call_goes() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    let stored = |id: String| json!({ "type": "item_reference", "id": id });
    let mut input = Vec::new();
    for n in 0..40 {
        let id = format!("call_{n}.");
        input.extend([
            json!({ "role": "user", "content": paste("a-1", 100) }),
            stored(format!("rs_{n}.")),
            json!({ "type": "function_call", "call_id": id, "name": "f", "arguments": "{}" }),
            json!({ "type": "function_call_output", "call_id": id, "output": "Done." }),
            stored(format!("msg_{n}.")),
        ]);
    }
    input.push(json!({ "role": "user", "content": "And?" }));
    assert_eq!(post(&proxy.url, "/responses", &json!({ "input": input }).to_string()).0, 200);
    let sent = upstream.heard().pop().unwrap().body;
    let kept = |name| (0..40).filter(|n| sent.contains(&format!("\"{name}_{n}.\""))).collect();
    let [replies, reasoning, calls]: [Vec<_>; 3] = ["msg", "rs", "call"].map(kept);
    assert!(replies.len() == 40 && reasoning == calls && calls.len() < 40, "{sent}");

    // With a call on the server, nothing is known to be safe.
    input[2] = stored("fc_0".into());
    let body = json!({ "input": input }).to_string();
    assert_eq!(post(&proxy.url, "/responses", &body).0, 400);
    assert_eq!(upstream.heard().pop().unwrap().body, body);
}
