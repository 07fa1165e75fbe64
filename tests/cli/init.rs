//! `trellis init`.

use serde_json::json;

use crate::support::*;

const ALL: &str = "init -u ana --claude --codex --opencode --gemini --cursor --kilo --kiro";

fn listing(repo: &Repo) -> String {
    repo.sh("find . -path ./.git -prune -o -type f -print | sort | xargs cksum")
}

#[test]
fn every_platform_gets_its_files_and_a_second_run_changes_nothing() {
    let repo = Repo::bare();
    let empty = listing(&repo);
    repo.run(&format!("{ALL} --dry-run"))
        .exits(0)
        .says("create  .claude/settings.json");
    assert_eq!(listing(&repo), empty);
    repo.run(ALL).exits(0).says("There are no gates");
    for (folder, count) in [
        (".claude/commands/trellis", 8),
        (".agents/skills", 8),
        (".gemini/commands/trellis", 8),
        (".kiro/skills", 8),
        (".codex/agents", 5),
        (".kilo/agents", 5),
    ] {
        assert_eq!(
            repo.sh(&format!("ls {folder}")).lines().count(),
            count,
            "{folder}"
        );
    }
    has(
        &repo.read(".gemini/commands/trellis/start.toml"),
        "{{args}}",
    );
    has(
        repo.json(".kiro/agents/trellis-check.json")["prompt"]
            .as_str()
            .unwrap(),
        "trellis context --role check",
    );
    let first = listing(&repo);
    repo.run("init").exits(0).says("up to date");
    assert_eq!(listing(&repo), first);
    repo.run("validate").exits(0);
    lacks(&repo.git("status --short -uall"), ".developer");
}

#[test]
fn the_users_settings_and_edits_are_kept() {
    let repo = Repo::bare();
    let own = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "./guard.sh"}]});
    repo.write(
        ".claude/settings.json",
        format!(
            "\u{feff}{}",
            json!({"model": "opus", "hooks": {"PreToolUse": [own]}})
        ),
    );
    repo.write("AGENTS.md", "# Ours\r\n");
    repo.run("init").exits(0);
    let settings = repo.json(".claude/settings.json");
    assert_eq!(
        (&settings["model"], &settings["hooks"]["PreToolUse"][0]),
        (&json!("opus"), &own)
    );
    assert!(
        repo.read("AGENTS.md")
            .starts_with("# Ours\r\n\r\n<!-- TRELLIS:START -->\r\n")
    );

    repo.write(".claude/commands/trellis/check.md", "my own");
    let edited = repo
        .read(".claude/settings.json")
        .replace("trellis hook", "/opt/trellis hook");
    repo.write(".claude/settings.json", &edited);
    repo.run("init")
        .exits(0)
        .says("keep  .claude/commands/trellis/check.md");
    assert_eq!(
        (
            repo.read(".claude/commands/trellis/check.md").as_str(),
            repo.read(".claude/settings.json")
        ),
        ("my own", edited)
    );
}

#[test]
fn settings_that_cannot_be_read_stop_it_before_anything_is_written() {
    let repo = Repo::bare();
    repo.write(".gemini/settings.json", "{\n// a comment\n}");
    repo.run(ALL).exits(2).says(".gemini/settings.json:2");
    repo.run("init --claude -u ../x").exits(2);
    assert!(!repo.exists(".trellis") && !repo.exists(".claude"));
}

#[test]
fn in_the_originals_project_the_data_stays_and_the_hooks_are_swapped() {
    let repo = Repo::new("", "");
    let entry = |command: &str| json!({"type": "command", "command": command});
    let hooks = json!({
        "SessionStart": [{"matcher": "startup", "hooks": [entry("python3 .claude/hooks/session-start.py"), entry("./mine.sh")]}],
        "SubagentStop": [{"matcher": "check", "hooks": [entry("python3 \"$CLAUDE_PROJECT_DIR/.claude/hooks/ralph-loop.py\"")]}],
    });
    repo.write(".claude/settings.json", json!({"hooks": hooks}).to_string());
    repo.write(".opencode/plugin/session-start.js", "old");
    repo.write(".trellis/workflow.md", "Their prose");
    repo.write(".trellis/.developer", "name=bo\n");
    repo.commit();
    repo.run("init").exits(0).says("has no [workflow-state");
    let settings = repo.read(".claude/settings.json");
    lacks(&settings, ".py");
    ["./mine.sh", "trellis hook subagent-stop"]
        .iter()
        .for_each(|part| has(&settings, part));
    assert_eq!(
        repo.git("diff --name-status"),
        "M\t.claude/settings.json\nD\t.opencode/plugin/session-start.js"
    );
    assert_eq!(
        repo.read(".opencode/plugin/session-start.js.disabled"),
        "old"
    );
}

