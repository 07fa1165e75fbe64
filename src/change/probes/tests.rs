//! The probes of each language. In `tests.txt`, a line that counts has the numbers of its probes after `⇒`.

use super::*;
use crate::property::{check, soup};

fn probed(path: &str, old: &str, new: &str) -> ProbedFile {
    let files = of_change(&Sources::of_texts(&[[path, old, new]])).unwrap();
    files.into_iter().next().unwrap_or_default()
}

fn with_all_probes(path: &str, source: &str) -> Option<String> {
    let sites = Sites::of(Language::of(path).unwrap(), source).unwrap();
    sites
        .with_probes(path, &(0..100).collect(), "\"trace\"", true)
        .unwrap()
}

#[test]
fn each_line_gets_its_probes_and_the_file_still_parses() {
    let (mut expected_all, mut found_all) = (String::new(), String::new());
    for sample in include_str!("tests.txt").split("==== ").skip(1) {
        let (path, expected) = sample.split_once('\n').unwrap();
        let code = Vec::from_iter(
            expected
                .lines()
                .map(|line| line.split("  ⇒").next().unwrap()),
        );
        for (start, ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let source = start.to_owned() + &code.join(ending);
            let file = probed(path, "", &source);
            for (code, number) in code.iter().zip(1..) {
                let line = file.lines.iter().find(|line| line.number == number);
                let probes =
                    line.map(|line| format!("  ⇒ {:?}", line.probes).replace(['{', '}'], ""));
                found_all += &format!("{code}{}\n", probes.unwrap_or_default());
            }
            expected_all += expected;
            assert!(
                with_all_probes(path, &source).is_some_and(|text| text.contains("trace")),
                "{path}"
            );
        }
    }
    assert!(
        found_all == expected_all,
        "{}",
        text::unified_diff("tests.txt", &expected_all, &found_all)
    );
}

#[test]
fn only_the_statements_that_have_changed_count() {
    let old = "def f(a):\n    b = 1\n    if a: return b\n    g()\n";
    for (new, lines) in [
        (
            "def f(a):\n    b = 1  # why\n    if a: return b\n    g()\n",
            "[]",
        ),
        (
            "def f(a: int):\n    b = 1\n    if a: return b\n    g()\n",
            "[]",
        ),
        ("def f(a):\n    g()\n    b = 1\n    if a: return b\n", "[]"),
        (
            "def f(a):\n    b = 1\n    if not a: return b\n    g()\n",
            "[(3, {3})]",
        ),
        (
            "def f(a):\n    b = 1\n    if a: return -b\n    g()\n",
            "[(3, {4})]",
        ),
        (
            "def f(a, c=2):\n    b = 1\n    if a: return b\n    g()\n",
            "[(1, {2})]",
        ),
    ] {
        let found = probed("a.py", old, new)
            .lines
            .into_iter()
            .map(|line| (line.number, line.probes));
        assert_eq!(format!("{:?}", Vec::from_iter(found)), lines, "{new}");
    }
}

#[test]
fn a_file_for_some_machines_is_told_by_its_name_or_its_tags() {
    for (path, head, is_conditional) in [
        ("a_windows.go", "", true),
        ("a.go", "//go:build tools\n\n", true),
        ("windows.go", "", false),
    ] {
        let source = format!("{head}package a\nfunc f() {{ g() }}\n");
        assert_eq!(
            probed(path, "", &source).is_conditional,
            is_conditional,
            "{path}"
        );
    }
}

#[test]
fn probes_only_add_to_any_text() {
    const WORDS: &[&str] = &[
        "\n",
        "\r",
        "if ",
        "a",
        "{",
        "}",
        "(",
        ")",
        ":",
        ";",
        "fn f",
        "def f",
        "=>",
        "\"",
        "\u{feff}",
        "$0",
        "return 登",
    ];
    check(soup(WORDS), |text| {
        for path in ["a.py", "a.rs", "a.js", "a.rb"] {
            probed(path, text::head(&text, text.len() / 2), &text);
            if let Some(with_probes) = with_all_probes(path, &text) {
                let mut rest = with_probes.chars();
                assert!(text.chars().all(|own| rest.any(|other| other == own)));
            }
        }
    });
}
