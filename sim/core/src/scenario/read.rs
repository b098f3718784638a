//! From TOML to a checked scenario, with a line for every error.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::limits::Problem;
use super::{Scenario, TextSpec, VERSION};
use crate::base::input;
use crate::base::input::{InputError, line_at};
use crate::base::words::plain;
use crate::text::Tokenizer;

/// Strings under these keys are the user's own. All other strings are keywords, in any case.
const FREE_TEXT: [&str; 15] = [
    "description",
    "system",
    "schemas",
    "user",
    "reasoning",
    "reply",
    "name",
    "args",
    "result",
    "file",
    "body",
    "interjection",
    "id",
    "json",
    "keeps",
];

/// Serde would read a list here as the section's values, in order.
const SECTIONS: [&str; 4] = ["provider", "host", "model", "expect"];

impl Scenario {
    pub fn load(path: &Path) -> Result<Self, InputError> {
        Self::parse(&input::read(path)?, path.parent()).map_err(|error| error.in_file(path))
    }

    /// Without a `folder`, texts may not come from files.
    pub fn parse(source: &str, folder: Option<&Path>) -> Result<Self, InputError> {
        let at = |span: Option<Range<usize>>| span.map(|span| line_at(source, span.start));
        let mut document = input::parse_toml(source)?;
        normalise(document.get_mut(), false).map_err(|key| {
            InputError::new(format!("`{key}` is set twice; keep one")).at_line(at(Some(key.span())))
        })?;
        locate_tokenizer(document.get_mut(), folder)
            .map_err(|(span, error)| InputError::new(error.to_string()).at_line(at(Some(span))))?;
        let locate = |Problem { path, message }| {
            InputError::new(message).at_line(at(span_of(document.get_ref(), &path)).or(Some(1)))
        };
        // Before the other keys, which a later version may have changed.
        let version =
            document.get_ref().get("version").and_then(|value| value.get_ref().as_integer());
        if let Some(version) = version.filter(|version| version.as_str() != VERSION.to_string()) {
            let message =
                format!("this release reads version {VERSION} of scenarios, not {version}");
            return Err(locate(Problem::new("version", message)));
        }
        for section in SECTIONS {
            if document.get_ref().get(section).is_some_and(|value| value.get_ref().is_array()) {
                let message = format!("there is one `{section}`, not a list; write [{section}]");
                return Err(locate(Problem::new(section, message)));
            }
        }
        let mut scenario = Self::deserialize(Deserializer::from(document.clone()))
            .map_err(|error| input::misfit(source, document.get_ref(), &error))?;
        scenario.read_files(folder).and_then(|()| scenario.check()).map_err(locate)?;
        Ok(scenario)
    }

    fn read_files(&mut self, folder: Option<&Path>) -> Result<(), Problem> {
        let (mut bytes, mut named) = (0, BTreeSet::new());
        self.try_each_text(|path, text, _| {
            let TextSpec::File(file) = text else { return Ok(()) };
            let folder = folder.ok_or_else(|| Problem::new(path, "a file cannot be named here"))?;
            let file = folder.join(file);
            // A scenario from someone else could put any of the user's files into a report.
            if let Some(real) = outside(folder, &file).filter(|real| named.insert(real.clone())) {
                let note = format!("a scenario reads {}, outside its folder", real.display());
                let _ = writeln!(std::io::stderr(), "{}", plain(&note));
            }
            let read = input::read(&file).map_err(|error| Problem::new(path, error.to_string()))?;
            bytes += read.len() as u64;
            if bytes > input::MAX_FILE_BYTES {
                return Err(Problem::new(path, "the files together are too large; use fewer"));
            }
            *text = TextSpec::Literal(read.replace("\r\n", "\n"));
            Ok(())
        })
    }
}

/// A tokenizer's file is named from the scenario's folder.
fn locate_tokenizer(
    document: &mut DeTable,
    folder: Option<&Path>,
) -> Result<(), (Range<usize>, InputError)> {
    let Some(DeValue::Table(provider)) = document.get_mut("provider").map(Spanned::get_mut) else {
        return Ok(());
    };
    let Some(value) = provider.get_mut("tokenizer") else { return Ok(()) };
    let span = value.span();
    if let DeValue::String(name) = value.get_mut()
        && Tokenizer::built_in(name).is_none()
    {
        let folder = folder.ok_or_else(|| {
            InputError::new("write o200k, cl100k or r50k; a file cannot be named here")
        });
        let tokenizer =
            folder.and_then(|folder| folder.join(&**name).to_string_lossy().parse::<Tokenizer>());
        *name = tokenizer.map_err(|error| (span, error))?.to_string().into();
    }
    Ok(())
}

/// Where `file` really is, through any link, if that is not within `folder`.
fn outside(folder: &Path, file: &Path) -> Option<PathBuf> {
    // A pipe, such as /dev/stdin, has no such place.
    let real = file.canonicalize().unwrap_or_else(|_| file.into());
    let is_within = folder.join(".").canonicalize().is_ok_and(|folder| real.starts_with(folder));
    (!is_within && file.exists()).then_some(real)
}

/// Lowers the case of keys and keywords. Fails with a key that then stands twice.
fn normalise(table: &mut DeTable, holds_reasons: bool) -> Result<(), Spanned<String>> {
    for (key, mut value) in std::mem::take(table) {
        let name = key.get_ref().to_lowercase();
        match (name.as_str(), value.get_mut()) {
            ("policy", _) | ("tokenizer", DeValue::String(_)) => {}
            ("waive", DeValue::Table(reasons)) => normalise(reasons, true)?,
            (name, value) => normalise_value(value, holds_reasons || FREE_TEXT.contains(&name))?,
        }
        if table.insert(Spanned::new(key.span(), name.clone().into()), value).is_some() {
            return Err(Spanned::new(key.span(), name));
        }
    }
    Ok(())
}

fn normalise_value(value: &mut DeValue, is_free_text: bool) -> Result<(), Spanned<String>> {
    match value {
        DeValue::Table(table) => normalise(table, false)?,
        DeValue::Array(items) => {
            items.iter_mut().try_for_each(|item| normalise_value(item.get_mut(), is_free_text))?;
        }
        DeValue::String(text) if is_free_text => *text = text.replace("\r\n", "\n").into(),
        DeValue::String(word) => *word = word.to_lowercase().into(),
        _ => {}
    }
    Ok(())
}

/// Where the longest written part of a path such as `step.2.user` stands.
fn span_of(document: &DeTable, path: &str) -> Option<Range<usize>> {
    let mut keys = path.split('.');
    let first = document.get(keys.next()?)?;
    let deeper = keys.scan(first, |value, key| {
        *value = match key.parse::<usize>() {
            Ok(index) => value.get_ref().get(index)?,
            Err(_) => value.get_ref().get(key)?,
        };
        Some(*value)
    });
    Some(deeper.last().unwrap_or(first).span())
}
