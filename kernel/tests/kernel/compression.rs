use overbrim_kernel::{
    Accuracy, CompressError, Compressed, Depth, ExportForm, Kernel, Kind, Outcome, Refusal,
    Summary, Tags,
};

use crate::host::{Host, text};

fn compress(
    host: &mut Host,
    start: &str,
    end: &str,
    chars: usize,
) -> Result<Compressed, CompressError> {
    let summary = Summary::new(start, end, "s".repeat(chars));
    host.with(|kernel, state, conversation| kernel.compress(state, conversation, &summary))
}

fn ids(host: &mut Host) -> String {
    let request = host.send();
    let ids = request.messages.iter().map(|message| message.id().trim_start_matches("overbrim:"));
    ids.filter(|&id| id != "nudge").collect::<Vec<_>>().join(" ")
}

/// Twelve messages of about 3,000 tokens, of which the last five are protected.
fn chat() -> Host {
    let mut host = Host::new(100_000, "");
    host.chat(6, 3_000);
    host
}

#[test]
fn a_summary_takes_the_place_of_its_range_and_reports_the_true_saving() {
    let mut host = chat();
    let before = host.send().tokens;
    let mut summary = Summary::new("M3", "m00001", format!(" {} ", "s".repeat(50)));
    summary.topic = Some("The\nstart".into());
    let block = host
        .with(|kernel, state, conversation| kernel.compress(state, conversation, &summary))
        .unwrap();
    assert_eq!((block.tier, block.covered), (1, vec!["0".into(), "1".into(), "2".into()]));
    let request = host.send();
    assert_eq!(request.tokens, before - block.saved);
    assert_eq!(
        request.messages[0].text().as_str(),
        format!("[Compressed conversation section] b1 — Thestart\n{}", "s".repeat(50))
    );
}

#[test]
fn a_bad_summary_changes_nothing_and_the_third_is_final() {
    let faults = [
        ("m1", "m13", 60, CompressError::UnknownRef("m13".into())),
        ("b1", "m2", 60, CompressError::UnknownRef("b1".into())),
        ("m1", "m2", 49, CompressError::BadLength(50, 20_000)),
        ("m1", "m2", 20_001, CompressError::BadLength(50, 20_000)),
        ("m1", "m2", 6_000, CompressError::NoSaving),
        ("m1", "m1", 60, CompressError::TooLittle),
        ("m7", "m12", 60, CompressError::TooLittle),
    ];
    for (start, end, chars, error) in faults {
        let mut host = chat();
        let errors = [(); 3].map(|()| compress(&mut host, start, end, chars).unwrap_err());
        assert_eq!(errors, [error.clone(), error, CompressError::Final]);
        assert_eq!(compress(&mut host, "m1", "m2", 60), Err(CompressError::Final));
        assert_eq!(host.send().messages, host.history);
        assert!(compress(host.user(10), "m1", "m2", 60).is_ok(), "the next turn starts afresh");
    }
}

#[test]
fn a_range_widens_to_whole_batches_and_leaves_protected_tools() {
    let mut host = Host::new(100_000, "protected_tools = ['skill']");
    host.user(6_000)
        .tool("skill", 100)
        .say(Kind::Reasoning(None), "Hm.")
        .say(Kind::Assistant, "Next.")
        .tool("grep", 6_000)
        .chat(3, 2_000);
    compress(&mut host, "m1", "m2", 60).unwrap();
    assert_eq!(ids(&mut host), "b1 1 2 3 4 5 6 7 8 9 10 11 12");
    compress(&mut host, "m6", "m6", 60).unwrap();
    assert_eq!(ids(&mut host), "b1 1 2 b2 7 8 9 10 11 12");
}

#[test]
fn tiers_rise_to_three_and_open_one_level_or_all() {
    let mut host = chat();
    compress(&mut host, "m1", "m2", 900).unwrap();
    compress(&mut host, "m3", "m5", 900).unwrap();
    let tiers = [("b1", "b2", 800), ("b3", "b3", 700), ("b4", "b4", 600)]
        .map(|(start, end, chars)| compress(&mut host, start, end, chars).unwrap().tier);
    assert_eq!(tiers, [2, 3, 3]);
    let mut open = |name: &str, depth| {
        host.with(|kernel, state, conversation| {
            kernel.decompress(state, conversation, name.parse().unwrap(), depth)
        })
    };
    let headings = |content: Option<String>| {
        content
            .unwrap()
            .lines()
            .filter_map(|line| line.strip_prefix("## "))
            .collect::<Vec<_>>()
            .join(", ")
    };
    assert_eq!(headings(open("b3", Depth::OneLevel)), "b1 summary, b2 summary");
    assert_eq!(
        headings(open("b3", Depth::Full)),
        "m00001 user, m00002 assistant, m00003 user, m00004 assistant, m00005 user"
    );
    assert_eq!(open("b6", Depth::Full), None);
}

