//! What can be told about a gate's command without running it: its programs, and the project's scripts.
//!
//! What cannot be read is never guessed. The `Shape` is then marked incomplete, so that nobody takes its list of
//! scripts for the whole.

mod syntax;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::project::normalize;
use syntax::UNKNOWN;
pub use syntax::with_prefix;

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 10] = [
    "env", "exec", "time", "nice", "nohup", "timeout", "command", "npx", "xvfb-run", "xargs",
];
const BUILT_INS: [&str; 14] = [
    ":", ".", "source", "[", "exit", "export", "set", "unset", "trap", "read", "umask", "ulimit",
    "wait", "shift",
];
/// How many times a command may start another shell with a command in it.
const DEEPEST_SHELL: usize = 4;
const KEPT_SHAPES: usize = 500;

/// What a shell command runs, as far as its text says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shape {
    /// Programs that are looked up on `PATH`, or named by an absolute path.
    pub programs: Vec<String>,
    /// Each simple command in it, without wrappers such as `env` or `uv run`.
    pub commands: Vec<Vec<String>>,
    /// Files of the project that it runs, from the project's root.
    pub scripts: Vec<String>,
    /// The package scripts that it may run: the package's directory, and a word that may name one.
    pub package_scripts: Vec<(PathBuf, String)>,
    /// It may run scripts that are not listed, since a part of it cannot be read.
    pub is_incomplete: bool,
}

/// `command`, in which each simple command that `is_unwanted` does nothing and succeeds. That is asked without wrappers.
pub fn without(command: &str, is_unwanted: impl Fn(&[String]) -> bool) -> String {
    let mut edited = command.to_owned();
    let mut calls = syntax::calls(command, Path::new("")).unwrap_or_default();
    calls.sort_by_key(|call| std::cmp::Reverse(call.start));
    for call in calls {
        let words = Vec::from_iter(call.words.iter().map(String::as_str));
        let own = &call.words[words.len() - Shape::default().note_program(&words).len()..];
        // A call inside `$(…)` has its place in another text, and others use what it prints.
        if let Some((at, _)) = call
            .start
            .and_then(|start| command.char_indices().nth(start))
            && words
                .first()
                .is_some_and(|program| command[at..].starts_with(program))
            && is_unwanted(own)
        {
            edited.insert_str(at, "true ");
        }
    }
    edited
}

impl Shape {
    pub fn of(command: &str) -> Self {
        // Each turn asks about the same few commands many times.
        static KNOWN: Mutex<BTreeMap<String, Shape>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() > KEPT_SHAPES {
            known.clear();
        }
        let shape = known.entry(command.to_owned());
        shape
            .or_insert_with(|| Self::in_dir(command, Path::new("")))
            .clone()
    }

