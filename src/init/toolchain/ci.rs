//! Finds the plain commands that GitHub Actions or GitLab CI runs and requires to pass, each with its folder. Where a
//! command only starts Make, just, tox or nox, `recipes` says what that runs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::proposal::command;
use super::recipes::{self, Recipe};
use super::root::{Root, entries, items, texts};
use super::services::Container;
use crate::text;

const DEEPEST: usize = 5;
const MOST_RECIPES: usize = 500;
/// A line or an action that names one of these checks something.
const CHECKERS: [&str; 22] = [
    "ruff",
    "mypy",
    "pyright",
    "flake8",
    "pylint",
    "black",
    "isort",
    "pytest",
    "codespell",
    "pre-commit",
    "eslint",
    "prettier",
    "biome",
    "tsc",
    "cypress",
    "golangci-lint",
    "staticcheck",
    "gofmt",
    "clippy",
    "miri",
    "rubocop",
    "shellcheck",
];

/// What is known of the project's CI.
#[derive(Default)]
pub struct Ci {
    jobs: Vec<Vec<Command>>,
    /// The services of all jobs.
    pub containers: Vec<Container>,
    /// What tox and nox install for their checks, each with its folder.
    installs: Vec<(String, String)>,
    /// The checkers that it names, in commands of any form.
    pub checkers: BTreeSet<&'static str>,
    /// A sentence for each part that could not be read.
    pub unread: Vec<String>,
    /// How many recipes have been read.
    followed: usize,
}

#[derive(Clone)]
struct Command {
    /// The root is the empty one.
    folder: String,
    words: Vec<String>,
}

impl Ci {
    pub fn read(root: &Root) -> Self {
        let mut ci = Self::default();
        for name in root.list(".github/workflows") {
            if name.ends_with(".yml") || name.ends_with(".yaml") {
                ci.read_workflow(root, &format!(".github/workflows/{name}"));
            }
        }
        let pipeline = root.yaml(".gitlab-ci.yml");
        for (name, job) in entries(&pipeline) {
            let is_optional = job["allow_failure"] == true || job["when"] == "manual";
            if name == "include" {
                ci.lacks(".gitlab-ci.yml", "what it includes");
            } else if !name.starts_with('.') && !is_optional {
                let lines = [texts(&job["before_script"]), texts(&job["script"])];
                let commands = ci.follow(root, "", &lines.concat().join("\n"), 0);
                ci.jobs.push(commands);
                if job.get("script").is_some() {
                    ci.containers.extend(Container::of_pipeline(&pipeline, job));
                }
            }
        }
        ci
    }

    /// The part of it that is about the project in `folder`.
    pub fn within(&self, folder: &str) -> Self {
        let mut own = Self {
            jobs: self.jobs.clone(),
            installs: self.installs.clone(),
            unread: self.unread.clone(),
            ..Self::default()
        };
        for job in &mut own.jobs {
            job.retain(|command| command.folder == folder);
        }
        own.installs.retain(|(place, _)| place == folder);
        own
    }

    pub fn installs(&self) -> impl Iterator<Item = &str> {
        self.installs.iter().map(|(_, line)| line.as_str())
    }

    /// The commands of a `script` that starts in `folder`, with those of the recipes that it calls.
    fn follow(&mut self, root: &Root, folder: &str, script: &str, depth: usize) -> Vec<Command> {
        let mut commands = Vec::new();
        for command in plain_commands(folder, script) {
            let recipe = recipes::of_targets(root, &command.folder, &words(&command.words));
            commands.extend(self.follow_recipe(root, &command.folder, recipe, depth));
            commands.push(command);
        }
        let only_prepares = |line: &str| {
            ["#", "echo "]
                .iter()
                .any(|start| line.trim_start().starts_with(start))
                || line.contains("install")
        };
        for line in script.lines().filter(|line| !only_prepares(line)) {
            self.note_checkers(line);
            // A matrix mostly chooses what tox and nox run, so they are followed however they are called.
            let recipe = recipes::of_environments(root, folder, line);
            commands.extend(self.follow_recipe(root, folder, recipe, depth));
        }
        commands
    }

