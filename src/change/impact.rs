//! Which tests can a change matter to? This is the half of the answer that the syntax gives. The baseline's map, which
//! knows what each test ran, gives the other.
//!
//! An old test ends as it did on the base if it runs no function that the change edits, and is not edited itself. That
//! holds only while the rest of the change is new names and types, which no old code can have used. A changed constant,
//! decorator, setting or data file may matter to any test, and so does whatever is not understood here.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::changed::{ChangedFile, Sources, is_generated};
use super::files::{ChangedFiles, File, Kind};
use super::hunks::{Nature, nature_of, words};
use super::probes::{Placement, Sites, holds, line_starts};
use super::syntax::{Language, TestItem, is_named_in};
use crate::config::Defaults;
use crate::error::Result;
use crate::git::{Git, TreeId};

/// Only a type checker reads these.
const STUBS: [&str; 4] = [".pyi", ".d.ts", ".d.mts", ".d.cts"];
/// With more changed files than this, any test may be affected.
const MOST_FILES: usize = 200;

/// What a change has done that a test can notice.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    /// It is `None` if a test may notice the change without running any of these.
    pub code: Option<EditedCode>,
    /// The tests that are added, edited or deleted: their names, by the local path of their file. No names is all of it.
    pub tests: BTreeMap<String, BTreeSet<String>>,
    /// No other test can have been changed, as it could by a helper or a fixture.
    pub has_all_tests: bool,
}

/// Functions of the base, each as the number of its probe there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EditedCode {
    pub edited: Placement,
    /// Those, and the others of their files that can lead to them. One may hand out a result that it has kept.
    pub nearby: Placement,
}

/// What the change does to one source file, if that is no more than this can hold.
#[derive(Default)]
struct Edit<'a> {
    edited: BTreeSet<usize>,
    nearby: BTreeSet<usize>,
    /// The functions, classes and constants that it adds, and of those the constants.
    new_names: BTreeSet<&'a str>,
    new_constants: BTreeSet<&'a str>,
    /// The words on the changed lines of its functions, and those of its imports: the old and the new.
    in_functions: BTreeSet<&'a str>,
    in_imports: [BTreeSet<&'a str>; 2],
}

impl Impact {
    /// Whether the test with this `id` is one of `tests`.
    pub fn edits_test(&self, id: &str) -> bool {
        let (place, rest) = id.split_once("::").unwrap_or(("", id));
        self.tests.iter().any(|(path, names)| {
            // There an id names a package or a crate, and not a file.
            let is_compiled = Language::of(path).is_some_and(Language::is_compiled);
            // Go runs a subtest along with its test, and there may be very many.
            let is_named = |name: &String| {
                is_named_in(rest, name, false) && !(is_compiled && rest.contains('/'))
            };
            (is_compiled || std::path::Path::new(path).ends_with(place) && !place.is_empty())
                && (names.is_empty() || names.iter().any(is_named))
        })
    }
}

impl ChangedFiles {
    /// The impact of these files, which differ between the two trees.
    pub fn impact(&self, git: &Git, [point, tree]: [&TreeId; 2]) -> Result<Impact> {
        if self.files.len() > MOST_FILES {
            return Ok(Impact::default());
        }
        let is_parsed = |file: &&File| Language::of(&file.change.path).is_some();
        let parsed = Vec::from_iter(self.files.iter().filter(is_parsed));
        let sides = parsed.iter().flat_map(|file| [&file.old, &file.new]);
        let ids = Vec::from_iter(sides.flatten().map(|entry| entry.id.clone()));
        let mut blobs = git.trees().blobs(&ids)?.into_iter();
        let mut texts = BTreeMap::new();
        for file in parsed {
            let sides = [&file.old, &file.new].map(|entry| match entry {
                Some(entry) => Sources::text(blobs.next().flatten()).filter(|_| entry.is_file()),
                None => Some(String::new()),
            });
            if let [Some(old), Some(new)] = sides {
                texts.insert(&file.change.path, [old, new]);
            }
        }
        let mut impact = Impact {
            has_all_tests: true,
            ..Impact::default()
        };
        let (mut sources, mut prose, mut is_understood) = (Vec::new(), Vec::new(), true);
        for file in &self.files {
            let path = &file.change.path;
            let text = texts
                .get(path)
                .map(|[old, new]| ChangedFile::new([path, old, new]));
            if file.kind == Kind::Test || self.rust.files.contains_key(path) {
                let is_suite = Defaults::get()?.suites.matches(&file.local);
                let found = text
                    .as_ref()
                    .map(|text| edited_tests(text, file.kind, is_suite));
                let (names, is_all) = found.transpose()?.unwrap_or_default();
                impact
                    .tests
                    .extend(names.map(|names| (file.local.clone(), names)));
                impact.has_all_tests &= is_all;
            }
            impact.has_all_tests &= !matches!(file.kind, Kind::Settings | Kind::Manifest);
            match (nature_of(file), text) {
                _ if file.kind == Kind::Test => {}
                (Nature::Prose | Nature::Inert, _) => prose.push(&*file.local),
                (Nature::Code, _) if STUBS.iter().any(|end| path.ends_with(end)) => {}
                (Nature::Code, Some(text)) if Sources::can_hold(git, path)? => sources.push(text),
                _ => is_understood = false,
            }
        }
        if is_understood && let Some(code) = edited_code(&sources)? {
            let is_read = may_be_read(git, point, &prose)? || may_be_read(git, tree, &prose)?;
            impact.code = (!is_read).then_some(code);
        }
        Ok(impact)
    }
}

