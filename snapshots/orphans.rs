//! Fails on a snapshot whose scenario is gone.
//!
//! It must stay in this folder: `cargo insta review` looks only where a package has a target.

use std::collections::BTreeSet;
use std::path::Path;

use overbrim::internal::catalogue;

#[test]
fn every_snapshot_has_a_scenario() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../snapshots");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let mut orphans: BTreeSet<String> =
        files.filter_map(|file| Some(file.to_str()?.strip_suffix(".snap")?.to_owned())).collect();
    assert!(!orphans.is_empty(), "there are no snapshots");
    for named in catalogue::built_in() {
        orphans.remove(&named.name.replace('/', "."));
    }
    assert!(orphans.is_empty(), "no scenario makes these snapshots; delete them: {orphans:?}");
}
