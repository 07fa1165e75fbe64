//! Timing, memory, and the lines that report them.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::Repo;

pub fn milliseconds(mut command: Command) -> f64 {
    let started = Instant::now();
    assert!(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success(),
        "{command:?}"
    );
    started.elapsed().as_secs_f64() * 1000.0
}

/// The median of each measure, taken in turn so that all meet the same machine.
pub fn side_by_side<const N: usize>(samples: usize, measures: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let mut all = [(); N].map(|()| Vec::new());
    for _ in 0..samples {
        measures
            .iter()
            .zip(&mut all)
            .for_each(|(measure, values)| values.push(measure()));
    }
    all.map(|mut values| *values.select_nth_unstable_by(samples / 2, f64::total_cmp).1)
}

pub fn program(repo: &Repo, words: &[&str]) -> Command {
    let mut command = repo.command(words[0]);
    command.args(&words[1..]);
    command
}

pub fn peak_mib_of(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status
            .split("VmHWM:")
            .nth(1)?
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()?
            / 1024.0,
    )
}

/// The last high-water mark that the kernel showed while it ran.
pub fn peak_mib(mut command: Command) -> f64 {
    let (mut child, mut peak) = (
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
        0.0,
    );
    while child.try_wait().unwrap().is_none() {
        peak = peak_mib_of(child.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_micros(200));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    peak
}

pub fn report(work: &str, figure: f64, target: f64, detail: &str) {
    println!(
        "{work:<52} {figure:>7.3}  target {target:<5} {:<6} {detail}",
        if figure <= target { "met" } else { "MISSED" }
    );
}

/// For a figure that nobody could feel at its present size. `limit` is only there to show that it has grown.
pub fn guard(work: &str, figure: f64, limit: f64, detail: &str) {
    let verdict = if figure <= limit { "held" } else { "GROWN" };
    println!("{work:<52} {figure:>7.3}  guard  {limit:<5} {verdict:<6} {detail}");
}

pub fn ratio(work: &str, ours: f64, theirs: f64, target: f64, yardstick: &str) {
    report(
        work,
        ours / theirs,
        target,
        &format!("{ours:.2} ms; {yardstick} {theirs:.2} ms"),
    );
}