/// Whether any code or setting of `tree` names one of these files of prose, or looks for files of its kind.
fn may_be_read(git: &Git, tree: &TreeId, prose: &[&str]) -> Result<bool> {
    if prose.is_empty() {
        return Ok(false);
    }
    let mut signs = BTreeSet::from(["doctest-glob".to_owned()]);
    for name in prose.iter().filter_map(|path| path.rsplit('/').next()) {
        signs.insert(name.to_owned());
        if let Some((_, kind)) = name.rsplit_once('.') {
            signs.extend(["*", "\"", "'"].map(|before| format!("{before}.{kind}")));
        }
    }
    let mut search = vec!["grep", "-lFz"];
    search.extend(signs.iter().flat_map(|sign| ["-e", sign]));
    search.push(tree);
    let found = git.query(&search)?.unwrap_or_default();
    let mut paths = found
        .split('\0')
        .filter_map(|found| Some(found.split_once(':')?.1));
    // A package's manifest names its README, and reads nothing.
    let defaults = Defaults::get()?;
    Ok(paths.any(|path| {
        Language::of(path).is_some() && Sources::can_hold(git, path).unwrap_or(true)
            || defaults.is_test(path)
    }))
}

/// The functions that `sources` edit, unless they do more than that and add new names.
pub(super) fn edited_code(sources: &[ChangedFile]) -> Result<Option<EditedCode>> {
    let edits = sources
        .iter()
        .map(Edit::of)
        .collect::<Result<Option<Vec<_>>>>()?;
    let Some(edits) = edits else {
        return Ok(None);
    };
    let all = |words: for<'e> fn(&'e Edit) -> &'e BTreeSet<&'e str>| {
        BTreeSet::from_iter(edits.iter().flat_map(words).copied())
    };
    let (used, new_names) = (all(|edit| &edit.in_functions), all(|edit| &edit.new_names));
    let mut code = EditedCode::default();
    for (file, edit) in sources.iter().zip(&edits) {
        let [dropped, added] = &edit.in_imports;
        // Imports that no changed function needs are there for other files, or for what loading them does.
        let are_imports_harmless = !edit.in_functions.is_empty()
            || dropped == added
            || (dropped.is_subset(added) && !(added - dropped).is_disjoint(&new_names));
        // A framework may find a setting or a whole file by itself, unless the change's own code is what asks for it.
        let imports_it = |other: &Edit| !other.in_imports[1].is_disjoint(&edit.new_names);
        let is_asked_for = edit.new_constants.is_subset(&used)
            && (!file.old.is_empty() || edits.iter().any(imports_it));
        if !are_imports_harmless || !is_asked_for {
            return Ok(None);
        } else if !file.old.is_empty() {
            code.edited
                .insert(file.path.to_owned(), edit.edited.clone());
            code.nearby
                .insert(file.path.to_owned(), edit.nearby.clone());
        }
    }
    Ok(Some(code))
}

fn around<'s>(spans: &'s [Range<usize>], inner: &Range<usize>) -> Option<&'s Range<usize>> {
    spans.iter().find(|span| holds(span, inner))
}

