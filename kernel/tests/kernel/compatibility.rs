//! What version 1 stored must open whole in every later release. Never edit the files in `v1/`.

use overbrim_kernel::{Message, Policy, State};

use crate::host::Host;

#[test]
fn a_version_1_policy_keeps_every_value() {
    let source = include_str!("v1/policy.toml");
    let read = toml::Table::try_from(Policy::default().with_toml(source).unwrap()).unwrap();
    for (key, value) in
        source.parse::<toml::Table>().unwrap().into_iter().filter(|(key, _)| key != "version")
    {
        assert_eq!(read[&key], value, "{key}");
    }
}

#[test]
fn a_version_1_state_gives_the_request_that_it_gave_then() {
    #[derive(serde::Deserialize)]
    struct Frozen {
        history: Vec<Message>,
        state: State,
        request: Vec<Message>,
    }
    let Frozen { history, state, request } =
        serde_json::from_str(include_str!("v1/state.json")).unwrap();
    let mut host = Host { history, state, ..Host::new(9_000, include_str!("v1/policy.toml")) };
    let sent = host.request();
    assert_eq!((sent.messages, sent.budget.window), (request, 3_000));
}

#[test]
fn a_later_or_damaged_state_is_refused_with_a_remedy() {
    let frozen: serde_json::Value = serde_json::from_str(include_str!("v1/state.json")).unwrap();
    let damages = [
        ("version", 2.into(), "upgrade"),
        ("exports", serde_json::json!([]), "restore"),
        ("blocks", serde_json::json!([]), "restore"),
    ];
    for (key, value, remedy) in damages {
        let mut state = frozen["state"].clone();
        state[key] = value;
        assert!(
            serde_json::from_value::<State>(state).unwrap_err().to_string().contains(remedy),
            "{key}"
        );
    }
}
