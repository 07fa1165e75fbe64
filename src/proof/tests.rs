//! `judge` as a table. `tests.txt` has the rows, and explains their words.

use super::*;
use crate::change::hunks::{Hunk, Nature, Span};
use crate::change::impact::EditedCode;
use crate::change::probes::{ProbedFile, ProbedLine};
use crate::change::{Change, Touched};
use crate::config::{Config, Layers};
use crate::git::{FileChange, TreeId};
use crate::lab::{
    Case, CaseCounts, Comparison, GateResult, GateStatus, Named, Picks, Replayed, Report, Rerun,
    Trace,
};
use crate::project::criteria::{Criterion, Kind};

const CHANGE: &str = "Change";
const BASELINE: &str = "Baseline";

/// A row's `keys`, as a task's, with one gate named `test`. Keys that have gates are the project's.
pub fn config(keys: &str) -> Config {
    let (gates, keys) = if keys.contains("gates:") {
        (keys, "")
    } else {
        ("gates: [{name: test, run: t}]", keys)
    };
    let file = |name: &str| {
        name.ends_with("reconcile.yaml")
            .then(|| (String::new(), format!("{{{gates}}}")))
    };
    let layers = Layers::read(|name| Ok(file(name))).unwrap();
    layers
        .resolve_text(Some((String::new(), format!("{{{keys}}}"))))
        .unwrap()
}

