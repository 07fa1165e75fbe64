//! Keeps what runs in a workspace on that workspace's code.
//!
//! The environment that trellis was started in was made for the user's checkout. Whatever in it leads there, or to
//! another task's files, is pointed at the workspace. What cannot be is refused, since a pass would prove nothing.

mod checkouts;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::change::artifacts::is_dependency_folder;
use crate::config::Gate;
use crate::error::{Error, Result};
use crate::git::{Git, Workspace};
use crate::process::Job;
use crate::project::{Project, normalize};
use crate::{files, manifests, text};
pub use checkouts::BUILD_FOLDER;
use checkouts::Checkouts;

/// The variables and links with which a job in one checkout is kept from the code of any other.
pub struct Isolation {
    checkouts: Checkouts,
    /// The project's directory in the workspace, and in the user's checkout.
    dir: PathBuf,
    home: PathBuf,
    /// The folder of our `sitecustomize`, if there is another checkout to keep Python from.
    python: Option<PathBuf>,
    variables: BTreeMap<String, String>,
}

/// The part of `PYTHONPATH` that leads to our own helpers.
pub(super) const OUR_PYTHON_PATH: &str = "TRELLIS_PYTHONPATH";

/// `command`, edited so that Python still finds our helpers after a `PYTHONPATH=src` in it.
pub(super) fn keeping_our_python_path(command: &str) -> String {
    let ours = format!("\"${{{OUR_PYTHON_PATH}:+${OUR_PYTHON_PATH}:}}\"");
    crate::change::shell::with_prefix(command, "PYTHONPATH", &ours)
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
            .insert("TRELLIS_PORT".to_owned(), first_port(git)?.to_string());
        if isolation.checkouts.others.is_empty() {
            return Ok(isolation);
        }
        isolation.python = Some(isolation.write_sitecustomize(workspace)?);
        isolation.variables.insert(
            OUR_PYTHON_PATH.to_owned(),
            isolation.value_of("PYTHONPATH", ""),
        );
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
            isolation
                .variables
                .extend(checkouts::own_build_folders(git)?);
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
        checkouts::secure_linked_packages(&self.checkouts, &self.dir)
    }

    /// Why a gate that printed `output` may fail here and not in the user's checkout.
    pub fn explain(&self, gate: &Gate, output: &str) -> Option<String> {
        missing_path(&self.dir, &self.home, &gate.run, output)
    }

    fn value_of(&self, name: &str, value: &str) -> String {
        let value = checkouts::pointed_at_workspace(&self.checkouts, name, value);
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

/// How many words of a gate's command and output are tried as paths.
const MOST_WORDS: usize = 2000;

/// `dir` is the project's directory in the workspace, and `home` that in the user's checkout.
pub fn missing_path(dir: &Path, home: &Path, command: &str, output: &str) -> Option<String> {
    if dir == home {
        return None;
    }
    let is_separator = |c: char| c.is_whitespace() || "'\"`()[]<>,:;=‘’".contains(c);
    let words = command
        .split(is_separator)
        .chain(output.split(is_separator));
    for word in words
        .filter(|word| word.contains(['/', '.']))
        .take(MOST_WORDS)
    {
        let here = normalize(&dir.join(word));
        let path = relative(&here, dir);
        let there = normalize(&home.join(&path));
        if here.exists() || !there.exists() || path.starts_with(".trellis") {
            continue;
        }
        let shown = path.display();
        return Some(if path.starts_with("..") {
            format!(
                "it reads {shown}, which is beside your checkout and not beside a worktree; link it there in \
                 `post_create`, or give its full path"
            )
        } else if there
            .ancestors()
            .take(path.components().count())
            .any(is_dependency_folder)
        {
            format!(
                "it needs {shown}, which is installed in your checkout only; install it in `post_create`"
            )
        } else {
            format!(
                "it reads {shown}, which only your checkout has; commit it, or name it in `copy`"
            )
        });
    }
    None
}

/// The way from `dir` to `path`.
fn relative(path: &Path, dir: &Path) -> PathBuf {
    let mut way = PathBuf::new();
    for parent in dir.ancestors() {
        if let Ok(rest) = path.strip_prefix(parent) {
            return way.join(rest);
        }
        way.push("..");
    }
    path.to_owned()
}

/// The ranges end below the ports that Linux and macOS hand out by themselves, and Kubernetes's node ports.
const FIRST: u32 = 12_000;
const RANGES: u32 = 900;
const PORTS_IN_RANGE: u32 = 20;
/// Between one try and the next. It has no factor in common with the number of ranges that worktrees can have.
const STRIDE: u32 = 347;
/// If this many are taken, nearly all are. The worktree then shares one, which only gates that run in parallel notice.
const TRIES: u32 = 64;
/// In git's record of a worktree, so that the range is free again when the worktree is gone.
const FILE: &str = "trellis-port";

pub fn first_port(git: &Git) -> Result<u32> {
    // Repositories start at different ranges, so that two on one machine seldom meet.
    let start = number_of(&git.common_dir);
    let port = |range: u32| FIRST + (start + range) % RANGES * PORTS_IN_RANGE;
    if git.git_dir == git.common_dir {
        return Ok(port(0));
    }
    let file = git.git_dir.join(FILE);
    if let Some(known) = files::read_cache(&file) {
        return Ok(known);
    }
    let _lock = files::lock(&git.lock_file("ports"))?;
    let claim = |port: u32| git.common_dir.join(format!("trellis/ports/{port}"));
    let is_free = |port: &u32| {
        let holder: Option<PathBuf> = files::read_cache(&claim(*port));
        holder.is_none_or(|record| files::read_cache(&record.join(FILE)) != Some(*port))
    };
    let own = number_of(&git.git_dir);
    let candidate = |attempt: u32| port(1 + (own + attempt * STRIDE) % (RANGES - 1));
    let free = (0..TRIES).map(candidate).find(is_free);
    if let Some(free) = free {
        files::write_cache(&claim(free), &git.git_dir)?;
    }
    let chosen = free.unwrap_or(candidate(0));
    files::write_cache(&file, &chosen)?;
    Ok(chosen)
}

fn number_of(path: &Path) -> u32 {
    let digest = text::digest([path.as_os_str().as_bytes()]);
    u32::from_str_radix(&digest[..6], 16).unwrap_or_default()
}
