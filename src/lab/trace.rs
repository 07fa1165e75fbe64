//! Which tests have run which probes, in one run of one gate.
//!
//! A probe writes down whatever name it can find for the running test: an id, a file, a thread or a program. Here those
//! names are matched with the tests that the runner has reported. A name that fits none could be any test.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cases::{Case, CaseStatus, test_of};
use crate::change::Change;
use crate::change::probes::tag_of;
use crate::error::{Doing, Result};
use crate::files;

/// What the probes of one run have written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// For each name that was written, the ids of the tests that it stands for.
    names: Vec<Vec<String>>,
    /// By a file's tag and a probe's number: the places in `names` of those that have run it.
    hits: BTreeMap<String, BTreeMap<usize, BTreeSet<usize>>>,
}

/// Like the cases of a run, it lies beside the log.
pub(super) fn file_beside(log: &Path) -> PathBuf {
    log.with_extension("trace")
}

/// Keeps what the probes have `written` during a run in `dir`, whose tests are `cases`.
pub(super) fn save(written: &Path, log: &Path, cases: &[Case], dir: &Path) -> Result<()> {
    let lines = BufReader::new(File::open(written).doing("read", written)?).split(b'\n');
    let lines = lines
        .map_while(Result::ok)
        .map(|line| String::from_utf8_lossy(&line).into_owned());
    files::write_cache(&file_beside(log), &Trace::of(lines, cases, dir))
}

/// The file or package that `id` begins with, and the rest.
fn halves(id: &str) -> (&str, &str) {
    id.split_once("::").unwrap_or(("", id))
}

impl Trace {
    fn of(lines: impl Iterator<Item = String>, cases: &[Case], dir: &Path) -> Self {
        let mut by_name: HashMap<String, BTreeSet<&String>> = HashMap::new();
        for Case { id, .. } in cases
            .iter()
            .filter(|case| case.status != CaseStatus::Skipped)
        {
            let (place, rest) = halves(id);
            // Go names it after the package, but not after a major version from `v2` on.
            let is_version = |name: &str| {
                name.strip_prefix('v')
                    .is_some_and(|rest| matches!(rest.parse::<u32>(), Ok(2..)))
            };
            let package = place.rsplit('/').find(|name| !is_version(name));
            let program = format!("{}.test", package.unwrap_or_default());
            // As Python and Mocha, as Jest and RSpec, as Rust, and as Go name it.
            // Go runs a subtest along with its test, and there may be very many.
            let program = if rest.contains('/') { "" } else { &program };
            for name in [id, test_of(id), place, rest, program] {
                by_name.entry(name.to_owned()).or_default().insert(id);
            }
        }
        by_name.remove("");
        // A test's thread never bears this name, and the first thread of any other program does.
        by_name.remove("main");
        let (mut trace, mut places) = (Self::default(), HashMap::new());

        for line in lines {
            let Some((name, probe)) = line.rsplit_once('\t') else {
                continue;
            };
            let Some((tag, Ok(number))) = probe
                .split_once(':')
                .map(|(tag, number)| (tag, number.parse()))
            else {
                continue;
            };
            let place = *places.entry(name.to_owned()).or_insert_with(|| {
                let path = Path::new(name);
                let name = match path.strip_prefix(dir) {
                    _ if path.is_absolute() && name.ends_with(".test") => {
                        files::name(path).to_string()
                    }
                    Ok(local) => local.to_string_lossy().into_owned(),
                    Err(_) => name.to_owned(),
                };
                let ids = by_name.get(&name).into_iter().flatten();
                trace.names.push(ids.map(|id| (*id).clone()).collect());
                trace.names.len() - 1
            });
            trace
                .hits
                .entry(tag.to_owned())
                .or_default()
                .entry(number)
                .or_default()
                .insert(place);
        }
        trace
    }

