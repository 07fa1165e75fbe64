//! The examples in the README and `docs/` are true.

use std::path::{Path, PathBuf};

use regex_lite::Regex;
use serde_json::json;

use crate::shell::schema_accepts;
use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain(
            [
                "README.md",
                "CHANGELOG.md",
                "CONTRIBUTING.md",
                "benches/README.md",
            ]
            .map(|name| root.join(name)),
        );
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// The first group of each match in all pages, of which there must be some.
fn found(pattern: &str) -> Vec<(PathBuf, String)> {
    let (pattern, mut all) = (Regex::new(pattern).unwrap(), Vec::new());
    for (path, text) in pages() {
        all.extend(
            pattern
                .captures_iter(&text)
                .map(|groups| (path.clone(), groups[1].to_owned())),
        );
    }
    assert!(!all.is_empty(), "{pattern}");
    all
}

fn blocks(language: &str) -> Vec<(PathBuf, String)> {
    found(&format!("(?s)```{language}\n(.*?)```"))
}

#[test]
fn every_yaml_example_is_valid_and_fits_the_schema() {
    for (page, yaml) in blocks("yaml") {
        let repo = Repo::uncommitted("", "");
        repo.add_task("other-task", json!({}));
        let is_a_tasks = yaml.contains("task's");
        repo.write(
            &format!(
                "{}/reconcile.yaml",
                if is_a_tasks { TASK_DIR } else { ".trellis" }
            ),
            &yaml,
        );
        let ran = repo.run("validate");
        assert!(
            ran.code == 0 && schema_accepts(&repo, &yaml),
            "{page:?}:\n{yaml}{}",
            ran.all()
        );
    }
}

#[test]
fn the_manifest_example_gives_its_files() {
    for (_, rows) in blocks("json") {
        let repo = Repo::uncommitted(GATE, "");
        repo.write(".trellis/spec/backend/errors.md", "ONE-FILE");
        repo.write(".trellis/spec/guides/a.md", "IN-A-DIRECTORY");
        repo.write_task("check.jsonl", rows);
        repo.run("context greet --role check")
            .exits(0)
            .says("ONE-FILE")
            .says("IN-A-DIRECTORY");
    }
}

#[test]
fn the_shell_examples_run() {
    // The cluster's and the tutorial's commands are run by `tests/real`, and cargo's by `.ci/run`.
    for (page, block) in blocks("sh").into_iter().filter(|(page, _)| {
        !page.ends_with("kubernetes.md") && !page.to_string_lossy().contains("docs/tutorial")
    }) {
        let repo = Repo::bare();
        repo.write("Makefile", "test:\n\tgrep . value\n");
        repo.script("../bin/make", "grep . value");
        repo.commit();
        repo.git("update-ref refs/remotes/origin/main HEAD");
        let recording = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/recordings/claude-code/success.jsonl"
        );
        repo.script(
            "../bin/claude",
            &format!("cat >/dev/null; echo good >>value; cat '{recording}'"),
        );
        if !block.contains("trellis init") {
            repo.sh("trellis init -u ana && git add -A && git commit -qm init");
            repo.sh("git update-ref refs/remotes/origin/main HEAD && echo good >value");
            repo.add_task("TASK", json!({}));
        }
        let is_ours = |line: &&str| line.starts_with("trellis ") || line.starts_with("git add ");
        for line in block.lines().filter(is_ours) {
            let ran = repo.try_sh(&line.replace("trellis watch", "trellis watch --once"));
            assert_eq!(ran.code, 0, "{page:?}: {line}\n{}", ran.all());
        }
    }
}

#[test]
fn every_command_and_flag_that_the_manual_mentions_exists() {
    let repo = Repo::bare();
    let words = Regex::new("^(task|journal|spec) [a-z-]+|^[a-z]+").unwrap();
    let flags = Regex::new("--[a-z-]+").unwrap();
    for (_, usage) in found("`trellis ([a-z][^`]*)`") {
        let help = repo
            .run(&format!("help {}", words.find(&usage).unwrap().as_str()))
            .exits(0)
            .stdout;
        flags
            .find_iter(&usage)
            .for_each(|flag| has(&help, flag.as_str()));
    }
    has(&repo.run("help").stdout, "Every day:\n  run ");
}

#[test]
fn the_manual_has_every_field_of_a_status() {
    let repo = Repo::new(GATE, "");
    for field in repo.status().as_object().unwrap().keys() {
        has(include_str!("../../docs/api.md"), &format!("`{field}`"));
    }
}

#[test]
fn the_manual_has_every_route_and_action_of_the_api() {
    let manual = include_str!("../../docs/api.md");
    let all = |pattern: &str, source: &str| {
        Vec::from_iter(
            Regex::new(pattern)
                .unwrap()
                .captures_iter(source)
                .map(|groups| groups[1].to_owned()),
        )
    };
    let routes = all(r#""/api/([^"]+)""#, include_str!("../../src/ui/routes.rs"));
    let actions = all(
        r#"(?m)^ {8}"([a-z-]+)" =>"#,
        include_str!("../../src/ui/actions.rs"),
    );
    assert!(
        routes.len() > 15 && actions.len() > 10,
        "{routes:?} {actions:?}"
    );
    let placeholder = Regex::new(r"\{\w+\}").unwrap();
    let (gets, posts) = manual.split_once("`POST /api/").unwrap();
    for route in routes {
        let is_there = Regex::new(&format!(
            "`{}[`?]",
            placeholder.replace_all(&route, "[A-Za-z]+")
        ))
        .unwrap();
        assert!(
            is_there.is_match(gets) || is_there.is_match(posts),
            "{route}"
        );
    }
    for action in actions {
        assert!(
            posts.contains(&format!("`{action}`")) || posts.contains(&format!("/{action}`")),
            "{action}"
        );
    }
}

#[test]
fn the_manual_stays_short() {
    let is_manual = |page: &Path| {
        page.parent().is_some_and(|folder| folder.ends_with("docs"))
            || page == Path::new(env!("CARGO_MANIFEST_DIR")).join("README.md")
    };
    let words: usize = pages()
        .iter()
        .filter(|(page, _)| is_manual(page))
        .map(|(_, text)| text.split_whitespace().count())
        .sum();
    assert!(words < 18_000, "{words}");
}

#[test]
fn every_link_leads_somewhere() {
    for (page, link) in found(r"\]\(([^):]+)\)") {
        let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
        let target = if file.is_empty() {
            page.clone()
        } else {
            page.with_file_name(file)
        };
        assert!(target.exists(), "{page:?}: {link}");
        if !anchor.is_empty() {
            let text = std::fs::read_to_string(target).unwrap().to_lowercase();
            assert!(
                text.contains(&format!("# {}\n", anchor.replace('-', " "))),
                "{page:?}: {link}"
            );
        }
    }
}
