//! Plays each file in `scenarios/` as a test of its own, and keeps a snapshot of what happened.

use std::path::Path;

use libtest_mimic::{Arguments, Failed, Trial};
use overbrim::internal::{Files, Harness, Plan, Reference, Scenario, Verdict, catalogue, snapshot};
use walkdir::WalkDir;

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios");
    let files = WalkDir::new(&folder)
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let trials = files.filter(|path| catalogue::is_scenario(path)).map(|path| {
        let name = catalogue::name_of(path.strip_prefix(&folder).unwrap());
        Trial::test(name.clone(), move || play(&name, &path))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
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
    settings.bind(|| insta::assert_snapshot!(name.replace('/', "."), story));

    // After the snapshot, so that a review shows what went wrong. Accepting it does not pass this.
    match runs.iter().any(|run| run.verdict == Verdict::Fail) {
        true => Err(story.into()),
        false => Ok(()),
    }
}
