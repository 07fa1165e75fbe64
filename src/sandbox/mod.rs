//! Confines a job to its workspace, so that an accident stays there.
//!
//! Everything can be read but the credential stores, and nothing written but what is listed here. A job under a policy
//! that is `required`, and an agent under any but `off`, is confined or does not start.
//! The sandbox's own failure is an error, and never the job's exit. Code that was broken on purpose gets a tighter
//! sandbox, which `seal` describes.
//!
//! It relies on `process` to start the wrapper that it builds.

mod bubblewrap;
mod caches;
mod credentials;
mod hooks;
pub mod landlock;
mod layout;
mod probe;
mod refusal;
mod seal;
mod seatbelt;
mod services;

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};

use crate::config::{Ecosystem, SandboxMode, SandboxPolicy};
use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::process::{Control, Enclosure, Job};
use crate::project::Project;
pub use hooks::Hooks;
use layout::{Access, Layout, Reach};
pub use probe::{Kind, REMEDY, available, refusal as unavailable, sealing};

/// The rules for one job, which its owner may add to before it calls `confine`.
#[derive(Clone)]
pub struct Sandbox<'a> {
    policy: &'a SandboxPolicy,
    project: &'a Project,
    /// The checkout that the job works in.
    git: &'a Git,
    /// `None` if the job runs unconfined.
    kind: Option<Kind>,
    reach: Reach,
    own: Layout,
}

impl<'a> Sandbox<'a> {
    pub fn around(
        policy: &'a SandboxPolicy,
        project: &'a Project,
        git: &'a Git,
        control: &Control,
    ) -> Result<Self> {
        static WARNING: Once = Once::new();
        let kind = match policy.is_on().then(available).transpose() {
            _ if policy.is_sealed => Some(sealing()?),
            Ok(kind) => kind,
            Err(why) if policy.mode == SandboxMode::Required => return Err(unavailable(&why)),
            Err(why) => {
                WARNING.call_once(|| control.warn(format!("gates run unconfined, since no sandbox can start: {why}. To have one, {REMEDY}")));
                None
            }
        };
        Ok(Self {
            policy,
            project,
            git,
            kind,
            reach: if policy.is_sealed {
                Reach::Sealed
            } else {
                Reach::Anything
            },
            own: Layout::default(),
        })
    }

    pub fn is_active(&self) -> bool {
        self.kind.is_some()
    }

    /// Fails if a sandbox is asked for and none can start. No agent runs then.
    pub fn demand(&self) -> Result<()> {
        match self.policy.is_on().then(available) {
            Some(Err(why)) => Err(unavailable(&why)),
            _ => Ok(()),
        }
    }

    /// Whether the credentials at `path`, which begins with `~/`, are hidden from the job.
    pub fn hides(&self, path: &str) -> bool {
        self.is_active()
            && !self
                .policy
                .pass
                .iter()
                .any(|passed| passed.starts_with(path))
    }

    /// Whether the job can start a sandbox of its own, as Codex does.
    pub fn allows_nesting(&self) -> bool {
        self.kind.is_none_or(|kind| kind == Kind::Bubblewrap)
    }

    /// What to tell a person about the first write in a job's `output` that the sandbox refused.
    pub fn refused_write(&self, output: &str) -> Option<String> {
        // `sandbox.write` opens nothing to a sealed job.
        refusal::refused_write(self.kind.filter(|_| !self.policy.is_sealed)?, output)
    }

    /// Whether `cut_network` has any effect.
    pub fn can_cut_network(&self) -> bool {
        self.kind.is_some_and(|kind| kind != Kind::Landlock)
    }

    /// The top of the job's workspace.
    pub fn top(&self) -> &Path {
        &self.git.top
    }

    /// Whether a job without the network has a loopback of its own.
    pub fn has_private_ports(&self) -> bool {
        self.kind == Some(Kind::Bubblewrap)
    }

    pub fn cut_network(&mut self) {
        if self.reach == Reach::Anything {
            self.reach = Reach::Machine;
        }
    }

    /// Lets the job write to `path`, if that exists.
    pub fn open(&mut self, path: &Path) {
        self.own.set(path, Access::Write);
    }

    /// Keeps the job from writing to `path`, if that exists.
    pub fn guard(&mut self, path: &Path) {
        self.own.set(path, Access::Read);
    }

    /// Tries what real tools need where `job` would run, and fails with what does not work. No agent should be paid then.
    pub fn try_out(&self, job: &Job, control: &Control) -> Result<()> {
        let Some(kind) = self.kind else {
            return Ok(());
        };
        let mut trial = probe::job(kind, &self.layout(job)?, &self.git.common_dir, job)?;
        self.confine(&mut trial)?;
        probe::judge(&trial, control)
    }

