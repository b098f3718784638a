//! The HOME, working folder and environment of one conversation.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

use crate::agent::preset::template::{self, PROMPT, SETTINGS, Template};
use crate::agent::preset::{Content, Preset};
use crate::agent::script::Script;
use crate::provider::Limits;
use crate::serve::MODEL;

const KEY: &str = "dummy";

pub struct Workspace<'a> {
    preset: &'a Preset,
    root: TempDir,
    /// In the order of [`SETTINGS`].
    settings: [String; SETTINGS.len()],
}

impl<'a> Workspace<'a> {
    pub fn create(
        preset: &'a Preset,
        scratch: &Path,
        base_url: &str,
        limits: &Limits,
    ) -> io::Result<Self> {
        let root = tempfile::tempdir_in(scratch)?;
        let [home, work, tmp] = ["home", "work", "tmp"].map(|name| root.path().join(name));
        [&home, &work, &tmp].into_iter().try_for_each(fs::create_dir)?;
        let settings = [
            base_url.to_owned(),
            base_url.trim_end_matches("/v1").to_owned(),
            MODEL.to_owned(),
            KEY.to_owned(),
            limits.believed_window.to_string(),
            limits.output.to_string(),
            home.display().to_string(),
            work.display().to_string(),
            preset.folder.display().to_string(),
            env::current_dir()?.display().to_string(),
        ];
        let workspace = Self { preset, root, settings };
        for (path, content) in &preset.files {
            let path = home.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&home))?;
            match content {
                Content::Template(template) => fs::write(path, workspace.fill(template, ""))?,
                Content::Copy(text) => fs::write(path, text)?,
            }
        }
        Ok(workspace)
    }

    /// The agent's working folder.
    pub fn work(&self) -> PathBuf {
        self.root.path().join("work")
    }

    /// Writes the files that the script's tool calls read.
    pub fn stock(&self, script: &Script) -> io::Result<()> {
        let mut reads = script.turns.iter().flat_map(|turn| &turn.batches).flatten();
        reads.try_for_each(|read| fs::write(self.work().join(&read.file), read.content.as_bytes()))
    }

    /// Of the user's environment, only PATH gets through.
    pub fn command(&self, words: &[Template], prompt: &str) -> Command {
        let folder = |name| self.root.path().join(name);
        let path = env::var_os("PATH").unwrap_or_default();
        // The agent starts in another folder, where relative entries would mean something else.
        let path: Vec<PathBuf> = env::split_paths(&path).flat_map(std::path::absolute).collect();
        let mut command = Command::new(self.fill(&words[0], ""));
        command
            .args(words[1..].iter().map(|word| self.fill(word, prompt)))
            .current_dir(self.work())
            .env_clear()
            .env("PATH", env::join_paths(path).unwrap_or_default())
            .env("HOME", folder("home"))
            .env("TMPDIR", folder("tmp"))
            .env("LANG", "C.UTF-8")
            .envs(self.preset.env.iter().map(|(name, value)| (name, self.fill(value, ""))));
        command
    }

    fn fill(&self, template: &Template, prompt: &str) -> String {
        let settings = SETTINGS.into_iter().zip(self.settings.iter().map(String::as_str));
        template::fill(&template.0, &settings.chain([(PROMPT, prompt)]).collect::<Vec<_>>())
    }
}
