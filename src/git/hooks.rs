//! The user's git hooks, as they concern our worktrees. All checkouts of a repository share one set.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::CommitId;
use super::command::{Git, Refusal};
use crate::error::Result;
use crate::files;

/// A hook that lives in git's settings, which git runs from version 2.54 on.
#[derive(Default)]
pub struct ConfiguredHook {
    name: String,
    pub command: String,
    pub events: Vec<String>,
    is_off: bool,
}

/// The hooks as they were before a set-up, which may install ones that lead into its own worktree.
pub struct SavedHooks {
    copies: PathBuf,
    hooks_path: Option<String>,
    /// The folder of all our worktrees.
    ours: String,
}

/// The git hooks that apply to one checkout.
pub struct UserHooks<'a> {
    git: &'a Git,
}

impl Git {
    pub fn hooks(&self) -> UserHooks<'_> {
        UserHooks { git: self }
    }
}

impl UserHooks<'_> {
    /// The folder that this checkout's hooks are taken from.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(self
            .git
            .top
            .join(self.git.run(&["rev-parse", "--git-path", "hooks"])?))
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        let is_configured = self
            .configured()?
            .iter()
            .any(|hook| hook.events.iter().any(|event| event == name));
        Ok(is_configured || self.folder()?.join(name).is_file())
    }

    /// The hooks that `hook.NAME.command` and `hook.NAME.event` set, in the order in which git runs them.
    pub fn configured(&self) -> Result<Vec<ConfiguredHook>> {
        if self.git.version()?.1 < (2, 54) {
            return Ok(Vec::new());
        }
        let listing = self
            .git
            .query(&["config", "-z", "--get-regexp", r"^hook\."])?
            .unwrap_or_default();
        let mut hooks: IndexMap<&str, ConfiguredHook> = IndexMap::new();
        for record in listing.split('\0') {
            let (key, value) = record.split_once('\n').unwrap_or((record, "true"));
            let Some((name, key)) = key
                .strip_prefix("hook.")
                .and_then(|rest| rest.rsplit_once('.'))
            else {
                continue;
            };
            let hook = hooks.entry(name).or_default();
            hook.name = name.to_owned();
            match key {
                "command" => hook.command = value.to_owned(),
                "event" if value.is_empty() => hook.events.clear(),
                "event" => hook.events.push(value.to_owned()),
                "enabled" => {
                    hook.is_off = ["false", "no", "off", "0", ""].contains(&&*value.to_lowercase())
                }
                _ => {}
            }
        }
        // The name of an event may stand in the place of a hook's, to turn all of its hooks off.
        let (off, mut hooks): (Vec<_>, Vec<_>) = hooks.into_values().partition(|hook| hook.is_off);
        hooks.retain(|hook| !hook.command.is_empty());
        for hook in &mut hooks {
            hook.events
                .retain(|event| off.iter().all(|off| off.name != *event));
        }
        Ok(hooks)
    }

    /// This checkout, with commands that run its hooks as they are.
    pub fn unconfined(&self) -> Git {
        Git {
            runs_hooks: true,
            ..self.git.clone()
        }
    }

    /// This checkout, with `folder` as its only source of hooks.
    pub fn replaced_by(&self, folder: &std::path::Path) -> Result<Git> {
        let mut git = self.unconfined().with_setting("core.hooksPath", folder);
        for hook in self.configured()? {
            git = git.with_setting(&format!("hook.{}.enabled", hook.name), "false");
        }
        Ok(git)
    }

    pub fn run(&self, name: &str, args: &[&str]) -> Result<Result<(), Refusal>> {
        let run = ["hook", "run", "--ignore-missing", name, "--"];
        Ok(self.git.try_run(&[&run, args].concat())?.map(drop))
    }

    /// Tells the hook that the whole checkout is new, as `git worktree add` does.
    pub fn run_post_checkout(&self, head: &CommitId) -> Result<Result<(), Refusal>> {
        self.run("post-checkout", &[&"0".repeat(head.len()), head, "1"])
    }

    fn hooks_path(&self) -> Result<Option<String>> {
        self.git.query(&["config", "--local", "core.hooksPath"])
    }

    pub fn save(&self) -> Result<SavedHooks> {
        let saved = SavedHooks {
            copies: self.git.common_dir.join("trellis/hooks"),
            hooks_path: self.hooks_path()?,
            ours: self
                .git
                .top
                .parent()
                .unwrap_or(&self.git.top)
                .to_string_lossy()
                .into_owned(),
        };
        let _lock = files::lock(&self.git.lock_file("hooks"))?;
        let hooks = self.git.common_dir.join("hooks");
        for copy in files::list(&saved.copies) {
            if hooks.join(files::name(&copy)).symlink_metadata().is_err() {
                files::remove(&copy)?;
            }
        }
        for hook in files::list(&hooks) {
            let is_sample = hook.extension().is_some_and(|end| end == "sample");
            if hook.is_file() && !is_sample && !saved.leads_to_us(&hook)? {
                files::copy(&hook, &saved.copies.join(files::name(&hook)))?;
            }
        }
        Ok(saved)
    }
}

impl SavedHooks {
    fn leads_to_us(&self, hook: &std::path::Path) -> Result<bool> {
        if let Ok(target) = hook.read_link() {
            return Ok(target.starts_with(&self.ours));
        }
        Ok(hook.is_file()
            && String::from_utf8_lossy(&files::read_start(hook, 1 << 20)?).contains(&self.ours))
    }

    /// Takes back what would break the user's own commits once our worktree is gone, and names it.
    pub fn restore(&self, git: &Git) -> Result<Vec<String>> {
        let _lock = files::lock(&git.lock_file("hooks"))?;
        let mut restored = Vec::new();
        for hook in files::list(&git.common_dir.join("hooks")) {
            if self.leads_to_us(&hook)? {
                let copy = self.copies.join(files::name(&hook));
                files::remove(&hook)?;
                if copy.exists() {
                    files::copy(&copy, &hook)?;
                }
                restored.push(files::name(&hook));
            }
        }
        if git
            .hooks()
            .hooks_path()?
            .is_some_and(|path| path.contains(&self.ours))
        {
            match self
                .hooks_path
                .as_deref()
                .filter(|old| !old.contains(&self.ours))
            {
                Some(old) => git.run(&["config", "--local", "core.hooksPath", old])?,
                None => git.run(&["config", "--local", "--unset", "core.hooksPath"])?,
            };
            restored.push("core.hooksPath".to_owned());
        }
        Ok(restored)
    }
}
