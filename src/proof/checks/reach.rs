//! Which changed lines does no test run, and which tests run the others? Probes in a scratch worktree tell.
//!
//! The probed code first meets only the *near* tests, which mostly run all of it. Those are the change's own, or one
//! file of old ones if it has none. If a line is left, or a mutant needs to know, it meets the old tests that the
//! baseline's map chooses. Where that cannot choose, it meets them all.
//!
//! A line is called unrun only after such a run has passed, with probes that could be heard. Otherwise it is not known,
//! and that is never held against the change.

use std::collections::{BTreeMap, BTreeSet};

use super::criteria;
use super::level::{self, Proof};
use crate::change::hunks::Hunk;
use crate::change::mutants::Mutant;
use crate::change::probes::{Placement, ProbedFile, ProbedLine};
use crate::change::syntax::Language;
use crate::change::without_linters;
use crate::config::{BaselinePolicy, Demand, Gate, ProofLevel};
use crate::lab::{Experiment, GateResult, GateStatus, Report, Trace, test_of};
use crate::proof::evidence::{Place, Reach, UnrunLine};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::selection::Selection;
use crate::proof::verdict::{Effect, Kind, Section};
use crate::text;

/// The runs on probed code, each of which is asked for only when an answer needs it.
pub struct Probing<'a> {
    facts: Facts<'a>,
    /// The tests that the change has added, that fail without it, or that are named for a criterion.
    pub own_tests: Selection,
    /// The tests that go first: those, or else a few old ones.
    pub near_tests: Selection,
    /// Some changed lines may run where no probe is heard.
    pub is_deaf: bool,
}

/// Whether some tests run some code, from the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runs {
    No,
    /// It runs at load time, or where a probe cannot tell in which test.
    Maybe,
    Yes,
}

/// Some of the change's own tests, and what the probes have heard of them.
pub struct Runner<'a> {
    facts: Facts<'a>,
    tests: BTreeSet<String>,
    run: Option<Run<'a>>,
    is_deaf: bool,
}

impl Runner<'_> {
    /// Whether the tests run the statement that has this `probe` in the file at `path`.
    pub fn runs(&self, path: &str, probe: Option<usize>) -> Runs {
        let (Some(run), Some(probe)) = (&self.run, probe) else {
            return Runs::Maybe;
        };
        let probe = &BTreeSet::from([probe]);
        let of_trace = |(_, trace): (_, &Trace)| {
            if trace
                .tests_of(path, probe)
                .iter()
                .any(|id| self.tests.contains(test_of(id)))
            {
                Runs::Yes
            } else if trace.has_unknown_runner(path, probe)
                || (self.is_deaf && trace.probes_run(path).is_empty())
            {
                Runs::Maybe
            } else {
                Runs::No
            }
        };
        let least = if run.failure.is_some() {
            Runs::Maybe
        } else {
            Runs::No
        };
        run.traces().map(of_trace).fold(least, Runs::max)
    }

    fn runs_line(&self, file: &ProbedFile, line: &ProbedLine) -> Runs {
        let each = line
            .probes
            .iter()
            .map(|probe| self.runs(&file.path, Some(*probe)));
        each.fold(Runs::No, Runs::max)
    }

    fn changed_lines(&self) -> impl Iterator<Item = (&ProbedFile, &ProbedLine)> {
        let files = self.facts.change.probes.iter();
        files.flat_map(|file| file.lines.iter().map(move |line| (file, line)))
    }

    /// The most that they run any line of `hunk`. It is `None` if no line of it takes a probe.
    pub fn runs_hunk(&self, hunk: &Hunk) -> Option<Runs> {
        let lines = self
            .changed_lines()
            .filter(|(file, line)| hunk.span.holds(&file.path, line.number));
        lines.map(|(file, line)| self.runs_line(file, line)).max()
    }

    /// The changed lines that they are known to run.
    pub fn lines(&self) -> Vec<Place> {
        let lines = self
            .changed_lines()
            .filter(|(file, line)| self.runs_line(file, line) == Runs::Yes);
        lines
            .map(|(file, line)| Place {
                file: file.path.clone(),
                line: line.number,
            })
            .collect()
    }
}

