//! A preset as written in TOML, and the mistakes that can be made in one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::template::Template;
use super::{CallTemplate, Content, Dialogue, Notes, Preset, Turns};
use crate::base::input::{self, InputError, line_at};
use crate::judge::invariants::Invariant;
use crate::scenario::{MAX_WINDOW, MIN_WINDOW};

const VERSION: u32 = 1;

type Command = Spanned<Vec<Template>>;

#[derive(Deserialize)]
struct Versioned {
    version: Spanned<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "version")]
    _version: u32,
    install: Option<String>,
    command: Command,
    resume: Option<Command>,
    version_command: Option<Command>,
    window: Option<Spanned<u64>>,
    acp: Option<Spanned<bool>>,
    session: Option<Dialogue>,
    #[serde(default)]
    env: BTreeMap<Spanned<String>, Template>,
    #[serde(default)]
    files: BTreeMap<Spanned<PathBuf>, Template>,
    #[serde(default)]
    copy: Vec<Spanned<PathBuf>>,
    #[serde(default)]
    summary_marks: Vec<Spanned<String>>,
    summary_format: Option<Spanned<String>>,
    tool: Option<Spanned<CallTemplate>>,
    answer: Option<Spanned<CallTemplate>>,
    compact: Option<Spanned<String>>,
    notes: Option<Spanned<Notes>>,
}

/// `beside` reads a file that the preset names under `copy`.
pub fn parse(
    path: &Path,
    source: &str,
    folder: PathBuf,
    beside: impl Fn(&Path) -> Result<String, InputError>,
) -> Result<Preset, InputError> {
    let at = |span: Range<usize>, message: &str| {
        InputError::new(message).at_line(Some(line_at(source, span.start)))
    };
    let syntax = input::parse_toml(source)?;
    let invalid = |error| input::misfit(source, syntax.get_ref(), &error);

    // Before the other keys, which a later version may have changed.
    let Versioned { version } = toml::from_str(source).map_err(invalid)?;
    if *version.get_ref() != VERSION {
        let message = format!("this release reads version {VERSION} of presets, not {version}");
        return Err(at(version.span(), &message));
    }
    let document: Document = toml::from_str(source).map_err(invalid)?;
    document.check().map_err(|(span, message)| at(span, message))?;

    let is_acp = document.acp_key().is_some();
    let mut files = Vec::new();
    for (path, template) in document.files {
        files.push((path.into_inner(), Content::Template(template)));
    }
    for path in document.copy {
        let text = beside(path.get_ref()).map_err(|error| at(path.span(), &error.to_string()))?;
        files.push((path.into_inner(), Content::Copy(text)));
    }
    let command = document.command.into_inner();
    let turns = match document.session {
        Some(session) => Turns::Session(session),
        None if is_acp => Turns::AgentClientProtocol,
        None => Turns::Processes(document.resume.map_or(command.clone(), Spanned::into_inner)),
    };
    Ok(Preset {
        name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
        folder,
        source: source.to_owned(),
        install: document.install,
        command,
        version_command: document.version_command.map(Spanned::into_inner),
        window: document.window.map(Spanned::into_inner),
        turns,
        env: document.env.into_iter().map(|(name, value)| (name.into_inner(), value)).collect(),
        files,
        summary_marks: document.summary_marks.into_iter().map(Spanned::into_inner).collect(),
        summary_format: document.summary_format.map(Spanned::into_inner),
        tool: document.tool.map(Spanned::into_inner),
        answer: document.answer.map(Spanned::into_inner),
        compact: document.compact.map(Spanned::into_inner),
        notes: document.notes.map(Spanned::into_inner).unwrap_or_default(),
    })
}

impl Document {
    /// Where it says `acp = true`.
    fn acp_key(&self) -> Option<Range<usize>> {
        self.acp.as_ref().filter(|acp| *acp.get_ref()).map(Spanned::span)
    }

