//! The state follows a history that is rewound, edited or compacted.

use overbrim_kernel::{ContentIds, Kind, Message, Tool};

use crate::host::{Host, text};

/// Twelve messages, of which the third and fourth are summarised as "secret".
fn summarised() -> Host {
    let mut host = Host::new(100_000, "");
    host.chat(6, 3_000).summarise("2", "3", "secret");
    host
}

#[test]
fn a_summary_stands_as_long_as_what_it_was_written_from() {
    type Change = fn(&mut Vec<Message>);
    let changes: [(Change, bool); 6] = [
        (|history| history.truncate(8), true),
        (|history| history[0] = history[0].clone().with_text("edited"), true),
        (|history| history.truncate(3), false),
        (|history| history[3] = history[3].clone().with_text("edited"), false),
        (|history| history.insert(3, Message::new("new", Kind::System, "Note.")), false),
        (|history| drop(history.drain(..3)), false),
    ];
    for (number, (change, stands)) in changes.into_iter().enumerate() {
        for restarts in [false, true] {
            let mut host = summarised();
            if restarts {
                host.restart();
            }
            change(&mut host.history);
            assert_eq!(host.says("secret"), stands, "{number}");
            assert!(stands || host.send().messages == host.history, "{number}");
        }
    }
}

#[test]
fn an_id_that_moves_to_a_twin_does_not_keep_a_summary_alive() {
    let mut host = Host::new(100_000, "");
    let name = |host: &mut Host| {
        let mut ids = ContentIds::default();
        for old in &mut host.history {
            *old = Message::new(
                ids.next(old.kind(), old.text()),
                old.kind().clone(),
                old.text().clone(),
            );
        }
    };
    for turn in 0..6 {
        host.say(Kind::User, "Yes.").say(Kind::Assistant, text(6_000 + turn));
    }
    name(&mut host);
    host.summarise("m1", "m2", "secret");
    host.history[0] = host.history[0].clone().with_text("No.");
    name(&mut host);
    assert_eq!(host.send().messages, host.history);
}

#[test]
fn a_full_compression_goes_with_any_message_that_its_writer_saw() {
    let mut host = Host::new(100_000, "");
    let summary = format!("{:.<50}", "secret");
    host.chat(6, 3_000)
        .with(|kernel, state, all| kernel.compress_all(state, all, &summary))
        .unwrap();
    host.history.truncate(10);
    assert!(!host.says("secret"));
}

#[test]
fn undoing_a_paste_undoes_what_was_cut_for_it() {
    let mut host = Host::new(10_000, "nudge_repeats = 0");
    assert!(host.chat(3, 1_000).user(9_800).says("Fresh context"));
    host.history.pop();
    assert_eq!(host.user(10).send().messages, host.history);
}

#[test]
fn a_note_does_not_quote_a_task_that_was_edited_away() {
    let mut host = Host::new(10_000, "");
    host.say(Kind::User, "secret");
    (0..400).for_each(|_| _ = host.user(30));
    assert!(host.says("was:\nsecret"));
    host.history[0] = host.history[0].clone().with_text("plain");
    assert!(host.user(10).says("was:\nplain") && !host.says("secret"));
}

#[test]
fn a_message_with_a_new_signature_or_tool_name_is_sent_as_it_now_is() {
    let mut host = Host::new(10_000, "");
    host.user(10).user(10).user(10).user(10);
    for name in ["first", "second"] {
        let tool = Tool::new(name, "call");
        host.history[1] = Message::new("1", Kind::Reasoning(Some(name.into())), "Look.");
        host.history[2] = Message::new("2", Kind::ToolCall(tool.clone()), "{}");
        host.history[3] = Message::new("3", Kind::ToolResult(tool), "ok");
        assert_eq!(host.send().messages, host.history);
    }
}

#[test]
fn the_state_shrinks_when_the_client_compacts() {
    let mut host = Host::new(10_000, "");
    let bytes = |host: &Host| serde_json::to_string(&host.state).unwrap().len();
    host.say(Kind::System, "Be brief.").chat(200, 300).send();
    let before = bytes(&host);
    host.history.truncate(1);
    assert_eq!(host.user(50).send().messages, host.history);
    assert!(bytes(&host) < before / 20, "{} of {before}", bytes(&host));
}

#[test]
fn only_the_system_text_at_the_start_is_never_cut() {
    let mut host = Host::new(10_000, "");
    let sent = host
        .say(Kind::System, text(5_000))
        .user(10)
        .say(Kind::System, text(6_000))
        .user(10)
        .send()
        .messages;
    assert_eq!(sent[0], host.history[0]);
    assert!(sent[2].text().len() < 4_000);
}

#[test]
fn a_call_and_its_result_go_together_though_the_user_spoke_between_them() {
    let (mut host, tool) = (Host::new(100_000, ""), Tool::new("grep", "1"));
    host.user(6_000)
        .say(Kind::ToolCall(tool.clone()), "{}")
        .user(10)
        .say(Kind::ToolResult(tool), "ok");
    host.chat(4, 3_000).summarise("m1", "m2", "");
    assert!(host.send().messages.iter().all(|message| message.kind().tool().is_none()));
}
