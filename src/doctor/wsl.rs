//! What goes wrong under the Windows Subsystem for Linux, where Windows's own disks and programs are within reach.

use std::path::{Path, PathBuf};

use super::check::{Check, check, fine, warning};
use crate::git::Git;

/// These are looked for on `PATH`, to which WSL adds that of Windows.
const PROGRAMS: [&str; 9] = [
    "git", "node", "npm", "pnpm", "yarn", "claude", "codex", "gemini", "opencode",
];

/// Nothing, on any other system.
pub fn examine(git: &Git) -> Vec<Check> {
    if std::env::var_os("WSL_DISTRO_NAME").is_none() {
        return Vec::new();
    }
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let programs = Vec::from_iter(PROGRAMS.iter().filter_map(|name| which::which(name).ok()));
    let line_ends = git.query(&["config", "core.autocrlf"]).ok().flatten();
    let converts_line_ends = line_ends.as_deref() == Some("true");
    let traps = traps(&kernel, &git.top, &programs, converts_line_ends);
    if traps.is_empty() {
        let words = "the repository and the programs are Linux's own";
        return vec![check("wsl", fine(words))];
    }
    Vec::from_iter(traps.iter().map(|trap| check("wsl", warning(trap))))
}

/// A sentence for each, with its remedy.
fn traps(kernel: &str, top: &Path, programs: &[PathBuf], converts_line_ends: bool) -> Vec<String> {
    let is_of_windows = |path: &Path| {
        path.strip_prefix("/mnt")
            .is_ok_and(|rest| rest.iter().next().is_some_and(|drive| drive.len() == 1))
    };
    let mut traps = Vec::new();
    // The kernel of WSL 2 has the name in lower case.
    if kernel.contains("Microsoft") {
        traps.push(
            "this is WSL 1, which has no sandbox; run `wsl --set-version NAME 2` in Windows"
                .to_owned(),
        );
    }
    if is_of_windows(top) {
        traps.push("the repository is on a drive of Windows, where git is slow and `watch` hears of no edit; clone it below your Linux home".to_owned());
    }
    for program in programs.iter().filter(|program| is_of_windows(program)) {
        traps.push(format!(
            "{} is a program of Windows, which cannot start in the sandbox; install it in Linux",
            program.display()
        ));
    }
    if converts_line_ends {
        traps.push("`core.autocrlf` gives scripts line ends with which they do not start; set it to `input`".to_owned());
    }
    traps
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_trap_is_named() {
        let second = "5.15.167.4-microsoft-standard-WSL2";
        for (kernel, top, program, converts, expected) in [
            (second, "/home/ana/app", "/usr/bin/npm", false, ""),
            (second, "/mnt/data/app", "/mnt/wsl/npm", false, ""),
            (
                "4.4.0-19041-Microsoft",
                "/home/ana/app",
                "/usr/bin/npm",
                false,
                "WSL 1",
            ),
            (
                second,
                "/mnt/c/Users/ana/app",
                "/usr/bin/npm",
                false,
                "on a drive of Windows",
            ),
            (
                second,
                "/home/ana/app",
                "/mnt/c/Program Files/nodejs/npm",
                false,
                "npm is a program of Windows",
            ),
            (
                second,
                "/home/ana/app",
                "/usr/bin/npm",
                true,
                "core.autocrlf",
            ),
        ] {
            let traps = super::traps(kernel, top.as_ref(), &[program.into()], converts);
            assert_eq!(traps.len(), usize::from(!expected.is_empty()), "{traps:?}");
            assert!(traps.concat().contains(expected), "{traps:?}");
        }
    }
}
