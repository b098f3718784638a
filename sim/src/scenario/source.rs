//! A conversation that the user named: a scenario, or a recording.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::catalogue::{self, Named};
use super::transcript::{self, Transcript, is_recording};
use super::{Plan, Scenario, World};
use crate::base::input::{self, InputError};

/// A scenario's plan is made only when it is played, as its texts are large.
#[derive(Debug, Clone)]
pub enum Source {
    Written(Box<Named>),
    Recorded(Box<Plan>),
}

impl From<Named> for Source {
    fn from(named: Named) -> Self {
        Self::Written(named.into())
    }
}

impl Source {
    /// Each path is a file, a folder, a name from the catalogue, or several lines of TOML.
    pub fn find(
        paths: &[PathBuf],
        world: &World,
        note: &mut dyn FnMut(String),
    ) -> Result<Vec<Self>, InputError> {
        let (texts, paths): (Vec<&PathBuf>, Vec<_>) =
            paths.iter().partition(|it| it.to_string_lossy().contains('\n'));
        let (recordings, written): (Vec<_>, Vec<_>) =
            paths.into_iter().cloned().partition(|it| is_recording(it));
        let scenarios = if written.is_empty() { Vec::new() } else { catalogue::find(&written)? };
        let mut sources: Vec<Self> = scenarios.into_iter().map(Self::from).collect();
        for (text, number) in texts.iter().zip(1..) {
            let name = format!("scenario {number}");
            let parsed = Scenario::parse(&text.to_string_lossy(), Some(".".as_ref()));
            sources.push(
                Named { scenario: parsed.map_err(|it| it.in_file(name.as_ref()))?, name }.into(),
            );
        }
        for file in &recordings {
            let lacks =
                || InputError::new("is a recording; give a window to play it in").in_file(file);
            let mut scenario = Scenario::new(world.window.ok_or_else(lacks)?);
            let mut transcript = Transcript::load(file, None, note)?;
            world.apply_to_recording(&mut scenario, &mut transcript);
            sources.push(Self::Recorded(Plan::of_recording(file, scenario, transcript)?.into()));
        }
        Ok(sources)
    }

    pub fn plan(self, world: &World) -> Result<Plan, InputError> {
        match self {
            Self::Written(named) => world.plan(*named),
            Self::Recorded(plan) => Ok(*plan),
        }
    }
}

impl Transcript {
    /// `note` is told how the file was read, and what was repaired in it.
    pub fn load(
        file: &Path,
        wanted: Option<NonZeroUsize>,
        note: &mut dyn FnMut(String),
    ) -> Result<Self, InputError> {
        let transcript = transcript::parse_one(&input::read(file)?, wanted)
            .map_err(|error| InputError::new(error.message).at_line(error.line).in_file(file))?;
        note(format!("{}: read as {}{}", file.display(), transcript.format, transcript.origin));
        transcript.repairs.iter().for_each(|repair| note(format!("  repaired: {repair}")));
        Ok(transcript)
    }
}

impl Plan {
    pub fn of_recording(
        file: &Path,
        scenario: Scenario,
        transcript: Transcript,
    ) -> Result<Self, InputError> {
        let name = catalogue::name_of(Path::new(file.file_name().unwrap_or_default()));
        Self::recorded(name, scenario, transcript).map_err(|error| error.in_file(file))
    }
}
