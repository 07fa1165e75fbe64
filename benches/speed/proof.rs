//! What the proof costs beside a suite that takes a minute. It needs pytest on the path.

use crate::measure::*;
use crate::support::*;

const UNRELATED_TESTS: usize = 60;
const PYTEST: &str = "pytest -q -p no:cacheprovider -o pythonpath=.";
const UNRELATED: &str = "import os, time, pytest
@pytest.mark.parametrize('n', range(60))
def test_slow(n):
    open(os.environ['OUT'] + '/runs', 'a').write('x\\n')
    time.sleep(1)
";
const WORK: &str = r"implement) printf 'def cap(n):\n    if n > 10:\n        return 10\n    return n\n' >limits.py
printf 'from limits import cap\ndef test_cap():\n    assert [cap(n) for n in (9, 10, 11)] == [9, 10, 10]\n' >tests/test_cap.py;;";

/// A project whose agent has these `arms`.
fn project(arms: &str) -> Repo {
    let repo = Repo::new(&format!("gates: [{{name: test, run: {PYTEST}}}]"), arms);
    repo.write(".gitignore", "__pycache__\n");
    repo.write("limits.py", "def cap(n):\n    return n\n");
    repo.write(
        "tests/test_old.py",
        "from limits import cap\ndef test_small():\n    assert cap(1) == 1\n",
    );
    repo.write("tests/test_slow.py", UNRELATED);
    repo.commit();
    repo
}

/// The agent breaks the old test, and mends it in the third round.
pub fn rounds() {
    let mends = WORK.trim_start_matches("implement)").trim_end_matches(";;");
    let repo = project(&format!(
        r"implement) printf 'def cap(n):\n    return 0\n' >limits.py; date +%s.%N >$OUT/ended;;
check) date +%s.%N >>$OUT/told; if [ $N -lt 3 ]; then echo '    '$N >>limits.py; else {mends}; fi;;"
    ));
    repo.run("run --quick cap").exits(0);
    let [ended, told] = ["ended", "told"].map(|name| {
        repo.noted(name)
            .split(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    });
    report(
        "seconds from an agent's end to the news that it broke a test",
        told - ended,
        6.0,
        "",
    );
    repo.sh("git switch -qc elsewhere");
    repo.run("land cap").exits(0);
    let runs = repo.take("runs").matches('x').count() / UNRELATED_TESTS - 1;
    report(
        "whole runs for three repair rounds, a survivor and a landing",
        runs as f64,
        1.0,
        "",
    );
}

pub fn cost() {
    let repo = project(WORK);
    let suite = milliseconds(program(&repo, &["sh", "-c", PYTEST]));
    repo.take("runs");
    let whole = milliseconds(repo.trellis("run --quick cap"));
    // The baseline is left out, since all tasks share it.
    ratio(
        "a task with its proof",
        whole - suite,
        suite,
        1.2,
        "the suite",
    );
    let runs = repo.take("runs").matches('x').count() / UNRELATED_TESTS - 1;
    report("runs of each unrelated test", runs as f64, 1.0, "");
    repo.sh("git switch -q --detach $(git branch --list '*cap' --format '%(refname)'); rm -r .trellis/.runtime");
    let whole = milliseconds(repo.trellis("verify --base main"));
    ratio(
        "verify --base of that change",
        whole - suite,
        suite,
        1.2,
        "the suite",
    );
}

/// 20,000 tests that do nothing but call 20 small functions each, which is the worst for probes.
pub fn map() {
    let repo = Repo::new(&format!("gates: [{{name: test, run: {PYTEST}}}]"), "");
    repo.write(".gitignore", "__pycache__\n");
    for file in 0..200 {
        let functions =
            (1..20).map(|number| format!("def f{number}(n):\n    return f{}(n) + 1\n", number - 1));
        repo.write(
            &format!("part{file}.py"),
            format!("def f0(n):\n    return n\n{}", String::from_iter(functions)),
        );
        let tests =
            (0..100).map(|number| format!("def test_{number}():\n    assert f19({number})\n"));
        repo.write(
            &format!("tests/test_{file}.py"),
            format!("from part{file} import f19\n{}", String::from_iter(tests)),
        );
    }
    repo.commit();
    repo.sh("git switch -qc work; echo '# More.' >>part0.py");
    repo.commit();
    let found = repo.run("verify --base main --json").json();
    let [plain, mapped] = ["gates", "baseline"].map(|run| found[run][0].clone());
    let seconds = |result: &serde_json::Value| {
        result["seconds"].as_f64().unwrap() + result["other_seconds"].as_f64().unwrap()
    };
    assert_eq!(mapped["is_probed"], true);
    ratio(
        "a baseline with the map of 20,000 tests",
        1e3 * seconds(&mapped),
        1e3 * seconds(&plain),
        1.15,
        "the suite",
    );
    let trace = std::path::Path::new(mapped["log"].as_str().unwrap()).with_extension("trace");
    report(
        "MiB of that map",
        trace.metadata().unwrap().len() as f64 / f64::from(1 << 20),
        100.0,
        "",
    );
}
