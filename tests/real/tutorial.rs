//! Runs the tutorial's commands on the real project that it names, with the real Claude Code in the sandbox.

use regex_lite::Regex;
use serde_json::json;

use crate::model::Model;
use crate::support::*;

const FUNCTION: &str = r#"cat >>src/lib.rs <<'CODE'

/// The share of positions at which two strings of one length agree.
pub fn normalized_hamming(a: &str, b: &str) -> Result<f64, StrSimError> {
    Ok(1.0 - hamming(a, b)? as f64 / a.chars().count() as f64)
}
CODE
echo '#[test] fn half_agree() { assert_eq!(strsim::normalized_hamming("ab", "ax"), Ok(0.5)); }' >tests/hamming.rs"#;
const EMPTY_STRINGS: &str = r#"sed -i 's/ \/ a.chars().count() as f64)$/ \/ a.chars().count().max(1) as f64)/' src/lib.rs
echo '#[test] fn empty_strings_agree() { assert_eq!(strsim::normalized_hamming("", ""), Ok(1.0)); }' >>tests/hamming.rs"#;

#[test]
#[ignore = "needs Claude Code, bubblewrap and cargo's registry"]
fn it_leads_from_init_to_a_landed_change() {
    let page = include_str!("../../docs/tutorial.md");
    let blocks = Regex::new("(?s)```(sh|text)\n(.*?)```").unwrap();
    let mut blocks = blocks
        .captures_iter(page)
        .map(|block| (block[1].to_owned(), block[2].to_owned()));
    let mut repo = Repo::bare();
    repo.add_rust_to_path();
    repo.root = repo.out.clone();

    // Only this block gets this machine's way to its registry, and no agent runs in it.
    let mut fetch = repo.command("sh");
    fetch
        .args(["-ec", &blocks.next().unwrap().1])
        .envs(network_variables());
    Ran::from(fetch.output().unwrap()).exits(0);
    repo.root.push("strsim");
    let rules = json!([
        {"when": "Two empty strings", "steps": [{"shell": EMPTY_STRINGS}, {"say": "Two empty strings give 1.0 now."}]},
        {"when": "# Role: implement", "steps": [{"shell": FUNCTION}, {"say": "Added normalized_hamming, with a test.\nCOVERS 1: half_agree"}]},
    ]);
    let _model = Model::start(&mut repo, "claude", rules);

    let mut output = String::new();
    for (language, text) in blocks {
        if language == "sh" {
            output = repo.try_sh(&format!("set -e\n{text}")).exits(0).all();
            println!("{text}{output}");
            continue;
        }
        // What differs from run to run is left out with an ellipsis.
        for part in text.lines().flat_map(|line| line.split('…')) {
            has(&output, part.trim());
        }
    }
    has(&repo.git("show main:src/lib.rs"), "count().max(1)");
    repo.sh("cargo test -q --test hamming");
}
