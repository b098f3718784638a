//! From a recording's file to what the runner plays.

use std::num::NonZeroUsize;
use std::path::Path;

use super::{Recording, parse_one};
use crate::base::input::{self, InputError};
use crate::scenario::{Length, Plan, Scenario, Step, World, catalogue};

impl Recording {
    /// `note` is told how the file was read, and what was repaired in it.
    pub fn load(
        file: &Path,
        wanted: Option<NonZeroUsize>,
        note: &mut dyn FnMut(String),
    ) -> Result<Self, InputError> {
        let recording = parse_one(&input::read(file)?, wanted)
            .map_err(|error| InputError::new(error.message).at_line(error.line).in_file(file))?;
        note(format!("{}: read as {}{}", file.display(), recording.format, recording.origin));
        recording.repairs.iter().for_each(|repair| note(format!("  repaired: {repair}")));
        Ok(recording)
    }

    /// It takes the user's system text and tools, and keeps the names of its calls.
    pub fn move_into(&mut self, world: &World, scenario: &mut Scenario) {
        World { system: None, tools: None, ..*world }.apply_to(scenario);
        self.system = world.system.as_deref().map(Into::into).or(self.system.take());
        let tools = world.tools.as_ref().map(|tools| tools.json.as_str().into());
        self.schemas = tools.or(self.schemas.take());
    }

    /// As [`plan`](Self::plan), named after its file.
    pub fn plan_of_file(self, file: &Path, scenario: Scenario) -> Result<Plan, InputError> {
        let name = catalogue::name_of(Path::new(file.file_name().unwrap_or_default()));
        self.plan(name, scenario).map_err(|error| error.in_file(file))
    }

    /// This conversation, with the provider and the host of `scenario`.
    pub fn plan(self, name: impl Into<String>, mut scenario: Scenario) -> Result<Plan, InputError> {
        let Self { system, schemas, exchanges, .. } = self;
        let rounds = exchanges.iter().flat_map(|exchange| &exchange.rounds);
        let turns = exchanges.len() as u64;
        let length = Length {
            turns,
            requests: rounds.clone().count() as u64,
            messages: turns + rounds.map(|round| 1 + 2 * round.calls.len() as u64).sum::<u64>(),
        };
        if let Some(excess) = length.excess() {
            return Err(InputError::new(format!("has {excess}; replay a part of it")));
        }
        scenario.steps = vec![Step::default()];
        Ok(Plan {
            name: name.into(),
            scenario,
            system,
            schemas,
            turns: exchanges.into_iter().map(|exchange| (0, exchange)).collect(),
            values: Vec::new(),
        })
    }
}