pub fn change(words: &str) -> (Change, Circumstances) {
    let file = |kind, path: &str| FileChange {
        kind,
        path: path.to_owned(),
        id: "1".to_owned(),
        was_executable: false,
    };
    let touched = |path: &str| Touched {
        change: file('M', path),
        needs_approval: path == "workflow",
        steers_linters: path == "lint-settings",
        is_test: path == "edit",
        is_own_configuration: false,
    };
    let mut change = Change {
        tree: "new".into(),
        ..Change::default()
    };
    let mut around = Circumstances::of_files_alone(&change);
    for word in words.split_whitespace() {
        match word {
            "source" => change.roles.sources.push("a.py".to_owned()),
            "edit" | "settings" | "lint-settings" | "workflow" => {
                change.touched.push(touched(word))
            }
            "new" => change.roles.new_tests.push(file('A', word)),
            "large" => change
                .hazards
                .groups
                .push((word.to_owned(), vec![file('A', word)])),
            "committed" => around
                .committed
                .extend(["large".to_owned(), "lesson".to_owned()]),
            "early" => around.claims.early.extend(["0".to_owned()]),
            "merging" => around.is_merging = true,
            "lesson" => around.unsound_lessons.push(crate::change::rules::Breach {
                path: word.to_owned(),
                line: 1,
                spec: String::new(),
                why: String::new(),
            }),
            "ignored" => around.checkout.unseen_change = Some(word.to_owned()),
            "failed-setup" => around.checkout.has_failed_setup = true,
            "forbidden" => change.forbidden.push(crate::change::rules::Breach {
                path: "a.py".to_owned(),
                line: 1,
                spec: String::new(),
                why: String::new(),
            }),
            "prose" => change.roles.has_changes_under_test = true,
            "in-place" => around.checkout.is_in_place = true,
            "empty" => change.tree = change.point.tree.clone(),
            "dependency" => change.roles.has_new_dependencies = true,
            "mutant" => change.mutants.push(crate::change::mutants::Mutant::on_line(
                change.mutants.len() + 1,
            )),
            "edited" | "function" | "template" | "setting" | "readme" | "manifest" | "comment"
            | "import" => {
                let place = change.hunks.len();
                let file = if matches!(word, "edited" | "function" | "comment" | "import") {
                    "a.py"
                } else {
                    "t.html"
                };
                change.hunks.push(Hunk {
                    span: Span {
                        file: file.to_owned(),
                        lines: Some([place..place, place..place + 1]),
                    },
                    text: word.to_owned(),
                    key: place.to_string(),
                    adds_function: word == "function",
                    nature: match word {
                        "setting" => Nature::Setting,
                        "readme" => Nature::Prose,
                        "manifest" => Nature::Dependency,
                        "comment" => Nature::Inert,
                        "import" => Nature::Import {
                            users: vec![place - 1],
                            former: Vec::new(),
                        },
                        _ => Nature::Code,
                    },
                });
            }
            "settled" => around.claims.settled.extend(["0".to_owned()]),
            "only-tested" => around
                .only_tested
                .extend(around.criteria.last().map(|last| last.key.clone())),
            "excused" | "agreed" => {
                let key = evidence::Survivor::of(&change.mutants[0]).key();
                around
                    .claims
                    .challenge
                    .agreed
                    .extend((word == "agreed").then(|| key.clone()));
                around.claims.excuses.insert(key, word.to_owned());
            }
            "challenge-due" => {
                around.challenge = SeparateTests::Due {
                    tests: vec!["f.py".to_owned(), "g.py".to_owned()],
                    code: Vec::new(),
                    is_first: false,
                };
                around.claims.proposed = std::mem::take(&mut around.claims.challenge);
                around.claims.earlier_tests.insert("b".to_owned());
            }
            _ if let Some(test) = word.strip_prefix("tries:") => {
                let key = (around.criteria.len() - 1).to_string();
                around
                    .claims
                    .challenge
                    .tries
                    .entry(key)
                    .or_default()
                    .push(test.to_owned());
            }
            "lines" | "one-line" | "inner-lines" | "other-machine" => {
                let line = |number| ProbedLine {
                    number,
                    text: number.to_string(),
                    probes: [number].into(),
                };
                change.probes.push(ProbedFile {
                    path: "a.py".to_owned(),
                    lines: (1..=if word == "one-line" { 1 } else { 2 })
                        .map(line)
                        .collect(),
                    is_conditional: word == "other-machine",
                });
                let placed = |numbers: &[usize]| {
                    [("a.py".to_owned(), numbers.iter().copied().collect())].into()
                };
                change.impact.has_all_tests = word == "inner-lines";
                change.impact.code = (word == "inner-lines").then(|| EditedCode {
                    edited: placed(&[1]),
                    nearby: placed(&[1, 2]),
                });
                change
                    .mutants
                    .iter_mut()
                    .for_each(|mutant| mutant.probe = Some(mutant.line));
            }
            "switches" => change
                .mutants
                .iter_mut()
                .for_each(|mutant| mutant.has_switch = true),
            "scripts" => {
                change
                    .mutants
                    .iter_mut()
                    .for_each(|mutant| mutant.file = "a.js".to_owned());
                change
                    .hunks
                    .iter_mut()
                    .for_each(|hunk| hunk.span.file = "a.js".to_owned());
            }
            "unread" => change.impact.is_prose_unread = true,
            "data" => change.impact.code = None,
            "helper" => change.impact.has_all_tests = false,
            "edits-e" => {
                change
                    .impact
                    .tests
                    .insert("t.go".to_owned(), ["e".to_owned()].into());
                change.impact.has_all_tests = true;
            }
            "round" => around.failed_before = Some([].into()),
            "failed-b" => around.failed_before = Some(["b".to_owned()].into()),
            "tests-due" | "code-due" | "none-due" => {
                let names = |is_there: bool| Vec::from_iter(is_there.then(|| "a".to_owned()));
                around.first_tests = SeparateTests::Due {
                    tests: names(word != "none-due"),
                    code: names(word == "code-due"),
                    is_first: true,
                };
            }
            "altered" | "first-settings" => {
                around.first_tests = SeparateTests::Accepted {
                    tree: "t".into(),
                    files: ["altered".to_owned()].into(),
                    altered: vec![file('M', word)],
                }
            }
            "script" | "tooling" => change.scripts.push(crate::change::IndirectScript {
                change: file('M', word),
                is_tooling: word == "tooling",
            }),
            "sparse" => around.checkout.is_sparse = true,
            _ if let Some((text, claim)) = word.split_once('?') => {
                let kind = match text {
                    "whole" => Kind::Whole,
                    "follow-up" => Kind::FollowUp,
                    _ => Kind::Listed,
                };
                let key = around.criteria.len().to_string();
                around
                    .claims
                    .since
                    .extend((kind == Kind::FollowUp).then(|| (key.clone(), "since".into())));
                around.criteria.push(Criterion {
                    key,
                    is_unchanged: text == "(unchanged)",
                    text: text.to_owned(),
                    kind,
                    ..Criterion::default()
                });
                let (verb, rest) = claim
                    .split_once(':')
                    .filter(|halves| halves.0.len() > 1)
                    .unwrap_or(("COVERS", claim));
                let line = format!("{verb} {}: {rest}", around.criteria.len());
                around.claims.add(
                    Reply::read(
                        if claim.is_empty() { "" } else { &line },
                        &around.criteria,
                        crate::config::Role::Check,
                    )
                    .claims,
                );
            }
            "withdrawn" => around.withdrawn_tests.push("a".to_owned()),
            _ if let Some((path, text)) = word.split_once('=') => {
                change
                    .old_texts
                    .insert(path.to_owned(), (file('D', path), text.to_owned()));
            }
            _ => assert_eq!(word, "approved"),
        }
    }
    change.roles.has_source_changes = words.contains("source");
    change.roles.has_changes_under_test |= change.roles.has_source_changes;
    change.roles.has_test_changes = !change.roles.new_tests.is_empty();
    let approvals = &mut around.approvals;
    if words.contains("approved") {
        approvals.add_files(
            change
                .touched
                .iter()
                .map(|file| file.change.clone())
                .chain(change.roles.new_tests.clone()),
        );
        approvals.digests.extend([
            crate::text::digest(["large", "1"]),
            crate::text::digest(["b"]),
        ]);
    }
    (change, around)
}