    /// Call it last, since it reads the job's arguments and variables.
    pub fn confine(&self, job: &mut Job) -> Result<()> {
        if self.policy.is_on() || self.policy.guards_token {
            credentials::remove_variables(self.policy, job);
        }
        let Some(kind) = self.kind else {
            return Ok(());
        };
        let mut layout = self.layout(job)?;
        let mut enclosure = Enclosure::default();
        let mut temporary = PathBuf::from(bubblewrap::PRIVATE_FOLDER);
        let is_sealed = self.policy.is_sealed;
        if is_sealed {
            for (name, value) in Ecosystem::each().flat_map(|ecosystem| &ecosystem.offline) {
                job.set(name, value);
            }
        }
        // Bubblewrap's own temporary folder is in memory, where a sealed job could fill it unnoticed.
        let needs_folder = kind != Kind::Bubblewrap || is_sealed;
        if kind == Kind::Seatbelt && !is_sealed {
            static SHARED: LazyLock<Vec<PathBuf>> = LazyLock::new(seatbelt::shared_folders);
            seatbelt::open(&mut layout, &SHARED, std::env::home_dir().as_deref());
        }
        if kind == Kind::Seatbelt && self.reach == Reach::Machine {
            // Seatbelt's `localhost` lacks `::ffff:127.0.0.1`, which the JVM would use.
            let mut options = job.variable("JAVA_TOOL_OPTIONS").unwrap_or_default();
            options.push(" -Djava.net.preferIPv4Stack=true");
            job.set("JAVA_TOOL_OPTIONS", options);
        }
        if kind == Kind::Landlock && !is_sealed {
            // Many tests name /tmp itself. It cannot be made private here, so it is open unless the user's files lie in it.
            let users = [
                Some(self.project.root.clone()),
                Some(self.git.top.clone()),
                std::env::home_dir(),
            ];
            if let Ok(shared) = temporary.canonicalize()
                && !users
                    .iter()
                    .flatten()
                    .any(|folder| folder.starts_with(&shared))
            {
                layout.set(&shared, Access::Write);
            }
        }
        if needs_folder {
            temporary = enclosure.make_temporary_folder()?;
            layout.set(&temporary, Access::Write);
            job.set("CLAUDE_CODE_TMPDIR", &temporary);
        }
        for name in ["TMPDIR", "TMP", "TEMP"] {
            if job.variable(name).is_some() || (name == "TMPDIR" && needs_folder) {
                job.set(name, &temporary);
            }
        }
        caches::set_variables(job, &temporary, is_sealed && !self.can_discard());
        enclosure.is_bubblewrap = kind == Kind::Bubblewrap;
        enclosure.wrapper = kind.wrapper(&layout, self.reach);
        job.enclosure = Some(enclosure);
        Ok(())
    }

    fn can_discard(&self) -> bool {
        self.kind == Some(Kind::Bubblewrap) && probe::can_discard()
    }

    /// What the job may do to `path`, which is a cache or is named in `sandbox.write`.
    fn access_to_shared(&self, path: &Path) -> Access {
        let path = path.canonicalize().unwrap_or_default();
        if !self.policy.is_sealed || path.starts_with(&self.git.top) {
            Access::Write
        } else if path.is_dir() && !path.starts_with("/dev") && self.can_discard() {
            Access::Discard
        } else {
            Access::Read
        }
    }

    /// A deeper path wins over a shallower one, and of two rules for one path the later.
    fn layout(&self, job: &Job) -> Result<Layout> {
        let Self { git, project, .. } = self;
        let mut layout = Layout::default();
        if self.kind == Some(Kind::Bubblewrap) {
            for path in bubblewrap::named_in_private_folder(job) {
                layout.set(&path, Access::Read);
            }
        }
        for (cache, is_of_builds) in caches::for_job(job) {
            let access = self.access_to_shared(&cache);
            layout.set(&cache, access);
            // Without a layer of its own, a worktree would have all of its code compiled again in each run.
            if is_of_builds
                && access == Access::Discard
                && let Ok(cache) = cache.canonicalize()
            {
                let layer = git
                    .git_dir
                    .join("trellis-layers")
                    .join(crate::text::digest([cache.as_os_str().as_encoded_bytes()]));
                layout
                    .layers
                    .extend(probe::can_keep(&cache, &layer).then_some((cache, layer)));
            }
        }
        let passed: Vec<PathBuf> = self.paths(&self.policy.pass).collect();
        for store in credentials::stores(&passed) {
            layout.set(&store, Access::Hidden);
        }
        for path in &passed {
            layout.set(path, Access::Read);
        }
        let users_top = project
            .root
            .ancestors()
            .find(|dir| dir.join(".git").exists());
        layout.set(users_top.unwrap_or(&project.root), Access::Read);
        if users_top != Some(&git.top) {
            // The other worktrees.
            layout.set(git.top.parent().unwrap_or(&git.top), Access::Read);
        }
        layout.set(&git.top, Access::Write);
        layout.set(&git.top.join(".git"), Access::Read);
        layout.set(&git.common_dir, Access::Read);
        layout.set(&project.runtime(), Access::Read);
        if users_top == Some(&git.top) {
            // The user's own next commit would run them unconfined.
            layout.set(&git.hooks().folder()?, Access::Read);
        }
        layout.extend(&self.own);
        for path in self.paths(&self.policy.write) {
            if path.symlink_metadata().is_err() {
                files::create_dir(&path).map_err(|error| {
                    error
                        .remedy("make that folder, or take it out of `sandbox.write`")
                        .of_sandbox()
                })?;
            }
            layout.set(&path, self.access_to_shared(&path));
        }
        Ok(layout)
    }

    fn paths(
        &self,
        written: impl IntoIterator<Item = &'a String>,
    ) -> impl Iterator<Item = PathBuf> {
        let expand =
            |entry: &String| match (Path::new(entry).strip_prefix("~"), std::env::home_dir()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => self.project.root.join(entry),
            };
        written.into_iter().map(expand)
    }
}

/// The folder that `job` would get from `variable`, or else the one at `default` below its home.
pub fn folder_of(job: &Job, variable: &str, default: &str) -> Option<PathBuf> {
    let given = |name: &str| {
        let path = PathBuf::from(job.variable(name)?);
        path.is_absolute().then_some(path)
    };
    given(variable).or_else(|| Some(given("HOME")?.join(default)))
}
