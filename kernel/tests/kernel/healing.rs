use overbrim_kernel::{
    Accuracy, Kernel, Kind, Message, Outcome, Output, Receipt, Refusal, Rejection, Remedy, Usage,
};

use crate::host::{Host, text};

pub const NO_WINDOW: &str = "Your input exceeds the context window of this model.";

pub fn reject(host: &mut Host, status: u16, body: &str) -> Remedy {
    host.request();
    host.kernel.rejected(&mut host.state, status, body)
}

pub fn accept(host: &mut Host, tokens: u64) -> Receipt {
    host.request();
    host.kernel.accepted(&mut host.state, Some(Usage::total(tokens)))
}

/// 50,000 tokens in a budget of 100,000.
fn half_full(accuracy: Accuracy) -> Host {
    let mut host = Host::metered(accuracy, 100_000, "nudge_repeats = 0");
    host.user(49_000 - 8).user(1_000 - 4);
    host
}

#[test]
fn usage_reads_each_providers_object() {
    let objects = [
        (r#"{"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 800}}"#, Some(900)),
        (
            r#"{"input_tokens": 100, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 100}"#,
            Some(900),
        ),
        (r#"{"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}"#, Some(900)),
        (
            r#"{"prompt_tokens": 800, "cache_read_input_tokens": 100, "completion_tokens": 5, "total_tokens": 905}"#,
            Some(900),
        ),
        (
            r#"{"prompt_tokens": 900, "prompt_tokens_details": null, "total_tokens": 950}"#,
            Some(900),
        ),
        (r#"{"promptTokenCount": 900}"#, Some(900)),
        (r#"{"prompt_tokens": 0}"#, None),
        ("{}", None),
    ];
    for (object, input) in objects {
        assert_eq!(serde_json::from_str::<Usage>(object).unwrap().input(), input, "{object}");
    }
}

#[test]
fn each_kind_of_error_has_its_remedy() {
    let remedies = [
        (429, "Too many tokens per minute", Remedy::Wait),
        (503, "Overloaded", Remedy::Wait),
        (401, "Invalid API key", Remedy::Stop),
        (400, "messages.1: tool_result block has no matching tool_use", Remedy::Stop),
        (200, r#"{"type":"error","error":{"type":"authentication_error"}}"#, Remedy::Stop),
        (503, "Upstream said: invalid API key", Remedy::Stop),
        (429, "Unauthorized", Remedy::Stop),
        (429, "Tokens per minute: Limit 30000, Requested 51000", Remedy::Retry),
        (400, NO_WINDOW, Remedy::Retry),
    ];
    for (status, body, remedy) in remedies {
        let mut host = half_full(Accuracy::Exact);
        assert_eq!(reject(&mut host, status, body), remedy, "{body}");
        assert_eq!(host.request().tokens < 50_000, remedy == Remedy::Retry, "{body}");
    }
}

#[test]
fn an_output_limit_lowers_only_the_output() {
    for (body, output) in [
        ("max_tokens: 1000 > 600, which is the maximum allowed number of output tokens", 600),
        ("max_tokens is too large", 800),
    ] {
        let mut host = half_full(Accuracy::Exact);
        assert_eq!(reject(&mut host, 400, body), Remedy::Retry);
        let request = host.request();
        assert_eq!((request.max_output, request.tokens), (output, 50_000));
    }
}

#[test]
fn a_message_that_the_provider_refused_alone_is_refused_once() {
    let mut host = Host::metered(Accuracy::Close, 100_000, "");
    reject(host.user(9_000), 400, "prompt is too long: 9100 tokens > 8000 maximum");
    let outcome = host.ask(Kernel::turn);
    assert!(
        matches!(outcome, Outcome::Refuse(Refusal::CannotFit { tokens: 9_008, budget: 7_000, .. })),
        "{outcome:?}"
    );
    assert_eq!(host.request().messages, host.history);
}

#[test]
fn a_request_that_no_rung_can_shorten_is_refused_once_it_was_rejected() {
    let mut host = Host::new(10_000, "base = 'legacy'");
    reject(host.user(8_000).user(5_000), 400, "prompt is too long: 13012 tokens > 11000 maximum");
    let outcome = host.ask(Kernel::turn);
    assert!(
        matches!(
            outcome,
            Outcome::Refuse(Refusal::NoRungLeft { tokens: 13_012, budget: 10_000, .. })
        ),
        "{outcome:?}"
    );
}

#[test]
fn a_limit_on_one_image_does_not_bind_later_requests() {
    for (subject, is_remembered) in [("image", false), ("request with an image", true)] {
        let mut host = Host::new(100_000, "");
        host.user(30_000).user(10).request();
        reject(
            &mut host,
            400,
            &format!("{subject} exceeds the maximum: 30000 bytes > 20000 bytes"),
        );
        host.send();
        assert_eq!(host.user(10).request().budget.bytes.is_some(), is_remembered, "{subject}");
    }
}

#[test]
fn under_a_byte_limit_the_next_request_has_fewer_bytes() {
    let mut host = half_full(Accuracy::Exact);
    assert_eq!(
        reject(&mut host, 413, "Request body too large: the limit is 20000 bytes."),
        Remedy::Retry
    );
    let bytes: usize = host.request().messages.iter().map(|message| message.text().len()).sum();
    assert!((15_000..20_000).contains(&bytes), "{bytes}");
}

#[test]
fn usage_may_fall_when_a_new_turn_lets_the_provider_strip_reasoning() {
    for (is_new_turn, receipt) in [(true, Receipt::Whole), (false, Receipt::Truncated)] {
        let mut host = Host::new(100_000, "");
        host.user(5_000).say(Kind::Reasoning(None), text(3_000)).tool("bash", 100);
        accept(&mut host, 8_130);
        accept(host.tool("bash", 10), 8_160);
        if is_new_turn {
            host.user(100)
        } else {
            host.tool("bash", 100)
        };
        assert_eq!(accept(&mut host, 5_230), receipt);
    }
}

#[test]
fn a_reply_that_adds_up_input_and_output_sets_a_reserve() {
    let mut host = half_full(Accuracy::Close);
    (host.model.output, host.model.max_output) = (Some(Output::Separate), 20_000);
    reject(&mut host, 400, "Input and output tokens together exceed the context window.");
    assert_eq!(host.request().budget.reserve, 20_000);
}

#[test]
fn usage_is_not_low_for_a_tool_name_that_the_meter_over_reads() {
    let mut host = Host::metered(Accuracy::Close, 100_000, "");
    assert_eq!(accept(host.user(10).tool(&"_".repeat(900), 10), 100), Receipt::Whole);
}

#[test]
fn limits_pass_from_one_conversation_to_another() {
    let (mut first, mut second) = (half_full(Accuracy::Exact), half_full(Accuracy::Exact));
    reject(&mut first, 400, "prompt is too long: 50000 tokens > 40000 maximum");
    let stored = serde_json::to_string(&first.state.limits(&first.model)).unwrap();
    second.state.set_limits(&second.model, serde_json::from_str(&stored).unwrap());
    assert_eq!(second.request().budget.window, 40_000);
}

#[test]
fn a_strict_template_gets_fillers_between_messages_of_one_role() {
    let mut host = Host::new(100_000, "");
    host.say(Kind::Assistant, "Hello.").user(10).user(20).tool("bash", 10).user(30);
    assert_eq!(reject(&mut host, 500, "Conversation roles must alternate"), Remedy::Retry);
    let request = host.send();
    let roles: Vec<_> = request.messages.iter().map(|message| message.kind().label()).collect();
    assert_eq!(roles.join(" "), "user assistant user assistant user call result assistant user");
    let chars: usize = request.messages.iter().map(|message| message.text().len()).sum();
    assert_eq!(request.tokens as usize, chars + 10 * 4 + 2 * "bash".len());
    host.history.clone_from(&request.messages);
    assert_eq!(host.send().messages, request.messages);
    assert_eq!(reject(&mut host, 500, "Conversation roles must alternate"), Remedy::Stop);
}

#[test]
fn usage_corrects_the_budget_within_bounds() {
    for (usage, budget) in [(60_000, 83_472), (500_000, 66_666), (49_000, 102_040)] {
        let mut host = half_full(Accuracy::Close);
        accept(&mut host, usage);
        assert_eq!(host.request().budget.tokens, 100_000, "one figure may be a sum");
        accept(&mut host, usage);
        let request = host.request();
        assert_eq!((request.budget.tokens, request.tokens), (budget, 50_000));
    }
}

#[test]
fn a_guess_is_gentle_then_converges_and_then_what_it_cut_comes_back() {
    let mut host = half_full(Accuracy::Exact);
    reject(&mut host, 400, NO_WINDOW);
    assert_eq!(host.request().budget.tokens, 40_000);
    host.kernel.rejected(&mut host.state, 400, NO_WINDOW);
    assert_eq!([(); 9].map(|()| host.send().budget.tokens), [24_000; 9]);
    assert_eq!(host.send().budget.tokens, 24_000, "nothing new has been said");
    assert_eq!(host.user(1).send().messages, host.history);
}

#[test]
fn a_limit_that_is_met_again_is_tried_ever_more_rarely() {
    let mut host = half_full(Accuracy::Exact);
    let lasts = [(); 5].map(|()| {
        assert_eq!(host.request().messages, host.history);
        host.kernel.rejected(&mut host.state, 400, NO_WINDOW);
        host.send();
        (0..1_000).take_while(|_| host.user(1).send().budget.is_guess).count()
    });
    assert_eq!(lasts, [8, 32, 128, 512, 512]);
}

#[test]
fn a_lifted_guess_is_raised_by_a_quarter_before_it_is_gone_back_to() {
    let mut host = Host::metered(Accuracy::Exact, 100_000, "nudge_repeats = 0");
    (0..100).for_each(|_| _ = host.user(500 - 4));
    (0..2).for_each(|_| _ = reject(&mut host, 400, NO_WINDOW));
    let guess = [(); 9].map(|()| host.send().budget.tokens)[8];
    assert_eq!(host.user(1).request().budget.tokens, 100_000);
    let budgets = [(); 2].map(|()| {
        host.kernel.rejected(&mut host.state, 400, NO_WINDOW);
        host.request().budget.tokens
    });
    assert_eq!(budgets, [guess * 5 / 4, guess]);
}

#[test]
fn a_guess_gives_way_to_a_message_that_needs_the_room() {
    let mut host = half_full(Accuracy::Exact);
    reject(&mut host, 400, NO_WINDOW);
    assert_eq!(host.send().budget.tokens, 40_000);
    let request = host.user(45_000).send();
    assert_eq!((request.budget.tokens, request.events.len()), (100_000, 0));
    assert_eq!(host.user(10).send().budget.tokens, 100_000);
}

#[test]
fn an_outage_cuts_nothing_and_its_tries_are_counted_across_restarts() {
    let mut host = half_full(Accuracy::Exact);
    let tries = (1..).find(|number| {
        let request = host.request();
        assert_eq!(request.is_probe, number % 2 == 0);
        assert!(if request.is_probe {
            request.tokens < 50
        } else {
            request.messages == host.history
        });
        host.restart();
        host.kernel.rejected(&mut host.state, 500, "Internal server error") == Remedy::Stop
    });
    assert_eq!(tries, Some(64));
    assert_eq!(host.send().messages, host.history);
}

#[test]
fn size_is_blamed_after_three_probes_have_passed() {
    let length_stop = r#"{"choices": [{"finish_reason": "length"}]}"#;
    for (status, body) in [(502, "Bad Gateway"), (400, ""), (200, length_stop)] {
        let mut host = half_full(Accuracy::Exact);
        for _ in 0..3 {
            assert_eq!(host.request().tokens, 50_000);
            host.kernel.rejected(&mut host.state, status, body);
            assert!(host.request().is_probe);
            assert_eq!(host.kernel.accepted(&mut host.state, None), Receipt::Truncated);
        }
        assert_eq!(host.request().budget.tokens, 40_000, "{body}");
    }
}

#[test]
fn retry_after_means_wait() {
    let mut host = half_full(Accuracy::Exact);
    let wait = Some(std::time::Duration::from_secs(5));
    for _ in 0..9 {
        assert_eq!(host.request().tokens, 50_000);
        let rejection = Rejection::new(502, "").with_retry_after(wait);
        assert_eq!(host.kernel.rejected_with(&mut host.state, rejection), Remedy::Wait);
    }
}

#[test]
fn words_that_a_reply_only_quotes_say_nothing() {
    let said = "the maximum context length is 512 tokens";
    let mut host = half_full(Accuracy::Exact);
    host.say(Kind::User, format!("Why does it say that {said}?"));
    let echo = format!("Invalid value for content: '{said}'");
    assert_eq!(reject(&mut host, 400, &echo), Remedy::Stop);
    assert_eq!(host.request().budget.window, 101_000);

    host.restart();
    let rejection = Rejection::new(400, &echo).with_history(&host.history);
    assert_eq!(host.kernel.rejected_with(&mut host.state, rejection), Remedy::Stop);

    // The user has pasted the very error that now comes, so it is put to the test.
    assert_eq!(reject(host.say(Kind::User, NO_WINDOW), 400, NO_WINDOW), Remedy::Retry);
    assert!(host.request().is_probe);
}

#[test]
fn an_error_that_came_before_is_known_as_a_quotation_once_the_history_has_it() {
    for drops_the_nudge in [false, true] {
        let mut host = half_full(Accuracy::Exact);
        host.history.push(Message::new("overbrim:nudge", Kind::User, "Compress."));
        reject(&mut host, 400, NO_WINDOW);
        assert!(!host.send().is_probe);
        if drops_the_nudge {
            host.history.pop();
        }
        reject(host.say(Kind::User, NO_WINDOW), 400, NO_WINDOW);
        assert!(host.request().is_probe, "{drops_the_nudge}");
    }
}

#[test]
fn an_accepted_request_disproves_a_stated_window() {
    let mut host = Host::metered(Accuracy::Close, 100_000, "");
    reject(host.user(5_000).user(10), 400, "The maximum context length is 4096 tokens.");
    assert_eq!(host.send().budget.window, 4_096);
    host.say(Kind::User, "a word ".repeat(4_000)).send();
    assert_eq!(host.user(10).send().budget.window, 101_000);
}

#[test]
fn cuts_for_a_small_model_do_not_bind_a_large_one() {
    let mut host = Host::new(2_000, "nudge_repeats = 0");
    for _ in 0..30 {
        host.chat(1, 300).user(10).tool("bash", 900).send();
    }
    assert!(host.says("[Fresh context"));
    host.model = overbrim_kernel::Model::new("large", 200_000, 1_000);
    let whole = host.request().messages;
    assert_eq!(whole, host.history);
    // Until the large model has taken it, the cuts are there to go back to.
    host.kernel.rejected(&mut host.state, 401, "Invalid API key");
    host.model = overbrim_kernel::Model::new("model", 3_000, 1_000);
    assert_eq!(host.request().events, []);
}

#[test]
fn low_usage_means_truncation_only_where_usage_has_followed_the_meter() {
    let receipts = |first, then| {
        let mut host = Host::new(100_000, "nudge_repeats = 0");
        accept(host.user(1_000), first);
        [accept(host.user(49_000).user(10), then), accept(host.user(10), then)]
    };
    assert_eq!(receipts(1_000, 10_000), [Receipt::Truncated; 2]);
    assert_eq!(receipts(1_000, 255), [Receipt::Whole; 2], "it could not be a window");
    assert_eq!(receipts(1_000, 1_000), [Receipt::Whole; 2], "it is a constant");
    assert_eq!(receipts(300, 15_000), [Receipt::Whole; 2], "it was low from the start");
}

#[test]
fn a_fall_after_one_figure_that_was_too_high_is_no_truncation() {
    let mut host = Host::new(100_000, "nudge_repeats = 0");
    for usage in [1_000, 2_000, 3_000, 6_000, 5_000] {
        assert_eq!(accept(host.user(1_000), usage), Receipt::Whole, "{usage}");
    }
}

#[test]
fn usage_that_falls_with_the_request_is_to_blame_itself() {
    let mut host = Host::new(100_000, "nudge_repeats = 0");
    accept(host.user(10), 14);
    assert_eq!(accept(host.user(49_000).user(10), 10_000), Receipt::Truncated);
    assert_eq!(accept(&mut host, 7_000), Receipt::Truncated);
    assert_eq!(host.request().messages, host.history);
    assert_eq!(accept(&mut host, 10_000), Receipt::Whole);
}

#[test]
fn truncation_spends_tries_too() {
    let mut host = Host::new(100_000, "nudge_repeats = 0");
    accept(host.user(10), 14);
    host.user(49_000).user(1_000);
    (0..63).for_each(|_| assert_eq!(reject(&mut host, 429, ""), Remedy::Wait));
    assert_eq!(accept(&mut host, 10_000), Receipt::Suspect);
}

#[test]
fn usage_that_is_added_up_over_a_turn_changes_nothing() {
    let mut host = half_full(Accuracy::Close);
    for _ in 0..3 {
        let mut sum = 0;
        for _ in 0..4 {
            sum += host.tool("bash", 100).request().tokens;
            assert_eq!(accept(&mut host, sum), Receipt::Whole);
        }
        assert_eq!(host.user(10).request().budget.tokens, 100_000);
    }
}

#[test]
fn output_is_blamed_only_when_the_input_surely_fitted() {
    for (count, reserve) in [(" Your messages resulted in 50000 tokens.", 20_000), ("", 0)] {
        let mut host = half_full(Accuracy::Close);
        (host.model.output, host.model.max_output) = (Some(Output::Separate), 20_000);
        reject(&mut host, 400, &format!("The maximum context length is 60000 tokens.{count}"));
        assert_eq!(host.request().budget.reserve, reserve);
    }
}

#[test]
fn a_message_alone_is_tried_with_less_output_before_it_is_refused() {
    let mut host = Host::metered(Accuracy::Close, 100_000, "");
    host.model.max_output = 4_000;
    reject(host.user(15_992), 400, NO_WINDOW);
    assert!((1_000..1_100).contains(&host.request().max_output));
    host.kernel.rejected(&mut host.state, 400, NO_WINDOW);
    assert!(matches!(host.ask(Kernel::turn), Outcome::Refuse(Refusal::CannotFit { .. })));
}

#[test]
fn a_limit_on_messages_is_no_window() {
    let bodies = [
        "The conversation exceeds the maximum of 300 messages.",
        "messages may contain at most 300 entries",
        "Invalid 'messages': array too long. Expected an array with maximum length 300, but got 401.",
    ];
    for body in bodies {
        let mut host = Host::new(100_000, "nudge_repeats = 0");
        (0..200).for_each(|_| _ = host.chat(1, 20));
        assert_eq!(reject(host.user(10), 400, body), Remedy::Retry, "{body}");
        let request = host.request();
        assert_eq!((request.budget.tokens, request.budget.messages), (100_000, Some(300)));
        assert!((140..=300).contains(&request.messages.len()), "{}", request.messages.len());
    }
}
