//! With no gates, completion markers decide, and everything says unverified.

use crate::support::*;

fn project(check: &str) -> Repo {
    let repo = Repo::new(
        "limits: {iterations: 1, debug: 0}",
        &format!("{WORKS} check) {check};;"),
    );
    repo.write_task(
        "check.jsonl",
        r#"{"file": ".trellis/spec/style.md", "reason": "Lint"}"#,
    );
    repo
}

#[test]
fn markers_converge_as_unverified() {
    let repo = project("echo '- **`LINT_FINISH`**'");
    repo.reconcile()
        .exits(0)
        .says("warning: there are no gates")
        .says("Not all proven")
        .says("unverified");
    assert_eq!(repo.status()["conditions"][1]["status"], "Unknown");
    has(&repo.git(&format!("log -1 {BRANCH}")), "unverified");
}

#[test]
fn a_mention_or_an_echo_is_no_marker() {
    for check in [
        "echo 'lint failed, so no LINT_FINISH'",
        "cat $OUT/prompt-check",
        "echo '- [ ] LINT_FINISH'",
        "echo '~~LINT_FINISH~~'",
    ] {
        let repo = project(check);
        repo.write(".trellis/spec/style.md", "End with:\n\nLINT_FINISH\n");
        repo.reconcile()
            .exits(1)
            .says("markers missing: LINT_FINISH");
    }
}

#[test]
fn any_reason_gives_a_marker_that_can_be_printed_back() {
    let repo = project(r"sed -n 's/^- \(.*\) stands for:.*/\1/p' $OUT/prompt-check");
    let row = |reason: &str| format!(r#"{{"file": "value", "reason": "{reason}"}}"#);
    repo.write_task(
        "check.jsonl",
        [
            row("Types (strict), *no* `any`!"),
            row("错误处理：规范"),
            row("???"),
        ]
        .join("\n"),
    );
    repo.reconcile().exits(0);
    has(
        &repo.prompt("check"),
        "- TYPES_STRICT_NO_ANY_FINISH stands for",
    );
    has(&repo.prompt("check"), "- 错误处理_规范_FINISH stands for");
}

#[test]
fn a_marker_holds_for_one_fingerprint_only() {
    let repo = Repo::new(
        "",
        &format!("{WORKS} check) echo ALL_CHECKS_FINISH;; finish) echo more >>value;;"),
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish check");
}