    /// For a command that starts in `dir`, from the project's root.
    pub fn in_dir(command: &str, dir: &Path) -> Self {
        let mut shape = Self::default();
        shape.read(command, dir, 0);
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

    fn read(&mut self, command: &str, dir: &Path, depth: usize) {
        let calls = (depth <= DEEPEST_SHELL).then(|| syntax::calls(command, dir));
        let Some(calls) = calls.flatten() else {
            self.is_incomplete = true;
            return;
        };
        for call in calls {
            let words: Vec<&str> = call.words.iter().map(String::as_str).collect();
            let words = self.note_program(&words);
            self.commands
                .push(words.iter().map(|word| (*word).to_owned()).collect());
            for dir in &call.dirs {
                self.read_operands(words, call.input.as_deref(), dir, depth);
            }
        }
    }

    /// Notes the program that `words` need, and returns the command that it is to run in the end.
    fn note_program<'a>(&mut self, words: &'a [&'a str]) -> &'a [&'a str] {
        let is_preamble = |word: &str| {
            let is_duration = word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains('/');
            WRAPPERS.contains(&word) || word.contains('=') || word.starts_with('-') || is_duration
        };
        let without_preamble = |words: &'a [&'a str]| {
            &words[words.iter().take_while(|word| is_preamble(word)).count()..]
        };
        match without_preamble(words) {
            [
                runner @ ("uv" | "poetry" | "pipenv" | "bundle"),
                "run" | "exec",
                rest @ ..,
            ] => {
                self.programs.push((*runner).to_owned());
                without_preamble(rest)
            }
            words @ [program, ..] => {
                let is_local = program.contains('/') && !program.starts_with(['/', '~']);
                let is_built_in = BUILT_INS.contains(program) || *program == "eval";
                if !is_local && !is_built_in && !program.contains([UNKNOWN, '~']) {
                    self.programs.push((*program).to_owned());
                }
                words
            }
            [] => &[],
        }
    }
}

/// Programs whose first operand is a script.
const INTERPRETERS: [&str; 18] = [
    "sh", "bash", "dash", "zsh", ".", "source", "python", "node", "deno", "bun", "tsx", "ts-node",
    "ruby", "perl", "php", "pwsh", "lua", "bats",
];

impl Shape {
    fn read_operands(&mut self, words: &[&str], input: Option<&str>, dir: &Path, depth: usize) {
        let [program, arguments @ ..] = words else {
            return;
        };
        if program.contains(['/', UNKNOWN]) || program.ends_with(".py") {
            self.add_script(dir, program);
        }
        let value_of = |flags: &[&str]| {
            arguments
                .windows(2)
                .find(|pair| flags.contains(&pair[0]))
                .map(|pair| pair[1])
        };
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = if name.starts_with("python") {
            "python"
        } else {
            name
        };
        match name {
            "make" | "just" | "awk" => {
                if let Some(file) = value_of(&["-f", "--file", "--justfile"]) {
                    self.add_script(dir, file);
                }
            }
            "npm" | "pnpm" | "yarn" | "bun" => {
                let package = normalize(
                    &dir.join(value_of(&["--prefix", "--dir", "--cwd", "-C"]).unwrap_or("")),
                );
                self.package_scripts.extend(
                    arguments
                        .iter()
                        .map(|word| (package.clone(), (*word).to_owned())),
                );
            }
            "eval" => self.read(&arguments.join(" "), dir, depth + 1),
            "find" => self.is_incomplete |= value_of(&["-exec", "-execdir"]).is_some(),
            _ => {}
        }
        if INTERPRETERS.contains(&name) {
            self.read_interpreter(name, arguments, input, dir, depth);
        }
    }

    fn read_interpreter(
        &mut self,
        name: &str,
        arguments: &[&str],
        input: Option<&str>,
        dir: &Path,
        depth: usize,
    ) {
        let is_flag = |word: &str| word.starts_with('-') || matches!(word, "run" | "pipefail");
        let (flags, operands) =
            arguments.split_at(arguments.iter().take_while(|word| is_flag(word)).count());
        let has = |wanted: &[&str]| flags.iter().any(|flag| wanted.contains(flag));
        let is_shell = name.ends_with("sh");
        let Some(operand) = operands.first().copied().or(input) else {
            // It reads its script from a pipe.
            self.is_incomplete |= is_shell;
            return;
        };
        // A syntax check reads the file and does not run it.
        if has(&["-n", "--check", "-l"])
            || (name == "deno" && matches!(operand, "lint" | "fmt" | "check"))
        {
            return;
        }
        if is_shell
            && flags
                .iter()
                .any(|flag| !flag.starts_with("--") && flag.contains('c'))
        {
            self.read(operand, dir, depth + 1);
        } else if is_shell || !(has(&["-c", "-e", "-m", "-p", "--eval"]) || operand == "test") {
            self.add_script(dir, operand);
        }
    }

