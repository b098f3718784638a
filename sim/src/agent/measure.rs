//! Learns an agent's habits from two turns in which nothing is too large, and so finds out
//! whether its preset works.

use anyhow::{Context, bail, ensure};
use overbrim_kernel::Kind;
use overbrim_wire::Format;

use super::ending::Played;
use super::model::{Model, ReceivedRequest, Shape};
use super::preset::Turns;
use super::script::{Read, Script, calls_as_text};
use super::{Driver, bodies};
use crate::base::files::unwritable;
use crate::judge::trace::Ending;
use crate::play::dump;
use crate::provider::Provider;
use crate::scenario::{Amount, MAX_WINDOW, Plan, Scenario, Step, TextSpec, ToolSpec};
use crate::text::TextKind;

#[derive(Debug, Clone, serde::Serialize)]
pub struct Measure {
    /// The tokens that it adds to the user's first message.
    pub overhead: u64,
    /// The output that it requests. If that is whatever the window leaves, what it was told.
    pub output: u64,
    /// The size to which it cuts a large tool result.
    pub result_cap_bytes: Option<usize>,
    pub reads_files: bool,
    #[serde(skip)]
    pub(super) format: Format,
    #[serde(skip)]
    pub(super) shape: Shape,
}

/// All of a scenario that a measure depends on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct SetUp {
    window: u64,
    output: u64,
    tokenizer: usize,
    framing: u64,
}

impl SetUp {
    pub fn of(scenario: &Scenario) -> Self {
        let (limits, provider) = (scenario.limits(), &scenario.provider);
        Self {
            window: limits.believed_window,
            output: limits.output,
            tokenizer: provider.tokenizer.slot(),
            framing: provider.framing,
        }
    }
}

/// The model reads a small file, and in the next turn one of half the window.
fn trial(window: u64) -> Plan {
    let step = |tokens| {
        let result = TextSpec::Generated(TextKind::Prose, Amount::Tokens(tokens));
        Step { tools: vec![ToolSpec { result, ..ToolSpec::default() }], ..Step::default() }
    };
    let steps = vec![step(50), step((window / 2).min(200_000))];
    Plan::new("trial", Scenario { steps, ..Scenario::new(window) })
}

impl Measure {
    pub(super) fn take(driver: &Driver, scenario: &Scenario) -> anyhow::Result<Self> {
        let Provider { tokenizer, framing, .. } = scenario.provider;
        let (told, name) = (scenario.limits(), &driver.preset.name);
        let mut plan = trial(told.believed_window);
        plan.scenario.provider = Provider { tokenizer, framing, ..Provider::new(MAX_WINDOW) };
        let script = Script::new(&plan, true);
        let played = driver.converse(&script, Model::new(driver, &plan, None), &told)?;
        if let Some(root) = &driver.options.dump {
            let folder = dump::create(root, &plan.name, name)?;
            bodies::write(&folder, played.iter().flat_map(|turn| &turn.log))
                .map_err(|it| unwritable(&folder, &it))?;
        }
        let first = first_request(driver, &script, &played)?;

        let (mut shape, mut least_output) = (Shape::default(), u64::MAX);
        for (turn, Played { heard, .. }) in script.turns.iter().zip(&played) {
            for ReceivedRequest { request, .. } in
                heard.iter().filter(|it| !it.is_side() && it.shows(turn.user.id()))
            {
                shape.learn(request, turn.user.id());
                least_output = least_output.min(request.max_output.unwrap_or(0));
            }
        }
        let output = first.request.max_output.unwrap_or(0);
        let takes_the_rest = least_output < output;

        let result = |read: &Read| {
            let is_it =
                |kind: &Kind| matches!(kind, Kind::ToolResult(it) if *it.call_id == read.call_id);
            let mut requests =
                played.iter().flat_map(|turn| &turn.heard).map(|it| &it.request.messages);
            requests.find_map(|messages| {
                let is_as_text =
                    |at| calls_as_text(messages, at).is_some_and(|it| it.contains(&read.file));
                let place =
                    (0..messages.len()).find(|&at| is_it(messages[at].kind()) || is_as_text(at))?;
                Some(messages[place].text())
            })
        };
        let [small, large] = [0, 1].map(|turn| &script.turns[turn].batches[0][0]);
        // A tool may number the lines, or quote them as JSON.
        let start = small.content.split_whitespace().next().unwrap_or_default();
        let reads_files = result(small).is_some_and(|result| result.contains(start));
        let result_cap_bytes = result(large).map(|result| result.len());
        let measure = Self {
            overhead: first.tokens.saturating_sub(tokenizer.count(script.turns[0].user.text())),
            output: if takes_the_rest { told.output } else { output },
            result_cap_bytes: result_cap_bytes
                .filter(|&bytes| reads_files && bytes < large.content.trim().len()),
            reads_files,
            format: first.request.format,
            shape,
        };

        let tools = match (reads_files, result(small), measure.result_cap_bytes) {
            (false, Some(error), _) => {
                format!("fails to read a file, so tool calls are left out: {:.500}", error.as_str())
            }
            (false, None, _) => "has no known tool that reads a file, so tool calls are left out; \
                name one under [tool] in the preset"
                .into(),
            (true, _, Some(bytes)) => format!("cuts tool results to {bytes} bytes"),
            (true, _, None) => "shows no cap on tool results".into(),
        };
        let (window, overhead) = (told.believed_window, measure.overhead);
        (driver.options.note)(&format!(
            "{name}, told of a window of {window}, adds {overhead} tokens and {tools}"
        ));
        Ok(measure)
    }
}

/// The first turn's first request, unless the trial shows that the preset does not work.
fn first_request<'a>(
    driver: &Driver,
    script: &Script,
    played: &'a [Played],
) -> anyhow::Result<&'a ReceivedRequest> {
    let (preset, name) = (&driver.preset, &driver.preset.name);
    let failure = |turn: &'a Played| turn.shortfall.as_deref().or(turn.ending.reason());
    let unanswered = |reason: &str| {
        format!("{name} did not get through a first, short turn: {reason}\n{}", preset.remedy())
    };
    if let Some(reason) = failure(&played[0]) {
        bail!(unanswered(reason));
    }
    let [first, second] = [0, 1].map(|turn| &script.turns[turn]);
    let holding =
        |turn: usize, id: &str| played[turn].heard.iter().find(|it| !it.is_side() && it.shows(id));
    let request = holding(0, first.user.id());
    let request = request.with_context(|| unanswered("no request held the user's message"))?;

    // What becomes of the large result is the agent's own affair, so only the start counts.
    let has_resumed = holding(1, second.user.id()).is_some();
    let has_given_up = matches!(played[1].ending, Ending::Failed(_) | Ending::Answered);
    if let Some(reason) =
        failure(&played[1]).filter(|_| !has_resumed || played[1].shortfall.is_some())
    {
        let remedy = if has_given_up { "`resume`" } else { "`command`" };
        bail!("{name} did not get through a second turn: {reason}\nCheck {remedy} in the preset");
    }
    let remembers = [first.user.id(), first.reply.id()].iter().any(|id| holding(1, id).is_some());
    ensure!(
        remembers || !matches!(preset.turns, Turns::Processes(_)),
        "{name} did not resume: its second turn held nothing of the first, so it forgets everything \
         or has started afresh\nSet `resume` in the preset to a command that continues the conversation"
    );
    Ok(request)
}
