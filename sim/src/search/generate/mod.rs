//! The one generator of scenarios and policies. Seeds, proptest and cargo-fuzz all feed it bytes.

mod choices;
mod policy;
mod proxy;
mod setting;
mod steps;

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

use self::choices::Choices;
pub use self::setting::least_window;
use crate::scenario::{Scenario, World};

/// More than the longest scenario uses.
const BYTES_A_CASE: usize = 2_048;

const MAX_WINDOW: u64 = 1_000_000;
const MAX_REQUESTS: u64 = 240;
/// The proxy reads the whole body of each request, so its cases are smaller.
const MAX_PROXY_WINDOW: u64 = 8_192;
const MAX_PROXY_REQUESTS: u64 = 80;

/// What the user asks of every case.
#[derive(Debug, Clone, Copy)]
pub struct Wanted<'a> {
    /// A case is written to suit it, and is played after [`World::apply_to`].
    pub world: &'a World,
    /// The first prompt says those that the system text does not.
    pub keeps: &'a [String],
}

impl Default for Wanted<'_> {
    fn default() -> Self {
        static NONE: World =
            World { window: None, max_output: None, system: None, tools: None, tokenizer: None };
        Self { world: &NONE, keeps: &[] }
    }
}

/// A fuzzer tries short inputs first and keeps the shortest, so here a short one is also quick.
/// Any bytes give a valid scenario. At `BYTES_A_CASE` it is as large as those of a seed.
pub fn from_fuzz_input(bytes: &[u8]) -> Scenario {
    let share = bytes.len().min(BYTES_A_CASE) as f64 / BYTES_A_CASE as f64;
    let window = (MAX_WINDOW as f64 * share.powi(3)) as u64;
    let requests = (MAX_REQUESTS as f64 * share.powf(1.5)) as u64;
    within(bytes, window.max(setting::LEAST_WINDOW), requests.max(1), Wanted::default())
}

fn within(bytes: &[u8], max_window: u64, max_requests: u64, wanted: Wanted) -> Scenario {
    let choices = &mut Choices::new(bytes);
    let mut scenario = setting::scenario(choices, max_window, wanted.world);
    let (keys, policy) = policy::generate(choices);
    scenario.policy = keys;
    steps::add(choices, &mut scenario, &policy, max_requests, wanted);
    scenario
}

pub fn for_proxy_from_bytes(bytes: &[u8], wanted: Wanted) -> Scenario {
    let (first, rest) = bytes.split_at(bytes.len().min(16));
    let mut scenario = within(rest, MAX_PROXY_WINDOW, MAX_PROXY_REQUESTS, wanted);
    proxy::suit(&mut scenario, proxy::settings(&mut Choices::new(first)));
    scenario
}

/// Case number `case` of the search with this seed.
pub fn from_seed(seed: u64, case: u64, wanted: Wanted) -> Scenario {
    within(&bytes_of(seed, case), MAX_WINDOW, MAX_REQUESTS, wanted)
}

pub fn for_proxy_from_seed(seed: u64, case: u64, wanted: Wanted) -> Scenario {
    for_proxy_from_bytes(&bytes_of(seed, case), wanted)
}

fn bytes_of(seed: u64, case: u64) -> [u8; BYTES_A_CASE] {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(case);
    let mut bytes = [0; BYTES_A_CASE];
    random.fill_bytes(&mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_is_valid_and_survives_being_written() {
        let edges = [&[][..], &[0; BYTES_A_CASE], &[255; BYTES_A_CASE]].map(from_fuzz_input);
        let worlds = [None, Some(256), Some(200_000), Some(16_000_000)]
            .map(|window| World { window, ..World::default() });
        let wanted = |case: u64| Wanted { world: &worlds[case as usize % 7 % 4], keeps: &[] };
        for scenario in (0..700).map(|case| from_seed(1, case, wanted(case))).chain(edges) {
            let written = scenario.to_toml();
            let read = Scenario::parse(&written, None)
                .unwrap_or_else(|error| panic!("{error}\n{written}"));
            // Compared as text, since a cap may be NaN.
            assert_eq!(format!("{read:?}"), format!("{scenario:?}"));
        }
    }
}
