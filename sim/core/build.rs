//! Scenarios are compiled in, so a new file calls for a new build.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
