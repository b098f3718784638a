use overbrim_kernel::{
    Accuracy, ContentIds, Event, ExportForm, IdleReason, Image, Kernel, Kind, Message, Outcome,
    Output, Protocol, Refusal, Rung, Tags, Tool,
};

use crate::host::{Host, cuts, text};

fn idle(events: &[Event]) -> Vec<(Rung, IdleReason)> {
    let idle = events
        .iter()
        .filter_map(|event| if let Event::Idle(idle) = event { Some(idle) } else { None });
    idle.map(|idle| (idle.rung, idle.reason)).collect()
}

#[test]
fn the_size_counts_framing_tags_names_images_and_schemas() {
    let mut host = Host::new(100_000, "");
    host.tags = Tags::All;
    host.say(Kind::System, text(10)).user(100).tool("bash", 1_000);
    host.history[1] = host.history[1].clone().with_images(vec![
        Image::new(280, 560, 9),
        Image::new(1, 1, 9),
        Image::new(9_000, 9_000, 9),
    ]);
    let schemas = text(50).into();
    let Outcome::Send(request) = host.with(|kernel, state, conversation| {
        kernel.turn(state, &conversation.with_schemas(&schemas))
    }) else {
        panic!()
    };
    let (texts, framing, tags, names, images) =
        (10 + 100 + 2 + 1_000 + 50, 5 * 4, 3 * 8, 2 * 4, 200 + 85 + 1_600);
    assert_eq!(request.tokens, texts + framing + tags + names + images);
    assert_eq!(request.messages[1].tag().unwrap().tag(), "[m00002]");
}

#[test]
fn the_reserve_follows_the_protocol_unless_it_is_set() {
    let cases = [
        (Protocol::OpenAi, None, 3_000, 3_000),
        (Protocol::OpenAi, None, 9_000, 5_000),
        (Protocol::OpenAi, Some(Output::Separate), 3_000, 0),
        (Protocol::Anthropic, None, 3_000, 0),
        (Protocol::Anthropic, Some(Output::Shared), 3_000, 3_000),
    ];
    for (protocol, output, max_output, reserve) in cases {
        let mut host = Host::new(9_000, "");
        (host.model.protocol, host.model.output, host.model.max_output) =
            (protocol, output, max_output);
        let request = host.user(1_992).request();
        assert_eq!((request.budget.reserve, request.budget.tokens), (reserve, 10_000 - reserve));
        // What is left, less a margin for a meter that reads low.
        assert_eq!(request.max_output, max_output.min(10_000 - 3_000 - 64));
    }
}

#[test]
fn a_result_keeps_both_ends_around_its_marker() {
    let mut host = Host::new(10_000, "cap = 0");
    let request = host.user(10).tool("bash", 9_500).request();
    let original = text(9_500);
    let expected = format!(
        "{}\n\n[truncated for context space] original ~9500 tokens [decompress m00003]\n\n{}",
        &original[..2_000],
        &original[7_500..]
    );
    assert_eq!(request.messages[2].text().as_str(), expected);
}

#[test]
fn the_cap_uses_its_room_and_keeps_images() {
    let mut host = Host::new(130_000, "");
    host.user(10).tool("bash", 50_000);
    host.history[2] = host.history[2].clone().with_images(vec![Image::new(9, 9, 9)]);
    let capped = host.request().messages.remove(2);
    assert!((8_100..=8_192).contains(&capped.text().len()), "{}", capped.text().len());
    assert!(capped.text().contains("\n\n[acp: tool-result truncated, original ~50000 tokens] ["));
    assert_eq!(capped.images().len(), 1);
}

