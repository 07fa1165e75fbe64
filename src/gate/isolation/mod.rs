//! Keeps what runs in a workspace on that workspace's code.
//!
//! The environment that trellis was started in was made for the user's checkout. Whatever in it leads there, or to
//! another task's files, is pointed at the workspace. What cannot be is refused, since a pass would prove nothing.

mod cargo;
mod checkouts;
mod explain;
mod node;
mod ports;
mod variables;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::config::Gate;
use crate::error::{Error, Result};
use crate::git::Workspace;
use crate::process::Job;
use crate::project::Project;
use crate::{files, manifests};
pub use cargo::BUILD_FOLDER;
use checkouts::Checkouts;

pub struct Isolation {
    checkouts: Checkouts,
    /// The project's directory in the workspace, and in the user's checkout.
    dir: PathBuf,
    home: PathBuf,
    /// The folder of our `sitecustomize`, if there is another checkout to keep Python from.
    python: Option<PathBuf>,
    variables: BTreeMap<String, String>,
}

impl Isolation {
    pub fn of(project: &Project, workspace: &Workspace) -> Result<Self> {
        let git = &workspace.git;
        let checkouts = Checkouts::around(git, &project.root)?;
        let mut isolation = Self {
            dir: git.dir(),
            home: project.root.clone(),
            python: None,
            variables: BTreeMap::new(),
            checkouts,
        };
        isolation
            .variables
            .insert("TRELLIS_PORT".to_owned(), ports::first_of(git)?.to_string());
        if isolation.checkouts.others.is_empty() {
            return Ok(isolation);
        }
        isolation.python = Some(isolation.write_sitecustomize(workspace)?);
        isolation.variables.insert(
            "PYTHONPATH".to_owned(),
            isolation.value_of("PYTHONPATH", ""),
        );
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                let own = isolation.value_of(name, value);
                if own != value {
                    isolation.variables.insert(name.to_owned(), own);
                }
            }
        }
        // A build folder that was set for the user's checkout stays that checkout's.
        if git.git_dir != git.common_dir {
            isolation.variables.extend(cargo::own_build_folders(git)?);
        }
        Ok(isolation)
    }

    /// What has to differ from the environment that trellis has.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> + use<> {
        self.variables.clone().into_iter()
    }

    pub fn apply(&self, job: &mut Job) {
        for (name, value) in &self.variables {
            job.set(name, value);
        }
    }

    /// Gives `job` the workspace's variables, with the gate's own `env` over them.
    pub fn apply_for(&self, gate: &Gate, job: &mut Job) {
        self.apply(job);
        for (name, value) in &gate.env {
            job.set(name, self.value_of(name, value));
        }
    }

    /// Mends the links that lead elsewhere, and fails if something else still would lead `gates` there.
    pub fn secure(&self, gates: &[Gate]) -> Result<()> {
        for gate in gates {
            if let Some(folder) = self.checkouts.folder_named_in(&gate.run) {
                let message = format!(
                    "gate `{}` names {}, which is not the code that it is to test",
                    gate.name,
                    folder.display()
                );
                return Err(Error::environment(message).remedy(
                    "give the path from the project's root, which is where a gate starts",
                ));
            }
        }
        node::secure_linked_packages(&self.checkouts, &self.dir)
    }

    /// Why a gate that printed `output` may fail here and not in the user's checkout.
    pub fn explain(&self, gate: &Gate, output: &str) -> Option<String> {
        explain::missing_path(&self.dir, &self.home, &gate.run, output)
    }

    fn value_of(&self, name: &str, value: &str) -> String {
        let value = variables::pointed_at_workspace(&self.checkouts, name, value);
        match &self.python {
            // An empty entry would put the current directory on the path.
            Some(ours) if name == "PYTHONPATH" && value.is_empty() => ours.display().to_string(),
            Some(ours) if name == "PYTHONPATH" => format!("{}:{value}", ours.display()),
            _ => value,
        }
    }

    fn write_sitecustomize(&self, workspace: &Workspace) -> Result<PathBuf> {
        let records = workspace.git.common_dir.join("worktrees");
        let folder = workspace.evidence.join("python");
        if folder.as_os_str().as_bytes().contains(&b':') {
            return Err(Error::environment(format!(
                "{} cannot be put on a search path",
                folder.display()
            ))
            .remedy("move the project to a path with no colon in it"));
        }
        let tops = [&self.checkouts.own, &records]
            .into_iter()
            .chain(&self.checkouts.others);
        let tops: Vec<&[u8]> = tops.map(|top| top.as_os_str().as_bytes()).collect();
        let code = manifests::text("python/sitecustomize.py")?.as_bytes();
        for (name, content) in [
            ("checkouts", &tops.join(&0)[..]),
            ("sitecustomize.py", code),
        ] {
            let path = folder.join(name);
            if files::read_if_there(&path)?.as_deref() != Some(content) {
                files::write(&path, content)?;
            }
        }
        Ok(folder)
    }
}
