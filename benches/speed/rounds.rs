//! What the loop costs around its agents and gates.

use std::time::Duration;

use crate::measure::*;
use crate::support::*;

const ROUNDS: usize = 20;
/// That a task has: the base's, implement's, and one for each check, of which the first starts the clock.
const TREES: usize = ROUNDS + 3;
/// Notes the time, so that rounds can be told from the start and the end of a run.
const AGENT: &str = "[ $TRELLIS_ROLE = check ] && echo $EPOCHREALTIME >>$OUT/times; echo $EPOCHREALTIME >value; [ $TRELLIS_ITERATION -lt 21 ] || echo good >>value";
const CHECK: &str = "echo x >>$OUT/gates; grep -q good value";

pub fn repository(files: usize) {
    let repo = Repo::uncommitted(
        &format!(
            "gates: [{{name: test, run: '{CHECK}'}}]\nlimits: {{iterations: 21}}\nphases: {{finish: null}}"
        ),
        "",
    );
    repo.sh(&format!(
        "printf '#!/bin/bash\\n%s\\n' '{AGENT}' >../agent.sh"
    ));
    (0..files).for_each(|number| {
        repo.write(
            &format!("src/{}/{number}.txt", number / 50),
            format!("{number}\n"),
        )
    });
    repo.commit();
    repo.git("gc -q");
    // Git reads every file that is as new as its index, which would flatter us.
    let settle = |dir: &str| {
        std::thread::sleep(Duration::from_millis(1100));
        repo.sh(&format!("git -C {dir} status"));
    };
    settle(".");
    let per_round = || {
        let times: Vec<f64> = repo
            .take("times")
            .split(' ')
            .map(|time| time.parse().unwrap())
            .collect();
        assert_eq!(times.len(), ROUNDS + 1);
        (times[ROUNDS] - times[0]) * 1000.0 / ROUNDS as f64
    };
    let made = std::cell::Cell::new(0);
    let ours = || {
        made.set(made.get() + 1);
        repo.add_task(&format!("t{}", made.get()), serde_json::json!({}));
        repo.take("gates");
        repo.run(&format!("reconcile t{}", made.get())).exits(0);
        // The base fails here, so each command tries it again.
        assert_eq!(
            repo.take("gates").split(' ').count(),
            TREES,
            "one gate run for each tree"
        );
        per_round()
    };
    let by_shell = || {
        let round = format!(
            "TRELLIS_ROLE=check TRELLIS_ITERATION=$n ../agent.sh; git status; sh -c '{CHECK}'"
        );
        repo.sh(&format!("for n in $(seq 21); do {round}; done"));
        per_round()
    };
    let [ours, shell] = side_by_side(if files > 1000 { 3 } else { 15 }, [&ours, &by_shell]);
    guard(
        &format!("a repair round, {files} files"),
        ours / shell,
        if files > 1000 { 20.0 } else { 45.0 },
        &format!("{ours:.2} ms; the shell loop {shell:.2} ms"),
    );
    report(
        &format!("gate runs for each distinct tree, {files} files"),
        gate_runs(&repo) as f64 / TREES as f64,
        1.0,
        "",
    );
    if files > 1000 {
        settle("../trellis-worktrees/*/t1");
        settle(".");
        repo.run("verify").exits(0);
        repo.run("verify").exits(0).says("stored");
        let time = |args: &str| milliseconds(repo.trellis(args));
        let [git, reconcile, verify] = side_by_side(
            21,
            [
                &|| milliseconds(program(&repo, &["git", "status"])),
                &|| time("reconcile t1"),
                &|| time("verify"),
            ],
        );
        ratio(
            &format!("reconcile of a converged task, {files} files"),
            reconcile,
            git,
            1.5,
            "git status",
        );
        ratio(
            &format!("verify with stored results, {files} files"),
            verify,
            git,
            1.5,
            "git status",
        );
    }
}

/// Over the first task's whole life, with a second `reconcile` and a `verify` in its worktree.
fn gate_runs(repo: &Repo) -> usize {
    repo.take("gates");
    repo.sh("trellis reconcile t1 && cd ../trellis-worktrees/*/t1 && trellis verify");
    repo.run("logs t1").stdout.matches("gate test").count()
        + repo.take("gates").matches('x').count()
}

/// The rules of specs, on a change that grows as they do.
pub fn rules() {
    let [few, many] = [100, 1000].map(|specs| {
        let repo = Repo::new("verify: ['true']\nbaseline: off", "");
        for number in 0..specs {
            let spec = format!("---\nforbid: '\\bold_call_{number}\\('\n---\nRule {number}.\n");
            repo.write(&format!(".trellis/spec/many/{number}.md"), spec);
        }
        repo.commit();
        let lines =
            (0..5 * specs).map(|number| format!("result = new_call_{number}(first, second)\n"));
        repo.write("code", String::from_iter(lines));
        let [time] = side_by_side(5, [&|| milliseconds(repo.trellis("verify --base main"))]);
        time
    });
    ratio(
        "1,000 specs with rules on 5,000 lines",
        many,
        few,
        10.0,
        "a tenth of each",
    );
}

pub fn flood() {
    for (shape, print) in [
        ("lines", "yes a line of output | head -c 1000000000"),
        ("one line", "head -c 1000000000 /dev/zero | tr \"\\0\" x"),
    ] {
        let repo = Repo::new(
            &format!("gates: [{{name: test, run: '{print}'}}]"),
            &format!("implement) {print}; echo good >value;;"),
        );
        let work = format!("MiB while an agent and a gate print 1 GB, {shape}");
        match (shape, peak_mib(repo.trellis("reconcile greet"))) {
            ("lines", peak) => report(&work, peak, 30.0, ""),
            (_, peak) => guard(&work, peak, 50.0, ""),
        }
    }
}
