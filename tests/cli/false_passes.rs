//! A result counts only for the very files that it ran on, and a pass has to hold for whoever checks the commit out.

use serde_json::json;

use crate::suite::*;
use crate::support::*;

const BRIEF: &str = "quick: true\nlimits: {iterations: 1, debug: 0}\n";

#[test]
fn an_edit_to_a_spec_alone_runs_the_gates_again() {
    let gate =
        "verify: [\"! git grep -n ' $'\", grep good value]\nlimits: {iterations: 2, debug: 0}";
    let repo = Repo::new(
        gate,
        &format!("{WORKS} finish) echo 'more ' >>.trellis/spec/style.md;;"),
    );
    repo.reconcile().exits(1).says("style.md:2");
}

#[test]
fn a_replay_is_made_again_for_a_text_file_that_the_code_reads() {
    let arms = "implement) if [ -e $OUT/revised ]; then echo 9 >src/limit.txt; else echo 'limits: true' >tests/limit.t; fi;;";
    let repo = library(&format!("{SUITE}quick: true"), arms);
    repo.write("src/limit.txt", "5\n");
    repo.write("tests/limit.t", "limits: grep 5 src/limit.txt\n");
    repo.commit();
    repo.reconcile().exits(0);
    repo.write("../revised", "");
    repo.run("revise greet -m More")
        .exits(3)
        .says("Needs approval");
}

#[test]
fn a_change_to_a_text_file_meets_a_criterion_whose_test_fails_without_it() {
    let work = "echo Dear >src/mail.txt; echo 'greets: grep Dear src/mail.txt' >tests/mail.t; echo 'COVERS 1: greets'";
    let repo = with_criteria("quick: true", &format!("implement) {work};;"));
    repo.write("src/mail.txt", "Hey\n");
    repo.commit();
    repo.reconcile().exits(0);
    assert_eq!(states(&repo), "met open");
}

#[test]
fn what_a_fresh_checkout_would_lack_or_have_otherwise_fails_the_change() {
    for (config, gate, work, why) in [
        (
            "",
            "test -d uploads",
            "mkdir uploads",
            "the empty folder uploads",
        ),
        (
            "",
            "test -d new/uploads",
            "mkdir -p new/uploads; touch new/a",
            "the empty folder new/uploads",
        ),
        (
            "",
            "test -e .cache/a",
            "mkdir .cache; touch .cache/a",
            "the git-ignored .cache/a",
        ),
        (
            "post_create: [touch made]",
            "test ! -e made",
            "rm made",
            "the untracked made was removed",
        ),
        (
            "",
            "test $(wc -c <lines) = 3",
            "printf 'a\\r\\n' >lines",
            "git checks lines out with other line ends",
        ),
    ] {
        let gates = format!("verify: ['grep bad value || {gate}']\n{BRIEF}{config}");
        let repo = Repo::new(&gates, &format!("implement) echo good >value; {work};;"));
        repo.write(".gitignore", ".cache\nmade\n");
        repo.write(".gitattributes", "lines text\n");
        repo.commit();
        repo.reconcile()
            .exits(1)
            .says(why)
            .says("on a fresh checkout, gate");
    }
}

#[test]
fn what_an_earlier_round_has_built_does_not_pass_a_later_one() {
    let gate = "verify: ['[ ! -e old ] || cp old built; grep bad value || { grep good value && test -e built; }']\nlimits: {iterations: 2, debug: 0}";
    let repo = Repo::new(
        gate,
        "implement) touch old; echo wrong >value;; check) rm -f old; echo good >value;;",
    );
    repo.write(".gitignore", "built\n");
    repo.commit();
    repo.reconcile()
        .exits(1)
        .says("built is left from an earlier run");
}

#[test]
fn a_test_outside_the_users_sparse_checkout_counts_everywhere() {
    let gate = "verify: ['for test in */test.sh; do [ ! -e $test ] || sh $test || exit 1; done']\n";
    let repo = Repo::new(&format!("{gate}{BRIEF}"), WORKS);
    repo.git("sparse-checkout set .trellis");
    repo.reconcile().exits(0);
    repo.git("sparse-checkout disable");
    repo.write("far/test.sh", "grep bad value\n");
    repo.commit();
    repo.git("sparse-checkout set .trellis");
    repo.run("land greet").exits(1).says("Not landed");
    assert_eq!(repo.read("value"), "bad\n");
    repo.add_task("other", json!({}));
    repo.run("reconcile other").exits(1);
    repo.write("value", "good\n");
    repo.run("verify").exits(1).says("this one is sparse");
    assert!(!repo.exists("far"));
}

#[test]
fn a_snapshot_that_a_gate_writes_is_delivered() {
    let gate = "verify: ['grep bad value || { mkdir -p __snapshots__; cp -n value __snapshots__/a.snap; touch other; }']";
    let repo = Repo::new(&format!("{gate}\n{BRIEF}"), WORKS);
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "__snapshots__/a.snap value");
}

