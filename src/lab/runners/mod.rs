//! Gets the results of single tests out of a gate's command, whichever runners it starts.
//!
//! Each runner is a file that implements `Runner`. Some read the output as it passes, since the log is capped. Others
//! load a helper that writes the results down. One that leaves JUnit XML is only declared, in its ecosystem's manifest.

mod bun;
mod cargo;
mod declared;
mod feedback;
mod found;
mod go;
mod helpers;
mod junit;
mod libtest;
mod nextest;
mod pytest;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::attachments::{self, Attachment};
use super::cases::Case;
use crate::change::shell::Shape;
use crate::config::{Ecosystem, Focus, Gate, Patterns};
use crate::files;
use crate::git::Git;
use crate::process::secrets::Redactor;
use crate::process::{Channel, Job};
use crate::project::Project;
pub use feedback::Feedback;
use found::Found;
use helpers::Helpers;

/// Whether `gate`, which runs in `dir`, is known to run all its tests however few an experiment asks for.
pub fn runs_all_tests(gate: &Gate, dir: &Path) -> bool {
    let command = Command::of(&gate.run, dir);
    let declared = Ecosystem::each().filter_map(|ecosystem| ecosystem.results.as_ref());
    let mut programs = declared
        .filter(|rules| rules.select.is_empty())
        .flat_map(|rules| &rules.programs);
    gate.report.is_some()
        || command.has_words(&["bun", "test"])
        || programs.any(|name| command.has_words(&[name]))
}

/// What a runner knows before the command starts.
pub struct Setting<'a> {
    command: &'a Command,
    focus: Option<&'a Focus>,
    /// The folder of the helpers, if they could be written.
    scripts: Option<&'a Path>,
}

/// Every runner follows every gate, since a command need not show what it starts.
trait Runner {
    /// Has the command report single tests, and run only those of the focus.
    fn prepare(&mut self, _setting: &Setting, _job: &mut Job) {}

    fn read(&mut self, _line: &str) {}

    /// Whether the lines that now pass are what a test printed, which the later runners must not take for results.
    fn is_quoting(&self) -> bool {
        false
    }

    /// The JUnit XML files that it may have written.
    fn reports(&self) -> Option<Patterns> {
        None
    }

    /// What it has read. `helpers` names the runners whose helpers have reported.
    fn finish(self: Box<Self>, _helpers: &[&str]) -> Found {
        Found::default()
    }
}

struct Runners(Vec<Box<dyn Runner>>);

/// Follows one run of a gate.
pub struct Collector<'a> {
    gate: &'a Gate,
    dir: PathBuf,
    redactor: Redactor,
    /// Reports that are older than this are an earlier run's.
    started: Option<SystemTime>,
    helpers: Option<Helpers>,
    runners: Runners,
    /// What the output and the JUnit reports have had so far.
    found: Found,
    feedback: Feedback,
}

/// What one run of a gate has told of its tests.
pub struct Collected {
    /// In the order in which they were printed. It is `None` if no runner reported.
    pub cases: Option<Vec<Case>>,
    pub feedback: Feedback,
    pub attachments: Vec<Attachment>,
    /// The files whose tests drive a browser.
    pub browser_files: BTreeSet<String>,
    /// The exit code of a runner that has failed, and has let the command go on.
    pub withheld_exit: Option<i32>,
    /// Its runner has tried the failed tests again, and they have failed again.
    pub has_failed_twice: bool,
    /// It has started one runner, and that can stay warm.
    pub can_stay_warm: bool,
    /// The cases of each further run that this has made, with the place of its fault.
    pub reruns: Vec<(usize, Vec<Case>)>,
}

impl Runners {
    fn all() -> Self {
        let mut all: Vec<Box<dyn Runner>> = vec![
            Box::<nextest::Nextest>::default(),
            Box::<cargo::Cargo>::default(),
            Box::<go::Go>::default(),
            Box::<pytest::Pytest>::default(),
            Box::<bun::Bun>::default(),
            Box::new(helpers::Node),
            Box::new(helpers::Rspec),
        ];
        for reports in Ecosystem::each().filter_map(|ecosystem| ecosystem.results.as_ref()) {
            all.push(Box::new(declared::Declared::new(reports)));
        }
        Self(all)
    }

    fn read(&mut self, line: &str) {
        for runner in &mut self.0 {
            runner.read(line);
            if runner.is_quoting() {
                break;
            }
        }
    }

    fn reports(&self) -> impl Iterator<Item = Patterns> {
        self.0.iter().filter_map(|runner| runner.reports())
    }

    fn finish(self, helpers: &[&str]) -> Vec<Found> {
        self.0
            .into_iter()
            .map(|runner| runner.finish(helpers))
            .collect()
    }
}

impl<'a> Collector<'a> {
    /// Sets up `job`, which has its other variables by now. What cannot be set up gives no results, and no error.
    pub fn prepare(gate: &'a Gate, git: &Git, job: &mut Job) -> Self {
        let dir = job.dir.clone();
        // A gate that this one runs inside must not get its reports.
        job.env.push((helpers::REPORTS_VARIABLE.to_owned(), None));
        let (mut runners, helpers) = match gate.report {
            Some(_) => (Runners(Vec::new()), None),
            None => (Runners::all(), Helpers::prepare(git, job)),
        };
        let setting = Setting {
            command: &Command::of(&gate.run, &dir),
            focus: gate.focus.as_ref(),
            scripts: helpers.as_ref().map(|helpers| helpers.scripts.as_path()),
        };
        runners
            .0
            .iter_mut()
            .for_each(|runner| runner.prepare(&setting, job));
        if setting.command.contains("playwright") {
            helpers::join_playwright(git, job);
        }
        if let Some((helpers, focus)) = helpers.as_ref().zip(setting.focus) {
            helpers.tell(focus);
        }
        let is_declared = |ecosystem: &Ecosystem| {
            ecosystem.results.is_some()
                && ecosystem.signs.iter().any(|sign| dir.join(sign).exists())
        };
        let may_leave_reports = gate.report.is_some()
            || runners.reports().next().is_some()
            || Ecosystem::each().any(is_declared);
        Self {
            gate,
            redactor: Redactor::with(&job.env),
            started: junit::now(&git.git_dir, may_leave_reports),
            dir,
            helpers,
            runners,
            found: Found::default(),
            feedback: Feedback::default(),
        }
    }

