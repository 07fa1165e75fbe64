//! Confines git's hooks, and not git, which has to write its objects, sign and log in.
//!
//! An agent can write a hook whose folder is in the worktree, and whatever any other hook runs from there. So git is
//! given a folder of stand-ins, each of which starts the real hook in the sandbox.

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Sandbox;
use crate::error::{Doing, Error, Result};
use crate::git::{Git, Refusal};
use crate::process::Job;
use crate::{files, manifests};

pub struct Hooks {
    /// Its commands run the hooks as the policy asks.
    pub git: Git,
    /// The stand-ins, if there are any, and the job that they are modelled on, which may own a temporary folder.
    stand_ins: Option<(PathBuf, Job)>,
}

impl Sandbox<'_> {
    /// `variables` are set for the hooks, on top of our own.
    pub fn hooks(&self, variables: impl Iterator<Item = (String, String)>) -> Result<Hooks> {
        let mut git = self.git.clone();
        let mut job = Job::new(Vec::new(), &git.dir(), Duration::ZERO);
        for (name, value) in variables {
            job.set(&name, &value);
            git = git.with_env(&name, value);
        }
        if !self.is_active {
            return Ok(Hooks {
                git,
                stand_ins: None,
            });
        }
        let source = git.hooks().folder()?;
        let mut real = files::list(&source);
        real.retain(|hook| hook.extension().is_none() && which::which(hook).is_ok());
        if real.is_empty() {
            return Ok(Hooks {
                git,
                stand_ins: None,
            });
        }

        let folder = git.git_dir.join("trellis-hooks");
        files::remove(&folder)?;
        files::create_dir(&folder.join("scratch"))?;
        let mut sandbox = self.clone();
        sandbox.open(&folder.join("scratch"));
        job.add([&source]);
        sandbox.confine(&mut job)?;
        files::write(&folder.join("enclose.sh"), enclosing_script(&job)?)?;
        files::write(&folder.join("source.txt"), source.as_os_str().as_bytes())?;
        for hook in real {
            let stand_in = folder.join(files::name(&hook));
            if !source.starts_with(&git.top) && is_of_git_lfs(&hook)? {
                files::copy(&hook, &stand_in)?;
            } else {
                files::write(&stand_in, manifests::text("sandbox/hook.sh")?)?;
            }
            std::fs::set_permissions(&stand_in, Permissions::from_mode(0o755))
                .doing("write", &stand_in)?;
        }
        Ok(Hooks {
            git: git.with_setting("core.hooksPath", &folder),
            stand_ins: Some((folder, job)),
        })
    }
}

impl Hooks {
    pub fn are_confined(&self) -> bool {
        self.stand_ins.is_some()
    }

    /// What a hook has said, and what to do if the sandbox is why.
    pub fn complaint(&self, refusal: &Refusal) -> String {
        let words = refusal.complaint();
        match super::refusal::refused_write(&words) {
            Some(refused) if self.are_confined() => format!("{words}\n{refused}"),
            _ => words,
        }
    }

    /// Fails if a hook could not be started, which git takes for a refusal.
    pub fn check(&self) -> Result<()> {
        let Some((folder, _)) = &self.stand_ins else {
            return Ok(());
        };
        match files::read_text(&folder.join("unstarted.txt"))? {
            Some(name) => Err(Error::environment(format!(
                "the sandbox could not start the {} hook",
                name.trim()
            ))
            .remedy("see what `trellis doctor` says of it, then run the same command")
            .of_sandbox()),
            None => Ok(()),
        }
    }
}

/// It runs nothing from the worktree, and needs the login to upload files.
fn is_of_git_lfs(hook: &Path) -> Result<bool> {
    let start = files::read_start(hook, 4096)?;
    let is_stock = |line: &str| {
        ["#!/bin/sh", "command -v git-lfs ", "git lfs "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let text = String::from_utf8_lossy(&start);
    Ok(text.contains("\ngit lfs ") && text.lines().all(is_stock))
}

/// A script that runs its arguments as `job` would be run.
fn enclosing_script(job: &Job) -> Result<Vec<u8>> {
    let mut words: Vec<OsString> = vec!["exec".into(), "env".into()];
    for (name, _) in job.env.iter().filter(|(_, value)| value.is_none()) {
        words.extend(["-u".into(), name.into()]);
    }
    // The other variables come through git, so that none is written down.
    for name in ["TMPDIR", "TMP", "TEMP"] {
        if let Some(folder) = job.variable(name) {
            words.push([name.as_ref(), folder.as_os_str()].join("=".as_ref()));
        }
    }
    let wrapper = job
        .enclosure
        .iter()
        .flat_map(|enclosure| &enclosure.wrapper);
    words.extend(wrapper.cloned());
    let words: Vec<Vec<u8>> = words.into_iter().map(OsString::into_vec).collect();
    let mut script =
        shlex::bytes::try_join(words.iter().map(Vec::as_slice)).map_err(Error::environment)?;
    script.extend(b" \"$@\"\n");
    Ok(script)
}
