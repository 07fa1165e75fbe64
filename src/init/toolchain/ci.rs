//! Finds the plain commands that GitHub Actions or GitLab CI runs in the project's root and requires to pass.

use serde_json::Value;

use super::root::{Root, entries, texts};

/// The words of each command.
pub fn commands(root: &Root) -> Vec<Vec<String>> {
    let mut scripts = Vec::new();
    for name in root.list(".github/workflows") {
        if name.ends_with(".yml") || name.ends_with(".yaml") {
            scripts.extend(github(&root.yaml(&format!(".github/workflows/{name}"))));
        }
    }
    for (name, job) in entries(&root.yaml(".gitlab-ci.yml")) {
        let is_optional = job["allow_failure"] == true || job["when"] == "manual";
        if !name.starts_with('.') && !is_optional {
            let lines = [texts(&job["before_script"]), texts(&job["script"])];
            scripts.push(lines.concat().join("\n"));
        }
    }
    scripts
        .iter()
        .flat_map(|script| plain_commands(script))
        .collect()
}

fn github(workflow: &Value) -> Vec<String> {
    let mut scripts = Vec::new();
    let on = &workflow["on"];
    let judges_changes = ["push", "pull_request", "merge_group", "workflow_call"]
        .iter()
        .any(|event| on.get(event).is_some() || texts(on).contains(event));
    if !judges_changes {
        return scripts;
    }
    for (_, job) in entries(&workflow["jobs"]) {
        for step in job["steps"].as_array().into_iter().flatten() {
            let folder = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]]
                .iter()
                .find_map(|place| place["working-directory"].as_str());
            let is_optional = job["continue-on-error"] == true || step["continue-on-error"] == true;
            if matches!(folder, None | Some("." | "./")) && !is_optional {
                scripts.extend(step["run"].as_str().map(str::to_owned));
            }
        }
    }
    scripts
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
pub fn words(command: &[String]) -> Vec<&str> {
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
