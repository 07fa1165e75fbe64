//! Tells Cargo what to watch, and how to link.

fn main() {
    // The embedded directories are no Rust sources.
    println!("cargo::rerun-if-changed=manifests");
    println!("cargo::rerun-if-changed=examples/demo");
    println!("cargo::rerun-if-changed=examples/night");

    // Linux's loader would patch 60,000 addresses at every start, which is a third of a hook's time. The price is that the
    // program's own code lies at a fixed address. Its libraries, heap and stack still do not.
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
