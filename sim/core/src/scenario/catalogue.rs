//! Finds scenarios: the built-in ones, or those in files and folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use super::{Key, Scenario};
use crate::base::input::InputError;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

#[derive(Debug, Clone)]
pub struct Named {
    pub name: String,
    pub scenario: Scenario,
}

/// Sorted by name, such as `paste/old`.
pub fn built_in() -> Vec<Named> {
    let mut folders = vec![&BUILT_IN];
    let mut found = Vec::new();
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files().filter(|file| is_scenario(file.path())) {
            let parsed = Scenario::parse(file.contents_utf8().unwrap_or_default(), None);
            let scenario = parsed.unwrap_or_else(|error| panic!("{}", error.in_file(file.path())));
            found.push(Named { name: name_of(file.path()), scenario });
        }
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

/// A subject that is sent the whole history for each request takes minutes over this many turns.
const LONG_TURNS: u32 = 200;

/// Makes the catalogue fit for a subject other than our kernel. Gives the names of the scenarios
/// that are left out for their length. Those that cannot be played in `window` go too.
pub fn suit_to_others(scenarios: &mut Vec<Named>, window: Option<u64>) -> Vec<String> {
    scenarios.retain_mut(|named| window.is_none_or(|it| named.scenario.resize(it).is_ok()));
    for Named { scenario, .. } in scenarios.iter_mut() {
        for key in Key::OURS_ALONE {
            key.remove(scenario);
        }
    }
    let turns = |named: &Named| named.scenario.steps.iter().map(|step| step.repeat).sum::<u32>();
    scenarios.extract_if(.., |named| turns(named) >= LONG_TURNS).map(|named| named.name).collect()
}

/// The scenarios at `paths`, or with none the built-in ones. A path that does not exist may name
/// a built-in scenario or folder.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Named>, InputError> {
    if paths.is_empty() {
        return Ok(built_in());
    }
    let mut found = Vec::new();
    let mut uses = BTreeMap::<String, usize>::new();
    for path in paths {
        for named in find_at(path)? {
            *uses.entry(named.name.clone()).or_default() += 1;
            found.push((path, named));
        }
    }
    // Reports tell runs apart by name, so a shared one gives way to the path.
    let rename = |(path, mut named): (&PathBuf, Named)| {
        if uses[&named.name] > 1 && path.exists() {
            let whole =
                if path.is_dir() { path.join(&named.name) } else { path.with_extension("") };
            named.name = whole.display().to_string();
        }
        named
    };
    Ok(found.into_iter().map(rename).collect())
}

fn find_at(path: &Path) -> Result<Vec<Named>, InputError> {
    if path.is_dir() {
        return find_in_folder(path);
    }
    if !path.exists() {
        let wanted = |named: &Named| Path::new(&named.name).starts_with(path);
        let found: Vec<Named> = built_in().into_iter().filter(wanted).collect();
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let name = name_of(Path::new(path.file_name().unwrap_or_default()));
    Ok(vec![Named { name, scenario: Scenario::load(path)? }])
}

fn find_in_folder(folder: &Path) -> Result<Vec<Named>, InputError> {
    let mut found = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.map_err(|error| InputError::new(error.to_string()).in_file(folder))?;
        if is_scenario(entry.path()) && !entry.file_type().is_dir() {
            let name = name_of(entry.path().strip_prefix(folder).unwrap_or(entry.path()));
            found.push(Named { name, scenario: Scenario::load(entry.path())? });
        }
    }
    if found.is_empty() {
        return Err(
            InputError::new("holds no .toml file; name a folder of scenarios").in_file(folder)
        );
    }
    Ok(found)
}

pub fn is_scenario(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub fn name_of(path: &Path) -> String {
    let path = path.with_extension("");
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}