/// One of those runs.
struct Run<'a> {
    report: &'a Report,
    /// How it fell short of the same tests on the change, if it did. What it has run is known all the same.
    failure: Option<String>,
    /// If it has fallen short, then only by tests that probes fail on the base too.
    only_minds_probes: bool,
}

/// How far the tests reach into the change, and what there is to say of that. It is `None` until that is known.
pub fn check(probing: &Probing, proof: &Proof) -> (Option<Reach>, Section) {
    let Facts {
        config,
        change,
        circumstances,
        ..
    } = probing.facts;
    let mut section = Section::default();
    if proof.is_pending {
        return (None, section);
    } else if !change.has_probed_lines()
        || !probing.facts.is_accepted()
        || config.baseline == BaselinePolicy::Off
        || probing.facts.test_gates().is_empty()
    {
        return (Some(Reach::default()), section);
    }
    let is_required = config.mutation.mode == Demand::Require;
    let mut reach = match probing.reach(proof) {
        Ok(reach) => reach,
        Err(order) => {
            section.ask(*order, Depth::Review, !probing.facts.are_faults_required());
            return (None, section);
        }
    };
    for gap in reach.unrun.chunk_by_mut(UnrunLine::is_just_before) {
        let excuse = circumstances.claims.excuses.get(&gap[0].key());
        gap.iter_mut()
            .for_each(|line| line.excuse = excuse.cloned());
    }
    let gaps = reach.gaps().filter(|gap| gap.first.excuse.is_none());
    let places = text::list(gaps.map(|gap| gap.place()), 5);
    if is_required && !places.is_empty() {
        section.say(Kind::Unrun, Effect::Fails, format!("no test runs {places}"));
    }
    (Some(reach), section)
}

impl Run<'_> {
    fn traces(&self) -> impl Iterator<Item = (&String, &Trace)> {
        let results = self.report.0.iter();
        results.filter_map(|result| Some((&result.name, result.trace.as_ref()?)))
    }
}

fn probes_run(runs: &[Run], file: &ProbedFile) -> BTreeSet<usize> {
    let traces = runs.iter().flat_map(Run::traces);
    traces
        .flat_map(|(_, trace)| trace.probes_run(&file.path))
        .collect()
}

fn has_lines_left(runs: &[Run], file: &ProbedFile) -> bool {
    let run = probes_run(runs, file);
    file.lines.iter().any(|line| !line.probes.is_subset(&run))
}

impl<'a> Probing<'a> {
    /// `fixed` are the tests that fail without the change.
    pub fn of(facts: &Facts<'a>, fixed: &[String]) -> Self {
        let mut own_tests = facts.new_tests();
        for (gate, ids) in criteria::claimed_tests(facts) {
            own_tests.entry(gate).or_default().extend(ids);
        }
        // With several gates, it is not known which of them runs an old test that the change has fixed.
        if let [gate] = &facts.test_gates()[..] {
            let tests = own_tests.entry(gate.name.clone()).or_default();
            tests.extend(fixed.iter().cloned());
        }
        let has_own = own_tests.values().any(|ids| !ids.is_empty());
        Self {
            facts: *facts,
            near_tests: if has_own {
                own_tests.clone()
            } else {
                facts.sample_by_map()
            },
            own_tests,
            is_deaf: false,
        }
    }

    /// Whether a test is heard to run a changed line, in a gate that always passes on the change.
    pub fn hears_a_test(&self) -> Step<bool> {
        let facts = &self.facts;
        let is_heard = |run: &Run| {
            let mut steady = run
                .traces()
                .filter(|(gate, _)| facts.steady(gate).is_some());
            steady.any(|(_, trace)| {
                facts.change.probes.iter().any(|file| {
                    file.lines
                        .iter()
                        .any(|line| !trace.tests_of(&file.path, &line.probes).is_empty())
                })
            })
        };
        let gates = facts.test_gates();
        if !facts.change.has_probed_lines()
            || !gates.iter().any(|gate| facts.has_given_single_tests(gate))
        {
            return Ok(false);
        }
        Ok(self.near_run()?.as_ref().is_some_and(is_heard) || is_heard(&self.full_run()?))
    }

