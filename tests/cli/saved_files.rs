//! Files as people really save them: each gives the clean file's result, or a message that names the cause.

use serde_json::json;

use crate::support::*;

/// Every file that people edit, each with something in it that shows in `what_is_read`.
const FILES: [(&str, &str); 8] = [
    (
        ".trellis/tasks/01-01-greet/task.json",
        "{\n  \"title\": \"问候 TITLE\",\n  \"status\": \"in_progress\"\n}\n",
    ),
    (
        ".trellis/tasks/01-01-greet/prd.md",
        "# Greet\n\n- [ ] 需求 PRD-TEXT\n",
    ),
    (
        ".trellis/tasks/01-01-greet/implement.jsonl",
        "{\"file\": \".trellis/spec/style.md\"}\n{\"file\": \".trellis/spec/代码 规范.md\"}\n",
    ),
    (
        ".trellis/spec/代码 规范.md",
        "SPEC-中文\nand more than the budget of forty bytes has room for\n",
    ),
    (
        ".trellis/reconcile.yaml",
        "agent: a\nagents:\n  a: {command: ['true']}\ngates:\n  - run: echo FROM-RECONCILE\n",
    ),
    (
        ".trellis/worktree.yaml",
        "verify:\n  - echo FROM-WORKTREE\n  - test 1 = 1\n",
    ),
    (
        ".trellis/config.yaml",
        "prompt_injection:\n  skip_keyword: 跳过\n",
    ),
    (
        ".trellis/workflow.md",
        "[workflow-state:in_progress]\nFROM-WORKFLOW\n[/workflow-state:in_progress]\n",
    ),
];

fn project() -> Repo {
    let repo = Repo::uncommitted("", "");
    FILES.iter().for_each(|(path, text)| repo.write(path, text));
    repo.sh("TRELLIS_CONTEXT_ID=claude_s trellis task start greet");
    repo
}

fn what_is_read(repo: &Repo) -> String {
    let turn = |prompt: &str| {
        repo.sh(&format!(
            "echo '{}' | trellis hook user-prompt",
            json!({"session_id": "s", "prompt": prompt})
        ))
    };
    let gates = repo.run("verify --json").exits(0).json()["gates"].clone();
    let gates: Vec<_> = gates
        .as_array()
        .unwrap()
        .iter()
        .map(|gate| &gate["name"])
        .collect();
    let prompt = repo.run("context greet --role implement").exits(0).all();
    format!(
        "{prompt}\n{gates:?}\n{}\nskipped: [{}]",
        turn("hello"),
        turn("跳过")
    )
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    let repo = project();
    let clean = what_is_read(&repo);
    for part in [
        "问候 TITLE",
        "需求",
        "SPEC-中文",
        "FROM-RECONCILE",
        "FROM-WORKTREE",
        "FROM-WORKFLOW",
        "skipped: []",
    ] {
        has(&clean, part);
    }
    let ways: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.trim_end().into(),
        utf16,
    ];
    for (number, save) in ways.iter().enumerate() {
        FILES
            .iter()
            .for_each(|(path, text)| repo.write(path, save(text)));
        assert_eq!(what_is_read(&repo), clean, "way {number}");
    }
}

#[test]
fn blank_rows_backslashes_and_letter_case_make_no_difference() {
    let repo = project();
    let clean = what_is_read(&repo);
    for (path, text) in FILES.iter().filter(|(path, _)| !path.ends_with(".md")) {
        let text = text
            .replace('\n', "\n\n  \n")
            .replace(".trellis/spec/", r".trellis\\spec\\");
        repo.write(
            path,
            format!("\n{}", text.replace("in_progress", "In_Progress")),
        );
    }
    assert_eq!(what_is_read(&repo), clean);
}

#[test]
fn a_task_saved_by_powershell_converges_and_saving_it_anew_is_no_change() {
    let repo = Repo::new(GATE, WORKS);
    let name = "01-02-修复 登录";
    repo.add_task(name, json!({"title": "修复登录", "dev_type": "FIX"}));
    let (fields, prd) = (
        format!(".trellis/tasks/{name}/task.json"),
        format!(".trellis/tasks/{name}/prd.md"),
    );
    let text = repo.read(&prd);
    [&fields, &prd]
        .iter()
        .for_each(|path| repo.write(path, utf16(&repo.read(path))));
    let status = repo.run("reconcile '修复 登录' --json").exits(0).json();
    assert_eq!(
        repo.git(&format!("log -1 --format=%s {}", status["branch"])),
        "fix: 修复登录"
    );
    assert_eq!(repo.json(&fields)["status"], "review");
    repo.calls();
    repo.write(&prd, text);
    repo.run("reconcile '修复 登录'").exits(0);
    assert_eq!(repo.calls(), "");
}

#[test]
fn a_legacy_encoding_is_named_with_its_line() {
    for (path, text) in FILES
        .iter()
        .filter(|(path, _)| !path.contains("spec/") && !path.contains("workflow"))
    {
        let repo = project();
        // 中文 in GBK.
        repo.write(path, [text.as_bytes(), b"\xd6\xd0\xce\xc4\n"].concat());
        let place = format!(
            "{path}:{}: this is not UTF-8 text",
            text.lines().count() + 1
        );
        repo.run("validate")
            .exits(2)
            .says(&place)
            .says("save the file as UTF-8");
    }
}

#[test]
fn a_slip_that_could_be_misread_is_named() {
    let task = |name: &str| format!("{TASK_DIR}/{name}");
    let own = |name: &str| format!(".trellis/{name}");
    for (path, text, cause) in [
        (
            task("task.json"),
            r#"{"status": 3}"#,
            "`status` is not text",
        ),
        (
            task("check.jsonl"),
            r#"{"file": "docs\spec.md"}"#,
            "a backslash must be doubled",
        ),
        (
            task("check.jsonl"),
            r#"{"file": "docs\new.md"}"#,
            "this path holds a control character",
        ),
        (
            task("check.jsonl"),
            r#"{"file": ".trellis/Spec/STYLE.md"}"#,
            "differs in letter case from `.trellis/spec/style.md`",
        ),
        (task("DESIGN.md"), "Use a queue.", "is not read; rename it"),
        (
            own("worktree.yaml"),
            "verify：\n  - make",
            "this key lacks a plain colon",
        ),
        (
            own("reconcile.yaml"),
            "gates:\n  - run：make",
            "full-width colon",
        ),
        (
            own("reconcile.yaml"),
            "limits:\u{a0}{debug: 1}",
            "no-break or full-width space",
        ),
        (
            own("reconcile.yaml"),
            "```yaml\ngates: []\n```",
            "remove the Markdown fence",
        ),
        (
            own("reconcile.yaml"),
            "gates:\n\t- run: make",
            "holds a tab",
        ),
        (
            own("reconcile.yaml"),
            "protect: [\"golden\\new\"]",
            "this path holds a control character",
        ),
        (
            own("reconcile.yaml"),
            "gates: [{run: make, timeout: 5M}]",
            "is not a duration",
        ),
    ] {
        let repo = Repo::uncommitted(GATE, WORKS);
        repo.write(&path, text);
        repo.run("validate --strict")
            .exits(2)
            .says(path.rsplit('/').next().unwrap())
            .says(cause);
    }
}
