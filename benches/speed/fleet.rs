//! What tasks cost that have really run: each has a worktree, a branch and a state.

use serde_json::json;

use crate::measure::*;
use crate::support::*;

/// `count` started tasks in a repository of 100 files, with an agent and a gate that take no time.
fn project(count: usize, is_tracked: bool) -> Repo {
    let repo = Repo::new("gates: [{run: 'grep -q good value'}]", "");
    repo.script(
        "../agent.sh",
        "cat >/dev/null; echo good >value; echo x >$TRELLIS_TASK.txt",
    );
    for number in 0..100 {
        repo.write(
            &format!("src/{}/{number}.txt", number / 50),
            format!("{number}\n"),
        );
    }
    repo.sh(&format!("rm -r {TASK_DIR}"));
    repo.commit();
    for number in 0..count {
        repo.add_task(&format!("t{number:04}"), json!({"status": "in_progress"}));
    }
    if is_tracked {
        repo.commit();
    }
    repo
}

/// Delivers every task, and returns the processor time for each in milliseconds, children included.
fn deliver(repo: &Repo, count: usize) -> f64 {
    let script = "TIMEFORMAT='%U %S'; time trellis watch --once --jobs 16 >../log";
    let ran = Ran::from(program(repo, &["bash", "-c", script]).output().unwrap()).exits(0);
    assert_eq!(repo.read("../log").matches(": Gates pass").count(), count);
    let seconds: f64 = ran
        .stderr
        .split_whitespace()
        .map(|part| part.parse::<f64>().unwrap())
        .sum();
    seconds * 1000.0 / count as f64
}

pub fn fleet() {
    let [few, many] = [100, 1000].map(|count| {
        let repo = project(count, false);
        let new = deliver(&repo, count);
        report(
            &format!("watch, processor milliseconds for each of {count} tasks"),
            new,
            f64::INFINITY,
            "",
        );
        look_at(&repo, count, "delivered");
        repo.git("commit -q --allow-empty -m later");
        report(
            &format!("seconds of the first status after a new base, {count}"),
            milliseconds(repo.trellis("status")) / 1000.0,
            f64::INFINITY,
            "",
        );
        look_at(&repo, count, "behind their base");
        new
    });
    guard(
        "watch, each of 1,000 tasks against each of 100",
        many / few,
        1.5,
        "",
    );
}

fn look_at(repo: &Repo, count: usize, what: &str) {
    let each = "for top in ../trellis-worktrees/*/t*; do git -C $top status; done";
    // Git reads every file that is as new as its index, which would flatter us.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    repo.sh(each);
    let [git, status, report] = side_by_side(
        5,
        [
            &|| milliseconds(program(repo, &["sh", "-c", each])),
            &|| milliseconds(repo.trellis("status")),
            &|| milliseconds(repo.trellis("report")),
        ],
    );
    ratio(
        &format!("status, {count} tasks {what}"),
        status,
        git,
        1.0,
        "git status in each",
    );
    ratio(
        &format!("report, {count} tasks {what}"),
        report,
        git,
        1.0,
        "git status in each",
    );
}

pub fn disk() {
    let [few, many] = [30, 300].map(|count| {
        let repo = project(count, true);
        deliver(&repo, count);
        let total =
            repo.sh("du -skc ../trellis-worktrees/*/t* .git/worktrees/t* | tail -1 | cut -f1");
        total.parse::<f64>().unwrap() / 1024.0
    });
    let detail = format!("{many:.0} MiB; 30 take {few:.1} MiB");
    guard(
        "disk for 300 tracked tasks against 30",
        many / few,
        13.0,
        &detail,
    );
}

/// A change with a new test, so that the gates also run on the old code.
pub fn whole_run() {
    let gate = "gates: [{name: test, run: 'echo x >>$OUT/gates; sleep 5; for t in tests/*.sh; do sh $t || exit; done'}]";
    let work = "implement) sleep 5; echo x >$TRELLIS_TASK.sh; echo \"test -e $TRELLIS_TASK.sh\" >tests/$TRELLIS_TASK.sh;;";
    let repo = Repo::new(gate, work);
    repo.write("tests/old.sh", "true");
    repo.commit();
    repo.run("run --quick first").exits(0);
    repo.take("gates");
    let whole = milliseconds(repo.trellis("run --quick next"));
    let runs = repo.take("gates").matches('x').count();
    ratio(
        "a whole run --quick",
        whole,
        5000.0 * (1 + runs) as f64,
        1.1,
        "the agent and the gate runs",
    );
}