/// The results of the experiment `name`, if the row has them.
fn report(
    config: &Config,
    change: &Change,
    around: &Circumstances,
    row: &str,
    name: &str,
) -> Option<Report> {
    let words = |name: &str, gate: usize| {
        let name = name.split(' ').next().unwrap();
        let results = row.split(", ").find_map(|run| run.strip_prefix(name))?;
        results.split(';').nth(gate)
    };
    let tests = |words: &str| {
        let tests = words
            .split(' ')
            .filter(|word| word.starts_with(['+', '-', '!', '~']));
        Some(Vec::from_iter(tests).join(" ")).filter(|words| !words.is_empty())
    };
    let result = |(index, gate)| {
        let own = words(name, index)?;
        let has = |signs: &[&str]| {
            own.split(' ')
                .filter(|word| signs.iter().any(|sign| word.starts_with(sign)))
                .count()
        };
        let status = match has(&["-", "!", "fail", "missing", "timeout"]) {
            _ if has(&["error", "setup"]) > 0 => GateStatus::Error,
            _ if has(&["skipped"]) > 0 => GateStatus::Skipped,
            1.. if has(&["exit0"]) == 0 => GateStatus::Failed,
            _ => GateStatus::Passed,
        };
        let [before, after] = if name.starts_with("OldCode") || name.starts_with("NewTests") {
            [name, CHANGE]
        } else {
            [BASELINE, name]
        }
        .map(|run| words(run, index).and_then(tests));
        Some(GateResult {
            exit_code: (has(&["timeout"]) == 0)
                .then_some(i32::from(status == GateStatus::Failed) + has(&["exit2"]) as i32),
            lacks_program: has(&["missing"]) > 0,
            flaky: has(&["flaky"]) > 0,
            named: Named::among(
                &Case::of_words(&tests(own).unwrap_or_default()),
                &around.claims.names(),
            ),
            failed_tests: own
                .split(' ')
                .filter_map(|word| Some(word.strip_prefix('-')?.to_owned()))
                .collect(),
            trace: (name.contains("Probed") || own.contains('@')).then(|| {
                let hits = own.split(' ').filter(|word| word.contains('@'));
                Trace::of_words(hits, &Case::of_words(&tests(own).unwrap_or_default()))
            }),
            is_probed: own.contains('@'),
            can_stay_warm: has(&["warm"]) > 0,
            reruns: own
                .split(' ')
                .filter_map(|word| word.split_once('='))
                .map(|(place, tests)| Rerun {
                    place: place.parse().unwrap(),
                    passed: tests.matches('+').count(),
                    failed: tests
                        .split('-')
                        .skip(1)
                        .map(|test| test[..1].to_owned())
                        .collect(),
                    is_unloaded: tests.contains('!'),
                })
                .collect(),
            chosen: (has(&["chosen"]) > 0).then_some(1),
            picks: Picks::among(
                &Case::of_words(&tests(own).unwrap_or_default()),
                &change.impact,
            ),
            seconds: 100.0 * has(&["slow"]) as f64,
            setup_failed: has(&["setup"]) > 0,
            tests: tests(own).map(|_| CaseCounts {
                passed: has(&["+"]),
                failed: has(&["-", "!"]),
                skipped: has(&["~"]),
            }),
            compared: before
                .map(|before| Comparison::of_words(&before, &after.unwrap_or_default())),
            ..GateResult::unrun(gate, status, "exit".to_owned())
        })
    };
    config
        .gates
        .iter()
        .enumerate()
        .map(result)
        .collect::<Option<_>>()
        .map(Report)
}