    fn add_script(&mut self, dir: &Path, script: &str) {
        let written = dir.join(script);
        let path = normalize(&written);
        if written.to_string_lossy().contains(UNKNOWN) {
            self.is_incomplete = true;
        } else if path.is_relative() && !path.starts_with("..") && !script.starts_with('~') {
            self.scripts.push(path.to_string_lossy().into_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Shape;

    #[test]
    fn only_real_assignments_get_a_prefix() {
        for marked in [
            "P=@src pytest",
            "echo 你好 && A=1 P=@'a b' pytest; P=@$HOME/x pytest",
            "export P=@src\nenv A=1 P=@\"lib\" pytest",
            "P=src:$P pytest; P= pytest; P=$OTHER pytest; PP=src pytest",
            "grep P=src file; echo 'P=src' $(P=src pytest)",
            "P=src pytest 'unfinished",
        ] {
            assert_eq!(
                super::with_prefix(&marked.replace('@', ""), "P", "@"),
                marked
            );
        }
    }

    #[test]
    fn scripts_are_told_from_outside_programs() {
        for (command, programs, scripts) in [
            ("pnpm lint 2>&1 | tee out", "pnpm tee", ""),
            ("CI=1 timeout 5m ./test.sh --all", "", "test.sh"),
            (
                "cd web && bash -eu scripts/t.sh",
                "bash",
                "web/scripts/t.sh",
            ),
            (
                "sh -c 'python3 check.py; make -f ci.mk'",
                "sh python3 make",
                "check.py ci.mk",
            ),
            ("python -m pytest && ! grep 'a; ./b' src", "python grep", ""),
            (
                "uv run --frozen python tools/check.py",
                "uv",
                "tools/check.py",
            ),
            ("sh -n app.sh && node --check app.js", "sh node", ""),
            ("/opt/lint ../x; ../outside.sh", "/opt/lint", ""),
            ("(cd web && true) && ./all.sh", "true", "all.sh"),
            (
                "if [ -d web ]; then cd web; fi; ./t.sh",
                "",
                "t.sh web/t.sh",
            ),
            ("cd web | cat; ./t.sh # ./no.sh", "cat", "t.sh"),
            ("S=ci/t.sh; sh \"$S\" && $PWD/u.sh", "sh", "ci/t.sh u.sh"),
            ("test \"$(./t.sh)\" = ok; sh <u.sh", "test sh", "t.sh u.sh"),
            ("run() { ./t.sh; }; run; eval './u.sh -q'", "", "t.sh u.sh"),
            ("case $X in a) ./t.sh;; esac", "", "t.sh"),
        ] {
            let shape = Shape::of(command);
            assert_eq!(shape.programs.join(" "), programs, "{command}");
            assert_eq!(shape.scripts.join(" "), scripts, "{command}");
            assert!(!shape.is_incomplete, "{command}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_said_to_be_incomplete() {
        let nested = format!("{}x{}", "$(".repeat(5000), ")".repeat(5000));
        for command in [
            "for t in ci/*.sh; do sh $t; done",
            "cd \"$DIR\" && ./t.sh",
            "$RUNNER",
            "cat t.sh | sh",
            "ls ci/* | xargs -n1 sh",
            "echo 'open",
            "sh <<END\n./t.sh\nEND",
            &nested,
        ] {
            assert!(Shape::of(command).is_incomplete, "{command}");
        }
    }

    #[test]
    fn quoted_text_is_never_a_command_and_scripts_stay_inside_the_project() {
        let words = &[
            "sh ",
            "-c ",
            "./a.sh",
            "cd ",
            "..",
            "/",
            "'",
            "\"",
            "\\",
            "&&",
            ";",
            "|",
            "$(",
            "${",
            ")",
            "<",
            "2>&1",
            "`",
            "$((",
            "{",
            "}",
            "[",
            "#",
            "$'",
            "\n",
            "~",
            "9999999999999999999999",
            ">",
        ];
        crate::property::check(crate::property::soup(words), |text| {
            let is_inside =
                |script: &String| !script.starts_with('/') && !script.starts_with("../");
            assert!(Shape::of(&text).scripts.iter().all(is_inside));
            let shape = Shape::of(&format!("echo {} && ./b.sh", crate::text::quoted(&text)));
            if !shape.is_incomplete {
                assert_eq!(shape.programs, ["echo"]);
                assert_eq!(shape.scripts, ["b.sh"]);
            }
        });
    }
}
