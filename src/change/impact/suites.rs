//! Which tests does an edit to a file of tests change, and could it steer any others?

use std::collections::BTreeSet;

use super::around;
use crate::change::changed::ChangedFile;
use crate::change::files::Kind;
use crate::change::hunks::words;
use crate::change::probes::{Sites, holds};
use crate::change::syntax::{Language, TestItem};
use crate::error::Result;

/// How the calls and decorators begin that only declare tests, hooks and fixtures.
const HARNESS: &str = "describe,context ,context(,suite(,it(,it.,test(,test.,before,after,let(,subject,RSpec.describe,require,@,\
    pytest.mark,pytest.fixture,unittest.main,unittest.skip";

/// How far an edit to a file of tests can reach, from the least.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Extent {
    /// The tests whose own text has changed.
    Tests,
    /// Whatever uses the file's helpers or fixtures.
    File,
    /// It may run as the file is loaded, and so patch anything for any test.
    #[default]
    Anything,
}

/// The names of the tests that the change to `file` touches, if there are any, and how far it can reach beyond those.
/// A source file comes here for its inline tests.
pub(super) fn edited_tests(
    file: &ChangedFile,
    kind: Kind,
    is_suite: bool,
) -> Result<(Option<BTreeSet<String>>, Extent)> {
    let Some(language) = Language::of(file.path) else {
        return Ok((None, Extent::Anything));
    };
    let (mut names, mut all, mut extent) = (BTreeSet::new(), BTreeSet::new(), Extent::Tests);
    let mut in_imports = [BTreeSet::new(), BTreeSet::new()];
    let outlines = [language.tests_in(file.old)?, language.tests_in(file.new)?];
    let is_new = |item: &TestItem| outlines[0].iter().all(|old| old.name != item.name);
    for (side, tokens) in file
        .tokens_on_changed_lines(language)
        .into_iter()
        .enumerate()
    {
        let (source, outline) = ([file.old, file.new][side], &outlines[side]);
        let sites = Sites::of(language, source)?;
        let start = match kind {
            Kind::Test => 0,
            _ => source.find("#[cfg(test)]").unwrap_or(source.len()),
        };
        all.extend(
            outline
                .iter()
                .filter(|item| item.is_test)
                .map(|test| test.name),
        );
        for token in tokens.into_iter().filter(|token| token.start >= start) {
            let owners = Vec::from_iter(outline.iter().filter(|item| holds(&item.extent, &token)));
            let test = owners.iter().find(|item| item.is_test);
            if test.is_none() && around(&sites.imports, &token).is_some() {
                // An alias may take the place of an old name.
                if &source[token.clone()] == "as" {
                    extent = extent.max(Extent::File);
                }
                in_imports[side].extend(words(&source[token]));
                continue;
            }
            // The body of a group is a function that runs at once.
            let functions = sites
                .functions
                .iter()
                .filter(|(span, _)| holds(span, &token))
                .count();
            let groups = owners
                .iter()
                .filter(|item| item.is_group && item.has_title)
                .count();
            let is_harness = HARNESS
                .split(',')
                .any(|word| source[token.start..].starts_with(word));
            let is_loaded =
                test.is_none() && functions <= groups && sites.starts_effect(&token) && !is_harness;
            let new_group = owners
                .iter()
                .find(|item| item.is_group && is_new(item) && !language.is_compiled());
            // A compiler sees to it that no old test uses a new name.
            let is_new_helper = language.is_compiled()
                && owners
                    .first()
                    .is_some_and(|item| is_new(item) && item.name != "TestMain");
            match new_group.or(test) {
                _ if is_loaded || (test.is_none() && around(&sites.unnamed, &token).is_some()) => {
                    extent = Extent::Anything
                }
                Some(item) if !item.name.is_empty() => drop(names.insert(item.name)),
                None if is_new_helper => {}
                _ => extent = extent.max(Extent::File),
            }
        }
    }
    if !in_imports[0].is_subset(&in_imports[1]) {
        extent = extent.max(Extent::File);
    }
    // A runner may load a helper, such as a `conftest.py`, for all tests, whatever its functions are called.
    let is_suite =
        is_suite || (!all.is_empty() && !file.path.ends_with(".py")) || kind != Kind::Test;
    let owned = |names: BTreeSet<&str>| {
        (!names.is_empty()).then(|| names.into_iter().map(str::to_owned).collect())
    };
    let names = match extent {
        Extent::Tests => owned(names),
        _ if language.is_compiled() => owned(all),
        _ => Some(BTreeSet::new()),
    };
    // A helper of a compiled language serves all tests of its package.
    let is_open = !is_suite || (extent == Extent::File && language.is_compiled());
    Ok((names, if is_open { Extent::Anything } else { extent }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_touches_its_own_test_and_a_helper_touches_all_that_can_use_it() {
        let python = "import a\ndef helper():\n    one()\nclass T:\n    def test_a(self):\n        two()\n    def test_b(self):\n        three()\n";
        let go = "package a\nfunc helper() {\n\tone()\n}\nfunc TestA(t *T) {\n\ttwo()\n}\nfunc TestB(t *T) {\n}\n";
        let script = "describe('a', () => {\n  it('b', () => {\n    one();\n  });\n});\n";
        let rust = "fn f() {\n  one();\n}\n#[cfg(test)]\nmod tests {\n  fn helper() {\n    two();\n  }\n  #[test]\n  fn a() {\n    three();\n  }\n}\n";
        for (path, old, from, to, expected) in [
            (
                "t.py",
                python,
                "two()",
                "dos()",
                r#"(Some({"test_a"}), Tests)"#,
            ),
            (
                "t.py",
                python,
                "def test_b",
                "def test_c",
                r#"(Some({"test_b", "test_c"}), Tests)"#,
            ),
            (
                "t.py",
                python,
                "import a",
                "import a\nimport b",
                "(None, Tests)",
            ),
            (
                "t.py",
                python,
                "import a",
                "import b as a",
                "(Some({}), File)",
            ),
            (
                "t.py",
                python,
                "class T",
                "class U(T):\n    pass\nclass T",
                r#"(Some({"U"}), Tests)"#,
            ),
            ("t.py", python, "import a", "import a, b", "(None, Tests)"),
            (
                "t.py",
                python,
                "import a",
                "import a\na.f = None",
                "(Some({}), Anything)",
            ),
            (
                "t.py",
                python,
                "class T",
                "class U:\n    patch()\nclass T",
                "(Some({}), Anything)",
            ),
            ("t.js", script, "one()", "uno()", r#"(Some({"b"}), Tests)"#),
            (
                "t.js",
                script,
                "  it(",
                "  beforeEach(() => patch());\n  it(",
                "(Some({}), File)",
            ),
            (
                "t.js",
                script,
                "  it(",
                "  patch();\n  it(",
                "(Some({}), Anything)",
            ),
            (
                "t.go",
                go,
                "func helper",
                "func more() {\n\tone()\n}\nfunc helper",
                "(None, Tests)",
            ),
            (
                "t.go",
                go,
                "func helper",
                "func init() {\n\tone()\n}\nfunc helper",
                r#"(Some({"TestA", "TestB"}), Anything)"#,
            ),
            ("t.py", python, "one()", "uno()", "(Some({}), File)"),
            (
                "conftest.py",
                "def fixture():\n    one()\n",
                "one",
                "uno",
                "(Some({}), Anything)",
            ),
            ("t.go", go, "two()", "dos()", r#"(Some({"TestA"}), Tests)"#),
            ("t.go", "", "", go, r#"(Some({"TestA", "TestB"}), Tests)"#),
            (
                "t.go",
                go,
                "one()",
                "uno()",
                r#"(Some({"TestA", "TestB"}), Anything)"#,
            ),
            ("a.rs", rust, "one()", "uno()", "(None, Tests)"),
            ("a.rs", rust, "two()", "dos()", r#"(Some({"a"}), Anything)"#),
            (
                "a.rs",
                rust,
                "  fn helper",
                "  #[test]\n  fn b() {}\n  fn helper",
                r#"(Some({"b"}), Tests)"#,
            ),
        ] {
            let kind = if path == "a.rs" {
                Kind::Source
            } else {
                Kind::Test
            };
            let new = old.replace(from, to);
            let found = edited_tests(
                &ChangedFile::new([path, old, &new]),
                kind,
                path.starts_with("t."),
            );
            assert_eq!(format!("{:?}", found.unwrap()), expected, "{to}");
        }
    }
}
