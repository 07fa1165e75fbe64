//! The real binary under SIGKILL at random moments, and on a disk that fills up.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::*;

const KILLS: usize = 200;

/// Every run notes any earlier agent, or child of one, that is still alive.
fn project() -> Repo {
    let guard = r#"for pid in $(cat $OUT/pids); do grep -qs "^State:.[^Z]" /proc/$pid/status && grep -qs "OUT=$OUT" /proc/$pid/environ && echo $pid >>$OUT/overlaps; done
        setsid sleep 600 & echo $$ $! >>$OUT/pids; sleep 0.02"#;
    let arms = format!(
        "*) {guard}; case $TRELLIS_ROLE in implement) echo x >new;; finish) echo y >notes;; *) echo good >value;; esac;;"
    );
    let repo = Repo::new(
        "gates: [{run: 'echo $$ >by-product; grep good value'}]\nlimits: {iterations: 20}\npost_create: [touch installed]",
        &arms,
    );
    repo.write("../pids", "");
    repo
}

/// All that should be the same after a broken run as after an unbroken one.
fn end_state(repo: &Repo) -> [String; 6] {
    [
        repo.git(&format!("diff main {BRANCH}")),
        repo.commits().to_string(),
        repo.sh("find .git -name '*.lock' ! -name trellis.lock; ls .git/worktrees; git fsck --no-dangling 2>&1"),
        repo.git("status --short --untracked-files=no"),
        repo.task_json()["status"].to_string(),
        repo.noted("overlaps"),
    ]
}

#[test]
#[ignore = "takes minutes, and needs Linux"]
fn killed_at_any_moment_it_ends_as_an_unbroken_run_does() {
    let unbroken = |_| {
        let (reference, started) = (project(), Instant::now());
        reference.reconcile().exits(0);
        (started.elapsed(), end_state(&reference))
    };
    // The quickest of several, since a span measured on a busy machine would put most kills after the end.
    let (span, expected) = (0..5).map(unbroken).min().unwrap();
    let (mut rng, mut kills) = (fastrand::Rng::with_seed(1), 0);
    while kills < KILLS {
        let repo = project();
        for _ in 0..3 {
            let mut command = repo.trellis("reconcile greet");
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0);
            let mut run = Background(command.spawn().unwrap());
            std::thread::sleep(span.min(Duration::from_secs(2)).mul_f64(rng.f64() * 0.7));
            // Half of the time the whole group, which takes git down in the middle of its work too.
            repo.try_sh(&format!(
                "kill -s KILL -- {}{}",
                if rng.bool() { "-" } else { "" },
                run.0.id()
            ));
            match run.wait() {
                -1 => kills += 1,
                code => assert_eq!(code, 0, "{}", repo.run("status greet").all()),
            }
        }
        repo.reconcile().exits(0);
        assert_eq!(
            end_state(&repo),
            expected,
            "{}",
            repo.run("logs greet").all()
        );
    }
}

#[test]
#[ignore = "needs `unshare` to mount a small file system"]
fn a_full_disk_is_named_and_loses_nothing() {
    for role in ["implement", "check", "finish"] {
        let fill = format!(
            "[ $TRELLIS_ROLE = {role} ] && mkdir $OUT/once && cat /dev/zero >$OUT/disk/filler"
        );
        let repo = Repo::new(
            GATE,
            &format!("*) echo good >value; echo $TRELLIS_ROLE >$TRELLIS_ROLE; {fill}; true;;"),
        );
        let script = format!(
            "mkdir ../disk && mount -t tmpfs -o size=4m none ../disk && cp -a . ../disk/repo && cd ../disk/repo
             trellis reconcile greet; echo first: $?; rm ../filler; trellis reconcile greet && git diff --name-only main {BRANCH}"
        );
        repo.write("../scenario", script);
        let ran = repo
            .try_sh("unshare -rm sh ../scenario")
            .exits(0)
            .says("No space left")
            .says("first: 4");
        ran.says("check\nfinish\nimplement\nvalue");
    }
}

#[test]
#[ignore = "takes minutes, and needs Linux"]
fn killed_at_any_moment_two_clones_land_each_task_once() {
    const TASKS: [&str; 4] = ["a", "renames", "uses", "z"];
    let mut rng = fastrand::Rng::with_seed(2);
    for round in 0..8 {
        let repo = Repo::uncommitted(
            "quick: true\nland: {method: squash}\nwatch: {lease: 1s}\nlimits: {iterations: 20}\nverify: ['[ ! -e uses ] || [ -e $(cat uses) ]']",
            "implement) echo old >$TRELLIS_TASK; [ $TRELLIS_TASK != renames ] || mv old new;; *) echo new >uses;;",
        );
        repo.write("old", "");
        for task in TASKS {
            repo.add_task(task, serde_json::json!({"title": task}));
        }
        repo.commit();
        repo.add_origin();
        repo.git("clone -q ../origin.git ../other");
        let clones = &["../repo", "../other"][..1 + round % 2];
        for (clone, task) in clones.iter().flat_map(|it| TASKS.map(|task| (it, task))) {
            repo.run(&format!("-C {clone} reconcile {task}")).exits(0);
        }
        let started = Instant::now();
        repo.run("reconcile a").exits(0);
        let span = started.elapsed() * 20;
        for _ in 0..4 {
            let runs: Vec<Background> = clones
                .iter()
                .map(|clone| {
                    let mut command = repo.trellis(&format!("-C {clone} land --all"));
                    command
                        .stdout(Stdio::null())
                        .stderr(Stdio::null())
                        .process_group(0);
                    Background(command.spawn().unwrap())
                })
                .collect();
            std::thread::sleep(span.min(Duration::from_secs(2)).mul_f64(rng.f64()));
            for mut run in runs {
                let group = if rng.bool() { "-" } else { "" };
                repo.try_sh(&format!("kill -s KILL -- {group}{}", run.0.id()));
                run.wait();
            }
            // A real remote is another machine, whose git is not killed with ours.
            repo.sh("find ../origin.git -name '*.lock' -delete");
        }
        let mut said = String::new();
        for clone in clones {
            let is_done = (0..10).any(|_| {
                let ran = repo.run(&format!("-C {clone} land --all"));
                said += &ran.all();
                if ran.code != 0 {
                    // Git names a lock that it has left in the user's own repository, and says to remove it.
                    if ran.all().contains(".lock'") {
                        repo.sh(&format!(
                            "cd {clone}/.git; rm -f *.lock refs/heads/main.lock"
                        ));
                    } else {
                        has(&ran.stdout, "Not landed: ");
                    }
                    std::thread::sleep(Duration::from_millis(500));
                }
                ran.code == 0
            });
            assert!(is_done, "{said}");
        }
        let subjects = repo.git("-C ../origin.git log --format=%s main");
        for task in TASKS {
            let count = subjects
                .lines()
                .filter(|it| it.ends_with(&format!(": {task}")))
                .count();
            assert_eq!(count, 1, "{task} in round {round}:\n{subjects}\n{said}");
        }
        assert_eq!(repo.git("-C ../origin.git show main:uses"), "new");
        assert_eq!(
            repo.git("status --short --untracked-files=no -- . ':!.trellis'"),
            ""
        );
    }
}
