//! The one generator of scenarios and policies. Seeds, proptest and cargo-fuzz all feed it bytes.

mod choices;
mod policy;
mod proxy;
mod steps;
mod world;

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

use self::choices::Choices;
use crate::scenario::Scenario;

/// More than the longest scenario uses.
const BYTES_A_CASE: usize = 2_048;

const MAX_WINDOW: u64 = 1_000_000;
const MAX_REQUESTS: u64 = 240;
/// The proxy reads the whole body of each request, so its cases are smaller.
const MAX_PROXY_WINDOW: u64 = 8_192;
const MAX_PROXY_REQUESTS: u64 = 80;

/// Any bytes give a valid scenario, and fewer bytes a simpler one.
pub fn from_bytes(bytes: &[u8]) -> Scenario {
    within(bytes, MAX_WINDOW, MAX_REQUESTS)
}

/// A fuzzer tries short inputs first and keeps the shortest, so here a short one is also quick.
/// At `BYTES_A_CASE` it is as [`from_bytes`].
pub fn from_fuzz_input(bytes: &[u8]) -> Scenario {
    let share = bytes.len().min(BYTES_A_CASE) as f64 / BYTES_A_CASE as f64;
    let window = (MAX_WINDOW as f64 * share.powi(3)) as u64;
    let requests = (MAX_REQUESTS as f64 * share.powf(1.5)) as u64;
    within(bytes, window.max(world::LEAST_WINDOW), requests.max(1))
}

fn within(bytes: &[u8], max_window: u64, max_requests: u64) -> Scenario {
    let choices = &mut Choices::new(bytes);
    let mut scenario = world::scenario(choices, max_window);
    scenario.policy = policy::keys(choices);
    steps::add(choices, &mut scenario, max_requests);
    scenario
}

/// As [`from_bytes`], for our proxy.
pub fn for_proxy_from_bytes(bytes: &[u8]) -> Scenario {
    let (first, rest) = bytes.split_at(bytes.len().min(16));
    let mut scenario = within(rest, MAX_PROXY_WINDOW, MAX_PROXY_REQUESTS);
    proxy::suit(&mut scenario, proxy::settings(&mut Choices::new(first)));
    scenario
}

/// Case number `case` of the search with this seed.
pub fn from_seed(seed: u64, case: u64) -> Scenario {
    from_bytes(&bytes_of(seed, case))
}

pub fn for_proxy_from_seed(seed: u64, case: u64) -> Scenario {
    for_proxy_from_bytes(&bytes_of(seed, case))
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
        let edges =
            [from_bytes(&[]), from_bytes(&[0; BYTES_A_CASE]), from_bytes(&[255; BYTES_A_CASE])];
        for scenario in (0..500).map(|case| from_seed(1, case)).chain(edges) {
            let written = scenario.to_toml();
            let read = Scenario::parse(&written, None)
                .unwrap_or_else(|error| panic!("{error}\n{written}"));
            // Compared as text, since a cap may be NaN.
            assert_eq!(format!("{read:?}"), format!("{scenario:?}"));
        }
    }
}
