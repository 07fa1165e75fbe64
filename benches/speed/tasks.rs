//! What thousands of tasks cost.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::*;
use crate::support::*;

const IDLE: Duration = Duration::from_secs(20);

/// A project with `count` tasks as `task create` writes them.
fn backlog(count: usize, config: &str) -> Repo {
    let repo = Repo::new(
        &format!("gates: [{{run: 'true'}}]\n{config}"),
        "implement) echo x >new;;",
    );
    let made = repo.sh(&format!(
        "rm -r {TASK_DIR}; trellis task create 'Reject empty names' -d 'POST /users answers 400.'"
    ));
    for name in [
        "task.json",
        "prd.md",
        "implement.jsonl",
        "check.jsonl",
        "debug.jsonl",
    ] {
        let text = repo.read(&format!("{made}/{name}"));
        (1..count)
            .for_each(|number| repo.write(&format!(".trellis/tasks/t{number:05}/{name}"), &text));
    }
    repo
}

pub fn status() {
    let (small, large) = (backlog(1000, ""), backlog(10_000, ""));
    assert_eq!(
        large
            .run("status")
            .exits(0)
            .stdout
            .matches("Not started")
            .count(),
        10_000
    );
    let paths = large.sh("ls .trellis/tasks/*/task.json");
    let cat: Vec<&str> = ["cat"].into_iter().chain(paths.lines()).collect();
    let time = |repo: &Repo| milliseconds(repo.trellis("status"));
    let [cat, few, many] = side_by_side(
        31,
        [
            &|| milliseconds(program(&large, &cat)),
            &|| time(&small),
            &|| time(&large),
        ],
    );
    ratio("status, 10,000 tasks", many, cat, 2.0, "cat");
    ratio(
        "status, time against 1,000 tasks",
        many,
        few,
        10.0,
        "1,000 take",
    );
    let [few, many] = [&small, &large].map(|repo| peak_mib(repo.trellis("status")));
    report(
        "status, memory against 1,000 tasks",
        many / few,
        10.0,
        &format!("{many:.1} MiB; 1,000 take {few:.1} MiB"),
    );
}

pub fn watch() {
    // A resync falls into the measured time, fifteen times as often as by default.
    let config = format!("watch: {{resync: {}s}}", IDLE.as_secs());
    let few = idle(
        &backlog(1000, &config),
        1000,
        "left alone",
        "1,000 not started",
        (0.1, 30.0),
    );
    idle(
        &backlog(10_000, &config),
        10_000,
        "left alone",
        "10,000 not started",
        (few.0 * 10.0, few.1 * 10.0),
    );
    let repo = backlog(
        1000,
        &format!("{config}\nphases: {{check: null, finish: null}}"),
    );
    repo.sh("sed -i s/planning/in_progress/ .trellis/tasks/*/task.json && trellis watch --once");
    idle(&repo, 1000, "Gates pass", "1,000 converged", (0.1, 30.0));
}

/// Returns the share of a core in percent, and the MiB.
fn idle(repo: &Repo, tasks: usize, word: &str, what: &str, targets: (f64, f64)) -> (f64, f64) {
    let watcher = repo.spawn("watch");
    eventually("the first look at every task", || {
        repo.noted("stdout").matches(word).count() == tasks
    });
    let of_process = |program: &str, name: &str| -> f64 {
        repo.sh(&format!(
            "cat /proc/{}/{name} | awk '{program}'",
            watcher.0.id()
        ))
        .parse()
        .unwrap()
    };
    // Each converged task has had one look, with its git commands. From now on they share one in a minute.
    let start_up = of_process("{print ($14 + $15 + $16 + $17) / 100}", "stat");
    let looks = if word == "Gates pass" {
        start_up / tasks as f64 / 60.0
    } else {
        0.0
    };
    let busy = || of_process("{sum += $1} END {print sum / 1e9}", "task/*/schedstat");
    let slices: Vec<f64> = (0..10)
        .map(|_| {
            let before = busy();
            std::thread::sleep(IDLE / 10);
            (busy() - before).max(0.0)
        })
        .collect();
    let resync = slices.iter().copied().fold(0.0, f64::max);
    let between = (slices.iter().sum::<f64>() - resync) / IDLE.as_secs_f64();
    let (share, memory) = (
        100.0 * (between + resync / 300.0 + looks),
        peak_mib_of(watcher.0.id()).unwrap(),
    );
    let watches = of_process("/^inotify/ {count++} END {print count}", "fdinfo/*");
    let (log, started) = (repo.out.join("stdout"), Instant::now());
    let length = log.metadata().unwrap().len();
    repo.add_task("t00500", json!({"status": "rejected"}));
    eventually("the change to be noticed", || {
        log.metadata().unwrap().len() > length
    });
    let round = |target: f64| (target * 1000.0).round() / 1000.0;
    let detail = format!(
        "a change is handled after {} ms",
        started.elapsed().as_millis()
    );
    report(
        &format!("idle watch, {what}: % of a core"),
        share,
        round(targets.0),
        &detail,
    );
    report(
        &format!("idle watch, {what}: MiB"),
        memory,
        targets.1.round(),
        &format!("{watches} inotify watches"),
    );
    (share, memory)
}
