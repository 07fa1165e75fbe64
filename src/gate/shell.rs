//! What can be told about a gate's command without running it: its programs, and the project's scripts.

use std::path::{Path, PathBuf};

use crate::project::normalize;

/// Programs whose first operand is a script.
const INTERPRETERS: [&str; 18] = [
    "sh", "bash", "dash", "zsh", ".", "source", "python", "node", "deno", "bun", "tsx", "ts-node",
    "ruby", "perl", "php", "pwsh", "lua", "bats",
];
/// Words that stand before the program proper.
const PREFIXES: [&str; 22] = [
    "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac",
    "env", "exec", "time", "nice", "nohup", "timeout", "command", "npx", "xvfb-run",
];
const BUILT_INS: [&str; 19] = [
    ":", ".", "source", "[", "[[", "cd", "exit", "export", "set", "unset", "for", "case", "eval",
    "trap", "read", "umask", "ulimit", "wait", "shift",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// Programs that are looked up on `PATH`, or named by an absolute path.
    pub programs: Vec<String>,
    /// Files of the project that it runs, from the project's root.
    pub scripts: Vec<String>,
    /// The package scripts that it may run: the package's directory, and a word that may name one.
    pub package_scripts: Vec<(PathBuf, String)>,
}

impl Shape {
    pub fn of(command: &str) -> Self {
        Self::in_dir(command, Path::new(""))
    }

    /// For a command that starts in `dir`, from the project's root.
    pub fn in_dir(command: &str, dir: &Path) -> Self {
        let mut shape = Self::default();
        shape.read(command, &mut dir.to_owned(), 0);
        shape
    }

    pub fn missing_programs(&self) -> impl Iterator<Item = &String> {
        self.programs
            .iter()
            .filter(|program| which::which(program).is_err())
    }

    /// Whether a "not found" can be the machine's fault, rather than that of a script the task may have to write.
    pub fn relies_on_outside_program(&self) -> bool {
        self.scripts.is_empty() || self.missing_programs().next().is_some()
    }

    fn read(&mut self, command: &str, dir: &mut PathBuf, depth: usize) {
        for simple in simple_commands(command) {
            let words = shlex::split(&simple).unwrap_or_default();
            let is_preamble = |word: &str| {
                let is_duration =
                    word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains('/');
                PREFIXES.contains(&word)
                    || word.contains('=')
                    || word.starts_with(['-', '>', '<'])
                    || is_duration
            };
            let words: Vec<&str> = words
                .iter()
                .map(String::as_str)
                .skip_while(|word| is_preamble(word))
                .collect();
            let words = match &words[..] {
                [
                    runner @ ("uv" | "poetry" | "pipenv" | "bundle"),
                    "run" | "exec",
                    rest @ ..,
                ] => {
                    self.programs.push((*runner).to_owned());
                    self.read_operands(rest, dir, depth);
                    continue;
                }
                words => words,
            };
            match words {
                ["cd", target, ..] => dir.push(target),
                [program, ..] => {
                    let is_local = program.contains('/') && !program.starts_with(['/', '~']);
                    if !is_local && !BUILT_INS.contains(program) && !program.contains(['$', '~']) {
                        self.programs.push((*program).to_owned());
                    }
                    self.read_operands(words, dir, depth);
                }
                [] => {}
            }
        }
    }

