//! The plain settings: caps, pauses, budgets and the worktree, checked from the merged layers.

use std::time::Duration;

use super::layer::Layer;
use super::sandbox::SandboxPolicy;
use super::yaml::{At, Text};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub iterations: u32,
    pub debug: u32,
    pub debug_timeout: Duration,
    /// Rounds for a pull request's failing checks and review comments.
    pub feedback: u32,
    pub retries: u32,
    pub wait: Duration,
    pub cost_usd: Option<f64>,
    pub daily_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub max_file_mb: u64,
    pub max_new_files: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
}

#[derive(Debug, Clone)]
pub struct WorktreeSetup {
    pub dir: String,
    pub copy: Vec<String>,
    pub post_create: Vec<String>,
    /// A worktree gets the directories of all tasks that git tracks, however many there are.
    pub has_all_tasks: bool,
    pub sandbox: SandboxPolicy,
}

/// The watcher's intervals.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub debounce: Duration,
    pub resync: Duration,
    pub poll: Duration,
    pub lease: Duration,
    pub keep_archived: Duration,
}

/// Bytes of context; `usize::MAX` where there is no limit.
#[derive(Debug, Clone, Copy)]
pub struct Budgets {
    pub file: usize,
    pub document: usize,
    pub total: usize,
}

impl Layer {
    pub fn refuse_task_keys(&self) -> Result<()> {
        let found = self
            .suspend
            .as_ref()
            .filter(|suspend| suspend.value)
            .map(|suspend| (&suspend.place, "suspend"));
        let found = found.or(self
            .unprotect
            .first()
            .map(|entry| (&entry.place, "unprotect")));
        let found = found.or(self
            .depends_on
            .first()
            .map(|entry| (&entry.place, "depends_on")));
        found.map_or(Ok(()), |(place, key)| {
            Err(Error::at(place, format!("`{key}` applies to one task"))
                .remedy("move it to that task's reconcile.yaml"))
        })
    }

    pub fn limits(&self) -> Result<Limits> {
        let limits = &self.limits;
        Ok(Limits {
            iterations: positive(limits.iterations.as_ref(), "iterations")?.unwrap_or(1),
            debug: limits.debug.unwrap_or_default(),
            debug_timeout: limits
                .debug_timeout
                .as_ref()
                .map(At::timeout)
                .transpose()?
                .unwrap_or_default(),
            retries: limits.retries.unwrap_or_default(),
            feedback: limits.feedback.unwrap_or_default(),
            wait: duration(&limits.wait)?,
            max_file_mb: limits.max_file_mb.unwrap_or_default(),
            max_new_files: limits.max_new_files.unwrap_or_default(),
            cost_usd: positive(
                limits.cost_usd.as_ref().and_then(Option::as_ref),
                "cost_usd",
            )?,
            daily_usd: positive(
                limits.daily_usd.as_ref().and_then(Option::as_ref),
                "daily_usd",
            )?,
            tokens: positive(limits.tokens.as_ref().and_then(Option::as_ref), "tokens")?,
        })
    }

    pub fn backoff(&self) -> Result<Backoff> {
        Ok(Backoff {
            initial: duration(&self.backoff.initial)?,
            max: duration(&self.backoff.max)?,
        })
    }

    pub fn timing(&self) -> Result<Timing> {
        let interval = |text: &Option<Text>| {
            text.as_ref()
                .map(At::timeout)
                .transpose()
                .map(Option::unwrap_or_default)
        };
        Ok(Timing {
            debounce: duration(&self.watch.debounce)?,
            resync: interval(&self.watch.resync)?,
            poll: interval(&self.watch.poll)?,
            lease: interval(&self.watch.lease)?,
            keep_archived: self
                .keep_archived
                .as_ref()
                .map_or(Ok(Duration::MAX), At::duration)?,
        })
    }

    pub fn worktree(&self, sandbox: &SandboxPolicy) -> Result<WorktreeSetup> {
        let inside = |entry: &Text| match entry.path()? {
            path if path.is_empty()
                || path == "."
                || path.starts_with('/')
                || path.split('/').any(|part| part == "..") =>
            {
                Err(entry
                    .error(format!("`{}` is not inside the project", entry.value))
                    .remedy("give a path from its root"))
            }
            path => Ok(path),
        };
        Ok(WorktreeSetup {
            sandbox: sandbox.clone(),
            has_all_tasks: self.check_out_tasks.unwrap_or(false),
            dir: self
                .worktree_dir
                .as_ref()
                .map(At::path)
                .transpose()?
                .unwrap_or_default(),
            copy: self
                .copy
                .iter()
                .flatten()
                .map(inside)
                .collect::<Result<_>>()?,
            post_create: self
                .post_create
                .iter()
                .flatten()
                .map(At::command)
                .collect::<Result<_>>()?,
        })
    }

    pub fn budgets(&self) -> Result<Budgets> {
        let bytes = |limit: &Option<Text>| match limit
            .as_ref()
            .map(|limit| (limit, limit.value.trim().parse()))
        {
            None | Some((_, Ok(0))) => Ok(usize::MAX),
            Some((_, Ok(bytes))) => Ok(bytes),
            Some((limit, Err(_))) => Err(limit
                .error(format!("`{}` is not a number of bytes", limit.value))
                .remedy("use digits; 0 is no limit")),
        };
        let limits = &self.context_injection;
        Ok(Budgets {
            file: bytes(&limits.max_file_bytes)?,
            document: bytes(&limits.max_artifact_bytes)?,
            total: bytes(&limits.max_total_bytes)?,
        })
    }
}

impl WorktreeSetup {
    /// A digest of what set-up does.
    pub fn digest(&self) -> String {
        crate::text::digest([self.copy.join("\n"), self.post_create.join("\0")])
    }
}

impl Backoff {
    /// The pause after `failures` failures in a row. A seed adds jitter, so that tasks don't retry in step.
    pub fn delay(self, failures: u32, jitter_seed: Option<u64>) -> Duration {
        use backon::BackoffBuilder;
        let mut delays = backon::ExponentialBuilder::new()
            .with_min_delay(self.initial)
            .with_max_delay(self.max)
            .without_max_times();
        // A fixed seed keeps the unjittered form free of randomness.
        delays = jitter_seed.map_or(delays.with_jitter_seed(0), |seed| {
            delays.with_jitter().with_jitter_seed(seed)
        });
        let delay = failures
            .checked_sub(1)
            .and_then(|nth| delays.build().nth(nth.min(64) as usize));
        delay.unwrap_or_default().min(self.max)
    }
}

fn duration(text: &Option<Text>) -> Result<std::time::Duration> {
    Ok(text
        .as_ref()
        .map(At::duration)
        .transpose()?
        .unwrap_or_default())
}

fn positive<T: Copy + Default + PartialOrd>(
    number: Option<&At<T>>,
    key: &str,
) -> Result<Option<T>> {
    let check = |number: &At<T>| {
        let error = || {
            number
                .error(format!("`{key}` must be more than 0"))
                .remedy("raise it, or remove the key")
        };
        if number.value > T::default() {
            Ok(number.value)
        } else {
            Err(error())
        }
    };
    number.map(check).transpose()
}