/// What the rows call the run of `order`. That of a mutant has its line, after `Suite` if all tests run on it.
/// Some runs have another name if they are narrowed to the old test `o`, among others.
pub fn name_of(order: &Order) -> String {
    let is_narrow = order.is_narrow();
    let focuses = order.gates.iter().flat_map(|gate| &gate.focus);
    let is_of_old_test = focuses.flat_map(|focus| &focus.tests).any(|id| id == "o");
    let by_scope = |narrow: &str, whole: &str| if is_narrow { narrow } else { whole }.to_owned();
    let name = match &order.experiment {
        Experiment::Unaltered { after } => {
            return by_scope("Some", "All") + if after.is_empty() { "First" } else { "Again" };
        }
        Experiment::Mutant(mutant) => {
            let tests = if is_of_old_test { "Old" } else { "Mutant" };
            return format!("{}{}.", by_scope(tests, "Suite"), mutant.line);
        }
        Experiment::Reverted { spans, .. } => {
            let lines = String::from_iter(spans.iter().map(|span| span.line().to_string()));
            let is_of_linters = order.gates.iter().all(crate::change::is_linter);
            return format!(
                "{}{lines}.",
                if is_of_linters {
                    "LintBack".to_owned()
                } else {
                    by_scope("Back", "AllBack")
                }
            );
        }
        Experiment::Switched { mutants, on } => {
            return match on {
                Some(on) => format!("On{}.", mutants[*on].line),
                None => format!(
                    "Off{}.",
                    String::from_iter(mutants.iter().map(|mutant| mutant.line.to_string()))
                ),
            };
        }
        Experiment::Warm(faults) => {
            let line = |fault: &Experiment| match fault {
                Experiment::Mutant(mutant) => mutant.line.to_string(),
                Experiment::Reverted { spans, .. } => format!("b{}", spans[0].line()),
                other => panic!("{other:?}"),
            };
            return format!("Warm{}.", String::from_iter(faults.iter().map(line)));
        }
        Experiment::Challenge => "Again",
        Experiment::Probed {
            is_among_faults: true,
            ..
        } => "SealedProbed",
        Experiment::Probed { .. } if is_of_old_test => "Chosen",
        Experiment::Probed { .. } => return by_scope("OwnProbed", "AllProbed"),
        Experiment::Replay {
            of: Replayed::OldTests,
            ..
        } if is_narrow => "Short",
        Experiment::OldCode { .. } => return by_scope("NewTests", "OldCode"),
        Experiment::Base { .. } | Experiment::Mapped | Experiment::Landing => BASELINE,
        Experiment::ProgramOnBase => "Without",
        Experiment::Change => CHANGE,
        Experiment::FirstLook => {
            let tests = order
                .gates
                .iter()
                .flat_map(|gate| &gate.focus)
                .flat_map(|focus| &focus.tests);
            return format!("FirstLook:{}", String::from_iter(tests.cloned()));
        }
        Experiment::Alone if order.tree == TreeId::default() => "OnBase",
        Experiment::Fresh { .. } => "Fresh",
        Experiment::InScratch => "Control",
        Experiment::Alone => "Alone",
        Experiment::FirstTests => "Proposed",
        Experiment::Replay {
            of: Replayed::OldTests,
            ..
        } => "Replay",
        Experiment::Replay {
            of: Replayed::OldScripts,
            ..
        } => "OldScripts",
        Experiment::Replay {
            of: Replayed::FirstTests,
            ..
        } => "AsWritten",
        Experiment::Spoilt(_) => return by_scope("OneSpoilt", "Spoilt"),
    };
    name.to_owned()
}

