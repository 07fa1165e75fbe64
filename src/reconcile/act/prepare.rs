//! Gives a task its workspace, and gives it back when it has been lost.

use std::path::{Path, PathBuf};

use super::Session;
use crate::config::Work;
use crate::error::{Doing, Error, Result};
use crate::gate::scratch::{self, worktrees_folder};
use crate::gate::shell::Shape;
use crate::git::{Git, Workspace};
use crate::project::{Lifecycle, SPEC};
use crate::reconcile::dependencies::Start;
use crate::reconcile::observe::open_workspace;
use crate::reconcile::state::{Flight, Seen, Site, Stack, Stage};
use crate::{files, text};

impl Session<'_> {
    /// Takes one step towards a ready workspace. Each is recorded, so that a crash repeats only that step.
    pub(super) fn prepare(&mut self, start: &Start) -> Result<()> {
        let Some(mut site) = self.state.site.clone() else {
            let site = if self.desired.options.in_place {
                self.plan_in_place()?
            } else {
                self.plan_worktree(start)?
            };
            self.start_on(site);
            return Ok(());
        };
        match open_workspace(self.project, &self.git, &site) {
            _ if site.stage == Stage::Planned => self.check_out(&mut site)?,
            Some(workspace) => self.set_up(&mut site, &workspace)?,
            None => self.replan(&mut site)?,
        }
        self.state.site = Some(site);
        Ok(())
    }

    fn start_on(&mut self, site: Site) {
        let head = site
            .branch
            .as_ref()
            .and_then(|branch| self.existing_tip(branch))
            .unwrap_or_else(|| site.point.clone());
        let (documents, gates) = (self.desired.generation.clone(), self.desired.gates.clone());
        self.state.seen = Seen {
            documents,
            gates,
            tree: site.point_tree.clone(),
            head: head.clone(),
        };
        // In flight, so that the first tree is acknowledged and saved before any agent sees it.
        (self.state.generation, self.state.flight) = (1, Some(Flight::Tool));
        if self.desired.task.lifecycle() == Lifecycle::Review {
            // It was delivered from another checkout. That spares it the agents, but never the gates.
            let phases = self
                .desired
                .config
                .phases
                .iter()
                .filter(|phase| phase.work != Work::Deliver);
            self.state.done = phases.map(|phase| phase.name.clone()).collect();
            // The base also holds a branch that never had a commit.
            let had_work = head != site.point
                || ["commit", "pr_url"]
                    .iter()
                    .any(|key| self.desired.task.text(key).is_some());
            self.state.merged =
                !site.is_in_place() && had_work && self.is_merged(&site.base, &head);
        }
        self.state.site = Some(site);
    }

    fn is_merged(&self, base: &str, commit: &str) -> bool {
        self.git
            .base_tips(base)
            .iter()
            .any(|tip| self.git.holds(tip, commit))
    }

    fn plan_in_place(&self) -> Result<Site> {
        let head = self.git.head().map(|head| head.commit);
        let point_tree =
            Workspace::new(self.git.clone(), head.clone(), &[], &self.project.runtime())
                .fingerprint()?;
        let point = self.git.private_commit(
            &point_tree,
            head.as_deref().as_slice(),
            "The tree before the task",
        )?;
        self.git.set_ref(&self.private_ref("start"), &point)?;
        Ok(Site {
            top: self.git.top.clone(),
            point,
            point_tree,
            stage: Stage::Ready,
            ..Site::default()
        })
    }

    fn plan_worktree(&self, start: &Start) -> Result<Site> {
        let (task, git) = (&self.desired.task, &self.git);
        let base = task.base_branch(git);
        let branch = task.branch();
        for (key, name) in [("base_branch", &base), ("branch", &branch)] {
            git.check_branch_name(name)
                .map_err(|error| Error::at(&task.place_of(key), error).remedy("rename it"))?;
        }
        if branch == base || branch == git.default_branch() {
            let error = Error::at(
                &task.place_of("branch"),
                format!("a task cannot have `{branch}` as its own branch"),
            );
            return Err(error.remedy("set `branch` to null or to a new name, or use --in-place"));
        }
        let mut point = git
            .base_tip(&base)
            .ok_or_else(|| self.missing_base(&base))?;
        let (mut base, mut stacked_on) = (base, None);
        match start {
            Start::From(tip) => point.clone_from(tip),
            Start::Stacked { task, branch } => {
                point = git
                    .branch_tip(branch)
                    .ok_or_else(|| self.missing_base(branch))?;
                stacked_on = Some(Stack {
                    task: task.clone(),
                    base: std::mem::replace(&mut base, branch.clone()),
                });
            }
            Start::Free | Start::Waits(_) => {}
        }
        match self.existing_tip(&branch) {
            Some(tip) => point = git.query(&["merge-base", &point, &tip]).unwrap_or(point),
            None if task.lifecycle() == Lifecycle::Review => {
                return Err(Error::environment(format!(
                    "the task is in review, but its branch `{branch}` is not here"
                ))
                .remedy("fetch the branch; or set `status` to `in_progress` in task.json to implement it again"));
            }
            None => {}
        }
        let mut local = scratch::local_paths(git, &self.desired.config.worktree, &point);
        local.extend(
            git.object_at(&point, SPEC)
                .is_none()
                .then(|| SPEC.to_owned()),
        );
        let (top, stage) = self.find_room(&branch, task.text("worktree_path").map(Path::new))?;
        let point_tree = git.tree_of(&point)?;
        Ok(Site {
            top,
            branch: Some(branch),
            base,
            point,
            point_tree,
            local,
            spec_seed: None,
            stage,
            stacked_on,
        })
    }

    fn missing_base(&self, base: &str) -> Error {
        if self
            .git
            .query(&["rev-list", "-n1", "--branches"])
            .is_none_or(|commits| commits.is_empty())
        {
            return Error::environment("the repository has no commits yet")
                .remedy("make a first commit, or use --in-place");
        }
        Error::at(
            &self.desired.task.place_of("base_branch"),
            format!("the base branch `{base}` does not exist"),
        )
        .remedy("fetch it, or set `base_branch` to the branch that this task should be merged into")
    }

    /// The branch's tip, here or on origin; or, once the branch is deleted, the commit that was delivered.
    fn existing_tip(&self, branch: &str) -> Option<String> {
        let task = &self.desired.task;
        let delivered = task
            .text("commit")
            .filter(|_| task.lifecycle() == Lifecycle::Review);
        self.git
            .base_tips(branch)
            .into_iter()
            .next()
            .or_else(|| self.git.commit_of(delivered?))
    }

    /// Where the worktree is or will be. One that this task had before is taken over with its files.
    fn find_room(&self, branch: &str, earlier: Option<&Path>) -> Result<(PathBuf, Stage)> {
        let top = worktrees_folder(self.project, &self.git, &self.desired.config.worktree)?
            .join(&self.desired.task.name);
        if self.git.open_linked(&top).is_ok() {
            return Ok((top, Stage::CheckedOut));
        }
        match self.git.checkout_of(branch)? {
            Some(holder) if holder == top => {}
            Some(holder) if Some(&*holder) == earlier && !holder.exists() => {
                self.git.remove_worktree(&holder)?
            }
            Some(holder)
                if Some(&*holder) == earlier
                    && holder != self.git.top
                    && self.git.open_linked(&holder).is_ok() =>
            {
                return Ok((holder, Stage::CheckedOut));
            }
            Some(holder) => {
                return Err(Error::environment(format!(
                    "the branch `{branch}` is checked out in {}",
                    holder.display()
                ))
                .remedy(
                    "switch that checkout to another branch, or run the task there with --in-place",
                ));
            }
            None => {}
        }
        if !files::list(&top).is_empty() {
            let aside = PathBuf::from(format!(
                "{}.kept-{}",
                top.display(),
                jiff::Timestamp::now().as_second()
            ));
            std::fs::rename(&top, &aside).doing("move", &top)?;
            self.control.warn(format!(
                "{} was no working worktree; its files are now in {}",
                top.display(),
                aside.display()
            ));
        }
        Ok((top, Stage::Planned))
    }

    fn replan(&self, site: &mut Site) -> Result<()> {
        // Moving a repository breaks the link from its worktrees, and git can mend that.
        if site.top.join(".git").is_file() && Git::open(&site.top).is_err() {
            self.git
                .query(&["worktree".as_ref(), "repair".as_ref(), site.top.as_os_str()]);
            if self.git.open_linked(&site.top).is_ok() {
                return Ok(());
            }
        }
        self.control
            .note("the worktree is gone; making it again from the last saved tree");
        (site.top, site.stage) =
            self.find_room(site.branch.as_deref().unwrap_or_default(), Some(&site.top))?;
        Ok(())
    }

    fn check_out(&mut self, site: &mut Site) -> Result<()> {
        let branch = site.branch.clone().unwrap_or_default();
        let tip = self
            .git
            .branch_tip(&branch)
            .unwrap_or_else(|| self.state.seen.head.clone());
        files::remove(&Workspace::evidence_dir(&self.project.runtime(), &site.top))?;
        let git = self.git.add_worktree(&site.top, &tip)?;
        git.attach(&branch, &tip)?;
        if let Some(snapshot) = self
            .state
            .snapshot
            .as_ref()
            .filter(|_| tip == self.state.seen.head)
        {
            git.check_out_tree(&snapshot.tree)?;
            git.run(&["read-tree", "--reset", &tip])?;
        }
        self.control.note(format!(
            "worktree {} on {branch}, from {} at {}",
            site.top.display(),
            site.base,
            text::short(&site.point)
        ));
        (self.state.seen.head, site.spec_seed, site.stage) = (tip, None, Stage::CheckedOut);
        Ok(())
    }

    fn set_up(&mut self, site: &mut Site, workspace: &Workspace) -> Result<()> {
        self.take_off(Flight::Tool)?;
        let dir = workspace.git.dir();
        self.project.claim(&dir)?;
        if site.local.iter().any(|path| path == SPEC) {
            site.spec_seed = Some(self.git.tree_of_folder(SPEC)?);
            if self.project.root.join(SPEC).is_dir() && !dir.join(SPEC).exists() {
                files::copy(&self.project.root.join(SPEC), &dir.join(SPEC))?;
                // In a worktree made anew, the edits that were saved from the last one come back.
                workspace
                    .git
                    .query(&["apply".as_ref(), self.store.spec_patch_file().as_os_str()]);
            }
        }
        scratch::set_up(
            self.project,
            &self.desired.config.worktree,
            workspace,
            &self.control,
        )?;
        self.warn_of_uncommitted_scripts(site);
        site.stage = Stage::Ready;
        Ok(())
    }

    fn warn_of_uncommitted_scripts(&self, site: &Site) {
        for script in self
            .desired
            .config
            .gates
            .iter()
            .flat_map(|gate| Shape::of(&gate.run).scripts)
        {
            let is_copied = site
                .local
                .iter()
                .any(|path| Path::new(&script).starts_with(path));
            let here =
                self.git
                    .query(&["hash-object", "--", &format!("{}{script}", self.git.prefix)]);
            if here.is_some()
                && !self.project.root.join(&script).is_symlink()
                && !is_copied
                && here != self.git.object_at(&site.point, &script)
            {
                let problem = format!(
                    "a gate runs {script}, which is not committed on {} as it is here",
                    site.base
                );
                self.control.warn(format!(
                    "{problem}; the worktree has only what is committed"
                ));
            }
        }
    }

    /// Removes the lock files that git leaves when it is killed. Only this task's own can be known to be stale.
    pub fn clear_stale_git_locks(&self) -> Result<()> {
        let mut refs = vec![self.private_ref("start"), self.private_ref("snapshots")];
        if let Some(site) = self.state.site.as_ref().filter(|site| !site.is_in_place()) {
            refs.extend(
                site.branch
                    .iter()
                    .map(|branch| format!("refs/heads/{branch}")),
            );
            if let Ok(linked) = self.git.open_linked(&site.top) {
                let locks = files::list(&linked.git_dir)
                    .into_iter()
                    .filter(|path| path.extension().is_some_and(|e| e == "lock"));
                locks
                    .into_iter()
                    .try_for_each(|path| files::remove(&path))?;
            }
        }
        refs.iter()
            .try_for_each(|name| files::remove(&self.git.common_dir.join(format!("{name}.lock"))))
    }
}