    fn read_operands(&mut self, words: &[&str], dir: &Path, depth: usize) {
        let [program, arguments @ ..] = words else {
            return;
        };
        if program.contains('/') || program.ends_with(".py") {
            self.add_script(dir, program);
        }
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = if name.starts_with("python") {
            "python"
        } else {
            name
        };
        if matches!(name, "make" | "just" | "awk") {
            let file = arguments
                .windows(2)
                .find(|pair| matches!(pair[0], "-f" | "--file" | "--justfile"));
            file.iter().for_each(|pair| self.add_script(dir, pair[1]));
        }
        if matches!(name, "npm" | "pnpm" | "yarn" | "bun") {
            let elsewhere = arguments
                .windows(2)
                .find(|pair| matches!(pair[0], "--prefix" | "--dir" | "--cwd" | "-C"));
            let package = normalize(&dir.join(elsewhere.map_or("", |pair| pair[1])));
            self.package_scripts.extend(
                arguments
                    .iter()
                    .map(|word| (package.clone(), (*word).to_owned())),
            );
        }
        if !INTERPRETERS.contains(&name) {
            return;
        }
        let is_flag = |word: &str| word.starts_with('-') || matches!(word, "run" | "pipefail");
        let (flags, operands) =
            arguments.split_at(arguments.iter().take_while(|word| is_flag(word)).count());
        let Some(operand) = operands.first() else {
            return;
        };
        // A syntax check reads the file and does not run it.
        if flags
            .iter()
            .any(|flag| matches!(*flag, "-n" | "--check" | "-l"))
            || (name == "deno" && matches!(*operand, "lint" | "fmt" | "check"))
        {
            return;
        }
        if !name.ends_with("sh") {
            if !flags
                .iter()
                .any(|flag| matches!(*flag, "-c" | "-e" | "-m" | "-p" | "--eval"))
                && *operand != "test"
            {
                self.add_script(dir, operand);
            }
        } else if !flags
            .iter()
            .any(|flag| !flag.starts_with("--") && flag.contains('c'))
        {
            self.add_script(dir, operand);
        } else if depth < 4 {
            self.read(operand, &mut dir.to_owned(), depth + 1);
        }
    }

    fn add_script(&mut self, dir: &Path, script: &str) {
        let path = normalize(&dir.join(script.trim_start_matches("$PWD/")));
        if path.is_relative()
            && !path.starts_with("..")
            && !path.to_string_lossy().contains(['$', '~'])
        {
            self.scripts.push(path.to_string_lossy().into_owned());
        }
    }
}

/// Splits at the shell's operators, outside quotes.
fn simple_commands(command: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let (mut current, mut quote, mut previous) = (String::new(), None, ' ');
    for c in command.chars() {
        let escaped = previous == '\\' && quote != Some('\'');
        let redirects = c == '&' && matches!(previous, '>' | '<');
        match quote {
            _ if escaped => current.push(c),
            None if ";&|()`\n".contains(c) && !redirects => {
                commands.push(std::mem::take(&mut current))
            }
            _ => {
                quote = match quote {
                    None if matches!(c, '"' | '\'') => Some(c),
                    Some(open) if open == c => None,
                    unchanged => unchanged,
                };
                current.push(c);
            }
        }
        previous = if escaped { ' ' } else { c };
    }
    commands.push(current);
    commands
}

#[cfg(test)]
mod tests {
    use super::Shape;

    #[test]
    fn scripts_are_told_from_outside_programs() {
        for (command, programs, scripts) in [
            ("pnpm lint 2>&1 | tee out", &["pnpm", "tee"][..], &[][..]),
            ("CI=1 timeout 5m ./test.sh --all", &[], &["test.sh"]),
            (
                "cd web && bash -eu scripts/t.sh",
                &["bash"],
                &["web/scripts/t.sh"],
            ),
            (
                "sh -c 'python3 check.py; make -f ci.mk'",
                &["sh", "python3", "make"],
                &["check.py", "ci.mk"],
            ),
            (
                "python -m pytest && ! grep 'a; ./b' src",
                &["python", "grep"],
                &[],
            ),
            ("uv run python tools/check.py", &["uv"], &["tools/check.py"]),
            ("sh -n app.sh && node --check app.js", &["sh", "node"], &[]),
            ("/opt/lint ../x; ../outside.sh", &["/opt/lint"], &[]),
        ] {
            let shape = Shape::of(command);
            assert_eq!(shape.programs, programs, "{command}");
            assert_eq!(shape.scripts, scripts, "{command}");
        }
    }

    #[test]
    fn quoted_text_is_never_a_command_and_scripts_stay_inside_the_project() {
        let words = &[
            "sh ", "-c ", "./a.sh", "cd ", "..", "/", "'", "\"", "\\", "&&", ";", "|", "$(", ")",
            "2>&1",
        ];
        crate::property::check(crate::property::soup(words), |text| {
            assert!(
                Shape::of(&text)
                    .scripts
                    .iter()
                    .all(|script| !script.starts_with('/') && !script.starts_with("../"))
            );
            let shape = Shape::of(&format!("echo {} && ./b.sh", crate::text::quoted(&text)));
            assert_eq!(
                (shape.programs, shape.scripts),
                (vec!["echo".to_owned()], vec!["b.sh".to_owned()])
            );
        });
    }
}
