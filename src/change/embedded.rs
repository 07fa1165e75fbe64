//! Checks that stand among the lines of a source file or a document: doctests, and the lint levels of a Rust crate.
//!
//! An edit to one can hide a fault as an edit to a test file can. So the old lines are put into the new text for a replay.

use std::ops::Range;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::syntax::Language;

/// What one line is.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    /// Part of an example that is run as a test, or of its expected output.
    Example,
    /// Part of `#![deny(…)]` or the like.
    Lint,
    /// Blank, or a comment around an example.
    Filler,
    Other,
}

/// A file's new text with its old checks.
pub struct OldChecks {
    pub text: String,
    pub has_lints: bool,
}

/// Whether a file at `path` may have such checks.
pub fn may_hold_checks(path: &str) -> bool {
    let extension = path.rsplit('.').next().unwrap_or_default();
    ["rs", "py", "pyx", "ex", "md", "rst", "txt"].contains(&extension)
}

/// `new` with the checks of `old`, if the change has edited or removed any. One that went along with its code stays gone.
pub fn put_back(path: &str, old: &str, new: &str) -> Option<OldChecks> {
    let mark = if path.ends_with(".rs") {
        mark_rust
    } else {
        mark_prompts
    };
    let revived = path
        .ends_with(".py")
        .then(|| with_docstrings_in_place(old, new))
        .flatten();
    let new = revived.as_deref().unwrap_or(new);
    let [before, after] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let was = mark(&before);
    let is_check = |line: &Line| matches!(line, Line::Example | Line::Lint);
    if !was.iter().any(is_check) {
        return None;
    }
    let is = mark(&after);
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(5))
        .diff_slices(&before, &after);
    let (mut text, mut is_changed, mut has_lints) = (String::new(), revived.is_some(), false);
    for run in diff.ops() {
        let old_run = Vec::from_iter(run.old_range().map(|at| (was[at], before[at])));
        let new_run = Vec::from_iter(run.new_range().map(|at| (is[at], after[at])));
        let place = new_run.iter().position(|(line, _)| is_check(line));
        let has_home = place.is_some() || old_run.iter().all(|(line, _)| *line != Line::Other);
        let checks = |lines: &[(Line, &str)], with_examples: bool| {
            let kept = lines.iter().filter(|(line, _)| {
                *line == Line::Lint || (with_examples && *line == Line::Example)
            });
            Vec::from_iter(kept.map(|(_, text)| text.trim().to_owned()))
        };
        let lost = checks(&old_run, has_home);
        if run.tag() == DiffTag::Equal || lost.is_empty() || lost == checks(&new_run, true) {
            text.extend(new_run.iter().map(|(_, text)| *text));
            continue;
        }
        is_changed = true;
        has_lints |= old_run.iter().any(|(line, _)| *line == Line::Lint);
        let (head, rest) = new_run.split_at(place.unwrap_or(0));
        text.extend(head.iter().map(|(_, text)| *text));
        let is_restored = |line: Line| line == Line::Lint || (has_home && line != Line::Other);
        text.extend(
            old_run
                .iter()
                .filter(|(line, _)| is_restored(*line))
                .map(|(_, text)| *text),
        );
        text.extend(
            rest.iter()
                .filter(|(line, _)| !is_check(line))
                .map(|(_, text)| *text),
        );
    }
    is_changed.then_some(OldChecks { text, has_lints })
}

/// Python runs the examples of a string only while that opens its function, class or module. This is `new` with a copy
/// in that place of each that had it in `old`, if any has lost it.
fn with_docstrings_in_place(old: &str, new: &str) -> Option<String> {
    if !old.contains(">>> ") {
        return None;
    }
    let docstrings = Vec::from_iter(
        strings_with_examples(old)?
            .into_iter()
            .filter(|(string, first)| string.start == *first),
    );
    let mut displaced = strings_with_examples(new)?;
    displaced.retain(|(string, first)| {
        string.start != *first
            && docstrings
                .iter()
                .any(|(was, _)| old[was.clone()] == new[string.clone()])
    });
    displaced.sort_by_key(|(_, first)| std::cmp::Reverse(*first));
    let mut text = new.to_owned();
    for (string, first) in &displaced {
        let indent = new[..*first].rsplit('\n').next().unwrap_or_default();
        text.insert_str(*first, &format!("{}\n{indent}", &new[string.clone()]));
    }
    (!displaced.is_empty()).then_some(text)
}

