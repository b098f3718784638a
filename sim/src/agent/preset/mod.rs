//! How to run one agent.

mod read;
pub mod template;
mod tool;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;
pub use tool::CallTemplate;

use self::template::Template;
use crate::base::input::{self, InputError};
use crate::scenario::catalogue;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/presets");

#[derive(Debug, Clone)]
pub struct Preset {
    pub name: String,
    /// Where its file is. Empty for a built-in one.
    pub folder: PathBuf,
    pub source: String,
    pub install: Option<String>,
    pub command: Vec<Template>,
    /// Prints the agent's version.
    pub version_command: Option<Vec<Template>>,
    /// The window that the agent assumes, if it cannot be told one.
    pub window: Option<u64>,
    pub turns: Turns,
    pub env: BTreeMap<String, Template>,
    /// By their paths under HOME.
    pub files: Vec<(PathBuf, Content)>,
    pub summary_marks: Vec<String>,
    /// How the model writes `{{summary}}`, for an agent that insists on a form.
    pub summary_format: Option<String>,
    /// Returns `{{file}}`.
    pub tool: Option<CallTemplate>,
    /// Ends a turn, with `{{reply}}`.
    pub answer: Option<CallTemplate>,
    /// What a user types to have the history summarised.
    pub compact: Option<String>,
    pub notes: Notes,
}

#[derive(Debug, Clone)]
pub enum Turns {
    /// Each is a process. All but the first run this command.
    Processes(Vec<Template>),
    Session(Dialogue),
    AgentClientProtocol,
}

/// One process, which takes each turn as a line of JSON.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialogue {
    pub send: Spanned<Value>,
    /// Lines that say that the agent has stopped working, and that it has started again.
    pub idle: Spanned<Vec<Pattern>>,
    #[serde(default)]
    pub busy: Vec<Pattern>,
    /// How long it must then stay idle.
    #[serde(default)]
    pub quiet_ms: u32,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "write a text that the line holds, or a table of its JSON fields")]
pub enum Pattern {
    Text(String),
    Fields(Map<String, Value>),
}

#[derive(Debug, Clone)]
pub enum Content {
    Template(Template),
    Copy(String),
}

/// What a fair report says beside the verdicts, in Markdown.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notes {
    /// What its failures come to, as read from its requests.
    pub faults: Option<String>,
    /// Where the preset departs from the agent's defaults, and which setting avoids a fault.
    pub settings: Option<String>,
    /// Invariants that the agent's makers break on purpose.
    pub by_design: Vec<String>,
}

impl Preset {
    /// A built-in preset, or a preset file.
    pub fn load(name: &Path) -> Result<Self, InputError> {
        let built_in = |path: &Path| BUILT_IN.get_file(path)?.contents_utf8();
        let file = format!("{}.toml", name.display()).to_lowercase();
        if let Some(source) = built_in(file.as_ref()) {
            let beside = |path: &Path| Ok(built_in(path).expect("it is built in too").to_owned());
            return read::parse(file.as_ref(), source, PathBuf::new(), beside);
        }
        if !name.exists() {
            let names = Self::built_in().map(|preset| preset.name).collect::<Vec<_>>().join(", ");
            let message =
                format!("is neither a file nor a built-in preset; write {names} or a path");
            return Err(InputError::new(message).in_file(name));
        }
        let mut folder = std::path::absolute(name).unwrap_or_default();
        folder.pop();
        let beside = |path: &Path| input::read(&folder.join(path));
        read::parse(name, &input::read(name)?, folder.clone(), beside)
            .map_err(|error| error.in_file(name))
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        let paths = BUILT_IN.files().map(|file| file.path());
        let names = paths.filter(|path| catalogue::is_scenario(path)).map(catalogue::name_of);
        names.map(|name| Self::load(name.as_ref()).expect("a built-in preset is valid"))
    }

    /// What to do about an agent that does not start.
    pub fn remedy(&self) -> String {
        match &self.install {
            Some(install) => format!("If it is not installed: {install}"),
            None => {
                "Check the preset's command, and that it points the agent at {{base_url}}".into()
            }
        }
    }
}

impl Pattern {
    pub fn matches(&self, line: &str, json: &Value) -> bool {
        match self {
            Self::Text(text) => line.contains(text),
            Self::Fields(fields) => fields.iter().all(|(key, value)| json.get(key) == Some(value)),
        }
    }
}
