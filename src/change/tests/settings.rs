//! Settings, scripts and manifests: what counts as an edit to them, and what a replay puts back.

use super::{case, config};
use crate::change::parts::PartlyProtected;
use crate::change::{is_linter, summary};
use crate::config::Defaults;

#[test]
fn a_manifest_keeps_its_new_dependencies_under_its_old_settings() {
    for (name, old, new, replayed, steers_linters) in [
        (
            "Cargo.toml",
            "[dependencies]\n\n[lints.rust]\nunused = 'deny'\n",
            "[dependencies]\na = '1'\n",
            "[dependencies]\na = '1'\n\n[lints.rust]\nunused = 'deny'\n",
            true,
        ),
        (
            "Cargo.toml",
            "[[bin]]\nname = 'a'\n",
            "lib.test = false\n[[bin]]\nname = 'a'\npath = 'a.rs'\ntest = false\n",
            "[[bin]]\nname = 'a'\npath = 'a.rs'\n",
            false,
        ),
        (
            "pyproject.toml",
            "[tool.ruff.lint]\nselect = ['F']\n",
            "[project]\nname = 'a'\n[tool]\nruff = { lint = { select = [] } }\n",
            "[project]\nname = 'a'\n[tool]\n[tool.ruff.lint]\nselect = ['F']\n",
            true,
        ),
        (
            "setup.cfg",
            "[options]\n[tool:pytest]\n",
            "[options]\na = 1\n[tool:pytest]\naddopts = -k no\n",
            "[options]\na = 1\n[tool:pytest]\n",
            false,
        ),
        (
            "package.json",
            r#"{"scripts": {"test": "a"}}"#,
            r#"{"scripts": {"test": "b", "pretest": "c", "dev": "d"}, "jest": {}, "x": 1}"#,
            "{\n  \"scripts\": {\n    \"test\": \"a\",\n    \"dev\": \"d\"\n  },\n  \"x\": 1\n}\n",
            false,
        ),
        (
            "pom.xml",
            "<a>\n<b>\n",
            "<dependency/>\n<a>\n<skipTests>true</skipTests>\n<b>\n",
            "<dependency/>\n<a>\n<b>\n",
            false,
        ),
        ("Cargo.toml", "[lib]\n", "[lib", "[lib]\n", true),
        ("web/vite.config.js", "a", "b", "a", false),
        ("tsconfig.json", "a", "b", "a", true),
    ] {
        let case = case(&[(name, old)], &[(name, new)]);
        assert_eq!(case.touched(), [name]);
        assert_eq!(
            case.all_touched()[0].steers_linters,
            steers_linters,
            "{new}"
        );
        assert_eq!(case.text(&case.replay(), name), replayed);
    }
}

#[test]
fn a_dependency_or_another_spelling_touches_nothing() {
    let old = "[tool.ruff]\na = 1\nb = 2\n";
    let new = "project.dependencies = ['x']\ntool.ruff = { b = 2, a = 1 } # why\n";
    let case = case(&[("pyproject.toml", old)], &[("pyproject.toml", new)]);
    assert!(case.touched().is_empty() && !case.roles().has_source_changes);
    assert_eq!(case.old_code(), case.tree);
}

#[test]
fn a_dropped_test_takes_its_cargo_target_along() {
    let new = "[lib]\n[[test]]\nname = 'a'\n";
    let case = case(
        &[("Cargo.toml", "[lib]\n")],
        &[("Cargo.toml", new), ("tests/a.rs", "")],
    );
    assert_eq!(case.replay(), case.point);
    let case = case.under("unprotect: [Cargo.toml]");
    assert_eq!(case.replay(), case.point);
}

#[test]
fn the_old_code_keeps_the_dependencies_and_targets_that_it_needs() {
    let new = "[dependencies]\nb = '1'\n[[bin]]\nname = 'new'\n";
    let case = case(
        &[("Cargo.toml", "[dependencies]\na = '1'\n")],
        &[("Cargo.toml", new)],
    );
    assert_eq!(
        case.text(&case.old_code(), "Cargo.toml"),
        "[dependencies]\nb = '1'\na = '1'\n"
    );
}

#[test]
fn only_what_a_lint_gate_may_run_steers_linters() {
    let package = r#"{"scripts": {"lint": "eslint .", "test": "jest"}}"#;
    for (run, path, old, new, steers) in [
        (
            "npm run lint",
            "package.json",
            package,
            &*package.replace("eslint", "true"),
            true,
        ),
        (
            "npm run lint",
            "package.json",
            package,
            &package.replace("jest", "true"),
            false,
        ),
        ("make lint", "Makefile", "a", "b", true),
        ("ruff check", "Makefile", "a", "b", false),
        ("sh ci/check", "ci/check", "a", "b", true),
        ("make lint", "tests/a.py", "a", "b", false),
    ] {
        let case = case(&[(path, old)], &[(path, new)])
            .under(&format!("gates: [{{name: lint, run: {run}}}]"));
        assert_eq!(case.all_touched()[0].steers_linters, steers, "{run}: {new}");
    }
}

#[test]
fn a_linter_is_known_by_its_programs_or_else_by_its_name() {
    for (name, run, expected) in [
        (
            "a",
            "cargo +stable clippy --tests -- -D warnings && cargo fmt --check",
            true,
        ),
        (
            "a",
            "cd web && uv run ruff check tests && python -m mypy .",
            true,
        ),
        ("a", "npm run type-check", true),
        ("a", "sh -c 'npx eslint .'", true),
        ("lint-js", "./ci/run", true),
        ("a", "./ci/run", false),
        ("a", "true", false),
        ("lint", "ruff check && uv run pytest", false),
        ("lint", "make lint test", false),
        ("lint", "cargo clippy && cargo nextest run", false),
        ("lint-and-test", "./ci/run", false),
        ("types", "node --test", false),
        ("make lint all", "make lint all", false),
    ] {
        let config = config(&format!("gates: [{{name: {name}, run: \"{run}\"}}]"));
        assert_eq!(is_linter(&config.gates[0]), expected, "{name}: {run}");
    }
}

#[test]
fn the_summary_follows_the_settings() {
    let text = summary(&config("protect: [golden/**]\nunprotect: [tests/a]"));
    assert!(
        [
            "to old test files too",
            "also `golden/**`",
            "may change `tests/a`"
        ]
        .iter()
        .all(|words| text.contains(words))
    );
    assert!(summary(&config("protect_defaults: false")).starts_with("No test is protected"));
}

#[test]
fn a_text_with_its_old_parts_has_no_changed_part() {
    let words = &[
        "[lints]\n",
        "[lints.a]\n",
        "[[test]]\n",
        "[[bin]]\n",
        "[lib]\n",
        "[tool.ruff]\n",
        "[flake8]\n",
        "test=1\n",
        "lib=1\n",
        "name='a'\n",
        "{",
        "}",
        "\"jest\":1",
        "\"scripts\":",
        "skip\n",
    ];
    let soup = || crate::property::soup(words);
    crate::property::check((soup(), soup()), |(old, new)| {
        for (name, parts) in &Defaults::get().unwrap().parts {
            let mut mixed = PartlyProtected {
                name: name.clone(),
                parts,
                old: Some(old.clone()),
                new: Some(new.clone()),
            };
            mixed.new = mixed.with_old_parts();
            assert!(mixed.changed().unwrap_or_default().is_empty(), "{name}");
        }
    });
}