    /// What the probes have heard of `tests`, which are some of the change's own.
    pub fn runner(&self, tests: &[String]) -> Step<Runner<'a>> {
        let run = match self.facts.change.has_probed_lines() && !tests.is_empty() {
            false => None,
            true if self.facts.can_narrow_to_all(&self.own_tests) => self.near_run()?,
            true => Some(self.full_run()?),
        };
        Ok(Runner {
            facts: self.facts,
            tests: tests.iter().map(|id| test_of(id).to_owned()).collect(),
            run,
            is_deaf: self.is_deaf,
        })
    }

    fn reach(&self, proof: &Proof) -> Step<Reach> {
        let files = &self.facts.change.probes;
        let mut runs = Vec::from_iter(self.near_run()?);
        let mut unknown = BTreeMap::new();
        if files.iter().any(|file| has_lines_left(&runs, file)) {
            runs.push(self.full_run()?);
            let left = Vec::from_iter(files.iter().filter(|file| has_lines_left(&runs, file)));
            unknown = match runs.last().and_then(|run| run.failure.as_ref()) {
                Some(why) => left.iter().map(|file| (&file.path, why.clone())).collect(),
                None => self.unheard(&runs, &left, proof)?,
            };
        }
        let mut reach = Reach {
            why_unknown: unknown.values().next().cloned(),
            ..Reach::default()
        };
        for file in files.iter().filter(|file| !file.lines.is_empty()) {
            let (run, is_known) = (probes_run(&runs, file), !unknown.contains_key(&file.path));
            if file.is_conditional && run.is_empty() && is_known {
                reach.not_built.push(file.path.clone());
                continue;
            }
            reach.changed += file.lines.len();
            for line in &file.lines {
                if line.probes.is_subset(&run) {
                    reach.run += 1;
                } else if is_known {
                    reach.unrun.push(UnrunLine {
                        file: file.path.clone(),
                        line: line.number,
                        text: line.text.clone(),
                        excuse: None,
                    });
                }
            }
        }
        Ok(reach)
    }

    /// Those of `files` that a test may run where no probe is heard, as in a browser or a container, each with why.
    fn unheard(
        &self,
        runs: &[Run],
        files: &[&'a ProbedFile],
        proof: &Proof,
    ) -> Step<BTreeMap<&'a String, String>> {
        let facts = &self.facts;
        let why =
            |gate: &str| format!("gate `{gate}` runs the code where its probes are not heard");
        let is_compiled =
            |file: &&ProbedFile| Language::of(&file.path).is_some_and(Language::is_compiled);
        let (compiled, loaded): (Vec<&ProbedFile>, Vec<_>) =
            files.iter().copied().partition(is_compiled);
        let mut unheard = BTreeMap::new();
        for gate in facts.thorough_test_gates() {
            let is_silent = |file: &ProbedFile| {
                let mut traces = runs.iter().flat_map(Run::traces);
                traces.all(|(name, trace)| {
                    *name != gate.name || trace.probes_run(&file.path).is_empty()
                })
            };
            // Such a file says so when it is loaded. If the gate misses it and it has said nothing, it was not heard.
            let silent = Vec::from_iter(
                loaded
                    .iter()
                    .filter(|file| is_silent(file))
                    .map(|file| &file.path),
            );
            if !silent.is_empty() {
                let paths = Vec::from_iter(silent.iter().copied().cloned());
                let spoilt = level::shown_by_spoiling(facts, &paths, vec![gate.clone()])?;
                let why = match spoilt.level {
                    ProofLevel::Unexercised => None,
                    ProofLevel::Unverified => Some(spoilt.why),
                    _ => Some(why(&gate.name)),
                };
                unheard.extend(
                    silent
                        .into_iter()
                        .filter_map(|path| Some((path, why.clone()?))),
                );
            }
            // A compiler misses any file, so here it takes a test that fails without the change.
            let own = self.own_tests.get(&gate.name);
            if own.is_some_and(|own| proof.fixed.iter().any(|id| own.contains(id)))
                && facts.change.probes.iter().all(is_silent)
            {
                unheard.extend(compiled.iter().map(|file| (&file.path, why(&gate.name))));
            }
        }
        Ok(unheard)
    }

    /// Whether one of the near tests may run the line of `mutant`.
    pub fn may_near_tests_reach(&self, mutant: &Mutant) -> Step<bool> {
        let (Some(probe), Some(run)) = (mutant.probe, self.near_run()?) else {
            return Ok(true);
        };
        let heard = BTreeSet::from_iter(
            run.traces()
                .flat_map(|(_, trace)| trace.probes_run(&mutant.file)),
        );
        Ok(run.failure.is_some() || heard.is_empty() || heard.contains(&probe))
    }

    /// All tests that run the line of `mutant`, and a run that has had them. It is `None` if any test may depend on it.
    pub fn tests_reaching(&self, mutant: &Mutant) -> Step<Option<(Selection, &'a Report)>> {
        let by_map = || {
            let tests = self.tests_that_can_matter()?;
            (tests.len() == self.facts.test_gates().len())
                .then_some((tests, &self.facts.results.gates))
        };
        let (Some(probe), path) = (mutant.probe, &mutant.file) else {
            return Ok(by_map());
        };
        let (probe, gates) = (&BTreeSet::from([probe]), self.facts.test_gates());
        let is_open = |run: &Run| {
            run.traces()
                .any(|(_, trace)| trace.has_unknown_runner(path, probe))
        };
        if !gates.iter().all(|gate| self.facts.can_focus(gate))
            || self.near_run()?.as_ref().is_some_and(is_open)
        {
            return Ok(by_map());
        }
        let run = self.full_run()?;
        let of_gate = |gate: &Gate| {
            let result = run.report.of(&gate.name)?;
            let trace = result
                .trace
                .as_ref()
                .filter(|trace| !trace.probes_run(path).is_empty())?;
            // A test that has failed with probes may have stopped short of the line.
            let tests = trace
                .tests_of(path, probe)
                .into_iter()
                .chain(result.failed_tests.clone());
            Some((gate.name.clone(), tests.collect()))
        };
        // A gate that has not heard of the file may still run it.
        let tests: Option<Selection> = gates.iter().map(of_gate).collect();
        Ok(tests
            .filter(|_| run.only_minds_probes && !is_open(&run))
            .map(|tests| (tests, run.report))
            .or_else(by_map))
    }

    fn near_run(&self) -> Step<Option<Run<'a>>> {
        let gates = self.facts.narrowed(&self.near_tests, false);
        let is_wanted = !gates.is_empty() && !self.facts.change.probes.is_empty();
        is_wanted
            .then(|| self.facts.probed(gates, false))
            .transpose()
    }

    /// All tests that the change can matter to, if the baseline's map can tell.
    pub fn tests_that_can_matter(&self) -> Option<Selection> {
        let (mut tests, changed) = (self.facts.chosen_by_map(), self.facts.changed_tests()?);
        for (gate, ids) in &mut tests {
            let more = [&self.own_tests, &changed]
                .into_iter()
                .filter_map(|more| more.get(gate));
            ids.extend(more.flatten().cloned());
        }
        (!tests.is_empty()).then_some(tests)
    }

    /// The run of all tests that can reach the change. Once broken code has had a worktree, it is first tried there.
    fn full_run(&self) -> Step<Run<'a>> {
        let facts = &self.facts;
        let is_first = || {
            facts
                .results
                .all(Experiment::is_among_faults)
                .next()
                .is_none()
        };
        match self.full_run_as(false) {
            Err(order) if facts.seals_faults() && !is_first() => Some(self.full_run_as(true)?)
                .filter(|run| run.only_minds_probes)
                .ok_or(order),
            run => run,
        }
    }

    fn full_run_as(&self, is_among_faults: bool) -> Step<Run<'a>> {
        let (facts, gates) = (&self.facts, self.facts.thorough_test_gates());
        if let Some(tests) = self.tests_that_can_matter() {
            let run = facts.probed(
                facts.narrowed_where_possible(gates.clone(), &tests),
                is_among_faults,
            )?;
            // They may only need the other tests.
            if run.only_minds_probes || is_among_faults {
                return Ok(run);
            }
        }
        facts.probed(gates, is_among_faults)
    }
}

