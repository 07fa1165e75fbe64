//! Reads what Make, just, tox and nox would run, without running them. A gate then calls the checker itself, so that
//! none of the four has to be installed. Whatever they would have to compute stays as it is, and is not taken.

use std::collections::BTreeMap;

use regex_lite::Captures;

use super::proposal::command;
use super::root::{Root, entries, ini_list, items, texts};

/// An environment of tox or a session of nox with one of these words in its name checks the code.
const CHECKS: [&str; 11] = [
    "lint",
    "linting",
    "style",
    "typing",
    "type",
    "types",
    "typecheck",
    "mypy",
    "flake8",
    "ruff",
    "check",
];

#[derive(Default)]
pub struct Recipe {
    /// Each is run by a shell of its own.
    pub lines: Vec<String>,
    /// What is installed for them, as lines of a requirements file, or `--group NAME`.
    pub installs: Vec<String>,
}

crate::text::patterns! {
    /// In a file of Make or just: a line that sets a variable.
    SETTING = r#"^(?:export +)?([\w-]+)\s*[:?]?=\s*["']?(.*?)["']?\s*$"#;
    /// The first line of a rule, with what it depends on.
    RULE = r"^@?([\w.-]+)(?: [^:]*)?:(?:\s+([^#]*)|$)";
    /// The use of a variable.
    REFERENCE = r"\$[({](\w+)[)}]|\{\{ *([\w-]+) *\}\}";
    /// In a command of tox: the place of its arguments, with their default.
    ARGUMENTS = r"\{posargs:?([^{}]*)\}";
    /// In a session of nox: a command, or what it installs.
    CALL = r#"session\.(run|install)\(((?:\s*(?:"[^"]*"|'[^']*'),?)+)\s*(?:\*session\.posargs,?\s*)?\)"#;
}

/// What a call of `make` or `just` in `folder` runs.
pub fn of_targets(root: &Root, folder: &str, words: &[&str]) -> Recipe {
    let (names, program, rest) = match words {
        [program @ "make", rest @ ..] => (["GNUmakefile", "makefile", "Makefile"], program, rest),
        [program @ "just", rest @ ..] => (["justfile", "Justfile", ".justfile"], program, rest),
        _ => return Recipe::default(),
    };
    let text = names
        .iter()
        .map(|name| root.read(&format!("./{folder}/{name}")))
        .find(|text| !text.is_empty());
    let targets = Vec::from_iter(rest.iter().copied().filter(|word| !word.starts_with('-')));
    Recipe {
        lines: rules(&text.unwrap_or_default(), program, &targets),
        installs: Vec::new(),
    }
}

/// The lines of the `targets`, each after a call for what it depends on.
fn rules(text: &str, program: &str, targets: &[&str]) -> Vec<String> {
    let (Some(setting), Some(rule), Some(reference)) = (&*SETTING, &*RULE, &*REFERENCE) else {
        return Vec::new();
    };
    let text = text.replace("\\\n", " ");
    let mut variables = BTreeMap::from([("MAKE".to_owned(), "make".to_owned())]);
    let filled = |line: &str, variables: &BTreeMap<String, String>| {
        let value = |found: &Captures| {
            let name = found
                .get(1)
                .or(found.get(2))
                .map_or("", |name| name.as_str());
            variables
                .get(name)
                .cloned()
                .unwrap_or_else(|| found[0].to_owned())
        };
        crate::text::head(&reference.replace_all(line, value), 2000).to_owned()
    };
    for found in text.lines().filter_map(|line| setting.captures(line)) {
        variables.insert(found[1].to_owned(), filled(&found[2], &variables));
    }
    let (mut lines, mut is_wanted) = (Vec::new(), false);
    for line in text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    {
        if !line.starts_with([' ', '\t']) {
            let found = rule
                .captures(line)
                .filter(|found| targets.contains(&&found[1]));
            is_wanted = found.is_some();
            if let Some(needs) = found.and_then(|found| found.get(2)) {
                lines.push(format!("{program} {}", filled(needs.as_str(), &variables)));
            }
        } else if let Some(line) = Some(line.trim().trim_start_matches(['@', '+']))
            .filter(|line| is_wanted && !line.starts_with('-'))
        {
            lines.push(filled(line, &variables));
        }
    }
    lines
}

