//! Writes the manual's lists of commands and keys from the code, and fails when a page is behind.

use std::path::Path;

use clap::{Command, CommandFactory};
use serde_json::Value;

const START: &str = "<!-- generated -->\n";
const END: &str = "<!-- end -->";

fn check(page: &str, list: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = text.split_once(START).unwrap();
    let (old, after) = rest.split_once(END).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, [before, START, list, END, after].concat()).unwrap();
    } else {
        assert_eq!(old, list, "run: UPDATE_DOCS=1 cargo test reference");
    }
}

fn command_lines(command: &Command, path: &str) -> String {
    let name = format!("{path}{}", command.get_name());
    if command.has_subcommands() {
        let all = command
            .get_subcommands()
            .filter(|subcommand| !subcommand.is_hide_set());
        return String::from_iter(
            all.map(|subcommand| command_lines(subcommand, &format!("{name} "))),
        );
    }
    let mut usage = vec![name];
    let shown = || {
        command
            .get_arguments()
            .filter(|argument| !argument.is_hide_set())
    };
    for argument in shown().filter(|argument| argument.is_positional()) {
        let value = &argument.get_value_names().unwrap()[0];
        usage.push(if argument.is_required_set() {
            value.to_string()
        } else {
            format!("[{value}]")
        });
    }
    let flag = |argument: &clap::Arg| {
        argument
            .get_long()
            .map(|long| format!("`--{long}`"))
            .or(argument.get_short().map(|short| format!("`-{short}`")))
    };
    let flags = Vec::from_iter(shown().filter_map(flag)).join(" ");
    let line = format!(
        "- `{}`: {}. {flags}",
        usage.join(" "),
        command.get_about().unwrap()
    );
    format!("{}\n", line.trim_end())
}

#[test]
fn the_page_of_commands_is_current() {
    let (cli, mut list) = (super::Cli::command(), String::new());
    for (title, names) in super::help::GROUPS {
        list += &format!("\n## {title}\n\n");
        list.extend(
            names
                .iter()
                .filter_map(|name| cli.find_subcommand(name))
                .map(|command| command_lines(command, "")),
        );
    }
    check("docs/commands.md", &format!("{list}\n"));
}

/// The keys of the map that `schema` allows, in whatever list or alternative.
fn keys_of<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a serde_json::Map<String, Value>> {
    let target = schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(&reference[1..]));
    let alternatives = schema["anyOf"].as_array().into_iter().flatten();
    let inner = [&schema["items"], &schema["additionalProperties"]]
        .into_iter()
        .filter(|inner| inner.is_object());
    schema["properties"].as_object().or_else(|| {
        target
            .into_iter()
            .chain(alternatives)
            .chain(inner)
            .find_map(|inner| keys_of(root, inner))
    })
}

fn key_lines(root: &Value, schema: &Value, indent: &str) -> String {
    let mut lines = String::new();
    for (name, key) in keys_of(root, schema).into_iter().flatten() {
        let words = key["description"]
            .as_str()
            .unwrap_or_else(|| panic!("`{name}` needs a comment"));
        lines += &format!("{indent}- `{name}`: {}\n", words.replace('\n', " "));
        lines += &key_lines(root, key, &format!("{indent}  "));
    }
    lines
}

#[test]
fn the_page_of_keys_is_current() {
    let schema = crate::config::schema();
    check(
        "docs/configuration.md",
        &format!("\n{}\n", key_lines(&schema, &schema, "")),
    );
}
