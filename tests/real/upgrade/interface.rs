//! Every command, flag, key and JSON field of the latest release still exists, unless the changelog says otherwise.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::Value;

use super::{RELEASES, Release};
use crate::support::*;

static LATEST: &Release = &RELEASES[RELEASES.len() - 1];

/// The commands that a help text lists.
fn commands(help: &str) -> Vec<&str> {
    let row = Regex::new(r"(?m)^  ([a-z][a-z-]*)  ").unwrap();
    let names = row
        .captures_iter(help)
        .map(|found| found.get(1).unwrap().as_str());
    names.filter(|name| *name != "help").collect()
}

/// The flags of a help text, and the values that they take.
fn words(help: &str) -> BTreeSet<&str> {
    let flags =
        Regex::new(r"(?m)(?:^ +|, |aliases?: )(--?[a-zA-Z][a-z-]*)|^ +- ([a-z-]+)").unwrap();
    let lists = Regex::new(r"\[possible values: ([^\]]+)\]").unwrap();
    let mut words: BTreeSet<&str> = flags
        .captures_iter(help)
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
        .collect();
    for list in lists.captures_iter(help) {
        words.extend(list.get(1).unwrap().as_str().split(',').map(str::trim));
    }
    words
}

#[test]
#[ignore = "builds the released commit"]
fn commands_and_flags() {
    let repo = Repo::bare();
    let mut unvisited = vec![String::new(), "pod".to_owned()];
    let mut checked = 0;
    while let Some(command) = unvisited.pop() {
        let then = LATEST
            .run(&repo, &format!("help {command}"))
            .exits(0)
            .stdout;
        let now = repo.run(&format!("help {command}")).exits(0).stdout;
        let mut lost: Vec<&str> = words(&then).difference(&words(&now)).copied().collect();
        lost.retain(|flag| {
            !include_str!("../../../CHANGELOG.md").contains(&format!("{} {flag}`", command.trim()))
        });
        assert!(lost.is_empty(), "`trellis {command}` has lost {lost:?}");
        checked += words(&then).len();
        unvisited.extend(
            commands(&then)
                .iter()
                .map(|name| format!("{command} {name}")),
        );
    }
    assert!(checked > 200, "only {checked} flags were found");
}

/// The path of every key that a schema allows, such as `.gates.run`.
fn keys(root: &Value, schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    if let Some(reference) = schema["$ref"].as_str() {
        keys(root, root.pointer(&reference[1..]).unwrap(), path, found);
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        found.insert(format!("{path}.{key}"));
        keys(root, inner, &format!("{path}.{key}"), found);
    }
    let choices = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    for inner in choices.chain(
        ["items", "additionalProperties"]
            .into_iter()
            .filter_map(|key| schema.get(key)),
    ) {
        keys(root, inner, path, found);
    }
}

#[test]
#[ignore = "builds the released commit"]
fn configuration_keys() {
    let repo = Repo::bare();
    let [then, now] = [LATEST.run(&repo, "schema"), repo.run("schema")].map(|ran| {
        let mut found = BTreeSet::new();
        keys(&ran.json(), &ran.json(), "", &mut found);
        found
    });
    assert!(
        then.contains(".gates.run") && then.contains(".phases.approval"),
        "{then:?}"
    );
    assert_eq!(
        then.difference(&now).collect::<Vec<_>>(),
        Vec::<&String>::new()
    );
}

/// The path and type of every value. Events are told apart by their kind.
fn fields(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(object) => {
            let event = value["event"].as_str().unwrap_or_default();
            for (key, inner) in object {
                fields(inner, &format!("{path}{event}.{key}"), found);
            }
            "object"
        }
        Value::Array(items) => {
            for item in items {
                fields(item, &format!("{path}[]"), found);
            }
            "array"
        }
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "",
    };
    found.insert(path.to_owned());
    if !kind.is_empty() {
        found.insert(format!("{path}: {kind}"));
    }
}

const JSON_COMMANDS: [&str; 25] = [
    "task create Other --slug other -d text",
    "task list",
    "validate",
    "doctor",
    "graph",
    "context greet",
    "context --session",
    "task start greet",
    "watch --dry-run",
    "watch --once",
    "status",
    "status greet",
    "diff greet",
    "diff greet --code",
    "approve greet",
    "suspend greet",
    "resume greet",
    "reconcile greet",
    "retry greet",
    "logs greet",
    "verify --base main",
    "research why --task greet",
    "clean",
    "status missing",
    "init -u ana --claude --dry-run",
];

#[test]
#[ignore = "builds the released commit"]
fn json_fields_and_exit_codes() {
    let [then, now] = [(); 2].map(|()| {
        let arms =
            "implement) echo true >test.sh;; check) echo good >other;; research) echo found;;";
        let repo = Repo::uncommitted("gates: [{run: sh test.sh}, {run: test -e other}]", arms);
        repo.write("test.sh", "grep good value");
        repo.commit();
        repo
    });
    for command in JSON_COMMANDS {
        let command = format!("{command} --json");
        let [old, new] = [LATEST.run(&then, &command), now.run(&command)].map(|ran| {
            let mut found = BTreeSet::from([format!("exit {}", ran.code)]);
            for value in serde_json::Deserializer::from_str(&ran.stdout).into_iter() {
                fields(&value.unwrap(), "", &mut found);
            }
            found
        });
        assert!(old.len() > 1, "`trellis {command}` printed nothing");
        let lost: Vec<&String> = old.difference(&new).collect();
        assert!(lost.is_empty(), "`trellis {command}` has lost {lost:?}");
    }
}
