//! A session, as a model with and without the kernel's tools meets it.

use std::time::Duration;

use overbrim_kernel::{
    Conversation, Estimate, Failure, Kernel, Kind, Message, Model, Policy, Request, SUMMARY_HEADER,
    Session, State, Step, Tags, ToolReply, tool_definitions,
};
use serde_json::json;

use crate::host::text;

const SUMMARY: &str = "The user pasted long lists of numbers, and each of them was noted in turn.";

fn session() -> Session<Estimate> {
    Session::new(Kernel::new(Policy::default(), Estimate).unwrap(), State::default())
}

/// A history, and a model whose budget it fills to four fifths.
fn filling_up() -> (Vec<Message>, Model) {
    let kinds = [Kind::User, Kind::Assistant].into_iter().cycle();
    let message = |(n, kind): (usize, Kind)| Message::new(n.to_string(), kind, text(1_000 + n));
    let history: Vec<_> = (0..41).zip(kinds).map(message).collect();
    let size =
        send(&mut session(), &Conversation::new(&history, &Model::new("m", 1 << 20, 0))).tokens;
    (history, Model::new("m", size * 5 / 4, 0))
}

/// The next step that is no export.
fn step(session: &mut Session<Estimate>, conversation: &Conversation) -> Step {
    loop {
        match session.step(conversation).unwrap() {
            Step::Save(export) => session.saved(&export, "saved.md"),
            step => return step,
        }
    }
}

fn send(session: &mut Session<Estimate>, conversation: &Conversation) -> Request {
    let Step::Send(request) = step(session, conversation) else { panic!("it asks for a summary") };
    request
}

#[test]
fn a_model_compresses_and_reads_back_by_what_it_is_shown() {
    let ((history, model), mut session) = (filling_up(), session());
    let conversation = Conversation::new(&history, &model).with_tags(Tags::All);
    let [compress, decompress] = &tool_definitions()[..] else { panic!() };
    let request = send(&mut session, &conversation);
    session.accepted(None);
    let shown: Vec<_> = request.messages.iter().map(Message::tagged_text).collect();
    let listed = shown.last().unwrap().trim_end_matches(']').rsplit(' ').next().unwrap();
    let (start, end) = listed.split_once('-').unwrap();
    assert!(shown.iter().any(|text| text.starts_with(&format!("[{end}]\n"))));

    let arguments = json!({ "start": start, "end": end, "text": SUMMARY }).to_string();
    assert_eq!(session.call(&conversation, compress.name, &arguments).unwrap().result(), None);
    assert!(send(&mut session, &conversation).tokens < request.tokens / 2);

    let (mut pages, mut offset) = (Vec::new(), Some(0));
    while let Some(from) = offset {
        let arguments = json!({ "id": "b1", "offset": from }).to_string();
        let result =
            session.call(&conversation, decompress.name, &arguments).unwrap().result().unwrap();
        let (page, footer) = result.rsplit_once('\n').unwrap();
        offset = footer.trim_end_matches(']').rsplit(' ').next().unwrap().parse::<usize>().ok();
        pages.push(page.to_owned());
    }
    assert!(pages.len() > 1 && pages.concat().contains(history[7].text().as_str()));
}

#[test]
fn a_bad_call_is_answered_and_another_tools_is_not() {
    let ((history, model), mut session) = (filling_up(), session());
    let mut call =
        |name, arguments| session.call(&Conversation::new(&history, &model), name, arguments);
    assert_eq!(call("bash", "{}"), None);
    assert!(call("compress", "{}").unwrap().result().unwrap().contains("`start`"));
    let unknown = call("compress", r#"{"start": "x", "end": "y", "text": ""}"#);
    assert!(matches!(unknown, Some(ToolReply::Refused(_))));
    assert!(
        call("decompress", r#"{"id": "b9"}"#).unwrap().result().unwrap().starts_with("Nothing")
    );
}

#[test]
fn without_tools_a_summary_is_a_step_and_may_fail() {
    let (history, model) = filling_up();
    let conversation = Conversation::new(&history, &model);
    for answer in [Some(SUMMARY), None] {
        let mut session = session().without_tools();
        let Step::Summarise(asked) = step(&mut session, &conversation) else { panic!() };
        let quotes = |at: usize| asked.prompt.contains(history[at].text().as_str());
        assert!(!quotes(0) && quotes(1) && !quotes(40));
        assert_eq!(session.summarised(&conversation, &asked, answer).is_some(), answer.is_some());
        let sent = send(&mut session, &conversation).messages;
        match answer {
            Some(_) => {
                assert!([SUMMARY_HEADER, "saved.md"].iter().all(|it| sent[1].text().contains(it)))
            }
            None => assert_eq!(sent, history),
        }
    }
}

#[test]
fn a_prompt_that_cannot_fit_and_is_taken_back_leaves_no_summary() {
    let (mut history, model) = filling_up();
    history.truncate(15);
    let mut session = session().without_tools();
    let mut with_paste = history.clone();
    with_paste.push(Message::new(
        "paste",
        Kind::User,
        "So many words. ".repeat(model.window as usize),
    ));
    send(&mut session, &Conversation::new(&with_paste, &model));
    assert!(session.rejected(400, "prompt is too long").is_ok());
    history.push(Message::new("short", Kind::User, "And now?"));
    assert_eq!(send(&mut session, &Conversation::new(&history, &model)).messages, history);
}

#[test]
fn an_outage_is_waited_out_ever_more_slowly_and_not_for_ever() {
    let (history, model) = ([Message::new("1", Kind::User, "Hi.")], Model::new("m", 1_000, 100));
    let (conversation, mut session) = (Conversation::new(&history, &model), session());
    let mut throttle = || {
        send(&mut session, &conversation);
        session.rejected(429, "Rate limit reached")
    };
    let waits: Vec<_> =
        (0..100).map_while(|_| throttle().ok()).map(|wait| wait.as_secs()).collect();
    assert_eq!((&waits[..7], waits.len()), (&[1, 2, 4, 8, 16, 32, 32][..], 63));
    assert_eq!(throttle(), Ok(Duration::from_secs(1)));
    send(&mut session, &conversation);
    assert!(matches!(session.rejected(401, "Bad key"), Err(Failure::Provider { status: 401, .. })));
}
