//! Real package managers and linters work inside the sandbox, with a new home and nothing added to `sandbox.write`.

use crate::support::*;

fn converges(files: &[(&str, &str)], prepare: &str, edited: &str) {
    let mut repo = Repo::bare();
    for (name, value) in network_variables() {
        repo.set_env(&name, &value);
    }
    repo.add_rust_to_path();
    for (path, text) in files {
        repo.write(path, text);
    }
    // With another home, so that the set-up has to fetch for itself.
    repo.sh(&format!("export HOME=$OUT/first; mkdir $HOME; {prepare}"));
    repo.commit();
    repo.run("init -y").exits(0);

    repo.script("../agent.sh", &format!("echo >>{edited}"));
    repo.sh("echo \"agents: {it: {command: [$OUT/agent.sh]}}\" >>.trellis/reconcile.yaml");
    repo.commit();
    let ran = repo
        .run("run 'Add a line' --quick --agent it --json")
        .exits(0)
        .never_says("refused a write");
    let status = ran.json();
    assert_eq!(status["confined"], true);
    assert_eq!(status["tests"]["passed"], 1);
}

const PYTHON: [(&str, &str); 3] = [
    ("answers/__init__.py", "import six\nANSWER = 42\n"),
    (
        "tests/test_it.py",
        "import answers\ndef test(): assert answers.ANSWER == 42\n",
    ),
    (".gitignore", ".venv\n__pycache__\n*.egg-info\n"),
];
const PYPROJECT: &str = "[build-system]\nrequires = ['flit_core==3.12.0']\nbuild-backend = 'flit_core.buildapi'\n\
    [project]\nname = 'answers'\nversion = '1'\ndescription = 'x'\nrequires-python = '>=3.10'\ndependencies = ['six==1.16.0']\n";

#[test]
#[ignore = "needs bubblewrap, Python and its registry"]
fn pip() {
    let pyproject = format!("{PYPROJECT}[project.optional-dependencies]\ntest = ['pytest']\n");
    converges(
        &[&PYTHON[..], &[("pyproject.toml", &pyproject)]].concat(),
        "true",
        "answers/__init__.py",
    );
}

#[test]
#[ignore = "needs bubblewrap, uv and its registry"]
fn uv() {
    let pyproject = format!("{PYPROJECT}[dependency-groups]\ndev = ['pytest']\n");
    converges(
        &[&PYTHON[..], &[("pyproject.toml", &pyproject)]].concat(),
        "uv lock -q",
        "answers/__init__.py",
    );
}

#[test]
#[ignore = "needs bubblewrap, npm and its registry"]
fn npm() {
    let files = [
        (
            "package.json",
            r#"{"name": "it", "scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}}"#,
        ),
        ("index.js", "module.exports = require('is-number');\n"),
        (
            "it.test.js",
            "require('node:test')('works', () => require('assert')(require('.')(1)));\n",
        ),
        (".gitignore", "node_modules\n"),
    ];
    converges(
        &files,
        "npm install --package-lock-only --no-audit",
        "index.js",
    );
}

#[test]
#[ignore = "needs bubblewrap and cargo's registry"]
fn cargo() {
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = 'it'\nedition = '2021'\n[dependencies]\nitoa = '1'\n",
        ),
        (
            "src/lib.rs",
            "//! ```\n//! assert_eq!(itoa::Buffer::new().format(1), \"1\");\n//! ```\n",
        ),
        ("NOTES", ""),
        (".gitignore", "target\n"),
    ];
    converges(&files, "cargo generate-lockfile -q", "NOTES");
}

#[test]
#[ignore = "needs bubblewrap, RuboCop, Go, golangci-lint and Staticcheck"]
fn linters_that_need_a_cache_start_with_a_new_home() {
    for has_moved_caches in [false, true] {
        let mut repo = Repo::bare();
        if has_moved_caches {
            let caches = repo.out.join("home/elsewhere");
            repo.set_env("XDG_CACHE_HOME", &caches.to_string_lossy());
        }
        repo.write("a.rb", "puts 1\n");
        repo.write("go.mod", "module a\ngo 1.19\n");
        repo.write("a.go", "// Package a is empty.\npackage a\n");
        repo.write(
            ".trellis/reconcile.yaml",
            "sandbox: required\ngates:\n\
             - {name: rubocop, run: rubocop --lint a.rb}\n\
             - {name: golangci, run: golangci-lint run}\n\
             - {name: staticcheck, run: go-staticcheck ./...}\n",
        );
        repo.commit();
        repo.run("verify").exits(0).never_says("refused a write");
    }
}
