//! Whether the gates will work in a task's worktree: by a look at them, or by running them there.

use super::check::{Check, Health, check};
use crate::change::shell::Shape;
use crate::change::{self, BranchPoint};
use crate::config::{BaselinePolicy, Config, Gate};
use crate::error::{Error, Result};
use crate::git::{CommitId, Edits, Git, Workspace};
use crate::lab::{
    Case, CaseStatus, GateResult, GateStatus, Lab, Order, Reuse, runs_all_tests, setup,
};
use crate::process::Control;
use crate::project::Project;
use crate::text;

/// How much of a failing gate's output is shown.
const OUTPUT_BYTES: usize = 1000;

fn subject(name: &str) -> String {
    format!("gate {}", text::one_line(name, 30))
}

pub fn look(git: &Git, config: &Config) -> Vec<Check> {
    config
        .gates
        .iter()
        .map(|gate| check(&subject(&gate.name), health(git, config, gate)))
        .collect()
}

fn health(git: &Git, config: &Config, gate: &Gate) -> Result<(Health, String)> {
    let shape = Shape::of(&gate.run);
    if let Some(program) = shape.missing_programs().next() {
        return Err(Error::environment(format!("`{program}` is not on PATH")).remedy("install it"));
    }
    let tip = git.branches().base_tip(&git.branches().default()?)?;
    for script in &shape.scripts {
        let is_committed = match &tip {
            Some(tip) => git
                .trees()
                .object_at(&git.trees().of(tip)?, script)?
                .is_some(),
            None => false,
        };
        if !is_committed && config.worktree.post_create.is_empty() {
            return Ok((
                Health::Warning,
                format!("{script} is not committed, so a new worktree lacks it"),
            ));
        }
        if !is_committed {
            return Ok((
                Health::Ok,
                format!("set-up has to make {script}; `doctor --run` tries that"),
            ));
        }
    }
    Ok((
        Health::Ok,
        "its programs are there; `doctor --run` tries it".to_owned(),
    ))
}

/// `tip` with `paths` as the checkout has them, since a project's checks will see those too once they are committed.
fn with_files(project: &Project, git: &Git, tip: CommitId, paths: &[String]) -> Result<CommitId> {
    let mut edits = Edits::new();
    for path in paths {
        if let Ok(bytes) = std::fs::read(project.root.join(path)) {
            edits.insert(
                format!("{}{path}", git.prefix),
                Some(git.trees().store_blob("100644", &bytes)?),
            );
        }
    }
    if edits.is_empty() {
        return Ok(tip);
    }
    let tree = git.trees().edited(&git.trees().of(&tip)?, &edits)?;
    git.history()
        .private_commit(&tree, &[&tip], "The base, with the files of trellis")
}

/// Runs the baseline anew, so the first task need not.
pub fn run(
    project: &Project,
    git: &Git,
    config: &Config,
    new_files: &[String],
    control: &Control,
) -> Result<Vec<Check>> {
    let base = git.branches().default()?;
    let tip = git
        .branches()
        .base_tip(&base)?
        .ok_or_else(|| Error::environment(format!("{base} has no commits")))?;
    let tip = with_files(project, git, tip, new_files)?;
    let baseline = Order::baseline(config, &BranchPoint::at(git, tip)?, false);
    let git = &git.with_control(control);
    let dir = project.create_runtime()?;
    let lab = Lab::new(project, git, config, &dir, Reuse::Nothing);
    let report = lab.run(&baseline)?;
    if let Some(failure) = report.setup_failure() {
        return Ok(vec![check("set-up", Err(setup::error(failure)))]);
    }
    let mut checks = vec![check(
        "set-up",
        Ok((Health::Ok, format!("a new worktree of {base} is ready"))),
    )];
    for (gate, result) in baseline.gates.iter().zip(&report.0) {
        let is_linter = change::is_linter(gate);
        let (health, mut words) = verdict(result, &base, is_linter);
        if result.passed()
            && !is_linter
            && (result.tests.is_none() || runs_all_tests(gate, &git.dir()))
        {
            words += &format!(
                ". Its tests cannot be chosen, so each mutant takes {}",
                text::seconds(result.seconds)
            );
        }
        checks.push(check(&subject(&gate.name), Ok((health, words))));
    }
    // Only a gate that skips tests is worth a run in the user's own files.
    let skips = |gate: &&Gate| {
        report
            .of(&gate.name)
            .is_some_and(|result| !result.skipped_tests.is_empty())
    };
    let gates: Vec<Gate> = config.gates.iter().filter(skips).map(Gate::alone).collect();
    if gates.is_empty() {
        return Ok(checks);
    }
    control.note("some tests were skipped; running them in your checkout, to compare");
    let checkout = Workspace::at_head(git.clone(), &dir)?;
    let order = Order {
        gates,
        ..Order::in_checkout(config)
    };
    for here in lab.run_in(&order, &checkout, checkout.scan()?)?.0.0 {
        let skipped = report
            .of(&here.name)
            .map_or(&[][..], |result| &result.skipped_tests);
        let cases = here.cases().unwrap_or_default();
        for words in skips_compared(skipped, &cases, &here.ending) {
            checks.push(check(&subject(&here.name), Ok((Health::Warning, words))));
        }
    }
    Ok(checks)
}

