//! What can be told of a gate's command before it runs.

use std::path::Path;

use crate::files;
use crate::gate::shell::Shape;

const MOST_BYTES: u64 = 256 << 10;
/// Programs that run commands from a file, and that file's names.
const WRAPPERS: [(&[&str], &[&str]); 4] = [
    (&["make", "gmake"], &["GNUmakefile", "makefile", "Makefile"]),
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["task"], &["Taskfile.yml", "Taskfile.yaml"]),
];

/// The command's text, followed by that of the scripts and wrappers' files that it names.
pub struct Command(String);

impl Command {
    pub fn of(run: &str, dir: &Path) -> Self {
        let mut names = Shape::of(run).scripts;
        for (programs, files) in WRAPPERS {
            if words(run).any(|word| programs.contains(&word)) {
                names.extend(files.iter().map(|name| (*name).to_owned()));
            }
        }
        let mut text = run.to_owned();
        let paths = names.iter().map(|name| dir.join(name));
        for path in paths.filter(|path| path.is_file()) {
            let start = files::read_start(&path, MOST_BYTES).unwrap_or_default();
            text.push('\n');
            text.push_str(&String::from_utf8_lossy(&start));
        }
        Self(text)
    }

    pub fn contains(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    /// Whether one line has all of `wanted`, in any letter case, as `$(CARGO) test` has `cargo` and `test`.
    pub fn has_words(&self, wanted: &[&str]) -> bool {
        let has = |line: &str, one: &str| words(line).any(|word| word.eq_ignore_ascii_case(one));
        let mut lines = self.0.lines();
        lines.any(|line| wanted.iter().all(|one| has(line, one)))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}
