//! The flags that say what a subject is held to, and what search gives it.

use regex::Regex;

use super::ignored;
use crate::base::input::InputError;
use crate::judge::Criteria;
use crate::judge::invariants::Invariant;
use crate::play::harness::Harness;
use crate::scenario::Key;

/// One `--waive` may name several.
type Waivers = Vec<(Invariant, String)>;

#[derive(clap::Args)]
pub struct Judging {
    /// Do not judge these invariants, such as 'floor=we keep only the last turn'
    #[arg(long, value_name = "ID[=WHY]", value_parser = Criteria::parse_waivers)]
    waive: Vec<Waivers>,
    /// Judge just these invariants, each as an error
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = Criteria::parse_invariant)]
    only: Vec<Invariant>,
    /// Fail on warnings too, as our own kernel always does
    #[arg(long)]
    strict: bool,
    /// The share of the budget that a loss must leave filled; any breach is then an error [default: the policy's, or 25%]
    #[arg(long, value_name = "SHARE", value_parser = Criteria::parse_floor)]
    floor: Option<f64>,
    /// A new tool result over this many tokens may be shortened [default: 1000]
    #[arg(long, value_name = "N")]
    cap: Option<u64>,
    /// What the subject leaves where it cuts; with this, marker-idempotent applies to it
    #[arg(long, value_name = "REGEX", value_parser = Criteria::parse_marker)]
    marker: Option<Regex>,
    /// Every request must hold this text, such as a project's rule. Search says it in the first prompt
    #[arg(long, value_name = "TEXT", value_parser = Criteria::parse_kept)]
    keeps: Vec<String>,
}

impl Judging {
    pub fn criteria(&self) -> Criteria {
        let waived = self.waive.iter().flatten().cloned().collect();
        Criteria {
            waived,
            only: self.only.iter().copied().collect(),
            is_strict: self.strict,
            floor: self.floor,
            cap: self.cap,
            marker: self.marker.clone(),
            keeps: self.keeps.clone(),
        }
    }

    /// The same flags, for a command line.
    pub fn words(&self) -> Vec<String> {
        let waived = self.waive.iter().flatten().map(|(invariant, why)| match why.is_empty() {
            true => ("--waive", Some(invariant.id().to_owned())),
            false => ("--waive", Some(format!("{}={why}", invariant.id()))),
        });
        let only = self.only.iter().map(|invariant| ("--only", Some(invariant.id().to_owned())));
        let flags = waived.chain(only).chain([
            ("--floor", self.floor.map(|it| it.to_string())),
            ("--cap", self.cap.map(|it| it.to_string())),
        ]);
        let flags = flags.filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
        let flags = flags.chain(self.strict.then(|| "--strict".to_owned()));
        // Joined, since a pattern may start with a dash.
        let flags = flags.chain(self.marker.iter().map(|marker| format!("--marker={marker}")));
        flags.chain(self.keeps.iter().map(|text| format!("--keeps={text}"))).collect()
    }
}

#[derive(clap::Args)]
pub struct Generating {
    /// Leave these scenario keys out, such as interjection,max_images
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    without: Vec<Key>,
    /// Generate these keys after all: rules, for another subject; with --window, switch or a limit such as max_bytes
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    with: Vec<Key>,
}

impl Generating {
    /// `unusual` are the keys that this subject is not given unasked.
    pub fn add_to(&self, harness: &mut Harness, unusual: &[Key]) -> Result<(), InputError> {
        let left_out = harness.keys_left_out_beside(unusual);
        if let Some(key) = self.with.iter().find(|key| !left_out.contains(key)) {
            return Err(ignored::error(
                &format!("--with {key}"),
                "search generates that key anyway",
            ));
        }
        (harness.without, harness.with) = (self.without.clone(), self.with.clone());
        Ok(())
    }
}
