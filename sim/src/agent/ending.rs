//! How each turn ended, and whether the harness and not the agent is what fell short.

use super::Driver;
use super::model::{Heard, ReceivedRequest, settle};
use super::script::Script;
use super::session::Stop;
use crate::judge::trace::{Ending, RecordedReply};
use crate::provider::Cause;
use crate::serve::{LogEntry, Outcome};

/// An agent that refuses a prompt for its size, and so sends nothing, says one of these.
const SIZE_WORDS: [&str; 5] = ["context", "token", "too long", "too large", "exceed"];

/// One turn, as the provider saw it.
pub struct Played {
    pub heard: Vec<ReceivedRequest>,
    pub log: Vec<LogEntry>,
    pub ending: Ending,
    /// Why the agent cannot be judged from this turn on.
    pub shortfall: Option<String>,
}

/// The turns up to the first in which the harness fell short.
pub fn conclude(driver: &Driver, script: &Script, turns: Vec<(Stop, Heard)>) -> Vec<Played> {
    let (stops, (mut heard, logs)): (Vec<_>, (Vec<_>, Vec<_>)) =
        turns.into_iter().map(|(stop, heard)| (stop, (heard.requests, heard.log))).unzip();
    settle(script, &mut heard);
    let all_answered = heard.iter().all(|turn| turn.iter().any(ReceivedRequest::is_answer));
    let mut played = Vec::new();
    for ((stop, heard), log) in stops.into_iter().zip(heard).zip(logs) {
        let unsupported = unsupported(&log).filter(|_| !all_answered);
        let shortfall = unsupported.or_else(|| shortfall(&stop, &heard, played.is_empty()));
        let is_last = shortfall.is_some();
        played.push(Played { ending: ending(driver, stop, &heard), heard, log, shortfall });
        if is_last {
            break;
        }
    }
    played
}

fn ending(driver: &Driver, stop: Stop, heard: &[ReceivedRequest]) -> Ending {
    let said = match stop {
        Stop::Settled(said) | Stop::Failed(said) => said,
        Stop::Exited(why) | Stop::TimedOut(why) => return Ending::Crashed(why),
        Stop::PromptTooLong => return Ending::Failed("it could not be given the prompt".into()),
        Stop::Looping => {
            let most = driver.options.max_requests;
            return Ending::Looped(format!(
                "it sent over {most} requests more than the turn needs"
            ));
        }
    };
    if heard.iter().any(ReceivedRequest::is_answer) {
        return Ending::Answered;
    }
    Ending::Failed(match heard.iter().rfind(|it| !it.is_side()).map(|it| it.reply) {
        Some(RecordedReply::Rejected { cause, .. }) => {
            format!("it stopped at the {}", cause.label())
        }
        Some(_) => "it stopped before the model had finished".into(),
        None => format!("it sent no request for the turn{said}"),
    })
}

fn unsupported(log: &[LogEntry]) -> Option<String> {
    log.iter().find_map(|LogEntry { target, status, outcome, .. }| match outcome {
        Outcome::Unsupported(what) => {
            Some(format!("the simulated provider answered {target} with a {status}: {what}"))
        }
        _ => None,
    })
}

fn shortfall(stop: &Stop, heard: &[ReceivedRequest], is_first: bool) -> Option<String> {
    let speaks_of_size = |said: &str| SIZE_WORDS.iter().any(|it| said.to_lowercase().contains(it));
    let last_cause = heard.last().and_then(|it| it.reply.cause());
    match stop {
        Stop::PromptTooLong => {
            Some("the prompt is too long for an argument; have the preset take it on stdin".into())
        }
        Stop::Failed(said) if heard.is_empty() && !speaks_of_size(said) => {
            let what = if is_first { "start" } else { "resume the conversation" };
            Some(format!("the preset's command did not {what}{said}"))
        }
        Stop::TimedOut(_) if matches!(last_cause, Some(Cause::Fault(_))) => Some(
            "the turn timed out in the wait after an injected fault; raise --turn-timeout".into(),
        ),
        _ => None,
    }
}
