//! The links, files and commands in README.md and docs/.
//!
//! A block that opens with `# name.ext` is there under that name for the page's commands.

mod console;

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::error::ErrorKind;
use overbrim::internal::{Scenario, grammar};
use overbrim_kernel::Policy;

use super::{Ended, Workdir};

const OVERBRIM: &str = env!("CARGO_BIN_EXE_overbrim");
const OPERATORS: [&str; 4] = ["|", ">", "<", "&&"];
/// The word after one of these is a file to write.
const WRITERS: [&str; 6] = [">", "--html", "--junit", "--dump", "--out", "--exports"];
/// These need an outside program, or never end.
const NOT_RUN: &[&str] =
    &["--agent", "scoreboard", "agent", "proxy", "serve", "--subject", "--subjects"];

struct Page {
    path: PathBuf,
    prose: String,
    /// Each with its language.
    blocks: Vec<(String, String)>,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn pages() -> Vec<Page> {
    let docs = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([root().join("README.md")]).map(Page::read).collect()
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = std::fs::read_to_string(&path).unwrap();
        let parts = || text.split("\n```");
        let blocks = parts().skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        let blocks = blocks.map(|(language, body)| (language.into(), body.into())).collect();
        Self { prose: parts().step_by(2).collect(), blocks, path }
    }

    fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |block| block.0 == language).map(|block| block.1.as_str())
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        let slug = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
        };
        self.prose.lines().any(|line| line.starts_with('#') && slug(line) == anchor)
    }

    /// The words of each line of shell, and whether it stands in a table.
    fn commands(&self) -> Vec<(Vec<String>, bool)> {
        let shell = self.blocks("sh").collect::<Vec<_>>().join("\n");
        let shell = shell.replace("\\\n", " ").replace("|\n", "| ");
        let consoles = self.blocks("console").flat_map(str::lines);
        let typed = shell.lines().chain(consoles.filter_map(|line| line.strip_prefix("$ ")));
        let rows = self.prose.lines().filter(|line| line.starts_with('|'));
        let cells = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
        let lines = typed.map(|line| (line, false)).chain(cells.map(|cell| (cell, true)));
        let split = |(line, in_table): (&str, bool)| {
            let mut words = shell_words::split(line).ok()?;
            if words.starts_with(&["cargo".into(), "run".into()]) {
                words.splice(..=words.iter().position(|word| word == "--")?, ["overbrim".into()]);
            }
            Some((words, in_table))
        };
        lines.filter_map(split).collect()
    }
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut checked = 0;
    for page in pages() {
        let links = page.prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.parent().unwrap().join(file),
            };
            let leads =
                target.exists() && (anchor.is_empty() || Page::read(target).has_anchor(anchor));
            assert!(leads, "{}: {link} leads nowhere", page.path.display());
            checked += 1;
        }
    }
    assert!(checked > 10);
}

/// A block may show only a part of a file, so it is laid over the least that one needs.
fn check_toml(block: &str) -> Result<(), Box<dyn std::error::Error>> {
    let table: toml::Table = block.parse()?;
    let has = |keys: &[&str]| keys.iter().any(|key| table.contains_key(*key));
    let over = |least: &str| {
        let mut whole: toml::Table = least.parse().unwrap();
        whole.extend(table.clone());
        whole.to_string()
    };
    if has(&["provider", "host", "model", "policy", "expect", "proxy", "step"]) {
        Scenario::parse(&over("provider.window = 32768\n[[step]]"), None)?;
    } else if has(&["command", "session", "env", "files", "tool"]) {
        let workdir = Workdir::new().with("preset.toml", over("version = 1\ncommand = ['agent']"));
        // The preset is read first, and the missing scenario keeps the agent from starting.
        let ended = workdir.run("agent preset.toml absent.toml");
        if !ended.err.starts_with("error: absent.toml") {
            return Err(ended.err.into());
        }
    } else if !has(&["package", "dependencies", "dev-dependencies", "profile"]) {
        Policy::default().with_toml(block)?;
    }
    Ok(())
}

#[test]
fn every_scenario_policy_and_preset_is_valid() {
    let mut checked = 0;
    for page in pages() {
        for block in page.blocks("toml") {
            check_toml(block).unwrap_or_else(|e| panic!("{}: {e}\n{block}", page.path.display()));
            checked += 1;
        }
    }
    assert!(checked > 2);
}

fn is_placeholder(word: &str) -> bool {
    word.starts_with('[') || word.chars().all(|c| c.is_ascii_uppercase() || "./".contains(c))
}

