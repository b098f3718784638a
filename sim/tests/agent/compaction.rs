//! Faults of compaction that public reports describe, each beside an agent that is without it.

use std::thread;

use crate::Test;
use crate::folder::{Folder, outline};

pub const TESTS: &[Test] = &[
    ("half a summary is taken for a whole one", || {
        twins("takes-half", "long-summary", "summary-complete")
    }),
    ("a call is taken for a summary", || twins("offers-tools", "call-for-a-summary", "floor")),
    ("a prompt that comes during a compaction is overwritten", || {
        twins("overwrites", "impatient-user", "last-user-intact")
    }),
    ("a patient user does not meet that", patient_user),
    ("recall tells an agent that summarises from one that slides", recall),
];

/// It waits for the compaction that follows a turn.
const PATIENT: &str = "command = [{program}]
    session = { send = '{{prompt}}', idle = [{ event = 'done' }], quiet_ms = 150 }";

fn twins(bug: &str, scenario: &str, invariant: &str) {
    let play = |habits: &str| Folder::of(habits, PATIENT).play(&format!("compaction/{scenario}"));
    let (sound, faulty) = thread::scope(|scope| {
        let sound = scope.spawn(|| play("compacts"));
        let faulty = play(&format!("compacts+{bug}"));
        (sound.join().unwrap(), faulty)
    });
    assert_eq!(outline(&sound), "pass; ; ", "{:#}", sound["violations"]);
    assert_eq!(faulty["violations"][0]["invariant"], invariant, "{}", outline(&faulty));
}

fn patient_user() {
    let run = Folder::of("compacts+overwrites", PATIENT).play("compaction/call-for-a-summary");
    assert_eq!(run["verdict"], "pass");
}

fn recall() {
    let recall = |habits| {
        Folder::of(habits, PATIENT).json("recall --agent preset.toml --window 8000 --rounds 2")
    };
    let ((kept, has_failed), (slid, slid_has_failed)) = (recall("compacts"), recall("slides"));
    assert_eq!((has_failed, slid_has_failed), (false, true), "{kept:#}");
    assert_eq!(slid["lost"][0]["cause"], "dropped");
}