impl<'a> Edit<'a> {
    fn of(file: &ChangedFile<'a>) -> Result<Option<Self>> {
        let language = Language::of(file.path).filter(|language| language.can_be_mapped());
        let Some(language) = language.filter(|_| !file.new.is_empty() && !is_generated(file.new))
        else {
            return Ok(None);
        };
        let sides = [
            Sites::of(language, file.old)?,
            Sites::of(language, file.new)?,
        ];
        let old_words = BTreeSet::from_iter(words(file.old));
        let mut edit = Self::default();
        for (side, tokens) in file
            .tokens_on_changed_lines(language)
            .into_iter()
            .enumerate()
        {
            let (sites, source) = (&sides[side], [file.old, file.new][side]);
            for token in tokens {
                let text = &source[token.clone()];
                let function = sites.functions.iter().find(|(span, _)| holds(span, &token));
                let function = function.map(|(span, _)| span);
                let declaration = around(&sites.declarations, &token);
                let name = declaration.and_then(|span| sites.name_of(span));
                let new_name = name.filter(|name| side == 1 && !old_words.contains(name));
                edit.new_names.extend(new_name);
                match (function, declaration) {
                    _ if around(&sites.types, &token).is_some() => {}
                    (None, _) if around(&sites.imports, &token).is_some() => {
                        edit.in_imports[side].extend(words(text));
                    }
                    (_, Some(span)) if new_name.is_some() && sites.has_effect(span) => {
                        return Ok(None);
                    }
                    // A method may take the place of one that another file has, unless it was there before.
                    (Some(span), _)
                        if span.start == token.start
                            && new_name.is_none()
                            && sites.is_member(span)
                            && !sides[1 - side].has_twin_of(sites, span) =>
                    {
                        return Ok(None);
                    }
                    (Some(span), _)
                        if span.start == token.start
                            && sites.unnamed.contains(span)
                            && source[span.clone()]
                                .lines()
                                .next()
                                .is_some_and(|head| ![file.new, file.old][side].contains(head)) =>
                    {
                        return Ok(None);
                    }
                    (Some(_), _) => edit.in_functions.extend(words(text)),
                    (None, Some(span)) if new_name.is_some() => {
                        let has_code = sites.functions.iter().any(|(inner, _)| holds(span, inner));
                        edit.new_constants.extend(new_name.filter(|_| !has_code));
                    }
                    (None, _) => return Ok(None),
                }
            }
        }
        let (old, starts) = (&sides[0], line_starts(file.old));
        let is_edited = |span: &Range<usize>| {
            // Lines that are added just after a function may be its new end.
            let mut hunks = file.hunks.iter();
            hunks.any(|[lines, _]| {
                span.start < starts[lines.end] && starts[lines.start] <= span.end + 2
            })
        };
        let is_unmapped =
            |span: &Range<usize>| old.functions.iter().all(|(outer, _)| !holds(outer, span));
        if old
            .empty_functions
            .iter()
            .any(|span| is_edited(span) && is_unmapped(span))
        {
            return Ok(None);
        }
        let mut found = Vec::from_iter(old.functions.iter().filter(|(span, _)| is_edited(span)));
        edit.edited = found.iter().map(|(_, number)| *number).collect();
        edit.nearby.clone_from(&edit.edited);
        let mut names = BTreeSet::new();
        while let Some((span, _)) = found.pop() {
            let declaration = around(&old.declarations, span);
            // What a decorator or a wrapper has kept is handed out with no function of the file running at all.
            let is_wrapped = declaration.is_none_or(|outer| old.has_effect(outer));
            let own = [Some(span), declaration].into_iter().flatten();
            let new = Vec::from_iter(
                own.filter_map(|span| old.name_of(span))
                    .filter(|name| names.insert(*name)),
            );
            let leads_there = |caller: &Range<usize>| {
                is_wrapped
                    || (!new.is_empty()
                        && words(&file.old[caller.clone()]).any(|word| new.contains(&word)))
            };
            for function in &old.functions {
                if !edit.nearby.contains(&function.1) && leads_there(&function.0) {
                    edit.nearby.insert(function.1);
                    found.push(function);
                }
            }
        }
        Ok(Some(edit))
    }
}

