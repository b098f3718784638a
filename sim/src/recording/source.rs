//! A conversation that the user named: a scenario, or a recording.

use std::path::PathBuf;

use super::{Recording, is_recording};
use crate::base::input::InputError;
use crate::scenario::catalogue::{self, Named};
use crate::scenario::{Plan, Scenario, World};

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
            let mut recording = Recording::load(file, None, note)?;
            recording.move_into(world, &mut scenario);
            sources.push(Self::Recorded(recording.plan_of_file(file, scenario)?.into()));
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
