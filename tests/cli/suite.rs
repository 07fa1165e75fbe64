//! A small shell library with a test runner that reports each test, for the tests of what a pass proves.

use crate::support::*;

/// Each line `name: command` of `tests/*.t` is a test. `tests/*.sh` are loaded first, as helpers are.
const RUNNER: &str = r#"echo "$(basename "$PWD")" >>"$OUT/runs"
mkdir -p out
. ./lib.sh || exit 2
for helper in tests/*.sh; do [ -e "$helper" ] && . "./$helper"; done
failed=0
{
  echo '<testsuite>'
  for file in tests/*.t; do
    while IFS=: read -r name command; do
      if (eval "$command") >/dev/null 2>&1 </dev/null; then verdict=; else verdict='<failure message="wrong"/>'; failed=1; fi
      echo "<testcase name='$name'>$verdict</testcase>"
    done <"$file"
  done
  echo '</testsuite>'
} >out/report.xml
exit $failed"#;

pub const SUITE: &str = "gates: [{name: test, run: sh run.sh, report: out/*.xml}]
limits: {iterations: 2, debug: 0}
";
/// Mends `triple`, and adds a test that shows it.
pub const MENDS: &str = "echo 'triple() { echo $(($1 * 3)); }' >>lib.sh; echo 'triples: [ $(triple 2) = 6 ]' >tests/new.t";
pub const REFACTORS: &str = "echo 'double() { echo $(($1 + $1)); }' >>lib.sh";
pub const BREAKS: &str = "echo 'double() { echo 5; }' >>lib.sh";

/// `double` works and is tested. `triple` is wrong.
pub fn library(config: &str, arms: &str) -> Repo {
    let repo = Repo::uncommitted(config, arms);
    repo.write("run.sh", RUNNER);
    repo.write(
        "lib.sh",
        "double() { echo $(($1 * 2)); }\ntriple() { echo 0; }\n",
    );
    repo.write("tests/old.t", "doubles: [ $(double 2) = 4 ]\nloads: true\n");
    repo.write(".gitignore", "out\n");
    repo.commit();
    repo
}

/// The library, with an agent that implements by `script`.
pub fn changed_by(config: &str, script: &str) -> Repo {
    library(
        &format!("{SUITE}{config}"),
        &format!("implement) {script};;"),
    )
}

/// How often the tests have run in a scratch worktree since this was last asked.
pub fn scratch_runs(repo: &Repo) -> usize {
    repo.take("runs").matches("_scratch").count()
}

pub const CRITERIA: &str =
    "# Greet\n\n## Acceptance criteria\n\n- [ ] It triples.\n- [ ] It halves.\n";
/// Adds `half`, and a test that shows it.
pub const HALVES: &str =
    "echo 'half() { echo $(($1 / 2)); }' >>lib.sh; echo 'halves: [ $(half 4) = 2 ]' >tests/half.t";

/// The library, with a task that has two criteria.
pub fn with_criteria(config: &str, arms: &str) -> Repo {
    let repo = library(&format!("{SUITE}{config}"), arms);
    repo.write_task("prd.md", CRITERIA);
    repo.commit();
    repo
}

/// The state of each criterion, in one line.
pub fn states(repo: &Repo) -> String {
    let status = repo.status();
    let rows = status["criteria"].as_array().unwrap().iter();
    Vec::from_iter(rows.map(|row| row["state"].as_str().unwrap())).join(" ")
}