/// What became of the tests that a worktree `skipped`, in a run in the user's checkout that gave `cases`.
fn skips_compared(skipped: &[String], cases: &[Case], ending: &str) -> Vec<String> {
    let is_skipped_too = |id: &String| {
        cases
            .iter()
            .any(|case| case.id == *id && case.status == CaseStatus::Skipped)
    };
    let (ran, unreached): (Vec<_>, Vec<_>) = skipped
        .iter()
        .filter(|id| !is_skipped_too(id))
        .partition(|id| cases.iter().any(|case| case.id == **id));
    let mut warnings = Vec::new();
    if !ran.is_empty() {
        warnings.push(format!(
            "a worktree skips {} that your checkout runs: {}\nhelp: name the git-ignored files that they need in `copy`",
            text::count(ran.len(), "test"),
            text::list(ran, 5)
        ));
    }
    if !unreached.is_empty() {
        warnings.push(format!(
            "a worktree skips tests that the run in your checkout did not reach ({ending}), so they were not compared: {}\n\
             help: run the commands of `post_create` in your checkout, then `trellis doctor --run`",
            text::list(unreached, 5)
        ));
    }
    warnings
}

fn verdict(result: &GateResult, base: &str, is_linter: bool) -> (Health, String) {
    match result.status {
        GateStatus::Passed if result.flaky => (
            Health::Warning,
            format!("is flaky: it has both failed and passed on {base}"),
        ),
        GateStatus::Passed => {
            let tests = match result.tests {
                Some(tests) if tests.skipped > 0 => format!(
                    ", with {}, and {} skipped",
                    text::count(tests.passed, "test"),
                    tests.skipped
                ),
                Some(tests) => format!(", with {}", text::count(tests.passed, "test")),
                None if is_linter => String::new(),
                None => ", with no results of single tests, so it can show no criterion".to_owned(),
            };
            (
                Health::Ok,
                format!(
                    "passes on {base} ({}){tests}",
                    text::seconds(result.seconds)
                ),
            )
        }
        GateStatus::Skipped | GateStatus::Pending => {
            (Health::Warning, format!("was not run: {}", result.ending))
        }
        GateStatus::Failed | GateStatus::Error => {
            let advice = match &result.cause {
                Some(cause) => cause.clone(),
                None if result.lacks_program => {
                    "install its program, or add that step to `post_create`".to_owned()
                }
                None if let Some(advice) = result.way_round() => {
                    format!("mend {base}, or {advice}")
                }
                None => format!(
                    "mend {base}; if the gate passes in your checkout, `post_create` or `copy` lacks something"
                ),
            };
            let cut = if result.leads_with_tests() {
                text::first_lines
            } else {
                text::last_lines
            };
            let output = text::indent(cut(&result.output, OUTPUT_BYTES), "| ");
            (
                Health::Failed,
                format!(
                    "fails on {base} ({}, after {})\n{output}\nlog: {}\nhelp: {advice}",
                    result.ending,
                    text::seconds(result.seconds),
                    result.log
                ),
            )
        }
    }
}

/// The stricter policies that `init` writes for a new project.
pub fn suggestions(config: &Config) -> Vec<Check> {
    let mut checks = Vec::new();
    if config.baseline == BaselinePolicy::Report {
        let advice =
            "report; with `baseline: require`, no agent is sent to work on a base whose gates fail";
        checks.push(check("baseline", Ok((Health::Ok, advice.to_owned()))));
    }
    checks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_runs_in_the_checkout_only_if_it_has_a_result_there() {
        let (runs, unknown) = (Some("your checkout runs: a"), Some("not compared: a"));
        for (row, expected) in [
            ("+a", runs),
            ("-a", runs),
            ("~a", None),
            ("+a ~a", None),
            ("", unknown),
            ("-b", unknown),
            ("!a.py", unknown),
        ] {
            let warnings = skips_compared(&["a".to_owned()], &Case::of_words(row), "exit 1");
            assert_eq!(warnings.len(), expected.iter().len(), "{row:?}");
            assert!(
                expected.is_none_or(|words| warnings[0].contains(words)),
                "{row:?}"
            );
        }
    }
}
