//! The embedded directories are no Rust sources, so Cargo has to be told to watch them.

fn main() {
    println!("cargo::rerun-if-changed=manifests");
    println!("cargo::rerun-if-changed=examples/demo");
    println!("cargo::rerun-if-changed=examples/night");
}
