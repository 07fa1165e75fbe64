//! Finds the plain commands that GitHub Actions or GitLab CI runs in the project's root and requires to pass.

use serde_json::Value;

use super::proposal::command;
use super::root::{Root, entries, texts};
use super::services::Container;
use crate::text;

/// What is known of the project's CI.
#[derive(Default)]
pub struct Ci {
    /// The words of each job's commands.
    jobs: Vec<Vec<Vec<String>>>,
    /// The services of all jobs.
    pub containers: Vec<Container>,
    /// A sentence for each part that could not be read.
    pub unread: Vec<String>,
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
                ci.jobs.push(plain_commands(&lines.concat().join("\n")));
                if job.get("script").is_some() {
                    ci.containers.extend(Container::of_pipeline(&pipeline, job));
                }
            }
        }
        ci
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
            for step in job["steps"].as_array().into_iter().flatten() {
                let places = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
                let folder = places
                    .iter()
                    .find_map(|place| place["working-directory"].as_str());
                if !matches!(folder, None | Some("." | "./")) || step["continue-on-error"] == true {
                    continue;
                }
                let own = step["uses"].as_str().filter(|uses| uses.starts_with("./"));
                let action = own.map_or(Value::Null, |folder| {
                    root.yaml(&format!("{folder}/action.yml"))
                });
                for step in action["runs"]["steps"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .chain([step])
                {
                    commands.extend(plain_commands(step["run"].as_str().unwrap_or_default()));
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
        self.jobs.iter().flatten().map(|job| words(job))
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
        let runs_tests = |words: &Vec<String>| {
            !is_preparation(&words[0])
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
            .map(|command| words(command))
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

/// Leaves out whatever needs a shell to mean something: variables, pipes, globs and branches.
pub fn plain_commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let script = script.replace("\\\n", " ");
    for part in script.lines().flat_map(|line| line.split("&&")) {
        let first = part.split_whitespace().next().unwrap_or_default();
        // What follows runs elsewhere, or perhaps not at all.
        if ["cd", "(cd", "pushd", "if", "for", "while", "case"].contains(&first)
            || part.contains("<<")
        {
            break;
        }
        if !part
            .contains(|c: char| "$`|;&<>(){}*".contains(c) || (!c.is_ascii_graphic() && c != ' '))
        {
            commands.extend(shlex::split(part).filter(|words| !words.is_empty()));
        }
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
                assert!(
                    !plain_commands(&script)
                        .concat()
                        .concat()
                        .contains(['$', '`', '\n'])
                );
            },
        );
    }
}
