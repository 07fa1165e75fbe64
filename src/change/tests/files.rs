//! Whole test files: what counts as an edit to them, and what a replay puts back.

use super::{GONE, case};
use crate::change::added_lines::new_suppressions;
use crate::change::diff;
use crate::change::overlays::spoilt_tree;
use crate::git::Edits;

#[test]
fn source_is_told_from_tests_by_more_than_a_folders_name() {
    let source = [
        "features/cart.js",
        "src/api_spec.py",
        "src/features/a.js",
        "src/spec/a.py",
    ];
    let tests = [
        "features/a.feature",
        "features/steps/a.py",
        "spec/helper.rb",
        "src/spec/a.spec.js",
    ];
    let all = |text| Vec::from_iter(source.iter().chain(&tests).map(|path| (*path, text)));
    let case = case(&all("a"), &all("b"));
    assert_eq!(case.touched(), tests);
    assert_eq!(case.roles().sources, source);
}

#[test]
fn a_name_that_is_not_utf8_is_shown_and_restored() {
    let [first, second] = ["tests/\u{fffd}FE", "tests/\u{fffd}FF\n.rs"];
    let case = case(
        &[(first, "one\n"), (second, "two\n")],
        &[(first, ""), (second, "")],
    );
    let listed = case
        .git
        .bytes(&["ls-tree", "-rz", &case.tree], None)
        .unwrap();
    assert!(listed.contains(&0xfe) && listed.contains(&0xff));
    assert_eq!(case.touched(), [first, second]);
    let changes = [case.all_touched().remove(0).change];
    let patch = diff(&case.git, &case.point, &case.tree, &changes).unwrap();
    assert!(patch.contains("-one") && !patch.contains("-two"));
    assert_eq!(case.replay(), case.point);
}

#[test]
fn a_renamed_test_is_replayed_at_its_old_place_only() {
    let case = case(
        &[("tests/a", "x")],
        &[("tests/a", GONE), ("tests/a/b", "x")],
    );
    assert_eq!(case.touched(), ["tests/a"]);
    assert_eq!(case.replay(), case.point);
}

#[test]
fn roles_sort_the_files() {
    let added = [
        ".trellis/spec/tests/a.md",
        "README.md",
        "ci/new.sh",
        "e2e/a.js",
        "package-lock.json",
        "src/a.js",
        "tests/named.js",
        "tests/new.js",
    ];
    let mut edits = Vec::from(added.map(|path| (path, "x")));
    edits.push(("src/old.js", GONE));
    let case = case(&[("src/old.js", "y"), ("tests/old.js", "y")], &edits)
        .under("gates: [{run: 'sh ci/new.sh; jest tests ./tests/named.js e2e'}]");
    let roles = case.roles();
    assert_eq!(case.new_tests(), ["tests/new.js"]);
    assert_eq!(roles.sources, ["src/a.js"]);
    assert!(roles.has_test_changes && roles.has_source_changes);
    assert_eq!(
        case.paths(&case.old_code()).join(" "),
        "ci/new.sh e2e/a.js package-lock.json src/old.js tests/named.js tests/new.js tests/old.js"
    );
}

#[test]
fn a_spoilt_file_fails_a_shell_and_keeps_modes_and_links() {
    let case = case(&[("other", "x")], &[]);
    let entry = |mode| Some(case.git.trees().store_blob(mode, b"true").unwrap());
    let edits = Edits::from([
        ("link".into(), entry("120000")),
        ("run".into(), entry("100755")),
    ]);
    let tree = case.git.trees().edited(&case.tree, &edits).unwrap();
    let spoilt = spoilt_tree(
        &case.git,
        &tree,
        &["link", "run", "absent"].map(String::from),
    )
    .unwrap();
    let changes = case.git.trees().changes(&tree, &spoilt).unwrap();
    assert!(matches!(&changes[..], [it] if it.path == "run" && it.id.starts_with("100755")));
    let script = case.git.top.join("run");
    std::fs::write(
        &script,
        case.git.trees().bytes_at(&spoilt, "run").unwrap().unwrap(),
    )
    .unwrap();
    for command in ["sh \"$0\"", ". \"$0\"; true"] {
        let ran = std::process::Command::new("sh")
            .args(["-c", command])
            .arg(&script)
            .output();
        assert!(!ran.unwrap().status.success(), "{command}");
    }
}

#[test]
fn suppressions_are_listed_unless_moved_or_in_prose() {
    let new = "x # noqa: F401\ny # type: ignore\n#[allow(unused)]\n// eslint-disable-next-line\n// @ts-ignore\n\
        f() //nolint:all\n@SuppressWarnings(\"a\")\nz # pragma: no cover\nallow(a)\n  moved # noqa\n";
    let case = case(
        &[("a", "moved # noqa\n")],
        &[("a", ""), ("b", new), ("c.md", new)],
    );
    let found = new_suppressions(&case.git, &case.point, &case.tree).unwrap();
    assert_eq!(
        Vec::from_iter(found.iter().map(|suppression| suppression.line)),
        [1, 2, 3, 4, 5, 6, 7, 8]
    );
    assert_eq!((&*found[0].path, &*found[0].text), ("b", "x # noqa: F401"));

    let many = super::case(&[], &[("a", &"# noqa\n".repeat(500))]);
    assert_eq!(
        new_suppressions(&many.git, &many.point, &many.tree)
            .unwrap()
            .len(),
        100
    );
}

#[test]
fn a_docstring_that_a_statement_has_pushed_down_gets_its_place_back() {
    let docstring = "    \"\"\"\n    >>> two()\n    2\n    \"\"\"\n";
    let old = format!("def two():\n{docstring}    return 2\n");
    let new = format!("def two():\n    n = 3\n{docstring}    return n\n");
    let case = case(&[("a.py", &old)], &[("a.py", &new)]);
    assert_eq!(case.touched(), ["a.py"]);
    assert_eq!(
        case.text(&case.replay(), "a.py"),
        format!("def two():\n{docstring}    n = 3\n{docstring}    return n\n")
    );
}
