use crate::*;

fn text(reply: &Value) -> &str {
    let places = [
        "/choices/0/message/content",
        "/output/0/content/0/text",
        "/content/0/text",
        "/candidates/0/content/parts/0/text",
    ];
    first_of(reply, &places).as_str().unwrap_or_default()
}

fn stop(reply: &Value) -> &Value {
    let places = [
        "/choices/0/finish_reason",
        "/incomplete_details/reason",
        "/stop_reason",
        "/candidates/0/finishReason",
    ];
    first_of(reply, &places)
}

const FOR_LENGTH: [&str; 4] = ["length", "max_output_tokens", "max_tokens", "MAX_TOKENS"];

#[test]
fn a_reply_stops_at_the_output_that_was_asked_for() {
    let server = Server::shared();
    // Responses takes no limit under 16, so the reply is made longer by a schema.
    let fields = (0..9).map(|n| (format!("field_{n}"), json!({ "type": "string" })));
    let properties = Value::from_iter(fields);
    let required = Vec::from_iter(properties.as_object().unwrap().keys());
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let limits = json!({
        "max_tokens": 2, "generationConfig": { "maxOutputTokens": 2 }, "max_output_tokens": 16,
        "text": { "format": { "type": "json_schema", "name": "many", "schema": schema } },
    });
    for (path, reason) in WIRES.into_iter().zip(FOR_LENGTH) {
        let reply = server.answer(path, &asking(path, "Hello", limits.clone()));
        assert_eq!(stop(&reply), reason);
        match path {
            RESPONSES => assert_eq!(reply["usage"]["output_tokens"], 16),
            _ => assert_eq!(text(&reply), "I read"),
        }
    }
}

#[test]
fn anthropic_stops_at_a_full_window_or_a_sequence() {
    let server = Server::shared();
    let reply = server.answer(MESSAGES, &sized(MESSAGES, 998, json!({})));
    assert_eq!((text(&reply), stop(&reply)), ("I read", &json!("model_context_window_exceeded")));
    let reply =
        server.answer(MESSAGES, &sized(MESSAGES, 9, json!({ "stop_sequences": [".", " 9"] })));
    assert_eq!((text(&reply), &reply["stop_sequence"]), ("I read", &json!(" 9")));
}

#[test]
fn an_overflow_can_be_an_empty_reply_that_stops_for_length() {
    let server = Server::start("--overflow length-stop");
    for (path, reason) in WIRES.into_iter().zip(FOR_LENGTH) {
        let reply = server.answer(path, &sized(path, 2_000, json!({})));
        assert_eq!(
            (text(&reply), stop(&reply), input_tokens(&reply)),
            ("", &json!(reason), &json!(2_000))
        );
    }
    let (_, stream) =
        server.send(RESPONSES, &sized(RESPONSES, 2_000, json!({ "stream": true })).to_string());
    assert!(stream.contains("event: response.incomplete"));
}

#[test]
fn a_responses_stream_overflows_after_its_200() {
    let request = sized(RESPONSES, 2_000, json!({ "stream": true }));
    let (status, stream) = Server::shared().send(RESPONSES, &request.to_string());
    let events: Vec<_> = stream.lines().filter_map(|line| line.strip_prefix("event: ")).collect();
    assert_eq!((status, &events[2..]), (200, &["error", "response.failed"][..]));
}

#[test]
fn structured_output_fits_its_schema() {
    let server = Server::shared();
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let dialect = json!({ "type": "OBJECT", "properties": { "n": { "type": "INTEGER" } }, "required": ["n"] });
    let format = json!({ "format": { "type": "json_schema", "schema": schema } });
    for (path, fields) in WIRES.into_iter().zip([
        json!({ "response_format": { "type": "json_schema", "json_schema": { "schema": schema } } }),
        json!({ "text": format }),
        json!({ "output_config": format }),
        json!({ "generationConfig": { "responseMimeType": "application/json", "responseSchema": dialect } }),
    ]) {
        let reply = server.answer(path, &asking(path, "Hello", fields));
        assert_eq!(text(&reply), r#"{"n":1}"#);
        assert!(input_tokens(&reply).as_u64() > Some(7), "the schema is input too");
    }
}
