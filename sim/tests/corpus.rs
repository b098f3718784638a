//! Replays the fuzz corpus, so that it keeps passing with no fuzzer installed.

use std::path::Path;

use overbrim::internal::fuzzing::TARGETS;

#[test]
fn every_fuzz_target_passes_its_corpus() {
    let fuzz = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz");
    assert_eq!(fuzz.join("fuzz_targets").read_dir().unwrap().count(), TARGETS.len());
    for (name, target) in TARGETS {
        let inputs: Vec<_> = fuzz.join("corpus").join(name).read_dir().unwrap().collect();
        assert!(!inputs.is_empty(), "{name} has no corpus");
        for path in inputs.into_iter().map(|entry| entry.unwrap().path()) {
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
