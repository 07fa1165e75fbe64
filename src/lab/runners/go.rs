//! `go test`, from its verbose lines, or from its JSON if the command asks for that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use serde::Deserialize;

use super::found::{Found, add_line};
use super::{MOST_NAMED, Runner, Setting};
use crate::files;
use crate::lab::cases::CaseStatus;
use crate::process::Job;

/// How much is kept of what a package's unfinished tests have printed.
const PRINTED_BYTES: usize = 4 << 20;

/// What `go env -w` has stored, which the variable would hide.
fn stored_flags(job: &Job) -> Option<String> {
    let path = |name| Some(PathBuf::from(job.variable(name).filter(|v| !v.is_empty())?));
    let settings = if cfg!(target_os = "macos") {
        path("HOME").map(|home| home.join("Library/Application Support"))
    } else {
        path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(".config")))
    };
    let file = path("GOENV").or_else(|| Some(settings?.join("go/env")))?;
    let text = files::read_text(&file).ok()??;
    let mut lines = text.lines().rev();
    lines.find_map(|line| Some(line.strip_prefix("GOFLAGS=")?.to_owned()))
}

#[derive(Default)]
pub struct Go {
    /// As text, one package follows another, under no name. As JSON, they are mixed.
    packages: BTreeMap<String, Package>,
    plain: Package,
    found: Found,
}

#[derive(Default)]
struct Package {
    /// By their names alone, since the package is named last.
    tests: Found,
    running: HashMap<String, Running>,
    /// The test whose output is being printed.
    current: String,
    printed_bytes: usize,
    /// The last failure. A panic is printed after it, and so is everything without `-v`.
    failed: Option<usize>,
    /// Output of no test, such as the compiler's.
    other: String,
    /// JSON gives a long line in pieces.
    piece: String,
}

#[derive(Default)]
struct Running {
    /// How many tests had ended when it began.
    mark: usize,
    printed: String,
    is_paused: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    #[serde(alias = "ImportPath")]
    package: String,
    output: String,
}

impl Runner for Go {
    /// Only `go test` knows the flag by this name. Plain `-v` would make `go build` and `go vet` print too.
    fn prepare(&mut self, &Setting { focus, scripts, .. }: &Setting, job: &mut Job) {
        let theirs = job.variable("GOFLAGS").filter(|flags| !flags.is_empty());
        let mut flags = std::ffi::OsString::from("-test.v=true -test.count=1");
        if let Some(theirs) = theirs.or_else(|| stored_flags(job).map(Into::into)) {
            flags.push(" ");
            flags.push(theirs);
        }
        if let Some(focus) = focus {
            let names = focus
                .tests
                .iter()
                .filter_map(|id| id.split_once("::")?.1.split('/').next());
            let edited = || focus.edited.iter().flatten();
            let names = names.chain(edited().flat_map(|(_, names)| names).map(String::as_str));
            let names: BTreeSet<&str> = names
                .filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
                .collect();
            let packages = focus
                .tests
                .iter()
                .filter_map(|id| Some(id.split_once("::")?.0));
            // The package of a new test is not known yet, but its folder is.
            let folders = edited().filter_map(|(file, _)| {
                Some(format!("/{}", files::name(job.dir.join(file).parent()?)))
            });
            let packages = BTreeSet::from_iter(packages.map(str::to_owned).chain(folders));
            let packages = Vec::from_iter(packages.into_iter().map(|end| end + "\t"));
            if (1..=MOST_NAMED).contains(&packages.len())
                && scripts.is_some_and(|scripts| super::helpers::stand_in_for("go", scripts, job))
            {
                job.set("TRELLIS_GO_PACKAGES", packages.join("\n"));
            }
            // It takes as long as the compiler, and a linter's objection is no test's.
            flags.push(" -vet=off");
            if (1..=MOST_NAMED).contains(&names.len()) {
                flags.push(format!(
                    " -test.run=^({})$",
                    Vec::from_iter(names).join("|")
                ));
            }
            if focus.stops_early {
                flags.push(" -test.failfast=true");
            }
        }
        job.set("GOFLAGS", flags);
    }

