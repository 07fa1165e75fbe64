//! Runs the commands of the tutorials, in the sandbox.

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

/// The language and the text of each block of `page`.
fn blocks_of(page: &str) -> std::vec::IntoIter<(String, String)> {
    let blocks = Regex::new("(?s)```(sh|text)\n(.*?)```").unwrap();
    Vec::from_iter(
        blocks
            .captures_iter(page)
            .map(|block| (block[1].to_owned(), block[2].to_owned())),
    )
    .into_iter()
}

/// Runs each block of commands, and looks for each block of text in the output before it.
fn follow(repo: &Repo, blocks: impl Iterator<Item = (String, String)>) {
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
}

const SEARCH: &str = r#"reply=Done.
case $TRELLIS_ROLE in
implement)
  sed -i '$d' app.py
  echo '    return sql("select text from notes where strpos(lower(text), lower(%s)) > 0 order by id", request.args.get("q", ""))' >>app.py
  printf 'from app import app\ndef test_search():\n    client = app.test_client()\n    for text in ["Oat MILK", "Tea"]: client.post("/", data={"text": text})\n    found = client.get("/?q=milk").json\n    assert "Oat MILK" in found and "Tea" not in found\n' >test_search.py
  reply='COVERS 1: test_search';;
finish)
  printf 'from app import app\ndef test_percent():\n    client = app.test_client()\n    for text in ["100%%", "1000"]: client.post("/", data={"text": text})\n    assert client.get("/?q=0%%25").json == ["100%%"]\n' >test_percent.py
  reply='TRIES 1: test_percent';;
esac
cat >/dev/null
printf '{"type": "result", "subtype": "success", "is_error": false, "session_id": "s", "result": "%s"}\n' "$reply""#;

#[test]
#[ignore = "needs PostgreSQL, bubblewrap and Python's registry"]
fn the_web_tutorial_leads_to_a_confirmed_criterion_on_a_database() {
    let mut repo = Repo::bare();
    repo.env.extend(network_variables());
    // Set-up needs this machine's way to its registry, so a script stands in for the agent's CLI.
    repo.script("../bin/claude", SEARCH);
    repo.sh(&format!(
        "cp -r '{}/examples' .",
        env!("CARGO_MANIFEST_DIR")
    ));
    let mut blocks = blocks_of(include_str!("../../docs/tutorial-web.md"));
    follow(&repo, blocks.by_ref().take(2));
    repo.root.set_file_name("notes");
    follow(&repo, blocks);
    has(&repo.git("show main:app.py"), "strpos");
    assert_eq!(repo.run("status search --json").json()["confined"], true);
}

#[test]
#[ignore = "needs Claude Code, bubblewrap and cargo's registry"]
fn it_leads_from_init_to_a_landed_change() {
    let mut blocks = blocks_of(include_str!("../../docs/tutorial.md"));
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
    follow(&repo, blocks);
    has(&repo.git("show main:src/lib.rs"), "count().max(1)");
    repo.sh("cargo test -q --test hamming");
}