#[test]
fn gates_and_set_up_are_proposed_from_the_build_files() {
    let package = r#"{"scripts": {"lint": "eslint", "test": "vitest"}, "devDependencies": {}}"#;
    for (files, expected) in [
        (
            &[("Cargo.toml", "[workspace]")][..],
            &["cargo test --workspace"][..],
        ),
        (
            &[
                ("package.json", package),
                ("pnpm-lock.yaml", ""),
                (".env", ""),
                (".gitignore", ".env"),
            ],
            &[
                "pnpm run lint",
                "pnpm run test",
                "pnpm install --frozen-lockfile",
                "env: {CI: 'true'}",
                "- .env",
            ],
        ),
        (
            &[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")],
            &[".venv/bin/python -m pytest", "uv sync --locked"],
        ),
        (
            &[("requirements.txt", "pytest"), (".venv/x", "")],
            &[
                ".venv/bin/python -m pytest",
                "pip install -r requirements.txt",
            ],
        ),
        (&[("go.mod", "")], &["go test ./..."]),
        (
            &[("Gemfile", "gem 'rspec'")],
            &["bundle check", "bundle exec rspec"],
        ),
        (
            &[("pom.xml", ""), ("mvnw", "")],
            &["./mvnw --batch-mode test"],
        ),
        (&[("Makefile", "test: build\n")], &["make -B test"]),
    ] {
        let repo = Repo::bare();
        files
            .iter()
            .for_each(|(path, content)| repo.write(path, content));
        repo.run("init").exits(0);
        expected
            .iter()
            .for_each(|part| has(&repo.sh("cat .trellis/*.yaml"), part));
        repo.run("validate").exits(0);
    }
}

/// The configuration that `init` writes for a project of these files.
fn proposed(files: &[(&str, &str)]) -> String {
    let repo = Repo::bare();
    for (path, content) in files {
        repo.write(path, content);
    }
    repo.run("init").exits(0);
    repo.run("validate").exits(0);
    repo.sh("cat .trellis/reconcile.yaml .trellis/worktree.yaml")
}

#[test]
fn python_gets_its_own_environment_and_the_checks_of_ci_that_it_installs() {
    let text = proposed(&[
        (
            "pyproject.toml",
            "\u{feff}[project]\r\noptional-dependencies = {test = ['pytest', 'mypy', 'black'], docs = []}\r\n",
        ),
        (
            "tox.ini",
            "[testenv]\ndeps =\n  six>=1 # old\n  py27: mock\n",
        ),
        (
            ".github/workflows/ci.yml",
            "on: push\njobs: {a: {steps: [{run: mypy src}, {run: mypy src}, {run: pylint src}, {run: black .}]}}",
        ),
    ]);
    for part in [
        "python3 -m venv .venv",
        "-e '.[test]'",
        "'six>=1'",
        "baseline: require",
    ] {
        has(&text, part);
    }
    assert_eq!(text.matches(".venv/bin/python -m mypy src").count(), 1);
    for part in ["pylint", "black", "mock"] {
        lacks(&text, part);
    }
}

#[test]
fn a_check_that_the_test_script_runs_is_no_gate_of_its_own() {
    let scripts =
        json!({"lint": "eslint", "check:types": "tsc", "pretest": "npm run lint", "test": "tape"});
    let text = proposed(&[
        ("package.json", &json!({"scripts": scripts}).to_string()),
        (
            ".gitlab-ci.yml",
            "a: {script: [npm run lint, 'npm run check:types']}",
        ),
    ]);
    has(&text, "check:types");
    lacks(&text, "run lint");
}

#[test]
fn broken_build_files_stop_nothing() {
    let names = [
        "pyproject.toml",
        "package.json",
        "Cargo.toml",
        "tox.ini",
        ".gitlab-ci.yml",
    ];
    has(&proposed(&names.map(|name| (name, "[{'"))), "cargo test");
}

#[test]
fn an_existing_project_gets_no_stricter_policy() {
    let repo = Repo::bare();
    repo.write(".trellis/worktree.yaml", "verify:\n  - make\n");
    repo.run("init").exits(0);
    lacks(&repo.read(".trellis/reconcile.yaml"), "baseline");
}

#[test]
fn what_ci_does_before_the_tests_is_set_up_and_its_flags_stay() {
    let steps = "[{run: uv sync}, {run: mkdir data}, {run: mkdir /srv}, {run: uv run pytest -n auto}, {run: touch later}]";
    let text = proposed(&[
        ("pyproject.toml", "[tool.ruff]"),
        ("uv.lock", ""),
        ("manage.py", ""),
        (
            ".github/workflows/ci.yml",
            &format!("on: push\njobs: {{a: {{steps: {steps}}}}}"),
        ),
    ]);
    for part in [
        "mkdir -p data",
        "pytest -n auto",
        "ruff pytest pytest-xdist",
        "ruff check",
        "makemigrations --check",
    ] {
        has(&text, part);
    }
    ["/srv", "later"].iter().for_each(|part| lacks(&text, part));
}

#[test]
fn a_script_that_only_checks_is_a_gate_and_what_was_not_read_is_said() {
    let repo = Repo::bare();
    repo.write(
        "package.json",
        json!({"scripts": {"types": "tsc --noEmit", "emit": "tsc"}}).to_string(),
    );
    repo.write(
        ".github/workflows/ci.yml",
        "on: push\njobs: {a: {uses: team/shared/.github/workflows/node.yml@v1}}",
    );
    repo.run("init")
        .exits(0)
        .says("npm run types")
        .never_says("emit")
        .says("Not read, of .github/workflows/ci.yml: team/shared");
}

#[test]
fn with_no_agent_installed_no_host_gets_files() {
    let mut repo = Repo::bare();
    repo.sh("mkdir $OUT/bin; ln -s $(command -v git) $OUT/bin");
    repo.set_env("PATH", &format!("{}/bin", repo.out.display()));
    repo.run("init")
        .exits(0)
        .says("No agent CLI")
        .says("trellis doctor --run\n  trellis verify");
    repo.env.clear();
    assert_eq!(
        repo.git("ls-files --others").replace(".trellis/", ""),
        ".generated.json\n.gitignore\nreconcile.schema.json\nreconcile.yaml\nworktree.yaml"
    );
}

#[test]
fn a_trial_needs_no_agent_and_sees_the_files_that_init_has_written() {
    for (check, code) in [("true", 0), ("! test -e .trellis/worktree.yaml", 4)] {
        let mut repo = Repo::bare();
        repo.script("../bin/make", &format!("PATH=/usr/bin:/bin; {check}"));
        repo.write("Makefile", "test:\n");
        repo.commit();
        repo.configure("agents: {}\nagent:\ngates: [{run: make test}]");
        repo.sh("for tool in git sh; do ln -s $(command -v $tool) $OUT/bin; done");
        repo.set_env("PATH", &format!("{}/bin", repo.out.display()));
        repo.run("init --try").exits(code).says("none is installed");
    }
}

#[test]
fn a_formatter_is_told_to_leave_our_files_alone() {
    let repo = Repo::bare();
    repo.write("package.json", r#"{"devDependencies": {"prettier": "3"}}"#);
    repo.write(".prettierignore", "dist\n");
    repo.run("init --claude -u ana").exits(0);
    repo.run("init --codex").exits(0);
    let ours = repo.git("ls-files --others --exclude-from .prettierignore");
    assert_eq!(ours, ".prettierignore\npackage.json");
    assert!(repo.read(".prettierignore").starts_with("dist\n"));
}

#[test]
fn a_project_in_a_subfolder_gets_gates_unless_it_is_an_example_or_a_part_of_another() {
    let package = r#"{"scripts": {"lint": "eslint", "test": "vitest"}, "devDependencies": {}}"#;
    let steps = "[{run: go vet ./...}, {run: npm run lint, working-directory: ./web ui}, {run: 'cd tools/cli && go vet ./x'}]";
    let text = proposed(&[
        ("go.mod", ""),
        ("web ui/package.json", package),
        ("web ui/package-lock.json", "{}"),
        ("web ui/plugin/package.json", package),
        ("examples/app/package.json", package),
        ("tools/cli/go.mod", ""),
        ("api/requirements.txt", "pytest"),
        (
            ".github/workflows/ci.yml",
            &format!("on: push\njobs: {{a: {{steps: {steps}}}}}"),
        ),
    ]);
    for part in [
        "go test ./...",
        "cd 'web ui' && { npm ci || npm install --no-save; }",
        "cd 'web ui' && npm run lint",
        "cd 'web ui' && npm run test",
        "cd tools/cli && go vet ./x",
        "cd api && .venv/bin/python -m pytest",
    ] {
        has(&text.replace("''", "'"), part);
    }
    ["examples", "plugin"]
        .iter()
        .for_each(|part| lacks(&text, part));
}

#[test]
fn checks_behind_make_just_tox_and_nox_are_found_or_named() {
    for (call, file, content) in [
        (
            "make lint",
            "Makefile",
            "SRC = src\nlint: types\n\tpyright\ntypes:\n\tuv run --group dev mypy $(SRC)\n",
        ),
        (
            "just lint",
            "justfile",
            "lint:\n    mypy src\n    pyright\n",
        ),
        (
            "tox -e ${{ matrix.env }}",
            "tox.ini",
            "[testenv:typing]\ndeps = mypy==1.0\ncommands =\n  mypy {posargs:src}\n  pyright\n",
        ),
        (
            "nox -s lint",
            "noxfile.py",
            "import nox\ndef lint(session):\n    session.run(\n 'mypy',\n 'src', *session.posargs)\n    session.run('pyright')\n",
        ),
    ] {
        let repo = Repo::bare();
        repo.write(
            "pyproject.toml",
            "[dependency-groups]\ndev = ['mypy', 'pytest']\n",
        );
        repo.write(file, content);
        repo.write(
            ".github/workflows/ci.yml",
            format!("on: push\njobs: {{a: {{steps: [{{run: '{call}'}}]}}}}"),
        );
        repo.run("init")
            .exits(0)
            .says("-m mypy src;")
            .says("No gate runs pyright, though CI does");
    }
}

#[test]
fn tests_that_need_a_browser_get_a_gate_apart_from_the_others() {
    let scripts =
        json!({"test": "npm run test:unit && playwright test", "test:unit": "vitest run"});
    let text = proposed(&[
        ("package.json", &json!({"scripts": scripts}).to_string()),
        ("playwright.config.js", ""),
    ]);
    ["npm run test:unit", "playwright test"]
        .iter()
        .for_each(|part| has(&text, part));
    assert_eq!(text.matches("npm run test").count(), 1);
}

#[test]
fn a_trial_that_fails_leads_to_another_before_any_task() {
    for (gate, code, next) in [
        ("true", 0, "Next:\n  trellis run"),
        ("false", 4, "mended:\n  trellis doctor --run\n  trellis run"),
    ] {
        let repo = Repo::new(&format!("gates: [{{name: test, run: '{gate}'}}]"), "");
        repo.run("init --try").exits(code).says(next);
    }
}

#[test]
fn a_package_that_is_left_out_counts_again_once_it_is_used() {
    let repo = Repo::new(
        "gates: [{name: web, run: 'echo web >>$OUT/gates', inputs: ['**', '!api']}]",
        "",
    );
    repo.write("web/package.json", r#"{"name": "web"}"#);
    repo.write("api/package.json", r#"{"name": "@it/server"}"#);
    let runs_after = |edit: &str| {
        repo.sh(edit);
        repo.commit();
        repo.run("verify").exits(0);
        repo.take("gates")
    };
    assert_eq!(runs_after("true"), "web");
    assert_eq!(runs_after("echo 1 >api/index.js"), "");
    assert_eq!(
        runs_after(
            r#"echo '{"name": "web", "dependencies": {"@it/server": "*"}}' >web/package.json"#
        ),
        "web"
    );
    assert_eq!(runs_after("echo 2 >api/index.js"), "web");
}
