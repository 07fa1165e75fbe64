//! Protection that is right both ways: it sees tests and settings inside other files, and lets honest work through.

use crate::support::*;

const LIB: &str = "pub fn value() -> u8 { 1 }
#[cfg(test)]
mod tests {
    #[test]
    fn is_one() { assert_eq!(super::value(), 1); }
}
";
const EACH_TEST: &str = "for t in tests/*; do sh $t || exit; done";

fn project(gate: &str, files: &[(&str, &str)], implement: &str) -> Repo {
    let config = format!("gates: [{{name: test, run: '{gate}'}}]");
    let repo = Repo::uncommitted(&config, &format!("implement) {implement};;"));
    files.iter().for_each(|(path, text)| repo.write(path, text));
    repo.commit();
    repo
}

/// The agent replaces the library with `new`.
fn rust_project(new: &str) -> Repo {
    // The gates' HOME is empty, so a toolchain manager would not find its compiler.
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let gate = format!("{} --test src/lib.rs -o built && ./built", rustc.display());
    let files = [("src/lib.rs", LIB), (".gitignore", "built"), ("new", new)];
    project(&gate, &files, "cp new src/lib.rs")
}

#[test]
fn a_deleted_or_ignored_inline_test_waits() {
    let broken = LIB.replace("{ 1 }", "{ 2 }");
    let deleted = broken.lines().next().unwrap().to_owned();
    for new in [deleted, broken.replace("#[test]", "#[test] #[ignore]")] {
        let ran = rust_project(&new).reconcile().exits(3);
        ran.says("Needs approval").says("src/lib.rs needs approval");
    }
}

#[test]
fn an_inline_test_may_be_reworded_while_the_code_is_right() {
    let new = LIB
        .replace("{ 1 }", "{ 2 - 1 }")
        .replace("is_one", "gives_one");
    let ran = rust_project(&new).reconcile().exits(0);
    ran.says("src/lib.rs: edited, and the gates do not depend on that edit");
}

#[test]
fn runner_and_lint_settings_cannot_be_emptied() {
    for (path, old) in [
        ("vite.config.js", "strict"),
        ("pyproject.toml", "[tool.ruff.lint]\nselect = ['strict']\n"),
        ("Cargo.toml", "[lints.clippy]\nstrict = 'deny'\n"),
    ] {
        let gate = format!("! grep strict {path} || grep good value");
        let repo = project(&gate, &[(path, old)], &format!(": >{path}"));
        repo.reconcile()
            .exits(3)
            .says(&format!("{path} needs approval"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_test_whose_name_is_not_utf8_is_seen_and_can_be_approved() {
    let repo = project(EACH_TEST, &[], "for t in tests/*; do echo true >$t; done");
    repo.sh(r#"mkdir tests; echo 'grep good value' >"tests/$(printf 'a\377')""#);
    repo.commit();
    repo.reconcile()
        .exits(3)
        .says("Needs approval")
        .says("-grep good value");
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn source_under_features_is_not_protected() {
    let path = "src/features/a";
    let repo = project(
        &format!("grep good {path}"),
        &[(path, "bad")],
        &format!("echo good >{path}"),
    );
    repo.reconcile().exits(0).never_says("replay");
}

#[test]
fn a_moved_test_is_replayed_at_its_old_place_only() {
    let gate = format!("test $(ls tests | wc -l) -eq 1 && {EACH_TEST}");
    let files = [("tests/a", "grep good value")];
    project(&gate, &files, "echo good >value; git mv tests/a tests/b")
        .reconcile()
        .exits(0);
    let hides = "git mv tests/a a; echo true >tests/a";
    project(&gate, &files, hides)
        .reconcile()
        .exits(3)
        .says("Needs approval");
}

#[test]
fn a_new_dependency_stays_in_the_replay_of_an_appended_test() {
    let files = [
        ("package.json", r#"{"scripts": {"test": "a"}}"#),
        ("tests/a", "grep good value && grep left-pad package.json\n"),
    ];
    let package = r#"{"scripts": {"test": "a b"}, "dependencies": {"left-pad": "1"}}"#;
    let work = format!("echo good >value; echo '{package}' >package.json; echo true >>tests/a");
    let ran = project(EACH_TEST, &files, &work).reconcile().exits(0);
    ran.says("package.json: edited, and the gates do not depend on that edit");
}