    /// The numbers of the probes in the file at `path` that have run.
    pub fn probes_run(&self, path: &str) -> BTreeSet<usize> {
        self.hits
            .get(&tag_of(path))
            .into_iter()
            .flat_map(BTreeMap::keys)
            .copied()
            .collect()
    }

    fn names_of(&self, path: &str, probes: &BTreeSet<usize>) -> impl Iterator<Item = &Vec<String>> {
        let hits = self.hits.get(&tag_of(path));
        let places = probes
            .iter()
            .filter_map(|number| hits?.get(number))
            .flatten();
        BTreeSet::from_iter(places)
            .into_iter()
            .filter_map(|place| self.names.get(*place))
    }

    /// The tests that are known to have run any of `probes` in the file at `path`.
    pub fn tests_of(&self, path: &str, probes: &BTreeSet<usize>) -> BTreeSet<String> {
        self.names_of(path, probes).flatten().cloned().collect()
    }

    /// Whether one of those has also run outside the known tests, as at load time. Any test may then depend on it.
    pub fn has_unknown_runner(&self, path: &str, probes: &BTreeSet<usize>) -> bool {
        self.names_of(path, probes).any(Vec::is_empty)
    }

    /// The part that bears on `change` of the trace beside `log`.
    pub(super) fn read(log: &Path, change: &Change) -> Option<Self> {
        let mut trace: Self = files::read_cache(&file_beside(log))?;
        // A file that only loses lines has no probes, but the map knows who ran them.
        let edited = change
            .impact
            .code
            .iter()
            .flat_map(|code| code.edited.keys());
        let paths = change.probes.iter().map(|file| &file.path).chain(edited);
        let tags = BTreeSet::from_iter(paths.map(|path| tag_of(path)));
        trace.hits.retain(|tag, _| tags.contains(tag));
        let heard = BTreeSet::from_iter(trace.hits.values().flat_map(BTreeMap::values).flatten());
        for (place, ids) in trace.names.iter_mut().enumerate() {
            if !heard.contains(&place) {
                ids.clear();
            }
        }
        Some(trace)
    }
}

#[cfg(test)]
impl Trace {
    /// Each of `hits` is a name, `@` and the number of a probe in `a.py`.
    pub fn of_words<'w>(hits: impl Iterator<Item = &'w str>, cases: &[Case]) -> Self {
        let line = |hit: &str| hit.replace('@', &format!("\t{}:", tag_of("a.py")));
        Self::of(hits.map(line), cases, Path::new("/project"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stands_for_the_tests_that_it_fits_or_else_for_any() {
        let cases = Case::of_words(
            "+t.py::a[1] +t.py::a[2] +t.py::ab +x/b.js::one +x/b.js::two ~x/b.js::off +src/lib.rs::m::t +src/lib.rs::main +host/p::TestA +host/p::TestA/b +host/q/v5::TestB +host/q/v1::TestC",
        );
        for (name, tests) in [
            ("t.py::a", "t.py::a[1] t.py::a[2]"),
            ("/project/x/b.js", "x/b.js::one x/b.js::two"),
            ("m::t", "src/lib.rs::m::t"),
            ("/tmp/go-build1/b001/p.test", "host/p::TestA"),
            ("/tmp/go-build1/b002/q.test", "host/q/v5::TestB"),
            ("/tmp/go-build1/b003/v1.test", "host/q/v1::TestC"),
            ("/elsewhere/x/b.js", ""),
            ("main", ""),
            ("", ""),
        ] {
            let trace = Trace::of_words([&*format!("{name}@1"), "torn", "a@x"].into_iter(), &cases);
            assert_eq!(trace.probes_run("a.py"), [1].into());
            assert_eq!(
                Vec::from_iter(trace.tests_of("a.py", &[1].into())).join(" "),
                tests
            );
            assert_eq!(
                trace.has_unknown_runner("a.py", &[1].into()),
                tests.is_empty()
            );
        }
    }
}
