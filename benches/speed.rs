//! `cargo bench`: what hooks add to a turn, and what an idle watcher costs. Linux only; `docs/speed.md` has the method.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use support::*;

const SAMPLES: usize = 200;
const IDLE: Duration = Duration::from_secs(20);

fn main() {
    hooks();
    [1000, 10_000].into_iter().for_each(idle_watcher);
}

/// The median milliseconds of each command, run in turn so that all meet the same machine.
fn side_by_side<const N: usize>(commands: [&dyn Fn() -> Command; N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..SAMPLES {
        for (command, times) in commands.iter().zip(&mut times) {
            let (mut command, started) = (command(), Instant::now());
            assert!(command.stdout(Stdio::null()).status().unwrap().success());
            times.push(started.elapsed());
        }
    }
    times.map(|mut times| times.select_nth_unstable(SAMPLES / 2).1.as_secs_f64() * 1000.0)
}

fn hooks() {
    let repo = Repo::new(GATE, "");
    repo.sh("trellis init -u ana --claude && TRELLIS_CONTEXT_ID=claude_s trellis task start greet");
    repo.write(".trellis/spec/style.md", "A line of the style guide.\n".repeat(455));
    repo.write_task("implement.jsonl", r#"{"file": ".trellis/spec/style.md"}"#);
    let payload =
        json!({"session_id": "s", "prompt": "hi", "tool_input": {"subagent_type": "implement", "prompt": "go"}});
    repo.write("../payload", payload.to_string());
    has(&repo.sh("trellis hook user-prompt <../payload"), "in_progress");
    has(&repo.sh("trellis hook pre-tool <../payload"), "style guide");
    let hook = |event: &str| {
        let mut command = repo.trellis(&format!("hook {event}"));
        command.stdin(std::fs::File::open(repo.out.join("payload")).unwrap());
        command
    };
    let interpreter = repo.sh("python3 -c 'import sys; print(sys.executable)'");
    let python = || {
        let mut command = repo.command(&interpreter);
        command.args(["-c", "pass"]);
        command
    };
    let [python, prompt, tool] = side_by_side([&python, &|| hook("user-prompt"), &|| hook("pre-tool")]);
    for (name, time) in [("hook user-prompt", prompt), ("hook pre-tool, 12 KB", tool)] {
        println!("{name}: {time:.2} ms, {:.2} of python3 -c pass ({python:.2} ms)", time / python);
    }
}

fn idle_watcher(tasks: usize) {
    // A resync falls into the measured time, fifteen times as often as by default.
    let repo = Repo::new(&format!("{GATE}watch: {{resync: {}s}}", IDLE.as_secs()), WORKS);
    (1..tasks).for_each(|number| repo.add_task(&format!("t{number:05}"), json!({})));
    let watcher = repo.spawn("watch");
    eventually("the first survey", || repo.noted("stdout").matches("left alone").count() == tasks);
    let of_process = |name: &str| format!("/proc/{}/{name}", watcher.0.id());
    let busy_nanoseconds = || {
        repo.sh(&format!("cat {} | awk '{{s += $1}} END {{printf \"%.0f\", s}}'", of_process("task/*/schedstat")))
            .parse::<f64>()
            .unwrap()
    };
    let before = busy_nanoseconds();
    std::thread::sleep(IDLE / 2);
    let between_resyncs = busy_nanoseconds() - before;
    std::thread::sleep(IDLE / 2 + Duration::from_secs(2));
    let resync = busy_nanoseconds() - before - between_resyncs;
    let share = (between_resyncs / (IDLE / 2).as_secs_f64() + resync / 300.0) / 1e7;
    let memory: f64 = repo.sh(&format!("awk '/VmHWM/ {{print $2 / 1024}}' {}", of_process("status"))).parse().unwrap();
    let watches = repo.sh(&format!("cat {} | grep -c '^inotify'", of_process("fdinfo/*")));

    let (log, started) = (repo.out.join("stdout"), Instant::now());
    let length = log.metadata().unwrap().len();
    repo.add_task("t00500", json!({"status": "rejected"}));
    eventually("the change to be noticed", || log.metadata().unwrap().len() > length);
    println!(
        "watch, {tasks} idle tasks: {share:.4}% of a core (a resync takes {:.1} ms), {memory:.1} MiB, {watches} inotify watches, a change handled after {} ms",
        resync / 1e6,
        started.elapsed().as_millis()
    );
}