/// Whether it is a whole command. A table may also name one, or give its synopsis.
fn check_syntax(words: &[String], in_table: bool) -> Result<bool, String> {
    if in_table && words.iter().any(|word| is_placeholder(word)) {
        let mut command = grammar().find_subcommand(&words[1]).ok_or("no such command")?.clone();
        let help = command.render_long_help().to_string();
        let mut flags = words.iter().map(|word| word.trim_matches(['[', ']']));
        let unknown = flags.find(|word| word.starts_with("--") && !help.contains(word));
        return unknown.map_or(Ok(false), |flag| Err(format!("there is no {flag}")));
    }
    match grammar().try_get_matches_from(words) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::DisplayHelp => Ok(true),
        // The report is the reader's own, and is read with the flags.
        Err(error) if error.to_string().contains("for '--baseline") => Ok(false),
        Err(_) if in_table && words.len() == 1 => Ok(false),
        Err(error) if in_table && error.kind() == ErrorKind::MissingRequiredArgument => Ok(false),
        Err(error) => Err(error.to_string()),
    }
}

/// The line for `sh`, with its work cut short. `None` if it needs a file of the reader's.
fn script(words: &[String], workdir: &Workdir) -> Option<String> {
    let mut script = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let before = words[..index].last().map_or("", String::as_str);
        let looks_like_file = word.contains(|c: char| c.is_ascii_lowercase())
            && !word.contains(' ')
            && (word.contains(['.', '*']) || word.ends_with('/') || before == "--fuzz-input");
        let is_missing =
            looks_like_file && !WRITERS.contains(&before) && !workdir.path(word).exists();
        let word = match (before, word.as_str()) {
            (_, operator) if OPERATORS.contains(&operator) => {
                script.push(word.clone());
                continue;
            }
            (_, "overbrim") => OVERBRIM.into(),
            ("--cases", _) => "10".into(),
            ("--time", _) => "1ms".into(),
            _ if is_missing => root().join(word).canonicalize().ok()?.display().to_string(),
            _ => word.clone(),
        };
        script.push(shell_words::quote(&word).into());
    }
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let end = words.iter().position(|word| OPERATORS.contains(&word.as_str()));
    let shorter = match words.get(1).map(String::as_str) {
        Some("explore") if !has("--cases") => "--cases 3",
        // In place of the whole catalogue.
        Some("run" | "diff" | "sweep") => "cap/off",
        _ => "",
    };
    script.insert(end.unwrap_or(words.len()), shorter.into());
    Some(script.join(" "))
}

/// The manual shows failures with the `legacy` policy and with planted bugs.
fn shows_a_failure(words: &[String]) -> bool {
    words.windows(2).any(|pair| pair == ["--policy", "legacy"] || pair[0] == "--planted")
}

fn save_if_named(block: &str, workdir: &Workdir) {
    let name = block.lines().next().and_then(|line| line.strip_prefix("# "));
    name.filter(|name| name.contains('.') && !name.contains(' '))
        .inspect(|it| workdir.write(it, block));
}

/// How many commands ran.
fn try_commands(page: &Page) -> usize {
    let (workdir, mut ran) = (Workdir::new(), 0);
    page.blocks("toml").for_each(|block| save_if_named(block, &workdir));
    for (words, in_table) in page.commands() {
        let place = format!("{}: {}", page.path.display(), words.join(" "));
        let mut can_run =
            !words.iter().any(|word| NOT_RUN.contains(&&**word) || word.contains('$'));
        let mut is_target = false;
        for part in words.split_inclusive(|word| OPERATORS.contains(&word.as_str())) {
            let operator = part.last().filter(|word| OPERATORS.contains(&word.as_str()));
            let part = &part[..part.len() - usize::from(operator.is_some())];
            can_run &= match part.first().map(String::as_str) {
                Some("overbrim") => check_syntax(part, in_table).expect(&place),
                program => program == Some("echo") || is_target,
            };
            is_target = operator.is_some_and(|operator| operator == ">" || operator == "<");
        }
        let Some(script) =
            script(&words, &workdir).filter(|script| can_run && !script.trim().is_empty())
        else {
            continue;
        };
        let ended = Ended::of(Command::new("sh").args(["-c", &script]).current_dir(&workdir.0));
        assert_eq!(ended.status, i32::from(shows_a_failure(&words)), "{place}\n{}", ended.err);
        println!("ran {place}");
        ran += 1;
    }
    ran
}

#[test]
fn every_command_parses_and_those_that_can_run_do() {
    assert!(pages().iter().map(try_commands).sum::<usize>() > 8);
}