#[test]
fn a_folded_export_shows_summaries_and_a_full_one_originals() {
    let mut host = chat();
    compress(&mut host, "m1", "m3", 60).unwrap();
    let [full, folded] = [ExportForm::Full, ExportForm::Folded].map(|form| {
        host.with(|kernel, state, conversation| kernel.export(state, conversation, form))
    });
    let shows = |markdown: &str| [markdown.contains(&text(3_000)), markdown.contains(&text(3_002))];
    assert_eq!(
        (shows(full.markdown()), full.markdown().matches("## b1").count()),
        ([true, true], 0)
    );
    assert_eq!(
        (shows(folded.markdown()), folded.markdown().matches("## b1").count()),
        ([false, true], 1)
    );
}

#[test]
fn full_compression_exports_first_and_cites_the_export() {
    let mut host = chat();
    let Outcome::Send(request) = host.ask(Kernel::summary_request) else { panic!() };
    assert!(request.messages[12].text().starts_with("[Summarise"));
    let block = host
        .with(|kernel, state, conversation| {
            kernel.compress_all(state, conversation, &"s".repeat(60))
        })
        .unwrap();
    assert_eq!((block.tier, ids(&mut host)), (2, "b1 7 8 9 10 11".into()));
    assert!(
        host.send().messages[0]
            .text()
            .starts_with("[Compressed conversation section] b1 — full text in 0.md\n")
    );
}

#[test]
fn nudges_come_with_growth_and_then_ever_more_seldom_under_pressure() {
    let mut host = Host::new(200_000, "");
    host.tags = Tags::Text;
    let nudged: Vec<usize> =
        (1..=90).filter(|_| host.user(2_000 - 12).send().nudge.is_some()).collect();
    // 50,000 outside the last five at 30, then each 22,500, then from 75% three times and at doublings.
    assert_eq!(nudged, [30, 42, 54, 66, 75, 76, 77, 78, 82, 90]);
}

#[test]
fn every_range_that_a_nudge_offers_is_accepted() {
    let mut host = Host::new(40_000, "protected_tools = ['skill']");
    host.user(3_000)
        .tool("skill", 10)
        .user(3_000)
        .tool("skill", 10)
        .user(6_000)
        .tool("skill", 10)
        .user(100)
        .tool("skill", 10)
        .chat(3, 3_000);
    let ranges = host.send().nudge.unwrap().ranges;
    assert_eq!(
        ranges
            .iter()
            .map(|range| (range.start_id.as_str(), range.end_id.as_str(), range.tokens))
            .collect::<Vec<_>>(),
        [("0", "3", 6_008), ("6", "12", 9_112)]
    );
    for range in ranges {
        compress(&mut host, &range.start, &range.end, 60).unwrap();
    }
}

#[test]
fn with_no_range_left_the_first_rejection_is_final() {
    assert_eq!(
        compress(Host::new(100_000, "").chat(2, 3_000), "m1", "m2", 60),
        Err(CompressError::Final)
    );
}

#[test]
fn summaries_that_pile_up_are_offered_for_the_next_tier() {
    let mut host = Host::new(32_000, "");
    host.chat(6, 3_000);
    compress(&mut host, "m1", "m3", 5_000).unwrap();
    compress(&mut host, "m4", "m7", 5_000).unwrap();
    let nudge = host.send().nudge.unwrap();
    assert_eq!(
        (nudge.tier, nudge.ranges[0].start.as_str(), nudge.ranges[0].end.as_str()),
        (2, "b1", "b2")
    );
}