/// All that a row describes, and the verdict on it.
pub fn judged(
    config: &Config,
    depth: Depth,
    files: &str,
    row: &str,
) -> (Change, Circumstances, Results, Verdict) {
    let (change, circumstances) = change(files);
    let (results, verdict) = judged_as(config, depth, &change, &circumstances, row);
    (change, circumstances, results, verdict)
}

/// The same for a change that is made in another way.
pub fn judged_as(
    config: &Config,
    depth: Depth,
    change: &Change,
    circumstances: &Circumstances,
    row: &str,
) -> (Results, Verdict) {
    let report = |name: &str| report(config, change, circumstances, row, name);
    let mut results = Results {
        gates: report(CHANGE).unwrap_or(Report::pending(&config.gates)),
        baseline: report(BASELINE),
        ..Results::default()
    };
    let question = Question {
        config,
        depth,
        change,
        circumstances,
    };
    let verdict = results.fill(question, |order, _| report(&name_of(order)));
    (results, verdict)
}

pub fn verdict(depth: Depth, keys: &str, files: &str, row: &str) -> Verdict {
    judged(&config(keys), depth, files, row).3
}

/// Checks each row of `table`: its last cell is what `work` makes of the others.
pub fn check_table(table: &str, work: impl Fn(&[&str]) -> String) {
    let mut wrong = String::new();
    for row in table
        .lines()
        .filter(|row| row.contains('|') && !row.starts_with('#'))
    {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        let found = work(&cells);
        if cells.last() != Some(&&*found) {
            wrong += &format!("{row}\n    but it is: {found}\n");
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn each_row_gets_its_verdict() {
    check_table(include_str!("tests.txt"), |row| {
        let verdict = verdict(Depth::Delivery, row[0], row[1], row[2]);
        let mut words = vec![verdict.evidence.proof.to_string()];
        for need in &verdict.needs {
            let how = if need.is_optional { "may" } else { "must" };
            let how = if need.is_moot { "moot" } else { how };
            let gates = need.order.gates.len();
            words.push(format!(
                "{how} run {}{}",
                name_of(&need.order),
                "+".repeat(gates - 1)
            ));
        }
        words.extend(verdict.evidence.criteria.iter().map(|row| {
            let mark = if row.only_loaded {
                " weakly"
            } else if row.settled || row.state == CriterionState::Open {
                ""
            } else {
                " only"
            };
            format!(
                "{}{mark}{}",
                row.state,
                if row.confirmed { " confirmed" } else { "" }
            )
        }));
        words.extend(verdict.evidence.hunks.iter().map(|hunk| {
            format!(
                "{:?}{}",
                hunk.role,
                String::from_iter(hunk.criteria.iter().map(|id| format!(" {id}")))
            )
        }));
        let ruling = &verdict.challenge;
        words.extend(
            ruling
                .kept
                .tries
                .values()
                .flatten()
                .map(|test| format!("keep {test}")),
        );
        words.extend(
            ruling
                .failing
                .iter()
                .map(|test| format!("{test} breaks it")),
        );
        words.extend(ruling.faults.iter().map(|_| "a fault".to_owned()));
        words.extend(ruling.spoilt.iter().map(|files| format!("drop {files:?}")));
        let reach = &verdict.evidence.reach;
        words.extend((reach.changed > 0).then(|| format!("{} run", reach.run)));
        words.extend(reach.unrun_by_file().map(|lines| format!("{lines} unrun")));
        words.extend(
            reach
                .why_unknown
                .iter()
                .map(|_| "the rest unknown".to_owned()),
        );
        words.extend(reach.not_built.iter().map(|_| "not built".to_owned()));
        words.extend(
            verdict
                .evidence
                .mutant_counts()
                .map(|counts| format!("({counts})")),
        );
        words.extend(verdict.findings.iter().map(|finding| match finding.effect {
            Effect::Holds {
                is_mendable,
                may_be_pushed,
            } => format!(
                "Holds{}{}",
                if is_mendable { "" } else { " always" },
                if may_be_pushed { "" } else { " here" }
            ),
            effect => format!("{effect:?}"),
        }));
        words.extend(
            verdict
                .is_base_to_blame
                .then(|| "the base's fault".to_owned()),
        );
        words.extend(
            verdict
                .evidence
                .protected
                .iter()
                .map(|file| format!("{} is {:?}", file.path, file.verdict)),
        );
        words.join(", ")
    });
}

#[test]
fn a_change_lands_unread_only_with_nothing_left_for_a_person() {
    let all = "Change +a +b +t, Baseline +a -b -t, OwnProbed +b +t b@1 t@1, SomeFirst +b +t, SomeAgain +b +t";
    let table = "
                      | source mutant one-line function c?b tries:t          | Mutant1. -b -t |
                      | source mutant one-line function c?b                  | Mutant1. -b    | criterion 1 is not confirmed: no other agent has written a test to break it
                      | source mutant one-line function c?b settled          | Mutant1. -b    |
                      | source mutant one-line function c?b tries:t          | Mutant1. -b +t | criterion 1 is not confirmed: its challenge notices no fault in the change
                      | source mutant one-line function c?b tries:t c?b      | Mutant1. -b -t | criterion 2 is not confirmed: no other agent has written a test to break it; criterion 2 has no test of its own: it shares them with criterion 1
                      | source mutant one-line function c?b tries:t c?       | Mutant1. -b -t | criterion 2 (c) is open: no claim names a test for it
                      | source mutant one-line function c?b tries:t c?MANUAL:eye | Mutant1. -b -t | criterion 2 (c) is manual: eye
                      | source mutant lines function c?b tries:t             | Mutant1. -b -t, AllProbed +a +b +t b@1 | no test runs a.py:2
                      | source mutant lines function c?b tries:t             | Mutant1. -b -t, AllProbed !f | it is not known whether the tests run every changed line: with probes in the code, gate `test` fails (exit)
                      | source mutant one-line edited c?b tries:t            | Mutant1. +a +b +t | no test pins a.py:1: `` can be left out, and no test fails
                      | source mutant one-line edited c?b tries:t excused    | Mutant1. +a +b +t | no test pins a.py:1: `` can be left out, and no test fails; the agent says that this is the same: excused
                      | source mutant one-line edited c?b tries:t agreed     | Mutant1. +a +b +t |
                      | source mutant one-line edited c?b tries:t            | Mutant1. error | 1 mutant untried, since exit
                      | source mutant one-line edited template c?b tries:t   | Mutant1. -b -t, Back1. -b -t, Back2. +b +t, AllBack2. +a +b +t | t.html:2: no test or gate needs this change (`template`)
                      | source mutant one-line edited manifest c?b tries:t   | Mutant1. -b -t, Back1. -b -t | t.html:2: this change (`manifest`) was not tried, since it says what to install, and taking that back would take a new set-up
        criteria: off | source mutant one-line function                      | Mutant1. -b |
        criteria: off | source mutant one-line function                      | | 1 mutant untried; some of the evidence has yet to be gathered
        mutation: off | source c?b tries:t                                   | |
        baseline: off | source c?b tries:t settled                           | | the change is unverified: with `baseline: off`, nothing runs without the change";
    check_table(table, |row| {
        verdict(
            Depth::Delivery,
            row[0],
            row[1],
            &format!("{}, {all}", row[2]),
        )
        .evidence
        .unproven
        .join("; ")
    });
}

#[test]
fn one_file_goes_first_where_the_map_chooses_most_of_a_slow_suite() {
    let table = "
        f@1 g@1 h@1 i@1 slow                         | i::a i::b
        f@1 g@1 h@1 i@1                              | f::a g::a h::a i::a i::b
        g@1 h@1 i@1 slow                             | g::a h::a i::a i::b
        f@1 g@1 h@1 i@1 slow +j::a +k::a +l::a +m::a | f::a g::a h::a i::a i::b";
    check_table(table, |row| {
        let tests = "+f::a +g::a +h::a +i::a +i::b";
        let more = row[0]
            .split_once(" +")
            .map_or(String::new(), |(_, more)| format!(" +{more}"));
        let runs = format!("Change {tests}{more}, Baseline {tests} @0 {}", row[0]);
        let needs = verdict(Depth::Review, "", "source inner-lines", &runs).needs;
        needs[0].order.gates[0]
            .focus
            .as_ref()
            .unwrap()
            .tests
            .join(" ")
    });
}