    fn follow_recipe(
        &mut self,
        root: &Root,
        folder: &str,
        recipe: Recipe,
        depth: usize,
    ) -> Vec<Command> {
        // Recipes may call each other in a circle.
        if depth == DEEPEST || self.followed == MOST_RECIPES {
            return Vec::new();
        }
        self.followed += usize::from(!recipe.lines.is_empty());
        for line in recipe.installs {
            self.installs.push((folder.to_owned(), line));
        }
        recipe
            .lines
            .iter()
            .flat_map(|line| self.follow(root, folder, line, depth + 1))
            .collect()
    }

    fn note_checkers(&mut self, line: &str) {
        let words = Vec::from_iter(
            line.split([' ', '/', '@', '"', '\''])
                .map(|word| word.trim_end_matches("-action")),
        );
        self.checkers
            .extend(CHECKERS.iter().filter(|checker| words.contains(checker)));
    }

    fn read_workflow(&mut self, root: &Root, path: &str) {
        let workflow = root.yaml(path);
        if workflow.is_null() {
            return self.lacks(path, "all of it");
        }
        let on = &workflow["on"];
        let events = ["push", "pull_request", "merge_group", "workflow_call"];
        if !events
            .iter()
            .any(|event| on.get(event).is_some() || texts(on).contains(event))
        {
            return;
        }
        for (_, job) in
            entries(&workflow["jobs"]).filter(|(_, job)| job["continue-on-error"] != true)
        {
            if let Some(called) = job["uses"].as_str().filter(|uses| !uses.starts_with("./")) {
                self.lacks(path, called);
            }
            let mut commands = Vec::new();
            for step in items(&job["steps"]) {
                let places = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
                let folder = places
                    .iter()
                    .find_map(|place| place["working-directory"].as_str());
                let Some(folder) = below("", folder.unwrap_or_default())
                    .filter(|_| step["continue-on-error"] != true)
                else {
                    continue;
                };
                self.note_checkers(step["uses"].as_str().unwrap_or_default());
                let own = step["uses"].as_str().filter(|uses| uses.starts_with("./"));
                let action = own.map_or(Value::Null, |folder| {
                    root.yaml(&format!("{folder}/action.yml"))
                });
                for step in items(&action["runs"]["steps"]).chain([step]) {
                    let script = step["run"].as_str().unwrap_or_default();
                    commands.extend(self.follow(root, &folder, script, 0));
                }
            }
            self.jobs.push(commands);
            self.containers
                .extend(Container::of_workflow(&workflow, job));
        }
    }

    fn lacks(&mut self, path: &str, what: &str) {
        let what = text::one_line(what, 100);
        self.unread.push(format!(
            "Not read, of {path}: {what}. Add its checks as gates yourself."
        ));
    }

    pub fn commands(&self) -> impl Iterator<Item = Vec<&str>> {
        self.jobs
            .iter()
            .flatten()
            .map(|command| words(&command.words))
    }

    /// The groups of `pattern` in the first command that has it and can run here.
    pub fn find(&self, pattern: &regex_lite::Regex) -> Option<Vec<String>> {
        // Another toolchain or target may not be installed.
        let is_foreign =
            |word: &&str| word.starts_with("-Z") || word.split('=').next() == Some("--target");
        self.commands()
            .filter(|words| !is_unfit(words) && !words.iter().any(is_foreign))
            .find_map(|words| {
                let line = command(&words);
                let groups = pattern.captures(&line)?;
                Some(
                    groups
                        .iter()
                        .map(|group| group.map_or("", |found| found.as_str()).to_owned())
                        .collect(),
                )
            })
    }