    fn read(&mut self, line: &str) {
        let is_json = line.starts_with("{\"Time\":") || line.starts_with("{\"ImportPath\":");
        if !is_json {
            self.plain.read(line, &mut self.found);
        } else if let Ok(event) = serde_json::from_str::<Event>(line) {
            let name = event.package.split(' ').next().unwrap_or_default();
            let package = self.packages.entry(name.to_owned()).or_default();
            package.piece.push_str(&event.output);
            if package.piece.ends_with('\n') || package.piece.len() > PRINTED_BYTES {
                let line = std::mem::take(&mut package.piece);
                package.read(line.trim_end_matches('\n'), &mut self.found);
            }
        }
    }

    fn finish(self: Box<Self>, _: &[&str]) -> Found {
        self.found
    }
}

impl Package {
    fn read(&mut self, line: &str, found: &mut Found) {
        if let Some((word, name)) = line.strip_prefix("=== ").and_then(|l| l.split_once(' ')) {
            self.follow(word, name.trim());
        } else if let Some((word @ ("ok  " | "FAIL" | "?   "), rest)) = line.split_once('\t') {
            self.end(word == "FAIL", rest, found);
        } else if self.read_result(line).is_some() || matches!(line, "PASS" | "FAIL") {
        } else if let Some(index) = self.failed {
            self.tests.explain(index, line.trim_start());
        } else if let Some(test) = self.running.get_mut(&self.current) {
            if self.printed_bytes < PRINTED_BYTES {
                let before = test.printed.len();
                add_line(&mut test.printed, line.trim_start());
                self.printed_bytes += test.printed.len() - before;
            }
        } else {
            if line.starts_with("# ") || line.starts_with("panic: ") {
                self.other.clear();
            }
            add_line(&mut self.other, line);
        }
    }

    fn follow(&mut self, word: &str, name: &str) {
        if word == "RUN" {
            let test = Running {
                mark: self.tests.cases.len(),
                ..Running::default()
            };
            self.running.insert(name.to_owned(), test);
        }
        if let Some(test) = self.running.get_mut(name) {
            test.is_paused = word == "PAUSE";
            name.clone_into(&mut self.current);
            self.failed = None;
        }
    }

    /// Reads `--- PASS: TestName (0.00s)`, which may follow output that did not end its line.
    fn read_result(&mut self, line: &str) -> Option<()> {
        line.ends_with("s)").then_some(())?;
        let (word, rest) = line.rsplit_once("--- ")?.1.split_once(": ")?;
        let name = rest.rsplit_once(" (")?.0;
        let status = match word {
            "PASS" => CaseStatus::Passed,
            "FAIL" => CaseStatus::Failed,
            "SKIP" => CaseStatus::Skipped,
            _ => return None,
        };
        let is_terse = self.current.is_empty() && status == CaseStatus::Failed;
        let test = self.running.remove(name);
        let test = test.or_else(|| is_terse.then(Running::default))?;
        self.printed_bytes = self.printed_bytes.saturating_sub(test.printed.len());
        self.failed = (status == CaseStatus::Failed).then_some(self.tests.cases.len());
        self.tests.push(name, status, test.printed.trim_end());
        Some(())
    }

    fn end(&mut self, has_failed: bool, rest: &str, found: &mut Found) {
        let name = rest.split([' ', '\t']).next().unwrap_or_default();
        let is_unbuilt = rest.ends_with(" failed]");
        if !is_unbuilt && !rest.contains('\t') {
            return;
        }
        // A package cannot pass while a test runs, so that test has started a `go test` of its own.
        if let Some(mark) = self.running.values().map(|test| test.mark).max()
            && !has_failed
        {
            self.tests.cases.truncate(mark);
            return;
        }
        let ended = std::mem::take(self);
        let ran_nothing = rest.ends_with("[no test files]") || rest.ends_with("[no tests to run]");
        found.report();
        found.has_unnamed |= ended.current.is_empty() && !ran_nothing;
        if has_failed && ended.tests.cases.is_empty() && ended.running.is_empty() {
            found.push(name, CaseStatus::NotLoaded, &ended.other);
        } else if ended.other.starts_with("# ") {
            // The compiler's words may come before the results of another package.
            self.other = ended.other;
        }
        for case in ended.tests.cases {
            found.push(&format!("{name}::{}", case.id), case.status, &case.message);
        }
        // These ran when the package timed out or exited.
        let mut cut_short: Vec<_> = ended.running.into_iter().collect();
        cut_short.sort_by(|a, b| a.0.cmp(&b.0));
        for (test, running) in cut_short.iter().filter(|(_, test)| !test.is_paused) {
            let id = format!("{name}::{test}");
            found.push(&id, CaseStatus::Failed, &running.printed);
        }
    }
}