#[test]
fn candidates_are_named_only_when_the_last_resort_would_fire() {
    let mut host = Host::new(30_000, "");
    let candidates = |host: &mut Host| {
        let refs = host.with(|kernel, state, conversation| {
            kernel.find_last_resort_candidates(state, conversation)
        });
        refs.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    host.user(6_000).say(Kind::Assistant, text(9_000)).user(3_000).chat(2, 10).user(5_000);
    assert_eq!(candidates(&mut host), [""; 0]);
    host.say(Kind::Assistant, text(5_500)).user(10);
    assert_eq!(candidates(&mut host), ["m00002", "m00001"]);
    assert_eq!(
        cuts(&host.request()).iter().map(|cut| (cut.rung, cut.id.as_str())).collect::<Vec<_>>(),
        [(Rung::LastResort, "1")]
    );
}

#[test]
fn an_idle_rung_says_why() {
    use IdleReason::{ExportFailed, NoCandidates, Off};
    let mut host = Host::new(10_000, "base = 'legacy'");
    host.user(6_000).chat(3, 10).user(5_000);
    let expected = [
        (Rung::ToolResults, NoCandidates),
        (Rung::LastResort, Off),
        (Rung::DeepCut, Off),
        (Rung::Handoff, Off),
    ];
    assert_eq!(idle(&host.request().events), expected);

    host.kernel = Host::new(0, "").kernel;
    let outcome = host.with(|kernel, state, conversation| {
        kernel.turn(state, &conversation.with_export_failure("disk full"))
    });
    let Outcome::Send(request) = outcome else { panic!() };
    let reasons: Vec<IdleReason> =
        idle(&request.events).into_iter().map(|(_, reason)| reason).collect();
    assert_eq!(reasons, [NoCandidates, ExportFailed, ExportFailed, ExportFailed]);
}

#[test]
fn only_an_exact_count_refuses_without_asking_the_provider() {
    let outcome = Host::new(1_000, "").user(1_001).ask(Kernel::turn);
    assert!(
        matches!(outcome, Outcome::Refuse(Refusal::CannotFit { tokens: 1_009, budget: 1_000, .. })),
        "{outcome:?}"
    );
    assert_eq!(Host::new(1_000, "").user(1_000).request().tokens, 1_008);
    assert_eq!(Host::metered(Accuracy::Close, 1_000, "").user(9_000).request().tokens, 9_008);
}

#[test]
fn a_cut_that_was_rejected_is_undone() {
    let mut host = Host::new(10_000, "");
    assert_eq!(cuts(&host.user(8_000).user(5_000).request()).len(), 1);
    host.kernel.rejected(&mut host.state, 429, "");
    host.model.window = 100_000;
    assert_eq!(host.request().messages, host.history);
}

#[test]
fn an_edited_or_rewound_message_is_sent_whole() {
    let mut host = Host::new(10_000, "");
    host.user(8_000).user(5_000).send();
    host.history.pop();
    assert_eq!(host.send().messages, host.history);
    host.history[0] = Message::new("0", Kind::User, text(7_000));
    assert_eq!(host.user(10).send().messages[0], host.history[0]);
}

#[test]
fn messages_that_share_an_id_are_cut_apart() {
    let mut host = Host::new(10_000, "");
    host.history =
        [9_000, 20, 5_000].map(|chars| Message::new("same", Kind::User, text(chars))).into();
    for request in [host.send(), host.send()] {
        assert!(request.messages[0].text().len() < 5_000);
        assert_eq!(request.messages[1..], host.history[1..]);
    }
}

#[test]
fn an_export_fences_any_text() {
    let mut host = Host::new(10_000, "");
    host.say(Kind::User, "````\n# Not a heading").tool("a`b", 2);
    let export = host
        .with(|kernel, state, conversation| kernel.export(state, conversation, ExportForm::Full));
    let expected = "# Conversation export\n\n## m00001 user\n\n`````text\n````\n# Not a heading\n`````\n\n\
                    ## m00002 call `ab`\n\n```text\n{}\n```\n\n## m00003 result `ab`\n\n```text\n2 \n```\n";
    assert_eq!(export.markdown(), expected);
}

#[test]
fn refs_go_on_past_five_digits() {
    let mut host = Host::new(100_000_000, "");
    host.tags = Tags::Text;
    for _ in 0..100_001 {
        host.say(Kind::User, "Hi.");
    }
    assert_eq!(host.request().messages[100_000].tag().unwrap().to_string(), "m100001");
}

#[test]
fn a_tighter_cut_starts_from_the_original_and_keeps_naming_its_export() {
    let mut host = Host::new(10_000, "");
    host.user(8_000).user(3_000).send();
    let text = host.user(2_500).send().messages[0].text().clone();
    assert_eq!(
        text.matches("[cut for context space, original ~8000 tokens, full text in 0.md]").count(),
        1
    );
    assert!(text.len() < 3_500, "{}", text.len());
}

#[test]
fn arguments_keep_their_keys_unless_their_bulk_is_in_many_small_values() {
    let many = serde_json::json!({ "path": "a", "rows": vec![1_234; 3_000] });
    for (arguments, start) in [
        (serde_json::json!({ "path": "a", "text": text(15_000) }), r#"{"path":"a","text":"15000"#),
        (many, r#"{"truncated":"#),
    ] {
        let (mut host, tool) = (Host::new(10_000, ""), Tool::new("write", "1"));
        host.user(10)
            .say(Kind::ToolCall(tool.clone()), arguments.to_string())
            .say(Kind::ToolResult(tool), "ok");
        let request = host.request();
        assert!(
            request.messages[1].text().starts_with(start),
            "{:.40}",
            request.messages[1].text()
        );
        assert!((7_500..=8_550).contains(&request.tokens), "{}", request.tokens);
    }
}

#[test]
fn the_last_resort_lands_just_above_the_floor() {
    for accuracy in [Accuracy::Exact, Accuracy::Close] {
        let tokens = Host::metered(accuracy, 100_000, "nudge_repeats = 0")
            .user(96_000)
            .chat(3, 10)
            .request()
            .tokens;
        assert!((25_000..25_600).contains(&tokens), "{accuracy:?}: {tokens}");
    }
}

#[test]
fn equal_texts_get_ids_of_their_own_in_every_pass() {
    let ids = || {
        let mut ids = ContentIds::default();
        [Kind::User, Kind::Assistant, Kind::User].map(|kind| ids.next(&kind, &"Yes.".into()))
    };
    let [first, second, third] = ids();
    assert!(first != second && first != third);
    assert_eq!(ids(), [first, second, third]);
}

#[test]
fn the_opening_messages_outlast_every_rung_while_they_are_a_fifth_of_the_budget() {
    for (policy, chars, is_kept) in
        [("base = 'default'", 150, true), ("base = 'default'", 300, false), ("", 150, false)]
    {
        let mut host = Host::new(2_000, policy);
        host.user(chars).user(chars + 1).say(Kind::Assistant, "Yes.");
        for _ in 0..60 {
            host.chat(1, 60).user(10).send();
        }
        let sent = host.send().messages;
        assert_eq!(sent[..2] == host.history[..2], is_kept, "{policy} {chars}");
        assert!(sent.iter().any(|message| message.text().starts_with("[Fresh context")));
    }
}

#[test]
fn every_cut_says_how_to_read_the_rest() {
    let lines: String = (0..400).map(|line| format!("line {line}\n")).collect();
    let cut = |policy| {
        let mut host = Host::new(10_000, policy);
        host.user(10).tool("bash", 1).history.pop();
        let sent = host.say(Kind::ToolResult(Tool::new("bash", "1")), lines.trim_end()).send();
        (sent.messages[2].text().to_string(), host.exports)
    };
    let (with_tools, exports) = cut("");
    assert!(with_tools.contains(" tokens] [decompress m00003]\n") && exports.is_empty());

    let (without, exports) = cut("nudge_repeats = 0");
    assert!(without.contains(" tokens] [full text in 0.md, lines 12-411]\n"), "{without}");
    assert!(exports[0].lines().skip(11).take(400).eq(lines.lines()));
}

#[test]
fn a_cut_that_was_tried_is_made_afresh_for_a_result_that_has_changed() {
    let mut host = Host::new(100_000, "cap = 500");
    host.user(10).tool("bash", 5_000).request();
    host.kernel.rejected(&mut host.state, 429, "Rate limit reached");
    host.history.truncate(1);
    let sent = host.tool("shell", 5_000).request();
    assert_eq!(cuts(&sent).len(), 1);
    assert_eq!(sent.messages[2].kind(), host.history[2].kind());
}

#[test]
fn after_an_export_a_restart_changes_nothing_however_long_its_path_is() {
    let stored = [false, true].map(|restarts| {
        let mut host = Host::new(10_000, "nudge_repeats = 0");
        let Outcome::ExportFirst(export) = host.chat(6, 2_000).user(10).with(Kernel::turn) else {
            panic!("it asks for no export");
        };
        host.state.exported(&export, &"folder/".repeat(30));
        if restarts {
            host.restart();
        }
        host.request();
        serde_json::to_string(&host.state).unwrap()
    });
    assert_eq!(stored[0], stored[1]);
}
