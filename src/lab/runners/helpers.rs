//! The scripts that run inside Python, Node and Ruby, and the reports that they write.

use std::fs::{File, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use tempfile::TempDir;

use super::found::Found;
use super::{Runner, Setting};
use crate::config::Focus;
use crate::git::Git;
use crate::lab::attachments::Attachment;
use crate::process::Job;
use crate::process::secrets::Redactor;
use crate::{files, manifests, text};

/// Names the folder for reports. A runner removes it, so that the runners which its tests start write none.
pub const REPORTS_VARIABLE: &str = "TRELLIS_TEST_REPORTS";
const ROOT_VARIABLE: &str = "TRELLIS_TEST_ROOT";
const LONGEST_LINE: u64 = 1 << 20;

pub struct Helpers {
    /// Holds a folder for each language.
    pub scripts: PathBuf,
    pub reports: TempDir,
}

/// The first line of a report. Each of the others is a `Case`.
#[derive(Clone, Deserialize)]
pub struct Heading {
    /// Milliseconds since the epoch.
    at: u64,
    #[serde(default)]
    pub runner: String,
    /// Reports of one run were printed in the order of their `part`.
    run: Option<u64>,
    part: Option<String>,
    #[serde(default)]
    pub can_stay_warm: bool,
    /// It is a further run of a warm runner, on the fault at this place.
    pub rerun: Option<usize>,
}

impl Helpers {
    pub fn prepare(git: &Git, job: &mut Job) -> Option<Self> {
        let scripts = write_scripts(git)?;
        let reports = tempfile::Builder::new()
            .prefix("trellis-reports")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .ok()?;
        job.set(REPORTS_VARIABLE, reports.path());
        job.set(ROOT_VARIABLE, job.dir.clone());
        Some(Self { scripts, reports })
    }

    /// Leaves `focus` where the scripts look for it. If that fails, all tests run.
    pub fn tell(&self, focus: &Focus) {
        let _ = files::write_cache(&self.reports.path().join("focus"), focus);
    }

    /// What the tests have attached. The files lie among the reports.
    pub fn attachments(&self) -> impl Iterator<Item = Attachment> + use<> {
        lines(&self.reports.path().join("attachments"))
            .filter_map(|line| serde_json::from_slice(&line).ok())
    }

    /// The exit code of a runner that has failed, and has let the command go on.
    pub fn withheld_exit(&self) -> Option<i32> {
        files::read_cache(&self.reports.path().join("exit"))
    }

    /// Whether a test has failed, and has failed again when its runner tried it once more.
    pub fn has_failed_twice(&self) -> bool {
        self.reports.path().join("failed-twice").exists() && self.withheld_exit().is_none()
    }

    /// The cases of each run, with its first heading.
    pub fn read(&self, redactor: &Redactor) -> Vec<(Heading, Found)> {
        let heading = |path: PathBuf| {
            let heading: Heading = serde_json::from_slice(&lines(&path).next()?).ok()?;
            Some((heading, path))
        };
        let mut paths = files::list(self.reports.path());
        paths.retain(|path| {
            ["attached-", "running-"]
                .iter()
                .all(|start| !files::name(path).starts_with(start))
        });
        let mut reports: Vec<_> = paths.into_iter().filter_map(heading).collect();
        reports.sort_by_key(|(heading, _)| (heading.at, heading.rerun));
        let runs = reports.chunk_by_mut(|(a, _), (b, _)| a.run.is_some() && a.run == b.run);
        let read_run = |run: &mut [(Heading, PathBuf)]| {
            let first = run.first()?.0.clone();
            let mut found = Found::default();
            found.started = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(first.at));
            run.sort_by(|(a, _), (b, _)| a.part.cmp(&b.part));
            for line in run.iter().flat_map(|(_, path)| lines(path).skip(1)) {
                if let Ok(case) = serde_json::from_slice(&line) {
                    found.push_redacted(&case, redactor);
                }
            }
            Some((first, found))
        };
        runs.filter_map(read_run).collect()
    }
}

