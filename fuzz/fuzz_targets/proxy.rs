#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| overbrim::internal::fuzzing::proxy(bytes));
