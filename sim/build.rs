//! The catalogue is compiled in, so a new scenario file calls for a new build.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