/// If `line` calls tox or nox in `folder`, the checks that it has.
pub fn of_environments(root: &Root, folder: &str, line: &str) -> Recipe {
    let calls = |program| line.split_whitespace().any(|word| word == program);
    let root = &Root(&root.0.join(folder));
    let mut recipe = Recipe::default();
    if calls("tox") {
        tox(root, &mut recipe);
    } else if calls("nox") {
        nox(&root.read("noxfile.py"), &mut recipe);
    }
    recipe
}

fn is_check(name: &str) -> bool {
    name.split(['-', '_']).any(|word| CHECKS.contains(&word))
}

/// Whether a line of tox has no conditions and no substitutions, which only tox can resolve.
pub fn is_plain_to_tox(line: &str) -> bool {
    !line.contains(": ") && !line.contains('{')
}

fn tox(root: &Root, recipe: &mut Recipe) {
    let Some(arguments) = &*ARGUMENTS else { return };
    let mut add = |commands: Vec<String>, needs: Vec<&str>, groups: Vec<&str>| {
        for line in &commands {
            recipe
                .lines
                .push(arguments.replace_all(line, "$1").into_owned());
        }
        let needs = needs.into_iter().filter(|line| is_plain_to_tox(line));
        let groups = groups.iter().map(|group| format!("--group {group}"));
        recipe
            .installs
            .extend(needs.map(str::to_owned).chain(groups));
    };
    let ini = root.read("tox.ini").replace("\\\n", " ");
    for section in ini.lines().map(str::trim_end) {
        if section
            .strip_prefix("[testenv:")
            .and_then(|rest| rest.strip_suffix(']'))
            .is_some_and(is_check)
        {
            let list = |key| ini_list(&ini, section, key);
            add(
                list("commands").into_iter().map(str::to_owned).collect(),
                list("deps"),
                list("dependency_groups"),
            );
        }
    }
    let tables = [
        root.toml("tox.toml"),
        root.toml("pyproject.toml")["tool"]["tox"].clone(),
    ];
    for (_, table) in tables
        .iter()
        .flat_map(|table| entries(&table["env"]))
        .filter(|(name, _)| is_check(name))
    {
        let commands = items(&table["commands"]);
        add(
            commands.map(|words| command(&texts(words))).collect(),
            texts(&table["deps"]),
            texts(&table["dependency_groups"]),
        );
    }
}

/// Only a call whose arguments are all written out is taken.
fn nox(source: &str, recipe: &mut Recipe) {
    for session in source
        .split("\ndef ")
        .skip(1)
        .filter(|session| session.split('(').next().is_some_and(is_check))
    {
        for call in CALL.iter().flat_map(|call| call.captures_iter(session)) {
            let words = Vec::from_iter(call[2].split(['"', '\'']).skip(1).step_by(2));
            match (&call[1], &words[..]) {
                ("run", _) => recipe.lines.push(command(&words)),
                (_, ["-r", file]) => recipe.installs.push(format!("-r {file}")),
                _ => recipe
                    .installs
                    .extend(words.iter().map(|word| (*word).to_owned())),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_target_gives_its_lines_with_their_variables_filled_in() {
        let make = "RUN ?= uv run\nSRC := src\n.PHONY: lint\nlint: types ## Check\n\t@$(RUN) ruff check \\\n\t  ${SRC}\n\t-optional\n\t$(MAKE) $(OTHER)\ntest:\n\tpytest\n";
        let lines = super::rules(make, "make", &["lint"]);
        assert_eq!(
            lines,
            ["make types ", "uv run ruff check  \t  src", "make $(OTHER)"]
        );
        let just = "flags := \"--strict\"\n\n# Types\n@types *ARGS:\n    mypy {{ flags }}\n";
        assert_eq!(super::rules(just, "just", &["types"]), ["mypy --strict"]);
    }
}
