//! What holds for any conversation.

use overbrim_kernel::{
    CompressError, Kernel, Kind, Message, Outcome, Refusal, Remedy, Request, Rung, Summary, Tags,
    Tool,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::host::{Host, cuts};

fn any_text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "\\PC{1,12}",
        Just("👩‍👩‍👧 \"\\\n```".to_owned()),
        Just(overbrim_kernel::CAP_MARKER.to_owned())
    ];
    (piece, prop_oneof![1..10_usize, 1..900_usize]).prop_map(|(piece, times)| piece.repeat(times))
}

/// A budget, and turns of a user text, tool arguments, a result and a reply.
fn conversation() -> impl Strategy<Value = (u64, Vec<[String; 4]>)> {
    (1_000..30_000_u64, prop::collection::vec(prop::array::uniform4(any_text()), 1..8))
}

/// Calls `check` on the host before each request.
fn play(budget: u64, turns: &[[String; 4]], mut check: impl FnMut(&mut Host)) -> Host {
    let mut host = Host::new(budget, "");
    host.tags = Tags::All;
    host.say(Kind::System, "Be brief.");
    for (number, [user, arguments, result, reply]) in turns.iter().enumerate() {
        let tool = Tool::new("bash", number.to_string());
        check(host.say(Kind::User, user.as_str()));
        host.say(
            Kind::ToolCall(tool.clone()),
            serde_json::json!({ "command": arguments }).to_string(),
        );
        check(host.say(Kind::ToolResult(tool), result.as_str()));
        host.say(Kind::Assistant, reply.as_str());
    }
    host
}

/// The request, or `None` where the user's message alone is too large. Any other outcome fails.
fn request_if_it_can_fit(host: &mut Host, budget: u64) -> Option<Request> {
    let can_fit = last_prompt(host).text().chars().count() as u64 + 150 < budget;
    match host.ask(Kernel::turn) {
        Outcome::Send(request) => {
            assert!(request.tokens <= budget || !can_fit);
            Some(request)
        }
        Outcome::Refuse(Refusal::CannotFit { .. }) if !can_fit => None,
        other => panic!("{other:?}"),
    }
}

fn last_prompt(host: &Host) -> &Message {
    host.history.iter().rfind(|message| *message.kind() == Kind::User).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_request_fits_and_holds_the_users_words_or_is_refused_truly((budget, turns) in conversation()) {
        play(budget, &turns, |host| {
            let Some(request) = request_if_it_can_fit(host, budget) else { return };
            let (user, chars) = (last_prompt(host), request.messages.iter().map(|message| message.text().chars().count() as u64));
            assert!(chars.sum::<u64>() <= request.tokens);
            assert!(request.messages.iter().any(|sent| sent.id() == user.id() && sent.text() == user.text()));
        });
    }

    #[test]
    fn every_cut_saves_tokens_and_text_is_exported_first((budget, turns) in conversation()) {
        play(budget, &turns, |host| {
            let Some(request) = request_if_it_can_fit(host, budget) else { return };
            for cut in cuts(&request) {
                let original = host.history[cut.id.parse::<usize>().unwrap()].text().as_str();
                assert!(cut.after < cut.before);
                assert!(cut.rung < Rung::LastResort || host.exports.iter().any(|export| export.contains(original)));
            }
        });
    }

    #[test]
    fn a_stored_state_gives_the_same_request_and_so_does_asking_again((budget, turns) in conversation()) {
        play(budget, &turns, |host| {
            let without_nudge = |request: Request| Vec::from_iter(request.messages.into_iter().filter(|sent| sent.id() != "overbrim:nudge"));
            let first = request_if_it_can_fit(host, budget).map(without_nudge);
            host.restart();
            assert_eq!(first, request_if_it_can_fit(host, budget).map(without_nudge));
        });
    }

    #[test]
    fn rejections_end_in_a_request_that_fits_or_a_true_refusal((budget, turns) in conversation(), body in prop::sample::select(&["", "The input is too long.", "The maximum context length is {} tokens."][..])) {
        play(4 * budget, &turns, |host| {
            let can_fit = last_prompt(host).text().chars().count() as u64 + 200 < budget;
            for _ in 0..16 {
                let request = match host.ask(Kernel::turn) {
                    Outcome::Send(request) => request,
                    Outcome::Refuse(Refusal::CannotFit { .. }) if !can_fit => return,
                    other => panic!("{other:?}"),
                };
                if request.tokens + request.max_output <= budget + 1_000 {
                    host.kernel.accepted(&mut host.state, None);
                    return;
                }
                let body = body.replace("{}", &(budget + 1_000).to_string());
                if host.kernel.rejected(&mut host.state, 400, &body) == Remedy::Stop {
                    return assert!(!can_fit);
                }
            }
            panic!("it did not converge");
        });
    }

    #[test]
    fn nothing_undone_or_edited_away_is_sent((budget, turns) in conversation(), at: prop::sample::Index, rewinds: bool) {
        let marked: Vec<_> = turns.into_iter().enumerate().map(|(turn, texts)| texts.map(|text| format!("<turn {turn}>{text}"))).collect();
        let mut host = play(budget, &marked, |host| {
            let Some(Request { nudge: Some(nudge), messages, .. }) = request_if_it_can_fit(host, budget) else { return };
            let range = &nudge.ranges[0];
            let place = |id: &str| messages.iter().position(|message| message.id() == id).unwrap();
            let shown = messages[place(&range.start_id)..=place(&range.end_id)].iter().map(|message| format!("{:.8}", message.text()));
            let summary = Summary::new(&range.start, &range.end, format!("{:.<50}", shown.collect::<String>()));
            let taken = host.with(|kernel, state, all| kernel.compress(state, all, &summary));
            assert!(matches!(taken, Ok(_) | Err(CompressError::NoSaving)), "{taken:?}");
        });
        let turn = at.index(marked.len());
        let start = 1 + 4 * turn;
        match rewinds {
            true => host.history.truncate(start),
            false => host.history[start..start + 4].iter_mut().for_each(|old| *old = old.clone().with_text("{}")),
        }
        let stale = format!("<turn {turn}>");
        prop_assert!(!host.user(10).says(&stale));
    }

    #[test]
    fn pages_are_under_the_cap_and_add_up_to_the_text(text in any_text(), cap in 1..500_usize) {
        let host = Host::new(10_000, &format!("cap = {cap}"));
        let (mut read, mut next) = (String::new(), Some(0));
        while let Some(offset) = next {
            let page = host.kernel.page(&host.state, &host.model, &text, offset);
            prop_assert!((1..=cap).contains(&page.text.chars().count()));
            read += page.text;
            next = page.next;
        }
        prop_assert_eq!(read, text);
    }
}
