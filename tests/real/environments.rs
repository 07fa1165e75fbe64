//! Real Python, Cargo and Node, in environments that were made for the user's checkout.

use std::path::Path;

use serde_json::json;

use crate::support::*;

const ONE_ROUND: &str = "limits: {iterations: 1, debug: 0}\nbaseline: require";

/// A task named `breaks` breaks the code, and any other changes it harmlessly.
fn project(config: &str, file: &str, comment: &str) -> Repo {
    let arms = format!(
        "implement) case $TRELLIS_TASK in breaks) sed -i s/42/41/ {file};; removes) rm {file};; *) echo '{comment}' >>{file};; esac;;"
    );
    let repo = Repo::uncommitted(&format!("{config}\n{ONE_ROUND}"), &arms);
    for name in ["breaks", "removes"] {
        repo.add_task(name, json!({}));
    }
    repo
}

/// Lets pip and npm find their registries as this machine does.
fn online(script: &str, repo: &Repo) {
    let ran = std::process::Command::new("sh")
        .args(["-c", script])
        .current_dir(&repo.root)
        .output()
        .unwrap();
    Ran::from(ran).exits(0);
}

fn python_project(backend: &str, package: &str, config: &str) -> Repo {
    let gate = format!("gates: [{{run: python -P -m unittest discover -s tests}}]\n{config}");
    let mut repo = project(&gate, &format!("{package}/core.py"), "# A note.");
    let (requires, module) = backend.split_once(' ').unwrap();
    repo.write(
        "pyproject.toml",
        format!("[build-system]\nrequires = ['{requires}']\nbuild-backend = '{module}'\n[project]\nname = 'answers'\nversion = '1'\ndescription = 'x'\n"),
    );
    repo.write(&format!("{package}/__init__.py"), "");
    repo.write(&format!("{package}/core.py"), "ANSWER = 42\n");
    repo.write(
        "tests/test_core.py",
        "import unittest, importlib.metadata\nfrom answers.core import ANSWER\nclass T(unittest.TestCase):\n    def test(self):\n        assert ANSWER == 42 and importlib.metadata.version('answers') == '1'\n",
    );
    repo.write(".gitignore", ".venv\nbuild\n*.egg-info\n__pycache__\n");
    repo.commit();
    online("python3 -m venv .venv", &repo);
    let venv = repo.root.join(".venv").display().to_string();
    repo.set_env(
        "PATH",
        &format!("{venv}/bin:{}", std::env::var("PATH").unwrap()),
    );
    repo.set_env("VIRTUAL_ENV", &venv);
    repo
}

#[test]
#[ignore = "needs Python and its registry"]
fn python_imports_the_worktree_however_the_checkout_was_installed() {
    for (backend, package, install) in [
        (
            "setuptools==80.9.0 setuptools.build_meta",
            "src/answers",
            "-e .",
        ),
        (
            "setuptools==80.9.0 setuptools.build_meta",
            "answers",
            "-e .",
        ),
        ("hatchling==1.27.0 hatchling.build", "src/answers", "-e ."),
        ("flit_core==3.12.0 flit_core.buildapi", "src/answers", "."),
    ] {
        let repo = python_project(backend, package, "");
        online(&format!(".venv/bin/pip install -q {install}"), &repo);
        repo.reconcile().exits(0);
        repo.run("reconcile breaks").exits(1).says("AssertionError");
        if install != "." {
            repo.run("reconcile removes")
                .exits(1)
                .says("No module named");
        }
    }
}

#[test]
#[ignore = "needs Python and its registry"]
fn python_imports_no_other_tasks_worktree_and_keeps_its_own_sitecustomize() {
    let repo = python_project("flit_core==3.12.0 flit_core.buildapi", "src/answers", "");
    online(".venv/bin/pip install -q -e .", &repo);
    repo.reconcile().exits(0);
    online(
        &format!(".venv/bin/pip install -q -e {}", repo.worktree()),
        &repo,
    );
    repo.sh("echo 'import os; open(os.environ[\"OUT\"] + \"/site\", \"w\").write(\"x\")' >$(echo .venv/lib/*/site-packages)/sitecustomize.py");
    repo.run("reconcile breaks").exits(1).says("AssertionError");
    assert_eq!(repo.noted("site"), "x");
}

#[test]
#[ignore = "builds crates"]
fn cargo_shares_no_build_folder_between_tasks() {
    for by_variable in [true, false] {
        let mut repo = project(
            "gates: [{run: cargo test --offline}]",
            "src/lib.rs",
            "// A note.",
        );
        repo.write(
            "Cargo.toml",
            "[package]\nname = 'answers'\nversion = '1.0.0'\nedition = '2021'\n",
        );
        repo.write("src/lib.rs", "pub const ANSWER: u8 = 42;\n");
        repo.write(
            "tests/all.rs",
            "#[test]\nfn right() { assert_eq!(answers::ANSWER, 6 * 7); }\n",
        );
        repo.write(".gitignore", "Cargo.lock\n");
        repo.commit();
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
        repo.set_env(
            "PATH",
            &format!("{toolchain}:{}", std::env::var("PATH").unwrap()),
        );
        let shared = repo.out.join("target").display().to_string();
        if by_variable {
            repo.set_env("CARGO_TARGET_DIR", &shared);
        } else {
            repo.write(
                "../home/.cargo/config.toml",
                format!("[build]\ntarget-dir = \"{shared}\"\n"),
            );
        }
        // The broken code is older than the other task's build, so Cargo would take that build for its own.
        repo.run("reconcile breaks --until implement").exits(0);
        repo.reconcile().exits(0);
        repo.run("reconcile breaks").exits(1).says("right");
        assert_eq!(repo.delivered(), "src/lib.rs");
    }
}

#[test]
#[ignore = "needs Node"]
fn node_does_not_reach_up_into_the_checkouts_workspace_links() {
    let config = "gates: [{run: node test.js}]\nworktree_dir: trees";
    let repo = project(config, "packages/answers/index.js", "// A note.");
    repo.write(
        "package.json",
        r#"{"private": true, "workspaces": ["packages/*"]}"#,
    );
    repo.write(
        "packages/answers/package.json",
        r#"{"name": "answers", "version": "1.0.0"}"#,
    );
    repo.write("packages/answers/index.js", "module.exports = 42;\n");
    repo.write(
        "test.js",
        "require('assert').equal(require('answers'), 6 * 7);\n",
    );
    repo.write(".gitignore", "node_modules\n");
    repo.sh("npm install --offline --no-audit");
    repo.commit();
    repo.run("reconcile breaks")
        .exits(4)
        .says("leads to another checkout's code");
    repo.configure(&format!(
        "{config}\n{ONE_ROUND}\npost_create: [npm install --offline --no-audit]"
    ));
    repo.run("reconcile breaks").exits(1).says("ERR_ASSERTION");
    repo.reconcile().exits(0);
}
