//! A version-1 scenario means the same in every release. Keys may be added, and none changed.

use std::path::Path;

use overbrim::internal::Scenario;
use serde_json::{Value, json};

#[track_caller]
fn assert_holds(read: &Value, frozen: &Value) {
    match frozen {
        Value::Object(keys) => keys.iter().for_each(|(key, value)| assert_holds(&read[key], value)),
        Value::Array(items) => {
            assert_eq!(read.as_array().map(Vec::len), Some(items.len()), "{read}");
            items.iter().enumerate().for_each(|(index, item)| assert_holds(&read[index], item));
        }
        _ => assert_eq!(read, frozen),
    }
}

#[test]
fn every_key_keeps_its_meaning() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/v1/scenario.toml");
    let read = json!(Scenario::load(&file).unwrap());
    let settings = json!({
        "version": 1, "description": "Every key", "seed": 2, "hosts": ["proxy"],
        "provider": {
            "window": 4096, "tokenizer": "cl100k", "output": "separate", "framing": 4,
            "overflow": { "status": 413, "body": "{tokens} > {window}" }, "usage": "none",
            "cache": false, "max_bytes": 90000, "max_output": 99, "images": "bytes",
            "signatures": "prefix", "summary_tokens_per_second": 9,
        },
        "host": {
            "window": 8192, "max_output": 64, "meter": "chars/4", "system": "Be brief.",
            "schemas": "[]\n", "protocol": "anthropic", "output": "shared",
            "compress_after_cut": true, "deadline": 5,
        },
        "model": { "compress": "comply", "greedy": true, "reread": true },
        "policy": { "base": "ladder", "cap": 500 },
        "expect": {
            "outcome": "answered", "reaches": ["cap"], "avoids": ["tier-3"],
            "at_most": { "nudge": 2 },
        },
    });
    let full = json!({
        "restart": "keep-state", "switch": { "window": 2048, "belief": 3000 },
        "full_compression": "uncut", "user": { "kind": "cjk", "window_pct": 12.5 },
        "images": [{ "width": 7, "height": 8, "bytes": 9 }], "faults": ["throttle"],
        "export_fails": true, "compress": true, "decompress": 3,
        "reasoning": { "kind": "prose", "chars": 40 },
        "tools": [{
            "name": "read", "args": "a.txt", "result": { "kind": "hex", "tokens": 9 }, "count": 2,
            "images": [{ "width": 1024, "height": 768, "bytes": 200000 }], "id_chars": 30,
        }],
        "sequential": true, "reply": "Read.", "repeat": 4, "outcome": "failed",
    });
    let bare = json!({
        "user": "Continue.", "reply": "Done.", "repeat": 1, "sequential": false,
        "tools": [{ "name": "bash", "args": "", "result": "ok", "count": 1 }],
    });
    assert_holds(&read, &settings);
    assert_holds(&read["step"], &json!([full, bare]));
}

#[test]
fn every_setting_keeps_its_default() {
    let read = json!(Scenario::parse("provider.window = 4096\n[[step]]", None).unwrap());
    let defaults = json!({
        "version": 1, "seed": 0, "hosts": ["proxy", "extension"],
        "provider": {
            "tokenizer": "o200k", "output": "shared", "overflow": "openai", "framing": 3,
            "usage": "inclusive", "cache": true, "images": "pixels", "signatures": "block",
        },
        "host": { "meter": "estimate", "compress_after_cut": false },
        "model": { "compress": "ignore", "greedy": false, "reread": false },
    });
    assert_holds(&read, &defaults);
}
