//! What the proof costs beside a suite that takes a minute. It needs pytest on the path.

use crate::measure::*;
use crate::support::*;

const UNRELATED_TESTS: usize = 60;
const UNRELATED: &str = "import os, time, pytest
@pytest.mark.parametrize('n', range(60))
def test_slow(n):
    open(os.environ['OUT'] + '/runs', 'a').write('x\\n')
    time.sleep(1)
";
const WORK: &str = r"implement) printf 'def cap(n):\n    if n > 10:\n        return 10\n    return n\n' >limits.py
printf 'from limits import cap\ndef test_cap():\n    assert [cap(n) for n in (9, 10, 11)] == [9, 10, 10]\n' >tests/test_cap.py;;";

pub fn cost() {
    let gate = "pytest -q -p no:cacheprovider -o pythonpath=.";
    let repo = Repo::new(&format!("gates: [{{name: test, run: {gate}}}]"), WORK);
    repo.write(".gitignore", "__pycache__\n");
    repo.write("limits.py", "def cap(n):\n    return n\n");
    repo.write("tests/test_slow.py", UNRELATED);
    repo.commit();
    let suite = milliseconds(program(&repo, &["sh", "-c", gate]));
    repo.take("runs");
    let whole = milliseconds(repo.trellis("run --quick cap"));
    // The baseline is left out, since all tasks share it.
    ratio(
        "a task with its proof",
        whole - suite,
        suite,
        1.5,
        "the suite",
    );
    let runs = repo.take("runs").matches('x').count() / UNRELATED_TESTS - 1;
    report("runs of each unrelated test", runs as f64, 1.0, "");
}