    /// Where the job writes its results.
    pub fn reports_folder(&self) -> Option<&Path> {
        self.helpers.as_ref().map(|helpers| helpers.reports.path())
    }

    /// Takes in whole lines of the output.
    pub fn read(&mut self, channel: Channel, lines: &str) {
        for line in lines.lines() {
            let line = if line.contains('\x1b') {
                console::strip_ansi_codes(line)
            } else {
                line.into()
            };
            self.runners.read(&line);
            self.found.attach(&line, None);
            self.feedback.read(channel, &line);
        }
    }

    /// The attachments are kept for `project`, if there is one.
    pub fn finish(self, project: Option<&Project>) -> Collected {
        let written = self
            .helpers
            .iter()
            .flat_map(|helpers| helpers.read(&self.redactor));
        let (reruns, written): (Vec<_>, Vec<_>) =
            written.partition(|(heading, _)| heading.rerun.is_some());
        let can_stay_warm = matches!(&written[..], [(only, _)] if only.can_stay_warm);
        let reruns = reruns
            .into_iter()
            .filter_map(|(heading, found)| heading.rerun.zip(found.into_cases(&self.dir)));
        let reruns = reruns.collect();
        let written = written
            .into_iter()
            .map(|(heading, found)| (heading.runner, found));
        let (names, written): (Vec<String>, Vec<Found>) = written.unzip();
        let of_browser = names
            .iter()
            .zip(&written)
            .filter(|(name, _)| *name == "playwright");
        let ids = of_browser
            .flat_map(|(_, found)| &found.cases)
            .map(|case| &case.id);
        let browser_files = ids
            .filter_map(|id| Some(id.split_once("::")?.0.to_owned()))
            .collect();
        let mut all = self.found;
        for globs in self.runners.reports().chain(self.gate.report.clone()) {
            let files = self
                .started
                .map(|since| junit::matching(&self.dir, &globs, since));
            for (path, at) in files.into_iter().flatten() {
                if junit::read_file(&path, &self.redactor, &mut all) {
                    all.started = all.started.min(Some(at));
                }
            }
        }
        let mut attached = Vec::from_iter(
            self.helpers
                .iter()
                .flat_map(Helpers::attachments)
                .take(attachments::MOST_ATTACHMENTS),
        );
        attached.append(&mut all.attachments);
        let reports = self.helpers.iter().map(|helpers| helpers.reports.path());
        let folders = Vec::from_iter([self.dir.as_path()].into_iter().chain(reports));
        let kept =
            project.map(|project| attachments::keep(project, attached, &folders, &self.redactor));
        let mut parts = vec![all];
        parts.extend(written);
        parts.extend(
            self.runners
                .finish(&Vec::from_iter(names.iter().map(String::as_str))),
        );
        Collected {
            cases: Found::merge(parts).into_cases(&self.dir),
            feedback: self.feedback,
            attachments: kept.unwrap_or_default(),
            browser_files,
            can_stay_warm,
            reruns,
            has_failed_twice: self.helpers.as_ref().is_some_and(Helpers::has_failed_twice),
            withheld_exit: self.helpers.as_ref().and_then(Helpers::withheld_exit),
        }
    }
}

/// More tests than this are not named one by one on a command line.
const MOST_NAMED: usize = 500;
const MOST_BYTES: u64 = 256 << 10;
/// Programs that run commands from a file, and that file's names.
const WRAPPERS: [(&[&str], &[&str]); 4] = [
    (&["make", "gmake"], &["GNUmakefile", "makefile", "Makefile"]),
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["task"], &["Taskfile.yml", "Taskfile.yaml"]),
];

/// The command's text, followed by that of the scripts and wrappers' files that it names.
pub struct Command(String);

impl Command {
    pub fn of(run: &str, dir: &Path) -> Self {
        let mut names = Shape::of(run).scripts;
        for (programs, files) in WRAPPERS {
            if words(run).any(|word| programs.contains(&word)) {
                names.extend(files.iter().map(|name| (*name).to_owned()));
            }
        }
        let mut text = run.to_owned();
        let paths = names.iter().map(|name| dir.join(name));
        for path in paths.filter(|path| path.is_file()) {
            let start = files::read_start(&path, MOST_BYTES).unwrap_or_default();
            text.push('\n');
            text.push_str(&String::from_utf8_lossy(&start));
        }
        Self(text)
    }

    pub fn contains(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    /// Whether one line has all of `wanted`, in any letter case, as `$(CARGO) test` has `cargo` and `test`.
    pub fn has_words(&self, wanted: &[&str]) -> bool {
        self.0.lines().any(|line| has_all(line, wanted))
    }

    /// Whether more than one command has them.
    pub fn has_several(&self, wanted: &[&str]) -> bool {
        self.0
            .split(['\n', ';', '&'])
            .filter(|command| has_all(command, wanted))
            .count()
            > 1
    }
}

fn has_all(line: &str, wanted: &[&str]) -> bool {
    wanted
        .iter()
        .all(|one| words(line).any(|word| word.eq_ignore_ascii_case(one)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}