fn lines(path: &Path) -> impl Iterator<Item = Vec<u8>> + use<> {
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    let mut file = file.map(BufReader::new);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let mut rest = file.as_mut()?.take(LONGEST_LINE);
        (rest.read_until(b'\n', &mut line).ok()? > 0).then_some(line)
    })
}

/// Puts `manifests/shims` ahead of the real programs for a job that has `program`. Returns whether it has.
pub fn stand_in_for(program: &str, scripts: &Path, job: &mut Job) -> bool {
    let path = job.variable("PATH").unwrap_or_default();
    let is_there = which::which_in(program, Some(&path), &job.dir).is_ok();
    if is_there {
        job.set(
            "PATH",
            [scripts.join("bin").join(program).into(), path].join(":".as_ref()),
        );
    }
    is_there
}

/// They lie in git's own folder: Node fails if its preload is missing, and a gate may clean any other place.
fn write_scripts(git: &Git) -> Option<PathBuf> {
    let mut scripts = Vec::new();
    // Coverage tools leave out what lies in `node_modules`.
    for (from, to) in [
        ("python/pytest", "pytest"),
        ("node", "node_modules"),
        ("shims", "bin"),
        ("ruby", "ruby"),
    ] {
        let files = manifests::folder(from).into_iter();
        scripts.extend(files.map(|(name, code)| (format!("{to}/{name}"), code)));
    }
    // Two versions of trellis may work on one repository.
    let version = text::digest(scripts.iter().map(|(_, code)| code));
    let folder = git.common_dir.join("trellis-runners").join(version);
    for (name, code) in scripts {
        // Each stand-in has a folder of its own, so that none appears for a program that the machine lacks.
        let program = name
            .strip_suffix(".sh")
            .map(|stem| Path::new(stem).join(&*files::name(stem.as_ref())));
        let path = folder.join(program.unwrap_or_else(|| name.clone().into()));
        if files::read_if_there(&path).ok()?.as_deref() != Some(code.as_bytes()) {
            files::write_log(&path, code).ok()?;
        }
        if name.ends_with(".sh") {
            std::fs::set_permissions(&path, Permissions::from_mode(0o755)).ok()?;
        }
    }
    Some(folder)
}

/// Gives Playwright our reporter, which keeps it from testing a server that was running already. That has to hold for a
/// gate with `report` too, and for one that replaces `NODE_OPTIONS`.
pub fn join_playwright(git: &Git, job: &mut Job) {
    if let Some(scripts) = write_scripts(git).filter(|_| job.variable("PW_TEST_REPORTER").is_none())
    {
        job.set(
            "PW_TEST_REPORTER",
            scripts.join("node_modules/playwright.cjs"),
        );
    }
}

pub struct Node;

impl Runner for Node {
    fn prepare(&mut self, setting: &Setting, job: &mut Job) {
        if setting.command.contains("playwright")
            && setting.focus.is_some_and(|focus| !focus.stops_early)
        {
            job.set("TRELLIS_GO_ON", "1");
        }
        let options = job.variable("NODE_OPTIONS").unwrap_or_default();
        // Under its permission model, Node may refuse to read the preload.
        let is_confined = ["--permission", "--experimental-permission"]
            .iter()
            .any(|flag| setting.command.contains(flag) || options.to_string_lossy().contains(flag));
        let preload = setting
            .scripts
            .map(|scripts| scripts.join("node_modules/preload.cjs"));
        // Not every program that passes NODE_OPTIONS on knows its escapes.
        let preload = preload
            .as_ref()
            .and_then(|path| path.to_str())
            .filter(|path| !path.contains(['"', '\\']));
        if let Some(preload) = preload.filter(|_| !is_confined) {
            job.add_to("NODE_OPTIONS", &format!("--require \"{preload}\""));
        }
    }
}

pub struct Rspec;

impl Runner for Rspec {
    fn prepare(&mut self, setting: &Setting, job: &mut Job) {
        if let Some(scripts) = setting.scripts {
            let helper = scripts.join("ruby/trellis_rspec.rb");
            job.add_to(
                "SPEC_OPTS",
                &format!("--require {}", text::quoted(&helper.to_string_lossy())),
            );
        }
    }
}
