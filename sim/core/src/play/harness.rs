//! Plays plans on their hosts and judges them, under what the user chose for all of them.

use std::path::PathBuf;
use std::sync::Arc;

use overbrim_kernel::Policy;

use crate::base::input::InputError;
use crate::base::interrupt::TemporaryFolder;
use crate::judge::Criteria;
use crate::judge::verdict::{InForce, RunResult};
use crate::play::dump;
use crate::play::exports::Folder;
use crate::play::real_model::RealModel;
use crate::play::run::{Options, run};
use crate::play::subject::{ProxyDriver, SubjectDriver};
use crate::scenario::{HostKind, Key, Plan, Wire, World};

#[derive(Debug, Clone, Default)]
pub struct Harness {
    /// Replaces the base of each scenario's policy.
    pub policy: Option<Policy>,
    /// What the user called it, for reports.
    pub policy_name: Option<String>,
    pub criteria: Criteria,
    /// Keys that search leaves out of its cases.
    pub without: Vec<Key>,
    /// Keys that it gives to any subject, though by default only ours meets them.
    pub with: Vec<Key>,
    /// What search gives its cases.
    pub world: World,
    pub recount: bool,
    pub files: Files,
    pub stops_when_stuck: bool,
    pub samples_probes: bool,
    /// Search gives only cases for our proxy.
    pub is_via_proxy: bool,
    /// Answers requests for a summary, in place of the scripted model.
    pub real_model: Option<Arc<dyn RealModel>>,
}

/// Where a run's exports go.
#[derive(Debug, Clone, Default)]
pub enum Files {
    #[default]
    Memory,
    /// Real files, removed after the run.
    Temporary,
    /// A folder for each run under this one, with its requests.
    Dump(PathBuf),
}

impl Harness {
    /// On each of the scenario's hosts, or on each of the proxy's wires.
    pub fn play(
        &self,
        plan: &Plan,
        subject: &mut dyn SubjectDriver,
    ) -> Result<Vec<RunResult>, InputError> {
        let proxy = plan.scenario.proxy.as_ref().filter(|_| subject.comes_with_a_proxy());
        let Some(proxy) = proxy else {
            return plan
                .scenario
                .hosts
                .iter()
                .map(|&host| self.play_on(host, plan, subject))
                .collect();
        };
        let wires = proxy.wires.iter().filter(|wire| wire.can_carry(&plan.scenario));
        let play = |&wire| {
            let plan = Plan::new(plan.name.clone(), plan.scenario.behind_the_proxy(wire));
            let policy = self.policy.clone().unwrap_or(overbrim_proxy::Settings::default().policy);
            Self { policy: Some(policy), ..self.clone() }.play_as(
                HostKind::Proxy,
                Some(wire),
                &plan,
                &mut ProxyDriver::new(&plan, subject.planted_bug()),
            )
        };
        wires.map(play).collect()
    }

    /// The keys that are left out of what this subject is given unasked.
    pub fn keys_left_out(&self, subject: &dyn SubjectDriver) -> Vec<Key> {
        self.keys_left_out_beside(if subject.is_ours() { &[] } else { &Key::OURS_ALONE })
    }

    pub fn keys_left_out_beside(&self, unusual: &[Key]) -> Vec<Key> {
        let unusual = unusual.iter().chain(self.world.foreign_keys());
        unusual.filter(|key| !self.with.contains(key)).chain(&self.without).copied().collect()
    }

    /// For search. A subject without our ladder is often stuck for good, and each further turn
    /// would only send it the whole history for every retry.
    pub fn play_until_stuck(
        &self,
        plan: &Plan,
        subject: &mut dyn SubjectDriver,
    ) -> Result<Vec<RunResult>, InputError> {
        Self { stops_when_stuck: !subject.features().ladder, ..self.clone() }.play(plan, subject)
    }

    pub fn play_on(
        &self,
        host: HostKind,
        plan: &Plan,
        subject: &mut dyn SubjectDriver,
    ) -> Result<RunResult, InputError> {
        self.play_as(host, None, plan, subject)
    }

    fn play_as(
        &self,
        host: HostKind,
        wire: Option<Wire>,
        plan: &Plan,
        subject: &mut dyn SubjectDriver,
    ) -> Result<RunResult, InputError> {
        let scenario = &plan.scenario;
        let policy = scenario.policy(self.policy.as_ref()).map_err(|error| {
            InputError::new(format!(
                "the [policy] of {} does not suit this policy: {error}",
                plan.name
            ))
        })?;
        let binding = match subject.features().ladder {
            _ if wire.is_some() && self.policy_name.is_none() => InForce::All,
            false => InForce::None,
            true if self.policy.is_none()
                || scenario.policy(None).is_ok_and(|own| own == policy) =>
            {
                InForce::All
            }
            true => InForce::Outcomes,
        };
        let mut criteria = self.criteria.clone().under(scenario);
        criteria.is_strict |= subject.is_ours();
        criteria.check_only(subject.features())?;
        let play = |folder| {
            run(
                plan,
                host,
                subject,
                &Options {
                    policy,
                    policy_name: self.policy_name.clone(),
                    criteria,
                    folder,
                    recount: self.recount,
                    stops_when_stuck: self.stops_when_stuck,
                    samples_probes: self.samples_probes,
                    wire,
                    real_model: self.real_model.clone(),
                },
            )
        };
        let trace = match &self.files {
            Files::Memory => play(Folder::Memory),
            Files::Temporary => {
                let folder = TemporaryFolder::new().map_err(|error| {
                    InputError::new(format!(
                        "no folder for exports: {error}; point TMPDIR at a writable one"
                    ))
                })?;
                play(Folder::Disk(folder.path().into()))
            }
            Files::Dump(root) => {
                let folder = dump::create(root, &plan.name, wire.map_or(host.into(), Into::into))?;
                let trace = play(Folder::Disk(folder.clone()));
                dump::write_requests(&folder, &trace)?;
                trace
            }
        };
        Ok(RunResult::new(trace, plan, binding))
    }
}