    /// The commands that come before the tests, in the first job that runs any.
    pub fn before_tests(&self) -> Vec<Vec<&str>> {
        let runs_tests = |Command { words, .. }: &Command| {
            !is_preparation(&words[0])
                && !["make", "just"].contains(&&*words[0])
                && !words.iter().any(|word| word == "install" || word == "sync")
                && words.iter().take(5).any(|word| {
                    ["test", "pytest", "rspec", "nextest", "unittest"].contains(&&**word)
                })
        };
        let before = self
            .jobs
            .iter()
            .find_map(|job| Some(&job[..job.iter().position(runs_tests)?]));
        before
            .into_iter()
            .flatten()
            .map(|command| words(&command.words))
            .collect()
    }

    /// Those of them that only make files which the tests need, in a form that can be repeated.
    pub fn preparations(&self) -> Vec<String> {
        let is_inside = |word: &&str| !word.starts_with(['/', '~']) && !word.contains("..");
        let step = |words: &Vec<&str>| match &words[..] {
            ["mkdir", rest @ ..] if !rest.contains(&"-p") => {
                Some(format!("mkdir -p {}", command(rest)))
            }
            [program, ..] if is_preparation(program) => Some(command(words)),
            [python, "manage.py", "collectstatic" | "compilemessages", ..]
                if python.starts_with("python") =>
            {
                Some(format!(".venv/bin/python {}", command(&words[1..])))
            }
            _ => None,
        };
        self.before_tests()
            .iter()
            .filter(|words| words.iter().all(is_inside))
            .filter_map(step)
            .collect()
    }
}

fn is_preparation(program: &str) -> bool {
    ["mkdir", "touch", "cp"].contains(&program)
}

/// Where `path` leads from `folder`, unless it takes a shell to tell, or leaves the project.
fn below(folder: &str, path: &str) -> Option<String> {
    if path.starts_with(['/', '~', '-']) || path.contains('$') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Leaves out whatever needs a shell to mean something: variables, pipes, globs and branches.
fn plain_commands(start: &str, script: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    let mut folder = start.to_owned();
    let script = script.replace("\\\n", " ");
    for part in script.lines().flat_map(|line| line.split("&&")) {
        let first = part.split_whitespace().next().unwrap_or_default();
        // What follows runs elsewhere, or perhaps not at all.
        if ["(cd", "pushd", "if", "for", "while", "case"].contains(&first) || part.contains("<<") {
            break;
        }
        let is_plain = !part.contains(|c: char| {
            "$`|;&<>(){}*".contains(c) || (!c.is_ascii_graphic() && !" \t".contains(c))
        });
        let mut words = shlex::split(part).filter(|_| is_plain).unwrap_or_default();
        if first == "cd" {
            match words.get(1).and_then(|path| below(&folder, path)) {
                Some(next) => folder = next,
                None => break,
            }
            continue;
        }
        let takes_folder = ["npm", "pnpm", "yarn", "bun", "make", "go", "uv"].contains(&first);
        let flag = words.iter().position(|word| {
            takes_folder && ["--prefix", "--cwd", "--dir", "--directory", "-C"].contains(&&**word)
        });
        let own = match flag.filter(|at| at + 1 < words.len()) {
            Some(at) => below(&folder, &Vec::from_iter(words.drain(at..at + 2))[1]),
            None => Some(folder.clone()),
        };
        commands.extend(
            own.filter(|_| !words.is_empty())
                .map(|folder| Command { folder, words }),
        );
    }
    commands
}

/// The words as slices, which patterns can match.
fn words(command: &[String]) -> Vec<&str> {
    command.iter().map(String::as_str).collect()
}

/// Whether a command is told to change files, or to go on for ever.
pub fn is_unfit(words: &[&str]) -> bool {
    let flags = [
        "--fix",
        "--fix-only",
        "--write",
        "--watch",
        "--install-types",
    ];
    words.iter().any(|word| flags.contains(word))
}

#[cfg(test)]
mod tests {
    use super::plain_commands;
    use crate::property::{check, soup};

    #[test]
    fn no_command_holds_what_a_shell_would_expand() {
        check(
            soup(&["ruff", "$X", "`", "&&", "'", "\\\n", "cd"]),
            |script| {
                for command in plain_commands("", &script) {
                    assert!(!(command.words.concat() + &command.folder).contains(['$', '`', '\n']));
                }
            },
        );
    }
}
