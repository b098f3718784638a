//! A flag that a command would ignore is an error, which says why.

use clap::ArgMatches;
use clap::parser::ValueSource;

use crate::base::input::InputError;

enum Rule {
    /// With the first flag, these others would do nothing.
    Beside(&'static str, &'static [&'static str]),
    /// With the first flag, only these others do anything.
    Only(&'static str, &'static [&'static str]),
    /// Without the first flag, these others would do nothing.
    Without(&'static str, &'static [&'static str]),
    /// These come with flags that the command does use, and would do nothing.
    Never(&'static [&'static str]),
}

use Rule::{Beside, Never, Only, Without};

const FOR_RECORDINGS: &[&str] =
    &["conversation", "believed_window", "max_output", "meter", "tokenizer", "overflow"];
const RECORDINGS_ONLY: &str =
    "it sets the model that a recording is played with; name one and give --window";

/// Each with the commands that it is for, and the reason.
const RULES: [(&[&str], Rule, &str); 10] = [
    (&["run"], Only("list", &["paths", "json"]), "--list plays nothing"),
    (&["agent"], Only("list", &["json"]), "--list plays nothing"),
    (&["diff", "sweep", "shrink"], Without("window", FOR_RECORDINGS), RECORDINGS_ONLY),
    (&["diff"], Beside("json", &["all"]), "--json always lists every change"),
    (
        &["explore", "replay", "shrink", "recall"],
        Beside("agent", &["set"]),
        "an agent has no policy of ours",
    ),
    (
        &["explore", "recall"],
        Beside("agent", &["system", "tools", "max_output"]),
        "an agent sends its own system text, tools and limit on output",
    ),
    (
        &["replay", "shrink"],
        Beside("agent", &["max_output"]),
        "an agent sets its own limit on output",
    ),
    (&["explore"], Beside("no_database", &["database"]), "--no-database remembers nothing"),
    (
        &["recall"],
        Never(&["waive", "only", "strict", "floor", "cap", "marker", "keeps", "recount"]),
        "recall counts facts, and fails on no invariant",
    ),
    (
        &["recall"],
        Without("summariser", &["summariser_model"]),
        "it names the model behind --summariser URL",
    ),
];

pub fn check(grammar: &clap::Command, arguments: &ArgMatches) -> Result<(), InputError> {
    let Some((command, arguments)) = arguments.subcommand() else { return Ok(()) };
    let flags = grammar.find_subcommand(command).into_iter().flat_map(clap::Command::get_arguments);
    let typed = flags.map(|flag| flag.get_id().as_str());
    let typed: Vec<_> =
        typed.filter(|id| arguments.value_source(id) == Some(ValueSource::CommandLine)).collect();
    for (_, rule, why) in RULES.iter().filter(|(commands, ..)| commands.contains(&command)) {
        let is_ignored = |id: &&&str| match *rule {
            Beside(flag, others) => typed.contains(&flag) && others.contains(id),
            Only(flag, others) => typed.contains(&flag) && **id != flag && !others.contains(id),
            Never(others) => others.contains(id),
            Without(flag, others) => !typed.contains(&flag) && others.contains(id),
        };
        if let Some(id) = typed.iter().find(is_ignored) {
            return Err(error(&format!("--{}", id.replace('_', "-")), why));
        }
    }
    Ok(())
}

pub fn error(flag: &str, why: &str) -> InputError {
    InputError::new(format!("{flag} would be ignored: {why}"))
}
