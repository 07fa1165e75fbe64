//! Proposes gates, and the set-up that lets a fresh worktree run them, from the project's build files.

use serde::Serialize;
use serde_json::Value;

use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::project::Project;

#[derive(Default, Serialize)]
pub struct Proposal {
    pub gates: Vec<ProposedGate>,
    post_create: Vec<String>,
    copy: Vec<String>,
}

#[derive(Serialize)]
pub struct ProposedGate {
    name: String,
    pub run: String,
}

struct Root<'a>(&'a Project);

impl Root<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.root.join(name).exists()
    }

    fn read(&self, name: &str) -> String {
        files::read_text(&self.0.root.join(name))
            .ok()
            .flatten()
            .unwrap_or_default()
    }
}

pub fn propose(project: &Project) -> Result<Proposal> {
    let root = Root(project);
    let mut proposal = Proposal::default();
    proposal.cargo(&root);
    proposal.node(&root);
    proposal.python(&root);
    if root.has("go.mod") {
        proposal.gate("go-vet", "go vet ./...");
        proposal.gate("go-test", "go test ./...");
    }
    // Where another tool was found, a Makefile mostly wraps it.
    if proposal.gates.is_empty() {
        let makefile = root.read("Makefile");
        let targets = ["lint", "check", "test"].into_iter().filter(|target| {
            makefile
                .lines()
                .any(|line| line.starts_with(&format!("{target}:")))
        });
        for target in targets {
            proposal.gate(target, &format!("make {target}"));
        }
    }
    let git = Git::unchecked(&project.root);
    let is_local = |name: &&str| {
        root.has(name)
            && git
                .query(&["check-ignore", "--", name])
                .is_ok_and(|ignored| ignored.is_some())
    };
    proposal.copy = [".trellis/.developer"]
        .into_iter()
        .chain(
            [".env", ".env.local", ".env.test"]
                .into_iter()
                .filter(is_local),
        )
        .map(str::to_owned)
        .collect();
    Ok(proposal)
}

impl Proposal {
    fn gate(&mut self, name: &str, run: &str) {
        self.gates.push(ProposedGate {
            name: name.to_owned(),
            run: run.to_owned(),
        });
    }

    fn cargo(&mut self, root: &Root) {
        if !root.has("Cargo.toml") {
            return;
        }
        if root.has("rustfmt.toml") || root.has(".rustfmt.toml") {
            self.gate("cargo-fmt", "cargo fmt --check");
        }
        self.gate(
            "cargo-test",
            if root.read("Cargo.toml").contains("[workspace") {
                "cargo test --workspace"
            } else {
                "cargo test"
            },
        );
    }

    fn node(&mut self, root: &Root) {
        let Ok(package) = serde_json::from_str::<Value>(&root.read("package.json")) else {
            return;
        };
        let managers = [
            ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun", "bun install --frozen-lockfile"),
            ("package-lock.json", "npm", "npm ci"),
        ];
        let (_, manager, install) = managers
            .into_iter()
            .find(|(lock, ..)| root.has(lock))
            .unwrap_or(("", "npm", "npm install --no-package-lock"));
        if ["dependencies", "devDependencies", "workspaces"]
            .iter()
            .any(|key| package.get(key).is_some())
        {
            self.post_create.push(install.to_owned());
        }
        for script in ["lint", "typecheck", "type-check", "test"] {
            if package["scripts"][script]
                .as_str()
                .is_some_and(|command| !command.contains("no test specified"))
            {
                self.gate(script, &format!("{manager} run {script}"));
            }
        }
    }

    fn python(&mut self, root: &Root) {
        let requirements: Vec<&str> = ["requirements.txt", "requirements-dev.txt"]
            .into_iter()
            .filter(|name| root.has(name))
            .collect();
        let declared: String = ["pyproject.toml", "setup.py", "setup.cfg"]
            .iter()
            .chain(&requirements)
            .map(|name| root.read(name))
            .collect();
        if declared.is_empty() {
            return;
        }
        let python = if root.has("uv.lock") {
            self.post_create.push("uv sync --frozen".to_owned());
            "uv run python"
        } else if root.has("poetry.lock") {
            self.post_create.push("poetry install".to_owned());
            "poetry run python"
        } else if root.has(".venv") {
            // A copied environment would import the code of the user's checkout, not the worktree's.
            let own =
                (root.has("setup.py") || declared.contains("[project]")).then(|| "-e .".to_owned());
            let tools = ["pytest", "ruff"]
                .into_iter()
                .filter(|tool| declared.contains(tool))
                .map(str::to_owned);
            let wanted: Vec<String> = requirements
                .iter()
                .map(|name| format!("-r {name}"))
                .chain(own)
                .chain(tools)
                .collect();
            self.post_create.push(format!(
                "python3 -m venv .venv && .venv/bin/pip install {}",
                if wanted.is_empty() {
                    "pip".to_owned()
                } else {
                    wanted.join(" ")
                }
            ));
            ".venv/bin/python"
        } else {
            "python3"
        };
        if declared.contains("[tool.ruff") {
            self.gate("ruff", &format!("{python} -m ruff check"));
        }
        if declared.contains("pytest") || root.has("pytest.ini") || root.has("conftest.py") {
            self.gate("pytest", &format!("{python} -m pytest"));
        } else if root.has("tests") {
            self.gate(
                "unittest",
                &format!("{python} -m unittest discover -s tests"),
            );
        }
    }
}
