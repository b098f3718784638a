//! What a handoff keeps, and reading back what it does not.

use overbrim_kernel::{
    Accuracy, Conversation, Event, Kind, Message, Outcome, Protection, Request, Tool,
};

use crate::host::{Host, text};

fn hands_off(request: &Request) -> bool {
    request.events.iter().any(|event| matches!(event, Event::Handoff(_)))
}

fn read(host: &mut Host, name: &str) -> Option<String> {
    let (mut whole, mut next) = (String::new(), Some(0));
    while let Some(offset) = next {
        let page = host.with(|kernel, state, all| kernel.read(state, all, name, offset))?;
        assert!(page.text.len() <= 1_000);
        (whole, next) = (whole + &page.text, page.next);
    }
    Some(whole)
}

#[test]
fn it_keeps_the_newest_turns_up_to_the_floor_and_quotes_the_task() {
    let mut host = Host::new(10_000, "");
    host.say(Kind::User, "Count to a million.");
    for _ in 0..200 {
        host.say(Kind::Assistant, text(30)).user(30);
    }
    let request = host.send();
    let (note, kept) = request.messages.split_first().unwrap();
    assert!(note.text().ends_with("The user's task was:\nCount to a million."), "{note:?}");
    assert!(note.text().contains(&format!("left out: {}.", 401 - kept.len())));
    assert!(host.history.ends_with(kept));
    assert!((2_500..2_540).contains(&(34 * kept.len() + 4)), "{}", kept.len());
    assert!(read(&mut host, "0.md").unwrap().contains("Count to a million."));
}

#[test]
fn a_note_that_is_handed_back_loses_its_quotation_only_after_a_rejection() {
    let mut host = Host::metered(Accuracy::Close, 10_000, "");
    host.say(Kind::User, "Count to a million.");
    for _ in 0..200 {
        host.say(Kind::Assistant, text(30)).user(30);
    }
    host.history = host.send().messages[..1].to_vec();
    host.history.push(Message::new("long", Kind::User, text(9_950)));
    let quotes = |request: Request| request.messages[0].text().contains("Count to a million.");
    assert!(quotes(host.request()));
    host.kernel.rejected(&mut host.state, 400, "The prompt is too long.");
    assert!(!quotes(host.request()));
}

#[test]
fn it_keeps_an_old_prompt_that_the_host_keeps_and_goes_on_with_a_prompt() {
    let mut host = Host::new(10_000, "");
    for _ in 0..200 {
        host.user(30).say(Kind::Assistant, text(30));
    }
    host.user(30);
    let protections = [(host.history[6].id().to_owned(), Protection::Kept)].into();
    let conversation = Conversation::new(&host.history, &host.model).with_protections(&protections);
    let Outcome::ExportFirst(export) = host.kernel.turn(&mut host.state, &conversation) else {
        panic!("no export is asked for");
    };
    host.state.exported(&export, "0.md");
    let Outcome::Send(request) = host.kernel.turn(&mut host.state, &conversation) else {
        panic!("nothing is sent");
    };
    let place = request.messages.iter().position(|it| *it == host.history[6]).unwrap();
    assert!(hands_off(&request));
    assert_eq!(*request.messages[place + 1].kind(), Kind::User);
}

