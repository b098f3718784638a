//! A whole host: it keeps the history and the state, saves exports, and heals after an overflow.
//! Its provider is a stand-in with a smaller window than the host was told.

use std::error::Error;
use std::io::Write;
use std::path::Path;

use overbrim_kernel::{
    Conversation, Estimate, Kernel, Kind, Message, Meter, Model, Outcome, Policy, Receipt, Remedy,
    Request, State, Usage,
};

const TRUE_WINDOW: u64 = 8_000;
const MAX_TRIES: u32 = 20;

/// The reply and its usage, or an HTTP status and body.
fn provider(request: &Request) -> Result<(String, Usage), (u16, String)> {
    let tokens: u64 =
        request.messages.iter().map(|message| Estimate.count(message.text()) + 3).sum();
    if tokens > TRUE_WINDOW {
        return Err((400, format!("prompt is too long: {tokens} tokens > {TRUE_WINDOW} maximum")));
    }
    Ok((format!("I read {tokens} tokens."), Usage::total(tokens)))
}

/// Private, whole or not at all, and never over another file.
fn save(folder: &Path, name: &str, markdown: &str) -> std::io::Result<String> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(markdown.as_bytes())?;
    file.persist_noclobber(folder.join(name))?;
    Ok(folder.join(name).display().to_string())
}

fn answer(
    kernel: &Kernel<Estimate>,
    state: &mut State,
    history: &[Message],
    folder: &Path,
) -> Result<String, Box<dyn Error>> {
    let model = Model::new("example", 32_000, 1_000);
    let mut failure: Option<String> = None;
    for attempt in 0..MAX_TRIES {
        let mut conversation = Conversation::new(history, &model);
        if let Some(reason) = &failure {
            conversation = conversation.with_export_failure(reason);
        }
        match kernel.turn(state, &conversation) {
            Outcome::Send(request) => match provider(&request) {
                Ok((reply, usage)) => {
                    if kernel.accepted(state, Some(usage)) != Receipt::Truncated {
                        return Ok(reply);
                    }
                }
                Err((status, body)) => match kernel.rejected(state, status, &body) {
                    Remedy::Retry => println!("  rejected: {body}"),
                    Remedy::Wait => std::thread::sleep(std::time::Duration::from_secs(1)),
                    _ => return Err(body.into()),
                },
            },
            Outcome::ExportFirst(export) => {
                let name = format!("chat-{}-{attempt}-overflow.md", history.len());
                match save(folder, &name, export.markdown()) {
                    Ok(path) => state.exported(&export, &path),
                    Err(error) => failure = Some(error.to_string()),
                }
            }
            Outcome::Refuse(refusal) => return Err(refusal.into()),
            other => return Err(format!("an outcome from a later release: {other:?}").into()),
        }
    }
    Err("too many tries".into())
}

fn main() -> Result<(), Box<dyn Error>> {
    let kernel = Kernel::new(Policy::default(), Estimate)?;
    let folder = tempfile::tempdir()?;
    let mut history = vec![Message::new("0", Kind::System, "Be brief.")];
    let mut stored = serde_json::to_string(&State::default())?;

    for turn in 1..=8 {
        let paste = format!("Line of paste {turn}, which goes on for a while.\n").repeat(200);
        history.push(Message::new(history.len().to_string(), Kind::User, paste));

        // A host may keep the state in memory. This one shows that it survives being stored.
        let mut state: State = serde_json::from_str(&stored)?;
        let reply = answer(&kernel, &mut state, &history, folder.path())?;
        stored = serde_json::to_string(&state)?;

        println!("turn {turn}: {reply}");
        history.push(Message::new(history.len().to_string(), Kind::Assistant, reply));
    }
    Ok(())
}

#[test]
fn every_turn_is_answered() {
    main().unwrap();
}
