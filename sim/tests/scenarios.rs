//! Plays each file in `scenarios/` as a test of its own, and keeps a snapshot of what happened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};
use overbrim::internal::{Files, Harness, Plan, Reference, Scenario, Verdict, catalogue, snapshot};
use walkdir::WalkDir;

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios");
    let files = WalkDir::new(&folder)
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let scenarios: Vec<(String, PathBuf)> = files
        .filter(|path| catalogue::is_scenario(path))
        .map(|path| (catalogue::name_of(path.strip_prefix(&folder).unwrap()), path))
        .collect();
    let wanted = scenarios.iter().map(|(name, _)| snapshot_name(name) + ".snap").collect();
    let orphans = Trial::test("every_snapshot_has_a_scenario", move || find_orphans(&wanted));
    let trials = scenarios
        .into_iter()
        .map(|(name, path)| Trial::test(name.clone(), move || play(&name, &path)));
    libtest_mimic::run(&Arguments::from_args(), trials.chain([orphans]).collect()).exit();
}

fn snapshot_name(scenario: &str) -> String {
    scenario.replace('/', ".")
}

fn find_orphans(wanted: &BTreeSet<String>) -> Result<(), Failed> {
    let mut orphans = BTreeSet::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("../snapshots").read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        orphans.extend((name.ends_with(".snap") && !wanted.contains(&name)).then_some(name));
    }
    match orphans.is_empty() {
        true => Ok(()),
        false => Err(format!("no scenario makes these snapshots; delete them: {orphans:?}").into()),
    }
}

fn play(name: &str, path: &Path) -> Result<(), Failed> {
    let plan = Plan::new(name, Scenario::load(path)?);
    let harness = Harness { files: Files::Temporary, ..Harness::default() };
    let runs = harness.play(&plan, &mut Reference::default())?;
    let story = snapshot::render(&plan.scenario.description, &runs);

    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../../snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(snapshot_name(name), story));

    // After the snapshot, so that a review shows what went wrong. Accepting it does not pass this.
    match runs.iter().any(|run| run.verdict == Verdict::Fail) {
        true => Err(story.into()),
        false => Ok(()),
    }
}
