//! What search needs of whatever it tests.

use super::generate::{Wanted, for_proxy_from_seed, from_seed, least_window};
use crate::base::input::InputError;
use crate::judge::verdict::RunResult;
use crate::play::harness::Harness;
use crate::play::subject::SubjectDriver;
use crate::scenario::{Key, Plan, Scenario};

/// A subject or a whole agent, on one thread.
pub trait Player {
    /// Case number `case` of the search with this seed.
    fn case(&self, seed: u64, case: u64) -> Scenario;

    /// A generated case, without what this player cannot be given.
    fn adapt(&self, case: Scenario) -> Scenario;

    /// Whether shrinking may try `scenario`.
    fn admits(&self, scenario: &Scenario) -> bool;

    /// The runs may end once the player is stuck for good.
    fn play(&mut self, scenario: &Scenario) -> Result<Vec<RunResult>, InputError>;

    /// As `play`, for one case among many. It may leave out some of the costliest checks.
    fn play_quickly(&mut self, scenario: &Scenario) -> Result<Vec<RunResult>, InputError> {
        self.play(scenario)
    }

    /// How often in a row a failure must show before it is believed.
    fn confirmations(&self) -> u32 {
        1
    }
}

pub struct SubjectPlayer<'a> {
    harness: &'a Harness,
    subject: Box<dyn SubjectDriver>,
}

impl<'a> SubjectPlayer<'a> {
    pub fn new(harness: &'a Harness, subject: Box<dyn SubjectDriver>) -> Self {
        Self { harness, subject }
    }

    fn play_under(
        &mut self,
        harness: &Harness,
        scenario: &Scenario,
    ) -> Result<Vec<RunResult>, InputError> {
        let mut scenario = scenario.clone();
        harness.world.apply_to(&mut scenario);
        harness.play_until_stuck(&Plan::new("", scenario), self.subject.as_mut())
    }
}

impl Player for SubjectPlayer<'_> {
    fn case(&self, seed: u64, case: u64) -> Scenario {
        let Harness { policy, without, is_via_proxy, world, criteria, .. } = self.harness;
        let wanted = Wanted { world, keeps: &criteria.keeps };
        let has_a_share =
            self.subject.comes_with_a_proxy() && policy.is_none() && !without.contains(&Key::Proxy);
        // A prime, so that every shard gets some.
        let is_for_proxy = *is_via_proxy || (has_a_share && case % 13 == 12);
        self.adapt(if is_for_proxy {
            for_proxy_from_seed(seed, case, wanted)
        } else {
            from_seed(seed, case, wanted)
        })
    }

    /// A policy that the user chose is tested as it is, and another subject has none of ours.
    fn adapt(&self, mut case: Scenario) -> Scenario {
        if self.harness.policy.is_some() || !self.subject.features().ladder {
            case.policy.clear();
        }
        for key in self.harness.keys_left_out(self.subject.as_ref()) {
            key.remove(&mut case);
        }
        case
    }

    fn admits(&self, scenario: &Scenario) -> bool {
        let has_one_wire = scenario.proxy.as_ref().is_some_and(|proxy| proxy.wires.len() == 1);
        let (world, window) = (&self.harness.world, scenario.provider.window);
        world.window.map_or(window >= least_window(world), |own| own == window)
            && (has_one_wire || (scenario.proxy.is_none() && !self.harness.is_via_proxy))
            && scenario.says_what_it_keeps()
            && scenario.policy(self.harness.policy.as_ref()).is_ok()
    }

    fn play(&mut self, scenario: &Scenario) -> Result<Vec<RunResult>, InputError> {
        self.play_under(self.harness, scenario)
    }

    fn play_quickly(&mut self, scenario: &Scenario) -> Result<Vec<RunResult>, InputError> {
        self.play_under(&Harness { samples_probes: true, ..self.harness.clone() }, scenario)
    }
}