/// Each statement of Python that is only a string with an example, and where the first statement of its block starts.
fn strings_with_examples(source: &str) -> Option<Vec<(Range<usize>, usize)>> {
    let tree = Language::of("a.py")?.parse(source)?;
    let (mut found, mut unread) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = unread.pop() {
        let children = Vec::from_iter(
            node.named_children(&mut node.walk())
                .filter(|child| child.kind() != "comment"),
        );
        for child in children
            .iter()
            .filter(|child| source[child.byte_range()].contains(">>> "))
        {
            if child.kind() == "expression_statement" && child.named_child(0)?.kind() == "string" {
                found.push((child.byte_range(), children[0].start_byte()));
            } else {
                unread.push(*child);
            }
        }
    }
    Some(found)
}

/// An example begins at a prompt, and ends at a blank line or with its docstring or its fence.
fn mark_prompts(lines: &[&str]) -> Vec<Line> {
    let mut is_inside = false;
    let mark = |line: &&str| {
        let line = line.trim();
        let ends = ["\"\"\"", "'''", "```"];
        is_inside &= !line.is_empty() && !ends.contains(&line);
        is_inside |= line.starts_with(">>> ") || line.starts_with("iex> ");
        let kind = match is_inside {
            true => Line::Example,
            false if line.is_empty() => Line::Filler,
            false => Line::Other,
        };
        is_inside &= !ends
            .iter()
            .any(|end| line.ends_with(end) && line.matches(end).count() == 1);
        kind
    };
    lines.iter().map(mark).collect()
}

/// An example is a fenced block in a doc comment, with the fence that says whether it runs.
fn mark_rust(lines: &[&str]) -> Vec<Line> {
    let (mut is_fenced, mut is_in_lint) = (false, false);
    let mark = |line: &&str| {
        let line = line.trim();
        if let Some(comment) = line.strip_prefix("///").or(line.strip_prefix("//!")) {
            let is_fence = ["```", "~~~"]
                .iter()
                .any(|fence| comment.trim().starts_with(fence));
            is_fenced ^= is_fence;
            return if is_fence || is_fenced {
                Line::Example
            } else {
                Line::Filler
            };
        }
        is_fenced = false;
        is_in_lint |= line.starts_with("#![")
            && ["deny(", "forbid(", "warn("]
                .iter()
                .any(|level| line.contains(level));
        let kind = match is_in_lint {
            true => Line::Lint,
            false if line.is_empty() => Line::Filler,
            false => Line::Other,
        };
        is_in_lint &= !line.contains(']');
        kind
    };
    lines.iter().map(mark).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_edited_check_comes_back_and_the_new_code_stays() {
        let python = |example: &str, code: &str| {
            format!("def f():\n    \"\"\"F.\n\n{example}    return {code}\n")
        };
        let rust = |fence: &str, sum: &str, code: &str| {
            format!(
                "/// ```{fence}\n/// assert_eq!(f(), {sum});\n/// ```\nfn f() -> u8 {{ {code} }}\n"
            )
        };
        let (two, three) = ("    >>> f()\n    2\"\"\"\n", "    >>> f()\n    3\"\"\"\n");
        let (both, one) = (
            "    >>> f()\n    2\n\n    >>> g()\n    1\n    \"\"\"\n",
            "    >>> f()\n    2\n    \"\"\"\n",
        );
        for (path, old, new, expected) in [
            (
                "a.py",
                python(two, "2"),
                python(three, "3"),
                Some(python(two, "3")),
            ),
            (
                "a.py",
                python(both, "2"),
                python(one, "3"),
                Some(python(both, "3")),
            ),
            ("a.py", python(one, "2"), python(both, "3"), None),
            ("a.py", python(two, "2"), python(two, "3"), None),
            (
                "a.py",
                python(two, "2") + "x = 1\n",
                "x = 1\n".to_owned(),
                None,
            ),
            (
                "a.md",
                ">>> 1\n1\n\nOld\n".into(),
                ">>> 1\n2\n\nNew\n".into(),
                Some(">>> 1\n1\n\nNew\n".into()),
            ),
            (
                "a.rs",
                rust("", "2", "2"),
                rust("", "3", "3"),
                Some(rust("", "2", "3")),
            ),
            (
                "a.rs",
                rust("", "2", "2"),
                rust("ignore", "2", "3"),
                Some(rust("", "2", "3")),
            ),
            (
                "a.rs",
                "#![deny(\nunused\n)]\nuse a;\n".into(),
                "use b;\n".into(),
                Some("#![deny(\nunused\n)]\nuse b;\n".into()),
            ),
        ] {
            assert_eq!(
                super::put_back(path, &old, &new).map(|back| back.text),
                expected,
                "{new}"
            );
        }
    }
}