impl<'a> Facts<'a> {
    /// Whether `tests` pass by themselves on the change. Where probes are to go in, their run tells that too.
    pub fn do_pass_alone(&self, tests: &Selection) -> Step<bool> {
        let gates = self.narrowed(tests, false);
        let has_passed = self.change.has_probed_lines()
            && self.have_passed_alone(&gates, self.probed(gates.clone(), false)?.report);
        Ok(has_passed || self.pass_alone(tests)?.is_some())
    }

    /// The run of `gates` on the change with its probes.
    fn probed(&self, gates: Vec<Gate>, is_among_faults: bool) -> Step<Run<'a>> {
        let facts = self;
        let mut placement = Placement::new();
        for file in &facts.change.probes {
            let mutants = facts
                .change
                .mutants
                .iter()
                .filter(|mutant| mutant.file == file.path);
            let of_lines = file.lines.iter().flat_map(|line| line.probes.clone());
            placement.insert(
                file.path.clone(),
                of_lines
                    .chain(mutants.filter_map(|mutant| mutant.probe))
                    .collect(),
            );
        }
        placement.retain(|_, probes| !probes.is_empty());
        let experiment = Experiment::Probed {
            placement,
            is_among_faults,
        };
        let mut order = match is_among_faults {
            true => facts.among_faults(experiment, &gates),
            false => facts.order(experiment, &gates),
        };
        for gate in &mut order.gates {
            gate.run = without_linters(&gate.run);
        }
        let report = facts.report(order)?;
        let failure = |excused: fn(&GateResult) -> &[String]| {
            gates.iter().find_map(|gate| {
                let excused = self.on_baseline(&gate.name).map_or(&[][..], excused);
                self.probed_failure(gate, report.of(&gate.name)?, excused)
            })
        };
        Ok(Run {
            report,
            failure: failure(|_| &[]),
            only_minds_probes: failure(|on_base| &on_base.unmapped_tests).is_none(),
        })
    }

    /// How `result`, of `gate` on probed code, falls short of that gate's run on the change. The `excused` tests may fail.
    fn probed_failure(
        &self,
        gate: &Gate,
        result: &GateResult,
        excused: &[String],
    ) -> Option<String> {
        let usual = self.on_change(&gate.name)?;
        let is_whole = gate.focus.iter().all(|focus| focus.tests.is_empty());
        let has_passed = match result.tests.zip(usual.tests) {
            // The gate itself may miss its coverage.
            Some((tests, all)) => {
                result.exit_code.is_some()
                    && tests.passed + excused.len() >= if is_whole { all.passed } else { 1 }
                    && tests.failed <= all.failed + excused.len()
                    && (result.flaky
                        || result
                            .failed_tests
                            .iter()
                            .all(|id| usual.failed_tests.contains(id) || excused.contains(id)))
            }
            None => result.passed(),
        };
        let what = match result.status {
            _ if has_passed && result.trace.is_some() => return None,
            GateStatus::Error if !result.setup_failed => return Some(result.ending.clone()),
            GateStatus::Passed => format!("gate `{}` leaves out tests", gate.name),
            _ => result.failure_with_tests(),
        };
        Some(format!("with probes in the code, {what}"))
    }
}
