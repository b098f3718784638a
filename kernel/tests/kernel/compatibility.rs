//! What a release stored must open whole in every later one. Never edit the files in `v1/` or `v2/`.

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

#[derive(serde::Deserialize)]
struct Frozen {
    history: Vec<Message>,
    state: State,
    request: Vec<Message>,
}

#[test]
fn an_earlier_state_gives_the_request_that_it_gave_then() {
    let stored = [
        (include_str!("v1/state.json"), include_str!("v1/policy.toml")),
        (include_str!("v2/state.json"), "keep_chars = 100\nnudge_repeats = 0"),
    ];
    for (frozen, policy) in stored {
        let Frozen { history, state, request } = serde_json::from_str(frozen).unwrap();
        let mut host = Host { history, state, ..Host::new(9_000, policy) };
        assert_eq!(host.send().messages, request);
        host.restart();
        assert_eq!(host.send().messages, request);
        assert_eq!(serde_json::to_value(&host.state).unwrap()["version"], 3);
    }
}

#[test]
fn what_an_earlier_state_cut_can_be_read_back() {
    let Frozen { history, state, .. } =
        serde_json::from_str(include_str!("v2/state.json")).unwrap();
    let mut host = Host { history, state, ..Host::new(9_000, "") };
    for (name, at) in [("0.md", 1), ("b2", 83), ("m00101", 100)] {
        let page = host.with(|kernel, state, history| kernel.read(state, history, name, 0));
        assert!(page.unwrap().text.contains(&host.history[at].text()[..2]), "{name}");
    }
}

#[test]
fn a_later_or_damaged_state_is_refused_with_a_remedy() {
    let frozen: serde_json::Value = serde_json::from_str(include_str!("v1/state.json")).unwrap();
    let damages = [
        ("version", 4.into(), "upgrade"),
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
