//! What hooks add to a turn.

use serde_json::json;

use crate::measure::*;
use crate::support::*;

const SPECS: usize = 1000;

pub fn hooks() {
    let repo = Repo::new(GATE, "");
    repo.sh("trellis init -u ana --claude && TRELLIS_CONTEXT_ID=claude_s trellis task start greet");
    repo.write(
        ".trellis/spec/style.md",
        "A line of the style guide.\n".repeat(455),
    );
    repo.write_task("implement.jsonl", r#"{"file": ".trellis/spec/style.md"}"#);
    repo.commit();
    let tool_input = json!({"subagent_type": "implement", "prompt": "go"});
    repo.write(
        "../payload",
        json!({"session_id": "s", "source": "clear", "prompt": "hi", "tool_input": tool_input})
            .to_string(),
    );
    for (event, part) in [
        ("user-prompt", "in_progress"),
        ("pre-tool", "style guide"),
        ("session-start", "Git: main"),
    ] {
        has(&repo.sh(&format!("trellis hook {event} <../payload")), part);
    }
    let hook = |event: &str| {
        let mut command = program(&repo, &[env!("CARGO_BIN_EXE_trellis"), "hook", event]);
        command.stdin(std::fs::File::open(repo.out.join("payload")).unwrap());
        milliseconds(command)
    };
    // Packages that are installed can make an interpreter start several times slower, which would flatter us.
    let interpreter =
        repo.sh("python3 -m venv --without-pip ../venv && echo $OUT/venv/bin/python3");
    let [python, git, prompt, tool, start] = side_by_side(
        200,
        [
            &|| milliseconds(program(&repo, &[&interpreter, "-c", "pass"])),
            &|| milliseconds(program(&repo, &["git", "status"])),
            &|| hook("user-prompt"),
            &|| hook("pre-tool"),
            &|| hook("session-start"),
        ],
    );
    ratio("hook user-prompt", prompt, python, 0.25, "python3 -c pass");
    guard(
        "hook pre-tool, 12 KB of context",
        tool / python,
        0.5,
        &format!("{tool:.2} ms"),
    );
    ratio(
        "hook session-start",
        start,
        git + python / 4.0,
        1.0,
        "git status and a quarter of python",
    );
    for number in 0..SPECS {
        repo.write(
            &format!(".trellis/spec/many/{number}.md"),
            format!("---\npaths: [src/{number}/**]\n---\nRule {number}.\n"),
        );
    }
    let start_python = || milliseconds(program(&repo, &[&interpreter, "-c", "pass"]));
    let [python, prompt] = side_by_side(200, [&start_python, &|| hook("user-prompt")]);
    ratio(
        &format!("hook user-prompt, {SPECS} more specs"),
        prompt,
        python,
        0.25,
        "python3 -c pass",
    );
    let [tool] = side_by_side(21, [&|| hook("pre-tool")]);
    report(
        "milliseconds of hook pre-tool with those specs",
        tool,
        f64::INFINITY,
        "",
    );
}
