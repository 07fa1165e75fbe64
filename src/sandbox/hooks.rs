//! Confines git's hooks, and not git, which has to write its objects, sign and log in.
//!
//! An agent can write a hook whose folder is in the worktree, and whatever any other hook runs from there. So git is
//! given a folder of stand-ins, each of which starts the real hook in the sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Kind, Sandbox};
use crate::error::{Doing, Error, Result};
use crate::git::{Git, Refusal};
use crate::process::Job;
use crate::{files, manifests, text};

/// Git, set up so that the user's hooks run confined.
pub struct Hooks {
    /// Its commands run the hooks as the policy asks.
    pub git: Git,
    /// The stand-ins, if there are any, and the job that they are modelled on, which may own a temporary folder.
    stand_ins: Option<(Kind, PathBuf, Job)>,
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
        let Some(kind) = self.kind else {
            return Ok(Hooks {
                git: git.hooks().unconfined(),
                stand_ins: None,
            });
        };
        // For each event: the commands that git would run, with the hook's file last.
        let mut commands: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for hook in git.hooks().configured()? {
            for event in hook
                .events
                .into_iter()
                .filter(|event| !event.contains(['/', '.']))
            {
                commands
                    .entry(event)
                    .or_default()
                    .push(hook.command.clone());
            }
        }
        let source = git.hooks().folder()?;
        let mut unconfined = BTreeMap::new();
        for hook in files::list(&source) {
            if hook.extension().is_none() && which::which(&hook).is_ok() {
                let command = text::quoted(&hook.to_string_lossy());
                let confined = commands.entry(files::name(&hook)).or_default();
                if !source.starts_with(&git.top) && is_of_git_lfs(&hook)? {
                    unconfined.insert(files::name(&hook), command);
                } else {
                    confined.push(command);
                }
            }
        }
        if commands.is_empty() {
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
        // The sandbox shows the job what its arguments name.
        job.add([&source]).add(commands.values().flatten());
        sandbox.confine(&mut job)?;
        files::write(&folder.join("enclose.sh"), enclosing_script(&job)?)?;
        for (event, commands) in commands {
            let run = |command: &String| {
                let script = text::quoted(&format!("{command} \"$@\""));
                format!("sh -c {script} sh \"$@\" <\"$TRELLIS_HOOK_INPUT\" || status=$?\n")
            };
            for (side, commands) in [
                ("confined", commands),
                ("after", Vec::from_iter(unconfined.remove(&event))),
            ] {
                let lines: String = commands.iter().map(run).collect();
                files::write(
                    &folder.join(format!("{event}.{side}")),
                    format!("status=0\n{lines}exit $status\n"),
                )?;
            }
            let stand_in = folder.join(event);
            files::write(&stand_in, manifests::text("sandbox/hook.sh")?)?;
            std::fs::set_permissions(&stand_in, Permissions::from_mode(0o755))
                .doing("write", &stand_in)?;
        }
        Ok(Hooks {
            git: git.hooks().replaced_by(&folder)?,
            stand_ins: Some((kind, folder, job)),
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
        match self
            .stand_ins
            .as_ref()
            .and_then(|stand_ins| super::refusal::refused_write(stand_ins.0, &words))
        {
            Some(refused) => format!("{words}\n{refused}"),
            _ => words,
        }
    }

    /// Fails if a hook could not be started, which git takes for a refusal.
    pub fn check(&self) -> Result<()> {
        let Some((_, folder, _)) = &self.stand_ins else {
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
