//! Rust.

use super::ci;
use super::proposal::{Proposal, command};
use super::root::Root;

pub fn propose(root: &Root, ci: &[Vec<String>], proposal: &mut Proposal) {
    if !root.has("Cargo.toml") {
        return;
    }
    for line in ci {
        let words = ci::words(line);
        // Another toolchain or target may not be installed here.
        let is_foreign = words
            .iter()
            .any(|word| word.starts_with("-Z") || word.split('=').next() == Some("--target"));
        if is_foreign || ci::is_unfit(&words) {
            continue;
        }
        match words[..] {
            ["cargo", "fmt", ..] if words.contains(&"--check") => {
                proposal.gate("cargo-fmt", &command(&words))
            }
            ["cargo", "clippy", ..] => proposal.gate("cargo-clippy", &command(&words)),
            _ => {}
        }
    }
    if root.has("rustfmt.toml") || root.has(".rustfmt.toml") {
        proposal.gate("cargo-fmt", "cargo fmt --check");
    }
    if root.toml("Cargo.toml").get("workspace").is_some() {
        proposal.gate("cargo-test", "cargo test --workspace");
    } else {
        proposal.gate("cargo-test", "cargo test");
    }
}