#[test]
fn under_a_rough_meter_a_summary_must_have_fewer_bytes_too() {
    for (accuracy, is_taken) in [(Accuracy::Close, true), (Accuracy::Rough, false)] {
        let mut host = Host::metered(accuracy, 100_000, "");
        let summary = Summary::new("m1", "m2", "長".repeat(3_000));
        let taken = host
            .chat(6, 3_000)
            .with(|kernel, state, conversation| kernel.compress(state, conversation, &summary));
        assert_eq!(taken.is_ok(), is_taken, "{accuracy:?}");
    }
}

#[test]
fn a_range_may_run_from_a_block_to_a_message() {
    let mut host = chat();
    compress(&mut host, "m1", "m2", 900).unwrap();
    assert_eq!(compress(&mut host, "b1", "m3", 60).unwrap().tier, 2);
    assert_eq!(ids(&mut host), "b2 3 4 5 6 7 8 9 10 11");
}

#[test]
fn a_summary_request_that_cannot_fit_or_be_saved_is_refused() {
    // The history fits, but not with the instruction.
    let mut host = Host::new(10_000, "base = 'legacy'");
    let outcome = host.user(9_000).user(950).ask(Kernel::summary_request);
    assert!(matches!(outcome, Outcome::Refuse(Refusal::NoRungLeft { .. })), "{outcome:?}");

    host.kernel = Host::new(0, "").kernel;
    let Outcome::Send(request) = host.ask(Kernel::summary_request) else { panic!() };
    assert!(request.tokens <= 10_000, "{}", request.tokens);

    let outcome = chat().with(|kernel, state, conversation| {
        kernel.summary_request(state, &conversation.with_export_failure("disk full"))
    });
    assert!(matches!(outcome, Outcome::Refuse(Refusal::ExportFailed { .. })), "{outcome:?}");
}

#[test]
fn a_handoff_keeps_the_newest_summaries_until_half_the_room_is_used() {
    let mut host = Host::new(100_000, "deep_cut = false\nlast_resort = false");
    host.chat(7, 12_000);
    for (start, end) in [("m1", "m2"), ("m3", "m4"), ("m5", "m6"), ("m7", "m8")] {
        compress(&mut host, start, end, 19_000).unwrap();
    }
    assert_eq!(ids(host.user(10)), "b5 b2 b3 b4 14");
}

#[test]
fn a_new_result_is_not_summarised_before_the_model_has_answered_it() {
    let mut host = Host::new(100_000, "recent_messages = 0\nrecent_tokens = 0");
    host.user(10).tool("bash", 6_000).tool("bash", 6_001).summarise("1", "4", "Two commands");
    assert_eq!(host.send().messages[2..], host.history[3..]);
}

#[test]
fn a_range_that_would_not_shrink_is_not_offered_until_it_has_doubled() {
    let mut host = Host::new(100_000, "recent_tokens = 0\nrecent_messages = 1");
    host.say(Kind::System, text(70_000)).user(10).chat(3, 1_000).user(10);
    let range = host.send().nudge.unwrap().ranges.remove(0);
    let summary = Summary::new(range.start, range.end, text(9_000));
    host.with(|kernel, state, history| kernel.compress(state, history, &summary)).unwrap_err();
    assert_eq!(host.chat(1, 1_000).user(10).send().nudge, None);
    assert!(host.chat(3, 1_000).user(10).send().nudge.is_some());
}

#[test]
fn an_opening_message_in_the_range_stays_and_its_edit_undoes_the_summary() {
    let mut host = Host::new(100_000, "keep_opening = 0.2");
    host.chat(6, 3_000);
    assert_eq!(compress(&mut host, "m00001", "m00002", 50).unwrap().covered, ["1"]);
    assert!(ids(&mut host).starts_with("0 b1 2"));
    host.history[0] = host.history[0].clone().with_text("Edited.");
    assert!(ids(&mut host).starts_with("0 1 2"));
}

#[test]
fn a_recent_message_in_the_range_stays_and_its_edit_undoes_the_summary() {
    let mut host = Host::new(100_000, "");
    host.chat(6, 3_000);
    let covered = compress(&mut host, "m00001", "m00011", 50).unwrap().covered;
    assert!(!covered.contains(&"10".into()), "{covered:?}");
    host.history[11] = host.history[11].clone().with_text("Edited, past the range.");
    assert!(ids(&mut host).contains("b1"));
    host.history[10] = host.history[10].clone().with_text("Edited.");
    assert!(!ids(&mut host).contains("b1"));
}