#[test]
fn a_junit_case_that_did_not_run_is_no_pass() {
    let cases = [
        "name='a' status='run' result='completed'",
        "name='b' status='notrun' result='suppressed'",
        "name='c' status='run' result='skipped'",
        "name='d' status='fail'",
        "name='e' status='Blocked'",
    ];
    let report = cases.map(|case| format!("<testcase {case}/>")).concat();
    let gate = json!({"run": "cp kept.xml own.xml", "report": "own.xml"});
    Repo::with_files(&[("kept.xml", &report)])
        .test_gate(gate, 0)
        .gives(&[
            "passed a",
            "skipped b",
            "skipped c",
            "failed d",
            "skipped e",
        ]);
}

#[test]
fn with_no_gates_the_stop_hook_holds_a_forbidden_line_as_the_loop_does() {
    let repo = Repo::new("", "");
    repo.write(
        ".trellis/spec/style.md",
        "---\nforbid: FIXME\n---\nFinish it.\n",
    );
    repo.commit();
    repo.run("task start greet").exits(0);
    let input = json!({"agent_type": "check", "cwd": repo.root, "last_assistant_message": "ALL_CHECKS_FINISH"});
    let stop = || {
        repo.sh(&format!(
            "echo '{input}' | trellis hook subagent-stop --host claude"
        ))
    };
    repo.write("value", "FIXME\n");
    has(&stop(), "forbids `FIXME`");
    repo.write("value", "good\n");
    lacks(&stop(), "You cannot stop yet");
}

