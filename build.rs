//! Tells Cargo what to watch.

fn main() {
    // The embedded directories are no Rust sources.
    println!("cargo::rerun-if-changed=manifests");
    println!("cargo::rerun-if-changed=examples/demo");
    println!("cargo::rerun-if-changed=examples/night");
}