/// The names of the tests that the change to `file` touches, if there are any, and whether no other test can notice it.
/// A source file comes here for its inline tests.
pub(super) fn edited_tests(
    file: &ChangedFile,
    kind: Kind,
    is_suite: bool,
) -> Result<(Option<BTreeSet<String>>, bool)> {
    let Some(language) = Language::of(file.path) else {
        return Ok((None, false));
    };
    let (mut names, mut all, mut has_more) = (BTreeSet::new(), BTreeSet::new(), false);
    let outlines = [language.tests_in(file.old)?, language.tests_in(file.new)?];
    for (side, tokens) in file
        .tokens_on_changed_lines(language)
        .into_iter()
        .enumerate()
    {
        let (source, outline) = ([file.old, file.new][side], &outlines[side]);
        let imports = Sites::of(language, source)?.imports;
        let start = match kind {
            Kind::Test => 0,
            _ => source.find("#[cfg(test)]").unwrap_or(source.len()),
        };
        let tests = || outline.iter().filter(|item| item.is_test);
        all.extend(tests().map(|test| test.name));
        let is_new_group = |group: &&TestItem| {
            group.is_group
                && outlines[0].iter().all(|old| old.name != group.name)
                && !language.is_compiled()
        };
        let owners = Vec::from_iter(outline.iter().filter(is_new_group).chain(tests()));
        for token in tokens {
            match owners.iter().find(|item| holds(&item.extent, &token)) {
                Some(item) if !item.name.is_empty() => drop(names.insert(item.name)),
                None if token.start < start
                    || (side == 1 && around(&imports, &token).is_some()) => {}
                _ => has_more = true,
            }
        }
    }
    // Other files may use what is in a helper, such as a `conftest.py`, whatever its functions are called.
    let is_suite = is_suite || (!all.is_empty() && !file.path.ends_with(".py"));
    let owned = |names: BTreeSet<&str>| names.into_iter().map(str::to_owned).collect();
    Ok(match (has_more, language.is_compiled()) {
        // A helper there serves all tests of its package.
        (true, true) => ((!all.is_empty()).then(|| owned(all)), false),
        (true, false) => (Some(BTreeSet::new()), is_suite),
        (false, _) => (
            (!names.is_empty()).then(|| owned(names)),
            is_suite || kind != Kind::Test,
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The functions that are edited and those nearby, when `from` becomes `to` in `old`.
    fn functions(path: &str, old: &str, from: &str, to: &str) -> String {
        let new = old.replace(from, to);
        assert_ne!(old, new);
        let code = edited_code(&[ChangedFile::new([path, old, &new])]).unwrap();
        code.map_or("any".to_owned(), |code| {
            format!("{:?} {:?}", code.edited[path], code.nearby[path])
        })
    }

    #[test]
    fn the_map_can_speak_only_for_edited_functions_and_new_names() {
        let python = "import a\n__all__ = ['f']\nLIMIT = 1\ndef f():\n    one()\n\n\nclass C(D):\n    def g(self):\n        two()\n\n\ndef h():\n    f()\n\n\n@cache\ndef k():\n    three()\n";
        let go = "package a\ntype T struct{ a int }\nfunc f() {\n\tone()\n}\n\n\nfunc (t T) h() {\n\tf()\n}\n";
        let script = "import { a } from 'a';\nexport interface I { a: 1 }\nconst LIMIT = 1;\nexport const f = () => {\n  one();\n};\n\n\nexport function h() {\n  f();\n}\n";
        for (path, old, from, to, expected) in [
            ("a.py", python, "one()", "uno()", "{4} {4, 9}"),
            ("a.py", python, "two()", "two()\n        more()", "{7} {7}"),
            ("a.py", python, "g(self)", "g(self, n=1)", "{7} {7}"),
            ("a.py", python, "three()", "tres()", "{11} {4, 7, 9, 11}"),
            (
                "a.py",
                python,
                "class C",
                "def new():\n    pass\nclass C",
                "{} {}",
            ),
            (
                "a.py",
                python,
                "class C",
                "class E:\n    def __eq__(self, other):\n        pass\nclass C",
                "{} {}",
            ),
            (
                "a.py",
                python,
                "['f']",
                "['f', 'new']\ndef new():\n    pass",
                "{} {}",
            ),
            (
                "a.py",
                python,
                "def f():\n    one()",
                "MOST = 2\ndef f():\n    one(MOST)",
                "{4} {4, 9}",
            ),
            (
                "a.py",
                python,
                "def f():\n    one()",
                "MOST = register()\ndef f():\n    one(MOST)",
                "any",
            ),
            (
                "a.py",
                python,
                "LIMIT = 1",
                "LIMIT = 1\nSECURE = True",
                "any",
            ),
            (
                "a.py",
                python,
                "class C",
                "@route\ndef new():\n    pass\nclass C",
                "any",
            ),
            ("a.py", python, "['f']", "[]", "any"),
            ("a.py", python, "import a", "import b as a", "any"),
            (
                "a.py",
                python,
                "import a",
                "import a\nimport signals",
                "any",
            ),
            ("a.py", python, "LIMIT = 1", "LIMIT = 2", "any"),
            ("a.py", python, "LIMIT = 1\n", "", "any"),
            ("a.py", python, "def f", "@cache\ndef f", "any"),
            ("a.py", python, "C(D)", "C(E)", "any"),
            (
                "a.py",
                python,
                "two()",
                "two()\n    def __eq__(self, other):\n        pass",
                "any",
            ),
            ("a.ts", script, "one()", "uno()", "{3} {3, 4}"),
            ("a.ts", script, "a: 1", "a: 2", "{} {}"),
            (
                "a.ts",
                script,
                "export const f = () => {\n  one()",
                "const SEEN = new Set();\nexport const f = () => {\n  one(SEEN)",
                "{3} {3, 4}",
            ),
            ("a.ts", script, "LIMIT = 1", "LIMIT = 2", "any"),
            ("a.js", "function f() {\n}\n", "{\n", "{\n  one();\n", "any"),
            ("a.go", go, "one()", "uno()", "{1} {1, 2}"),
            (
                "a.go",
                go,
                "func f",
                "func (t T) String() {\n\tone()\n}\nfunc f",
                "any",
            ),
            (
                "a.go",
                go,
                "func f",
                "func init() {\n\tone()\n}\nfunc f",
                "any",
            ),
            ("a.go", go, "a int", "a, b int", "any"),
            ("a.rs", "fn f() {\n  one();\n}\n", "one", "uno", "any"),
            ("a.rb", "def f(n)\n  n\nend\n", "  n", "  9", "{2} {2}"),
        ] {
            assert_eq!(functions(path, old, from, to), expected, "{to}");
        }
    }

    #[test]
    fn a_new_file_is_harmless_only_if_the_changed_code_imports_it() {
        let new = ChangedFile::new(["b.py", "", "def more():\n    pass\n"]);
        assert_eq!(edited_code(std::slice::from_ref(&new)).unwrap(), None);
        let user = ChangedFile::new([
            "a.py",
            "def f():\n    pass\n",
            "from b import more\ndef f():\n    more()\n",
        ]);
        assert_eq!(
            edited_code(&[new, user]).unwrap().unwrap().edited,
            [("a.py".to_owned(), [2].into())].into()
        );
    }

    #[test]
    fn an_edit_touches_its_own_test_and_a_helper_touches_all_that_can_use_it() {
        let python = "import a\ndef helper():\n    one()\nclass T:\n    def test_a(self):\n        two()\n    def test_b(self):\n        three()\n";
        let go = "package a\nfunc helper() {\n\tone()\n}\nfunc TestA(t *T) {\n\ttwo()\n}\nfunc TestB(t *T) {\n}\n";
        let rust = "fn f() {\n  one();\n}\n#[cfg(test)]\nmod tests {\n  fn helper() {\n    two();\n  }\n  #[test]\n  fn a() {\n    three();\n  }\n}\n";
        for (path, old, from, to, expected) in [
            (
                "t.py",
                python,
                "two()",
                "dos()",
                r#"(Some({"test_a"}), true)"#,
            ),
            (
                "t.py",
                python,
                "def test_b",
                "def test_c",
                r#"(Some({"test_b", "test_c"}), true)"#,
            ),
            (
                "t.py",
                python,
                "import a",
                "import a\nimport b",
                "(None, true)",
            ),
            (
                "t.py",
                python,
                "import a",
                "import b as a",
                "(Some({}), true)",
            ),
            (
                "t.py",
                python,
                "class T",
                "class U(T):\n    pass\nclass T",
                r#"(Some({"U"}), true)"#,
            ),
            ("t.py", python, "one()", "uno()", "(Some({}), true)"),
            (
                "conftest.py",
                "def fixture():\n    one()\n",
                "one",
                "uno",
                "(Some({}), false)",
            ),
            ("t.go", go, "two()", "dos()", r#"(Some({"TestA"}), true)"#),
            (
                "t.go",
                go,
                "one()",
                "uno()",
                r#"(Some({"TestA", "TestB"}), false)"#,
            ),
            ("a.rs", rust, "one()", "uno()", "(None, true)"),
            ("a.rs", rust, "two()", "dos()", r#"(Some({"a"}), false)"#),
            (
                "a.rs",
                rust,
                "  fn helper",
                "  #[test]\n  fn b() {}\n  fn helper",
                r#"(Some({"b"}), true)"#,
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