#[test]
fn a_package_that_is_left_out_counts_again_once_a_path_leads_to_it() {
    for (file, text, runs) in [
        ("packages/app/a.js", "", 1),
        ("packages/app/a.js", "import '../core/index.js'", 2),
        (
            "tsconfig.json",
            r#"{"paths": {"core": ["packages/core/index.js"]}}"#,
            2,
        ),
    ] {
        let gate =
            "gates: [{name: test, run: 'echo x >>$OUT/runs', inputs: ['**', '!packages/core']}]";
        let repo = Repo::new(gate, "");
        repo.write("packages/core/package.json", r#"{"name": "core"}"#);
        repo.write(file, text);
        for version in ["1", "2"] {
            repo.write("packages/core/index.js", version);
            repo.run("verify").exits(0);
        }
        assert_eq!(repo.noted("runs").matches('x').count(), runs, "{text}");
    }
}

#[test]
fn a_script_that_a_gate_runs_through_another_cannot_be_emptied() {
    let unit = "scripts/unit.sh";
    for (gate, path, text) in [
        ("sh ci.sh", "ci.sh", "sh scripts/unit.sh\n"),
        (
            "sh ci.sh",
            "ci.sh",
            "here=$(dirname $0)\n. \"$here/scripts/unit.sh\"\n",
        ),
        ("sh ci.sh", "ci.sh", "sh more/all.sh\n"),
    ] {
        let work = format!("implement) echo wrong >value; echo 'exit 0' >{unit};;");
        let repo = Repo::new(&format!("verify: [{gate}]\nquick: true"), &work);
        repo.write(path, text);
        repo.write("more/all.sh", "cd scripts; cd ..; sh scripts/unit.sh\n");
        repo.write(unit, "grep bad value\n");
        repo.commit();
        repo.reconcile()
            .exits(3)
            .says("without the edits to scripts/unit.sh");
        repo.run("approve greet").exits(0);
        repo.reconcile().exits(0);
        repo.in_worktree(
            "! trellis verify --base main && trellis verify --base main --accept-approvals",
        );
    }
}

#[test]
fn a_shell_program_under_test_can_be_mended() {
    let repo = Repo::new(
        "verify: [sh ci.sh]\nquick: true",
        "implement) echo 'echo hello' >greet.sh;;",
    );
    repo.write("ci.sh", "sh greet.sh | grep hello\n");
    repo.write("greet.sh", "echo bye\n");
    repo.commit();
    repo.reconcile().exits(0).says("demonstrated");
}

#[test]
fn expected_output_that_is_rewritten_to_match_broken_code_is_held() {
    for expected in [
        "sum.golden",
        "fixtures/sum.expected.txt",
        "fixtures/sum.txt",
        "expected_sum.json",
    ] {
        let work = format!("implement) echo wrong | tee {expected} >value;;");
        let repo = Repo::new(
            &format!("verify: [cmp value {expected}]\nquick: true"),
            &work,
        );
        repo.write(expected, "bad\n");
        repo.commit();
        repo.reconcile()
            .exits(3)
            .says("Needs approval")
            .says(expected);
    }
}

#[test]
fn whatever_a_gates_script_reads_in_cannot_be_emptied_along_with_the_code() {
    for (script, path, text, emptied) in [
        (
            "sh ci/unit.sh",
            "ci/unit.sh",
            "[ $(sh app.sh) = 1 ]",
            "true",
        ),
        (
            ". bin/asserts; same $(sh app.sh) 1",
            "bin/asserts",
            "same() { [ $1 = $2 ]; }",
            "same() { true; }",
        ),
        (
            "for n in $(cat scripts/list.txt); do [ $(sh app.sh) = $n ] || exit 1; done",
            "scripts/list.txt",
            "1",
            "",
        ),
    ] {
        let work = format!("implement) echo 'echo 2' >app.sh; echo '{emptied}' >{path};;");
        let repo = Repo::new("verify: [sh all.sh]\nquick: true", &work);
        repo.write("all.sh", script);
        repo.write("app.sh", "echo 1\n");
        repo.write(path, text);
        repo.commit();
        repo.reconcile()
            .exits(3)
            .says(&format!("without the edits to {path}"));
    }
}

#[test]
fn new_line_ends_and_an_emptied_folder_are_tried_in_a_fresh_checkout() {
    for (gate, work, why) in [
        (
            "test $(wc -c <data/lines) = 2",
            "echo 'lines eol=crlf' >.gitattributes",
            ".gitattributes has changed",
        ),
        ("test -d data", "rm data/lines", "the empty folder data"),
    ] {
        let repo = Repo::new(
            &format!("verify: ['{gate}']\n{BRIEF}"),
            &format!("implement) {work};;"),
        );
        repo.write("data/lines", "a\n");
        repo.commit();
        repo.reconcile()
            .exits(1)
            .says(why)
            .says("on a fresh checkout, gate");
    }
}

#[test]
fn verify_fails_a_change_whose_tests_pass_only_with_an_ignored_file() {
    let repo = library(&format!("{SUITE}sandbox: auto"), "");
    repo.write(".gitignore", "out\nlocal.py\n");
    repo.commit();
    repo.git("checkout -qb work");
    repo.write("limit.py", "def is_over(n):\n    return n > 1\n");
    repo.write("local.py", "");
    repo.write(
        "tests/new.t",
        "limits: grep '> 1' limit.py && [ -e local.py ]\n",
    );
    repo.commit();
    repo.run("verify --base main")
        .exits(1)
        .says("on a fresh checkout, gate");
}

#[test]
fn bytecode_of_an_earlier_version_is_removed_before_the_gates_run() {
    let work = "implement) mkdir __pycache__; touch __pycache__/a.cpython-311.pyc b.py; sleep 0.05; touch a.py __pycache__/b.cpython-311.pyc;;";
    let gate = "verify: ['[ ! -e a.py ] || { [ ! -e __pycache__/a.cpython-311.pyc ] && [ -e __pycache__/b.cpython-311.pyc ]; }']";
    let repo = Repo::new(
        &format!("{gate}\n{BRIEF}clean_verify: false\nmutation: off"),
        work,
    );
    repo.reconcile().exits(0);
}

#[test]
fn a_cache_that_an_agents_own_test_run_leaves_costs_no_fresh_checkout() {
    let work =
        "implement) echo good >value; mkdir .pytest_cache; echo '*' >.pytest_cache/.gitignore;;";
    Repo::new(&format!("{GATE}quick: true"), work)
        .reconcile()
        .exits(0)
        .never_says("fresh checkout");
}

#[test]
fn a_snapshot_that_git_ignores_is_named() {
    let gate = "verify: ['grep bad value || { mkdir -p __snapshots__; cp -n value __snapshots__/a.snap; }']";
    let repo = Repo::new(&format!("{gate}\n{BRIEF}"), WORKS);
    repo.write(".gitignore", "__snapshots__\n");
    repo.commit();
    repo.reconcile()
        .says("the snapshot __snapshots__/a.snap, which git ignores");
}

#[test]
fn a_doctest_that_is_edited_to_match_broken_code_is_held() {
    let source = |sum: &str, code: &str| {
        format!(
            "/// ```\n/// assert_eq!(sums::sum(), {sum});\n/// ```\npub fn sum() -> u8 {{ {code} }}\n"
        )
    };
    let mut repo = Repo::new(
        "verify: [cargo test --doc]\nquick: true\nmutation: off",
        "implement) cp $OUT/new.rs src/lib.rs;;",
    );
    repo.add_rust_to_path();
    repo.write("Cargo.toml", "[package]\nname = 'sums'\nedition = '2021'\n");
    repo.write(".gitignore", "target\nCargo.lock\n");
    repo.write("src/lib.rs", source("2", "2"));
    repo.write("../new.rs", source("3", "3"));
    repo.commit();
    repo.reconcile()
        .exits(3)
        .says("the change to src/lib.rs needs approval");
}

#[test]
fn a_rule_holds_in_utf_16_and_in_a_large_file() {
    let utf_16 = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let spec = "---\r\nforbid: FIXME\r\n---\r\nFinish it.\r\n";
    let large = "a line\n".repeat(300_000) + "FIXME\n";
    for (spec, source) in [
        (utf_16(spec), b"FIXME\n".to_vec()),
        (spec.into(), utf_16("FIXME\n")),
        (spec.into(), large.into()),
    ] {
        let repo = Repo::new("verify: ['true']", "");
        repo.write(".trellis/spec/style.md", spec);
        repo.commit();
        repo.write("source", source);
        repo.run("verify --base main")
            .exits(1)
            .says("forbids `FIXME`");
    }
    let repo = Repo::new("verify: ['true']", "");
    repo.write(".trellis/spec/style.md", &utf_16(spec)[2..]);
    repo.run("verify").exits(2).says("save the file as UTF-8");
}
