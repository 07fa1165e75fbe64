//! Finds the project's scripts among the words of one simple command.

use std::path::Path;

use super::Shape;
use super::syntax::UNKNOWN;
use crate::project::normalize;

/// Programs whose first operand is a script.
const INTERPRETERS: [&str; 18] = [
    "sh", "bash", "dash", "zsh", ".", "source", "python", "node", "deno", "bun", "tsx", "ts-node",
    "ruby", "perl", "php", "pwsh", "lua", "bats",
];

impl Shape {
    pub(super) fn read_operands(
        &mut self,
        words: &[&str],
        input: Option<&str>,
        dir: &Path,
        depth: usize,
    ) {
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