#[test]
fn it_keeps_what_it_can_of_the_newest_results_with_their_reasoning() {
    let mut host = Host::new(10_000, "");
    host.user(10).say(Kind::Reasoning(Some("signed".into())), text(500));
    let tools = || (0..300).map(|number| Tool::new("bash", number.to_string()));
    tools().for_each(|tool| _ = host.say(Kind::ToolCall(tool), "{}"));
    tools().for_each(|tool| _ = host.say(Kind::ToolResult(tool), text(30)));
    let request = host.send();
    let ids = |label| {
        let of_kind = request.messages.iter().filter(|message| message.kind().label() == label);
        of_kind.map(|message| message.kind().tool().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(ids("call"), ids("result"));
    assert!(ids("call").len() > 150 && request.tokens <= 10_000);
    assert!(request.messages[1].text().contains(&format!("fit: {}.", 300 - ids("call").len())));
    assert_eq!([&request.messages[0], &request.messages[2]], [&host.history[0], &host.history[1]]);
    assert_eq!(host.send().messages, request.messages);
}

#[test]
fn the_task_outlasts_an_interjection() {
    let mut host = Host::new(5_000, "");
    host.user(2_000).tool("bash", 10).user(20);
    let requests: Vec<Request> = (0..80).map(|_| host.tool("bash", 200).send()).collect();
    assert!(requests.iter().any(hands_off));
    assert!(requests.iter().all(|request| request.messages.contains(&host.history[0])));
}

#[test]
fn its_note_stands_where_a_prompt_is_missing_between_the_task_and_the_newest_results() {
    for is_handed_back in [false, true] {
        let mut host = Host::new(5_000, "last_resort = false\ndeep_cut = false");
        host.chat(2, 30).user(20).tool("bash", 10).user(6_000).tool("bash", 10).user(20);
        let request = host.send();
        let (task, rest) = (&host.history[4], &host.history[8..]);
        let note = request.messages.len() - rest.len() - 1;
        assert!(request.messages[note].text().starts_with("[Fresh context."), "{request:?}");
        assert!(request.messages[..note].contains(task) && request.messages.ends_with(rest));

        if is_handed_back {
            host.history = request.messages.clone();
        }
        host.restart();
        let next = host.say(Kind::Assistant, "Done.").user(20).send();
        assert!(next.messages.starts_with(&request.messages), "{next:?}");
    }
}

#[test]
fn where_its_note_marks_a_later_gap_the_oldest_reply_stays_with_its_prompt() {
    for last_chars in (10..80).step_by(10) {
        let mut host = Host::new(10_000, "keep_opening = 0.2\nrecent_tokens = 0");
        (0..40).for_each(|_| _ = host.user(30).say(Kind::Assistant, text(30)));
        host.user(9_000).say(Kind::Assistant, text(30)).chat(6, 20).user(last_chars);
        host.summarise("m81", "m81", &text(7_900));
        let sent = host.send().messages;
        let note = sent.iter().position(|it| it.text().starts_with("[Fresh context.")).unwrap();
        assert_eq!([&sent[0], &sent[note - 1]], [&host.history[0], &host.history[78]]);
        assert_eq!(*sent[1].kind(), Kind::User, "{last_chars}");
    }
}

#[test]
fn what_was_capped_or_summarised_can_be_read_back() {
    let mut host = Host::new(10_000, "min_range_chars = 100");
    host.user(900).tool("bash", 30_000).chat(4, 700).summarise("m1", "m1", "");
    assert!(host.says("tool-result truncated"));
    for name in ["[m00003]", "1"] {
        assert_eq!(read(&mut host, name), Some(text(30_000)), "{name}");
    }
    assert!(read(&mut host, "b1").unwrap().contains(&text(900)));
    assert_eq!(
        [read(&mut host, "m99"), read(&mut host, "b2"), read(&mut host, "x.md")],
        [None, None, None]
    );
}

#[test]
fn a_host_can_have_each_summary_name_its_export() {
    let mut host = Host::new(40_000, "");
    host.chat(6, 3_000);
    let all = Conversation::new(&host.history, &host.model)
        .with_export_before_summary()
        .without_nudge_text();
    let Outcome::ExportFirst(export) = host.kernel.turn(&mut host.state, &all) else { panic!() };
    host.state.exported(&export, "early.md");
    let Outcome::Send(request) = host.kernel.turn(&mut host.state, &all) else { panic!() };
    assert_eq!(request.messages, host.history);
    let range = &request.nudge.unwrap().ranges[0];
    host.summarise(&range.start_id, &range.end_id, "");
    assert!(host.says("b1 — full text in early.md\n"));
}
