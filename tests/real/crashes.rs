//! The real binary under SIGKILL at random moments, and on a disk that fills up.

use std::os::unix::process::CommandExt;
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
                .stdout(std::process::Stdio::null())
                .stderr(std::process::Stdio::null())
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
