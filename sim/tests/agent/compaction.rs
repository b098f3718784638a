//! Faults of compaction that public reports describe, each beside an agent that is without it.

use std::thread;

use crate::Test;
use crate::folder::{Folder, outline};

pub const TESTS: &[Test] = &[
    ("half a summary is taken for a whole one", || {
        twins("takes-half", "compaction/long-summary", "summary-complete")
    }),
    ("a call is taken for a summary", || {
        twins("offers-tools", "compaction/call-for-a-summary", "floor")
    }),
    ("a prompt that comes during a compaction is overwritten", || {
        twins("overwrites", "impatient.toml", "last-user-intact")
    }),
    ("a patient user does not meet that", patient_user),
    ("recall tells an agent that summarises from one that slides", recall),
];

/// `.ci/run` calls these.
pub const SLOW_TESTS: &[Test] = &[("the catalogue's impatient user finds the overwrite", || {
    twins("overwrites", "compaction/impatient-user", "last-user-intact")
})];

/// It waits for the compaction that follows a turn.
const PATIENT: &str = "command = [{program}]
    session = { send = '{{prompt}}', idle = [{ event = 'done' }], quiet_ms = 150 }";

/// As `compaction/impatient-user`, in fewer turns: an impatient one waits 600 ms for a compaction.
const IMPATIENT: &str = "provider = { window = 8000, output = 'separate' }
    [[step]]
    user = { kind = 'prose', window_pct = 20 }
    impatient = true
    repeat = 6";

/// Most of a run is spent waiting, so two are made at once.
fn both<T: Send>(habits: [&str; 2], play: impl Fn(&str) -> T + Sync) -> [T; 2] {
    thread::scope(|scope| habits.map(|it| scope.spawn(|| play(it))).map(|it| it.join().unwrap()))
}

fn twins(bug: &str, scenario: &str, invariant: &str) {
    let [sound, faulty] = both(["compacts", &format!("compacts+{bug}")], |habits| {
        let folder = Folder::of(habits, PATIENT);
        folder.write("impatient.toml", IMPATIENT);
        folder.play(scenario)
    });
    assert_eq!(outline(&sound), "pass; ; ", "{:#}", sound["violations"]);
    assert_eq!(faulty["violations"][0]["invariant"], invariant, "{}", outline(&faulty));
}

fn patient_user() {
    let run = Folder::of("compacts+overwrites", PATIENT).play("compaction/call-for-a-summary");
    assert_eq!(run["verdict"], "pass");
}

fn recall() {
    let recall = |habits: &str| {
        Folder::of(habits, PATIENT).json("recall --agent preset.toml --window 8000 --rounds 2")
    };
    let [(kept, has_failed), (slid, slid_has_failed)] = both(["compacts", "slides"], recall);
    assert_eq!((has_failed, slid_has_failed), (false, true), "{kept:#}");
    assert_eq!(slid["lost"][0]["cause"], "dropped");
}