    /// The first mistake, with its place.
    fn check(&self) -> Result<(), (Range<usize>, &'static str)> {
        let require = |holds: bool, span, message| holds.then_some(()).ok_or((span, message));
        let session = self.session.as_ref().map(|session| session.send.span());
        let ways = [session, self.acp_key(), self.resume.as_ref().map(Spanned::span)];
        if let Some(second) = ways.into_iter().flatten().nth(1) {
            return Err((second, "`resume`, `acp` and [session] exclude each other; keep one"));
        }

        let misplaced = "only the command for one turn can take `{{prompt}}`; remove it here";
        let is_per_turn = self.session.is_none() && self.acp_key().is_none();
        let of_turns = [&self.command].into_iter().chain(&self.resume).map(|it| (it, is_per_turn));
        for (command, is_per_turn) in of_turns.chain(self.version_command.iter().zip([false])) {
            let Some((program, arguments)) = command.get_ref().split_first() else {
                let message = "a command is empty; write the program, then its arguments";
                return Err((command.span(), message));
            };
            let message = "the prompt cannot be the program; put `{{prompt}}` in an argument";
            require(!program.holds_prompt(), command.span(), message)?;
            let takes_prompt = arguments.iter().any(Template::holds_prompt);
            require(is_per_turn || !takes_prompt, command.span(), misplaced)?;
        }
        let env = self.env.iter().map(|(name, value)| (name.span(), value));
        for (span, text) in env.chain(self.files.iter().map(|(path, text)| (path.span(), text))) {
            require(!text.holds_prompt(), span, misplaced)?;
        }

        if let Some(Dialogue { send, idle, .. }) = &self.session {
            let has_prompt = send.get_ref().to_string().contains("{{prompt}}");
            require(has_prompt, send.span(), "`send` lacks `{{prompt}}`; put it in a string")?;
            let message = "`idle` is empty; describe a line that ends a turn";
            require(!idle.get_ref().is_empty(), idle.span(), message)?;
        }
        for text in self.summary_marks.iter().chain(&self.compact) {
            require(!text.get_ref().trim().is_empty(), text.span(), "a text is blank; remove it")?;
        }
        if let Some(window) = &self.window {
            let is_valid = (MIN_WINDOW..=MAX_WINDOW).contains(window.get_ref());
            require(is_valid, window.span(), "no model has this window; write it in tokens")?;
        }
        if let Some(format) = &self.summary_format {
            let message = "`summary_format` lacks `{{summary}}`; put it where the text goes";
            require(format.get_ref().contains("{{summary}}"), format.span(), message)?;
        }
        if let Some(tool) = &self.tool {
            let message = "the tool's arguments never name the file; put `{{file}}` in one";
            require(tool.get_ref().holds("{{file}}"), tool.span(), message)?;
        }
        if let Some(answer) = &self.answer {
            let message = "the answer's arguments never hold the reply; put `{{reply}}` in one";
            require(answer.get_ref().holds("{{reply}}"), answer.span(), message)?;
        }
        if let Some(notes) = &self.notes {
            let are_ids =
                notes.get_ref().by_design.iter().all(|id| id.parse::<Invariant>().is_ok());
            let message = "`by_design` takes invariants; write ids such as `last-user-intact`";
            require(are_ids, notes.span(), message)?;
        }
        for path in self.files.keys().chain(&self.copy) {
            let stays = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            let is_inside = path.get_ref().components().all(stays);
            let message = "a file must stay under the agent's HOME; write a relative path";
            require(is_inside && path.get_ref().file_name().is_some(), path.span(), message)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_presets_load() {
        let presets: Vec<Preset> = Preset::built_in().collect();
        assert!(presets.len() >= 10);
        assert!(presets.iter().all(|it| it.install.is_some() && it.version_command.is_some()));
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        for (mistake, line, words) in [
            ("resume = []", 3, "a command is empty"),
            ("resume = ['{{prompt}}']", 3, "cannot be the program"),
            ("[env]\nTASK = '{{prompt}}'", 4, "only the command for one turn"),
            ("acp = true\nresume = ['agent']", 4, "exclude each other"),
            ("[answer]\nname = 'done'\narguments = {}", 3, "never hold the reply"),
            ("[notes]\nby_design = ['flor']", 3, "takes invariants"),
            ("comand = []", 3, "unknown key `comand`"),
            ("copy = ['missing.py']", 3, "cannot be read"),
            ("[env]\nURL = '{{url}}'", 4, "`{{url}}` is unknown"),
            ("[files]\n'../outside' = ''", 4, "must stay under"),
            ("[session]\nsend = 'hello'\nidle = ['done']", 4, "lacks `{{prompt}}`"),
            ("[session]\nsend = '{{prompt}}'\nidle = []", 5, "`idle` is empty"),
            ("[tool]\nname = 'sh'\narguments = { run = 'ls' }", 3, "never name the file"),
        ] {
            let source = format!("version = 1\r\ncommand = ['agent']\r\n{mistake}");
            let error = parse(Path::new("a"), &source, PathBuf::new(), input::read);
            let error = error.unwrap_err();
            assert!(error.line == Some(line) && error.message.contains(words), "{error}");
        }
        let later = parse(Path::new("a"), "version = 2\nnew = 1", PathBuf::new(), input::read);
        assert!(later.unwrap_err().message.contains("not 2"));
    }
}
