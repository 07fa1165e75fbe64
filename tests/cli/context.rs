//! What each role is told.

use crate::support::*;

fn context(repo: &Repo, role: &str) -> Ran {
    repo.run(&format!("context greet --role {role}"))
}

fn headings(repo: &Repo, role: &str) -> String {
    let prompt = context(repo, role).exits(0).stdout;
    let names = prompt.lines().filter_map(|line| {
        line.strip_prefix("=== ")?
            .strip_suffix(" ===")?
            .rsplit('/')
            .next()
    });
    names.collect::<Vec<_>>().join(" ")
}

fn rows(files: &[&str]) -> String {
    files
        .iter()
        .map(|file| format!("{}\n", serde_json::json!({"file": file, "reason": "why"})))
        .collect()
}

#[test]
fn each_role_gets_only_what_it_needs() {
    let repo = Repo::new(GATE, WORKS);
    for role in ["implement", "check", "debug"] {
        repo.write(&format!("for-{role}"), "text");
        repo.write_task(
            &format!("{role}.jsonl"),
            rows(&[&format!("for-{role}"), &format!("./for-{role}")]),
        );
    }
    [
        "info.md",
        "design.md",
        "implement.md",
        "codex-review-output.txt",
    ]
    .iter()
    .for_each(|name| repo.write_task(name, "text"));
    repo.write(".claude/commands/trellis/finish-work.md", "text");
    assert_eq!(
        headings(&repo, "implement"),
        "for-implement prd.md info.md design.md implement.md"
    );
    assert_eq!(
        headings(&repo, "check"),
        "for-check prd.md info.md design.md implement.md"
    );
    assert_eq!(headings(&repo, "finish"), "finish-work.md prd.md");
    assert_eq!(
        headings(&repo, "debug"),
        "for-debug prd.md codex-review-output.txt"
    );
    repo.write_task("finish.jsonl", rows(&["value"]));
    assert_eq!(headings(&repo, "finish"), "value prd.md");
}

#[test]
fn context_prints_the_exact_prompt() {
    let repo = Repo::new("gates: [{run: 'true'}]", WORKS);
    repo.write_task("implement.jsonl", rows(&[".trellis/spec/style.md"]));
    let shown = context(&repo, "implement").stdout;
    repo.reconcile().exits(0);
    assert_eq!(shown, repo.prompt("implement"));
    has(&shown, "=== .trellis/spec/style.md ===\nSPEC-STYLE\n\n=== ");
}

#[test]
fn a_directory_gives_its_first_twenty_markdown_files() {
    let repo = Repo::new(GATE, WORKS);
    repo.sh(
        "mkdir -p d/sub; for n in $(seq 10 34); do echo x >d/$n.md; done; touch d/0.txt d/sub/0.md",
    );
    repo.write_task("debug.jsonl", r#"{"path": "d/", "type": "directory"}"#);
    assert_eq!(
        headings(&repo, "debug").replace(" prd.md", ""),
        (10..30)
            .map(|n| format!("{n}.md"))
            .collect::<Vec<_>>()
            .join(" ")
    );
    context(&repo, "debug").says("holds 25 .md files; the first 20 are used");
}

#[test]
fn dead_rows_warn_and_archived_files_are_found() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("validate --strict").exits(0);
    repo.write(
        ".trellis/tasks/archive/2025-12/12-01-old/design.md",
        "ARCHIVED-DESIGN",
    );
    repo.write_task(
        "implement.jsonl",
        rows(&[".trellis/tasks/12-01-old/design.md", "gone.md"]),
    );
    repo.write_task("check.jsonl", r#"{"_example": "Fill this in"}"#);
    repo.run("validate").exits(0).says("2 warnings");
    repo.run("validate --strict").exits(2);
    repo.reconcile()
        .exits(0)
        .says("implement.jsonl:2: `gone.md` does not exist")
        .says("check.jsonl:1: only the `_example` row");
    has(&repo.prompt("implement"), "ARCHIVED-DESIGN");
}

#[test]
fn large_files_never_crowd_out_a_small_spec() {
    let repo = Repo::new(GATE, WORKS);
    let large = ["a", "b", "c", "d", "e"];
    large
        .iter()
        .for_each(|name| repo.write(name, "汉字".repeat(350_000)));
    repo.write("image", [0x89, b'P', 0, 0xff]);
    repo.write("small.md", "0123456789".repeat(100));
    repo.write_task(
        "implement.jsonl",
        rows(&large) + &rows(&["image", "small.md"]),
    );
    let ran = context(&repo, "implement")
        .says("a is over its budget")
        .says("e does not fit");
    assert!(ran.stdout.len() <= 131_072);
    for part in [
        &"0123456789".repeat(100),
        "PRD-TEXT",
        "a has 2100000 bytes",
        "e, 2100000 bytes: why",
        "(not text): image, 4 bytes",
    ] {
        has(&ran.stdout, part);
    }
    repo.write(
        ".trellis/config.yaml",
        "context_injection:\n  max_total_bytes: 4000 # small\n",
    );
    assert!(context(&repo, "implement").stdout.len() <= 4000);
}

#[test]
fn nothing_outside_the_repository_is_read() {
    let repo = Repo::new(GATE, WORKS);
    repo.write("../secret.md", "TOP-SECRET");
    repo.sh("ln -s ../secret.md link; mkdir d; ln -s ../../secret.md d/x.md");
    for row in [
        "../secret.md",
        &format!("{}/secret.md", repo.out.display()),
        "link",
        "d",
        ".git/config",
    ] {
        repo.write_task("check.jsonl", rows(&["value", row]));
        repo.reconcile().exits(2).says(&format!(
            "check.jsonl:2: `{row}` leads out of the repository"
        ));
        context(&repo, "check").exits(2).never_says("TOP-SECRET");
    }
    assert_eq!(repo.calls(), "");
    repo.write_task(
        "check.jsonl",
        rows(&[&format!("{}/value", repo.root.display())]),
    );
    context(&repo, "check").exits(0).says("=== value ===");
}

#[test]
fn a_project_can_override_a_prompt() {
    let repo = Repo::new(GATE, WORKS);
    repo.write(".trellis/prompts/check.md", "Review {{ title }} our way.\n");
    has(&context(&repo, "check").stdout, "\nReview Greet our way.\n");
    repo.write(".trellis/prompts/rounds/review.md", "Look our way.\n");
    has(
        &context(&repo, "check").stdout,
        "# What to do now\n\nLook our way.\n",
    );
    repo.write(".trellis/prompts/situation.md", "Old");
    repo.run("validate").says("situation.md is not read");
    repo.write(".trellis/prompts/check.md", "ok\n{{ titel }}\n");
    repo.reconcile()
        .exits(2)
        .says(".trellis/prompts/check.md:2");
}
